//! The optional device features that a module or a kernel needs.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! features {
    ($($(#[$doc:meta])* $variant:ident $name:literal;)*) => {
        /// Something that not every device offers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Feature {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Feature {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];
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
    F16 "shader-f16";
    /// The `f64` type.
    F64 "shader-f64";
    /// The `i16` and `u16` types.
    Int16 "shader-int16";
    /// The `i64` and `u64` types.
    Int64 "shader-int64";
    /// `pack2x16float` and its relatives.
    PackedF16 "packed-f16";
    /// Subgroup operations and built-ins.
    Subgroups "subgroups";
    /// `subgroupBarrier`.
    SubgroupBarrier "subgroup-barrier";
    /// Atomics on 64-bit integers.
    Int64Atomics "shader-int64-atomics";
    /// Atomics on `f32`.
    Float32Atomics "shader-float32-atomics";
    /// Atomics on storage textures.
    TextureAtomics "texture-atomics";
    /// `var<immediate>`.
    Immediates "immediates";
    /// Two blend sources in a fragment entry point of the module.
    DualSourceBlending "dual-source-blending";
    /// Clip distances in a vertex entry point of the module.
    ClipDistances "clip-distances";
    /// The primitive index in a fragment entry point of the module.
    PrimitiveIndex "primitive-index";
    /// Sampling 32-bit float textures with a linear sampler.
    Float32Filterable "float32-filterable";
    /// Textures in the formats `r16unorm` to `rgba16snorm`.
    Norm16Textures "texture-format-16bit-norm";
    /// One of wgpu's native extensions that kernelgraph does not ask devices for, such as ray queries.
    NativeExtension "native-extension";
}

/// A set of features.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features(u32);

impl Features {
    pub fn insert(&mut self, feature: Feature) {
        self.0 |= 1 << feature as u32;
    }

    pub fn contains(self, feature: Feature) -> bool {
        self.0 & 1 << feature as u32 != 0
    }

    pub fn to_vec(self) -> Vec<Feature> {
        let all = Feature::ALL.iter().copied();
        all.filter(|&feature| self.contains(feature)).collect()
    }

    /// What an `enable` directive asks for, if it names an extension that we know.
    pub fn enabled_by(extension: &str) -> Option<Self> {
        let feature = match extension {
            // wgpu has subgroups with no directive, so a module needs them only if it uses them.
            "subgroups" => return Some(Self::default()),
            "f16" => Feature::F16,
            "wgpu_int16" => Feature::Int16,
            "dual_source_blending" => Feature::DualSourceBlending,
            "clip_distances" => Feature::ClipDistances,
            "primitive_index" => Feature::PrimitiveIndex,
            _ if extension.starts_with("wgpu_") || extension == "draw_index" => {
                Feature::NativeExtension
            }
            _ => return None,
        };
        Some(Self(1 << feature as u32))
    }
}

impl std::ops::BitOrAssign for Features {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
