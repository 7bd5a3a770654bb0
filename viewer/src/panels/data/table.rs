//! An output as rows of numbers, along its last axis. Structs have a row each, under the names of their fields.

use egui::{
    Color32, DragValue, FontId, Rect, Role, ScrollArea, Sense, Ui, Vec2, WidgetInfo, pos2, vec2,
};

use super::Data;
use crate::model::Digest;
use crate::theme::Palette;
use crate::{units, widgets};

/// It has room for the longest number, such as `-0.00012345678`.
const CELL: Vec2 = vec2(120.0, 20.0);
/// A longer axis is wrapped, as a scroll position could not tell its columns apart.
const MOST_COLUMNS: usize = 1 << 15;

impl Data {
    pub(super) fn table(&mut self, ui: &mut Ui, digest: &Digest) {
        let fitting = ((ui.available_width() / CELL.x) as usize)
            .saturating_sub(1)
            .max(1);
        let shape = &digest.array.layout().shape[..];
        // The axes that the rows go through. With none, a row is named by its first element.
        let (axes, columns) = match shape {
            _ if !digest.columns.is_empty() => (shape, digest.columns.len()),
            [outer @ .., last @ 1..=MOST_COLUMNS] if !outer.is_empty() => (outer, *last),
            _ => (&[][..], 1 << fitting.ilog2()),
        };
        // A scroll position is an f32, which cannot tell apart the rows of a longer table.
        let (page, per_element) = (columns * 200_000, digest.columns.len().max(1));
        let id = ui.make_persistent_id(("page", &self.choices.output));
        let mut start = self.go_to.map_or_else(
            || ui.data(|data| data.get_temp(id)).unwrap_or(0),
            |at| at / page * page / per_element,
        );
        if digest.len > page {
            let last = digest.len / per_element - 1;
            ui.add(
                DragValue::new(&mut start)
                    .range(0..=last)
                    .speed(1000)
                    .prefix("from element "),
            )
            .accessible_name("First element");
        }
        let start = if digest.len > page {
            start * per_element / columns * columns
        } else {
            0
        };
        ui.data_mut(|data| data.insert_temp(id, start / per_element));
        let mut area = ScrollArea::vertical()
            .id_salt(&self.choices.output)
            .auto_shrink(false);
        if let Some(at) = self.go_to.take() {
            area = area
                .vertical_scroll_offset(((at - start) / columns).saturating_sub(2) as f32 * CELL.y);
        }
        ui.spacing_mut().item_spacing.y = 0.0;
        let palette = Palette::of(ui);
        ScrollArea::horizontal()
            .id_salt("columns")
            .show_viewport(ui, |ui, view| {
                let width = CELL.x * (columns + 1) as f32;
                ui.set_min_width(width);
                let first = (view.left() / CELL.x) as usize;
                let shown = first.min(columns)..columns.min(first + fitting + 2);
                let row = Row {
                    width,
                    first: shown.start,
                };
                if !axes.is_empty() {
                    let name = |column: usize| {
                        digest
                            .columns
                            .get(column)
                            .cloned()
                            .unwrap_or(column.to_string())
                    };
                    let names = shown.clone().map(|column| (name(column), palette.weak));
                    row.show(
                        ui,
                        if digest.columns.is_empty() {
                            "row"
                        } else {
                            "element"
                        },
                        names.collect(),
                        false,
                    );
                }
                let rows = (digest.len - start).min(page).div_ceil(columns);
                area.show_rows(ui, CELL.y, rows, |ui, rows| {
                    for at in rows {
                        let first = start + at * columns;
                        let cells =
                            (first + shown.start..digest.len.min(first + shown.end)).map(|at| {
                                let value = digest.array.value(at);
                                (
                                    units::number(value),
                                    if value.is_finite() {
                                        palette.text
                                    } else {
                                        palette.error
                                    },
                                )
                            });
                        let heading = if axes.is_empty() {
                            first.to_string()
                        } else {
                            indices(first / columns, axes)
                        };
                        row.show(ui, &heading, cells.collect(), at % 2 == 1);
                    }
                });
            });
    }
}

/// A row's index along each axis, such as `2, 0`.
fn indices(mut row: usize, axes: &[usize]) -> String {
    let mut indices = Vec::from_iter(axes.iter().rev().map(|&len| {
        let index = row % len.max(1);
        row /= len.max(1);
        index.to_string()
    }));
    indices.reverse();
    indices.join(", ")
}

/// What all rows share: their width, and the first column in view.
struct Row {
    width: f32,
    first: usize,
}

impl Row {
    /// The heading stays at the left of the view, over the cells that have scrolled there.
    fn show(&self, ui: &mut Ui, heading: &str, cells: Vec<(String, Color32)>, is_shaded: bool) {
        let palette = Palette::of(ui);
        let (rect, response) = ui.allocate_exact_size(vec2(self.width, CELL.y), Sense::hover());
        response.widget_info(|| {
            let spoken = Vec::from_iter(cells.iter().map(|cell| cell.0.as_str())).join(", ");
            WidgetInfo::labeled(Role::Row, true, format!("{heading}: {spoken}"))
        });
        let ground = if is_shaded {
            palette.panel
        } else {
            palette.canvas
        };
        let cell = |left: f32, text: &str, colour| {
            let cell = Rect::from_min_size(pos2(left, rect.top()), CELL);
            let galley = widgets::elided(ui, text, FontId::monospace(12.0), colour, CELL.x - 14.0);
            ui.painter().rect_filled(cell, 0.0, ground);
            ui.painter().galley(
                cell.right_center() - vec2(galley.size().x + 6.0, galley.size().y / 2.0),
                galley,
                colour,
            );
        };
        for (column, (text, colour)) in (self.first + 1..).zip(&cells) {
            cell(rect.left() + CELL.x * column as f32, text, *colour);
        }
        cell(
            rect.left().max(ui.clip_rect().left()),
            heading,
            palette.edge,
        );
    }
}
