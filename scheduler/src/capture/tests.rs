use serde_json::{Value, json};

use super::*;
use crate::file::{Loader, MemoryFiles};

/// One for each version of the format. They are never written again.
const FIXTURES: [&[u8]; 1] = [include_bytes!("fixtures/version-1.json")];

/// ```text
/// fill ─ loop [ there ─ back ] ─ store ─ y        aside ─ z        reset (in a phase)
/// ```
fn capture() -> Capture {
    let text = r#"
        outputs = ["y"]
        buffers = { a = { type = "f32", len = 4 }, b = { type = "f32", len = 4 }, y = { type = "f32", shape = [2, 2] }, z = { type = "f32", len = 2 } }
        nodes = [
            { name = "fill", clear = "a" },
            { name = "loop", repeat = 3, nodes = [
                { name = "there", copy = { from = "a", to = "b" } },
                { name = "back", copy = { from = "b", to = "a" } },
            ] },
            { name = "store", copy = { from = "a", to = "y" } },
            { name = "aside", copy = { from = "b[2..]", to = "z" } },
            { name = "reset", clear = "z", phase = "setup" },
        ]"#;
    let file = Loader::with_files(MemoryFiles::from_iter([("graph.toml", text)]))
        .load("graph.toml")
        .unwrap();
    let mut capture = Capture::new(&file.graph.plan(&file.outputs).unwrap());
    capture.describe_file(&file);
    capture
}

fn leaf(capture: &Capture, node: NodeIndex) -> &str {
    capture[node].name.rsplit('/').next().unwrap()
}

#[test]
fn a_capture_has_every_node_with_its_reason_and_edges_through_blocks() {
    let capture = capture();
    let waves: Vec<_> = capture.nodes.iter().map(|node| node.wave).collect();
    assert_eq!(
        waves,
        [Some(0), Some(1), Some(1), Some(1), Some(2), None, None]
    );
    let pairs = |edges: &[Edge]| {
        let mut pairs: Vec<_> = edges
            .iter()
            .map(|edge| format!("{}>{}", leaf(&capture, edge.from), leaf(&capture, edge.to)))
            .collect();
        pairs.sort();
        pairs.dedup();
        pairs
    };
    assert_eq!(
        pairs(&capture.live_edges),
        ["back>store", "fill>loop", "loop>there", "there>back"]
    );
    assert_eq!(
        pairs(&capture.edges),
        [
            "back>store",
            "fill>loop",
            "loop>there",
            "there>aside",
            "there>back"
        ]
    );
    let path = capture.path_to_output(NodeIndex(2));
    assert_eq!(
        path.iter()
            .map(|&node| leaf(&capture, node))
            .collect::<Vec<_>>(),
        ["there", "back", "store"]
    );
    assert_eq!(
        capture.explain(NodeIndex(4)),
        "Runs because it writes the output `y`."
    );
    assert_eq!(
        capture.explain(NodeIndex(6)),
        "Pruned because it is in another phase."
    );
    assert_eq!(capture.nodes[5].uses[0].range, Some(2..4));
    assert_eq!(capture.resources[2].type_name(), "f32 [2 × 2]");
}

#[test]
fn every_version_still_opens_and_saves_again() {
    for fixture in FIXTURES {
        let capture = Capture::from_json(fixture).unwrap();
        let run = capture.run.as_ref().unwrap();
        assert_eq!(
            run.outputs[0].array.values().collect::<Vec<_>>(),
            [2.0, 8.0, 18.0]
        );
        assert_eq!(
            capture.nodes.iter().filter(|node| node.is_live()).count(),
            2
        );
        assert_eq!(
            capture.devices[0].kernels[0].workgroup_size,
            Some([64, 1, 1])
        );
        assert_eq!(
            Capture::from_json(&capture.to_json()).unwrap().to_json(),
            capture.to_json()
        );
    }
}

#[test]
fn a_capture_opens_as_other_programs_save_it() {
    let value: Value = serde_json::from_slice(FIXTURES[0]).unwrap();
    let pretty = format!("\u{feff}{value:#}").replace('\n', "\r\n");
    let utf16: Vec<u8> = pretty.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [pretty.as_bytes(), &utf16] {
        assert!(crate::file::is_capture(bytes));
        assert_eq!(
            Capture::from_json(bytes).unwrap().to_json(),
            Capture::from_json(FIXTURES[0]).unwrap().to_json()
        );
    }
}

#[test]
fn damage_is_named() {
    let with = |pointer: &str, replacement: Value| {
        let mut value: Value = serde_json::from_slice(FIXTURES[0]).unwrap();
        *value.pointer_mut(pointer).unwrap() = replacement;
        Capture::from_json(value.to_string().as_bytes())
            .unwrap_err()
            .to_string()
    };
    for (pointer, replacement, words) in [
        ("/version", json!(99), "version 99"),
        ("/format", json!("other"), "not a capture"),
        ("/capture/nodes/1/kernel", json!(99), "`nodes[1]`"),
        ("/capture/nodes/0/uses/0/resource", json!(99), "`nodes[0]`"),
        ("/capture/nodes/0/reason/needed_by", json!(99), "`nodes[0]`"),
        ("/capture/edges/0/to", json!(99), "`edges[0]`"),
        ("/capture/devices/0/kernels", json!([]), "`devices[0]`"),
        (
            "/capture/run/spans/0/seconds",
            json!(-1.0),
            "`run.spans[0]`",
        ),
        (
            "/capture/run/outputs/0/shape",
            json!([4]),
            "16 bytes, not 12",
        ),
        ("/capture/run/outputs/0/base64", json!("!"), "not base64"),
    ] {
        let message = with(pointer, replacement);
        assert!(message.contains(words), "{pointer}: {message}");
    }
    let whole = FIXTURES[0].trim_ascii_end();
    for len in (0..whole.len()).step_by(37) {
        assert!(Capture::from_json(&whole[..len]).is_err());
    }
}

#[test]
fn a_trace_puts_spans_that_overlap_on_threads_of_their_own() {
    let mut run = Run::default();
    for (start, seconds) in [(0.0, 3e-6), (1e-6, 3e-6), (3e-6, 1e-6)] {
        run.add_span(
            "device",
            "a \"label\"".to_owned(),
            vec![NodeIndex(0)],
            start,
            seconds,
        );
    }
    let trace: Value = serde_json::from_slice(
        &Capture {
            run: Some(run),
            ..capture()
        }
        .to_chrome_trace(),
    )
    .unwrap();
    let slices = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == "X");
    let slices: Vec<_> = slices
        .map(|event| {
            json!([
                event["tid"],
                event["ts"],
                event["dur"],
                event["args"]["nodes"][0]
            ])
        })
        .collect();
    assert_eq!(
        slices,
        [
            json!([100, 0.0, 3.0, "fill"]),
            json!([100, 3.0, 1.0, "fill"]),
            json!([101, 1.0, 3.0, "fill"])
        ]
    );
}
