//! Truth values, and what a branch on one says about the integers.

use std::rc::Rc;

use super::linear::{Interval, Linear};
use super::path::{Origin, Path, Unknowns};

/// Far past any value of a tame form.
const FAR: i128 = 1 << 80;
const MOST_COMPARISONS: u32 = 16;

/// A `bool`, as far as it is understood. Its forms are true values, not remainders of 2³².
#[derive(Debug, PartialEq)]
pub(super) enum Condition {
    Known(bool),
    Unknown(Identity),
    Less(Linear, Linear),
    Equal(Linear, Linear),
    MayWrap(MayWrap),
    Not(Rc<Self>),
    /// Both sides, and the number of comparisons in them. The right one may hold only where the left one does.
    And(Rc<Self>, Rc<Self>, u32),
}

/// Equal to itself alone, so that two truth values are not the same just because neither is understood.
#[derive(Debug)]
pub(super) struct Identity(Rc<()>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

/// A comparison whose operands may wrap, unless a later guard rules that out, as in `i > 0 && i - 1 < n`.
#[derive(Debug, PartialEq)]
pub(super) struct MayWrap {
    pub operands: [Linear; 2],
    pub of_type: Interval,
    /// What it means where both operands fit their type.
    pub exact: Rc<Condition>,
    /// What it means anywhere.
    pub loose: Rc<Condition>,
}

impl Condition {
    pub fn unknown() -> Rc<Self> {
        Rc::new(Self::Unknown(Identity(Rc::new(()))))
    }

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
            _ if size > MOST_COMPARISONS => Self::unknown(),
            _ => Rc::new(Self::And(left, right, size)),
        }
    }

    pub fn or(left: Rc<Self>, right: Rc<Self>) -> Rc<Self> {
        Self::not(Self::and(Self::not(left), Self::not(right)))
    }

    /// `if test { then } else { otherwise }`. It is understood where it spells `&&` or `||`.
    pub fn choice(test: &Rc<Self>, then: &Rc<Self>, otherwise: &Rc<Self>) -> Rc<Self> {
        let opposite = Self::not(test.clone());
        let given = |side: &Rc<Self>, holds: bool| match **side {
            Self::Known(value) => Some(value),
            _ if side == test => Some(holds),
            _ => (*side == opposite).then_some(!holds),
        };
        match (given(then, true), given(otherwise, false)) {
            (_, Some(false)) => Self::and(test.clone(), then.clone()),
            (_, Some(true)) => Self::or(opposite, then.clone()),
            (Some(false), _) => Self::and(opposite, otherwise.clone()),
            (Some(true), _) => Self::or(test.clone(), otherwise.clone()),
            (None, None) => Self::unknown(),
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

impl Unknowns {
    fn resolve<'a>(&self, test: &'a MayWrap, path: &Path) -> &'a Condition {
        let fits = |form| test.of_type.contains(self.range(form, path));
        match test.operands.iter().all(fits) {
            true => &test.exact,
            false => &test.loose,
        }
    }

    /// The value of `condition`, if it is the same for all that are on `path`.
    pub fn decide(&self, condition: &Condition, path: &Path) -> Option<bool> {
        match condition {
            Condition::Known(value) => Some(*value),
            Condition::Unknown(_) => None,
            Condition::MayWrap(test) => self.decide(self.resolve(test, path), path),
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
            (Condition::MayWrap(test), _) => {
                return self.assume(self.resolve(test, &path), holds, path);
            }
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
            (Condition::Known(_) | Condition::Unknown(_), _) => path.certain = false,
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
}
