//! Finds the parameters that are sizes, and makes a plan in which they are constants.
//!
//! Most rewrites need to know the sizes. So a graph with such parameters gets two forms: one for their initial values,
//! and one for any. Both are compiled at once, and setting a parameter only picks between them.

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;

use crate::{
    Lifetime, Plan, Value,
    graph::{Amount, Argument, NodeKind, ParameterKey, ResourceKey, Workgroups},
};

pub(super) type Parameters = IndexSet<ParameterKey, RandomState>;

/// Whether it is made of a few whole numbers, and none is what a frame's number or a flag starts as.
fn may_be_size(value: &Value) -> bool {
    match value {
        Value::List(parts) => {
            parts.len() <= 4
                && parts.iter().all(|it| it.as_count() >= Some(1))
                && parts.iter().any(may_be_size)
        }
        Value::Fields(fields) => fields.iter().any(|it| may_be_size(&it.1)),
        _ => value.as_count() >= Some(2),
    }
}

/// The parameters that a plan's grids and repeats follow, or that its kernels seem to use as sizes.
pub(super) fn size_parameters(plan: &Plan) -> Parameters {
    let (graph, mut found) = (plan.graph().data(), Parameters::default());
    let candidates = graph
        .parameters
        .iter()
        .filter(|it| may_be_size(&it.1.initial));
    let candidates: HashSet<_> = candidates.map(|it| it.0).collect();
    let count = |amount: &Amount| match *amount {
        Amount::Variable { count, .. } => Some(count).filter(|it| candidates.contains(it)),
        Amount::Fixed(_) => None,
    };
    for node in plan.live().take_while(|_| !candidates.is_empty()) {
        match &graph.nodes[node.key].kind {
            NodeKind::Block(control) if control.flag.is_none() => {
                found.extend(count(&control.times))
            }
            NodeKind::Launch(launch) => {
                if let Workgroups::Direct(axes) = &launch.workgroups {
                    found.extend(axes.iter().filter_map(count));
                }
                for (binding, argument) in launch.arguments.iter().enumerate() {
                    let Argument::Value(value) = argument else {
                        continue;
                    };
                    for patch in value
                        .patches
                        .iter()
                        .filter(|it| candidates.contains(&it.parameter))
                    {
                        let bytes = patch.offset as u64..patch.offset as u64 + patch.layout.size();
                        let sizes = graph.kernels[launch.kernel].size_inputs();
                        if sizes
                            .iter()
                            .any(|it| it.0 == binding && bytes.contains(&it.1))
                        {
                            found.insert(patch.parameter);
                        }
                    }
                }
            }
            _ => {}
        }
    }
    found
}

/// The same nodes with `parameters` at their initial values. All scratch but `kept` is replaced by a twin, so that
/// the two forms can share their memory.
pub(super) fn specialize(
    plan: &Plan,
    parameters: &Parameters,
    kept: &[ResourceKey],
) -> Option<Plan> {
    let mut graph = plan.graph().data().clone();
    graph.fix_parameters(|key| parameters.contains(&key));
    let is_own = |lifetime: Lifetime, key| !lifetime.outlives_run() && !kept.contains(&key);
    let scratch = Vec::from_iter(
        graph
            .resources
            .keys()
            .filter(|&key| is_own(graph.resources[key].lifetime, key)),
    );
    let twins = scratch
        .into_iter()
        .map(|key| (key, graph.resources.insert(graph.resources[key].clone())));
    let twins: HashMap<_, _> = twins.collect();
    let graph = graph.renamed(plan.live().map(|node| node.key).collect(), &twins);
    Plan::new(&graph, None, &Vec::from_iter(plan.outputs())).ok()
}
