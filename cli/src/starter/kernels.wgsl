@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> factor: f32;

@compute @workgroup_size(256)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&input) {
        output[id.x] = input[id.x] * factor;
    }
}

var<workgroup> partial: array<f32, 256>;

// One workgroup: each thread adds up a share of the input, and the first adds up the shares.
@compute @workgroup_size(256)
fn sum(@builtin(local_invocation_index) thread: u32) {
    for (var i = thread; i < arrayLength(&input); i += 256u) {
        partial[thread] += input[i];
    }
    workgroupBarrier();
    if thread == 0u {
        var total = 0.0;
        for (var i = 0u; i < 256u; i++) {
            total += partial[i];
        }
        output[0] = total;
    }
}
