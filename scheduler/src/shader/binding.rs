//! The bindings that an entry point uses, and how it uses them.

use std::fmt;

pub use kernelgraph_ir::ViewDimension;
use naga::{
    AddressSpace, GlobalVariable, Handle, ImageClass, ImageDimension, Module, ResourceBinding,
    ScalarKind, StorageAccess, TypeInner,
    valid::{FunctionInfo, GlobalUse},
};
use serde::{Deserialize, Serialize};

use super::{TypeLayout, glsl};
use crate::Format;

/// What a kernel does with a binding, whatever the declaration allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// It only reads.
    Read,
    /// It only writes.
    Write,
    /// It does both.
    ReadWrite,
}

impl Access {
    /// Whether the old contents matter.
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    /// Whether the contents may change.
    pub fn writes(self) -> bool {
        self != Self::Read
    }

    fn new(reads: bool, writes: bool) -> Self {
        match (reads, writes) {
            (true, true) => Self::ReadWrite,
            (false, true) => Self::Write,
            (_, false) => Self::Read,
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::ReadWrite => "read_write",
        })
    }
}

/// The address space that a buffer is declared in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BufferSpace {
    /// `var<uniform>`.
    Uniform,
    /// `var<storage, read>`.
    ReadOnly,
    /// `var<storage, read_write>`.
    Writable,
}

/// The type of what a texture load gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SampleType {
    /// `f32`.
    Float,
    /// `i32`.
    Signed,
    /// `u32`.
    Unsigned,
}

impl SampleType {
    pub(crate) fn of(format: Format) -> Self {
        match format.channel() {
            kernelgraph_ir::Channel::Sint => Self::Signed,
            kernelgraph_ir::Channel::Uint => Self::Unsigned,
            _ => Self::Float,
        }
    }
}

/// What a binding must be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BindingType {
    /// A buffer range or a value.
    Buffer {
        /// Its address space.
        space: BufferSpace,
        /// The fewest bytes that it can be given.
        least_size: u64,
    },
    /// A texture that is loaded from or sampled.
    Texture {
        /// Its shape.
        dimension: ViewDimension,
        /// What its texels read as.
        sample: SampleType,
        /// Whether the kernel uses it with a sampler that may blend texels.
        filtered: bool,
    },
    /// One mip level of a storage texture.
    StorageTexture {
        /// Its shape.
        dimension: ViewDimension,
        /// Its format.
        format: Format,
        /// The access that the declaration allows.
        declared: Access,
    },
    /// A sampler.
    Sampler {
        /// Whether it may blend texels. It may not if any texture that it samples cannot be filtered.
        filtering: bool,
    },
    /// A type that no resource can stand for, described in words.
    Unsupported(&'static str),
}

impl BindingType {
    /// Whether WebGPU counts the binding as writable, whatever the kernel does with it.
    pub fn is_writable(self) -> bool {
        match self {
            Self::Buffer { space, .. } => space == BufferSpace::Writable,
            Self::StorageTexture { declared, .. } => declared.writes(),
            _ => false,
        }
    }
}

/// A binding that an entry point uses.
#[derive(Clone, Debug)]
pub struct BindingDef {
    /// The variable's name.
    pub name: String,
    /// Its `@group`.
    pub group: u32,
    /// Its `@binding`.
    pub binding: u32,
    /// What it must be given.
    pub ty: BindingType,
    /// What the entry point does with it.
    pub access: Access,
    /// The layout of a buffer's type.
    pub layout: Option<TypeLayout>,
    /// Whether the kernel asks for its size.
    pub(crate) measured: bool,
    /// Whether OpenGL lays it out as WGSL does.
    pub(crate) suits_glsl: bool,
    /// The indices of the samplers that a texture is sampled with.
    pub(crate) samplers: Vec<usize>,
}

/// The bindings that `entry` uses, through every function that it calls, in slot order.
pub(super) fn used_bindings(module: &Module, entry: &FunctionInfo) -> Vec<BindingDef> {
    let variables = module.global_variables.iter();
    let mut used: Vec<_> = variables
        .filter(|&(handle, _)| !entry[handle].is_empty())
        .filter_map(|(handle, variable)| Some((variable.binding?, handle)))
        .collect();
    used.sort_unstable();
    let index_of = |handle| used.iter().position(|other| other.1 == handle);
    let describe = |&(slot, handle): &(ResourceBinding, Handle<GlobalVariable>)| {
        let (variable, usage) = (&module.global_variables[handle], entry[handle]);
        let layout = TypeLayout::of(module, variable.ty);
        let pairs = entry.sampling_set.iter();
        BindingDef {
            name: variable.name.clone().unwrap_or_default(),
            group: slot.group,
            binding: slot.binding,
            ty: binding_type(module, variable, layout.as_ref()),
            access: Access::new(
                usage.intersects(GlobalUse::READ | GlobalUse::ATOMIC),
                usage.intersects(GlobalUse::WRITE | GlobalUse::ATOMIC),
            ),
            layout,
            measured: usage.contains(GlobalUse::QUERY),
            suits_glsl: glsl::lays_out_alike(module, variable),
            samplers: pairs
                .filter(|pair| pair.image == handle)
                .filter_map(|pair| index_of(pair.sampler))
                .collect(),
        }
    };
    let mut bindings: Vec<_> = used.iter().map(describe).collect();
    let holds_integers = |&index: &usize| match bindings[index].ty {
        BindingType::Texture { sample, .. } => sample != SampleType::Float,
        _ => false,
    };
    let integers: Vec<_> = (0..bindings.len()).filter(holds_integers).collect();
    stop_filtering(&mut bindings, &integers);
    bindings
}

/// Makes the samplers of some textures non-filtering, which WebGPU demands of those that it cannot filter.
pub(super) fn stop_filtering(bindings: &mut [BindingDef], textures: &[usize]) {
    for &texture in textures {
        for sampler in bindings[texture].samplers.clone() {
            if let BindingType::Sampler { filtering } = &mut bindings[sampler].ty {
                *filtering = false;
            }
        }
    }
    for index in 0..bindings.len() {
        let filters =
            |&sampler: &usize| bindings[sampler].ty == BindingType::Sampler { filtering: true };
        let any = bindings[index].samplers.iter().any(filters);
        if let BindingType::Texture { filtered, .. } = &mut bindings[index].ty {
            *filtered = any;
        }
    }
}

fn binding_type(
    module: &Module,
    variable: &GlobalVariable,
    layout: Option<&TypeLayout>,
) -> BindingType {
    if let Some(layout) = layout {
        let space = match variable.space {
            AddressSpace::Storage { access } if access.contains(StorageAccess::STORE) => {
                BufferSpace::Writable
            }
            AddressSpace::Storage { .. } => BufferSpace::ReadOnly,
            _ => BufferSpace::Uniform,
        };
        return BindingType::Buffer {
            space,
            least_size: layout.least_size(),
        };
    }
    match module.types[variable.ty].inner {
        TypeInner::Image {
            dim,
            arrayed,
            class,
        } => {
            let dimension = match (dim, arrayed) {
                (ImageDimension::D2, false) => ViewDimension::D2,
                (ImageDimension::D2, true) => ViewDimension::D2Array,
                (ImageDimension::D3, _) => ViewDimension::D3,
                (ImageDimension::D1, _) => return BindingType::Unsupported("a 1D texture"),
                (ImageDimension::Cube, _) => return BindingType::Unsupported("a cube texture"),
            };
            texture_type(dimension, class)
        }
        TypeInner::Sampler { comparison: false } => BindingType::Sampler { filtering: true },
        TypeInner::Sampler { comparison: true } => BindingType::Unsupported("a comparison sampler"),
        TypeInner::BindingArray { .. } => BindingType::Unsupported("a binding array"),
        _ => BindingType::Unsupported("an acceleration structure"),
    }
}

fn texture_type(dimension: ViewDimension, class: ImageClass) -> BindingType {
    match class {
        ImageClass::Sampled { kind, multi: false } => {
            let sample = match kind {
                ScalarKind::Sint => SampleType::Signed,
                ScalarKind::Uint => SampleType::Unsigned,
                _ => SampleType::Float,
            };
            BindingType::Texture {
                dimension,
                sample,
                filtered: false,
            }
        }
        ImageClass::Storage { access, .. } if access.contains(StorageAccess::ATOMIC) => {
            BindingType::Unsupported("an atomic texture")
        }
        ImageClass::Storage { format, access } => match storage_format(format) {
            Some(format) => BindingType::StorageTexture {
                dimension,
                format,
                declared: Access::new(
                    access.contains(StorageAccess::LOAD),
                    access.contains(StorageAccess::STORE),
                ),
            },
            None => {
                BindingType::Unsupported("a storage texture in a format that kernelgraph lacks")
            }
        },
        ImageClass::Sampled { .. } => BindingType::Unsupported("a multisampled texture"),
        ImageClass::Depth { .. } => BindingType::Unsupported("a depth texture"),
        ImageClass::External => BindingType::Unsupported("an external texture"),
    }
}

fn storage_format(format: naga::StorageFormat) -> Option<Format> {
    format!("{format:?}").to_lowercase().parse().ok()
}
