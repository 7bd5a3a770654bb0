//! What a graph's parameters are between runs, with the derived ones kept up to date.

use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::{
    Derivation, GraphData, ParameterKey, Role, Value, derived::check_assertion,
    formula::Variability,
};
use crate::{Result, error};

/// New values for some parameters.
pub type Assignments = SmallVec<[(ParameterKey, Value); 1]>;

/// The values that one graph's parameters have now.
#[derive(Clone, Debug)]
pub struct ParameterValues {
    /// Those that have been given another value than their initial one.
    assigned: SecondaryMap<ParameterKey, Value>,
    /// The places of the derivations that depend on such values.
    pub(crate) dependent: Vec<usize>,
}

impl ParameterValues {
    /// Each parameter has its initial value.
    pub fn new(graph: &GraphData) -> Self {
        let depends = |&at: &usize| match &graph.derivations[at] {
            Derivation::Parameter(_, formula) | Derivation::Assertion(formula, _) => {
                graph.variability(formula) == Variability::BetweenRuns
            }
            _ => false,
        };
        Self {
            assigned: SecondaryMap::new(),
            dependent: (0..graph.derivations.len()).filter(depends).collect(),
        }
    }

    /// One parameter's value.
    pub fn get<'a>(&'a self, graph: &'a GraphData, key: ParameterKey) -> &'a Value {
        (self.assigned.get(key)).unwrap_or_else(|| &graph.parameters[key].initial)
    }

    /// The values that the host has set.
    pub fn free(&self, graph: &GraphData) -> Assignments {
        let assigned = self
            .assigned
            .iter()
            .map(|(key, value)| (key, value.clone()));
        assigned
            .filter(|it| graph.parameters[it.0].role == Role::Free)
            .collect()
    }

    /// Checks new values, and adds those that follow from them. Nothing changes yet.
    pub fn consequences(&self, graph: &GraphData, mut new: Assignments) -> Result<Assignments> {
        (new.iter()).try_for_each(|(key, value)| graph.parameters[*key].check(value))?;
        if self.dependent.is_empty() {
            return Ok(new);
        }
        let mut places = foldhash::HashMap::from_iter(new.iter().map(|it| it.0).zip(0..));
        for derivation in self.dependent.iter().map(|&at| &graph.derivations[at]) {
            let (Derivation::Parameter(_, formula) | Derivation::Assertion(formula, _)) =
                derivation
            else {
                unreachable!("no other kind depends on a parameter")
            };
            if !formula.parameters().any(|key| places.contains_key(&key)) {
                continue;
            }
            let result = graph.evaluate_with(formula, |key| match places.get(&key) {
                Some(&place) => &new[place as usize].1,
                None => self.get(graph, key),
            });
            match *derivation {
                Derivation::Parameter(key, _) => {
                    let def = &graph.parameters[key];
                    let value = result.map_err(|cause| error!(Value, "`{}`: {cause}", def.name))?;
                    def.check(&value.into())?;
                    places.insert(key, new.len() as u32);
                    new.push((key, value.into()));
                }
                Derivation::Assertion(_, ref message) => check_assertion(result, message)?,
                _ => {}
            }
        }
        Ok(new)
    }

    /// Takes a value that needs no check, or that [`consequences`](Self::consequences) gave.
    pub fn assign(&mut self, key: ParameterKey, value: Value) {
        self.assigned.insert(key, value);
    }
}
