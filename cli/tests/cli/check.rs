use serde_json::{Value, json};

use crate::{Folder, SCALING, repository};

/// A loop whose second turn writes out of bounds, on line 9.
fn stray(line_end: &str) -> Folder {
    let folder = Folder::with("");
    let graph = "outputs = ['y']\nbuffers.y = { type = 'u32', len = 4 }\n\
        nodes = [{ repeat = 3, nodes = [{ name = 'grow', kernel = 'grow', bind = { y = 'y' }, threads = [1] }] }]\n\
        kernels.grow.source = '''\n@group(0) @binding(0) var<storage, read_write> y: array<u32>;\n\
        @compute @workgroup_size(1) fn main() {\n  let next = y[0] + 2;\n  y[0] = next;\n  y[next] = 1;\n}'''";
    folder.write("g.toml", graph.replace('\n', line_end));
    folder
}

#[test]
fn a_finding_in_an_inline_shader_has_the_graph_file_s_line() {
    for line_end in ["\n", "\r\n"] {
        let folder = stray(line_end);
        let mut report: Value =
            serde_json::from_str(&folder.expect(1, "check g.toml --json").0).unwrap();
        let expected = json!({
            "kind": "out_of_bounds", "setup": null, "run": 0, "node": "grow", "turns": [1], "thread": [0, 0, 0],
            "file": "g.toml", "line": 9, "column": 3, "count": 2, "other_nodes": [],
            "message": "run 0, node `grow`, turn 1: thread (0, 0, 0) writes `y` at index 4, and its length is 4",
        });
        assert_eq!(report["findings"].take(), json!([expected]));
        assert_eq!(
            (&report["outputs"], &report["complete"]),
            (&json!({ "y": [6, 0, 1, 0] }), &json!(true))
        );
        let (text, _) = folder.expect(1, "check g.toml --watch grow@0");
        assert!(
            text.contains("turn 2, thread (0, 0, 0):\n  g.toml:7: y[0] = 4\n  g.toml:7: next = 6"),
            "{text}"
        );
        assert!(
            folder
                .error("run g.toml --checked")
                .contains("turn 1: thread (0, 0, 0) writes `y` at index 4")
        );
    }
}

#[test]
fn a_check_needs_no_device_and_bad_input_prints_no_json() {
    let folder = Folder::with(SCALING);
    let mut command = folder.command("check g.toml --json --set factor=5 --output z --runs 2");
    let output = command.env("WGPU_BACKEND", "noop").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success());
    assert_eq!(
        (&report["findings"], &report["outputs"]),
        (&json!([]), &json!({ "z": [15.0, 30.0, 45.0] }))
    );
    for (flags, words) in [
        ("--watch triple@0,0,0", "does not run"),
        ("--watch tripel@0", "`triple`"),
        ("--setup none", "phase"),
        ("--subgroup-size 5", "power of two"),
    ] {
        let message = folder.error(&format!("check g.toml --json {flags}"));
        assert!(message.contains(words), "{message}");
    }
    folder.expect(2, "check g.toml --watch triple@1,2,3,4");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_what_was_found() {
    let folder = stray("\n");
    // Without `--foreground` the signal is sent twice, and a second one ends the command at once.
    let (status, _) = folder.shell("timeout --foreground --preserve-status -s INT 2 kernelgraph check g.toml --json --runs 4000000000 > out");
    let report: Value =
        serde_json::from_slice(&std::fs::read(folder.path("out")).unwrap()).unwrap();
    let seen = (status, &report["complete"], &report["findings"][0]["line"]);
    assert_eq!(seen, (Some(1), &json!(false), &json!(9)));
}

#[test]
fn the_starter_and_the_photo_example_have_no_findings() {
    let folder = Folder::with("");
    folder.text("new hello");
    folder.text("check hello/graph.toml");
    let noise = |x: u32, y: u32| image::Rgb([x * 7, y * 13, x * y].map(|it| it as u8));
    image::RgbImage::from_fn(33, 17, noise)
        .save(folder.path("small.png"))
        .unwrap();
    let mut command = folder.command("check --input photo=small.png");
    let output = command
        .arg(repository("examples/photo/photo.toml"))
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}
