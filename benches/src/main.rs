//! Runs the benchmarks, and prints their figures and targets as Markdown.

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use kernelgraph_benches::Result;
use kernelgraph_benches::child::Job;
use kernelgraph_benches::suites::{Bench, Options, Suite};

/// kernelgraph's benchmarks. A wrong output fails the run; a missed target is only printed.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    /// The benchmarks to run (default: all)
    suites: Vec<Suite>,
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    job: Option<Job>,
}

fn run(arguments: Arguments) -> Result<()> {
    if let Some(job) = arguments.job {
        return job.run();
    }
    let bench = Bench::open(arguments.options)?;
    let suites = if arguments.suites.is_empty() {
        Suite::value_variants()
    } else {
        &arguments.suites
    };
    suites.iter().try_for_each(|suite| suite.run(&bench))
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
