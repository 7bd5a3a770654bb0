//! Checks that a kernel keeps the IR's invariants. An error here is a fault in a pass, never in the user's source.
//!
//! This file checks scopes and control flow, and `expressions` checks types.

mod expressions;
#[cfg(test)]
mod tests;

use foldhash::HashSet;

use crate::{
    Case, Kernel, Label, Result, Scalar, Space, Span, Statement, Type, Value, Variable,
    diagnostic::{bail, ensure},
};

/// Checks a kernel's scopes, types and control flow, in time that is linear in its size.
pub fn verify(kernel: &Kernel) -> Result<()> {
    let mut verifier = Verifier {
        kernel,
        values: vec![Scope::Before; kernel.values.len()],
        variables: vec![Scope::Before; kernel.variables.len()],
        labels: vec![Scope::Before; kernel.labels as usize],
        span: Span::default(),
    };
    verifier
        .interface()
        .and_then(|()| verifier.labelled(Label::KERNEL, &kernel.body))
        .map_err(|mut error| {
            error.message = format!("the kernel IR is malformed: {error}").into();
            error
        })
}

/// Where the verifier is, in relation to the scope of a value, a variable or a label.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Before,
    Within,
    After,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    values: Vec<Scope>,
    variables: Vec<Scope>,
    labels: Vec<Scope>,
    /// The last source that was met, which is where an error points.
    span: Span,
}

/// Starts a scope, and says whether this is its first definition.
fn enter(scopes: &mut [Scope], index: usize) -> bool {
    scopes
        .get_mut(index)
        .is_some_and(|scope| std::mem::replace(scope, Scope::Within) == Scope::Before)
}

fn is_concrete(ty: &Type) -> bool {
    let contents = ty.contents();
    !contents.has(Scalar::AbstractInt) && !contents.has(Scalar::AbstractFloat)
}

impl<'a> Verifier<'a> {
    /// Brings the bindings and the workgroup variables into scope.
    fn interface(&mut self) -> Result<()> {
        let kernel = self.kernel;
        ensure!(kernel.threads() > 0, self.span, "the workgroup is empty");
        for &binding in &kernel.bindings {
            let is_new = enter(&mut self.variables, binding.index());
            ensure!(is_new, self.span, "{binding:?} is unknown or bound twice");
            let def = &kernel[binding];
            let is_handle = matches!(def.ty, Type::Texture(_) | Type::Sampler { .. });
            let fits = match def.space {
                Space::Local | Space::Workgroup => false,
                Space::Handle => is_handle,
                Space::Uniform => def.ty.is_constructible(),
                Space::ReadOnly | Space::Writable => {
                    !def.ty.contents().unsized_part || def.ty.runtime_array().is_some()
                }
            };
            ensure!(
                fits && is_concrete(&def.ty),
                def.span,
                "`{}` cannot be bound as {:?} with the type {}",
                def.name,
                def.space,
                def.ty
            );
        }
        for (scope, def) in self.variables.iter_mut().zip(&kernel.variables) {
            if def.space == Space::Workgroup {
                let fits = !def.ty.contents().unsized_part && is_concrete(&def.ty);
                ensure!(fits, def.span, "workgroup memory cannot hold {}", def.ty);
                *scope = Scope::Within;
            }
        }
        Ok(())
    }

    fn labelled(&mut self, label: Label, body: &[Statement]) -> Result<()> {
        let is_new = enter(&mut self.labels, label.index());
        ensure!(is_new, self.span, "{label:?} is unknown or defined twice");
        self.block(body)?;
        self.labels[label.index()] = Scope::After;
        Ok(())
    }

    fn block(&mut self, block: &[Statement]) -> Result<()> {
        for (at, statement) in block.iter().enumerate() {
            self.statement(statement)?;
            let follows_exit = matches!(statement, Statement::Exit(_)) && at + 1 < block.len();
            ensure!(!follows_exit, self.span, "a statement follows an exit");
        }
        for statement in block {
            match statement {
                Statement::Let(value) => self.values[value.index()] = Scope::After,
                Statement::Declare(local, _) => self.variables[local.index()] = Scope::After,
                _ => {}
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match *statement {
            Statement::Let(value) => self.definition(value),
            Statement::Declare(variable, value) => self.declaration(variable, value),
            Statement::Store(ref place, value, span) => {
                self.span = span;
                let ty = match self.written_place(place)? {
                    Type::Atomic(scalar) => Type::Scalar(scalar),
                    ty => ty,
                };
                self.expect(value, &ty, "a stored value")
            }
            Statement::Barrier(..) => Ok(()),
            Statement::If(condition, ref blocks) => {
                self.expect(condition, &Type::BOOL, "a condition")?;
                blocks.iter().try_for_each(|block| self.block(block))
            }
            Statement::Switch(selector, ref cases) => {
                self.cases(selector, cases)?;
                cases.iter().try_for_each(|case| self.block(&case.body))
            }
            Statement::Loop(label, ref body, _) | Statement::Block(label, ref body) => {
                self.labelled(label, body)
            }
            Statement::Exit(label) => {
                let encloses = self.labels.get(label.index()) == Some(&Scope::Within);
                ensure!(encloses, self.span, "{label:?} does not enclose its exit");
                Ok(())
            }
        }
    }

    fn definition(&mut self, value: Value) -> Result<()> {
        let Some(def) = self.kernel.values.get(value.index()) else {
            bail!(self.span, "{value:?} is unknown");
        };
        self.span = def.span;
        let is_ambient = def.expression.is_ambient();
        ensure!(!is_ambient, self.span, "{value:?} needs no statement");
        self.expression(def)?;
        let is_new = enter(&mut self.values, value.index());
        ensure!(is_new, self.span, "{value:?} is computed twice");
        Ok(())
    }

    fn declaration(&mut self, variable: Variable, value: Value) -> Result<()> {
        let is_new = enter(&mut self.variables, variable.index());
        ensure!(
            is_new && self.kernel[variable].space == Space::Local,
            self.span,
            "{variable:?} is not local, or is declared twice"
        );
        self.span = self.kernel[variable].span;
        self.expect(value, &self.kernel[variable].ty, "a first value")
    }

    fn cases(&self, selector: Value, cases: &[Case]) -> Result<()> {
        let scalar = match *self.value(selector)? {
            Type::Scalar(scalar) if scalar.is_integer() => scalar,
            ref ty => bail!(self.span, "a selector is {ty}"),
        };
        let default = cases.iter().position(|case| case.values.is_empty());
        ensure!(
            default.is_some_and(|at| at + 1 == cases.len()),
            self.span,
            "a switch's last case, and no other, must list no values"
        );
        let mut seen = HashSet::default();
        for &bits in cases.iter().flat_map(|case| &case.values) {
            let fits = scalar.wrap(bits.into()) == bits;
            ensure!(fits, self.span, "the case {bits:#x} is no {scalar}");
            ensure!(seen.insert(bits), self.span, "the case {bits} is repeated");
        }
        Ok(())
    }

    /// The type of a value that is used here.
    fn value(&self, value: Value) -> Result<&'a Type> {
        match self.kernel.values.get(value.index()) {
            Some(def) if def.expression.is_ambient() => self.expression(def).map(|()| &def.ty),
            Some(def) if self.values[value.index()] == Scope::Within => Ok(&def.ty),
            _ => bail!(self.span, "{value:?} is used outside its scope"),
        }
    }

    /// The type of a variable that is used here.
    fn variable(&self, variable: Variable) -> Result<&'a Type> {
        ensure!(
            self.variables.get(variable.index()) == Some(&Scope::Within),
            self.span,
            "{variable:?} is not bound, or is used outside its scope"
        );
        Ok(&self.kernel[variable].ty)
    }

    fn expect(&self, value: Value, wanted: &Type, what: &str) -> Result<()> {
        let ty = self.value(value)?;
        ensure!(ty == wanted, self.span, "{what} is {ty}, not {wanted}");
        Ok(())
    }
}
