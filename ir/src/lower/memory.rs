//! Loads, stores and pointers.

use super::{
    AddressSpace, Lowerer,
    atomic_composites::{can_be_copied, without_atomics},
    item::{Item, Reference, Term},
};
use crate::{
    Op, Result, Type,
    diagnostic::{bail, ensure},
    reflect::Uses,
};

impl Lowerer<'_> {
    pub(super) fn load(&mut self) -> Result<Item> {
        match self.take() {
            Item::Reference(reference) => Ok(self.read(reference)?.into()),
            item @ (Item::Term(_) | Item::Pointer(_) | Item::Handle(_)) => Ok(item),
            item => Err(self.expected("a value", &item)),
        }
    }

    pub(super) fn read(&mut self, Reference { place, to }: Reference) -> Result<Term> {
        let (ty, span) = (to.ty, self.b.span);
        let is_plain = !matches!(ty, Type::Atomic(_));
        ensure!(is_plain, span, "an atomic is read with `atomicLoad(&…)`");
        ensure!(can_be_copied(&ty), span, "{ty} cannot be read whole");
        self.note(place.variable, Uses::READ);
        Ok(self.load_parts(place, &ty).into())
    }

    /// Takes the reference that a statement stores to.
    fn target(&mut self) -> Result<Reference> {
        let span = self.stack[self.stack.len() - 1].1;
        let reference = match self.take() {
            Item::Reference(reference) => reference,
            Item::Term(_) => bail!(
                span,
                "this cannot be assigned to; only a `var` can change, and only one component of it at a time"
            ),
            item => return self.at(span, |this| Err(this.expected("a variable", &item))),
        };
        let ty = &reference.to.ty;
        ensure!(can_be_copied(ty), span, "{ty} cannot be set whole");
        self.at(span, |this| this.write_through(&reference, Uses::WRITE))?;
        Ok(reference)
    }

    pub(super) fn write_through(&mut self, reference: &Reference, uses: Uses) -> Result<()> {
        let (variable, span) = (reference.place.variable, self.b.span);
        let advice = match reference.to.space {
            AddressSpace::Storage => "; declare it `var<storage, read_write>`",
            _ => "",
        };
        let (is_writable, name) = (reference.to.space.is_writable(), &self.b[variable].name);
        ensure!(is_writable, span, "`{name}` is read-only{advice}");
        self.note(variable, uses);
        Ok(())
    }

    pub(super) fn assign(&mut self) -> Result<()> {
        let span = self.stack[self.stack.len() - 1].1;
        let (item, target) = (self.take(), self.target()?);
        let value = self.at(span, |this| {
            let term = this.term(item)?;
            this.value_as(term, &without_atomics(&target.to.ty))
        })?;
        self.store_parts(target.place, &target.to.ty, value);
        Ok(())
    }

    pub(super) fn increment(&mut self, op: Op) -> Result<()> {
        let target = self.target()?;
        let is_integer = matches!(target.to.ty, Type::Scalar(it) if it.is_integer());
        let (ty, span) = (&target.to.ty, self.b.span);
        ensure!(is_integer, span, "`++` and `--` take an integer, not {ty}");
        let old = self.read(target.clone()).and_then(|old| self.value(old))?;
        let new = self.b.apply_number(op, old, 1);
        self.b.store(target.place, new);
        Ok(())
    }

    pub(super) fn address_of(&mut self) -> Result<Item> {
        match self.pop() {
            Item::Reference(reference) => Ok(Item::Pointer(reference)),
            item => Err(self.expected("a variable", &item)),
        }
    }

    pub(super) fn dereference(&mut self) -> Result<Item> {
        match self.pop() {
            Item::Pointer(reference) => Ok(Item::Reference(reference)),
            item => Err(self.expected("a pointer", &item)),
        }
    }
}
