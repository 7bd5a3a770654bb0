//! A placement's steps in the compact form that a run follows, between a start and an end.

use std::sync::Arc;

use kernelgraph::{
    Site,
    internal::{
        Action, Body, Dag, DagBuilder, GraphData, Hold, HostTask, NodeKey, NodeKind, Placement,
        Slice,
    },
};

use super::{
    gates::Gates,
    memory::{Extent, HostMemory},
};

pub(super) struct Script {
    pub dag: Arc<Dag>,
    /// The start, a line for each step of the placement, and the end.
    pub lines: Vec<Line>,
    /// For each host step in turn: what it zeroes, reads and writes.
    pub extents: Vec<Extent>,
    /// How many submissions a run waits for.
    pub slots: usize,
}

/// Small, as brief tasks are bound by the cache misses on these.
pub(super) enum Line {
    Nothing,
    Host {
        body: Option<Body>,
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

const FRAME: Hold = Hold {
    gate: 0,
    shared: false,
};

pub(super) fn host_task(graph: &GraphData, node: NodeKey) -> &HostTask {
    let NodeKind::Host(task) = &graph.nodes[node].kind else {
        unreachable!("only host tasks are placed on the host")
    };
    task
}

impl Script {
    pub fn new(
        graph: &GraphData,
        placement: &Placement,
        memory: &HostMemory,
        gates: &Gates,
    ) -> Self {
        let mut script = Self {
            dag: Arc::new(order(placement, gates)),
            lines: vec![Line::Nothing],
            extents: Vec::new(),
            slots: 0,
        };
        for step in &placement.steps {
            let slot = script.slots;
            script.slots += usize::from(step.action == Action::Settle);
            script.lines.push(match &step.action {
                Action::Join => Line::Nothing,
                Action::Host { zero, task } => {
                    let (task, first) = (
                        task.map(|node| host_task(graph, node)),
                        script.extents.len(),
                    );
                    let slices = zero.iter().chain(task.iter().flat_map(|task| &task.slices));
                    let extent = |&slice: &Slice| memory.extent(graph, slice);
                    script.extents.extend(slices.map(extent));
                    Line::Host {
                        body: task.map(|task| task.body.clone()),
                        first: first as u32,
                        zeroed: zero.len() as u32,
                    }
                }
                _ => Line::Device { slot },
            });
        }
        script.lines.push(Line::End);
        script
    }
}

fn order(placement: &Placement, gates: &Gates) -> Dag {
    let mut dag = DagBuilder::default();
    let (start, mut is_last) = (dag.add([], [FRAME]), vec![true; placement.steps.len() + 1]);
    for step in &placement.steps {
        let after = step.after.iter().map(|earlier| earlier + 1);
        let after = after.chain(step.after.is_empty().then_some(start));
        let kept = step.kept_on_host.iter();
        let holds = kept.filter_map(|&(resource, writes)| gates.of(resource, Site::Host, writes));
        let added = dag.add(
            after.inspect(|&earlier| is_last[earlier as usize] = false),
            holds.chain(step.action.device().map(|device| gates.device(device))),
        );
        if step.action.device().is_some() {
            dag.hurry(added);
        }
    }
    let last = (0..).zip(is_last).filter(|(_, last)| *last);
    dag.add(last.map(|(step, _)| step), [FRAME]);
    dag.build()
}
