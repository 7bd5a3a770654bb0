//! The race detector against a model that compares every pair of accesses.

use std::{collections::BTreeSet, sync::atomic::AtomicBool};

use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::{FaultKind, Launch, Sanitizer};
use crate::{Argument, InterpretOptions, Module, Position, Source};

const THREADS: u32 = 4;
const WORKGROUPS: u32 = 3;
const CELLS: u32 = 12;
const MEMORIES: [(&str, &str); 2] = [("tile", "workgroupBarrier"), ("data", "storageBarrier")];

#[derive(Clone, Copy)]
enum Step {
    Barrier(usize),
    /// The threads in the mask use the cell `(factor * id + offset) % CELLS`.
    Access {
        memory: usize,
        writes: bool,
        mask: u32,
        factor: u32,
        offset: u32,
    },
}

fn random_step(random: &mut SmallRng) -> Step {
    let memory = random.random_range(0..2);
    if random.random_bool(0.3) {
        return Step::Barrier(memory);
    }
    let all = THREADS * WORKGROUPS;
    Step::Access {
        memory,
        writes: random.random_bool(0.4),
        mask: [
            !0,
            1 << random.random_range(0..all),
            0xF << (4 * random.random_range(0..3)),
        ][random.random_range(0..3)],
        factor: [0, 1, 1, 5][random.random_range(0..4)],
        offset: random.random_range(0..3),
    }
}

/// Step `n` is on line `n + 2`.
fn wgsl(steps: &[Step]) -> String {
    let lines = steps.iter().map(|&step| match step {
        Step::Barrier(memory) => format!("{}();\n", MEMORIES[memory].1),
        Step::Access {
            memory,
            writes,
            mask,
            factor,
            offset,
        } => {
            let place = format!(
                "{}[({factor} * id.x + {offset}) % {CELLS}]",
                MEMORIES[memory].0
            );
            let access = if writes {
                format!("{place} = 1")
            } else {
                format!("_ = {place} + 0")
            };
            format!("if (({mask}u >> id.x) & 1) == 1 {{ {access}; }}\n")
        }
    });
    format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>; var<workgroup> tile: array<u32, {CELLS}>; \
         @compute @workgroup_size({THREADS}) fn main(@builtin(global_invocation_id) id: vec3u) {{ _ = &data;\n{}}}",
        String::from_iter(lines)
    )
}

/// The line and thread of each access that races with an earlier one, in the interpreter's order.
fn races(steps: &[Step]) -> Vec<(u32, u32)> {
    let (mut earlier, mut found) = (Vec::new(), Vec::new());
    for group in 0..WORKGROUPS {
        let mut barriers = [0; 2];
        for (line, &step) in (2..).zip(steps) {
            let Step::Access {
                memory,
                writes,
                mask,
                factor,
                offset,
            } = step
            else {
                let Step::Barrier(memory) = step else {
                    unreachable!()
                };
                barriers[memory] += 1;
                continue;
            };
            for id in (THREADS * group..THREADS * (group + 1)).filter(|id| mask >> id & 1 == 1) {
                let place = (
                    memory,
                    (factor * id + offset) % CELLS,
                    if memory == 0 { group } else { 0 },
                );
                let races = |&(at, wrote, by, after): &(_, bool, u32, _)| {
                    let is_ordered =
                        by == id || (by / THREADS == group && after != barriers[memory]);
                    at == place && (wrote || writes) && !is_ordered
                };
                found.extend(earlier.iter().any(races).then_some((line, id)));
                earlier.push((place, writes, id, barriers[memory]));
            }
        }
    }
    found
}

#[test]
fn the_first_race_is_the_model_s_and_every_other_is_real() {
    let (mut sanitizer, mut racy) = (Sanitizer::new(InterpretOptions::default(), true), 0);
    for seed in 0..3000 {
        let mut random = SmallRng::seed_from_u64(seed);
        let steps =
            Vec::from_iter((0..random.random_range(1..7)).map(|_| random_step(&mut random)));
        let source = Source::new(&wgsl(&steps), Position::start_of("test"));
        let kernel = Module::parse(source.text())
            .unwrap()
            .lower_for_debugging(0, &[])
            .unwrap();
        let (mut data, range) = ([0; 4 * CELLS as usize], 0..u64::from(4 * CELLS));
        let launch = Launch {
            kernel: &kernel,
            source: &source,
            workgroups: [WORKGROUPS, 1, 1],
            arguments: &[Argument::Buffer { memory: 0, range }],
            memory: vec![&mut data],
            written: vec![None],
            overwrites: Vec::new(),
            watch: None,
            interrupt: &AtomicBool::new(false),
        };
        let mut execution = sanitizer.start(launch).unwrap();
        while execution.advance(1) {}
        let faults = execution.finish().faults;
        assert!(faults.iter().all(|it| it.kind == FaultKind::Race));
        let found = faults.iter().map(|it| {
            (
                source.position(it.span).unwrap().line,
                it.thread.unwrap()[0],
            )
        });
        let (found, expected) = (Vec::from_iter(found), races(&steps));
        assert_eq!(found.first(), expected.first(), "{}", source.text());
        racy += u32::from(!found.is_empty());
        let real = BTreeSet::from_iter(expected);
        assert!(
            found.iter().all(|it| real.contains(it)),
            "{}",
            source.text()
        );
    }
    assert!((600..2400).contains(&racy), "{racy}");
}
