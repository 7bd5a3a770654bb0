//! Variants of a graph for the scheduler: with some resources standing in for others, or some parameters fixed.

use std::sync::Arc;

use foldhash::HashMap;

use kernelgraph_ir::{Member, Type};

use super::{
    Amount, Argument, Graph, GraphData, NodeKey, NodeKind, ParameterKey, ResourceKey, Slice, Value,
    Workgroups,
};

impl GraphData {
    /// A copy with the same handles and only the nodes of `order`, which are kept and have no phase.
    pub(crate) fn renamed(
        &self,
        order: Vec<NodeKey>,
        names: &HashMap<ResourceKey, ResourceKey>,
    ) -> Graph {
        let mut data = self.clone();
        for &key in &order {
            let node = &mut data.nodes[key];
            (node.phase, node.keep) = (None, true);
            node.kind.each_slice(|slice| {
                slice.resource = *names.get(&slice.resource).unwrap_or(&slice.resource);
            });
        }
        data.order = order;
        Graph {
            data: Arc::new(data),
        }
    }
}

impl NodeKind {
    /// Calls `visit` with each slice that the node names.
    pub(super) fn each_slice(&mut self, mut visit: impl FnMut(&mut Slice)) {
        match self {
            Self::Launch(launch) => {
                for argument in &mut launch.arguments {
                    if let Argument::Slice(slice, _) = argument {
                        visit(slice);
                    }
                }
                if let Workgroups::Indirect(counts) = &mut launch.workgroups {
                    visit(counts);
                }
            }
            Self::Clear(target) => visit(target),
            Self::Copy { from, to } => [from, to].into_iter().for_each(visit),
            Self::Swap(sides) => sides.iter_mut().for_each(visit),
            Self::Primitive(primitive) => primitive.slices_mut().for_each(|it| visit(it.0)),
            Self::Host(task) => task.slices.iter_mut().for_each(visit),
            Self::Block(control) => control.flag.iter_mut().for_each(visit),
            Self::Marker => {}
        }
    }
}

impl GraphData {
    /// Makes constants of some parameters, with their initial values. `fixed` gives the value of each, or for a struct
    /// just the members that are to be constant.
    pub(crate) fn fix_parameters<'a>(&mut self, fixed: impl Fn(ParameterKey) -> Option<&'a Value>) {
        let mut nodes = std::mem::take(&mut self.nodes);
        let initial = |key: ParameterKey| &self.parameters[key].initial;
        let fix = |amount: &mut Amount| {
            if matches!(*amount, Amount::Variable { count, .. } if fixed(count).is_some()) {
                *amount = Amount::Fixed(amount.resolve(|it| initial(it).as_count().unwrap_or(0)));
            }
        };
        for node in nodes.values_mut() {
            match &mut node.kind {
                NodeKind::Block(control) if control.flag.is_none() => fix(&mut control.times),
                NodeKind::Launch(launch) => {
                    if let Workgroups::Direct(axes) = &mut launch.workgroups {
                        axes.iter_mut().for_each(fix);
                    }
                    for argument in &mut launch.arguments {
                        let Argument::Value(value) = argument else {
                            continue;
                        };
                        Arc::make_mut(value).patches.retain_mut(|patch| {
                            match (fixed(patch.parameter), &patch.layout) {
                                (Some(Value::Fields(fields)), Type::Struct(of)) => {
                                    let is_named = |it: &&Member| {
                                        fields.iter().any(|field| field.0 == it.name)
                                    };
                                    patch.fixed =
                                        of.members.iter().filter(is_named).map(word_mask).sum();
                                    true
                                }
                                (value, _) => value.is_none(),
                            }
                        });
                    }
                    self.prove_whole_writes(launch);
                }
                _ => {}
            }
        }
        self.nodes = nodes;
    }
}

/// A bit for each of a struct's first words that lies wholly within this member.
fn word_mask(member: &Member) -> u64 {
    let (start, end) = (
        u64::from(member.offset),
        u64::from(member.offset) + member.ty.size(),
    );
    (start.div_ceil(4)..(end / 4).min(64))
        .map(|word| 1 << word)
        .sum()
}
