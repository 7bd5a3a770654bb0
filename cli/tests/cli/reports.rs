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
            message.contains(said) && message.contains(".npy, PNG, JPEG"),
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
