//! Gathers a workgroup's atomic updates in workgroup memory, and then makes one update for each cell that changed.
//!
//! Condition: every use of the atomic, or of the array of them, is an update with one operator that commutes, and no
//! result is used.

use foldhash::{HashSet, fast::RandomState};
use indexmap::IndexMap;

use super::checked;
use crate::{
    AtomicOp, Barrier, BuiltIn, Constant, Expression, Kernel, Length, Op, Place, Scalar, Space,
    Statement, Type, Value, Variable, VariableDef, builder::Builder, walk,
};

/// A binding, and the constant indices that lead to an atomic or an array of them.
type Path = (Variable, Vec<u32>);

/// Atomics that a workgroup can have copies of.
struct Cells {
    op: Op,
    scalar: Scalar,
    /// `None` for a single atomic.
    len: Option<u32>,
}

/// The atomics that can be made private.
fn cells(kernel: &Kernel) -> IndexMap<Path, Cells, RandomState> {
    let mut used = HashSet::default();
    walk(&kernel.body, &mut |statement| {
        used.extend(kernel.operands(statement))
    });
    let (mut found, mut refused) = (IndexMap::<_, Cells, _>::default(), HashSet::default());
    walk(&kernel.body, &mut |statement| {
        let place = kernel.accessed(statement);
        let Some(place) = place.filter(|it| kernel[it.variable].space == Space::Writable) else {
            return;
        };
        let update = match *statement {
            Statement::Let(value) if !used.contains(&value) => update(kernel, value),
            _ => None,
        };
        let is_compatible = update.is_some_and(|(path, new)| {
            let op = new.op;
            found.entry(path).or_insert(new).op == op
        });
        if !is_compatible {
            refused.insert(place.variable);
        }
    });
    // Two paths into one binding could meet, unless their operators are the same.
    let operators = Vec::from_iter(found.iter().map(|(path, cells)| (path.clone(), cells.op)));
    for ((variable, path), op) in &operators {
        let meets = |((other, inner), theirs): &(Path, Op)| {
            other == variable && inner.starts_with(path) && theirs != op
        };
        refused.extend(operators.iter().any(meets).then_some(*variable));
    }
    found.retain(|path, _| !refused.contains(&path.0));
    found
}

fn update(kernel: &Kernel, value: Value) -> Option<(Path, Cells)> {
    let Expression::Atomic(AtomicOp::Update(op), place, _) = &kernel[value].expression else {
        return None;
    };
    let scalar = kernel[value]
        .ty
        .scalar()
        .filter(|it| matches!(it, Scalar::U32 | Scalar::I32))?;
    let path = place
        .indices
        .iter()
        .map_while(|&it| u32::try_from(kernel.integer(it)?).ok());
    let path = Vec::from_iter(path);
    let len = match place.indices.len() - path.len() {
        0 => None,
        1 => Some(kernel.steps(place).last()?.0.part_count()?),
        _ => return None,
    };
    let op = if *op == Op::Subtract { Op::Add } else { *op };
    Some(((place.variable, path), Cells { op, scalar, len }))
}

/// The workgroup memory that [`privatize`] takes, if it has anything to do.
pub(crate) fn privatizable_bytes(kernel: &Kernel) -> Option<u64> {
    let sizes = cells(kernel).into_values();
    let sizes = sizes.map(|cells| (4 * u64::from(cells.len.unwrap_or(1))).next_multiple_of(16));
    sizes.reduce(|a, b| a + b)
}

/// It returns `None` if no atomic can be made private.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn privatize(kernel: &Kernel) -> Option<Kernel> {
    let cells = cells(kernel);
    cells.first()?;
    let (mut b, mut copier) = kernel.start_copy();
    let copies = Vec::from_iter(cells.iter().map(|((binding, path), cells)| {
        let ty = Type::array(
            Type::Atomic(cells.scalar),
            Length::Fixed(cells.len.unwrap_or(1)),
        );
        let copy = b.variable(VariableDef::new("gathered", Space::Workgroup, ty));
        let mut shared = Place::from(copier.variable(&mut b, *binding));
        shared
            .indices
            .extend(path.iter().map(|&index| b.literal(index)));
        (shared, copy, cells)
    }));
    let mut starts = copies.iter().filter(|it| identity(it.2) != 0).peekable();
    if starts.peek().is_some() {
        for &(_, copy, cells) in starts {
            for_each_cell(&mut b, cells, |b, index, identity| {
                b.store(Place::from(copy).at(index), identity)
            });
        }
        b.barrier(Barrier::Workgroup);
    }
    let mut pass = |b: &mut Builder, mut expression: Expression, ty: Type| {
        if let Expression::Atomic(_, place, _) = &mut expression {
            let is_own = |(shared, _, cells): &&(Place, Variable, &Cells)| {
                let constants = place.indices.iter().map_while(|&it| b.integer(it));
                shared.variable == place.variable
                    && place.indices.len()
                        == shared.indices.len() + usize::from(cells.len.is_some())
                    && constants.eq(shared.indices.iter().filter_map(|&it| b.integer(it)))
            };
            if let Some((shared, copy, _)) = copies.iter().find(is_own) {
                let index = place.indices.get(shared.indices.len()).copied();
                *place = Place::from(*copy).at(index.unwrap_or_else(|| b.literal(0_u32)));
            }
        }
        b.emit(expression, ty)
    };
    copier.inline(&mut b, &mut pass);
    b.barrier(Barrier::Workgroup);
    for (shared, copy, cells) in &copies {
        for_each_cell(&mut b, cells, |b, index, identity| {
            let total = b.load(Place::from(*copy).at(index));
            let has_changed = b.apply(Op::NotEqual, [total, identity]);
            let mut place = shared.clone();
            place.indices.extend(cells.len.map(|_| index));
            let update = Expression::Atomic(
                AtomicOp::Update(cells.op),
                place,
                smallvec::smallvec![total],
            );
            b.when(has_changed, |b| {
                _ = b.emit(update, Type::Scalar(cells.scalar))
            });
        });
    }
    Some(checked("making atomics private", b.finish()))
}

/// The bits of the operand that changes nothing.
fn identity(cells: &Cells) -> u64 {
    let (least, most) = cells.scalar.integer_range();
    cells.scalar.wrap(match cells.op {
        Op::Min => most,
        Op::Max => least,
        Op::And => -1,
        _ => 0,
    })
}

/// Shares the cells among the threads, and calls `write` with each one's index and the identity.
fn for_each_cell(b: &mut Builder, cells: &Cells, write: impl FnOnce(&mut Builder, Value, Value)) {
    let identity = b.literal(Constant::splat(
        &Type::Scalar(cells.scalar),
        identity(cells),
    ));
    let range = [
        b.built_in(BuiltIn::LocalInvocationIndex),
        b.literal(cells.len.unwrap_or(1)),
    ];
    b.counted_loop(range, b.threads(), |b, index| write(b, index, identity));
}
