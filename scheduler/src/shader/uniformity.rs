//! Finds barriers that only some threads of a workgroup may reach. Native wgpu lets them pass.
//!
//! This follows WGSL's uniformity analysis, in one pass over each function. It misses what a loop
//! carries from one turn to the next, and what goes through a pointer argument. naga's own analysis
//! would raise false alarms: to it, every variable, texture size and `arrayLength` of a writable buffer
//! differs by thread.

use std::ops::{BitOr, BitOrAssign};

use naga::{
    AddressSpace, Binding, Block, BuiltIn, Expression, Function, FunctionArgument, Handle, Module,
    Span, Statement, StorageAccess, TypeInner,
};

use crate::analysis::walk::{operands, root_of};

/// Each branch copies the state of the variables, so only so many of a function's are followed.
const MOST_LOCALS: usize = 1024;

/// What a value, or reaching a statement, depends on: the thread, and a bit for each argument.
#[derive(Clone, Copy, Default)]
struct Causes(u64);

impl Causes {
    const NONE: Self = Self(0);
    const THREAD: Self = Self(1);

    fn argument(index: usize) -> Self {
        Self(2_u64.unbounded_shl(index as u32))
    }

    fn includes(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// A callee's causes, as its caller sees them.
    fn given(self, arguments: impl Iterator<Item = Self>) -> Self {
        let named = arguments
            .enumerate()
            .filter(|(index, _)| self.includes(Self::argument(*index)));
        named.fold(Self(self.0 & Self::THREAD.0), |all, (_, one)| all | one)
    }
}

impl BitOr for Causes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Causes {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// What a caller needs to know of a function.
struct Summary {
    result: Causes,
    /// What decides whether its barriers are reached, if it has any.
    barriers: Option<Causes>,
}

/// What decides whether a thread has left the statements so far, by each way out.
#[derive(Clone, Copy, Default)]
struct Exits {
    returned: Causes,
    broke: Causes,
    continued: Causes,
}

/// The barriers, and calls that hold one, that some threads may not reach.
pub(super) fn divergent_barriers(module: &Module) -> Vec<Span> {
    let (mut summaries, mut found) = (Vec::new(), Vec::new());
    // naga puts each function after those that it calls.
    let helpers = module
        .functions
        .iter()
        .map(|(_, function)| (function, false));
    let entries = module
        .entry_points
        .iter()
        .map(|entry| (&entry.function, true));
    for (function, is_entry) in helpers.chain(entries) {
        let mut walk = Walk::new(module, function, is_entry, &summaries);
        walk.block(&function.body, Causes::NONE);
        let (divergent, others): (Vec<_>, Vec<_>) = walk
            .barriers
            .into_iter()
            .partition(|(_, causes)| causes.includes(Causes::THREAD));
        found.extend(divergent.into_iter().map(|(span, _)| span));
        let summary = Summary {
            result: walk.result,
            barriers: others.into_iter().map(|site| site.1).reduce(Causes::bitor),
        };
        summaries.push(summary);
    }
    found
}

struct Walk<'a> {
    module: &'a Module,
    function: &'a Function,
    summaries: &'a [Summary],
    values: Vec<Causes>,
    locals: Vec<Causes>,
    exits: Exits,
    result: Causes,
    barriers: Vec<(Span, Causes)>,
}

impl<'a> Walk<'a> {
    fn new(
        module: &'a Module,
        function: &'a Function,
        is_entry: bool,
        summaries: &'a [Summary],
    ) -> Self {
        let unemitted = |(_, expression): (_, &Expression)| match *expression {
            Expression::FunctionArgument(index) if is_entry => {
                input(module, &function.arguments[index as usize])
            }
            Expression::FunctionArgument(index) => Causes::argument(index as usize),
            Expression::AtomicResult { .. }
            | Expression::SubgroupBallotResult
            | Expression::SubgroupOperationResult { .. } => Causes::THREAD,
            _ => Causes::NONE,
        };
        Self {
            module,
            function,
            summaries,
            values: function.expressions.iter().map(unemitted).collect(),
            locals: vec![Causes::NONE; function.local_variables.len().min(MOST_LOCALS)],
            exits: Exits::default(),
            result: Causes::NONE,
            barriers: Vec::new(),
        }
    }

    fn value(&self, handle: Handle<Expression>) -> Causes {
        self.values[handle.index()]
    }

    fn local(&mut self, pointer: Handle<Expression>) -> Option<&mut Causes> {
        match *root_of(self.function, pointer) {
            Expression::LocalVariable(local) => self.locals.get_mut(local.index()),
            _ => None,
        }
    }

    fn block(&mut self, block: &Block, around: Causes) {
        for (statement, &span) in block.span_iter() {
            let exits = self.exits;
            let control = around | exits.returned | exits.broke | exits.continued;
            self.statement(statement, span, control);
        }
    }

    fn statement(&mut self, statement: &Statement, span: Span, control: Causes) {
        match *statement {
            Statement::Emit(ref range) => range.clone().for_each(|handle| self.emit(handle)),
            Statement::Store { pointer, value } => self.store(pointer, self.value(value) | control),
            Statement::ControlBarrier(kind) if kind.contains(naga::Barrier::SUB_GROUP) => {}
            Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } => {
                self.barriers.push((span, control));
            }
            Statement::Call {
                function,
                ref arguments,
                result,
            } => self.call(function, arguments, result, (span, control)),
            Statement::Return { value } => {
                self.exits.returned |= control;
                self.result |= control | value.map_or(Causes::NONE, |value| self.value(value));
            }
            Statement::Break => self.exits.broke |= control,
            Statement::Continue => self.exits.continued |= control,
            Statement::Block(ref inner) => self.block(inner, control),
            Statement::If {
                condition,
                ref accept,
                ref reject,
            } => self.branches([accept, reject], control | self.value(condition)),
            Statement::Switch {
                selector,
                ref cases,
            } => {
                let broke = self.exits.broke;
                let bodies = cases.iter().filter(|case| !case.fall_through);
                self.branches(
                    bodies.map(|case| &case.body),
                    control | self.value(selector),
                );
                self.exits.broke = broke;
            }
            Statement::Loop {
                ref body,
                ref continuing,
                break_if,
            } => self.repeat([body, continuing], break_if, control),
            _ => {}
        }
    }

    fn emit(&mut self, handle: Handle<Expression>) {
        let expression = &self.function.expressions[handle];
        let own = match *expression {
            Expression::ArrayLength(_) => return,
            Expression::Load { pointer } => match *root_of(self.function, pointer) {
                Expression::GlobalVariable(global) => {
                    contents(self.module.global_variables[global].space)
                }
                _ => self.local(pointer).map_or(Causes::NONE, |local| *local),
            },
            _ => Causes::NONE,
        };
        let operands = operands(expression).into_iter();
        self.values[handle.index()] = operands.fold(own, |all, operand| all | self.value(operand));
    }

    fn store(&mut self, pointer: Handle<Expression>, value: Causes) {
        let whole = matches!(
            self.function.expressions[pointer],
            Expression::LocalVariable(_)
        );
        let stored = value | self.value(pointer);
        if let Some(local) = self.local(pointer) {
            *local = if whole { stored } else { *local | stored };
        }
    }

    fn call(
        &mut self,
        function: Handle<Function>,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
        (span, control): (Span, Causes),
    ) {
        let callee = &self.summaries[function.index()];
        let given = |causes: Causes| causes.given(arguments.iter().map(|&one| self.value(one)));
        let (barriers, returned) = (callee.barriers.map(given), given(callee.result));
        self.barriers
            .extend(barriers.map(|causes| (span, causes | control)));
        if let Some(result) = result {
            self.values[result.index()] = returned;
        }
        for &argument in arguments {
            if let Some(lent) = self.local(argument) {
                *lent = Causes::NONE;
            }
        }
    }

    fn branches<'b>(&mut self, blocks: impl IntoIterator<Item = &'b Block>, control: Causes) {
        let (locals, exits) = (self.locals.clone(), self.exits);
        let (mut merged, mut left) = (vec![Causes::NONE; locals.len()], exits);
        for block in blocks {
            self.locals.copy_from_slice(&locals);
            self.exits = exits;
            self.block(block, control);
            left.returned |= self.exits.returned;
            left.broke |= self.exits.broke;
            left.continued |= self.exits.continued;
            if !block.last().is_some_and(Statement::is_terminator) {
                let pairs = merged.iter_mut().zip(&self.locals);
                pairs.for_each(|(all, &one)| *all |= one);
            }
        }
        (self.locals, self.exits) = (merged, left);
    }

    fn repeat(
        &mut self,
        blocks: [&Block; 2],
        break_if: Option<Handle<Expression>>,
        control: Causes,
    ) {
        let (before, first) = (self.exits, self.barriers.len());
        blocks.iter().for_each(|block| self.block(block, control));
        let Exits {
            returned, broke, ..
        } = self.exits;
        // A thread that has left misses the barriers of the next turn.
        let left = returned | broke | break_if.map_or(Causes::NONE, |test| self.value(test));
        let inside = self.barriers[first..].iter_mut();
        inside.for_each(|(_, causes)| *causes |= left);
        self.exits = Exits { returned, ..before };
    }
}

/// Whatever threads can write may differ among them.
fn contents(space: AddressSpace) -> Causes {
    if space.access().contains(StorageAccess::STORE) {
        Causes::THREAD
    } else {
        Causes::NONE
    }
}

/// The causes of an entry point's argument. A struct of built-ins counts as one value.
fn input(module: &Module, argument: &FunctionArgument) -> Causes {
    let causes = |binding: &Binding| match binding {
        Binding::BuiltIn(
            BuiltIn::WorkGroupId
            | BuiltIn::NumWorkGroups
            | BuiltIn::SubgroupSize
            | BuiltIn::NumSubgroups,
        ) => Causes::NONE,
        _ => Causes::THREAD,
    };
    match &module.types[argument.ty].inner {
        TypeInner::Struct { members, .. } => {
            let bindings = members.iter().filter_map(|member| member.binding.as_ref());
            bindings.map(causes).fold(Causes::NONE, Causes::bitor)
        }
        _ => argument.binding.as_ref().map_or(Causes::NONE, causes),
    }
}
