//! The kernel IR: one entry point, with its calls inlined and its overrides applied.
//!
//! A value is computed once and never changes. What changes is in a variable, which a [`Place`] reaches in the
//! same way whether it is local, workgroup memory, a buffer or a texture. There are no pointers. Control flow is
//! structured, and its only jump is [`Statement::Exit`].

use std::ops::Index;

use smallvec::SmallVec;

use crate::{AtomicOp, Constant, Op, Scalar, Span, SubgroupOp, Type};

/// A value of a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

/// A variable of a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(pub(crate) u32);

/// Names a block or a loop, so that a statement within it can leave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub(crate) u32);

impl Value {
    /// Its place in a table with a row for each value.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Variable {
    /// Its place in a table with a row for each variable.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Label {
    /// The whole kernel. To leave it is to return.
    pub const KERNEL: Self = Self(0);

    /// Its place in a table with a row for each label.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A compute kernel.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Invocations along each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// The variables that a launch binds, in the order of its arguments.
    pub bindings: Vec<Variable>,
    /// What each invocation does.
    pub body: Block,
    pub(crate) variables: Vec<VariableDef>,
    pub(crate) values: Vec<ValueDef>,
    pub(crate) labels: u32,
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// With one invocation, from its [`Statement::Declare`] to the end of that block.
    Local,
    /// With one workgroup. It starts as zeros.
    Workgroup,
    /// In a uniform buffer.
    Uniform,
    /// In a storage buffer that is declared `read`.
    ReadOnly,
    /// In a storage buffer that is declared `read_write`.
    Writable,
    /// A texture or a sampler.
    Handle,
}

impl Space {
    /// Whether it is one of the three kinds of buffer.
    pub fn is_buffer(self) -> bool {
        matches!(self, Self::Uniform | Self::ReadOnly | Self::Writable)
    }
}

/// What a variable is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VariableDef {
    /// Its name in the source, or a hint for one.
    pub name: Box<str>,
    /// Where it lives.
    pub space: Space,
    /// What it holds.
    pub ty: Type,
    /// wgpu's `@coherent` and `@volatile`, as they are to be printed.
    pub attributes: &'static str,
    /// Its declaration.
    pub span: Span,
}

impl VariableDef {
    /// A variable that a pass adds.
    pub fn new(name: &str, space: Space, ty: Type) -> Self {
        Self {
            name: name.into(),
            space,
            ty,
            attributes: "",
            span: Span::default(),
        }
    }

    /// Whether a kernel may store to it.
    pub fn is_writable(&self) -> bool {
        match self.ty {
            Type::Texture(texture) => texture.is_writable(),
            _ => matches!(
                self.space,
                Space::Local | Space::Workgroup | Space::Writable
            ),
        }
    }
}

/// What a value is.
#[derive(Clone, Debug)]
pub struct ValueDef {
    /// How it is computed.
    pub expression: Expression,
    /// Its type.
    pub ty: Type,
    /// The source that computes it.
    pub span: Span,
    /// The name that a `let` gave it.
    pub name: Option<Box<str>>,
}

/// The operands of an operation.
pub type Operands = SmallVec<[Value; 4]>;

/// How a value is computed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    /// It is known. It needs no [`Statement::Let`].
    Constant(Constant),
    /// The device gives it to each invocation. It needs no [`Statement::Let`].
    BuiltIn(BuiltIn),
    /// An operation on other values.
    Apply(Op, Operands),
    /// What a place holds now. Out of bounds, that is zero or anything within the variable.
    Load(Place),
    /// The same, between two barriers, so that every invocation of the workgroup gets one value.
    UniformLoad(Place),
    /// An atomic operation on a place.
    Atomic(AtomicOp, Place, Operands),
    /// The size of what is bound to a variable.
    Size(Variable, Query),
    /// Texels, through a sampler.
    Sample(Box<Sample>),
    /// An operation among the invocations of a subgroup.
    Subgroup(SubgroupOp, Operands),
}

/// A value that the device gives to each invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is WGSL's built-in value of that name")]
pub enum BuiltIn {
    GlobalInvocationId,
    WorkgroupId,
    LocalInvocationId,
    LocalInvocationIndex,
    NumWorkgroups,
    SubgroupInvocationId,
    SubgroupSize,
    SubgroupId,
    NumSubgroups,
}

impl BuiltIn {
    pub(crate) const ALL: [Self; 9] = {
        use BuiltIn::*;
        [
            GlobalInvocationId,
            WorkgroupId,
            LocalInvocationId,
            LocalInvocationIndex,
            NumWorkgroups,
            SubgroupInvocationId,
            SubgroupSize,
            SubgroupId,
            NumSubgroups,
        ]
    };

    /// Its name in WGSL.
    pub fn name(self) -> &'static str {
        match self {
            Self::GlobalInvocationId => "global_invocation_id",
            Self::WorkgroupId => "workgroup_id",
            Self::LocalInvocationId => "local_invocation_id",
            Self::LocalInvocationIndex => "local_invocation_index",
            Self::NumWorkgroups => "num_workgroups",
            Self::SubgroupInvocationId => "subgroup_invocation_id",
            Self::SubgroupSize => "subgroup_size",
            Self::SubgroupId => "subgroup_id",
            Self::NumSubgroups => "num_subgroups",
        }
    }

    /// Its type.
    pub fn ty(self) -> Type {
        match self {
            Self::GlobalInvocationId
            | Self::WorkgroupId
            | Self::LocalInvocationId
            | Self::NumWorkgroups => Type::Vector(Scalar::U32, 3),
            _ => Type::U32,
        }
    }

    /// Whether it needs a device with subgroups.
    pub fn is_of_subgroups(self) -> bool {
        self >= Self::SubgroupInvocationId
    }
}

/// Which size of a binding is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// The elements in a buffer's run-time array.
    ArrayLength,
    /// A texture's texels along each axis, at this mip level or else the first.
    Dimensions(Option<Value>),
    /// A texture's mip levels.
    Levels,
    /// A texture's layers.
    Layers,
}

/// A read of a texture through a sampler.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    /// What is sampled.
    pub texture: Variable,
    /// How it is filtered and wrapped.
    pub sampler: Variable,
    /// What is read.
    pub kind: SampleKind,
    /// The coordinates, the layer if the texture has layers, and then the level or the two gradients.
    pub operands: Operands,
    /// Texels to add to the coordinates.
    pub offset: Option<Constant>,
}

/// What a [`Sample`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SampleKind {
    /// A filtered texel at a given mip level.
    Level,
    /// A filtered texel at the mip level that two gradients imply.
    Gradient,
    /// This channel of the four texels that a linear filter would blend.
    Gather(u8),
}

/// A variable, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The variable.
    pub variable: Variable,
    /// An `i32` or a `u32` for each step into it. A struct's member has a constant one.
    ///
    /// A texel has its coordinates as one vector of `i32`, then its layer if the texture has layers, and then its
    /// mip level unless the texture is a storage texture.
    pub indices: Operands,
    /// Whether every index is proved to be in bounds.
    pub in_bounds: bool,
}

impl From<Variable> for Place {
    fn from(variable: Variable) -> Self {
        Self {
            variable,
            indices: Operands::new(),
            in_bounds: false,
        }
    }
}

impl Place {
    /// The part of this place at `index`.
    #[must_use]
    pub fn at(mut self, index: Value) -> Self {
        self.indices.push(index);
        self
    }
}

/// Statements that run in order. A value or a local variable lasts to the end of its block.
pub type Block = Vec<Statement>;

/// One step of a kernel.
#[derive(Clone, Debug)]
pub enum Statement {
    /// Computes a value here.
    Let(Value),
    /// Starts a local variable, with a value.
    Declare(Variable, Value),
    /// Stores a value. Out of bounds, it stores nothing or somewhere within the variable.
    Store(Place, Value, Span),
    /// Waits for the other invocations, and makes their stores to one kind of memory visible.
    Barrier(Barrier, Span),
    /// Runs the first block if the value is true, and otherwise the second.
    If(Value, [Block; 2]),
    /// Runs the case that lists the value, or else the last case.
    Switch(Value, Vec<Case>),
    /// Runs a block again and again, until something leaves it.
    Loop(Label, Block, Span),
    /// Runs a block once.
    Block(Label, Block),
    /// Goes on after the enclosing loop or block with this label. It ends its own block.
    Exit(Label),
}

/// One branch of a [`Statement::Switch`].
#[derive(Clone, Debug)]
pub struct Case {
    /// The bits of the values that choose it. The last case lists none.
    pub values: Vec<u64>,
    /// What it does.
    pub body: Block,
}

/// The memory that a barrier orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// Workgroup memory.
    Workgroup,
    /// Storage buffers.
    Storage,
    /// Storage textures.
    Texture,
    /// Any, among the invocations of one subgroup.
    Subgroup,
}

impl Barrier {
    pub(crate) const ALL: [Self; 4] = [
        Self::Workgroup,
        Self::Storage,
        Self::Texture,
        Self::Subgroup,
    ];

    /// Its name in WGSL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Workgroup => "workgroupBarrier",
            Self::Storage => "storageBarrier",
            Self::Texture => "textureBarrier",
            Self::Subgroup => "subgroupBarrier",
        }
    }
}

impl Index<Value> for Kernel {
    type Output = ValueDef;

    fn index(&self, value: Value) -> &ValueDef {
        &self.values[value.index()]
    }
}

impl Index<Variable> for Kernel {
    type Output = VariableDef;

    fn index(&self, variable: Variable) -> &VariableDef {
        &self.variables[variable.index()]
    }
}

impl Kernel {
    /// The invocations in one workgroup.
    pub fn threads(&self) -> u32 {
        self.workgroup_size.into_iter().fold(1, u32::saturating_mul)
    }

    /// A value, if it is known.
    pub fn constant(&self, value: Value) -> Option<&Constant> {
        match &self[value].expression {
            Expression::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// An integer or a truth value, if it is known. A vector counts if its components are all the same.
    pub fn integer(&self, value: Value) -> Option<i128> {
        self.constant(value)?.as_integer()
    }

    /// The type of the part of `whole` at `index`.
    pub fn part_type(&self, whole: &Type, index: Value) -> Option<Type> {
        let member = match whole {
            Type::Struct(_) => self.integer(index)? as u32,
            _ => 0,
        };
        Some(whole.part(member)?.0)
    }

    /// The type of what a place holds.
    pub fn place_type(&self, place: &Place) -> Type {
        match &self[place.variable].ty {
            Type::Texture(texture) => Type::Vector(texture.scalar(), 4),
            whole => place.indices.iter().fold(whole.clone(), |ty, &index| {
                self.part_type(&ty, index)
                    .expect("a place indexes composites")
            }),
        }
    }

    /// The type of a value that is loaded from a place or stored to it.
    pub fn access_type(&self, place: &Place) -> Type {
        match self.place_type(place) {
            Type::Atomic(scalar) => Type::Scalar(scalar),
            ty => ty,
        }
    }

    /// Each of a place's indices, with the type that it steps into. A texture has none.
    pub fn steps<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = (Type, Value)> + 'a {
        let mut next = Some(self[place.variable].ty.clone());
        place.indices.iter().map_while(move |&index| {
            let whole = next.take()?;
            next = Some(self.part_type(&whole, index)?);
            Some((whole, index))
        })
    }
}
