// The kernels of photo.toml. Each entry point binds only the variables that it uses.

@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var smooth_sampler: sampler;
@group(0) @binding(2) var colour_out: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(3) var precise_out: texture_storage_2d<rgba16float, write>;

@group(0) @binding(4) var<storage, read> levels: array<u32>;
@group(0) @binding(5) var<storage, read> grey: array<f32>;
@group(0) @binding(6) var<storage, read_write> levels_out: array<u32>;
@group(0) @binding(7) var<storage, read_write> grey_out: array<f32>;
@group(0) @binding(8) var<storage, read_write> pixels_out: array<u32>;

@group(0) @binding(9) var<uniform> size: vec2u;
@group(0) @binding(10) var<uniform> amount: f32;

// Brightness from 0 to 255, by the Rec. 709 weights. Integers put every pixel in the same bin on every device.
@compute @workgroup_size(16, 16)
fn luma(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= size.x || id.y >= size.y { return; }
    let rgb = vec3u(round(textureLoad(image, id.xy, 0).rgb * 255.0));
    levels_out[id.y * size.x + id.x] = (dot(rgb, vec3u(2125, 7154, 721)) + 5000u) / 10000u;
}

// ---- Blur: one Gaussian pass along each axis, with `amount` as sigma.

fn gaussian(centre: vec2u, axis: vec2i) -> vec4f {
    let last = vec2i(textureDimensions(image)) - 1;
    let sigma = clamp(amount, 0.01, 64.0);
    let radius = i32(4.0 * sigma + 0.5);
    var sum = vec4f();
    var weights = 0.0;
    for (var k = -radius; k <= radius; k++) {
        let weight = exp(-0.5 * f32(k * k) / (sigma * sigma));
        sum += weight * textureLoad(image, clamp(vec2i(centre) + k * axis, vec2i(), last), 0);
        weights += weight;
    }
    return sum / weights;
}

@compute @workgroup_size(16, 16)
fn blur_rows(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(precise_out)) { return; }
    textureStore(precise_out, id.xy, gaussian(id.xy, vec2i(1, 0)));
}

@compute @workgroup_size(16, 16)
fn blur_columns(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(colour_out)) { return; }
    textureStore(colour_out, id.xy, gaussian(id.xy, vec2i(0, 1)));
}

// ---- Edges: the length of the Sobel gradient, times `amount`.

fn brightness(at: vec2i) -> f32 {
    let inside = vec2u(clamp(at, vec2i(), vec2i(size) - 1));
    return f32(levels[inside.y * size.x + inside.x]) / 255.0;
}

fn slope(at: vec2i, along: vec2i) -> f32 {
    let across = along.yx;
    let ahead = brightness(at + along - across) + 2.0 * brightness(at + along) + brightness(at + along + across);
    let behind = brightness(at - along - across) + 2.0 * brightness(at - along) + brightness(at - along + across);
    return (ahead - behind) / 4.0;
}

@compute @workgroup_size(16, 16)
fn sobel(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= size.x || id.y >= size.y { return; }
    let gradient = vec2f(slope(vec2i(id.xy), vec2i(1, 0)), slope(vec2i(id.xy), vec2i(0, 1)));
    grey_out[id.y * size.x + id.x] = amount * length(gradient) / sqrt(2.0);
}

// ---- Histogram equalisation.

@group(0) @binding(11) var<storage, read_write> bins: array<atomic<u32>, 256>;
var<workgroup> tile_bins: array<atomic<u32>, 256>;
var<workgroup> running: array<u32, 256>;

// Counting a tile in workgroup memory first keeps most of the contention off `bins`.
@compute @workgroup_size(16, 16)
fn count(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) bin: u32) {
    if id.x < size.x && id.y < size.y {
        atomicAdd(&tile_bins[levels[id.y * size.x + id.x]], 1u);
    }
    workgroupBarrier();
    let found = atomicLoad(&tile_bins[bin]);
    if found > 0u { atomicAdd(&bins[bin], found); }
}

// The share of pixels at or below each level: a prefix sum in one workgroup.
@compute @workgroup_size(256)
fn accumulate(@builtin(local_invocation_index) bin: u32) {
    running[bin] = levels[bin];
    for (var stride = 1u; stride < 256u; stride *= 2u) {
        workgroupBarrier();
        var earlier = 0u;
        if bin >= stride { earlier = running[bin - stride]; }
        workgroupBarrier();
        running[bin] += earlier;
    }
    workgroupBarrier();
    grey_out[bin] = f32(running[bin]) / f32(running[255]);
}

@compute @workgroup_size(16, 16)
fn look_up(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= size.x || id.y >= size.y { return; }
    let i = id.y * size.x + id.x;
    grey_out[i] = grey[levels[i]];
}

// ---- Sepia: three steps that each touch one pixel, so they can be fused into one dispatch.

@compute @workgroup_size(16, 16)
fn expose(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= size.x || id.y >= size.y { return; }
    let i = id.y * size.x + id.x;
    grey_out[i] = f32(levels[i]) / 255.0 * exp2(amount);
}

@compute @workgroup_size(16, 16)
fn vignette(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= size.x || id.y >= size.y { return; }
    let i = id.y * size.x + id.x;
    let offset = (vec2f(id.xy) + 0.5) / vec2f(size) - 0.5;
    grey_out[i] = grey[i] * (1.0 - 2.0 * amount * dot(offset, offset));
}

@compute @workgroup_size(16, 16)
fn tint(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= size.x || id.y >= size.y { return; }
    let i = id.y * size.x + id.x;
    pixels_out[i] = pack4x8unorm(vec4f(grey[i] * vec3f(1.15, 0.95, 0.7), 1.0));
}

// ---- Resizing: samples `image` at mip level `amount`. It builds the pyramid, then reads the thumbnail from it.

@compute @workgroup_size(16, 16)
fn resize(@builtin(global_invocation_id) id: vec3u) {
    let extent = textureDimensions(colour_out);
    if any(id.xy >= extent) { return; }
    let centre = (vec2f(id.xy) + 0.5) / vec2f(extent);
    textureStore(colour_out, id.xy, textureSampleLevel(image, smooth_sampler, centre, amount));
}
