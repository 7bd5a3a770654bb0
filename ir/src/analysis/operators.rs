//! Integer arithmetic and comparisons, one component at a time.

use std::rc::Rc;

use smallvec::SmallVec;

use super::condition::{Condition, MayWrap};
use super::executor::SymbolicExecutor;
use super::linear::{Interval, Linear, Var};
use super::path::{Origin, Path, Unknowns};
use super::symbolic::{Symbolic, integer_range};
use crate::{Op, Scalar, Type, Value};

impl SymbolicExecutor<'_> {
    /// An operation that gives a scalar or a vector of type `ty`.
    pub fn operate(
        &mut self,
        op: Op,
        operands: &[Value],
        ty: &Type,
        path: &Path,
    ) -> Option<Symbolic> {
        let ((from, _), (to, width)) = (self.kernel[operands[0]].ty.lanes()?, ty.lanes()?);
        let operands: SmallVec<[_; 3]> = operands.iter().map(|&one| self.value(one)).collect();
        if let (Op::AllOf | Op::AnyOf, Symbolic::List(parts)) = (op, &operands[0]) {
            let join = if op == Op::AllOf {
                Condition::and
            } else {
                Condition::or
            };
            let all = parts.iter().map(Symbolic::condition).reduce(join);
            return all.map(Symbolic::Boolean);
        }
        let mut lane = |at: usize| {
            let operands: SmallVec<[_; 3]> = operands.iter().map(|one| one.lane(at)).collect();
            self.scalar(op, &operands, [from, to], path)
                .unwrap_or_else(|| self.unknowns.anything(&Type::Scalar(to)))
        };
        Some(match width {
            1 => lane(0),
            _ => Symbolic::List((0..width.into()).map(lane).collect()),
        })
    }

    fn scalar(
        &mut self,
        op: Op,
        operands: &[&Symbolic],
        [from, to]: [Scalar; 2],
        path: &Path,
    ) -> Option<Symbolic> {
        use Symbolic::{Boolean, Integer};
        let (unknowns, of_type) = (&mut self.unknowns, integer_range(from));
        let form = match (op, operands) {
            (Op::Select, &[reject, accept, test]) => {
                let test = test.condition();
                return Some(match unknowns.decide(&test, path) {
                    Some(holds) => if holds { accept } else { reject }.clone(),
                    None => unknowns.either([accept, reject], [path; 2], Some(&test)),
                });
            }
            (Op::Not, [x]) => return Some(Boolean(Condition::not(x.condition()))),
            (Op::And | Op::Or, [x, y]) if from == Scalar::Bool => {
                let join = if op == Op::And {
                    Condition::and
                } else {
                    Condition::or
                };
                return Some(Boolean(join(x.condition(), y.condition())));
            }
            (_, [Integer(x), Integer(y)]) if op.is_comparison() => {
                return Some(Boolean(unknowns.compare(op, [x, y], of_type?, path)));
            }
            (Op::Convert | Op::Bitcast, [Integer(x)]) if to != Scalar::Bool => x.clone(),
            (Op::Convert, [Boolean(_)]) if to != Scalar::Bool => {
                unknowns.opaque(Interval::new(0, 1))
            }
            (Op::Negate, [Integer(x)]) => x.times(-1),
            (Op::Add, [Integer(x), Integer(y)]) => x.plus(y, 1),
            (Op::Subtract, [Integer(x), Integer(y)]) => x.plus(y, -1),
            (Op::Min, [Integer(x), Integer(y)]) => unknowns.extreme([x, y], 1, of_type?, path),
            (Op::Max, [Integer(x), Integer(y)]) => unknowns.extreme([x, y], -1, of_type?, path),
            (Op::Clamp, [Integer(x), Integer(low), Integer(high)]) => {
                let raised = unknowns.extreme([x, low], -1, of_type?, path);
                unknowns.extreme([&raised, high], 1, of_type?, path)
            }
            (_, [Integer(x), Integer(y)]) => unknowns.binary(op, [x, y], of_type?, path)?,
            _ => return None,
        };
        self.tidy(form)
    }

    /// Writes `workgroup * size + local` as the global id, and drops forms that grew wild.
    fn tidy(&self, mut form: Linear) -> Option<Symbolic> {
        for (axis, size) in self.kernel.workgroup_size.into_iter().enumerate() {
            let factor = form.factor(Var::local(axis));
            if factor != 0 && form.factor(Var::workgroup(axis)) == factor * i128::from(size) {
                form.add_term(Var::workgroup(axis), -factor * i128::from(size));
                form.add_term(Var::local(axis), -factor);
                form.add_term(Var::global(axis), factor);
            }
        }
        form.is_tame().then_some(Symbolic::Integer(form))
    }
}

impl Unknowns {
    fn compare(
        &mut self,
        op: Op,
        operands: [&Linear; 2],
        of_type: Interval,
        path: &Path,
    ) -> Rc<Condition> {
        let test = |[x, y]: [Linear; 2]| match op {
            Op::Less => Rc::new(Condition::Less(x, y)),
            Op::Greater => Rc::new(Condition::Less(y, x)),
            Op::LessEqual => Condition::not(Rc::new(Condition::Less(y, x))),
            Op::GreaterEqual => Condition::not(Rc::new(Condition::Less(x, y))),
            Op::Equal => Rc::new(Condition::Equal(x, y)),
            _ => Condition::not(Rc::new(Condition::Equal(x, y))),
        };
        let values = operands.map(|form| self.unwrapped(form, of_type, path));
        let operands = [0, 1].map(|at| match values[at].as_constant() {
            Some(_) => values[at].clone(),
            None => operands[at].clone(),
        });
        if operands == values {
            return test(values);
        }
        Rc::new(Condition::MayWrap(MayWrap {
            exact: test(operands.clone()),
            loose: test(values),
            operands,
            of_type,
        }))
    }

    fn binary(
        &mut self,
        op: Op,
        operands: [&Linear; 2],
        of_type: Interval,
        path: &Path,
    ) -> Option<Linear> {
        let [x, y] = operands.map(|form| self.unwrapped(form, of_type, path));
        let [xs, ys] = [&x, &y].map(|form| self.range(form, path));
        Some(match (op, y.as_constant()) {
            (Op::Multiply, Some(factor)) => operands[0].times(factor),
            (Op::Multiply, None) if x.terms.is_empty() => operands[1].times(x.constant),
            (Op::ShiftLeft, Some(bits @ 0..32)) => operands[0].times(1 << bits),
            _ if xs.low < 0 || ys.low < 0 => return None,
            (Op::Multiply, None) => {
                self.opaque(Interval::new(xs.low * ys.low, xs.high * ys.high).within(of_type)?)
            }
            (Op::ShiftRight, Some(bits @ 0..32)) => self.quotient(&x, 1 << bits, path),
            (Op::Divide, Some(divisor @ 1..)) => self.quotient(&x, divisor, path),
            (Op::Remainder, Some(divisor @ 1..)) => self.remainder(&x, divisor, path),
            (Op::And, Some(mask)) if mask & (mask + 1) == 0 => self.remainder(&x, mask + 1, path),
            (Op::And, _) => self.opaque(Interval::new(0, xs.high.min(ys.high))),
            // WGSL's `x / 0` is `x`, and `x % 0` is 0.
            (Op::Divide | Op::ShiftRight, _) => self.opaque(Interval::new(0, xs.high)),
            (Op::Remainder, _) => self.opaque(Interval::new(0, (ys.high - 1).max(0))),
            _ => return None,
        })
    }

    fn remainder(&mut self, dividend: &Linear, divisor: i128, path: &Path) -> Linear {
        let mut terms = dividend.terms.iter();
        if terms.any(|term| *self.origin(term.0) == Origin::Opaque) {
            return self.opaque(Interval::new(0, divisor - 1));
        }
        dividend.plus(&self.quotient(dividend, divisor, path), -divisor)
    }

    /// The lesser operand if `sign` is 1, the greater if it is -1.
    fn extreme(
        &mut self,
        operands: [&Linear; 2],
        sign: i128,
        of_type: Interval,
        path: &Path,
    ) -> Linear {
        let [x, y] = operands.map(|form| self.unwrapped(form, of_type, path));
        let [xs, ys] = [&x, &y].map(|form| self.range(form, path).times(sign));
        if xs.high <= ys.low {
            x
        } else if ys.high <= xs.low {
            y
        } else {
            self.opaque(Interval::new(xs.low.min(ys.low), xs.high.min(ys.high)).times(sign))
        }
    }
}
