//! The ways to name what a run is asked for.

use super::{Buffer, Resource, Texture};
use crate::graph::sealed::Sealed;

/// What a run is asked for: one resource, or an array, slice, tuple or `Vec` of them.
pub trait Outputs: Sealed {
    /// Appends the resources to `list`.
    #[doc(hidden)]
    fn append_to(&self, list: &mut Vec<Resource>);
}

macro_rules! single_output {
    ($($(<$generic:ident>)? $handle:ident),*) => {$(
        impl$(<$generic>)? Outputs for $handle$(<$generic>)? {
            fn append_to(&self, list: &mut Vec<Resource>) {
                list.push((*self).into());
            }
        }
    )*};
}
single_output!(Resource, Texture, <T> Buffer);

impl<O: Outputs> Outputs for [O] {
    fn append_to(&self, list: &mut Vec<Resource>) {
        self.iter().for_each(|output| output.append_to(list));
    }
}

impl<O: Outputs, const N: usize> Outputs for [O; N] {
    fn append_to(&self, list: &mut Vec<Resource>) {
        self[..].append_to(list);
    }
}

impl<O: Outputs> Outputs for Vec<O> {
    fn append_to(&self, list: &mut Vec<Resource>) {
        self[..].append_to(list);
    }
}

impl<O: Outputs + ?Sized> Outputs for &O {
    fn append_to(&self, list: &mut Vec<Resource>) {
        (**self).append_to(list);
    }
}

/// No outputs: only nodes marked `keep` run.
impl Outputs for () {
    fn append_to(&self, _: &mut Vec<Resource>) {}
}

macro_rules! tuple_outputs {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Outputs, $($rest: Outputs),*> Outputs for ($first, $($rest),*) {
            #[allow(non_snake_case)]
            fn append_to(&self, list: &mut Vec<Resource>) {
                let ($first, $($rest),*) = self;
                $first.append_to(list);
                $($rest.append_to(list);)*
            }
        }
        tuple_outputs!($($rest)*);
    };
}
tuple_outputs!(A B C D E F G H);
