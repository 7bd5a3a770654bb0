// Appended to solver.wgsl for the baseline: the pairs that the optimiser fuses, fused by hand, and a sum.

@compute @workgroup_size(256)
fn multiply_and_dot(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    var product = 0.0;
    if id.x < rows {
        let value = row_times_p(id.x);
        ap[id.x] = value;
        product = p[id.x] * value;
    }
    store_sum(id.x / 256, thread, product);
}

@compute @workgroup_size(256)
fn advance_and_dot(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    advance_row(id.x, thread);
    var product = 0.0;
    if id.x < rows {
        product = r[id.x] * r[id.x];
    }
    store_sum(id.x / 256, thread, product);
}

@compute @workgroup_size(256)
fn partial_sum(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    store_sum(group.x, thread, term(256 * group.x + thread));
}
