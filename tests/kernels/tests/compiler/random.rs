//! No pass changes what a random kernel computes.

use std::thread;

use bytemuck::pod_collect_to_vec;
use kernelgraph_test_kernels::{random, seeds};

use crate::launch::Launch;

fn check(seed: u64) {
    let program = random::program(seed);
    let launch = Launch::from(&program);
    let stages = launch.stages(seed as usize);
    let expected = launch.run(&stages[0]);
    for stage in &stages[1..] {
        let found = launch.run(stage);
        for (at, buffer) in program.buffers.iter().enumerate() {
            let [expected, found] = [&expected, &found].map(|it| pod_collect_to_vec(&it[at]));
            if let Some(difference) = buffer.difference(&expected, &found) {
                let (source, kernel) = (&program.source, &stage.kernel);
                panic!("{source}\n{kernel}\nafter {}: {difference}", stage.name);
            }
        }
    }
}

#[test]
fn random_kernels_give_the_same_results_at_every_stage() {
    // A panic names its thread, and so its seed.
    let fails = |&seed: &u64| {
        let thread = thread::Builder::new().name(format!("seed {seed}"));
        thread.spawn(move || check(seed)).unwrap().join().is_err()
    };
    let failed: Vec<u64> = (0..seeds(30)).filter(fails).take(8).collect();
    assert!(failed.is_empty(), "the seeds {failed:?} fail");
}
