//! Local declarations, and the binding of values to names.

use super::{
    AddressSpace, Lowerer,
    atomic_composites::without_atomics,
    item::{Item, Stage, Term},
};
use crate::{
    Constant, Expression, Op, Result, Span, Type,
    diagnostic::ensure,
    reflect::Uses,
    syntax::{Function, Keyword},
};

impl Lowerer<'_> {
    /// What a local name stands for. Its type and its value are on the stack, if it has them.
    pub(super) fn declare(
        &mut self,
        keyword: Keyword,
        name: &str,
        has_type: bool,
        has_value: bool,
    ) -> Result<Item> {
        let span = self.b.span;
        let value = has_value.then(|| (self.pop(), self.b.span));
        let ty = has_type.then(|| self.pop());
        if keyword == Keyword::Let
            && let Some((item, at)) = value
        {
            let item = self.at(at, |this| this.bind(item, ty.as_ref()))?;
            let item = self.keep_apart(item, Some(name), span);
            if let Item::Term(Term::Computed(value, _)) = item {
                self.b.name(value, name);
            }
            return Ok(item);
        }
        let ty = ty.map(|ty| self.as_type(ty)).transpose()?;
        let term = self.initial_value(ty, value)?;
        self.b.span = span;
        if keyword == Keyword::Const {
            return self.constant_declaration(term);
        }
        let value = self.value(term)?;
        let variable = self.b.declare(name, value);
        Ok(self.reference_to(variable, AddressSpace::Function))
    }

    /// Gives a value a statement of its own at `span`, if the kernel is lowered for debugging.
    pub(super) fn keep_apart(&mut self, item: Item, name: Option<&str>, span: Span) -> Item {
        let (Item::Term(Term::Computed(value, stage)), true) = (&item, self.is_for_debugging)
        else {
            return item;
        };
        let outer = std::mem::replace(&mut self.b.span, span);
        let copy = Expression::Apply(Op::Copy, [*value][..].into());
        let copy = self.b.emit_unfolded(copy, self.b[*value].ty.clone());
        name.into_iter().for_each(|name| self.b.name(copy, name));
        self.b.span = outer;
        Term::Computed(copy, *stage).into()
    }

    /// The arguments of a function, each under its parameter's name.
    pub(super) fn name_arguments(
        &mut self,
        function: &Function,
        arguments: Vec<Item>,
    ) -> Vec<Item> {
        let syntax = &self.module.syntax;
        let pairs = arguments.into_iter().zip(&function.parameters);
        pairs
            .map(|(item, field)| {
                self.keep_apart(item, Some(&syntax[field.name.symbol]), field.name.span)
            })
            .collect()
    }

    /// The value that a declaration with a type, a value or both gives its name.
    pub(super) fn initial_value(
        &mut self,
        ty: Option<Type>,
        value: Option<(Item, Span)>,
    ) -> Result<Term> {
        let Some((item, span)) = value else {
            let ty = ty.expect("the parser demands a type or a value");
            self.check_storable(&ty, AddressSpace::Function)?;
            return Ok(Term::Known(Constant::zero(ty), Stage::Const));
        };
        self.at(span, |this| match (this.term(item)?, ty) {
            (term, Some(ty)) => this.convert(term, &ty),
            (term, None) => Ok(term),
        })
    }

    pub(super) fn constant_declaration(&self, term: Term) -> Result<Item> {
        ensure!(
            term.stage() == Stage::Const,
            self.b.span,
            "constants alone must decide a `const`; use `let` or `override` here"
        );
        Ok(term.into())
    }

    /// What a `let` or a parameter stands for, when it is given `item`.
    pub(super) fn bind(&mut self, item: Item, declared: Option<&Item>) -> Result<Item> {
        // Checking has compared the types, and an array's length may since have come from an override.
        let is_checked = self.findings.is_none();
        let value = match (item, declared) {
            (Item::Term(term), None) => self.value(term)?,
            (Item::Term(term), Some(Item::Type(ty))) => {
                self.value_as(term, &without_atomics(ty))?
            }
            (item @ (Item::Pointer(_) | Item::Handle(_)), None) => return Ok(item),
            (Item::Pointer(it), Some(Item::PointerType(ty))) if is_checked || it.to == *ty => {
                return Ok(Item::Pointer(it));
            }
            (Item::Handle(it), Some(Item::Type(ty))) if self.b[it].ty == *ty => {
                return Ok(Item::Handle(it));
            }
            (item, Some(Item::Type(ty))) => return Err(self.expected(ty, &item)),
            (item, Some(Item::PointerType(ty))) => return Err(self.expected(ty, &item)),
            (_, Some(other)) => return Err(self.expected("a type", other)),
            (item, None) => return Err(self.expected("a value", &item)),
        };
        Ok(Term::from(value).into())
    }

    /// `_ = value`. It may name a variable of any type, so that the kernel uses its binding.
    pub(super) fn ignore(&mut self) -> Result<()> {
        match self.pop() {
            Item::Reference(reference) => self.note(reference.place.variable, Uses::READ),
            Item::Term(_) | Item::Pointer(_) | Item::Handle(_) => {}
            item => return Err(self.expected("a value", &item)),
        }
        Ok(())
    }
}
