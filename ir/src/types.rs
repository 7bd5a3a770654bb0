//! Types, and how they lie in memory.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use crate::{Scalar, TextureType};

/// The type of a value or a variable. Types of different modules are equal if they are declared alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One number.
    Scalar(Scalar),
    /// Two to four numbers.
    Vector(Scalar, u8),
    /// Columns of floats.
    Matrix {
        /// The type of each number.
        scalar: Scalar,
        /// How many columns there are.
        columns: u8,
        /// How many numbers each column has.
        rows: u8,
    },
    /// A number that only atomic operations can reach.
    Atomic(Scalar),
    /// Like elements, a fixed distance apart.
    Array(Arc<Array>),
    /// Named members.
    Struct(Arc<Struct>),
    /// A texture.
    Texture(TextureType),
    /// A sampler.
    Sampler {
        /// Whether it compares depths.
        comparison: bool,
    },
}

/// An array type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    /// The type of each element.
    pub element: Type,
    /// How many elements there are.
    pub length: Length,
    /// The bytes from one element to the next.
    pub stride: u32,
}

/// The length of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    /// This many elements.
    Fixed(u32),
    /// As many as the bound range holds.
    Runtime,
    /// As many as an override says. A kernel's overrides have values, so it has no such array.
    Override,
}

/// A struct type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Struct {
    /// Its name in the source.
    pub name: String,
    /// Its members, by rising offset.
    pub members: Vec<Member>,
    size: u32,
    alignment: u32,
    contents: Contents,
    /// How many numbers come before each member.
    first_components: Box<[u64]>,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its name in the source.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its first byte within the struct.
    pub offset: u32,
}

/// Structs that name one another can be far larger than their source, so each keeps a summary of its members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Contents {
    /// A bit for each [`Scalar`] in the type.
    scalars: u16,
    /// A bit for each [`Scalar`] that an atomic in the type holds.
    atomics: u16,
    /// Whether it is or holds a texture, a sampler, or an array whose length is not fixed.
    pub unsized_part: bool,
    /// The numbers in it, with one element in a run-time array.
    pub components: u64,
    /// The bytes that those numbers take.
    pub bytes: u64,
    /// The members in it with nested structs written out. An array's element counts once.
    pub members: u64,
    pub depth: u32,
}

impl Contents {
    pub fn has(self, scalar: Scalar) -> bool {
        self.scalars & (1 << scalar as u16) != 0
    }
}

impl Hash for Struct {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, self.size).hash(state);
    }
}

impl Type {
    /// `bool`
    pub const BOOL: Self = Self::Scalar(Scalar::Bool);
    /// `u32`
    pub const U32: Self = Self::Scalar(Scalar::U32);
    /// `i32`
    pub const I32: Self = Self::Scalar(Scalar::I32);
    /// `f32`
    pub const F32: Self = Self::Scalar(Scalar::F32);

    /// A scalar if `width` is 1, and otherwise a vector.
    pub const fn vector(scalar: Scalar, width: u8) -> Self {
        match width {
            1 => Self::Scalar(scalar),
            _ => Self::Vector(scalar, width),
        }
    }

    /// An array with the stride that WGSL gives it.
    pub fn array(element: Self, length: Length) -> Self {
        let stride = element.size().next_multiple_of(element.alignment().into());
        Self::strided(element, length, stride as u32)
    }

    /// An array with any stride that suits its elements.
    pub fn strided(element: Self, length: Length, stride: u32) -> Self {
        Self::Array(Arc::new(Array {
            element,
            length,
            stride,
        }))
    }

    /// A struct with these members, already placed, and this size and alignment.
    pub fn placed_struct(name: &str, members: Vec<Member>, size: u32, alignment: u32) -> Self {
        let parts = members.iter().map(|member| member.ty.contents());
        let contents = parts.fold(Contents::default(), |all, one| Contents {
            scalars: all.scalars | one.scalars,
            atomics: all.atomics | one.atomics,
            unsized_part: all.unsized_part || one.unsized_part,
            components: all.components.saturating_add(one.components),
            bytes: all.bytes.saturating_add(one.bytes),
            members: all.members.saturating_add(one.members),
            depth: all.depth.max(one.depth + 1),
        });
        let first_components = members.iter().scan(0_u64, |before, member| {
            let after = before.saturating_add(member.ty.components());
            Some(std::mem::replace(before, after))
        });
        Self::Struct(Arc::new(Struct {
            first_components: first_components.collect(),
            name: name.to_owned(),
            members,
            size,
            alignment,
            contents,
        }))
    }

    /// A struct whose members lie where WGSL puts them when they have no attributes.
    pub fn natural_struct<'a>(
        name: &str,
        parts: impl IntoIterator<Item = (&'a str, Self)>,
    ) -> Self {
        let (mut end, mut alignment) = (0_u32, 1);
        let members = parts.into_iter().map(|(name, ty)| {
            let offset = end.next_multiple_of(ty.alignment());
            (end, alignment) = (offset + ty.size() as u32, alignment.max(ty.alignment()));
            Member {
                name: name.to_owned(),
                ty,
                offset,
            }
        });
        let members = members.collect();
        Self::placed_struct(name, members, end.next_multiple_of(alignment), alignment)
    }

    /// The type of each number in a scalar, vector, matrix or atomic.
    #[inline]
    pub fn scalar(&self) -> Option<Scalar> {
        match *self {
            Self::Scalar(scalar)
            | Self::Vector(scalar, _)
            | Self::Matrix { scalar, .. }
            | Self::Atomic(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The scalar type and the number of components of a scalar or a vector.
    #[inline]
    pub fn lanes(&self) -> Option<(Scalar, u8)> {
        match *self {
            Self::Scalar(scalar) => Some((scalar, 1)),
            Self::Vector(scalar, width) => Some((scalar, width)),
            _ => None,
        }
    }

    /// The same shape with another scalar type in it. A struct stays as it is.
    #[must_use]
    pub fn with_scalar(&self, scalar: Scalar) -> Self {
        match *self {
            Self::Scalar(_) => Self::Scalar(scalar),
            Self::Vector(_, width) => Self::Vector(scalar, width),
            Self::Matrix { columns, rows, .. } => Self::Matrix {
                scalar,
                columns,
                rows,
            },
            Self::Array(ref array) => Self::array(array.element.with_scalar(scalar), array.length),
            _ => self.clone(),
        }
    }

    /// A vector, a matrix or an array, seen as an array.
    pub fn sequence(&self) -> Option<Array> {
        let (element, length) = match *self {
            Self::Vector(scalar, width) => (Self::Scalar(scalar), width),
            Self::Matrix {
                scalar,
                columns,
                rows,
            } => (Self::Vector(scalar, rows), columns),
            Self::Array(ref array) => return Some(Array::clone(array)),
            _ => return None,
        };
        Some(Array {
            stride: element.alignment(),
            element,
            length: Length::Fixed(length.into()),
        })
    }

    /// How many components, columns, elements or members it has, if that is fixed.
    pub fn part_count(&self) -> Option<u32> {
        match self {
            Self::Struct(of) => Some(of.members.len() as u32),
            _ => match self.sequence()?.length {
                Length::Fixed(length) => Some(length),
                _ => None,
            },
        }
    }

    /// The type and byte offset of the component, column, element or member at `index`.
    pub fn part(&self, index: u32) -> Option<(Self, u64)> {
        match self {
            Self::Struct(of) => {
                let member = of.members.get(index as usize)?;
                Some((member.ty.clone(), member.offset.into()))
            }
            _ => self
                .sequence()
                .map(|array| (array.element, u64::from(index) * u64::from(array.stride))),
        }
    }

    /// The type and byte offset of each part, if their number is fixed.
    pub fn parts(&self) -> impl Iterator<Item = (Self, u64)> {
        (0..self.part_count().unwrap_or(0)).filter_map(|index| self.part(index))
    }

    /// How many numbers come before the part at `index`.
    pub(crate) fn first_component(&self, index: u32) -> u64 {
        match (self, self.sequence()) {
            (Self::Struct(of), _) => of.first_components[index as usize],
            (_, Some(array)) => array.element.components() * u64::from(index),
            _ => 0,
        }
    }

    /// Calls `visit` with the type and byte offset of each number in it, in order.
    pub fn for_each_scalar(&self, offset: u64, visit: &mut impl FnMut(Scalar, u64)) {
        match *self {
            Self::Scalar(scalar) | Self::Atomic(scalar) => visit(scalar, offset),
            Self::Vector(scalar, width) => {
                (0..width.into())
                    .for_each(|at: u32| visit(scalar, offset + u64::from(at * scalar.size())));
            }
            _ => self
                .parts()
                .for_each(|(ty, at)| ty.for_each_scalar(offset + at, visit)),
        }
    }

    /// Its size in bytes, with one element in a run-time array.
    pub fn size(&self) -> u64 {
        match *self {
            Self::Scalar(scalar) | Self::Atomic(scalar) => scalar.size().into(),
            Self::Vector(scalar, width) => (scalar.size() * u32::from(width)).into(),
            Self::Matrix { columns, .. } => (self.alignment() * u32::from(columns)).into(),
            Self::Array(ref array) => {
                u64::from(array.stride) * u64::from(self.part_count().unwrap_or(1))
            }
            Self::Struct(ref of) => of.size.into(),
            Self::Texture(_) | Self::Sampler { .. } => 0,
        }
    }

    /// What its offset must be a multiple of.
    pub fn alignment(&self) -> u32 {
        match *self {
            Self::Scalar(scalar) | Self::Atomic(scalar) => scalar.size(),
            Self::Vector(scalar, rows) | Self::Matrix { scalar, rows, .. } => {
                scalar.size() * u32::from(rows).next_power_of_two()
            }
            Self::Array(ref array) => array.element.alignment(),
            Self::Struct(ref of) => of.alignment,
            Self::Texture(_) | Self::Sampler { .. } => 1,
        }
    }

    /// The numbers in it, with one element in a run-time array.
    #[inline]
    pub fn components(&self) -> u64 {
        self.lanes()
            .map_or_else(|| self.contents().components, |lanes| lanes.1.into())
    }

    /// The bytes that hold numbers, without any padding.
    pub fn packed_size(&self) -> u64 {
        self.contents().bytes
    }

    /// Whether a byte of a variable of this type lies between its numbers, or pads it to its alignment.
    pub fn is_padding(&self, byte: u64) -> bool {
        let within = |ty: &Self, byte| ty.runtime_array().is_some() || byte < ty.size();
        let in_part = |ty: &Self, byte| !within(ty, byte) || ty.is_padding(byte);
        match self {
            Self::Texture(_) => false,
            _ if !within(self, byte) => {
                byte < self.size().next_multiple_of(self.alignment().into())
            }
            Self::Struct(of) => {
                let member = of.members.iter().rfind(|it| u64::from(it.offset) <= byte);
                member.is_none_or(|it| in_part(&it.ty, byte - u64::from(it.offset)))
            }
            _ => (self.sequence())
                .is_some_and(|it| in_part(&it.element, byte % u64::from(it.stride))),
        }
    }

    /// Whether it is or holds an atomic.
    pub fn has_atomic(&self) -> bool {
        self.contents().atomics != 0
    }

    /// Whether a value can have this type, as opposed to only a variable.
    pub fn is_constructible(&self) -> bool {
        let contents = self.contents();
        contents.atomics == 0 && !contents.unsized_part
    }

    /// The offset and type of the run-time array that it is, or ends in.
    pub fn runtime_array(&self) -> Option<(u64, &Array)> {
        match self {
            Self::Array(array) if array.length == Length::Runtime => Some((0, array)),
            Self::Struct(of) => {
                let last = of.members.last()?;
                Some((last.offset.into(), last.ty.runtime_array()?.1))
            }
            _ => None,
        }
    }

    /// What `arrayLength` gives when `size` bytes are bound to a variable of this type.
    pub fn runtime_length(&self, size: u64) -> Option<u64> {
        let (offset, array) = self.runtime_array()?;
        Some(size.saturating_sub(offset) / u64::from(array.stride))
    }

    pub(crate) fn contents(&self) -> Contents {
        let numbers = |scalar: Scalar, count: u8| Contents {
            scalars: 1 << scalar as u16,
            components: count.into(),
            bytes: u64::from(count) * u64::from(scalar.size()),
            members: 1,
            depth: 1,
            ..Contents::default()
        };
        match *self {
            Self::Scalar(scalar) => numbers(scalar, 1),
            Self::Vector(scalar, width) => numbers(scalar, width),
            Self::Matrix {
                scalar,
                columns,
                rows,
            } => numbers(scalar, columns * rows),
            Self::Atomic(scalar) => Contents {
                atomics: 1 << scalar as u16,
                ..numbers(scalar, 1)
            },
            Self::Array(ref array) => {
                let (one, count) = (array.element.contents(), self.part_count());
                let times = |each: u64| each.saturating_mul(count.unwrap_or(1).into());
                Contents {
                    unsized_part: one.unsized_part || count.is_none(),
                    components: times(one.components),
                    bytes: times(one.bytes),
                    depth: one.depth + 1,
                    ..one
                }
            }
            Self::Struct(ref of) => of.contents,
            Self::Texture(_) | Self::Sampler { .. } => Contents {
                unsized_part: true,
                ..Contents::default()
            },
        }
    }
}

/// The type as WGSL spells it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Vector(scalar, width) => write!(f, "vec{width}<{scalar}>"),
            Self::Matrix {
                scalar,
                columns,
                rows,
            } => write!(f, "mat{columns}x{rows}<{scalar}>"),
            Self::Atomic(scalar) => write!(f, "atomic<{scalar}>"),
            Self::Array(array) => match array.length {
                Length::Fixed(length) => write!(f, "array<{}, {length}>", array.element),
                Length::Runtime => write!(f, "array<{}>", array.element),
                Length::Override => write!(f, "array<{}, an override>", array.element),
            },
            Self::Struct(of) => f.write_str(&of.name),
            Self::Texture(texture) => write!(f, "{texture}"),
            Self::Sampler { comparison: false } => f.write_str("sampler"),
            Self::Sampler { comparison: true } => f.write_str("sampler_comparison"),
        }
    }
}
