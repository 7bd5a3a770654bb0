//! A kernel's bindings as the optimiser sees them: which can share a binding, and which can move.

use foldhash::HashMap;
use naga::valid::GlobalUse;
use naga::{AddressSpace, ArraySize, GlobalVariable, Handle, Module, Type, TypeInner};

use super::model::Argument;
use crate::analysis::{Entry, Traits};
use crate::codegen::{Like, type_signature};
use crate::shader::KernelDef;

/// The kinds of binding that devices count apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Storage,
    Uniform,
    Texture,
    StorageTexture,
    Sampler,
}

impl Kind {
    pub const COUNT: usize = 5;
}

/// Equal for equal types, across modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature(usize);

/// Variables of one family can share a binding: they have one type, or are arrays whose elements
/// differ by a bitcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Words(u8),
    Only(Kind, Signature),
}

/// The elements of a storage array that can be moved to a window or a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Elements {
    pub stride: u32,
    pub size: u32,
}

/// A variable with a binding, as one kernel uses it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variable<'a> {
    pub like: Like<'a>,
    pub kind: Kind,
    pub signature: Signature,
    pub family: Family,
    pub elements: Option<Elements>,
    /// Whether its declaration must allow writing.
    pub written: bool,
    /// Whether it must stay read-only; see [`Traits::steering`].
    pub steers: bool,
}

impl Variable<'_> {
    pub fn is_declared_writable(&self) -> bool {
        is_declared_writable(self.like.entry.module.global_variables[self.like.global].space)
    }

    /// The length of `argument` as an array that can move, if it is one.
    pub fn length(&self, argument: Argument) -> Option<u32> {
        let Argument::Buffer { size, .. } = argument else {
            return None;
        };
        u32::try_from(size / u64::from(self.elements?.stride))
            .ok()
            .filter(|&length| length > 0)
    }

    /// Whether `argument` can be reached through a binding of all of its resource, or of a pack.
    pub fn fits_window(&self, argument: Argument) -> bool {
        let aligned = |start: u64| {
            self.elements
                .is_some_and(|elements| start.is_multiple_of(elements.stride.into()))
        };
        self.length(argument).is_some()
            && matches!(argument, Argument::Buffer { start, .. } if aligned(start))
    }
}

pub(super) struct Kernel<'a> {
    pub entry: Entry<'a>,
    pub traits: &'a Traits,
    /// In the order of a launch's arguments.
    pub variables: Vec<Variable<'a>>,
}

impl<'a> Kernel<'a> {
    pub fn new(def: &'a KernelDef, signatures: &mut HashMap<String, Signature>) -> Self {
        let (entry, traits) = (def.entry(), &def.prepared().traits);
        let variables = def.prepared().globals.iter().map(|&global| {
            let GlobalVariable { space, ty, .. } = entry.module.global_variables[global];
            let next = Signature(signatures.len());
            let signature = *signatures
                .entry(type_signature(entry.module, ty))
                .or_insert(next);
            let kind = match (space, &entry.module.types[ty].inner) {
                (AddressSpace::Uniform, _) => Kind::Uniform,
                (_, TypeInner::Sampler { .. }) => Kind::Sampler,
                (
                    _,
                    TypeInner::Image {
                        class: naga::ImageClass::Storage { .. },
                        ..
                    },
                ) => Kind::StorageTexture,
                (_, TypeInner::Image { .. }) => Kind::Texture,
                _ => Kind::Storage,
            };
            let atomic = has_atomic(entry.module, ty);
            let array = if atomic {
                None
            } else {
                array_of(entry.module, ty)
            };
            let stored = entry.info.get_entry_point(entry.index)[global]
                .intersects(GlobalUse::WRITE | GlobalUse::ATOMIC);
            Variable {
                like: Like { entry, global },
                kind,
                signature,
                family: array
                    .and_then(|array| array.1)
                    .map_or(Family::Only(kind, signature), Family::Words),
                elements: array.map(|array| array.0),
                written: stored || atomic,
                steers: traits.steering.contains(&global) && !is_declared_writable(space),
            }
        });
        Self {
            entry,
            variables: variables.collect(),
            traits,
        }
    }
}

fn is_declared_writable(space: AddressSpace) -> bool {
    space.access().contains(naga::StorageAccess::STORE)
}

fn has_atomic(module: &Module, ty: Handle<Type>) -> bool {
    match &module.types[ty].inner {
        TypeInner::Atomic(_) => true,
        TypeInner::Array { base, .. } => has_atomic(module, *base),
        TypeInner::Struct { members, .. } => {
            members.iter().any(|member| has_atomic(module, member.ty))
        }
        _ => false,
    }
}

/// A run-time-sized array's elements, and how many 32-bit numbers each is, if it is only that.
fn array_of(module: &Module, ty: Handle<Type>) -> Option<(Elements, Option<u8>)> {
    let TypeInner::Array {
        base,
        stride,
        size: ArraySize::Dynamic,
    } = module.types[ty].inner
    else {
        return None;
    };
    let element = &module.types[base].inner;
    let words = element
        .vector_size_and_scalar()
        .filter(|shape| shape.1.width == 4);
    let elements = Elements {
        stride,
        size: element.size(module.to_ctx()),
    };
    Some((elements, words.map(|shape| shape.0.map_or(1, u8::from))))
}
