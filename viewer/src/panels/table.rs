//! A table of any length that can be filtered by name and sorted by any column.

use std::cmp::Ordering;

use egui::{Align, Button, Layout, RichText, Sense, Ui};
use egui_extras::{Column, TableBuilder};

use super::Shared;
use crate::model::{Item, Model};
use crate::theme::{self, Palette};
use crate::{icons, widgets};

/// What a table shows. Each row is an item, and the first column is its name.
pub trait Rows {
    fn len(&self) -> usize;
    fn item(&self, row: usize) -> Item;
    /// The title and first width of each column.
    fn columns(&self) -> Vec<(String, f32)>;
    /// What a column other than the first sorts by.
    fn rank(&self, row: usize, column: usize) -> f64;
    /// Fills a cell of a column other than the first.
    fn cell(&self, ui: &mut Ui, row: usize, column: usize);
    /// Whether a row plays no part in the run.
    fn is_idle(&self, row: usize) -> bool;
}

#[derive(Default)]
pub struct Table {
    filter: String,
    /// The column, and whether it goes from greatest to least.
    sort: Option<(usize, bool)>,
    order: Option<Vec<usize>>,
}

impl Table {
    pub fn invalidate(&mut self) {
        self.order = None;
    }

    fn arrange(&self, model: &Model, rows: &impl Rows) -> Vec<usize> {
        let (name, filter) = (
            |row: usize| model.name(rows.item(row)),
            self.filter.trim().to_lowercase(),
        );
        let mut order: Vec<usize> = (0..rows.len())
            .filter(|&row| widgets::matches(name(row), &filter))
            .collect();
        if let Some((column, descending)) = self.sort.filter(|sort| sort.0 < rows.columns().len()) {
            let compare = |a: usize, b: usize| -> Ordering {
                if column == 0 {
                    name(a).cmp(name(b))
                } else {
                    rows.rank(a, column).total_cmp(&rows.rank(b, column))
                }
            };
            order.sort_by(|&a, &b| {
                if descending {
                    compare(b, a)
                } else {
                    compare(a, b)
                }
            });
        }
        order
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        model: &Model,
        shared: &mut Shared,
        rows: &impl Rows,
        summary: &str,
    ) {
        egui::Panel::top("table tools")
            .frame(widgets::panel(ui, 8, 5))
            .show(ui, |ui| {
                ui.horizontal(|ui| {
                    if widgets::search_box(ui, &mut self.filter, "Filter", 200.0).changed() {
                        self.invalidate();
                    }
                    ui.add(egui::Label::new(RichText::new(summary).weak()).truncate());
                });
            });
        let order = self
            .order
            .take()
            .unwrap_or_else(|| self.arrange(model, rows));
        let sort = self.sort;
        egui::CentralPanel::no_frame()
            .frame(widgets::panel(ui, 10, 2))
            .show(ui, |ui| {
                egui::ScrollArea::horizontal()
                    .show(ui, |ui| self.grid(ui, model, shared, rows, &order));
            });
        self.order = (self.sort == sort).then_some(order);
    }

    fn grid(
        &mut self,
        ui: &mut Ui,
        model: &Model,
        shared: &mut Shared,
        rows: &impl Rows,
        order: &[usize],
    ) {
        let (columns, palette) = (rows.columns(), Palette::of(ui));
        let mut table = TableBuilder::new(ui)
            .id_salt(&columns[0].0)
            .striped(true)
            .resizable(true)
            .sense(Sense::click());
        table = table
            .auto_shrink(false)
            .cell_layout(Layout::left_to_right(Align::Center));
        for (at, &(_, width)) in columns.iter().enumerate() {
            let last = at + 1 == columns.len();
            table = table.column(
                if last {
                    Column::remainder().at_least(width)
                } else {
                    Column::initial(width)
                }
                .clip(true),
            );
        }
        let table = table.header(28.0, |mut header| {
            for (at, (title, _)) in columns.iter().enumerate() {
                header.col(|ui| self.heading(ui, at, title));
            }
        });
        table.body(|body| {
            body.rows(24.0, order.len(), |mut cells| {
                let row = order[cells.index()];
                let item = rows.item(row);
                cells.set_selected(shared.selection == Some(item));
                let colour = if rows.is_idle(row) {
                    palette.weak
                } else {
                    palette.text
                };
                let mut clicked = false;
                cells.col(|ui| {
                    let name = widgets::name(ui, model.name(item), colour, ui.available_width());
                    clicked = ui
                        .add(Button::new(name).frame(false))
                        .on_hover_text(model.name(item))
                        .accessible_name(format!("Row {}", model.name(item)))
                        .clicked();
                });
                for column in 1..columns.len() {
                    cells.col(|ui| {
                        ui.visuals_mut().override_text_color = Some(colour);
                        rows.cell(ui, row, column);
                    });
                }
                if clicked || cells.response().clicked() {
                    shared.jump_to(model, item);
                }
            });
        });
    }

    fn heading(&mut self, ui: &mut Ui, column: usize, title: &str) {
        let arrow = match self.sort {
            Some((sorted, true)) if sorted == column => icons::DOWN,
            Some((sorted, false)) if sorted == column => icons::UP,
            _ => "",
        };
        let text = RichText::new(format!("{title} {arrow}")).font(theme::strong(12.0));
        let response = ui.add(Button::new(text).frame(false).truncate());
        if response
            .accessible_name(format!("Sort by {title}"))
            .clicked()
        {
            // Numbers start from the greatest, which is the one that people look for.
            let descending = self
                .sort
                .filter(|sort| sort.0 == column)
                .map_or(column > 0, |sort| !sort.1);
            self.sort = Some((column, descending));
        }
    }
}

/// Titles and widths for [`Rows::columns`].
pub fn columns<const N: usize>(columns: [(&str, f32); N]) -> Vec<(String, f32)> {
    columns
        .map(|(title, width)| (title.to_owned(), width))
        .into()
}
