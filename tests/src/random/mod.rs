//! Seeded random programs, run on the device and on a CPU model that knows nothing of planning.
//!
//! `KERNELGRAPH_TEST_SEEDS=1000` tries that many seeds for each case. A failure is shrunk, then printed.

mod build;
mod generate;
mod interpreted;
mod lanes;
mod model;
mod placed;
mod planned;
mod script;
mod spec;

use build::{Built, phase_name};
use generate::{Mix, generate};
pub use interpreted::check_random_interpretations;
pub(crate) use kernelgraph_test_kernels::seeds;
use kernelgraph_wgpu::{Compiler, Device, ErrorKind, Executable, Optimize, Result, State};
use model::Model;
pub use placed::check_random_placements;
pub use planned::check_random_plans;
pub(crate) use script::scripts;
use spec::{Call, Node, Spec, Work};

const SEEDS: u64 = 12;

const PLAIN: Mix = Mix {
    blocks: false,
    textures: false,
    inlining: false,
    phases: 1,
    lanes: 1,
    regularity: 0.4,
    copies: false,
    swaps: false,
    primitives: false,
};
const REGULAR: Mix = Mix {
    regularity: 0.97,
    ..PLAIN
};
const WIDE: Mix = Mix {
    blocks: true,
    lanes: 10,
    regularity: 0.8,
    ..PLAIN
};
const NESTED: Mix = Mix {
    blocks: true,
    inlining: true,
    regularity: 0.6,
    ..PLAIN
};
const EVERYTHING: Mix = Mix {
    textures: true,
    ..NESTED
};
const COPIED: Mix = Mix {
    copies: true,
    regularity: 0.97,
    ..NESTED
};
const SWAPPED: Mix = Mix {
    swaps: true,
    regularity: 0.97,
    ..NESTED
};
const SWAPPED_IN_PHASES: Mix = Mix {
    textures: true,
    copies: true,
    phases: 2,
    ..SWAPPED
};
const PRIMITIVES: Mix = Mix {
    primitives: true,
    copies: true,
    ..SWAPPED
};
const PHASED: Mix = Mix {
    phases: 3,
    ..EVERYTHING
};

/// The mix of each family of programs.
const FAMILIES: [Mix; 10] = [
    PLAIN,
    REGULAR,
    NESTED,
    EVERYTHING,
    PHASED,
    WIDE,
    COPIED,
    SWAPPED,
    SWAPPED_IN_PHASES,
    PRIMITIVES,
];

pub(crate) async fn ranges_clears_and_copies(device: &Device) -> Result<()> {
    check(device, 0).await
}

pub(crate) async fn chains_that_fuse(device: &Device) -> Result<()> {
    check(device, 1).await
}

pub(crate) async fn blocks_and_subgraphs(device: &Device) -> Result<()> {
    check(device, 2).await
}

pub(crate) async fn textures_among_blocks(device: &Device) -> Result<()> {
    check(device, 3).await
}

pub(crate) async fn phases_over_one_state(device: &Device) -> Result<()> {
    check(device, 4).await
}

pub(crate) async fn lanes_that_batch(device: &Device) -> Result<()> {
    check(device, 5).await
}

pub(crate) async fn copies_that_coalesce(device: &Device) -> Result<()> {
    check(device, 6).await
}

pub(crate) async fn swaps_and_indices(device: &Device) -> Result<()> {
    check(device, 7).await
}

pub(crate) async fn swaps_over_one_state(device: &Device) -> Result<()> {
    check(device, 8).await
}

pub(crate) async fn primitives_among_other_nodes(device: &Device) -> Result<()> {
    check(device, 9).await
}

fn programs(family: usize) -> impl Iterator<Item = (u64, Spec)> {
    let mix = FAMILIES[family];
    // Batched kernels are long, and slow to compile.
    let seeds = 0..seeds(if mix.lanes > 1 { SEEDS / 3 } else { SEEDS });
    seeds.map(move |seed| (seed, generate((family as u64) << 32 | seed, mix)))
}

async fn check(device: &Device, family: usize) -> Result<()> {
    let mut rewritten = false;
    for (seed, spec) in programs(family) {
        for optimize in [Optimize::Off, Optimize::On] {
            let options = (optimize, optimize == Optimize::Off && seed % 4 == 3);
            if let Some(fault) = first_fault(device, &spec, options).await {
                let (spec, fault) = shrink(device, spec, fault, options).await;
                panic!("seed {seed}, (optimize, checked) = {options:?}: {fault}\n{spec:?}");
            }
        }
        if !rewritten {
            let programs = compile(device, &spec, &Built::new(&spec)?, (Optimize::On, false))?;
            rewritten = programs
                .iter()
                .any(|program| !program.rewrites().dispatches.is_empty());
        }
    }
    assert!(
        rewritten || seeds(SEEDS) < SEEDS,
        "no program gave the optimiser any work"
    );
    Ok(())
}

type Options = (Optimize, bool);

async fn first_fault(device: &Device, spec: &Spec, options: Options) -> Option<String> {
    let compared = compare(device, spec, options).await;
    compared.unwrap_or_else(|error| Some(error.to_string()))
}

fn compile(
    device: &Device,
    spec: &Spec,
    built: &Built,
    options: Options,
) -> Result<Vec<Executable>> {
    let state = State::new();
    let compile = |phase| {
        let compiler = match spec.devices[..] {
            [] => device.compiler(),
            _ => Compiler::new(&spec.devices),
        };
        let mut compiler = compiler.optimize(options.0).checked(options.1);
        // With no shared state, persistent buffers can be packed together.
        if let Some(name) = phase_name(spec, phase) {
            compiler = compiler.phase(&name).state(&state);
        }
        compiler.compile(&built.graph, built.outputs(spec))
    };
    (0..spec.phases.len()).map(compile).collect()
}

/// Queues the whole script without waiting, then compares each read with the model's.
async fn compare(device: &Device, spec: &Spec, options: Options) -> Result<Option<String>> {
    let built = Built::new(spec)?;
    let mut programs = compile(device, spec, &built, options)?;
    let pipelines = device.pipelines_built();
    let (mut model, mut reads, mut current) = (Model::new(spec), Vec::new(), 0);
    for (step, call) in spec.script.iter().enumerate() {
        let mut spans = Vec::new();
        let outcome = match *call {
            Call::Run(phase) => {
                current = phase;
                spans.extend(spec.outputs.iter().map(|&output| spec.whole(output)));
                programs[phase].run().map(drop)
            }
            Call::Read(ref span) => {
                spans.push(span.clone());
                Ok(())
            }
            Call::Write(ref span, seed) => {
                let words = spec.resources[span.resource].words(seed, span.words.len());
                programs[current].write(built.region(span), bytemuck::cast_slice(&words))
            }
            Call::Swap(a, b) => programs[current].swap(built.resource(a), built.resource(b)),
            Call::SetParameter(index, value) => (programs.iter_mut())
                .try_for_each(|program| program.set(built.parameters[index], value)),
            Call::SetCount(index, value) => (programs.iter_mut())
                .try_for_each(|program| program.set(built.counts[index], value)),
        };
        match outcome {
            Err(error) if error.kind() == ErrorKind::Usage && may_refuse(spec, call) => continue,
            outcome => outcome?,
        }
        for (span, expected) in spans.into_iter().zip(model.call(call)) {
            let pending = programs[current].read(built.region(&span));
            reads.push((step, span, pending, expected));
        }
    }
    for (step, span, pending, expected) in reads {
        let got: Vec<u32> = bytemuck::pod_collect_to_vec(&pending.await?);
        if let Some(at) = (0..expected.len()).find(|&at| got.get(at) != expected.get(at)) {
            let (got, expected) = (got.get(at), expected[at]);
            return Ok(Some(format!(
                "after call {step}, word {at} of {span:?} is {got:?}, not {expected}"
            )));
        }
    }
    Ok((device.pipelines_built() != pipelines).then(|| "a replay compiled".to_owned()))
}

/// Writers of what is no output may be pruned, and then a swap would bring stale data back.
fn may_refuse(spec: &Spec, call: &Call) -> bool {
    matches!(call, Call::Swap(a, b) if !spec.outputs.contains(a) || !spec.outputs.contains(b))
}

/// Removes nodes, calls and edges for as long as the program still fails.
async fn shrink(
    device: &Device,
    mut spec: Spec,
    mut fault: String,
    options: Options,
) -> (Spec, String) {
    let nodes = spec.phases.iter().flatten().flat_map(Node::subtree).count();
    let calls = (0..spec.script.len()).rev().map(|call| (None, Some(call)));
    for (node, call) in calls.chain((0..nodes).rev().map(|node| (Some(node), None))) {
        let mut smaller = spec.clone();
        call.map(|call| smaller.script.remove(call));
        for nodes in &mut smaller.phases {
            remove(nodes, node);
        }
        if smaller.phases.iter().all(|nodes| !nodes.is_empty())
            && let Some(found) = first_fault(device, &smaller, options).await
        {
            (spec, fault) = (smaller, found);
        }
    }
    (spec, fault)
}

/// Nodes with probes stay, as the outputs need them.
fn remove(nodes: &mut Vec<Node>, number: Option<usize>) {
    let probed = |node: &Node| node.subtree().iter().any(|inner| inner.probe.is_some());
    nodes.retain(|node| Some(node.number) != number || probed(node));
    for node in nodes {
        if let Work::Block(_, body) = &mut node.work {
            remove(body, number);
        }
    }
}
