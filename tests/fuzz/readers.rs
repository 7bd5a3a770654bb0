//! Every reader of ours, in one binary. `READER` chooses which gets the input.
//!
//! A reader may refuse anything, but must not panic, hang or eat memory. What it accepts must be fit for use.

#![no_main]

use std::sync::LazyLock;

use kernelgraph_wgpu::capture::{Capture, NodeIndex};
use kernelgraph_wgpu::file::{Array, Loader, MemoryFiles, parse_value};
use kernelgraph_wgpu::internal::{DeviceFacts, Schedule, ScheduleOptions};
use kernelgraph_wgpu::{Element, SavedState};

static READER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("READER").as_deref() {
    Ok("toml") => |bytes| graph("input.toml", bytes),
    Ok("json") => |bytes| graph("input.json", bytes),
    Ok("wgsl") => |bytes| graph("input.wgsl", bytes),
    Ok("expression") => expression,
    Ok("capture") => capture,
    Ok("data") => data,
    Ok("state") => state,
    _ => panic!("set READER to toml, json, wgsl, expression, capture, data or state"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| READER(bytes));

macro_rules! fixtures {
    ($($name:literal),*) => {
        [$(($name, &include_bytes!(concat!("../../cli/tests/version-1/", $name))[..])),*]
    };
}

fn graph(name: &str, bytes: &[u8]) {
    let named = fixtures!(
        "array.npy",
        "kernels.wgsl",
        "picture.png",
        "raw.bin",
        "swap.toml"
    );
    let files: MemoryFiles = named.into_iter().chain([(name, bytes)]).collect();
    let Ok(file) = Loader::with_files(files).load(name) else {
        return;
    };
    let Ok(plan) = file.graph.plan(&file.outputs) else {
        return;
    };
    let mut capture = Capture::new(&plan);
    capture.describe_file(&file);
    Capture::from_json(&capture.to_json()).expect("a capture that we wrote opens");
    _ = Schedule::new(&plan, &DeviceFacts::default(), &ScheduleOptions::default());
}

fn expression(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    _ = parse_value(&text);
    let head = "outputs = ['x']
        constants.n = 3
        counts.turns.max = 4
        buffers.x = { type = 'f32', shape = [2, 3] }
        textures.t = { format = 'r32float', size = [8, 4], mips = true }";
    for place in [
        format!("constants.c = '{text}'\nbuffers.y = {{ type = 'f32', len = 'c' }}"),
        format!("nodes = [{{ clear = '{text}' }}]"),
    ] {
        graph("input.toml", format!("{head}\n{place}").as_bytes());
    }
}

fn capture(bytes: &[u8]) {
    let Ok(capture) = Capture::from_json(bytes) else {
        return;
    };
    for node in (0..capture.nodes.len()).map(NodeIndex) {
        _ = (capture.explain(node), capture.path_to_output(node));
    }
    for output in capture.run.iter().flat_map(|run| &run.outputs) {
        use_array(&output.array);
    }
    _ = capture.to_chrome_trace();
    let saved = capture.to_json();
    assert!(Capture::from_json(&saved).is_ok_and(|again| again.to_json() == saved));
}

fn data(bytes: &[u8]) {
    for (element, channels) in [(None, 4), (Some(Element::F16), 1), (Some(Element::I32), 3)] {
        if let Ok(array) = Array::decode("input", bytes, element, channels) {
            use_array(&array);
        }
    }
}

fn use_array(array: &Array) {
    _ = (array.values().sum::<f64>(), array.to_png());
    if let Ok(saved) = array.to_npy()
        && let Ok(again) = Array::decode("saved", &saved, None, 4)
    {
        assert!(again.bytes() == array.bytes() && again.layout().shape == array.layout().shape);
    }
}

fn state(bytes: &[u8]) {
    if let Ok(state) = SavedState::from_bytes(bytes) {
        assert_eq!(SavedState::from_bytes(&state.to_bytes()).ok(), Some(state));
    }
}
