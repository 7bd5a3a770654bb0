// Each workgroup counts its span of tiles. It counts the first WORDS bins in its own memory, and adds them at the end.

@group(0) @binding(3) var<storage, read_write> output: array<atomic<u32>>;

fn work(workgroup: u32) {
    let count = item_count();
    let span = span_of(workgroup, count);
    if span.first >= span.end {
        return;
    }
    for (var tile = span.first; tile < span.end; tile++) {
        var bins: array<u32, ITEMS>;
        for (var i = 0u; i < ITEMS; i++) {
            let at = tile * TILE + i * THREADS + thread;
            bins[i] = select(arguments.bins, load(at, count), at < count);
        }
        for (var i = 0u; i < ITEMS; i++) {
            if bins[i] < min(arguments.bins, WORDS) {
                atomicAdd(&memory[bins[i]], 1u);
            } else if bins[i] < arguments.bins {
                atomicAdd(&output[arguments.output_start + bins[i]], 1u);
            }
        }
    }
    workgroupBarrier();
    for (var i = 0u; i < WORDS / THREADS; i++) {
        let found = load_scratch(i * THREADS + thread);
        if found != 0u {
            atomicAdd(&output[arguments.output_start + i * THREADS + thread], found);
        }
    }
}
