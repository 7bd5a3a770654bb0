//! Writes a kernel statement by statement. What has only constant operands is folded as it is written.

pub(crate) mod fold;

use foldhash::HashMap;

use crate::{
    Barrier, Block, BuiltIn, Case, Constant, Expression, Kernel, Label, Op, Operands, Place,
    Scalar, Space, Span, Statement, Type, Value, ValueDef, Variable, VariableDef,
};

/// A kernel that is being written. It dereferences to the kernel, for its types and constants.
pub(crate) struct Builder {
    pub kernel: Kernel,
    /// The source that new statements are said to come from.
    pub span: Span,
    /// The blocks that are being written, the innermost last.
    open: Vec<OpenBlock>,
    ambient: HashMap<Expression, Value>,
}

#[derive(Default)]
struct OpenBlock {
    statements: Block,
    /// Whether every path has left the block, so that further statements are dropped.
    ended: bool,
}

impl std::ops::Deref for Builder {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl Builder {
    pub fn new(workgroup_size: [u32; 3]) -> Self {
        let kernel = Kernel {
            workgroup_size,
            bindings: Vec::new(),
            body: Block::new(),
            variables: Vec::new(),
            values: Vec::new(),
            labels: 1,
        };
        Self::extending(kernel)
    }

    /// Writes a new body for `kernel`, which can use its present values and variables.
    pub fn extending(kernel: Kernel) -> Self {
        Self {
            kernel,
            span: Span::default(),
            open: vec![OpenBlock::default()],
            ambient: HashMap::default(),
        }
    }

    pub fn finish(mut self) -> Kernel {
        self.kernel.body = self.close();
        drop_final_exits(&mut self.kernel.body, Label::KERNEL);
        self.kernel
    }

    /// Adds a variable that is not local.
    pub fn variable(&mut self, def: VariableDef) -> Variable {
        self.kernel.variables.push(def);
        Variable(self.kernel.variables.len() as u32 - 1)
    }

    /// Adds a variable, and makes it the kernel's next binding.
    pub fn binding(&mut self, def: VariableDef) -> Variable {
        let variable = self.variable(def);
        self.kernel.bindings.push(variable);
        variable
    }

    /// Declares a local variable here.
    pub fn declare(&mut self, name: &str, value: Value) -> Variable {
        let variable = self.variable(VariableDef {
            span: self.span,
            ..VariableDef::new(name, Space::Local, self[value].ty.clone())
        });
        self.push(Statement::Declare(variable, value));
        variable
    }

    pub fn label(&mut self) -> Label {
        self.kernel.labels += 1;
        Label(self.kernel.labels - 1)
    }

    /// Gives a value a name to be printed under, unless it has one.
    pub fn name(&mut self, value: Value, name: &str) {
        let def = &mut self.kernel.values[value.index()];
        if !def.expression.is_ambient() {
            def.name.get_or_insert_with(|| name.into());
        }
    }

    /// Computes a value here, unless it can be folded.
    pub fn emit(&mut self, mut expression: Expression, ty: Type) -> Value {
        if let Some(&known) = expression
            .is_ambient()
            .then(|| self.ambient.get(&expression))
            .flatten()
        {
            return known;
        }
        if let Some(folded) = fold::fold(self, &mut expression, &ty) {
            return folded;
        }
        self.emit_unfolded(expression, ty)
    }

    /// Computes a value here, as it is.
    pub fn emit_unfolded(&mut self, expression: Expression, ty: Type) -> Value {
        let value = Value(self.values.len() as u32);
        if expression.is_ambient() {
            self.ambient.insert(expression.clone(), value);
        } else {
            self.push(Statement::Let(value));
        }
        self.kernel.values.push(ValueDef {
            expression,
            ty,
            span: self.span,
            name: None,
        });
        value
    }

    pub fn literal(&mut self, constant: impl Into<Constant>) -> Value {
        let constant = constant.into();
        let ty = constant.ty().clone();
        self.emit(Expression::Constant(constant), ty)
    }

    pub fn zero(&mut self, ty: &Type) -> Value {
        self.literal(Constant::zero(ty.clone()))
    }

    /// A scalar or vector of type `ty` with `number` in each component.
    pub fn number(&mut self, ty: &Type, number: impl Into<f64>) -> Value {
        let scalar = ty.scalar().expect("a scalar or a vector");
        self.literal(Constant::splat(ty, scalar.encode(number.into())))
    }

    pub fn built_in(&mut self, built_in: BuiltIn) -> Value {
        self.emit(Expression::BuiltIn(built_in), built_in.ty())
    }

    /// An operation whose operands decide its type.
    pub fn apply<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        let ty = op.result_type(&operands.map(|operand| &self[operand].ty));
        let ty = ty.unwrap_or_else(|| panic!("the operands do not fit {op:?}"));
        self.emit(Expression::Apply(op, Operands::from_slice(&operands)), ty)
    }

    /// A binary operation with a constant on the right.
    pub fn apply_number(&mut self, op: Op, left: Value, number: impl Into<f64>) -> Value {
        let ty = match op {
            Op::ShiftLeft | Op::ShiftRight => self[left].ty.with_scalar(Scalar::U32),
            _ => self[left].ty.clone(),
        };
        let right = self.number(&ty, number);
        self.apply(op, [left, right])
    }

    pub fn convert(&mut self, value: Value, scalar: Scalar) -> Value {
        let ty = self[value].ty.with_scalar(scalar);
        self.emit(
            Expression::Apply(Op::Convert, smallvec::smallvec![value]),
            ty,
        )
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.emit(
            Expression::Apply(Op::Bitcast, smallvec::smallvec![value]),
            ty,
        )
    }

    /// A composite from its parts. One scalar stands for itself.
    pub fn construct(&mut self, ty: Type, parts: impl Into<Operands>) -> Value {
        self.emit(Expression::Apply(Op::Construct, parts.into()), ty)
    }

    /// A vector of `width` copies of a scalar. A vector stays as it is.
    pub fn splat(&mut self, value: Value, width: u8) -> Value {
        match self[value].ty {
            Type::Scalar(scalar) => {
                self.construct(Type::vector(scalar, width), &[value; 4][..width.into()])
            }
            _ => value,
        }
    }

    pub fn extract(&mut self, whole: Value, index: Value) -> Value {
        let ty = self.part_type(&self[whole].ty, index).expect("a composite");
        self.emit(
            Expression::Apply(Op::Extract, smallvec::smallvec![whole, index]),
            ty,
        )
    }

    pub fn part(&mut self, whole: Value, index: u32) -> Value {
        let index = self.literal(index);
        self.extract(whole, index)
    }

    /// The parts of a composite. A scalar is its own only part.
    pub fn parts(&mut self, whole: Value) -> Operands {
        match self[whole].ty.part_count() {
            Some(count) => (0..count).map(|index| self.part(whole, index)).collect(),
            None => smallvec::smallvec![whole],
        }
    }

    pub fn load(&mut self, place: impl Into<Place>) -> Value {
        let place = place.into();
        let ty = self.access_type(&place);
        self.emit(Expression::Load(place), ty)
    }

    pub fn store(&mut self, place: impl Into<Place>, value: Value) {
        let place = place.into();
        if !fold::is_out_of_bounds(self, &place) {
            self.push(Statement::Store(place, value, self.span));
        }
    }

    pub fn barrier(&mut self, barrier: Barrier) {
        self.push(Statement::Barrier(barrier, self.span));
    }

    /// Adds a statement as it is, unless no path reaches it.
    pub fn push(&mut self, statement: Statement) {
        let block = self.open.last_mut().expect("a block is open");
        if !block.ended {
            block.ended = statement.always_exits();
            block.statements.push(statement);
        }
    }

    pub fn append(&mut self, block: Block) {
        block.into_iter().for_each(|statement| self.push(statement));
    }

    /// Starts an inner block, which takes the statements until [`Self::close`].
    pub fn open(&mut self) {
        self.open.push(OpenBlock::default());
    }

    pub fn close(&mut self) -> Block {
        self.open.pop().expect("a block is open").statements
    }

    /// The statements that `write` adds, as a block that is not yet part of the kernel.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        self.open();
        write(self);
        self.close()
    }

    /// Whether all of some truth values hold.
    pub fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let first = self.literal(true);
        let conditions = conditions.into_iter();
        conditions.fold(first, |all, one| self.apply(Op::And, [all, one]))
    }

    /// The three components of a built-in id.
    pub fn id(&mut self, built_in: BuiltIn) -> [Value; 3] {
        let all = self.built_in(built_in);
        [0, 1, 2].map(|axis| self.part(all, axis))
    }

    /// The coordinates of the `index`th point of a box, counting along x first.
    pub fn unravel(&mut self, index: Value, size: [u32; 3]) -> [Value; 3] {
        let mut rest = index;
        size.map(|count| {
            let along = self.apply_number(Op::Remainder, rest, count);
            rest = self.apply_number(Op::Divide, rest, count);
            along
        })
    }

    /// `value * factor + term`
    pub fn scaled(&mut self, value: Value, factor: u32, term: Value) -> Value {
        let product = self.apply_number(Op::Multiply, value, factor);
        self.apply(Op::Add, [product, term])
    }

    pub fn branch(&mut self, condition: Value, [accept, reject]: [Block; 2]) {
        match self.integer(condition) {
            Some(0) => self.append(reject),
            Some(_) => self.append(accept),
            None if accept.is_empty() && reject.is_empty() => {}
            None => self.push(Statement::If(condition, [accept, reject])),
        }
    }

    pub fn when(&mut self, condition: Value, write: impl FnOnce(&mut Self)) {
        let accept = self.nested(write);
        self.branch(condition, [accept, Block::new()]);
    }

    pub fn switch(&mut self, selector: Value, mut cases: Vec<Case>) {
        let last = cases.len() - 1;
        match self.constant(selector).map(|known| known.component(0)) {
            None if last > 0 => self.push(Statement::Switch(selector, cases)),
            known => {
                let chosen = cases
                    .iter()
                    .position(|case| known.is_some_and(|bits| case.values.contains(&bits)));
                self.append(cases.swap_remove(chosen.unwrap_or(last)).body);
            }
        }
    }

    /// Adds a block that `Exit(label)` leaves. If nothing needs to leave it, its statements stand by themselves.
    pub fn labelled(&mut self, label: Label, mut body: Block) {
        drop_final_exits(&mut body, label);
        if body.iter().any(|statement| statement.exits(label)) {
            self.push(Statement::Block(label, body));
        } else {
            self.append(body);
        }
    }

    /// Adds a loop that `Exit(label)` leaves. One that cannot come round again is a block.
    pub fn repeat(&mut self, label: Label, body: Block, span: Span) {
        if body.last().is_some_and(Statement::always_exits) {
            self.labelled(label, body);
        } else {
            self.push(Statement::Loop(label, body, span));
        }
    }

    /// Adds `for (var i = start; i < end; i += step)` over `u32`s, with the body that `write` adds for `i`.
    pub fn counted_loop(
        &mut self,
        [start, end]: [Value; 2],
        step: u32,
        write: impl FnOnce(&mut Self, Value),
    ) {
        let (counter, label) = (self.declare("i", start), self.label());
        let body = self.nested(|b| {
            let i = b.load(counter);
            let within = b.apply(Op::Less, [i, end]);
            b.branch(within, [Block::new(), vec![Statement::Exit(label)]]);
            write(b, i);
            let next = b.apply_number(Op::Add, i, step);
            b.store(counter, next);
        });
        self.repeat(label, body, self.span);
    }
}

/// Removes the exits from `label` that come last in its block, and so do nothing.
pub(crate) fn drop_final_exits(block: &mut Block, label: Label) {
    match block.last_mut() {
        Some(&mut Statement::Exit(target)) if target == label => drop(block.pop()),
        Some(last @ (Statement::If(..) | Statement::Switch(..))) => {
            last.blocks_mut()
                .for_each(|inner| drop_final_exits(inner, label));
        }
        _ => {}
    }
}
