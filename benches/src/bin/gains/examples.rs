//! Each example as work that can be started, timed and compared.

use std::path::Path;

use kernelgraph_benches::{Result, measure::seconds, sides::Timed};
use kernelgraph_wgpu::file::{GraphFile, Loader};
use kernelgraph_wgpu::{Buffer, Device, Executable, Graph, Optimize};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::generate::Generator;
use crate::matrix::Matrix;
use crate::model::Model;
use crate::radix_sort::radix_sort;
use crate::simulation::{Settings, Simulation};
use crate::solver::{Solver, Stop};
use crate::weights::Weights;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Example {
    /// All five outputs
    Photo,
    /// A solve on a grid of 256 × 256, or 64 × 64 on a software device
    Solver,
    /// A step of 200,000 particles
    Particles,
    /// 4,096 keys, which fit one workgroup
    ShortSort,
    /// 1,000,000 keys
    LongSort,
    /// The logits after 16 tokens, through 6 generated layers, or after 4 through 2 on a software device
    Gpt2,
}

/// An example's inputs, made before any clock starts.
pub enum Inputs {
    File(Box<GraphFile>),
    System(Matrix),
    Particles,
    Keys(Vec<u32>),
    Prompt(Box<Model>, Vec<u32>),
}

impl Example {
    /// `folder` holds the examples. A `small` size suits a software device.
    pub fn inputs(self, folder: &Path, small: bool) -> Result<Inputs> {
        let mut random = SmallRng::seed_from_u64(1);
        let mut keys = |len| Inputs::Keys((0..len).map(|_| random.random()).collect());
        Ok(match self {
            Self::Photo => Inputs::File(Box::new(
                Loader::new().load(folder.join("photo/photo.toml"))?,
            )),
            Self::Solver => Inputs::System(Matrix::poisson(if small { 64 } else { 256 })?),
            Self::Particles => Inputs::Particles,
            Self::ShortSort => keys(4096),
            Self::LongSort => keys(1_000_000),
            Self::Gpt2 => {
                let (layers, tokens) = if small { (2, 4) } else { (6, 16) };
                let model = Model::new(&Weights::generate(layers)?, (0.0, 0))?;
                Inputs::Prompt(Box::new(model), (1..=tokens).collect())
            }
        })
    }

    /// How far outputs may differ, as a share of the largest. Fusing changes how floats round.
    pub fn tolerance(self) -> f64 {
        match self {
            Self::ShortSort | Self::LongSort => 0.0,
            // One level of 255.
            Self::Photo => 0.005,
            Self::Solver | Self::Particles | Self::Gpt2 => 1e-4,
        }
    }
}

/// An example that is compiled.
pub enum Running<'a> {
    File(Executable, &'a GraphFile),
    Solver(Solver),
    Particles(Box<Simulation>),
    Sort(Executable, Buffer<u32>),
    Gpt2(Box<Generator<'a>>, &'a [u32]),
}

impl Inputs {
    pub fn compile(&self, device: &Device, optimize: Optimize) -> Result<Running<'_>> {
        let compiler = device.compiler().optimize(optimize);
        Ok(match self {
            Self::File(file) => Running::File(compiler.compile(&file.graph, &file.outputs)?, file),
            Self::System(a) => {
                let stop = Stop {
                    tolerance: 1e-4,
                    max_iterations: 1000,
                };
                Running::Solver(Solver::new(
                    device,
                    a,
                    &vec![1.0; a.rows()],
                    stop,
                    optimize,
                )?)
            }
            Self::Particles => {
                let mut simulation = Simulation::new(device, optimize)?;
                simulation.reset(Settings::default())?;
                Running::Particles(Box::new(simulation))
            }
            Self::Keys(data) => {
                let mut graph = Graph::new();
                let keys = graph.buffer_from("keys", data);
                graph.add(radix_sort(data.len())?.instance().bind("keys", keys))?;
                Running::Sort(compiler.compile(&graph, keys)?, keys)
            }
            Self::Prompt(model, prompt) => {
                Running::Gpt2(Box::new(Generator::new(model, device, optimize)?), prompt)
            }
        })
    }
}

impl Running<'_> {
    /// The executable that does most of the work.
    pub fn program(&mut self) -> &mut Executable {
        match self {
            Self::File(program, _) | Self::Sort(program, _) => program,
            Self::Solver(solver) => &mut solver.program,
            Self::Particles(simulation) => &mut simulation.program,
            Self::Gpt2(generator, _) => &mut generator.decode,
        }
    }

    /// Runs once, and reads the outputs.
    pub fn result(&mut self) -> Result<Vec<Vec<f64>>> {
        fn widen<T: Into<f64>>(values: Vec<T>) -> Vec<Vec<f64>> {
            vec![values.into_iter().map(Into::into).collect()]
        }
        Ok(match self {
            Self::File(program, file) => {
                program.run()?;
                let mut arrays = Vec::new();
                for (_, output) in file.named_outputs() {
                    let bytes = program.read(output.contents()).wait()?;
                    arrays.push(output.array(bytes)?.values().collect());
                }
                arrays
            }
            Self::Solver(solver) => widen(solver.solve()?.x),
            Self::Particles(simulation) => {
                simulation.step(Settings::default())?;
                let positions = simulation
                    .positions
                    .range(..Settings::default().count as usize);
                widen(simulation.program.read(positions).wait()?.into_flattened())
            }
            Self::Sort(program, keys) => {
                program.run()?;
                widen(program.read(*keys).wait()?)
            }
            Self::Gpt2(generator, prompt) => widen(generator.logits(prompt)?),
        })
    }
}

impl Timed for Running<'_> {
    fn sample(&mut self, runs: usize) -> Result<f64> {
        match self {
            // Its two phases take turns.
            Self::Gpt2(generator, prompt) => {
                seconds(|| (0..runs).try_for_each(|_| generator.logits(prompt).map(drop)))
            }
            _ => self.program().sample(runs),
        }
    }
}
