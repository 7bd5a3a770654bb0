//! Every kernel against every device, and one kernel in full.

use egui::{RichText, Ui};
use kernelgraph_wgpu::KernelInfo;
use kernelgraph_wgpu::capture::KernelIndex;

use super::table::{Rows, Table, columns};
use super::{Shared, code};
use crate::model::{Item, Model};
use crate::theme::Palette;
use crate::widgets::{callout, fact, section};
use crate::{icons, units};

/// The columns before those of the devices.
const OWN_COLUMNS: usize = 5;
const UNKNOWN: &str = "–";

pub fn show(ui: &mut Ui, table: &mut Table, model: &Model, shared: &mut Shared) {
    let (kernels, devices) = (model.capture.kernels.len(), model.capture.devices.len());
    let summary = format!(
        "{} · {} live · {}",
        units::plural(kernels, "kernel"),
        units::count(model.live_kernels),
        units::plural(devices, "device")
    );
    table.show(ui, model, shared, &Kernels(model), &summary);
}

/// What does not depend on the device is the same in each one's answer.
fn any_info(model: &Model, kernel: usize) -> Option<&KernelInfo> {
    model
        .capture
        .devices
        .first()
        .map(|device| &device.kernels[kernel])
}

fn workgroup(info: Option<&KernelInfo>) -> String {
    info.and_then(|info| info.workgroup_size)
        .map_or(UNKNOWN.to_owned(), units::dimensions)
}

fn memory(bytes: Option<u64>) -> String {
    bytes.map_or(UNKNOWN.to_owned(), units::bytes)
}

struct Kernels<'a>(&'a Model);

impl Rows for Kernels<'_> {
    fn len(&self) -> usize {
        self.0.capture.kernels.len()
    }

    fn item(&self, row: usize) -> Item {
        Item::Kernel(KernelIndex(row))
    }

    fn columns(&self) -> Vec<(String, f32)> {
        let mut columns = columns([
            ("Kernel", 116.0),
            ("Live", 58.0),
            ("Workgroup", 86.0),
            ("Shared", 66.0),
            ("Time", 62.0),
        ]);
        columns.extend(
            self.0
                .capture
                .devices
                .iter()
                .map(|device| (device.name.clone(), 164.0)),
        );
        columns
    }

    fn rank(&self, row: usize, column: usize) -> f64 {
        let info = any_info(self.0, row);
        match column {
            1 => self.0.live_launches[row] as f64,
            2 => info
                .and_then(|info| info.workgroup_size)
                .map_or(0.0, |size| size.map(f64::from).iter().product()),
            3 => info
                .and_then(|info| info.workgroup_memory_bytes)
                .unwrap_or(0) as f64,
            4 => self
                .0
                .timing
                .as_ref()
                .and_then(|timing| timing.kernel_seconds[row])
                .unwrap_or(0.0),
            _ => self.0.capture.devices[column - OWN_COLUMNS].kernels[row]
                .obstacles
                .len() as f64,
        }
    }

    fn cell(&self, ui: &mut Ui, row: usize, column: usize) {
        let info = any_info(self.0, row);
        ui.label(match column {
            1 => format!(
                "{} of {}",
                units::count(self.0.live_launches[row]),
                units::count(self.0.launches[row].len())
            ),
            2 => workgroup(info),
            3 => memory(info.and_then(|info| info.workgroup_memory_bytes)),
            4 => Some(self.rank(row, column))
                .filter(|&seconds| seconds > 0.0)
                .map_or(UNKNOWN.to_owned(), units::time),
            _ => {
                return fit(
                    ui,
                    &self.0.capture.devices[column - OWN_COLUMNS].kernels[row],
                );
            }
        });
    }

    fn is_idle(&self, row: usize) -> bool {
        self.0.live_launches[row] == 0 && !self.0.capture.nodes.is_empty()
    }
}

fn fit(ui: &mut Ui, info: &KernelInfo) {
    let palette = Palette::of(ui);
    if info.is_supported() {
        ui.colored_label(palette.good, icons::CHECK);
        ui.weak(info.compile_time().map_or("fits".to_owned(), |time| {
            format!("compiled in {}", units::time(time.as_secs_f64()))
        }));
    } else {
        let reasons: Vec<String> = info.obstacles.iter().map(ToString::to_string).collect();
        ui.colored_label(
            palette.error,
            format!("{}  {}", icons::CROSS, reasons.join("; ")),
        );
    }
}

pub fn details(ui: &mut Ui, model: &Model, index: KernelIndex, shared: &mut Shared) {
    let (capture, kernel) = (&model.capture, &model.capture[index]);
    for device in &capture.devices {
        for obstacle in &device.kernels[index.0].obstacles {
            callout(
                ui,
                &format!("It does not fit {}: {obstacle}", device.name),
                Palette::of(ui).error,
            );
        }
    }
    if let Some(info) = any_info(model, index.0) {
        needs(ui, info);
    }
    for device in &capture.devices {
        section(ui, &device.name);
        on_device(ui, &device.kernels[index.0]);
    }
    section(ui, "Source");
    let shader = &capture[kernel.shader];
    code::excerpt(
        ui,
        shader,
        first_line(&shader.source, &kernel.entry_point),
        shared,
    );
}

fn needs(ui: &mut Ui, info: &KernelInfo) {
    fact(ui, "Workgroup", workgroup(Some(info)));
    fact(ui, "Shared memory", memory(info.workgroup_memory_bytes));
    fact(ui, "Private memory", memory(info.private_memory_bytes));
    if !info.features.is_empty() {
        fact(
            ui,
            "Features",
            info.features
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        );
    }
    if !info.bindings.is_empty() {
        section(ui, "Bindings");
    }
    for binding in info.bindings.iter().take(64) {
        let stride = binding.stride.map(|stride| format!(", stride {stride}"));
        let size = stride
            .or(binding.least_size.map(|size| format!(", {size} bytes")))
            .unwrap_or_default();
        let text = format!("{}, {}{size}", binding.kind, binding.access);
        fact(
            ui,
            &format!("{}.{}  {}", binding.group, binding.binding, binding.name),
            RichText::new(text).size(12.0),
        );
    }
    if !info.overrides.is_empty() {
        section(ui, "Overrides");
    }
    for constant in info.overrides.iter().take(64) {
        let value = match (constant.value, constant.default) {
            (Some(value), _) => units::number(value),
            (_, Some(default)) => format!("{}, its default", units::number(default)),
            _ if constant.has_default => UNKNOWN.to_owned(),
            _ => "no value".to_owned(),
        };
        fact(ui, &constant.name, value);
    }
}

fn on_device(ui: &mut Ui, info: &KernelInfo) {
    ui.horizontal_wrapped(|ui| fit(ui, info));
    fact(
        ui,
        "Largest group",
        units::count(info.max_workgroup_invocations),
    );
    if let Some((least, most)) = info.min_subgroup_size.zip(info.max_subgroup_size) {
        fact(
            ui,
            "Subgroup size",
            if least == most {
                least.to_string()
            } else {
                format!("{least} to {most}")
            },
        );
    }
    for (name, number) in [
        ("Best multiple", info.preferred_workgroup_multiple),
        ("Most subgroups", info.max_subgroups),
    ] {
        number
            .into_iter()
            .for_each(|number| fact(ui, name, number.to_string()));
    }
}

/// The line of a function, or of the attributes above it, from 1.
fn first_line(source: &str, function: &str) -> u32 {
    let declares = |line: &str| {
        line.split("fn ").skip(1).any(|rest| {
            rest.split('(')
                .next()
                .is_some_and(|name| name.trim() == function)
        })
    };
    let mut first = 1;
    for (number, line) in (1..).zip(source.lines()) {
        if declares(line) {
            return first;
        }
        if !line.trim_start().starts_with('@') || line.contains([';', '{']) {
            first = number + 1;
        }
    }
    1
}
