//! Helps the passes that put barriers around a kernel's loops, which every thread must then reach.
//!
//! The guards that would end an invocation early become a mask. An invocation that is masked off still computes
//! values, which is harmless, but stores nothing and enters no loop of its own.

use crate::{
    Expression, Kernel, Label, Op, Place, Space, Statement, Type, Value,
    builder::Builder,
    copy::{Copier, Rewrite},
};

/// One of a kernel's outermost statements.
#[derive(Clone, Copy)]
pub(super) enum Item<'k> {
    /// The rest runs only if the value is as given.
    Guard(Value, bool),
    /// A loop, and the condition under which it is entered.
    Loop(&'k Statement, Option<Value>),
    Other(&'k Statement),
}

/// The kernel's first statements, as far as their guards can become a mask. A loop comes with all that follows it.
pub(super) fn items(kernel: &Kernel) -> Vec<(Item<'_>, &[Statement])> {
    let (mut items, mut rest) = (Vec::new(), &kernel.body[..]);
    while let [first, later @ ..] = rest {
        rest = later;
        let arms = match first {
            Statement::If(test, [accept, reject]) => Some((*test, &accept[..], &reject[..])),
            _ => None,
        };
        let item = match (first, arms) {
            (_, Some((test, [Statement::Exit(Label::KERNEL)], []))) => Item::Guard(test, false),
            (_, Some((test, [], [Statement::Exit(Label::KERNEL)]))) => Item::Guard(test, true),
            (_, Some((test, inner, []) | (test, [], inner))) if later.is_empty() => {
                rest = inner;
                Item::Guard(test, arms.is_some_and(|arms| arms.2.is_empty()))
            }
            _ if first.escapes() => break,
            (&Statement::Let(value), _) if kernel[value].expression.has_effect() => break,
            (Statement::Loop(..), _) => Item::Loop(first, None),
            (_, Some((test, [locals @ .., last @ Statement::Loop(..)], [])))
                if locals.iter().all(|it| matches!(it, Statement::Declare(..))) =>
            {
                items.extend(locals.iter().map(|it| (Item::Other(it), rest)));
                Item::Loop(last, Some(test))
            }
            _ => Item::Other(first),
        };
        items.push((item, rest));
    }
    items
}

/// Copies code that runs whether or not its invocation is `active`.
#[derive(Clone, Copy)]
pub(super) struct Masked {
    pub active: Value,
}

impl Masked {
    /// Masks off the invocations for which `test`, a value of the old kernel, is not `wanted`.
    pub fn guard(&mut self, b: &mut Builder, copier: &mut Copier<'_>, test: Value, wanted: bool) {
        let test = copier.value(b, &mut (), test);
        let passes = if wanted {
            test
        } else {
            b.apply(Op::Not, [test])
        };
        self.active = b.apply(Op::And, [self.active, passes]);
    }

    /// The same mask with a loop's condition in it.
    pub fn entering(
        mut self,
        b: &mut Builder,
        copier: &mut Copier<'_>,
        test: Option<Value>,
    ) -> Self {
        test.into_iter()
            .for_each(|test| self.guard(b, copier, test, true));
        self
    }
}

impl Rewrite for Masked {
    fn expression(&mut self, b: &mut Builder, mut expression: Expression, ty: Type) -> Value {
        let Expression::Load(place) = &mut expression else {
            return b.emit(expression, ty);
        };
        let def = &b[place.variable];
        if b.integer(self.active) == Some(1) {
            return b.emit(expression, ty);
        }
        if def.space == Space::Local || !def.is_writable() {
            place.in_bounds = false;
            return b.emit(expression, ty);
        }
        // An idle invocation's load could race with another's store.
        let zero = b.zero(&ty);
        let held = b.declare("loaded", zero);
        b.when(self.active, |b| {
            let value = b.emit(expression, ty);
            b.store(held, value);
        });
        b.load(held)
    }

    fn store(&mut self, b: &mut Builder, mut place: Place, value: Value) {
        if b[place.variable].space == Space::Local {
            place.in_bounds = false;
            return b.store(place, value);
        }
        b.when(self.active, |b| b.store(place, value));
    }
}
