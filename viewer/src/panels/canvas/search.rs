//! Finds nodes, groups, resources and kernels by name, and jumps to them.

use egui::{Area, Frame, Key, Modifiers, Order, Ui, vec2};

use crate::model::{Item, Model};
use crate::panels::Shared;
use crate::{units, widgets};

const MOST_SHOWN: usize = 12;

#[derive(Default)]
pub struct Search {
    query: String,
    /// All the matches, once looked for.
    found: Option<Vec<Item>>,
    chosen: usize,
    open: bool,
}

impl Search {
    pub fn invalidate(&mut self) {
        self.found = None;
    }

    pub fn show(&mut self, ui: &mut Ui, model: &Model, shared: &mut Shared) {
        let before = self.chosen;
        if self.open {
            let pressed =
                |key| usize::from(ui.input_mut(|input| input.consume_key(Modifiers::NONE, key)));
            self.chosen =
                (self.chosen + pressed(Key::ArrowDown)).saturating_sub(pressed(Key::ArrowUp));
        }
        let width = (ui.available_width() - 290.0).clamp(60.0, 240.0);
        let response = widgets::search_box(ui, &mut self.query, "Search", width);
        if std::mem::take(&mut shared.focus_search) {
            self.query.clear();
            response.request_focus();
        }
        if response.changed() {
            (self.found, self.chosen) = (None, 0);
        }
        self.open = (self.open || response.has_focus() || response.lost_focus())
            && !self.query.trim().is_empty();
        if !self.open {
            return;
        }
        let items = self.found.get_or_insert_with(|| find(model, &self.query));
        self.chosen = self.chosen.min(items.len().saturating_sub(1));
        let entered = response.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let mut picked = items.get(self.chosen).copied().filter(|_| entered);
        let area = Area::new(response.id.with("matches")).order(Order::Foreground);
        let popup = area
            .fixed_pos(response.rect.left_bottom() + vec2(0.0, 4.0))
            .show(ui, |ui| {
                Frame::menu(ui.style()).show(ui, |ui| {
                    ui.set_width(360.0);
                    let moved =
                        (self.chosen != before || response.changed()).then_some(self.chosen);
                    widgets::list_at(ui, "matches", items.len(), MOST_SHOWN, moved, |ui, at| {
                        if crate::panels::item_row(
                            ui,
                            model,
                            items[at],
                            items[at].noun(),
                            at == self.chosen,
                        )
                        .clicked()
                        {
                            picked = Some(items[at]);
                        }
                    });
                    match items.len() {
                        0 => drop(ui.weak("Nothing has this in its name.")),
                        1..=MOST_SHOWN => {}
                        all => drop(ui.weak(units::plural(all, "match"))),
                    }
                });
            });
        if let Some(item) = picked {
            shared.jump_to(model, item);
        }
        let dismissed =
            ui.input(|input| input.key_pressed(Key::Escape)) || !popup.response.contains_pointer();
        self.open = picked.is_none() && (response.has_focus() || !dismissed);
    }
}

/// Shorter names first, so that an exact match leads.
fn find(model: &Model, query: &str) -> Vec<Item> {
    let query = query.trim().to_lowercase();
    let mut items: Vec<Item> = model
        .items()
        .filter(|&item| widgets::matches(model.name(item), &query))
        .collect();
    items.sort_by_key(|&item| model.name(item).len());
    items
}
