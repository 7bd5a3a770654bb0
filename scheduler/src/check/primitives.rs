//! What each primitive computes, on the host.

use std::cmp::Ordering;

use kernelgraph_ir::{self as ir, InterpretOptions, Scalar};

use crate::{
    Result, error,
    graph::{Primitive, PrimitiveKind, UserFunction},
};

/// What goes at the start of each operand that is written, given the items in use of each that is read.
pub(super) fn evaluate(
    primitive: &Primitive,
    mut read: Vec<Vec<u32>>,
    options: InterpretOptions,
) -> Result<Vec<Vec<u32>>> {
    let (scalar, items) = (primitive.scalar, read.remove(0));
    let combine = |left: &[u32], right: &[u32]| match &primitive.function {
        Some(function) => call(function, left, right, options),
        None => Ok(left
            .iter()
            .zip(right)
            .map(|(&a, &b)| add(scalar, a, b))
            .collect()),
    };
    let extreme = |wanted: Ordering| {
        let better = |a, b| {
            if ordered(scalar, b).cmp(&ordered(scalar, a)) == wanted {
                b
            } else {
                a
            }
        };
        vec![vec![
            items
                .iter()
                .copied()
                .reduce(better)
                .unwrap_or(primitive.empty()),
        ]]
    };
    Ok(match primitive.kind {
        PrimitiveKind::Min => extreme(Ordering::Less),
        PrimitiveKind::Max => extreme(Ordering::Greater),
        PrimitiveKind::Sum | PrimitiveKind::Reduce | PrimitiveKind::Scan => {
            let mut before = prefixes(&items, primitive.empty(), &combine)?;
            let total = before.split_off(items.len());
            vec![if primitive.kind == PrimitiveKind::Scan {
                before
            } else {
                total
            }]
        }
        PrimitiveKind::Compact => {
            let flagged = items
                .iter()
                .zip(&read[0])
                .filter(|it| is_set(scalar, *it.1));
            let kept = Vec::from_iter(flagged.map(|it| *it.0));
            let count = vec![kept.len() as u32];
            vec![kept, count]
        }
        PrimitiveKind::Sort => {
            let bits = &primitive.bits;
            let key = |key| (u64::from(ordered(scalar, key)) % (1 << bits.end)) >> bits.start;
            let mut order = Vec::from_iter(0..items.len());
            order.sort_by_key(|&at| key(items[at]));
            let moved = |all: &Vec<u32>| order.iter().map(|&at| all[at]).collect();
            [&items].into_iter().chain(&read).map(moved).collect()
        }
        PrimitiveKind::Histogram => {
            let mut bins = vec![0; primitive.operands[1].words() as usize];
            for item in items {
                bins.get_mut(item as usize)
                    .into_iter()
                    .for_each(|bin| *bin += 1);
            }
            vec![bins]
        }
    })
}

/// Whether an item of one of the operands that are `read` matters. A compaction leaves out those that are not flagged.
pub(super) fn is_read(
    primitive: &Primitive,
    read: &[Vec<u32>],
    operand: usize,
    item: usize,
) -> bool {
    primitive.kind != PrimitiveKind::Compact
        || operand > 0
        || is_set(primitive.scalar, read[1][item])
}

fn is_set(scalar: Scalar, flag: u32) -> bool {
    flag << u32::from(scalar == Scalar::F32) != 0
}

/// The unsigned integer that sorts as this number does.
fn ordered(scalar: Scalar, bits: u32) -> u32 {
    match scalar {
        Scalar::F32 if bits >> 31 == 1 => !bits,
        Scalar::F32 | Scalar::I32 => bits ^ (1 << 31),
        _ => bits,
    }
}

fn add(scalar: Scalar, a: u32, b: u32) -> u32 {
    match scalar {
        Scalar::F32 => (f32::from_bits(a) + f32::from_bits(b)).to_bits(),
        _ => a.wrapping_add(b),
    }
}

/// Combines two lists item by item, as far as the shorter goes.
type Combine<'a> = &'a dyn Fn(&[u32], &[u32]) -> Result<Vec<u32>>;

/// What comes before each item, and then the total. Combining in pairs rounds as little as a device does.
fn prefixes(items: &[u32], identity: u32, combine: Combine<'_>) -> Result<Vec<u32>> {
    if items.is_empty() {
        return Ok(vec![identity]);
    }
    let [evens, odds] =
        [0, 1].map(|first| Vec::from_iter(items.iter().skip(first).step_by(2).copied()));
    let before_evens = prefixes(&combine(&evens, &odds)?, identity, combine)?;
    let before_odds = combine(&before_evens, &evens)?;
    Ok((0..=items.len())
        .map(|at| [&before_evens, &before_odds][at % 2][at / 2])
        .collect())
}

fn call(
    function: &UserFunction,
    left: &[u32],
    right: &[u32],
    options: InterpretOptions,
) -> Result<Vec<u32>> {
    let len = left.len().min(right.len());
    if len == 0 {
        return Ok(Vec::new());
    }
    let mut memory = [left, right].map(|words| bytemuck::cast_slice(&words[..len]).to_vec());
    let arguments = [0, 1].map(|memory| ir::Argument::Buffer {
        memory,
        range: 0..4 * len as u64,
    });
    let workgroups = [(len as u32).div_ceil(UserFunction::PAIRS), 1, 1];
    ir::interpret(
        &function.kernel,
        workgroups,
        &arguments,
        &mut memory,
        options,
    )
    .map_err(|cause| error!(Shader, "in `{}`: {cause}", function.name))?;
    Ok(bytemuck::pod_collect_to_vec(&memory[0]))
}
