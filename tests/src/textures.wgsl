@group(0) @binding(0) var flat: texture_2d<u32>;
@group(0) @binding(0) var layers: texture_2d_array<u32>;
@group(0) @binding(0) var volume: texture_3d<u32>;
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var flat_out: texture_storage_2d<r32uint, write>;
@group(0) @binding(1) var layers_out: texture_storage_2d_array<r32uint, write>;
@group(0) @binding(1) var volume_out: texture_storage_3d<r32uint, write>;
@group(0) @binding(1) var canvas: texture_storage_2d<r32uint, read_write>;
@group(0) @binding(1) var<storage, read_write> samples: array<f32>;
@group(0) @binding(2) var taps: sampler;
// Where to sample, and at which level.
@group(0) @binding(3) var<storage> points: array<vec3f>;

// Sums each 2 × 2 block.
@compute @workgroup_size(1)
fn halve(@builtin(global_invocation_id) id: vec3u) {
    var sum = vec4u();
    for (var i = 0u; i < 4u; i++) { sum += textureLoad(flat, id.xy * 2u + vec2(i % 2u, i / 2u), 0); }
    textureStore(flat_out, id.xy, sum);
}

@compute @workgroup_size(1)
fn layers_to_volume(@builtin(global_invocation_id) id: vec3u) {
    textureStore(volume_out, id, textureLoad(layers, id.xy, id.z, 0) + 100u * id.z);
}

@compute @workgroup_size(1)
fn volume_to_layers(@builtin(global_invocation_id) id: vec3u) {
    textureStore(layers_out, id.xy, id.z, textureLoad(volume, id, 0) + 1000u * id.y);
}

@compute @workgroup_size(1)
fn bump(@builtin(global_invocation_id) id: vec3u) {
    textureStore(canvas, id.xy, textureLoad(canvas, id.xy) + 1u);
}

@compute @workgroup_size(1)
fn sample(@builtin(global_invocation_id) id: vec3u) {
    samples[id.x] = textureSampleLevel(picture, taps, points[id.x].xy, points[id.x].z).x;
}

@compute @workgroup_size(1)
fn load(@builtin(global_invocation_id) id: vec3u) {
    samples[id.x] = textureLoad(picture, vec2(id.x, 0u), 0).x;
}

@compute @workgroup_size(1)
fn gather() {
    let texels = textureGather(0, flat, taps, vec2(0.5));
    for (var i = 0; i < 4; i++) { samples[i] = f32(texels[i]); }
}
