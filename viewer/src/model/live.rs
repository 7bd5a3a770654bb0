//! The picture of a playing graph, which stays on the device.

use eframe::egui_wgpu::RenderState;
use eframe::wgpu;
use egui::TextureId;

use super::Picture;

/// An output that is on show as a picture.
#[derive(Clone, PartialEq, Eq)]
pub struct Watched {
    pub output: String,
    pub picture: Picture,
}

/// A texture that the window can draw for as long as this lives.
pub struct LivePicture {
    pub watched: Watched,
    pub id: TextureId,
    render: RenderState,
}

impl LivePicture {
    pub fn register(render: &RenderState, texture: &wgpu::Texture, watched: Watched) -> Self {
        let view = texture.create_view(&Default::default());
        let sampler = wgpu::SamplerDescriptor {
            min_filter: wgpu::FilterMode::Linear,
            ..Default::default()
        };
        let id = (render.renderer.write()).register_native_texture_with_sampler_options(
            &render.device,
            &view,
            sampler,
        );
        Self {
            watched,
            id,
            render: render.clone(),
        }
    }
}

impl Drop for LivePicture {
    fn drop(&mut self) {
        self.render.renderer.write().free_texture(&self.id);
    }
}
