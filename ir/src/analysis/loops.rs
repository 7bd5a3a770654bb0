//! Proves that loops end, and finds the values of their counters.
//!
//! A first walk of the body, the probe, starts from arbitrary values. If some variable then moves strictly one way
//! on every path back to the top, and the guards on those paths keep it from wrapping, the loop ends. A second walk
//! starts from what that says about the counters, and records the accesses. A probe steps over inner loops, so a
//! statement is walked only a few times, however deep it lies.

use std::mem::replace;

use foldhash::HashSet;

use super::executor::SymbolicExecutor;
use super::linear::{Interval, Linear, Var};
use super::path::{Origin, Path};
use super::symbolic::{Symbolic, integer_range};
use crate::{Label, Span, Statement, Variable, walk};

/// The most variables of one loop that get a probe of their own.
const MOST_CANDIDATES: usize = 3;

/// A variable that moves one way only.
struct Counter {
    local: Variable,
    start: Linear,
    /// What each turn adds, if that is one number.
    step: Option<i128>,
    /// Its values at the top of the loop.
    range: Interval,
    /// The most times that the loop can go back to its top.
    repeats: i128,
}

impl SymbolicExecutor<'_> {
    /// Walks a loop, and returns what holds after it.
    pub fn repeat(&mut self, label: Label, body: &[Statement], span: Span, before: &Path) -> Path {
        let mut assigned = self.kernel.assigned(body);
        assigned.retain(|local| before.locals.get(local.index()).is_some());
        let mut targets = match self.probing {
            true => exit_targets(body),
            false => self.walk_loop(body, span, &assigned, before),
        };
        // The unknowns of one turn mean nothing outside it, so every way out starts from what held before.
        let after = Path {
            certain: false,
            ..self.forget(&assigned, before)
        };
        targets.sort_unstable();
        targets.dedup();
        let outer = targets.into_iter().filter(|&target| target != label);
        self.exits
            .extend(outer.map(|target| (target, after.clone())));
        after
    }

    /// Records what a loop does, and returns the labels that it may exit.
    fn walk_loop(
        &mut self,
        body: &[Statement],
        span: Span,
        assigned: &[Variable],
        before: &Path,
    ) -> Vec<Label> {
        let (counters, repeats) = self.probe(body, assigned, before);
        if repeats.is_none() {
            self.findings.endless_loop.get_or_insert(span);
        }
        let turns = repeats.map_or(u64::MAX, |repeats| repeats as u64 + 1);
        let inner = self.weight.saturating_mul(turns);
        self.findings.turns = self.findings.turns.saturating_add(inner);

        let mut top = self.forget(assigned, before);
        top.certain &= repeats.is_some() && leaves_only_at_top(body);
        let turn = Interval::new(0, repeats.unwrap_or(0));
        let turn = self.unknowns.add(Origin::Turn, turn);
        for counter in &counters {
            let form = self.counter_at(counter, turn, &mut top);
            top.locals
                .insert(counter.local.index(), Symbolic::Integer(form));
        }
        let (outer, waiting) = (replace(&mut self.weight, inner), self.exits.len());
        let earlier = self.findings.strays.len();
        self.block(body, top);
        self.weight = outer;
        // Only the loop's test says which turns are certain, so nothing before it is.
        let head = body.iter().take_while(|it| matches!(it, Statement::Let(_)));
        let head = HashSet::from_iter(head.map(|it| self.kernel.span(it)));
        let found = self.findings.strays.split_off(earlier).into_iter();
        self.findings
            .strays
            .extend(found.filter(|it| !head.contains(&it.0)));
        self.exits.drain(waiting..).map(|exit| exit.0).collect()
    }

    fn counter_at(&mut self, counter: &Counter, turn: Var, top: &mut Path) -> Linear {
        let Some(step) = counter.step else {
            return self.unknowns.opaque(counter.range);
        };
        let form = counter.start.plus(&Linear::unknown(turn), step);
        self.unknowns.restrict(&form, counter.range, top);
        form
    }

    /// Finds the counters, and the most times that the loop repeats if that is proved.
    fn probe(
        &mut self,
        body: &[Statement],
        assigned: &[Variable],
        before: &Path,
    ) -> (Vec<Counter>, Option<i128>) {
        let top = self.forget(assigned, before);
        let Some(again) = self.try_turn(body, &top) else {
            return (Vec::new(), Some(0));
        };
        let counters = assigned.iter();
        let counters = counters.filter_map(|&local| self.counter(local, [before, &top, &again]));
        let mut counters: Vec<_> = counters.collect();
        if counters.is_empty() {
            counters.extend(self.counter_tested_last(body, assigned, [before, &top, &again]));
        }
        let repeats = counters.iter().map(|counter| counter.repeats).min();
        (counters, repeats)
    }

    /// Walks a loop's body and records nothing. Returns the path back to the top, if there is one.
    fn try_turn(&mut self, body: &[Statement], top: &Path) -> Option<Path> {
        let waiting = self.exits.len();
        self.probing = true;
        let again = self.block(body, top.clone());
        self.probing = false;
        self.exits.truncate(waiting);
        again
    }

    /// Finds a counter that steps before its guard, as in `k++; break if k >= n;`.
    ///
    /// The proof is by induction: suppose that the step does not wrap, and show that then the next one does not.
    fn counter_tested_last(
        &mut self,
        body: &[Statement],
        assigned: &[Variable],
        [before, top, again]: [&Path; 3],
    ) -> Option<Counter> {
        let kernel = self.kernel;
        let candidates = assigned.iter().filter_map(|&local| {
            let (old, new) = (top.integer(local)?, again.integer(local)?);
            let step = new.plus(old, -1).as_constant()?;
            let of_type = integer_range(kernel[local].ty.scalar()?)?;
            let safe = of_type.meet(of_type.plus(Interval::point(-step)));
            Some((local, old, safe))
        });
        candidates
            .take(MOST_CANDIDATES)
            .find_map(|(local, old, safe)| {
                let mut top = top.clone();
                if !self.unknowns.restrict(old, safe, &mut top) {
                    return None;
                }
                let again = self.try_turn(body, &top)?;
                let counter = self.counter(local, [before, &top, &again])?;
                safe.contains(counter.range).then_some(counter)
            })
    }

    /// `paths` are those before the loop, at its top, and back to its top.
    fn counter(&mut self, local: Variable, paths: [&Path; 3]) -> Option<Counter> {
        let [before, _, again] = paths;
        let [Some(start), Some(old), Some(new)] = paths.map(|path| path.integer(local)) else {
            return None;
        };
        let of_type = integer_range(self.kernel[local].ty.scalar()?)?;
        let start = self.unknowns.unwrapped(start, of_type, before);
        let starts = self.unknowns.range(&start, before);
        let news = self.unknowns.range(new, again);
        // A product is bounded below by where it started, which the probe forgot.
        if news.high > of_type.high || (news.low < of_type.low && !is_multiple(old, new)) {
            return None;
        }
        let (range, repeats) = self.progress([old, new], starts, news, again)?;
        Some(Counter {
            local,
            start,
            step: new.plus(old, -1).as_constant(),
            range,
            repeats,
        })
    }

    /// The range of a variable that goes from `old` to `new` on each turn, and the most turns that it allows.
    /// `news` is the range of `new`.
    fn progress(
        &self,
        [old, new]: [&Linear; 2],
        starts: Interval,
        news: Interval,
        again: &Path,
    ) -> Option<(Interval, i128)> {
        let rising = Interval::new(starts.low, news.high.max(starts.high));
        let falling = Interval::new(news.low.min(starts.low), starts.high);
        let step = self.unknowns.range(&new.plus(old, -1), again);
        if is_multiple(old, new) {
            (starts.low > 0).then_some((rising, 32))
        } else if step.low > 0 {
            Some((rising, (news.high - starts.low).max(0) / step.low))
        } else if step.high < 0 {
            Some((falling, (starts.high - news.low).max(0) / -step.high))
        } else {
            let [(var, 1)] = new.terms[..] else {
                return None;
            };
            let Origin::Quotient {
                dividend,
                divisor: 2..,
            } = self.unknowns.origin(var)
            else {
                return None;
            };
            let shrinks =
                dividend == old && new.constant == 0 && self.unknowns.range(old, again).low > 0;
            shrinks.then(|| (falling, i128::from(starts.high.max(1).ilog2()) + 1))
        }
    }

    fn forget(&mut self, locals: &[Variable], path: &Path) -> Path {
        self.steps += locals.len();
        let mut path = path.clone();
        for &local in locals {
            let any = self.unknowns.anything(&self.kernel[local].ty);
            path.locals.insert(local.index(), any);
        }
        path
    }
}

/// Whether `new` is `old` times two or more.
fn is_multiple(old: &Linear, new: &Linear) -> bool {
    new.multiple_of(&old.terms)
        .is_some_and(|factor| factor > 1 && old.times(factor) == *new)
}

/// The labels outside a block that it has exits from.
fn exit_targets(block: &[Statement]) -> Vec<Label> {
    let (mut own, mut targets) = (HashSet::default(), Vec::new());
    walk(block, &mut |statement| match *statement {
        Statement::Exit(target) if !own.contains(&target) => targets.push(target),
        _ => own.extend(statement.label()),
    });
    targets
}

/// Whether the only way out of a loop's body is the test that `for` and `while` put first.
fn leaves_only_at_top(body: &[Statement]) -> bool {
    let mut statements = body
        .iter()
        .skip_while(|first| matches!(first, Statement::Let(_)));
    let Some(Statement::If(_, [accept, reject])) = statements.next() else {
        return false;
    };
    let is_test = matches!(
        (&accept[..], &reject[..]),
        ([], [Statement::Exit(_)]) | ([Statement::Exit(_)], [])
    );
    is_test && !statements.any(Statement::escapes)
}
