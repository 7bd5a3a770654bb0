use smallvec::smallvec;

use super::verify;
use crate::{
    AtomicOp, Block, BuiltIn, Case, Expression, Label, Length, Op, Place, Query, Space, Span,
    Statement, Type, Value, VariableDef, builder::Builder,
};

/// Adds code to a sound kernel, given an element of its output and the invocation's index.
type Addition = fn(&mut Builder, Place, Value);

fn verdict(add: Addition) -> Result<(), Box<str>> {
    let mut b = Builder::new([4, 1, 1]);
    let numbers = Type::array(Type::U32, Length::Runtime);
    let out = b.binding(VariableDef::new("out", Space::Writable, numbers));
    let i = b.built_in(BuiltIn::LocalInvocationIndex);
    let element = Place::from(out).at(i);
    b.counted_loop([i, i], 1, |b, k| b.store(element.clone(), k));
    add(&mut b, element, i);
    verify(&b.finish()).map_err(|error| error.message)
}

fn refused(reason: &str, add: Addition) {
    let message = verdict(add).expect_err(reason);
    assert!(message.contains(reason), "{message}");
}

fn switch(b: &mut Builder, selector: Value, values: &[&[u64]]) {
    let cases = values.iter().map(|values| Case {
        values: values.to_vec(),
        body: Block::new(),
    });
    b.push(Statement::Switch(selector, cases.collect()));
}

#[test]
fn a_sound_kernel_passes() {
    assert_eq!(verdict(|b, _, i| switch(b, i, &[&[1, 2], &[]])), Ok(()));
}

#[test]
fn scopes_are_checked() {
    refused("outside its scope", |b, out, i| {
        let (mut sum, condition) = (i, b.apply(Op::Less, [i, i]));
        b.when(condition, |b| sum = b.apply(Op::Add, [i, i]));
        b.store(out, sum);
    });
    refused("outside its scope", |b, _, i| {
        let mut local = None;
        b.counted_loop([i, i], 1, |b, k| local = Some(b.declare("x", k)));
        b.store(local.unwrap(), i);
    });
    refused("computed twice", |b, _, i| {
        let sum = b.apply(Op::Add, [i, i]);
        b.push(Statement::Let(sum));
    });
    refused("is not bound", |b, _, _| {
        let stray = b.variable(VariableDef::new("x", Space::Uniform, Type::U32));
        b.load(stray);
    });
}

#[test]
fn control_flow_is_checked() {
    refused("does not enclose", |b, _, _| {
        let label = b.label();
        b.push(Statement::Exit(label));
    });
    refused("follows an exit", |b, _, _| {
        let (label, exit) = (b.label(), Statement::Exit(Label::KERNEL));
        b.push(Statement::Loop(label, vec![exit; 2], Span::default()));
    });
    refused("is repeated", |b, _, i| switch(b, i, &[&[1], &[1], &[]]));
    refused("last case", |b, _, i| switch(b, i, &[&[], &[1]]));
    refused("a condition is u32", |b, out, i| {
        b.when(i, |b| b.store(out, i));
    });
}

#[test]
fn types_are_checked() {
    refused("a stored value is f32", |b, out, _| {
        let one = b.number(&Type::F32, 1);
        b.store(out, one);
    });
    refused("is said to be", |b, _, i| {
        b.emit(Expression::Apply(Op::Add, smallvec![i, i]), Type::I32);
    });
    refused("is given (u32)", |b, _, i| {
        b.emit(Expression::Apply(Op::Sin, smallvec![i]), Type::U32);
    });
    refused("is read-only", |b, _, i| {
        let input = b.binding(VariableDef::new("x", Space::ReadOnly, Type::U32));
        b.store(input, i);
    });
    refused("no atomic operation", |b, out, i| {
        let exchange = Expression::Atomic(AtomicOp::Exchange, out, smallvec![i]);
        b.emit(exchange, Type::U32);
    });
    refused("has no part", |b, out, i| b.store(out.at(i), i));
    refused("has no Levels", |b, out, _| {
        b.emit(Expression::Size(out.variable, Query::Levels), Type::U32);
    });
}
