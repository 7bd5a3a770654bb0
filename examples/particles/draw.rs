//! Draws the particles in egui's render pass, with the graph's own buffers as vertex buffers.

use eframe::{egui, egui_wgpu, wgpu};
use kernelgraph_wgpu::{Result, wgpu_30};

use crate::simulation::Simulation;

#[derive(Clone)]
pub struct Points {
    pipeline: wgpu::RenderPipeline,
    positions: wgpu::Buffer,
    velocities: wgpu::Buffer,
    count: u32,
}

impl Points {
    pub fn new(render: &egui_wgpu::RenderState, simulation: &Simulation) -> Result<Self> {
        Ok(Self {
            pipeline: pipeline(&render.device, render.target_format),
            positions: wgpu_30::exported_buffer(&simulation.program, simulation.positions)?,
            velocities: wgpu_30::exported_buffer(&simulation.program, simulation.velocities)?,
            count: 0,
        })
    }

    /// A shape that draws the first `count` particles.
    pub fn shape(&self, rect: egui::Rect, count: u32) -> egui::PaintCallback {
        egui_wgpu::Callback::new_paint_callback(
            rect,
            Self {
                count,
                ..self.clone()
            },
        )
    }
}

impl egui_wgpu::CallbackTrait for Points {
    fn paint(
        &self,
        _: egui::PaintCallbackInfo,
        pass: &mut wgpu::RenderPass<'static>,
        _: &egui_wgpu::CallbackResources,
    ) {
        pass.set_pipeline(&self.pipeline);
        pass.set_vertex_buffer(0, self.positions.slice(..));
        pass.set_vertex_buffer(1, self.velocities.slice(..));
        pass.draw(0..self.count, 0..1);
    }
}

fn pipeline(device: &wgpu::Device, format: wgpu::TextureFormat) -> wgpu::RenderPipeline {
    let module = device.create_shader_module(wgpu::include_wgsl!("draw.wgsl"));
    let attributes = [
        wgpu::vertex_attr_array![0 => Float32x2],
        wgpu::vertex_attr_array![1 => Float32x2],
    ];
    let buffers = attributes.each_ref().map(|attributes| {
        Some(wgpu::VertexBufferLayout {
            array_stride: size_of::<[f32; 2]>() as u64,
            step_mode: wgpu::VertexStepMode::Vertex,
            attributes,
        })
    });
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: Some("particles"),
        layout: None,
        vertex: wgpu::VertexState {
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &buffers,
        },
        fragment: Some(wgpu::FragmentState {
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(wgpu::ColorTargetState {
                format,
                // With an alpha of zero, this adds light.
                blend: Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING),
                write_mask: wgpu::ColorWrites::ALL,
            })],
        }),
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::PointList,
            ..Default::default()
        },
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
