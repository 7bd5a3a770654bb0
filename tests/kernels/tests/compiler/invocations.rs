//! Invocations that work together: ids, barriers, atomics and subgroups. The values are derived by hand.

use crate::launch::Launch;

/// One workgroup, in which invocation `i` runs `body` with `count` zeros in the buffer `out`.
fn launch(declarations: &str, threads: u32, count: usize, body: &str) -> Launch {
    let source = format!(
        "{declarations}
        @group(0) @binding(0) var<storage, read_write> out: array<i32>;
        @compute @workgroup_size({threads}) fn main(@builtin(local_invocation_index) lane: u32) {{
            let i = i32(lane);
            {body}
        }}"
    );
    Launch::new(&source).buffer("out", &vec![0; count])
}

#[test]
fn ids_count_along_the_first_axis_first() {
    let launch = Launch::new(
        "@group(0) @binding(0) var<storage, read_write> out: array<vec3u>;
        @compute @workgroup_size(2, 3, 2)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u,
                @builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u,
                @builtin(num_workgroups) grid: vec3u) {
            if all(id == vec3u(5, 4, 6)) {
                out[0] = local;
                out[1] = group;
                out[2] = grid;
                out[3].x += lane;
            }
        }",
    );
    // The padding of a `vec3` is never written.
    let expected = [[1, 1, 0, 9], [2, 1, 3, 9], [3, 2, 4, 9], [12, 9, 9, 9]];
    let launch = launch.workgroups([3, 2, 4]).buffer("out", &[9; 16]);
    launch.expect("out", &expected);
    launch.workgroups([3, 0, 4]).expect("out", &[9; 16]);
}

#[test]
fn a_scan_sees_the_stores_before_each_barrier() {
    let body = "tile[i] = i + 1;
        for (var step = 1; step < 8; step *= 2) {
            workgroupBarrier();
            var before = 0;
            if i >= step { before = tile[i - step]; }
            workgroupBarrier();
            tile[i] += before;
        }
        let total = workgroupUniformLoad(&tile[7]);
        out[i] = tile[i];
        storageBarrier();
        out[8 + i] = total - out[7 - i];";
    let expected = [
        [1, 3, 6, 10, 15, 21, 28, 36],
        [0, 8, 15, 21, 26, 30, 33, 35],
    ];
    launch("var<workgroup> tile: array<i32, 8>;", 8, 16, body).expect("out", &expected);
}

#[test]
fn variables_start_afresh_in_each_workgroup_and_each_turn() {
    let declarations = "var<workgroup> tile: array<i32, 2>; var<private> own = 5;";
    let body = "tile[i] += 1;
        own += i;
        for (var turn = 0; turn < 3; turn++) {
            var fresh: i32;
            fresh += 100;
            own += fresh;
        }
        workgroupBarrier();
        out[i] = own + 10 * tile[1 - i];";
    let launch = launch(declarations, 2, 2, body);
    launch.workgroups([3, 1, 1]).expect("out", &[315, 316]);
}

#[test]
fn invocations_leave_loops_and_switches_on_their_own() {
    let body = "var sum = 0;
        for (var turn = 0; turn < 4; turn++) {
            switch i + turn {
                case 1, 4 { continue; }
                case 2 { if turn == 0 { break; } sum += 1000; }
                case 6 { out[i] = -sum; return; }
                default { sum += 10; }
            }
            sum += 1;
            if sum > 1011 { break; }
        }
        out[i] = sum;";
    launch("", 5, 5, body).expect("out", &[1012, 1012, 23, -22, -11]);
}

#[test]
fn each_atomic_gives_the_old_value_and_leaves_the_new() {
    let body = "atomicStore(&cell, 12);
        out[0] = atomicAdd(&cell, 3);
        out[1] = atomicSub(&cell, 20);
        out[2] = atomicMax(&cell, 6);
        out[3] = atomicMin(&cell, -2);
        out[4] = atomicAnd(&cell, 13);
        out[5] = atomicOr(&cell, 5);
        out[6] = atomicXor(&cell, 6);
        out[7] = atomicExchange(&cell, 2147483647);
        let missed = atomicCompareExchangeWeak(&cell, 1, 2);
        out[8] = missed.old_value - i32(missed.exchanged);
        atomicAdd(&cell, 1);
        let hit = atomicCompareExchangeWeak(&cell, -2147483648, 4);
        out[9] = hit.old_value + i32(hit.exchanged);
        out[10] = atomicLoad(&cell);";
    let expected = [12, 15, -5, 6, -2, 12, 13, 11, i32::MAX, i32::MIN + 1, 4];
    launch("var<workgroup> cell: atomic<i32>;", 1, 11, body).expect("out", &expected);
}

#[test]
fn no_update_is_lost_when_invocations_contend() {
    let launch = Launch::new(
        "@group(0) @binding(0) var<storage, read_write> cells: array<atomic<u32>, 3>;
        @compute @workgroup_size(5) fn main(@builtin(global_invocation_id) id: vec3u) {
            atomicAdd(&cells[0], id.x);
            atomicMax(&cells[1], 4 - id.x);
            loop {
                let old = atomicLoad(&cells[2]);
                if atomicCompareExchangeWeak(&cells[2], old, old * 2).exchanged { break; }
            }
        }",
    );
    let launch = launch.workgroups([2, 1, 1]).buffer("cells", &[0, 0, 1]);
    launch.expect("cells", &[45, u32::MAX, 1024]);
}

/// Six invocations, in a subgroup of four and one of two. Invocation 1 is not active.
#[track_caller]
fn in_subgroups(expression: &str, expected: [i32; 5]) {
    let body = format!("let x = i + 2; if i != 1 {{ out[max(i - 1, 0)] = {expression}; }}");
    let mut launch = launch("", 6, 5, &body);
    launch.options.subgroup_size = 4;
    launch.expect("out", &expected);
}

#[test]
fn subgroups_combine_their_active_invocations() {
    // `x` is 2, 4 and 5 in the first subgroup, and 6 and 7 in the second.
    in_subgroups("subgroupAdd(x)", [11, 11, 11, 13, 13]);
    in_subgroups("subgroupMul(vec2(1, x)).y", [40, 40, 40, 42, 42]);
    in_subgroups("subgroupMin(4 - x)", [-1, -1, -1, -3, -3]);
    in_subgroups("i32(subgroupMax(f32(x)))", [5, 5, 5, 7, 7]);
    in_subgroups("subgroupAnd(x)", [0, 0, 0, 6, 6]);
    in_subgroups("subgroupOr(x * 2)", [14; 5]);
    in_subgroups("subgroupXor(x)", [3, 3, 3, 1, 1]);
    in_subgroups("subgroupInclusiveAdd(x)", [2, 6, 11, 6, 13]);
    in_subgroups("subgroupExclusiveAdd(x)", [0, 2, 6, 0, 6]);
    in_subgroups("subgroupInclusiveMul(x)", [2, 8, 40, 6, 42]);
    in_subgroups("i32(subgroupExclusiveMul(f32(x)))", [1, 2, 8, 1, 6]);
    in_subgroups("i32(subgroupAll(x > 2))", [0, 0, 0, 1, 1]);
    in_subgroups("i32(subgroupAny(x == 3 || x == 7))", [0, 0, 0, 1, 1]);
    in_subgroups("i32(subgroupBallot(x != 6).x)", [13, 13, 13, 2, 2]);
    in_subgroups("i32(subgroupElect())", [1, 0, 0, 1, 0]);
}

#[test]
fn subgroups_exchange_values() {
    in_subgroups("subgroupBroadcastFirst(x)", [2, 2, 2, 6, 6]);
    in_subgroups("subgroupBroadcast(x, 0)", [2, 2, 2, 6, 6]);
    // What comes from an invocation that is not active is zero here, and anything on a device.
    in_subgroups("subgroupShuffle(x, x % 4)", [4, 2, 0, 0, 0]);
    in_subgroups("subgroupShuffleXor(x, 3u)", [5, 0, 2, 0, 0]);
    in_subgroups("subgroupShuffleUp(x, 1u)", [0, 0, 4, 0, 6]);
    in_subgroups("subgroupShuffleDown(x, 1u)", [0, 5, 0, 7, 0]);
    in_subgroups("quadBroadcast(x, 2)", [4, 4, 4, 0, 0]);
    in_subgroups("quadSwapX(x)", [0, 5, 4, 7, 6]);
    in_subgroups("quadSwapY(x)", [4, 2, 0, 0, 0]);
    in_subgroups("quadSwapDiagonal(x)", [5, 0, 2, 0, 0]);
}

#[test]
fn a_wide_subgroup_has_its_ids_and_four_words_of_votes() {
    let mut launch = Launch::new(
        "@group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
        @compute @workgroup_size(200)
        fn main(@builtin(subgroup_invocation_id) own: u32, @builtin(subgroup_size) size: u32,
                @builtin(subgroup_id) id: u32, @builtin(num_subgroups) count: u32) {
            let votes = subgroupBallot(own % 33 == 0);
            if own == 70 {
                out[2 * id] = vec4(own, size, id, count);
                out[2 * id + 1] = votes;
            }
        }",
    );
    launch.options.subgroup_size = 128;
    let expected = [[70, 128, 0, 2], [1, 2, 4, 8], [70, 128, 1, 2], [1, 2, 4, 0]];
    launch.buffer("out", &[0; 16]).expect("out", &expected);
}
