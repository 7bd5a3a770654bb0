//! How a WGSL type lies in memory.

use naga::{ArraySize, Handle, Module, ScalarKind, Type, TypeInner};

/// A scalar that can stand in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarType {
    /// A float of this many bytes.
    Float(u8),
    /// A signed integer of this many bytes.
    Signed(u8),
    /// An unsigned integer of this many bytes.
    Unsigned(u8),
}

impl ScalarType {
    /// The size in bytes.
    pub fn size(self) -> u32 {
        let (Self::Float(size) | Self::Signed(size) | Self::Unsigned(size)) = self;
        size.into()
    }
}

impl std::fmt::Display for ScalarType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let letter = match self {
            Self::Float(_) => 'f',
            Self::Signed(_) => 'i',
            Self::Unsigned(_) => 'u',
        };
        write!(f, "{letter}{}", self.size() * 8)
    }
}

impl From<naga::Scalar> for ScalarType {
    fn from(scalar: naga::Scalar) -> Self {
        match scalar.kind {
            ScalarKind::Float | ScalarKind::AbstractFloat => Self::Float(scalar.width),
            ScalarKind::Sint | ScalarKind::AbstractInt => Self::Signed(scalar.width),
            ScalarKind::Uint | ScalarKind::Bool => Self::Unsigned(scalar.width),
        }
    }
}

/// The memory layout of a buffer's type. Vectors and matrices are sequences, as arrays are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeLayout {
    /// One number.
    Scalar(ScalarType),
    /// Like items, a fixed distance apart.
    Sequence {
        /// The layout of each item.
        item: Box<TypeLayout>,
        /// How many items there are, unless the bound range decides.
        len: Option<u32>,
        /// The bytes from one item to the next.
        stride: u32,
    },
    /// Named members.
    Struct {
        /// Each member's name, offset and layout.
        members: Vec<(String, u32, TypeLayout)>,
        /// The size in bytes.
        size: u32,
    },
}

impl TypeLayout {
    pub(super) fn of(module: &Module, ty: Handle<Type>) -> Option<Self> {
        let vector = |size: naga::VectorSize, scalar: naga::Scalar| Self::Sequence {
            item: Box::new(Self::Scalar(scalar.into())),
            len: Some(size as u32),
            stride: scalar.width.into(),
        };
        Some(match module.types[ty].inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => Self::Scalar(scalar.into()),
            TypeInner::Vector { size, scalar } => vector(size, scalar),
            TypeInner::Matrix {
                columns,
                rows,
                scalar,
            } => Self::Sequence {
                item: Box::new(vector(rows, scalar)),
                len: Some(columns as u32),
                stride: (rows as u32).next_power_of_two() * u32::from(scalar.width),
            },
            TypeInner::Array { base, size, stride } => Self::Sequence {
                item: Box::new(Self::of(module, base)?),
                len: if let ArraySize::Constant(len) = size {
                    Some(len.get())
                } else {
                    None
                },
                stride,
            },
            TypeInner::Struct { ref members, span } => {
                let member = |member: &naga::StructMember| {
                    Some((
                        member.name.clone().unwrap_or_default(),
                        member.offset,
                        Self::of(module, member.ty)?,
                    ))
                };
                Self::Struct {
                    members: members.iter().map(member).collect::<Option<_>>()?,
                    size: span,
                }
            }
            _ => return None,
        })
    }

    /// The size in bytes, with one item in a run-time array.
    pub fn least_size(&self) -> u64 {
        match self {
            Self::Scalar(scalar) => scalar.size().into(),
            Self::Sequence { len, stride, .. } => u64::from(len.unwrap_or(1)) * u64::from(*stride),
            Self::Struct { size, .. } => (*size).into(),
        }
    }

    /// The bytes that hold numbers, without any padding.
    pub fn packed_size(&self) -> u64 {
        match self {
            Self::Scalar(scalar) => scalar.size().into(),
            Self::Sequence { item, len, .. } => u64::from(len.unwrap_or(1)) * item.packed_size(),
            Self::Struct { members, .. } => {
                members.iter().map(|member| member.2.packed_size()).sum()
            }
        }
    }

    /// The offset, stride and item of the run-time array that this type ends in.
    pub fn runtime_array(&self) -> Option<(u64, u64, &Self)> {
        match self {
            Self::Sequence {
                item,
                len: None,
                stride,
            } => Some((0, (*stride).into(), item)),
            Self::Struct { members, .. } => {
                let (_, offset, last) = members.last()?;
                last.runtime_array()
                    .map(|(_, stride, item)| ((*offset).into(), stride, item))
            }
            _ => None,
        }
    }
}
