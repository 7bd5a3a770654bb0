struct Affine { scale: f32, offset: f32 }
override WIDTH: u32;

@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> affine: Affine;
@group(0) @binding(3) var<uniform> amount: f32;
@group(0) @binding(4) var image: texture_2d<f32>;
@group(0) @binding(5) var how: sampler;

@compute @workgroup_size(WIDTH)
fn transform(@builtin(global_invocation_id) id: vec3u) {
    output[id.x] = input[id.x] * affine.scale + affine.offset;
}

@compute @workgroup_size(1)
fn add(@builtin(global_invocation_id) id: vec3u) {
    output[id.x] += amount;
}

// The mirror image of the second texel's centre.
@compute @workgroup_size(1)
fn sample() {
    output[0] = round(textureSampleLevel(image, how, vec2(1.25, 0.5), 0.0).r * 255.0);
}
