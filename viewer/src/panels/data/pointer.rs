//! The pointer over a picture, as the numbers of a parameter.

use egui::emath::RectTransform;
use egui::{ComboBox, Response, Ui};
use kernelgraph_wgpu::capture::Parameter;

use crate::model::Model;
use crate::panels::Shared;

/// The parameter that is driven until the user chooses another.
const USUAL: &str = "pointer";

/// Offers the parameters of 2 to 4 numbers, and gives the one that is chosen.
pub fn chooser<'a>(
    ui: &mut Ui,
    model: &'a Model,
    choice: &mut Option<Option<String>>,
    shared: &Shared,
) -> Option<&'a Parameter> {
    let fitting = model
        .capture
        .parameters
        .iter()
        .filter(|it| shared.has_graph && (2..=4).contains(&it.numbers.len()));
    fitting.clone().next()?;
    let wanted = choice.as_ref().map_or(Some(USUAL), Option::as_deref);
    let driven = fitting.clone().find(|it| Some(it.name.as_str()) == wanted);
    ui.weak("Dragging drives");
    let combo = ComboBox::from_id_salt("driven")
        .truncate()
        .selected_text(driven.map_or("nothing", |it| &it.name));
    let combo = combo.show_ui(ui, |ui| {
        for name in [None]
            .into_iter()
            .chain(fitting.take(200).map(|it| Some(&it.name)))
        {
            if ui
                .selectable_label(
                    name == driven.map(|it| &it.name),
                    name.map_or("nothing", |it| it),
                )
                .clicked()
            {
                *choice = Some(name.cloned());
            }
        }
    });
    combo
        .response
        .accessible_name("Parameter that the pointer drives");
    driven
}

/// The first two numbers are the place in pixels. A third is 1 while the button is down; a third and a fourth are the
/// motion since the window last drew.
pub fn drive(
    ui: &Ui,
    response: &Response,
    to_pixels: RectTransform,
    parameter: &Parameter,
    shared: &mut Shared,
) {
    let is_down =
        response.is_pointer_button_down_on() && ui.input(|input| input.pointer.primary_down());
    let was_down = ui.data_mut(|data| {
        std::mem::replace(
            data.get_temp_mut_or_default(response.id.with("down")),
            is_down,
        )
    });
    let mut numbers = shared.numbers(parameter);
    match response.interact_pointer_pos().filter(|_| is_down) {
        Some(place) => {
            let (place, motion) = (to_pixels * place, response.drag_delta() * to_pixels.scale());
            let all = [
                place.x,
                place.y,
                if numbers.len() == 3 { 1.0 } else { motion.x },
                motion.y,
            ];
            for ((number, value), &(_, is_whole)) in
                numbers.iter_mut().zip(all).zip(&parameter.initial)
            {
                let value = f64::from(value);
                *number = if is_whole {
                    value.max(0.0).floor()
                } else {
                    (100.0 * value).round() / 100.0
                };
            }
        }
        None if was_down => numbers[2..].fill(0.0),
        None => {}
    }
    shared.set_numbers(parameter, numbers);
}
