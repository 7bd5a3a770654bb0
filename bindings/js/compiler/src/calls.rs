//! The calls that JavaScript can make, and those of them that need no compiled program.

use kernelgraph::{
    KernelInfo, KernelRef, Node, Result, error,
    file::{GraphFile, Loader, MemoryFiles},
    internal::{CompileTime, Manifest},
};
use serde_json::{Value as Json, json};

use crate::{capture, device, message::Message, programs, tuning};

pub async fn call(mut message: Message) -> Result<Message> {
    match &*message.get::<String>("call")? {
        "plan" => plan(&load(&mut message)?),
        "kernelInfo" => kernel_info(&load(&mut message)?, &message),
        "check" => check(&load(&mut message)?, &message).await,
        "compile" => programs::compile(load(&mut message)?, &message),
        "refuse" => programs::refuse(&message),
        "data" => programs::data(&message),
        "resize" => programs::resize(&message),
        "findings" => programs::findings(&message),
        "describe" => programs::describe(&message),
        "free" => programs::free(&message),
        "capture" => capture::capture(message),
        "tune" => tuning::tune(&message).await,
        other => unreachable!("there is no call `{other}`"),
    }
}

/// The first array is the graph's structure, and the others are the files that the message names.
fn load(message: &mut Message) -> Result<GraphFile> {
    let mut arrays = std::mem::take(&mut message.arrays).into_iter();
    let structure =
        String::from_utf8(arrays.next().unwrap_or_default()).map_err(|it| error!(File, "{it}"))?;
    let names = message.get::<Vec<String>>("files")?;
    let files = MemoryFiles::from_iter(names.into_iter().zip(arrays));
    let mut loader = Loader::with_plain_files(files);
    for (name, value) in message.values("set") {
        loader.set(name, value);
    }
    let mut file = loader.load_structure(&structure)?;
    for [node, resource] in message.get_or_default::<Vec<[String; 2]>>("probes")? {
        file.probe(&node, &resource)?;
    }
    Ok(file)
}

fn plan(file: &GraphFile) -> Result<Message> {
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
    Ok(json!({ "nodes": nodes, "edges": edges, "warnings": warnings }).into())
}

fn kernel_info(file: &GraphFile, message: &Message) -> Result<Message> {
    let (facts, graph) = (device::facts(message)?, file.graph.data());
    let all = file.kernels().map(|(name, kernel)| {
        let info = KernelInfo::new(kernel.find(graph)?, &facts, CompileTime::default());
        let mut json = json!(info);
        (json["kernel"], json["obstacles"]) = (
            name.into(),
            info.obstacles.iter().map(ToString::to_string).collect(),
        );
        Ok(json)
    });
    Ok(all.collect::<Result<Json>>()?.into())
}

async fn check(file: &GraphFile, message: &Message) -> Result<Message> {
    let mut checker = (file.graph.checker())
        .runs(message.get::<Option<u32>>("runs")?.unwrap_or(1))
        .same_value_races(message.get_or_default("sameValueRaces")?);
    for phase in message.get_or_default::<Vec<String>>("setup")? {
        checker = checker.setup(&phase);
    }
    if let Some(phase) = message.get::<Option<String>>("phase")? {
        checker = checker.phase(&phase);
    }
    if let Some(steps) = message.get("stepLimit")? {
        checker = checker.step_limit(steps);
    }
    if let Some(threads) = message.get("subgroupSize")? {
        checker = checker.subgroup_size(threads);
    }
    if let Some((node, thread)) = message.get::<Option<(String, [u32; 3])>>("watch")? {
        checker = checker.watch(file.graph.node(&node)?, thread);
    }
    let report = checker.check_in_steps(&file.outputs).await?;
    let (mut outputs, mut arrays) = (Vec::new(), Vec::new());
    for (name, output) in file.named_outputs() {
        outputs.push(json!([name, Manifest::item(file, output)]));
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
    Ok(Message { json, arrays })
}
