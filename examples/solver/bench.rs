//! Times the solver with and without the optimiser, and against plain wgpu.

use std::time::Instant;

use kernelgraph_wgpu::{Device, Optimize, wgpu_30};

use crate::{
    Result,
    by_hand::ByHand,
    matrix::Matrix,
    solver::{Solution, Solver, Stop},
};

/// Each solve is timed from the first call until the solution is on the host. The sides take turns.
pub fn run(device: &Device, a: &Matrix, b: &[f32], stop: Stop, rounds: u32) -> Result<()> {
    let (_, raw, queue) = wgpu_30::raw(device);
    let by_hand = ByHand::new(raw, queue, a, b, stop);
    let mut off = Solver::new(device, a, b, stop, Optimize::Off)?;
    let mut on = Solver::new(device, a, b, stop, Optimize::On)?;
    let expected = by_hand.solve()?;
    off.solve()?;
    on.solve()?;

    let mut times = [const { Vec::new() }; 3];
    for _ in 0..rounds {
        times[0].push(time(&expected, || by_hand.solve())?);
        times[1].push(time(&expected, || Ok(off.solve()?))?);
        times[2].push(time(&expected, || Ok(on.solve()?))?);
    }
    let [by_hand, unoptimized, optimized] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2] * 1e3
    });
    println!("median of {rounds} solves");
    println!("  wgpu by hand   {by_hand:9.2} ms");
    for (name, time, solver) in [("off", unoptimized, &off), ("on", optimized, &on)] {
        // The statistics count a `while` at its greatest number of iterations.
        let each = solver.program.stats().dispatches / u64::from(stop.max_iterations);
        let speed = by_hand / time;
        println!(
            "  optimiser {name:4} {time:9.2} ms  {speed:.2}× as fast  {each} dispatches an iteration"
        );
    }
    print!("{}", on.program.rewrites());
    Ok(())
}

/// The seconds that a solve takes. It must give the expected solution.
fn time(expected: &Solution, solve: impl FnOnce() -> Result<Solution>) -> Result<f64> {
    let start = Instant::now();
    let found = solve()?;
    let seconds = start.elapsed().as_secs_f64();
    let allowed = 1e-4 * expected.x.iter().fold(0.0, |most, x| x.abs().max(most));
    let close = found
        .x
        .iter()
        .zip(&expected.x)
        .all(|(a, b)| (a - b).abs() <= allowed);
    let [ours, theirs] = [&found, expected].map(|solution| solution.status.iterations);
    if !close || ours.abs_diff(theirs) > theirs / 100 {
        return Err(format!("the solutions differ, after {ours} and {theirs} iterations").into());
    }
    Ok(seconds)
}
