//! What a kernel-info query costs, beside the look-ups that it cannot do without.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::RwLock;

use kernelgraph_wgpu::{Device, Graph, Kernel};
use slotmap::SlotMap;

use super::Bench;
use crate::measure::{median, seconds};
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::{Table, Targets, duration, heading, number, whole};
use crate::sides::gpu::Gpu;
use crate::sides::ours::Built;
use crate::workload::distinct;
use crate::{Result, callgrind};

/// Queries go round this many kernels, spread evenly over the graph.
const ASKED: usize = 10;
const COUNTED_QUERIES: usize = 100_000;
const SOURCE: &str = "override STEP = 0u;
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@compute @workgroup_size(64) fn kernel0(@builtin(global_invocation_id) id: vec3u) { data[id.x] += STEP; }";

/// A query, or the bare operation that it is held against.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Query {
    /// `kernel_info` with a handle.
    Handle,
    /// A read lock and a slotmap look-up.
    Slotmap,
    /// `kernel_info` with a name.
    Name,
    /// A look-up in a `HashMap<String, _>`.
    Hashmap,
}

const QUERIES: [(&str, &str); 4] = [
    ("handle", "repeated query by handle"),
    ("slotmap", "bare read lock and slotmap look-up"),
    ("name", "repeated query by name"),
    ("hashmap", "bare `HashMap<String, _>` look-up"),
];

/// A graph of named kernels, and bare tables of the same size.
struct Fixture {
    graph: Graph,
    slots: RwLock<SlotMap<slotmap::DefaultKey, u32>>,
    by_name: HashMap<String, u32>,
    asked: Vec<(Kernel, slotmap::DefaultKey, String)>,
}

impl Fixture {
    /// Each of `devices` has answered for the kernels that will be asked about.
    fn new(kernels: usize, devices: &[Device]) -> Result<Self> {
        let mut graph = Graph::new();
        let first = graph.module(SOURCE)?.kernel("kernel0")?;
        let (mut slots, mut by_name, mut asked) = (SlotMap::new(), HashMap::new(), Vec::new());
        for index in 0..kernels {
            let name = format!("step{index:06}");
            let kernel = graph.specialize(first, &name, [("STEP", index as f64)])?;
            let key = slots.insert(64);
            by_name.insert(name.clone(), 64);
            if index % (kernels / ASKED) == 0 {
                for device in devices {
                    device.kernel_info(&graph, kernel)?;
                }
                asked.push((kernel, key, name));
            }
        }
        Ok(Self {
            graph,
            slots: RwLock::new(slots),
            by_name,
            asked,
        })
    }

    /// Makes `count` queries. Callgrind finds this function by its name.
    #[inline(never)]
    fn repeat_query(&self, device: &Device, query: Query, count: usize) -> Result<()> {
        let total = match query {
            Query::Handle => self.sum(count, |this, (kernel, ..)| {
                Some(
                    black_box(device)
                        .kernel_info(&this.graph, *kernel)
                        .ok()?
                        .workgroup_size?[0],
                )
            }),
            Query::Name => self.sum(count, |this, (.., name)| {
                Some(
                    black_box(device)
                        .kernel_info(&this.graph, name.as_str())
                        .ok()?
                        .workgroup_size?[0],
                )
            }),
            Query::Slotmap => self.sum(count, |this, (_, key, _)| {
                this.slots.read().ok()?.get(*key).copied()
            }),
            Query::Hashmap => self.sum(count, |this, (.., name)| this.by_name.get(name).copied()),
        };
        if total == 64 * count {
            Ok(())
        } else {
            Err(format!("{query:?} gave a wrong workgroup size").into())
        }
    }

    fn sum(
        &self,
        count: usize,
        ask: impl Fn(&Self, &(Kernel, slotmap::DefaultKey, String)) -> Option<u32>,
    ) -> usize {
        let mut total = 0;
        for _ in 0..count / ASKED {
            for asked in &self.asked {
                total += ask(black_box(self), asked).unwrap_or(0) as usize;
            }
        }
        total
    }
}

/// Repeats a query on the last of several devices of wgpu's `noop` backend.
pub fn counted(query: Query, kernels: usize, devices: usize) -> Result<()> {
    let devices: Vec<_> = (0..devices)
        .map(|_| Ok(Gpu::noop()?.adopted()))
        .collect::<Result<_>>()?;
    let last = devices.last().ok_or("a query needs a device")?;
    Fixture::new(kernels.max(ASKED), &devices)?.repeat_query(last, query, COUNTED_QUERIES)
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    heading("Kernel-info queries");
    let mut targets = Targets::default();
    let many = bench.size(100_000, 100);
    repeated(bench, many, &mut targets)?;
    first(bench, &mut targets)?;
    if callgrind::is_installed() {
        instructions(bench, many, &mut targets)?;
    }
    targets.print();
    Ok(())
}

fn repeated(bench: &Bench, kernels: usize, targets: &mut Targets) -> Result<()> {
    let fixture = Fixture::new(kernels, std::slice::from_ref(&bench.device))?;
    let count = bench.size(200_000, ASKED);
    let mut samples = [(); 4].map(|()| Vec::new());
    for _ in 0..21 {
        for (&query, samples) in <Query as clap::ValueEnum>::value_variants()
            .iter()
            .zip(&mut samples)
        {
            samples.push(
                seconds(|| fixture.repeat_query(&bench.device, query, count))? / count as f64,
            );
        }
    }
    let times @ [handle, slotmap, name, hashmap] = samples.map(median);
    let mut table = Table::new([
        format!("among {} kernels", whole(kernels as f64)),
        "time".to_owned(),
    ]);
    for ((_, title), time) in QUERIES.into_iter().zip(times) {
        table.row([title.to_owned(), duration(time)]);
    }
    table.print();
    targets.ratio(
        "by handle, over the lock and slotmap",
        handle / slotmap,
        AtMost(2.0),
    );
    targets.ratio(
        "what a name adds, over the `HashMap`",
        (name - handle) / hashmap,
        AtMost(2.0),
    );
    Ok(())
}

fn first(bench: &Bench, targets: &mut Targets) -> Result<()> {
    let (workload, _) = distinct::workload(bench.size(41, 3), 1);
    let built = Built::new(&workload)?;
    let queries = built
        .kernels
        .iter()
        .map(|&kernel| seconds(|| Ok(bench.device.kernel_info(&built.graph, kernel)?)));
    let query = median(queries.collect::<Result<_>>()?);
    let builds = workload
        .kernels
        .iter()
        .map(|source| seconds(|| Ok(bench.gpu.pipeline(source, true))));
    let build = median(builds.collect::<Result<_>>()?);
    let mut table = Table::new(["for a new kernel", "time"]);
    table.row(["first query".to_owned(), duration(query)]);
    table.row(["building its pipeline in wgpu".to_owned(), duration(build)]);
    table.print();
    targets.ratio(
        "a first query, cheaper than the pipeline",
        build / query,
        AtLeast(100.0),
    );
    Ok(())
}

fn instructions(bench: &Bench, many: usize, targets: &mut Targets) -> Result<()> {
    let cases = [(ASKED, 1), (many, 1), (ASKED, 8)];
    let headings = cases
        .map(|(kernels, devices)| format!("{} kernels, {devices} dev.", whole(kernels as f64)));
    let mut table = Table::new(
        ["instructions, with the loop's".to_owned()]
            .into_iter()
            .chain(headings),
    );
    for &(query, title) in &QUERIES[..bench.size(4, 1)] {
        let count = |&(kernels, devices)| {
            let job = format!("query {query} {kernels} {devices}");
            Ok(callgrind::instructions(&job, Some("repeat_query"))? / COUNTED_QUERIES as f64)
        };
        let counts: Vec<f64> = cases.iter().map(count).collect::<Result<_>>()?;
        table.row(
            [title.to_owned()]
                .into_iter()
                .chain(counts.iter().copied().map(number)),
        );
        if query == "handle" {
            let spread = counts
                .iter()
                .map(|count| (count - counts[0]).abs())
                .fold(0.0, f64::max);
            targets.amount(
                "by handle, difference between those counts",
                spread,
                AtMost(0.0),
                "",
            );
        }
    }
    table.print();
    Ok(())
}
