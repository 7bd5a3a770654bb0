//! Proves that loops end, and finds the values of their counters.
//!
//! A first walk of the body starts from arbitrary values. If some variable then moves strictly one
//! way on every path back to the top, and the guards on those paths keep it from wrapping, the loop
//! ends. A second walk starts from what that says about the counters, and records the accesses.

use std::mem::{replace, take};

use naga::{Block, Expression, Function, Handle, LocalVariable, Span, Statement};

use super::interpreter::{Frame, Interpreter};
use super::linear::{Interval, Linear, Var};
use super::path::{Origin, Path};
use super::value::{Value, integer_range};
use super::walk::{for_each_statement, root_of};

pub(super) struct Loop<'a> {
    pub body: &'a Block,
    pub continuing: &'a Block,
    pub break_if: Option<Handle<Expression>>,
    pub span: Span,
}

/// A variable that moves one way only.
struct Counter {
    local: Handle<LocalVariable>,
    start: Linear,
    /// What each turn adds, if that is one number.
    step: Option<i128>,
    /// Its values at the top of the loop.
    range: Interval,
    /// The most times that the loop can go back to its top.
    repeats: i128,
}

impl<'a> Interpreter<'a> {
    /// Walks a loop, and returns what holds after it.
    pub fn repeat(&mut self, frame: &mut Frame<'a>, looped: &Loop<'a>, before: Path) -> Path {
        let assigned = assigned_locals(frame.function, looped);
        let (counters, repeats) = self.find_counters(frame, looped, &assigned, &before);
        if repeats.is_none() {
            self.findings.endless_loop.get_or_insert(looped.span);
        }
        let turns = repeats.map_or(u64::MAX, |repeats| repeats as u64 + 1);
        let inner = self.weight.saturating_mul(turns);
        let outer = replace(&mut self.weight, inner);
        self.findings.turns = self.findings.turns.saturating_add(inner);

        let mut top = self.forget(frame, &assigned, before.clone());
        let turn = self
            .variables
            .add(Origin::Turn, Interval::new(0, repeats.unwrap_or(0)));
        top.certain &= repeats.is_some() && leaves_only_at_top(looped);
        for counter in &counters {
            let form = self.counter_at(counter, turn, &mut top);
            top.locals[counter.local.index()] = Value::Integer(form);
        }
        self.turn(frame, looped, top);
        self.weight = outer;

        let mut after = self.forget(frame, &assigned, before);
        let returns = looped.body.iter().any(|statement| leaves(statement, false));
        frame.jumps += u32::from(returns);
        after.certain &= repeats.is_some() && !returns;
        after
    }

    fn counter_at(&mut self, counter: &Counter, turn: Var, top: &mut Path) -> Linear {
        let Some(step) = counter.step else {
            return self.variables.opaque(counter.range);
        };
        let form = counter.start.plus(&Linear::variable(turn), step);
        self.variables.restrict(&form, counter.range, top);
        form
    }

    /// The first walk. Also returns the most times that the loop repeats, if that is proved.
    fn find_counters(
        &mut self,
        frame: &mut Frame<'a>,
        looped: &Loop<'a>,
        assigned: &[Handle<LocalVariable>],
        before: &Path,
    ) -> (Vec<Counter>, Option<i128>) {
        let top = self.forget(frame, assigned, before.clone());
        let findings = take(&mut self.findings);
        let again = self.turn(frame, looped, top.clone());
        self.findings = findings;
        let Some(again) = again else {
            return (Vec::new(), Some(0));
        };
        let counters = assigned.iter().filter_map(|&local| {
            let ty = &self.entry.module.types[frame.function.local_variables[local].ty].inner;
            let [
                Value::Integer(start),
                Value::Integer(old),
                Value::Integer(new),
            ] = [before, &top, &again].map(|path| &path.locals[local.index()])
            else {
                return None;
            };
            let start = self.variables.unwrapped(start, integer_range(ty)?, before);
            let starts = self.variables.range(&start, before);
            let news = self
                .variables
                .range(new, &again)
                .within(integer_range(ty)?)
                .or_else(|| {
                    // A product is bounded below by where it started, which the first walk forgot.
                    let news = self.variables.range(new, &again);
                    (is_multiple(old, new) && news.high <= integer_range(ty)?.high).then_some(news)
                })?;
            let (range, repeats) = self.progress([old, new], starts, news, &again)?;
            Some(Counter {
                local,
                start,
                step: new.plus(old, -1).as_constant(),
                range,
                repeats,
            })
        });
        let counters: Vec<_> = counters.collect();
        let repeats = counters.iter().map(|counter| counter.repeats).min();
        (counters, repeats)
    }

    /// The range of a variable that goes from `old` to `new` on each turn, and the most turns that
    /// it allows. `news` is the range of `new`.
    fn progress(
        &self,
        [old, new]: [&Linear; 2],
        starts: Interval,
        news: Interval,
        again: &Path,
    ) -> Option<(Interval, i128)> {
        let rising = Interval::new(starts.low, news.high.max(starts.high));
        let falling = Interval::new(news.low.min(starts.low), starts.high);
        let step = self.variables.range(&new.plus(old, -1), again);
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
            let divided = matches!(self.variables.origin(var), Origin::Quotient { dividend, divisor: 2.. } if dividend == old);
            let shrinks = divided && new.constant == 0 && self.variables.range(old, again).low > 0;
            shrinks.then(|| (falling, i128::from(starts.high.max(1).ilog2()) + 1))
        }
    }

    /// Walks the body once. Returns the path that goes back to the top, if one does.
    fn turn(&mut self, frame: &mut Frame<'a>, looped: &Loop<'a>, top: Path) -> Option<Path> {
        let outer = (take(&mut frame.breaks), take(&mut frame.continues));
        let jumps = frame.jumps;
        frame.loop_depth += 1;
        let end = self.block(frame, looped.body, top);
        let ends = take(&mut frame.continues).into_iter().chain(end);
        let merged = self.variables.merge_all(ends);
        let again = merged.and_then(|path| self.block(frame, looped.continuing, path));
        frame.loop_depth -= 1;
        (frame.breaks, frame.continues) = outer;
        frame.jumps = jumps;
        let again = again?;
        let Some(condition) = looped.break_if else {
            return Some(again);
        };
        let test = self.value(frame, condition, &again).condition();
        self.variables.assume(&test, false, again)
    }

    fn forget(
        &mut self,
        frame: &Frame<'a>,
        locals: &[Handle<LocalVariable>],
        mut path: Path,
    ) -> Path {
        for &local in locals {
            let ty = frame.function.local_variables[local].ty;
            path.locals[local.index()] = self.anything(&self.entry.module.types[ty].inner);
        }
        path
    }
}

/// Whether `new` is `old` times two or more.
fn is_multiple(old: &Linear, new: &Linear) -> bool {
    new.multiple_of(&old.terms)
        .is_some_and(|factor| factor > 1 && old.times(factor) == *new)
}

/// The variables that a loop stores to, or lends to a function.
fn assigned_locals(function: &Function, looped: &Loop<'_>) -> Vec<Handle<LocalVariable>> {
    let mut locals = Vec::new();
    let mut note = |statement: &Statement| {
        let pointers = match statement {
            Statement::Store { pointer, .. } => std::slice::from_ref(pointer),
            Statement::Call { arguments, .. } => arguments,
            _ => &[],
        };
        for &pointer in pointers {
            if let Expression::LocalVariable(local) = *root_of(function, pointer) {
                locals.push(local);
            }
        }
    };
    for_each_statement(looped.body, &mut note);
    for_each_statement(looped.continuing, &mut note);
    locals.sort_unstable();
    locals.dedup();
    locals
}

/// Whether the only way out is the test that `for` and `while` put first.
fn leaves_only_at_top(looped: &Loop<'_>) -> bool {
    let mut statements = looped
        .body
        .iter()
        .skip_while(|first| matches!(first, Statement::Emit(_)));
    let tested = matches!(statements.next(), Some(Statement::If { accept, reject, .. })
        if accept.is_empty() && matches!(reject[..], [Statement::Break]));
    tested && looped.break_if.is_none() && !statements.any(|statement| leaves(statement, true))
}

/// Whether a statement holds a `return`, or a `break` that counts.
fn leaves(statement: &Statement, by_break: bool) -> bool {
    let any = |block: &Block, by_break| block.iter().any(|inner| leaves(inner, by_break));
    match statement {
        Statement::Return { .. } => true,
        Statement::Break => by_break,
        Statement::Block(block) => any(block, by_break),
        Statement::If { accept, reject, .. } => any(accept, by_break) || any(reject, by_break),
        Statement::Switch { cases, .. } => cases.iter().any(|case| any(&case.body, false)),
        Statement::Loop { body, .. } => any(body, false),
        _ => false,
    }
}
