//! Parameters as lists of numbers, to show and to change.

use foldhash::{HashMap, HashSet};
use kernelgraph_ir::Type;

use super::Parameter;
use crate::Value;
use crate::graph::{Argument, GraphData, NodeKind, ParameterDef, Role};

pub(super) fn describe(graph: &GraphData) -> Vec<Parameter> {
    let launches = graph.nodes.values().filter_map(|node| match &node.kind {
        NodeKind::Launch(launch) => Some(launch),
        _ => None,
    });
    let mut layouts = HashMap::<_, HashSet<&Type>>::default();
    for argument in launches.flat_map(|launch| &launch.arguments) {
        if let Argument::Value(value) = argument {
            for patch in &value.patches {
                layouts
                    .entry(patch.parameter)
                    .or_default()
                    .insert(&patch.layout);
            }
        }
    }
    let describe = |(handle, def): (crate::Parameter, &ParameterDef)| {
        let layouts = Vec::from_iter(
            layouts
                .get(&handle.key)
                .into_iter()
                .flatten()
                .map(|&it| it.clone()),
        );
        let mut initial = Vec::new();
        list_numbers(&def.initial, &layouts, &mut initial);
        initial
            .iter_mut()
            .for_each(|number| number.1 |= def.max.is_some());
        Parameter {
            name: def.name.clone(),
            numbers: initial.iter().map(|number| number.0).collect(),
            whole: initial.iter().all(|number| number.1),
            range: def.max.map(|max| (0.0, f64::from(max))),
            initial,
        }
    };
    Parameter::handles(graph).map(describe).collect()
}

/// Each finite number, with whether a shader takes it as an integer. Where none takes it, the way it is written decides.
fn list_numbers(value: &Value, layouts: &[Type], numbers: &mut Vec<(f64, bool)>) {
    let is_whole = || {
        layouts
            .iter()
            .any(|it| it.scalar().is_some_and(|it| it.is_integer()))
    };
    match value {
        Value::Integer(number) => numbers.push((*number as f64, layouts.is_empty() || is_whole())),
        Value::Float(number) if number.is_finite() => numbers.push((*number, is_whole())),
        Value::List(items) => {
            let inner = Vec::from_iter(
                layouts
                    .iter()
                    .map(|it| it.parts().next().map_or(it.clone(), |part| part.0)),
            );
            items
                .iter()
                .for_each(|item| list_numbers(item, &inner, numbers));
        }
        Value::Fields(fields) => {
            for (name, field) in fields {
                let member = |layout: &Type| match layout {
                    Type::Struct(of) => {
                        Some(of.members.iter().find(|it| it.name == *name)?.ty.clone())
                    }
                    _ => None,
                };
                list_numbers(
                    field,
                    &Vec::from_iter(layouts.iter().filter_map(member)),
                    numbers,
                );
            }
        }
        _ => {}
    }
}

impl Parameter {
    /// The handles of the parameters that can be set, in the order that its captures have them.
    #[doc(hidden)]
    pub fn handles(graph: &GraphData) -> impl Iterator<Item = (crate::Parameter, &ParameterDef)> {
        let free = graph.parameters.iter().filter(|it| it.1.role == Role::Free);
        free.map(|(key, def)| (graph.parameter(key), def))
    }

    /// A value with the shape of `like`, and with these numbers in place of its own. None is rounded.
    #[doc(hidden)]
    pub fn value(like: &Value, numbers: &[f64]) -> Value {
        let mut value = like.clone();
        replace_numbers(&mut value, &mut numbers.iter().copied());
        value
    }
}

/// JSON can hold only finite numbers, so the others stay.
fn replace_numbers(value: &mut Value, numbers: &mut impl Iterator<Item = f64>) {
    match value {
        Value::List(items) => items
            .iter_mut()
            .for_each(|item| replace_numbers(item, numbers)),
        Value::Fields(fields) => fields
            .iter_mut()
            .for_each(|(_, field)| replace_numbers(field, numbers)),
        Value::Float(own) if own.is_finite() => *own = numbers.next().unwrap_or(*own),
        Value::Integer(own) => match numbers.next() {
            Some(number) if number.fract() != 0.0 => *value = Value::Float(number),
            Some(number) if number != *own as f64 => *own = number as i128,
            _ => {}
        },
        _ => {}
    }
}
