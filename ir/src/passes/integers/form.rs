//! An integer as a sum of other values with constant factors.

use smallvec::SmallVec;

use crate::{Op, Scalar, Value, analysis::Interval, builder::Builder};

/// `constant + Σ factor · value`, with the values in rising order and no factor of zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Form {
    pub terms: SmallVec<[(Value, i128); 3]>,
    pub constant: i128,
}

impl Form {
    pub fn constant(constant: i128) -> Self {
        Self {
            terms: SmallVec::new(),
            constant,
        }
    }

    pub fn of(value: Value) -> Self {
        Self {
            terms: smallvec::smallvec![(value, 1)],
            constant: 0,
        }
    }

    /// `self + other * factor`
    pub fn plus(mut self, other: &Self, factor: i128) -> Self {
        self.constant += other.constant * factor;
        for &(value, own) in &other.terms {
            match self.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => self.terms[at].1 += own * factor,
                Err(at) => self.terms.insert(at, (value, own * factor)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }

    /// The same modulo 2³², with numbers as near to zero as can be.
    pub fn wrapped(mut self) -> Self {
        self.constant = (self.constant as i32).into();
        self.terms.retain(|term| {
            term.1 = (term.1 as i32).into();
            term.1 != 0
        });
        self
    }

    pub fn range(&self, of: impl Fn(Value) -> Interval) -> Interval {
        let terms = self.terms.iter().map(|term| of(term.0).times(term.1));
        terms.fold(Interval::point(self.constant), Interval::plus)
    }

    /// Computes it as a `u32`. Older values come first and the constant last, so that like sums share their start.
    pub fn emit(&self, b: &mut Builder) -> Value {
        let zero = b.literal(0_u32);
        let add = |b: &mut Builder, sum: Value, term: Value, factor: i128| {
            b.apply(if factor < 0 { Op::Subtract } else { Op::Add }, [sum, term])
        };
        let sum = self.terms.iter().fold(zero, |sum, &(value, factor)| {
            let value = b.convert(value, Scalar::U32);
            let term = b.apply_number(Op::Multiply, value, factor.unsigned_abs() as u32);
            add(b, sum, term, factor)
        });
        let constant = b.literal(self.constant.unsigned_abs() as u32);
        add(b, sum, constant, self.constant)
    }
}
