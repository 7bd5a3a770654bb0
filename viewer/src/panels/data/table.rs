//! An output as rows of numbers. Structs have a row each, under the names of their fields.

use egui::{
    Align2, Color32, DragValue, FontId, Rect, Role, ScrollArea, Sense, Ui, Vec2, WidgetInfo, vec2,
};

use super::Data;
use crate::model::Digest;
use crate::theme::Palette;
use crate::units;

const CELL: Vec2 = vec2(104.0, 20.0);
/// The most numbers of one struct that are shown.
const MOST_COLUMNS: usize = 256;

impl Data {
    pub(super) fn table(&mut self, ui: &mut Ui, digest: &Digest) {
        let fitting = ((ui.available_width() / CELL.x) as usize)
            .saturating_sub(1)
            .max(1);
        let columns = match digest.array.layout().shape[..] {
            _ if !digest.columns.is_empty() => digest.columns.len(),
            [_, .., last] if (1..=fitting).contains(&last) => last,
            _ => 1 << fitting.ilog2(),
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
        let (palette, shown) = (Palette::of(ui), columns.min(MOST_COLUMNS));
        ScrollArea::horizontal().id_salt("columns").show(ui, |ui| {
            ui.set_min_width(CELL.x * (shown + 1) as f32);
            if !digest.columns.is_empty() {
                let names = digest
                    .columns
                    .iter()
                    .take(shown)
                    .map(|name| (name.clone(), palette.weak));
                row(ui, "element", names.collect(), false);
            }
            let rows = (digest.len - start).min(page).div_ceil(columns);
            area.show_rows(ui, CELL.y, rows, |ui, rows| {
                for at in rows {
                    let first = start + at * columns;
                    let cells = (first..digest.len.min(first + shown)).map(|at| {
                        match digest.array.value(at) {
                            value if value.is_finite() => (units::number(value), palette.text),
                            value => (units::number(value), palette.error),
                        }
                    });
                    row(
                        ui,
                        &(first / per_element).to_string(),
                        cells.collect(),
                        at % 2 == 1,
                    );
                }
            });
        });
    }
}

fn row(ui: &mut Ui, heading: &str, cells: Vec<(String, Color32)>, is_shaded: bool) {
    let (palette, width) = (Palette::of(ui), CELL.x * (cells.len() + 1) as f32);
    let (rect, response) = ui.allocate_exact_size(vec2(width, CELL.y), Sense::hover());
    response.widget_info(|| {
        let spoken = Vec::from_iter(cells.iter().map(|cell| cell.0.as_str())).join(", ");
        WidgetInfo::labeled(Role::Row, true, format!("{heading}: {spoken}"))
    });
    if is_shaded {
        ui.painter().rect_filled(rect, 3.0, palette.panel);
    }
    for (column, (text, colour)) in [(heading.to_owned(), palette.edge)]
        .into_iter()
        .chain(cells)
        .enumerate()
    {
        let cell = Rect::from_min_size(rect.min + vec2(CELL.x * column as f32, 0.0), CELL);
        // A long name keeps its end, and stays out of its neighbour.
        let painter = ui.painter().with_clip_rect(cell.translate(vec2(-8.0, 0.0)));
        painter.text(
            cell.right_center() - vec2(10.0, 0.0),
            Align2::RIGHT_CENTER,
            text,
            FontId::monospace(12.0),
            colour,
        );
    }
}
