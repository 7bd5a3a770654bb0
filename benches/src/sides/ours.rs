//! A workload as a kernelgraph user would write it.

use kernelgraph_wgpu::{Buffer, Device, Executable, Graph, Kernel, Optimize};

use super::{Side, Timed};
use crate::Result;
use crate::measure::seconds;
use crate::workload::Workload;

/// A workload's graph.
pub struct Built {
    /// The graph.
    pub graph: Graph,
    /// Its kernels, in the workload's order.
    pub kernels: Vec<Kernel>,
    /// The buffers to ask for.
    pub outputs: Vec<Buffer<u32>>,
}

impl Built {
    /// Reads the shaders, and adds the buffers and nodes.
    pub fn new(workload: &Workload) -> Result<Self> {
        let mut graph = Graph::new();
        let mut kernels = Vec::new();
        for source in &workload.kernels {
            kernels.push(graph.module(source)?.kernel("main")?);
        }
        let declare = |(index, contents): (usize, &Option<_>)| match Option::as_deref(contents) {
            Some(words) => graph.buffer_from::<u32>(&format!("buffer{index}"), words),
            None => graph.buffer(&format!("buffer{index}"), workload.words()),
        };
        let buffers: Vec<_> = workload.buffers.iter().enumerate().map(declare).collect();
        for dispatch in &workload.dispatches {
            let mut launch = kernels[dispatch.kernel].threads(workload.threads);
            for (&name, &buffer) in workload.bindings.iter().zip(&dispatch.buffers) {
                launch = launch.bind(name, buffers[buffer]);
            }
            graph.add(launch)?;
        }
        let outputs = workload
            .outputs
            .iter()
            .map(|&index| buffers[index])
            .collect();
        Ok(Self {
            graph,
            kernels,
            outputs,
        })
    }
}

/// A compiled workload.
pub struct Ours {
    program: Executable,
    outputs: Vec<Buffer<u32>>,
}

impl Ours {
    /// Builds the graph and compiles it.
    pub fn new(device: &Device, workload: &Workload, optimize: Optimize) -> Result<Self> {
        Self::compile(device, &Built::new(workload)?, optimize)
    }

    /// Compiles a graph that is already built.
    pub fn compile(device: &Device, built: &Built, optimize: Optimize) -> Result<Self> {
        let outputs = built.outputs.clone();
        let program = device
            .compiler()
            .optimize(optimize)
            .compile(&built.graph, &outputs)?;
        Ok(Self { program, outputs })
    }
}

impl Timed for Executable {
    fn sample(&mut self, runs: usize) -> Result<f64> {
        seconds(|| {
            for _ in 1..runs {
                self.run()?;
            }
            Ok(self.run()?.wait()?)
        })
    }
}

impl Timed for Ours {
    fn sample(&mut self, runs: usize) -> Result<f64> {
        self.program.sample(runs)
    }
}

impl Side for Ours {
    fn outputs(&mut self) -> Result<Vec<u32>> {
        let reads: Vec<_> = self
            .outputs
            .iter()
            .map(|&output| self.program.read(output))
            .collect();
        let mut words = Vec::new();
        for read in reads {
            words.append(&mut read.wait()?);
        }
        Ok(words)
    }
}
