//! Values that are known before a kernel runs.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use crate::{Scalar, Type};

/// A value of any constructible type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    ty: Type,
    /// The bits of each number in order. It is `None` if all are zeros, which a large array mostly is.
    bits: Option<Arc<[u64]>>,
}

impl Constant {
    /// A value from the bits of each number in it.
    pub fn new(ty: Type, bits: &[u64]) -> Self {
        debug_assert_eq!(bits.len() as u64, ty.components());
        let bits = bits.iter().any(|&one| one != 0).then(|| bits.into());
        Self { ty, bits }
    }

    /// The zero value of a type.
    pub fn zero(ty: Type) -> Self {
        Self { ty, bits: None }
    }

    /// A scalar or vector with these bits in each component.
    pub fn splat(ty: &Type, bits: u64) -> Self {
        Self::new(ty.clone(), &[bits; 4][..ty.components() as usize])
    }

    /// A value read from bytes in its type's layout.
    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Self {
        let mut bits = Vec::new();
        ty.for_each_scalar(0, &mut |scalar, at| {
            bits.push(scalar.read(&bytes[at as usize..]))
        });
        Self::new(ty, &bits)
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether every bit is zero.
    pub fn is_zero(&self) -> bool {
        self.bits.is_none()
    }

    /// The bits of the number at `index`, counting through all its parts.
    pub fn component(&self, index: usize) -> u64 {
        self.bits.as_ref().map_or(0, |bits| bits[index])
    }

    /// The bits of each number in it.
    pub fn components(&self) -> impl Iterator<Item = u64> {
        (0..self.ty.components() as usize).map(|index| self.component(index))
    }

    /// The value of an integer or boolean scalar, or of a vector whose components are all the same.
    pub fn as_integer(&self) -> Option<i128> {
        let (scalar, _) = self.ty.lanes().filter(|lanes| !lanes.0.is_float())?;
        let first = self.component(0);
        self.components()
            .all(|bits| bits == first)
            .then(|| scalar.integer(first))
    }

    /// The component, column, element or member at `index`, which must exist.
    #[must_use]
    pub fn part(&self, index: u32) -> Self {
        let (ty, _) = self.ty.part(index).expect("a part of a composite");
        let Some(bits) = &self.bits else {
            return Self::zero(ty);
        };
        let (first, count) = (self.ty.first_component(index), ty.components());
        Self::new(ty, &bits[first as usize..][..count as usize])
    }
}

impl From<u32> for Constant {
    fn from(value: u32) -> Self {
        Self::splat(&Type::U32, value.into())
    }
}

impl From<bool> for Constant {
    fn from(value: bool) -> Self {
        Self::splat(&Type::BOOL, value.into())
    }
}

impl From<[u32; 3]> for Constant {
    fn from(axes: [u32; 3]) -> Self {
        Self::new(Type::Vector(Scalar::U32, 3), &axes.map(u64::from))
    }
}

/// A table is hashed at each use, so only its start counts.
impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty.hash(state);
        self.components()
            .take(16)
            .for_each(|bits| state.write_u64(bits));
    }
}

/// The first words that are bound to a binding. Each is `None` if it may differ between launches or runs.
pub type KnownWords = Vec<Option<u32>>;
