//! `kernelgraph build`.
//!
//! `runtime.js` is generated from `bindings/js/src/runtime`, by `npm run bundle` there.

mod types;

use std::{collections::HashSet, io::Write, path::PathBuf};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use kernelgraph_wgpu::{
    Feature,
    file::{GraphFile, check_destination, save},
    internal::{DeviceFacts, Manifest, NodeKind, ScheduleOptions},
};
use serde_json::{Value as Json, json};

use crate::{Result, arguments::Build, print, signals::uninterrupted};

/// The optional features of WebGPU that a shader can ask for.
const SHADER_FEATURES: [Feature; 2] = [Feature::F16, Feature::Subgroups];

pub fn build(arguments: &Build, out: &mut dyn Write) -> Result {
    let (mut file, read) = arguments.source.load()?;
    if !arguments.outputs.is_empty() {
        (file.set_outputs(&arguments.outputs)).map_err(|error| error.context("--output"))?;
    }
    let paths = destinations(arguments, &read)?;
    let options = ScheduleOptions {
        optimize: arguments.mode.optimize(),
        exported: Manifest::keys(&file, &arguments.exports)
            .map_err(|error| error.context("--export"))?,
        ..ScheduleOptions::default()
    };
    let manifest = schedule(&file, &options)?;
    if manifest
        .phases
        .iter()
        .all(|it| it.plan.live().next().is_none())
    {
        print::message(
            "warning",
            &"nothing runs; list what to compute in `outputs`, or use --output",
        );
    }
    let warnings = manifest
        .warnings()
        .into_iter()
        .filter(|it| !file.warnings.contains(it));
    warnings.for_each(|warning| print::message("warning", &warning));
    let built = describe(&manifest);
    // As a string it parses sooner, and no key of the user's can mean anything to JavaScript.
    let text = Json::from(built.to_string())
        .to_string()
        .replace('<', "\\u003c");
    let module = format!(
        "// Written by `kernelgraph build`.\n{}\
         export const {{ KernelgraphError }} = kernelgraph;\n\
         export function create(device) {{\n  return kernelgraph.instantiate(device, JSON.parse({text}));\n}}\n",
        include_str!("runtime.js")
    );
    for (path, contents) in paths
        .iter()
        .zip([module, types::declarations(&built["manifest"])])
    {
        uninterrupted(|| save(path, contents.as_bytes()))?;
        writeln!(out, "wrote {}", print::plain(path.display()))?;
    }
    Ok(())
}

/// The paths of the module and of its types.
fn destinations(Build { js, .. }: &Build, read: &[PathBuf]) -> Result<[PathBuf; 2]> {
    let types = match js.extension().and_then(|it| it.to_str()) {
        Some("js") => js.with_extension("d.ts"),
        Some("mjs") => js.with_extension("d.mts"),
        _ => return Err(format!("--js: {} must end in .js or .mjs", js.display()).into()),
    };
    for path in [js, &types] {
        let target = uninterrupted(|| check_destination(path))?;
        if target.is_some() && read.iter().any(|it| it.canonicalize().ok() == target) {
            return Err(format!("--js: {} is one of the graph's own files", path.display()).into());
        }
    }
    Ok([js.clone(), types])
}

/// Schedules for WebGPU's default limits, with no more features than the graph needs.
fn schedule(file: &GraphFile, options: &ScheduleOptions) -> Result<Manifest> {
    let with = |features: &[Feature]| {
        let mut device = DeviceFacts {
            browser: true,
            ..DeviceFacts::default()
        };
        device
            .features
            .extend(SHADER_FEATURES.iter().chain(features));
        Manifest::new(file.snapshot(), device.into(), options.clone())
    };
    Ok(with(&[]).or_else(|error| with(&[Feature::Float32Filterable]).map_err(|_| error))?)
}

/// What the runtime's `instantiate` takes. A resource that nothing uses loses its name and its data.
fn describe(manifest: &Manifest) -> Json {
    let (graph, mut json) = (manifest.graph(), manifest.to_json(&manifest.phases));
    let (mut used, mut uses, mut data) = (HashSet::new(), Vec::new(), Vec::new());
    let mut features = Vec::from_iter(
        manifest
            .device
            .features
            .iter()
            .filter(|&&it| it == Feature::Float32Filterable),
    );
    for plan in manifest.phases.iter().map(|it| &it.plan) {
        for node in plan.live().filter_map(|it| graph.node_key(it).ok()) {
            graph.append_uses(&graph.nodes[node], &mut uses);
            if let NodeKind::Launch(launch) = &graph.nodes[node].kind {
                let needed = graph.kernels[launch.kernel].features();
                features.extend(Vec::from_iter(
                    SHADER_FEATURES
                        .iter()
                        .filter(|it| needed.contains(it) && !features.contains(it)),
                ));
            }
        }
        used.extend(
            uses.drain(..)
                .map(|it| it.slice.resource)
                .chain(plan.output_keys().iter().copied()),
        );
    }
    used.extend(
        manifest
            .phases
            .iter()
            .flat_map(|it| it.schedule.memory.places.keys()),
    );
    for (number, key) in manifest.resources().enumerate() {
        let def = &graph.resources[key];
        match (used.contains(&key), &def.data) {
            (false, _) => json["resources"][number]["name"] = "".into(),
            (true, Some(bytes)) => data.push([def.name.clone(), BASE64_STANDARD.encode(bytes)]),
            (true, None) => {}
        }
    }
    json!({ "manifest": json, "features": features, "data": data })
}
