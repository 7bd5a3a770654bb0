//! The time to a first result. Every sample compiles kernels that no cache has seen.

use kernelgraph_wgpu::Optimize;
use rayon::prelude::*;

use super::Bench;
use crate::Result;
use crate::measure::{median, median_of, timed};
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::{Table, Targets, duration, heading};
use crate::sides::Side;
use crate::sides::by_hand::{ByHand, Style};
use crate::sides::ours::{Built, Ours};
use crate::workload::shape::{SHAPES, Shape};
use crate::workload::{Expected, Workload, distinct, salt};

#[derive(Clone, Copy)]
enum Threads {
    One,
    All,
}

fn pipelines(bench: &Bench, workload: &Workload, threads: Threads) -> Vec<wgpu::ComputePipeline> {
    let gpu = &bench.gpu;
    let compile = |source: &String| gpu.pipeline(source, true);
    match threads {
        Threads::One => workload.kernels.iter().map(compile).collect(),
        Threads::All => workload.kernels.par_iter().map(compile).collect(),
    }
}

fn one_run(side: &mut dyn Side) -> Result<Vec<u32>> {
    side.sample(1)?;
    side.outputs()
}

/// The seconds from WGSL text to checked outputs on the host.
fn to_first_result<S: Side>(expected: &Expected, start: impl FnOnce() -> Result<S>) -> Result<f64> {
    let (seconds, (_side, outputs)) = timed(|| {
        let mut side = start()?;
        let outputs = one_run(&mut side)?;
        Ok((side, outputs))
    })?;
    expected.check("the first run", &outputs)?;
    Ok(seconds)
}

pub fn first_result(bench: &Bench) -> Result<()> {
    let (count, live) = bench.size((1000, 10), (12, 2));
    heading(&format!(
        "First result from {count} kernels, {live} of them live"
    ));
    let ours = |optimize| {
        median_of(bench.size(5, 1), || {
            let (workload, expected) = distinct::workload(count, live);
            to_first_result(&expected, || Ours::new(&bench.device, &workload, optimize))
        })
    };
    let by_hand = |compiled, threads| {
        let (mut workload, expected) = distinct::workload(compiled, live);
        workload.dispatches.truncate(live);
        to_first_result(&expected, || {
            let pipelines = pipelines(bench, &workload, threads);
            Ok(ByHand::with_pipelines(
                &bench.gpu,
                &workload,
                Style::Careful,
                pipelines,
            ))
        })
    };
    let rows = [
        ("kernelgraph", ours(Optimize::On)?),
        ("kernelgraph, optimiser off", ours(Optimize::Off)?),
        (
            "wgpu, compiling all one after another",
            by_hand(count, Threads::One)?,
        ),
        (
            "wgpu, compiling all on every core",
            by_hand(count, Threads::All)?,
        ),
        (
            "wgpu, given only the live ones",
            median_of(bench.size(5, 1), || by_hand(live, Threads::One))?,
        ),
    ];
    print_times("from WGSL to outputs on the host", &rows);
    let mut targets = Targets::default();
    targets.ratio(
        "sooner than compiling all one after another",
        rows[2].1 / rows[0].1,
        AtLeast(20.0),
    );
    targets.print();
    Ok(())
}

pub fn in_parallel(bench: &Bench) -> Result<()> {
    let (count, samples) = bench.size((64, 5), (4, 1));
    heading(&format!("Compiling {count} new kernels"));
    let ours = median_of(samples, || {
        let (workload, expected) = distinct::workload(count, count);
        let (seconds, mut ours) =
            timed(|| Ours::compile(&bench.device, &Built::new(&workload)?, Optimize::Off))?;
        expected.check("kernelgraph", &one_run(&mut ours)?)?;
        Ok(seconds)
    })?;
    let by_hand = |threads| {
        median_of(samples, || {
            let (workload, expected) = distinct::workload(count, count);
            let (seconds, pipelines) = timed(|| Ok(pipelines(bench, &workload, threads)))?;
            let mut side = ByHand::with_pipelines(&bench.gpu, &workload, Style::Careful, pipelines);
            expected.check("wgpu", &one_run(&mut side)?)?;
            Ok(seconds)
        })
    };
    let rows = [
        ("kernelgraph, optimiser off: the whole executable", ours),
        (
            "wgpu, one after another: pipelines only",
            by_hand(Threads::One)?,
        ),
        (
            "wgpu, on every core: pipelines only",
            by_hand(Threads::All)?,
        ),
    ];
    print_times("from WGSL", &rows);
    let mut targets = Targets::default();
    targets.ratio(
        "faster than one after another (the goal is for 16 cores)",
        rows[1].1 / ours,
        AtLeast(6.0),
    );
    targets.print();
    Ok(())
}

pub fn cold_start(bench: &Bench) -> Result<()> {
    heading("From WGSL to a first result, with nothing cached");
    let mut table = Table::new(["shape", "kernelgraph", "optimiser off"]);
    let mut targets = Targets::default();
    for shape in SHAPES.map(|shape| bench.shape(shape)) {
        let mut samples = [Vec::new(), Vec::new()];
        // Checking a long shape's outputs takes the CPU seconds.
        for _ in 0..bench.size(if shape.rounds > 1 { 3 } else { 7 }, 1) {
            for (optimize, samples) in [Optimize::On, Optimize::Off].into_iter().zip(&mut samples) {
                let shape = Shape {
                    increment: salt(),
                    ..shape
                };
                let workload = shape.workload();
                samples.push(to_first_result(&shape.expected(1), || {
                    Ours::new(&bench.device, &workload, optimize)
                })?);
            }
        }
        let [on, off] = samples.map(median);
        table.row([shape.name.to_owned(), duration(on), duration(off)]);
        targets.ratio(
            format!("{}: optimiser on over off", shape.name),
            on / off,
            AtMost(2.0),
        );
    }
    table.print();
    targets.print();
    Ok(())
}

fn print_times(title: &str, rows: &[(&str, f64)]) {
    let mut table = Table::new([title, "time"]);
    for &(name, seconds) in rows {
        table.row([name.to_owned(), duration(seconds)]);
    }
    table.print();
}
