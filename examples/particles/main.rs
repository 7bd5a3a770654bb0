//! A particle simulation in an eframe window. The graph is in `simulation.rs`.

mod bench;
mod check;
mod draw;
mod simulation;
mod window;

use std::process::ExitCode;

use clap::{Parser, value_parser};
use kernelgraph_wgpu::Device;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Shows dust around a star, drawn straight from the buffers that the graph updates.
#[derive(Parser)]
struct Arguments {
    /// Opens no window, and compares the simulation with a twin on the CPU
    #[arg(long, conflicts_with = "bench")]
    check: bool,
    /// Opens no window, and times this many rounds of steps with and without the optimiser
    #[arg(long, value_name = "ROUNDS", value_parser = value_parser!(u32).range(1..))]
    bench: Option<u32>,
}

fn main() -> ExitCode {
    let result = run(&Arguments::parse());
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: &Arguments) -> Result<()> {
    match arguments.bench {
        Some(rounds) => bench::run(&Device::best()?, rounds),
        None if arguments.check => check::run(&Device::best()?),
        None => Ok(window::open()?),
    }
}
