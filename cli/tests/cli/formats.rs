//! Stored formats. The files in `tests/version-*` are never changed, and must open as they do now for good.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kernelgraph_wgpu::capture::Capture;
use kernelgraph_wgpu::file::SCHEMA;
use serde_json::{Value, json};

use crate::{Folder, files_under, repository};

pub fn fixture(name: &str) -> PathBuf {
    repository("cli/tests/version-1").join(name)
}

fn with_fixtures() -> Folder {
    let folder = Folder::with("");
    for path in files_under(&fixture("")) {
        std::fs::copy(&path, folder.path("").join(path.file_name().unwrap())).unwrap();
    }
    folder
}

fn read_toml(path: &Path) -> Value {
    toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn fits_the_schema(graph: &Value) -> Result<(), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    let schema = serde_json::from_str(SCHEMA).unwrap();
    compiler.add_resource("urn:schema", schema).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas
        .validate(graph, index)
        .map_err(|error| format!("{error:#}"))
}

pub fn check_against_the_schema(path: &Path) {
    assert_eq!(
        fits_the_schema(&read_toml(path)),
        Ok(()),
        "{}",
        path.display()
    );
}

/// Every table in a document, at any depth.
fn tables(value: &Value) -> Vec<&serde_json::Map<String, Value>> {
    match value {
        Value::Object(table) => table.values().flat_map(tables).chain([table]).collect(),
        Value::Array(items) => items.iter().flat_map(tables).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn a_graph_file_and_a_state_of_each_version_give_the_same_values() {
    let folder = with_fixtures();
    let state = std::fs::read(repository("cli/tests/version-2/state.bin"));
    folder.write("state-2.bin", state.unwrap());
    folder.write("graph.json", read_toml(&fixture("graph.toml")).to_string());
    let expected = |total: f64| {
        json!({
            "doubled": [6.0, 8.0, 10.0, 12.0], "swapped": [10.0, 12.0, 6.0, 8.0], "total": [total], "left": [0],
            "ones": [1.0, 1.0, 0.0, 1.0], "halves": [0.5, "NaN"], "signed": [-1, 8], "raw": [97, 98, 99, 100],
            "grey": [10, 200], "sampled": [200.0], "volume": [1.0, 2.0], "layered": [3, 4],
        })
    };
    for (arguments, total) in [
        ("graph.toml --setup start", 1114.0),
        ("graph.json --setup start --no-optimize", 1114.0),
        (
            "graph.toml --restore-state state.bin --set turns=1",
            1114.0 + 112.0,
        ),
        (
            "graph.toml --restore-state state-2.bin --set turns=1",
            1114.0 + 112.0,
        ),
    ] {
        assert_eq!(
            folder.json(&format!("run {arguments}"))["outputs"],
            expected(total),
            "{arguments}"
        );
    }
}

#[test]
fn a_graph_file_with_structs_and_swaps_gives_the_same_values() {
    let outputs = &with_fixtures().json("run structs.toml")["outputs"];
    assert_eq!(
        *outputs,
        json!({ "now": [{ "sum": 31, "turns": 3 }], "deep": [65535] })
    );
}

#[test]
fn a_graph_file_with_primitives_gives_the_same_values() {
    let folder = with_fixtures();
    let expected =
        json!({ "keys": [0x12, 0x10, 0x31, 3], "values": [2.0, 3.0, 1.0, 4.0], "least": [2.0] });
    for options in ["--runs 1", "--checked", "--tune --tune-budget 1"] {
        assert_eq!(
            folder.json(&format!("run primitives.toml {options}"))["outputs"],
            expected,
            "{options}"
        );
    }
    let all = folder.json("run primitives.toml --set used=9");
    assert_eq!(all["outputs"]["values"], json!([4.0, 2.0, 3.0, 1.0]));
    let text = std::fs::read_to_string(fixture("primitives.toml")).unwrap();
    for (right, wrong, words) in [
        (
            "\"sort\"",
            "\"srot\"",
            ["g.toml:12:", "did you mean `sort`"],
        ),
        (
            "output = \"least\"",
            "output = \"two\"",
            ["node `min#1`", "needs a buffer of f32"],
        ),
        ("[4, 8]", "40", ["node `sort#0`", "0..40"]),
        ("= \"used\"", "= \"usd\"", ["g.toml:14:", "`usd`"]),
    ] {
        folder.write("g.toml", text.replace(right, wrong));
        let message = folder.error("plan g.toml");
        assert!(words.iter().all(|it| message.contains(it)), "{message}");
    }
}

#[test]
fn an_import_needs_an_input() {
    let folder = Folder::with("");
    folder.write("g.toml", std::fs::read(fixture("imported.toml")).unwrap());
    folder.write("given.bin", [1, 2, 3, 4]);
    assert!(folder.error("run g.toml").contains("`given` is imported"));
    let outputs = &folder.json("run g.toml --input given=given.bin")["outputs"];
    assert_eq!(outputs["copy"], json!([1, 2, 3, 4]));
}

#[test]
fn the_fixtures_use_every_key() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let graph = Value::from_iter(
        [
            "graph.toml",
            "structs.toml",
            "primitives.toml",
            "imported.toml",
            "task.toml",
        ]
        .map(|name| read_toml(&fixture(name))),
    );
    let used: BTreeSet<&String> = tables(&graph)
        .into_iter()
        .flat_map(|it| it.keys())
        .collect();
    let lists = tables(&schema)
        .into_iter()
        .filter_map(|it| it.get("properties")?.as_object());
    let unused: Vec<_> = lists
        .flat_map(|it| it.keys())
        .filter(|key| !used.contains(key))
        .collect();
    assert!(
        unused.is_empty(),
        "a new key needs a fixture too: {unused:?}"
    );
}

/// Whether `saved` holds all that `stored` does. It may have gained fields.
fn holds(saved: &Value, stored: &Value) -> bool {
    match (saved, stored) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, it)| holds(&saved[key], it))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => saved == stored,
    }
}

#[test]
fn a_capture_of_version_1_opens_whole() {
    let bytes = std::fs::read(fixture("capture.json")).unwrap();
    let saved = Capture::from_json(&bytes).unwrap().to_json();
    let [saved, stored] = [saved, bytes].map(|it| serde_json::from_slice::<Value>(&it).unwrap());
    assert_eq!(stored["version"], 1);
    for (key, part) in stored["capture"].as_object().unwrap() {
        assert!(holds(&saved["capture"][key], part), "`{key}` has changed");
    }
}

#[test]
fn the_schema_takes_every_graph_file_in_the_repository_and_refuses_slips() {
    let mut graphs = files_under(&repository(""));
    graphs.retain(|path| {
        let is_toml = path
            .extension()
            .is_some_and(|extension| extension == "toml");
        is_toml
            && !path.starts_with(repository("tests/fuzz/corpus"))
            && read_toml(path).get("nodes").is_some()
    });
    assert!(graphs.len() >= 6, "{graphs:?}");
    graphs
        .iter()
        .for_each(|path| check_against_the_schema(path));
    for slip in [
        json!({ "version": 2 }),
        json!({ "buffers": { "x": { "type": "f64" } } }),
        json!({ "nodes": [{ "clear": "x", "kernel": "k" }] }),
        json!({ "nodes": [{ "nodes": [{ "claer": "x" }] }] }),
    ] {
        assert!(fits_the_schema(&slip).is_err(), "{slip}");
    }
}
