@group(0) @binding(0) var<storage, read> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;
@group(0) @binding(2) var<storage, read_write> pixels: array<u32>;
@group(0) @binding(3) var<uniform> side: u32;
@group(0) @binding(4) var<uniform> cooling: f32;

fn heat_at(cell: vec2i) -> f32 {
    let inside = vec2u(clamp(cell, vec2i(0), vec2i(i32(side) - 1)));
    return before[inside.y * side + inside.x];
}

@compute @workgroup_size(16, 16)
fn diffuse(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= side || id.y >= side { return; }
    let cell = vec2i(id.xy);
    let around = heat_at(cell + vec2i(1, 0)) + heat_at(cell - vec2i(1, 0))
        + heat_at(cell + vec2i(0, 1)) + heat_at(cell - vec2i(0, 1));
    let at = vec2f(id.xy) / f32(side);
    let is_source = distance(at, vec2f(0.3, 0.3)) < 0.08
        || distance(at, vec2f(0.72, 0.42)) < 0.04
        || abs(distance(at, vec2f(0.45, 0.72)) - 0.14) < 0.008;
    let mixed = 0.2 * (heat_at(cell) + around) * (1.0 - cooling);
    after[id.y * side + id.x] = select(mixed, 1.0, is_source);
}

@compute @workgroup_size(16, 16)
fn paint(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= side || id.y >= side { return; }
    let heat = heat_at(vec2i(id.xy));
    let glow = vec3f(sqrt(heat), heat * heat, 0.15 + pow(heat, 6.0));
    pixels[id.y * side + id.x] = pack4x8unorm(vec4f(glow, 1.0));
}
