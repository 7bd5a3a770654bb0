//! What the optimiser gains, or costs, on the examples' graph files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelgraph_wgpu::file::{Array, GraphFile, Loader};
use kernelgraph_wgpu::{Device, Executable, Optimize, Plan, Resource};

use super::Bench;
use crate::measure::{median_of, seconds};
use crate::report::Goal::AtMost;
use crate::report::{Table, Targets, duration, heading, size};
use crate::sides::{Timed, compare};
use crate::{Result, child};

const SETTINGS: [Optimize; 2] = [Optimize::On, Optimize::Off];

pub(super) fn run(bench: &Bench) -> Result<()> {
    heading("The examples, optimiser on / off");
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
    for path in graph_files(&bench.examples)? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let file = Loader::new().load(&path)?;
        let [on, off] = SETTINGS.map(|optimize| compile(&bench.device, &file, optimize));
        let mut programs = [on?, off?];
        let [on, off] = programs
            .each_mut()
            .map(|program| first_result(program, &file));
        if !on?.iter().zip(&off?).all(|(on, off)| agree(on, off)) {
            return Err(format!("{}: the optimiser changed the outputs", path.display()).into());
        }
        let stats = programs.each_ref().map(Executable::stats);
        let live = most_live_bytes(programs[0].plan()) as f64;
        let timings = compare(
            programs.iter_mut().map(|program| program as &mut dyn Timed),
            bench.turn(),
        )?;
        let cold = [
            cold_start(bench, &path, Optimize::On)?,
            cold_start(bench, &path, Optimize::Off)?,
        ];

        let both = |cell: &dyn Fn(usize) -> String| format!("{} / {}", cell(0), cell(1));
        table.row([
            name.to_string(),
            both(&|side| stats[side].dispatches.to_string()),
            both(&|side| duration(timings[side].latency)),
            both(&|side| duration(timings[side].back_to_back)),
            both(&|side| duration(cold[side])),
            both(&|side| size(stats[side].scratch_bytes as f64)),
            size(live),
        ]);
        targets.ratio(
            format!("{name}: latency, on over off"),
            timings[0].latency / timings[1].latency,
            AtMost(1.0),
        );
        targets.ratio(
            format!("{name}: cold first result, on over off"),
            cold[0] / cold[1],
            AtMost(2.0),
        );
        if live > 0.0 {
            targets.ratio(
                format!("{name}: scratch over the most live"),
                stats[0].scratch_bytes as f64 / live,
                AtMost(1.25),
            );
        }
    }
    table.print();
    targets.print();
    Ok(())
}

/// Every `FOLDER/*/*.toml`.
fn graph_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for example in folder
        .read_dir()
        .map_err(|error| format!("{}: {error}", folder.display()))?
    {
        for file in example?.path().read_dir().into_iter().flatten() {
            files.push(file?.path());
        }
    }
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "toml")
    });
    files.sort();
    Ok(files)
}

fn compile(device: &Device, file: &GraphFile, optimize: Optimize) -> Result<Executable> {
    Ok(device
        .compiler()
        .optimize(optimize)
        .compile(&file.graph, &file.outputs)?)
}

fn first_result(program: &mut Executable, file: &GraphFile) -> Result<Vec<Array>> {
    program.run()?;
    file.named_outputs()
        .map(|(_, output)| {
            Ok(Array::new(
                output.layout.clone(),
                program.read(output.contents()).wait()?,
            )?)
        })
        .collect()
}

/// Fusing may change floats by rounding, and so a pixel by one level of 255.
fn agree(a: &Array, b: &Array) -> bool {
    let scale = b.values().map(f64::abs).fold(0.0, f64::max);
    a.values()
        .zip(b.values())
        .all(|(a, b)| (a - b).abs() <= scale / 200.0)
}

/// The most bytes of scratch that are between their first and last use in any wave of the nodes as
/// written. A block counts as one wave.
fn most_live_bytes(plan: &Plan) -> u64 {
    let graph = plan.graph().data();
    let waves = plan.waves_in(None);
    let mut spans = HashMap::new();
    for (wave, nodes) in waves.iter().enumerate() {
        let (mut pending, mut uses) = (nodes.clone(), Vec::new());
        while let Some(node) = pending.pop() {
            graph.append_uses(&graph.nodes[node], &mut uses);
            pending.extend(plan.waves_in(Some(node)).concat());
        }
        for used in uses {
            spans.entry(used.slice.resource).or_insert((wave, wave)).1 = wave;
        }
    }
    let outputs: Vec<Resource> = plan.outputs().collect();
    let live_in = |wave: usize| {
        let live = spans.iter().filter(|&(&key, &(first, last))| {
            first <= wave && (wave <= last || outputs.contains(&graph.resource(key)))
        });
        let scratch = live
            .map(|(&key, _)| &graph.resources[key])
            .filter(|resource| !resource.lifetime.outlives_run());
        scratch
            .map(|resource| resource.bytes(0..resource.extent()))
            .sum()
    };
    (0..waves.len()).map(live_in).max().unwrap_or(0)
}

/// The seconds from a loaded graph file to its outputs on the host.
pub fn cold(path: &Path, device: &str, optimize: Optimize) -> Result<Vec<f64>> {
    let (device, file) = (Device::select(device)?, Loader::new().load(path)?);
    let time = seconds(|| {
        let mut program = compile(&device, &file, optimize)?;
        Ok((first_result(&mut program, &file)?, program))
    });
    Ok(vec![time?])
}

/// These kernels cannot be made new, so each sample is a process with the drivers' caches off.
fn cold_start(bench: &Bench, path: &Path, optimize: Optimize) -> Result<f64> {
    let mut job = Command::new(std::env::current_exe()?);
    job.env("__GL_SHADER_DISK_CACHE", "0")
        .env("MESA_SHADER_CACHE_DISABLE", "true");
    job.arg("cold")
        .arg(path)
        .arg(bench.device.info().index.to_string());
    job.args((optimize == Optimize::Off).then_some("--no-optimize"));
    median_of(bench.size(3, 1), || {
        Ok(child::output(&mut job)?.trim().parse()?)
    })
}
