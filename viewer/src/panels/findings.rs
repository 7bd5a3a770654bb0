//! What a check found, and the controls for watching one thread.

use egui::{DragValue, Label, RichText, ScrollArea, Ui};
use kernelgraph_wgpu::capture::{Check, NodeIndex};
use kernelgraph_wgpu::{Finding, Location};

use super::code::{Mark, Tone};
use super::{Request, Shared, source};
use crate::model::{Item, Model};
use crate::theme::{self, Palette};
use crate::widgets::{self, badge, section};
use crate::{icons, units};

/// More findings than this are counted, and not listed.
const MOST_ROWS: usize = 200;
/// The most values that stand beside one line.
const MOST_VALUES: usize = 12;

/// The list below the graph.
pub fn show(ui: &mut Ui, model: &Model, check: &Check, shared: &mut Shared) {
    let palette = Palette::of(ui);
    ui.horizontal(|ui| {
        let (icon, colour, text) = match check.findings.len() {
            0 => (icons::CHECK, palette.good, "No findings".to_owned()),
            count => (
                icons::WARNING,
                palette.error,
                units::plural(count, "finding"),
            ),
        };
        ui.label(RichText::new(icon).color(colour));
        ui.label(RichText::new(text).font(theme::strong(13.0)));
        if !check.complete {
            badge(ui, "stopped early", palette.warning);
        }
        (check.notes.iter())
            .for_each(|note| _ = ui.add(Label::new(RichText::new(note).weak()).truncate()));
    });
    ScrollArea::vertical()
        .auto_shrink([false, true])
        .show(ui, |ui| {
            for finding in check.findings.iter().take(MOST_ROWS) {
                ui.separator();
                row(ui, model, finding, shared);
            }
        });
}

fn row(ui: &mut Ui, model: &Model, finding: &Finding, shared: &mut Shared) {
    ui.horizontal(|ui| {
        badge(
            ui,
            &finding.kind.to_string().replace('_', " "),
            Palette::of(ui).error,
        );
        let node = &finding.occasion.node;
        if ui
            .link(node)
            .accessible_name(format!("Go to node {node}"))
            .clicked()
            && let Some(at) = model.capture.nodes.iter().position(|it| it.name == *node)
        {
            shared.tab = super::Tab::Graph;
            shared.jump_to(model, Item::Node(NodeIndex(at)));
        }
        if let Some(Location { file, line, .. }) = &finding.location
            && ui.link(format!("{}:{line}", source::short(file))).clicked()
        {
            shared.show_source(file, *line);
        }
        if finding.count > 1 {
            ui.weak(format!("{} times", units::count(finding.count)));
        }
        if let Some(thread) = finding.thread.filter(|_| shared.has_graph)
            && ui.small_button("Watch this thread").clicked()
        {
            shared.requests.push(Request::Watch(node.clone(), thread));
        }
    });
    ui.add(
        Label::new(widgets::with_names(ui, &finding.message))
            .wrap()
            .selectable(true),
    );
}

/// The part of the inspector that picks a thread of a launch.
pub fn watch_controls(ui: &mut Ui, node: &str, shared: &mut Shared) {
    section(ui, "Watch a thread");
    ui.horizontal(|ui| {
        for (axis, id) in ["x", "y", "z"].into_iter().zip(&mut shared.thread) {
            ui.add(DragValue::new(id).prefix(format!("{axis} ")))
                .accessible_name(format!("Thread {axis}"));
        }
        let hint = "Run the graph on the CPU, and show this thread's values beside the source.";
        if ui.button("Watch").on_hover_text(hint).clicked() {
            shared
                .requests
                .push(Request::Watch(node.to_owned(), shared.thread));
        }
    });
}

/// Picks one of the launches in which the watched thread ran.
pub fn trace_chooser(ui: &mut Ui, check: &Check, shared: &mut Shared) {
    let Some(last) = check.traces.len().checked_sub(1) else {
        return;
    };
    shared.trace = shared.trace.min(last);
    if last > 0 {
        ui.add(
            DragValue::new(&mut shared.trace)
                .range(0..=last)
                .prefix("launch "),
        )
        .accessible_name("Launch shown");
    }
    let trace = &check.traces[shared.trace];
    let [x, y, z] = trace.thread;
    let title = format!("{}, thread ({x}, {y}, {z})", trace.occasion).replace('`', "");
    ui.add(Label::new(RichText::new(title).color(Palette::of(ui).accent)).truncate());
}

/// The findings and the watched values in one text. `line_of` gives a place's line there, if it is in that text.
pub fn marks(check: &Check, trace: usize, line_of: impl Fn(&Location) -> Option<u32>) -> Vec<Mark> {
    let mut values = std::collections::BTreeMap::<u32, Vec<String>>::new();
    for value in check.traces.get(trace).iter().flat_map(|it| &it.values) {
        if let Some(line) = line_of(&value.location) {
            let known = values.entry(line).or_default();
            match known.len() {
                MOST_VALUES => known.push("…".to_owned()),
                ..MOST_VALUES => known.push(format!("{} = {}", value.name, value.value)),
                _ => {}
            }
        }
    }
    let findings = check.findings.iter().filter_map(|finding| {
        let location = finding.location.as_ref()?;
        Some(Mark {
            line: line_of(location)?,
            message: finding.kind.to_string().replace('_', " "),
            tone: Tone::Fault {
                column: location.column,
            },
        })
    });
    let values = values.into_iter().map(|(line, values)| Mark {
        line,
        message: values.join("   "),
        tone: Tone::Values,
    });
    findings.chain(values).collect()
}
