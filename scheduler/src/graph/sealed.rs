//! Keeps other crates from implementing this one's traits, so that those can change.

use crate::{Buffer, BufferRange, Count, Kernel, Mips, Parameter, Region, Resource, Texture};

/// A handle, a name, or a collection of them.
pub trait Sealed {}

macro_rules! plain {
    ($($name:ty),*) => {$(impl Sealed for $name {})*};
}
plain!(
    (),
    str,
    Count,
    Kernel,
    Mips,
    Parameter,
    Region,
    Resource,
    Texture
);

impl<T> Sealed for Buffer<T> {}
impl<T> Sealed for BufferRange<T> {}
impl<S: Sealed + ?Sized> Sealed for &S {}
impl<S: Sealed> Sealed for [S] {}
impl<S: Sealed, const N: usize> Sealed for [S; N] {}
impl<S: Sealed> Sealed for Vec<S> {}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Sealed, $($rest: Sealed),*> Sealed for ($first, $($rest),*) {}
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);
