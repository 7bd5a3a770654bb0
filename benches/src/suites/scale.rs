//! The host's cost for very large graphs: a stencil of 100 lanes, with ever more steps.

use kernelgraph_wgpu::Optimize;
use kernelgraph_wgpu::internal::{DeviceFacts, Schedule, ScheduleOptions};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Bench;
use crate::measure::{Resident, median, median_of, seconds, timed};
use crate::report::Goal::AtMost;
use crate::report::{Table, Targets, duration, heading, size, whole};
use crate::sides::by_hand::{ByHand, Style};
use crate::sides::ours::Built;
use crate::workload::shape::{STENCIL, Shape};
use crate::{Result, child};

const LANES: usize = 100;

fn shape(nodes: usize) -> Shape {
    Shape {
        lanes: LANES,
        steps: nodes / LANES,
        ..STENCIL
    }
}

/// Seconds to build and to plan, then the most bytes that the two held.
pub fn stages(nodes: usize) -> Result<Vec<f64>> {
    let workload = shape(nodes).workload();
    let before = Resident::read();
    let (build, built) = timed(|| Built::new(&workload))?;
    let (planning, plan) = timed(|| Ok(built.graph.plan(&built.outputs)?))?;
    let bytes = before
        .zip(Resident::read())
        .map_or(f64::NAN, |(before, after)| after.peak - before.now);
    if plan.live().count() != nodes || plan.waves().len() != nodes / LANES {
        return Err("the plan is not the stencil's".into());
    }
    Ok(vec![build, planning, bytes])
}

/// Seconds to schedule the nodes as written, then with the optimiser.
pub fn scheduling(nodes: usize) -> Result<Vec<f64>> {
    let built = Built::new(&shape(nodes).workload())?;
    let plan = built.graph.plan(&built.outputs)?;
    let schedule = |optimize| {
        let options = ScheduleOptions {
            optimize,
            ..Default::default()
        };
        seconds(|| Ok(Schedule::new(&plan, &DeviceFacts::default(), &options)?))
    };
    Ok(vec![schedule(Optimize::Off)?, schedule(Optimize::On)?])
}

/// Seconds to put the same nodes and edges in a petgraph graph and sort it, with nothing inferred.
pub fn bare_petgraph(nodes: usize) -> Result<Vec<f64>> {
    let time = seconds(|| {
        let mut graph = DiGraph::<(), ()>::new();
        for index in 0..nodes {
            let node = graph.add_node(());
            if let Some(step) = (index / LANES).checked_sub(1) {
                // It reads its own lane and the next, and overwrites what the lane before has read.
                for lane in [index, index + 1, index + LANES - 1].map(|lane| lane % LANES) {
                    graph.add_edge(NodeIndex::new(step * LANES + lane), node, ());
                }
            }
        }
        let order =
            petgraph::algo::toposort(&graph, None).map_err(|_| "the stencil has a cycle")?;
        Ok((graph, order))
    });
    Ok(vec![time?])
}

struct Costs {
    build: f64,
    plan: f64,
    schedule: f64,
    optimize: f64,
    bytes: f64,
    petgraph: f64,
}

impl Costs {
    fn measure(nodes: usize, samples: usize) -> Result<Self> {
        let [build, plan, bytes] = medians("stages", nodes, samples)?;
        let [schedule, optimize] = medians("schedule", nodes, samples.div_ceil(3))?;
        let [petgraph] = medians("petgraph", nodes, samples)?;
        Ok(Self {
            build,
            plan,
            schedule,
            optimize,
            bytes,
            petgraph,
        })
    }
}

/// Each sample has a new process, so that a small graph pays for fresh pages as a large one does.
fn medians<const N: usize>(job: &str, nodes: usize, samples: usize) -> Result<[f64; N]> {
    let runs = (0..samples).map(|_| child::figures(&format!("{job} {nodes}")));
    let runs: Vec<_> = runs.collect::<Result<_>>()?;
    Ok(std::array::from_fn(|figure| {
        median(runs.iter().map(|run| run[figure]).collect())
    }))
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    heading("Large graphs");
    let nodes = bench.size(100_000, 400);
    let small = Costs::measure(nodes, bench.size(7, 1))?;
    let large = Costs::measure(10 * nodes, bench.size(3, 1))?;
    let by_hand = ByHand::new(&bench.gpu, &shape(nodes).workload(), Style::Careful);
    let encoding = median_of(bench.size(5, 1), || seconds(|| Ok(by_hand.encode())))?;

    let count = nodes as f64;
    let mut table = Table::new(["nodes".to_owned(), whole(count), whole(10.0 * count)]);
    let mut row = |name: &str, cost: fn(&Costs) -> f64| {
        table.row([
            name.to_owned(),
            duration(cost(&small)),
            duration(cost(&large)),
        ]);
        cost(&large) / cost(&small)
    };
    row("build", |costs| costs.build);
    row("plan", |costs| costs.plan);
    let growth = [
        (
            "build and plan",
            row("build and plan", |costs| costs.build + costs.plan),
        ),
        (
            "schedule, optimiser off",
            row("schedule, optimiser off", |costs| costs.schedule),
        ),
        (
            "schedule, optimiser on",
            row("schedule, optimiser on", |costs| costs.optimize),
        ),
    ];
    row("bare petgraph: add nodes and edges, sort", |costs| {
        costs.petgraph
    });
    table.row([
        "wgpu encoding the dispatches once".to_owned(),
        duration(encoding),
        String::new(),
    ]);
    table.row([
        "peak memory per node, graph and plan".to_owned(),
        size(small.bytes / count),
        size(large.bytes / count / 10.0),
    ]);
    table.print();

    let mut targets = Targets::default();
    targets.ratio(
        "build and plan over wgpu's encoding",
        (small.build + small.plan) / encoding,
        AtMost(1.0),
    );
    if !small.bytes.is_nan() {
        targets.amount("memory per node", small.bytes / count, AtMost(1024.0), " B");
    }
    for (stage, growth) in growth {
        targets.ratio(
            format!("{stage}: ten times the nodes"),
            growth,
            AtMost(12.0),
        );
    }
    targets.print();
    Ok(())
}
