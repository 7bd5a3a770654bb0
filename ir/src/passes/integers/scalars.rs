//! The rules for one operation on 32-bit integers.

use super::{Integers, form::Form, is_word};
use crate::{Expression, Op, Operands, Scalar, Type, Value, analysis::Interval, builder::Builder};

/// A longer sum is taken as a value of its own.
const MOST_TERMS: usize = 8;

fn range_of_type(scalar: Scalar) -> Interval {
    let (least, most) = scalar.integer_range();
    Interval::new(least, most)
}

fn scalar_of(b: &Builder, value: Value) -> Scalar {
    b[value].ty.scalar().expect("a number")
}

impl Integers<'_> {
    fn form(&self, b: &Builder, value: Value) -> Form {
        match (b.integer(value), self.forms.get(&value)) {
            (Some(constant), _) => Form::constant(constant),
            (_, Some(form)) => form.clone(),
            _ => Form::of(value),
        }
    }

    fn range(&self, b: &Builder, form: &Form) -> Interval {
        form.range(|value| {
            let known = self.ranges.get(&value).copied();
            known.unwrap_or_else(|| range_of_type(scalar_of(b, value)))
        })
    }

    /// A form that equals a value without any wrapping, and its range.
    pub(super) fn exact(&mut self, b: &mut Builder, value: Value) -> (Form, Interval) {
        let (mut form, of_type) = (self.form(b, value), range_of_type(scalar_of(b, value)));
        let range = self.range(b, &form);
        let shift = -(range.low - of_type.low).div_euclid(1 << 32) << 32;
        form.constant += shift;
        match range.plus(Interval::point(shift)).within(of_type) {
            Some(range) => (form, range),
            None => (Form::of(self.regrouped(b, value)), of_type),
        }
    }

    /// The same value, computed from its form.
    pub(super) fn regrouped(&mut self, b: &mut Builder, value: Value) -> Value {
        match self.forms.get(&value).cloned() {
            Some(form) => self.emit_form(b, form, scalar_of(b, value)),
            None => value,
        }
    }

    fn emit_form(&mut self, b: &mut Builder, form: Form, scalar: Scalar) -> Value {
        let form = form.wrapped();
        let value = match form.terms[..] {
            [(only, 1)] if form.constant == 0 => only,
            _ => form.emit(b),
        };
        let value = b.convert(value, scalar);
        self.define(value, form)
    }

    fn define(&mut self, value: Value, form: Form) -> Value {
        if form.terms.len() <= MOST_TERMS && form != Form::of(value) {
            self.forms.entry(value).or_insert(form);
        }
        value
    }

    /// Notes the range of a value that is no sum.
    pub(super) fn bounded(&mut self, b: &mut Builder, value: Value, range: Interval) -> Value {
        let ty = b[value].ty.clone();
        match range
            .within(range_of_type(scalar_of(b, value)))
            .map(Interval::single)
        {
            Some(Some(only)) => return b.number(&ty, only as f64),
            Some(None) if !self.forms.contains_key(&value) => {
                self.ranges.entry(value).or_insert(range);
            }
            _ => {}
        }
        value
    }

    /// An operation on scalars that are 32-bit integers or truth values.
    pub(super) fn scalar(&mut self, b: &mut Builder, op: Op, of: &[Value], to: Scalar) -> Value {
        let as_it_is = |b: &mut Builder| b.emit(Expression::Apply(op, of.into()), Type::Scalar(to));
        let is_constant = of.iter().all(|&it| b.constant(it).is_some());
        if is_constant || !is_word(scalar_of(b, of[0])) || !(is_word(to) || op.is_comparison()) {
            return as_it_is(b);
        }
        if let Some(form) = self.linear(b, op, of).map(Form::wrapped) {
            if form.terms.len() <= usize::from(form.constant == 0) {
                return self.emit_form(b, form, to);
            }
            let value = as_it_is(b);
            return self.define(value, form);
        }
        let last = b.integer(of[of.len() - 1]);
        let divided = match (op, last) {
            (Op::Divide | Op::Remainder, Some(by @ 1..)) => self.divide(b, op, of[0], by),
            (Op::ShiftRight, Some(by @ ..31)) => self.divide(b, Op::Divide, of[0], 1 << by),
            (Op::And, Some(mask @ 1..0x4000_0000)) if (mask + 1).count_ones() == 1 => {
                self.divide(b, Op::Remainder, of[0], mask + 1)
            }
            _ => None,
        };
        match op {
            _ if let Some(value) = divided => value,
            _ if op.is_comparison() || matches!(op, Op::Min | Op::Max) => self.compare(b, op, of),
            Op::Clamp => {
                let raised = self.scalar(b, Op::Max, &of[..2], to);
                self.scalar(b, Op::Min, &[raised, of[2]], to)
            }
            _ => {
                let value = as_it_is(b);
                let range = self.range_of_operation(b, op, of);
                range.map_or(value, |range| self.bounded(b, value, range))
            }
        }
    }

    fn linear(&self, b: &Builder, op: Op, of: &[Value]) -> Option<Form> {
        let form = |at: usize| self.form(b, of[at]);
        let times = |at: usize, factor: i128| Form::default().plus(&form(at), factor);
        Some(match op {
            Op::Add => form(0).plus(&form(1), 1),
            Op::Subtract => form(0).plus(&form(1), -1),
            Op::Negate => times(0, -1),
            Op::Convert | Op::Bitcast => form(0),
            Op::ShiftLeft => times(0, 1 << (b.integer(of[1])? % 32)),
            Op::Multiply => match b.integer(of[0]) {
                Some(factor) => times(1, factor),
                None => times(0, b.integer(of[1])?),
            },
            _ => return None,
        })
    }

    fn range_of_operation(&mut self, b: &mut Builder, op: Op, of: &[Value]) -> Option<Interval> {
        let is_followed = matches!(op, Op::Select | Op::Multiply | Op::And | Op::Or | Op::Xor);
        let [x, y] = is_followed.then(|| [0, 1].map(|at| self.exact(b, of[at]).1))?;
        let is_natural = x.low >= 0 && y.low >= 0;
        Some(match op {
            Op::Select => x.hull(y),
            Op::Multiply => x.times(y.low).hull(x.times(y.high)),
            Op::And if is_natural => Interval::new(0, x.high.min(y.high)),
            _ if is_natural => Interval::new(0, (2 << x.high.max(y.high).max(1).ilog2()) - 1),
            _ => return None,
        })
    }

    /// A quotient or a remainder by a positive constant, if the dividend is never negative.
    fn divide(&mut self, b: &mut Builder, op: Op, dividend: Value, by: i128) -> Option<Value> {
        let (scalar, (form, range)) = (scalar_of(b, dividend), self.exact(b, dividend));
        if range.low < 0 {
            return None;
        }
        // The dividend is `whole * by + rest`, where the least `rest` is below `by`.
        let (mut whole, mut rest) = (Form::default(), Form::constant(form.constant));
        for &(value, factor) in &form.terms {
            match factor % by {
                0 => whole.terms.push((value, factor / by)),
                _ => rest.terms.push((value, factor)),
            }
        }
        whole.constant = self.range(b, &rest).low.div_euclid(by);
        rest.constant -= whole.constant * by;
        let rests = self.range(b, &rest).within(Interval::U32)?;
        if rests.high >= by {
            let dividend = self.emit_form(b, rest, Scalar::U32);
            let result = b.apply_number(op, dividend, by as u32);
            let most = if op == Op::Divide {
                rests.high / by
            } else {
                by - 1
            };
            let result = self.bounded(b, result, Interval::new(0, most));
            rest = self.form(b, result);
            whole = whole.plus(&rest, 1);
        }
        Some(self.emit_form(b, if op == Op::Divide { whole } else { rest }, scalar))
    }

    /// A comparison, a minimum or a maximum.
    fn compare(&mut self, b: &mut Builder, op: Op, of: &[Value]) -> Value {
        let [(left, x), (right, y)] = [0, 1].map(|at| self.exact(b, of[at]));
        let Interval { low, high } = self.range(b, &left.plus(&right, -1));
        let decided = |yes: bool, no: bool| (yes || no).then_some(yes);
        let holds = match op {
            Op::Less => decided(high < 0, low >= 0),
            Op::LessEqual => decided(high <= 0, low > 0),
            Op::Greater => decided(low > 0, high <= 0),
            Op::GreaterEqual => decided(low >= 0, high < 0),
            Op::Equal => decided((low, high) == (0, 0), low > 0 || high < 0),
            Op::NotEqual => decided(low > 0 || high < 0, (low, high) == (0, 0)),
            Op::Min => decided(high <= 0, low >= 0),
            _ => decided(low >= 0, high <= 0),
        };
        match holds {
            Some(holds) if op.is_comparison() => return b.literal(holds),
            Some(is_first) => return of[usize::from(!is_first)],
            None => {}
        }
        let operands: Operands = of.iter().map(|&it| self.regrouped(b, it)).collect();
        let value = b.apply(op, [operands[0], operands[1]]);
        match op {
            Op::Min => self.bounded(
                b,
                value,
                Interval::new(x.low.min(y.low), x.high.min(y.high)),
            ),
            Op::Max => self.bounded(
                b,
                value,
                Interval::new(x.low.max(y.low), x.high.max(y.high)),
            ),
            _ => value,
        }
    }
}
