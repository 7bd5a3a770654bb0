//! Joins launches into one kernel, in which each thread runs them in turn.
//!
//! Condition: whatever one launch writes and another uses is touched by one thread alone, or the dispatch is one
//! workgroup and the sequence has barriers. A launch that can see its workgroups has the new kernel's workgroup size.
//! An array in a register is used at one element by each thread.

use super::{
    checked,
    redirect::{confine, load_as, store_as, triple},
};
use crate::{
    Barrier, BuiltIn, Expression, Kernel, Length, Op, Operands, Place, Query, Space, Type, Value,
    Variable, VariableDef,
    analysis::{Interval, Var},
    builder::Builder,
    copy::{Copier, Rewrite},
    recipe::{Binding, Home, Placement, Redirect, Register, Run, Sequence, Stage, StageInput},
};

/// The new kernel's bindings are `slots`, and then a uniform array for each column, with a value for each turn.
#[tracing::instrument(level = "trace", skip_all)]
pub fn fuse(
    kernels: &[&Kernel],
    sequence: &Sequence,
    slots: &[&VariableDef],
    workgroup_size: [u32; 3],
) -> Kernel {
    let mut b = Builder::new(workgroup_size);
    let slots: Vec<_> = slots.iter().map(|&slot| b.binding(slot.clone())).collect();
    let registers = sequence
        .registers
        .iter()
        .map(|register| Held::declare(&mut b, kernels, register, &slots));
    let fuser = Fuser {
        kernels,
        registers: registers.collect(),
        slots,
    };
    for (index, run) in sequence.runs.iter().enumerate() {
        let followed = run.turns > 1 || index + 1 < sequence.runs.len();
        fuser.run(
            &mut b,
            run,
            sequence
                .barriers
                .then_some(run.stages.len() - usize::from(!followed)),
        );
    }
    fuser
        .registers
        .iter()
        .for_each(|register| register.write_back(&mut b));
    checked("fuse", b.finish())
}

struct Fuser<'a> {
    kernels: &'a [&'a Kernel],
    slots: Vec<Variable>,
    registers: Vec<Held>,
}

/// A register's variable. If it is to be stored, it also has a flag that says it was changed, and its place.
struct Held {
    variable: Variable,
    store: Option<(Variable, Place, Value)>,
}

impl Held {
    fn declare(
        b: &mut Builder,
        kernels: &[&Kernel],
        register: &Register,
        slots: &[Variable],
    ) -> Self {
        let Register {
            like,
            as_bits,
            ref home,
        } = *register;
        let array = match home {
            Some(home) => b[slots[home.slot]].clone(),
            None => Binding {
                like,
                as_bits,
                writable: true,
            }
            .declaration(kernels),
        };
        let elements = array
            .ty
            .sequence()
            .expect("a register holds an array's element");
        let zero = b.zero(&elements.element);
        let variable = b.declare(&like.declaration(kernels).name, zero);
        let Some(home) = home else {
            return Self {
                variable,
                store: None,
            };
        };
        let index = own_element(b, home, elements.stride);
        let exists = b.apply_number(Op::Less, index, home.len);
        let place = Place {
            in_bounds: true,
            ..Place::from(slots[home.slot]).at(index)
        };
        if home.load {
            let wanted = owns_an_element(b, home, exists);
            b.when(wanted, |b| {
                let value = b.load(place.clone());
                b.store(variable, value);
            });
        }
        let no = b.literal(false);
        let store = home
            .store
            .then(|| (b.declare("changed", no), place, exists));
        Self { variable, store }
    }

    fn write_back(&self, b: &mut Builder) {
        if let Some((changed, place, exists)) = &self.store {
            let (changed, value) = (b.load(*changed), b.load(self.variable));
            let wanted = b.apply(Op::And, [changed, *exists]);
            b.when(wanted, |b| b.store(place.clone(), value));
        }
    }
}

/// One of the nine ids, which are numbered as [`Var`] has them.
fn id(b: &mut Builder, index: usize) -> Value {
    let built_in = [
        BuiltIn::GlobalInvocationId,
        BuiltIn::WorkgroupId,
        BuiltIn::LocalInvocationId,
    ][index / 3];
    let all = b.built_in(built_in);
    b.part(all, index as u32 % 3)
}

/// The index of the element that a thread owns. Negative factors wrap, and so does the sum.
fn own_element(b: &mut Builder, home: &Home, stride: u32) -> Value {
    let stride = i128::from(stride);
    let first = b.literal(home.footprint.own_bytes().low.div_euclid(stride) as u32);
    let terms = home
        .footprint
        .factors
        .into_iter()
        .enumerate()
        .filter(|term| term.1 != 0);
    terms.fold(first, |sum, (index, factor)| {
        let id = id(b, index);
        let term = b.apply_number(Op::Multiply, id, (factor / stride) as u32);
        b.apply(Op::Add, [sum, term])
    })
}

/// Whether a thread is among those that may touch the array, given that its element `exists`.
fn owns_an_element(b: &mut Builder, home: &Home, exists: Value) -> Value {
    let footprint = &home.footprint;
    let ids = (0..3).flat_map(|axis| match footprint.pins(Var::global(axis)) {
        true => vec![Var::global(axis)],
        false => vec![Var::workgroup(axis), Var::local(axis)],
    });
    let mut all = exists;
    for index in ids.map(Var::index) {
        let Interval { low, high } = footprint.ids[index];
        for (op, bound, loosest) in [(Op::GreaterEqual, low, 0), (Op::LessEqual, high, u32::MAX)] {
            if let Some(bound) = u32::try_from(bound).ok().filter(|&bound| bound != loosest) {
                let id = id(b, index);
                let holds = b.apply_number(op, id, bound);
                all = b.apply(Op::And, [all, holds]);
            }
        }
    }
    all
}

impl Fuser<'_> {
    /// A barrier follows each of the first `barriers` stages.
    fn run(&self, b: &mut Builder, run: &Run, barriers: Option<usize>) {
        let body = |b: &mut Builder, turn: Value| {
            for (index, stage) in run.stages.iter().enumerate() {
                self.stage(b, stage, (turn, run.turns));
                if Some(index) < barriers {
                    b.barrier(Barrier::Storage);
                }
            }
        };
        let range = [0, run.turns].map(|turn| b.literal(turn));
        match run.turns {
            1 => body(b, range[0]),
            _ => b.counted_loop(range, 1, body),
        }
    }

    fn stage(&self, b: &mut Builder, stage: &Stage, (turn, turns): (Value, u32)) {
        for &register in &stage.fresh {
            let variable = self.registers[register].variable;
            let zero = b.zero(&b[variable].ty.clone());
            b.store(variable, zero);
        }
        let kernel = self.kernels[stage.kernel];
        let (mut copier, mut moves) = (Copier::new(kernel), Vec::new());
        for (&binding, &redirect) in kernel.bindings.iter().zip(&stage.redirects) {
            // Each binding keeps a stand-in until its accesses are redirected, as two may have become one.
            let def = &kernel[binding];
            let target = match redirect.source {
                StageInput::Slot(slot) => self.slots[slot],
                StageInput::Register { register, .. } => self.registers[register].variable,
                StageInput::Column => {
                    let values = Type::array(def.ty.clone(), Length::Fixed(turns));
                    b.binding(VariableDef {
                        ty: values,
                        space: Space::Uniform,
                        ..def.clone()
                    })
                }
            };
            let stand_in = if def.space == Space::Handle {
                target
            } else {
                b.variable(def.clone())
            };
            copier.map(binding, stand_in);
            moves.extend((stand_in != target).then_some(Move {
                stand_in,
                target,
                redirect,
            }));
        }
        place(b, stage, kernel.workgroup_size, |b, global| {
            let workgroups = workgroups(b, stage);
            let mut pass = StageRewrite {
                moves,
                registers: &self.registers,
                global,
                workgroups,
                turn,
            };
            copier.inline(b, &mut pass);
        });
    }
}

/// What `num_workgroups` is to a stage.
fn workgroups(b: &mut Builder, stage: &Stage) -> Value {
    let axes = [0, 1, 2].map(|axis| match stage.workgroups[axis] {
        Some(count) => b.literal(count),
        None => {
            let all = b.built_in(BuiltIn::NumWorkgroups);
            b.part(all, axis as u32)
        }
    });
    b.construct(BuiltIn::NumWorkgroups.ty(), &axes[..])
}

/// Calls `body` where the threads that run a stage will reach it, with the stage's global id.
fn place(b: &mut Builder, stage: &Stage, size: [u32; 3], body: impl FnOnce(&mut Builder, Value)) {
    let threads = [0, 1, 2].map(|axis| Some(stage.workgroups[axis]? * size[axis]));
    let below = |b: &mut Builder, id: BuiltIn, limits: [Option<u32>; 3]| {
        let (id, limits) = (
            b.built_in(id),
            triple(b, limits.map(|limit| limit.unwrap_or(u32::MAX))),
        );
        let each = b.apply(Op::Less, [id, limits]);
        b.apply(Op::AllOf, [each])
    };
    let (runs, global) = match stage.placement {
        Placement::Everywhere => (b.literal(true), BuiltIn::GlobalInvocationId),
        Placement::Workgroups => (
            below(b, BuiltIn::WorkgroupId, stage.workgroups),
            BuiltIn::GlobalInvocationId,
        ),
        Placement::Threads => (
            below(b, BuiltIn::GlobalInvocationId, threads),
            BuiltIn::GlobalInvocationId,
        ),
        Placement::FirstThreads => {
            let (thread, within) = (
                b.built_in(BuiltIn::LocalInvocationIndex),
                below(b, BuiltIn::WorkgroupId, threads),
            );
            let first = b.apply_number(Op::Equal, thread, 0);
            (b.apply(Op::And, [first, within]), BuiltIn::WorkgroupId)
        }
        Placement::Folded => {
            let [x, y, z] = threads.map(|threads| threads.expect("only fixed grids are folded"));
            let range = [
                b.built_in(BuiltIn::LocalInvocationIndex),
                b.literal(x * y * z),
            ];
            return b.counted_loop(range, b.threads(), |b, index| {
                let axes = [(1, x), (x, y), (x * y, z)].map(|(step, count)| {
                    let along = b.apply_number(Op::Divide, index, step);
                    b.apply_number(Op::Remainder, along, count)
                });
                let global = b.construct(BuiltIn::GlobalInvocationId.ty(), &axes[..]);
                body(b, global);
            });
        }
    };
    let global = b.built_in(global);
    b.when(runs, |b| body(b, global));
}

/// A buffer of a stage, and the variable that now has its contents.
#[derive(Clone, Copy)]
struct Move {
    stand_in: Variable,
    target: Variable,
    redirect: Redirect,
}

struct StageRewrite<'a> {
    moves: Vec<Move>,
    registers: &'a [Held],
    global: Value,
    workgroups: Value,
    turn: Value,
}

impl StageRewrite<'_> {
    fn find(&self, variable: Variable) -> Option<Move> {
        self.moves
            .iter()
            .copied()
            .find(|moved| moved.stand_in == variable)
    }

    /// Where a place has moved, and whether a store to it is to happen.
    fn locate(&self, b: &mut Builder, mut place: Place, moved: Move) -> (Place, Value) {
        place.in_bounds |= moved.redirect.in_bounds;
        let whole = b[place.variable].ty.clone();
        let (indices, allowed) = match moved.redirect.source {
            StageInput::Slot(_) => (place.indices, b.literal(true)),
            StageInput::Column => (
                std::iter::once(self.turn).chain(place.indices).collect(),
                b.literal(true),
            ),
            StageInput::Register { len, .. } => {
                let confined = confine(b, &whole, &place, len);
                place.in_bounds = true;
                (
                    Operands::from_slice(&confined.indices[1..]),
                    confined.unchanged,
                )
            }
        };
        (
            Place {
                variable: moved.target,
                indices,
                in_bounds: place.in_bounds,
            },
            allowed,
        )
    }
}

impl Rewrite for StageRewrite<'_> {
    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        let moved = expression
            .variables()
            .next()
            .and_then(|variable| self.find(variable));
        match (expression, moved) {
            (Expression::BuiltIn(BuiltIn::GlobalInvocationId), _) => self.global,
            (Expression::BuiltIn(BuiltIn::NumWorkgroups), _) => self.workgroups,
            (Expression::Load(place), Some(moved)) => {
                let (place, _) = self.locate(b, place, moved);
                load_as(b, place, &ty)
            }
            (Expression::Atomic(op, place, operands), Some(moved)) => {
                let (place, _) = self.locate(b, place, moved);
                b.emit(Expression::Atomic(op, place, operands), ty)
            }
            (Expression::Size(_, Query::ArrayLength), Some(moved)) => match moved.redirect.source {
                StageInput::Register { len, .. } => b.literal(len),
                _ => b.emit(Expression::Size(moved.target, Query::ArrayLength), ty),
            },
            (expression, _) => b.emit(expression, ty),
        }
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        let Some(moved) = self.find(place.variable) else {
            return b.store(place, value);
        };
        let (place, allowed) = self.locate(b, place, moved);
        store_as(b, place, value, allowed);
        if let StageInput::Register { register, .. } = moved.redirect.source
            && let Some((changed, ..)) = self.registers[register].store
        {
            let yes = b.literal(true);
            b.when(allowed, |b| b.store(changed, yes));
        }
    }
}
