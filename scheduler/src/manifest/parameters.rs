//! Parameters, their layouts, and the formulas that follow them.

use kernelgraph_ir::Type;
use serde_json::{Value as Json, json};

use super::Numbers;
use crate::{
    Value,
    graph::{
        Derivation, GraphData, ParameterValues, Role,
        formula::{Formula, Selector, Term},
    },
};

/// JSON has no NaN or infinity, so those are the strings that JavaScript turns into them.
fn number(number: f64) -> Json {
    match number {
        _ if number.is_finite() => number.into(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => "NaN".into(),
    }
}

pub(super) fn value(of: &Value) -> Json {
    match of {
        &Value::Integer(integer) => {
            i64::try_from(integer).map_or(number(integer as f64), Json::from)
        }
        &Value::Float(float) => number(float),
        Value::List(items) => items.iter().map(value).collect(),
        Value::Fields(fields) => fields.iter().map(|it| (&it.0, value(&it.1))).collect(),
        Value::Parameter(_) => unreachable!("a parameter's value holds no other"),
    }
}

/// A type as a field of a [`Struct`](crate::file::Struct) is written.
pub(super) fn field(name: &str, offset: u64, ty: &Type) -> Json {
    let (mut ty, mut axes) = (ty.clone(), Vec::new());
    while let Some(array) = ty.sequence() {
        axes.push([ty.part_count().unwrap_or(0), array.stride]);
        ty = array.element;
    }
    let item = match &ty {
        Type::Struct(of) => (of.members.iter())
            .map(|it| field(&it.name, it.offset.into(), &it.ty))
            .collect(),
        _ => json!(ty.scalar().map(|it| it.name())),
    };
    json!({ "name": name, "offset": offset, "axes": axes, "item": item })
}

pub(super) fn parameters(graph: &GraphData) -> Json {
    let all = graph.parameters.values().map(|def| {
        json!({ "name": def.name, "initial": value(&def.initial), "max": def.max, "isFree": def.role == Role::Free })
    });
    all.collect()
}

/// Those that a new value can change, in order.
pub(super) fn derivations(graph: &GraphData, numbers: &Numbers) -> Json {
    let terms = |formula| terms(graph, numbers, formula);
    let all = ParameterValues::new(graph).dependent.into_iter();
    all.map(|at| match &graph.derivations[at] {
        Derivation::Parameter(key, formula) => {
            json!({ "terms": terms(formula), "parameter": numbers.parameters[key] })
        }
        Derivation::Assertion(formula, message) => {
            json!({ "terms": terms(formula), "message": message })
        }
        _ => unreachable!("no other kind depends on a parameter"),
    })
    .collect()
}

fn terms(graph: &GraphData, numbers: &Numbers, formula: &Formula) -> Json {
    let all = formula.terms().iter().map(|term| match term {
        Term::Apply(operator) => {
            json!({ "operator": format!("{operator:?}"), "arity": operator.arity() })
        }
        Term::Parameter(key, path) => {
            let path = path.iter().map(|selector| match selector {
                Selector::Member(name) => json!(name.as_str()),
                Selector::Item(index) => json!(index),
            });
            json!({ "parameter": numbers.parameters[key], "path": Vec::from_iter(path) })
        }
        fixed => {
            let value = graph.evaluate(&fixed.clone().into());
            json!({ "number": number(value.expect("only a parameter or an operator can fail")) })
        }
    });
    all.collect()
}
