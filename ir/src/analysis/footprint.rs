//! Which bytes of a binding each invocation may touch, and whether two invocations can meet.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::linear::{Interval, Linear, Var};
use super::path::{Path, Unknowns};

/// Invocation `id` touches only bytes `Σ factors[k] · id[k] + Σ factor · any(range) + any(window)`,
/// and only if each `id[k]` lies in `ids[k]`. `k` counts the nine ids of [`Var`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// The bytes that each step of each id adds to the address.
    pub factors: [i128; Var::IDS],
    /// The values of each id among the invocations that touch anything.
    pub ids: [Interval; Var::IDS],
    /// Loop counters and other unknowns, by factor.
    roaming: SmallVec<[(i128, Interval); 1]>,
    window: Interval,
}

impl Footprint {
    pub(super) fn new(offset: &Linear, size: u64, unknowns: &Unknowns, path: &Path) -> Self {
        let mut footprint = Self {
            factors: [0; Var::IDS],
            ids: std::array::from_fn(|id| unknowns.range_of(Var(id as u32), path)),
            roaming: SmallVec::new(),
            window: Interval::new(offset.constant, offset.constant + i128::from(size) - 1),
        };
        for &(var, factor) in &offset.terms {
            let range = unknowns.range_of(var, path);
            if var.is_id() {
                footprint.factors[var.index()] = factor;
            } else if let Some(same) = footprint.roaming.iter_mut().find(|term| term.0 == factor) {
                same.1 = same.1.plus(range);
            } else {
                footprint.roaming.push((factor, range));
            }
        }
        footprint
    }

    /// A footprint that holds both, if they hand out bytes to invocations by the same rule.
    pub fn join(&self, other: &Self) -> Option<Self> {
        let mut joined = self.clone();
        for id in 0..Var::IDS {
            // An id that is always zero on one side takes the other side's factor.
            if self.ids[id] == Interval::ZERO {
                joined.factors[id] = other.factors[id];
            } else if other.ids[id] != Interval::ZERO && self.factors[id] != other.factors[id] {
                return None;
            }
            joined.ids[id] = self.ids[id].hull(other.ids[id]);
        }
        joined.window = self.window.hull(other.window);
        let range_in = |of: &Self, factor: i128| {
            of.roaming
                .iter()
                .find(|term| term.0 == factor)
                .map_or(Interval::ZERO, |term| term.1)
        };
        joined.roaming.extend(
            other
                .roaming
                .iter()
                .filter(|new| self.roaming.iter().all(|old| old.0 != new.0))
                .copied(),
        );
        for (factor, range) in &mut joined.roaming {
            *range = range_in(self, *factor).hull(range_in(other, *factor));
        }
        Some(joined)
    }

    /// As few footprints as hold all of these without mixing their rules. A stencil's reads become one.
    pub(super) fn group<'a>(all: impl Iterator<Item = &'a Self>) -> Vec<Self> {
        let mut groups: IndexMap<_, Self, RandomState> = IndexMap::default();
        for one in all {
            let roaming: SmallVec<[_; 2]> = one.roaming.iter().map(|term| term.0).collect();
            groups
                .entry((&one.factors, roaming))
                .and_modify(|group| *group = group.join(one).expect("their factors are equal"))
                .or_insert_with(|| one.clone());
        }
        groups.into_values().collect()
    }

    /// Whether an address tells the value of this id.
    pub fn pins(&self, id: Var) -> bool {
        self.factors[id.index()] != 0 || self.ids[id.index()].width() == 0
    }

    /// Whether no byte is touched by two invocations.
    ///
    /// That holds if an address reads like a number in a mixed radix, each digit's factor past all
    /// that the lesser digits can add up to, and if the digits name one invocation on every axis.
    pub fn is_exclusive(&self) -> bool {
        let named = |axis| {
            self.pins(Var::global(axis))
                || (self.pins(Var::workgroup(axis)) && self.pins(Var::local(axis)))
        };
        let ids = self
            .factors
            .iter()
            .zip(self.ids)
            .map(|(&factor, range)| (factor.abs(), true, range));
        let roaming = self
            .roaming
            .iter()
            .map(|&(factor, range)| (factor.abs(), false, range));
        let mut digits: SmallVec<[_; 4]> = ids
            .chain(roaming)
            .filter(|digit| digit.0 != 0 && digit.2.width() > 0)
            .collect();
        digits.sort_unstable_by_key(|digit| (digit.0, digit.1));
        let (mut reach, mut past_an_id) = (self.window.width(), false);
        for (factor, is_id, range) in digits {
            past_an_id |= is_id;
            if past_an_id && factor <= reach {
                return false;
            }
            reach += factor * range.width();
        }
        (0..3).all(named)
    }

    /// Whether each invocation stays within one element of an array with this stride.
    pub fn is_one_element(&self, stride: u32) -> bool {
        let stride = i128::from(stride);
        let own = self.own_bytes();
        self.factors.iter().all(|factor| factor % stride == 0)
            && own.low.div_euclid(stride) == own.high.div_euclid(stride)
    }

    /// The bytes that an invocation may touch, counted from where its ids put it.
    pub fn own_bytes(&self) -> Interval {
        self.roaming
            .iter()
            .fold(self.window, |bytes, &(factor, range)| {
                bytes.plus(range.times(factor))
            })
    }

    /// The same footprint in a dispatch whose workgroups have another shape. Only for a kernel that
    /// looks at no id but the global one.
    pub fn in_any_workgroup(mut self) -> Self {
        self.ids[Var::workgroup(0).index()..].fill(Interval::U32);
        self
    }

    /// The same footprint when each invocation of a kernel that looks only at the global id is run by
    /// the first thread of the workgroup with that id. Workgroups have this `size`.
    pub fn on_first_threads(mut self, size: [u32; 3]) -> Self {
        for (axis, size) in size.into_iter().enumerate() {
            let [global, workgroup, local] =
                [Var::global, Var::workgroup, Var::local].map(|id| id(axis).index());
            let range = self.ids[global];
            (self.ids[workgroup], self.ids[local]) = (range, Interval::ZERO);
            // Where the two ids are equal, the global one stands for both, as it does in the analysis.
            if size > 1 && range != Interval::ZERO {
                self.factors.swap(global, workgroup);
                self.ids[global] = Interval::U32;
            }
        }
        self
    }
}
