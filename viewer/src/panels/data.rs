//! An output as a picture, a table, a plot or a histogram.

use std::ops::Range;
use std::sync::Arc;

use egui::{
    Align2, Color32, ComboBox, DragValue, FontId, Rect, RichText, Role, Sense, TextureHandle,
    TextureOptions, Ui, Vec2, WidgetInfo, pos2, vec2,
};
use egui_plot::{Bar, BarChart, Line, Plot, VLine};

use super::{Request, Shared};
use crate::export::Export;
use crate::model::{Digest, Model, Picture};
use crate::theme::Palette;
use crate::{icons, units, widgets};

/// A plot has at most this many steps across, each from its least to its greatest value.
const PLOT_STEPS: usize = 800;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Image,
    Table,
    Plot,
    Histogram,
}

/// The user's choices for one output.
#[derive(Default)]
struct Choices {
    output: String,
    form: Option<Form>,
    picture: Option<Picture>,
    /// The enlargement beyond fitting, as a power of e, and the offset from the middle.
    zoom: f32,
    pan: Vec2,
}

#[derive(Default)]
pub struct Data {
    choices: Choices,
    textures: Vec<(usize, Picture, TextureHandle)>,
    plotted: Option<(Range<usize>, Vec<[f64; 2]>)>,
    go_to: Option<usize>,
}

/// The output that the user last chose, or else the first.
pub fn shown<'a>(model: &'a Model, shared: &Shared) -> Option<&'a Digest> {
    let chosen = |digest: &&Digest| {
        shared.shown_output.as_ref() == Some(&model.capture[digest.resource].name)
    };
    model.digests.iter().find(chosen).or(model.digests.first())
}

impl Data {
    pub fn invalidate(&mut self) {
        self.textures.clear();
        self.plotted = None;
    }

    pub fn show(&mut self, ui: &mut Ui, model: &Model, shared: &mut Shared) {
        let Some(digest) = shown(model, shared) else {
            let hint = if shared.has_graph {
                "Tick an output and run the graph."
            } else {
                "This capture holds no outputs."
            };
            return widgets::empty(ui, icons::DATA, "No data yet", hint);
        };
        let name = &model.capture[digest.resource].name;
        if self.choices.output != *name {
            self.choices = Choices {
                output: name.clone(),
                ..Choices::default()
            };
            self.plotted = None;
        }
        let mut form = self.choices.form.unwrap_or(match digest.len {
            _ if digest.image.is_some() => Form::Image,
            ..=64 => Form::Table,
            _ => Form::Plot,
        });
        egui::Panel::top("data tools")
            .frame(widgets::panel(ui, 8, 5))
            .show(ui, |ui| {
                ui.horizontal(|ui| tools(ui, model, digest, &mut form, shared));
                ui.horizontal_wrapped(|ui| self.statistics(ui, model, digest, &mut form));
            });
        self.choices.form = Some(form);
        egui::Frame::new()
            .inner_margin(10)
            .show(ui, |ui| match form {
                _ if digest.len == 0 => {
                    widgets::empty(ui, icons::DATA, "Empty", "This output has no elements.")
                }
                Form::Image => self.image(ui, digest),
                Form::Table => self.table(ui, digest),
                Form::Plot => self.plot(ui, digest),
                Form::Histogram => histogram(ui, digest, name),
            });
    }

    fn statistics(&mut self, ui: &mut Ui, model: &Model, digest: &Digest, form: &mut Form) {
        let mut text = model.capture[digest.resource].type_name();
        if let Some((low, high)) = digest.range {
            text += &format!(
                " · least {} · greatest {} · mean {}",
                units::number(low),
                units::number(high),
                units::number(digest.mean)
            );
        }
        ui.weak(text);
        if let Some(first) = digest.first_fault {
            widgets::badge(ui, &faults(digest), Palette::of(ui).error);
            if ui.link("Go to the first").clicked() {
                (*form, self.go_to) = (Form::Table, Some(first));
            }
        }
    }

    fn texture(&mut self, ui: &Ui, digest: &Digest, picture: Picture) -> egui::TextureId {
        let key = (digest.resource.0, picture);
        if let Some((.., texture)) = self.textures.iter().find(|entry| (entry.0, entry.1) == key) {
            return texture.id();
        }
        let image = digest
            .image
            .clone()
            .filter(|_| picture == digest.picture())
            .unwrap_or_else(|| Arc::new(digest.draw(picture)));
        let options = TextureOptions {
            magnification: egui::TextureFilter::Nearest,
            ..TextureOptions::LINEAR
        };
        let texture = ui.load_texture("output", image, options);
        if self.textures.len() == 8 {
            drop(self.textures.remove(0));
        }
        self.textures.push_mut((key.0, key.1, texture)).2.id()
    }

    /// A small picture or plot of an output, for the inspector.
    pub fn preview(&mut self, ui: &mut Ui, digest: &Digest, name: &str) -> egui::Response {
        let (palette, width) = (Palette::of(ui), ui.available_width());
        let [columns, rows] = digest.size(digest.picture()).map(|side| side as f32);
        let height = if digest.image.is_some() {
            (width * rows / columns).clamp(24.0, 260.0)
        } else {
            64.0
        };
        let (rect, response) = ui.allocate_exact_size(vec2(width, height), Sense::click());
        response
            .widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Preview of {name}")));
        ui.painter().rect_filled(rect, 6.0, palette.canvas);
        if digest.image.is_some() {
            let size = vec2(columns, rows) * (rect.size() / vec2(columns, rows)).min_elem();
            let image = egui::Image::new((self.texture(ui, digest, digest.picture()), size));
            image
                .corner_radius(6)
                .paint_at(ui, Rect::from_center_size(rect.center(), size));
        } else if digest.len <= 8 {
            let values: Vec<String> = digest.array.values().map(units::number).collect();
            let galley = ui.painter().layout(
                values.join("  "),
                FontId::monospace(12.0),
                palette.text,
                width - 16.0,
            );
            ui.painter()
                .galley(rect.center() - galley.size() / 2.0, galley, palette.text);
        } else if let Some((low, high)) = digest.range {
            let inner = rect.shrink(8.0);
            let to_screen = |[x, y]: [f64; 2]| {
                inner.lerp_inside(vec2(
                    (x / digest.len as f64) as f32,
                    ((high - y) / (high - low).max(1e-30)) as f32,
                ))
            };
            ui.painter().line(
                outline(digest, 0..digest.len, 128)
                    .into_iter()
                    .map(to_screen)
                    .collect(),
                (1.2, palette.accent),
            );
        }
        if digest.first_fault.is_some() {
            widgets::badge(ui, &faults(digest), palette.error);
        }
        response.on_hover_cursor(egui::CursorIcon::PointingHand)
    }

    fn image(&mut self, ui: &mut Ui, digest: &Digest) {
        let mut picture = self.choices.picture.unwrap_or_else(|| digest.picture());
        ui.horizontal(|ui| {
            if digest.image.is_none() {
                ui.add(
                    DragValue::new(&mut picture.width)
                        .range(1..=digest.len)
                        .prefix("width "),
                )
                .accessible_name("Width");
                ui.add(
                    DragValue::new(&mut picture.channels)
                        .range(1..=4)
                        .speed(0.03)
                        .prefix("channels "),
                )
                .accessible_name("Channels");
            }
            ui.checkbox(&mut picture.stretch, "Stretch contrast");
        });
        self.choices.picture = (picture != digest.picture()).then_some(picture);
        let (area, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        response.widget_info(|| {
            WidgetInfo::labeled(
                Role::Image,
                true,
                format!("Image of {}", self.choices.output),
            )
        });
        let Choices { zoom, pan, .. } = &mut self.choices;
        *pan += response.drag_delta();
        if let Some(pointer) = response.hover_pos() {
            let step = ui
                .input(|input| input.zoom_delta().ln() + input.smooth_scroll_delta.y / 300.0)
                .clamp(-*zoom, 6.0 - *zoom);
            let arm = pointer - area.center();
            (*zoom, *pan) = (*zoom + step, arm - (arm - *pan) * step.exp());
        }
        if response.double_clicked() {
            *zoom = 0.0;
        }
        let [width, height] = digest.size(picture);
        let pixels = vec2(width as f32, height as f32);
        let size = pixels * (area.size() / pixels).min_elem() * zoom.exp();
        let slack = ((size - area.size()) / 2.0).max(Vec2::ZERO);
        *pan = pan.clamp(-slack, slack);
        let rect = Rect::from_center_size(area.center() + *pan, size);
        let whole = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
        ui.painter_at(area).image(
            self.texture(ui, digest, picture),
            rect,
            whole,
            Color32::WHITE,
        );
        if let Some(pointer) = response
            .hover_pos()
            .filter(|&pointer| rect.contains(pointer))
        {
            let at = (pointer - rect.min) / size * pixels;
            let (x, y) = ((at.x as usize).min(width - 1), at.y as usize);
            let first = (y * width + x) * picture.channels;
            let values: Vec<_> = (first..digest.len.min(first + picture.channels))
                .map(|at| units::number(digest.array.value(at)))
                .collect();
            response.on_hover_text_at_pointer(format!("({x}, {y})   {}", values.join("  ")));
        }
    }

    fn table(&mut self, ui: &mut Ui, digest: &Digest) {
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

    fn plot(&mut self, ui: &mut Ui, digest: &Digest) {
        let palette = Palette::of(ui);
        let plot = Plot::new(("plot", &self.choices.output))
            .include_x(0.0)
            .include_x(digest.len as f64 - 1.0);
        let shown = plot
            .grid_color(palette.outline)
            .show_background(false)
            .show(ui, |plot| {
                let bounds = plot.plot_bounds();
                let elements = match plot.auto_bounds().x {
                    true => 0..digest.len,
                    false => {
                        (bounds.min()[0] as usize).min(digest.len)
                            ..(bounds.max()[0] as usize).saturating_add(2).min(digest.len)
                    }
                };
                self.plotted.take_if(|(plotted, _)| *plotted != elements);
                let (_, points) = self.plotted.get_or_insert_with(|| {
                    (elements.clone(), outline(digest, elements, PLOT_STEPS))
                });
                plot.line(
                    Line::new("", points.clone())
                        .color(palette.accent)
                        .width(1.4),
                );
                if let Some(first) = digest.first_fault {
                    plot.vline(
                        VLine::new("first NaN or infinity", first as f64).color(palette.error),
                    );
                }
            });
        shown.response.widget_info(|| {
            WidgetInfo::labeled(
                Role::Image,
                true,
                format!("Plot of {}", self.choices.output),
            )
        });
    }
}

fn tools(ui: &mut Ui, model: &Model, digest: &Digest, form: &mut Form, shared: &mut Shared) {
    let name = &model.capture[digest.resource].name;
    let combo = ComboBox::from_id_salt("output")
        .width(150.0)
        .truncate()
        .selected_text(RichText::new(name).strong());
    let combo = combo.show_ui(ui, |ui| {
        for other in model
            .digests
            .iter()
            .take(500)
            .map(|digest| &model.capture[digest.resource].name)
        {
            if ui.selectable_label(other == name, other).clicked() {
                shared.shown_output = Some(other.clone());
            }
        }
    });
    combo.response.accessible_name("Output shown");
    ui.spacing_mut().item_spacing.x = 2.0;
    for (choice, title) in [
        (Form::Image, "Image"),
        (Form::Table, "Table"),
        (Form::Plot, "Plot"),
        (Form::Histogram, "Histogram"),
    ] {
        ui.selectable_value(form, choice, title);
    }
    widgets::trailing(ui, |ui| {
        let (name, array) = (name.clone(), Arc::clone(&digest.array));
        if ui
            .button(format!("{} .npy", icons::EXPORT))
            .accessible_name("Save as NumPy")
            .clicked()
        {
            shared
                .requests
                .push(Request::Save(Export::Npy(name, array)));
        } else if digest.image.is_some()
            && ui
                .button(format!("{} .png", icons::EXPORT))
                .accessible_name("Save as PNG")
                .clicked()
        {
            shared
                .requests
                .push(Request::Save(Export::Picture(name, array)));
        }
    });
}

fn faults(digest: &Digest) -> String {
    let kinds = [(digest.nans, "NaN"), (digest.infinities, "infinite value")]
        .into_iter()
        .filter(|kind| kind.0 > 0);
    kinds
        .map(|(count, noun)| units::plural(count, noun))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Points that look like a line through every finite element, with no peak lost.
fn outline(digest: &Digest, elements: Range<usize>, steps: usize) -> Vec<[f64; 2]> {
    let step = elements.len().div_ceil(steps).max(1);
    let mut points = Vec::new();
    for first in elements.clone().step_by(step) {
        if let Some((low, high)) = digest.extremes(first..elements.end.min(first + step)) {
            points.push([first as f64, low]);
            points.extend((low < high).then_some([first as f64, high]));
        }
    }
    points
}

fn histogram(ui: &mut Ui, digest: &Digest, name: &str) {
    let palette = Palette::of(ui);
    let start =
        digest.range.map_or(0.0, |range| range.0) - if digest.is_float() { 0.0 } else { 0.5 };
    let bar = |(at, &count): (usize, &usize)| {
        Bar::new(start + (at as f64 + 0.5) * digest.bin_width, count as f64).width(digest.bin_width)
    };
    let chart =
        BarChart::new("", digest.bins.iter().enumerate().map(bar).collect()).color(palette.accent);
    let plot = Plot::new(("histogram", name))
        .grid_color(palette.outline)
        .show_background(false);
    let shown = plot.show(ui, |plot| plot.bar_chart(chart));
    shown
        .response
        .widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Histogram of {name}")));
}
