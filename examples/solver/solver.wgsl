// Conjugate gradients: one thread for each row of a sparse matrix.

struct Entry {
    column: u32,
    value: f32,
}

struct Status {
    // First, because a `while` looks at a buffer's first word.
    running: u32,
    iterations: u32,
    // r·r now, before the last step, and where the search ends.
    residual: f32,
    previous: f32,
    goal: f32,
    // p·Ap, which is positive if the matrix is positive definite.
    curvature: f32,
}

@group(0) @binding(0) var<uniform> rows: u32;
@group(0) @binding(1) var<uniform> tolerance: f32;
@group(0) @binding(2) var<storage> row_starts: array<u32>;
@group(0) @binding(3) var<storage> entries: array<Entry>;
@group(0) @binding(4) var<storage, read_write> x: array<f32>;
@group(0) @binding(5) var<storage, read_write> r: array<f32>;
@group(0) @binding(6) var<storage, read_write> p: array<f32>;
@group(0) @binding(7) var<storage, read_write> ap: array<f32>;
@group(0) @binding(8) var<storage> left: array<f32>;
@group(0) @binding(9) var<storage> right: array<f32>;
@group(0) @binding(10) var<storage> terms: array<f32>;
@group(0) @binding(11) var<storage, read_write> sums: array<f32>;
@group(0) @binding(12) var<storage, read_write> status: Status;

var<workgroup> values: array<f32, 256>;
var<workgroup> subtotals: array<f32, 16>;

// Gives every thread the sum of the workgroup's values.
fn workgroup_sum(thread: u32, value: f32) -> f32 {
    values[thread] = value;
    workgroupBarrier();
    if thread < 16 {
        var subtotal = 0.0;
        for (var k = 0u; k < 16; k++) {
            subtotal += values[16 * k + thread];
        }
        subtotals[thread] = subtotal;
    }
    workgroupBarrier();
    var sum = 0.0;
    for (var k = 0u; k < 16; k++) {
        sum += subtotals[k];
    }
    return sum;
}

// Leaves the sum of the workgroup's values in its element of `sums`.
fn store_sum(group: u32, thread: u32, value: f32) {
    let sum = workgroup_sum(thread, value);
    if thread == 0 {
        sums[group] = sum;
    }
}

fn term(i: u32) -> f32 {
    if i < arrayLength(&terms) {
        return terms[i];
    }
    return 0.0;
}

fn row_times_p(row: u32) -> f32 {
    var sum = 0.0;
    let end = row_starts[row + 1];
    for (var k = row_starts[row]; k < end; k++) {
        sum += entries[k].value * p[entries[k].column];
    }
    return sum;
}

// Moves a row along p. Every workgroup adds up the terms of p·Ap, which saves a dispatch.
fn advance_row(row: u32, thread: u32) {
    let curvature = workgroup_sum(thread, term(thread));
    let alpha = status.residual / curvature;
    if row < rows {
        x[row] += alpha * p[row];
        r[row] -= alpha * ap[row];
    }
    if row == 0 {
        status.previous = status.residual;
        status.curvature = curvature;
        status.iterations++;
    }
}

@compute @workgroup_size(256)
fn multiply(@builtin(global_invocation_id) id: vec3u) {
    if id.x < rows {
        ap[id.x] = row_times_p(id.x);
    }
}

@compute @workgroup_size(256)
fn partial_dot(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    var product = 0.0;
    if id.x < rows {
        product = left[id.x] * right[id.x];
    }
    store_sum(group.x, thread, product);
}

@compute @workgroup_size(256)
fn advance(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    advance_row(id.x, thread);
}

// Chooses the next direction from the terms of r·r, and decides whether to go on.
@compute @workgroup_size(256)
fn turn(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let residual = workgroup_sum(thread, term(thread));
    let first = status.iterations == 0;
    let beta = select(residual / status.previous, 0.0, first);
    if id.x < rows {
        p[id.x] = r[id.x] + beta * p[id.x];
    }
    if id.x == 0 {
        if first {
            status.goal = tolerance * tolerance * residual;
        }
        status.residual = residual;
        status.running = u32(residual > status.goal && (first || status.curvature > 0.0));
    }
}
