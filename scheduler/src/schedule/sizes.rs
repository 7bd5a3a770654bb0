//! Finds the parameters that are sizes, and makes a plan in which they are constants.
//!
//! Most rewrites need to know the sizes. So a graph with such parameters gets two forms: one for their initial values,
//! and one for any. Both are compiled at once, and setting a parameter only picks between them.

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexMap;
use kernelgraph_ir::Type;

use crate::{
    Lifetime, Plan, Value,
    graph::{Amount, Argument, NodeKind, ParameterKey, Patch, ResourceKey, Workgroups},
};

/// Parameters with their initial values. Of a struct there are only the members that are sizes.
#[derive(Debug, Default)]
pub struct Sizes(IndexMap<ParameterKey, Value, RandomState>);

impl Sizes {
    /// Whether a parameter's sizes are still the initial ones if it has this value.
    pub fn holds(&self, parameter: ParameterKey, value: &Value) -> bool {
        self.0
            .get(&parameter)
            .is_none_or(|initial| includes(value, initial))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ParameterKey, &Value)> {
        self.0.iter().map(|it| (*it.0, it.1))
    }

    /// Adds the size that lies at this byte of a patch, if there is one.
    fn add(&mut self, patch: &Patch, initial: &Value, byte: u64) -> Option<()> {
        let (Value::Fields(all), Type::Struct(layout)) = (initial, &patch.layout) else {
            return self.0.insert(patch.parameter, initial.clone()).map(drop);
        };
        let member = layout
            .members
            .iter()
            .rfind(|it| u64::from(it.offset) <= byte)?;
        let field = all
            .iter()
            .find(|it| it.0 == member.name && may_be_size(&it.1))?;
        let known = self
            .0
            .entry(patch.parameter)
            .or_insert(Value::Fields(Vec::new()));
        if let Value::Fields(fields) = known
            && !fields.contains(field)
        {
            fields.push(field.clone());
        }
        Some(())
    }
}

/// Whether `value` has the whole numbers of `part`, in the same places.
fn includes(value: &Value, part: &Value) -> bool {
    match (value, part) {
        (Value::Fields(all), Value::Fields(some)) => some
            .iter()
            .all(|(name, part)| all.iter().any(|it| it.0 == *name && includes(&it.1, part))),
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|it| includes(it.0, it.1))
        }
        _ => value.as_count().is_some() && value.as_count() == part.as_count(),
    }
}

/// Whether it is made of a few whole numbers, and none is what a frame's number or a flag starts as.
fn may_be_size(value: &Value) -> bool {
    match value {
        Value::List(parts) => {
            parts.len() <= 4
                && parts.iter().all(|it| it.as_count() >= Some(1))
                && parts.iter().any(may_be_size)
        }
        Value::Fields(fields) => fields.iter().all(|it| may_be_size(&it.1)),
        _ => value.as_count() >= Some(2),
    }
}

/// The parameters that a plan's grids and repeats follow, or that its kernels seem to use as sizes.
pub(super) fn size_parameters(plan: &Plan) -> Sizes {
    let (graph, mut found) = (plan.graph().data(), Sizes::default());
    let initial = |key: ParameterKey| match &graph.parameters[key].initial {
        value @ Value::Fields(fields) => {
            fields.iter().any(|it| may_be_size(&it.1)).then_some(value)
        }
        value => may_be_size(value).then_some(value),
    };
    let count = |amount: &Amount| match *amount {
        Amount::Variable { count, .. } => Some((count, initial(count)?.clone())),
        Amount::Fixed(_) => None,
    };
    let candidates: HashSet<_> = graph
        .parameters
        .keys()
        .filter(|&it| initial(it).is_some())
        .collect();
    for node in plan.live().take_while(|_| !candidates.is_empty()) {
        match &graph.nodes[node.key].kind {
            NodeKind::Block(control) if control.flag.is_none() => {
                found.0.extend(count(&control.times))
            }
            NodeKind::Launch(launch) => {
                if let Workgroups::Direct(axes) = &launch.workgroups {
                    found.0.extend(axes.iter().filter_map(count));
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
                        let inputs = graph.kernels[launch.kernel].size_inputs().iter();
                        let bytes = inputs
                            .filter(|it| it.0 == binding)
                            .filter_map(|it| it.1.checked_sub(patch.offset as u64));
                        for byte in bytes.filter(|&it| it < patch.layout.size()) {
                            found.add(patch, &graph.parameters[patch.parameter].initial, byte);
                        }
                    }
                }
            }
            _ => {}
        }
    }
    found
}

/// The same nodes with `sizes` at their initial values. All scratch but `kept` is replaced by a twin, so that
/// the two forms can share their memory.
pub(super) fn specialize(plan: &Plan, sizes: &Sizes, kept: &[ResourceKey]) -> Option<Plan> {
    let mut graph = plan.graph().data().clone();
    graph.fix_parameters(|key| sizes.0.get(&key));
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
