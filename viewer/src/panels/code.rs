//! Highlighted source with line numbers, to read or to edit.

use std::sync::Arc;

use egui::text::{CCursor, LayoutJob};
use egui::{
    Align, Align2, FontId, Frame, Galley, Label, Margin, Rect, RichText, ScrollArea, Stroke,
    TextBuffer, TextEdit, Ui, UiBuilder, pos2, vec2,
};

use kernelgraph_wgpu::capture::Shader;

use super::highlight::highlight;
use super::{Shared, source};
use crate::theme::Palette;

/// Past this many bytes a text is slow to edit, and is shown line by line instead.
pub const LONGEST_EDITABLE: usize = 200_000;
const GUTTER: f32 = 46.0;

/// A remark beside a line.
pub struct Mark {
    pub line: u32,
    pub message: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    /// An error or a finding, which is underlined.
    Fault { column: u32 },
    /// What the watched thread computed.
    Values,
}

pub struct Code<'a> {
    /// The file's name. It picks the language, and the scroll position is kept by it.
    pub name: &'a str,
    /// Undoing never goes back to a text that had another number here.
    pub history: u64,
    pub marks: Vec<Mark>,
    /// A line to scroll to in this frame.
    pub go_to: Option<u32>,
}

#[derive(Default)]
struct Highlighter;

impl egui::cache::ComputerMut<(&str, bool, bool), Arc<LayoutJob>> for Highlighter {
    fn compute(&mut self, (source, is_wgsl, dark): (&str, bool, bool)) -> Arc<LayoutJob> {
        Arc::new(highlight(source, is_wgsl, Palette::new(dark)))
    }
}

#[derive(Default)]
struct LineFinder;

impl egui::cache::ComputerMut<Identity<'_>, Arc<[usize]>> for LineFinder {
    fn compute(&mut self, text: Identity<'_>) -> Arc<[usize]> {
        let starts = text.0.match_indices('\n').map(|(at, _)| at + 1);
        std::iter::once(0)
            .chain(starts)
            .chain([text.0.len()])
            .collect()
    }
}

/// A text that is hashed by its address and length, as it is too long to read in each frame.
#[derive(Clone, Copy)]
struct Identity<'a>(&'a str);

impl std::hash::Hash for Identity<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl Code<'_> {
    fn is_wgsl(&self) -> bool {
        ![".toml", ".json"]
            .iter()
            .any(|ending| self.name.to_lowercase().ends_with(ending))
    }

    /// Shows a text, which can be edited if it is a `String`, and says whether it changed.
    pub fn show(&self, ui: &mut Ui, text: &mut dyn TextBuffer) -> bool {
        let area = ScrollArea::both().id_salt(self.name).auto_shrink(false);
        if text.as_str().len() > LONGEST_EDITABLE {
            self.lines(ui, area, text.as_str());
            return false;
        }
        let is_wgsl = self.is_wgsl();
        let mut layouter = |ui: &Ui, text: &dyn TextBuffer, _: f32| {
            type Cache = egui::cache::FrameCache<Arc<LayoutJob>, Highlighter>;
            let key = (text.as_str(), is_wgsl, ui.visuals().dark_mode);
            let job =
                ui.memory_mut(|memory| LayoutJob::clone(memory.caches.cache::<Cache>().get(key)));
            ui.fonts_mut(|fonts| fonts.layout_job(job))
        };
        let room = ui.available_size();
        let shown = area.show(ui, |ui| {
            let frame = Frame::new().inner_margin(Margin {
                left: GUTTER as i8 + 8,
                right: 12,
                top: 8,
                bottom: 30,
            });
            let edit = TextEdit::multiline(text)
                .id_salt((self.name, self.history))
                .code_editor()
                .frame(frame)
                .min_size(room);
            let output = edit.layouter(&mut layouter).desired_width(room.x).show(ui);
            let response = output
                .response
                .response
                .accessible_name(format!("Source of {}", self.name));
            self.decorate(ui, &output.galley, output.galley_pos);
            response.changed()
        });
        shown.inner
    }

    fn decorate(&self, ui: &mut Ui, galley: &Galley, origin: egui::Pos2) {
        let (palette, painter) = (Palette::of(ui), ui.painter().clone());
        let line_rect = |line: u32| {
            let row = galley
                .rows
                .get((line as usize).clamp(1, galley.rows.len().max(1)) - 1)?;
            Some(row.rect().translate(origin.to_vec2()))
        };
        for (at, row) in galley.rows.iter().enumerate() {
            let y = origin.y + row.rect().center().y;
            if ui.clip_rect().y_range().expand(10.0).contains(y) {
                painter.text(
                    pos2(origin.x - 16.0, y),
                    Align2::RIGHT_CENTER,
                    at + 1,
                    FontId::monospace(11.0),
                    palette.edge,
                );
            }
        }
        if let Some(rect) = self.go_to.and_then(line_rect) {
            let start =
                Rect::from_min_size(rect.min - vec2(GUTTER + 8.0, 0.0), vec2(1.0, rect.height()));
            ui.scroll_to_rect_animation(
                start,
                Some(Align::Center),
                egui::style::ScrollAnimation::none(),
            );
        }
        let mut ends = foldhash::HashMap::default();
        for mark in &self.marks {
            let Some(rect) = line_rect(mark.line) else {
                continue;
            };
            if let Tone::Fault { column } = mark.tone {
                let band = Rect::from_x_y_ranges(ui.clip_rect().x_range(), rect.y_range());
                ui.painter()
                    .rect_filled(band, 0.0, palette.error.gamma_multiply(0.14));
                let (left, width) = word_at(galley, mark.line, column);
                let left = origin.x + left;
                ui.painter().hline(
                    left..=left + width,
                    rect.bottom(),
                    Stroke::new(2.0, palette.error),
                );
            }
            let end = ends.entry(mark.line).or_insert(rect.right());
            *end = mark.show(ui, pos2(*end, rect.top())).right();
        }
    }

    /// Draws only the lines in view.
    fn lines(&self, ui: &mut Ui, mut area: ScrollArea, text: &str) {
        const HEIGHT: f32 = 15.0;
        type Cache = egui::cache::FrameCache<Arc<[usize]>, LineFinder>;
        let starts =
            ui.memory_mut(|memory| Arc::clone(memory.caches.cache::<Cache>().get(Identity(text))));
        if let Some(line) = self.go_to {
            area = area.vertical_scroll_offset(
                (line as f32 * HEIGHT - ui.available_height() / 2.0).max(0.0),
            );
        }
        let palette = Palette::of(ui);
        ui.spacing_mut().item_spacing.y = 0.0;
        area.show_rows(ui, HEIGHT, starts.len() - 1, |ui, rows| {
            for at in rows {
                let line = text
                    .get(starts[at]..starts[at + 1])
                    .unwrap_or_default()
                    .trim_end();
                let galley = ui.painter().layout_job(highlight(
                    &line[..line.floor_char_boundary(400)],
                    self.is_wgsl(),
                    palette,
                ));
                let (_, rect) = ui.allocate_space(vec2(GUTTER + 20.0 + galley.size().x, HEIGHT));
                let marks = self
                    .marks
                    .iter()
                    .filter(|mark| mark.line as usize == at + 1);
                let is_marked = marks.clone().any(|mark| mark.tone != Tone::Values);
                marks.fold(rect.right(), |end, mark| {
                    mark.show(ui, pos2(end, rect.top())).right()
                });
                let colour = if is_marked {
                    palette.error
                } else {
                    palette.edge
                };
                ui.painter().text(
                    rect.min + vec2(GUTTER + 4.0, 1.0),
                    Align2::RIGHT_TOP,
                    at + 1,
                    FontId::monospace(11.0),
                    colour,
                );
                ui.painter()
                    .galley(rect.min + vec2(GUTTER + 20.0, 0.0), galley, palette.text);
            }
        });
    }
}

/// Where the word at a line and column starts, and about how wide it is.
fn word_at(galley: &Galley, line: u32, column: u32) -> (f32, f32) {
    let lines = galley
        .text()
        .split_inclusive('\n')
        .take(line.saturating_sub(1) as usize);
    let first =
        lines.map(|line| line.chars().count()).sum::<usize>() + column.saturating_sub(1) as usize;
    let word = galley.text().chars().skip(first);
    let letters = word
        .take_while(|&c| c.is_alphanumeric() || c == '_')
        .count();
    (
        galley.pos_from_cursor(CCursor::new(first)).left(),
        7.5 * letters.max(1) as f32,
    )
}

impl Mark {
    /// Shows it a little way after `at`, and widens what can be scrolled to.
    fn show(&self, ui: &mut Ui, at: egui::Pos2) -> Rect {
        let (palette, corner) = (Palette::of(ui), at + vec2(20.0, 0.0));
        let text = RichText::new(&self.message)
            .size(12.0)
            .color(match self.tone {
                Tone::Fault { .. } => palette.error,
                Tone::Values => palette.accent,
            });
        let mut own =
            ui.new_child(UiBuilder::new().max_rect(Rect::from_min_size(corner, vec2(1.0, 15.0))));
        let rect = own.add(Label::new(text).extend().selectable(false)).rect;
        ui.expand_to_include_x(rect.right());
        rect
    }
}

/// A shader from a line to the end of the item that starts there, with a link to the whole.
pub fn excerpt(ui: &mut Ui, shader: &Shader, line: u32, shared: &mut Shared) {
    const MOST_LINES: usize = 48;
    let mut lines: Vec<&str> = shader
        .source
        .lines()
        .skip(line.saturating_sub(1) as usize)
        .take(MOST_LINES)
        .collect();
    if let Some(end) = lines.iter().position(|text| *text == "}" && line > 1) {
        lines.truncate(end + 1);
    }
    if ui
        .link(format!("{}:{line}", source::short(&shader.name)))
        .clicked()
    {
        shared.show_source(&shader.name, line);
    }
    let palette = Palette::of(ui);
    let mut job = highlight(&lines.join("\n"), true, palette);
    job.sections
        .iter_mut()
        .for_each(|section| section.format.font_id.size = 11.0);
    Frame::new()
        .fill(palette.canvas)
        .corner_radius(6)
        .inner_margin(8)
        .show(ui, |ui| {
            let area = ScrollArea::horizontal().auto_shrink([false, true]);
            area.show(ui, |ui| ui.add(Label::new(job).extend().selectable(true)));
        });
}
