//! What the analysis knows of one expression's value.

use std::rc::Rc;

use naga::{GlobalVariable, Handle, LocalVariable, Scalar, TypeInner};
use smallvec::SmallVec;

use super::linear::{Interval, Linear};
use super::path::Condition;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Unknown,
    /// A `u32` or an `i32`.
    Integer(Linear),
    Boolean(Rc<Condition>),
    /// The components of a vector, or the members of a struct.
    List(Rc<[Value]>),
    /// A pointer into one of the current function's variables; `None` after a run-time index.
    Local(Handle<LocalVariable>, Option<SmallVec<[u32; 2]>>),
    Buffer(Rc<Address>),
    Texture(Handle<GlobalVariable>),
}

/// A pointer into a uniform or storage binding.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Address {
    pub global: Handle<GlobalVariable>,
    /// Bytes from the start of the binding.
    pub offset: Linear,
    /// Whether each index into an array of fixed size, vector or matrix is proved in bounds.
    pub inside: bool,
}

impl Value {
    pub fn number(value: impl Into<i128>) -> Self {
        Self::Integer(Linear::constant(value.into()))
    }

    pub fn part(&self, index: usize) -> Self {
        match self {
            Self::List(parts) => parts.get(index).cloned().unwrap_or(Self::Unknown),
            _ => Self::Unknown,
        }
    }

    /// One component of an operand that may be a vector, or a scalar that stands for all.
    pub fn lane(&self, index: usize) -> Self {
        match self {
            Self::List(_) => self.part(index),
            scalar => scalar.clone(),
        }
    }

    /// A copy in which the part at `path` is `new`.
    pub fn with(&self, path: &[u32], new: Self) -> Self {
        match (path.split_first(), self) {
            (None, _) => new,
            (Some((&index, rest)), Self::List(parts)) if (index as usize) < parts.len() => {
                let mut parts = parts.to_vec();
                parts[index as usize] = parts[index as usize].with(rest, new);
                Self::List(parts.into())
            }
            _ => Self::Unknown,
        }
    }

    pub fn condition(&self) -> Rc<Condition> {
        match self {
            Self::Boolean(condition) => condition.clone(),
            _ => Rc::new(Condition::Unknown),
        }
    }
}

/// The values of a scalar or vector type's components, if they are integers of 32 bits.
pub(super) fn integer_range(ty: &TypeInner) -> Option<Interval> {
    match ty.scalar()? {
        Scalar::U32 => Some(Interval::U32),
        Scalar::I32 => Some(Interval::I32),
        _ => None,
    }
}
