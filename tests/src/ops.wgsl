// Small kernels that many tests share.

@group(0) @binding(0) var<storage, read> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;
@group(0) @binding(2) var<uniform> value: u32;
@group(0) @binding(3) var<storage, read> other: array<u32>;
@group(0) @binding(4) var<storage, read_write> unwritten: array<u32>;
@group(0) @binding(5) var<storage, read_write> counter: atomic<u32>;

@compute @workgroup_size(64)
fn fill(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] = value; }
}

@compute @workgroup_size(64)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] = input[id.x] * value; }
}

@compute @workgroup_size(64)
fn add(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] = input[id.x] + other[id.x]; }
}

@compute @workgroup_size(64)
fn increase(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] += value; }
}

// Sets one element: `output[value] = value + 10`.
@compute @workgroup_size(1)
fn mark() {
    output[value] = value + 10u;
}

@compute @workgroup_size(1)
fn sum() {
    var total = 0u;
    for (var i = 0u; i < arrayLength(&input); i++) { total += input[i]; }
    output[0] = total;
}

// Reads through a `read_write` variable, and through a call.
@compute @workgroup_size(1)
fn peek() {
    output[0] = first_unwritten();
}

fn first_unwritten() -> u32 {
    return unwritten[0];
}

// Counts its threads.
@compute @workgroup_size(4)
fn tally() {
    atomicAdd(&counter, 1u);
}

@compute @workgroup_size(1)
fn count_down() {
    output[0] -= min(output[0], 1u);
}
