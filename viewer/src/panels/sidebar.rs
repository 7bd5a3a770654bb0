//! What the user asks of the graph: its outputs, phase and parameters, and which groups are open.

use egui::{Checkbox, ComboBox, DragValue, Label, RichText, ScrollArea, Slider, Ui};
use kernelgraph_wgpu::capture::{Parameter, ResourceIndex};

use super::{Change, Shared};
use crate::model::{Item, Model};
use crate::theme::Palette;
use crate::widgets::{self, ROW_HEIGHT};
use crate::{icons, units};

/// A list with more rows than this scrolls and can be filtered.
const MOST_ROWS: usize = 14;
/// A parameter with more numbers than this shows only the first.
const MOST_NUMBERS: usize = 16;

#[derive(Default)]
pub struct Sidebar {
    filter: String,
    filtered: Option<Vec<ResourceIndex>>,
    /// The parameters as dragged, which are ahead of the capture while a run is under way.
    dragged: foldhash::HashMap<String, Vec<f64>>,
}

impl Sidebar {
    pub fn invalidate(&mut self) {
        self.filtered = None;
    }

    /// Lets the capture's parameters show, once it has caught up with the user.
    pub fn settle(&mut self) {
        self.dragged.clear();
    }

    pub fn show(&mut self, ui: &mut Ui, model: &Model, shared: &mut Shared) {
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            if !model.phases.is_empty() {
                ui.add_enabled_ui(shared.has_graph, |ui| phase(ui, model, shared));
            }
            self.outputs(ui, model, shared);
            if !model.capture.parameters.is_empty() {
                widgets::section(ui, "Parameters");
                ui.add_enabled_ui(shared.has_graph, |ui| {
                    for parameter in model.capture.parameters.iter().take(200) {
                        self.parameter(ui, parameter, shared);
                    }
                });
            }
            if !model.groups.list.is_empty() {
                groups(ui, model, shared);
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
                let name = RichText::new(&resource.name).color(if is_minor {
                    Palette::of(ui).weak
                } else {
                    Palette::of(ui).text
                });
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

    fn parameter(&mut self, ui: &mut Ui, parameter: &Parameter, shared: &mut Shared) {
        let mut numbers = self
            .dragged
            .get(&parameter.name)
            .unwrap_or(&parameter.numbers)
            .clone();
        let mut changed = false;
        ui.horizontal_wrapped(|ui| {
            ui.add(Label::new(&parameter.name).truncate());
            let mut drag = |ui: &mut Ui, number: &mut f64| {
                let speed = if parameter.whole {
                    (number.abs() / 100.0).max(0.1)
                } else {
                    (number.abs() / 100.0).max(0.002)
                };
                let mut drag = DragValue::new(number)
                    .speed(speed)
                    .update_while_editing(false);
                drag = if parameter.whole {
                    drag.fixed_decimals(0)
                } else {
                    drag.min_decimals(1).max_decimals(6)
                };
                if let Some((low, high)) = parameter.range {
                    drag = drag.range(low..=high);
                }
                changed |= ui.add(drag).accessible_name(&parameter.name).changed();
            };
            match &mut numbers[..] {
                [number] => widgets::trailing(ui, |ui| drag(ui, number)),
                numbers => numbers
                    .iter_mut()
                    .take(MOST_NUMBERS)
                    .for_each(|number| drag(ui, number)),
            }
        });
        if let (Some((low, high)), [number]) = (parameter.range, &mut numbers[..]) {
            ui.spacing_mut().slider_width = ui.available_width();
            let slider = Slider::new(number, low..=high)
                .show_value(false)
                .step_by(f64::from(parameter.whole));
            changed |= ui
                .add(slider)
                .accessible_name(format!("{} slider", parameter.name))
                .changed();
        }
        if changed {
            self.dragged.insert(parameter.name.clone(), numbers.clone());
            shared.change(Change::Parameter {
                name: parameter.name.clone(),
                numbers,
            });
        }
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

fn groups(ui: &mut Ui, model: &Model, shared: &mut Shared) {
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
    widgets::list(
        ui,
        "groups",
        model.groups.outline.len(),
        MOST_ROWS,
        |ui, at| {
            let index = model.groups.outline[at];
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
        },
    );
}
