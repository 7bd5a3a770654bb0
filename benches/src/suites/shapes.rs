//! The five shapes, and the floor that one dispatch sets.

use super::Bench;
use super::versus::Contender::{CudaGraph, HandTuned, HandWritten, Optimized, Unoptimized};
use super::versus::{self, Results};
use crate::Result;
use crate::report::Goal::AtMost;
use crate::report::{Targets, heading};
use crate::workload::CHECKED_RUNS;
use crate::workload::shape::{SHAPES, TRIVIAL};

pub fn run(bench: &Bench) -> Result<()> {
    heading("Five shapes");
    let mut results = Vec::new();
    for shape in SHAPES
        .into_iter()
        .chain([TRIVIAL])
        .map(|shape| bench.shape(shape))
    {
        results.push(Results::measure(
            bench,
            &shape.workload(),
            &shape.expected(CHECKED_RUNS),
        )?);
    }
    versus::print(&results);
    let [chain, chains, stencil, heavy, small, trivial] = &results[..] else {
        unreachable!()
    };

    let mut targets = Targets::default();
    for (result, goal) in [
        (chain, 10.0),
        (chains, 25.0),
        (stencil, 25.0),
        (heavy, 45.0),
        (small, 1.0),
    ] {
        result.latency_target(&mut targets, Optimized, HandWritten, goal);
    }
    // Heavy has two goals: within 1.2 times a CUDA Graph's time, then level with it.
    for (result, goal) in [
        (chain, 3.0),
        (chains, 1.5),
        (stencil, 1.5),
        (heavy, 0.83),
        (heavy, 1.0),
    ] {
        result.latency_target(&mut targets, Optimized, CudaGraph, goal);
    }
    if let (Some(ours), Some(floor)) = (small.of(Optimized), trivial.of(HandTuned)) {
        targets.ratio(
            "small: latency over one hand-tuned dispatch",
            ours.latency / floor.latency,
            AtMost(1.2),
        );
    }
    for (result, goal) in [
        (chain, 0.91),
        (chains, 2.0),
        (stencil, 2.0),
        (heavy, 2.0),
        (small, 0.91),
    ] {
        result.back_to_back_target(&mut targets, Optimized, goal);
    }
    targets.print();

    println!("With the optimiser off:\n");
    let mut targets = Targets::default();
    let goals = [
        (chain, 1.0, 0.91),
        (chains, 5.0, 2.0),
        (stencil, 5.0, 2.0),
        (heavy, 5.0, 2.0),
        (small, 1.0, 0.91),
    ];
    for (result, latency, back_to_back) in goals {
        result.latency_target(&mut targets, Unoptimized, HandWritten, latency);
        result.back_to_back_target(&mut targets, Unoptimized, back_to_back);
    }
    targets.print();
    Ok(())
}
