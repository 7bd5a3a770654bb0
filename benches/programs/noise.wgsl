// Fills the programs' inputs with the same pseudo-random numbers on every device.

@group(0) @binding(0) var<storage, read_write> floats: array<f32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
@group(0) @binding(2) var picture: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(3) var field: texture_storage_2d<r32float, write>;
@group(0) @binding(4) var<uniform> seed: u32;

fn mixed(index: u32) -> u32 {
    var x = index * 0x9e3779b9u + seed;
    x = (x ^ (x >> 16u)) * 0x7feb352du;
    x = (x ^ (x >> 15u)) * 0x846ca68bu;
    return x ^ (x >> 16u);
}

fn unit(index: u32) -> f32 {
    return f32(mixed(index) >> 8u) / 16777216.0;
}

@compute @workgroup_size(256)
fn fill_floats(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&floats) { floats[id.x] = unit(id.x) - 0.5; }
}

@compute @workgroup_size(256)
fn fill_words(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&words) { words[id.x] = mixed(id.x); }
}

@compute @workgroup_size(16, 16)
fn fill_picture(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(picture)) { return; }
    textureStore(picture, id.xy, unpack4x8unorm(mixed(id.y * 8192u + id.x)));
}

@compute @workgroup_size(16, 16)
fn fill_field(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(field)) { return; }
    textureStore(field, id.xy, vec4f(unit(id.y * 8192u + id.x)));
}
