// What sorts and histograms share: WORDS words of workgroup memory, which serve one purpose after another.

var<workgroup> memory: array<atomic<u32>, WORDS>;

fn load_scratch(at: u32) -> u32 {
    return atomicLoad(&memory[at]);
}

fn store_scratch(at: u32, value: u32) {
    atomicStore(&memory[at], value);
}

// A digit has up to 8 bits, so a workgroup has a thread for each.
fn digit(key: u32) -> u32 {
    return (encode(key) >> arguments.shift) & arguments.mask;
}
