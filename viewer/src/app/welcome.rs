//! The page that offers the examples.

use egui::{
    Align, Button, CentralPanel, Frame, Layout, Rect, RichText, Role, ScrollArea, Sense, Stroke,
    StrokeKind, Ui, WidgetInfo, vec2,
};

use super::Viewer;
use crate::icons;
use crate::subject::{EXAMPLES, Example};
use crate::theme::{self, Palette};

const WIDTH: f32 = 560.0;
const ABOUT: &str = "See the graph, why each node runs, and how each kernel fits your devices.";
const OPEN: &str = "Open a graph, a shader or a capture";

impl Viewer {
    pub(super) fn welcome(&mut self, ui: &mut Ui) {
        let palette = Palette::of(ui);
        CentralPanel::no_frame()
            .frame(Frame::new().fill(palette.canvas))
            .show(ui, |ui| {
                let spare = ui.available_height() - 260.0 - 72.0 * EXAMPLES.len() as f32;
                ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                    ui.with_layout(Layout::top_down(Align::Center), |ui| {
                        ui.add_space((0.4 * spare).max(16.0));
                        ui.label(RichText::new(icons::GRAPH).size(44.0).color(palette.accent));
                        ui.label(RichText::new("kernelgraph").font(theme::strong(28.0)));
                        ui.label(RichText::new(ABOUT).size(14.0).weak());
                        ui.add_space(18.0);
                        let open = Button::new(format!("{}  {OPEN}", icons::OPEN))
                            .min_size(vec2(0.0, 34.0));
                        if ui.add(open).clicked() {
                            self.pick_files();
                        }
                        ui.weak("Or drop the files here, or start from an example.");
                        ui.add_space(18.0);
                        for (at, example) in EXAMPLES.iter().enumerate() {
                            if card(ui, example, at) {
                                self.open(example);
                            }
                            ui.add_space(3.0);
                        }
                    });
                });
            });
    }
}

fn card(ui: &mut Ui, example: &Example, position: usize) -> bool {
    let (palette, width) = (Palette::of(ui), WIDTH.min(ui.available_width() - 24.0));
    let (rect, response) = ui.allocate_exact_size(vec2(width, 64.0), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, example.title));
    let outline = if response.hovered() || response.has_focus() {
        palette.accent
    } else {
        palette.border
    };
    let painter = ui.painter_at(rect);
    painter.rect(
        rect,
        10.0,
        palette.panel,
        Stroke::new(1.0, outline),
        StrokeKind::Inside,
    );
    let tile = Rect::from_center_size(rect.left_center() + vec2(32.0, 0.0), vec2(40.0, 40.0));
    painter.rect_filled(tile, 8.0, palette.tint(palette.hue(position)));
    let font = egui::FontId::proportional;
    painter.text(
        tile.center(),
        egui::Align2::CENTER_CENTER,
        example.icon,
        font(19.0),
        palette.hue(position),
    );
    let left = rect.left_center() + vec2(66.0, 0.0);
    painter.text(
        left - vec2(0.0, 1.0),
        egui::Align2::LEFT_BOTTOM,
        example.title,
        theme::strong(14.0),
        palette.text,
    );
    painter.text(
        left + vec2(0.0, 2.0),
        egui::Align2::LEFT_TOP,
        example.about,
        font(12.5),
        palette.weak,
    );
    response
        .on_hover_cursor(egui::CursorIcon::PointingHand)
        .clicked()
}
