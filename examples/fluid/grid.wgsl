// What the fluid's kernels share. Each uses only some of these bindings.
struct Cell { velocity: vec2f, smoke: f32 }

@group(0) @binding(0) var<uniform> size: vec2u;
@group(0) @binding(1) var<storage, read_write> cells: array<Cell>;
@group(0) @binding(2) var<storage, read> pressure: array<f32>;

// The index of a cell. Past an edge it is that of the nearest one.
fn at(id: vec3u, dx: i32, dy: i32) -> u32 {
    let p = vec2u(clamp(vec2i(id.xy) + vec2(dx, dy), vec2(0), vec2i(size) - 1));
    return p.y * size.x + p.x;
}
