//! The resources, with their sizes and the waves that they live through.

use egui::{DragValue, Rect, Sense, Ui, vec2};
use kernelgraph_wgpu::capture::{Lifetime, Memory, Resource, ResourceIndex};

use super::table::{Rows, Table, columns};
use super::{Change, Shared};
use crate::model::{Item, Model};
use crate::theme::Palette;
use crate::units;

pub fn show(ui: &mut Ui, table: &mut Table, model: &Model, shared: &mut Shared) {
    let mut summary = format!(
        "{} · {} in use",
        units::plural(model.capture.resources.len(), "resource"),
        units::bytes(model.live_bytes)
    );
    if let Some(bytes) = model.capture.device_bytes {
        summary += &format!(" · {} allocated", units::bytes(bytes));
    }
    table.show(ui, model, shared, &Resources(model), &summary);
}

/// Where a resource's contents are.
pub fn memory(model: &Model, resource: ResourceIndex) -> String {
    match model.capture[resource].memory {
        Some(Memory::Slot(slot)) => match model.capture[resource].offset {
            Some(offset) => format!("slot {slot}, byte {}", units::count(offset)),
            None => format!("slot {slot}"),
        },
        Some(Memory::Registers) => "registers".to_owned(),
        _ if model.lifetimes[resource.0].is_none() && !model.capture[resource].output => {
            "none".to_owned()
        }
        _ => "–".to_owned(),
    }
}

/// A field for each axis of a resource, and a button that resizes it.
pub fn resizer(ui: &mut Ui, index: ResourceIndex, resource: &Resource, shared: &mut Shared) {
    let Some(now) = &resource.resizable else {
        return drop(ui.weak("Its size follows another resource."));
    };
    let id = ui.make_persistent_id(("size", &resource.name, now));
    let mut size = ui
        .data(|data| data.get_temp(id))
        .unwrap_or_else(|| now.clone());
    ui.horizontal_wrapped(|ui| {
        for (axis, len) in size.iter_mut().enumerate() {
            ui.add(DragValue::new(len).speed(1))
                .accessible_name(format!("Axis {axis}"));
        }
        if ui
            .add_enabled(size != *now, egui::Button::new("Resize"))
            .clicked()
        {
            let size = std::mem::replace(&mut size, now.clone());
            shared.change(Change::Resize {
                resource: index,
                size: size.into_iter().map(|it| it as usize).collect(),
            });
        }
    });
    ui.data_mut(|data| data.insert_temp(id, size));
}

struct Resources<'a>(&'a Model);

impl Rows for Resources<'_> {
    fn len(&self) -> usize {
        self.0.capture.resources.len()
    }

    fn item(&self, row: usize) -> Item {
        Item::Resource(ResourceIndex(row))
    }

    fn columns(&self) -> Vec<(String, f32)> {
        columns([
            ("Resource", 140.0),
            ("Type", 160.0),
            ("Size", 76.0),
            ("Kind", 90.0),
            ("Memory", 130.0),
            ("Lifetime", 150.0),
        ])
    }

    fn rank(&self, row: usize, column: usize) -> f64 {
        let resource = &self.0.capture.resources[row];
        match (column, resource.memory) {
            (1, _) => resource.shape.iter().map(|&axis| axis as f64).product(),
            (2, _) => resource.bytes as f64,
            (3, _) => f64::from(resource.lifetime as u8),
            (4, Some(Memory::Slot(slot))) => slot as f64,
            (4, _) => -1.0,
            _ => self.0.lifetimes[row]
                .as_ref()
                .map_or(-1.0, |waves| f64::from(waves.end() - waves.start())),
        }
    }

    fn cell(&self, ui: &mut Ui, row: usize, column: usize) {
        let resource = &self.0.capture.resources[row];
        ui.label(match column {
            1 => resource.type_name(),
            2 => units::bytes(resource.bytes),
            3 => resource.lifetime.name().to_owned(),
            4 => memory(self.0, ResourceIndex(row)),
            _ => return self.lifetime(ui, row),
        });
    }

    fn is_idle(&self, row: usize) -> bool {
        self.0.lifetimes[row].is_none()
    }
}

impl Resources<'_> {
    /// A solid bar over the waves that use it, and a faint one while it is only kept.
    fn lifetime(&self, ui: &mut Ui, row: usize) {
        let (palette, resource) = (Palette::of(ui), &self.0.capture.resources[row]);
        let Some(waves) = &self.0.lifetimes[row] else {
            return drop(ui.label("not used"));
        };
        let (track, response) =
            ui.allocate_exact_size(vec2(ui.available_width() - 8.0, 8.0), Sense::hover());
        let bar = |from: u32, to: u32| {
            let x = |wave: u32| track.left() + track.width() * wave as f32 / self.0.waves as f32;
            Rect::from_x_y_ranges(x(from)..=x(to).max(x(from) + 3.0), track.y_range())
        };
        let colour = if resource.output {
            palette.good
        } else {
            palette.accent
        };
        let persists = matches!(resource.lifetime, Lifetime::Persistent | Lifetime::Imported);
        let (first, end) = (*waves.start(), waves.end().saturating_add(1));
        let kept = bar(
            if persists { 0 } else { first },
            if persists || resource.output {
                self.0.waves
            } else {
                end
            },
        );
        ui.painter().rect_filled(track, 3.0, palette.control);
        ui.painter()
            .rect_filled(kept, 3.0, colour.gamma_multiply(0.3));
        ui.painter().rect_filled(bar(first, end), 3.0, colour);
        response.on_hover_text(format!("Used in waves {first} to {}", waves.end()));
    }
}
