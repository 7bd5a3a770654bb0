//! Everything that the viewer saves.

mod dot;
mod png;
mod svg;

use std::sync::Arc;

use egui::emath::TSTransform;
use egui::{Context, Pos2, RawInput, Rect, Shape};
use kernelgraph_wgpu::file::{Array, file_stem};

use crate::graph::looks::{Light, Looks, Overlays};
use crate::graph::paint::{Painter, Visible};
use crate::graph::scene::Scene;
use crate::model::Model;
use crate::theme::{self, Palette};

/// The graph as it is shown, but whole.
#[derive(Clone)]
pub struct Drawing {
    pub model: Arc<Model>,
    pub scene: Arc<Scene>,
    pub lights: Vec<Light>,
    pub overlays: Overlays,
    pub dark: bool,
}

impl Drawing {
    fn looks(&self) -> Looks<'_> {
        let Self {
            model,
            scene,
            lights,
            overlays,
            dark,
        } = self;
        Looks {
            model,
            scene,
            lights,
            overlays: *overlays,
            palette: Palette::new(*dark),
        }
    }

    /// Paints the whole scene in a context of its own, which holds the glyphs afterwards.
    fn paint(&self, zoom: f32) -> (Context, Vec<Shape>, Rect) {
        let scene = &self.scene;
        let clip = Rect::from_min_size(Pos2::ZERO, (scene.bounds.size() * zoom).ceil());
        let to_screen = TSTransform::new(-scene.bounds.min.to_vec2() * zoom, zoom);
        let all = |len: usize| (0..len).collect();
        let visible = Visible {
            vertices: all(scene.vertices.len()),
            links: all(scene.links.len()),
            frames: all(scene.frames.len()),
        };
        let (context, mut shapes) = (Context::default(), Vec::new());
        theme::install(&context);
        context.set_theme(if self.dark {
            egui::Theme::Dark
        } else {
            egui::Theme::Light
        });
        let output = context.run_ui(RawInput::default(), |ui| {
            shapes = Painter {
                context: ui.ctx(),
                looks: self.looks(),
                to_screen,
                clip,
            }
            .shapes(&visible);
        });
        output.drop_without_applying_deltas();
        (context, shapes, clip)
    }
}

/// A file to make. It holds all that it needs, so that it can be made on any thread.
pub enum Export {
    Svg(Drawing),
    Png(Drawing),
    Dot(Drawing),
    Capture(Arc<Model>),
    Trace(Arc<Model>),
    Npy(String, Arc<Array>),
    Picture(String, Arc<Array>),
    Text { name: String, text: String },
}

impl Export {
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
            Self::Png(drawing) => title(&drawing.model) + ".png",
            Self::Dot(drawing) => title(&drawing.model) + ".dot",
            Self::Capture(model) => title(model) + ".capture.json",
            Self::Trace(model) => title(model) + ".trace.json",
            Self::Npy(name, _) => file_stem(name) + ".npy",
            Self::Picture(name, _) => file_stem(name) + ".png",
            Self::Text { name, .. } => name.clone(),
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        match self {
            Self::Svg(drawing) => Ok(svg::write(drawing).into_bytes()),
            Self::Png(drawing) => png::write(drawing),
            Self::Dot(drawing) => Ok(dot::write(drawing).into_bytes()),
            Self::Capture(model) => Ok(model.capture.to_json()),
            Self::Trace(model) => Ok(model.capture.to_chrome_trace()),
            Self::Npy(_, array) => array.to_npy().map_err(|error| error.to_string()),
            Self::Picture(name, array) => array
                .to_png()
                .ok_or_else(|| format!("{name} has no pixels")),
            Self::Text { text, .. } => Ok(text.clone().into_bytes()),
        }
    }
}

/// `#rrggbb`. The painter uses only opaque colours.
fn hex(colour: egui::Color32) -> String {
    format!("#{:02x}{:02x}{:02x}", colour.r(), colour.g(), colour.b())
}
