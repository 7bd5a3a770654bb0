//! Times a step with and without the optimiser.

use std::time::Instant;

use kernelgraph_wgpu::{Device, Optimize};

use crate::{
    Result,
    simulation::{MAX_PARTICLES, Settings, Simulation},
};

/// Steps are queued this many at a time, as a window queues them without waiting.
const STEPS: u32 = 20;

/// The sides take turns, and start each round from a reset.
pub fn run(device: &Device, rounds: u32) -> Result<()> {
    let mut off = Simulation::new(device, Optimize::Off)?;
    let mut on = Simulation::new(device, Optimize::On)?;
    println!("device: {}", device.info().name);
    println!("time for a step, median of {rounds} rounds of {STEPS}");
    for count in [10_000, Settings::default().count, MAX_PARTICLES] {
        let settings = Settings {
            count,
            ..Settings::default()
        };
        let mut times = [const { Vec::new() }; 2];
        for _ in 0..rounds {
            times[0].push(time(&mut off, settings)?);
            times[1].push(time(&mut on, settings)?);
        }
        let [slow, fast] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[times.len() / 2] * 1e6
        });
        let [before, after] = [&off, &on].map(|side| side.program.stats().dispatches);
        println!(
            "{count:9} particles  off {slow:8.1} µs in {before} dispatches  on {fast:8.1} µs in {after}  {:.2}× as fast",
            slow / fast
        );
    }
    Ok(())
}

fn time(simulation: &mut Simulation, settings: Settings) -> Result<f64> {
    simulation.reset(settings)?;
    simulation.program.finish().wait()?;
    let start = Instant::now();
    for _ in 0..STEPS {
        simulation.step(settings)?;
    }
    simulation.program.finish().wait()?;
    Ok(start.elapsed().as_secs_f64() / f64::from(STEPS))
}
