//! Placement: which site runs each live node, and the transfers that this needs. It needs no device.
//!
//! `units` lists what is placed as a whole, `copies` knows which sites hold each byte, and `steps` orders the
//! resulting work and merges device nodes into stages. Data between two devices goes through the host.

mod copies;
mod segments;
mod steps;
mod units;

use std::{collections::BTreeSet, ops::Range};

use copies::{Copies, ValidCopy};
use slotmap::SecondaryMap;
use steps::Steps;
pub use steps::{Action, PlacedStep};
use units::Unit;

use crate::{
    Graph, Plan, Result,
    device_facts::DeviceFacts,
    ensure, error,
    graph::{Coverage, GraphData, Lifetime, NodeKey, ResourceKey, Slice, StageDef, Use},
};

/// The most devices in one compile.
const MAX_DEVICES: usize = 32;
/// The most stages on one device. Compiling each takes a pass over the graph's resources.
const MAX_STAGES: usize = 4096;

/// Where a node runs, or data lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Site {
    /// The CPU and its memory.
    Host,
    /// A device, by its place among those given to the compiler.
    Device(usize),
}

/// One device's part of a placement.
#[derive(Debug)]
pub struct Share {
    /// A graph with the same handles, in which stage `n` is the phase named `n`.
    pub graph: Graph,
    /// The stages. The first is empty: it serves the transfers, and ends each run.
    pub stages: Vec<StageDef>,
    /// The scratch that outlives a stage, and is persistent in `graph`.
    pub carried: Vec<ResourceKey>,
}

/// A plan, spread over the host and some devices.
#[derive(Debug)]
pub struct Placement {
    /// One run. Each step follows only earlier ones.
    pub steps: Vec<PlacedStep>,
    /// By device.
    pub shares: Vec<Share>,
    /// Where each live node runs.
    pub sites: SecondaryMap<NodeKey, Site>,
    residency: copies::Residency,
}

impl Placement {
    /// Whether a plan needs more than one device alone can do.
    pub fn is_needed(plan: &Plan, devices: usize) -> bool {
        let graph = plan.graph().data();
        let elsewhere = |node: crate::Node| graph.nodes[node.key].leaves_first_device();
        devices != 1 || (graph.has_sites && plan.live().any(elsewhere))
    }

    /// Places the live nodes of `plan`. What is imported or `exported` rests on the first device between runs.
    #[tracing::instrument(name = "place", level = "debug", skip_all)]
    pub fn new(plan: &Plan, devices: &[&DeviceFacts], exported: &[ResourceKey]) -> Result<Self> {
        ensure!(
            devices.len() <= MAX_DEVICES,
            Unsupported,
            "a graph can run on at most {MAX_DEVICES} devices, and {} are given",
            devices.len()
        );
        let graph = plan.graph().data();
        let mut units = units::list(plan, devices)?;
        let lent = lent(plan, &units, exported);
        if let (None, Some(&key)) = (devices.first(), lent.first()) {
            return Err(error!(
                NoDevice,
                "`{}` is imported or exported, which needs a device, and the graph is compiled for none",
                graph.resources[key].name
            ));
        }
        let mut walk = Walk::new(plan, Copies::new(graph), devices.len());
        walk.run(&mut units, &lent);
        if !devices.is_empty() {
            // Where a run leaves the bytes that it writes does not depend on where it found them. So the
            // second run starts as all later ones do; the first starts with every site up to date.
            walk = Walk::new(plan, walk.copies.for_next_run(), devices.len());
            walk.run(&mut units, &lent);
        }
        let (steps, shares) = walk.steps.finish(plan.output_keys(), &lent);
        for (device, share) in shares.iter().enumerate() {
            ensure!(
                share.stages.len() <= MAX_STAGES,
                Unsupported,
                "device {device} would wait for other sites {} times in a run, and the limit is {MAX_STAGES}",
                share.stages.len()
            );
        }
        let mut sites = SecondaryMap::new();
        for unit in &units {
            let site = unit.site;
            sites.extend(unit.nodes.iter().filter_map(|&node| Some((node, site?))));
        }
        let fallback = devices.first().map_or(Site::Host, |_| Site::Device(0));
        Ok(Self {
            steps,
            shares,
            sites,
            residency: walk.copies.into_whereabouts(fallback),
        })
    }

    /// The sites that keep a copy of a resource.
    pub fn homes(&self, resource: ResourceKey) -> impl Iterator<Item = Site> + use<> {
        self.residency.homes(resource)
    }

    /// Whether a site has all of a resource between runs.
    pub fn rests_whole_at(&self, resource: ResourceKey, site: Site) -> bool {
        self.residency.is_whole_at(resource, site)
    }

    /// Where to read each part of a slice between runs. Parts that are left out are zeros.
    pub fn locate(&self, slice: Slice) -> Vec<(Site, Slice)> {
        self.residency.locate(slice)
    }
}

/// The resources whose objects the application holds, and may change between runs.
fn lent(plan: &Plan, units: &[Unit], exported: &[ResourceKey]) -> Vec<ResourceKey> {
    let used = units.iter().flat_map(|unit| &unit.uses);
    let needed = used
        .map(|used| &used.slice.resource)
        .chain(plan.output_keys());
    let resources = &plan.graph().data().resources;
    let imported = needed.filter(|&&key| resources[key].lifetime == Lifetime::Imported);
    Vec::from_iter(BTreeSet::from_iter(imported.chain(exported).copied()))
}

fn part(slice: Slice, Range { start, end }: Range<u64>) -> Slice {
    Slice {
        start,
        end,
        ..slice
    }
}

/// One run, unit by unit.
struct Walk<'a> {
    graph: &'a GraphData,
    copies: Copies<'a>,
    steps: Steps<'a>,
}

impl<'a> Walk<'a> {
    fn new(plan: &'a Plan, copies: Copies<'a>, devices: usize) -> Self {
        Self {
            graph: plan.graph().data(),
            copies,
            steps: Steps::new(plan, devices),
        }
    }

    fn run(&mut self, units: &mut [Unit], lent: &[ResourceKey]) {
        let (graph, first) = (self.graph, Site::Device(0));
        let kept = lent
            .iter()
            .filter(|&&key| graph.resources[key].lifetime.outlives_run());
        kept.for_each(|&key| self.copies.write(graph.whole(key), first));
        units.iter_mut().for_each(|unit| self.place(unit));
        let mut zero = Vec::new();
        for whole in lent.iter().map(|&key| graph.whole(key)) {
            self.bring(&Use::read(whole), first, &mut zero);
            self.copies.write(whole, first);
        }
        if !zero.is_empty() {
            self.steps.device_unit(0, &Unit::default(), zero);
        }
    }

    fn place(&mut self, unit: &mut Unit) {
        if unit.site.is_none() {
            // `max_by_key` takes the last of equals, and the first device is to win.
            let candidates = unit.candidates.iter().rev().map(|&at| Site::Device(at));
            unit.site = candidates.max_by_key(|&site| self.copies.bytes_at(site, &unit.uses));
        }
        let Some(site) = unit.site else {
            return self.steps.join(unit);
        };
        let mut zero = Vec::new();
        for used in &unit.uses {
            if self.needs_contents(used) {
                self.bring(used, site, &mut zero);
            }
        }
        for used in unit.uses.iter().filter(|used| used.access.writes()) {
            self.copies.write(used.slice, site);
        }
        match site {
            Site::Host => self.steps.host_task(unit, zero),
            Site::Device(device) => self.steps.device_unit(device, unit, zero),
        }
    }

    /// A node may be skipped after a failure, and persistent data must then be as it was, wherever it lay.
    fn needs_contents(&self, used: &Use) -> bool {
        let lifetime = self.graph.resources[used.slice.resource].lifetime;
        used.access.reads() || used.coverage != Coverage::Proved || lifetime.outlives_run()
    }

    /// Makes what a unit uses present at `site`. What the unit must zero first goes to `zero`.
    fn bring(&mut self, used: &Use, site: Site, zero: &mut Vec<Slice>) {
        let zeroed = self.graph.resources[used.slice.resource].lifetime == Lifetime::Scratch;
        let mut uploads: Vec<Slice> = Vec::new();
        for (source, slice) in self.copies.fetch(used.slice, site) {
            match source {
                ValidCopy::Unwritten if !zeroed => {}
                // Other readers need the zeros too, and should not wait for this task.
                ValidCopy::Unwritten if site == Site::Host && !used.access.writes() => {
                    self.steps.host_zero(slice);
                }
                ValidCopy::Unwritten => zero.push(slice),
                ValidCopy::At(holder) => {
                    if let Site::Device(device) = holder {
                        self.steps.download(device, slice);
                    }
                    match uploads.last_mut() {
                        Some(last) if last.end == slice.start => last.end = slice.end,
                        _ => uploads.push(slice),
                    }
                }
            }
        }
        if let Site::Device(device) = site {
            for slice in uploads {
                self.steps.upload(device, slice);
            }
        }
    }
}
