//! The bars along the top and bottom of the window.

use std::sync::Arc;

use egui::menu::{MenuButton, MenuConfig};
use egui::{Button, Label, PopupCloseBehavior, RichText, Theme, Ui, vec2};

use super::Viewer;
use super::shortcuts::{CHECK, OPEN};
use crate::engine::Command;
use crate::export::{Drawing, Export};
use crate::panels::Tab;
use crate::subject::{EXAMPLES, Subject};
use crate::theme::Palette;
use crate::view::Side;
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
            MenuButton::from_button(file)
                .ui(ui, |ui| self.file_menu(ui))
                .0
                .accessible_name("File");
            if self.title.is_some() {
                ui.separator();
                for (tab, icon, name) in Tab::ALL {
                    let text = if width > 1280.0 {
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
                    self.run_controls(ui, width > 960.0);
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
        ui.scope(|ui| self.playback_controls(ui));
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
        match self.devices {
            Some(Ok(_)) if has_room => self.target_controls(ui),
            Some(Ok(_)) => {
                let config =
                    MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
                let menu = MenuButton::from_button(
                    Button::new(icons::SETTINGS).frame_when_inactive(false),
                );
                menu.config(config)
                    .ui(ui, |ui| self.target_controls(ui))
                    .0
                    .accessible_name("Device and optimiser");
            }
            _ => {}
        }
    }

    fn target_controls(&mut self, ui: &mut Ui) {
        let Some(Ok(names)) = &self.devices else {
            return;
        };
        let before = (self.device, self.optimize);
        let chosen = format!("{} {}", names[self.device], icons::DOWN);
        let choices = |ui: &mut Ui| {
            for (at, name) in names.iter().enumerate() {
                ui.selectable_value(&mut self.device, at, name);
            }
        };
        ui.allocate_ui(vec2(170.0, 26.0), |ui| {
            ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
            ui.menu_button(chosen, choices)
                .response
                .accessible_name("Device");
        });
        ui.checkbox(&mut self.optimize, "Optimise").on_hover_text(
            "Fuse, batch and restructure nodes. Turn it off to time each node alone.",
        );
        if (self.device, self.optimize) != before {
            self.aim();
        }
    }

    pub(super) fn aim(&self) {
        self.engine.send(Command::Target {
            device: self.device,
            optimize: self.optimize,
        });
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
        let Some(model) = self.view.model().cloned() else {
            return;
        };
        ui.separator();
        if ui.button("Save a capture…").clicked() {
            self.save(Export::Capture(Arc::clone(&model)));
        }
        let trace = ui.add_enabled(model.timing.is_some(), Button::new("Save a Chrome trace…"));
        if trace
            .on_disabled_hover_text("It needs a timed run.")
            .clicked()
        {
            self.save(Export::Trace(model));
        }
        ui.separator();
        let exports = [
            ("SVG", Export::Svg as fn(Drawing) -> Export),
            ("PNG", Export::png),
            ("DOT", Export::Dot),
        ];
        for (format, export) in exports {
            if ui.button(format!("Export as {format}…")).clicked() {
                self.view
                    .drawing(ui)
                    .into_iter()
                    .for_each(|it| self.save(export(it)));
            }
        }
    }

    /// It appears only once work has gone on for a moment, so that it does not flicker.
    fn cancel_button(&mut self, ui: &mut Ui) {
        const PATIENCE: f64 = 0.4;
        match self
            .busy_since
            .filter(|_| !self.is_checking && self.can_run())
            .map(|it| it + PATIENCE - ui.time())
        {
            Some(wait) if wait > 0.0 => ui.request_repaint_after_secs(wait as f32),
            Some(_) if ui.button("Cancel").clicked() => self.cancel(),
            _ => {}
        }
    }

    pub(super) fn status_bar(&mut self, ui: &mut Ui) {
        let width = ui.content_rect().width();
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
            self.playback
                .describe()
                .into_iter()
                .for_each(|frame| _ = ui.label(frame));
            trailing(ui, |ui| {
                ui.spacing_mut().item_spacing.x = 2.0;
                for (icon, name, side) in [
                    (
                        icons::INSPECTOR,
                        "Show or hide the inspector",
                        Side::Inspector,
                    ),
                    (icons::TIMELINE, "Show or hide the timeline", Side::Timeline),
                    (icons::SIDEBAR, "Show or hide the sidebar", Side::Sidebar),
                ] {
                    if self.title.is_some() && icon_button(ui, icon, name, false).clicked() {
                        self.view.hidden.toggle(side, width);
                    }
                }
                self.cancel_button(ui);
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
