//! Calls and returns. A user's function is inlined where it is called.

use super::{
    Lowerer, Meaning,
    item::{Item, Term},
    predeclared::shape_named,
};
use crate::{
    Label, Result, Span, Statement, Type, Variable,
    diagnostic::{bail, ensure},
    syntax::{Code, Function, Kind},
};

/// What a function takes and gives.
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    /// Each is a type, or a pointer's type.
    pub parameters: Vec<Item>,
    pub result: Option<Type>,
}

/// Code that is being run.
pub(super) struct Frame<'a> {
    /// The instructions that are left.
    pub code: Code,
    pub locals: Vec<Item>,
    result_type: Option<&'a Type>,
    returns: Returns,
    /// The call, if it wants the result on the stack.
    caller: Option<Span>,
}

/// How a `return` is written in the IR.
enum Returns {
    /// It leaves the kernel.
    FromKernel,
    /// It is the function's last statement, so it only hands over its value.
    AtEnd(Option<Term>),
    /// It stores its value in a variable, and leaves a block.
    Early(Label, Option<Variable>),
}

impl<'a> Frame<'a> {
    /// A frame for an expression at module scope.
    pub fn outside(code: &Code) -> Self {
        Self {
            code: code.clone(),
            locals: Vec::new(),
            result_type: None,
            returns: Returns::FromKernel,
            caller: None,
        }
    }

    /// A frame for a function that nothing has called.
    pub fn new(function: &Function, mut arguments: Vec<Item>, result: Option<&'a Type>) -> Self {
        arguments.resize(function.locals as usize, Item::Undeclared);
        Self {
            locals: arguments,
            result_type: result,
            ..Self::outside(&function.body)
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn call(&mut self, arguments: u32, is_statement: bool) -> Result<()> {
        let (arguments, span) = (self.operands(arguments), self.b.span);
        let (name, result) = match self.take() {
            Item::Function(index) => return self.call_function(index, arguments, is_statement),
            Item::Word(symbol) if !is_generic(&self.module.syntax[symbol]) => {
                let name = &self.module.syntax[symbol];
                (name, self.built_in(name, arguments)?)
            }
            callee => ("", Some(self.call_type(callee, arguments)?)),
        };
        // Native wgpu lets the subgroup functions and `workgroupUniformLoad` stand alone too.
        let has_effect = ["atomic", "subgroup", "quad", "workgroup"]
            .iter()
            .any(|start| name.starts_with(start));
        match result {
            Some(_) if is_statement && !has_effect => bail!(span, "this value is not used"),
            _ if is_statement => {}
            Some(result) => self.stack.push((result.into(), span)),
            None => bail!(span, "`{name}` returns no value"),
        }
        Ok(())
    }

    fn call_type(&mut self, callee: Item, arguments: Vec<(Item, Span)>) -> Result<Term> {
        let spans: Vec<Span> = arguments.iter().map(|argument| argument.1).collect();
        let terms = self.all_terms(arguments)?;
        let ty = match callee {
            Item::Type(ty) => ty,
            Item::Bitcast(ty) => return self.bitcast(ty, terms),
            Item::Word(symbol) => match shape_named(&self.module.syntax[symbol]) {
                Some((shape, _)) => self.infer_shape(&shape, &terms),
                None => self.infer_array(&terms)?,
            },
            _ => return Err(self.expected("a function or a type", &callee)),
        };
        self.construct(ty, terms, &spans)
    }

    fn call_function(
        &mut self,
        index: usize,
        arguments: Vec<(Item, Span)>,
        is_statement: bool,
    ) -> Result<()> {
        let (module, span) = (self.module, self.b.span);
        let declaration = &module.syntax.declarations[index];
        let (Kind::Function(function), Meaning::Function(signature)) =
            (&declaration.kind, &module.checked[index].meaning)
        else {
            unreachable!("only a function's name stands for a function");
        };
        let (name, has) = (module.name(declaration), |it| {
            declaration.attributes.get(it).is_some()
        });
        let (wanted, given) = (signature.parameters.len(), arguments.len());
        if ["compute", "vertex", "fragment"].into_iter().any(has) {
            bail!(span, "`{name}` is an entry point, which cannot be called");
        }
        let fits = wanted == given;
        ensure!(fits, span, "`{name}` takes {wanted} arguments, not {given}");
        let is_wasted = is_statement && has("must_use");
        ensure!(!is_wasted, span, "the result of `{name}` must be used");
        let has_value = is_statement || signature.result.is_some();
        ensure!(has_value, span, "`{name}` returns no value");

        let pairs = arguments.into_iter().zip(&signature.parameters);
        let bound = pairs.map(|((item, at), ty)| self.at(at, |this| this.bind(item, Some(ty))));
        let bound: Vec<Item> = bound.collect::<Result<_>>()?;
        let result = signature.result.as_ref();
        if self.findings.is_some() {
            self.note_call(index, &bound);
            if let Some(ty) = result.filter(|_| !is_statement) {
                let result = Term::from(self.unknown(ty.clone()));
                self.stack.push((result.into(), span));
            }
            return Ok(());
        }
        let (bound, mut returns) = (self.name_arguments(function, bound), Returns::AtEnd(None));
        if function.returns_early {
            let zero = result.map(|ty| self.b.zero(ty));
            let variable = zero.map(|zero| self.b.declare(name, zero));
            returns = Returns::Early(self.b.label(), variable);
            self.b.open();
            self.deepen(1)?;
        }
        self.frames.push(Frame {
            returns,
            caller: Some(span).filter(|_| !is_statement),
            ..Frame::new(function, bound, result)
        });
        Ok(())
    }

    pub(super) fn give_back(&mut self, has_value: bool) -> Result<()> {
        let span = self.b.span;
        let value = match (has_value, self.frame().result_type) {
            (true, Some(ty)) => {
                let item = self.pop();
                Some(self.term(item).and_then(|it| self.value_as(it, ty))?)
            }
            (false, None) => None,
            (true, None) => bail!(
                span,
                "this function has no `->` and type, so it returns no value"
            ),
            (false, Some(ty)) => bail!(span, "this function must return {ty}"),
        };
        match self.frame().returns {
            Returns::FromKernel => self.b.push(Statement::Exit(Label::KERNEL)),
            Returns::AtEnd(ref mut result) => *result = value.map(Term::from),
            Returns::Early(label, variable) => {
                if let Some((variable, value)) = variable.zip(value) {
                    self.b.store(variable, value);
                }
                self.b.push(Statement::Exit(label));
            }
        }
        Ok(())
    }

    /// Ends the innermost frame, whose code has run.
    pub(super) fn leave(&mut self) {
        let frame = self.frames.pop().expect("code runs in a frame");
        let result: Option<Term> = match frame.returns {
            Returns::FromKernel => None,
            // A function that loops for ever needs no `return`.
            Returns::AtEnd(result) => {
                result.or_else(|| frame.result_type.map(|ty| self.b.zero(ty).into()))
            }
            Returns::Early(label, variable) => {
                let body = self.b.close();
                self.depth -= 1;
                self.b.labelled(label, body);
                variable.map(|variable| self.b.load(variable).into())
            }
        };
        if let Some((result, call)) = result.zip(frame.caller) {
            let result = self.keep_apart(result.into(), None, call);
            self.stack.push((result, call));
        }
    }
}

/// Whether a name is that of a type whose constructor infers the rest of it.
fn is_generic(name: &str) -> bool {
    name == "array" || matches!(shape_named(name), Some((_, "")))
}
