//! An output as a picture, a table, a plot or a histogram.

mod image;
mod plots;
mod pointer;
mod table;

use std::ops::Range;
use std::sync::Arc;

use egui::{
    Button, ComboBox, FontId, Rect, RichText, Role, Sense, TextureHandle, Ui, Vec2, WidgetInfo,
    vec2,
};

use super::{Request, Shared};
use crate::export::Export;
use crate::model::{Digest, LivePicture, Model, Picture, Watched};
use crate::theme::Palette;
use crate::{icons, units, widgets};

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
    /// The output's own picture when that was chosen.
    own: Option<Picture>,
    /// The enlargement beyond fitting, as a power of e, and the offset from the middle.
    zoom: f32,
    pan: Vec2,
    /// The parameter that the pointer drives, or none, once the user has chosen.
    driven: Option<Option<String>>,
}

#[derive(Default)]
pub struct Data {
    choices: Choices,
    textures: Vec<(usize, Picture, TextureHandle)>,
    plotted: Option<(Range<usize>, Vec<[f64; 2]>)>,
    go_to: Option<usize>,
    /// The picture of a playing graph. The model's outputs are older than it.
    pub live: Option<Arc<LivePicture>>,
    /// What of the outputs this frame has shown: pictures, and none for anything else.
    watched: Vec<Option<Watched>>,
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

    /// The picture that this frame has shown, if it showed nothing else of the outputs.
    pub fn take_watched(&mut self) -> Option<Watched> {
        let mut watched = std::mem::take(&mut self.watched);
        watched.dedup();
        watched.pop().filter(|_| watched.is_empty()).flatten()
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
        let own = digest.picture();
        if self.choices.own.replace(own) != Some(own) {
            self.choices.picture = self.choices.picture.map(|it| Picture {
                stretch: it.stretch,
                ..own
            });
        }
        let mut form = self.choices.form.unwrap_or(match digest.len {
            _ if digest.image.is_some() => Form::Image,
            _ if !digest.columns.is_empty() => Form::Table,
            ..=64 => Form::Table,
            _ => Form::Plot,
        });
        egui::Panel::top("data tools")
            .frame(widgets::panel(ui, 8, 5))
            .show(ui, |ui| {
                let picture = self.choices.picture.unwrap_or_else(|| digest.picture());
                ui.horizontal(|ui| {
                    tools(
                        ui,
                        model,
                        digest,
                        &mut form,
                        picture,
                        self.live.is_none(),
                        shared,
                    )
                });
                ui.horizontal_wrapped(|ui| self.statistics(ui, model, digest, &mut form));
            });
        self.choices.form = Some(form);
        self.watched.extend((form != Form::Image).then_some(None));
        egui::Frame::new()
            .inner_margin(10)
            .show(ui, |ui| match form {
                _ if digest.len == 0 => {
                    widgets::empty(ui, icons::DATA, "Empty", "This output has no elements.")
                }
                Form::Image => self.image(ui, model, digest, shared),
                Form::Table => self.table(ui, digest),
                Form::Plot => self.plot(ui, digest),
                Form::Histogram => plots::histogram(ui, digest, name),
            });
    }

    fn statistics(&mut self, ui: &mut Ui, model: &Model, digest: &Digest, form: &mut Form) {
        let mut text = model.capture[digest.resource].type_name();
        if self.live.is_some() {
            return drop(ui.weak(text + " · pause to see its values"));
        }
        if let Some((low, high)) = digest.range.filter(|_| digest.columns.is_empty()) {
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
        self.watched.extend(digest.image.is_none().then_some(None));
        if digest.image.is_some() {
            let size = vec2(columns, rows) * (rect.size() / vec2(columns, rows)).min_elem();
            let image = egui::Image::new((self.texture(ui, name, digest, digest.picture()), size));
            image
                .corner_radius(6)
                .paint_at(ui, Rect::from_center_size(rect.center(), size));
        } else if digest.len <= 8 || !digest.columns.is_empty() {
            let values = digest.array.values().take(8).map(units::number);
            let names = digest.columns.iter().map(|name| format!("{name} "));
            let values = match digest.columns.is_empty() {
                true => Vec::from_iter(values),
                false => names
                    .zip(values)
                    .map(|(name, value)| name + &value)
                    .collect(),
            };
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
                plots::outline(digest, 0..digest.len, 128)
                    .into_iter()
                    .map(to_screen)
                    .collect(),
                (1.2, palette.accent),
            );
        }
        if digest.first_fault.is_some() && self.live.is_none() {
            widgets::badge(ui, &faults(digest), palette.error);
        }
        response.on_hover_cursor(egui::CursorIcon::PointingHand)
    }
}

fn tools(
    ui: &mut Ui,
    model: &Model,
    digest: &Digest,
    form: &mut Form,
    picture: Picture,
    can_save: bool,
    shared: &mut Shared,
) {
    let name = &model.capture[digest.resource].name;
    let combo = ComboBox::from_id_salt("output")
        .width((ui.available_width() - 400.0).clamp(70.0, 150.0))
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
        // The fields of a struct have nothing in common to draw.
        if choice == Form::Table || digest.columns.is_empty() {
            ui.selectable_value(form, choice, title);
        }
    }
    widgets::trailing(ui, |ui| {
        let button = |ui: &mut Ui, extension: &str, format: &str| {
            let button = ui.add_enabled(
                can_save,
                Button::new(format!("{} .{extension}", icons::EXPORT)),
            );
            button
                .accessible_name(format!("Save as {format}"))
                .on_disabled_hover_text("Pause first.")
                .clicked()
        };
        if button(ui, "npy", "NumPy") {
            shared.requests.push(Request::Save(Export::Npy(
                name.clone(),
                Arc::clone(&digest.array),
            )));
        }
        if (digest.image.is_some() || *form == Form::Image) && button(ui, "png", "PNG") {
            shared.requests.push(Request::Save(Export::Picture(
                name.clone(),
                Box::new(digest.clone()),
                picture,
            )));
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
