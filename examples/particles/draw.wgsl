// Draws each particle as a faint point, coloured by its speed. The points add up.

struct Point {
    @builtin(position) position: vec4f,
    @location(0) colour: vec3f,
}

@vertex
fn vertex(@location(0) position: vec2f, @location(1) velocity: vec2f) -> Point {
    let heat = smoothstep(0.2, 0.5, length(velocity));
    let colour = mix(vec3f(0.1, 0.3, 1.0), vec3f(1.0, 0.5, 0.15), heat);
    return Point(vec4f(position, 0.0, 1.0), colour);
}

@fragment
fn fragment(point: Point) -> @location(0) vec4f {
    return vec4f(0.3 * point.colour, 0.0);
}
