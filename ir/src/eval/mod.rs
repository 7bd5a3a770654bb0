//! What each operation computes. Folding, constant expressions and the interpreter all use this one definition.

mod packing;
mod scalars;
mod vectors;

pub(crate) use scalars::{convert, convertible_range, integer, ldexp, scalar};

use crate::{Constant, Op, Type};

/// An operand: its type, and the bits of each number in it.
pub(crate) type Operand<'a> = (&'a Type, &'a [u64]);

/// Whether each component of the result depends only on that component of each operand.
pub(crate) fn is_componentwise(op: Op) -> bool {
    use Op::*;
    !(packing::layout(op).is_some()
        || matches!(
            op,
            Construct
                | Copy
                | Extract
                | Bitcast
                | MatrixProduct
                | AllOf
                | AnyOf
                | Dot
                | Cross
                | Length
                | Distance
                | Normalize
                | FaceForward
                | Reflect
                | Refract
                | Determinant
                | Dot4I8Packed
                | Dot4U8Packed
        ))
}

/// Computes an operation into `out`, which has room for each number of the type `result`.
pub(crate) fn apply(op: Op, operands: &[Operand<'_>], result: &Type, out: &mut [u64]) {
    match op {
        Op::Construct | Op::Copy => {
            let all = operands.iter().flat_map(|operand| operand.1);
            out.iter_mut().zip(all).for_each(|(out, &bits)| *out = bits);
        }
        Op::Extract => {
            let (ty, whole) = operands[0];
            let index = u32::try_from(operands[1].1[0])
                .ok()
                .filter(|&index| Some(index) < ty.part_count());
            match index {
                Some(index) => {
                    out.copy_from_slice(&whole[ty.first_component(index) as usize..][..out.len()])
                }
                None => out.fill(0),
            }
        }
        Op::Bitcast => packing::bitcast(operands[0], result, out),
        Op::AllOf => out[0] = operands[0].1.iter().all(|&bits| bits != 0).into(),
        Op::AnyOf => out[0] = operands[0].1.iter().any(|&bits| bits != 0).into(),
        Op::Dot4I8Packed | Op::Dot4U8Packed => {
            out[0] = packing::dot(op, operands[0].1[0], operands[1].1[0])
        }
        _ if is_componentwise(op) => {
            let [from, to] = [operands[0].0, result].map(|ty| ty.scalar().expect("numbers"));
            for (at, out) in out.iter_mut().enumerate() {
                let mut bits = [0; 4];
                for (bits, (_, operand)) in bits.iter_mut().zip(operands) {
                    // The offset and count of `extractBits` are scalars, and serve every component.
                    *bits = operand[at.min(operand.len() - 1)];
                }
                *out = scalar(op, from, to, bits);
            }
        }
        _ => match packing::layout(op) {
            Some(layout) => layout.apply(operands[0].1, out),
            None => vectors::apply(op, operands, out),
        },
    }
}

/// The result of an operation on constants.
pub(crate) fn constant(op: Op, operands: &[&Constant], result: &Type) -> Constant {
    let bits: Vec<Vec<u64>> = operands
        .iter()
        .map(|operand| operand.components().collect())
        .collect();
    let operands: Vec<Operand<'_>> = operands
        .iter()
        .zip(&bits)
        .map(|(one, bits)| (one.ty(), &bits[..]))
        .collect();
    let mut out = vec![0; result.components() as usize];
    apply(op, &operands, result, &mut out);
    Constant::new(result.clone(), &out)
}
