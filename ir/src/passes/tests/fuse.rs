use expect_test::expect_file;

use super::{kernel, recipes::*};
use crate::recipe::{
    Binding,
    Placement::{self, Everywhere, FirstThreads, Folded, Threads, Workgroups},
    Recipe, Register, Run, Sequence, Stage,
    StageInput::{self, Column, Slot},
};

/// A recipe in which each stage reads the buffer that the one before it wrote.
fn chain(workgroup_size: [u32; 3], stages: &[(Placement, [u32; 3])]) -> Recipe {
    let outputs = (0..stages.len()).map(|at| writable(at, 1));
    let bindings: Vec<_> = [read_only(0, 0)].into_iter().chain(outputs).collect();
    let stages = stages.iter().enumerate();
    let stages = stages
        .map(|(at, &(placement, grid))| stage(at, placement, grid, &[Slot(at), Slot(at + 1)]));
    one_lane(workgroup_size, &bindings, sequence(Vec::from_iter(stages)))
}

fn register(register: usize, len: u32) -> StageInput {
    StageInput::Register { register, len }
}

#[test]
fn a_temporary_array_becomes_a_variable() {
    let kernels = [
        &map("4", "if i >= arrayLength(&y) { return; } y[i] = x[i] * 3u;"),
        &map("4", "y[i] = x[i] + 1u;"),
    ];
    let mut stages = [
        stage(0, Everywhere, [2, 1, 1], &[Slot(0), register(0, 7)]),
        stage(1, Threads, [1, 1, 1], &[register(0, 7), Slot(1)]),
    ];
    stages
        .iter_mut()
        .flat_map(|stage| &mut stage.redirects)
        .for_each(|redirect| redirect.in_bounds = true);
    let sequence = Sequence {
        registers: vec![temporary(like(0, 1))],
        ..sequence(stages)
    };
    let recipe = one_lane([4, 1, 1], &[read_only(0, 0), writable(1, 1)], sequence);
    let dispatch = Dispatch::new(&kernels, recipe, [2, 1, 1], &[8, 8]);
    dispatch.check();
    expect_file!["snapshots/fuse.txt"].assert_eq(&dispatch.snapshot());
}

#[test]
fn a_return_ends_only_its_own_stage() {
    let body = "for (var k = 0u; k < 3u; k++) { if x[i] % 4u == k { return; } y[i] += k + i; }";
    let kernel = map("4", body);
    let recipe = chain([4, 1, 1], &[(Everywhere, [4, 1, 1]); 3]);
    Dispatch::new(&[&kernel; 3], recipe, [4, 1, 1], &[16; 4]).check();
}

#[test]
fn a_smaller_grid_keeps_to_its_own_threads() {
    let body = "let at = (id.z * 6u + id.y) * 8u + id.x; y[at] += x[at] ^ at;";
    let kernels = [&map("4, 2", body), &map("3, 1", body), &map("1, 5", body)];
    let recipe = chain(
        [4, 2, 1],
        &[
            (Everywhere, [2, 3, 2]),
            (Threads, [2, 3, 1]),
            (Threads, [7, 1, 2]),
        ],
    );
    Dispatch::new(&kernels, recipe, [2, 3, 2], &[96; 4]).check();
}

/// Reverses each workgroup's words, through memory that it expects to start as zeros.
fn reverser() -> crate::Kernel {
    kernel(
        "var<workgroup> tile: array<u32, 4>; @ var<storage> x: array<u32>; @ var<storage, read_write> y: array<u32>;",
        "4",
        "let at = id.y * 16u + i; tile[thread] += x[at]; workgroupBarrier();
         y[at] = tile[3u - thread] + groups.x * 10u + groups.y * 100u + group.x;",
    )
}

#[test]
fn each_stage_has_its_own_workgroups_and_workgroup_memory() {
    let mut recipe = chain(
        [4, 1, 1],
        &[
            (Workgroups, [3, 1, 1]),
            (Everywhere, [4, 2, 1]),
            (Workgroups, [1, 2, 1]),
        ],
    );
    for stage in &mut recipe.branches[0].sequence.runs[0].stages {
        stage.kernel = 0;
    }
    Dispatch::new(&[&reverser(); 3], recipe, [4, 2, 1], &[32; 4]).check();
}

#[test]
fn a_count_that_is_decided_at_run_time_is_the_dispatchs() {
    let mut recipe = chain(
        [4, 1, 1],
        &[(Everywhere, [0, 2, 1]), (Workgroups, [0, 1, 1])],
    );
    for stage in &mut recipe.branches[0].sequence.runs[0].stages {
        stage.workgroups[0] = None;
    }
    for count in [1, 3] {
        Dispatch::new(&[&reverser(); 2], recipe.clone(), [count, 2, 1], &[32; 3]).check();
    }
}

#[test]
fn first_threads_take_over_each_workgroups_result() {
    let kernels = [
        &map("4", "if thread == 0u { y[group.x] += x[i] + x[i + 3u]; }"),
        &map("2", "y[i] = x[i] * 5u + i;"),
    ];
    let mut recipe = chain(
        [4, 1, 1],
        &[(Everywhere, [5, 1, 1]), (FirstThreads, [2, 1, 1])],
    );
    Dispatch::new(&kernels, recipe.clone(), [5, 1, 1], &[20, 5, 5]).check();

    let sequence = &mut recipe.branches[0].sequence;
    sequence
        .registers
        .push(cached(&kernels, like(0, 1), [5, 1, 1], 1, 5));
    sequence.runs[0].stages[0].redirects[1].source = register(0, 5);
    sequence.runs[0].stages[1].redirects[0].source = register(0, 5);
    Dispatch::new(&kernels, recipe, [5, 1, 1], &[20, 5, 5]).check();
}

#[test]
fn one_workgroup_folds_larger_grids_between_barriers() {
    let body = "let at = (id.z * 3u + id.y) * 4u + id.x; y[at] += x[23u - at] + at;";
    let kernels = [
        &map("2, 3", body),
        &map("3", body),
        &map("5", "y[thread] = x[thread * 4u];"),
    ];
    let mut recipe = chain(
        [5, 1, 1],
        &[
            (Folded, [2, 1, 2]),
            (Folded, [1, 1, 1]),
            (Everywhere, [1, 1, 1]),
        ],
    );
    recipe.branches[0].sequence.barriers = true;
    Dispatch::new(&kernels, recipe, [1, 1, 1], &[24; 4]).check();
}

/// The interpreter needs no barrier, so only the snapshot shows that each is there.
#[test]
fn a_barrier_follows_every_stage_but_the_very_last() {
    let kernels = [&map("4", "y[i] += x[3u - i];")];
    let step = |from, to| stage(0, Everywhere, [1, 1, 1], &[Slot(from), Slot(to)]);
    let runs = vec![
        Run {
            stages: vec![step(0, 1)],
            turns: 1,
        },
        Run {
            stages: vec![step(1, 0), step(0, 1)],
            turns: 3,
        },
        Run {
            stages: vec![step(1, 0), step(0, 1)],
            turns: 1,
        },
    ];
    let sequence = Sequence {
        runs,
        barriers: true,
        ..sequence([])
    };
    let recipe = one_lane([4, 1, 1], &[writable(0, 0), writable(0, 1)], sequence);
    let dispatch = Dispatch::new(&kernels, recipe, [1, 1, 1], &[4, 4]);
    dispatch.check();
    expect_file!["snapshots/fuse_barriers.txt"].assert_eq(&dispatch.snapshot());
}

#[test]
fn a_register_is_stored_only_where_it_changed_and_exists() {
    let indices = ["i", "11u - i", "2u * i + 1u", "i + 9u"];
    for (index, load) in indices
        .into_iter()
        .flat_map(|index| [(index, true), (index, false)])
    {
        let operator = if load { "+=" } else { "=" };
        let guarded = |guard| {
            map(
                "4",
                &format!("if i > 0u && i < 11u && {guard} {{ y[{index}] {operator} x[i]; }}"),
            )
        };
        let kernels = [&guarded("x[i] % 2u == 0u"), &guarded("x[i] % 3u == 0u")];
        let mut held = cached(&kernels, like(0, 1), [3, 1, 1], 1, 14);
        held.home.as_mut().unwrap().load = load;
        let stages =
            [0, 1].map(|kernel| stage(kernel, Everywhere, [3, 1, 1], &[Slot(0), register(0, 14)]));
        let sequence = Sequence {
            registers: vec![held],
            ..sequence(stages)
        };
        let recipe = one_lane([4, 1, 1], &[read_only(0, 0), writable(0, 1)], sequence);
        Dispatch::new(&kernels, recipe, [3, 1, 1], &[12, 14]).check();
    }
}

#[test]
fn a_fresh_register_starts_from_zero_on_every_turn() {
    let kernels = [
        &map("4", "if x[i] % 2u == 0u { y[i] = x[i]; }"),
        &map("4", "y[i] += x[i] + 1u;"),
    ];
    let stages = vec![
        Stage {
            fresh: vec![0],
            ..stage(0, Everywhere, [2, 1, 1], &[Slot(0), register(0, 8)])
        },
        stage(1, Everywhere, [2, 1, 1], &[register(0, 8), Slot(0)]),
    ];
    let runs = vec![Run { stages, turns: 4 }];
    let sequence = Sequence {
        registers: vec![temporary(like(0, 1))],
        runs,
        ..sequence([])
    };
    Dispatch::new(
        &kernels,
        one_lane([4, 1, 1], &[writable(1, 1)], sequence),
        [2, 1, 1],
        &[8],
    )
    .check();
}

#[test]
fn stages_that_disagree_on_a_type_share_its_bits() {
    let typed = |ty, body| {
        kernel(
            &format!("@ var<storage, read_write> y: array<{ty}>;"),
            "4",
            body,
        )
    };
    let kernels = [
        &typed("vec3f", "y[i] = vec3(f32(i), 0.5, -2.0); y[i].y *= 3.0;"),
        &typed("vec3i", "y[i][i % 3u] -= 7; y[i] >>= vec3(1u);"),
    ];
    let held = Register {
        as_bits: true,
        ..cached(&kernels, like(0, 0), [2, 1, 1], 0, 8)
    };
    for (source, registers) in [(Slot(0), vec![]), (register(0, 8), vec![held])] {
        let stages = [0, 1].map(|kernel| stage(kernel, Everywhere, [2, 1, 1], &[source]));
        let binding = Binding {
            as_bits: true,
            ..writable(0, 0)
        };
        let recipe = one_lane(
            [4, 1, 1],
            &[binding],
            Sequence {
                registers,
                ..sequence(stages)
            },
        );
        Dispatch::new(&kernels, recipe, [2, 1, 1], &[32]).check();
    }
}

#[test]
fn structs_that_differ_only_in_names_share_a_binding_or_a_register() {
    let typed = |name, body| {
        let types = format!(
            "struct {name}Part {{ v: u32 }} struct {name} {{ a: vec2u, b: array<{name}Part, 2> }}"
        );
        kernel(
            &format!("{types} @ var<storage, read_write> y: array<{name}>;"),
            "4",
            body,
        )
    };
    let kernels = [
        &typed("A", "y[i].b[i % 2u].v += y[i].a.y;"),
        &typed(
            "B",
            "let old = y[i]; y[i] = B(vec2(old.b[1].v, arrayLength(&y)), array(BPart(old.a.x), old.b[0]));",
        ),
    ];
    let held = cached(&kernels, like(1, 0), [2, 1, 1], 0, 8);
    for (source, registers) in [(Slot(0), vec![]), (register(0, 8), vec![held])] {
        let stages = [0, 1].map(|kernel| stage(kernel, Everywhere, [2, 1, 1], &[source]));
        let recipe = one_lane(
            [4, 1, 1],
            &[writable(0, 0)],
            Sequence {
                registers,
                ..sequence(stages)
            },
        );
        Dispatch::new(&kernels, recipe, [2, 1, 1], &[32]).check();
    }
}

#[test]
fn stages_share_atomics_and_keep_their_own_private_variables() {
    let kernels = [&kernel(
        "var<private> step = 3u; struct Sums { total: atomic<u32>, each: array<atomic<u32>> }
         @ var<storage, read_write> sums: Sums;",
        "4",
        "step += i; atomicAdd(&sums.total, step);
         atomicStore(&sums.each[i], atomicLoad(&sums.each[i]) * step + arrayLength(&sums.each));",
    )];
    let runs = vec![Run {
        stages: vec![stage(0, Everywhere, [2, 1, 1], &[Slot(0)]); 2],
        turns: 2,
    }];
    let recipe = one_lane(
        [4, 1, 1],
        &[writable(0, 0)],
        Sequence {
            runs,
            ..sequence([])
        },
    );
    Dispatch::new(&kernels, recipe, [2, 1, 1], &[9]).check();
}

#[test]
fn columns_give_each_turn_its_own_values() {
    let with_values = |types: &str, body| {
        let bindings =
            "@ var<uniform> a: A; @ var<storage, read_write> y: array<u32>; @ var<uniform> b: u32;";
        kernel(&format!("{types} {bindings}"), "4", body)
    };
    let kernels = [
        &with_values(
            "struct A { n: u32, list: array<vec4u, 2> }",
            "y[i] = y[i] * a.n + a.list[i / 4u][i % 4u] + b;",
        ),
        &with_values(
            "alias A = mat3x2f;",
            "let m = a; y[i] = y[i] * b + bitcast<u32>(m[2].y) + bitcast<u32>(a[i % 3u].x);",
        ),
        &with_values(
            "struct A { n: u32, @align(64) m: vec3u }",
            "let all = a; y[i] = y[i] * b + all.n + all.m.z;",
        ),
    ];
    let step = |kernel| stage(kernel, Everywhere, [2, 1, 1], &[Column, Slot(0), Column]);
    let runs = vec![
        Run {
            stages: vec![step(0), step(1)],
            turns: 3,
        },
        Run {
            stages: vec![step(2)],
            turns: 2,
        },
    ];
    let columns = [
        (0, 0, 3),
        (0, 2, 1),
        (1, 0, 3),
        (1, 2, 3),
        (2, 0, 2),
        (2, 2, 1),
    ];
    let table =
        columns.map(|(kernel, binding, turns)| column(Some(like(kernel, binding)), 1, turns));
    let recipe = Recipe {
        table: table.into(),
        ..one_lane(
            [4, 1, 1],
            &[writable(0, 1)],
            Sequence {
                runs,
                ..sequence([])
            },
        )
    };
    Dispatch::new(&kernels, recipe, [2, 1, 1], &[8]).check();
}
