//! The steps of a placed run, ordered by what they do to each site's copy of each byte.

use std::collections::BTreeSet;

use foldhash::HashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::{Share, Site, segments::Segments, units::Unit};
use crate::{
    EdgeKind, Plan,
    graph::{GraphData, Lifetime, NodeKey, ResourceKey, Slice, StageDef, Use},
    plan::Set,
};

/// How many of a stage's ancestors are remembered. Forgetting one can only split a stage needlessly.
const ANCESTORS_KEPT: usize = 64;

/// What a step does. A stage and a download only submit their work: the step just after each is its `Settle`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Action {
    /// Nothing. It stands for an instance in explicit edges.
    Join,
    /// Zeroes some of the host's memory, then runs a task if there is one.
    Host {
        zero: Vec<Slice>,
        task: Option<NodeKey>,
    },
    /// Submits a stage.
    Stage { device: usize, stage: usize },
    /// Copies from the host.
    Upload { device: usize, slice: Slice },
    /// Submits a copy to the host.
    Download { device: usize, slice: Slice },
    /// Waits for what the step before submitted, and puts a download in its place.
    Settle,
}

impl Action {
    /// The device whose queue it uses.
    pub fn device(&self) -> Option<usize> {
        match *self {
            Self::Stage { device, .. }
            | Self::Upload { device, .. }
            | Self::Download { device, .. } => Some(device),
            _ => None,
        }
    }
}

/// One step of a placed run.
#[derive(Clone, Debug)]
pub struct PlacedStep {
    /// What it does.
    pub action: Action,
    /// The earlier steps that it waits for.
    pub after: Vec<u32>,
    /// The persistent resources that it uses on the host, and whether it writes each.
    pub kept_on_host: Vec<(ResourceKey, bool)>,
}

/// The last writer of some bytes at a site, and their readers since.
#[derive(Clone, Default)]
struct History {
    writer: Option<u32>,
    readers: SmallVec<[u32; 4]>,
}

/// What one device has been given so far.
struct Load {
    stages: Vec<StageDef>,
    /// The one stage that uses each resource, or `None` if other steps do too.
    users: SecondaryMap<ResourceKey, Option<u32>>,
    /// The latest stage with these predecessors.
    by_predecessors: HashMap<Vec<u32>, u32>,
}

pub(super) struct Steps<'a> {
    plan: &'a Plan,
    graph: &'a GraphData,
    list: Vec<PlacedStep>,
    histories: HashMap<(Site, ResourceKey), Segments<History>>,
    of_unit: SecondaryMap<NodeKey, u32>,
    /// The steps that a unit at some site waits for, if it explicitly follows a group.
    of_group: HashMap<(Set, Site), Vec<u32>>,
    loads: Vec<Load>,
    /// The sorted ancestors of each stage that can still grow. One that is downloaded from cannot, or the
    /// download would wait for more than it needs.
    open: HashMap<u32, Vec<u32>>,
}

impl<'a> Steps<'a> {
    pub fn new(plan: &'a Plan, devices: usize) -> Self {
        let load = |_| Load {
            stages: vec![StageDef::default()],
            users: SecondaryMap::new(),
            by_predecessors: HashMap::default(),
        };
        Self {
            plan,
            graph: plan.graph().data(),
            of_group: HashMap::default(),
            list: Vec::new(),
            histories: HashMap::default(),
            of_unit: SecondaryMap::new(),
            loads: (0..devices).map(load).collect(),
            open: HashMap::default(),
        }
    }

    pub fn join(&mut self, unit: &Unit) {
        let after = self.explicit(unit, Site::Host);
        let step = self.push(Action::Join, after);
        self.of_unit.insert(unit.nodes[0], step);
    }

    pub fn host_task(&mut self, unit: &Unit, zero: Vec<Slice>) {
        let (task, after) = (Some(unit.nodes[0]), self.explicit(unit, Site::Host));
        let step = self.add(
            Action::Host { zero, task },
            after,
            &[(Site::Host, &unit.uses)],
        );
        self.of_unit.insert(unit.nodes[0], step);
    }

    pub fn host_zero(&mut self, slice: Slice) {
        let (zero, task) = (vec![slice], None);
        let uses = [Use::overwrite(slice)];
        self.add(Action::Host { zero, task }, vec![], &[(Site::Host, &uses)]);
    }

    pub fn upload(&mut self, device: usize, slice: Slice) {
        let (from, to) = ([Use::read(slice)], [Use::overwrite(slice)]);
        let uses = [(Site::Host, &from[..]), (Site::Device(device), &to[..])];
        self.add(Action::Upload { device, slice }, vec![], &uses);
    }

    pub fn download(&mut self, device: usize, slice: Slice) {
        let (from, to) = ([Use::read(slice)], [Use::overwrite(slice)]);
        let action = Action::Download { device, slice };
        let submit = self.add(action, vec![], &[(Site::Device(device), &from)]);
        // The data is good only if the stages that wrote it ended well.
        let mut after = vec![submit];
        for &writer in &self.list[submit as usize].after {
            self.open.remove(&writer);
            after.push(self.end_of(writer));
        }
        self.add(Action::Settle, after, &[(Site::Host, &to)]);
    }

    /// Adds a unit to a stage that waits for just what the unit must, or else to a new stage.
    pub fn device_unit(&mut self, device: usize, unit: &Unit, zero: Vec<Slice>) {
        let site = Site::Device(device);
        let cleared = zero.iter().copied().map(Use::overwrite);
        let uses: Vec<Use> = cleared.chain(unit.uses.iter().copied()).collect();
        let mut after = self.explicit(unit, site);
        self.hazards(site, &uses, &mut after);
        after.sort_unstable();
        after.dedup();
        let step = match self.stage_to_join(device, &after) {
            Some(step) => step,
            None => self.new_stage(device, after),
        };
        self.record(step, site, &uses);
        self.of_unit
            .extend(unit.nodes.first().map(|&node| (node, step)));
        let Action::Stage { stage, .. } = self.list[step as usize].action else {
            unreachable!("only stages are open")
        };
        let stage = &mut self.loads[device].stages[stage];
        let written = uses.iter().filter(|used| used.access.writes());
        stage
            .outputs
            .extend(written.map(|used| used.slice.resource));
        stage.nodes.extend(&unit.nodes);
        stage.clears.extend(zero);
    }

    /// Joining adds no edge to the stage, so it closes no cycle.
    fn stage_to_join(&self, device: usize, after: &[u32]) -> Option<u32> {
        let follows = after.split_last().and_then(|(last, rest)| {
            let ancestors = self.open.get(last)?;
            let known = |step| ancestors.binary_search(step).is_ok();
            rest.iter().all(known).then_some(*last)
        });
        let beside = || self.loads[device].by_predecessors.get(after).copied();
        follows.or_else(|| beside().filter(|step| self.open.contains_key(step)))
    }

    fn new_stage(&mut self, device: usize, after: Vec<u32>) -> u32 {
        let inherited = after.iter().filter_map(|step| self.open.get(step));
        let mut ancestors: Vec<u32> = inherited.flatten().chain(&after).copied().collect();
        ancestors.sort_unstable();
        ancestors.dedup();
        ancestors.drain(..ancestors.len().saturating_sub(ANCESTORS_KEPT + after.len()));
        let stage = self.loads[device].stages.len();
        let step = self.push(Action::Stage { device, stage }, after.clone());
        self.push(Action::Settle, vec![step]);
        self.loads[device].stages.push(StageDef::default());
        self.loads[device].by_predecessors.insert(after, step);
        self.open.insert(step, ancestors);
        step
    }

    /// The step that is over only once `step`'s work is.
    fn end_of(&self, step: u32) -> u32 {
        step + u32::from(matches!(
            self.list[step as usize].action,
            Action::Stage { .. }
        ))
    }

    /// The steps that a unit at `site` explicitly follows. A device's queue keeps its own work in order.
    fn explicit(&mut self, unit: &Unit, site: Site) -> Vec<u32> {
        let (plan, mut after) = (self.plan, Vec::new());
        let edges = (unit.nodes.first().into_iter()).flat_map(|&node| plan.predecessors(node));
        for (set, _) in edges.filter(|edge| edge.1 == EdgeKind::Explicit) {
            if let Set::One(node) = set {
                after.push(self.awaited(plan.key(node), site));
                continue;
            }
            if !self.of_group.contains_key(&(set, site)) {
                let mut steps = BTreeSet::new();
                let add = |node| _ = steps.insert(self.awaited(plan.key(node), site));
                plan.sets().walk(set, |_| true, add);
                self.of_group.insert((set, site), Vec::from_iter(steps));
            }
            after.extend(&self.of_group[&(set, site)]);
        }
        after
    }

    /// The step that work at `site` waits for, to follow the unit of `node`.
    fn awaited(&self, node: NodeKey, site: Site) -> u32 {
        let step = self.of_unit[node];
        let queue = self.list[step as usize].action.device().map(Site::Device);
        if queue == Some(site) {
            step
        } else {
            self.end_of(step)
        }
    }

    fn push(&mut self, action: Action, after: Vec<u32>) -> u32 {
        self.list.push(PlacedStep {
            action,
            after,
            kept_on_host: Vec::new(),
        });
        self.list.len() as u32 - 1
    }

    fn add(&mut self, action: Action, mut after: Vec<u32>, uses: &[(Site, &[Use])]) -> u32 {
        for &(site, uses) in uses {
            self.hazards(site, uses, &mut after);
        }
        let step = self.push(action, after);
        for &(site, uses) in uses {
            self.record(step, site, uses);
        }
        step
    }

    fn history(&mut self, site: Site, resource: ResourceKey) -> &mut Segments<History> {
        let extent = self.graph.resources[resource].extent();
        let entry = self.histories.entry((site, resource));
        entry.or_insert_with(|| Segments::new(extent, History::default()))
    }

    fn hazards(&mut self, site: Site, uses: &[Use], after: &mut Vec<u32>) {
        for used in uses {
            let history = self.history(site, used.slice.resource);
            history.update(used.slice.range(), |_, history| {
                after.extend(history.writer);
                if used.access.writes() {
                    after.extend(&history.readers);
                }
            });
        }
    }

    fn record(&mut self, step: u32, site: Site, uses: &[Use]) {
        let is_stage = matches!(self.list[step as usize].action, Action::Stage { .. });
        for used in uses {
            let (resource, writes) = (used.slice.resource, used.access.writes());
            let history = self.history(site, resource);
            history.update(used.slice.range(), |_, history| {
                if writes {
                    history.readers.clear();
                    history.writer = Some(step);
                } else if history.readers.last() != Some(&step) {
                    history.readers.push(step);
                }
            });
            if writes {
                history.merge(used.slice.range());
            }
            if let Site::Device(device) = site {
                let users = &mut self.loads[device].users;
                let alone = is_stage && users.get(resource).is_none_or(|&user| user == Some(step));
                users.insert(resource, alone.then_some(step));
            } else if self.graph.resources[resource].lifetime.outlives_run() {
                self.list[step as usize]
                    .kept_on_host
                    .push((resource, writes));
            }
        }
    }

    /// Ends each device's work with its empty stage, and derives its graph.
    pub fn finish(
        mut self,
        outputs: &[ResourceKey],
        lent: &[ResourceKey],
    ) -> (Vec<PlacedStep>, Vec<Share>) {
        let mut shares = Vec::new();
        for (device, mut load) in std::mem::take(&mut self.loads).into_iter().enumerate() {
            let on_device = |step: &u32| self.list[*step as usize].action.device() == Some(device);
            let after: Vec<u32> = (0..self.list.len() as u32).filter(on_device).collect();
            if !after.is_empty() {
                let last = self.push(Action::Stage { device, stage: 0 }, after);
                self.push(Action::Settle, vec![last]);
            }
            for &output in outputs {
                load.users.get_mut(output).map(Option::take);
            }
            shares.push(load.into_share(self.graph, (device == 0).then_some(lent)));
        }
        (self.list, shares)
    }
}

impl Load {
    /// Only the first device has objects that are `lent`. The others keep plain copies of imports.
    fn into_share(mut self, graph: &GraphData, lent: Option<&[ResourceKey]>) -> Share {
        let (is_first, lent) = (lent.is_some(), lent.unwrap_or_default());
        self.users.extend(lent.iter().map(|&key| (key, None)));
        let lifetime = |key: ResourceKey| graph.resources[key].lifetime;
        let is_carried = |key| !lifetime(key).outlives_run() && self.users.get(key) == Some(&None);
        let carried = Vec::from_iter(self.users.keys().filter(|&key| is_carried(key)));
        for stage in &mut self.stages {
            (stage.outputs).retain(|&key| is_carried(key) || lifetime(key).outlives_run());
        }
        self.stages[0].outputs = [&carried, lent].concat();
        let made_persistent =
            |key| is_carried(key) || (!is_first && lifetime(key) == Lifetime::Imported);
        Share {
            graph: graph.staged(&self.stages, made_persistent),
            stages: self.stages,
            carried,
        }
    }
}
