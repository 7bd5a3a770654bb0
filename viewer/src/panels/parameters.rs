//! The fields that show and change a parameter. They never round what they are given.

use egui::{DragValue, Slider, Ui};
use kernelgraph_wgpu::capture::Parameter;

use super::Shared;
use crate::theme::Palette;
use crate::{icons, units, widgets};

/// A parameter with more numbers than this shows only the first.
const MOST_NUMBERS: usize = 16;

pub fn show(ui: &mut Ui, parameter: &Parameter, shared: &mut Shared) {
    let (name, mut numbers) = (&parameter.name, shared.numbers(parameter));
    let initial = Vec::from_iter(parameter.initial.iter().map(|number| number.0));
    ui.horizontal(|ui| {
        let room = ui.available_width() - if numbers.len() == 1 { 96.0 } else { 32.0 };
        let label = widgets::name(ui, name, Palette::of(ui).text, room);
        ui.label(label).on_hover_text(name);
        widgets::trailing(ui, |ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            if let [number] = &mut numbers[..] {
                field(ui, parameter, 0, number);
            }
            if initial.len() == numbers.len()
                && initial != numbers
                && widgets::icon_button(ui, icons::UNDO, &format!("Put {name} back"), false)
                    .clicked()
            {
                numbers.clone_from(&initial);
            }
        });
    });
    match (parameter.range, &mut numbers[..]) {
        (Some((low, high)), [number]) => {
            ui.spacing_mut().slider_width = ui.available_width();
            let slider = Slider::new(number, low..=high)
                .show_value(false)
                .step_by(f64::from(parameter.whole));
            ui.add(slider.clamping(egui::SliderClamping::Edits))
                .accessible_name(format!("{name} slider"));
        }
        (_, [] | [_]) => {}
        (_, several) => {
            let fields = several.iter_mut().take(MOST_NUMBERS).enumerate();
            ui.horizontal_wrapped(|ui| {
                fields.for_each(|(at, number)| field(ui, parameter, at, number))
            });
        }
    }
    shared.set_numbers(parameter, numbers);
}

fn field(ui: &mut Ui, parameter: &Parameter, at: usize, number: &mut f64) {
    let (initial, is_whole) = parameter
        .initial
        .get(at)
        .copied()
        .unwrap_or((*number, parameter.whole));
    // A drag goes in proportion to the number that it began at, so that it can pass through zero.
    let id = ui.make_persistent_id(("scale", &parameter.name, at));
    let now = [number.abs(), initial.abs()]
        .into_iter()
        .find(|&it| it > 0.0)
        .unwrap_or(1.0);
    let held = ui
        .data(|data| data.get_temp(id))
        .filter(|_| ui.input(|input| input.pointer.any_down()));
    let scale: f64 = held.unwrap_or(now);
    ui.data_mut(|data| data.insert_temp(id, scale));
    let shown = *number;
    let parse = |text: &str| match text.trim() {
        text if text == units::exact(shown) => Some(shown),
        text => text
            .replace('−', "-")
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite()),
    };
    let mut field = DragValue::new(number)
        .update_while_editing(false)
        .custom_formatter(|it, _| units::exact(it))
        .custom_parser(parse);
    field = match is_whole {
        true => field.speed((scale / 100.0).max(0.1)).max_decimals(0),
        false => field.speed(scale / 100.0),
    };
    if let Some((low, high)) = parameter.range {
        field = field.range(low..=high);
    }
    ui.add(field).accessible_name(&parameter.name);
}
