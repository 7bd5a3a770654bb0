//! What an expression can stand for.

use std::fmt;

use super::Lowerer;
use crate::{
    Constant, Diagnostic, Expression, Place, Result, Space, Type, Value, Variable, VariableDef,
    diagnostic::bail, syntax::Symbol,
};

/// What is on the stack, or what a name stands for.
#[derive(Clone, Debug, Default)]
pub(crate) enum Item {
    Term(Term),
    /// A place that is named, and not yet loaded from or stored to.
    Reference(Reference),
    Pointer(Reference),
    /// A texture or a sampler.
    Handle(Variable),
    Type(Type),
    PointerType(PointerType),
    /// One of wgpu's arrays of bindings, or its type, with what an element is. Only checking meets one.
    BindingArray(Box<Item>),
    /// `bitcast<T>`, before it is called.
    Bitcast(Type),
    /// The function with this declaration.
    Function(usize),
    /// Any other name. It may be a built-in function, an address space, `vec3` with no type, or a mistake.
    Word(Symbol),
    /// A local name whose declaration has not been reached.
    #[default]
    Undeclared,
}

/// A value.
#[derive(Clone, Debug)]
pub(crate) enum Term {
    /// It follows the rules of constant expressions, in which an overflow is an error. It may be abstract.
    Known(Constant, Stage),
    /// It follows the rules of run time, even if the builder can fold it.
    Computed(Value, Stage),
}

/// When a value is first known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Const,
    Override,
    Runtime,
}

impl Term {
    pub fn stage(&self) -> Stage {
        match *self {
            Self::Known(_, stage) | Self::Computed(_, stage) => stage,
        }
    }

    pub fn known(&self) -> Option<&Constant> {
        match self {
            Self::Known(constant, _) => Some(constant),
            Self::Computed(..) => None,
        }
    }
}

/// The stage of a value that is computed from these.
pub(super) fn latest(terms: &[Term]) -> Stage {
    terms.iter().map(Term::stage).max().unwrap_or(Stage::Const)
}

impl From<Term> for Item {
    fn from(term: Term) -> Self {
        Self::Term(term)
    }
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        Self::Computed(value, Stage::Runtime)
    }
}

/// A place, with the type that a pointer to it has.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    pub place: Place,
    pub to: PointerType,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PointerType {
    pub space: AddressSpace,
    pub ty: Type,
}

/// One of WGSL's address spaces, with its access mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressSpace {
    Function,
    Private,
    Workgroup,
    Uniform,
    Storage,
    WritableStorage,
    Immediate,
    Handle,
}

impl AddressSpace {
    /// The space that the words in `var<…>` or `ptr<…>` name.
    pub fn named(space: &str, access: Option<&str>) -> std::result::Result<Self, String> {
        Ok(match (space, access) {
            ("function", None) => Self::Function,
            ("private", None) => Self::Private,
            ("workgroup", None) => Self::Workgroup,
            ("uniform", None) => Self::Uniform,
            ("immediate", None) => Self::Immediate,
            ("storage", None | Some("read")) => Self::Storage,
            ("storage", Some("read_write")) => Self::WritableStorage,
            ("storage", Some(other)) => {
                return Err(format!(
                    "`storage` is `read` or `read_write`, not `{other}`"
                ));
            }
            (_, Some(_)) => return Err("only `storage` has an access mode".into()),
            _ => return Err(format!("`{space}` is not an address space")),
        })
    }

    pub fn is_writable(self) -> bool {
        use AddressSpace::*;
        matches!(self, Function | Private | Workgroup | WritableStorage)
    }

    /// Where the IR keeps such a variable.
    pub fn in_kernel(self) -> Space {
        match self {
            Self::Function | Self::Private => Space::Local,
            Self::Workgroup => Space::Workgroup,
            Self::Uniform | Self::Immediate => Space::Uniform,
            Self::Storage => Space::ReadOnly,
            Self::WritableStorage => Space::Writable,
            Self::Handle => Space::Handle,
        }
    }
}

impl fmt::Display for PointerType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ty = &self.ty;
        match self.space {
            AddressSpace::WritableStorage => write!(f, "ptr<storage, {ty}, read_write>"),
            space => write!(f, "ptr<{}, {ty}>", format!("{space:?}").to_lowercase()),
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn ty<'t>(&'t self, term: &'t Term) -> &'t Type {
        match *term {
            Term::Known(ref constant, _) => constant.ty(),
            Term::Computed(value, _) => &self.b[value].ty,
        }
    }

    pub(super) fn term(&self, item: Item) -> Result<Term> {
        match item {
            Item::Term(term) => Ok(term),
            _ => Err(self.expected("a value", &item)),
        }
    }

    pub(super) fn as_type(&self, item: Item) -> Result<Type> {
        match item {
            Item::Type(ty) => Ok(ty),
            Item::PointerType(_) => {
                bail!(self.b.span, "only a parameter or a `let` can be a pointer")
            }
            _ => Err(self.expected("a type", &item)),
        }
    }

    /// What the name of a variable stands for.
    pub(super) fn reference_to(&self, variable: Variable, space: AddressSpace) -> Item {
        let ty = self.b[variable].ty.clone();
        match space {
            AddressSpace::Handle => Item::Handle(variable),
            _ => Item::Reference(Reference {
                place: variable.into(),
                to: PointerType { space, ty },
            }),
        }
    }

    /// A value that stands in for one that checking cannot know.
    pub(super) fn unknown(&mut self, ty: Type) -> Value {
        debug_assert!(self.findings.is_some(), "a kernel has no such value");
        let def = VariableDef::new("unknown", Space::Local, ty.clone());
        let place = self.b.variable(def).into();
        self.b.emit(Expression::Load(place), ty)
    }

    #[cold]
    pub(super) fn expected(&self, wanted: impl fmt::Display, found: &Item) -> Diagnostic {
        let (module, span) = (self.module, self.b.span);
        let found = match *found {
            Item::Term(ref term) => self.ty(term).to_string(),
            Item::Reference(ref it) => format!("a variable of the type {}", it.to.ty),
            Item::Pointer(ref it) => it.to.to_string(),
            Item::Handle(variable) => self.b[variable].ty.to_string(),
            Item::Type(ref ty) => format!("the type {ty}"),
            Item::PointerType(ref ty) => format!("the type {ty}"),
            Item::BindingArray(_) => "a binding array".to_owned(),
            Item::Function(_) | Item::Bitcast(_) => "a function".to_owned(),
            Item::Word(symbol) => {
                let why = super::predeclared::misuse(&module.syntax[symbol]);
                return Diagnostic::new(span, why);
            }
            Item::Undeclared => "nothing".to_owned(),
        };
        Diagnostic::new(span, format_args!("expected {wanted}, found {found}"))
    }
}
