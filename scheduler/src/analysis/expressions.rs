//! The values of expressions: constants, pointers and loads.

use std::rc::Rc;

use naga::proc::Alignment;
use naga::{
    AddressSpace, ArraySize, Expression, GlobalVariable, Handle, ImageQuery, Literal, Scalar, Type,
    TypeInner,
};

use super::interpreter::{Frame, Interpreter};
use super::linear::{Interval, Linear};
use super::path::{Condition, Origin, Path};
use super::tail_array;
use super::value::{Address, Value, integer_range};

/// Structs with more members than this, counting nested ones, are not followed.
const MOST_MEMBERS: usize = 64;

impl<'a> Interpreter<'a> {
    /// The value of an operand: the one it had when emitted, if it was.
    pub fn value(
        &mut self,
        frame: &mut Frame<'a>,
        handle: Handle<Expression>,
        path: &Path,
    ) -> Value {
        match &frame.values[handle.index()] {
            Some(value) => value.clone(),
            // Not kept: the result of an atomic is another on each turn of a loop.
            None => self.evaluate(frame, handle, path),
        }
    }

    pub fn evaluate(
        &mut self,
        frame: &mut Frame<'a>,
        handle: Handle<Expression>,
        path: &Path,
    ) -> Value {
        let function = frame.function;
        let value = match function.expressions[handle] {
            Expression::Literal(literal) => literal_value(literal),
            Expression::Constant(constant) => {
                self.constant(self.entry.module.constants[constant].init)
            }
            Expression::ZeroValue(ty) => self.zero(ty),
            Expression::Compose { ty, ref components } => {
                let parts = components
                    .iter()
                    .map(|&part| self.value(frame, part, path))
                    .collect();
                self.compose(ty, parts)
            }
            Expression::Splat { size, value } => {
                Value::List(vec![self.value(frame, value, path); size as usize].into())
            }
            Expression::Swizzle {
                size,
                vector,
                pattern,
            } => {
                let vector = self.value(frame, vector, path);
                Value::List(
                    pattern[..size as usize]
                        .iter()
                        .map(|&at| vector.part(at as usize))
                        .collect(),
                )
            }
            Expression::AccessIndex { base, index } => {
                self.index(frame, base, &Linear::constant(index.into()), path)
            }
            Expression::Access { base, index } => {
                let of_type = integer_range(self.type_of(frame, index)).unwrap_or(Interval::U32);
                let index = match self.value(frame, index, path) {
                    Value::Integer(form) => self.variables.unwrapped(&form, of_type, path),
                    _ => self.variables.opaque(of_type),
                };
                self.index(frame, base, &index, path)
            }
            Expression::FunctionArgument(index) => frame.arguments[index as usize].clone(),
            Expression::LocalVariable(local) => Value::Local(local, Some(Default::default())),
            Expression::GlobalVariable(global) => {
                match self.entry.module.global_variables[global].space {
                    AddressSpace::Uniform | AddressSpace::Storage { .. } => {
                        Value::Buffer(Rc::new(Address {
                            global,
                            offset: Linear::default(),
                            inside: true,
                        }))
                    }
                    AddressSpace::Handle => Value::Texture(global),
                    _ => Value::Unknown,
                }
            }
            Expression::Load { pointer } => self.load(frame, handle, pointer, path),
            Expression::ArrayLength(pointer) => match self.value(frame, pointer, path) {
                Value::Buffer(address) => self.array_length(address.global),
                _ => Value::Unknown,
            },
            Expression::ImageQuery {
                image,
                query: ImageQuery::Size { level: None },
            } => {
                match (
                    self.texture(frame, image, path),
                    self.type_of(frame, handle),
                ) {
                    (Some((_, size)), &TypeInner::Vector { size: axes, .. }) => Value::List(
                        size[..axes as usize]
                            .iter()
                            .copied()
                            .map(Value::number)
                            .collect(),
                    ),
                    _ => Value::Unknown,
                }
            }
            Expression::CooperativeLoad { .. } => {
                self.give_up();
                Value::Unknown
            }
            _ => self.operate(frame, handle, path),
        };
        self.or_anything(frame, handle, value)
    }

    /// Gives an unknown integer a variable of its own, so that guards can say something about it.
    pub fn or_anything(
        &mut self,
        frame: &Frame<'a>,
        handle: Handle<Expression>,
        value: Value,
    ) -> Value {
        match value {
            Value::Unknown => self.anything(self.type_of(frame, handle)),
            known => known,
        }
    }

    /// Any value of a type.
    pub fn anything(&mut self, ty: &TypeInner) -> Value {
        self.build(ty, 0, &mut |this, range, _| {
            Value::Integer(this.variables.opaque(range))
        })
    }

    pub fn zero(&mut self, ty: Handle<Type>) -> Value {
        self.build(&self.entry.module.types[ty].inner, 0, &mut |_, _, _| {
            Value::number(0)
        })
    }

    /// Makes a value of type `ty` from its integers, given the range and byte offset of each.
    fn build(
        &mut self,
        ty: &TypeInner,
        offset: u32,
        integer: &mut dyn FnMut(&mut Self, Interval, u32) -> Value,
    ) -> Value {
        let types = &self.entry.module.types;
        match (ty, integer_range(ty)) {
            (TypeInner::Scalar(Scalar::BOOL), _) => Value::Boolean(Rc::new(Condition::Unknown)),
            (TypeInner::Scalar(_), Some(range)) => integer(self, range, offset),
            (&TypeInner::Vector { size, .. }, Some(range)) => Value::List(
                (0..size as u32)
                    .map(|at| integer(self, range, offset + 4 * at))
                    .collect(),
            ),
            (TypeInner::Struct { members, span }, _) if *span as usize <= 16 * MOST_MEMBERS => {
                let members = members.iter();
                Value::List(
                    members
                        .map(|m| self.build(&types[m.ty].inner, offset + m.offset, integer))
                        .collect(),
                )
            }
            _ => Value::Unknown,
        }
    }

    fn constant(&mut self, handle: Handle<Expression>) -> Value {
        let module = self.entry.module;
        match module.global_expressions[handle] {
            Expression::Literal(literal) => literal_value(literal),
            Expression::Constant(constant) => self.constant(module.constants[constant].init),
            Expression::ZeroValue(ty) => self.zero(ty),
            Expression::Splat { size, value } => {
                Value::List(vec![self.constant(value); size as usize].into())
            }
            Expression::Compose { ty, ref components } if components.len() <= MOST_MEMBERS => {
                let parts = components.iter().map(|&part| self.constant(part)).collect();
                self.compose(ty, parts)
            }
            _ => Value::Unknown,
        }
    }

    fn compose(&self, ty: Handle<Type>, parts: Vec<Value>) -> Value {
        match self.entry.module.types[ty].inner {
            TypeInner::Vector { size, .. } => {
                let flat = parts.into_iter().flat_map(|part| match part {
                    Value::List(inner) => inner.to_vec(),
                    scalar => vec![scalar],
                });
                // An unknown vector among the parts leaves the rest out of place.
                let flat: Rc<[Value]> = flat.collect();
                if flat.len() == size as usize {
                    Value::List(flat)
                } else {
                    Value::Unknown
                }
            }
            TypeInner::Struct { .. } => Value::List(parts.into()),
            _ => Value::Unknown,
        }
    }

    fn index(
        &mut self,
        frame: &mut Frame<'a>,
        base: Handle<Expression>,
        index: &Linear,
        path: &Path,
    ) -> Value {
        let fixed = index
            .as_constant()
            .and_then(|index| u32::try_from(index).ok());
        match self.value(frame, base, path) {
            Value::Local(local, within) => Value::Local(
                local,
                within.zip(fixed).map(|(mut within, at)| {
                    within.push(at);
                    within
                }),
            ),
            Value::Buffer(address) => {
                let pointee = self
                    .type_of(frame, base)
                    .pointer_base_type()
                    .expect("a pointer");
                self.step_into(
                    &address,
                    pointee.inner_with(&self.entry.module.types),
                    index,
                    path,
                )
            }
            value => fixed.map_or(Value::Unknown, |at| value.part(at as usize)),
        }
    }

    fn step_into(
        &mut self,
        address: &Address,
        ty: &TypeInner,
        index: &Linear,
        path: &Path,
    ) -> Value {
        let (stride, count) = match *ty {
            TypeInner::Struct { ref members, .. } => {
                let member = Linear::constant(members[index.constant as usize].offset.into());
                let offset = address.offset.plus(&member, 1);
                return Value::Buffer(Rc::new(Address { offset, ..*address }));
            }
            TypeInner::Array {
                stride,
                size: ArraySize::Constant(count),
                ..
            } => (stride, count.get()),
            TypeInner::Array { stride, .. } => (stride, u32::MAX),
            TypeInner::Vector { size, scalar } => (scalar.width.into(), size as u32),
            TypeInner::Matrix {
                columns,
                rows,
                scalar,
            } => (
                Alignment::from(rows) * u32::from(scalar.width),
                columns as u32,
            ),
            _ => {
                self.give_up();
                return Value::Unknown;
            }
        };
        let in_bounds =
            Interval::new(0, i128::from(count) - 1).contains(self.variables.range(index, path));
        // In `items[i].parts[i % 2]` it matters only that the second index is small.
        let divided = index
            .terms
            .iter()
            .any(|term| matches!(self.variables.origin(term.0), Origin::Quotient { .. }));
        let index = if divided && in_bounds && count < u32::MAX {
            &self.variables.opaque(self.variables.range(index, path))
        } else {
            index
        };
        let offset = address.offset.plus(index, stride.into());
        Value::Buffer(Rc::new(Address {
            global: address.global,
            offset,
            inside: address.inside && in_bounds,
        }))
    }

    fn load(
        &mut self,
        frame: &mut Frame<'a>,
        handle: Handle<Expression>,
        pointer: Handle<Expression>,
        path: &Path,
    ) -> Value {
        match self.value(frame, pointer, path) {
            Value::Local(local, Some(within)) => {
                let whole = path.locals[local.index()].clone();
                within
                    .iter()
                    .fold(whole, |value, &at| value.part(at as usize))
            }
            Value::Buffer(address) => {
                let span = frame.function.expressions.get_span(handle);
                self.record(
                    &address,
                    self.pointee_size(frame, pointer),
                    (true, false),
                    span,
                    path,
                );
                let words = self
                    .facts
                    .binding(address.global)
                    .map_or(&[][..], |facts| &facts.words);
                let start = address
                    .offset
                    .as_constant()
                    .and_then(|at| usize::try_from(at).ok());
                let Some(start) = start.filter(|_| address.inside) else {
                    return Value::Unknown;
                };
                self.build(
                    self.type_of(frame, handle),
                    0,
                    &mut |this, of_type, offset| {
                        let known = words
                            .get((start + offset as usize) / 4)
                            .map(|word| word.interval());
                        let range = known
                            .filter(|range| range.single().is_some() || of_type.contains(*range));
                        Value::Integer(this.variables.opaque(range.unwrap_or(of_type)))
                    },
                )
            }
            _ => Value::Unknown,
        }
    }

    /// The variable that a texture is bound to, and the size of its first level.
    pub fn texture(
        &mut self,
        frame: &mut Frame<'a>,
        image: Handle<Expression>,
        path: &Path,
    ) -> Option<(Handle<GlobalVariable>, [u32; 3])> {
        let Value::Texture(global) = self.value(frame, image, path) else {
            return None;
        };
        let size: [_; 3] = self.facts.binding(global)?.words[..].try_into().ok()?;
        Some((global, size.map(|axis: super::Word| axis.most)))
    }

    fn array_length(&self, global: Handle<GlobalVariable>) -> Value {
        let sizes = self
            .facts
            .binding(global)
            .zip(tail_array(self.entry.module, global));
        sizes.map_or(Value::Unknown, |(facts, tail)| {
            Value::number(tail.len(facts.size))
        })
    }
}

fn literal_value(literal: Literal) -> Value {
    match literal {
        Literal::U32(value) => Value::number(value),
        Literal::I32(value) => Value::number(value),
        Literal::Bool(value) => Value::Boolean(Rc::new(Condition::Known(value))),
        _ => Value::Unknown,
    }
}
