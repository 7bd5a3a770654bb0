//! Keeps a buffer's element in a local variable while a loop updates it, as in `c[i] += a[k] * b[k]`.
//!
//! Condition: the kernel is race-free. The loop runs to its end, has no barrier, and stores to the element in every
//! turn. It uses no other part of that buffer.

use foldhash::HashMap;

use super::{Hoisting, checked, hoist, simplify};
use crate::{
    Expression, Kernel, Label, Place, Space, Statement, Type, Value, Variable,
    analysis::CountedLoop,
    builder::Builder,
    copy::{Copier, Rewrite},
    walk,
};

/// It returns `None` if no loop has such an element.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn promote(kernel: &Kernel) -> Option<Kernel> {
    let mut is_likely = false;
    walk(&kernel.body, &mut |statement| {
        is_likely |= matches!(statement, Statement::Loop(_, body, _) if stores(kernel, body).next().is_some());
    });
    // Hoisting leaves the indices that no turn changes before their loops.
    let kernel = &is_likely.then(|| hoist(kernel, Hoisting::Everything))?;
    let elements = CountedLoop::all(kernel).into_iter();
    let elements = elements.filter_map(|(label, it)| Some((label, element(kernel, &it)?)));
    let mut pass = Promoter {
        elements: elements.collect(),
        held: HashMap::default(),
    };
    (!pass.elements.is_empty())
        .then(|| simplify(&checked("promoting", kernel.rewritten(&mut pass))))
}

/// The places in buffers that a block itself stores to.
fn stores<'k>(kernel: &Kernel, block: &'k [Statement]) -> impl Iterator<Item = &'k Place> {
    block.iter().filter_map(|statement| match statement {
        Statement::Store(place, ..) if kernel[place.variable].space == Space::Writable => {
            Some(place)
        }
        _ => None,
    })
}

fn element<'k>(kernel: &Kernel, counted: &CountedLoop<'k>) -> Option<&'k Place> {
    (counted.turns > Some(0) && !counted.leaves_early()).then_some(())?;
    stores(kernel, counted.body).find(|place| {
        let def = &kernel[place.variable];
        let forbids = &mut |statement: &Statement| {
            let is_other =
                |it: &Place| it.variable == place.variable && it.indices != place.indices;
            kernel.is_barrier(statement)
                || kernel.accessed(statement).is_some_and(is_other)
                || matches!(statement, Statement::Let(value) if place.indices.contains(value))
        };
        def.attributes.is_empty()
            && !def.ty.has_atomic()
            && !place.indices.contains(&counted.value)
            && !counted.statements().any(|it| it.any(forbids))
    })
}

struct Promoter<'k> {
    /// The element of each loop that is yet to be copied.
    elements: HashMap<Label, &'k Place>,
    /// The local variable that stands for each buffer's element here.
    held: HashMap<Variable, Variable>,
}

impl Promoter<'_> {
    fn place(&self, place: Place) -> Place {
        self.held
            .get(&place.variable)
            .map_or(place, |&local| local.into())
    }
}

impl Rewrite for Promoter<'_> {
    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        match expression {
            Expression::Load(place) => b.emit(Expression::Load(self.place(place)), ty),
            other => b.emit(other, ty),
        }
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        b.store(self.place(place), value);
    }

    fn statement(&mut self, b: &mut Builder, copier: &mut Copier<'_>, old: &Statement) -> bool {
        let Some(element) = old.label().and_then(|label| self.elements.remove(&label)) else {
            return false;
        };
        let element = copier.place(b, self, element);
        // An outer loop may hold it already.
        if self.held.contains_key(&element.variable) {
            return false;
        }
        let first = b.load(element.clone());
        let local = b.declare("element", first);
        self.held.insert(element.variable, local);
        copier.statement(b, self, old);
        self.held.remove(&element.variable);
        let last = b.load(local);
        b.store(element, last);
        true
    }
}
