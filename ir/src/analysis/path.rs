//! What is known at one point of a kernel: the variables, and the guards passed on the way there.

use super::linear::{Interval, Linear, Terms, Var};
use super::symbolic::Symbolic;
use crate::{Variable, persistent::PersistentMap};

/// The most guards on sums that a path keeps, as each is consulted for every range.
const MOST_SUMS: usize = 16;

/// Where an unknown's values come from.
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

/// A fact: `Σ terms` lies in `range`. It has several terms, and the first factor is positive.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Bound {
    pub terms: Terms,
    pub range: Interval,
}

/// The state of the invocations that reach a point.
#[derive(Clone, Debug, Default)]
pub(super) struct Path {
    /// The range that the guards leave to each unknown that they narrow, by its index.
    pub ranges: PersistentMap<Interval>,
    /// What the guards say of sums, oldest first. No two have the same terms.
    pub sums: Vec<Bound>,
    /// Whether every id and turn within `ranges` and `sums` surely gets here, and not only may.
    pub certain: bool,
    /// What each local variable holds, by its index.
    pub locals: PersistentMap<Symbolic>,
}

impl Path {
    /// What a local variable holds, if that is an integer.
    pub fn integer(&self, local: Variable) -> Option<&Linear> {
        match self.locals.get(local.index())? {
            Symbolic::Integer(form) => Some(form),
            _ => None,
        }
    }

    /// The unknowns that some guard is about.
    pub fn guarded(&self) -> impl Iterator<Item = Var> {
        let narrowed = self
            .ranges
            .keys()
            .into_iter()
            .map(|index| Var(index as u32));
        narrowed.chain(
            self.sums
                .iter()
                .flat_map(|sum| &sum.terms)
                .map(|term| term.0),
        )
    }

    fn add_sum(&mut self, new: Bound) {
        if let Some(old) = self.sums.iter_mut().find(|old| old.terms == new.terms) {
            old.range = old.range.meet(new.range);
            return;
        }
        // The oldest guards bound the launch, and the newest the next access, so one between them goes.
        if self.sums.len() == MOST_SUMS {
            self.sums.remove(MOST_SUMS / 2);
            self.certain = false;
        }
        self.sums.push(new);
    }
}

/// Every unknown met so far.
#[derive(Debug, Default)]
pub(super) struct Unknowns {
    entries: Vec<(Origin, Interval)>,
    quotients: Vec<Var>,
}

impl Unknowns {
    pub fn add(&mut self, origin: Origin, range: Interval) -> Var {
        let var = Var(self.entries.len() as u32);
        if matches!(origin, Origin::Quotient { .. }) {
            self.quotients.push(var);
        }
        self.entries.push((origin, range));
        var
    }

    pub fn count(&self) -> usize {
        self.entries.len()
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
        Linear::unknown(self.add(Origin::Opaque, if fits { range } else { Interval::U32 }))
    }

    /// `dividend / divisor`, for a true value that is not negative. Equal quotients are one
    /// unknown, so that `(i / w) * w + i % w` comes out as `i`.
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
        Linear::unknown(known.unwrap_or_else(|| self.add(entry.0, entry.1)))
    }

    pub fn range_of(&self, var: Var, path: &Path) -> Interval {
        let narrowed = path.ranges.get(var.index());
        *narrowed.unwrap_or(&self.entries[var.index()].1)
    }

    /// Weakens the guards of `path` until they also hold on `other`.
    pub fn widen(&self, path: &mut Path, other: &Path) {
        for index in path.ranges.differences(&other.ranges) {
            if let Some(ours) = path.ranges.get(index) {
                let theirs = self.range_of(Var(index as u32), other);
                path.ranges.insert(index, ours.hull(theirs));
            }
        }
        path.sums.retain_mut(|ours| {
            let theirs = other.sums.iter().find(|theirs| theirs.terms == ours.terms);
            ours.range = theirs.map_or(ours.range, |theirs| ours.range.hull(theirs.range));
            theirs.is_some()
        });
        path.certain = false;
    }

    /// The range of a form if its unknowns were independent.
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
        for bound in &path.sums {
            tighten(&bound.terms, bound.range);
        }
        for &(var, _) in &form.terms {
            if let Origin::Quotient { dividend, divisor } = self.origin(var) {
                let remainder = dividend.plus(&Linear::unknown(var), -divisor);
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
        let terms = form.times(sign).terms;
        let mut range = after.plus(Interval::point(-form.constant)).times(sign);
        if let [(var, factor)] = terms[..] {
            let low = -(-range.low).div_euclid(factor);
            range = Interval::new(low, range.high.div_euclid(factor));
            path.ranges.insert(var.index(), range);
        } else {
            path.add_sum(Bound { terms, range });
        }
        !range.is_empty()
    }
}
