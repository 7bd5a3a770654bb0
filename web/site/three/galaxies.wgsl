// Two cores orbit each other. The stars feel the cores, and have no mass of their own.

struct Body { place: vec3f, velocity: vec3f }

@group(0) @binding(0) var<storage, read_write> cores: array<Body, 2>;
@group(0) @binding(1) var<storage, read_write> places: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> velocities: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> colours: array<vec4f>;
@group(0) @binding(4) var<uniform> step: f32;

// Keeps the pull finite near a core.
const SOFTENING = 0.02;

fn pull(place: vec3f, core: vec3f) -> vec3f {
    let towards = core - place;
    return towards * pow(dot(towards, towards) + SOFTENING, -1.5);
}

fn random(seed: u32) -> f32 {
    var bits = seed * 0x9e3779b9u;
    bits = (bits ^ (bits >> 15u)) * 0x2c1b3c6du;
    bits = (bits ^ (bits >> 12u)) * 0x297a2d39u;
    return f32((bits ^ (bits >> 15u)) >> 8u) / 16777216.0;
}

@compute @workgroup_size(1)
fn place_cores() {
    cores[0] = Body(vec3(-1.7, -0.4, 0.0), vec3(0.24, -0.22, 0.0));
    cores[1] = Body(-cores[0].place, -cores[0].velocity);
}

@compute @workgroup_size(64)
fn place_stars(@builtin(global_invocation_id) id: vec3u) {
    let core = cores[id.x % 2u];
    let radius = 0.04 + 0.9 * pow(random(2u * id.x), 1.3);
    let angle = 6.2831853 * random(2u * id.x + 1u);
    let outwards = vec3(cos(angle), sin(angle), 0.0);
    let speed = sqrt(radius * length(pull(radius * outwards, vec3(0.0))));
    places[id.x] = vec4(core.place + radius * outwards, 1.0);
    velocities[id.x] = vec4(core.velocity + speed * vec3(-outwards.y, outwards.x, 0.0), 0.0);
    let rim = select(vec3(0.1, 0.3, 1.0), vec3(1.0, 0.25, 0.05), id.x % 2u == 0u);
    colours[id.x] = vec4(0.25 * mix(vec3(1.0, 0.9, 0.7), rim, sqrt(radius)), 1.0);
}

@compute @workgroup_size(1)
fn move_cores() {
    cores[0].velocity += step * pull(cores[0].place, cores[1].place);
    cores[0].place += step * cores[0].velocity;
    cores[1] = Body(-cores[0].place, -cores[0].velocity);
}

@compute @workgroup_size(64)
fn move_stars(@builtin(global_invocation_id) id: vec3u) {
    let place = places[id.x].xyz;
    let velocity = velocities[id.x].xyz + step * (pull(place, cores[0].place) + pull(place, cores[1].place));
    velocities[id.x] = vec4(velocity, 0.0);
    places[id.x] = vec4(place + step * velocity, 1.0);
}
