//! What the scheduler knows of a device: plain data, filled in by a backend.

use kernelgraph_ir::{Access, BufferSpace, Channel, Feature, Format, Rounding, Target};

/// A device's limits, under WebGPU's names. The default is what every WebGPU device offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Limits {
    pub max_bindings_per_bind_group: u32,
    pub max_storage_buffers: u32,
    pub max_uniform_buffers: u32,
    /// Storage and uniform buffers together, which Metal keeps in one table.
    pub max_buffers: u32,
    pub max_sampled_textures: u32,
    pub max_storage_textures: u32,
    pub max_samplers: u32,
    pub max_buffer_size: u64,
    pub max_storage_binding_size: u64,
    pub max_uniform_binding_size: u64,
    pub storage_offset_alignment: u32,
    pub uniform_offset_alignment: u32,
    pub max_workgroup_memory: u32,
    pub max_workgroup_invocations: u32,
    pub max_workgroup_size: [u32; 3],
    pub max_workgroups_per_axis: u32,
    pub max_texture_size_2d: u32,
    pub max_texture_size_3d: u32,
    pub max_texture_layers: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_bindings_per_bind_group: 1000,
            max_storage_buffers: 8,
            max_uniform_buffers: 12,
            max_buffers: 20,
            max_sampled_textures: 16,
            max_storage_textures: 4,
            max_samplers: 16,
            max_buffer_size: 256 << 20,
            max_storage_binding_size: 128 << 20,
            max_uniform_binding_size: 64 << 10,
            storage_offset_alignment: 256,
            uniform_offset_alignment: 256,
            max_workgroup_memory: 16 << 10,
            max_workgroup_invocations: 256,
            max_workgroup_size: [256, 256, 64],
            max_workgroups_per_axis: 65_535,
            max_texture_size_2d: 8192,
            max_texture_size_3d: 2048,
            max_texture_layers: 256,
        }
    }
}

/// All that scheduling and kernel info need of a device.
#[derive(Clone, Debug)]
pub struct DeviceFacts {
    /// The adapter's name.
    pub name: String,
    /// Its backend, and its driver's name and version.
    pub driver: String,
    /// Whether it runs on the CPU.
    pub software: bool,
    /// Its limits.
    pub limits: Limits,
    /// Its optional features.
    pub features: Vec<Feature>,
    /// The least and greatest subgroup size, where it tells them.
    pub subgroup_sizes: Option<[u32; 2]>,
    /// The formats that storage textures can have, each with an access that it allows.
    pub storage_textures: Vec<(Format, Access)>,
    /// How it rounds what a kernel stores to a texture.
    pub texel_rounding: Rounding,
    /// Whether it runs on OpenGL, where wgpu gets mip levels, layers and volumes wrong in silence.
    pub open_gl: bool,
    /// Whether a browser compiles its kernels, and not wgpu.
    pub browser: bool,
    /// Whether it runs on Direct3D, where its features depend on the shader compiler that wgpu finds.
    pub direct3d: bool,
}

/// A device with what WebGPU guarantees, and nothing more.
impl Default for DeviceFacts {
    fn default() -> Self {
        let allowed = |&(format, access): &(Format, Access)| match access {
            _ if feature_for(format).is_some() => false,
            _ if matches!(format, Format::Rgba8UnormSrgb | Format::Bgra8Unorm) => false,
            _ if matches!(format, Format::Rgb10a2Unorm | Format::Rgb10a2Uint) => false,
            Access::ReadWrite => format.channels() == 1 && format.channel_size() == 4,
            _ => format.channels() == 4 || format.channel_size() == 4,
        };
        Self {
            name: "a device with WebGPU's default limits".to_owned(),
            driver: String::new(),
            software: false,
            limits: Limits::default(),
            features: vec![Feature::PackedF16],
            subgroup_sizes: None,
            storage_textures: Self::storage_texture_kinds().filter(allowed).collect(),
            texel_rounding: Rounding::ToNearest,
            open_gl: false,
            browser: false,
            direct3d: false,
        }
    }
}

impl DeviceFacts {
    /// Fails if the device would change texels of this format on their way to a buffer or to the host.
    pub fn check_readable(&self, format: Format) -> crate::Result<()> {
        crate::ensure!(
            !self.open_gl || format.channel() != kernelgraph_ir::Channel::Snorm,
            Unsupported,
            "a texture of {format} cannot be read, or copied to a buffer, under OpenGL, which turns its negative values \
             to zeros; have a kernel load it"
        );
        Ok(())
    }

    /// What kernels are legalised and printed for.
    pub fn target(&self) -> Target {
        Target {
            opengl: self.open_gl,
            browser: self.browser,
            caps_loops: false,
        }
    }

    /// Every format with every access, whatever devices allow.
    pub fn storage_texture_kinds() -> impl Iterator<Item = (Format, Access)> {
        let accesses = [Access::Read, Access::Write, Access::ReadWrite];
        let formats = Format::ALL.iter();
        formats.flat_map(move |&format| accesses.map(|access| (format, access)))
    }
}

/// What a device needs to hold a texture in `format` at all, however it is used.
pub(crate) fn feature_for(format: Format) -> Option<Feature> {
    let is_normalized = matches!(format.channel(), Channel::Unorm | Channel::Snorm);
    (is_normalized && format.channel_size() == 2).then_some(Feature::Norm16Textures)
}

impl Limits {
    /// The most bytes that one binding in `space` can have.
    pub fn max_binding_size(&self, space: BufferSpace) -> u64 {
        if space == BufferSpace::Uniform {
            self.max_uniform_binding_size
        } else {
            self.max_storage_binding_size
        }
    }

    /// What the offset of a binding in `space` must be a multiple of.
    pub fn offset_alignment(&self, space: BufferSpace) -> u64 {
        if space == BufferSpace::Uniform {
            self.uniform_offset_alignment
        } else {
            self.storage_offset_alignment
        }
        .into()
    }
}
