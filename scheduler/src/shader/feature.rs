//! The optional device features that a module needs.

use std::fmt;

use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use serde::{Deserialize, Serialize};

macro_rules! features {
    ($($(#[$doc:meta])* $variant:ident $name:literal $($capability:ident)*;)*) => {
        /// Something that not every device offers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Feature {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Feature {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn capabilities(self) -> Capabilities {
                match self {
                    $(Self::$variant => Capabilities::empty()$(.union(Capabilities::$capability))*,)*
                }
            }
        }

        impl fmt::Display for Feature {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $name,)* })
            }
        }
    };
}

features! {
    /// The `f16` type.
    F16 "shader-f16" SHADER_FLOAT16;
    /// The `f64` type.
    F64 "shader-f64" FLOAT64;
    /// The `i16` and `u16` types.
    Int16 "shader-int16" SHADER_INT16;
    /// The `i64` and `u64` types.
    Int64 "shader-int64" SHADER_INT64;
    /// `pack2x16float` and its relatives.
    PackedF16 "packed-f16" SHADER_FLOAT16_IN_FLOAT32;
    /// Subgroup operations and built-ins.
    Subgroups "subgroups" SUBGROUP;
    /// `subgroupBarrier`.
    SubgroupBarrier "subgroup-barrier" SUBGROUP_BARRIER;
    /// Atomics on 64-bit integers.
    Int64Atomics "shader-int64-atomics" SHADER_INT64_ATOMIC_MIN_MAX SHADER_INT64_ATOMIC_ALL_OPS;
    /// Atomics on `f32`.
    Float32Atomics "shader-float32-atomics" SHADER_FLOAT32_ATOMIC;
    /// Atomics on storage textures.
    TextureAtomics "texture-atomics" TEXTURE_ATOMIC;
    /// `var<immediate>`, anywhere in the module.
    Immediates "immediates" IMMEDIATES;
    /// Two blend sources in a fragment entry point of the module.
    DualSourceBlending "dual-source-blending" DUAL_SOURCE_BLENDING;
    /// Clip distances in a vertex entry point of the module.
    ClipDistances "clip-distances" CLIP_DISTANCES;
    /// The primitive index in a fragment entry point of the module.
    PrimitiveIndex "primitive-index" PRIMITIVE_INDEX;
    /// Sampling 32-bit float textures with a linear sampler.
    Float32Filterable "float32-filterable";
    /// Textures in the formats `r16unorm` to `rgba16snorm`.
    Norm16Textures "texture-format-16bit-norm" STORAGE_TEXTURE_16BIT_NORM_FORMATS;
    /// One of wgpu's native extensions that kernelgraph does not ask devices for, such as ray queries.
    NativeExtension "native-extension";
}

type Invalid = Box<naga::WithSpan<ValidationError>>;

/// The feature that an `enable` directive needs, whether or not the module goes on to use it.
fn enabling(extension: &str) -> Feature {
    match extension {
        "f16" => Feature::F16,
        "wgpu_int16" => Feature::Int16,
        "dual_source_blending" => Feature::DualSourceBlending,
        "clip_distances" => Feature::ClipDistances,
        "primitive_index" => Feature::PrimitiveIndex,
        _ => Feature::NativeExtension,
    }
}

/// Validates a module, and finds the features that it has `enabled` or does not validate without.
pub(super) fn validate(
    module: &naga::Module,
    enabled: &[&str],
) -> Result<(ModuleInfo, Vec<Feature>), Invalid> {
    let with = |capabilities| {
        Validator::new(ValidationFlags::all(), capabilities)
            .validate(module)
            .map_err(Box::new)
    };
    if enabled.is_empty()
        && let Ok(info) = with(Capabilities::default())
    {
        return Ok((info, Vec::new()));
    }
    let info = with(Capabilities::all())?;
    let named = Feature::ALL
        .iter()
        .fold(Capabilities::default(), |all, feature| {
            all | feature.capabilities()
        });
    let needed = |feature: &Feature| match feature {
        _ if enabled.iter().any(|name| enabling(name) == *feature) => true,
        Feature::NativeExtension => with(named).is_err(),
        _ => with(Capabilities::all() - feature.capabilities()).is_err(),
    };
    Ok((info, Feature::ALL.iter().copied().filter(needed).collect()))
}
