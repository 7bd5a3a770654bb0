//! `kernelgraph plan`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;

use kernelgraph_wgpu::file::GraphFile;
use kernelgraph_wgpu::internal::{DeviceFacts, Schedule, ScheduleOptions};
use kernelgraph_wgpu::{Compiler, Feature, Node, Optimize, Plan, Rewrites};
use serde::Serialize;

use crate::print::{self, counted, plain};
use crate::{Result, arguments, devices};

#[derive(Serialize)]
struct Report<'a> {
    live: Vec<&'a str>,
    pruned: Vec<&'a str>,
    edges: Vec<[&'a str; 2]>,
    waves: Vec<Vec<&'a str>>,
    reasons: BTreeMap<&'a str, String>,
    rewrites: Option<Rewrites>,
}

pub fn plan(arguments: &arguments::Plan, out: &mut dyn Write) -> Result {
    let (file, _) = arguments.request.load()?;
    let plan = arguments.request.plan(&file, &file.outputs)?;
    (plan.warnings().iter()).for_each(|warning| print::message("warning", warning));
    if arguments.dot {
        return Ok(out.write_all(plan.to_dot().as_bytes())?);
    }
    let rewrites = match arguments.optimization.mode.optimize() {
        Optimize::Off => Ok(None),
        _ if !arguments.devices.is_empty() => Ok(Some(on_devices(arguments, &file)?)),
        _ if arguments.optimization.tuning.is_some() => {
            return Err("a tuning is for a device; add --device".into());
        }
        optimize => on_any_device(&plan, optimize).map(Some),
    };
    if arguments.wgsl {
        let rewrites = rewrites?.unwrap_or_default();
        let generated = rewrites.kernels.iter().map(|it| (&it.name, &it.source));
        let baked = rewrites.baked.iter().map(|it| (&it.name, &it.source));
        for (name, source) in generated.chain(baked) {
            writeln!(out, "// {}\n{}\n", plain(name), print::plain_lines(source))?;
        }
        return Ok(());
    }
    let names = plan
        .live()
        .chain(plan.pruned())
        .map(|node| Ok((node, file.graph.node_name(node)?)));
    let names: HashMap<Node, String> = names.collect::<Result<_>>()?;
    let name = |node: Node| names[&node].as_str();
    let mut seen = HashSet::new();
    // Only the JSON lists the edges, which may be far more than the nodes.
    let edges = arguments.json.then(|| plan.edges()).into_iter().flatten();
    let edges = edges.filter(|edge| seen.insert((edge.from, edge.to)));
    let report = Report {
        live: plan.live().map(name).collect(),
        pruned: plan.pruned().map(name).collect(),
        edges: edges.map(|edge| [name(edge.from), name(edge.to)]).collect(),
        waves: plan
            .waves()
            .into_iter()
            .map(|wave| wave.into_iter().map(name).collect())
            .collect(),
        reasons: names
            .iter()
            .map(|(&node, name)| Ok((name.as_str(), plan.explain(node)?)))
            .collect::<Result<_>>()?,
        rewrites: rewrites.as_ref().ok().cloned().flatten(),
    };
    if arguments.json {
        return Ok(print::json(out, &report)?);
    }
    report.print(out)?;
    if let Err(error) = rewrites {
        writeln!(
            out,
            "\nFusing and batching depend on the device here: {}",
            print::plain_lines(error)
        )?;
    }
    Ok(())
}

/// What the optimiser does on a device with WebGPU's default limits, and whatever features the graph needs.
fn on_any_device(plan: &Plan, optimize: Optimize) -> Result<Rewrites> {
    let options = ScheduleOptions {
        optimize,
        ..ScheduleOptions::default()
    };
    let device = DeviceFacts {
        features: Feature::ALL.to_vec(),
        storage_textures: DeviceFacts::storage_texture_kinds().collect(),
        ..DeviceFacts::default()
    };
    Ok(Schedule::new(plan, &device, &options)?.rewrites())
}

/// What it does on the devices that were named, as `run` would compile for them.
fn on_devices(arguments: &arguments::Plan, file: &GraphFile) -> Result<Rewrites> {
    let (request, devices) = (&arguments.request, devices::open(&arguments.devices)?);
    devices::use_cache(&devices);
    let mut compiler = Compiler::new(&devices)
        .optimize(arguments.optimization.mode.optimize())
        .tuning(&arguments.optimization.load_tuning(None)?);
    if let Some(phase) = &request.phase {
        compiler = compiler.phase(phase);
    }
    Ok(compiler.compile(&file.graph, &file.outputs[..])?.rewrites())
}

impl Report<'_> {
    fn print(&self, out: &mut dyn Write) -> Result {
        let (live, waves) = (
            counted(self.live.len(), "live node", "live nodes"),
            counted(self.waves.len(), "wave", "waves"),
        );
        writeln!(out, "{live} in {waves}, {} pruned", self.pruned.len())?;
        let in_waves: HashSet<&str> = self.waves.iter().flatten().copied().collect();
        let in_blocks: Vec<&str> = self
            .live
            .iter()
            .copied()
            .filter(|node| !in_waves.contains(node))
            .collect();
        let waves = self
            .waves
            .iter()
            .enumerate()
            .map(|(index, wave)| (format!("wave {index}"), wave));
        let sections = waves.chain([
            ("in blocks".into(), &in_blocks),
            ("pruned".into(), &self.pruned),
        ]);
        let rows = sections.flat_map(|(mut title, nodes)| {
            nodes.iter().map(move |&node| {
                vec![
                    std::mem::take(&mut title),
                    node.into(),
                    self.reasons[node].clone(),
                ]
            })
        });
        writeln!(out)?;
        print::table(out, "", rows)?;
        let rewrites = self
            .rewrites
            .as_ref()
            .map(print::plain_lines)
            .unwrap_or_default();
        if !rewrites.is_empty() {
            writeln!(out, "\n{rewrites}")?;
        }
        Ok(())
    }
}
