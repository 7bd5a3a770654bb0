//! Stages in workgroup memory the loads of a loop that many of a workgroup's threads make alike.
//!
//! The loop runs in chunks. For each, the threads first load together what the chunk will need, once, and then read it
//! from workgroup memory. With several invocations to a thread, that is the usual tiling of a matrix product.
//!
//! Condition: the loop has a constant count and no early exit. A staged load is from a binding that the kernel cannot
//! write, and its index follows from the counter, the workgroup and at most one axis of the local id.

use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;

use super::{
    checked,
    prefix::{Item, Masked, items},
};
use crate::{
    Barrier, BuiltIn, Expression, Kernel, Length, Op, Operands, Place, Space, Statement, Type,
    Value, Variable, VariableDef,
    analysis::{CountedLoop, Slopes},
    builder::Builder,
    copy::{Copier, Rewrite},
    walk,
};

/// The fewest threads that must share a load.
const FEWEST_SHARERS: u32 = 4;
/// The bit of [`Inputs`] for the loop's counter. The lower ones are for the axes of the local id.
const COUNTER: u8 = 8;

/// What each value follows from, if that is only ids, the counter and what the kernel cannot write.
type Inputs = HashMap<Value, u8>;

/// Up to four loads that share an array in workgroup memory, as the components of its elements.
struct Tile {
    loads: Vec<Value>,
    /// The axis of the local id that they depend on.
    axis: Option<usize>,
    /// Whether consecutive turns lie closer together in the binding than consecutive threads.
    by_turns: bool,
}

/// Stages `chunk` turns at a time, in a kernel that does not look at the global id. It returns `None` if there is
/// nothing to stage.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn stage(kernel: &Kernel, chunk: u32) -> Option<Kernel> {
    let (counted, items) = (CountedLoop::all(kernel), items(kernel));
    let staged = |item: &Item<'_>| {
        let Item::Loop(statement, _) = item else {
            return None;
        };
        let counted = *counted.get(&statement.label()?)?;
        let is_long = counted.turns >= Some(chunk) && !counted.leaves_early();
        let tiles = is_long.then(|| tiles(kernel, &counted))?;
        (!tiles.is_empty()).then_some((counted, tiles))
    };
    let staged = Vec::from_iter(items.iter().map(|item| staged(&item.0)));
    let last = staged.iter().rposition(Option::is_some)?;
    let (mut b, mut copier) = kernel.start_copy();
    let mut mask = Masked {
        active: b.literal(true),
    };
    for (&(item, _), staged) in items[..=last].iter().zip(staged) {
        match (item, staged) {
            (Item::Guard(test, wanted), _) => mask.guard(&mut b, &mut copier, test, wanted),
            (Item::Loop(statement, test), staged) => {
                let Masked { active } = mask.entering(&mut b, &mut copier, test);
                match staged {
                    Some((counted, tiles)) => Stager::new(&mut b, &counted, &tiles, chunk).run(
                        &mut b,
                        &mut copier,
                        active,
                    ),
                    None => b.when(active, |b| copier.statement(b, &mut (), statement)),
                }
            }
            (Item::Other(other @ (Statement::Let(_) | Statement::Declare(..))), _) => {
                copier.statement(&mut b, &mut mask, other);
            }
            (Item::Other(other), _) => b.when(mask.active, |b| copier.statement(b, &mut (), other)),
        }
    }
    b.when(mask.active, |b| {
        copier.statements(b, &mut (), items[last].1)
    });
    Some(checked("staging", b.finish()))
}

fn inputs(kernel: &Kernel, counter: Value) -> Inputs {
    let ambient = (0..).map(Value).zip(&kernel.values).filter(|(_, def)| {
        matches!(
            def.expression,
            Expression::Constant(_) | Expression::BuiltIn(BuiltIn::WorkgroupId)
        )
    });
    let mut inputs: Inputs = ambient.map(|(value, _)| (value, 0)).collect();
    walk(&kernel.body, &mut |statement| {
        let Statement::Let(value) = *statement else {
            return;
        };
        let expression = &kernel[value].expression;
        let operands = || {
            expression
                .operands()
                .try_fold(0, |all, it| Some(all | inputs.get(&it)?))
        };
        let found = match (expression, kernel.id_component(value)) {
            _ if value == counter => Some(COUNTER),
            (_, Some((BuiltIn::LocalInvocationId, axis))) => Some(1 << axis),
            (Expression::Load(place), _) if !kernel[place.variable].is_writable() => operands(),
            (Expression::Apply(..), _) => operands(),
            _ => None,
        };
        inputs.extend(found.map(|found| (value, found)));
    });
    inputs
}

fn tiles(kernel: &Kernel, counted: &CountedLoop<'_>) -> Vec<Tile> {
    let inputs = inputs(kernel, counted.value);
    let slopes = Slopes::of(kernel, BuiltIn::LocalInvocationId, &[counted.value]);
    let mut groups: IndexMap<_, Vec<Value>, RandomState> = IndexMap::default();
    walk(counted.body, &mut |statement| {
        if let Statement::Let(value) = *statement
            && let Expression::Load(place) = &kernel[value].expression
            && let Some(axes) = inputs.get(&value).and_then(|it| it.checked_sub(COUNTER))
            && axes.count_ones() <= 1
        {
            let axis = (axes != 0).then(|| axes.ilog2() as usize);
            let (slope, along) = (
                slopes.address(place),
                axis.map_or(1, |it| kernel.workgroup_size[it]),
            );
            let by_turns = axis.is_none_or(|axis| slope[3] < slope[axis]);
            if kernel.threads() / along >= FEWEST_SHARERS {
                let key = (place.variable, &kernel[value].ty, axis, by_turns);
                groups.entry(key).or_default().push(value);
            }
        }
    });
    let tiles = groups.iter().flat_map(|(&(_, ty, axis, by_turns), loads)| {
        // One load of a vector from workgroup memory is quicker than four of scalars.
        let width = if matches!(ty, Type::Scalar(_)) { 4 } else { 1 };
        loads.chunks(width).map(move |loads| Tile {
            loads: loads.to_vec(),
            axis,
            by_turns,
        })
    });
    tiles.collect()
}

struct Stager<'a> {
    counted: &'a CountedLoop<'a>,
    tiles: &'a [Tile],
    chunk: u32,
    /// The array of each tile, once it is declared.
    arrays: Vec<Variable>,
    local: [Value; 3],
    /// The turn within the chunk that is being copied.
    turn: Value,
}

impl<'a> Stager<'a> {
    fn new(b: &mut Builder, counted: &'a CountedLoop<'a>, tiles: &'a [Tile], chunk: u32) -> Self {
        Self {
            counted,
            tiles,
            chunk,
            arrays: Vec::new(),
            local: b.id(BuiltIn::LocalInvocationId),
            turn: b.literal(0_u32),
        }
    }

    fn threads_along(b: &Builder, tile: &Tile) -> u32 {
        tile.axis.map_or(1, |axis| b.workgroup_size[axis])
    }

    /// The element for a turn and a local id. A row of turns is padded, so that threads read from different banks.
    fn element(&self, b: &mut Builder, tile: usize, turn: Value, thread: Value) -> Place {
        let index = match self.tiles[tile].by_turns {
            true => b.scaled(thread, self.chunk + 1, turn),
            false => b.scaled(turn, Self::threads_along(b, &self.tiles[tile]), thread),
        };
        Place::from(self.arrays[tile]).at(index)
    }

    fn run(mut self, b: &mut Builder, copier: &mut Copier<'_>, active: Value) {
        for tile in self.tiles {
            let ty = match copier.from[tile.loads[0]].ty {
                Type::Scalar(scalar) => Type::vector(scalar, tile.loads.len() as u8),
                ref ty => ty.clone(),
            };
            let len = (self.chunk + u32::from(tile.by_turns)) * Self::threads_along(b, tile);
            let ty = Type::array(ty, Length::Fixed(len));
            self.arrays
                .push(b.variable(VariableDef::new("staged", Space::Workgroup, ty)));
        }
        let (counted, chunk) = (self.counted, self.chunk);
        let turns = counted.turns.expect("only constant loops are staged");
        let [zero, chunks] = [0, turns.div_ceil(chunk)].map(|it| b.literal(it));
        b.counted_loop([zero, chunks], 1, |b, number| {
            let first = b.apply_number(Op::Multiply, number, chunk);
            (0..self.tiles.len()).for_each(|tile| self.fill(b, copier, tile, first));
            b.barrier(Barrier::Workgroup);
            let mut end = b.literal(chunk);
            if !turns.is_multiple_of(chunk) {
                let all = b.literal(turns);
                let rest = b.apply(Op::Subtract, [all, first]);
                end = b.apply(Op::Min, [end, rest]);
            }
            b.when(active, |b| {
                b.counted_loop([zero, end], 1, |b, turn| {
                    self.turn = turn;
                    let turn = b.apply(Op::Add, [first, turn]);
                    counted.emit_turn(b, copier, &mut self, turn);
                });
            });
            b.barrier(Barrier::Workgroup);
        });
    }

    /// Has the threads load one tile's part of the chunk that starts at turn `first`.
    fn fill(&self, b: &mut Builder, copier: &mut Copier<'_>, number: usize, first: Value) {
        let (tile, size) = (&self.tiles[number], b.workgroup_size);
        let own = (0..2).rev().fold(self.local[2], |outer, at| {
            b.scaled(outer, size[at], self.local[at])
        });
        let (along, threads) = (Self::threads_along(b, tile), b.threads());
        for start in (0..self.chunk * along).step_by(threads as usize) {
            let index = b.apply_number(Op::Add, own, start);
            let exists = b.apply_number(Op::Less, index, self.chunk * along);
            b.when(exists, |b| {
                let by = if tile.by_turns { self.chunk } else { along };
                let [high, low] =
                    [Op::Divide, Op::Remainder].map(|op| b.apply_number(op, index, by));
                let (turn, thread) = if tile.by_turns {
                    (low, high)
                } else {
                    (high, low)
                };
                let absolute = b.apply(Op::Add, [first, turn]);
                let counter = self.counted.emit_counter(b, copier, absolute);
                let mut known = HashMap::from_iter([(self.counted.value, counter)]);
                let loads = tile
                    .loads
                    .iter()
                    .map(|&load| recompute(b, &mut copier.sibling(), load, thread, &mut known));
                let loads: Operands = loads.collect();
                let place = self.element(b, number, turn, thread);
                let value = b.construct(b.place_type(&place), loads);
                b.store(place, value);
            });
        }
    }
}

/// Computes a value of the old kernel as another thread would, whose local id is `thread` along the axis that matters.
fn recompute(
    b: &mut Builder,
    copier: &mut Copier<'_>,
    wanted: Value,
    thread: Value,
    known: &mut HashMap<Value, Value>,
) -> Value {
    let from = copier.from;
    // Operands are older than their values, so rising order computes them first.
    let (mut needed, mut pending) = (std::collections::BTreeSet::new(), vec![wanted]);
    while let Some(value) = pending.pop() {
        if matches!(
            from.id_component(value),
            Some((BuiltIn::LocalInvocationId, _))
        ) {
            known.insert(value, thread);
        }
        if let Some(&new) = known.get(&value) {
            copier.set(value, new);
        } else if !from[value].expression.is_ambient() && needed.insert(value) {
            pending.extend(from[value].expression.operands());
        }
    }
    let mut pass = Masked {
        active: b.literal(false),
    };
    for value in needed {
        copier.statement(b, &mut pass, &Statement::Let(value));
        known.insert(value, copier.value(b, &mut (), value));
    }
    known[&wanted]
}

impl Rewrite for Stager<'_> {
    fn statement(&mut self, b: &mut Builder, copier: &mut Copier<'_>, old: &Statement) -> bool {
        let Statement::Let(value) = *old else {
            return false;
        };
        let found = self.tiles.iter().enumerate().find_map(|(number, tile)| {
            Some((number, tile, tile.loads.iter().position(|&it| it == value)?))
        });
        let Some((number, tile, component)) = found else {
            return false;
        };
        let thread = tile
            .axis
            .map_or_else(|| b.literal(0_u32), |axis| self.local[axis]);
        let place = self.element(b, number, self.turn, thread);
        let mut staged = b.load(place);
        if tile.loads.len() > 1 {
            staged = b.part(staged, component as u32);
        }
        copier.set(value, staged);
        true
    }
}
