// A stable sort by one byte of each key. A workgroup takes a tile of 4,096 keys, 256 at a time.

const ROUNDS = 16u;

@group(0) @binding(0) var<uniform> shift: u32;
@group(0) @binding(1) var<storage> keys: array<u32>;
@group(0) @binding(2) var<storage, read_write> sorted: array<u32>;
// A row for each digit and a column for each tile: first counts, then where those keys go.
@group(0) @binding(3) var<storage, read_write> table: array<u32>;

var<workgroup> counts: array<atomic<u32>, 256>;
var<workgroup> next: array<u32, 256>;
// For each digit, a bit for each thread whose key has it.
var<workgroup> holders: array<array<atomic<u32>, 256>, 8>;

fn digit_of(key: u32) -> u32 {
    return (key >> shift) & 255;
}

fn cell(digit: u32, tile: u32) -> u32 {
    return digit * (arrayLength(&table) / 256) + tile;
}

@compute @workgroup_size(256)
fn count(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    for (var k = 0u; k < ROUNDS; k++) {
        let i = 256 * (ROUNDS * tile.x + k) + thread;
        if i < arrayLength(&keys) {
            atomicAdd(&counts[digit_of(keys[i])], 1u);
        }
    }
    workgroupBarrier();
    table[cell(thread, tile.x)] = atomicLoad(&counts[thread]);
}

// How many earlier threads hold a key with this digit.
fn rank(digit: u32, thread: u32) -> u32 {
    let own = atomicLoad(&holders[thread / 32][digit]);
    var earlier = countOneBits(own & ((1u << (thread % 32)) - 1));
    for (var word = 0u; word < thread / 32; word++) {
        earlier += countOneBits(atomicLoad(&holders[word][digit]));
    }
    return earlier;
}

@compute @workgroup_size(256)
fn scatter(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    next[thread] = table[cell(thread, tile.x)];
    for (var k = 0u; k < ROUNDS; k++) {
        let i = 256 * (ROUNDS * tile.x + k) + thread;
        let present = i < arrayLength(&keys);
        var key = 0u;
        if present {
            key = keys[i];
            atomicOr(&holders[thread / 32][digit_of(key)], 1u << (thread % 32));
        }
        workgroupBarrier();
        if present {
            sorted[next[digit_of(key)] + rank(digit_of(key), thread)] = key;
        }
        workgroupBarrier();
        // Each thread looks after one digit.
        for (var word = 0u; word < 8; word++) {
            next[thread] += countOneBits(atomicExchange(&holders[word][thread], 0u));
        }
        workgroupBarrier();
    }
}
