//! Unrolls a `repeat` block where consecutive iterations can be fused.

use super::{
    fuse::{Fusing, MOST_MEMBERS, fuse},
    model::{Launch, MOST_FUSED_WORK, Scope, Task},
};

/// Each pair of a body's launches is compared.
const LONGEST_BODY: usize = 64;
/// The tasks that a graph's repeats share between them, and the turns that each gets however many they are.
const SHARED_TASKS: usize = 8 * MOST_MEMBERS;
const FEWEST_TURNS: usize = 16;

/// How many of a block's `times` turns are worth running as one. It divides `times`.
///
/// The graph has `repeats` such blocks.
pub(super) fn turns_to_join(scope: Scope<'_>, times: u32, repeats: usize, fusing: Fusing) -> u32 {
    if scope.tasks.len() > LONGEST_BODY || scope.tasks.iter().any(|task| task.launch.is_none()) {
        return 1;
    }
    let twice = unroll(scope.tasks, 2);
    let clusters = fuse(
        Scope {
            tasks: &twice,
            ..scope
        },
        fusing,
        &mut Vec::new(),
    );
    if clusters.iter().any(|cluster| cluster.level > 0) {
        return 1;
    }
    let share = (SHARED_TASKS / repeats / scope.tasks.len()).max(FEWEST_TURNS);
    greatest_divisor(times, most_rounds(scope.tasks).min(share as u64))
}

/// How often one dispatch may run all of `tasks`.
pub(super) fn most_rounds(tasks: &[Task]) -> u64 {
    let launches = tasks.iter().flat_map(|task| &task.launch);
    let work = launches.fold(1, |sum: u64, launch| sum.saturating_add(launch.work));
    (MOST_FUSED_WORK / work).min((MOST_MEMBERS / tasks.len()) as u64)
}

/// The greatest divisor of `times` up to `most`, or 1.
pub(in crate::schedule) fn greatest_divisor(times: u32, most: u64) -> u32 {
    (1..=most.min(times.into()) as u32)
        .rfind(|&turns| times.is_multiple_of(turns))
        .unwrap_or(1)
}

/// A body of launches, `turns` times over. Each waits for those of the turn before that it conflicts with.
pub(super) fn unroll(body: &[Task], turns: u32) -> Vec<Task> {
    let conflicts = body.iter().map(|task| {
        let conflicts = |other: &Task| {
            task.launch
                .iter()
                .zip(&other.launch)
                .any(|(a, b)| conflict(a, b))
        };
        (0..body.len())
            .filter(|&other| conflicts(&body[other]))
            .collect()
    });
    let conflicts: Vec<Vec<_>> = conflicts.collect();
    let mut tasks = Vec::new();
    for start in (0..turns as usize).map(|turn| turn * body.len()) {
        for (task, conflicts) in body.iter().zip(&conflicts) {
            let within = task
                .after
                .iter()
                .map(|&(before, ordered)| (start + before, ordered));
            let across = conflicts
                .iter()
                .filter_map(|&other| Some(((start + other).checked_sub(body.len())?, false)));
            tasks.push(Task {
                launch: task.launch.clone(),
                after: within.chain(across).collect(),
                is_join: false,
            });
        }
    }
    tasks
}

fn conflict(a: &Launch, b: &Launch) -> bool {
    let uses = |launch: &Launch| {
        let arguments = launch.arguments.iter().zip(&launch.kernel.variables);
        arguments
            .filter_map(|(argument, variable)| Some((argument.0.resource()?, variable.written)))
            .collect::<Vec<_>>()
    };
    let theirs = uses(b);
    uses(a).iter().any(|ours| {
        theirs
            .iter()
            .any(|theirs| ours.0 == theirs.0 && (ours.1 || theirs.1))
    })
}
