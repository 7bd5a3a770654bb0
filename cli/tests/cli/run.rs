//! The flags of `run`.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Folder, SCALING};

#[test]
fn prints_outputs_and_stats() {
    let folder = Folder::with(SCALING);
    let report = folder.json("run g.toml --runs 3 --device 0");
    assert_eq!(report["outputs"], json!({ "y": [2.0, 4.0, 6.0] }));
    let stats = &report["stats"];
    assert_eq!(
        [&stats["compiled"], &stats["pruned"], &stats["dispatches"]],
        [&json!(["scale"]), &json!(["triple"]), &json!(1)]
    );
    assert_eq!(stats["run_seconds"].as_array().unwrap().len(), 3);
    let summary = folder.text("run g.toml");
    assert!(
        summary.contains("[2.0, 4.0, 6.0]") && summary.contains("1 node: triple"),
        "{summary}"
    );
}

#[test]
fn optimising_changes_dispatches_and_not_results() {
    let folder = Folder::with(SCALING);
    for (flag, dispatches) in [("", 1), (" --no-optimize", 2)] {
        let report = folder.json(&format!("run g.toml --output z{flag}"));
        assert_eq!(report["outputs"], json!({ "z": [6.0, 12.0, 18.0] }));
        assert_eq!(report["stats"]["dispatches"], dispatches);
    }
    assert_eq!(
        folder.output("run g.toml --output z --exact", "z"),
        [6.0, 12.0, 18.0]
    );
}

#[test]
fn inputs_of_any_size_go_in_and_saved_outputs_go_back_in() {
    let folder = Folder::with(SCALING);
    folder.write(
        "in.bin",
        (0..100)
            .flat_map(|i| (i as f32).to_le_bytes())
            .collect::<Vec<_>>(),
    );
    folder.text("run g.toml --input x=in.bin --save out/deep");
    let expected: Vec<f64> = (0..100).map(f64::from).collect();
    assert_eq!(
        folder.y("--input x=out/deep/y.npy --set factor=0.5"),
        expected
    );
    std::fs::copy(folder.path("out/deep/y.npy"), folder.path("misnamed.bin")).unwrap();
    assert_eq!(
        folder.y("--input x=misnamed.bin --set factor=0.5"),
        expected
    );
    folder.write("empty.bin", []);
    assert!(folder.y("--input x=empty.bin").is_empty());
}

#[test]
fn setup_runs_once_and_state_carries_over() {
    let folder = Folder::with(
        r#"buffers.y = { type = "f32", len = 1, persistent = true }
        nodes = [
            { kernel = "add", bind = { output = "y", amount = 100 }, threads = 1, phase = "start" },
            { kernel = "add", bind = { output = "y", amount = 1 }, threads = 1 },
        ]"#,
    );
    assert_eq!(
        folder.y("--setup start --runs 3 --save-state state"),
        [103.0]
    );
    assert_eq!(folder.y("--restore-state state"), [104.0]);
    assert_eq!(folder.y("--phase start --runs 2"), [200.0]);
    assert!(folder.error("run g.toml --setup strat").contains("`start`"));
    assert!(
        folder
            .error("run g.toml --restore-state g.toml")
            .contains("g.toml")
    );
}

#[test]
fn a_probe_sees_a_resource_part_way() {
    let add = r#"{ kernel = "add", bind = { output = "y", amount = 1 }, threads = 1 },"#;
    let folder = Folder::with(&format!(
        "buffers.y = {{ type = 'f32', len = 1 }}\nnodes = [{}]",
        add.repeat(3)
    ));
    assert_eq!(
        folder.json("run g.toml --probe add#1:y")["outputs"],
        json!({ "y": [3.0], "add#1:y": [2.0] })
    );
}

#[test]
fn every_mode_reports_an_indirect_count_past_the_limit() {
    let folder = Folder::with(
        r#"buffers = { y = { type = "f32", len = 1 }, counts = { type = "u32", data = [1, 4000000000, 1] } }
        nodes = [{ name = "huge", kernel = "add", bind = { output = "y", amount = 1 }, indirect = "counts" }]"#,
    );
    for mode in ["", " --checked", " --no-optimize"] {
        assert!(folder.error(&format!("run g.toml{mode}")).contains("huge"));
    }
}

#[test]
fn every_type_prints_as_valid_json() {
    let folder = Folder::with(
        r#"[buffers]
        y = { type = "f32", data = [nan, inf, "-Infinity", 0.1, 4294967296] }
        bytes = { type = "u8", data = [1, 2, 255] }
        halves = { type = "f16", data = [0.5] }
        signed = { type = "i32", data = [-2147483648] }"#,
    );
    let expected = json!({
        "y": ["NaN", "Infinity", "-Infinity", 0.1, 4294967296.0], "bytes": [1, 2, 255], "halves": [0.5], "signed": [-2147483648i64],
    });
    assert_eq!(
        folder.json("run g.toml --output y --output bytes --output halves --output signed")["outputs"],
        expected
    );
}

#[test]
fn names_neither_leave_the_folder_nor_drive_the_terminal() {
    let folder = Folder::with(
        "[buffers]\ny = { type = 'u8', len = 1 }\n\"../\\u001b[2J\" = { type = 'u8', len = 1 }",
    );
    assert!(
        folder
            .text("run g.toml --output ../\u{1b}[2J --save out")
            .starts_with("../\\u{1b}[2J")
    );
    assert!(folder.path("out/%2E.%2F%1B[2J.npy").is_file());
    assert!(
        !folder
            .error("run g.toml --output unheard-of")
            .contains('\u{1b}')
    );
}

#[test]
fn captures_and_traces_name_the_nodes() {
    let folder = Folder::with(SCALING);
    assert_eq!(
        folder.y("--capture capture.json --trace trace.json"),
        [2.0, 4.0, 6.0]
    );
    for name in ["capture.json", "trace.json"] {
        let saved: Value =
            serde_json::from_slice(&std::fs::read(folder.path(name)).unwrap()).unwrap();
        assert!(saved.to_string().contains("scale#0"), "{name}");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let folder = Folder::with("buffers.y = { type = 'u32', len = 200_000 }");
    let mut child = folder
        .command("run g.toml --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("pipe"),
        "{output:?}"
    );
}

#[test]
fn bad_input_exits_with_1_and_bad_usage_with_2() {
    let folder = Folder::with(SCALING);
    folder.write("blank.toml", "\r\n");
    folder.write("x.npz", "PK");
    folder.text("run g.toml --capture run.json");
    for (arguments, expected) in [
        ("run gone.toml", "gone.toml"),
        ("run blank.toml", "blank.toml is empty"),
        (
            "run g.toml --input x=gone.npy",
            "error: the input for `x`: cannot read gone.npy",
        ),
        ("run run.json", "is a capture"),
        ("run g.toml --input x=x.npz", "x.npz"),
        ("run g.toml --output yy", "did you mean `y`"),
        ("run g.toml --input x=ops.wgsl", "this is a .wgsl file"),
        ("run g.toml --input w=gone.npy", "`w`"),
        ("run g.toml --set facter=1", "did you mean `factor`"),
        ("run g.toml --device 99", "99"),
        ("run g.toml --save g.toml", "cannot write"),
    ] {
        let message = folder.error(arguments);
        assert!(message.contains(expected), "{message}");
    }
    for arguments in [
        "run",
        "run g.toml --runs 0",
        "run g.toml --input x",
        "run g.toml --set factor=1,5",
        "plan g.toml --dot --json",
    ] {
        folder.expect(2, arguments);
    }
}

#[test]
fn pinned_nodes_spread_over_the_devices_given() {
    let folder = Folder::with(
        r#"
buffers.x = { type = "u32", data = [1, 2, 3] }
buffers.y = { type = "u32", len = 3 }
buffers.z = { type = "u32", len = 3 }
nodes = [
    { copy = { from = "x", to = "y" }, device = 0 },
    { name = "far", device = 1, nodes = [{ copy = { from = "y", to = "z" } }] },
]"#,
    );
    let report = folder.json("run g.toml --output z --device 0 --device 0 --trace trace.json");
    assert_eq!(report["outputs"], json!({ "z": [1, 2, 3] }));
    assert_eq!(report["stats"]["transfers"], 1);
    let trace = std::fs::read_to_string(folder.path("trace.json")).unwrap();
    assert!(
        trace.contains("download y") && trace.contains("1: transfers"),
        "{trace}"
    );
    assert!(
        folder
            .error("run g.toml --output z")
            .contains("pinned to device 1")
    );
}

#[test]
fn a_warning_is_printed_once() {
    let folder = Folder::with(SCALING);
    let barrier = "if id.x == 0u { workgroupBarrier(); } if id.x <";
    folder.write("ops.wgsl", crate::SHADER.replace("if id.x <", barrier));
    let (_, warnings) = folder.expect(0, "run g.toml");
    assert_eq!(warnings.matches("this barrier").count(), 1, "{warnings}");
}

#[test]
fn a_saved_state_has_what_no_output_needs_and_a_setup_of_scratch_warns() {
    let folder = Folder::with(
        r#"buffers = { y = { type = "f32", len = 1 }, kept = { type = "f32", len = 1, persistent = true } }
        nodes = [
            { kernel = "add", bind = { output = "kept", amount = 100 }, threads = 1, phase = "start" },
            { clear = "y", phase = "idle" },
            { copy = { from = "kept", to = "y" } },
            { kernel = "add", bind = { output = "kept", amount = 1 }, threads = 1 },
        ]"#,
    );
    folder.text("run g.toml --phase start --save-state state");
    assert_eq!(
        folder.y("--restore-state state --save-state state"),
        [100.0]
    );
    assert_eq!(folder.y("--restore-state state"), [101.0]);
    let (_, warnings) = folder.expect(0, "run g.toml --setup idle");
    assert!(warnings.contains("`idle` writes nothing persistent"));
    folder.write(
        "other.toml",
        "outputs = ['y']\nbuffers.y = { type = 'u32', data = [1] }",
    );
    assert!(
        folder
            .error("run other.toml --restore-state state")
            .contains("error: state: ")
    );
}

#[test]
fn an_instance_can_be_set_and_probed() {
    let folder = Folder::with(
        r#"buffers.y = { type = "f32", len = 1 }
        nodes = [{ name = "one", subgraph = "twice" }, { name = "two", subgraph = "twice" }]
        [subgraphs.twice]
        parameters.k = 1
        nodes = [{ repeat = 2, nodes = [{ kernel = "add", bind = { output = "y", amount = "k" }, threads = 1 }] }]"#,
    );
    assert_eq!(
        folder.json("run g.toml --set one/k=7 --probe one:y")["outputs"],
        json!({ "y": [16.0], "one:y": [14.0] })
    );
}
