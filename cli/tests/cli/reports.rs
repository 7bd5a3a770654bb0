//! Summaries and messages say what is so.

use serde_json::json;

use crate::{Folder, HEAD, SCALING, SHADER};

#[test]
fn the_summary_names_a_phase_that_was_left_out() {
    let folder = Folder::with(
        "buffers.y = { type = 'f32', len = 1 }
        buffers.seed = { type = 'f32', len = 1, persistent = true }
        buffers.table = { type = 'f32', len = 1, persistent = true }
        buffers.spare = { type = 'f32', len = 1, persistent = true }
        nodes = [
            { kernel = 'add', bind = { output = 'seed', amount = 5 }, threads = 1, phase = 'first' },
            { copy = { from = 'seed', to = 'table' }, phase = 'second' },
            { clear = 'spare', phase = 'unneeded' },
            { copy = { from = 'table', to = 'spare' } },
            { copy = { from = 'spare', to = 'y' } },
        ]",
    );
    let summary = folder.text("run g.toml");
    assert!(summary.contains("`table`; add --setup second"), "{summary}");
    for (flags, missing) in [
        ("--runs 2", &["second"][..]),
        ("--output seed", &["first"]),
        ("--setup second", &["first"]),
        ("--setup second --setup first", &["first"]),
        ("--setup first --setup second --save-state s", &[]),
        ("--restore-state s", &[]),
    ] {
        let notes = folder.json(&format!("run g.toml {flags}"))["stats"]["notes"].take();
        let notes: Vec<String> = serde_json::from_value(notes).unwrap();
        let phases = notes.iter().filter_map(|note| note.rsplit(' ').next());
        assert_eq!(Vec::from_iter(phases), missing, "{flags}");
    }
}

#[test]
fn an_unknown_data_file_is_called_by_its_extension() {
    let folder = Folder::with(SCALING);
    for (name, contents, said) in [
        ("people.csv", "BMI,age\n21.5,40\n", "this is a .csv file"),
        ("points.txt", "P1 P2\n1 2\n", "this is a .txt file"),
        ("numbers", "1 2 3", "no extension"),
    ] {
        folder.write(name, contents);
        let message = folder.error(&format!("plan g.toml --input x={name}"));
        assert!(
            message.contains(said) && message.contains(".npy, PNG or JPEG"),
            "{message}"
        );
    }
}

#[test]
fn a_backslash_in_a_path_gets_a_hint() {
    let folder = Folder::with("");
    for (name, text, has_hint) in [
        ("g.toml", r#"buffers.x.file = "data\in.npy""#, true),
        ("g.toml", r#"buffers.x.file = "C:\Users\me.npy""#, true),
        ("g.toml", r#"buffers.x.file = "data\new.npy""#, true),
        ("g.toml", r#"buffers.x.file = "data\x64.npy""#, true),
        ("g.toml", r#"kernels.k.file = "lib\blur.wgsl""#, true),
        ("g.toml", r#"subgraphs.s.file = "lib\top.toml""#, true),
        (
            "g.json",
            r#"{"kernels": {"k": {"file": "a\k.wgsl"}}}"#,
            true,
        ),
        (
            "g.json",
            r#"{"kernels": {"k": {"file": "a\b.wgsl"}}}"#,
            true,
        ),
        ("g.toml", r#"buffers.x.file = "data\\gone.npy""#, false),
        ("g.toml", r"buffers.x.file = 'data\gone.npy'", false),
        ("g.toml", r"buffers.x.file = 'a\b' 3", false),
    ] {
        folder.write(name, text);
        let message = folder.error(&format!("plan {name}"));
        assert_eq!(message.contains("backslash"), has_hint, "{message}");
    }
}

#[test]
fn plan_assumes_the_features_that_a_graph_needs() {
    let folder = Folder::with(SCALING);
    folder.write(
        "ops.wgsl",
        format!(
            "enable f16;{}",
            SHADER.replace("* amount", "* f32(f16(amount))")
        ),
    );
    assert_eq!(
        folder.json("plan g.toml --output z")["rewrites"]["dispatches"][0]["lanes"],
        json!([["scale#0", "triple"]])
    );
    folder.write("ops.wgsl", SHADER.replace("(64)", "(512)"));
    let text = folder.text("plan g.toml");
    assert!(text.contains("WebGPU's default limits"), "{text}");
}

#[test]
fn a_run_too_long_to_profile_is_refused_before_it_starts() {
    let folder = Folder::with("");
    let add = "{ kernel = 'add', bind = { output = 'y', amount = 1 }, threads = 1 }";
    let graph = |block: &str| {
        format!(
            "{HEAD}buffers = {{ y = {{ type = 'f32', len = 1 }}, never = {{ type = 'u32', len = 1 }} }}
            nodes = [{{ {block}, nodes = [{add}] }}]"
        )
    };
    // Made in full, these runs would take days.
    folder.write("g.toml", graph("repeat = 4_000_000_000"));
    let message = folder.error("run g.toml --no-optimize --runs 2 --trace t.json");
    assert!(message.contains("a profile holds 2097152"), "{message}");
    folder.write("g.toml", graph("while = 'never', repeat = 4_000_000_000"));
    assert_eq!(folder.y("--trace t.json"), [0.0]);
}

#[test]
fn the_summary_names_a_while_that_ran_out() {
    let folder = Folder::with(
        "constants = { needed = 7, place = 0 }
        buffers.y = { type = 'u32', data = ['needed'] }
        [[nodes]]
        name = 'solve'
        while = 'y'
        repeat = 3
        device = 'place'
        nodes = [{ kernel = 'count_down', bind = { counter = 'y' }, threads = 1 }]",
    );
    for devices in ["", " --device 0 --device 0 --set place=1"] {
        let summary = folder.text(&format!("run g.toml --runs 4{devices}"));
        assert!(
            summary.contains("`solve` stopped at its greatest count") && summary.contains("2 of 4"),
            "{summary}"
        );
        let report = folder.json(&format!("run g.toml --set needed=3{devices}"));
        assert_eq!(report["stats"]["notes"], json!([]));
    }
    folder.text("run g.toml --capture run.json");
    let capture = std::fs::read_to_string(folder.path("run.json")).unwrap();
    assert_eq!(capture.matches("`solve` stopped").count(), 1);
}

#[test]
fn an_indirect_launch_is_one_dispatch_with_one_span() {
    let folder = Folder::with(
        "buffers = { y = { type = 'f32', data = [0] }, grid = { type = 'u32', data = [1, 1, 1] } }
        nodes = [{ name = 'only', kernel = 'add', bind = { output = 'y', amount = 1 }, indirect = 'grid' }]",
    );
    let report = folder.json("run g.toml --trace trace.json");
    assert_eq!(report["outputs"]["y"], json!([1.0]));
    assert_eq!(report["stats"]["dispatches"], 1);
    let trace = std::fs::read_to_string(folder.path("trace.json")).unwrap();
    assert_eq!(trace.matches(r#""name":"only""#).count(), 1, "{trace}");
}
