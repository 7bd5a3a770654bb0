//! Lanes of small dispatches. Each lane has two buffers that swap roles at every step.

use rayon::prelude::*;

use super::{Dispatch, Expected, WORKGROUP, Workload};

const THREADS: u32 = 4096;
const MULTIPLIER: u32 = 1_664_525;

/// A grid of `lanes` by `steps` dispatches.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The name in tables.
    pub name: &'static str,
    /// Dispatches in each wave.
    pub lanes: usize,
    /// Waves.
    pub steps: usize,
    /// How often a thread mixes its value.
    pub rounds: u32,
    /// Whether a lane also reads the next one.
    pub coupled: bool,
    /// The constant added in each round.
    pub increment: u32,
}

/// One long dependency chain.
pub const CHAIN: Shape = Shape::new("chain", 1, 1024);
/// Independent chains.
pub const CHAINS: Shape = Shape::new("chains", 32, 32);
/// Chains that each read their neighbour.
pub const STENCIL: Shape = Shape {
    name: "stencil",
    coupled: true,
    ..CHAINS
};
/// Independent chains of long kernels.
pub const HEAVY: Shape = Shape {
    name: "heavy",
    rounds: 2000,
    ..CHAINS
};
/// A graph so small that fixed costs decide.
pub const SMALL: Shape = Shape::new("small", 4, 4);
/// One dispatch: the least that any run can cost.
pub const TRIVIAL: Shape = Shape::new("one dispatch", 1, 1);
/// The five shapes.
pub const SHAPES: [Shape; 5] = [CHAIN, CHAINS, STENCIL, HEAVY, SMALL];

impl Shape {
    const fn new(name: &'static str, lanes: usize, steps: usize) -> Self {
        Self {
            name,
            lanes,
            steps,
            rounds: 1,
            coupled: false,
            increment: 1_013_904_223,
        }
    }

    /// The same structure with little work, for checking the benchmark itself.
    pub fn shrunk(self) -> Self {
        Self {
            lanes: self.lanes.min(4),
            steps: self.steps.min(6),
            rounds: self.rounds.min(9),
            ..self
        }
    }

    /// The dispatches of this shape.
    pub fn workload(self) -> Workload {
        let buffer = |lane: usize, step: usize| 2 * lane + step % 2;
        let dispatch = |step, lane| Dispatch {
            kernel: 0,
            buffers: vec![
                buffer(lane, step),
                buffer(self.partner(lane), step),
                buffer(lane, step + 1),
            ],
            wave: step,
        };
        let size = [
            self.lanes,
            self.steps,
            self.rounds as usize,
            self.coupled.into(),
        ];
        Workload {
            name: self.name,
            kernels: vec![self.source()],
            bindings: &["a", "b", "o"],
            threads: [THREADS, 1],
            buffers: (0..2 * self.lanes)
                .map(|index| Some(start(index / 2).into()))
                .collect(),
            dispatches: (0..self.steps)
                .flat_map(|step| (0..self.lanes).map(move |lane| dispatch(step, lane)))
                .collect(),
            outputs: (0..self.lanes)
                .map(|lane| buffer(lane, self.steps))
                .collect(),
            peer_arguments: ["shape".to_owned()]
                .into_iter()
                .chain(size.map(|n| n.to_string()))
                .collect(),
        }
    }

    /// The outputs after `runs` runs.
    pub fn expected(self, runs: usize) -> Expected {
        let mut sides: [Vec<Vec<u32>>; 2] = [(); 2].map(|()| (0..self.lanes).map(start).collect());
        for step in (0..runs).flat_map(|_| 0..self.steps) {
            let lanes = (0..self.lanes).into_par_iter();
            sides[(step + 1) % 2] = lanes
                .map(|lane| self.step(&sides[step % 2], lane))
                .collect();
        }
        Expected::Integers(sides[self.steps % 2].concat())
    }

    fn step(self, lanes: &[Vec<u32>], lane: usize) -> Vec<u32> {
        let pairs = lanes[lane].iter().zip(&lanes[self.partner(lane)]);
        let mut values: Vec<u32> = pairs.map(|(a, b)| a.wrapping_add(*b)).collect();
        for _ in 0..self.rounds {
            for v in &mut values {
                *v = (*v ^ (*v >> 7))
                    .wrapping_mul(MULTIPLIER)
                    .wrapping_add(self.increment);
            }
        }
        values
    }

    fn partner(self, lane: usize) -> usize {
        (lane + usize::from(self.coupled)) % self.lanes
    }

    fn source(self) -> String {
        let mix = format!("v = (v ^ (v >> 7u)) * {MULTIPLIER}u + {}u;", self.increment);
        let body = match self.rounds {
            1 => mix,
            rounds => format!("for (var k = 0u; k < {rounds}u; k++) {{ {mix} }}"),
        };
        format!(
            "@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> o: array<u32>;

@compute @workgroup_size({WORKGROUP})
fn main(@builtin(global_invocation_id) id: vec3u) {{
    let i = id.x;
    var v = a[i] + b[i];
    {body}
    o[i] = v;
}}
"
        )
    }
}

fn start(lane: usize) -> Vec<u32> {
    (0..THREADS).map(|i| i + lane as u32).collect()
}
