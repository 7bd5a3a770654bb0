@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(64)
fn square(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) { output[id.x] = input[id.x] * input[id.x]; }
}

@compute @workgroup_size(1)
fn sum() {
    for (var i = 0u; i < arrayLength(&input); i++) { output[0] += input[i]; }
}
