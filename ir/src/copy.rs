//! Copies a kernel into a builder, and lets a pass replace what it meets on the way. Most passes are written so.

use crate::{
    Block, BuiltIn, Case, Expression, Kernel, Label, Operands, Place, Query, Space, Statement,
    Type, Value, Variable, builder::Builder,
};

/// What a pass does with the code that is being copied. It is given values and variables of the new kernel.
pub(crate) trait Rewrite {
    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        b.emit(expression, ty)
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        b.store(place, value);
    }

    /// Returns true if it has dealt with a statement of the old kernel, which is then not copied.
    fn statement(&mut self, _: &mut Builder, _: &mut Copier<'_>, _: &Statement) -> bool {
        false
    }
}

/// Changes nothing.
impl Rewrite for () {}

/// Rewrites expressions alone.
impl<F: FnMut(&mut Builder, Expression, Type) -> Value> Rewrite for F {
    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        self(b, expression, ty)
    }
}

/// What each value, variable and label of one kernel has become in another.
pub(crate) struct Copier<'a> {
    pub from: &'a Kernel,
    values: Vec<Option<Value>>,
    variables: Vec<Option<Variable>>,
    labels: Vec<Label>,
}

impl Kernel {
    /// A copy with the same bindings, in which `pass` has replaced what it wants to.
    pub(crate) fn rewritten(&self, pass: &mut impl Rewrite) -> Self {
        let (mut b, mut copier) = self.start_copy();
        copier.statements(&mut b, pass, &self.body);
        b.finish()
    }

    /// An empty kernel with the same workgroup size and bindings, and what copies into it.
    pub(crate) fn start_copy(&self) -> (Builder, Copier<'_>) {
        let (mut b, mut copier) = (Builder::new(self.workgroup_size), Copier::new(self));
        for &binding in &self.bindings {
            copier.map(binding, b.binding(self[binding].clone()));
        }
        (b, copier)
    }
}

impl<'a> Copier<'a> {
    pub fn new(from: &'a Kernel) -> Self {
        Self {
            from,
            values: vec![None; from.values.len()],
            variables: vec![None; from.variables.len()],
            labels: vec![Label::KERNEL; from.labels as usize],
        }
    }

    /// Another copier of the same kernel, which shares only the variables that are mapped so far.
    pub fn sibling(&self) -> Self {
        Self {
            variables: self.variables.clone(),
            ..Self::new(self.from)
        }
    }

    /// Says what a variable becomes.
    pub fn map(&mut self, old: Variable, new: Variable) {
        self.variables[old.index()] = Some(new);
    }

    /// Says what a value becomes.
    pub fn set(&mut self, old: Value, new: Value) {
        self.values[old.index()] = Some(new);
    }

    /// Says what a built-in value becomes.
    pub fn set_built_in(&mut self, built_in: BuiltIn, new: Value) {
        for (value, def) in self.values.iter_mut().zip(&self.from.values) {
            if def.expression == Expression::BuiltIn(built_in) {
                *value = Some(new);
            }
        }
    }

    /// Says what the global id becomes.
    pub fn set_id(&mut self, b: &mut Builder, axes: [Value; 3]) {
        let id = b.construct(BuiltIn::GlobalInvocationId.ty(), &axes[..]);
        self.set_built_in(BuiltIn::GlobalInvocationId, id);
    }

    /// Gives a label a new one, for the exits that are copied from now on.
    pub fn relabel(&mut self, b: &mut Builder, old: Label) -> Label {
        self.labels[old.index()] = b.label();
        self.labels[old.index()]
    }

    /// What a variable has become. One that is met for the first time is added as it is.
    pub fn variable(&mut self, b: &mut Builder, old: Variable) -> Variable {
        *self.variables[old.index()].get_or_insert_with(|| {
            debug_assert!(
                self.from[old].space != Space::Local,
                "a local is declared first"
            );
            b.variable(self.from[old].clone())
        })
    }

    /// What a value has become. A pass may only replace a built-in with a value that is in scope everywhere.
    pub fn value(&mut self, b: &mut Builder, pass: &mut impl Rewrite, old: Value) -> Value {
        *self.values[old.index()].get_or_insert_with(|| {
            let def = &self.from[old];
            debug_assert!(def.expression.is_ambient(), "a value is computed first");
            pass.expression(b, def.expression.clone(), def.ty.clone())
        })
    }

    /// Copies the whole body here. A return leaves only the copy.
    pub fn inline(&mut self, b: &mut Builder, pass: &mut impl Rewrite) {
        let label = self.relabel(b, Label::KERNEL);
        let body = self.block(b, pass, &self.from.body);
        b.labelled(label, body);
    }

    pub fn statements(&mut self, b: &mut Builder, pass: &mut impl Rewrite, block: &[Statement]) {
        block
            .iter()
            .for_each(|statement| self.statement(b, pass, statement));
    }

    pub fn block(
        &mut self,
        b: &mut Builder,
        pass: &mut impl Rewrite,
        block: &[Statement],
    ) -> Block {
        b.nested(|b| self.statements(b, pass, block))
    }

    pub fn statement(&mut self, b: &mut Builder, pass: &mut impl Rewrite, statement: &Statement) {
        if pass.statement(b, self, statement) {
            return;
        }
        let from = self.from;
        match *statement {
            Statement::Let(old) => {
                let expression = self.expression(b, pass, &from[old].expression);
                b.span = from[old].span;
                let new = pass.expression(b, expression, from[old].ty.clone());
                from[old].name.iter().for_each(|name| b.name(new, name));
                self.set(old, new);
            }
            Statement::Declare(old, value) => {
                let value = self.value(b, pass, value);
                b.span = from[old].span;
                self.map(old, b.declare(&from[old].name, value));
            }
            Statement::Store(ref place, value, span) => {
                let (place, value) = (self.place(b, pass, place), self.value(b, pass, value));
                b.span = span;
                pass.store(b, place, value);
            }
            Statement::Barrier(..) => b.push(statement.clone()),
            Statement::If(condition, ref blocks) => {
                let condition = self.value(b, pass, condition);
                let blocks = blocks.each_ref().map(|block| self.block(b, pass, block));
                b.branch(condition, blocks);
            }
            Statement::Switch(selector, ref cases) => {
                let selector = self.value(b, pass, selector);
                let cases = cases.iter().map(|case| Case {
                    values: case.values.clone(),
                    body: self.block(b, pass, &case.body),
                });
                let cases = cases.collect();
                b.switch(selector, cases);
            }
            Statement::Loop(label, ref body, span) => {
                let (label, body) = (self.relabel(b, label), self.block(b, pass, body));
                b.repeat(label, body, span);
            }
            Statement::Block(label, ref body) => {
                let (label, body) = (self.relabel(b, label), self.block(b, pass, body));
                b.labelled(label, body);
            }
            Statement::Exit(label) => b.push(Statement::Exit(self.labels[label.index()])),
        }
    }

    pub fn place(&mut self, b: &mut Builder, pass: &mut impl Rewrite, place: &Place) -> Place {
        Place {
            variable: self.variable(b, place.variable),
            indices: self.operands(b, pass, &place.indices),
            in_bounds: place.in_bounds,
        }
    }

    fn operands(&mut self, b: &mut Builder, pass: &mut impl Rewrite, old: &[Value]) -> Operands {
        old.iter()
            .map(|&value| self.value(b, pass, value))
            .collect()
    }

    pub fn expression(
        &mut self,
        b: &mut Builder,
        pass: &mut impl Rewrite,
        old: &Expression,
    ) -> Expression {
        match *old {
            Expression::Constant(_) | Expression::BuiltIn(_) => old.clone(),
            Expression::Apply(op, ref operands) => {
                Expression::Apply(op, self.operands(b, pass, operands))
            }
            Expression::Subgroup(op, ref operands) => {
                Expression::Subgroup(op, self.operands(b, pass, operands))
            }
            Expression::Load(ref place) => Expression::Load(self.place(b, pass, place)),
            Expression::UniformLoad(ref place) => {
                Expression::UniformLoad(self.place(b, pass, place))
            }
            Expression::Atomic(op, ref place, ref operands) => Expression::Atomic(
                op,
                self.place(b, pass, place),
                self.operands(b, pass, operands),
            ),
            Expression::Size(variable, mut query) => {
                if let Query::Dimensions(Some(level)) = &mut query {
                    *level = self.value(b, pass, *level);
                }
                Expression::Size(self.variable(b, variable), query)
            }
            Expression::Sample(ref sample) => {
                let mut sample = sample.clone();
                sample.texture = self.variable(b, sample.texture);
                sample.sampler = self.variable(b, sample.sampler);
                sample.operands = self.operands(b, pass, &sample.operands);
                Expression::Sample(sample)
            }
        }
    }
}
