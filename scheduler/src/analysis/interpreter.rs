//! Runs a kernel once for all its invocations, on what is known of each value.

use std::mem::{replace, take};

use naga::valid::FunctionInfo;
use naga::{
    Binding, Block, BuiltIn, Expression, Function, GlobalVariable, Handle, ImageClass, Span,
    Statement, StorageAccess, SwitchCase, Type, TypeInner,
};

use super::footprint::Footprint;
use super::linear::{Interval, Linear, Var};
use super::path::{Origin, Path, Variables};
use super::value::{Address, Value};
use super::whole::{Store, is_dense};
use super::{Entry, Facts};

/// Calls and nested loops are walked again for each use, so the work needs a limit.
const MOST_STEPS: u32 = 200_000;
const MOST_DEPTH: u32 = 64;

/// One load or store in a buffer.
pub(super) struct Access {
    pub global: Handle<GlobalVariable>,
    pub reads: bool,
    pub writes: bool,
    pub size: u32,
    pub footprint: Footprint,
    /// Where it can start, if every index on the way is proved to fit its fixed size.
    pub starts: Option<Interval>,
    /// Present for a store that surely happens and leaves no gap.
    pub store: Option<Store>,
    pub span: Span,
}

/// What a walk has found so far.
#[derive(Default)]
pub(super) struct Findings {
    pub accesses: Vec<Access>,
    pub endless_loop: Option<Span>,
    pub turns: u64,
    pub cost: u64,
}

/// One call of a function.
pub(super) struct Frame<'a> {
    pub function: &'a Function,
    pub info: &'a FunctionInfo,
    pub arguments: Vec<Value>,
    pub values: Vec<Option<Value>>,
    /// The paths that reach a `continue` of the innermost loop.
    pub continues: Vec<Path>,
    /// The paths that reach a `break` of the innermost loop or switch.
    pub breaks: Vec<Path>,
    /// How many `break`, `continue` and `return` statements were reached.
    pub jumps: u32,
    pub loop_depth: u32,
    returns: Vec<(Value, Path)>,
}

pub(super) struct Interpreter<'a> {
    pub entry: Entry<'a>,
    pub facts: &'a Facts,
    pub variables: Variables,
    pub findings: Findings,
    /// How often one invocation may run the current statement.
    pub weight: u64,
    steps: u32,
    depth: u32,
}

impl<'a> Interpreter<'a> {
    /// Returns `None` for a kernel that is too large to follow.
    pub fn run(entry: Entry<'a>, facts: &'a Facts) -> Option<Findings> {
        let mut this = Self {
            entry,
            facts,
            variables: Variables::default(),
            findings: Findings::default(),
            weight: 1,
            steps: 0,
            depth: 0,
        };
        let size = entry.workgroup_size().map(i128::from);
        let most = facts.workgroups.map(|count| i128::from(count.most.max(1)));
        let threads = [0, 1, 2].map(|axis| (size[axis] * most[axis]).min(1 << 32));
        for extent in [threads, most, size].into_iter().flatten() {
            this.variables.add(Origin::Id, Interval::new(0, extent - 1));
        }
        let function = entry.function();
        let arguments = function.arguments.iter();
        let arguments = arguments
            .map(|arg| this.input(arg.binding.as_ref(), arg.ty))
            .collect();
        let certain = facts
            .workgroups
            .iter()
            .all(|n| n.least == n.most && n.least > 0);
        let path = Path {
            certain,
            ..Path::default()
        };
        this.enter(
            function,
            entry.info.get_entry_point(entry.index),
            arguments,
            path,
        );
        (this.steps < MOST_STEPS).then_some(this.findings)
    }

    fn input(&mut self, binding: Option<&Binding>, ty: Handle<Type>) -> Value {
        let Some(&Binding::BuiltIn(built_in)) = binding else {
            let TypeInner::Struct { members, .. } = &self.entry.module.types[ty].inner else {
                return Value::Unknown;
            };
            return Value::List(
                members
                    .iter()
                    .map(|m| self.input(m.binding.as_ref(), m.ty))
                    .collect(),
            );
        };
        let size = self.entry.workgroup_size();
        let counts = self.facts.workgroups;
        // Where two ids are always equal, the global one stands for both.
        let id =
            |var: Var, extent: u32, other_extent: u32, axis: usize| match (extent, other_extent) {
                (0 | 1, _) => Linear::default(),
                (_, 1) => Linear::variable(Var::global(axis)),
                _ => Linear::variable(var),
            };
        let local = |axis: usize| id(Var::local(axis), size[axis], counts[axis].most, axis);
        let axes = match built_in {
            BuiltIn::GlobalInvocationId => [0, 1, 2].map(|axis| {
                id(
                    Var::global(axis),
                    size[axis].saturating_mul(counts[axis].most),
                    1,
                    axis,
                )
            }),
            BuiltIn::WorkGroupId => {
                [0, 1, 2].map(|axis| id(Var::workgroup(axis), counts[axis].most, size[axis], axis))
            }
            BuiltIn::LocalInvocationId => [0, 1, 2].map(local),
            BuiltIn::NumWorkGroups => counts.map(|count| self.variables.opaque(count.interval())),
            BuiltIn::LocalInvocationIndex => {
                let row = local(1).plus(&local(2), size[1].into());
                return Value::Integer(local(0).plus(&row, size[0].into()));
            }
            _ => return self.anything(&self.entry.module.types[ty].inner),
        };
        Value::List(axes.map(Value::Integer).into())
    }

    /// Walks a function's body and returns its result.
    fn enter(
        &mut self,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Value>,
        mut path: Path,
    ) -> Value {
        self.steps = self
            .steps
            .saturating_add(function.expressions.len() as u32 / 8);
        let mut frame = Frame {
            function,
            info,
            arguments,
            values: vec![None; function.expressions.len()],
            continues: Vec::new(),
            breaks: Vec::new(),
            jumps: 0,
            loop_depth: 0,
            returns: Vec::new(),
        };
        let locals = function
            .local_variables
            .iter()
            .map(|(_, local)| match local.init {
                Some(init) => self.value(&mut frame, init, &path),
                None => self.zero(local.ty),
            });
        path.locals = locals.collect();
        self.block(&mut frame, &function.body, path);
        let results = frame.returns.into_iter();
        let result = results.reduce(|a, b| {
            let value = self.variables.either((&a.0, &a.1), (&b.0, &b.1));
            (value, Path::default())
        });
        result.map_or(Value::Unknown, |result| result.0)
    }

    /// Returns the path that reaches the block's end, if one does.
    pub fn block(&mut self, frame: &mut Frame<'a>, block: &'a Block, path: Path) -> Option<Path> {
        if self.depth >= MOST_DEPTH {
            self.steps = MOST_STEPS;
        }
        self.depth += 1;
        let end = block
            .span_iter()
            .try_fold(path, |path, (statement, &span)| {
                let work = 1 + (path.bounds.len() + path.locals.len()) as u32 / 16;
                self.steps = self.steps.saturating_add(work);
                (self.steps < MOST_STEPS).then(|| self.statement(frame, statement, span, path))?
            });
        self.depth -= 1;
        end
    }

    fn statement(
        &mut self,
        frame: &mut Frame<'a>,
        statement: &'a Statement,
        span: Span,
        mut path: Path,
    ) -> Option<Path> {
        match statement {
            Statement::Emit(range) => {
                for handle in range.clone() {
                    self.steps = self.steps.saturating_add(1);
                    self.findings.cost = self.findings.cost.saturating_add(self.weight);
                    frame.values[handle.index()] = Some(self.evaluate(frame, handle, &path));
                }
            }
            Statement::Block(block) => return self.block(frame, block, path),
            Statement::If {
                condition,
                accept,
                reject,
            } => {
                return self.branch(frame, *condition, [accept, reject], path);
            }
            Statement::Switch { cases, .. } => return self.switch(frame, cases, path),
            Statement::Loop {
                body,
                continuing,
                break_if,
            } => {
                let looped = super::loops::Loop {
                    body,
                    continuing,
                    break_if: *break_if,
                    span,
                };
                return Some(self.repeat(frame, &looped, path));
            }
            Statement::Break | Statement::Continue | Statement::Return { .. } | Statement::Kill => {
                self.jump(frame, statement, path);
                return None;
            }
            Statement::Store { pointer, value } => {
                self.store(frame, *pointer, *value, span, &mut path)
            }
            Statement::ImageStore {
                image,
                coordinate,
                array_index,
                ..
            } => {
                self.store_texel(frame, *image, (*coordinate, *array_index), span, &path);
            }
            Statement::Atomic { pointer, .. } => {
                if let Value::Buffer(address) = self.value(frame, *pointer, &path) {
                    self.record(
                        &address,
                        self.pointee_size(frame, *pointer),
                        (true, true),
                        span,
                        &path,
                    );
                }
            }
            Statement::Call {
                function,
                arguments,
                result,
            } => {
                let value = self.call(frame, *function, arguments, &mut path);
                if let Some(result) = *result {
                    frame.values[result.index()] = Some(self.or_anything(frame, result, value));
                }
            }
            // These two touch buffers in ways that are not followed.
            Statement::CooperativeStore { .. } | Statement::RayPipelineFunction(_) => {
                self.give_up();
            }
            _ => {}
        }
        Some(path)
    }

    pub fn give_up(&mut self) {
        self.steps = MOST_STEPS;
    }

    fn jump(&mut self, frame: &mut Frame<'a>, statement: &Statement, path: Path) {
        frame.jumps += 1;
        match *statement {
            Statement::Break => frame.breaks.push(path),
            Statement::Continue => frame.continues.push(path),
            Statement::Return { value: Some(value) } => {
                // A loop's variables mean nothing outside it.
                let inside_loop = frame.loop_depth > 0;
                let value = if inside_loop {
                    Value::Unknown
                } else {
                    self.value(frame, value, &path)
                };
                frame.returns.push((value, path));
            }
            _ => {}
        }
    }

    fn branch(
        &mut self,
        frame: &mut Frame<'a>,
        condition: Handle<Expression>,
        blocks: [&'a Block; 2],
        before: Path,
    ) -> Option<Path> {
        let test = self.value(frame, condition, &before).condition();
        let jumps = frame.jumps;
        let [then, otherwise] = [(true, blocks[0]), (false, blocks[1])].map(|(holds, block)| {
            let path = self.variables.assume(&test, holds, before.clone())?;
            self.block(frame, block, path)
        });
        let mut after = match (then, otherwise) {
            (Some(then), Some(otherwise)) => self.variables.merge(then, &otherwise, Some(&test)),
            (then, otherwise) => then.or(otherwise)?,
        };
        if frame.jumps == jumps {
            (after.bounds, after.certain) = (before.bounds, before.certain);
        }
        Some(after)
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        cases: &'a [SwitchCase],
        before: Path,
    ) -> Option<Path> {
        let outer = take(&mut frame.breaks);
        let jumps = frame.jumps;
        let mut ends = Vec::new();
        // In WGSL only empty cases fall through.
        for case in cases.iter().filter(|case| !case.fall_through) {
            ends.extend(self.block(
                frame,
                &case.body,
                Path {
                    certain: false,
                    ..before.clone()
                },
            ));
        }
        ends.extend(replace(&mut frame.breaks, outer));
        let mut after = self.variables.merge_all(ends)?;
        after.certain = before.certain && frame.jumps == jumps;
        Some(after)
    }

    fn call(
        &mut self,
        frame: &mut Frame<'a>,
        function: Handle<Function>,
        arguments: &[Handle<Expression>],
        path: &mut Path,
    ) -> Value {
        let mut values: Vec<_> = arguments
            .iter()
            .map(|&arg| self.value(frame, arg, path))
            .collect();
        for value in &mut values {
            if let Value::Local(local, _) = *value {
                let ty = frame.function.local_variables[local].ty;
                path.locals[local.index()] = self.anything(&self.entry.module.types[ty].inner);
                *value = Value::Unknown;
            }
        }
        let inner = Path {
            bounds: path.bounds.clone(),
            certain: path.certain,
            locals: Vec::new(),
        };
        let Entry { module, info, .. } = self.entry;
        self.enter(&module.functions[function], &info[function], values, inner)
    }

    fn store(
        &mut self,
        frame: &mut Frame<'a>,
        pointer: Handle<Expression>,
        value: Handle<Expression>,
        span: Span,
        path: &mut Path,
    ) {
        match self.value(frame, pointer, path) {
            Value::Local(local, within) => {
                let value = self.value(frame, value, path);
                let slot = &mut path.locals[local.index()];
                *slot = within.map_or(Value::Unknown, |within| slot.with(&within, value));
            }
            Value::Buffer(address) => {
                let size = self.pointee_size(frame, pointer);
                self.record(&address, size, (false, true), span, path);
                if address.inside
                    && path.certain
                    && is_dense(self.type_of(frame, value), self.entry.module)
                {
                    let store = Store::new(&address.offset, size, &self.variables, path);
                    self.findings
                        .accesses
                        .last_mut()
                        .expect("just recorded")
                        .store = store;
                }
            }
            _ => {}
        }
    }

    /// Records a store that surely happens to a write-only texture, as if its texels were bytes in rows.
    fn store_texel(
        &mut self,
        frame: &mut Frame<'a>,
        image: Handle<Expression>,
        (coordinate, layer): (Handle<Expression>, Option<Handle<Expression>>),
        span: Span,
        path: &Path,
    ) -> Option<()> {
        let write_only = matches!(
            self.type_of(frame, image),
            TypeInner::Image {
                class: ImageClass::Storage {
                    access: StorageAccess::STORE,
                    ..
                },
                ..
            }
        );
        let (global, size) = self
            .texture(frame, image, path)
            .filter(|_| write_only && path.certain)?;
        let Value::List(axes) = self.value(frame, coordinate, path) else {
            return None;
        };
        let layer = layer.map(|layer| self.value(frame, layer, path));
        let (mut inside, mut offset, mut pitch) = (path.clone(), Linear::default(), 1);
        for (axis, extent) in axes.iter().chain(&layer).zip(size.map(i128::from)) {
            let Value::Integer(axis) = axis else {
                return None;
            };
            self.variables
                .restrict(axis, Interval::new(0, extent - 1), &mut inside)
                .then_some(())?;
            offset = offset.plus(axis, pitch);
            pitch *= extent;
        }
        let store = Store::new(&offset, 1, &self.variables, &inside);
        self.record(
            &Address {
                global,
                offset,
                inside: true,
            },
            1,
            (false, true),
            span,
            &inside,
        );
        self.findings.accesses.last_mut()?.store = store;
        Some(())
    }

    pub fn record(
        &mut self,
        address: &Address,
        size: u32,
        (reads, writes): (bool, bool),
        span: Span,
        path: &Path,
    ) {
        let footprint = Footprint::new(&address.offset, size, &self.variables, path);
        let global = address.global;
        self.findings.accesses.push(Access {
            global,
            reads,
            writes,
            size,
            footprint,
            starts: address
                .inside
                .then(|| self.variables.range(&address.offset, path)),
            store: None,
            span,
        });
    }

    pub fn type_of(&self, frame: &Frame<'a>, handle: Handle<Expression>) -> &'a TypeInner {
        frame.info[handle].ty.inner_with(&self.entry.module.types)
    }

    pub fn pointee_size(&self, frame: &Frame<'a>, pointer: Handle<Expression>) -> u32 {
        let module = self.entry.module;
        let pointee = self.type_of(frame, pointer).pointer_base_type();
        pointee
            .and_then(|ty| ty.inner_with(&module.types).try_size(module.to_ctx()))
            .unwrap_or(u32::MAX)
    }
}
