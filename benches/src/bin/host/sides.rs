//! The ways to run a shape. Each is built once, and timed from the start of a run until the caller knows its end.

use std::{
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{
            AtomicUsize,
            Ordering::{AcqRel, Relaxed},
        },
    },
    time::Duration,
};

use kernelgraph_benches::{
    Result,
    measure::{median_of, seconds},
};
use kernelgraph_wgpu::{Compiler, Executable, Graph, Op};

use crate::shape::{Load, Shape};

/// What to time.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub shape: &'a Shape,
    pub duration: Duration,
    pub workers: usize,
    pub runs: usize,
}

impl Trial<'_> {
    fn load(self) -> Arc<Load> {
        Arc::new(Load::new(self.shape, self.duration))
    }

    fn check(self, checksum: u64) -> Result<()> {
        let expected: u64 = self.shape.depths().into_iter().map(u64::from).sum();
        let right = self.duration.is_zero() || checksum == expected;
        Ok(right.then_some(()).ok_or("a task ran out of order")?)
    }

    /// The median seconds of a run, after a first whose result is checked.
    fn time(self, load: &Load, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
        run()?;
        self.check(load.checksum())?;
        median_of(self.runs, || seconds(&mut run))
    }

    /// With `inferred`, each task writes a buffer and reads its parents'; otherwise the edges are explicit.
    pub fn compile(self, load: &Arc<Load>, inferred: bool) -> Result<Executable> {
        let (mut graph, mut nodes, mut buffers) = (Graph::new(), Vec::new(), Vec::new());
        for (task, parents) in self.shape.parents.iter().enumerate() {
            let load = load.clone();
            let run = move || {
                load.run(task);
                Ok(())
            };
            let op = if inferred {
                buffers.push(graph.buffer::<u32>("result", 1));
                let reads: Vec<_> = parents.iter().map(|&parent| buffers[parent]).collect();
                Op::host(reads, buffers[task], move |_, _, _| run())
            } else {
                let op = Op::host((), (), move |(), (), _| run());
                parents
                    .iter()
                    .fold(op, |op, &parent| op.after(nodes[parent]))
            };
            nodes.push(graph.add(op.keep())?);
        }
        Ok(Compiler::new(&[])
            .workers(self.workers)
            .compile(&graph, ())?)
    }

    pub fn kernelgraph(self, inferred: bool) -> Result<f64> {
        let load = self.load();
        let mut program = self.compile(&load, inferred)?;
        self.time(&load, || Ok(program.run()?.wait()?))
    }

    pub fn rayon(self) -> Result<f64> {
        let (load, pool) = (
            self.load(),
            rayon::ThreadPoolBuilder::new()
                .num_threads(self.workers)
                .build()?,
        );
        let counters = Counters::new(&load);
        let roots: Vec<_> = (0..load.parents.len())
            .filter(|&task| load.parents[task].is_empty())
            .collect();
        self.time(&load, || {
            let counters = &counters;
            pool.scope(|scope| {
                roots
                    .iter()
                    .for_each(|&root| scope.spawn(move |scope| counters.run(root, scope)))
            });
            Ok(())
        })
    }

    /// Runs a program of `benches/peers`, which prints its checksum and its median seconds.
    pub fn peer(self, program: &Path) -> Result<f64> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, self.shape.to_text())?;
        let numbers = [self.workers, self.duration.as_nanos() as usize, self.runs]
            .map(|number| number.to_string());
        let output = Command::new(program)
            .arg(file.path())
            .args(numbers)
            .output()?;
        let text = String::from_utf8(output.stdout)?;
        let failed = || {
            format!(
                "{} failed: {}",
                program.display(),
                String::from_utf8_lossy(&output.stderr)
            )
        };
        let (checksum, seconds) = text.trim().split_once(' ').ok_or_else(failed)?;
        self.check(checksum.parse()?)?;
        Ok(seconds.parse()?)
    }
}

/// Hand-made counters for rayon. A task goes straight on to one of the children that it makes ready.
struct Counters<'a> {
    load: &'a Load,
    children: Vec<Vec<usize>>,
    waits: Vec<AtomicUsize>,
}

impl<'a> Counters<'a> {
    fn new(load: &'a Load) -> Self {
        let mut children = vec![Vec::new(); load.parents.len()];
        for (task, parents) in load.parents.iter().enumerate() {
            parents
                .iter()
                .for_each(|&parent| children[parent].push(task));
        }
        let waits = load
            .parents
            .iter()
            .map(|parents| parents.len().into())
            .collect();
        Self {
            load,
            children,
            waits,
        }
    }

    fn run(&'a self, first: usize, scope: &rayon::Scope<'a>) {
        let mut next = Some(first);
        while let Some(task) = next.take() {
            self.waits[task].store(self.load.parents[task].len(), Relaxed);
            self.load.run(task);
            for &child in &self.children[task] {
                if self.waits[child].fetch_sub(1, AcqRel) == 1
                    && let Some(other) = next.replace(child)
                {
                    scope.spawn(move |scope| self.run(other, scope));
                }
            }
        }
    }
}
