//! The compiled programs, which JavaScript holds by number.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use kernelgraph::{
    Result, Tuning, error,
    file::GraphFile,
    internal::{Assignments, Checks, Manifest, ScheduleOptions, queries},
};
use serde_json::json;

use crate::{device, message::Message};

thread_local! {
    static PROGRAMS: RefCell<BTreeMap<u64, Rc<Manifest>>> = RefCell::default();
}

/// The program that a message numbers.
pub fn find(message: &Message) -> Result<Rc<Manifest>> {
    let number = message.get("program")?;
    let found = PROGRAMS.with_borrow(|all| all.get(&number).cloned());
    found.ok_or_else(|| error!(Usage, "the program has been disposed of"))
}

/// Keeps a program under the number that a message has for its result, and gives its manifest.
pub fn keep(manifest: Manifest, message: &Message) -> Result<Message> {
    let (number, json) = (message.get("result")?, manifest.to_json(&manifest.phases));
    let json = json!({ "manifest": json, "warnings": manifest.warnings() });
    PROGRAMS.with_borrow_mut(|all| all.insert(number, Rc::new(manifest)));
    Ok(json.into())
}

pub fn free(message: &Message) -> Result<Message> {
    let number: u64 = message.get("program")?;
    PROGRAMS.with_borrow_mut(|all| all.remove(&number));
    Ok(Message::default())
}

pub fn compile(file: GraphFile, message: &Message) -> Result<Message> {
    let tuning = message.get::<Option<String>>("tuning")?;
    let options = ScheduleOptions {
        optimize: queries::optimize(
            message
                .get::<Option<String>>("optimize")?
                .as_deref()
                .unwrap_or("on"),
        )?,
        checks: if message.get_or_default("checked")? {
            Checks::All
        } else {
            Checks::Off
        },
        exported: Manifest::keys(&file, &message.get_or_default::<Vec<String>>("exports")?)?,
        tuning: tuning.map_or(Ok(Tuning::default()), |it| Tuning::from_json(it.as_bytes()))?,
        ..ScheduleOptions::default()
    };
    keep(
        Manifest::new(file, device::facts(message)?.into(), options)?,
        message,
    )
}

/// Schedules again without the pipelines that the device refused. It fails if the user wrote one of them.
pub fn refuse(message: &Message) -> Result<Message> {
    let old = find(message)?;
    let mut phases = old.phases.clone();
    let mut refused = BTreeMap::new();
    for (at, pipeline, cause, line) in
        message.get::<Vec<(usize, usize, String, Option<u32>)>>("refusals")?
    {
        let schedule = &phases[at].schedule;
        let pipeline = &schedule.pipelines[pipeline];
        let error = pipeline.kernel.refusal(&pipeline.code, &cause, line);
        let error = error.context(format_args!(
            "{} refused kernel `{}`",
            old.device.name, pipeline.kernel.name
        ));
        let node = schedule
            .first_node_of(pipeline)
            .map(|it| old.graph().node_name(it));
        let error = node.into_iter().fold(error, kernelgraph::Error::about_node);
        (refused
            .entry(at)
            .or_insert_with(|| schedule.refused.clone()))
        .add(pipeline, error)?;
    }
    for (at, refused) in refused {
        let options = ScheduleOptions {
            refused,
            ..phases[at].options.clone()
        };
        phases[at] = phases[at].rescheduled(&old.device, options)?;
    }
    let manifest = Manifest {
        file: old.file.snapshot(),
        device: old.device.clone(),
        options: old.options.clone(),
        phases,
    };
    keep(manifest, message)
}

/// What a resource starts as, unless that is zeros.
pub fn data(message: &Message) -> Result<Message> {
    let manifest = find(message)?;
    let handle = manifest
        .file
        .resource(&message.get::<String>("name")?)?
        .handle;
    let data = &manifest.graph().resources[manifest.graph().resource_key(handle)?].data;
    Ok(Message {
        arrays: data.iter().map(|it| it.to_vec()).collect(),
        ..Message::default()
    })
}

/// The values that a program's parameters and counts have now.
pub fn assignments(manifest: &Manifest, message: &Message) -> Result<Assignments> {
    let set = message.values("set").map(|(name, value)| {
        let count = || manifest.file.count(name).map(Into::into);
        let parameter = manifest.file.parameter(name).or_else(|_| count())?;
        Ok((manifest.graph().parameter_key(parameter)?, value))
    });
    set.collect()
}

/// Also gives an array for each resource. A resized buffer's has the source, target and length of each run of bytes that it keeps.
pub fn resize(message: &Message) -> Result<Message> {
    let old = find(message)?;
    let mut file = old.file.snapshot();
    file.resize_with(
        &message.get::<String>("name")?,
        &message.get::<Vec<usize>>("size")?,
        assignments(&old, message)?,
    )?;
    let new = Manifest::new(file, old.device.clone(), old.options.clone())?;
    let kept = old.resources().map(|key| {
        let [before, after] = [&*old, &new].map(|it| &it.graph().resources[key]);
        let is_copied = after.lifetime.outlives_run() && after.texture().is_none();
        let runs = after.kept_runs(before).take_while(|_| is_copied);
        let numbers = runs.flat_map(|run| [run.from, run.to, run.len]);
        numbers.flat_map(|it| (it as f64).to_le_bytes()).collect()
    });
    let arrays = kept.collect();
    Ok(Message {
        arrays,
        ..keep(new, message)?
    })
}

/// Fails with what the checked mode's records show, if they show anything.
pub fn findings(message: &Message) -> Result<Message> {
    let (manifest, words) = (
        find(message)?,
        bytemuck::pod_collect_to_vec(&message.arrays[0]),
    );
    let form = manifest.phases[message.get::<usize>("phase")?]
        .schedule
        .initial_form();
    let run = message.get("run")?;
    (form.findings.iter()).try_for_each(|report| report.read(manifest.graph(), run, &words))?;
    Ok(Message::default())
}

pub fn describe(message: &Message) -> Result<Message> {
    let manifest = find(message)?;
    let schedule = &manifest.phases[message.get::<usize>("phase")?].schedule;
    let allocations = schedule.memory.allocations.iter().map(|it| it.kind.bytes());
    let json = json!({
        "kernels": schedule.kernel_names,
        "dispatches": schedule.initial_dispatches(manifest.graph()),
        "deviceBytes": allocations.sum::<u64>() + schedule.values.bytes.len() as u64,
        "rewrites": schedule.rewrites().to_string(),
    });
    Ok(json.into())
}
