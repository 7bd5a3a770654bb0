//! The benchmarks. Each prints its figures, then its targets.

mod compile;
mod elementwise;
mod primitives;
pub mod queries;
mod registers;
pub mod replay;
pub mod scale;
mod shapes;
mod versus;

use std::cell::OnceCell;
use std::path::PathBuf;

use kernelgraph_wgpu::{Device, wgpu_30};

use crate::Result;
use crate::sides::gpu::Gpu;
use crate::sides::peer::Cuda;
use crate::workload::shape::Shape;

/// A benchmark.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Suite {
    /// Five graph shapes against hand-written wgpu and CUDA Graphs
    Shapes,
    /// Sixteen element-wise kernels against the same, and against the memory's bandwidth
    Elementwise,
    /// Sum, scan and sort against CUB
    Primitives,
    /// The first result from 1,000 kernels of which 10 are live
    FirstResult,
    /// Compiling 64 new kernels
    Compile,
    /// What the optimiser adds to the time to a first result
    ColdStart,
    /// Building, planning and scheduling up to 1,000,000 nodes
    Scale,
    /// Memory over 100,000 replays
    ReplayMemory,
    /// Host instructions per replayed dispatch (needs valgrind)
    ReplayInstructions,
    /// Kernel-info queries, in time and (with valgrind) instructions
    Queries,
    /// Registers, spills and code size of a light and two heavy kernels
    DriverStats,
}

impl Suite {
    /// Runs the benchmark and prints its tables.
    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Shapes => shapes::run(bench),
            Self::Elementwise => elementwise::run(bench),
            Self::Primitives => primitives::run(bench),
            Self::FirstResult => compile::first_result(bench),
            Self::Compile => compile::in_parallel(bench),
            Self::ColdStart => compile::cold_start(bench),
            Self::Scale => scale::run(bench),
            Self::ReplayMemory => replay::memory(bench),
            Self::ReplayInstructions => replay::instructions(bench),
            Self::Queries => queries::run(bench),
            Self::DriverStats => registers::run(bench),
        }
    }
}

/// The command line's options.
#[derive(clap::Args)]
pub struct Options {
    /// The device to measure, by index or part of its name (default: the best)
    #[arg(long)]
    device: Option<String>,
    /// Use tiny sizes: checks that every side works and agrees, and measures nothing of use
    #[arg(long)]
    quick: bool,
    /// Also measure this build of benches/cubecl
    #[arg(long, value_name = "PROGRAM")]
    cubecl: Option<PathBuf>,
}

/// What every benchmark is given: one adapter, opened once by kernelgraph and once by hand.
pub struct Bench {
    device: Device,
    gpu: Gpu,
    quick: bool,
    cuda: OnceCell<Option<Cuda>>,
    cubecl: Option<PathBuf>,
}

impl Bench {
    /// Opens the device, and prints what it is.
    pub fn open(
        Options {
            device,
            quick,
            cubecl,
        }: Options,
    ) -> Result<Self> {
        let device = device
            .as_deref()
            .map_or_else(Device::best, Device::select)?;
        let gpu = Gpu::on(wgpu_30::raw(&device).0.clone())?;
        let info = gpu.adapter.get_info();
        let cores = std::thread::available_parallelism()?;
        println!(
            "# {} ({}, {} {}), {cores} cores\n",
            info.name, info.backend, info.driver, info.driver_info
        );
        if quick || cfg!(debug_assertions) {
            println!(
                "A quick run or a debug build: the figures and verdicts below mean nothing.\n"
            );
        }
        Ok(Self {
            device,
            gpu,
            quick,
            cuda: OnceCell::new(),
            cubecl,
        })
    }

    /// `full`, or `quick` in a quick run.
    fn size<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    /// The seconds that a side is sampled for before the next takes its turn.
    fn turn(&self) -> f64 {
        self.size(if self.gpu.is_software() { 0.3 } else { 0.1 }, 0.0)
    }

    fn shape(&self, shape: Shape) -> Shape {
        self.size(shape, shape.shrunk())
    }

    fn build_cuda(&self, source: &str) -> Result<Option<Cuda>> {
        const NVIDIA: u32 = 0x10de;
        match self.gpu.adapter.get_info().vendor {
            NVIDIA => Cuda::build(source),
            _ => Ok(None),
        }
    }

    /// The CUDA peer, where the device is NVIDIA's and `nvcc` exists.
    fn cuda(&self) -> Result<Option<PathBuf>> {
        if self.cuda.get().is_none() {
            let built = self.build_cuda(include_str!("../../cuda/graph.cu"))?;
            self.cuda.get_or_init(|| built);
        }
        Ok(self.cuda.get().and_then(Option::as_ref).map(Cuda::program))
    }
}
