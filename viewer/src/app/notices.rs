//! What interrupts the user: banners and dialogs.

use egui::{
    Align2, Frame, Id, Label, LayerId, Margin, Modal, Order, Panel, RichText, Stroke, StrokeKind,
    Ui,
};

use super::{Leaving, Viewer, shortcuts};
use crate::panels::Tab;
use crate::theme::{self, Palette};
use crate::widgets::{icon_button, trailing};
use crate::{icons, platform};

impl Viewer {
    /// What is wrong, across the window.
    pub(super) fn banners(&mut self, ui: &mut Ui) {
        let palette = Palette::of(ui);
        let frame = |colour| {
            Frame::new()
                .fill(palette.tint(colour))
                .inner_margin(Margin::symmetric(12, 7))
        };
        if let Some(Err(cause)) = &self.devices {
            Panel::top("no device")
                .frame(frame(palette.warning))
                .show(ui, |ui| ui.label(platform::NO_DEVICE).on_hover_text(cause));
        }
        let Some(problem) = self.problem.clone() else {
            return;
        };
        // In the editor the error is at its line, and a banner must not push the text about.
        let panel = if self.view.shared.tab == Tab::Source {
            Panel::bottom("problem below")
        } else {
            Panel::top("problem")
        };
        panel.frame(frame(palette.error)).show(ui, |ui| {
            ui.horizontal(|ui| {
                ui.label(
                    RichText::new(icons::WARNING)
                        .color(palette.error)
                        .size(15.0),
                );
                if let Some(place) = &problem.place
                    && ui.link(place.to_string()).clicked()
                {
                    self.view.shared.show_source(&place.file, place.line);
                }
                if problem.is_stale && self.capture().is_some() {
                    ui.weak("The last good graph is shown.");
                }
                if trailing(ui, |ui| {
                    icon_button(ui, icons::CROSS, "Dismiss the error", false)
                })
                .clicked()
                {
                    self.problem = None;
                }
            });
            let message: Vec<&str> = problem.message.lines().take(12).collect();
            ui.add(
                Label::new(RichText::new(message.join("\n")).monospace())
                    .wrap()
                    .selectable(true),
            );
        });
    }

    pub(super) fn dialogs(&mut self, ui: &Ui) {
        let modal = |name: &str| {
            Modal::new(Id::unique(name)).frame(Frame::popup(ui.style()).inner_margin(20))
        };
        if self.shows_shortcuts {
            self.shows_shortcuts = !modal("shortcuts").show(ui, shortcuts::list).should_close();
        }
        if self.leaving.is_some()
            && modal("leaving")
                .show(ui, |ui| self.ask_to_leave(ui))
                .should_close()
        {
            self.leaving = None;
        }
        if ui.input(|input| !input.raw.hovered_files.is_empty()) {
            let (palette, rect) = (Palette::of(ui), ui.content_rect().shrink(16.0));
            let painter = ui.layer_painter(LayerId::new(Order::Foreground, Id::unique("drop")));
            painter.rect(
                rect,
                12.0,
                palette.canvas.gamma_multiply(0.85),
                Stroke::new(2.0, palette.accent),
                StrokeKind::Inside,
            );
            painter.text(
                rect.center(),
                Align2::CENTER_CENTER,
                "Drop to open",
                theme::strong(22.0),
                palette.text,
            );
        }
    }

    fn ask_to_leave(&mut self, ui: &mut Ui) {
        ui.heading("Discard your edits?");
        ui.label("Some files have changes that are not saved.");
        ui.add_space(8.0);
        ui.horizontal(|ui| {
            if ui.button("Keep editing").clicked() {
                ui.close();
            }
            if ui.button("Discard").clicked() {
                self.view.sources = Default::default();
                match self.leaving.take() {
                    Some(Leaving::Open(subject)) => self.open(subject),
                    _ => ui.send_viewport_cmd(egui::ViewportCommand::Close),
                }
            }
        });
    }
}
