//! Integer arithmetic and comparisons, one component at a time.

use std::rc::Rc;

use naga::{
    BinaryOperator as Op, Expression, Handle, MathFunction, RelationalFunction, Scalar, TypeInner,
    UnaryOperator,
};

use super::interpreter::{Frame, Interpreter};
use super::linear::{Interval, Linear, Var};
use super::path::{Condition, Origin, Path};
use super::value::{Value, integer_range};

impl<'a> Interpreter<'a> {
    pub fn operate(
        &mut self,
        frame: &mut Frame<'a>,
        handle: Handle<Expression>,
        path: &Path,
    ) -> Value {
        let ty = self.type_of(frame, handle);
        if integer_range(ty).is_none() && ty.scalar() != Some(Scalar::BOOL) {
            return Value::Unknown;
        }
        let expression = &frame.function.expressions[handle];
        let operands = match *expression {
            Expression::Unary { expr, .. } | Expression::As { expr, .. } => vec![expr],
            Expression::Binary { left, right, .. } => vec![left, right],
            Expression::Select {
                condition,
                accept,
                reject,
            } => vec![accept, reject, condition],
            Expression::Math {
                arg, arg1, arg2, ..
            } => [Some(arg), arg1, arg2].into_iter().flatten().collect(),
            Expression::Relational { fun, argument } => {
                return reduce(fun, &self.value(frame, argument, path));
            }
            _ => return Value::Unknown,
        };
        let of_type = integer_range(self.type_of(frame, operands[0]));
        let operands: Vec<_> = operands
            .into_iter()
            .map(|at| self.value(frame, at, path))
            .collect();
        let mut lane = |at: usize| {
            let operands: Vec<_> = operands.iter().map(|operand| operand.lane(at)).collect();
            let value = match of_type {
                Some(of_type) => self.integers(expression, &operands, of_type, path),
                None => booleans(expression, &operands),
            };
            let scalar = TypeInner::Scalar(ty.scalar().expect("checked above"));
            value.unwrap_or_else(|| self.anything(&scalar))
        };
        match *ty {
            TypeInner::Vector { size, .. } => Value::List((0..size as usize).map(lane).collect()),
            _ => lane(0),
        }
    }

    fn integers(
        &mut self,
        expression: &Expression,
        operands: &[Value],
        of_type: Interval,
        path: &Path,
    ) -> Option<Value> {
        use Value::Integer;
        let form = match (expression, operands) {
            (Expression::As { kind, .. }, [Integer(x)]) if *kind != naga::ScalarKind::Bool => {
                x.clone()
            }
            (
                Expression::Unary {
                    op: UnaryOperator::Negate,
                    ..
                },
                [Integer(x)],
            ) => x.times(-1),
            (Expression::Binary { op, .. }, [Integer(x), Integer(y)]) => match op {
                Op::Add => x.plus(y, 1),
                Op::Subtract => x.plus(y, -1),
                _ => return self.binary(*op, [x, y], of_type, path),
            },
            (Expression::Select { .. }, [accept, reject, condition]) => {
                return Some(match self.variables.decide(&condition.condition(), path) {
                    Some(holds) => if holds { accept } else { reject }.clone(),
                    None => self.variables.either((accept, path), (reject, path)),
                });
            }
            (Expression::Math { fun, .. }, [Integer(x), Integer(y), rest @ ..]) => {
                match (fun, rest) {
                    (MathFunction::Min, []) => self.extreme([x, y], 1, of_type, path),
                    (MathFunction::Max, []) => self.extreme([x, y], -1, of_type, path),
                    (MathFunction::Clamp, [Integer(high)]) => {
                        let raised = self.extreme([x, y], -1, of_type, path);
                        self.extreme([&raised, high], 1, of_type, path)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        self.tidy(form)
    }

    /// Writes `workgroup * size + local` as the global id, and drops forms that grew wild.
    fn tidy(&self, mut form: Linear) -> Option<Value> {
        for (axis, size) in self.entry.workgroup_size().into_iter().enumerate() {
            let factor = form.factor(Var::local(axis));
            if factor != 0 && form.factor(Var::workgroup(axis)) == factor * i128::from(size) {
                form.add_term(Var::workgroup(axis), -factor * i128::from(size));
                form.add_term(Var::local(axis), -factor);
                form.add_term(Var::global(axis), factor);
            }
        }
        form.is_tame().then_some(Value::Integer(form))
    }

    fn binary(
        &mut self,
        op: Op,
        operands: [&Linear; 2],
        of_type: Interval,
        path: &Path,
    ) -> Option<Value> {
        let [x, y] = operands.map(|form| self.variables.unwrapped(form, of_type, path));
        let less = |a: &Linear, b: &Linear| Rc::new(Condition::Less(a.clone(), b.clone()));
        let equal = || Rc::new(Condition::Equal(x.clone(), y.clone()));
        let [xs, ys] = [&x, &y].map(|form| self.variables.range(form, path));
        let natural = xs.low >= 0 && ys.low >= 0;
        let form = match (op, y.as_constant()) {
            (Op::Less, _) => return Some(Value::Boolean(less(&x, &y))),
            (Op::Greater, _) => return Some(Value::Boolean(less(&y, &x))),
            (Op::LessEqual, _) => return Some(Value::Boolean(Condition::not(less(&y, &x)))),
            (Op::GreaterEqual, _) => return Some(Value::Boolean(Condition::not(less(&x, &y)))),
            (Op::Equal, _) => return Some(Value::Boolean(equal())),
            (Op::NotEqual, _) => return Some(Value::Boolean(Condition::not(equal()))),
            (Op::Multiply, Some(factor)) => operands[0].times(factor),
            (Op::Multiply, None) if x.terms.is_empty() => operands[1].times(x.constant),
            // WGSL wraps a larger amount, but naga leaves that to the driver.
            (Op::ShiftLeft, Some(bits @ 0..32)) => operands[0].times(1 << bits),
            _ if !natural => return None,
            (Op::Multiply, None) => self
                .variables
                .opaque(Interval::new(xs.low * ys.low, xs.high * ys.high).within(of_type)?),
            (Op::ShiftRight, Some(bits @ 0..32)) => self.variables.quotient(&x, 1 << bits, path),
            (Op::Divide, Some(divisor @ 1..)) => self.variables.quotient(&x, divisor, path),
            (Op::Modulo, Some(divisor @ 1..)) => self.remainder(&x, divisor, path),
            (Op::And, Some(mask)) if mask & (mask + 1) == 0 => self.remainder(&x, mask + 1, path),
            (Op::And, _) => self
                .variables
                .opaque(Interval::new(0, xs.high.min(ys.high))),
            // WGSL's `x / 0` is `x`, and `x % 0` is 0.
            (Op::Divide | Op::ShiftRight, _) => self.variables.opaque(Interval::new(0, xs.high)),
            (Op::Modulo, _) => self
                .variables
                .opaque(Interval::new(0, (ys.high - 1).max(0))),
            _ => return None,
        };
        self.tidy(form)
    }

    fn remainder(&mut self, dividend: &Linear, divisor: i128, path: &Path) -> Linear {
        if dividend
            .terms
            .iter()
            .any(|term| *self.variables.origin(term.0) == Origin::Opaque)
        {
            return self.variables.opaque(Interval::new(0, divisor - 1));
        }
        dividend.plus(&self.variables.quotient(dividend, divisor, path), -divisor)
    }

    /// The lesser operand if `sign` is 1, the greater if it is -1.
    fn extreme(
        &mut self,
        operands: [&Linear; 2],
        sign: i128,
        of_type: Interval,
        path: &Path,
    ) -> Linear {
        let [x, y] = operands.map(|form| self.variables.unwrapped(form, of_type, path));
        let [xs, ys] = [&x, &y].map(|form| self.variables.range(form, path).times(sign));
        if xs.high <= ys.low {
            x
        } else if ys.high <= xs.low {
            y
        } else {
            self.variables
                .opaque(Interval::new(xs.low.min(ys.low), xs.high.min(ys.high)).times(sign))
        }
    }
}

fn booleans(expression: &Expression, operands: &[Value]) -> Option<Value> {
    use Value::Boolean;
    Some(Boolean(match (expression, operands) {
        (
            Expression::Unary {
                op: UnaryOperator::LogicalNot,
                ..
            },
            [Boolean(x)],
        ) => Condition::not(x.clone()),
        (Expression::Binary { op, .. }, [Boolean(x), Boolean(y)]) => match op {
            Op::And | Op::LogicalAnd => Condition::and(x.clone(), y.clone()),
            Op::InclusiveOr | Op::LogicalOr => Condition::or(x.clone(), y.clone()),
            _ => return None,
        },
        _ => return None,
    }))
}

fn reduce(function: RelationalFunction, vector: &Value) -> Value {
    let join = match function {
        RelationalFunction::All => Condition::and,
        RelationalFunction::Any => Condition::or,
        _ => return Value::Unknown,
    };
    match vector {
        Value::List(parts) => parts
            .iter()
            .map(Value::condition)
            .reduce(join)
            .map_or(Value::Unknown, Value::Boolean),
        _ => Value::Unknown,
    }
}
