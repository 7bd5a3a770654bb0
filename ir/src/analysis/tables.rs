//! Integers and conditions over a grid of invocations, held as a table for each axis.
//!
//! Most indices are a sum of a term in x, a term in y and a term in z, however those terms clamp, wrap or mix bits.
//! Evaluating the terms apart takes time for the grid's sides, and not for its volume.

use std::{array, rc::Rc};

use super::Interval;
use crate::{Op, Scalar, eval};

/// `constant + axes[0][x] + axes[1][y] + axes[2][z]`, modulo 2³².
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Sum {
    pub constant: u32,
    pub axes: [Option<Rc<[u32]>>; 3],
}

/// The invocations whose ids are marked on every axis. An axis with no table marks all.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Set {
    pub axes: [Option<Rc<[bool]>>; 3],
    /// If not, it may hold more invocations than it should.
    pub exact: bool,
}

/// What is known of one number or truth value.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Known {
    #[default]
    Nothing,
    Integer(Sum),
    /// Where it is false, and where it is true.
    Truth([Set; 2]),
}

impl Sum {
    pub fn constant(constant: u32) -> Self {
        Self {
            constant,
            ..Self::default()
        }
    }

    pub fn along(axis: usize, values: impl Iterator<Item = u32>) -> Self {
        let mut sum = Self::default();
        sum.axes[axis] = Some(values.collect());
        sum
    }

    /// `self + other * factor`
    pub fn plus(&self, other: &Self, factor: u32) -> Self {
        let add = |a: u32, b: u32| a.wrapping_add(b.wrapping_mul(factor));
        Self {
            constant: add(self.constant, other.constant),
            axes: array::from_fn(|axis| match (&self.axes[axis], &other.axes[axis]) {
                (own, None) => own.clone(),
                (None, other) if factor == 1 => other.clone(),
                (None, Some(other)) => Some(other.iter().map(|&b| add(0, b)).collect()),
                (Some(a), Some(b)) => Some(a.iter().zip(&**b).map(|(&a, &b)| add(a, b)).collect()),
            }),
        }
    }

    pub fn varying(&self) -> impl Iterator<Item = usize> {
        (0..3).filter(|&axis| self.axes[axis].is_some())
    }

    fn as_constant(&self) -> Option<u32> {
        self.varying().next().is_none().then_some(self.constant)
    }

    /// The constant plus the term of one axis.
    pub fn at(&self, axis: usize, id: usize) -> u32 {
        let term = self.axes[axis].as_ref().map_or(0, |table| table[id]);
        self.constant.wrapping_add(term)
    }

    /// The least and the greatest value among some invocations, with each term read as signed.
    fn range(&self, set: &Set) -> Interval {
        let terms = self.axes.iter().enumerate().filter_map(|(axis, table)| {
            let marked = table
                .as_ref()?
                .iter()
                .enumerate()
                .filter(|it| set.marks(axis, it.0));
            marked
                .map(|it| Interval::point(it.1.cast_signed().into()))
                .reduce(Interval::hull)
        });
        terms.fold(
            Interval::point(self.constant.cast_signed().into()),
            Interval::plus,
        )
    }

    /// `other` where `chosen` marks the id along `axis`, and elsewhere `self`.
    pub fn select(&self, other: &Self, axis: usize, chosen: &[bool]) -> Option<Self> {
        let agree = (0..3).all(|at| at == axis || self.axes[at] == other.axes[at]);
        let pick = |(id, &chosen)| if chosen { other } else { self }.at(axis, id);
        agree.then(|| {
            let mut axes = self.axes.clone();
            axes[axis] = Some(chosen.iter().enumerate().map(pick).collect());
            Self { constant: 0, axes }
        })
    }

    /// A bit operation with a constant, if x gives only low bits and y only higher ones.
    fn bitwise(&self, op: Op, mask: u32) -> Option<Self> {
        let [Some(low), Some(high), None] = &self.axes else {
            return None;
        };
        let high_bits = high.iter().fold(0, |all, one| all | one);
        let low_bits = (high_bits & high_bits.wrapping_neg()).wrapping_sub(1);
        let apply = |bits: u32, part: u32| {
            let operands = [bits & part, mask & part, 0, 0].map(u64::from);
            eval::scalar(op, Scalar::U32, Scalar::U32, operands) as u32
        };
        let (below, above) = (self.constant & low_bits, self.constant & !low_bits);
        let low = low.iter().map(|it| it.wrapping_add(below));
        let high = high
            .iter()
            .map(|it| apply(it.wrapping_add(above), !low_bits));
        low.clone().all(|it| it <= low_bits).then(|| Self {
            constant: 0,
            axes: [
                Some(low.map(|it| apply(it, low_bits)).collect()),
                Some(high.collect()),
                None,
            ],
        })
    }
}

impl Set {
    pub fn all(exact: bool) -> Self {
        Self {
            axes: Default::default(),
            exact,
        }
    }

    pub fn along(axis: usize, marks: impl Iterator<Item = bool>) -> Self {
        let (mut set, marks) = (Self::all(true), marks.collect::<Rc<[bool]>>());
        set.axes[axis] = marks.contains(&false).then_some(marks);
        set
    }

    pub fn is_empty(&self) -> bool {
        self.axes.iter().flatten().any(|it| !it.contains(&true))
    }

    pub fn marks(&self, axis: usize, id: usize) -> bool {
        self.axes[axis].as_ref().is_none_or(|marks| marks[id])
    }

    pub fn and(&self, other: &Self) -> Self {
        Self {
            axes: array::from_fn(|axis| match (&self.axes[axis], &other.axes[axis]) {
                (Some(a), Some(b)) => Some(a.iter().zip(&**b).map(|(a, b)| a & b).collect()),
                (one, None) | (None, one) => one.clone(),
            }),
            exact: self.exact && other.exact,
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self }.clone();
        }
        let differing = (0..3).filter(|&axis| self.axes[axis] != other.axes[axis]);
        Self {
            axes: array::from_fn(|axis| {
                let pairs = self.axes[axis]
                    .as_ref()?
                    .iter()
                    .zip(&**other.axes[axis].as_ref()?);
                Self::along(axis, pairs.map(|(a, b)| a | b)).axes[axis].take()
            }),
            exact: self.exact && other.exact && differing.count() <= 1,
        }
    }

    /// An axis along which the id alone tells the two sets apart, with the marks of `other`.
    pub fn parting<'a>(&self, other: &'a Self) -> Option<(usize, &'a [bool])> {
        (0..3).find_map(|axis| {
            let (ours, theirs) = (self.axes[axis].as_ref()?, other.axes[axis].as_deref()?);
            let meet = ours.iter().zip(theirs).any(|(a, b)| a & b);
            (!meet).then_some((axis, theirs))
        })
    }
}

impl Known {
    pub fn integer(&self) -> Option<&Sum> {
        match self {
            Self::Integer(sum) => Some(sum),
            _ => None,
        }
    }

    /// Where it may be false, and where it may be true.
    pub fn truth(&self) -> [Set; 2] {
        match self {
            Self::Truth(sets) => sets.clone(),
            _ => [Set::all(false), Set::all(false)],
        }
    }

    /// An operation on 32-bit integers or truth values. The first operand has the type `from`. The result need only be
    /// right for the invocations in `set`.
    pub fn apply(op: Op, [from, to]: [Scalar; 2], operands: &[&Self], set: &Set) -> Option<Self> {
        match (op, from, operands) {
            (Op::Min | Op::Max, _, [Self::Integer(a), Self::Integer(b)])
                if let [x, y] = [a, b].map(|it| it.range(set))
                    && x.hull(y)
                        .within(Interval::new(0, i32::MAX.into()))
                        .is_some()
                    && (x.high <= y.low || y.high <= x.low) =>
            {
                Some(operands[usize::from((x.high <= y.low) == (op == Op::Max))].clone())
            }
            (Op::Not, Scalar::Bool, [only]) => {
                let [no, yes] = only.truth();
                Some(Self::Truth([yes, no]))
            }
            (Op::And | Op::Or, Scalar::Bool, [a, b]) => {
                let ([a0, a1], [b0, b1]) = (a.truth(), b.truth());
                Some(Self::Truth(match op {
                    Op::And => [a0.or(&b0), a1.and(&b1)],
                    _ => [a0.and(&b0), a1.or(&b1)],
                }))
            }
            (Op::Select, _, [no, yes, condition]) => {
                let [unless, when] = condition.truth();
                let (axis, chosen) = unless.parting(&when)?;
                let sum = no.integer()?.select(yes.integer()?, axis, chosen);
                sum.map(Self::Integer)
            }
            (_, Scalar::U32 | Scalar::I32, _) => {
                let sums = operands.iter().map(|it| it.integer());
                Self::on_integers(op, [from, to], &sums.collect::<Option<Vec<_>>>()?)
            }
            _ => None,
        }
    }

    fn on_integers(op: Op, [from, to]: [Scalar; 2], of: &[&Sum]) -> Option<Self> {
        let last = of.last()?.as_constant();
        let linear = match (op, last) {
            (Op::Add, _) => Some(of[0].plus(of[1], 1)),
            (Op::Subtract, _) => Some(of[0].plus(of[1], u32::MAX)),
            (Op::Multiply, Some(factor)) => Some(Sum::default().plus(of[0], factor)),
            (Op::Convert | Op::Bitcast, _) if to != Scalar::Bool => Some(of[0].clone()),
            (Op::And | Op::Or | Op::Xor, Some(mask)) => of[0].bitwise(op, mask),
            _ => None,
        };
        if let Some(sum) = linear {
            return Some(Self::Integer(sum));
        }
        let mut axes = of.iter().flat_map(|sum| sum.varying());
        let axis = axes.next()?;
        if !axes.all(|other| other == axis) || !eval::is_componentwise(op) {
            return None;
        }
        let len = of.iter().find_map(|sum| sum.axes[axis].as_ref())?.len();
        let (ids, first) = (0..len, |id| of[0].at(axis, id));
        // The commonest operations get loops of their own, which are many times quicker.
        let results = match (op, from, last) {
            (Op::And, _, Some(mask)) => Sum::along(axis, ids.map(|id| first(id) & mask)),
            (Op::Xor, _, Some(mask)) => Sum::along(axis, ids.map(|id| first(id) ^ mask)),
            (Op::Divide, Scalar::U32, Some(by @ 1..)) => {
                Sum::along(axis, ids.map(|id| first(id) / by))
            }
            (Op::Remainder, Scalar::U32, Some(by @ 1..)) => {
                Sum::along(axis, ids.map(|id| first(id) % by))
            }
            _ => {
                let bits =
                    |id| array::from_fn(|at| of.get(at).map_or(0, |it| it.at(axis, id).into()));
                Sum::along(
                    axis,
                    ids.map(|id| eval::scalar(op, from, to, bits(id)) as u32),
                )
            }
        };
        Some(match (to, &results.axes[axis]) {
            (Scalar::Bool, Some(bits)) => {
                Self::Truth([0, 1].map(|bit| Set::along(axis, bits.iter().map(|&it| it == bit))))
            }
            _ => Self::Integer(results),
        })
    }
}
