//! Shares the turns of an invocation's long loops among several threads, its lanes.
//!
//! Each lane runs what comes before a loop, and takes every so many of its turns. The lanes then combine their totals
//! in workgroup memory. The first lane alone runs what follows the last such loop.
//!
//! Condition: the turns can run in any order, as [`ParallelLoop`] finds, and nothing before them has an effect. Sums of
//! floats round otherwise, so this is not for the exact mode.

use std::array;

use super::{
    checked,
    prefix::{Item, Masked, items},
};
use crate::{
    Barrier, BuiltIn, Expression, GridKernel, Kernel, Length, Op, Place, Space, Statement,
    StorageAccess, TextureClass, Type, Value, Variable, VariableDef,
    analysis::{CountedLoop, ParallelLoop},
    builder::Builder,
    copy::Copier,
};

/// The totals that one thread combines between two barriers.
const RADIX: u32 = 4;

/// The loops that [`split`] would split.
pub(crate) fn parallel_loops(kernel: &Kernel) -> Vec<ParallelLoop<'_>> {
    let (mut counted, mut found) = (CountedLoop::all(kernel), Vec::new());
    for (item, _) in items(kernel) {
        match item {
            Item::Guard(..) => {}
            Item::Other(other) if !kernel.has_effect(other) && !other.has_loop() => {}
            Item::Loop(statement, _)
                if let Some(counted) = statement.label().and_then(|it| counted.remove(&it))
                    && let Some(parallel) = ParallelLoop::new(kernel, counted) =>
            {
                found.push(parallel);
            }
            _ => break,
        }
    }
    found
}

/// A thread's place among the lanes of its invocation.
struct Lanes {
    count: u32,
    own: Value,
    /// The first lane's index in the workgroup, and the distance to the next's.
    first: Value,
    stride: u32,
}

/// A workgroup runs `size` invocations, each on `lanes` threads. `lanes` is a power of two. It returns `None` if no
/// loop can be split.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn split(
    grid: &GridKernel,
    size: [u32; 3],
    lanes: u32,
    adjacent: bool,
) -> Option<Kernel> {
    let kernel = &grid.kernel;
    let loops = parallel_loops(kernel);
    let last = loops.last()?.counted.label;
    let (mut b, mut copier) = kernel.start_copy();
    let volume = size.into_iter().product::<u32>();
    b.kernel.workgroup_size = [volume * lanes, 1, 1];
    let ([thread, ..], group) = (b.id(BuiltIn::LocalInvocationId), b.id(BuiltIn::WorkgroupId));
    let by = if adjacent { lanes } else { volume };
    let [high, low] = [Op::Divide, Op::Remainder].map(|op| b.apply_number(op, thread, by));
    let (slot, own) = if adjacent { (high, low) } else { (low, high) };
    let lanes = Lanes {
        count: lanes,
        own,
        first: b.apply_number(Op::Multiply, slot, if adjacent { lanes } else { 1 }),
        stride: if adjacent { 1 } else { volume },
    };
    let local = b.unravel(slot, size);
    let id: [_; 3] = array::from_fn(|axis| b.scaled(group[axis], size[axis], local[axis]));
    let within = [0, 1, 2].map(|axis| b.apply_number(Op::Less, id[axis], grid.extent[axis]));
    let mut mask = Masked {
        active: b.all(within),
    };
    copier.set_id(&mut b, id);
    let mut loads_written = false;
    crate::walk(&kernel.body, &mut |statement| {
        loads_written |= matches!(*statement, Statement::Let(value)
            if matches!(&kernel[value].expression, Expression::Load(place)
                if kernel[place.variable].is_writable() && kernel[place.variable].space != Space::Local));
    });
    let mut loops = loops.iter();
    for (item, rest) in items(kernel) {
        match item {
            Item::Guard(test, wanted) => mask.guard(&mut b, &mut copier, test, wanted),
            Item::Other(other) => copier.statement(&mut b, &mut mask, other),
            Item::Loop(_, test) => {
                let parallel = loops.next().expect("each of these loops is parallel");
                let Masked { active } = mask.entering(&mut b, &mut copier, test);
                // One lane may store what another has loaded, or is about to.
                if parallel.stores {
                    memory_barrier(&mut b);
                }
                lanes.run(&mut b, &mut copier, parallel, active);
                if parallel.stores || loads_written {
                    memory_barrier(&mut b);
                }
                if parallel.counted.label == last {
                    let is_first = b.apply_number(Op::Equal, lanes.own, 0);
                    let goes_on = b.apply(Op::And, [mask.active, is_first]);
                    b.when(goes_on, |b| copier.statements(b, &mut (), rest));
                    break;
                }
            }
        }
    }
    Some(checked("splitting", b.finish()))
}

fn memory_barrier(b: &mut Builder) {
    b.barrier(Barrier::Storage);
    let is_updated_texture = |&it: &Variable| {
        matches!(b[it].ty, Type::Texture(texture)
            if matches!(texture.class, TextureClass::Storage(_, StorageAccess::ReadWrite)))
    };
    if b.bindings.iter().any(is_updated_texture) {
        b.barrier(Barrier::Texture);
    }
}

impl Lanes {
    fn run(
        &self,
        b: &mut Builder,
        copier: &mut Copier<'_>,
        parallel: &ParallelLoop<'_>,
        active: Value,
    ) {
        let counted = &parallel.counted;
        let accumulators = parallel.accumulators.iter();
        let totals = Vec::from_iter(accumulators.map(|&(old, op)| (copier.variable(b, old), op)));
        for &(total, op) in &totals {
            // Any other operator gives the same if every lane starts from the first value.
            let identity = match op {
                Op::Add | Op::Xor => 0,
                Op::Multiply => 1,
                _ => continue,
            };
            let (identity, is_later) = (
                b.number(&b[total].ty.clone(), identity),
                b.apply_number(Op::NotEqual, self.own, 0),
            );
            b.when(is_later, |b| b.store(total, identity));
        }
        b.when(active, |b| {
            let turns = counted.emit_turns(b, copier, &mut ());
            let [whole, rest] =
                [Op::Divide, Op::Remainder].map(|op| b.apply_number(op, turns, self.count));
            let mut turn = |b: &mut Builder, round: Value| {
                let turn = b.scaled(round, self.count, self.own);
                counted.emit_turn(b, copier, &mut (), turn);
            };
            let range = [b.literal(0_u32), whole];
            b.counted_loop(range, 1, &mut turn);
            let has_another = b.apply(Op::Less, [self.own, rest]);
            if b.integer(rest) != Some(0) {
                b.when(has_another, |b| turn(b, whole));
            }
        });
        self.combine(b, &totals);
    }

    /// Leaves the total of all lanes in each lane's variables.
    fn combine(&self, b: &mut Builder, totals: &[(Variable, Op)]) {
        let arrays = Vec::from_iter(totals.iter().map(|&(total, _)| {
            let ty = Type::array(b[total].ty.clone(), Length::Fixed(b.threads()));
            b.variable(VariableDef::new("partials", Space::Workgroup, ty))
        }));
        let own = b.scaled(self.own, self.stride, self.first);
        // Each lane below `width` combines its total with those of `others` later lanes, and shares the result.
        let round = |b: &mut Builder, width: u32, others: u32| {
            let takes_part = b.apply_number(Op::Less, self.own, width);
            b.when(takes_part, |b| {
                for (&(total, op), &array) in totals.iter().zip(&arrays) {
                    let combined = (1..=others).fold(b.load(total), |sum, other| {
                        let at = b.apply_number(Op::Add, own, other * width * self.stride);
                        let partial = b.load(Place::from(array).at(at));
                        b.apply(op, [sum, partial])
                    });
                    b.store(total, combined);
                    b.store(Place::from(array).at(own), combined);
                }
            });
            b.barrier(Barrier::Workgroup);
        };
        let mut width = if totals.is_empty() {
            return;
        } else {
            self.count
        };
        round(b, width, 0);
        while width > 1 {
            let radix = width.min(RADIX);
            width /= radix;
            round(b, width, radix - 1);
        }
        for (&(total, _), &array) in totals.iter().zip(&arrays) {
            let combined = b.load(Place::from(array).at(self.first));
            b.store(total, combined);
        }
    }
}
