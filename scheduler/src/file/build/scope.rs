//! What names mean at one place in a file, and the formulas that they make.

use foldhash::HashMap;

use super::{kernels::DeclaredKernel, view::View};
use crate::error::unknown_name;
use crate::file::document::{Document, Expression};
use crate::file::loader::ParsedFile;
use crate::file::syntax::{Fault, Offset, split_range};
use crate::graph::formula::{self, Formula, Operator, Outcome, Selector, Term};
use crate::graph::{GraphData, ParameterKey};
use crate::{Error, Result, Sampler, Value};

/// What a name stands for.
#[derive(Clone)]
pub(super) enum Symbol {
    Number(Formula),
    /// A parameter, or a table or an array.
    Value(Value),
    Count(ParameterKey),
    Sampler(Sampler),
    View(View),
}

/// The names of a file, of one instance of a subgraph, of one turn of a `for`, or of a loop with an index.
pub(super) struct Scope<'a, 'outer> {
    pub source: &'a ParsedFile,
    pub document: &'a Document,
    pub outer: Option<&'outer Scope<'a, 'outer>>,
    pub symbols: HashMap<&'a str, Symbol>,
    pub kernels: HashMap<&'a str, DeclaredKernel>,
}

impl<'a, 'outer> Scope<'a, 'outer> {
    pub fn new(
        source: &'a ParsedFile,
        document: &'a Document,
        outer: Option<&'outer Self>,
    ) -> Self {
        Self {
            source,
            document,
            outer,
            symbols: HashMap::default(),
            kernels: HashMap::default(),
        }
    }

    /// This scope, then those around it.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    /// Whether this scope only adds the variable of a `for` or a loop's index to the one around it.
    pub fn is_for(&self) -> bool {
        self.outer
            .is_some_and(|outer| std::ptr::eq(outer.document, self.document))
    }

    pub fn locate(&self, at: Offset, error: Error) -> Error {
        self.source.text.locate(at, error)
    }

    pub fn fault(&self, at: Offset, message: impl ToString) -> Error {
        self.source.text.fault(Fault::new(at, message))
    }

    pub fn find(&self, name: &str) -> Option<&Symbol> {
        // A name that a subgraph declares hides the outer one even before it is defined.
        let declares =
            |scope: &Self| !scope.is_for() && scope.document.declarations.contains_key(name);
        self.chain()
            .find_map(|scope| match scope.symbols.get(name) {
                None if !declares(scope) => None,
                found => Some(found),
            })?
    }

    #[cold]
    fn missing(&self, name: &str) -> String {
        if self.document.declarations.contains_key(name) {
            return format!("`{name}` depends on itself");
        }
        let declared = self.document.declarations.keys().map(|name| name.as_str());
        unknown_name(
            "name",
            name,
            self.chain()
                .flat_map(|scope| scope.symbols.keys().copied())
                .chain(declared),
        )
        .to_string()
    }

    fn look_up(&self, name: &str, path: &[Selector]) -> Outcome<Formula> {
        let within = |cause| format!("`{name}`: {cause}");
        match (self.find(name).ok_or_else(|| self.missing(name))?, path) {
            (Symbol::Number(formula), []) => Ok(formula.clone()),
            (&Symbol::Count(count), []) => Ok(count.into()),
            (&Symbol::Count(count), [Selector::Member(max)]) if max == "max" => {
                Ok(Term::Max(count).into())
            }
            (Symbol::View(_), []) => Err(format!(
                "`{name}` is a resource, not a number; its length is `{name}.len`"
            )),
            (Symbol::View(view), _) => view.property(path).map_err(within),
            (Symbol::Value(value), _) => match value.select(path).map_err(within)? {
                (Value::Parameter(parameter), rest) => {
                    Ok(Term::Parameter(parameter.key, rest.into()).into())
                }
                (part, _) => Ok(Formula::from(part.to_number().map_err(within)?)
                    .with_float(matches!(part, Value::Float(_)))),
            },
            (_, [Selector::Member(property), ..]) => Err(format!("`{name}` has no `{property}`")),
            (_, [Selector::Item(_), ..]) => Err(format!("`{name}` is not an array")),
            (_, []) => Err(format!("`{name}` is not a number")),
        }
    }

    pub fn parse(&self, text: &str) -> Outcome<Formula> {
        match self.find(text) {
            Some(_) => self.look_up(text, &[]),
            None => formula::parse(text, &|name, path| self.look_up(name, path)),
        }
    }

    pub fn formula(&self, expression: &Expression) -> Result<Formula> {
        match expression {
            Expression::Number(_, number) => Ok((*number).into()),
            Expression::Text(at, text) => self.parse(text).map_err(|cause| self.fault(*at, cause)),
        }
    }

    /// A name, a range of a resource, a part of a table or an array, or an expression.
    pub fn named(&self, graph: &GraphData, text: &str) -> Outcome<Symbol> {
        if let Some(symbol) = self.find(text).or_else(|| self.find(text.trim())) {
            return Ok(symbol.clone());
        }
        let (name, range) = text
            .strip_suffix(']')
            .and_then(|rest| rest.split_once('['))
            .unzip();
        let name = name.unwrap_or(text).trim();
        if let (Some(Symbol::View(view)), Some(range)) = (self.find(name), range) {
            let bound = |text: &str| (!text.is_empty()).then(|| self.parse(text)).transpose();
            let (start, end) = match split_range(range) {
                Some((start, end)) => (bound(start)?.unwrap_or(0.0.into()), bound(end)?),
                None => {
                    let index = self.parse(range)?;
                    (
                        index.clone(),
                        Some(Formula::apply(Operator::Add, [index, 1.0.into()])),
                    )
                }
            };
            return view.slice(graph, name, start, end).map(Symbol::View);
        }
        if let Some(part) = self.part(text) {
            return Ok(Symbol::Value(part));
        }
        let is_arithmetic = self.find(name).is_some()
            || name.contains(['.', '(', '+', '*', '%', '<', '>', '=', '!', '&', '|'])
            || name.contains(" /")
            || name.contains(" -");
        let cause = |cause| {
            if is_arithmetic {
                cause
            } else {
                self.missing(name)
            }
        };
        self.parse(text).map(Symbol::Number).map_err(cause)
    }

    /// The part of a constant table or array that `text` names.
    fn part(&self, text: &str) -> Option<Value> {
        let look_up = |name: &str, path: &[Selector]| self.look_up(name, path);
        let (name, path) = formula::parse_reference(text, &look_up)?;
        let Symbol::Value(value) = self.find(name)? else {
            return None;
        };
        let (part, rest) = value.select(&path).ok()?;
        rest.is_empty().then(|| part.clone())
    }
}
