//! Intervals and linear forms: the numbers that the analysis computes with.

use smallvec::SmallVec;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    /// The least.
    pub low: i128,
    /// The greatest. If it is below `low`, the interval is empty.
    pub high: i128,
}

impl Interval {
    /// The values of a `u32`.
    pub const U32: Self = Self::new(0, u32::MAX as i128);
    /// The values of an `i32`.
    pub const I32: Self = Self::new(i32::MIN as i128, i32::MAX as i128);
    /// Zero alone.
    pub const ZERO: Self = Self::point(0);

    /// The integers from `low` to `high`.
    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// One integer.
    pub const fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// Whether it holds no integer.
    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// The distance between the ends: zero for a single value.
    pub fn width(self) -> i128 {
        self.high - self.low
    }

    /// Its integer, if it holds exactly one.
    pub fn single(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    /// Whether it holds all of `other`.
    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// Itself, if `outer` holds all of it.
    pub fn within(self, outer: Self) -> Option<Self> {
        outer.contains(self).then_some(self)
    }

    /// The least interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The integers that are in both.
    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// The sums of an integer from each.
    pub fn plus(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }

    /// The least interval that holds each of its integers times `factor`.
    pub fn times(self, factor: i128) -> Self {
        let (a, b) = (self.low * factor, self.high * factor);
        Self::new(a.min(b), a.max(b))
    }
}

/// An unknown integer. The first nine are the axes of the three invocation ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

impl Var {
    /// How many unknowns are invocation ids.
    pub const IDS: usize = 9;

    /// One axis of the global invocation id.
    pub const fn global(axis: usize) -> Self {
        Self(axis as u32)
    }

    /// One axis of the workgroup id.
    pub const fn workgroup(axis: usize) -> Self {
        Self(3 + axis as u32)
    }

    /// One axis of the local invocation id.
    pub const fn local(axis: usize) -> Self {
        Self(6 + axis as u32)
    }

    /// Its place in a table with a row for each unknown.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether it is an axis of an invocation id.
    pub const fn is_id(self) -> bool {
        self.index() < Self::IDS
    }
}

/// Unknowns with their factors, sorted by unknown. No factor is zero.
pub(super) type Terms = SmallVec<[(Var, i128); 2]>;

/// `constant + Σ factor · unknown`, over the true integers.
///
/// Wrapping commutes with adding and scaling, so a form stands for a shader's value modulo 2³².
/// It is the value itself once its range is known to fit the type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Linear {
    pub constant: i128,
    pub terms: Terms,
}

impl Linear {
    pub fn constant(constant: i128) -> Self {
        Self {
            constant,
            terms: Terms::new(),
        }
    }

    pub fn unknown(var: Var) -> Self {
        Self {
            constant: 0,
            terms: smallvec::smallvec![(var, 1)],
        }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn factor(&self, var: Var) -> i128 {
        self.terms
            .iter()
            .find(|term| term.0 == var)
            .map_or(0, |term| term.1)
    }

    pub fn add_term(&mut self, var: Var, factor: i128) {
        match self.terms.binary_search_by_key(&var, |term| term.0) {
            Ok(at) if self.terms[at].1 == -factor => drop(self.terms.remove(at)),
            Ok(at) => self.terms[at].1 += factor,
            Err(at) if factor != 0 => self.terms.insert(at, (var, factor)),
            Err(_) => {}
        }
    }

    /// `self + scale · other`.
    pub fn plus(&self, other: &Self, scale: i128) -> Self {
        let mut sum = self.clone();
        sum.constant += other.constant * scale;
        for &(var, factor) in &other.terms {
            sum.add_term(var, factor * scale);
        }
        sum
    }

    pub fn times(&self, scale: i128) -> Self {
        Self::default().plus(self, scale)
    }

    /// The `k` for which `k · part` is exactly this form's share in the unknowns of `part`.
    pub fn multiple_of(&self, part: &Terms) -> Option<i128> {
        let &(first, factor) = part.first()?;
        let scale = self.factor(first) / factor;
        let fits = part
            .iter()
            .all(|&(var, factor)| self.factor(var) == factor * scale);
        (scale != 0 && fits).then_some(scale)
    }

    /// This form less `scale · part`.
    pub fn without(&self, part: &Terms, scale: i128) -> Self {
        self.plus(
            &Self {
                constant: 0,
                terms: part.clone(),
            },
            -scale,
        )
    }

    /// Whether further arithmetic on it stays cheap, and far from overflowing `i128`.
    pub fn is_tame(&self) -> bool {
        const LARGEST: i128 = 1 << 40;
        self.terms.len() <= 8
            && self.constant.abs() < LARGEST
            && self.terms.iter().all(|term| term.1.abs() < LARGEST)
    }
}
