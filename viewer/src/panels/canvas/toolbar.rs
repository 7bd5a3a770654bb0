//! The buttons above the graph and the key below it.

use egui::{Color32, FontId, Rect, Shape, Stroke, Ui, Vec2, pos2, vec2};
use kernelgraph_wgpu::capture::EdgeKind;

use crate::graph::looks::{Looks, Overlays, dashes};
use crate::graph::scene::{Arrangement, Scene};
use crate::model::Model;
use crate::theme::Palette;
use crate::widgets::{icon_button, icon_toggle, trailing};
use crate::{icons, units};

/// A move of the camera.
#[derive(Clone, Copy)]
pub enum Command {
    Fit,
    Zoom(f32),
    Pan(Vec2),
}

impl Command {
    pub const ZOOM_IN: Self = Self::Zoom(1.4);
    pub const ZOOM_OUT: Self = Self::Zoom(1.0 / 1.4);
}

pub fn show(
    ui: &mut Ui,
    model: &Model,
    scene: &Scene,
    overlays: &mut Overlays,
    arrangement: &mut Arrangement,
) -> Option<Command> {
    trailing(ui, |ui| {
        ui.spacing_mut().item_spacing.x = 2.0;
        let mut command = None;
        for (icon, name, action) in [
            (icons::FIT, "Fit the graph", Command::Fit),
            (icons::ZOOM_IN, "Zoom in", Command::ZOOM_IN),
            (icons::ZOOM_OUT, "Zoom out", Command::ZOOM_OUT),
        ] {
            if icon_button(ui, icon, name, false).clicked() {
                command = Some(action);
            }
        }
        ui.separator();
        if icon_button(ui, icons::ROTATE, "Turn the layout", false).clicked() {
            arrangement.direction = Some(scene.direction.other());
            command = Some(Command::Fit);
        }
        icon_toggle(ui, icons::LABELS, "Label edges", &mut overlays.labels);
        icon_toggle(
            ui,
            icons::HIDE,
            "Hide pruned nodes",
            &mut arrangement.hide_pruned,
        );
        if model.timing.is_some() {
            ui.separator();
            icon_toggle(
                ui,
                icons::PATH,
                "Show the critical path",
                &mut overlays.critical_path,
            );
            icon_toggle(ui, icons::HEAT, "Colour by time", &mut overlays.heat);
        }
        command
    })
}

/// Says what the lines and colours now in use mean.
pub fn legend(ui: &Ui, screen: Rect, looks: Looks<'_>) {
    let (palette, painter) = (looks.palette, ui.painter_at(screen));
    let mut lines: Vec<(&str, Color32, EdgeKind)> = Vec::new();
    let mut add = |name, colour, kind| lines.push((name, colour, kind));
    for &kind in &looks.scene.kinds {
        add(kind.name(), palette.edge, kind);
    }
    if !looks.lights.is_empty() {
        add("upstream", palette.upstream, EdgeKind::ReadAfterWrite);
        add("downstream", palette.downstream, EdgeKind::ReadAfterWrite);
    }
    let timing = looks.model.timing.as_ref();
    if looks.overlays.critical_path && timing.is_some() {
        add("critical path", palette.error, EdgeKind::ReadAfterWrite);
    }
    let ground = painter.add(Shape::Noop);
    let start = screen.left_bottom() + vec2(14.0, -16.0);
    let caption = |x: f32, text: &str| {
        let at = pos2(x, start.y);
        painter
            .text(
                at,
                egui::Align2::LEFT_CENTER,
                text,
                FontId::proportional(11.0),
                palette.weak,
            )
            .right()
    };
    let mut x = start.x;
    for (name, colour, kind) in lines {
        let (ends, stroke) = (
            [pos2(x, start.y), pos2(x + 22.0, start.y)],
            Stroke::new(1.5, colour),
        );
        let (dash, gap) = dashes(kind).unwrap_or((22.0, 0.0));
        painter.extend(Shape::dashed_line(&ends, stroke, dash, gap.max(0.1)));
        x = caption(x + 27.0, name) + 14.0;
    }
    if let Some(timing) = timing.filter(|_| looks.overlays.heat) {
        x = caption(x, "0") + 5.0;
        for step in 0..20 {
            let cell = Rect::from_min_size(pos2(x, start.y - 3.0), vec2(3.0, 6.0));
            painter.rect_filled(cell, 0.0, Palette::heat(step as f32 / 19.0));
            x += 3.0;
        }
        x = caption(x + 5.0, &units::time(timing.most())) + 14.0;
    }
    let rect = Rect::from_x_y_ranges(start.x - 8.0..=x - 6.0, start.y - 10.0..=start.y + 10.0);
    painter.set(
        ground,
        Shape::rect_filled(rect, 6.0, palette.canvas.gamma_multiply(0.92)),
    );
}
