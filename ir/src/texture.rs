//! Textures: their types in WGSL, their shapes, and samplers.

use std::{fmt, ops::Range};

use crate::{Format, Scalar};

/// How a shader sees a texture's texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ViewDimension {
    /// One row.
    D1,
    /// One image.
    D2,
    /// Layers of images.
    D2Array,
    /// A volume.
    D3,
    /// The six faces of a cube.
    Cube,
    /// Layers of cubes.
    CubeArray,
}

impl ViewDimension {
    /// The end of a texture type's name in WGSL.
    pub fn name(self) -> &'static str {
        match self {
            Self::D1 => "1d",
            Self::D2 => "2d",
            Self::D2Array => "2d_array",
            Self::D3 => "3d",
            Self::Cube => "cube",
            Self::CubeArray => "cube_array",
        }
    }

    /// The coordinates of a texel, not counting its layer.
    pub fn coordinates(self) -> u8 {
        match self {
            Self::D1 => 1,
            Self::D2 | Self::D2Array => 2,
            Self::D3 | Self::Cube | Self::CubeArray => 3,
        }
    }

    /// Whether a texel also has a layer.
    pub fn has_layers(self) -> bool {
        matches!(self, Self::D2Array | Self::CubeArray)
    }
}

/// The type of a texture in WGSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureType {
    /// Its shape.
    pub dimension: ViewDimension,
    /// What it holds, and how that is reached.
    pub class: TextureClass,
}

/// The kinds of texture in WGSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureClass {
    /// One that is loaded from or sampled, with texels of this type.
    Sampled(Scalar),
    /// One with several samples in each texel.
    Multisampled(Scalar),
    /// One of depths.
    Depth {
        /// Whether each texel has several samples.
        multisampled: bool,
    },
    /// A frame of video.
    External,
    /// One mip level, with no sampler.
    Storage(Format, StorageAccess),
}

/// What a storage texture's declaration allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StorageAccess {
    /// Loads.
    Read,
    /// Stores.
    Write,
    /// Both.
    ReadWrite,
    /// Both, and wgpu's atomics.
    Atomic,
}

impl StorageAccess {
    /// Its name in WGSL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::ReadWrite => "read_write",
            Self::Atomic => "atomic",
        }
    }
}

impl TextureType {
    /// Whether a kernel may store to it.
    pub fn is_writable(self) -> bool {
        matches!(self.class, TextureClass::Storage(_, access) if access != StorageAccess::Read)
    }

    /// The type of each channel of a texel, as a kernel sees it.
    pub fn scalar(self) -> Scalar {
        match self.class {
            TextureClass::Sampled(scalar) | TextureClass::Multisampled(scalar) => scalar,
            TextureClass::Depth { .. } | TextureClass::External => Scalar::F32,
            TextureClass::Storage(format, _) => format.channel().scalar(),
        }
    }
}

impl fmt::Display for TextureType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, scalar) = (self.dimension.name(), self.scalar().name());
        match self.class {
            TextureClass::Sampled(_) => write!(f, "texture_{shape}<{scalar}>"),
            TextureClass::Multisampled(_) => write!(f, "texture_multisampled_{shape}<{scalar}>"),
            TextureClass::Depth {
                multisampled: false,
            } => write!(f, "texture_depth_{shape}"),
            TextureClass::Depth { multisampled: true } => {
                write!(f, "texture_depth_multisampled_{shape}")
            }
            TextureClass::External => f.write_str("texture_external"),
            TextureClass::Storage(format, access) => {
                write!(f, "texture_storage_{shape}<{format}, {}>", access.name())
            }
        }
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
