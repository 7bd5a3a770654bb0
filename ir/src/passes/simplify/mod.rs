//! Makes the most of what is known before a kernel runs. It suits any kernel.
//!
//! One walk copies the kernel through the builder, which folds constants. On the way, a load from a local variable
//! becomes the value that was stored there, equal values are computed once, and a branch or a loop that is never
//! entered is left out. No arithmetic is reordered.

mod contents;
mod values;

use self::{contents::Contents, values::Values};
use super::remove_dead_code;
use crate::{
    Block, Case, Expression, Kernel, Label, Place, Span, Statement, Value,
    builder::{Builder, drop_final_exits, fold::is_out_of_bounds},
    copy::Copier,
    persistent::PersistentMap,
    walk,
};

/// Forwards stores to loads, folds constants, merges equal values, and removes the code that is then dead.
#[tracing::instrument(level = "trace", skip_all)]
pub fn simplify(kernel: &Kernel) -> Kernel {
    let (b, copier) = kernel.start_copy();
    let mut pass = Simplifier {
        b,
        copier,
        values: Values::default(),
        exits: Vec::new(),
    };
    pass.statements(&kernel.body, Locals::default());
    remove_dead_code(&pass.b.finish())
}

/// What each local variable holds on one path, by its index in the old kernel.
type Locals = PersistentMap<Contents>;

struct Simplifier<'a> {
    b: Builder,
    copier: Copier<'a>,
    values: Values,
    /// The paths that have reached an exit, and wait for the end of the old block or loop that it names.
    exits: Vec<(Label, Locals)>,
}

impl Simplifier<'_> {
    /// Copies statements into the open block, and returns the path that reaches their end, if one does.
    fn statements(&mut self, block: &[Statement], locals: Locals) -> Option<Locals> {
        block.iter().try_fold(locals, |locals, statement| {
            self.statement(statement, locals)
        })
    }

    /// Copies statements into a block of their own, whose values are out of scope after it.
    fn nested(&mut self, block: &[Statement], locals: Locals) -> (Block, Option<Locals>) {
        let scope = self.values.enter();
        self.b.open();
        let end = self.statements(block, locals);
        self.values.leave(scope);
        (self.b.close(), end)
    }

    fn value(&mut self, old: Value) -> Value {
        self.copier.value(&mut self.b, &mut (), old)
    }

    fn statement(&mut self, statement: &Statement, mut locals: Locals) -> Option<Locals> {
        match *statement {
            Statement::Let(old) => {
                self.compute(old, &mut locals);
                return Some(locals);
            }
            Statement::If(test, ref blocks) => return self.branch(test, blocks, locals),
            Statement::Switch(selector, ref cases) => return self.switch(selector, cases, locals),
            Statement::Block(label, ref body) => return self.labelled(label, body, locals),
            Statement::Loop(label, ref body, span) => {
                return self.repeat(label, body, span, locals);
            }
            Statement::Declare(local, value) => {
                locals.insert(local.index(), self.value(value).into())
            }
            Statement::Store(ref old, value, _) => {
                let place = self.copier.place(&mut self.b, &mut (), old);
                let value = self.value(value);
                if !is_out_of_bounds(&self.b, &place) {
                    assign(&mut locals, old, &self.b, &place.indices, value.into());
                }
            }
            Statement::Exit(Label::KERNEL) | Statement::Barrier(..) => {}
            Statement::Exit(label) => self.exits.push((label, locals.clone())),
        }
        self.copier.statement(&mut self.b, &mut (), statement);
        (!matches!(statement, Statement::Exit(_))).then_some(locals)
    }

    fn compute(&mut self, old: Value, locals: &mut Locals) {
        let (from, b) = (self.copier.from, &mut self.b);
        let def = &from[old];
        let expression = self.copier.expression(b, &mut (), &def.expression);
        b.span = def.span;
        let new = match (def.expression.place(), &expression) {
            (Some(source), Expression::Load(place))
                if let Some(contents) = locals.get(source.variable.index()) =>
            {
                let known =
                    self.values
                        .read(b, contents, &from[source.variable].ty, &place.indices);
                known.unwrap_or_else(|| {
                    let loaded = self.values.emit(b, expression.clone(), def.ty.clone());
                    if place
                        .indices
                        .iter()
                        .all(|&index| b.constant(index).is_some())
                    {
                        assign(locals, source, b, &place.indices, loaded.into());
                    }
                    loaded
                })
            }
            _ => self.values.emit(b, expression, def.ty.clone()),
        };
        def.name.iter().for_each(|name| b.name(new, name));
        self.copier.set(old, new);
    }

    fn branch(&mut self, test: Value, blocks: &[Block; 2], locals: Locals) -> Option<Locals> {
        let test = self.value(test);
        if let Some(holds) = self.b.integer(test) {
            return self.statements(&blocks[usize::from(holds == 0)], locals);
        }
        let (accept, accepted) = self.nested(&blocks[0], locals.clone());
        let (reject, rejected) = self.nested(&blocks[1], locals);
        self.b.branch(test, [accept, reject]);
        Locals::join_all(accepted.into_iter().chain(rejected), Contents::meet)
    }

    fn switch(&mut self, selector: Value, cases: &[Case], locals: Locals) -> Option<Locals> {
        let selector = self.value(selector);
        if let Some(bits) = self.b.constant(selector).map(|known| known.component(0)) {
            let listed = cases.iter().find(|case| case.values.contains(&bits));
            return self.statements(&listed.or(cases.last())?.body, locals);
        }
        let mut ends = Vec::new();
        let cases = cases.iter().map(|case| {
            let (body, end) = self.nested(&case.body, locals.clone());
            ends.extend(end);
            Case {
                values: case.values.clone(),
                body,
            }
        });
        let cases = cases.collect();
        self.b.switch(selector, cases);
        Locals::join_all(ends, Contents::meet)
    }

    fn labelled(&mut self, old: Label, body: &[Statement], locals: Locals) -> Option<Locals> {
        let (scope, waiting) = (self.values.enter(), self.exits.len());
        let label = self.copier.relabel(&mut self.b, old);
        self.b.open();
        let end = self.statements(body, locals);
        let mut body = self.b.close();
        drop_final_exits(&mut body, label);
        // A block that nothing leaves early is dissolved, and then its values stay in scope.
        if body.iter().any(|statement| statement.exits(label)) {
            self.values.leave(scope);
        }
        self.b.labelled(label, body);
        self.after(old, waiting, end)
    }

    fn repeat(
        &mut self,
        old: Label,
        body: &[Statement],
        span: Span,
        mut locals: Locals,
    ) -> Option<Locals> {
        if let Some(start) = self.only_turn(old, body, &locals) {
            return self.labelled(old, start, locals);
        }
        let from = self.copier.from;
        walk(body, &mut |statement| {
            if let Some(place) = from.written(statement) {
                assign(
                    &mut locals,
                    place,
                    from,
                    &place.indices,
                    Contents::default(),
                );
            }
        });
        let (label, waiting) = (self.copier.relabel(&mut self.b, old), self.exits.len());
        let (body, _) = self.nested(body, locals);
        self.b.repeat(label, body, span);
        self.after(old, waiting, None)
    }

    /// A loop's body up to its first test, if that test surely ends the first turn.
    ///
    /// The trial stops at an inner loop, so that no statement is tried for more than one loop.
    fn only_turn<'b>(
        &mut self,
        old: Label,
        body: &'b [Statement],
        locals: &Locals,
    ) -> Option<&'b [Statement]> {
        let start = &body[..=body.iter().position(Statement::escapes)?];
        let mut is_loop = |statement: &Statement| matches!(statement, Statement::Loop(..));
        if start.iter().any(|statement| statement.any(&mut is_loop)) {
            return None;
        }
        let waiting = self.exits.len();
        self.copier.relabel(&mut self.b, old);
        let (_, end) = self.nested(start, locals.clone());
        self.exits.truncate(waiting);
        end.is_none().then_some(start)
    }

    /// Joins `end` with the paths that have left `label`. They are among the exits from `first` on.
    fn after(&mut self, label: Label, first: usize, end: Option<Locals>) -> Option<Locals> {
        let own = self.exits.extract_if(first.., |exit| exit.0 == label);
        Locals::join_all(own.map(|exit| exit.1).chain(end), Contents::meet)
    }
}

/// Notes what a place of the old kernel now holds, if it is in a local variable. `indices` are values of `kernel`.
fn assign(locals: &mut Locals, place: &Place, kernel: &Kernel, indices: &[Value], new: Contents) {
    let local = place.variable.index();
    if let Some(old) = locals.get(local) {
        locals.insert(local, old.with(kernel, indices, new));
    }
}
