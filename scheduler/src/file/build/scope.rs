//! What names mean at one place in a file, and evaluating what is written there.

use foldhash::HashMap;

use super::view::View;
use crate::error::unknown_name;
use crate::file::document::{Document, Expression};
use crate::file::expression::{Reference, evaluate, split_range, whole};
use crate::file::loader::ParsedFile;
use crate::file::syntax::{Content, Fault, Item, Name, Offset};
use crate::{Binding, Count, Error, Extent, Kernel, Region, Result, Sampler, Value, error};

/// What a name stands for.
#[derive(Clone)]
pub(super) enum Symbol {
    Number(f64),
    Value(Value),
    /// A count, with its greatest value.
    Count(Count, u32),
    Sampler(Sampler),
    View(View),
}

impl From<Symbol> for Binding {
    fn from(symbol: Symbol) -> Self {
        match symbol {
            Symbol::Number(number) => number.into(),
            Symbol::Value(value) => value.into(),
            Symbol::Count(count, _) => count.into(),
            Symbol::Sampler(sampler) => sampler.into(),
            Symbol::View(view) => view.region().into(),
        }
    }
}

/// The names of a file, of one instance of a subgraph, or of one turn of a `for`.
pub(super) struct Scope<'a, 'outer> {
    pub source: &'a ParsedFile,
    pub document: &'a Document,
    pub outer: Option<&'outer Scope<'a, 'outer>>,
    pub symbols: HashMap<&'a str, Symbol>,
    pub kernels: HashMap<&'a str, Kernel>,
}

/// The value of an item that has no strings in it.
pub(in crate::file) fn literal(item: &Item) -> Option<Value> {
    convert(item, &|_, _| Err(())).ok()
}

fn convert<E>(item: &Item, text: &dyn Fn(Offset, &str) -> Result<Value, E>) -> Result<Value, E> {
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

    /// Whether this scope only adds the variable of a `for` to the one around it.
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

    fn look_up(
        &self,
        Reference {
            name,
            property,
            axis,
        }: Reference,
    ) -> Result<f64, String> {
        match (self.find(name).ok_or_else(|| self.missing(name))?, property) {
            (&Symbol::Number(number), None) => Ok(number),
            (&Symbol::Count(_, max), Some("max")) => Ok(max.into()),
            (Symbol::View(view), Some(property)) => view
                .property(property, axis)
                .map(|value| value as f64)
                .map_err(|cause| format!("`{name}`: {cause}")),
            (Symbol::View(_), None) => Err(format!(
                "`{name}` is a resource, not a number; its length is `{name}.len`"
            )),
            (Symbol::Count(..), _) => Err(format!(
                "the count `{name}` can change between runs; only `{name}.max` is fixed"
            )),
            (Symbol::Value(Value::Parameter(_)), _) => Err(format!(
                "the parameter `{name}` can change between runs, and a constant is needed here"
            )),
            (_, Some(property)) => Err(format!("`{name}` has no `{property}`")),
            (_, None) => Err(format!("`{name}` is not a number")),
        }
    }

    /// Evaluates an expression. An error is only its message.
    pub fn evaluate(&self, text: &str) -> Result<f64, String> {
        match self.find(text) {
            Some(_) => self.look_up(Reference {
                name: text,
                property: None,
                axis: None,
            }),
            None => evaluate(text, &|reference| self.look_up(reference)),
        }
    }

    pub fn number(&self, expression: &Expression) -> Result<f64> {
        match expression {
            Expression::Number(_, number) => Ok(*number),
            Expression::Text(at, text) => {
                self.evaluate(text).map_err(|cause| self.fault(*at, cause))
            }
        }
    }

    pub fn whole<T: TryFrom<u64>>(&self, expression: &Expression) -> Result<T> {
        self.whole_at(expression.at(), self.number(expression)?)
    }

    pub fn whole_at<T: TryFrom<u64>>(&self, at: Offset, number: f64) -> Result<T> {
        let whole = whole(number).map_err(|cause| self.fault(at, cause))?;
        T::try_from(whole).map_err(|_| {
            self.fault(
                at,
                format!("{whole} does not fit in {} bits", 8 * size_of::<T>()),
            )
        })
    }

    /// A number of threads, workgroups or iterations.
    pub fn extent(&self, expression: &Expression) -> Result<Extent> {
        if let Expression::Text(_, name) = expression
            && let Some(&Symbol::Count(count, _)) = self.find(name)
        {
            return Ok(count.into());
        }
        self.whole::<u32>(expression).map(Extent::from)
    }

    pub fn value(&self, item: &Item) -> Result<Value> {
        convert(item, &|at, text| match self.find(text) {
            Some(Symbol::Value(value)) => Ok(value.clone()),
            Some(&Symbol::Count(count, _)) => Ok(count.into()),
            _ => self
                .evaluate(text)
                .map(Value::from)
                .map_err(|cause| self.fault(at, cause)),
        })
    }

    /// What an entry of `bind` stands for.
    pub fn symbol(&self, item: &Item) -> Result<Symbol> {
        match item.content {
            Content::Text(ref text) => self.named(text).map_err(|cause| self.fault(item.at, cause)),
            Content::Integer(number) if number.unsigned_abs() <= 1 << 53 => {
                Ok(Symbol::Number(number as f64))
            }
            Content::Float(number) => Ok(Symbol::Number(number)),
            _ => self.value(item).map(Symbol::Value),
        }
    }

    pub fn region(&self, name: &Name) -> Result<Region> {
        match self
            .named(&name.text)
            .map_err(|cause| self.fault(name.at, cause))?
        {
            Symbol::View(view) => Ok(view.region()),
            _ => Err(self.locate(
                name.at,
                error!(Binding, "`{}` is not a buffer or texture", name.text),
            )),
        }
    }

    /// A name, a range of a resource, or an expression.
    pub fn named(&self, text: &str) -> Result<Symbol, String> {
        if let Some(symbol) = self.find(text).or_else(|| self.find(text.trim())) {
            return Ok(symbol.clone());
        }
        let (name, range) = text
            .strip_suffix(']')
            .and_then(|rest| rest.split_once('['))
            .unzip();
        let name = name.unwrap_or(text).trim();
        if let (Some(Symbol::View(view)), Some(range)) = (self.find(name), range) {
            let index = |text: &str| whole(self.evaluate(text)?);
            let bound = |text: &str| (!text.is_empty()).then(|| index(text)).transpose();
            let (start, end) = match split_range(range) {
                Some((start, end)) => (bound(start)?.unwrap_or(0), bound(end)?),
                None => index(range).map(|index| (index, Some(index + 1)))?,
            };
            return view.slice(name, start, end).map(Symbol::View);
        }
        let is_arithmetic = self.find(name).is_some()
            || name.contains(['.', '(', '+', '*', '%', '<', '>'])
            || name.contains(" /")
            || name.contains(" -");
        self.evaluate(text).map(Symbol::Number).map_err(|cause| {
            if is_arithmetic {
                cause
            } else {
                self.missing(name)
            }
        })
    }
}
