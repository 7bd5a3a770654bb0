//! Host tasks beside rayon with hand-made counters, Taskflow and StarPU.

mod folder;
#[path = "../../../../examples/folder/pipeline.rs"]
mod pipeline;
mod shape;
mod sides;

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use clap::Parser;
use kernelgraph_benches::{
    Result,
    measure::median,
    report::{Goal, Table, Targets, duration, heading},
};
use shape::{Load, Shape};
use sides::Trial;

const TASK: Duration = Duration::from_micros(20);

/// Times host tasks on all the cores that the process may use.
#[derive(Parser)]
struct Arguments {
    /// WfFormat files, as further shapes
    workflows: Vec<PathBuf>,
    /// A program built from benches/peers, to time as well
    #[arg(long)]
    peer: Vec<PathBuf>,
    /// Small sizes, to see that it works
    #[arg(long)]
    quick: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let workers = std::thread::available_parallelism()?.get();
    let (side, runs, photos) = if arguments.quick {
        (8, 3, 4)
    } else {
        (64, 21, 32 * workers)
    };
    let mut shapes = Shape::synthetic(side);
    for path in &arguments.workflows {
        shapes.push(Shape::recorded(path).map_err(|error| format!("{}: {error}", path.display()))?);
    }
    let trial = |shape, duration, runs| Trial {
        shape,
        duration,
        workers,
        runs,
    };

    heading(&format!("Time for each empty task, on {workers} cores"));
    let empty = shapes
        .iter()
        .map(|shape| trial(shape, Duration::ZERO, runs));
    compare(empty, &arguments.peer, 7, |shape, seconds| {
        duration(seconds / shape.parents.len() as f64)
    })?;

    heading(
        "Tasks of 20 µs: the least time that the graph allows on these cores, over the time taken",
    );
    let loaded = shapes.iter().map(|shape| {
        trial(
            shape,
            TASK,
            if shape.parents.len() > 1000 {
                runs.min(5)
            } else {
                runs
            },
        )
    });
    compare(loaded, &arguments.peer, 3, |shape, seconds| {
        let least = shape.least_steps(workers) as f64;
        format!("{:.0}%", 100.0 * least * TASK.as_secs_f64() / seconds)
    })?;

    let mut targets = Targets::default();
    if let Some(busy) = idle_time(trial(&shapes[1], Duration::ZERO, 1))? {
        targets.amount(
            "CPU time of an idle pool in 0.5 s",
            busy * 1e3,
            Goal::AtMost(0.0),
            " ms",
        );
    }
    folder::compare(photos, workers, &mut targets)?;
    targets.print();
    Ok(())
}

/// Prints a row for each trial, with a column for each side.
///
/// Where the system puts a pool's threads matters, so the sides take turns for some rounds, each with a new pool.
fn compare<'a>(
    trials: impl Iterator<Item = Trial<'a>>,
    peers: &[PathBuf],
    rounds: usize,
    cell: impl Fn(&Shape, f64) -> String,
) -> Result<()> {
    let names = peers
        .iter()
        .map(|peer| peer.file_name().unwrap_or_default().to_string_lossy());
    let ours = ["shape", "tasks", "explicit edges", "a buffer each", "rayon"];
    let mut table = Table::new(ours.map(Into::into).into_iter().chain(names));
    for trial in trials {
        let mut times = vec![Vec::new(); 3 + peers.len()];
        for _ in 0..rounds {
            let built_in = [
                trial.kernelgraph(false),
                trial.kernelgraph(true),
                trial.rayon(),
            ];
            let all = built_in
                .into_iter()
                .chain(peers.iter().map(|peer| trial.peer(peer)));
            for (times, seconds) in times.iter_mut().zip(all) {
                times.push(seconds?);
            }
        }
        let shape = trial.shape;
        let cells = times.into_iter().map(|times| cell(shape, median(times)));
        table.row(
            [shape.name.clone(), shape.parents.len().to_string()]
                .into_iter()
                .chain(cells),
        );
    }
    table.print();
    Ok(())
}

/// The seconds that a pool's threads run while it has nothing to do, where the system tells.
fn idle_time(trial: Trial<'_>) -> Result<Option<f64>> {
    let nanoseconds = || -> Option<u64> {
        let threads = fs::read_dir("/proc/self/task")
            .ok()?
            .flatten()
            .map(|entry| entry.path());
        let is_worker = |thread: &PathBuf| {
            fs::read_to_string(thread.join("comm"))
                .is_ok_and(|name| name.starts_with("kernelgraph"))
        };
        let ran = |thread: PathBuf| {
            fs::read_to_string(thread.join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<u64>()
                .ok()
        };
        threads
            .filter(is_worker)
            .map(ran)
            .sum::<Option<u64>>()
            .inspect(|&sum| assert!(sum > 0, "the pool's threads were not found"))
    };
    let mut program = trial.compile(&Arc::new(Load::new(trial.shape, trial.duration)), false)?;
    program.run()?.wait()?;
    std::thread::sleep(Duration::from_millis(200));
    let before = nanoseconds();
    std::thread::sleep(Duration::from_millis(500));
    Ok(before
        .zip(nanoseconds())
        .map(|(before, after)| after.saturating_sub(before) as f64 * 1e-9))
}
