//! kernelgraph's side of the five shapes. The page describes a shape, so both sides get the same work.

use kernelgraph_wgpu::{Buffer, Device, Executable, Graph, Optimize};
use wasm_bindgen::prelude::*;

/// A graph over buffers of `u32`, being built.
#[wasm_bindgen]
#[derive(Default)]
pub struct Builder {
    graph: Graph,
    buffers: Vec<Buffer<u32>>,
}

#[wasm_bindgen]
impl Builder {
    /// Starts a graph whose one kernel is `main`, with bindings `a`, `b` and `o`.
    #[wasm_bindgen(constructor)]
    pub fn new(source: &str) -> Result<Builder, JsError> {
        let mut builder = Self::default();
        builder.graph.module(source)?;
        Ok(builder)
    }

    /// Adds the next buffer.
    pub fn buffer(&mut self, contents: &[u32]) {
        let name = format!("buffer{}", self.buffers.len());
        self.buffers.push(self.graph.buffer_from(&name, contents));
    }

    /// Adds a launch over three of the buffers.
    pub fn launch(&mut self, threads: u32, a: usize, b: usize, o: usize) -> Result<(), JsError> {
        let [a, b, o] = [a, b, o].map(|index| self.buffers[index]);
        let launch = self.graph.kernel("main")?.threads(threads);
        self.graph
            .add(launch.bind("a", a).bind("b", b).bind("o", o))?;
        Ok(())
    }

    /// Compiles the graph for some of the buffers, on a device of its own.
    pub async fn compile(self, outputs: Vec<usize>, optimize: bool) -> Result<Lanes, JsError> {
        let outputs: Vec<_> = outputs
            .into_iter()
            .map(|index| self.buffers[index])
            .collect();
        let optimize = if optimize {
            Optimize::On
        } else {
            Optimize::Off
        };
        let device = Device::request().await?;
        let program = device
            .compiler()
            .optimize(optimize)
            .compile(&self.graph, outputs.clone())?;
        program.finish().await?;
        Ok(Lanes { program, outputs })
    }
}

/// A compiled graph.
#[wasm_bindgen]
pub struct Lanes {
    program: Executable,
    outputs: Vec<Buffer<u32>>,
}

#[wasm_bindgen]
impl Lanes {
    /// Queues `runs` runs, and waits until the device has finished them.
    pub async fn run(&mut self, runs: u32) -> Result<(), JsError> {
        for _ in 0..runs {
            self.program.run()?;
        }
        Ok(self.program.finish().await?)
    }

    /// The outputs, end to end.
    pub async fn read(&mut self) -> Result<Vec<u32>, JsError> {
        let reads: Vec<_> = self
            .outputs
            .iter()
            .map(|&output| self.program.read(output))
            .collect();
        let mut words = Vec::new();
        for read in reads {
            words.append(&mut read.await?);
        }
        Ok(words)
    }

    /// Dispatches in each run.
    pub fn dispatches(&self) -> f64 {
        self.program.stats().dispatches as f64
    }
}
