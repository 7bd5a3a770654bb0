//! Folds one expression, by the rules that hold at run time.
//!
//! WGSL makes errors of some constant operands that are harmless at run time, such as a divisor of zero or an index
//! past an array's end. None of those is left after folding, whatever a pass has made constant.

use crate::{
    Constant, Expression, Kernel, Op, Operands, Place, Type, Value, builder::Builder, eval,
};

/// Arrays and structs with more numbers than this are not built as constants unless the source asks for it.
const LARGEST_FOLDED: u64 = 1 << 12;

/// Returns the value that `expression` equals, if there is a simpler one. It may also tidy the operands.
pub(crate) fn fold(b: &mut Builder, expression: &mut Expression, ty: &Type) -> Option<Value> {
    match expression {
        Expression::Apply(op, operands) => apply(b, *op, operands, ty),
        _ if expression
            .place()
            .is_some_and(|place| is_out_of_bounds(b, place)) =>
        {
            Some(b.zero(ty))
        }
        _ => None,
    }
}

impl Builder {
    /// What a value would fold to if the kernel had no [`Op::Copy`], if that is a constant.
    pub fn constant_through_copies(&self, value: Value) -> Option<Constant> {
        match &self[value].expression {
            Expression::Constant(constant) => Some(constant.clone()),
            Expression::Apply(op, operands) => {
                let known = operands.iter().map(|&it| self.constant_through_copies(it));
                let known: Vec<Constant> = known.collect::<Option<_>>()?;
                Some(eval::constant(
                    *op,
                    &Vec::from_iter(&known),
                    &self[value].ty,
                ))
            }
            _ => None,
        }
    }
}

/// Whether one of a place's indices is constant, and is past what it indexes on any launch.
pub(crate) fn is_out_of_bounds(kernel: &Kernel, place: &Place) -> bool {
    place
        .indices
        .iter()
        .any(|&index| kernel.constant(index).is_some())
        && kernel
            .steps(place)
            .any(|(whole, index)| misses(kernel, &whole, index))
}

fn misses(kernel: &Kernel, whole: &Type, index: Value) -> bool {
    let count = whole.part_count().unwrap_or(u32::MAX);
    kernel
        .integer(index)
        .is_some_and(|index| !(0..count.into()).contains(&index))
}

fn apply(b: &mut Builder, op: Op, operands: &mut Operands, ty: &Type) -> Option<Value> {
    match (op, &operands[..]) {
        (Op::Extract, &[whole, index]) => return extract(b, whole, index, ty),
        (Op::Construct | Op::Copy | Op::Convert | Op::Bitcast | Op::AllOf | Op::AnyOf, &[only])
            if b[only].ty == *ty =>
        {
            return Some(only);
        }
        _ => {}
    }
    if ty.components() <= LARGEST_FOLDED
        && operands
            .iter()
            .all(|&operand| b.constant(operand).is_some())
    {
        let constants: Vec<_> = operands
            .iter()
            .filter_map(|&operand| b.constant(operand))
            .collect();
        return Some(b.literal(eval::constant(op, &constants, ty)));
    }
    match op {
        Op::Construct => reassembled(b, operands, ty),
        Op::Select => b
            .integer(operands[2])
            .map(|chosen| operands[chosen as usize]),
        Op::Not => match &b[operands[0]].expression {
            Expression::Apply(Op::Not, twice) => Some(twice[0]),
            _ => None,
        },
        _ if op.is_infix() && !ty.scalar()?.is_float() => {
            tidy_right_operand(b, op, operands);
            identity(b, op, [operands[0], operands[1]], ty)
        }
        _ => None,
    }
}

fn extract(b: &mut Builder, whole: Value, index: Value, ty: &Type) -> Option<Value> {
    if misses(b, &b[whole].ty, index) {
        return Some(b.zero(ty));
    }
    let index = b.integer(index)? as u32;
    match &b[whole].expression {
        Expression::Constant(constant) => Some(b.literal(constant.part(index))),
        Expression::Apply(Op::Construct, parts) => Some(parts[index as usize]),
        _ => None,
    }
}

/// The value that these parts were taken from, if they are all of it and in order.
fn reassembled(kernel: &Kernel, parts: &[Value], ty: &Type) -> Option<Value> {
    let source = |at: usize| match &kernel[parts[at]].expression {
        Expression::Apply(Op::Extract, of) if kernel.integer(of[1]) == Some(at as i128) => {
            Some(of[0])
        }
        _ => None,
    };
    let whole = source(0).filter(|&whole| kernel[whole].ty == *ty)?;
    (1..parts.len())
        .all(|at| source(at) == Some(whole))
        .then_some(whole)
}

/// Replaces a constant divisor of zero, or a shift past the width, with an operand that gives the same result.
fn tidy_right_operand(b: &mut Builder, op: Op, operands: &mut Operands) {
    let width = u64::from(b[operands[0]].ty.scalar().expect("numbers").bits());
    operands[1] = match op {
        Op::Divide | Op::Remainder => map_known(b, operands[1], &|divisor| divisor.max(1)),
        Op::ShiftLeft | Op::ShiftRight => map_known(b, operands[1], &|by| by % width),
        _ => return,
    };
}

/// Changes the bits of each component that is constant. naga checks those even in a vector whose others are not.
fn map_known(b: &mut Builder, value: Value, change: &impl Fn(u64) -> u64) -> Value {
    let ty = b[value].ty.clone();
    match b[value].expression.clone() {
        Expression::Constant(constant) => {
            let bits: Vec<u64> = constant.components().map(change).collect();
            b.literal(Constant::new(ty, &bits))
        }
        Expression::Apply(Op::Construct, old) => {
            let new: Operands = old.iter().map(|&part| map_known(b, part, change)).collect();
            if new == old {
                value
            } else {
                b.construct(ty, new)
            }
        }
        _ => value,
    }
}

/// Only integers and truth values come here: `x * 0.0` and `x + 0.0` are not what they seem for every float.
fn identity(b: &mut Builder, op: Op, [left, right]: [Value; 2], ty: &Type) -> Option<Value> {
    let is_bool = ty.scalar() == Some(crate::Scalar::Bool);
    let commutes = matches!(op, Op::Add | Op::Multiply | Op::And | Op::Or | Op::Xor);
    let (other, known) = match (b.integer(left), b.integer(right)) {
        (_, Some(known)) => (left, known),
        (Some(known), None) if commutes => (right, known),
        _ => return None,
    };
    match (op, known) {
        (Op::Add | Op::Subtract | Op::Or | Op::Xor | Op::ShiftLeft | Op::ShiftRight, 0)
        | (Op::Multiply | Op::Divide, 1) => Some(other),
        (Op::Multiply | Op::And, 0) | (Op::Remainder, 1) => Some(b.zero(ty)),
        (Op::And, 1) if is_bool => Some(other),
        (Op::Or, 1) if is_bool => Some(b.number(ty, 1)),
        _ => None,
    }
}
