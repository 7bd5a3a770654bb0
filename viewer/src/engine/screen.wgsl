// Turns an output into the pixels that `Digest::draw` would give, with no copy to the host.

struct Picture {
    width: u32,
    channels: u32,
    // The pixels that are left out along each axis, plus one.
    step: vec2u,
    // Which number of a pixel holds each channel.
    order: vec4u,
    white: vec4f,
    len: u32,
    bits: u32,
    is_float: u32,
    is_signed: u32,
    stretch: u32,
}

@group(0) @binding(0) var<uniform> picture: Picture;
@group(0) @binding(1) var<storage> words: array<u32>;
// The keys of the least value, inverted, and of the greatest. So both start at zero.
@group(0) @binding(2) var<storage, read_write> extremes: array<atomic<u32>, 2>;
@group(0) @binding(3) var<storage> range: array<u32, 2>;
@group(0) @binding(4) var pixels: texture_storage_2d<rgba8unorm, write>;

fn bits_of(index: u32) -> u32 {
    let each = 32u / picture.bits;
    return extractBits(words[index / each], index % each * picture.bits, picture.bits);
}

// Arithmetic cannot tell, as a device may assume that floats are finite.
fn is_finite(bits: u32) -> bool {
    let exponent = select(0x7f800000u, 0x7c00u, picture.bits == 16u);
    return picture.is_float == 0u || (bits & exponent) != exponent;
}

fn value_of(bits: u32) -> f32 {
    if picture.is_float != 0u {
        return select(bitcast<f32>(bits), unpack2x16float(bits).x, picture.bits == 16u);
    }
    return select(f32(bits), f32(extractBits(bitcast<i32>(bits), 0u, picture.bits)), picture.is_signed != 0u);
}

// Keys are ordered as their floats are.
fn key_of(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    return bits ^ select(0x80000000u, 0xffffffffu, bits >> 31u != 0u);
}

fn from_key(key: u32) -> f32 {
    return bitcast<f32>(key ^ select(0xffffffffu, 0x80000000u, key >> 31u != 0u));
}

@compute @workgroup_size(64)
fn measure(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    var keys = vec2u();
    for (var index = id.x; index < picture.len; index += 64u * groups.x) {
        let bits = bits_of(index);
        if is_finite(bits) {
            let key = key_of(value_of(bits));
            keys = max(keys, vec2(~key, key));
        }
    }
    atomicMax(&extremes[0], keys.x);
    atomicMax(&extremes[1], keys.y);
}

fn colour_of(first: u32) -> vec4f {
    if first + picture.channels > picture.len {
        return vec4f();
    }
    var levels = vec4(1.0);
    for (var channel = 0u; channel < picture.channels; channel++) {
        let bits = bits_of(first + picture.order[channel]);
        if !is_finite(bits) {
            return vec4(1.0, 0.0, 200.0 / 255.0, 1.0);
        }
        var ends = vec2(0.0, picture.white[channel]);
        if picture.stretch != 0u {
            ends = vec2(from_key(~range[0]), from_key(range[1]));
        }
        levels[channel] = saturate((value_of(bits) - ends.x) / max(ends.y - ends.x, 1e-37));
    }
    if picture.channels < 3u {
        levels = levels.xxxy;
    }
    return vec4(levels.rgb * levels.a, levels.a);
}

@compute @workgroup_size(8, 8)
fn paint(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(pixels)) {
        let place = id.xy * picture.step;
        textureStore(pixels, id.xy, colour_of((place.y * picture.width + place.x) * picture.channels));
    }
}
