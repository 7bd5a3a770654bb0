//! The parts of composites: indices, members and swizzles.

use super::{
    Lowerer,
    item::{Item, Term},
};
use crate::{Constant, Op, Result, Scalar, Struct, Type, Value, diagnostic::bail};

impl Lowerer<'_> {
    /// Takes a value or a reference whose part is wanted, and its type. A pointer serves as its reference.
    fn composite(&mut self) -> Result<(Item, Type)> {
        let span = self.b.span;
        let found = match self.pop() {
            Item::Reference(it) | Item::Pointer(it) => (Item::Reference(it.clone()), it.to.ty),
            Item::Term(term) => (term.clone().into(), self.ty(&term).clone()),
            item => return Err(self.expected("a value", &item)),
        };
        self.b.span = span;
        Ok(found)
    }

    pub(super) fn index(&mut self) -> Result<Item> {
        let (index, span) = (self.terms(1)?.remove(0), self.b.span);
        let is_bindings = |top: &mut (Item, _)| matches!(top.0, Item::BindingArray(_));
        if let Some((Item::BindingArray(element), _)) = self.stack.pop_if(is_bindings) {
            return Ok(*element);
        }
        let (whole, ty) = self.composite()?;
        let Some(array) = ty.sequence() else {
            bail!(span, "{ty} cannot be indexed");
        };
        if !matches!(self.ty(&index), Type::Scalar(it) if it.is_integer()) {
            return Err(self.expected("an integer as the index", &index.into()));
        }
        let known = index.known().and_then(Constant::as_integer);
        let fits = |&at: &u32| ty.part_count().is_none_or(|count| at < count);
        let within = known.and_then(|it| u32::try_from(it).ok().filter(fits));
        if let (Some(known), None, false) = (known, within, self.is_skipped) {
            bail!(span, "the index {known} is out of bounds for {ty}");
        }
        let stage = index.stage();
        let at = match within {
            Some(within) => self.b.literal(within),
            None => self.narrow_index(index)?,
        };
        let Item::Term(whole) = whole else {
            return Ok(step(whole, at, array.element));
        };
        let stage = stage.max(whole.stage());
        Ok(Item::Term(match (self.staged(whole, stage)?, within) {
            (Term::Known(whole, _), Some(at)) => self.part(&Term::Known(whole, stage), at)?,
            // Code that never runs may have such an index, and must still be a constant expression.
            (Term::Known(whole, _), None) if known.is_some() => {
                let (element, _) = whole.ty().part(0).expect("it can be indexed");
                Term::Known(Constant::zero(element), stage)
            }
            (whole, _) => {
                let whole = self.value(whole)?;
                Term::Computed(self.b.extract(whole, at), stage)
            }
        }))
    }

    /// An integer as an `i32` or a `u32`. One that is out of bounds stays so.
    fn narrow_index(&mut self, index: Term) -> Result<Value> {
        let index = self.value(index)?;
        let index = match self.b[index].ty.scalar() {
            Some(Scalar::I32 | Scalar::U32) => return Ok(index),
            Some(Scalar::I64 | Scalar::U64) => {
                let wide = self.b.convert(index, Scalar::U64);
                self.b.apply_number(Op::Min, wide, u32::MAX)
            }
            _ => index,
        };
        Ok(self.b.convert(index, Scalar::U32))
    }

    pub(super) fn member(&mut self, name: &str) -> Result<Item> {
        let (whole, ty) = self.composite()?;
        let indices = match &ty {
            Type::Struct(of) => self.member_index(of, name).map(|at| vec![at]),
            &Type::Vector(_, width) => swizzle(name, width),
            _ => None,
        };
        let Some(indices) = indices else {
            bail!(self.b.span, "{ty} has no member `{name}`");
        };
        let whole = match (whole, &indices[..]) {
            (whole @ Item::Reference(_), &[index]) => {
                let (part, _) = ty.part(index).expect("the member was found");
                return Ok(step(whole, self.b.literal(index), part));
            }
            (Item::Reference(reference), _) => self.read(reference)?,
            (whole, _) => self.term(whole)?,
        };
        let parts = indices.iter().map(|&index| self.part(&whole, index));
        let mut parts: Vec<Term> = parts.collect::<Result<_>>()?;
        Ok(Item::Term(match ty.scalar().filter(|_| parts.len() > 1) {
            Some(scalar) => {
                let ty = Type::Vector(scalar, parts.len() as u8);
                self.operate(Op::Construct, &parts, ty)?
            }
            None => parts.remove(0),
        }))
    }

    fn member_index(&self, of: &Struct, name: &str) -> Option<u32> {
        // A search is quicker for a small struct, and those that WGSL declares are all small.
        if of.members.len() <= 16 {
            let at = of.members.iter().position(|member| member.name == name);
            return at.map(|at| at as u32);
        }
        let declared = &self.module.checked[self.module.find_named(&of.name)?];
        declared.members.get(name).copied()
    }
}

/// The reference to a part, of the type `ty`, of what `whole` refers to.
fn step(mut whole: Item, index: Value, ty: Type) -> Item {
    if let Item::Reference(reference) = &mut whole {
        reference.place.indices.push(index);
        reference.to.ty = ty;
    }
    whole
}

fn swizzle(name: &str, width: u8) -> Option<Vec<u32>> {
    let indices = |letters: &str| {
        let index = |letter| letters[..width.into()].find(letter).map(|at| at as u32);
        name.chars().map(index).collect()
    };
    ["xyzw", "rgba"]
        .into_iter()
        .find_map(indices)
        .filter(|_| name.len() <= 4)
}
