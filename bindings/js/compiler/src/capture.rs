//! Captures of a program, for the viewer.

use kernelgraph::{
    KernelInfo, KernelRef, Result,
    capture::{Capture, Device, Places, Run, Wanted},
    internal::{CompileTime, ParameterValues},
};

use crate::{message::Message, programs};

/// The phase has just run. The arrays are its outputs.
pub fn capture(message: Message) -> Result<Message> {
    let manifest = programs::find(&message)?;
    let (phase, graph) = (
        &manifest.phases[message.get::<usize>("phase")?],
        manifest.graph(),
    );
    let (mut capture, places, name) = (
        Capture::new(&phase.plan),
        Places::new(graph),
        &manifest.device.name,
    );
    capture.title = message.get_or_default("title")?;
    let mut values = ParameterValues::new(graph);
    for (key, value) in values.consequences(graph, programs::assignments(&manifest, &message)?)? {
        values.assign(key, value);
    }
    capture.add_schedule(graph, &phase.schedule, &values, &places);
    let info = |kernel: kernelgraph::Kernel| {
        Ok(KernelInfo::new(
            kernel.find(graph)?,
            &manifest.device,
            CompileTime::default(),
        ))
    };
    capture
        .devices
        .push(Device::new(name.clone(), &manifest.file.graph, info)?);
    for warning in manifest.warnings() {
        if !capture.warnings.contains(&warning) {
            capture.warnings.push(warning);
        }
    }
    let (mut run, commands) = (Run::default(), manifest.commands(phase));
    let spans = message.get::<Option<Vec<(usize, f64, f64)>>>("spans")?;
    for &(command, start, seconds) in spans.iter().flatten() {
        let nodes = places.nodes(commands[command].iter().map(|&key| graph.node(key)));
        run.add_span(name, capture.label(&nodes), nodes, start, seconds);
    }
    run.explain_timings(spans.is_some(), false);
    run.device.clone_from(name);
    for (wanted, bytes) in Wanted::of(&phase.plan, &places)
        .into_iter()
        .zip(message.arrays)
    {
        wanted.deliver(bytes, &mut run)?;
    }
    capture.run = Some(run);
    capture.describe_file(&manifest.file);
    Ok(Message {
        arrays: vec![capture.to_json()],
        ..Message::default()
    })
}
