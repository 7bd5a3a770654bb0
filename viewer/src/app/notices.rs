//! What interrupts the user: banners and dialogs.

use egui::{
    Align2, Frame, Id, Label, LayerId, Margin, Modal, Order, Panel, RichText, Stroke, StrokeKind,
    Ui,
};

use super::{Question, Viewer, shortcuts};
use crate::panels::Tab;
use crate::theme::{self, Palette};
use crate::widgets::{icon_button, trailing, with_names};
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
        // In the editor the error is at its line, and a banner must not push the text about.
        let is_below = self.view.shared.tab == Tab::Source;
        let panel = |name: &str| {
            if is_below {
                Panel::bottom((name, "below"))
            } else {
                Panel::top(name)
            }
        };
        if let Some(notice) = self.notice.clone() {
            panel("notice").frame(frame(palette.accent)).show(ui, |ui| {
                let text = |ui: &mut Ui| ui.add(Label::new(with_names(ui, &notice)).wrap());
                let dismiss =
                    |ui: &mut Ui| icon_button(ui, icons::CROSS, "Dismiss the notice", false);
                if egui::Sides::new()
                    .shrink_left()
                    .show(ui, text, dismiss)
                    .1
                    .clicked()
                {
                    self.notice = None;
                }
            });
        }
        let Some(problem) = self.problem.clone() else {
            return;
        };
        panel("problem").frame(frame(palette.error)).show(ui, |ui| {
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
        if let Some(question) = self.questions.pop() {
            let asked = modal("question").show(ui, |ui| ask(ui, &question));
            match asked.inner {
                true => self.go_ahead(question, ui),
                false if asked.should_close() => {}
                false => self.questions.push(question),
            }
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

    fn go_ahead(&mut self, question: Question, ui: &Ui) {
        match question {
            Question::Open(subject) => {
                self.view.sources = Default::default();
                self.open(subject);
            }
            Question::Close => {
                self.view.sources = Default::default();
                ui.send_viewport_cmd(egui::ViewportCommand::Close);
            }
            Question::Replace(files) => self.add_files(files),
            Question::Overwrite(path) => self.view.sources.overwrite(&path, &mut self.view.shared),
        }
    }
}

/// Says whether the user has agreed.
fn ask(ui: &mut Ui, question: &Question) -> bool {
    let (title, text, verb) = match question {
        Question::Open(_) | Question::Close => (
            "Discard your edits?",
            "Some files have changes that are not saved.".to_owned(),
            "Discard",
        ),
        Question::Replace(_) => (
            "Replace your edits?",
            "You gave a file that has unsaved changes here.".to_owned(),
            "Replace",
        ),
        Question::Overwrite(path) => {
            let name = path.file_name().unwrap_or_default().display();
            let text = format!(
                "Another program has changed {name} since you began your edit. Revert shows that version."
            );
            ("Overwrite the other change?", text, "Overwrite")
        }
    };
    ui.heading(title);
    ui.label(text);
    ui.add_space(8.0);
    let buttons = ui.horizontal(|ui| {
        if ui.button("Keep editing").clicked() {
            ui.close();
        }
        ui.button(verb).clicked()
    });
    buttons.inner
}
