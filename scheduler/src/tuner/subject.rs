//! The plan that is tuned, and which of its resources matter to that.

use std::sync::Arc;

use indexmap::IndexSet;

use crate::{
    Plan,
    graph::{ItemCount, NodeKind, ResourceKey, Slice, Workgroups},
    schedule::{Checks, Recipe, Schedule, ScheduleOptions, Tuned},
};

/// A plan that is to be tuned.
pub struct Subject<'a> {
    pub(super) plan: &'a Plan,
    pub(super) options: &'a ScheduleOptions,
    /// Whether every loop in its kernels is proved to end, whatever the data.
    pub(super) loops_end: bool,
    /// What a run leaves for others to see.
    pub(super) results: Vec<Slice>,
    /// The resources that outlive a run, and that each candidate needs a copy of.
    pub contents: Vec<ResourceKey>,
    /// Those of them that it reads.
    pub reads: Vec<ResourceKey>,
    /// Those to put back before each run. If data decides how much work there is, a later run would do other work.
    pub resets: Vec<ResourceKey>,
}

impl<'a> Subject<'a> {
    /// `schedule` is one of the plan, with these options.
    pub fn new(plan: &'a Plan, options: &'a ScheduleOptions, schedule: &Schedule) -> Self {
        let (graph, mut uses, mut follows_data) = (plan.graph().data(), Vec::new(), false);
        for node in plan.live().map(|it| &graph.nodes[it.key]) {
            graph.append_uses(node, &mut uses);
            follows_data |= match &node.kind {
                NodeKind::Block(control) => control.flag.is_some(),
                NodeKind::Launch(launch) => matches!(launch.workgroups, Workgroups::Indirect(_)),
                NodeKind::Primitive(primitive) => matches!(primitive.count, ItemCount::Device(_)),
                _ => false,
            };
        }
        let (mut reads, mut results) = (
            IndexSet::<ResourceKey>::new(),
            IndexSet::<ResourceKey>::new(),
        );
        let outlives_run = |key: &ResourceKey| graph.resources[*key].lifetime.outlives_run();
        for used in uses.iter().filter(|it| outlives_run(&it.slice.resource)) {
            reads.extend(used.access.reads().then_some(used.slice.resource));
            results.extend(used.access.writes().then_some(used.slice.resource));
        }
        results.extend(plan.output_keys());
        let all = uses
            .iter()
            .map(|it| it.slice.resource)
            .chain(results.iter().copied());
        let loops_end = schedule.pipelines.iter().all(|it| it.loops_end);
        let resets = results.iter().copied().filter(outlives_run);
        Self {
            plan,
            options,
            loops_end,
            contents: Vec::from_iter(IndexSet::<_>::from_iter(all.filter(outlives_run))),
            reads: Vec::from_iter(reads),
            resets: resets.filter(|_| follows_data || !loops_end).collect(),
            results: results.iter().map(|&key| graph.whole(key)).collect(),
        }
    }

    pub(super) fn options_for(&self, recipe: &Recipe, checks: Checks) -> ScheduleOptions {
        let tuned = Tuned {
            recipe: recipe.clone(),
            measurements: Vec::new(),
        };
        ScheduleOptions {
            tuned: Some(Arc::new(tuned)),
            checks,
            ..self.options.clone()
        }
    }
}
