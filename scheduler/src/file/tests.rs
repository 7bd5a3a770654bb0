//! Loading from memory, with no device.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, RgbImage};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::*;
use crate::{Element, Result};

const SHADER: &str = "
@group(0) @binding(0) var<storage, read> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<uniform> factor: f32;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    if factor != 0.0 { output[id.x] = input[id.x] * factor; }
}";

const HEAD: &str = r#"outputs = ["y"]
kernels.scale.file = "scale.wgsl"
buffers.x = { type = "f32", data = [1, 2, 3, 4] }
buffers.y = { type = "f32", len = "x.len" }
"#;

const SCALE: &str =
    r#"kernel = "scale", bind = { input = "x", output = "y", factor = 2 }, threads = ["x.len"]"#;

fn loader(files: &[(&str, &[u8])]) -> Loader<MemoryFiles> {
    Loader::with_files(
        [("scale.wgsl", SHADER.as_bytes())]
            .iter()
            .chain(files)
            .copied()
            .collect(),
    )
}

/// Loads `rest`, which starts on line 5.
fn load(rest: &str) -> Result<GraphFile> {
    loader(&[("g.toml", format!("{HEAD}{rest}").as_bytes())]).load("g.toml")
}

fn waves(file: &GraphFile) -> Vec<Vec<String>> {
    let names = |wave: Vec<_>| {
        wave.into_iter()
            .map(|node| file.graph.node_name(node).unwrap())
            .collect()
    };
    file.graph
        .plan(&file.outputs)
        .unwrap()
        .waves()
        .into_iter()
        .map(names)
        .collect()
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn decoded(bytes: &[u8], element: Option<Element>) -> Result<(Vec<usize>, Vec<f64>)> {
    Array::decode("data", bytes, element, 4)
        .map(|array| (array.layout().shape.clone(), array.values().collect()))
}

#[test]
fn errors_name_their_cause_and_line() {
    for (rest, line, expected) in [
        ("bufers.z = 1", 5, "did you mean `buffers`?"),
        ("version = 2\nnovelty = 1", 5, "version 2"),
        ("[buffers.z]\ntype = 'f64'", 6, "f32"),
        (
            "[buffers.z]\ntype = 'u8'\ndata = [1, 256]",
            7,
            "element 1 is 256.0",
        ),
        ("[buffers.z]\ntype = 'u8'\nlen = 'x.len / 3'", 7, "ceil()"),
        (
            "[buffers.z]\ntype = 'u8'\nlen = 3\ndata = [1]",
            5,
            "declared as [3]",
        ),
        ("[buffers.z]\ntype = 'f32'\nlen = 1e15", 5, "limit"),
        ("[buffers.z]\nfile = 'gone.npy'", 6, "cannot read gone.npy"),
        ("[constants]\na = 'b'\nb = 'a + 1'", 7, "depends on itself"),
        (
            "[buffers.z]\ndata = [1]\npersistent = false",
            5,
            "does not go with data",
        ),
        ("[[nodes]]\nclear = 'y'\nfor = 'i in 1..=3'", 7, "`..3 + 1`"),
        ("[constants]\nx = 1", 3, "declared twice"),
        (
            "[textures.t]\nformat = 'r32float'\nsize = [4, 4]\nmips = 4",
            5,
            "1 to 3",
        ),
        ("[[nodes]]\nclear = 'yy'", 6, "did you mean `y`?"),
        ("[[nodes]]\nclear = 'y[2..9]'", 6, "2..9 is not within `y`"),
        (
            "[[nodes]]\nclear = 'y'\nthreads = [1]",
            7,
            "does not go with `clear`",
        ),
        ("[[nodes]]\nclear = 'y'\nafter = ['none']", 7, "`none`"),
        ("[[nodes]]\nwhile = 'x'\nnodes = []", 6, "needs `repeat`"),
        (
            "[[nodes]]\nrepeat = 2\nnodes = [\n{ clear = 'y' },\n{ kernel = 'scale', threads = 1 }]",
            9,
            "`input`",
        ),
        (
            "[[nodes]]\nname = 'a'\nclear = 'y'\nafter = 'b'\n[[nodes]]\nname = 'b'\nclear = 'y'",
            8,
            "cycle",
        ),
        (
            "[kernels.bad]\nsource = '''\n\nfn f() { let a = b; }'''",
            8,
            "`b`",
        ),
        (
            "subgraphs.s.nodes = [{ subgraph = 's' }]\nnodes = [{ subgraph = 's' }]",
            5,
            "s -> s",
        ),
        (
            "subgraphs.s.ports = ['p']\nnodes = [{ subgraph = 's' }]",
            6,
            "port `p`",
        ),
        (
            "nodes = [{ for = 'i in 0..2000', nodes = [{ for = 'j in 0..2000', clear = 'y' }] }]",
            5,
            "limit",
        ),
    ] {
        let error = load(rest).unwrap_err();
        assert!(error.to_string().contains(expected), "{rest}\n{error}");
        assert_eq!(
            error.location().map(|at| (&*at.file, at.line)),
            Some(("g.toml", line)),
            "{rest}\n{error}"
        );
    }
}

#[test]
fn json_errors_have_positions() {
    for (text, position, expected) in [
        (
            "{\n  \"buffers\": {\"é\": {\"typ\": \"f32\"}}}",
            (2, 21),
            "did you mean `type`?",
        ),
        (
            "{\"outputs\": [],\n \"outputs\": []}",
            (2, 2),
            "duplicate key",
        ),
        ("[NaN]", (1, 2), "in quotes"),
        ("{\n\"nodes\": [,]}", (2, 11), "comma"),
    ] {
        let error = loader(&[("g.json", text.as_bytes())])
            .load("g.json")
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert_eq!(
            error.location().map(|at| (at.line, at.column)),
            Some(position),
            "{error}"
        );
    }
}

#[test]
fn text_loads_as_windows_saves_it() {
    let text = format!("\u{feff}{HEAD}nodes = [{{ name = 'été', {SCALE} }}]").replace('\n', "\r\n");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for bytes in [
        text.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(
            waves(&loader(&[("g.toml", &bytes)]).load("g.toml").unwrap()),
            [["été"]]
        );
    }
    assert!(
        decode_text(b"a\n\xe9t\xe9")
            .unwrap_err()
            .to_string()
            .contains("line 2 is not UTF-8")
    );
}

#[test]
fn sizes_follow_an_input_in_any_order_of_declaration() {
    let text = format!(
        "{HEAD}constants.twice = 'y.len * 2'\nbuffers.z = {{ type = 'u8', shape = ['twice', 'x.shape[1]'] }}"
    );
    let mut loader = loader(&[
        ("g.toml", text.as_bytes()),
        ("in.npy", &npy("<f8", "False", "(2, 3)", &[0; 48])),
    ]);
    let file = loader.input("x", "in.npy").load("g.toml").unwrap();
    assert_eq!(file.resources["z"].layout.shape, [12, 3]);
    assert_eq!(
        loader.files_read(),
        ["g.toml", "in.npy", "scale.wgsl"].map(Path::new)
    );
}

#[test]
fn after_reaches_forwards_and_takes_whole_groups() {
    let nodes = "nodes = [
        { name = 'last', clear = 'y', after = ['parts'] },
        { name = 'parts', for = 'i in 0..2', clear = 'x[2 * i..2 * i + 2]' },
    ]";
    assert_eq!(
        waves(&load(nodes).unwrap()),
        [&["parts/0", "parts/1"][..], &["last"]]
    );
}

#[test]
fn included_subgraphs_get_their_own_resources() {
    let part = "ports = ['from', 'to']
        constants.skip = 0
        buffers.held = { type = 'f32', len = 'from.len - skip' }
        nodes = [{ name = 'in', copy = { from = 'from[skip..]', to = 'held' } }, { copy = { from = 'held', to = 'to' } }]";
    let text = format!(
        "{HEAD}subgraphs.part.file = 'lib\\part.toml'
        nodes = [{{ name = 'a', subgraph = 'part', bind = {{ from = 'x', to = 'y[..1]', skip = 3 }} }},
                 {{ name = 'b', subgraph = 'part', bind = {{ from = 'x[1..]', to = 'y[1..]' }} }}]"
    );
    let file = loader(&[
        ("g.toml", text.as_bytes()),
        ("lib/part.toml", part.as_bytes()),
    ])
    .load("g.toml")
    .unwrap();
    assert_eq!(waves(&file), [["a/in", "b/in"], ["a/copy#1", "b/copy#3"]]);
    assert_eq!(
        ["a/held", "b/held"].map(|name| file.resources[name].layout.shape[0]),
        [1, 3]
    );
}

#[test]
fn include_cycles_and_exponential_subgraphs_are_refused() {
    let include = |other: &str| {
        format!("subgraphs.{other}.file = './{other}.toml'\nnodes = [{{ subgraph = '{other}' }}]")
    };
    let error = loader(&[
        ("a.toml", include("b").as_bytes()),
        ("b.toml", include("a").as_bytes()),
    ])
    .load("a.toml");
    assert!(error.unwrap_err().to_string().contains("b -> a -> b"));

    let level = |k: u32| {
        format!(
            "subgraphs.s{k}.nodes = [{}]\n",
            format!("{{ subgraph = 's{}' }},", k + 1).repeat(10)
        )
    };
    let text = (0..20).map(level).collect::<String>()
        + "subgraphs.s20 = {}\nnodes = [{ subgraph = 's0' }]";
    assert_eq!(
        load(&text).unwrap_err().location().unwrap().line,
        26,
        "refused before any of it is expanded"
    );
}

#[test]
fn npy_loads_in_any_order_and_type() {
    let expected = (vec![2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let (rows, columns) = ([1u8, 2, 3, 4, 5, 6], [1u8, 4, 2, 5, 3, 6]);
    for (descr, fortran, data, element) in [
        (
            "<f4",
            "False",
            rows.map(|v| f32::from(v).to_le_bytes()).concat(),
            None,
        ),
        (
            ">f4",
            "True",
            columns.map(|v| f32::from(v).to_be_bytes()).concat(),
            None,
        ),
        (
            "<f8",
            "True",
            columns.map(|v| f64::from(v).to_le_bytes()).concat(),
            Some(Element::F16),
        ),
        (
            ">i8",
            "False",
            rows.map(|v| i64::from(v).to_be_bytes()).concat(),
            Some(Element::U32),
        ),
    ] {
        let file = npy(descr, fortran, "(2, 3)", &data);
        assert_eq!(decoded(&file, element).unwrap(), expected, "{descr}");
        let saved = Array::decode("data", &file, element, 4)
            .unwrap()
            .to_npy()
            .unwrap();
        assert_eq!(decoded(&saved, None).unwrap(), expected, "{descr}");
    }
    for (file, element, expected) in [
        (npy("<f8", "False", "()", &[0; 8]), None, "type = \"f32\""),
        (
            npy("<i8", "False", "(1,)", &[255; 8]),
            Some(Element::U32),
            "element 0 is -1.0",
        ),
        (npy("<f4", "False", "(3,)", &[0; 8]), None, "needs 12 bytes"),
        (npy("<c8", "False", "(1,)", &[0; 8]), None, "plain numbers"),
        (
            npy("<f4", "False", "(4000000000, 4000000000, 9)", &[]),
            None,
            "impossible shape",
        ),
    ] {
        let message = decoded(&file, element).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn images_load_upright_in_any_depth() {
    let grey = image::GrayImage::from_raw(2, 1, vec![51, 255]).unwrap();
    let expected = (
        vec![1, 2, 4],
        vec![51.0, 51.0, 51.0, 255.0, 255.0, 255.0, 255.0, 255.0],
    );
    assert_eq!(
        decoded(&encoded(grey.clone(), ImageFormat::Png), None).unwrap(),
        expected
    );
    let deep = encoded(DynamicImage::from(grey).into_rgb16(), ImageFormat::Png);
    assert_eq!(decoded(&deep, None).unwrap(), expected);
    assert_eq!(
        decoded(&deep, Some(Element::F32)).unwrap().1[0],
        f64::from(0.2f32)
    );

    // White on the left, with an EXIF block that says to turn it clockwise.
    let jpeg = encoded(
        RgbImage::from_fn(16, 8, |x, _| [if x < 8 { 255 } else { 0 }; 3].into()),
        ImageFormat::Jpeg,
    );
    let exif =
        b"\xff\xe1\x00\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let (shape, values) = decoded(&[&jpeg[..2], exif, &jpeg[2..]].concat(), None).unwrap();
    assert_eq!(shape, [16, 8, 4]);
    assert!(
        values[7 * 4] > 250.0 && values[15 * 8 * 4] < 5.0,
        "white is on top"
    );
    assert!(
        decoded(&jpeg[..jpeg.len() - 5], None)
            .unwrap_err()
            .to_string()
            .contains("cut short")
    );
}

#[test]
fn names_become_distinct_files_inside_the_folder() {
    let names = [
        "../up", "/root", "a/b", "a%2Fb", "..", "", "C:\\x", "blur é",
    ];
    let stems = [
        "%2E.%2Fup",
        "%2Froot",
        "a%2Fb",
        "a%252Fb",
        "%2E.",
        "%",
        "C%3A%5Cx",
        "blur é",
    ];
    assert_eq!(names.map(file_stem), stems);
}

#[test]
fn the_schema_has_the_keys_that_the_loader_knows() {
    let schema: serde_json::Value = serde_json::from_str(SCHEMA).unwrap();
    for (pointer, known) in document::known_keys() {
        let listed = schema
            .pointer(pointer)
            .and_then(|part| part["properties"].as_object())
            .unwrap();
        let listed: std::collections::BTreeSet<&str> = listed.keys().map(String::as_str).collect();
        assert_eq!(listed, known.into_iter().collect(), "{pointer}");
    }
}

/// Set `KERNELGRAPH_FUZZ` to a number of rounds for a longer search.
#[test]
fn damaged_files_never_panic() {
    let toml = format!(
        "{HEAD}counts.n = {{ value = 1, max = 4 }}
        textures.t = {{ format = 'r32float', size = [2, 'x.len // 2'], mips = 2, data = [[1, 2], [3, 4]] }}
        buffers.a = {{ type = 'f32', file = 'a.npy' }}
        subgraphs.s = {{ ports = ['p'], nodes = [{{ clear = 'p[0..max(1, p.len >> 1)]' }}] }}
        nodes = [{{ name = 'a', for = 'i in 0..2', repeat = 'n', nodes = [{{ {SCALE} }}] }},
                 {{ subgraph = 's', bind = {{ p = 't[1]' }}, after = ['a'] }}]"
    );
    let json = r#"{"outputs": ["x"], "buffers": {"x": {"type": "u8", "data": [1, "2 * 3"]}}, "nodes": [{"clear": "x"}]}"#;
    let array = npy(">i2", "True", "(2, 3)", &[1; 12]);
    let samples = [
        ("g.toml", toml.as_bytes()),
        ("g.json", json.as_bytes()),
        ("a.npy", &array),
    ];
    assert_eq!(waves(&loader(&samples).load("g.toml").unwrap()).len(), 2);
    let mut random = SmallRng::seed_from_u64(1);
    for round in 0..std::env::var("KERNELGRAPH_FUZZ").map_or(1500, |rounds| rounds.parse().unwrap())
    {
        let (path, bytes) = samples[round % 3];
        let (mut bytes, at) = (bytes.to_vec(), random.random_range(0..bytes.len()));
        let pieces = [
            "",
            "0",
            "9",
            "-",
            "(",
            "[",
            "..",
            "'",
            "é",
            "4294967296",
            "1e308",
            "NaN",
            ",",
            "*0",
            "\0",
        ];
        bytes.splice(
            at..(at + random.random_range(0..3)).min(bytes.len()),
            pieces[random.random_range(0..pieces.len())].bytes(),
        );
        let loaded = loader(&[&samples[..], &[(path, &bytes)]].concat()).load(if path == "a.npy" {
            "g.toml"
        } else {
            path
        });
        if let Err(error) = loaded {
            assert!(
                error.to_string().contains("g."),
                "the error names no file: {error}"
            );
        }
    }
}

#[test]
fn groups_with_millions_of_edges_between_them_load_and_plan() {
    // The later nodes come first in the file. Some name the group together, and some one by one.
    let file = load(
        r#"buffers.z = { type = "u32", len = 4500 }
        nodes = [
            { for = "i in 0..1500", clear = "z[i]", keep = true, after = "early" },
            { for = "i in 1500..3000", repeat = 2, nodes = [{ clear = "z[i]", keep = true, after = "early" }] },
            { name = "early", for = "i in 3000..4500", clear = "z[i]" },
        ]"#,
    );
    let waves = waves(&file.unwrap());
    assert_eq!(Vec::from_iter(waves.iter().map(Vec::len)), [1500, 3000]);
    assert!(waves[0].iter().all(|name| name.starts_with("early")));
}
