//! Turns a plan's live nodes into work, and leaves out those that do nothing.

use smallvec::smallvec;

use super::work::{Call, Waves, Work};
use crate::{
    Plan,
    graph::{Amount, NodeKey, NodeKind},
};

/// The work of a block's body, or of the top level.
pub(super) fn lower(plan: &Plan, block: Option<NodeKey>) -> Waves {
    let wave = |nodes: Vec<NodeKey>| {
        nodes
            .into_iter()
            .filter_map(|node| lower_node(plan, node))
            .collect::<Vec<_>>()
    };
    plan.waves_in(block)
        .into_iter()
        .map(wave)
        .filter(|wave| !wave.is_empty())
        .collect()
}

fn lower_node(plan: &Plan, node: NodeKey) -> Option<Work> {
    let (graph, nodes) = (plan.graph().data(), smallvec![node]);
    match graph.nodes[node].kind {
        NodeKind::Launch(ref launch) if !launch.workgroups.is_empty() => Some(Work::Launch(Call {
            kernel: graph.kernels[launch.kernel].code().clone(),
            workgroups: launch.workgroups,
            arguments: launch.arguments.clone(),
            nodes,
            most_turns: graph.most_turns(launch),
            indirection: None,
            rewriting: None,
        })),
        NodeKind::Clear(target) if !target.is_empty() => Some(Work::Fill {
            target,
            word: 0,
            nodes,
        }),
        NodeKind::Copy { from, to } if !to.is_empty() => Some(Work::Copy { from, to, nodes }),
        NodeKind::Swap(sides) if !sides[0].is_empty() => Some(Work::Swap(sides, nodes)),
        NodeKind::Primitive(ref primitive) => Some(Work::Primitive(primitive.clone(), node)),
        NodeKind::Block(control) if control.times != Amount::Fixed(0) => {
            let body = lower(plan, Some(node));
            (!body.is_empty()).then_some(Work::Block {
                control,
                body,
                node,
            })
        }
        NodeKind::Launch(_)
        | NodeKind::Clear(_)
        | NodeKind::Copy { .. }
        | NodeKind::Swap(_)
        | NodeKind::Block(_)
        | NodeKind::Host(_)
        | NodeKind::Marker => None,
    }
}
