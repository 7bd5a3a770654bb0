//! What the JavaScript and Python packages ask of a graph file, answered as JSON.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::{
    Error, KernelInfo, Node, Optimize, Result, error,
    file::{GraphFile, NamedResource},
};

/// The options of a check.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckOptions {
    phase: Option<String>,
    setup: Option<Vec<String>>,
    runs: Option<u32>,
    watch: Option<(String, [u32; 3])>,
    step_limit: Option<u64>,
    subgroup_size: Option<u32>,
    same_value_races: Option<bool>,
}

/// The type of each of a resource's items, and its size.
pub fn item(file: &GraphFile, named: &NamedResource) -> (Json, usize) {
    let (def, layout) = (
        &file.graph.data().resources[named.handle.key],
        &named.layout,
    );
    match (&layout.structure, def.texture()) {
        (Some(structure), _) => (json!(structure)["fields"].take(), structure.size()),
        // The channels of such a format share one word.
        (_, Some(shape)) if !shape.format.widths()[0].is_multiple_of(8) => (json!("u32"), 4),
        _ => (json!(layout.element), layout.element.size()),
    }
}

/// The mode of this name.
pub fn optimize(name: &str) -> Result<Optimize> {
    match name {
        "on" => Ok(Optimize::On),
        "exact" => Ok(Optimize::Exact),
        "off" => Ok(Optimize::Off),
        _ => Err(error!(
            Usage,
            "`optimize` is \"on\", \"exact\" or \"off\", not {name:?}"
        )),
    }
}

/// An error with all that it knows.
pub fn error(error: &Error) -> Json {
    json!({
        "kind": error.kind(),
        "message": error.to_string(),
        "node": error.node(),
        "location": error.location(),
        "findings": error.findings(),
    })
}

/// A kernel's info under its file's name for it, with its obstacles in words.
pub fn kernel_info(name: &str, info: &KernelInfo) -> Json {
    let mut json = json!(info);
    json["kernel"] = name.into();
    json["obstacles"] = info.obstacles.iter().map(ToString::to_string).collect();
    json
}

/// The nodes and edges of all phases.
pub fn plan(file: &GraphFile) -> Result<Json> {
    let (mut nodes, mut edges, mut warnings) = (Vec::new(), Vec::new(), file.warnings.clone());
    let name = |node: Node| file.graph.node_name(node);
    for (phase, plan) in file.graph.plan_phases(&file.outputs)? {
        let all = (plan.live().map(|it| (it, true))).chain(plan.pruned().map(|it| (it, false)));
        for (node, is_live) in all {
            nodes.push(json!({ "name": name(node)?, "phase": phase, "isLive": is_live, "reason": plan.explain(node)? }));
        }
        for edge in plan.edges() {
            edges.push(json!([name(edge.from)?, name(edge.to)?]));
        }
        warnings.extend(plan.warnings());
    }
    Ok(json!({ "nodes": nodes, "edges": edges, "warnings": warnings }))
}

/// A check's report, and the bytes of each output. It does a moment's work each time that it is polled.
pub async fn check(file: &GraphFile, options: CheckOptions) -> Result<(Json, Vec<Vec<u8>>)> {
    let mut checker = (file.graph.checker())
        .runs(options.runs.unwrap_or(1))
        .same_value_races(options.same_value_races.unwrap_or(false));
    for phase in options.setup.iter().flatten() {
        checker = checker.setup(phase);
    }
    if let Some(phase) = &options.phase {
        checker = checker.phase(phase);
    }
    if let Some(steps) = options.step_limit {
        checker = checker.step_limit(steps);
    }
    if let Some(threads) = options.subgroup_size {
        checker = checker.subgroup_size(threads);
    }
    if let Some((node, thread)) = &options.watch {
        checker = checker.watch(file.graph.node(node)?, *thread);
    }
    let report = checker.check_in_steps(&file.outputs).await?;
    let (mut outputs, mut arrays) = (Vec::new(), Vec::new());
    for (name, output) in file.named_outputs() {
        outputs.push(json!([name, item(file, output)]));
        arrays.push(report.read(output.contents())?);
    }
    let json = json!({
        "findings": report.findings,
        "complete": report.complete,
        "traces": report.traces,
        "notes": report.notes,
        "text": report.to_string(),
        "outputs": outputs,
    });
    Ok((json, arrays))
}
