//! Values, counts and sizes that follow from formulas, and conditions that must keep holding.

use std::sync::Arc;

use super::{
    Count, Graph, GraphData, Parameter, ParameterDef, ParameterKey, Resource, ResourceKey, Role,
    Value,
    formula::{self, Dimension, Formula, Outcome, Selector, Term, Variability, whole},
    instance::Instance,
    parameter::RUN_NUMBER,
};
use crate::{Result, ensure, error, error::unknown_name};

/// Something that is worked out again after a resize. A graph lists them in order, each after all that it uses.
#[derive(Clone, Debug)]
pub(crate) enum Derivation {
    Parameter(ParameterKey, Formula),
    /// A free parameter's initial value, which holds fixed ones.
    Initial(ParameterKey, Value),
    /// A free count's greatest value, and the initial value that it has where that allows.
    #[cfg_attr(not(feature = "files"), expect(dead_code))]
    Max(ParameterKey, Formula, u32),
    /// A formula for each of a resource's axes.
    Size(ResourceKey, Vec<Formula>),
    /// The first resource has the size of the second.
    Twin(ResourceKey, ResourceKey),
    /// A condition, and what to say if it is 0.
    Assertion(Formula, Arc<str>),
    Instance(Arc<Instance>),
}

impl Graph {
    /// A value that is worked out from a formula, and again whenever something that it names is set or resized.
    ///
    /// A formula is written as in a graph file, over the names of this graph's parameters, counts and resources.
    ///
    /// ```
    /// let mut graph = kernelgraph::Graph::new();
    /// graph.buffer::<f32>("samples", 1000);
    /// graph.parameter("seconds", 2.0);
    /// let step = graph.derived("seconds / samples.len")?;
    /// # Ok::<(), kernelgraph::Error>(())
    /// ```
    pub fn derived(&mut self, formula: &str) -> Result<Parameter> {
        let parsed = self.parse(formula)?;
        let key = self.edit().derive(formula, parsed, false)?;
        Ok(self.data.parameter(key))
    }

    /// A thread, workgroup or repeat count that is [derived](Self::derived) from counts and sizes: `ceil(n / 64)`.
    pub fn derived_count(&mut self, formula: &str) -> Result<Count> {
        let parsed = self.parse(formula)?;
        let key = self.edit().derive(formula, parsed, true)?;
        Ok(Count(self.data.parameter(key)))
    }

    /// Fails with `message` unless a [formula](Self::derived) holds. So does any later resize or `set` that breaks it.
    pub fn require(&mut self, condition: &str, message: &str) -> Result<()> {
        let parsed = self.parse(condition)?;
        self.edit().assert(parsed, message)
    }

    /// Makes a resource's size follow other sizes, with a [formula](Self::derived) for each of the axes that
    /// [`resize`](Self::resize) takes. They must give the size that it has now.
    ///
    /// Call this before any formula names the resource.
    pub fn follow(&mut self, resource: impl Into<Resource>, size: &[&str]) -> Result<()> {
        let key = self.data.resource_key(resource.into())?;
        let formulas = size.iter().map(|axis| self.data.parse(axis));
        let formulas = formulas.collect::<Result<Vec<_>>>()?;
        let (data, def) = (self.data(), &self.data.resources[key]);
        let is_own = |term: &Term| matches!(*term, Term::Size(other, _) if other == key);
        ensure!(
            !data.in_formulas.contains(&key)
                && !formulas.iter().flat_map(Formula::terms).any(is_own),
            Usage,
            "`{}` cannot start to follow other sizes, as a formula names it or it follows one already",
            def.name
        );
        let axes = data
            .axes_from(&formulas)
            .map_err(|it| it.context(format_args!("`{}`", def.name)))?;
        ensure!(
            def.resized(&axes)?.has_size_of(def),
            Value,
            "`{}` has the size {:?}, and its formulas give {axes:?}",
            def.name,
            def.axes()
        );
        self.edit().add_derivation(Derivation::Size(key, formulas));
        Ok(())
    }

    fn parse(&mut self, text: &str) -> Result<Formula> {
        if text.contains(RUN_NUMBER) {
            self.run_number();
        }
        self.data.parse(text)
    }
}

impl GraphData {
    pub(super) fn parse(&self, text: &str) -> Result<Formula> {
        formula::parse(text, &|name, path| self.look_up(name, path))
            .map_err(|cause| error!(Value, "`{text}`: {cause}"))
    }

    fn look_up(&self, name: &str, path: &[Selector]) -> Outcome<Formula> {
        let property = match path {
            [Selector::Member(property)] => property.as_str(),
            _ => "",
        };
        let parameters = self.parameters.iter().filter(|it| it.1.name == name);
        let parameters = parameters.map(|(key, def)| match (def.max, property) {
            (Some(_), "max") => Ok(Term::Max(key)),
            _ => Ok(Term::Parameter(key, path.into())),
        });
        let resources = self.resources.iter().filter(|it| it.1.name == name);
        let resources = resources.map(|(key, def)| match (def.texture(), property) {
            (None, "len") | (Some(_), "mips") => Ok(Term::Size(key, Dimension::Len)),
            (Some(_), "width") => Ok(Term::Size(key, Dimension::Axis(0))),
            (Some(_), "height") => Ok(Term::Size(key, Dimension::Axis(1))),
            (Some(_), "depth" | "layers") => Ok(Term::Size(key, Dimension::Axis(2))),
            (None, _) => Err(format!(
                "`{name}` is a buffer, whose length is `{name}.len`"
            )),
            (Some(_), _) => Err(format!(
                "`{name}` is a texture, which has `width`, `height`, `depth`, `layers` and `mips`"
            )),
        });
        let mut found = parameters.chain(resources);
        match (found.next(), found.next()) {
            (Some(term), None) => term.map(Formula::from),
            (Some(_), Some(_)) => Err(format!("several things are called `{name}`")),
            (None, _) => {
                let parameters = self.parameters.values().map(|it| it.name.as_str());
                let resources = self.resources.values().map(|it| it.name.as_str());
                Err(unknown_name("name", name, parameters.chain(resources)).to_string())
            }
        }
    }

    pub(crate) fn add_derivation(&mut self, derivation: Derivation) {
        let (formulas, resources) = match &derivation {
            Derivation::Parameter(_, formula)
            | Derivation::Max(_, formula, _)
            | Derivation::Assertion(formula, _) => (std::slice::from_ref(formula), None),
            Derivation::Size(key, formulas) => (&formulas[..], Some([*key; 2])),
            Derivation::Twin(twin, original) => (&[][..], Some([*twin, *original])),
            Derivation::Initial(..) | Derivation::Instance(_) => (&[][..], None),
        };
        for term in formulas.iter().flat_map(Formula::terms) {
            if let Term::Size(key, _) = *term {
                self.in_formulas.insert(key);
            }
        }
        self.in_formulas.extend(resources.into_iter().flatten());
        self.derivations.push(derivation);
    }

    /// Adds a parameter that follows a formula.
    pub(crate) fn derive(
        &mut self,
        name: &str,
        formula: Formula,
        is_count: bool,
    ) -> Result<ParameterKey> {
        let def = self.derived_def(name, &formula, is_count)?;
        let key = self.parameters.insert(def);
        self.add_derivation(Derivation::Parameter(key, formula));
        Ok(key)
    }

    pub(super) fn derived_def(
        &self,
        name: &str,
        formula: &Formula,
        is_count: bool,
    ) -> Result<ParameterDef> {
        self.check_known_to_host(formula)?;
        let initial =
            (self.evaluate(formula)).map_err(|cause| error!(Value, "`{name}`: {cause}"))?;
        if is_count {
            whole(initial).map_err(|cause| error!(Value, "`{name}`: {cause}"))?;
        }
        if self.variability(formula) < Variability::BetweenRuns {
            return Ok(ParameterDef::new(name, initial.into(), Role::Fixed));
        }
        let bounds = self.bounds(formula);
        let mut def = ParameterDef::new(name, initial.into(), Role::Derived(bounds.ok()));
        if is_count {
            let bounds = bounds.map_err(|key| {
                error!(
                    Value,
                    "a grid, a repeat or a number of items can follow counts only, and `{}` is a parameter, which has no greatest value",
                    self.parameters[key].name
                )
            })?;
            def.max = Some(bounds.greatest.max(initial) as u32);
            def.check(&def.initial)?;
        }
        Ok(def)
    }

    /// The host works formulas out, and only the device knows a loop's index.
    fn check_known_to_host(&self, formula: &Formula) -> Result<()> {
        let mut named = formula.parameters().map(|key| &self.parameters[key]);
        match named.find(|def| def.role == Role::Index) {
            Some(index) => Err(error!(
                Value,
                "the loop index `{}` can only be bound as it is; compute with it in the shader",
                index.name
            )),
            None => Ok(()),
        }
    }

    /// Checks a condition, and keeps it if it can change.
    pub(crate) fn assert(&mut self, condition: Formula, message: &str) -> Result<()> {
        self.check_known_to_host(&condition)?;
        check_assertion(self.evaluate(&condition), message)?;
        if condition.as_number().is_none() {
            self.add_derivation(Derivation::Assertion(condition, message.into()));
        }
        Ok(())
    }

    /// The value of a formula that must not change between runs.
    pub(crate) fn evaluate_fixed(&self, formula: &Formula) -> Outcome {
        let mut named = formula.parameters().map(|key| &self.parameters[key]);
        match named.find(|def| def.role != Role::Fixed) {
            Some(ParameterDef {
                name,
                max: Some(_),
                role: Role::Free,
                ..
            }) => Err(format!(
                "the count `{name}` can change between runs; only `{name}.max` is fixed"
            )),
            Some(ParameterDef { name, .. }) => Err(format!(
                "`{name}` can change between runs, and a constant is needed here"
            )),
            None => self.evaluate(formula),
        }
    }

    pub(super) fn axes_from(&self, formulas: &[Formula]) -> Result<Vec<u64>> {
        let axes = formulas
            .iter()
            .map(|it| self.evaluate_fixed(it).and_then(whole));
        axes.collect::<Outcome<_>>()
            .map_err(|cause| error!(Value, "{cause}"))
    }
}

pub(super) fn check_assertion(condition: Outcome, message: &str) -> Result<()> {
    match condition {
        Ok(0.0) => Err(error!(Value, "{message}")),
        Ok(_) => Ok(()),
        Err(cause) => Err(error!(Value, "{message}: {cause}")),
    }
}
