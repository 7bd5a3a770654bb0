//! Proves that a launch's stores reach every byte of a binding.

use super::linear::{Interval, Linear, Var};
use super::path::{Bound, Origin, Path, Unknowns};

/// A store that surely happens, at `start + Σ factor · digit`, for every choice of digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SureStore {
    /// Each digit's factor and its greatest value, by rising factor. Digits start at zero.
    digits: Vec<(i128, i128)>,
    start: i128,
    size: i128,
}

impl SureStore {
    /// `path` must be certain.
    pub fn new(offset: &Linear, size: u64, unknowns: &Unknowns, path: &Path) -> Option<Self> {
        let mut seen = offset.terms.iter().map(|term| term.0).chain(path.guarded());
        let mut mentioned = [false; Var::IDS];
        let counted = seen.all(|var| match unknowns.origin(var) {
            Origin::Id => {
                mentioned[var.index()] = true;
                true
            }
            // A turn is reached only if those before it passed the guard, so none may be left out.
            Origin::Turn => unknowns.range_of(var, path).low == 0,
            _ => false,
        });
        // The global id is made of the other two, so they cannot be chosen apart from it.
        let tangled = |axis| {
            let [global, workgroup, local] =
                [Var::global, Var::workgroup, Var::local].map(|id| mentioned[id(axis).index()]);
            global && (workgroup || local)
        };
        if !counted || (0..3).any(tangled) {
            return None;
        }
        let mut store = Self {
            digits: Vec::new(),
            start: offset.constant,
            size: size.into(),
        };
        let mut rest = offset.clone();
        for sum in &path.sums {
            let scale = rest.multiple_of(&sum.terms)?;
            store.add_digit(scale, guarded_sum(sum, unknowns, path)?);
            rest = rest.without(&sum.terms, scale);
        }
        for &(var, factor) in &rest.terms {
            store.add_digit(factor, unknowns.range_of(var, path));
        }
        store.digits.sort_unstable();
        Some(store)
    }

    fn add_digit(&mut self, factor: i128, range: Interval) {
        self.start += range.times(factor).low;
        if range.width() > 0 {
            self.digits.push((factor.abs(), range.width()));
        }
    }

    /// The least and the greatest offset, each of which surely occurs.
    pub fn extremes(&self) -> [i128; 2] {
        let reach: i128 = self.digits.iter().map(|(factor, most)| factor * most).sum();
        [self.start, self.start + reach]
    }

    /// The bytes stored, if they have no gap.
    fn run(&self) -> Option<Interval> {
        Some(Interval::new(
            self.start,
            self.start + gapless(&self.digits, self.size)? - 1,
        ))
    }
}

/// How many values `Σ factor · digit + any(0..size)` takes, if they are consecutive.
fn gapless(digits: &[(i128, i128)], size: i128) -> Option<i128> {
    digits.iter().try_fold(size, |reach, &(factor, most)| {
        (factor <= reach).then_some(reach + factor * most)
    })
}

/// The values of a sum of ids and turns under its guard, if each one between the ends occurs.
fn guarded_sum(guard: &Bound, unknowns: &Unknowns, path: &Path) -> Option<Interval> {
    let terms = &guard.terms;
    let mut digits: Vec<_> = terms
        .iter()
        .map(|&(var, by)| (by, unknowns.range_of(var, path).width()))
        .collect();
    digits.sort_unstable();
    let sum = Linear {
        constant: 0,
        terms: terms.clone(),
    };
    let loose = unknowns.loose_range(&sum, path);
    let range = loose.meet(guard.range);
    let sound = digits[0].0 > 0 && range.low == loose.low && !range.is_empty();
    (sound && gapless(&digits, 1).is_some()).then_some(range)
}

/// Whether the stores, together, reach each of the first `size` bytes.
pub(super) fn covers(mut stores: Vec<SureStore>, size: u64) -> bool {
    stores.sort_unstable();
    // Neighbours such as `o[2 * i]` and `o[2 * i + 1]` are one wider store.
    stores.dedup_by(|next, store| {
        let touches = next.digits == store.digits && next.start <= store.start + store.size;
        if touches {
            store.size = store.size.max(next.start + next.size - store.start);
        }
        touches
    });
    let mut runs: Vec<_> = stores.iter().filter_map(SureStore::run).collect();
    runs.sort_unstable_by_key(|run| run.low);
    let reached = runs.iter().fold(0, |end, run| {
        if run.low <= end {
            end.max(run.high + 1)
        } else {
            end
        }
    });
    reached >= i128::from(size)
}
