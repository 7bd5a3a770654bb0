// An exclusive prefix sum in place. A workgroup takes a block of 1,024 values.

const PER_THREAD = 4u;

@group(0) @binding(0) var<storage, read_write> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> totals: array<u32>;

var<workgroup> sums: array<u32, 256>;

// Scans each block by itself, and leaves its sum in `totals`.
@compute @workgroup_size(256)
fn scan_blocks(@builtin(workgroup_id) block: vec3u, @builtin(local_invocation_index) thread: u32) {
    let start = (256 * block.x + thread) * PER_THREAD;
    let end = min(start + PER_THREAD, arrayLength(&values));
    var own = 0u;
    for (var i = start; i < end; i++) {
        own += values[i];
    }

    var sum = own;
    for (var level = 0u; level < 8; level++) {
        sums[thread] = sum;
        workgroupBarrier();
        if thread >= 1u << level {
            sum += sums[thread - (1u << level)];
        }
        workgroupBarrier();
    }
    if thread == 255 {
        totals[block.x] = sum;
    }

    var before = sum - own;
    for (var i = start; i < end; i++) {
        let value = values[i];
        values[i] = before;
        before += value;
    }
}

// Once `totals` is scanned too, adds to each block the sum of all that come before it.
@compute @workgroup_size(256)
fn add_totals(@builtin(workgroup_id) block: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var k = 0u; k < PER_THREAD; k++) {
        let i = 256 * (PER_THREAD * block.x + k) + thread;
        if i < arrayLength(&values) {
            values[i] += totals[block.x];
        }
    }
}
