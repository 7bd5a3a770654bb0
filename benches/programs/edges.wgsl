@group(0) @binding(0) var input: texture_2d<f32>;
@group(0) @binding(1) var level: texture_storage_2d<r32float, write>;
@group(0) @binding(2) var colour: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn brighten(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(level)) { return; }
    textureStore(level, id.xy, vec4f(dot(textureLoad(input, id.xy, 0).rgb, vec3f(0.2126, 0.7152, 0.0722))));
}

@compute @workgroup_size(8, 8)
fn sobel(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(level)) { return; }
    var slope = vec2f();
    for (var y = -1; y <= 1; y++) {
        for (var x = -1; x <= 1; x++) {
            let near = clamp(vec2i(id.xy) + vec2i(x, y), vec2i(0), vec2i(textureDimensions(input)) - 1);
            slope += textureLoad(input, near, 0).r * vec2f(vec2i(x * (2 - y * y), y * (2 - x * x)));
        }
    }
    textureStore(level, id.xy, vec4f(length(slope)));
}

@compute @workgroup_size(8, 8)
fn tint(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= textureDimensions(colour)) { return; }
    textureStore(colour, id.xy, vec4f(textureLoad(input, id.xy, 0).r * vec3f(0.5, 0.4, 0.2), 1.0));
}
