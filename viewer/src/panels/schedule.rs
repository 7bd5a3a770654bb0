//! The dispatches that the nodes became, and what the optimiser left alone.

use egui::Ui;
use kernelgraph_wgpu::capture::{Dispatch, Refusal, TransferForm};

use super::table::{Rows, Table, columns};
use super::{Request, Shared, source};
use crate::model::{Item, Model, Total};
use crate::theme::Palette;
use crate::{icons, units, widgets};

pub fn show(ui: &mut Ui, table: &mut Table, model: &Model, shared: &mut Shared) {
    let capture = &model.capture;
    if capture.dispatches.is_empty() && capture.transfers.is_empty() {
        let hint =
            "A schedule is made for a device. Run the graph to see what was fused and batched.";
        return widgets::empty(ui, icons::SCHEDULE, "No dispatches yet", hint);
    }
    let refusals = &model.left_apart;
    if !refusals.is_empty() {
        egui::Panel::bottom("refusals")
            .frame(widgets::panel(ui, 12, 4))
            .show(ui, |ui| {
                widgets::section(ui, "Not fused or batched");
                widgets::list(ui, "refusals", refusals.len(), 8, |ui, at| {
                    let refusal = &capture.refusals[refusals[at]];
                    let names = refusal
                        .nodes
                        .iter()
                        .take(2)
                        .map(|&node| capture[node].name.as_str());
                    let text = format!(
                        "{}: {}",
                        names.collect::<Vec<_>>().join(", "),
                        refusal.message
                    );
                    let row = widgets::row(
                        ui,
                        Palette::of(ui).warning,
                        &text,
                        &place(model, refusal),
                        false,
                    );
                    if row.on_hover_text(&refusal.message).clicked()
                        && let Some(&node) = refusal.nodes.last()
                    {
                        shared.jump_to(model, Item::Node(node));
                    }
                });
                ui.add_space(6.0);
            });
    }
    transfers(ui, model, shared);
    tuning(ui, model, shared);
    let summary = format!(
        "{} · dispatches in a run: {}",
        units::plural(model.live, "live node"),
        model.dispatch_count()
    );
    table.show(ui, model, shared, &Dispatches(model), &summary);
}

/// The button that tunes, what tuning measured, and the sizes that the dispatches are made for.
fn tuning(ui: &mut Ui, model: &Model, shared: &mut Shared) {
    let (measurements, sizes) = (&model.capture.measurements, &model.capture.sizes);
    if !shared.has_graph && measurements.is_empty() && sizes.is_empty() {
        return;
    }
    let panel = egui::Panel::bottom("tuning").frame(widgets::panel(ui, 12, 4));
    panel.show(ui, |ui| {
        widgets::section(ui, "Tuning");
        if !sizes.is_empty() {
            let names = sizes.join(", ");
            ui.weak(format!(
                "These dispatches are for the initial {names}. Other values run a general form."
            ));
        }
        widgets::list(ui, "measurements", measurements.len(), 6, |ui, at| {
            let (it, palette) = (&measurements[at], Palette::of(ui));
            let (dot, remark) = match it.seconds.map(units::time) {
                Some(time) if it.kept => (palette.good, format!("{time}, kept")),
                Some(time) => (palette.weak, time),
                None => (palette.warning, "an error or other outputs".to_owned()),
            };
            widgets::row(ui, dot, &it.change, &remark, false).on_hover_text(&it.change);
        });
        let hint = "Measure other ways to run the graph on this device, and use the quickest.";
        if shared.has_graph && ui.button("Tune").on_hover_text(hint).clicked() {
            shared.requests.push(Request::Tune);
        }
        ui.add_space(6.0);
    });
}

/// What became of each copy, swap and clear.
fn transfers(ui: &mut Ui, model: &Model, shared: &mut Shared) {
    let transfers = &model.capture.transfers;
    if transfers.is_empty() {
        return;
    }
    let panel = egui::Panel::bottom("transfers").frame(widgets::panel(ui, 12, 4));
    panel.show(ui, |ui| {
        widgets::section(ui, "Copies, swaps and clears");
        widgets::list(ui, "transfers", transfers.len(), 5, |ui, at| {
            let (node, palette) = (transfers[at].node, Palette::of(ui));
            let (dot, words) = match transfers[at].form {
                TransferForm::Renamed => (palette.downstream, "is renamed away"),
                TransferForm::Kernel => (palette.upstream, "runs as a kernel"),
                TransferForm::Command => (palette.weak, "is a command, outside the passes"),
            };
            let text = format!("{} {words}", model.capture[node].name);
            if widgets::row(ui, dot, &text, "", false).clicked() {
                shared.jump_to(model, Item::Node(node));
            }
        });
        ui.add_space(6.0);
    });
}

fn place(model: &Model, refusal: &Refusal) -> String {
    refusal.place.map_or_else(String::new, |(shader, line)| {
        format!("{}:{line}", source::short(&model.capture[shader].name))
    })
}

/// A refusal in full, with a link to its line.
pub fn refusal(ui: &mut Ui, model: &Model, refusal: &Refusal, shared: &mut Shared) {
    let text = match refusal.nodes[..] {
        [earlier, later] => format!(
            "`{}` is not fused with `{}`: {}",
            model.capture[later].name, model.capture[earlier].name, refusal.message
        ),
        _ => format!("It is not rewritten: {}", refusal.message),
    };
    widgets::callout(ui, &text, Palette::of(ui).weak);
    if let Some((shader, line)) = refusal.place
        && ui.link(place(model, refusal)).clicked()
    {
        shared.show_source(&model.capture[shader].name, line);
    }
}

/// Badges for what the optimiser did to make a dispatch.
pub fn rewrites(ui: &mut Ui, dispatch: &Dispatch) {
    let palette = Palette::of(ui);
    if dispatch.fused {
        widgets::badge(ui, "fused", palette.downstream);
    }
    if dispatch.batched {
        widgets::badge(ui, "batched", palette.upstream);
    }
    if dispatch.baked {
        widgets::badge(ui, "constants baked", palette.downstream);
    }
    if dispatch.built_in {
        widgets::badge(ui, "built in", palette.good);
    } else if !dispatch.changes.is_empty() {
        widgets::badge(ui, "restructured", palette.good);
    } else if !dispatch.fused && !dispatch.batched && !dispatch.baked {
        ui.weak("as written");
    }
}

/// The time of a dispatch, where the run tells it.
pub fn total(model: &Model, dispatch: usize) -> Option<Total> {
    model.timing.as_ref()?.dispatches[dispatch]
}

/// How often a run makes a dispatch.
pub fn times(dispatch: &Dispatch) -> String {
    let bound = if dispatch.may_stop { "≤ " } else { "" };
    format!("{bound}{} ×", units::count(dispatch.times.unwrap_or(1)))
}

struct Dispatches<'a>(&'a Model);

impl Rows for Dispatches<'_> {
    fn len(&self) -> usize {
        self.0.capture.dispatches.len()
    }

    fn item(&self, row: usize) -> Item {
        Item::Dispatch(row)
    }

    fn columns(&self) -> Vec<(String, f32)> {
        columns([
            ("Dispatch", 260.0),
            ("Nodes", 60.0),
            ("In a run", 76.0),
            ("Time", 150.0),
            ("Rewrite", 220.0),
        ])
    }

    fn rank(&self, row: usize, column: usize) -> f64 {
        let dispatch = &self.0.capture.dispatches[row];
        match column {
            1 => dispatch.nodes.len() as f64,
            2 => dispatch.times.unwrap_or(1) as f64,
            3 => total(self.0, row).unwrap_or_default().seconds,
            _ => {
                let flags = [
                    dispatch.fused,
                    dispatch.batched,
                    !dispatch.changes.is_empty(),
                    dispatch.baked,
                ];
                f64::from(
                    flags
                        .into_iter()
                        .fold(0, |rank, flag| 2 * rank + u8::from(flag)),
                )
            }
        }
    }

    fn cell(&self, ui: &mut Ui, row: usize, column: usize) {
        let dispatch = &self.0.capture.dispatches[row];
        match column {
            1 => drop(ui.label(units::count(dispatch.nodes.len()))),
            2 => drop(ui.label(times(dispatch))),
            3 => drop(ui.label(total(self.0, row).map_or("–".to_owned(), |it| it.to_string()))),
            _ => rewrites(ui, dispatch),
        }
    }

    fn is_idle(&self, _: usize) -> bool {
        false
    }
}
