//! Texture shapes, formats and samplers.

use std::{fmt, ops::Range, str::FromStr};

use crate::{
    Error, Result, ensure,
    error::unknown_name,
    shader::{SampleType, ViewDimension},
};

macro_rules! formats {
    ($($variant:ident $name:literal $channels:literal x $size:literal $sample:ident $($storage:ident)?,)*) => {
        /// A texel format, under its WebGPU name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Format {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The format's name in WebGPU and WGSL.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The number of channels in a texel.
            pub fn channels(self) -> u32 {
                match self { $(Self::$variant => $channels,)* }
            }

            /// The bytes in one channel.
            pub fn channel_size(self) -> u32 {
                match self { $(Self::$variant => $size,)* }
            }

            #[doc(hidden)]
            pub fn sample_type(self) -> SampleType {
                match self { $(Self::$variant => SampleType::$sample,)* }
            }

            pub(crate) fn from_storage(format: naga::StorageFormat) -> Option<Self> {
                match format {
                    $($(naga::StorageFormat::$storage => Some(Self::$variant),)?)*
                    _ => None,
                }
            }
        }
    };
}

formats! {
    R8Unorm "r8unorm" 1 x 1 Float R8Unorm,
    R8Uint "r8uint" 1 x 1 Unsigned R8Uint,
    Rg8Unorm "rg8unorm" 2 x 1 Float Rg8Unorm,
    Rgba8Unorm "rgba8unorm" 4 x 1 Float Rgba8Unorm,
    Rgba8UnormSrgb "rgba8unorm-srgb" 4 x 1 Float,
    Rgba8Snorm "rgba8snorm" 4 x 1 Float Rgba8Snorm,
    Rgba8Uint "rgba8uint" 4 x 1 Unsigned Rgba8Uint,
    Rgba8Sint "rgba8sint" 4 x 1 Signed Rgba8Sint,
    Bgra8Unorm "bgra8unorm" 4 x 1 Float Bgra8Unorm,
    R16Float "r16float" 1 x 2 Float R16Float,
    Rg16Float "rg16float" 2 x 2 Float Rg16Float,
    Rgba16Float "rgba16float" 4 x 2 Float Rgba16Float,
    Rgba16Uint "rgba16uint" 4 x 2 Unsigned Rgba16Uint,
    Rgba16Sint "rgba16sint" 4 x 2 Signed Rgba16Sint,
    R32Float "r32float" 1 x 4 Float R32Float,
    R32Uint "r32uint" 1 x 4 Unsigned R32Uint,
    R32Sint "r32sint" 1 x 4 Signed R32Sint,
    Rg32Float "rg32float" 2 x 4 Float Rg32Float,
    Rg32Uint "rg32uint" 2 x 4 Unsigned Rg32Uint,
    Rg32Sint "rg32sint" 2 x 4 Signed Rg32Sint,
    Rgba32Float "rgba32float" 4 x 4 Float Rgba32Float,
    Rgba32Uint "rgba32uint" 4 x 4 Unsigned Rgba32Uint,
    Rgba32Sint "rgba32sint" 4 x 4 Signed Rgba32Sint,
}

impl Format {
    /// The bytes in one texel.
    pub fn texel_size(self) -> u32 {
        self.channels() * self.channel_size()
    }

    /// WebGPU copies between formats that differ only in sRGB. Kernels have no other way to write one.
    pub(super) fn without_srgb(self) -> Self {
        match self {
            Self::Rgba8UnormSrgb => Self::Rgba8Unorm,
            other => other,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL
            .iter()
            .copied()
            .find(|format| format.name() == name);
        found.ok_or_else(|| {
            unknown_name(
                "texture format",
                name,
                Self::ALL.iter().map(|format| format.name()),
            )
        })
    }
}

/// A texture's size, format and number of mip levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TextureShape {
    /// Width, height, and depth or layers.
    pub size: [u32; 3],
    /// The texel format.
    pub format: Format,
    /// The number of mip levels.
    pub mip_levels: u32,
    #[doc(hidden)]
    pub dimension: ViewDimension,
}

impl TextureShape {
    /// One image.
    pub fn d2(width: u32, height: u32, format: Format) -> Self {
        Self {
            size: [width, height, 1],
            format,
            mip_levels: 1,
            dimension: ViewDimension::D2,
        }
    }

    /// Layers of images.
    pub fn d2_array(width: u32, height: u32, layers: u32, format: Format) -> Self {
        Self {
            size: [width, height, layers],
            format,
            mip_levels: 1,
            dimension: ViewDimension::D2Array,
        }
    }

    /// A volume.
    pub fn d3(width: u32, height: u32, depth: u32, format: Format) -> Self {
        Self {
            size: [width, height, depth],
            format,
            mip_levels: 1,
            dimension: ViewDimension::D3,
        }
    }

    /// The same shape with this many mip levels.
    #[must_use]
    pub fn mips(self, mip_levels: u32) -> Self {
        Self { mip_levels, ..self }
    }

    /// The size of one mip level.
    pub fn mip_size(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self
            .size
            .map(|size| size.checked_shr(level).unwrap_or(0).max(1));
        [
            width,
            height,
            if self.dimension == ViewDimension::D3 {
                depth
            } else {
                self.size[2]
            },
        ]
    }

    /// The bytes in one row of a mip level, and its number of rows over all layers.
    #[doc(hidden)]
    pub fn rows(&self, level: u32) -> (u64, u64) {
        let [width, height, depth] = self.mip_size(level).map(u64::from);
        (width * u64::from(self.format.texel_size()), height * depth)
    }

    /// The bytes in some mip levels, with no padding.
    #[doc(hidden)]
    pub fn bytes(&self, levels: Range<u64>) -> u64 {
        let level = |level: u64| self.rows(level as u32);
        levels.map(level).fold(0, |sum, (row, rows)| {
            row.saturating_mul(rows).saturating_add(sum)
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let [width, height, depth] = self.size;
        ensure!(
            !self.size.contains(&0),
            Binding,
            "its size is {width} × {height} × {depth}, and no side can be 0"
        );
        let longest = width
            .max(height)
            .max(if self.dimension == ViewDimension::D3 {
                depth
            } else {
                1
            });
        let (levels, most) = (self.mip_levels, longest.ilog2() + 1);
        ensure!(
            (1..=most).contains(&levels),
            Binding,
            "it has {levels} mip levels, and its size allows 1 to {most}"
        );
        Ok(())
    }
}

/// How a kernel samples a texture. It is a plain value: bind it in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sampler {
    /// Whether it blends neighbouring texels and mip levels.
    pub linear: bool,
    /// What lies past the texture's edge.
    pub address: AddressMode,
}

/// What a [`Sampler`] finds past a texture's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The texel at the edge.
    Clamp,
    /// The texture again.
    Repeat,
    /// The texture again, mirrored.
    Mirror,
}

impl Sampler {
    /// Blends neighbouring texels, and clamps at the edges.
    pub fn linear() -> Self {
        Self {
            linear: true,
            address: AddressMode::Clamp,
        }
    }

    /// Takes the nearest texel, and clamps at the edges.
    pub fn nearest() -> Self {
        Self {
            linear: false,
            address: AddressMode::Clamp,
        }
    }

    /// The same sampler with another rule for the edges.
    #[must_use]
    pub fn address(self, address: AddressMode) -> Self {
        Self { address, ..self }
    }
}
