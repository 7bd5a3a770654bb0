//! A placement's steps in the compact form that a run follows, between a start and an end.

use std::sync::Arc;

use kernelgraph::{
    Site,
    internal::{Action, GraphData, HostTask, NodeKey, NodeKind, Placement, Slice, TaskFunction},
};

use super::{
    locks::Locks,
    memory::{Extent, HostMemory},
};
use crate::pool::{Dag, DagBuilder, LockRequest};

pub(super) struct StepTable {
    pub dag: Arc<Dag>,
    /// The start, one for each step of the placement, and the end.
    pub steps: Vec<TableStep>,
    /// For each host step in turn: what it zeroes, reads and writes.
    pub extents: Vec<Extent>,
    /// How many submissions a run waits for.
    pub slots: usize,
}

/// Small, as brief tasks are bound by the cache misses on these.
pub(super) enum TableStep {
    Nothing,
    Host {
        body: Option<TaskFunction>,
        /// Where its extents start, and how many of them it zeroes.
        first: u32,
        zeroed: u32,
    },
    /// Looked up in the placement. A submission and its `Settle` share a slot.
    Device {
        slot: usize,
    },
    End,
}

const FRAME: LockRequest = LockRequest {
    lock: 0,
    shared: false,
};

pub(super) fn host_task(graph: &GraphData, node: NodeKey) -> &HostTask {
    let NodeKind::Host(task) = &graph.nodes[node].kind else {
        unreachable!("only host tasks are placed on the host")
    };
    task
}

impl StepTable {
    pub fn new(
        graph: &GraphData,
        placement: &Placement,
        memory: &HostMemory,
        locks: &Locks,
    ) -> Self {
        let mut table = Self {
            dag: Arc::new(order(placement, locks)),
            steps: vec![TableStep::Nothing],
            extents: Vec::new(),
            slots: 0,
        };
        for step in &placement.steps {
            let slot = table.slots;
            table.slots += usize::from(step.action == Action::Settle);
            table.steps.push(match &step.action {
                Action::Join => TableStep::Nothing,
                Action::Host { zero, task } => {
                    let (task, first) =
                        (task.map(|node| host_task(graph, node)), table.extents.len());
                    let slices = zero.iter().chain(task.iter().flat_map(|task| &task.slices));
                    let extent = |&slice: &Slice| memory.extent(graph, slice);
                    table.extents.extend(slices.map(extent));
                    TableStep::Host {
                        body: task.map(|task| task.body.clone()),
                        first: first as u32,
                        zeroed: zero.len() as u32,
                    }
                }
                _ => TableStep::Device { slot },
            });
        }
        table.steps.push(TableStep::End);
        table
    }
}

fn order(placement: &Placement, locks: &Locks) -> Dag {
    let mut dag = DagBuilder::default();
    let (start, mut is_last) = (dag.add([], [FRAME]), vec![true; placement.steps.len() + 1]);
    for step in &placement.steps {
        let after = step.after.iter().map(|earlier| earlier + 1);
        let after = after.chain(step.after.is_empty().then_some(start));
        let kept = step.kept_on_host.iter();
        let requests =
            kept.filter_map(|&(resource, writes)| locks.of(resource, Site::Host, writes));
        let added = dag.add(
            after.inspect(|&earlier| is_last[earlier as usize] = false),
            requests.chain(step.action.device().map(|device| locks.device(device))),
        );
        if step.action.device().is_some() {
            dag.prioritize(added);
        }
    }
    let last = (0..).zip(is_last).filter(|(_, last)| *last);
    dag.add(last.map(|(step, _)| step), [FRAME]);
    dag.build()
}
