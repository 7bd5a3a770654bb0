//! Kernels that clear and copy textures. WGSL names a storage texture's format, so each is written on demand.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    Access, Format,
    device_facts::DeviceFacts,
    graph::{Amount, Argument, Coverage, Slice, TextureShape, Workgroups},
    schedule::{
        gate::builtin,
        work::{Call, Nodes, Resources},
    },
    shader::{KernelCode, SampleType, ViewDimension},
};

const WORKGROUP_SIZE: [u32; 3] = [16, 8, 1];

/// What a kernel reads or writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Buffer,
    Texture(ViewDimension),
}

/// All that decides a kernel's source. A clear has no `source`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Transfer {
    format: Format,
    source: Option<Side>,
    target: Side,
}

/// The kernels written so far.
#[derive(Default)]
pub(super) struct TextureKernels(HashMap<Transfer, Arc<KernelCode>>);

impl TextureKernels {
    /// A launch for each mip level of `target`, if the device can store its format.
    pub fn clear(
        &mut self,
        target: Slice,
        nodes: &Nodes,
        resources: &Resources,
        device: &DeviceFacts,
    ) -> Option<Vec<Call>> {
        self.calls(None, target, nodes, resources, device)
    }

    /// A launch for each mip level, if every texel survives the way through a kernel.
    pub fn copy(
        &mut self,
        [from, to]: [Slice; 2],
        nodes: &Nodes,
        resources: &Resources,
        device: &DeviceFacts,
    ) -> Option<Vec<Call>> {
        let exact = match [from, to].map(|side| resources[side.resource].texture()) {
            [Some(a), Some(b)] => a.format == b.format && keeps_bits(a.format),
            // A thread owns whole words, with channels of one width in the order that a kernel sees them.
            [Some(shape), None] | [None, Some(shape)] => {
                let format = shape.format;
                keeps_bits(format)
                    && format.texel_size() >= 4
                    && !matches!(format, Format::Bgra8Unorm | Format::Rgb10a2Uint)
            }
            [None, None] => false,
        };
        exact.then(|| self.calls(Some(from), to, nodes, resources, device))?
    }

    fn calls(
        &mut self,
        from: Option<Slice>,
        to: Slice,
        nodes: &Nodes,
        resources: &Resources,
        device: &DeviceFacts,
    ) -> Option<Vec<Call>> {
        let shape_of = |slice: Slice| resources[slice.resource].texture();
        let side = |slice| shape_of(slice).map_or(Side::Buffer, |it| Side::Texture(it.dimension));
        let sides = || from.into_iter().chain([to]);
        let (levels, shape) = sides().find_map(|slice| Some((slice, shape_of(slice)?)))?;
        let transfer = Transfer {
            format: shape.format,
            source: from.map(side),
            target: side(to),
        };
        let storable = (device.storage_textures).contains(&(shape.format, Access::Write));
        if transfer.target != Side::Buffer && !storable {
            return None;
        }
        let kernel = self.0.entry(transfer).or_insert_with(|| {
            let mut kernels = builtin::kernels(&transfer.wgsl());
            kernels.pop().expect("it has an entry point")
        });
        let call = |level: u64| {
            let mut arguments = Vec::new();
            for slice in sides() {
                let start = slice.start + (level - levels.start);
                let bound = if shape_of(slice).is_some() {
                    let end = start + 1;
                    Slice {
                        start,
                        end,
                        ..slice
                    }
                } else {
                    let (bound, value) = texels_in(slice, shape, levels.start, level);
                    arguments.insert(0, value);
                    bound
                };
                arguments.push(Argument::Slice(bound, Coverage::Partial));
            }
            let size = shape.mip_size(level as u32);
            let axis = |axis: usize| Amount::Fixed(size[axis].div_ceil(WORKGROUP_SIZE[axis]));
            let grid = Workgroups::Direct([0, 1, 2].map(axis));
            builtin::launch(kernel.clone(), grid, arguments.into(), nodes.clone())
        };
        Some(levels.range().map(call).collect())
    }
}

/// What to bind of `buffer` for one of the levels that it holds from `first` on, and where the texels start in that.
fn texels_in(buffer: Slice, shape: &TextureShape, first: u64, level: u64) -> (Slice, Argument) {
    let (bound, lead) = builtin::bindable(Slice {
        start: buffer.start + shape.bytes(first..level),
        end: buffer.start + shape.bytes(first..level + 1),
        ..buffer
    });
    let start = builtin::words(&[lead / 4]);
    (bound, Argument::Value(Arc::new(start)))
}

/// Whether a load and a store give back the same bits. Floats may lose a denormal or a NaN's payload, `snorm`
/// has two encodings of -1, and sRGB is decoded.
fn keeps_bits(format: Format) -> bool {
    use Format::{Bgra8Unorm, R8Unorm, Rg8Unorm, Rgba8Unorm};
    format.sample_type() != SampleType::Float
        || matches!(format, R8Unorm | Rg8Unorm | Rgba8Unorm | Bgra8Unorm)
}

impl Transfer {
    fn wgsl(self) -> String {
        let (format, [width, height, _]) = (self.format, WORKGROUP_SIZE);
        let scalar = match format.sample_type() {
            SampleType::Float => "f32",
            SampleType::Signed => "i32",
            SampleType::Unsigned => "u32",
        };
        let (source, load) = match self.source {
            None => (String::new(), format!("let texel = vec4<{scalar}>();")),
            Some(Side::Buffer) => (
                "var<storage> source: array<u32>".into(),
                self.unpack(scalar),
            ),
            Some(Side::Texture(dimension)) => (
                format!("var source: texture_{}<{scalar}>", dimension.name()),
                format!(
                    "let texel = textureLoad(source, {}, 0);",
                    coordinates(dimension)
                ),
            ),
        };
        let (output, store) = match self.target {
            Side::Buffer => (
                "var<storage, read_write> output: array<u32>".into(),
                self.pack(),
            ),
            Side::Texture(dimension) => (
                format!(
                    "var output: texture_storage_{}<{format}, write>",
                    dimension.name()
                ),
                format!("textureStore(output, {}, texel);", coordinates(dimension)),
            ),
        };
        let (mut start, mut at) = (String::new(), String::new());
        if [self.source, Some(self.target)].contains(&Some(Side::Buffer)) {
            let words = format.texel_size() / 4;
            start = "var<uniform> start: u32".into();
            at = format!("let at = start + ((id.z * size.y + id.y) * size.x + id.x) * {words}u;");
        }
        let variables = [start, source, output].into_iter().enumerate();
        let bindings: String = variables
            .filter(|(_, variable)| !variable.is_empty())
            .map(|(slot, variable)| format!("@group(0) @binding({slot}) {variable};\n"))
            .collect();
        let name = self.source.map_or("clear_texels", |_| "copy_texels");
        let texture = match self.target {
            Side::Buffer => "source",
            Side::Texture(_) => "output",
        };
        format!(
            "{bindings}
@compute @workgroup_size({width}, {height})
fn {name}(@builtin(global_invocation_id) id: vec3u) {{
    let size = textureDimensions({texture}).xy;
    if id.x < size.x && id.y < size.y {{
        {at}
        {load}
        {store}
    }}
}}
"
        )
    }

    /// Each channel's word within a texel, and its first bit there.
    fn channels(self) -> impl Iterator<Item = (u32, u32)> {
        let bits = 8 * self.format.channel_size();
        (0..self.format.channels()).map(move |channel| (channel * bits / 32, channel * bits % 32))
    }

    /// Code that makes `texel` of the words of `source` from `at` on.
    fn unpack(self, scalar: &str) -> String {
        if scalar == "f32" {
            return "let texel = unpack4x8unorm(source[at]);".into();
        }
        // The shift to the right extends the sign of a signed channel.
        let spare = 32 - 8 * self.format.channel_size();
        let channels = self.channels().map(|(word, bit)| {
            format!(
                "{scalar}(source[at + {word}u] << {}u) >> {spare}u",
                spare - bit
            )
        });
        let mut channels: Vec<_> = channels.collect();
        channels.resize(4, "0".into());
        format!("let texel = vec4<{scalar}>({});", channels.join(", "))
    }

    /// Code that writes `texel` to the words of `output` from `at` on.
    fn pack(self) -> String {
        if self.format.sample_type() == SampleType::Float {
            return "output[at] = pack4x8unorm(texel);".into();
        }
        let mask = u32::MAX >> (32 - 8 * self.format.channel_size());
        let store = |word| {
            let channels = self.channels().enumerate().filter(|(_, at)| at.0 == word);
            let parts = channels.map(|(channel, (_, bit))| {
                format!("((u32(texel[{channel}]) & {mask}u) << {bit}u)")
            });
            format!(
                "output[at + {word}u] = {};",
                Vec::from_iter(parts).join(" | ")
            )
        };
        Vec::from_iter((0..self.format.texel_size() / 4).map(store)).join("\n        ")
    }
}

fn coordinates(dimension: ViewDimension) -> &'static str {
    match dimension {
        ViewDimension::D2Array => "vec2i(id.xy), i32(id.z)",
        ViewDimension::D3 => "vec3i(id)",
        _ => "vec2i(id.xy)",
    }
}
