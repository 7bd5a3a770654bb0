use expect_test::expect_file;

use super::{before_and_after, recipes::*};
use crate::{
    passes::spread,
    recipe::{
        Placement::{Everywhere, Threads},
        Run, Sequence,
        Source::{Register, Slot},
    },
};

#[test]
fn the_parts_take_turns_statement_by_statement() {
    let before = map("8", "y[i] = x[i];");
    expect_file!["snapshots/spread.txt"]
        .assert_eq(&before_and_after(&[&before], &spread(&before, 0)));
}

#[test]
fn every_invocation_runs_once_along_any_axis() {
    let kernels = [&map(
        "2, 2",
        "let at = (id.z * 8u + id.y) * 8u + id.x; var sum = at;
         for (var k = 0u; k < x[at] % 4u; k++) { if sum % 5u == 0u { return; } sum += k + 1u; }
         y[at] += sum;",
    )];
    // The second grid leaves the last workgroups part empty.
    for (placement, grid) in [(Everywhere, [4, 4, 4]), (Threads, [3, 3, 3])] {
        for axis in 0..3 {
            let sequence = Sequence {
                spread: Some(axis),
                ..sequence([stage(0, placement, grid, &[Slot(0), Slot(1)])])
            };
            let mut workgroups = [4; 3];
            workgroups[axis] = 1;
            let recipe = one_lane([2, 2, 1], &[read_only(0, 0), writable(0, 1)], sequence);
            Dispatch::new(&kernels, recipe, workgroups, &[256, 256]).check();
        }
    }
}

#[test]
fn each_part_has_its_own_registers_in_a_wider_workgroup() {
    let kernels = [&map("2", "y[i] = y[i] * 3u + x[i];")];
    let registers = [0, 1].map(|slot| cached(&kernels, like(0, slot), [15, 1, 1], slot, 29));
    let sources = [0, 1].map(|register| Register { register, len: 29 });
    let runs = vec![Run {
        stages: vec![stage(0, Threads, [15, 1, 1], &sources)],
        turns: 3,
    }];
    let sequence = Sequence {
        registers: registers.into(),
        runs,
        barriers: false,
        spread: Some(0),
    };
    let recipe = one_lane([4, 1, 1], &[read_only(0, 0), writable(0, 1)], sequence);
    Dispatch::new(&kernels, recipe, [2, 1, 1], &[29, 29]).check();
}
