//! The calls that JavaScript can make, and those of them that need no compiled program.

use kernelgraph::{
    KernelInfo, KernelRef, Result, error,
    file::{GraphFile, Loader, MemoryFiles},
    internal::{CompileTime, queries},
};
use serde_json::Value as Json;

use crate::{capture, device, message::Message, programs, tuning};

pub async fn call(mut message: Message) -> Result<Message> {
    match &*message.get::<String>("call")? {
        "plan" => queries::plan(&load(&mut message)?).map(Message::from),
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

fn kernel_info(file: &GraphFile, message: &Message) -> Result<Message> {
    let (facts, graph) = (device::facts(message)?, file.graph.data());
    let all = file.kernels().map(|(name, kernel)| {
        let info = KernelInfo::new(kernel.find(graph)?, &facts, CompileTime::default());
        Ok(queries::kernel_info(name, &info))
    });
    Ok(all.collect::<Result<Json>>()?.into())
}

async fn check(file: &GraphFile, message: &Message) -> Result<Message> {
    let (json, arrays) = queries::check(file, message.get("options")?).await?;
    Ok(Message { json, arrays })
}
