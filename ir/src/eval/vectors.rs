//! The operations that combine the components of vectors and matrices.

use smallvec::SmallVec;

use super::Operand;
use crate::{Op, Type};

type Floats = SmallVec<[f64; 16]>;

pub(super) fn apply(op: Op, operands: &[Operand<'_>], out: &mut [u64]) {
    let scalar = operands[0].0.scalar().expect("numbers");
    if !scalar.is_float() {
        let products = operands[0]
            .1
            .iter()
            .zip(operands[1].1)
            .map(|(&a, &b)| a.wrapping_mul(b));
        return out[0] = scalar.wrap(products.fold(0, u64::wrapping_add).into());
    }
    let floats = |at: usize| -> Floats {
        let bits = operands.get(at).map_or(&[][..], |operand| operand.1);
        bits.iter().map(|&bits| scalar.float(bits)).collect()
    };
    let (a, b, c) = (floats(0), floats(1), floats(2));
    let mixed = |of_a: f64, of_b: f64| -> Floats {
        a.iter().zip(&b).map(|(a, b)| a * of_a + b * of_b).collect()
    };
    let length = |vector: &[f64]| {
        vector
            .iter()
            .fold(0.0, |length: f64, &one| length.hypot(one))
    };
    let result: Floats = match op {
        Op::Dot => [dot(&a, &b)][..].into(),
        Op::Cross => (1..4)
            .map(|i| a[i % 3] * b[(i + 1) % 3] - a[(i + 1) % 3] * b[i % 3])
            .collect(),
        Op::Length => [length(&a)][..].into(),
        Op::Distance => [length(&mixed(1.0, -1.0))][..].into(),
        Op::Normalize => a.iter().map(|one| one / length(&a)).collect(),
        Op::FaceForward => a
            .iter()
            .map(|&one| if dot(&b, &c) < 0.0 { one } else { -one })
            .collect(),
        Op::Reflect => mixed(1.0, -2.0 * dot(&a, &b)),
        Op::Refract => {
            let (ratio, cosine) = (c[0], dot(&a, &b));
            match 1.0 - ratio * ratio * (1.0 - cosine * cosine) {
                k if k < 0.0 => a.iter().map(|_| 0.0).collect(),
                k => mixed(ratio, -(ratio * cosine + k.sqrt())),
            }
        }
        Op::Determinant => [determinant(&a)][..].into(),
        Op::MatrixProduct => {
            // A vector on the left is one row, and one on the right is one column.
            let rows = match *operands[0].0 {
                Type::Matrix { rows, .. } => rows.into(),
                _ => 1,
            };
            let row =
                |row: usize| -> Floats { a.iter().copied().skip(row).step_by(rows).collect() };
            let columns = b.chunks(a.len() / rows);
            columns
                .flat_map(|column| (0..rows).map(move |at| dot(&row(at), column)))
                .collect()
        }
        _ => unreachable!("{op:?} works on one component at a time"),
    };
    out.iter_mut()
        .zip(result)
        .for_each(|(out, value)| *out = scalar.round(value));
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Expands along the first column.
fn determinant(matrix: &[f64]) -> f64 {
    let size = matrix.len().isqrt();
    if size == 1 {
        return matrix[0];
    }
    let term = |row: usize| {
        let kept = (size..matrix.len()).filter(|at| at % size != row);
        let minor: Floats = kept.map(|at| matrix[at]).collect();
        matrix[row] * determinant(&minor) * if row.is_multiple_of(2) { 1.0 } else { -1.0 }
    };
    (0..size).map(term).sum()
}
