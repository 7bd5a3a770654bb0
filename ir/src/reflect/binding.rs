//! The bindings that a kernel uses, and how it uses them.

use std::fmt;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    Expression, Format, Kernel, Scalar, Space, Statement, StorageAccess, TextureClass, TextureType,
    Type, VariableDef, ViewDimension, walk,
};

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

impl Format {
    /// The type of what a kernel loads from a texture of this format.
    pub fn sample_type(self) -> SampleType {
        sample_type(self.channel().scalar())
    }
}

fn sample_type(scalar: Scalar) -> SampleType {
    match scalar {
        Scalar::I32 => SampleType::Signed,
        Scalar::U32 => SampleType::Unsigned,
        _ => SampleType::Float,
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

/// A binding that a kernel uses.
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
    /// What the kernel does with it.
    pub access: Access,
    /// A buffer's type.
    pub layout: Option<Type>,
    /// Whether the kernel asks for its size.
    pub measured: bool,
    /// The indices of the samplers that a texture is sampled with.
    pub samplers: Vec<usize>,
}

/// What some code does with a variable.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Uses {
    pub reads: bool,
    pub writes: bool,
    pub measures: bool,
}

impl Uses {
    pub const READ: Self = Self::new(true, false, false);
    pub const WRITE: Self = Self::new(false, true, false);
    pub const UPDATE: Self = Self::new(true, true, false);
    pub const MEASURE: Self = Self::new(false, false, true);

    const fn new(reads: bool, writes: bool, measures: bool) -> Self {
        Self {
            reads,
            writes,
            measures,
        }
    }
}

impl std::ops::BitOrAssign for Uses {
    fn bitor_assign(&mut self, other: Self) {
        self.reads |= other.reads;
        self.writes |= other.writes;
        self.measures |= other.measures;
    }
}

/// The bindings of a kernel in the IR, in the slots that it is printed with.
pub fn describe_bindings(kernel: &Kernel) -> Vec<BindingDef> {
    let mut uses = vec![Uses::default(); kernel.variables.len()];
    let mut samples = Vec::new();
    let positions: HashMap<_, _> = kernel.bindings.iter().copied().zip(0..).collect();
    let position = |variable| positions.get(&variable).copied();
    walk(&kernel.body, &mut |statement| match *statement {
        Statement::Store(ref place, ..) => uses[place.variable.index()] |= Uses::WRITE,
        Statement::Let(value) => {
            let expression = &kernel[value].expression;
            for variable in expression.variables() {
                uses[variable.index()] |= match expression {
                    Expression::Atomic(..) => Uses::UPDATE,
                    Expression::Size(..) => Uses::MEASURE,
                    _ => Uses::READ,
                };
            }
            if let Expression::Sample(sample) = expression {
                samples.extend(position(sample.texture).zip(position(sample.sampler)));
            }
        }
        _ => {}
    });
    let numbered = kernel.bindings.iter().zip(0..);
    describe(
        numbered.map(|(&one, number)| (&kernel[one], [0, number], uses[one.index()])),
        samples,
    )
}

/// Describes variables, each with its slot and uses. `samples` has the indices of each texture and its sampler.
pub(crate) fn describe<'a>(
    variables: impl Iterator<Item = (&'a VariableDef, [u32; 2], Uses)>,
    mut samples: Vec<(usize, usize)>,
) -> Vec<BindingDef> {
    let describe = |(def, [group, binding], uses): (&VariableDef, [u32; 2], Uses)| BindingDef {
        name: def.name.to_string(),
        group,
        binding,
        ty: binding_type(def),
        access: Access::new(uses.reads, uses.writes),
        layout: def.space.is_buffer().then(|| def.ty.clone()),
        measured: uses.measures,
        samplers: Vec::new(),
    };
    let mut bindings: Vec<_> = variables.map(describe).collect();
    samples.sort_unstable();
    samples.dedup();
    for (texture, sampler) in samples {
        bindings[texture].samplers.push(sampler);
    }
    let holds_integers = |&index: &usize| match bindings[index].ty {
        BindingType::Texture { sample, .. } => sample != SampleType::Float,
        _ => false,
    };
    let integers: Vec<_> = (0..bindings.len()).filter(holds_integers).collect();
    stop_filtering(&mut bindings, &integers);
    bindings
}

/// Makes the samplers of some textures non-filtering, which WebGPU demands of those that it cannot filter.
pub fn stop_filtering(bindings: &mut [BindingDef], textures: &[usize]) {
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

fn binding_type(def: &VariableDef) -> BindingType {
    match def.ty {
        Type::Texture(texture) => texture_type(texture),
        Type::Sampler { comparison: false } => BindingType::Sampler { filtering: true },
        Type::Sampler { comparison: true } => BindingType::Unsupported("a comparison sampler"),
        _ => BindingType::Buffer {
            space: match def.space {
                Space::Writable => BufferSpace::Writable,
                Space::ReadOnly => BufferSpace::ReadOnly,
                _ => BufferSpace::Uniform,
            },
            least_size: def.ty.size(),
        },
    }
}

fn texture_type(TextureType { dimension, class }: TextureType) -> BindingType {
    BindingType::Unsupported(match (dimension, class) {
        (ViewDimension::D1, _) => "a 1D texture",
        (ViewDimension::Cube | ViewDimension::CubeArray, _) => "a cube texture",
        (_, TextureClass::Storage(_, StorageAccess::Atomic)) => "an atomic texture",
        (_, TextureClass::Multisampled(_)) => "a multisampled texture",
        (_, TextureClass::Depth { .. }) => "a depth texture",
        (_, TextureClass::External) => "an external texture",
        (_, TextureClass::Sampled(scalar)) => {
            return BindingType::Texture {
                dimension,
                sample: sample_type(scalar),
                filtered: false,
            };
        }
        (_, TextureClass::Storage(format, access)) => {
            let reads = access != StorageAccess::Write;
            return BindingType::StorageTexture {
                dimension,
                format,
                declared: Access::new(reads, access != StorageAccess::Read),
            };
        }
    })
}
