//! Follows the floats that surely hold small whole numbers, on which every device computes exactly.

use super::{Integers, is_word};
use crate::{Expression, Op, Operands, Scalar, Type, Value, analysis::Interval, builder::Builder};

/// An `f32` holds every whole number in this range.
const EXACT: Interval = Interval::new(-(1 << 24), 1 << 24);

impl Integers<'_> {
    /// The `i32` that a component of a float equals. A scalar serves for every component.
    fn whole(&self, b: &mut Builder, float: Value, at: u32) -> Option<Value> {
        let at = at.min(b[float].ty.components() as u32 - 1);
        let Some(constant) = b.constant(float) else {
            return self.wholes.get(&(float, at)).copied();
        };
        let number = Scalar::F32.float(constant.component(at as usize));
        let is_whole = number.fract() == 0.0 && number.abs() <= EXACT.high as f64;
        is_whole.then(|| b.number(&Type::I32, number))
    }

    /// Computes an operation that gives floats, and notes the integers that they equal.
    pub(super) fn float(&mut self, b: &mut Builder, op: Op, of: &[Value], ty: &Type) -> Value {
        let value = b.emit(Expression::Apply(op, of.into()), ty.clone());
        for at in 0..ty.components() as u32 {
            if b.constant(value).is_none()
                && !self.wholes.contains_key(&(value, at))
                && let Some(whole) = self.follow(b, op, of, at)
            {
                self.wholes.insert((value, at), whole);
            }
        }
        value
    }

    fn follow(&mut self, b: &mut Builder, op: Op, of: &[Value], at: u32) -> Option<Value> {
        let from = b[of[0]].ty.scalar()?;
        match op {
            Op::Convert if is_word(from) => {
                let integer = self.component(b, of[0], at);
                self.exact(b, integer).1.within(EXACT)?;
                Some(self.scalar(b, Op::Convert, &[integer], Scalar::I32))
            }
            _ if from != Scalar::F32 => None,
            Op::Construct => self.whole(b, *of.get(at as usize)?, 0),
            Op::Extract => {
                let count = b[of[0]].ty.components().into();
                let at = b.integer(of[1]).filter(|at| (0..count).contains(at))?;
                self.whole(b, of[0], at as u32)
            }
            Op::Floor | Op::Ceil | Op::Round | Op::Trunc => self.whole(b, of[0], at),
            Op::Select => {
                let (no, yes) = (self.whole(b, of[0], at)?, self.whole(b, of[1], at)?);
                let condition = self.component(b, of[2], at);
                Some(self.scalar(b, op, &[no, yes, condition], Scalar::I32))
            }
            Op::Add | Op::Subtract | Op::Multiply | Op::Negate | Op::Min | Op::Max | Op::Clamp => {
                let wholes = of.iter().map(|&it| self.whole(b, it, at));
                let wholes = wholes.collect::<Option<Operands>>()?;
                let ranges = Vec::from_iter(wholes.iter().map(|&it| self.exact(b, it).1));
                match (op, &ranges[..]) {
                    (Op::Add, &[x, y]) => x.plus(y).within(EXACT)?,
                    (Op::Subtract, &[x, y]) => x.plus(y.times(-1)).within(EXACT)?,
                    (Op::Multiply, &[x, y]) => {
                        x.times(y.low).hull(x.times(y.high)).within(EXACT)?
                    }
                    // Devices differ on a float's `clamp` where the bounds cross.
                    (Op::Clamp, &[_, low, high]) if low.high > high.low => return None,
                    _ => EXACT,
                };
                Some(self.scalar(b, op, &wholes, Scalar::I32))
            }
            _ => None,
        }
    }

    /// One component of a comparison or a conversion of floats, if they are whole.
    pub(super) fn on_wholes(
        &mut self,
        b: &mut Builder,
        op: Op,
        of: &[Value],
        at: u32,
        to: Scalar,
    ) -> Option<Value> {
        (op.is_comparison() || (op == Op::Convert && is_word(to))).then_some(())?;
        let wholes = of.iter().map(|&it| self.whole(b, it, at));
        let mut wholes = wholes.collect::<Option<Operands>>()?;
        if to == Scalar::U32 {
            // A negative float becomes 0, where a negative integer would wrap.
            let zero = b.zero(&Type::I32);
            wholes[0] = self.scalar(b, Op::Max, &[wholes[0], zero], Scalar::I32);
        }
        Some(self.scalar(b, op, &wholes, to))
    }
}
