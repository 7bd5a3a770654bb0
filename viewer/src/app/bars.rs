//! The bars along the top and bottom of the window.

use std::sync::Arc;

use egui::{Button, Color32, ComboBox, Label, RichText, Theme, Ui, vec2};

use super::Viewer;
use super::shortcuts::{CHECK, OPEN, RUN};
use crate::engine::Command;
use crate::export::Export;
use crate::panels::Tab;
use crate::subject::{EXAMPLES, Subject};
use crate::theme::{self, Palette};
use crate::widgets::{icon_button, trailing};
use crate::{icons, units};

impl Viewer {
    pub(super) fn top_bar(&mut self, ui: &mut Ui) {
        let width = ui.available_width();
        ui.horizontal(|ui| {
            ui.set_min_height(28.0);
            ui.spacing_mut().item_spacing.x = 3.0;
            ui.spacing_mut().button_padding = vec2(10.0, 5.0);
            let logo = RichText::new(icons::GRAPH)
                .size(18.0)
                .color(Palette::of(ui).accent);
            if ui
                .add(Button::new(logo).frame(false))
                .accessible_name("Welcome page")
                .clicked()
            {
                self.open(Subject::default());
            }
            ui.add_space(4.0);
            let file = Button::new(format!("File {}", icons::DOWN)).frame_when_inactive(false);
            egui::menu::MenuButton::from_button(file)
                .ui(ui, |ui| self.file_menu(ui))
                .0
                .accessible_name("File");
            if self.title.is_some() {
                ui.separator();
                for (tab, icon, name) in Tab::ALL {
                    let text = if width > 1220.0 {
                        format!("{icon}  {name}")
                    } else {
                        icon.to_owned()
                    };
                    if ui
                        .selectable_label(self.view.shared.tab == tab, text)
                        .accessible_name(format!("{name} tab"))
                        .clicked()
                    {
                        self.go_to(tab);
                    }
                }
            }
            trailing(ui, |ui| {
                self.shows_shortcuts |=
                    icon_button(ui, icons::KEYBOARD, "Keyboard shortcuts", false).clicked();
                let icon = if ui.visuals().dark_mode {
                    icons::LIGHT
                } else {
                    icons::DARK
                };
                if icon_button(ui, icon, "Switch theme", false).clicked() {
                    self.switch_theme();
                }
                if self.view.shared.has_graph {
                    ui.spacing_mut().item_spacing.x = 8.0;
                    self.run_controls(ui, width > 900.0);
                }
            });
        });
    }

    pub(super) fn switch_theme(&self) {
        self.context
            .set_theme(if self.context.theme() == Theme::Dark {
                Theme::Light
            } else {
                Theme::Dark
            });
    }

    fn run_controls(&mut self, ui: &mut Ui, has_room: bool) {
        let text = RichText::new(format!("{}  Run", icons::RUN))
            .font(theme::strong(13.0))
            .color(Color32::WHITE);
        let run = ui.add_enabled(
            self.can_run(),
            Button::new(text).fill(Palette::new(false).accent),
        );
        if run
            .accessible_name("Run")
            .on_hover_text(ui.format_shortcut(&RUN))
            .clicked()
        {
            self.run();
        }
        let hint = format!(
            "Find races, stray indices and NaNs on the CPU ({})",
            ui.format_shortcut(&CHECK)
        );
        if self.is_checking {
            if ui.button("Stop").clicked() {
                self.engine.send(Command::Interrupt);
            }
        } else if (ui.add_enabled(self.can_check(), Button::new("Check")))
            .on_hover_text(hint)
            .clicked()
        {
            self.check();
        }
        let Some(Ok(names)) = self.devices.as_ref().filter(|_| has_room) else {
            return;
        };
        let before = (self.device, self.optimize);
        ui.allocate_ui(vec2(190.0, 26.0), |ui| {
            let menu = ComboBox::from_id_salt("device").width(190.0).truncate();
            menu.show_index(ui, &mut self.device, names.len(), |at| &names[at])
                .accessible_name("Device");
        });
        ui.checkbox(&mut self.optimize, "Optimise").on_hover_text(
            "Fuse, batch and restructure nodes. Turn it off to time each node alone.",
        );
        if (self.device, self.optimize) != before {
            self.engine.send(Command::Target {
                device: self.device,
                optimize: self.optimize,
            });
        }
    }

    fn file_menu(&mut self, ui: &mut Ui) {
        ui.set_min_width(230.0);
        ui.spacing_mut().button_padding = vec2(8.0, 4.0);
        if ui
            .add(Button::new("Open…").shortcut_text(ui.format_shortcut(&OPEN)))
            .clicked()
        {
            self.pick_files();
        }
        ui.menu_button("Examples", |ui| {
            for example in EXAMPLES {
                if ui.button(example.title).clicked() {
                    self.open(example);
                }
            }
        });
        let Some(drawing) = self.view.drawing(ui.visuals().dark_mode) else {
            return;
        };
        let model = Arc::clone(&drawing.model);
        let is_timed = model.timing.is_some();
        for (name, enabled, export) in [
            ("Save a capture…", true, Export::Capture(Arc::clone(&model))),
            ("Save a Chrome trace…", is_timed, Export::Trace(model)),
            ("Export as SVG…", true, Export::Svg(drawing.clone())),
            ("Export as PNG…", true, Export::Png(drawing.clone())),
            ("Export as DOT…", true, Export::Dot(drawing)),
        ] {
            if matches!(export, Export::Capture(_) | Export::Svg(_)) {
                ui.separator();
            }
            if ui
                .add_enabled(enabled, Button::new(name))
                .on_disabled_hover_text("It needs a timed run.")
                .clicked()
            {
                self.save(export);
            }
        }
    }

    pub(super) fn status_bar(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            ui.set_min_height(26.0);
            ui.style_mut().override_font_id = Some(egui::FontId::proportional(12.0));
            ui.label(self.title.as_deref().unwrap_or("Nothing is open"));
            if let Some(model) = self.view.model() {
                let (nodes, kernels) = (model.capture.nodes.len(), model.capture.kernels.len());
                let kind = if self.view.shared.has_graph {
                    ""
                } else {
                    "capture · "
                };
                let [nodes, pruned, kernels] = [
                    units::plural(nodes, "node"),
                    units::count(nodes - model.live),
                    units::plural(kernels, "kernel"),
                ];
                ui.weak(format!("{kind}{nodes} · {pruned} pruned · {kernels}"));
            }
            trailing(ui, |ui| {
                ui.spacing_mut().item_spacing.x = 2.0;
                let hidden = &mut self.view.hidden;
                let panels = [
                    (
                        icons::INSPECTOR,
                        "Show or hide the inspector",
                        &mut hidden.inspector,
                    ),
                    (
                        icons::TIMELINE,
                        "Show or hide the timeline",
                        &mut hidden.timeline,
                    ),
                    (
                        icons::SIDEBAR,
                        "Show or hide the sidebar",
                        &mut hidden.sidebar,
                    ),
                ];
                for (icon, name, hidden) in panels.into_iter().filter(|_| self.title.is_some()) {
                    *hidden ^= icon_button(ui, icon, name, false).clicked();
                }
                ui.add_space(8.0);
                let status = if self.view.is_laying_out() {
                    "Laying out…"
                } else {
                    &self.status
                };
                let colour = if self.is_busy() {
                    Palette::of(ui).accent
                } else {
                    Palette::of(ui).weak
                };
                if !status.is_empty() {
                    ui.add(Label::new(RichText::new(status).color(colour)).truncate());
                }
            });
        });
    }
}
