use std::sync::{Arc, Barrier};

use egui::{Key, Modifiers, Role};
use egui_kittest::kittest::Queryable;
use kernelgraph_wgpu::{Device, Graph, Op};

use super::{GRAPH, Session};
use crate::Subject;

#[test]
fn a_run_times_every_node_and_finds_the_critical_path() {
    let mut session = Session::on_text(&GRAPH.replace(r#"["y"]"#, r#"["y", "z"]"#));
    session.click("Optimise");
    session.click("Run");
    assert_eq!(session.values("y"), [-20.0, -40.0, -60.0, -80.0]);
    let model = session.viewer().view().model().unwrap();
    let timing = model.timing.as_ref().unwrap();
    let seconds: Vec<f64> = timing
        .of_node
        .iter()
        .map(|at| timing.timed[at.unwrap()].total.seconds)
        .collect();
    let longest = seconds[..3].iter().sum::<f64>().max(seconds[3]);
    assert!(longest > 0.0 && (timing.critical_seconds - longest).abs() < 1e-12);

    let whole = session.place("Timeline from 0 µs");
    session.harness.hover_at(whole.center());
    session.harness.event(egui::Event::Zoom(4.0));
    session.settle();
    assert!(!session.says("Timeline from 0 µs"));
    session.click("Fit the timeline");
    assert!(session.says("Timeline from 0 µs"));
}

#[test]
fn the_schedule_shows_what_was_fused_and_its_wgsl() {
    let mut session = Session::new();
    session.press(Modifiers::COMMAND, Key::Enter);
    session.click("Schedule tab");
    let fused = session
        .capture()
        .dispatches
        .iter()
        .find(|dispatch| dispatch.fused)
        .unwrap()
        .label
        .clone();
    session.click(&format!("Row {fused}"));
    assert!(session.has("Generated WGSL") && session.has("fused"));
}

#[test]
fn the_schedule_shows_a_kernel_with_its_constants_baked_in() {
    let mut session = Session::on_text(
        r#"
outputs = ["y"]
buffers.y = { type = "u32", len = 1 }
kernels.k.source = """
@group(0) @binding(0) var<storage, read_write> o: u32;
@group(0) @binding(1) var<uniform> side: u32;
@compute @workgroup_size(1) fn k() { o = side * side; }"""
nodes = [{ kernel = "k", bind = { o = "y", side = 12 }, threads = [1] }]"#,
    );
    session.click("Run");
    assert_eq!(session.values("y"), [144.0]);
    session.click("Schedule tab");
    assert!(session.has("constants baked") && !session.has("as written"));
}

#[test]
fn tuning_turns_the_optimiser_on_and_shows_what_it_measured() {
    let mut session = Session::on_text(
        r#"
outputs = ["y"]
buffers.x = { type = "u32", len = 4096 }
buffers.y = { type = "u32", len = 4096 }
buffers.t = { type = "u32", len = 4096 }
kernels.k.source = """
@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(64) fn k(@builtin(global_invocation_id) id: vec3u) { o[id.x] = 2u * a[id.x ^ 1u] + 1u; }"""
nodes = [
    { kernel = "k", bind = { a = "x", o = "t" }, threads = [4096] },
    { kernel = "k", bind = { a = "t", o = "y" }, threads = [4096] },
]"#,
    );
    session.click("Run");
    session.click("Schedule tab");
    assert!(session.has("restructured") && !session.says("the defaults"));
    session.click("Optimise");
    assert!(session.has("as written"));
    session.click("Tune");
    assert!(session.says("the defaults"));
    assert!(session.capture().measurements.len() > 1);
    assert_eq!(session.values("y"), [3.0; 4096]);
}

#[test]
fn the_schedule_shows_what_became_of_each_copy() {
    let mut session = Session::on_text(
        r#"
outputs = ["x", "y"]
buffers.x = { type = "u32", len = 4 }
buffers.y = { type = "u32", len = 4 }
buffers.t = { type = "u32", len = 4 }
kernels.k.source = """
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(4) fn k(@builtin(local_invocation_index) i: u32) { o[i] += i + 1; }"""
nodes = [
    { kernel = "k", bind = { o = "t" }, threads = [4] },
    { name = "whole", copy = { from = "t", to = "x" } },
    { name = "part", copy = { from = "x[2..4]", to = "y[0..2]" } },
    { kernel = "k", bind = { o = "y" }, threads = [4] },
    { name = "last", copy = { from = "y[0..1]", to = "x[0..1]" } },
]"#,
    );
    session.click("Run");
    assert_eq!(session.values("x"), [4.0, 2.0, 3.0, 4.0]);
    session.click("Schedule tab");
    assert!(session.has("whole is renamed away") && session.has("part runs as a kernel"));
    assert!(session.has("last is a command, outside the passes"));
}

#[test]
fn a_phase_that_the_run_counts_on_runs_first_unless_it_comes_later() {
    let graph = "outputs = ['y']
        buffers = { table = { type = 'u32', data = [1] }, y = { type = 'u32', len = 1 } }
        nodes = [{ copy = { from = 'table', to = 'y' } }, { clear = 'table', phase = 'prepare' }]";
    let mut session = Session::on_text(graph);
    session.click("Run");
    assert!(session.values("y") == [0.0] && !session.says("did not run"));

    let mut session = Session::on_text(&graph.replace("'y' } }", "'y' }, phase = 'early' }"));
    session.click_on(Role::ComboBox, "Phase");
    session.click("early");
    session.click("Run");
    assert!(session.values("y") == [1.0] && session.says("prepare did not run"));
}

#[test]
fn the_result_follows_a_parameter() {
    let mut session = Session::new();
    session.click("Data tab");
    let start = session
        .harness
        .get_by_role_and_label(Role::SpinButton, "gain")
        .rect()
        .center();
    session.harness.hover_at(start);
    session.harness.drag_at(start);
    session.harness.hover_at(start + egui::vec2(80.0, 0.0));
    session.harness.drop_at(start + egui::vec2(80.0, 0.0));
    session.settle();
    let gain = session.capture().parameters[0].numbers[0];
    assert!(
        gain > 2.5 && (session.values("y")[3] + 40.0 * gain).abs() < 1e-3,
        "{gain}"
    );

    session
        .harness
        .get_by_role_and_label(Role::SpinButton, "gain")
        .set_value_accesskit(0.5);
    session.settle();
    assert!(session.has("0: -5, -10, -15, -20"));
}

#[test]
fn an_output_shows_in_every_form_with_its_nans_flagged() {
    let mut session = Session::on(|folder| {
        std::fs::write(
            folder.join("x.bin"),
            bytemuck::bytes_of(&[1.0, f32::NAN, 3.0, f32::INFINITY]),
        )
        .unwrap();
        std::fs::write(
            folder.join("graph.toml"),
            GRAPH.replace("data = [1.0, 2.0, 3.0, 4.0]", r#"file = "x.bin""#),
        )
        .unwrap();
        folder.join("graph.toml").into()
    });
    session.click("Run");
    session.click("Data tab");
    assert!(
        session.has("1 NaN, 1 infinite value")
            && session.says("least -60 · greatest -20 · mean -40")
    );
    for form in ["Image", "Plot", "Histogram"] {
        session.click(form);
        assert!(session.has(&format!("{form} of y")));
    }
    session.click("Go to the first");
    assert!(session.has("0: -20, NaN, -60, -inf"));
}

#[test]
fn a_run_that_fails_says_why_and_the_next_works() {
    let mut session = Session::on_text(&GRAPH.replace(
        "name = \"aside\"\nkernel = \"negate\"",
        "name = \"aside\"\nkernel = \"greedy\"",
    ));
    session.click("Run");
    session
        .harness
        .get_by_role_and_label(Role::CheckBox, "z")
        .click();
    session.settle();
    assert!(
        session.viewer().problem().unwrap().contains("greedy") && session.capture().run.is_none()
    );
    session
        .harness
        .get_by_role_and_label(Role::CheckBox, "z")
        .click();
    session.settle();
    assert_eq!(
        (session.viewer().problem(), session.values("y")[0]),
        (None, -20.0)
    );
}

#[test]
fn every_example_opens_from_the_welcome_page_and_runs() {
    let mut session = Session::on(|_| Subject::default());
    for example in crate::subject::EXAMPLES {
        session.click(example.title);
        session.click("Run");
        assert_eq!(session.viewer().problem(), None, "{}", example.title);
        let digests = &session.viewer().view().model().unwrap().digests;
        assert!(
            digests
                .iter()
                .any(|digest| digest.range.is_some_and(|range| range != (0.0, 0.0))),
            "{}",
            example.title
        );
        session.click("Welcome page");
    }
}

#[test]
fn a_graph_from_rust_opens_with_all_its_results() {
    let mut graph = kernelgraph_wgpu::Graph::new();
    let negate = graph
        .module(super::SHADER)
        .unwrap()
        .kernel("negate")
        .unwrap();
    let (x, y) = (
        graph.buffer_from("x", &[1f32, 2.0, 3.0, 4.0]),
        graph.buffer::<f32>("y", 4),
    );
    graph
        .add(negate.threads(4).bind("input", x).bind("output", y))
        .unwrap();
    let mut session = Session::on(|_| (&graph).into());
    session.click("Run");
    assert_eq!(session.values("y"), [-1.0, -2.0, -3.0, -4.0]);
}

#[test]
fn the_timeline_has_a_lane_for_each_device_and_its_transfers() {
    let mut session =
        Session::on_text(&GRAPH.replace("name = \"last\"", "name = \"last\"\ndevice = 1"));
    session.click("Run");
    assert_eq!(session.values("y"), [-20.0, -40.0, -60.0, -80.0]);
    let lanes = &session.capture().run.as_ref().unwrap().lanes;
    assert_eq!(lanes.len(), 4);
    for (lane, start) in lanes
        .iter()
        .zip(["0: ", "0: transfers", "1: ", "1: transfers"])
    {
        assert!(lane.name.starts_with(start), "{lanes:?}");
    }
}

/// The tasks that decode wait for each other, so each has a worker of its own.
#[test]
fn the_timeline_has_a_lane_for_each_worker() -> kernelgraph_wgpu::Result<()> {
    const WORKERS: usize = 8;
    let (mut graph, together) = (Graph::new(), Arc::new(Barrier::new(WORKERS)));
    let negate = graph.module(super::SHADER)?.kernel("negate")?;
    let [x, y] = ["x", "y"].map(|name| graph.buffer::<f32>(name, 1024 * WORKERS));
    for part in 0..WORKERS {
        let together = together.clone();
        let decode = Op::host(
            (),
            x.range(1024 * part..1024 * (part + 1)),
            move |(), x, _| {
                together.wait();
                x.fill(1.0);
                Ok(())
            },
        );
        graph.add(decode.name(format!("decode {part}")))?;
    }
    graph.add(
        negate
            .threads(1024 * WORKERS)
            .bind("input", x)
            .bind("output", y),
    )?;
    graph.add(Op::host(y, (), |_, (), _| Ok(())).name("encode").keep())?;
    let mut program = Device::best()?
        .compiler()
        .workers(WORKERS)
        .compile(&graph, y)?;
    let profile = program.profile().wait()?;
    let capture = program.capture(Some(&profile)).wait()?;
    let session = Session::on(|_| capture.into());
    let lanes = &session.capture().run.as_ref().unwrap().lanes;
    let expected = (0..WORKERS).map(|worker| format!("worker {worker}"));
    let expected = Vec::from_iter(["transfers".to_owned()].into_iter().chain(expected));
    assert_eq!(
        Vec::from_iter(lanes[1..].iter().map(|lane| lane.name.clone())),
        expected
    );
    assert!(
        session.place("Timeline from").bottom() < 840.0,
        "all lanes are in view"
    );
    Ok(())
}

#[test]
fn a_device_with_no_timestamps_runs_and_the_timeline_says_so() {
    use kernelgraph_wgpu::{Device, file::Loader, wgpu_30};

    use crate::engine::{document::Document, runner::Runner};

    let usual = Device::best().unwrap();
    let adapter = wgpu_30::raw(&usual).0;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    let devices = [wgpu_30::adopt(adapter, &device, &queue)];
    assert!(!devices[0].info().timestamps);
    let mut session = Session::on(|folder| {
        let file = Loader::new().load(folder.join("graph.toml")).unwrap();
        let document = Document::of_file(file, "graph".into());
        let mut runner = Runner::default();
        runner.target.devices = devices.to_vec();
        pollster::block_on(runner.redo(&document)).unwrap().into()
    });
    assert_eq!(session.values("y"), [-20.0, -40.0, -60.0, -80.0]);
    assert!(session.says("no timestamp queries") && !session.says("Timeline from"));
    for tab in ["Schedule", "Kernels", "Resources", "Data"] {
        session.click(&format!("{tab} tab"));
    }
    assert!(session.has("0: -20, -40, -60, -80"));
}
