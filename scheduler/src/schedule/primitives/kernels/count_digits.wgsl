// The first step of a sort's pass. Each workgroup counts the digits in its span of tiles.

// For each tile and digit, the keys that come before the tile within its span.
@group(0) @binding(3) var<storage, read_write> in_span: array<u32>;
// For each span and digit, its keys. The first row is left for the totals.
@group(0) @binding(4) var<storage, read_write> spans: array<u32>;

fn work(workgroup: u32) {
    let count = item_count();
    let span = span_of(workgroup, count);
    if span.first >= span.end {
        return;
    }
    for (var tile = span.first; tile < span.end; tile++) {
        var keys: array<u32, ITEMS>;
        for (var i = 0u; i < ITEMS; i++) {
            keys[i] = load(tile * TILE + i * THREADS + thread, count);
        }
        in_span[tile * THREADS + thread] = load_scratch(thread);
        workgroupBarrier();
        for (var i = 0u; i < ITEMS; i++) {
            if tile * TILE + i * THREADS + thread < count {
                atomicAdd(&memory[digit(keys[i])], 1u);
            }
        }
        workgroupBarrier();
    }
    spans[(workgroup + 1u) * THREADS + thread] = load_scratch(thread);
}
