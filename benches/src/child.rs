//! Work that runs in a process of its own, for a fresh heap or under callgrind.

use std::process::Command;

use crate::Result;
use crate::suites::{queries, replay, scale};

/// A hidden subcommand of this program.
#[derive(Clone, Debug, clap::Subcommand)]
#[expect(
    missing_docs,
    reason = "the fields are the arguments of the functions that are named"
)]
pub enum Job {
    /// See [`scale::stages`].
    #[command(hide = true)]
    Stages { nodes: usize },
    /// See [`scale::scheduling`].
    #[command(hide = true)]
    Schedule { nodes: usize },
    /// See [`scale::bare_petgraph`].
    #[command(hide = true)]
    Petgraph { nodes: usize },
    /// See [`queries::counted`].
    #[command(hide = true)]
    Query {
        query: queries::Query,
        kernels: usize,
        devices: usize,
    },
    /// See [`replay::counted`].
    #[command(hide = true)]
    Replay {
        side: replay::Replayer,
        shape: String,
        runs: usize,
    },
}

impl Job {
    /// Does the work in this process, and prints its figures.
    pub fn run(self) -> Result<()> {
        let figures = match self {
            Self::Stages { nodes } => scale::stages(nodes)?,
            Self::Schedule { nodes } => scale::scheduling(nodes)?,
            Self::Petgraph { nodes } => scale::bare_petgraph(nodes)?,
            Self::Query {
                query,
                kernels,
                devices,
            } => return queries::counted(query, kernels, devices),
            Self::Replay { side, shape, runs } => return replay::counted(side, &shape, runs),
        };
        figures.iter().for_each(|figure| println!("{figure}"));
        Ok(())
    }
}

/// Runs a [`Job`], given as its command line, in a new process and returns its figures.
pub fn figures(job: &str) -> Result<Vec<f64>> {
    let printed = output(Command::new(std::env::current_exe()?).args(job.split(' ')))?;
    Ok(printed.lines().map(str::parse).collect::<Result<_, _>>()?)
}

/// What `command` prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!(
            "{command:?} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
