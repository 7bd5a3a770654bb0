//! A kernel's bindings as the optimiser sees them: which can share a binding, and which can move.

use std::sync::Arc;

use foldhash::HashMap;
use kernelgraph_ir::{
    Member, Space, TextureClass, Type, VariableDef, analysis::KernelProperties, recipe::BindingRef,
};

use super::model::Argument;
use crate::shader::{BindingDef, KernelCode};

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

/// Equal for declarations that differ only in names, across modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature(usize);

/// Each signature, by its type and attributes.
pub(super) type Signatures = HashMap<(Type, &'static str), Signature>;

/// Variables of one family can share a binding: they have one type, or are arrays whose elements
/// differ by a bitcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TypeFamily {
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
pub(super) struct Variable {
    pub like: BindingRef,
    /// The size of its type.
    pub size: u64,
    pub kind: Kind,
    pub signature: Signature,
    pub family: TypeFamily,
    pub elements: Option<Elements>,
    /// Whether its declaration must allow writing.
    pub written: bool,
    /// Whether it must stay read-only; see [`KernelProperties::barrier_inputs`].
    pub steers: bool,
    pub declared_writable: bool,
}

impl Variable {
    fn new(
        like: BindingRef,
        def: &VariableDef,
        binding: &BindingDef,
        signatures: &mut Signatures,
    ) -> Self {
        let next = Signature(signatures.len());
        let signature = *signatures
            .entry((anonymous(&def.ty), def.attributes))
            .or_insert(next);
        let kind = match (def.space, &def.ty) {
            (Space::Uniform, _) => Kind::Uniform,
            (_, Type::Sampler { .. }) => Kind::Sampler,
            (_, Type::Texture(texture)) if matches!(texture.class, TextureClass::Storage(..)) => {
                Kind::StorageTexture
            }
            (_, Type::Texture(_)) => Kind::Texture,
            _ => Kind::Storage,
        };
        let atomic = def.ty.has_atomic();
        let movable = matches!(def.ty, Type::Array(_)) && !atomic && def.attributes.is_empty();
        let array = def
            .ty
            .runtime_array()
            .filter(|_| movable)
            .map(|(_, array)| array);
        let words = array
            .and_then(|array| array.element.lanes())
            .filter(|lanes| lanes.0.size() == 4);
        Self {
            like,
            size: def.ty.size(),
            kind,
            signature,
            family: words.map_or(TypeFamily::Only(kind, signature), |lanes| {
                TypeFamily::Words(lanes.1)
            }),
            elements: array.map(|array| Elements {
                stride: array.stride,
                size: array.element.size() as u32,
            }),
            written: binding.access.writes() || atomic,
            steers: false,
            declared_writable: def.space == Space::Writable,
        }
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

pub(super) struct Kernel {
    /// Its place among the kernels that recipes name.
    pub index: usize,
    pub code: Arc<KernelCode>,
    /// Those of the kernel as written, which also hold once constants are baked in.
    pub properties: KernelProperties,
    /// In the order of a launch's arguments.
    pub variables: Vec<Variable>,
}

impl Kernel {
    pub fn new(
        index: usize,
        code: &Arc<KernelCode>,
        properties: &KernelProperties,
        signatures: &mut Signatures,
    ) -> Self {
        let variables = code.bindings.iter().enumerate().map(|(binding, def)| {
            let like = BindingRef {
                kernel: index,
                binding,
            };
            let variable =
                Variable::new(like, &code.ir[code.ir.bindings[binding]], def, signatures);
            let steers =
                properties.barrier_inputs.contains(&binding) && !variable.declared_writable;
            Variable { steers, ..variable }
        });
        Self {
            index,
            code: code.clone(),
            properties: properties.clone(),
            variables: variables.collect(),
        }
    }
}

/// The same type, with no names in it.
fn anonymous(ty: &Type) -> Type {
    match ty {
        Type::Array(array) => Type::strided(anonymous(&array.element), array.length, array.stride),
        Type::Struct(of) => {
            let members = of.members.iter().map(|member| Member {
                name: String::new(),
                ty: anonymous(&member.ty),
                offset: member.offset,
            });
            Type::placed_struct("", members.collect(), ty.size() as u32, ty.alignment())
        }
        _ => ty.clone(),
    }
}
