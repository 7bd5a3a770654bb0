// The entry point and the workgroup's scan, through workgroup memory alone.

// Sixteen rows of sixteen values. Each row ends in its total, which also puts the rows in different banks.
const SCRATCH = 16u * 17u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index;
    work(id.y * arguments.row + id.x);
}

fn workgroup_scan(value: u32) -> Scanned {
    let own = thread + thread / 16u;
    // This frees the scratch from its last use.
    workgroupBarrier();
    store_scratch(own, value);
    workgroupBarrier();
    if thread < 16u {
        var so_far = arguments.identity;
        for (var i = 0u; i < 16u; i++) {
            let next = load_scratch(17u * thread + i);
            store_scratch(17u * thread + i, so_far);
            so_far = combine(so_far, next);
        }
        store_scratch(17u * thread + 16u, so_far);
    }
    workgroupBarrier();
    var before = arguments.identity;
    var total = arguments.identity;
    for (var row = 0u; row < 16u; row++) {
        before = select(before, total, row == thread / 16u);
        total = combine(total, load_scratch(17u * row + 16u));
    }
    return Scanned(combine(before, load_scratch(own)), total);
}
