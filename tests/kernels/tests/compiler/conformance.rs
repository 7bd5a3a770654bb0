//! Every operator and built-in function gives a result that the specification allows.

use kernelgraph_test_kernels::{
    conformance::{Form, batches},
    extensions,
};

use crate::launch::{Launch, Stage};

/// `stages` gives the kernels to run for a batch, given its number.
fn check(form: Form, stages: impl Fn(&Launch, usize) -> Vec<Stage>) {
    let mut failures = Vec::new();
    let all = [false, true].into_iter().flat_map(|f16| batches(form, f16));
    for (turn, batch) in all.enumerate() {
        let launch = Launch::from(&batch.program);
        for stage in stages(&launch, turn) {
            let wrong = batch.failures(&launch.result(&stage, "results"));
            failures.extend(wrong.iter().map(|it| format!("after {}: {it}", stage.name)));
            // The stages that follow would repeat these.
            if !wrong.is_empty() {
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn operations_are_right_at_run_time() {
    // OpenGL's arithmetic has every rewrite that another target's has.
    check(Form::Loaded, |launch, _| {
        let lowered = launch.lowered();
        let [_, reread] = launch.printed(&lowered, 0);
        vec![lowered, reread]
    });
}

#[test]
fn operations_are_right_in_constant_expressions() {
    check(Form::Constant, |launch, _| vec![launch.lowered()]);
}

#[test]
fn operations_are_right_when_they_are_folded() {
    check(Form::Folded, |launch, turn| {
        let lowered = launch.lowered();
        let [_, reread] = launch.printed(&lowered, turn);
        vec![lowered, reread]
    });
}

#[test]
fn no_stage_changes_the_operations_of_extensions() {
    let integers = ["i16", "u16", "i64", "u64"].map(extensions::integers);
    let atomics = ["i32", "u64"].map(extensions::atomics);
    let subgroups = ["i32", "f32"].map(extensions::subgroups);
    let tables = integers.into_iter().chain(atomics).chain(subgroups);
    for table in tables.chain([extensions::doubles()]) {
        let launch = Launch::from(&table.program);
        let stages = launch.stages(0);
        let expected = launch.result(&stages[0], "results");
        for stage in &stages[1..] {
            let wrong = table.failures(&expected, &launch.result(stage, "results"));
            assert!(wrong.is_empty(), "after {}: {wrong:#?}", stage.name);
        }
    }
}
