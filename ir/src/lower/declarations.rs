//! Checks the declarations at module scope.

use foldhash::{HashMap, HashSet};

use super::{
    AddressSpace, Lowerer, Tables,
    calls::{Frame, Signature},
    findings::{Effects, Findings},
    item::{Item, Stage, Term},
};
use crate::{
    Diagnostic, Feature, Length, Member, Module, Result, Scalar, Space, Type, VariableDef,
    diagnostic::{bail, ensure},
    reflect::Features,
    syntax::{Attributes, Code, Declaration, Field, Initializer, Kind, Name},
};

/// A few functions that each call the last can stand for code of any size, and we inline it all.
const DEEPEST_CALLS: u32 = 256;
const LONGEST_INLINED: u64 = 1 << 24;

/// What checking has found of a declaration.
#[derive(Debug)]
pub(crate) struct Checked {
    pub meaning: Meaning,
    /// The features that it needs, with all that it names.
    pub features: Features,
    pub effects: Effects,
    /// The declarations that it names, and that lead to a variable or an override.
    pub varying: Vec<usize>,
    /// The index of each of a struct's members.
    pub members: HashMap<Box<str>, u32>,
    /// The first thing in it, or in what it calls, that only a fragment shader may do.
    fragments_only: Option<Diagnostic>,
    /// The depth of a function's calls, and its instructions with them inlined.
    inlined: (u32, u64),
}

/// What a declared name stands for.
#[derive(Debug)]
pub(crate) enum Meaning {
    /// A type or a constant.
    Item(Item),
    /// An override's type and `@id`.
    Override(Scalar, Option<u32>),
    Variable(Global),
    Function(Signature),
    /// An assertion has no name.
    Nothing,
}

/// A variable at module scope.
#[derive(Debug)]
pub(crate) struct Global {
    pub def: VariableDef,
    pub space: AddressSpace,
    /// Its `@group` and `@binding`.
    pub slot: Option<[u32; 2]>,
    /// Whether it is a `binding_array` of what `def` describes.
    pub is_array: bool,
}

/// Checks a declaration. Those that it names must have been checked.
pub(crate) fn check(
    module: &Module,
    declaration: &Declaration,
    tables: &mut Tables,
) -> Result<Checked> {
    let (meaning, findings) = {
        let signature;
        let mut lowerer = Lowerer::new(module, Some(Findings::default()), std::mem::take(tables));
        let result = match &declaration.kind {
            Kind::Function(function) => {
                signature = lowerer.signature(function)?;
                lowerer.check_body(declaration, function, &signature)?;
                Meaning::Function(signature.clone())
            }
            _ => lowerer.meaning(declaration)?,
        };
        *tables = lowerer.tables;
        (result, lowerer.findings.unwrap_or_default())
    };
    let (own, fields) = match &declaration.kind {
        Kind::Function(function) => ((1, function.body.len() as u64), &[][..]),
        Kind::Struct(fields) => ((0, 0), &fields[..]),
        _ => ((0, 0), &[][..]),
    };
    let names = fields.iter().map(|it| module.syntax[it.name.symbol].into());
    let mut checked = Checked {
        meaning,
        features: findings.features,
        effects: findings.effects,
        varying: Vec::new(),
        members: names.zip(0..).collect(),
        fragments_only: findings.fragments_only,
        inlined: own,
    };
    for mention in &declaration.mentions {
        if let Some(index) = module.find(mention.symbol) {
            checked.inherit(index, &module.checked[index]);
        }
    }
    checked.varying.sort_unstable();
    checked.varying.dedup();
    ensure!(
        checked.inlined.0 <= DEEPEST_CALLS && checked.inlined.1 <= LONGEST_INLINED,
        declaration.name.span,
        "calls can be {DEEPEST_CALLS} deep, and a function can have {LONGEST_INLINED} operations with them inlined"
    );
    match checked.fragments_only {
        Some(misplaced) if declaration.attributes.get("compute").is_some() => Err(misplaced),
        _ => Ok(checked),
    }
}

impl Checked {
    /// Takes on what follows from one mention of another declaration.
    fn inherit(&mut self, index: usize, named: &Self) {
        self.features |= named.features;
        if self.fragments_only.is_none() {
            self.fragments_only.clone_from(&named.fragments_only);
        }
        if let Meaning::Function(_) = named.meaning {
            let ((depth, size), (its_depth, its_size)) = (self.inlined, named.inlined);
            self.inlined = (depth.max(its_depth + 1), size.saturating_add(its_size));
        }
        let varies = matches!(named.meaning, Meaning::Override(..) | Meaning::Variable(_));
        self.varying
            .extend((varies || !named.varying.is_empty()).then_some(index));
    }
}

impl Lowerer<'_> {
    fn meaning(&mut self, declaration: &Declaration) -> Result<Meaning> {
        let Declaration {
            name, attributes, ..
        } = declaration;
        Ok(match &declaration.kind {
            Kind::Alias(code) => Meaning::Item(self.any_type(code)?),
            Kind::Struct(fields) => Meaning::Item(Item::Type(self.structure(*name, fields)?)),
            Kind::Const(initializer) => {
                let term = self.initializer(initializer)?;
                Meaning::Item(self.constant_declaration(term)?)
            }
            Kind::Override(initializer) => {
                let value = self.early_value(initializer)?;
                let &Type::Scalar(scalar) = self.ty(&value) else {
                    bail!(name.span, "an override must be one number or a bool");
                };
                Meaning::Override(scalar, self.attribute(attributes, "id")?)
            }
            Kind::Variable(words, initializer) => {
                Meaning::Variable(self.variable(declaration, words, initializer)?)
            }
            Kind::Assertion(code) => {
                self.run(Frame::outside(code))?;
                self.assert().map(|()| Meaning::Nothing)?
            }
            Kind::Function(_) => unreachable!("a function is checked with its body"),
        })
    }

    pub(super) fn evaluate_type(&mut self, code: &Code) -> Result<Type> {
        self.evaluate(code).and_then(|item| self.as_type(item))
    }

    /// A type, which may be a pointer's.
    pub(super) fn any_type(&mut self, code: &Code) -> Result<Item> {
        match self.evaluate(code)? {
            pointer @ Item::PointerType(_) => Ok(pointer),
            item => self.as_type(item).map(Item::Type),
        }
    }

    fn initializer(&mut self, Initializer { ty, value }: &Initializer) -> Result<Term> {
        let ty = ty.as_ref().map(|ty| self.evaluate_type(ty)).transpose()?;
        let value = value
            .as_ref()
            .map(|it| Ok((self.evaluate(it)?, self.b.span)));
        self.initial_value(ty, value.transpose()?)
    }

    /// The first value of an override or a private variable.
    pub(super) fn early_value(&mut self, initializer: &Initializer) -> Result<Term> {
        let term = self.initializer(initializer)?;
        ensure!(
            term.stage() < Stage::Runtime,
            self.b.span,
            "constants and overrides alone must decide this value"
        );
        self.concretize(term)
    }

    /// The number that an attribute gives, if it is there.
    fn attribute(&mut self, attributes: &Attributes, name: &str) -> Result<Option<u32>> {
        let Some(attribute) = attributes.get(name) else {
            return Ok(None);
        };
        let item = self.evaluate(&attribute.arguments[0])?;
        match u32::try_from(self.constant_integer(&self.term(item)?)?) {
            Ok(number) => Ok(Some(number)),
            Err(_) => bail!(attribute.span, "`@{name}` takes a number that fits u32"),
        }
    }

    fn structure(&mut self, name: Name, fields: &[Field]) -> Result<Type> {
        let syntax = &self.module.syntax;
        ensure!(!fields.is_empty(), name.span, "a struct needs a member");
        let (mut members, mut names) = (Vec::new(), HashSet::default());
        let (mut end, mut widest) = (0_u64, 1);
        for (at, field) in fields.iter().enumerate() {
            let (ty, span) = (self.evaluate_type(&field.ty)?, field.name.span);
            let text = &syntax[field.name.symbol];
            ensure!(names.insert(text), span, "`{text}` is already a member");
            let is_open = matches!(&ty, Type::Array(it) if it.length == Length::Runtime);
            let is_last = at + 1 == fields.len();
            let fits = !is_open || is_last;
            ensure!(
                fits,
                span,
                "only the last member can be an array with no length"
            );
            let is_sized = is_open || !ty.contents().unsized_part;
            ensure!(is_sized, span, "a struct cannot hold {ty}");

            let (natural, least) = (ty.alignment(), ty.size());
            let alignment = self
                .attribute(&field.attributes, "align")?
                .unwrap_or(natural);
            let fits = alignment.is_power_of_two() && alignment >= natural;
            ensure!(
                fits,
                span,
                "`@align` must be a power of two, from {natural} for {ty}"
            );
            let size = self
                .attribute(&field.attributes, "size")?
                .map_or(least, u64::from);
            ensure!(
                size >= least,
                span,
                "`@size` must be {least} or more for {ty}"
            );
            let offset = end.next_multiple_of(alignment.into());
            (end, widest) = (offset + size, widest.max(alignment));
            members.push(Member {
                name: text.to_owned(),
                ty,
                offset: offset as u32,
            });
        }
        let size = end.next_multiple_of(widest.into());
        let ty = Type::placed_struct(&syntax[name.symbol], members, size as u32, widest);
        self.b.span = name.span;
        self.check_size(&ty, size).map(|()| ty)
    }

    fn variable(
        &mut self,
        declaration: &Declaration,
        words: &[Name],
        initializer: &Initializer,
    ) -> Result<Global> {
        let (syntax, attributes) = (&self.module.syntax, &declaration.attributes);
        let (name, span) = (self.module.name(declaration), declaration.name.span);
        let space = match words {
            [] => AddressSpace::Handle,
            [space, access @ ..] if access.len() < 2 => {
                let access = access.first().map(|it| &syntax[it.symbol]);
                AddressSpace::named(&syntax[space.symbol], access)
                    .map_err(|why| Diagnostic::new(space.span, why))?
            }
            [.., last] => bail!(last.span, "`var` takes an address space and an access mode"),
        };
        let is_global = space != AddressSpace::Function;
        ensure!(is_global, span, "`var<function>` must be in a function");
        let (ty, is_array) = match initializer {
            Initializer {
                ty: Some(ty),
                value: None,
            } => match self.evaluate(ty)? {
                Item::BindingArray(element) => (self.as_type(*element)?, true),
                item => (self.as_type(item)?, false),
            },
            _ if space == AddressSpace::Private => {
                let value = self.early_value(initializer)?;
                (self.ty(&value).clone(), false)
            }
            _ => bail!(
                span,
                "at module scope, only a `var<private>` can have a first value"
            ),
        };
        self.at(span, |this| this.check_storable(&ty, space))?;
        if space == AddressSpace::Immediate {
            self.need(Feature::Immediates);
        }
        let is_bound = !matches!(space.in_kernel(), Space::Local | Space::Workgroup)
            && space != AddressSpace::Immediate;
        let slot = match (
            self.attribute(attributes, "group")?,
            self.attribute(attributes, "binding")?,
        ) {
            (Some(group), Some(binding)) if is_bound => Some([group, binding]),
            (None, None) if !is_bound && !is_array => None,
            _ if is_bound || is_array => bail!(span, "`{name}` needs a `@group` and a `@binding`"),
            _ => bail!(
                span,
                "`{name}` is not a resource, so it has no `@group` or `@binding`"
            ),
        };
        let def = VariableDef {
            attributes: match ["coherent", "volatile"].map(|it| attributes.get(it).is_some()) {
                [false, false] => "",
                [true, false] => "@coherent ",
                [false, true] => "@volatile ",
                [true, true] => "@coherent @volatile ",
            },
            span,
            ..VariableDef::new(name, space.in_kernel(), ty)
        };
        Ok(Global {
            def,
            space,
            slot,
            is_array,
        })
    }
}
