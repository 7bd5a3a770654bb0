//! Everything that the viewer saves.

mod dot;
mod png;
mod svg;

use std::sync::Arc;

use egui::emath::TSTransform;
use egui::{Context, Pos2, Rect, Shape};
use kernelgraph_wgpu::file::{Array, file_stem};

use crate::graph::looks::{Light, Looks, Overlays};
use crate::graph::paint::{Painter, Visible};
use crate::graph::scene::Scene;
use crate::model::{Digest, Model, Picture};
use crate::theme::Palette;

/// The graph as it is shown, but whole.
#[derive(Clone)]
pub struct Drawing {
    pub model: Arc<Model>,
    pub scene: Arc<Scene>,
    pub lights: Vec<Light>,
    pub overlays: Overlays,
    pub dark: bool,
    /// The window's own, as only that has the glyphs which come from the system or the browser.
    pub context: Context,
}

impl Drawing {
    fn looks(&self) -> Looks<'_> {
        let Self {
            model,
            scene,
            lights,
            overlays,
            dark,
            ..
        } = self;
        Looks {
            model,
            scene,
            lights,
            overlays: *overlays,
            palette: Palette::new(*dark),
        }
    }

    /// Paints the whole scene.
    fn paint(&self, zoom: f32) -> (Vec<Shape>, Rect) {
        let scene = &self.scene;
        let clip = Rect::from_min_size(Pos2::ZERO, (scene.bounds.size() * zoom).ceil());
        let to_screen = TSTransform::new(-scene.bounds.min.to_vec2() * zoom, zoom);
        let all = |len: usize| (0..len).collect();
        let visible = Visible {
            vertices: all(scene.vertices.len()),
            links: all(scene.links.len()),
            frames: all(scene.frames.len()),
        };
        let painter = Painter {
            context: &self.context,
            looks: self.looks(),
            to_screen,
            clip,
        };
        (painter.shapes(&visible), clip)
    }
}

/// A file to make. It holds all that it needs, so that it can be made on any thread.
pub enum Export {
    Svg(Drawing),
    Png(Drawing, png::Meshes),
    Dot(Drawing),
    Capture(Arc<Model>),
    Trace(Arc<Model>),
    Npy(String, Arc<Array>),
    Picture(String, Box<Digest>, Picture),
    Text { name: String, text: String },
}

impl Export {
    /// Call it while the window draws, as its glyphs may move before the next frame.
    pub fn png(drawing: Drawing) -> Self {
        let meshes = png::Meshes::new(&drawing);
        Self::Png(drawing, meshes)
    }

    pub fn file_name(&self) -> String {
        let title = |model: &Model| {
            let title = &model.capture.title;
            file_stem(
                title
                    .split('.')
                    .next()
                    .filter(|stem| !stem.is_empty())
                    .unwrap_or("graph"),
            )
        };
        match self {
            Self::Svg(drawing) => title(&drawing.model) + ".svg",
            Self::Png(drawing, _) => title(&drawing.model) + ".png",
            Self::Dot(drawing) => title(&drawing.model) + ".dot",
            Self::Capture(model) => title(model) + ".capture.json",
            Self::Trace(model) => title(model) + ".trace.json",
            Self::Npy(name, _) => file_stem(name) + ".npy",
            Self::Picture(name, ..) => file_stem(name) + ".png",
            Self::Text { name, .. } => name.clone(),
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        match self {
            Self::Svg(drawing) => Ok(svg::write(drawing).into_bytes()),
            Self::Png(drawing, meshes) => meshes.write(drawing.looks().palette.canvas),
            Self::Dot(drawing) => Ok(dot::write(drawing).into_bytes()),
            Self::Capture(model) => Ok(model.capture.to_json()),
            Self::Trace(model) => Ok(model.capture.to_chrome_trace()),
            Self::Npy(_, array) => array.to_npy().map_err(|error| error.to_string()),
            Self::Picture(_, digest, picture) => png::of_output(digest, *picture),
            Self::Text { text, .. } => Ok(text.clone().into_bytes()),
        }
    }
}

/// `#rrggbb`. The painter uses only opaque colours.
fn hex(colour: egui::Color32) -> String {
    format!("#{:02x}{:02x}{:02x}", colour.r(), colour.g(), colour.b())
}
