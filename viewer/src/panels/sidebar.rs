//! What the user asks of the graph: its outputs, phase and parameters, and which groups are open.

use egui::{Checkbox, ComboBox, Label, RichText, ScrollArea, Ui};
use kernelgraph_wgpu::capture::ResourceIndex;

use super::{Change, Shared, parameters};
use crate::model::{GroupIndex, Item, Model};
use crate::theme::Palette;
use crate::widgets::{self, ROW_HEIGHT};
use crate::{icons, units};

/// A list with more rows than this scrolls and can be filtered.
const MOST_ROWS: usize = 14;

#[derive(Default)]
pub struct Sidebar {
    filter: String,
    filtered: Option<Vec<ResourceIndex>>,
    /// The groups that are in no collapsed one.
    outline: Option<Vec<GroupIndex>>,
}

impl Sidebar {
    pub fn invalidate(&mut self) {
        (self.filtered, self.outline) = (None, None);
    }

    pub fn show(&mut self, ui: &mut Ui, model: &Model, shared: &mut Shared) {
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            if !model.phases.is_empty() {
                ui.add_enabled_ui(shared.has_graph, |ui| phase(ui, model, shared));
            }
            replacement(ui, shared);
            self.outputs(ui, model, shared);
            if !model.capture.parameters.is_empty() {
                widgets::section(ui, "Parameters");
                ui.add_enabled_ui(shared.has_graph, |ui| {
                    for parameter in model.capture.parameters.iter().take(200) {
                        parameters::show(ui, parameter, shared);
                    }
                });
            }
            if !model.groups.list.is_empty() {
                groups(ui, model, self.outline(model, shared), shared);
            }
        });
    }

    fn outputs(&mut self, ui: &mut Ui, model: &Model, shared: &mut Shared) {
        widgets::section(ui, "Outputs");
        if model.results.is_empty() {
            ui.weak("No node writes anything.");
        }
        if model.results.len() > MOST_ROWS
            && widgets::search_box(ui, &mut self.filter, "Filter outputs", ui.available_width())
                .changed()
        {
            self.invalidate();
        }
        let results = self.filtered.get_or_insert_with(|| {
            let filter = if model.results.len() > MOST_ROWS {
                self.filter.trim().to_lowercase()
            } else {
                String::new()
            };
            model
                .results
                .iter()
                .copied()
                .filter(|&result| widgets::matches(&model.capture[result].name, &filter))
                .collect()
        });
        widgets::list(ui, "outputs", results.len(), MOST_ROWS, |ui, at| {
            let (index, resource) = (results[at], &model.capture[results[at]]);
            let sides = egui::Sides::new()
                .height(ROW_HEIGHT)
                .shrink_left()
                .truncate();
            let tick = |ui: &mut Ui| {
                let mut wanted = resource.output;
                let is_minor = !model.is_final[index.0] && !wanted;
                let colour = if is_minor {
                    Palette::of(ui).weak
                } else {
                    Palette::of(ui).text
                };
                let name = widgets::name(ui, &resource.name, colour, ui.available_width() - 24.0);
                if wanted {
                    let widgets = &mut ui.visuals_mut().widgets;
                    for look in [
                        &mut widgets.inactive,
                        &mut widgets.hovered,
                        &mut widgets.active,
                    ] {
                        look.bg_fill = Palette::new(false).accent;
                        look.fg_stroke = egui::Stroke::new(1.6, egui::Color32::WHITE);
                    }
                }
                let response = ui.add_enabled(shared.has_graph, Checkbox::new(&mut wanted, name));
                if response
                    .accessible_name(&resource.name)
                    .on_hover_text(&resource.name)
                    .on_disabled_hover_text("A capture keeps the outputs that it was made with.")
                    .changed()
                {
                    shared.ask_for(model, index, wanted);
                }
            };
            sides.show(ui, tick, |ui| {
                ui.label(RichText::new(units::bytes(resource.bytes)).small().weak());
                if model
                    .digest(index)
                    .is_some_and(|digest| digest.first_fault.is_some())
                {
                    ui.colored_label(Palette::of(ui).error, icons::WARNING)
                        .on_hover_text("It holds NaNs or infinities.");
                }
            });
        });
    }

    fn outline(&mut self, model: &Model, shared: &Shared) -> &[GroupIndex] {
        let (groups, collapsed) = (&model.groups, &shared.arrangement.collapsed);
        let is_shown = |&group: &GroupIndex| {
            groups
                .ancestors(groups[group].parent)
                .all(|it| !collapsed.contains(&groups[it].path))
        };
        self.outline
            .get_or_insert_with(|| groups.outline.iter().copied().filter(is_shown).collect())
    }
}

/// The picture that was dropped in place of the graph's own.
fn replacement(ui: &mut Ui, shared: &mut Shared) {
    let Some((resource, path)) = shared
        .project
        .as_ref()
        .and_then(|it| it.replacement.clone())
    else {
        return;
    };
    widgets::section(ui, "Input");
    let file = path.file_name().unwrap_or_default().display();
    ui.add(
        Label::new(widgets::with_names(
            ui,
            &format!("`{file}` replaces `{resource}`"),
        ))
        .wrap(),
    );
    if ui.button("Take it back").clicked() {
        shared.change(Change::RestorePicture);
    }
}

fn phase(ui: &mut Ui, model: &Model, shared: &mut Shared) {
    const NO_PHASE: &str = "Nodes with no phase";
    widgets::section(ui, "Phase");
    let mut phase = model.capture.phase.as_ref();
    let combo = ComboBox::from_id_salt("phase")
        .width(ui.available_width())
        .selected_text(phase.map_or(NO_PHASE, String::as_str));
    let combo = combo.show_ui(ui, |ui| {
        ui.selectable_value(&mut phase, None, NO_PHASE);
        for name in &model.phases {
            ui.selectable_value(&mut phase, Some(name), name);
        }
    });
    combo.response.accessible_name("Phase");
    if phase != model.capture.phase.as_ref() {
        shared.change(Change::Phase(phase.cloned()));
    }
}

fn groups(ui: &mut Ui, model: &Model, outline: &[GroupIndex], shared: &mut Shared) {
    widgets::section(ui, "Groups");
    ui.horizontal(|ui| {
        if ui.button("Collapse all").clicked() {
            shared.arrangement.collapsed = model
                .groups
                .list
                .iter()
                .map(|group| group.path.clone())
                .collect();
        }
        if ui.button("Expand all").clicked() {
            shared.arrangement.collapsed.clear();
        }
    });
    widgets::list(ui, "groups", outline.len(), MOST_ROWS, |ui, at| {
        let index = outline[at];
        let group = &model.groups[index];
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            ui.add_space(12.0 * group.depth.min(6) as f32);
            let closed = shared.arrangement.collapsed.contains(&group.path);
            let (icon, verb) = if closed {
                (icons::RIGHT, "Expand")
            } else {
                (icons::DOWN, "Collapse")
            };
            if ui
                .add(egui::Button::new(icon).frame(false))
                .accessible_name(format!("{verb} {}", group.path))
                .clicked()
            {
                shared.toggle_group(model, index);
            }
            let item = Item::Group(index);
            let palette = Palette::of(ui);
            let dot = if group.live > 0 {
                crate::graph::looks::item_colour(model, palette, item)
            } else {
                palette.outline
            };
            if widgets::row(
                ui,
                dot,
                group.label(),
                &units::count(group.nodes),
                shared.selection == Some(item),
            )
            .clicked()
            {
                shared.jump_to(model, item);
            }
        });
    });
}
