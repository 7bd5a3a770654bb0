//! `kernelgraph info`.

use std::fmt::Display;
use std::io::Write;

#[cfg(feature = "driver-stats")]
use kernelgraph_wgpu::DriverStats;
use kernelgraph_wgpu::file::GraphFile;
use kernelgraph_wgpu::{BindingInfo, Device, Kernel, KernelInfo, OverrideInfo};
use serde::Serialize;

use crate::arguments::Info;
use crate::print::{self, plain};
use crate::{Result, devices};

/// One kernel on one device.
#[derive(Serialize)]
struct KernelRow<'a> {
    #[serde(flatten)]
    info: &'a KernelInfo,
    device_index: usize,
    supported: bool,
    #[cfg(feature = "driver-stats")]
    driver_stats: Option<DriverStats>,
}

pub fn info(arguments: &Info, out: &mut dyn Write) -> Result {
    let (file, _) = arguments.source.load()?;
    let kernels = match &arguments.kernels[..] {
        [] => file.kernels().map(|(_, kernel)| kernel).collect(),
        names => names
            .iter()
            .map(|name| Ok(file.kernel(name)?))
            .collect::<Result<Vec<_>>>()?,
    };
    if kernels.is_empty() {
        print::message(
            "warning",
            &format_args!("{} has no compute kernels", arguments.source.file.display()),
        );
    }
    let devices = devices::open(&arguments.devices)?;
    let on_each = |&kernel| {
        devices
            .iter()
            .map(|device| KernelRow::new(arguments, &file, kernel, device))
            .collect()
    };
    let entries: Vec<Vec<KernelRow>> = kernels.iter().map(on_each).collect::<Result<_>>()?;
    if arguments.json {
        return Ok(print::json(
            out,
            &entries.iter().flatten().collect::<Vec<_>>(),
        )?);
    }
    for device in &devices {
        writeln!(
            out,
            "device {}: {}",
            device.info().index,
            devices::title(device)
        )?;
    }
    for entries in &entries {
        print_kernel(entries, out)?;
    }
    #[cfg(feature = "driver-stats")]
    if arguments.driver_stats {
        let offered = entries
            .iter()
            .flatten()
            .any(|entry| entry.driver_stats.is_some());
        let note = if offered {
            "come from a twin pipeline, not the one that runs"
        } else {
            "are not offered by these drivers"
        };
        writeln!(out, "\nRegisters, spills and code size {note}.")?;
    }
    Ok(())
}

impl<'a> KernelRow<'a> {
    #[cfg_attr(not(feature = "driver-stats"), expect(unused_variables))]
    fn new(
        arguments: &Info,
        file: &'a GraphFile,
        kernel: Kernel,
        device: &'a Device,
    ) -> Result<Self> {
        let info = device.kernel_info(&file.graph, kernel)?;
        Ok(Self {
            info,
            device_index: device.info().index,
            supported: info.is_supported(),
            #[cfg(feature = "driver-stats")]
            driver_stats: match arguments.driver_stats && info.is_supported() {
                true => device.driver_stats(&file.graph, kernel)?,
                false => None,
            },
        })
    }
}

/// What the device does not tell is a dash.
fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

fn print_kernel(entries: &[KernelRow], out: &mut dyn Write) -> Result {
    let info = entries[0].info;
    writeln!(out, "\n{}", plain(&info.kernel))?;
    let size = info
        .workgroup_size
        .map(|[x, y, z]| format!("{x} x {y} x {z}"));
    let bytes = |bytes: Option<u64>| or_dash(bytes.map(|bytes| format!("{bytes} bytes")));
    let facts = [
        ("workgroup size", or_dash(size)),
        ("workgroup memory", bytes(info.workgroup_memory_bytes)),
        ("private memory", bytes(info.private_memory_bytes)),
        (
            "overrides",
            info.overrides
                .iter()
                .map(override_text)
                .collect::<Vec<_>>()
                .join(", "),
        ),
        (
            "features",
            info.features
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        ),
    ];
    let facts = facts.into_iter().filter(|(_, text)| !text.is_empty());
    print::table(
        out,
        "  ",
        facts.map(|(title, text)| vec![title.to_owned(), text]),
    )?;
    if !info.bindings.is_empty() {
        let header = ["binding", "slot", "kind", "access", "least bytes", "stride"]
            .map(String::from)
            .to_vec();
        writeln!(out)?;
        print::table(
            out,
            "  ",
            [header]
                .into_iter()
                .chain(info.bindings.iter().map(binding_row)),
        )?;
    }
    writeln!(out)?;
    print::table(out, "  ", device_rows(entries))?;
    for entry in entries {
        for obstacle in &entry.info.obstacles {
            writeln!(
                out,
                "  not on device {}: {}",
                entry.device_index,
                print::plain_lines(obstacle)
            )?;
        }
    }
    Ok(())
}

fn override_text(
    OverrideInfo {
        name,
        value,
        has_default,
        ..
    }: &OverrideInfo,
) -> String {
    match value {
        Some(value) => format!("{name} = {value}"),
        None if *has_default => format!("{name} (default)"),
        None => format!("{name} (no value)"),
    }
}

fn binding_row(
    BindingInfo {
        name,
        group,
        binding,
        kind,
        access,
        least_size,
        stride,
        ..
    }: &BindingInfo,
) -> Vec<String> {
    vec![
        name.clone(),
        format!("{group}.{binding}"),
        kind.to_string(),
        access.to_string(),
        or_dash(*least_size),
        or_dash(*stride),
    ]
}

/// A row for each fact, and a column for each device.
fn device_rows(entries: &[KernelRow]) -> Vec<Vec<String>> {
    let row = |title: &str, cell: &dyn Fn(&KernelRow) -> String| {
        [title.to_owned()]
            .into_iter()
            .chain(entries.iter().map(cell))
            .collect::<Vec<_>>()
    };
    let subgroup_sizes =
        |info: &KernelInfo| match (info.min_subgroup_size?, info.max_subgroup_size?) {
            (least, greatest) if least == greatest => Some(least.to_string()),
            (least, greatest) => Some(format!("{least} to {greatest}")),
        };
    let rows = vec![
        row("", &|entry| format!("device {}", entry.device_index)),
        row("runs here", &|entry| {
            if entry.supported { "yes" } else { "no" }.to_owned()
        }),
        row("largest workgroup", &|entry| {
            entry.info.max_workgroup_invocations.to_string()
        }),
        row("preferred multiple", &|entry| {
            or_dash(entry.info.preferred_workgroup_multiple)
        }),
        row("subgroup size", &|entry| {
            or_dash(subgroup_sizes(entry.info))
        }),
        row("most subgroups", &|entry| or_dash(entry.info.max_subgroups)),
    ];
    #[cfg(feature = "driver-stats")]
    if entries.iter().any(|entry| entry.driver_stats.is_some()) {
        let stat = |title, pick: fn(&DriverStats) -> Option<u64>| {
            row(title, &|entry| {
                or_dash(entry.driver_stats.as_ref().and_then(pick))
            })
        };
        let stats = [
            stat("registers", |stats| stats.registers),
            stat("spilled bytes", |stats| stats.spill_bytes),
            stat("code bytes", |stats| stats.code_bytes),
        ];
        return [&rows[..], &stats].concat();
    }
    rows
}
