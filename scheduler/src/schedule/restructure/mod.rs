//! Restructures the launches that fusing and batching leave, for the sake of the device's memory and threads.
//!
//! Each block's work is taken as one `sequence`, and a `launch` is specialised to its constants and sizes. Then:
//!
//! 1. `rename` removes copies, by giving each new value of a resource a place of its own.
//! 2. `inline` computes cheap producers where their results are read.
//! 3. `tiles` runs consecutive steps in one dispatch, through workgroup memory.
//! 4. `mapping` lays each launch's invocations on threads.
//!
//! Where a pass has a choice, that is a [`ChoiceSite`]. The recipe decides it, or else the `cost` model.

mod cost;
mod inline;
mod launch;
mod mapping;
mod rename;
mod sequence;
mod tiles;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kernelgraph_ir::Kernel;
pub(super) use launch::unknown_index;

use self::{
    cost::Time,
    launch::Launches,
    sequence::{BlockContext, Item, Sequence},
};
use super::{
    Optimize, ScheduleOptions,
    memory::Pack,
    optimize::greatest_divisor,
    tuning::{Candidate, Choice, RewriteLevel, SiteKey, Sites},
    work::{Call, Resources, Waves, Work, walk},
};
use crate::{
    Feature, Format, Lifetime, Plan,
    device_facts::DeviceFacts,
    graph::{Amount, Argument, Control, GraphData, NodeKey, ResourceKey},
    shader::{KernelCode, info::limit_obstacles},
};

/// The most launches that a constant `repeat` is written out to, and the longest body that is.
const MOST_UNROLLED: usize = 256;
const LONGEST_BODY: usize = 64;
/// The kernels that may be generated for any graph, and for each of its launched kernels besides.
const BASE_KERNELS: usize = 32;
const KERNELS_PER_KERNEL: usize = 1;

/// What the passes have decided and made so far. The forms of one schedule share it.
#[derive(Default)]
pub(super) struct Outcome {
    /// The choices that there were.
    pub sites: Sites,
    /// The copies that are gone.
    pub renamed: Vec<NodeKey>,
    /// How many kernels have been generated.
    pub kernels: usize,
}

struct Restructurer<'a> {
    graph: &'a GraphData,
    device: &'a DeviceFacts,
    options: &'a ScheduleOptions,
    resources: &'a mut Resources,
    outcome: &'a mut Outcome,
    launches: Launches,
    /// The resources that must stay where they are: imported ones, and those in packs.
    fixed: HashSet<ResourceKey>,
    /// Those that are read after a run.
    kept: HashSet<ResourceKey>,
    /// The nodes with explicit edges, which keep a dispatch to themselves.
    ordered: HashSet<NodeKey>,
    /// How many more kernels may be generated.
    kernels_left: usize,
    inlined: inline::Cache,
    tiled: tiles::Cache,
    mapped: mapping::Cache,
}

#[tracing::instrument(level = "debug", skip_all)]
pub(super) fn restructure(
    plan: &Plan,
    waves: &mut Waves,
    (resources, packs): (&mut Resources, &[Pack]),
    device: &DeviceFacts,
    options: &ScheduleOptions,
    outcome: &mut Outcome,
) {
    if options.recipe().base != RewriteLevel::Restructured {
        return;
    }
    let graph = plan.graph().data();
    let imported = resources
        .iter()
        .filter(|it| it.1.lifetime == Lifetime::Imported);
    let packed = packs
        .iter()
        .flat_map(|pack| pack.members.iter().copied().chain([pack.whole]));
    let mut fixed: HashSet<_> = imported.map(|it| it.0).chain(packed).collect();
    walk(waves, &mut |work| {
        if matches!(work, Work::Launch(call) if call.binds_packs()) {
            work.uses(|used| _ = fixed.insert(used.slice.resource));
        }
    });
    let launches = Launches::new(waves);
    let mut restructurer = Restructurer {
        fixed,
        kept: plan
            .output_keys()
            .iter()
            .chain(&options.exported)
            .copied()
            .collect(),
        ordered: ordered_nodes(graph),
        kernels_left: BASE_KERNELS + KERNELS_PER_KERNEL * launches.kernels(),
        launches,
        inlined: HashMap::default(),
        tiled: HashMap::default(),
        mapped: HashMap::default(),
        graph,
        device,
        options,
        resources,
        outcome,
    };
    let items = sequence::flatten(std::mem::take(waves));
    let items = restructurer.across_launches(items, &BlockContext::default());
    *waves = sequence::into_waves(items);
    restructurer.map_launches(waves);
}

fn ordered_nodes(graph: &GraphData) -> HashSet<NodeKey> {
    let following = graph.nodes.iter().filter(|it| !it.1.after.is_empty());
    let direct = following.flat_map(|(key, node)| node.after.iter().copied().chain([key]));
    let grouped = graph
        .groups
        .iter()
        .flat_map(|it| it.members.iter().chain(&it.followers));
    direct.chain(grouped.copied()).collect()
}

impl Restructurer<'_> {
    /// Runs the passes that work across launches, on a block's body and then on the blocks within it.
    fn across_launches(&mut self, items: Vec<Item>, around: &BlockContext) -> Vec<Item> {
        let mut sequence = Sequence::new(items, around, self);
        self.prove_whole_writes(&mut sequence.items);
        sequence.index(self.resources);
        self.remove_copies(&mut sequence);
        self.inline_producers(&mut sequence);
        self.tile(&mut sequence);
        for at in 0..sequence.items.len() {
            if matches!(sequence.items[at].work, Work::Block { .. }) {
                let facts = sequence.around_block(at);
                self.block(&mut sequence.items[at].work, facts);
            }
        }
        sequence.items
    }

    /// `fresh` are the block's resources that hold zeros before it, and `live` those that may be read after it.
    fn block(&mut self, work: &mut Work, [fresh, live]: [HashSet<ResourceKey>; 2]) {
        let Work::Block { control, body, .. } = work else {
            return;
        };
        let live: HashSet<_> = live
            .iter()
            .copied()
            .chain(control.flag.map(|it| it.resource))
            .collect();
        let around = |control: Control| BlockContext {
            live: live.clone(),
            repeats: control.is_loop(),
            fresh: Some(if control.is_loop() {
                HashSet::default()
            } else {
                fresh.clone()
            }),
        };
        let items = sequence::flatten(std::mem::take(body));
        let is_flat = !items.iter().any(|it| matches!(it.work, Work::Block { .. }));
        if let Some(times @ 2..) = control.like_turns()
            && is_flat
            && (1..=LONGEST_BODY).contains(&items.len())
        {
            let turns = greatest_divisor(times, (MOST_UNROLLED / items.len()) as u64);
            let fewer = Control {
                times: Amount::Fixed(times / turns),
                ..*control
            };
            let renamed = self.outcome.renamed.len();
            let unrolled = self.across_launches(sequence::repeated(&items, turns), &around(fewer));
            if unrolled.len() < items.len() * turns as usize {
                (*control, *body) = (fewer, sequence::into_waves(unrolled));
                return;
            }
            self.outcome.renamed.truncate(renamed);
            return *body = sequence::into_waves(items);
        }
        *body = sequence::into_waves(self.across_launches(items, &around(*control)));
    }

    /// Whether a launch may share a dispatch with others, and have its resources moved.
    fn can_join(&self, work: &Work) -> bool {
        let mut is_free = !work
            .nodes()
            .iter()
            .any(|node| self.ordered.contains(node) || self.options.refused.nodes.contains(node));
        work.uses(|used| {
            let def = &self.resources[used.slice.resource];
            // How a device rounds a texel is its own affair.
            let is_inexact = self.options.optimize == Optimize::Exact && def.texture().is_some();
            is_free &= !is_inexact && !self.is_packed(used.slice.resource);
        });
        is_free
    }

    fn is_packed(&self, resource: ResourceKey) -> bool {
        self.fixed.contains(&resource) && self.resources[resource].lifetime != Lifetime::Imported
    }

    /// Whether a kernel on this device can round a value as a store to this resource would.
    fn can_round(&self, resource: ResourceKey) -> bool {
        let format = self.resources[resource].texture().map(|shape| shape.format);
        !matches!(
            format,
            Some(Format::R16Float | Format::Rg16Float | Format::Rgba16Float)
        ) || self.device.features.contains(&Feature::PackedF16)
    }

    /// Decides a site. The first of `candidates` changes nothing. `is_allowed` tells whether a choice that was made
    /// elsewhere can be used here.
    fn choose(
        &mut self,
        key: SiteKey,
        nodes: &[NodeKey],
        candidates: Vec<(Choice, Time)>,
        is_allowed: impl Fn(&Choice) -> bool,
    ) -> Choice {
        let given = (self.outcome.sites.earlier(key)).or(self.options.recipe().get(key));
        let chosen = given
            .filter(is_allowed)
            .unwrap_or_else(|| cost::best(&candidates));
        let candidates = candidates.into_iter().map(|(choice, time)| Candidate {
            choice,
            nanoseconds: time.expected,
        });
        self.outcome.sites.record(key, nodes, chosen, candidates);
        chosen
    }

    /// Names a new kernel, unless too many have been made or the device could not run it.
    fn generated(&mut self, kernel: Kernel) -> Option<Arc<KernelCode>> {
        let code = KernelCode::generated(&format!("fused#{}", self.outcome.kernels), kernel);
        limit_obstacles(&code, self.device)
            .is_empty()
            .then_some(())?;
        self.kernels_left = self.kernels_left.checked_sub(1)?;
        self.outcome.kernels += 1;
        Some(Arc::new(code))
    }
}

/// Whether a launch binds a resource that it writes a second time, which WebGPU allows only in some ways.
fn is_tangled(
    Call {
        kernel, arguments, ..
    }: &Call,
) -> bool {
    let resource = |at: usize| match arguments[at] {
        Argument::Slice(slice, _) => Some(slice.resource),
        _ => None,
    };
    let mut written =
        (0..arguments.len()).filter(|&at| kernel.ir[kernel.ir.bindings[at]].is_writable());
    written
        .any(|at| (0..arguments.len()).any(|other| other != at && resource(other) == resource(at)))
}
