//! What the optimiser gains, or costs, on the examples' own code.

#![allow(
    dead_code,
    reason = "the examples' modules hold more than is measured here"
)]

mod examples;
mod live;

#[path = "../../../../examples/gpt2/generate.rs"]
mod generate;
#[path = "../../../../examples/solver/market.rs"]
mod market;
#[path = "../../../../examples/solver/matrix.rs"]
mod matrix;
#[path = "../../../../examples/gpt2/model.rs"]
mod model;
#[path = "../../../../examples/sort/prefix_sum.rs"]
mod prefix_sum;
#[path = "../../../../examples/sort/radix_sort.rs"]
mod radix_sort;
#[path = "../../../../examples/particles/simulation.rs"]
mod simulation;
#[path = "../../../../examples/solver/solver.rs"]
mod solver;
#[path = "../../../../examples/gpt2/weights.rs"]
mod weights;

use std::{path::PathBuf, process::Command};

use clap::{Parser, ValueEnum};
use examples::{Example, Running};
use kernelgraph_benches::{
    Result, child,
    measure::{median, seconds},
    report::{Goal::AtMost, Table, Targets, duration, heading, size},
    sides::{Timed, compare},
};
use kernelgraph_wgpu::{Device, Optimize};

/// Runs the examples with the optimiser on and off. Outputs that differ fail the run.
#[derive(Parser)]
struct Arguments {
    /// The examples to run (default: all)
    examples: Vec<Example>,
    /// The device to measure, by index or part of its name (default: the best)
    #[arg(long)]
    device: Option<String>,
    /// Where the examples' folders are
    #[arg(long, default_value = "examples")]
    folder: PathBuf,
    /// How many new processes time each first result
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    cold_samples: u8,
    /// Prints the seconds to one first result, with the optimiser or without
    #[arg(long, hide = true)]
    cold: Option<bool>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let device = arguments
        .device
        .as_deref()
        .map_or_else(Device::best, Device::select)?;
    let examples = match &arguments.examples[..] {
        [] => Example::value_variants(),
        chosen => chosen,
    };
    if let Some(on) = arguments.cold {
        let inputs = examples[0].inputs(&arguments.folder, is_software(&device))?;
        let time = seconds(|| {
            let mut running =
                inputs.compile(&device, if on { Optimize::On } else { Optimize::Off })?;
            Ok((running.result()?, running))
        });
        println!("{}", time?);
        return Ok(());
    }
    heading(&format!(
        "The examples on {}, optimiser on / off",
        device.info().name
    ));
    let mut table = Table::new([
        "example",
        "dispatches",
        "latency",
        "back to back",
        "cold first result",
        "scratch",
        "most live in a wave",
    ]);
    let mut targets = Targets::default();
    for &example in examples {
        table.row(measure(&arguments, &device, example, &mut targets)?);
    }
    table.print();
    targets.print();
    Ok(())
}

fn is_software(device: &Device) -> bool {
    let (adapter, ..) = kernelgraph_wgpu::wgpu_30::raw(device);
    adapter.get_info().device_type == wgpu::DeviceType::Cpu
}

/// One row of the table.
fn measure(
    arguments: &Arguments,
    device: &Device,
    example: Example,
    targets: &mut Targets,
) -> Result<[String; 7]> {
    let name = example
        .to_possible_value()
        .expect("none is skipped")
        .get_name()
        .to_owned();
    let cold = cold_starts(arguments, device, &name)?;
    let inputs = example.inputs(&arguments.folder, is_software(device))?;
    let mut sides = [
        inputs.compile(device, Optimize::On)?,
        inputs.compile(device, Optimize::Off)?,
    ];
    let [on, off] = sides.each_mut().map(Running::result);
    if !on?
        .iter()
        .zip(&off?)
        .all(|(on, off)| agree(on, off, example.tolerance()))
    {
        return Err(format!("{name}: the optimiser changed the outputs").into());
    }
    let stats = sides.each_mut().map(|side| side.program().stats());
    let live = live::most_live_bytes(sides[0].program().plan()) as f64;
    let turn = if is_software(device) { 1.0 } else { 0.1 };
    let timings = compare(sides.iter_mut().map(|side| side as &mut dyn Timed), turn)?;

    let latency = timings[0].latency / timings[1].latency;
    targets.ratio(
        format!("{name}: latency, on over off"),
        latency,
        AtMost(1.0),
    );
    targets.ratio(
        format!("{name}: cold first result, on over off"),
        cold[0] / cold[1],
        AtMost(2.0),
    );
    if live > 0.0 {
        let scratch = stats[0].scratch_bytes as f64;
        targets.ratio(
            format!("{name}: scratch over the most live"),
            scratch / live,
            AtMost(1.25),
        );
    }
    let both = |cell: &dyn Fn(usize) -> String| format!("{} / {}", cell(0), cell(1));
    Ok([
        name,
        both(&|side| stats[side].dispatches.to_string()),
        both(&|side| duration(timings[side].latency)),
        both(&|side| duration(timings[side].back_to_back)),
        both(&|side| duration(cold[side])),
        both(&|side| size(stats[side].scratch_bytes as f64)),
        size(live),
    ])
}

fn agree(a: &[f64], b: &[f64], tolerance: f64) -> bool {
    let allowed = tolerance * b.iter().fold(0.0, |most, b| b.abs().max(most));
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| (a - b).abs() <= allowed)
}

/// The seconds from an example's inputs to its outputs on the host, with the optimiser and without.
///
/// These kernels cannot be made new, so each sample is a process with the drivers' caches off.
fn cold_starts(arguments: &Arguments, device: &Device, example: &str) -> Result<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..arguments.cold_samples {
        for (samples, on) in samples.iter_mut().zip(["true", "false"]) {
            let mut job = Command::new(std::env::current_exe()?);
            job.env("__GL_SHADER_DISK_CACHE", "0")
                .env("MESA_SHADER_CACHE_DISABLE", "true");
            job.args([
                example,
                "--cold",
                on,
                "--device",
                &device.info().index.to_string(),
            ]);
            samples.push(
                child::output(job.arg("--folder").arg(&arguments.folder))?
                    .trim()
                    .parse()?,
            );
        }
    }
    Ok(samples.map(median))
}
