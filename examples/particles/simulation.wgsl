// Dust around a star, in a square from -1 to 1. Each kernel does one thing to one particle, and the
// optimiser fuses a step into one dispatch.

struct Settings {
    star: vec2f,
    gravity: f32,
    turbulence: f32,
    drag: f32,
    dt: f32,
}

const TAU = 6.2831853;
// Keeps the pull finite at the star.
const SOFTENING = 0.02;
const WALL_STIFFNESS = 60.0;

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<uniform> settings: Settings;
@group(0) @binding(2) var<storage, read_write> positions: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> velocities: array<vec2f>;
@group(0) @binding(4) var<storage, read_write> forces: array<vec2f>;

// The star's pull for each unit of distance.
fn pull(offset: vec2f) -> f32 {
    let reach = dot(offset, offset) + SOFTENING;
    return settings.gravity / (reach * sqrt(reach));
}

// Mixes bits into a number from 0 to 1.
fn random(seed: u32) -> f32 {
    var bits = seed * 0x9e3779b9u;
    bits = (bits ^ (bits >> 16)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
    return f32(bits >> 8) / 16777216.0;
}

// Puts the particles on circular orbits, in two spiral arms.
@compute @workgroup_size(256)
fn seed(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= count { return; }
    let radius = 0.1 + 0.7 * random(2 * id.x);
    let spread = 2.0 * random(2 * id.x + 1) - 1.0;
    let from_arm = 0.05 * spread + 0.2 * spread * spread * spread;
    let angle = TAU * (0.5 * f32(id.x % 2) + from_arm - 0.5 * radius);
    let offset = radius * vec2f(cos(angle), sin(angle));
    positions[id.x] = settings.star + offset;
    velocities[id.x] = sqrt(pull(offset)) * vec2f(-offset.y, offset.x);
}

@compute @workgroup_size(256)
fn attract(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= count { return; }
    let offset = settings.star - positions[id.x];
    forces[id.x] = pull(offset) * offset;
}

// A grid of eddies.
@compute @workgroup_size(256)
fn stir(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= count { return; }
    let phase = TAU * positions[id.x];
    let eddy = vec2f(sin(phase.x) * cos(phase.y), -cos(phase.x) * sin(phase.y));
    forces[id.x] += settings.turbulence * eddy;
}

// Springs push back whatever leaves the square.
@compute @workgroup_size(256)
fn confine(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= count { return; }
    let position = positions[id.x];
    forces[id.x] += WALL_STIFFNESS * (clamp(position, vec2f(-1.0), vec2f(1.0)) - position);
}

@compute @workgroup_size(256)
fn accelerate(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= count { return; }
    let velocity = velocities[id.x];
    velocities[id.x] = velocity + settings.dt * (forces[id.x] - settings.drag * velocity);
}

@compute @workgroup_size(256)
fn advance(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= count { return; }
    positions[id.x] += settings.dt * velocities[id.x];
}
