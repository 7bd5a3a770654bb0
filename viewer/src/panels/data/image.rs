//! An output as a picture that pans and zooms.

use std::sync::Arc;

use egui::emath::RectTransform;
use egui::{
    Color32, DragValue, PointerButton, Pos2, Rect, Role, Sense, TextureOptions, Ui, Vec2,
    WidgetInfo, pos2, vec2,
};

use super::{Choices, Data, pointer};
use crate::model::{Digest, Model, Picture, Watched};
use crate::panels::Shared;
use crate::units;

impl Data {
    pub(super) fn texture(
        &mut self,
        ui: &Ui,
        name: &str,
        digest: &Digest,
        picture: Picture,
    ) -> egui::TextureId {
        let watched = Watched {
            output: name.to_owned(),
            picture,
        };
        self.watched.push(Some(watched.clone()));
        if let Some(live) = self.live.as_ref().filter(|it| it.watched == watched) {
            return live.id;
        }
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

    pub(super) fn image(
        &mut self,
        ui: &mut Ui,
        model: &Model,
        digest: &Digest,
        shared: &mut Shared,
    ) {
        let mut driven = None;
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
            driven = pointer::chooser(ui, model, &mut self.choices.driven, shared);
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
        if driven.is_none() || !response.dragged_by(PointerButton::Primary) {
            *pan += response.drag_delta();
        }
        if let Some(pointer) = response.hover_pos() {
            let step = ui
                .input(|input| input.zoom_delta().ln() + input.smooth_scroll_delta.y / 300.0)
                .clamp(-*zoom, 6.0 - *zoom);
            let arm = pointer - area.center();
            (*zoom, *pan) = (*zoom + step, arm - (arm - *pan) * step.exp());
        }
        if response.double_clicked() && driven.is_none() {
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
            self.texture(ui, &model.capture[digest.resource].name, digest, picture),
            rect,
            whole,
            Color32::WHITE,
        );
        if let Some(parameter) = driven {
            let to_pixels = RectTransform::from_to(rect, Rect::from_min_size(Pos2::ZERO, pixels));
            pointer::drive(ui, &response, to_pixels, parameter, shared);
        }
        if let Some(pointer) = response
            .hover_pos()
            .filter(|&pointer| rect.contains(pointer) && self.live.is_none())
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
}
