//! What is known at one point of a kernel: the variables, and the guards passed on the way there.

use std::rc::Rc;

use super::linear::{Interval, Linear, Terms, Var};
use super::value::Value;

/// Far past any value of a tame form.
const FAR: i128 = 1 << 80;

/// Where a variable's values come from.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    /// An invocation id: each value in its range does occur.
    Id,
    /// The number of finished turns of a loop: each value occurs, until the loop's guard fails.
    Turn,
    /// `dividend / divisor`, rounded down.
    Quotient { dividend: Linear, divisor: i128 },
    /// Anything else: only its range is known.
    Opaque,
}

/// A fact: `Σ terms` lies in `range`. The first factor is positive, and is 1 if it is the only one.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Bound {
    pub terms: Terms,
    pub range: Interval,
}

/// A boolean, as far as it is understood. Its forms are true values, not remainders of 2³².
#[derive(Debug, PartialEq)]
pub(super) enum Condition {
    Known(bool),
    Unknown,
    Less(Linear, Linear),
    Equal(Linear, Linear),
    Not(Rc<Self>),
    /// Both sides, and the number of comparisons in them.
    And(Rc<Self>, Rc<Self>, u32),
}

impl Condition {
    pub fn not(inner: Rc<Self>) -> Rc<Self> {
        match &*inner {
            Self::Known(value) => Rc::new(Self::Known(!value)),
            Self::Not(twice) => twice.clone(),
            _ => Rc::new(Self::Not(inner)),
        }
    }

    pub fn and(left: Rc<Self>, right: Rc<Self>) -> Rc<Self> {
        let size = left.size() + right.size();
        match (&*left, &*right) {
            (Self::Known(true), _) | (_, Self::Known(false)) => right,
            (_, Self::Known(true)) | (Self::Known(false), _) => left,
            _ if size > 16 => Rc::new(Self::Unknown),
            _ => Rc::new(Self::And(left, right, size)),
        }
    }

    pub fn or(left: Rc<Self>, right: Rc<Self>) -> Rc<Self> {
        Self::not(Self::and(Self::not(left), Self::not(right)))
    }

    /// `if test { then } else { otherwise }`, which is how naga writes `&&` and `||`.
    pub fn choice(test: &Rc<Self>, then: &Rc<Self>, otherwise: &Rc<Self>) -> Rc<Self> {
        match **otherwise {
            Self::Known(false) => Self::and(test.clone(), then.clone()),
            Self::Known(true) => Self::or(Self::not(test.clone()), then.clone()),
            _ => Rc::new(Self::Unknown),
        }
    }

    fn size(&self) -> u32 {
        match self {
            Self::Not(inner) => inner.size(),
            Self::And(_, _, size) => *size,
            _ => 1,
        }
    }
}

/// The state of the invocations that reach a point.
#[derive(Clone, Debug, Default)]
pub(super) struct Path {
    /// Facts, oldest first, so that two paths with a common past share a prefix.
    pub bounds: Vec<Bound>,
    /// Whether every id and turn within `bounds` surely gets here, and not only may.
    pub certain: bool,
    /// The current function's variables.
    pub locals: Vec<Value>,
}

/// Every variable met so far.
#[derive(Debug, Default)]
pub(super) struct Variables {
    entries: Vec<(Origin, Interval)>,
    quotients: Vec<Var>,
}

impl Variables {
    pub fn add(&mut self, origin: Origin, range: Interval) -> Var {
        let var = Var(self.entries.len() as u32);
        if matches!(origin, Origin::Quotient { .. }) {
            self.quotients.push(var);
        }
        self.entries.push((origin, range));
        var
    }

    pub fn origin(&self, var: Var) -> &Origin {
        &self.entries[var.index()].0
    }

    /// Some integer in `range`.
    pub fn opaque(&mut self, range: Interval) -> Linear {
        if let Some(value) = range.single() {
            return Linear::constant(value);
        }
        let fits = Interval::U32.hull(Interval::I32).contains(range) && !range.is_empty();
        Linear::variable(self.add(Origin::Opaque, if fits { range } else { Interval::U32 }))
    }

    /// `dividend / divisor`, for a true value that is not negative. Equal quotients are one
    /// variable, so that `(i / w) * w + i % w` comes out as `i`.
    pub fn quotient(&mut self, dividend: &Linear, divisor: i128, path: &Path) -> Linear {
        let mut whole = Linear::default();
        for &(var, factor) in dividend.terms.iter().filter(|term| term.1 % divisor == 0) {
            whole.add_term(var, factor / divisor);
        }
        let rest = self.range(&dividend.plus(&whole, -divisor), path);
        if rest.low.div_euclid(divisor) == rest.high.div_euclid(divisor) {
            whole.constant = rest.low.div_euclid(divisor);
            return whole;
        }
        let range = self.range(dividend, path);
        let range = Interval::new(range.low / divisor, range.high / divisor);
        let entry = (
            Origin::Quotient {
                dividend: dividend.clone(),
                divisor,
            },
            range,
        );
        let recent = self.quotients.iter().rev().take(32);
        let known = recent
            .copied()
            .find(|var| self.entries[var.index()] == entry);
        Linear::variable(known.unwrap_or_else(|| self.add(entry.0, entry.1)))
    }

    pub fn range_of(&self, var: Var, path: &Path) -> Interval {
        let own = path
            .bounds
            .iter()
            .filter(|bound| bound.terms[..] == [(var, 1)]);
        own.fold(self.entries[var.index()].1, |range, bound| {
            range.meet(bound.range)
        })
    }

    /// The range of a form if its variables were independent.
    pub fn loose_range(&self, form: &Linear, path: &Path) -> Interval {
        let terms = form
            .terms
            .iter()
            .map(|&(var, by)| self.range_of(var, path).times(by));
        terms.fold(Interval::point(form.constant), Interval::plus)
    }

    pub fn range(&self, form: &Linear, path: &Path) -> Interval {
        let mut range = self.loose_range(form, path);
        let mut tighten = |terms: &Terms, known: Interval| {
            if let Some(scale) = form.multiple_of(terms) {
                let rest = self.loose_range(&form.without(terms, scale), path);
                range = range.meet(known.times(scale).plus(rest));
            }
        };
        for bound in path.bounds.iter().filter(|bound| bound.terms.len() > 1) {
            tighten(&bound.terms, bound.range);
        }
        for &(var, _) in &form.terms {
            if let Origin::Quotient { dividend, divisor } = self.origin(var) {
                let remainder = dividend.plus(&Linear::variable(var), -divisor);
                let shift = Interval::point(-remainder.constant);
                tighten(&remainder.terms, Interval::new(0, divisor - 1).plus(shift));
            }
        }
        range
    }

    /// The value that `form` stands for, in a type whose values are `of_type`.
    pub fn unwrapped(&mut self, form: &Linear, of_type: Interval, path: &Path) -> Linear {
        let range = self.range(form, path);
        match range.single() {
            Some(value) => {
                Linear::constant((value - of_type.low).rem_euclid(1 << 32) + of_type.low)
            }
            None if of_type.contains(range) => form.clone(),
            None => self.opaque(of_type),
        }
    }

    /// Records that `form` lies in `range`. Returns false if it cannot.
    pub fn restrict(&self, form: &Linear, range: Interval, path: &mut Path) -> bool {
        let before = self.range(form, path);
        let after = before.meet(range);
        if after.is_empty() || after == before {
            return !after.is_empty();
        }
        let sign = form.terms[0].1.signum();
        let mut terms = form.times(sign).terms;
        let mut range = after.plus(Interval::point(-form.constant)).times(sign);
        if let [(_, factor)] = &mut terms[..] {
            range = Interval::new(
                -(-range.low).div_euclid(*factor),
                range.high.div_euclid(*factor),
            );
            *factor = 1;
        }
        path.bounds.push(Bound { terms, range });
        !range.is_empty()
    }

    pub fn decide(&self, condition: &Condition, path: &Path) -> Option<bool> {
        match condition {
            Condition::Known(value) => Some(*value),
            Condition::Unknown => None,
            Condition::Less(left, right) => {
                let gap = self.range(&right.plus(left, -1), path);
                (gap.low > 0 || gap.high <= 0).then_some(gap.low > 0)
            }
            Condition::Equal(left, right) => {
                let gap = self.range(&right.plus(left, -1), path);
                let apart = !gap.contains(Interval::ZERO);
                (apart || gap == Interval::ZERO).then_some(!apart)
            }
            Condition::Not(inner) => self.decide(inner, path).map(|value| !value),
            Condition::And(left, right, _) => {
                match (self.decide(left, path), self.decide(right, path)) {
                    (Some(false), _) | (_, Some(false)) => Some(false),
                    (Some(true), Some(true)) => Some(true),
                    _ => None,
                }
            }
        }
    }

    /// The part of `path` on which `condition` is `holds`, if there is any.
    pub fn assume(&self, condition: &Condition, holds: bool, mut path: Path) -> Option<Path> {
        if let Some(value) = self.decide(condition, &path) {
            return (value == holds).then_some(path);
        }
        match (condition, holds) {
            (Condition::Not(inner), _) => return self.assume(inner, !holds, path),
            (Condition::And(left, right, _), true) => {
                return self.assume(right, true, self.assume(left, true, path)?);
            }
            (Condition::And(left, right, _), false) => {
                for (sure, other) in [(left, right), (right, left)] {
                    if self.decide(sure, &path) == Some(true) {
                        return self.assume(other, false, path);
                    }
                }
                path.certain = false;
            }
            (Condition::Less(left, right), true) => return self.order(left, right, 1, path),
            (Condition::Less(left, right), false) => return self.order(right, left, 0, path),
            (Condition::Equal(left, right), true) => {
                return self.order(left, right, 0, self.order(right, left, 0, path)?);
            }
            (Condition::Equal(left, right), false) => {
                match self.range(&right.plus(left, -1), &path) {
                    Interval { low: 0, .. } => return self.order(left, right, 1, path),
                    Interval { high: 0, .. } => return self.order(right, left, 1, path),
                    _ => path.certain = false,
                }
            }
            (Condition::Known(_) | Condition::Unknown, _) => path.certain = false,
        }
        Some(path)
    }

    /// Assumes `small + gap <= large`.
    fn order(&self, small: &Linear, large: &Linear, gap: i128, mut path: Path) -> Option<Path> {
        let counted = |form: &Linear| {
            form.terms
                .iter()
                .all(|term| matches!(self.origin(term.0), Origin::Id | Origin::Turn))
        };
        let one_is_fixed = small.terms.is_empty() || large.terms.is_empty();
        path.certain &= one_is_fixed && counted(small) && counted(large);
        let at_most = Interval::new(-FAR, self.range(large, &path).high - gap);
        let at_least = Interval::new(self.range(small, &path).low + gap, FAR);
        let possible =
            self.restrict(small, at_most, &mut path) && self.restrict(large, at_least, &mut path);
        possible.then_some(path)
    }

    /// A value that is `a` on one path and `b` on the other.
    pub fn either(&mut self, a: (&Value, &Path), b: (&Value, &Path)) -> Value {
        match (a.0, b.0) {
            (x, y) if x == y => x.clone(),
            (Value::Integer(x), Value::Integer(y)) => {
                let range = self.range(x, a.1).hull(self.range(y, b.1));
                Value::Integer(self.opaque(range))
            }
            (Value::List(xs), Value::List(ys)) if xs.len() == ys.len() => {
                let pairs = xs.iter().zip(ys.iter());
                Value::List(
                    pairs
                        .map(|(x, y)| self.either((x, a.1), (y, b.1)))
                        .collect(),
                )
            }
            _ => Value::Unknown,
        }
    }

    /// What holds after two paths meet. `test` is the condition that chose `a`, if it is known.
    pub fn merge(&mut self, a: Path, b: &Path, test: Option<&Rc<Condition>>) -> Path {
        let locals = a
            .locals
            .iter()
            .zip(&b.locals)
            .map(|pair| match (pair, test) {
                ((Value::Boolean(x), Value::Boolean(y)), Some(test)) if x != y => {
                    Value::Boolean(Condition::choice(test, x, y))
                }
                ((x, y), _) => self.either((x, &a), (y, b)),
            });
        let locals = locals.collect();
        let mut bounds = a.bounds;
        bounds.truncate(
            bounds
                .iter()
                .zip(&b.bounds)
                .take_while(|(x, y)| x == y)
                .count(),
        );
        Path {
            bounds,
            certain: false,
            locals,
        }
    }

    pub fn merge_all(&mut self, paths: impl IntoIterator<Item = Path>) -> Option<Path> {
        paths.into_iter().reduce(|a, b| self.merge(a, &b, None))
    }
}
