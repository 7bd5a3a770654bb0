//! What the analysis knows of one value.

use std::rc::Rc;

use super::condition::Condition;
use super::linear::{Interval, Linear};
use super::path::{Path, Unknowns};
use crate::{Constant, Scalar, Type};

/// Structs with more members than this, counting nested ones, are not followed.
const MOST_MEMBERS: u64 = 512;

/// A value, in terms of the invocation ids and other unknowns.
#[derive(Clone, Debug)]
pub(super) enum Symbolic {
    Unknown,
    /// A `u32` or an `i32`.
    Integer(Linear),
    Boolean(Rc<Condition>),
    /// The components of a vector, or the members of a struct.
    List(Rc<[Self]>),
}

/// The values of a scalar type, if it is an integer of 32 bits.
pub(super) fn integer_range(scalar: Scalar) -> Option<Interval> {
    match scalar {
        Scalar::U32 => Some(Interval::U32),
        Scalar::I32 => Some(Interval::I32),
        _ => None,
    }
}

/// Whether anything can be known of a value of this type.
pub(super) fn is_followed(ty: &Type) -> bool {
    match *ty {
        Type::Scalar(scalar) | Type::Vector(scalar, _) => {
            matches!(scalar, Scalar::U32 | Scalar::I32 | Scalar::Bool)
        }
        Type::Struct(_) => ty.contents().members <= MOST_MEMBERS,
        _ => false,
    }
}

impl Symbolic {
    pub fn number(value: impl Into<i128>) -> Self {
        Self::Integer(Linear::constant(value.into()))
    }

    pub fn constant(constant: &Constant) -> Self {
        match constant.ty() {
            ty if !is_followed(ty) => Self::Unknown,
            &Type::BOOL => Self::Boolean(Rc::new(Condition::Known(!constant.is_zero()))),
            Type::Scalar(scalar) => Self::number(scalar.integer(constant.component(0))),
            ty => {
                let parts = (0..ty.part_count().unwrap_or(0)).map(|at| constant.part(at));
                Self::List(parts.map(|part| Self::constant(&part)).collect())
            }
        }
    }

    /// Makes a value from its integers, given the range of each one's type and its byte offset.
    pub fn build(
        ty: &Type,
        offset: u64,
        integer: &mut impl FnMut(Interval, u64) -> Linear,
    ) -> Self {
        match *ty {
            _ if !is_followed(ty) => Self::Unknown,
            Type::Scalar(scalar) => match integer_range(scalar) {
                Some(range) => Self::Integer(integer(range, offset)),
                None => Self::Boolean(Condition::unknown()),
            },
            _ => {
                let part = |(ty, at)| Self::build(&ty, offset + at, integer);
                Self::List(ty.parts().map(part).collect())
            }
        }
    }

    pub fn part(&self, index: usize) -> &Self {
        match self {
            Self::List(parts) => parts.get(index).unwrap_or(&Self::Unknown),
            _ => &Self::Unknown,
        }
    }

    /// One component of an operand that may be a vector, or a scalar that stands for all.
    pub fn lane(&self, index: usize) -> &Self {
        match self {
            Self::List(_) => self.part(index),
            scalar => scalar,
        }
    }

    /// A copy in which the part at `indices` is `new`. An index that is not known may have changed any part.
    pub fn with(&self, indices: &[Option<usize>], new: Self) -> Self {
        match (indices, self) {
            ([], _) => new,
            (&[Some(index), ref rest @ ..], Self::List(parts)) if index < parts.len() => {
                let mut parts = parts.to_vec();
                parts[index] = parts[index].with(rest, new);
                Self::List(parts.into())
            }
            _ => Self::Unknown,
        }
    }

    pub fn condition(&self) -> Rc<Condition> {
        match self {
            Self::Boolean(condition) => condition.clone(),
            _ => Condition::unknown(),
        }
    }
}

impl Unknowns {
    /// Any value of a type. Each integer is an unknown of its own, so that guards can say something about it.
    pub fn anything(&mut self, ty: &Type) -> Symbolic {
        Symbolic::build(ty, 0, &mut |range, _| self.opaque(range))
    }

    /// A value that is `a` on one path and `b` on the other. `test` is the condition that chose `a`, if one did.
    pub fn either(
        &mut self,
        [a, b]: [&Symbolic; 2],
        paths: [&Path; 2],
        test: Option<&Rc<Condition>>,
    ) -> Symbolic {
        use Symbolic::{Boolean, Integer, List};
        match (a, b, test) {
            (Integer(x), Integer(y), _) if x == y => a.clone(),
            (Integer(x), Integer(y), _) => {
                Integer(self.opaque(self.range(x, paths[0]).hull(self.range(y, paths[1]))))
            }
            (Boolean(x), Boolean(y), _) if x == y => a.clone(),
            (Boolean(x), Boolean(y), Some(test)) => Boolean(Condition::choice(test, x, y)),
            (List(xs), List(ys), _) => {
                let pairs = xs.iter().zip(ys.iter());
                List(
                    pairs
                        .map(|(x, y)| self.either([x, y], paths, test))
                        .collect(),
                )
            }
            _ => Symbolic::Unknown,
        }
    }
}
