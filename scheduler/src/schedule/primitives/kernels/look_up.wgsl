// Gives a scan the total before each tile, which earlier launches have worked out.

@group(0) @binding(6) var<storage> prefixes: array<u32>;

fn take_tile(workgroup: u32) -> u32 {
    return workgroup;
}

fn total_before(tile: u32, own: u32, count: u32) -> u32 {
    // With no items in use, nothing has been worked out.
    return select(prefixes[tile], arguments.identity, tile == 0u);
}
