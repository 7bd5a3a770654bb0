//! What is true of a kernel whatever it is launched on.

use foldhash::{HashSet, HashSetExt};
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, Arena, Barrier, BinaryOperator, Binding, BuiltIn, Expression, Function,
    GlobalVariable, Handle, Literal, Module, SampleLevel, ScalarKind, Span, Statement, Type,
    TypeInner,
};

use super::Entry;
use super::sources::sources;
use super::walk::{for_each_statement, operands, root_of};

#[derive(Clone, Debug, Default)]
pub(crate) struct Traits {
    /// Something that the code generator does not reproduce, and where it is.
    pub obstacle: Option<(&'static str, Span)>,
    /// Whether it can tell how its invocations are grouped into workgroups.
    pub sees_workgroups: bool,
    /// Its first operation on floats.
    pub float_operation: Option<Span>,
    /// Whether it may divide or convert numbers for which WGSL defines a result and GLSL does not.
    pub needs_defined_arithmetic: bool,
    /// Bytes of workgroup memory, counted as WebGPU does.
    pub workgroup_bytes: u32,
    /// The buffers that may decide whether a barrier is reached. Browsers accept that only of
    /// bindings that are read-only.
    pub steering: Vec<Handle<GlobalVariable>>,
    /// The variables that any branch or index may depend on.
    pub deciding: Vec<Handle<GlobalVariable>>,
    pub loops: usize,
    /// The number of expressions in its functions.
    pub code_size: usize,
}

/// A function that the entry point reaches; `None` is the entry point itself.
pub(super) type Reached<'a> = (Option<Handle<Function>>, &'a Function, &'a FunctionInfo);

impl Traits {
    pub fn of(entry: Entry<'_>) -> Self {
        let mut traits = Self::default();
        let functions = reached(entry);
        for argument in &entry.function().arguments {
            traits.note_input(entry, argument.binding.as_ref(), argument.ty);
        }
        let mut has_barrier = false;
        for &(_, function, info) in &functions {
            traits.code_size += function.expressions.len();
            for (handle, expression) in function.expressions.iter() {
                let ty = info[handle].ty.inner_with(&entry.module.types);
                traits.note_expression(expression, ty, function.expressions.get_span(handle));
                let is_float = |ty: &TypeInner| ty.scalar_kind() == Some(ScalarKind::Float);
                let computes = matches!(
                    expression,
                    Expression::Binary { .. }
                        | Expression::Math { .. }
                        | Expression::As {
                            convert: Some(_),
                            ..
                        }
                );
                let mut types = operands(expression)
                    .into_iter()
                    .map(|at| info[at].ty.inner_with(&entry.module.types));
                traits.needs_defined_arithmetic |= is_open_in_glsl(entry, function, info, handle);
                if computes && (is_float(ty) || types.any(is_float)) {
                    traits
                        .float_operation
                        .get_or_insert(function.expressions.get_span(handle));
                }
            }
            for_each_statement(&function.body, &mut |statement| {
                has_barrier |= matches!(
                    statement,
                    Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. }
                );
                traits.loops += usize::from(matches!(statement, Statement::Loop { .. }));
                traits.note_statement(entry, function, statement);
            });
        }
        for (handle, global) in entry.module.global_variables.iter() {
            if !functions[0].2[handle].is_empty() {
                traits.note_global(
                    entry,
                    global,
                    entry.module.global_variables.get_span(handle),
                );
            }
        }
        if has_barrier {
            traits.sees_workgroups = true;
            traits.steering = sources(entry, &functions, false);
        }
        traits.deciding = sources(entry, &functions, true);
        traits
    }

    fn refuse(&mut self, what: &'static str, span: Span) {
        self.obstacle.get_or_insert((what, span));
    }

    fn note_input(&mut self, entry: Entry<'_>, binding: Option<&Binding>, ty: Handle<Type>) {
        use BuiltIn::{
            GlobalInvocationId, LocalInvocationId, LocalInvocationIndex, NumWorkGroups, WorkGroupId,
        };
        match (binding, &entry.module.types[ty].inner) {
            (Some(Binding::BuiltIn(GlobalInvocationId)), _) => {}
            (
                Some(Binding::BuiltIn(
                    LocalInvocationId | LocalInvocationIndex | WorkGroupId | NumWorkGroups,
                )),
                _,
            ) => {
                self.sees_workgroups = true;
            }
            (None, TypeInner::Struct { members, .. }) => {
                members
                    .iter()
                    .for_each(|member| self.note_input(entry, member.binding.as_ref(), member.ty));
            }
            _ => self.refuse("a subgroup built-in", Span::UNDEFINED),
        }
    }

    fn note_expression(&mut self, expression: &Expression, ty: &TypeInner, span: Span) {
        match expression {
            _ if ty.scalar_width().is_some_and(|width| width > 4) => {
                self.refuse("64-bit numbers", span)
            }
            Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. } => {
                self.refuse("a subgroup operation", span);
            }
            Expression::ImageSample {
                gather: None,
                depth_ref: None,
                offset: None,
                clamp_to_edge: false,
                level: SampleLevel::Zero | SampleLevel::Exact(_),
                ..
            } => {}
            Expression::ImageSample { .. } => self.refuse("this form of texture sampling", span),
            Expression::Override(_)
            | Expression::Derivative { .. }
            | Expression::CooperativeLoad { .. }
            | Expression::CooperativeMultiplyAdd { .. } => {
                self.refuse("a native-only operation", span)
            }
            _ => {}
        }
    }

    fn note_statement(&mut self, entry: Entry<'_>, function: &Function, statement: &Statement) {
        match statement {
            Statement::Call { arguments, .. } => {
                for &argument in arguments {
                    let is_pointer = |global: Handle<GlobalVariable>| {
                        entry.module.global_variables[global].space != AddressSpace::Handle
                    };
                    if matches!(*root_of(function, argument), Expression::GlobalVariable(global) if is_pointer(global))
                    {
                        self.refuse(
                            "a pointer to a module variable as an argument",
                            function.expressions.get_span(argument),
                        );
                    }
                }
            }
            Statement::ControlBarrier(kind) if kind.contains(Barrier::SUB_GROUP) => {
                self.refuse("a subgroup operation", Span::UNDEFINED);
            }
            Statement::MemoryBarrier(_)
            | Statement::Kill
            | Statement::ImageAtomic { .. }
            | Statement::RayQuery { .. }
            | Statement::RayPipelineFunction(_)
            | Statement::CooperativeStore { .. } => {
                self.refuse("a native-only operation", Span::UNDEFINED)
            }
            _ => {}
        }
    }

    fn note_global(&mut self, entry: Entry<'_>, global: &GlobalVariable, span: Span) {
        let ty = &entry.module.types[global.ty].inner;
        if global.space == AddressSpace::WorkGroup {
            self.sees_workgroups = true;
            let size = ty
                .try_size(entry.module.to_ctx())
                .and_then(|size| size.checked_next_multiple_of(16));
            self.workgroup_bytes = self
                .workgroup_bytes
                .saturating_add(size.unwrap_or(u32::MAX));
        }
        if global.space == AddressSpace::Immediate
            || !global.memory_decorations.is_empty()
            || matches!(ty, TypeInner::BindingArray { .. })
        {
            self.refuse("a native-only kind of variable", span);
        }
    }
}

fn is_open_in_glsl(
    entry: Entry<'_>,
    function: &Function,
    info: &FunctionInfo,
    handle: Handle<Expression>,
) -> bool {
    use ScalarKind::{Float, Sint, Uint};
    let kind = |at: Handle<Expression>| info[at].ty.inner_with(&entry.module.types).scalar_kind();
    match (&function.expressions[handle], kind(handle)) {
        (
            Expression::Binary {
                op: BinaryOperator::Modulo,
                ..
            },
            Some(Sint),
        ) => true,
        (
            &Expression::Binary {
                op: BinaryOperator::Divide | BinaryOperator::Modulo,
                right,
                ..
            },
            Some(Sint | Uint),
        ) => !is_positive(entry.module, &function.expressions, right),
        (
            &Expression::As {
                expr,
                convert: Some(_),
                ..
            },
            Some(Sint | Uint),
        ) => kind(expr) == Some(Float),
        _ => false,
    }
}

/// Whether an expression is a constant integer above zero, or a vector of one.
fn is_positive(module: &Module, arena: &Arena<Expression>, handle: Handle<Expression>) -> bool {
    match arena[handle] {
        Expression::Literal(literal) => matches!(literal, Literal::U32(1..) | Literal::I32(1..)),
        Expression::Splat { value, .. } => is_positive(module, arena, value),
        Expression::Constant(constant) => is_positive(
            module,
            &module.global_expressions,
            module.constants[constant].init,
        ),
        _ => false,
    }
}

fn reached(entry: Entry<'_>) -> Vec<Reached<'_>> {
    let mut functions = vec![(
        None,
        entry.function(),
        entry.info.get_entry_point(entry.index),
    )];
    let mut seen = HashSet::new();
    let mut next = 0;
    while let Some(&(_, function, _)) = functions.get(next) {
        for_each_statement(&function.body, &mut |statement| match *statement {
            Statement::Call {
                function: callee, ..
            } if seen.insert(callee) => {
                functions.push((
                    Some(callee),
                    &entry.module.functions[callee],
                    &entry.info[callee],
                ));
            }
            _ => {}
        });
        next += 1;
    }
    functions
}
