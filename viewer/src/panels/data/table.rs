//! An output as rows of numbers.

use egui::{Align2, DragValue, FontId, Role, Sense, Ui, Vec2, WidgetInfo, vec2};

use super::Data;
use crate::model::Digest;
use crate::theme::Palette;
use crate::units;

impl Data {
    pub(super) fn table(&mut self, ui: &mut Ui, digest: &Digest) {
        const CELL: Vec2 = vec2(104.0, 20.0);
        let palette = Palette::of(ui);
        let fitting = ((ui.available_width() / CELL.x) as usize)
            .saturating_sub(1)
            .max(1);
        let columns = match digest.array.layout().shape[..] {
            [_, .., last] if (1..=fitting).contains(&last) => last,
            _ => 1 << fitting.ilog2(),
        };
        // A scroll position is an f32, which cannot tell apart the rows of a longer table.
        let page = columns * 200_000;
        let id = ui.make_persistent_id(("page", &self.choices.output));
        let mut start = self.go_to.map_or_else(
            || ui.data(|data| data.get_temp(id)).unwrap_or(0),
            |at| at / page * page,
        );
        if digest.len > page {
            ui.add(
                DragValue::new(&mut start)
                    .range(0..=digest.len - 1)
                    .speed(1000)
                    .prefix("from element "),
            )
            .accessible_name("First element");
        }
        start = if digest.len > page {
            start / columns * columns
        } else {
            0
        };
        ui.data_mut(|data| data.insert_temp(id, start));
        let mut area = egui::ScrollArea::vertical()
            .id_salt(&self.choices.output)
            .auto_shrink(false);
        if let Some(at) = self.go_to.take() {
            area = area
                .vertical_scroll_offset(((at - start) / columns).saturating_sub(2) as f32 * CELL.y);
        }
        ui.spacing_mut().item_spacing.y = 0.0;
        area.show_rows(
            ui,
            CELL.y,
            (digest.len - start).min(page).div_ceil(columns),
            |ui, rows| {
                for row in rows {
                    let first = start + row * columns;
                    let values =
                        (first..digest.len.min(first + columns)).map(|at| digest.array.value(at));
                    let (rect, response) = ui.allocate_exact_size(
                        vec2(CELL.x * (columns + 1) as f32, CELL.y),
                        Sense::hover(),
                    );
                    let spoken = || {
                        format!(
                            "{first}: {}",
                            values
                                .clone()
                                .map(units::number)
                                .collect::<Vec<_>>()
                                .join(", ")
                        )
                    };
                    response.widget_info(|| WidgetInfo::labeled(Role::Row, true, spoken()));
                    if row % 2 == 1 {
                        ui.painter().rect_filled(rect, 3.0, palette.panel);
                    }
                    let cell = |column: usize, text: String, colour| {
                        let right =
                            rect.left_center() + vec2(CELL.x * (column + 1) as f32 - 10.0, 0.0);
                        ui.painter().text(
                            right,
                            Align2::RIGHT_CENTER,
                            text,
                            FontId::monospace(12.0),
                            colour,
                        );
                    };
                    cell(0, first.to_string(), palette.edge);
                    for (column, value) in values.enumerate() {
                        cell(
                            column + 1,
                            units::number(value),
                            if value.is_finite() {
                                palette.text
                            } else {
                                palette.error
                            },
                        );
                    }
                }
            },
        );
    }
}
