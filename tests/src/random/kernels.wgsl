// The kernels of the random graphs. Each has a twin in `model.rs`.

@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
@group(0) @binding(3) var<uniform> k: u32;
@group(0) @binding(4) var<storage, read_write> unwritten: array<u32>;
@group(0) @binding(5) var<storage, read_write> counters: array<atomic<u32>>;
@group(1) @binding(0) var image: texture_2d<u32>;
@group(1) @binding(1) var canvas: texture_storage_2d<r32uint, write>;

var<workgroup> tile: array<u32, 64>;

fn stir(x: u32) -> u32 {
    return (x ^ (x >> 7u)) * 1664525u + k;
}

@compute @workgroup_size(64)
fn fill(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) { out[id.x] = stir(id.x); }
}

// Launched only where every thread is in bounds.
@compute @workgroup_size(64)
fn unguarded(@builtin(global_invocation_id) id: vec3u) {
    out[id.x] = stir(a[id.x]);
}

@compute @workgroup_size(64)
fn zip(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    if i >= arrayLength(&out) || i >= arrayLength(&a) || i >= arrayLength(&b) { return; }
    out[i] = a[i] * 3u + b[i];
}

@compute @workgroup_size(32)
fn update(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) { out[id.x] = stir(out[id.x]) + arrayLength(&out); }
}

@compute @workgroup_size(64)
fn accumulate(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) && id.x < arrayLength(&a) { out[id.x] += a[id.x] + 1u; }
}

@compute @workgroup_size(64)
fn gather(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    if id.x < arrayLength(&out) { out[id.x] = a[(id.x * 7u + 5u) % arrayLength(&a)] + groups.x; }
}

@compute @workgroup_size(64)
fn sparse(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) && id.x < arrayLength(&a) && (a[id.x] & 4u) == 0u { out[id.x] = stir(a[id.x]); }
}

@compute @workgroup_size(64)
fn prefix(@builtin(global_invocation_id) id: vec3u) {
    if id.x < k && id.x < arrayLength(&out) { out[id.x] = id.x + k; }
}

@compute @workgroup_size(64)
fn peek(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) && id.x < arrayLength(&unwritten) { out[id.x] = stir(unwritten[id.x]); }
}

@compute @workgroup_size(64)
fn tally(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&a) { atomicAdd(&counters[a[id.x] % arrayLength(&counters)], id.x + 1u); }
}

@compute @workgroup_size(64)
fn reduce(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    tile[lane] = a[(group.x * 64u + lane) % arrayLength(&a)];
    workgroupBarrier();
    if lane == 0u && group.x < arrayLength(&out) {
        var sum = 1u;
        for (var i = 0u; i < 64u; i++) { sum += tile[i]; }
        out[group.x] = sum;
    }
}

// Writes small workgroup counts, which also serve as flags, at word `k`.
@compute @workgroup_size(1)
fn decide() {
    out[k] = (a[0] >> 3u) % 4u;
    out[k + 1u] = 1u;
    out[k + 2u] = 1u;
}

@compute @workgroup_size(1)
fn count_down() {
    out[k] -= min(out[k], 1u);
}

@compute @workgroup_size(64)
fn paint(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(canvas);
    if id.x < size.x * size.y && id.x < arrayLength(&a) {
        textureStore(canvas, vec2(id.x % size.x, id.x / size.x), vec4(stir(a[id.x])));
    }
}

@compute @workgroup_size(64)
fn scan(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(image);
    if id.x < size.x * size.y && id.x < arrayLength(&out) {
        out[id.x] = stir(textureLoad(image, vec2(id.x % size.x, id.x / size.x), 0).x);
    }
}
