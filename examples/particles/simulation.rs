//! The simulation: one graph with two phases, compiled to two executables over one state.

use kernelgraph_wgpu::{
    Buffer, Count, Device, Executable, Graph, Lifetime, Optimize, Parameter, Result, State, Value,
    fields,
    wgpu_30::{Export, wgpu::BufferUsages},
};

pub const MAX_PARTICLES: u32 = 1 << 20;

/// What can change between steps with no planning or compiling.
#[derive(Clone, Copy)]
pub struct Settings {
    pub count: u32,
    pub star: [f32; 2],
    pub gravity: f32,
    pub turbulence: f32,
    pub drag: f32,
    /// The time that a step covers.
    pub dt: f32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            count: 200_000,
            star: [0.0; 2],
            gravity: 0.05,
            turbulence: 0.02,
            drag: 0.0,
            dt: 0.01,
        }
    }
}

impl From<Settings> for Value {
    fn from(settings: Settings) -> Self {
        let Settings {
            count: _,
            star,
            gravity,
            turbulence,
            drag,
            dt,
        } = settings;
        fields! { star, gravity, turbulence, drag, dt }
    }
}

pub struct Simulation {
    pub positions: Buffer<[f32; 2]>,
    pub velocities: Buffer<[f32; 2]>,
    pub program: Executable,
    setup: Executable,
    settings: Parameter,
    count: Count,
}

impl Simulation {
    pub fn new(device: &Device, optimize: Optimize) -> Result<Self> {
        let mut graph = Graph::new();
        let kernels = graph.named_module("simulation.wgsl", include_str!("simulation.wgsl"))?;
        let len = MAX_PARTICLES as usize;
        let positions = graph.buffer_with("positions", len, Lifetime::Persistent);
        let velocities = graph.buffer_with("velocities", len, Lifetime::Persistent);
        let forces = graph.buffer_with::<[f32; 2]>("forces", len, Lifetime::Uninitialized);
        let settings = graph.parameter("settings", Settings::default());
        let count = graph.count("count", Settings::default().count, MAX_PARTICLES)?;

        // Set-up places every particle, so that a greater count finds the rest ready.
        let seed = kernels
            .kernel("seed")?
            .threads(MAX_PARTICLES)
            .phase("setup");
        let seed = seed.bind("count", MAX_PARTICLES).bind("settings", settings);
        graph.add(
            seed.bind("positions", positions)
                .bind("velocities", velocities),
        )?;
        for name in ["attract", "stir", "confine", "accelerate", "advance"] {
            let op = kernels.kernel(name)?.threads(count).name(name);
            let op = op.bind("count", count).bind("settings", settings);
            let op = op
                .bind("positions", positions)
                .bind("velocities", velocities);
            graph.add(op.bind("forces", forces))?;
        }

        let state = State::new();
        let compiler = || {
            let compiler = device.compiler().state(&state).optimize(optimize);
            compiler
                .export_buffer(positions, BufferUsages::VERTEX)
                .export_buffer(velocities, BufferUsages::VERTEX)
        };
        Ok(Self {
            positions,
            velocities,
            program: compiler().compile(&graph, (positions, velocities))?,
            setup: compiler()
                .phase("setup")
                .compile(&graph, (positions, velocities))?,
            settings,
            count,
        })
    }

    /// Queues the set-up phase, and returns at once.
    pub fn reset(&mut self, settings: Settings) -> Result<()> {
        self.setup.set(self.settings, settings)?;
        self.setup.run()?;
        Ok(())
    }

    /// Queues a step, and returns at once.
    pub fn step(&mut self, settings: Settings) -> Result<()> {
        self.program.set(self.settings, settings)?;
        self.program.set(self.count, settings.count)?;
        self.program.run()?;
        Ok(())
    }
}

#[test]
fn a_check_finds_nothing() -> Result<()> {
    let simulation = Simulation::new(&Device::best()?, Optimize::On)?;
    let checker = simulation
        .program
        .plan()
        .graph()
        .checker()
        .setup("setup")
        .runs(3);
    let report = checker
        .set(simulation.count, 1000)
        .check(simulation.positions)?;
    assert!(report.findings.is_empty() && report.complete, "{report}");
    Ok(())
}
