use expect_test::expect_file;

use super::{kernel, recipes::*};
use crate::{
    Kernel,
    recipe::{
        Branch, Location,
        Placement::Everywhere,
        Recipe,
        StageInput::{Column, Slot},
        Window,
    },
};

fn window(binding: usize, start: usize, len: u32) -> Location {
    Location {
        binding,
        window: Some(Window { start, len }),
    }
}

/// A kernel with the value `n`, and the array `y`.
fn update(element: &str, size: &str, body: &str) -> Kernel {
    kernel(
        &format!("@ var<uniform> n: u32; @ var<storage, read_write> y: array<{element}>;"),
        size,
        body,
    )
}

/// Three lanes of kernel 0, each with its own value and its own window of `len` elements.
fn three_lanes(workgroup_size: [u32; 3], grid: [u32; 3], len: u32) -> Recipe {
    let branch = Branch {
        sequence: sequence([stage(0, Everywhere, grid, &[Column, Slot(0)])]),
        slots: vec![window(0, 0, len)],
        first_column: 1,
        lanes: 3,
        width: Some(grid[0]),
    };
    let table = vec![column(None, 3, 1), column(Some(like(0, 0)), 3, 1)];
    Recipe {
        workgroup_size,
        bindings: vec![writable(0, 1)],
        table,
        branches: vec![branch],
    }
}

#[test]
fn each_lane_finds_its_window_and_its_value_in_the_table() {
    let kernels = [&update("u32", "4", "y[i] = n;")];
    let recipe = three_lanes([4, 1, 1], [2, 1, 1], 7);
    let dispatch = Dispatch {
        starts: &[16, 0, 8],
        ..Dispatch::new(&kernels, recipe, [6, 1, 1], &[24])
    };
    dispatch.check();
    expect_file!["snapshots/batch.txt"].assert_eq(&dispatch.snapshot());
}

#[test]
fn a_lane_sees_the_ids_and_lengths_of_its_own_launch() {
    let body = "y[id.y * 6u + i] = vec4(n + arrayLength(&y), group.x + group.y * 10u, groups.x + groups.y * 10u, thread);";
    let kernels = [&update("vec4u", "2, 2", body)];
    let recipe = three_lanes([2, 2, 1], [3, 2, 1], 24);
    Dispatch {
        starts: &[1, 50, 25],
        ..Dispatch::new(&kernels, recipe, [9, 2, 1], &[300])
    }
    .check();
}

#[test]
fn a_stray_store_does_not_reach_the_next_window() {
    for (element, body) in [
        ("vec2u", "y[i32(i) - 1] = vec2(n); y[6].x = 1u;"),
        ("array<u32, 2>", "y[i][i % 3u] = n;"),
    ] {
        let kernels = [&update(element, "4", body)];
        let recipe = three_lanes([4, 1, 1], [2, 1, 1], 6);
        Dispatch {
            starts: &[13, 7, 1],
            ..Dispatch::new(&kernels, recipe, [6, 1, 1], &[44])
        }
        .check();
    }
}

#[test]
fn a_column_varies_by_lane_by_turn_by_both_or_by_neither() {
    let kernels = [&update("u32", "4", "y[i] = y[i] * 3u + n;")];
    for (lanes, turns) in [(3, 1), (1, 4), (3, 4), (1, 1)] {
        let mut recipe = three_lanes([4, 1, 1], [1, 1, 1], 4);
        recipe.branches[0].sequence.runs[0].turns = 4;
        recipe.table[1] = column(Some(like(0, 0)), lanes, turns);
        Dispatch {
            starts: &[4, 8, 0],
            ..Dispatch::new(&kernels, recipe, [3, 1, 1], &[12])
        }
        .check();
    }
}

#[test]
fn each_workgroup_runs_its_own_branch() {
    let declarations = "var<workgroup> sum: atomic<u32>; @ var<uniform> n: u32;
        @ var<storage> x: array<u32>; @ var<storage, read_write> y: array<u32>;";
    let kernels = [2, 3, 5, 7, 11].map(|factor| {
        let body = format!(
            "atomicAdd(&sum, x[i]); workgroupBarrier(); if i == 1u {{ return; }}
             y[i] += atomicLoad(&sum) * {factor}u + n + groups.x;"
        );
        kernel(declarations, "2", &body)
    });
    let shapes = [(1, 2), (3, 1), (2, 3), (1, 1), (2, 2)];
    for count in 2..=shapes.len() {
        let bindings = vec![read_only(0, 1), writable(0, 2)];
        let mut recipe = Recipe {
            workgroup_size: [2, 1, 1],
            bindings,
            table: Vec::new(),
            branches: Vec::new(),
        };
        let mut workgroups = 0;
        for (at, &(lanes, width)) in shapes[..count].iter().enumerate() {
            recipe
                .table
                .extend([column(None, lanes, 1), column(Some(like(at, 0)), lanes, 1)]);
            recipe.branches.push(Branch {
                sequence: sequence([stage(
                    at,
                    Everywhere,
                    [width, 1, 1],
                    &[Column, Slot(0), Slot(1)],
                )]),
                slots: vec![
                    Location {
                        binding: 0,
                        window: None,
                    },
                    window(1, 2 * at, 2 * width),
                ],
                first_column: 2 * at + 1,
                lanes,
                width: Some(width),
            });
            workgroups += lanes * width;
        }
        let starts = &[0, 6, 12, 18, 24, 30, 36, 42, 48];
        Dispatch {
            starts,
            ..Dispatch::new(&kernels.each_ref(), recipe, [workgroups, 1, 1], &[6, 54])
        }
        .check();
    }
}
