//! Recognises the loops that step a counter from a start to an end, and writes their turns anew.

use foldhash::HashMap;

use crate::{
    Expression, Kernel, Label, Op, Scalar, Space, Statement, Type, Value, Variable,
    builder::Builder,
    copy::{Copier, Rewrite},
    walk,
};

/// `for (var k = start; k < end; k += step)`, or the like with another comparison. The counter never wraps, nothing
/// else changes it, and nothing reads it after the loop.
#[derive(Clone, Copy)]
pub(crate) struct CountedLoop<'k> {
    pub label: Label,
    pub counter: Variable,
    /// The counter's value in a turn.
    pub value: Value,
    pub step: i64,
    /// How many turns there are, if that is constant. The body may leave earlier.
    pub turns: Option<u32>,
    /// What follows the test, without the counter's store.
    pub body: &'k [Statement],
    /// The values that are computed before the test.
    head: &'k [Statement],
    range: [Value; 2],
}

impl<'k> CountedLoop<'k> {
    /// Those of a simplified kernel, by their labels.
    pub fn all(kernel: &'k Kernel) -> HashMap<Label, Self> {
        let mut found = HashMap::default();
        search(kernel, &kernel.body, &mut HashMap::default(), &mut found);
        let mut other_loads: HashMap<Variable, i32> = HashMap::default();
        for one in found.values() {
            *other_loads.entry(one.counter).or_default() -= 1;
        }
        walk(&kernel.body, &mut |statement| {
            if let Statement::Let(value) = *statement
                && let Some(place) = kernel[value].expression.place()
                && let Some(loads) = other_loads.get_mut(&place.variable)
            {
                *loads += 1;
            }
        });
        found.retain(|_, one| other_loads[&one.counter] == 0);
        found
    }

    fn new(
        kernel: &'k Kernel,
        label: Label,
        all: &'k [Statement],
        starts: &HashMap<Variable, Value>,
    ) -> Option<Self> {
        let test = all.iter().position(|it| !matches!(it, Statement::Let(_)))?;
        let (head, [test, body @ .., Statement::Store(place, next, _)]) = all.split_at(test) else {
            return None;
        };
        let counter = place.variable;
        let scalar = match kernel[counter].ty {
            Type::Scalar(scalar @ (Scalar::U32 | Scalar::I32)) => scalar,
            _ => return None,
        };
        let (value, step) = stepped(kernel, *next)?;
        let is_in_head =
            |value| (head.iter()).any(|it| matches!(*it, Statement::Let(own) if own == value));
        let (comparison, end) = bound(kernel, test, label, value)?;
        let is_counter = kernel[value].expression.place().map(|it| it.variable) == Some(counter);
        let is_pure = |statement: &Statement| matches!(*statement, Statement::Let(value) if !kernel[value].expression.has_effect());
        if !is_counter
            || !is_in_head(value)
            || is_in_head(end)
            || !head.iter().all(is_pure)
            || kernel.assigned(body).contains(&counter)
        {
            return None;
        }
        let start = *starts.get(&counter)?;
        // The last value that passes the test lies this far beyond the end.
        let beyond = match (comparison, step.signum()) {
            (Op::Less, 1) => -1,
            (Op::Greater, -1) => 1,
            (Op::LessEqual, 1) | (Op::GreaterEqual, -1) => 0,
            (Op::NotEqual, sign @ (1 | -1)) if meets(kernel, [start, end], step) => {
                -i128::from(sign)
            }
            _ => return None,
        };
        let (least, most) = scalar.integer_range();
        let turns = match (kernel.integer(start), kernel.integer(end)) {
            (Some(start), Some(end)) => {
                let distance = (end + beyond - start) * i128::from(step.signum());
                let turns = (distance.div_euclid(step.abs().into()) + 1).max(0);
                let last = start + turns * i128::from(step);
                (least..=most).contains(&last).then_some(())?;
                Some(u32::try_from(turns).ok()?)
            }
            _ if i128::from(step) == -beyond => None,
            _ => return None,
        };
        Some(Self {
            label,
            counter,
            value,
            step,
            turns,
            body,
            head,
            range: [start, end],
        })
    }

    /// The statements of one turn, but for the test and the counter's load and store.
    pub fn statements(&self) -> impl Iterator<Item = &'k Statement> + Clone + use<'k> {
        let value = self.value;
        let is_other = move |it: &&Statement| !matches!(**it, Statement::Let(own) if own == value);
        self.head.iter().filter(is_other).chain(self.body)
    }

    /// Whether a turn may end the loop.
    pub fn leaves_early(&self) -> bool {
        self.body.iter().any(Statement::escapes)
    }

    /// Computes the number of turns, as a `u32`.
    pub fn emit_turns(
        &self,
        b: &mut Builder,
        copier: &mut Copier<'_>,
        pass: &mut impl Rewrite,
    ) -> Value {
        if let Some(turns) = self.turns {
            return b.literal(turns);
        }
        // Only a strict test with a step of one has an end that is not constant.
        let mut range = self.range.map(|value| copier.value(b, pass, value));
        if self.step < 0 {
            range.reverse();
        }
        let (ty, [start, end]) = (b[range[0]].ty.clone(), range);
        let [any, distance] = [
            (Op::Less, range, Type::BOOL),
            (Op::Subtract, [end, start], ty),
        ]
        .map(|(op, of, ty)| pass.expression(b, Expression::Apply(op, of[..].into()), ty));
        let (distance, none) = (b.convert(distance, Scalar::U32), b.literal(0_u32));
        b.apply(Op::Select, [none, distance, any])
    }

    /// Computes the counter's value in a turn, which is a `u32` that counts from 0.
    pub fn emit_counter(&self, b: &mut Builder, copier: &mut Copier<'_>, turn: Value) -> Value {
        let start = copier.value(b, &mut (), self.range[0]);
        let turn = b.convert(turn, b[start].ty.scalar().expect("an integer"));
        let offset = b.apply_number(Op::Multiply, turn, self.step as f64);
        b.apply(Op::Add, [start, offset])
    }

    /// Copies one turn here.
    pub fn emit_turn(
        &self,
        b: &mut Builder,
        copier: &mut Copier<'_>,
        pass: &mut impl Rewrite,
        turn: Value,
    ) {
        let start = copier.value(b, pass, self.range[0]);
        let mut apply = |b: &mut Builder, op, operands: &[Value]| {
            let ty = b[start].ty.clone();
            pass.expression(b, Expression::Apply(op, operands.into()), ty)
        };
        let step = b.number(&b[start].ty.clone(), self.step as f64);
        let turn = apply(b, Op::Convert, &[turn]);
        let offset = apply(b, Op::Multiply, &[turn, step]);
        let counter = apply(b, Op::Add, &[start, offset]);
        copier.set(self.value, counter);
        self.statements()
            .for_each(|statement| copier.statement(b, pass, statement));
    }

    /// Puts what `write` adds in the loop's place, so that a turn which ends the loop leaves all of it.
    pub fn replace(
        &self,
        b: &mut Builder,
        copier: &mut Copier<'_>,
        write: impl FnOnce(&mut Builder, &mut Copier<'_>),
    ) {
        let label = copier.relabel(b, self.label);
        let body = b.nested(|b| write(b, copier));
        b.labelled(label, body);
    }
}

/// `starts` has what each local variable surely holds here.
fn search<'k>(
    kernel: &'k Kernel,
    block: &'k [Statement],
    starts: &mut HashMap<Variable, Value>,
    found: &mut HashMap<Label, CountedLoop<'k>>,
) {
    for statement in block {
        match *statement {
            Statement::Declare(variable, value) => _ = starts.insert(variable, value),
            Statement::Store(ref place, value, _)
                if kernel[place.variable].space == Space::Local && place.indices.is_empty() =>
            {
                starts.insert(place.variable, value);
            }
            _ if statement.blocks().any(|it| !it.is_empty()) => {
                let assigned = kernel.assigned(std::slice::from_ref(statement));
                let forget = |starts: &mut HashMap<_, _>| {
                    assigned.iter().for_each(|it| _ = starts.remove(it));
                };
                if let Statement::Loop(label, ref body, _) = *statement {
                    found.extend(
                        CountedLoop::new(kernel, label, body, starts).map(|it| (label, it)),
                    );
                    forget(starts);
                }
                for inner in statement.blocks() {
                    search(kernel, inner, starts, found);
                    forget(starts);
                }
            }
            _ => {}
        }
    }
}

/// Whether steps from a constant start land on a constant end.
fn meets(kernel: &Kernel, range: [Value; 2], step: i64) -> bool {
    let [Some(start), Some(end)] = range.map(|it| kernel.integer(it)) else {
        return false;
    };
    let (distance, step) = (end - start, i128::from(step));
    distance % step == 0 && distance / step >= 0
}

/// The value that `next` adds a constant to, and that constant.
fn stepped(kernel: &Kernel, next: Value) -> Option<(Value, i64)> {
    let Expression::Apply(op @ (Op::Add | Op::Subtract), of) = &kernel[next].expression else {
        return None;
    };
    let at = usize::from(*op == Op::Add && kernel.constant(of[0]).is_some());
    let step = i64::from(kernel.integer(of[1 - at])? as i32);
    Some((of[at], if *op == Op::Add { step } else { -step }))
}

/// The comparison of `value` with an end that keeps a loop going, if `test` is one.
fn bound(kernel: &Kernel, test: &Statement, label: Label, value: Value) -> Option<(Op, Value)> {
    let Statement::If(condition, [ref accept, ref reject]) = *test else {
        return None;
    };
    let goes_on = match (&accept[..], &reject[..]) {
        ([], &[Statement::Exit(target)]) if target == label => true,
        (&[Statement::Exit(target)], []) if target == label => false,
        _ => return None,
    };
    let Expression::Apply(op, of) = &kernel[condition].expression else {
        return None;
    };
    if *op == if goes_on { Op::NotEqual } else { Op::Equal } {
        let at = of.iter().position(|&it| it == value)?;
        return Some((Op::NotEqual, of[1 - at]));
    }
    let order = [Op::Less, Op::LessEqual, Op::Greater, Op::GreaterEqual];
    let mut at = order.iter().position(|one| one == op)?;
    let end = match of[..] {
        [left, end] if left == value => end,
        [end, right] if right == value => {
            at ^= 2;
            end
        }
        _ => return None,
    };
    Some((order[if goes_on { at } else { 3 - at }], end))
}
