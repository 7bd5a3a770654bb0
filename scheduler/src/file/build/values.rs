//! Turns what is written into the graph's numbers, values and ranges, so that they keep following what they name.

use foldhash::{HashMap, HashSet};

use super::{Builder, Scope, Symbol, view::View};
use crate::file::document::Expression;
use crate::file::syntax::{Content, Item, Name, Offset};
use crate::graph::formula::{Formula, Operator, Term, whole};
use crate::graph::{Edge, ParameterKey, Role};
use crate::{Binding, Count, Extent, Region, Result, Value, error};

/// What has been added to the graph for each formula, so that nodes share it.
#[derive(Default)]
pub(super) struct Formulas {
    /// The flag says whether it is a count.
    derived: HashMap<(Formula, bool), ParameterKey>,
    pinned: HashSet<Formula>,
}

/// The value of an item that has no strings in it.
pub(in crate::file) fn literal(item: &Item) -> Option<Value> {
    convert(item, &mut |_, _| Err(())).ok()
}

/// The value of an item, given that of each string in it.
pub(super) fn convert<E>(
    item: &Item,
    text: &mut dyn FnMut(Offset, &str) -> Result<Value, E>,
) -> Result<Value, E> {
    Ok(match &item.content {
        Content::Bool(value) => (*value).into(),
        Content::Integer(value) => (*value).into(),
        Content::Float(value) => (*value).into(),
        Content::Text(string) => text(item.at, string)?,
        Content::List(items) => Value::List(
            items
                .iter()
                .map(|item| convert(item, text))
                .collect::<Result<_, E>>()?,
        ),
        Content::Table(entries) => {
            let fields = entries
                .iter()
                .map(|(key, item)| Ok((key.text.to_string(), convert(item, text)?)));
            Value::Fields(fields.collect::<Result<_, E>>()?)
        }
    })
}

impl Builder<'_, '_> {
    /// A number that shapes the graph itself. If it names a size, a resize that would change it is refused.
    pub(super) fn fixed(&mut self, scope: &Scope, expression: &Expression) -> Result<f64> {
        self.pin(scope, expression, scope.formula(expression)?)
    }

    pub(super) fn pin(
        &mut self,
        scope: &Scope,
        written: &Expression,
        formula: Formula,
    ) -> Result<f64> {
        let number = self.file.graph.data().evaluate_fixed(&formula);
        let number = number.map_err(|cause| scope.fault(written.at(), cause))?;
        if formula.as_number().is_none()
            && !number.is_nan()
            && self.formulas.pinned.insert(formula.clone())
        {
            let message = format!(
                "`{}` must stay {number}, as {} uses it where it cannot change after loading",
                written.text(),
                scope.source.text.path.display()
            );
            let stays = Formula::apply(Operator::Equal, [formula, number.into()]);
            self.file.graph.edit().assert(stays, &message)?;
        }
        Ok(number)
    }

    pub(super) fn whole<T: TryFrom<u64>>(
        &mut self,
        scope: &Scope,
        expression: &Expression,
    ) -> Result<T> {
        whole_at(scope, expression.at(), self.fixed(scope, expression)?)
    }

    /// A formula for a size, with the value that it has now.
    pub(super) fn size<T: TryFrom<u64>>(
        &self,
        scope: &Scope,
        expression: &Expression,
    ) -> Result<(Formula, T)> {
        let formula = scope.formula(expression)?;
        let now = self.file.graph.data().evaluate_fixed(&formula);
        let now = now.map_err(|cause| scope.fault(expression.at(), cause))?;
        Ok((formula, whole_at(scope, expression.at(), now)?))
    }

    fn derived(&mut self, name: &str, formula: Formula, is_count: bool) -> Result<ParameterKey> {
        let key = (formula, is_count);
        if let Some(&known) = self.formulas.derived.get(&key) {
            return Ok(known);
        }
        let derived = self
            .file
            .graph
            .edit()
            .derive(name, key.0.clone(), is_count)?;
        self.formulas.derived.insert(key, derived);
        Ok(derived)
    }

    /// The same formula as one term, so that those which are made from it stay short.
    pub(super) fn shortened(&mut self, name: &str, formula: Formula) -> Result<Formula> {
        match formula.terms() {
            [_] => self
                .file
                .graph
                .data()
                .evaluate(&formula)
                .map(|_| formula)
                .map_err(|it| error!(Value, "{it}")),
            _ => {
                let is_float = formula.is_float;
                Ok(Formula::from(self.derived(name, formula, false)?).with_float(is_float))
            }
        }
    }

    pub(super) fn value_of(&mut self, name: &str, formula: Formula) -> Result<Value> {
        let key = match formula.terms() {
            &[Term::Number(bits)] => return Ok(f64::from_bits(bits).into()),
            [Term::Parameter(key, path)] if path.is_empty() => *key,
            _ => self.derived(name, formula, false)?,
        };
        Ok(self.file.graph.data().parameter(key).into())
    }

    pub(super) fn number(&mut self, scope: &Scope, expression: &Expression) -> Result<Value> {
        (self.value_of(expression.text(), scope.formula(expression)?))
            .map_err(|it| scope.locate(expression.at(), it))
    }

    /// A number of threads, workgroups or iterations.
    pub(super) fn extent(&mut self, scope: &Scope, expression: &Expression) -> Result<Extent> {
        let (formula, graph) = (scope.formula(expression)?, self.file.graph.data());
        let is_count = |key: ParameterKey| {
            graph.parameters[key].role == Role::Free && graph.parameters[key].max.is_some()
        };
        let key = match formula.terms() {
            &[Term::Number(bits)] => {
                return whole_at::<u32>(scope, expression.at(), f64::from_bits(bits))
                    .map(Extent::from);
            }
            [Term::Parameter(key, path)] if path.is_empty() && is_count(*key) => *key,
            _ => (self.derived(expression.text(), formula, true))
                .map_err(|it| scope.locate(expression.at(), it))?,
        };
        Ok(Count(self.file.graph.data().parameter(key)).into())
    }

    pub(super) fn value(&mut self, scope: &Scope, item: &Item) -> Result<Value> {
        convert(item, &mut |at, text| {
            let value = match scope.named(self.file.graph.data(), text) {
                Ok(Symbol::Value(value)) => return Ok(value),
                Ok(Symbol::Number(formula)) => formula,
                _ => scope.parse(text).map_err(|cause| scope.fault(at, cause))?,
            };
            self.value_of(text, value)
                .map_err(|error| scope.locate(at, error))
        })
    }

    /// What an entry of `bind`, or a constant, stands for. Messages call a formula `name`, if it is given.
    pub(super) fn symbol(
        &mut self,
        scope: &Scope,
        item: &Item,
        name: Option<&str>,
    ) -> Result<Symbol> {
        match item.content {
            Content::Text(ref text) => {
                let symbol = scope
                    .named(self.file.graph.data(), text)
                    .map_err(|cause| scope.fault(item.at, cause))?;
                self.shortened_symbol(name.unwrap_or(text), symbol)
                    .map_err(|error| scope.locate(item.at, error))
            }
            Content::Integer(number) if number.unsigned_abs() <= 1 << 53 => {
                Ok(Symbol::Number((number as f64).into()))
            }
            Content::Float(number) => Ok(Symbol::Number(Formula::from(number).with_float(true))),
            _ => self.value(scope, item).map(Symbol::Value),
        }
    }

    fn shortened_symbol(&mut self, name: &str, mut symbol: Symbol) -> Result<Symbol> {
        let formulas = match &mut symbol {
            Symbol::Number(formula) => [Some(formula), None],
            Symbol::View(view) => [Some(&mut view.start), view.end.as_mut()],
            _ => [None, None],
        };
        for formula in formulas.into_iter().flatten() {
            *formula = self.shortened(name, formula.clone())?;
        }
        Ok(symbol)
    }

    pub(super) fn binding(&mut self, scope: &Scope, item: &Item) -> Result<Binding> {
        let text = if let Content::Text(text) = &item.content {
            text.as_str()
        } else {
            ""
        };
        Ok(match self.symbol(scope, item, None)? {
            Symbol::Number(formula) => self.value_of(text, formula)?.into(),
            Symbol::Value(value) => value.into(),
            Symbol::Count(count) => self.file.graph.data().parameter(count).into(),
            Symbol::Sampler(sampler) => sampler.into(),
            Symbol::View(view) => self.region_of(text, view)?.into(),
        })
    }

    pub(super) fn region(&mut self, scope: &Scope, name: &Name) -> Result<Region> {
        let symbol = scope.named(self.file.graph.data(), &name.text);
        match symbol.map_err(|cause| scope.fault(name.at, cause))? {
            Symbol::View(view) => self.region_of(&name.text, view),
            _ => Err(scope.locate(
                name.at,
                error!(Binding, "`{}` is not a buffer or texture", name.text),
            )),
        }
    }

    fn region_of(
        &mut self,
        name: &str,
        View {
            resource,
            start,
            end,
            ..
        }: View,
    ) -> Result<Region> {
        let def = &self.file.graph.data().resources[resource.key];
        let unit = def.texture().map_or(def.element_size(), |_| 1);
        let mut edge = |formula: Formula| match formula.as_number() {
            Some(place) => Ok(Edge::At(place as u64 * unit)),
            None => self
                .derived(name, formula, false)
                .map(|key| Edge::Follows(key, unit as u32)),
        };
        Ok(Region {
            resource,
            start: edge(start)?,
            end: end.map_or(Ok(Edge::End), edge)?,
        })
    }
}

pub(super) fn whole_at<T: TryFrom<u64>>(scope: &Scope, at: Offset, number: f64) -> Result<T> {
    let whole = whole(number).map_err(|cause| scope.fault(at, cause))?;
    T::try_from(whole).map_err(|_| {
        scope.fault(
            at,
            format!("{whole} does not fit in {} bits", 8 * size_of::<T>()),
        )
    })
}
