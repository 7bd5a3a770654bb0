@group(0) @binding(0) var<storage, read_write> wave: array<f32>;
@group(0) @binding(1) var<uniform> amount: f32;

@compute @workgroup_size(64)
fn start(@builtin(global_invocation_id) id: vec3u) {
    wave[id.x] = sin(f32(id.x) * amount / 40.0);
}

@compute @workgroup_size(64)
fn bend(@builtin(global_invocation_id) id: vec3u) {
    wave[id.x] += 0.1 * amount * sin(6.0 * wave[id.x]);
}
