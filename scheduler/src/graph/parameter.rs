//! Parameters: named values that are set between runs, or that follow from something else.

use super::{Bounds, Count, Derivation, Graph, GraphData, Parameter, ParameterKey, Value};
use crate::{Result, ensure};

/// What a formula calls the number of the run.
pub(crate) const RUN_NUMBER: &str = "@run";

/// A parameter or count, as the graph holds it.
#[derive(Clone, Debug)]
pub struct ParameterDef {
    /// The name that messages use.
    pub name: String,
    /// What it is until it is set.
    pub initial: Value,
    /// A count's greatest value.
    pub max: Option<u32>,
    /// Where its value comes from.
    pub role: Role,
}

/// Where a parameter's value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The host sets it.
    Free,
    /// A formula over other parameters. It has bounds if those are all counts.
    Derived(Option<Bounds>),
    /// A formula over sizes alone. Nodes take it for a constant, and are resolved again after a resize.
    Fixed,
    /// It is the number of the run.
    Run,
    /// It is the number of a loop's turn, which the device counts.
    Index,
}

impl ParameterDef {
    pub(super) fn new(name: &str, initial: Value, role: Role) -> Self {
        Self {
            name: name.to_owned(),
            initial,
            max: None,
            role,
        }
    }

    /// Checks a new value against a count's bounds.
    pub fn check(&self, value: &Value) -> Result<()> {
        let Some(max) = self.max else { return Ok(()) };
        let fits = value.as_count().is_some_and(|count| count <= max);
        ensure!(
            fits,
            Value,
            "count `{}` must be a whole number from 0 to {max}, not {}",
            self.name,
            value.describe()
        );
        Ok(())
    }
}

impl Graph {
    /// A named value that can be bound to many nodes, whole or within a struct, and set between runs.
    pub fn parameter(&mut self, name: &str, initial: impl Into<Value>) -> Parameter {
        let (data, written) = (self.edit(), initial.into());
        let initial = data.with_sizes(&written);
        let key = (data.parameters).insert(ParameterDef::new(name, initial, Role::Free));
        if data.follows_sizes(&written) {
            data.add_derivation(Derivation::Initial(key, written));
        }
        data.parameter(key)
    }

    /// A thread, workgroup or repeat count that can be set between runs, from 0 up to `max`.
    pub fn count(&mut self, name: &str, initial: u32, max: u32) -> Result<Count> {
        let def = ParameterDef {
            max: Some(max),
            ..ParameterDef::new(name, initial.into(), Role::Free)
        };
        def.check(&def.initial)?;
        let key = self.edit().parameters.insert(def);
        Ok(Count(self.data.parameter(key)))
    }

    /// A value that is the number of each run of an executable, from 0. Formulas call it `@run`.
    pub fn run_number(&mut self) -> Parameter {
        let key = self.edit().run_parameter();
        self.data.parameter(key)
    }

    /// A value that is the number of a loop's turn, from 0. Give it to the loop with [`Op::index`](super::Op::index),
    /// and bind it in the loop's body as a `u32`, an `i32` or an `f32`.
    pub fn loop_index(&mut self, name: &str) -> Parameter {
        let def = ParameterDef::new(name, 0.into(), Role::Index);
        let key = self.edit().parameters.insert(def);
        self.data.parameter(key)
    }
}

impl GraphData {
    /// The handle of one of this graph's parameters.
    pub fn parameter(&self, key: ParameterKey) -> Parameter {
        Parameter {
            graph: self.id,
            key,
        }
    }

    /// Checks that a handle is this graph's.
    pub fn parameter_key(&self, parameter: Parameter) -> Result<ParameterKey> {
        self.owns(
            "parameter",
            parameter.graph,
            self.parameters.contains_key(parameter.key),
        )?;
        Ok(parameter.key)
    }

    /// Checks that a handle is this graph's, and that the host can set it.
    pub fn settable(&self, parameter: Parameter) -> Result<ParameterKey> {
        let key = self.parameter_key(parameter)?;
        let ParameterDef { name, role, .. } = &self.parameters[key];
        ensure!(
            *role == Role::Free,
            Usage,
            "`{name}` cannot be set, as it is {}",
            match role {
                Role::Run => "the number of the run",
                Role::Index => "the index of a loop",
                _ => "worked out by a formula",
            }
        );
        Ok(key)
    }

    pub(super) fn run_parameter(&mut self) -> ParameterKey {
        let def = || ParameterDef::new(RUN_NUMBER, 0.into(), Role::Run);
        *(self.run_number).get_or_insert_with(|| self.parameters.insert(def()))
    }

    /// The value of a parameter that follows sizes alone.
    pub(super) fn fixed(&self, parameter: Parameter) -> Option<&Value> {
        let def = self.parameters.get(parameter.key)?;
        (parameter.graph == self.id && def.role == Role::Fixed).then_some(&def.initial)
    }

    pub(crate) fn follows_sizes(&self, value: &Value) -> bool {
        value.holds(&|parameter| self.fixed(parameter).is_some())
    }

    /// `value`, with a number in place of each parameter that follows sizes alone.
    pub(crate) fn with_sizes(&self, value: &Value) -> Value {
        match value {
            Value::Parameter(parameter) => self.fixed(*parameter).unwrap_or(value).clone(),
            Value::List(items) => Value::List(items.iter().map(|it| self.with_sizes(it)).collect()),
            Value::Fields(fields) => Value::fields(
                (fields.iter()).map(|(name, it)| (name.as_str(), self.with_sizes(it))),
            ),
            Value::Integer(_) | Value::Float(_) => value.clone(),
        }
    }
}
