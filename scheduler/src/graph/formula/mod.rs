//! Arithmetic over sizes and parameters, kept so that it can be worked out again when they change.
//!
//! Every number is an `f64`, which holds all the integers that a size can be.

mod operator;
mod parse;
#[cfg(test)]
mod tests;

use compact_str::CompactString;
pub use operator::Bounds;
pub(crate) use operator::{Operator, whole};
pub(crate) use parse::parse;
#[cfg(feature = "files")]
pub(crate) use parse::{names, parse_reference};
use smallvec::{SmallVec, smallvec};

use super::{GraphData, ParameterKey, ResourceKey, Role, Value};
use crate::error::unknown_name;

/// A result whose error is only a message, as the caller knows the place.
pub(crate) type Outcome<T = f64> = Result<T, String>;

/// An expression in postfix order, with its constant parts folded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Formula {
    terms: SmallVec<[Term; 1]>,
    /// Whether a number that was written as a float goes into it unrounded. Only text that is made of it can tell.
    pub is_float: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// The bits of an `f64`.
    Number(u64),
    /// A parameter, or a number within one.
    Parameter(ParameterKey, Box<[Selector]>),
    /// A count's greatest value.
    Max(ParameterKey),
    Size(ResourceKey, Dimension),
    Apply(Operator),
}

/// What follows a name: `.width` or `[2]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Selector {
    Member(CompactString),
    Item(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dimension {
    /// One of a resource's [axes](super::ResourceDef::axes).
    Axis(usize),
    /// All of a buffer's elements, or a texture's mip levels.
    Len,
}

/// When a formula's value can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variability {
    Never,
    OnResize,
    BetweenRuns,
}

impl From<f64> for Formula {
    fn from(number: f64) -> Self {
        Term::Number(number.to_bits()).into()
    }
}

impl From<Term> for Formula {
    fn from(term: Term) -> Self {
        Self {
            terms: smallvec![term],
            is_float: false,
        }
    }
}

impl From<ParameterKey> for Formula {
    fn from(parameter: ParameterKey) -> Self {
        Term::Parameter(parameter, Box::default()).into()
    }
}

impl Formula {
    /// An operation that fails is not folded, as it may be in the branch that a `select` does not take.
    pub fn apply(operator: Operator, operands: impl IntoIterator<Item = Self>) -> Self {
        let operands = SmallVec::<[Self; 3]>::from_iter(operands);
        let is_float = operator.keeps_floats() && operands.iter().any(|it| it.is_float);
        let numbers = operands.iter().map(|it| it.as_number().map(Ok));
        let numbers: Option<SmallVec<[Outcome; 3]>> = numbers.collect();
        if let Some(Ok(number)) = numbers.map(|numbers| operator.apply(&numbers)) {
            return Self::from(number).with_float(is_float);
        }
        let mut operands = operands.into_iter();
        let mut formula = operands.next().expect("every operator has an operand");
        formula.terms.extend(operands.flat_map(|it| it.terms));
        formula.terms.push(Term::Apply(operator));
        formula.with_float(is_float)
    }

    pub fn with_float(self, is_float: bool) -> Self {
        Self { is_float, ..self }
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn as_number(&self) -> Option<f64> {
        match self.terms[..] {
            [Term::Number(bits)] => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn parameters(&self) -> impl Iterator<Item = ParameterKey> {
        self.terms.iter().filter_map(|term| match *term {
            Term::Parameter(key, _) => Some(key),
            _ => None,
        })
    }

    /// Works the formula out over any kind of value.
    pub fn fold<T>(
        &self,
        mut leaf: impl FnMut(&Term) -> T,
        apply: impl Fn(Operator, SmallVec<[T; 3]>) -> T,
    ) -> T {
        let mut stack = SmallVec::<[T; 4]>::new();
        for term in &self.terms {
            let value = match *term {
                Term::Apply(operator) => {
                    let first = stack.len() - operator.arity();
                    apply(operator, stack.drain(first..).collect())
                }
                _ => leaf(term),
            };
            stack.push(value);
        }
        stack.pop().expect("a formula has a value")
    }
}

impl Value {
    /// The part that `path` leads to. It stops early at a parameter, and also gives the selectors that are left.
    pub(crate) fn select<'p>(&self, path: &'p [Selector]) -> Outcome<(&Self, &'p [Selector])> {
        let mut part = self;
        for (done, selector) in path.iter().enumerate() {
            part = match (part, selector) {
                (Self::Parameter(_), _) => return Ok((part, &path[done..])),
                (Self::Fields(fields), Selector::Member(name)) => {
                    let known = fields.iter().map(|field| field.0.as_str());
                    let found = fields.iter().find(|field| field.0 == *name);
                    let missing = || unknown_name("member", name, known).to_string();
                    &found.ok_or_else(missing)?.1
                }
                (Self::List(items), &Selector::Item(index)) if index < items.len() => &items[index],
                (_, Selector::Item(index)) => {
                    return Err(format!("{} has no item {index}", part.describe()));
                }
                (_, Selector::Member(name)) => {
                    return Err(format!("{} has no `{name}`", part.describe()));
                }
            };
        }
        Ok((part, &[]))
    }

    pub(crate) fn to_number(&self) -> Outcome {
        f64::try_from(self).map_err(|_| format!("{} is not a number", self.describe()))
    }
}

impl GraphData {
    /// A formula's value while each parameter has its initial value.
    pub(crate) fn evaluate(&self, formula: &Formula) -> Outcome {
        self.evaluate_with(formula, |key| &self.parameters[key].initial)
    }

    pub(crate) fn evaluate_with<'a>(
        &self,
        formula: &Formula,
        value: impl Fn(ParameterKey) -> &'a Value,
    ) -> Outcome {
        let leaf = |term: &Term| match *term {
            Term::Number(bits) => Ok(f64::from_bits(bits)),
            Term::Parameter(key, ref path) => (value(key).select(path))
                .and_then(|(part, _)| part.to_number())
                .map_err(|cause| format!("`{}`: {cause}", self.parameters[key].name)),
            Term::Max(key) => Ok(self.parameters[key].max.unwrap_or(0).into()),
            Term::Size(key, dimension) => Ok(self.resources[key].measure(dimension) as f64),
            Term::Apply(_) => unreachable!("an operator is no leaf"),
        };
        formula.fold(leaf, |operator, operands| operator.apply(&operands))
    }

    pub(crate) fn variability(&self, formula: &Formula) -> Variability {
        let of_term = |term: &Term| match *term {
            Term::Number(_) | Term::Apply(_) => Variability::Never,
            Term::Parameter(key, _) if self.parameters[key].role != Role::Fixed => {
                Variability::BetweenRuns
            }
            Term::Parameter(..) | Term::Max(_) | Term::Size(..) => Variability::OnResize,
        };
        let greatest = formula.terms.iter().map(of_term).max();
        greatest.unwrap_or(Variability::Never)
    }

    /// What a formula's values lie between, or else a parameter in it that is no count.
    pub(crate) fn bounds(&self, formula: &Formula) -> Result<Bounds, ParameterKey> {
        let leaf = |term: &Term| match *term {
            Term::Parameter(key, _) if self.parameters[key].role != Role::Fixed => {
                match (self.parameters[key].role, self.parameters[key].max) {
                    (Role::Derived(Some(bounds)), _) => Ok(bounds),
                    (_, Some(max)) => Ok(Bounds::between([0.0, max.into()])),
                    _ => Err(key),
                }
            }
            _ => Ok(Bounds::between(self.evaluate(&term.clone().into()))),
        };
        formula.fold(leaf, |operator, operands| {
            let operands: Result<Vec<_>, _> = operands.into_iter().collect();
            Ok(operator.bounds(&operands?))
        })
    }
}
