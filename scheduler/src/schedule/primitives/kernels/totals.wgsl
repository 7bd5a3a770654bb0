// What reductions and scans share.

@group(0) @binding(3) var<storage, read_write> output: array<u32>;

var<workgroup> scratch: array<u32, SCRATCH>;

fn load_scratch(at: u32) -> u32 {
    return scratch[at];
}

fn store_scratch(at: u32, value: u32) {
    scratch[at] = value;
}

fn term(at: u32, count: u32) -> u32 {
    return select(arguments.identity, encode(load(at, count)), at < count);
}

// Combines a tile's items in their order.
fn tile_total(tile: u32, count: u32) -> u32 {
    let first = tile * TILE + thread * ITEMS;
    var total = term(first, count);
    for (var i = 1u; i < ITEMS; i++) {
        total = combine(total, term(first + i, count));
    }
    return workgroup_scan(total).total;
}
