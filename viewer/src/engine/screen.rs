//! Draws the picture of a playing graph straight from the window's own device.

use std::sync::Arc;

use eframe::egui_wgpu::{RenderState, WgpuSetup, WgpuSetupCreateNew};
use kernelgraph_wgpu::file::Layout;
use kernelgraph_wgpu::wgpu_30::{self, Export, wgpu};
use kernelgraph_wgpu::{
    Device, Element, Executable, Format, Graph, Lifetime, Op, Resource, Result, TextureShape,
    fields,
};

use crate::model::{Digest, LivePicture, Picture, Watched};

/// Enough to keep a GPU busy while it looks for the least and greatest values.
const MEASURING_THREADS: usize = 16_384;

pub struct Screen {
    pub device: Device,
    render: RenderState,
    painter: Option<(Painter, Layout, Arc<LivePicture>)>,
}

/// A small graph from an output to a texture of colours.
pub struct Painter {
    program: Executable,
    source: Resource,
    pub pixels: wgpu::Texture,
}

/// Opens the window's device with all the limits and features that graphs can use.
pub fn window_setup() -> WgpuSetup {
    let mut setup = WgpuSetupCreateNew::without_display_handle();
    setup.device_descriptor = Arc::new(wgpu_30::device_descriptor);
    setup.into()
}

impl Screen {
    pub fn new(render: RenderState) -> Self {
        let device = wgpu_30::adopt(&render.adapter, &render.device, &render.queue);
        Self {
            device,
            render,
            painter: None,
        }
    }

    /// Whether an output can be drawn from here in place of `chosen`. The host unpacks formats whose channels share a word.
    pub fn can_draw(
        &self,
        chosen: &Device,
        graph: &Graph,
        output: Resource,
        digest: &Digest,
    ) -> bool {
        let ([own, other], layout) = (
            [&self.device, chosen].map(Device::info),
            digest.array.layout(),
        );
        let texture = graph
            .data()
            .resource_key(output)
            .ok()
            .and_then(|key| graph.data().resources[key].texture());
        let is_packed = texture.is_some_and(|it| !it.format.widths()[0].is_multiple_of(8));
        (&own.name, own.backend) == (&other.name, other.backend)
            && layout.structure.is_none()
            && !is_packed
            && digest.len > 0
    }

    /// Queues the painting of an output that `program` has exported.
    pub fn draw(
        &mut self,
        program: &Executable,
        output: Resource,
        digest: &Digest,
        watched: &Watched,
    ) -> Result<Arc<LivePicture>> {
        let layout = digest.array.layout();
        let known = self
            .painter
            .take()
            .filter(|it| it.1 == *layout && it.2.watched == *watched);
        let (painter, _, live) = match known {
            Some(known) => self.painter.insert(known),
            None => {
                let painter = Painter::new(&self.device, program, output, digest, watched.picture)?;
                let live = LivePicture::register(&self.render, &painter.pixels, watched.clone());
                self.painter
                    .insert((painter, layout.clone(), Arc::new(live)))
            }
        };
        painter.paint(program, output)?;
        Ok(Arc::clone(live))
    }

    /// Frees its textures, and forgets a graph whose resources may have changed.
    pub fn clear(&mut self) {
        self.painter = None;
    }
}

impl Painter {
    pub fn new(
        device: &Device,
        from: &Executable,
        output: Resource,
        digest: &Digest,
        picture: Picture,
    ) -> Result<Self> {
        let (mut graph, data) = (Graph::new(), from.plan().graph().data());
        let (layout, len) = (
            digest.array.layout(),
            digest.array.bytes().len().div_ceil(4),
        );
        let (source, words) = match data.resources[data.resource_key(output)?].texture() {
            Some(&shape) => {
                let texture = graph.texture_with("output", shape, Lifetime::Imported);
                let words = graph.buffer::<u32>("words", len);
                let bytes = Resource::from(words).region(0..digest.array.bytes().len() as u64);
                graph.add(Op::copy(texture.mip(0), bytes))?;
                (texture.into(), words)
            }
            None => {
                let words = graph.buffer_with::<u32>("output", len, Lifetime::Imported);
                (words.into(), words)
            }
        };
        let (step, size) = digest.thinning(picture);
        let value = fields! {
            width: picture.width.max(1),
            channels: picture.channels,
            step: step,
            order: digest.channel_order(picture),
            white: [0, 1, 2, 3].map(|channel| layout.white(channel)),
            len: digest.len,
            bits: 8 * layout.element.size(),
            is_float: u32::from(digest.is_float()),
            is_signed: u32::from(matches!(layout.element, Element::I8 | Element::I16 | Element::I32)),
            stretch: u32::from(picture.stretch),
        };
        let module = graph.module(include_str!("screen.wgsl"))?;
        let range = graph.buffer::<u32>("range", 2);
        let pixels = graph.texture(
            "pixels",
            TextureShape::d2(size[0] as u32, size[1] as u32, Format::Rgba8Unorm),
        );
        if picture.stretch {
            let measure = module.kernel("measure")?.threads(MEASURING_THREADS);
            graph.add(
                measure
                    .bind("picture", value.clone())
                    .bind("words", words)
                    .bind("extremes", range),
            )?;
        }
        let paint = module.kernel("paint")?.threads(size).bind("picture", value);
        graph.add(
            paint
                .bind("words", words)
                .bind("range", range)
                .bind("pixels", pixels),
        )?;
        let compiler = device
            .compiler()
            .export_texture(pixels, wgpu::TextureUsages::TEXTURE_BINDING);
        let program = compiler.compile(&graph, pixels)?;
        Ok(Self {
            pixels: wgpu_30::exported_texture(&program, pixels)?,
            program,
            source,
        })
    }

    /// A swap may have given the output another object since the last time.
    pub fn paint(&mut self, from: &Executable, output: Resource) -> Result<()> {
        wgpu_30::pass_on(from, output, &mut self.program, self.source)?;
        self.program.run().map(drop)
    }
}
