//! Solves a sparse system by conjugate gradients, looping on the device. The graph is in `solver.rs`.

mod bench;
mod by_hand;
mod market;
mod matrix;
mod solver;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, value_parser};
use kernelgraph_wgpu::{Device, Optimize};

use crate::{
    matrix::Matrix,
    solver::{Solution, Solver, Status, Stop},
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Solves A x = b in f32, where A is sparse, symmetric and positive definite.
#[derive(Parser)]
struct Arguments {
    /// A, as a Matrix Market file [default: the Poisson matrix of a square grid]
    matrix: Option<PathBuf>,
    /// The side of that grid
    #[arg(long, default_value_t = 256, conflicts_with = "matrix", value_parser = value_parser!(u32).range(1..4096))]
    grid: u32,
    /// b, as a Matrix Market file with one column [default: all ones]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// Saves x as a Matrix Market file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Stops when the residual is this fraction of b
    #[arg(long, default_value_t = 1e-4)]
    tolerance: f32,
    /// Gives up after this many iterations
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..))]
    max_iterations: u32,
    /// Times this many solves, with and without the optimiser, and against plain wgpu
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
    let &Arguments {
        tolerance,
        max_iterations,
        ..
    } = arguments;
    if !(1e-12..1.0).contains(&tolerance) {
        return Err(
            format!("the tolerance must be at least 1e-12 and below 1, not {tolerance}").into(),
        );
    }
    let stop = Stop {
        tolerance,
        max_iterations,
    };
    let a = match &arguments.matrix {
        Some(path) => market::read(path, Matrix::new)?,
        None => Matrix::poisson(arguments.grid)?,
    };
    let b = match &arguments.rhs {
        Some(path) => market::read(path, |table| table.into_vector(a.rows()))?,
        None => vec![1.0; a.rows()],
    };
    // Squares of very large or small numbers leave f32's range. A power of two changes no rounding.
    let largest = b
        .iter()
        .fold(f64::MIN_POSITIVE, |most, b| b.abs().max(most));
    let scale = largest.log2().floor().exp2();
    let scaled: Vec<f32> = b.iter().map(|b| (b / scale) as f32).collect();

    let device = Device::best()?;
    let Solution { x, status } = Solver::new(&device, &a, &scaled, stop, Optimize::On)?.solve()?;
    check_converged(status)?;
    let x: Vec<f64> = x.into_iter().map(|x| f64::from(x) * scale).collect();
    println!("device: {}", device.info().name);
    println!("matrix: {} rows, {} entries", a.rows(), a.entries.len());
    println!("iterations: {}", status.iterations);
    // The search updates its residual step by step, and rounding parts that from the true one.
    let residual = a.relative_residual(&x, &b);
    println!("relative residual, recomputed in f64: {residual:.3e}");
    if residual > 10.0 * f64::from(tolerance) {
        eprintln!("note: f32 is too coarse for this system's true residual to reach the tolerance");
    }
    if let Some(path) = &arguments.save {
        market::write(path, &x)?;
    }
    match arguments.bench {
        Some(rounds) => bench::run(&device, &a, &scaled, stop, rounds),
        None => Ok(()),
    }
}

fn check_converged(status: Status) -> Result<()> {
    let problem = if status.iterations > 0 && status.curvature <= 0.0 {
        "the matrix is not positive definite in f32"
    } else if !(status.residual.is_finite() && status.curvature.is_finite()) {
        "the numbers have left f32's range"
    } else if status.running != 0 {
        "it has not converged; raise --max-iterations or --tolerance"
    } else {
        return Ok(());
    };
    Err(format!("stopped at iteration {}: {problem}", status.iterations).into())
}
