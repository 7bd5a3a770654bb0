//! Variables, references and pointers, the parts of composites, and atomics.

use super::{
    AddressSpace, Lowerer,
    item::{Item, Reference, Stage, Term},
};
use crate::{
    AtomicOp, Constant, Expression, Op, Operands, Query, Result, Scalar, Span, Type, Value,
    diagnostic::{bail, ensure},
    reflect::Uses,
    syntax::Keyword,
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
            (Item::Term(term), Some(Item::Type(ty))) => self.value_as(term, ty)?,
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

    pub(super) fn load(&mut self) -> Result<Item> {
        match self.take() {
            Item::Reference(reference) => Ok(self.read(reference)?.into()),
            item @ (Item::Term(_) | Item::Pointer(_) | Item::Handle(_)) => Ok(item),
            item => Err(self.expected("a value", &item)),
        }
    }

    fn read(&mut self, Reference { place, to }: Reference) -> Result<Term> {
        let (ty, span) = (to.ty, self.b.span);
        let is_plain = !ty.has_atomic();
        ensure!(is_plain, span, "an atomic is read with `atomicLoad(&…)`");
        ensure!(ty.is_constructible(), span, "{ty} cannot be read whole");
        self.note(place.variable, Uses::READ);
        Ok(self.b.emit(Expression::Load(place), ty).into())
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
        let is_plain = !ty.has_atomic();
        ensure!(is_plain, span, "an atomic is set with `atomicStore(&…)`");
        ensure!(ty.is_constructible(), span, "{ty} cannot be set whole");
        self.at(span, |this| this.write_through(&reference, Uses::WRITE))?;
        Ok(reference)
    }

    fn write_through(&mut self, reference: &Reference, uses: Uses) -> Result<()> {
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
            this.value_as(term, &target.to.ty)
        })?;
        self.b.store(target.place, value);
        Ok(())
    }

    pub(super) fn increment(&mut self, op: Op) -> Result<()> {
        let target = self.target()?;
        let is_integer = matches!(target.to.ty, Type::Scalar(it) if it.is_integer());
        let span = self.b.span;
        ensure!(is_integer, span, "`++` and `--` take only an integer");
        let old = self.read(target.clone()).and_then(|old| self.value(old))?;
        let new = self.b.apply_number(op, old, 1);
        self.b.store(target.place, new);
        Ok(())
    }

    pub(super) fn ignore(&mut self) -> Result<()> {
        let item = self.pop();
        self.bind(item, None).map(drop)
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
        let (whole, ty) = self.composite()?;
        let Some(array) = ty.sequence() else {
            bail!(span, "{ty} cannot be indexed");
        };
        if !matches!(self.ty(&index), Type::Scalar(it) if it.is_integer()) {
            return Err(self.expected("an integer as the index", &index.into()));
        }
        let known = index.known().and_then(Constant::as_integer);
        let count = ty.part_count().unwrap_or(u32::MAX);
        let within = known.and_then(|it| u32::try_from(it).ok().filter(|&it| it < count));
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
            (whole, _) => {
                let whole = self.value(whole)?;
                Term::Computed(self.b.extract(whole, at), stage)
            }
        }))
    }

    /// An integer as an `i32` or a `u32`. One that is out of bounds stays so.
    pub(super) fn narrow_index(&mut self, index: Term) -> Result<Value> {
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
            Type::Struct(of) => {
                let at = of.members.iter().position(|member| member.name == name);
                at.map(|at| vec![at as u32])
            }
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

    /// Calls a built-in function whose first argument is a pointer, and returns its result if it has one.
    pub(super) fn pointer_function(
        &mut self,
        name: &str,
        mut arguments: Vec<(Item, Span)>,
    ) -> Result<Option<Value>> {
        let span = self.b.span;
        let Some((Item::Pointer(pointer), _)) =
            (!arguments.is_empty()).then(|| arguments.remove(0))
        else {
            bail!(span, "`{name}` takes a pointer first, as in `{name}(&x)`");
        };
        let (terms, place) = (self.all_terms(arguments)?, pointer.place.clone());
        let (op, ty) = (AtomicOp::named(name), &pointer.to.ty);
        let count = match op {
            Some(AtomicOp::CompareExchange) => 2,
            _ => usize::from(op.is_some() || name == "atomicStore"),
        };
        let (wanted, given) = (count + 1, terms.len() + 1);
        let fits = wanted == given;
        ensure!(fits, span, "`{name}` takes {wanted} arguments, not {given}");
        let (expression, ty) = match (name, op, ty) {
            ("arrayLength", _, Type::Array(_)) if ty.runtime_array().is_some() => {
                self.note(place.variable, Uses::MEASURE);
                let size = Expression::Size(place.variable, Query::ArrayLength);
                (size, Type::U32)
            }
            ("workgroupUniformLoad", _, _)
                if pointer.to.space == AddressSpace::Workgroup
                    && (!ty.has_atomic() || matches!(ty, Type::Atomic(_))) =>
            {
                let ty = self.b.access_type(&place);
                (Expression::UniformLoad(place), ty)
            }
            ("atomicLoad", _, &Type::Atomic(scalar)) => {
                self.note(place.variable, Uses::READ);
                (Expression::Load(place), Type::Scalar(scalar))
            }
            ("atomicStore", _, &Type::Atomic(scalar)) => {
                self.write_through(&pointer, Uses::WRITE)?;
                let value = self.value_as(terms[0].clone(), &Type::Scalar(scalar))?;
                self.b.store(place, value);
                return Ok(None);
            }
            (_, Some(op), &Type::Atomic(scalar)) if scalar.is_integer() || takes_floats(op) => {
                self.write_through(&pointer, Uses::UPDATE)?;
                let values = terms.into_iter();
                let values = values.map(|term| self.value_as(term, &Type::Scalar(scalar)));
                let values: Operands = values.collect::<Result<_>>()?;
                let atomic = Expression::Atomic(op, place, values);
                (atomic, op.result_type(scalar))
            }
            _ => bail!(span, "`{name}` cannot take {}", pointer.to),
        };
        Ok(Some(self.b.emit(expression, ty)))
    }
}

fn takes_floats(op: AtomicOp) -> bool {
    matches!(
        op,
        AtomicOp::Exchange | AtomicOp::Update(Op::Add | Op::Subtract)
    )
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
