//! Copies expressions, and redirects the loads and stores of bindings.

use naga::common::wgsl::TryToWgsl;
use naga::{
    AddressSpace, Expression, GlobalVariable, Handle, ImageQuery, LocalVariable,
    RelationalFunction, SampleLevel, Scalar, TypeInner, UnaryOperator,
};

use super::entry::{cell, element_in, runtime_number};
use super::registers::register_name;
use super::statements::{FunctionWriter, argument_name};
use super::{Binding, Like, Redirect, Source, Window};
use crate::analysis::walk::operands;

/// Expressions longer than this get a `let` of their own, which also keeps nesting shallow.
const LONGEST_INLINE: usize = 60;

/// The code for an expression.
#[derive(Clone)]
pub(super) enum Text<'a> {
    /// A value that is safe as an operand, and the same wherever it is written.
    Value(String),
    /// The same, and a constant expression.
    Constant(String),
    Place(Place),
    /// An array that has moved, before it is indexed.
    Array(&'a Redirect),
}

/// What a pointer points to.
#[derive(Clone, Default)]
pub(super) struct Place {
    reference: String,
    /// Whether it holds `u32` bits, whatever the kernel takes it for.
    as_bits: bool,
    /// A store is dropped unless this holds.
    in_bounds: Option<String>,
    /// A flag that a store must set.
    stored: Option<String>,
}

impl Place {
    fn at(reference: String) -> Self {
        Self {
            reference,
            ..Self::default()
        }
    }
}

impl<'a> FunctionWriter<'a, '_> {
    /// Evaluates an expression here. Whatever reads memory is bound to a name at once.
    pub fn emit(&mut self, handle: Handle<Expression>) {
        let reads = matches!(
            self.function.expressions[handle],
            Expression::Load { .. } | Expression::ImageLoad { .. }
        );
        let shared = self.info[handle].ref_count > 1
            || self.function.named_expressions.contains_key(&handle);
        match self.translate(handle) {
            Text::Value(text) if reads || shared || text.len() > LONGEST_INLINE => {
                self.bind(handle, &text)
            }
            text => self.texts[handle.index()] = Some(text),
        }
    }

    pub fn bind(&mut self, handle: Handle<Expression>, text: &str) {
        let name = match self.function.named_expressions.get(&handle) {
            Some(name) => format!("{name}_{}", handle.index()),
            None => format!("e{}", handle.index()),
        };
        self.code.line(format!("let {name} = {text};"));
        self.texts[handle.index()] = Some(Text::Value(name));
    }

    pub fn local_name(&self, local: Handle<LocalVariable>) -> String {
        format!(
            "{}_v{}",
            self.function.local_variables[local]
                .name
                .as_deref()
                .unwrap_or("test"),
            local.index()
        )
    }

    pub fn value(&mut self, handle: Handle<Expression>) -> String {
        match self.text(handle) {
            Text::Value(text) | Text::Constant(text) => text,
            Text::Place(place) => format!("(&{})", place.reference),
            Text::Array(_) => unreachable!("a moved array is only indexed or measured"),
        }
    }

    pub fn values(&mut self, handles: impl IntoIterator<Item = Handle<Expression>>) -> Vec<String> {
        handles
            .into_iter()
            .map(|handle| self.value(handle))
            .collect()
    }

    pub fn store(&mut self, pointer: Handle<Expression>, value: Handle<Expression>) {
        let module = self.stage.stage.entry.module;
        let Place {
            reference,
            as_bits,
            in_bounds,
            stored,
        } = self.place(pointer);
        let mut text = self.value(value);
        if self.type_of(pointer).is_atomic_pointer(&module.types) {
            return self
                .code
                .line(format!("atomicStore(&{reference}, {text});"));
        }
        if as_bits {
            let ty = self.type_of(value);
            text = format!(
                "bitcast<{}>({text})",
                self.stage.declarations.with_scalar(module, ty, Scalar::U32)
            );
        }
        match in_bounds {
            Some(test) => self
                .code
                .line(format!("if {test} {{ {reference} = {text}; }}")),
            None => self.code.line(format!("{reference} = {text};")),
        }
        if let Some(flag) = stored {
            self.code.line(format!("{flag} = true;"));
        }
    }

    fn type_of(&self, handle: Handle<Expression>) -> &'a TypeInner {
        self.info[handle]
            .ty
            .inner_with(&self.stage.stage.entry.module.types)
    }

    fn text(&mut self, handle: Handle<Expression>) -> Text<'a> {
        self.texts[handle.index()]
            .clone()
            .unwrap_or_else(|| self.translate(handle))
    }

    fn place(&mut self, pointer: Handle<Expression>) -> Place {
        match self.text(pointer) {
            Text::Place(place) => place,
            _ => Place::at(format!("(*{})", self.value(pointer))),
        }
    }

    fn translate(&mut self, handle: Handle<Expression>) -> Text<'a> {
        let module = self.stage.stage.entry.module;
        let expression = &self.function.expressions[handle];
        match *expression {
            Expression::Literal(literal) => {
                Text::Constant(self.stage.declarations.literal(literal))
            }
            Expression::Constant(constant) => {
                Text::Constant(self.stage.declarations.named_constant(module, constant))
            }
            Expression::ZeroValue(ty) => Text::Constant(format!(
                "{}()",
                self.stage.declarations.type_name(module, ty)
            )),
            Expression::FunctionArgument(index) => {
                Text::Value(argument_name(self.function, index as usize))
            }
            Expression::LocalVariable(local) => Text::Place(Place::at(self.local_name(local))),
            Expression::GlobalVariable(global) => self.global(global),
            Expression::Access { base, index } => {
                let index = self.value(index);
                self.index(base, &index, None)
            }
            Expression::AccessIndex { base, index } => {
                self.index(base, &format!("{index}u"), Some(index))
            }
            Expression::Load { pointer } => Text::Value(self.load(handle, pointer)),
            Expression::ArrayLength(pointer) => Text::Value(match self.text(pointer) {
                Text::Array(&Redirect {
                    source: Source::Window(Window { len, .. }) | Source::Register { len, .. },
                    ..
                }) => runtime_number(self.stage.declarations, len),
                _ => format!("arrayLength({})", self.value(pointer)),
            }),
            _ => {
                let handles = operands(expression);
                let constant = handles
                    .iter()
                    .all(|&operand| matches!(self.text(operand), Text::Constant(_)));
                let mut operands = self.values(handles);
                if constant
                    && matches!(
                        expression,
                        Expression::Compose { .. } | Expression::Splat { .. }
                    )
                {
                    return Text::Constant(self.operation(handle, &operands));
                }
                if constant {
                    // The user's `let` kept this from being folded, where overflow is an error.
                    let name = format!("t{}", self.temporaries);
                    self.temporaries += 1;
                    self.code.line(format!("let {name} = {};", operands[0]));
                    operands[0] = name;
                }
                Text::Value(match self.defined_function(handle) {
                    Some(name) => format!("{name}({})", operands.join(", ")),
                    None => self.operation(handle, &operands),
                })
            }
        }
    }

    /// The function that stands for an operation which OpenGL may get wrong.
    fn defined_function(&mut self, handle: Handle<Expression>) -> Option<String> {
        let (module, ty) = (self.stage.stage.entry.module, self.type_of(handle));
        match self.function.expressions[handle] {
            _ if !self.stage.declarations.for_opengl => None,
            Expression::Binary { op, .. } => self.stage.declarations.division(module, op, ty),
            Expression::As {
                expr,
                convert: Some(_),
                ..
            } => {
                let from = self.type_of(expr);
                self.stage.declarations.conversion(module, from, ty)
            }
            _ => None,
        }
    }

    fn operation(&mut self, handle: Handle<Expression>, operands: &[String]) -> String {
        let module = self.stage.stage.entry.module;
        let ty = self.type_of(handle);
        let name = match self.function.expressions[handle] {
            Expression::Binary { op, .. } => {
                return format!(
                    "({} {} {})",
                    operands[0],
                    naga::back::binary_operation_str(op),
                    operands[1]
                );
            }
            Expression::Unary {
                op: UnaryOperator::Negate,
                ..
            } => return format!("(-{})", operands[0]),
            Expression::Unary {
                op: UnaryOperator::LogicalNot,
                ..
            } => return format!("(!{})", operands[0]),
            Expression::Unary {
                op: UnaryOperator::BitwiseNot,
                ..
            } => return format!("(~{})", operands[0]),
            Expression::Swizzle { size, pattern, .. } => {
                let letters: String = pattern[..size as usize]
                    .iter()
                    .map(|&at| naga::back::COMPONENTS[at as usize])
                    .collect();
                return format!("{}.{letters}", operands[0]);
            }
            Expression::ImageSample {
                level: SampleLevel::Zero,
                ..
            } => {
                return format!("textureSampleLevel({}, 0)", operands.join(", "));
            }
            Expression::Compose { ty, .. } => &self.stage.declarations.type_name(module, ty),
            Expression::Splat { .. }
            | Expression::As {
                convert: Some(_), ..
            } => &self.stage.declarations.inner_name(module, ty),
            Expression::As { convert: None, .. } => &format!(
                "bitcast<{}>",
                self.stage.declarations.inner_name(module, ty)
            ),
            Expression::Select { .. } => "select",
            Expression::Relational {
                fun: RelationalFunction::All,
                ..
            } => "all",
            Expression::Relational {
                fun: RelationalFunction::Any,
                ..
            } => "any",
            Expression::Math { fun, .. } => fun.try_to_wgsl().unwrap_or("?"),
            Expression::ImageSample { .. } => "textureSampleLevel",
            Expression::ImageLoad { .. } => "textureLoad",
            Expression::ImageQuery {
                query: ImageQuery::Size { .. },
                ..
            } => "textureDimensions",
            Expression::ImageQuery {
                query: ImageQuery::NumLevels,
                ..
            } => "textureNumLevels",
            Expression::ImageQuery {
                query: ImageQuery::NumLayers,
                ..
            } => "textureNumLayers",
            Expression::ImageQuery {
                query: ImageQuery::NumSamples,
                ..
            } => "textureNumSamples",
            _ => unreachable!("WGSL has no other operation that is not an obstacle"),
        };
        format!("{name}({})", operands.join(", "))
    }

    fn global(&mut self, global: Handle<GlobalVariable>) -> Text<'a> {
        let stage = self.stage.stage;
        let Some(redirect) = stage.redirects.iter().find(|known| known.global == global) else {
            if self.stage.variables.iter().all(|known| known.0 != global) {
                let name = self.stage.declarations.variable(Like {
                    entry: stage.entry,
                    global,
                });
                self.stage.variables.push((global, name));
            }
            let known = self.stage.variables.iter().find(|known| known.0 == global);
            return Text::Place(Place::at(known.expect("just declared").1.clone()));
        };
        match redirect.source {
            Source::Binding(binding)
                if stage.entry.module.global_variables[global].space == AddressSpace::Handle =>
            {
                Text::Value(format!("binding{binding}"))
            }
            Source::Binding(binding) => Text::Place(Place::at(format!("binding{binding}"))),
            Source::Column(column) => {
                self.takes_row = true;
                Text::Place(Place::at(cell(self.stage.program, column)))
            }
            Source::Window(_) | Source::Register { .. } => Text::Array(redirect),
        }
    }

    /// `member` is the index, if naga knows it; only then can the base be a struct.
    fn index(&mut self, base: Handle<Expression>, index: &str, member: Option<u32>) -> Text<'a> {
        let types = &self.stage.stage.entry.module.types;
        let pointee = self.type_of(base).pointer_base_type();
        let selector = match (
            pointee
                .as_ref()
                .map_or(self.type_of(base), |ty| ty.inner_with(types)),
            member,
        ) {
            (TypeInner::Struct { members, .. }, Some(at)) => format!(
                ".{}",
                members[at as usize].name.as_deref().unwrap_or("unnamed")
            ),
            (TypeInner::Vector { .. }, Some(at)) => {
                format!(".{}", naga::back::COMPONENTS[at as usize])
            }
            _ => format!("[{index}]"),
        };
        match self.text(base) {
            Text::Array(array) => Text::Place(self.element(array, index)),
            _ if pointee.is_some() => {
                let mut place = self.place(base);
                place.reference += &selector;
                Text::Place(place)
            }
            _ => Text::Value(self.value(base) + &selector),
        }
    }

    fn element(&mut self, array: &Redirect, index: &str) -> Place {
        match array.source {
            Source::Window(window) => {
                self.takes_row |= window.start.is_some();
                let binding = &self.stage.program.bindings[window.binding];
                // An index that is out of bounds must not reach the window's neighbours.
                let index = format!("u32({index})");
                let (index, in_bounds) = match array.in_bounds {
                    true => (index, None),
                    false => (
                        format!("min({index}, {}u)", window.len - 1),
                        Some(format!("{index} < {}u", window.len)),
                    ),
                };
                Place {
                    reference: element_in(self.stage.program, window, &index),
                    as_bits: matches!(binding, Binding::Array { element, .. } if element.as_bits),
                    in_bounds,
                    stored: None,
                }
            }
            Source::Register { register, .. } => {
                let reference = register_name(self.stage.first_register + register);
                let register = &self.stage.branch.registers[register];
                let stored = register
                    .home
                    .as_ref()
                    .filter(|home| home.store)
                    .map(|_| format!("{reference}stored"));
                Place {
                    reference,
                    as_bits: register.element.as_bits,
                    in_bounds: None,
                    stored,
                }
            }
            Source::Binding(_) | Source::Column(_) => unreachable!("these do not move"),
        }
    }

    fn load(&mut self, handle: Handle<Expression>, pointer: Handle<Expression>) -> String {
        let module = self.stage.stage.entry.module;
        let Place {
            reference, as_bits, ..
        } = self.place(pointer);
        if self.type_of(pointer).is_atomic_pointer(&module.types) {
            format!("atomicLoad(&{reference})")
        } else if as_bits {
            let ty = self.type_of(handle);
            format!(
                "bitcast<{}>({reference})",
                self.stage.declarations.inner_name(module, ty)
            )
        } else {
            reference
        }
    }
}
