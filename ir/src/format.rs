//! Texel formats, and how each stores its values.

use std::{fmt, str::FromStr};

use half::f16;

use crate::Scalar;

macro_rules! formats {
    ($($variant:ident $name:literal $channel:ident $widths:expr,)*) => {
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

            /// How each channel stores its value.
            #[doc(hidden)]
            pub fn channel(self) -> Channel {
                match self { $(Self::$variant => Channel::$channel,)* }
            }

            /// The bits in each channel, from the lowest.
            #[doc(hidden)]
            pub fn widths(self) -> &'static [u32] {
                match self { $(Self::$variant => &$widths,)* }
            }
        }
    };
}

formats! {
    R8Unorm "r8unorm" Unorm [8],
    R8Snorm "r8snorm" Snorm [8],
    R8Uint "r8uint" Uint [8],
    R8Sint "r8sint" Sint [8],
    Rg8Unorm "rg8unorm" Unorm [8, 8],
    Rg8Snorm "rg8snorm" Snorm [8, 8],
    Rg8Uint "rg8uint" Uint [8, 8],
    Rg8Sint "rg8sint" Sint [8, 8],
    Rgba8Unorm "rgba8unorm" Unorm [8, 8, 8, 8],
    Rgba8Snorm "rgba8snorm" Snorm [8, 8, 8, 8],
    Rgba8Uint "rgba8uint" Uint [8, 8, 8, 8],
    Rgba8Sint "rgba8sint" Sint [8, 8, 8, 8],
    R16Unorm "r16unorm" Unorm [16],
    R16Snorm "r16snorm" Snorm [16],
    R16Uint "r16uint" Uint [16],
    R16Sint "r16sint" Sint [16],
    R16Float "r16float" Float [16],
    Rg16Unorm "rg16unorm" Unorm [16, 16],
    Rg16Snorm "rg16snorm" Snorm [16, 16],
    Rg16Uint "rg16uint" Uint [16, 16],
    Rg16Sint "rg16sint" Sint [16, 16],
    Rg16Float "rg16float" Float [16, 16],
    Rgba16Unorm "rgba16unorm" Unorm [16, 16, 16, 16],
    Rgba16Snorm "rgba16snorm" Snorm [16, 16, 16, 16],
    Rgba16Uint "rgba16uint" Uint [16, 16, 16, 16],
    Rgba16Sint "rgba16sint" Sint [16, 16, 16, 16],
    Rgba16Float "rgba16float" Float [16, 16, 16, 16],
    R32Float "r32float" Float [32],
    R32Uint "r32uint" Uint [32],
    R32Sint "r32sint" Sint [32],
    Rg32Float "rg32float" Float [32, 32],
    Rg32Uint "rg32uint" Uint [32, 32],
    Rg32Sint "rg32sint" Sint [32, 32],
    Rgba32Float "rgba32float" Float [32, 32, 32, 32],
    Rgba32Uint "rgba32uint" Uint [32, 32, 32, 32],
    Rgba32Sint "rgba32sint" Sint [32, 32, 32, 32],
    Rgba8UnormSrgb "rgba8unorm-srgb" Unorm [8, 8, 8, 8],
    Bgra8Unorm "bgra8unorm" Unorm [8, 8, 8, 8],
    Rgb10a2Unorm "rgb10a2unorm" Unorm [10, 10, 10, 2],
    Rgb10a2Uint "rgb10a2uint" Uint [10, 10, 10, 2],
    Rg11b10Ufloat "rg11b10ufloat" Float [11, 11, 10],
}

impl Format {
    /// The number of channels in a texel.
    pub fn channels(self) -> u32 {
        self.widths().len() as u32
    }

    /// The bytes in one channel. It is rounded down for the formats that pack their channels into one word.
    pub fn channel_size(self) -> u32 {
        self.texel_size() / self.channels()
    }

    /// The bytes in one texel.
    pub fn texel_size(self) -> u32 {
        self.widths().iter().sum::<u32>() / 8
    }

    /// WebGPU copies between formats that differ only in sRGB. Kernels have no other way to write one.
    #[doc(hidden)]
    #[must_use]
    pub fn without_srgb(self) -> Self {
        match self {
            Self::Rgba8UnormSrgb => Self::Rgba8Unorm,
            other => other,
        }
    }

    /// For each stored field: which of red, green, blue and alpha it is, its first bit and its width.
    fn fields(self) -> impl Iterator<Item = (usize, u32, u32)> {
        let order = if self == Self::Bgra8Unorm {
            [2, 1, 0, 3]
        } else {
            [0, 1, 2, 3]
        };
        self.widths()
            .iter()
            .zip(order)
            .scan(0, |next, (&width, channel)| {
                *next += width;
                Some((channel, *next - width, width))
            })
    }

    /// The bits of the four numbers that a kernel loads from the texel that `bytes` starts with.
    #[doc(hidden)]
    pub fn decode(self, bytes: &[u8]) -> [u32; 4] {
        let mut texel = [0; 16];
        let size = self.texel_size() as usize;
        texel[..size].copy_from_slice(&bytes[..size]);
        let mut out = [0, 0, 0, self.channel().scalar().encode(1.0) as u32];
        for (channel, first, width) in self.fields() {
            let field = (u128::from_le_bytes(texel) >> first) as u32 & mask(width);
            out[channel] = self.channel().decode(width, field);
        }
        if self == Self::Rgba8UnormSrgb {
            out[..3]
                .iter_mut()
                .for_each(|bits| *bits = linear(f32::from_bits(*bits)).to_bits());
        }
        out
    }

    /// Writes the texel that a kernel stores, given the bits of its four numbers. No kernel stores sRGB.
    #[doc(hidden)]
    pub fn encode(self, numbers: [u32; 4], bytes: &mut [u8]) {
        let field = |(channel, first, width): (usize, u32, u32)| {
            u128::from(self.channel().encode(width, numbers[channel])) << first
        };
        let size = self.texel_size() as usize;
        bytes[..size]
            .copy_from_slice(&self.fields().map(field).sum::<u128>().to_le_bytes()[..size]);
    }
}

fn linear(srgb: f32) -> f32 {
    if srgb <= 0.04045 {
        srgb / 12.92
    } else {
        ((srgb + 0.055) / 1.055).powf(2.4)
    }
}

fn mask(width: u32) -> u32 {
    u32::MAX >> (32 - width)
}

/// How a field of some bits stands for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    /// From 0 to 1, in equal steps.
    Unorm,
    /// From -1 to 1, in equal steps.
    Snorm,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// A float. One of 10 or 11 bits is an `f16` with no sign and a shorter fraction.
    Float,
}

impl Channel {
    /// The type of the number, as a kernel sees it.
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Uint => Scalar::U32,
            Self::Sint => Scalar::I32,
            Self::Unorm | Self::Snorm | Self::Float => Scalar::F32,
        }
    }

    /// The field of `width` bits that is nearest to the number with these bits.
    pub fn encode(self, width: u32, bits: u32) -> u32 {
        let (float, most) = (f32::from_bits(bits), mask(width));
        let signed_most = (most / 2).cast_signed();
        most & match self {
            Self::Unorm => (0.5 + most as f32 * float.clamp(0.0, 1.0)) as u32,
            Self::Snorm => {
                ((0.5 + signed_most as f32 * float.clamp(-1.0, 1.0)).floor() as i32).cast_unsigned()
            }
            Self::Uint => bits.min(most),
            Self::Sint => bits
                .cast_signed()
                .clamp(!signed_most, signed_most)
                .cast_unsigned(),
            Self::Float if width == 32 => bits,
            Self::Float if width == 16 => f16::from_f32(float).to_bits().into(),
            Self::Float if float <= 0.0 => 0,
            Self::Float => u32::from(f16::from_f32(float).to_bits()) >> (15 - width),
        }
    }

    /// The bits of the number that a field of `width` bits stands for.
    pub fn decode(self, width: u32, field: u32) -> u32 {
        let signed = (field << (32 - width)).cast_signed() >> (32 - width);
        match self {
            Self::Unorm => (field as f32 / mask(width) as f32).to_bits(),
            Self::Snorm => (signed as f32 / (mask(width) / 2) as f32)
                .max(-1.0)
                .to_bits(),
            Self::Uint => field,
            Self::Sint => signed.cast_unsigned(),
            Self::Float if width == 32 => field,
            Self::Float => f16::from_bits((field << 15_u32.saturating_sub(width)) as u16)
                .to_f32()
                .to_bits(),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that no [`Format`] has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownFormat(pub String);

impl fmt::Display for UnknownFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no texture format `{}`", self.0)
    }
}

impl std::error::Error for UnknownFormat {}

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, UnknownFormat> {
        let found = Self::ALL
            .iter()
            .copied()
            .find(|format| format.name() == name);
        found.ok_or_else(|| UnknownFormat(name.to_owned()))
    }
}
