//! Variants of a graph for the scheduler: with some resources standing in for others, or some parameters fixed.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Amount, Argument, Graph, GraphData, LaidOut, NodeKey, NodeKind, ParameterKey, ResourceKey,
    Slice, Workgroups,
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
            Self::Host(task) => task.slices.iter_mut().for_each(visit),
            Self::Block(control) => control.flag.iter_mut().for_each(visit),
            Self::Marker => {}
        }
    }
}

impl GraphData {
    /// Makes constants of some parameters, with their initial values.
    pub(crate) fn fix_parameters(&mut self, is_fixed: impl Fn(ParameterKey) -> bool) {
        let mut nodes = std::mem::take(&mut self.nodes);
        let initial = |key: ParameterKey| &self.parameters[key].initial;
        let fix = |amount: &mut Amount| {
            if matches!(*amount, Amount::Variable { count, .. } if is_fixed(count)) {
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
                        let LaidOut { bytes, patches } = Arc::make_mut(value);
                        // A value that does not fit stays a parameter, and is reported where the values are gathered.
                        patches.retain(|it| {
                            !is_fixed(it.parameter)
                                || it
                                    .write(initial(it.parameter), &mut bytes[it.offset..])
                                    .is_err()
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
