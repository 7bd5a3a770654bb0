//! What real applications need of a graph file: structs, formulas, archives, and sizes that change.

use std::process::Command;

use kernelgraph_wgpu::file::{Array, GraphFile, Loader, MemoryFiles};
use kernelgraph_wgpu::{Device, Executable};
use serde_json::json;

use crate::{Folder, formats::fixture, repository};

const PARTICLES: &str = r#"
outputs = ["particles"]
kernels.step = { defines = { N = "spins" }, source = """
struct Charge { sign: i32, size: f32 }
struct Particle { position: vec3f, id: u32, spin: array<Charge, N>, turn: mat2x3f }
@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@compute @workgroup_size(1) fn step(@builtin(global_invocation_id) id: vec3u) {
    particles[id.x].position += particles[id.x].turn[1] * particles[id.x].spin[1].size;
}""" }
constants.spins = 2
nodes = [{ kernel = "step", bind = { particles = "particles" }, threads = ["particles.len"] }]
[buffers.particles]
type = "step::Particle"
data = [{ position = [1, 2, "spins"], id = 7, spin = [{ sign = -1, size = 0 }, { sign = 1, size = 0.5 }], turn = [[0, 0, 0], [2, 4, 6]] }]
"#;

#[test]
fn structs_take_their_layout_from_the_shader() {
    let folder = Folder::with("");
    folder.write("g.toml", PARTICLES);
    let spin = json!([{ "sign": -1, "size": 0.0 }, { "sign": 1, "size": 0.5 }]);
    let particle = |position| json!({ "position": position, "id": 7, "spin": spin, "turn": [[0.0, 0.0, 0.0], [2.0, 4.0, 6.0]] });
    let first = folder.json("run g.toml --save out --capture run.json");
    assert_eq!(
        first["outputs"]["particles"],
        json!([particle([2.0, 4.0, 5.0])])
    );
    let second = folder.json("check g.toml --input particles=out/particles.npy");
    assert_eq!(
        second["outputs"]["particles"],
        json!([particle([3.0, 6.0, 8.0])])
    );
    let summary = folder
        .text("run g.toml")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert!(
        summary.contains("particles Particle[1] .position f32[1, 3] [2.0, 4.0, 5.0]"),
        "{summary}"
    );
    assert!(
        summary.contains(".spin.sign i32[1, 2] [-1, 1]"),
        "{summary}"
    );
    let capture = kernelgraph_wgpu::capture::Capture::from_json(
        &std::fs::read(folder.path("run.json")).unwrap(),
    );
    let array = capture.unwrap().run.unwrap().outputs.remove(0).array;
    assert_eq!(
        array.layout().structure.as_ref().unwrap().number_names()[6],
        "spin.sign[1]"
    );

    folder.text("run g.toml --save-state state");
    for (from, to, flags, words) in [
        ("id = 7, ", "", "", "g.toml:14:9: member `id` has no value"),
        (
            "step::Particle",
            "step::Partikel",
            "",
            "did you mean `Particle`",
        ),
        (
            "sign",
            "side",
            " --input particles=out/particles.npy",
            "field `spin`: there is no member `sign`",
        ),
        (
            "id: u32",
            "id: i32",
            " --restore-state state",
            "id: u32 at 12",
        ),
    ] {
        folder.write("g.toml", PARTICLES.replace(from, to));
        let message = folder.error(&format!("run g.toml{flags}"));
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn formulas_indices_and_run_numbers_are_values() {
    let folder = Folder::with(
        r#"
counts.n = { value = 4, max = 100 }
constants = { half = "ceil(n / 2)", grid = { sizes = [1, "y.len"], gain = 100 } }
assertions = [{ that = "grid.gain >= 10 && n != 7", message = "the gain is too low" }]
buffers.y = { type = "f32", len = 3, persistent = true }
nodes = [
    { repeat = "half + 1", index = "turn", nodes = [{ kernel = "add", bind = { output = "y", amount = "turn" }, threads = ["grid.sizes[0]"] }] },
    { kernel = "add", bind = { output = "y", amount = "grid.gain * @run" }, threads = ["select(grid.sizes[1], 2, n > 4)"] },
]"#,
    );
    assert_eq!(
        folder.y("--runs 2 --save-state state"),
        [106.0, 100.0, 100.0]
    );
    assert_eq!(
        folder.y("--set n=5 --restore-state state"),
        [312.0, 300.0, 100.0]
    );
    assert_eq!(
        folder.output(
            "check g.toml --runs 2 --set grid={sizes=[2,1],gain=10}",
            "y"
        ),
        [16.0, 6.0, 0.0]
    );
    assert!(
        folder
            .error("run g.toml --set n=7")
            .contains("g.toml:7:24: the gain is too low")
    );
    let text = std::fs::read_to_string(folder.path("g.toml")).unwrap();
    for (from, to, words) in [
        ("len = 3", "len = 'half'", "`half` can change between runs"),
        (
            "amount = \"turn\"",
            "amount = 'turn * 2'",
            "compute with it in the shader",
        ),
        ("\"half + 1\"", "'@run'", "can follow counts only"),
        ("index = \"turn\"", "index = 'n'", "which is taken"),
    ] {
        folder.write("g.toml", text.replace(from, to));
        let message = folder.error("plan g.toml");
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn archives_give_their_arrays_by_name() {
    let folder = Folder::with("buffers.y = { type = 'f32', data = [0] }");
    for name in ["arrays.npz", "arrays.safetensors"] {
        let bytes = std::fs::read(fixture(name)).unwrap();
        folder.write(name, &bytes);
        assert_eq!(folder.y(&format!("--input y={name}")), [1.5, -2.0]);
        assert_eq!(
            folder.y(&format!("--input y={name}:layer.0/bias")),
            [1.0, 2.0, 3.0, 4.0]
        );
        assert!(
            folder
                .error(&format!("run g.toml --input y={name}:z"))
                .contains("no array `z`")
        );
        assert!(
            Array::decode(name, &bytes, None, 4)
                .unwrap_err()
                .to_string()
                .contains("after a colon")
        );
        folder.write(name, &bytes[..bytes.len() - 3]);
        assert!(
            folder
                .error(&format!("run g.toml --input y={name}"))
                .contains("not a whole")
        );
    }
}

#[test]
fn integers_keep_sixteen_bits_if_asked() {
    let folder =
        Folder::with("buffers.y = { type = 'u32', channels = 1, bits = 16, file = 'deep.png' }");
    let picture =
        image::ImageBuffer::<image::Luma<u16>, _>::from_raw(3, 1, vec![1, 40_001, 65_535]).unwrap();
    picture.save(folder.path("deep.png")).unwrap();
    assert_eq!(folder.y("--save out"), [1.0, 40_001.0, 65_535.0]);
    assert_eq!(
        image::open(folder.path("out/y.png")).unwrap().as_luma16(),
        Some(&picture)
    );
}

#[test]
fn every_command_takes_definitions_and_folders() {
    let folder = Folder::with("");
    std::fs::create_dir(folder.path("lib")).unwrap();
    folder.write("lib/size.wgsl", "#ifdef WIDE\nconst SIZE = N;\n#endif");
    folder.write(
        "k.wgsl",
        "#import size\n@compute @workgroup_size(SIZE) fn main() {}",
    );
    let info = folder.json("info k.wgsl --include lib --define WIDE --define N=32");
    assert_eq!(info[0]["workgroup_size"], json!([32, 1, 1]));
    assert!(folder.error("info k.wgsl").contains("--include"));
    for command in ["run", "check", "plan"] {
        let help = Command::new(env!("CARGO_BIN_EXE_kernelgraph"))
            .args([command, "--help"])
            .output();
        assert!(
            String::from_utf8(help.unwrap().stdout)
                .unwrap()
                .contains("--define <NAME[=VALUE]>")
        );
    }
}

fn read(program: &Executable, file: &GraphFile, name: &str) -> Array {
    let named = file.resource(name).unwrap();
    named
        .array(program.read(named.contents()).wait().unwrap())
        .unwrap()
}

#[test]
fn the_fluid_carries_on_after_a_resize() {
    let text = std::fs::read_to_string(repository("examples/fluid/fluid.toml")).unwrap();
    let grid = std::fs::read_to_string(repository("examples/fluid/grid.wgsl")).unwrap();
    assert!(text.lines().count() + grid.lines().count() < 100);
    let device = Device::best().unwrap();
    let start = |text: &str| {
        let files = MemoryFiles::from_iter([("fluid.toml", text), ("grid.wgsl", &grid)]);
        let mut file = Loader::with_files(files).load("fluid.toml").unwrap();
        file.set_outputs(["cells", "pressure", "picture"]).unwrap();
        (device.compile(&file.graph, &file.outputs).unwrap(), file)
    };
    let five_frames = |program: &mut Executable| (0..5).for_each(|_| drop(program.run().unwrap()));
    let (mut program, mut file) = start(&text.replace("[192, 256]", "[40, 48]"));
    five_frames(&mut program);

    // A new graph of the new size is given the same cells by hand.
    let (mut twin, twin_file) = start(
        &text
            .replace("[192, 256]", "[37, 70]")
            .replace("\"@run\",", "\"@run + 5\","),
    );
    for name in ["cells", "pressure"] {
        let before = read(&program, &file, name);
        let rows = before.bytes().chunks(before.bytes().len() / 40).take(37);
        let bytes =
            Vec::from_iter(rows.flat_map(|row| [row, &vec![0; row.len() / 48 * 22]].concat()));
        twin.write(twin_file.resource(name).unwrap().handle, &bytes)
            .unwrap();
    }
    file.resize("cells", &[37, 70]).unwrap();
    program.recompile(&file.graph).wait().unwrap();
    five_frames(&mut program);
    five_frames(&mut twin);
    let [found, expected] = [
        read(&program, &file, "cells"),
        read(&twin, &twin_file, "cells"),
    ];
    assert!(expected.values().any(|value| value > 0.9) && found.layout() == expected.layout());
    assert!(
        found
            .values()
            .zip(expected.values())
            .all(|(a, b)| (a - b).abs() < 1e-4)
    );
    assert_eq!(read(&program, &file, "picture").layout().shape, [37, 70, 4]);
}

#[test]
fn a_resize_follows_the_files_expressions_or_names_the_one_that_cannot() {
    let text = r#"
        outputs = ["y"]
        counts.live.max = "x.len"
        parameters.gain = "x.len"
        buffers = { x = { type = "u32", data = [1, 2, 3, 4] }, y = { type = "u32", len = "x.len // 2" } }
        textures.t = { format = "r32uint", size = ["x.len", 2], mips = true }
        kernels.add = { overrides.N = "t.mips", source = """override N: u32;
            @group(0) @binding(0) var<storage, read_write> y: array<u32>;
            @group(0) @binding(1) var<uniform> gain: u32;
            @compute @workgroup_size(1) fn add(@builtin(global_invocation_id) id: vec3u) { y[id.x] += 10 * gain + 1000 * N; }""" }
        nodes = [
            { copy = { from = "x[1..y.len + 1]", to = "y" } },
            { for = "i in 0..ceil(x.len / 10)", kernel = "add", bind = { y = "y", gain = "gain" }, threads = ["live // 2"] },
        ]"#;
    let mut file = Loader::with_files(MemoryFiles::from_iter([("g.toml", text)]))
        .load("g.toml")
        .unwrap();
    let y = |file: &GraphFile| {
        let bytes = file
            .graph
            .check(&file.outputs)
            .unwrap()
            .read(file.outputs[0])
            .unwrap();
        Vec::from_iter(file.resource("y").unwrap().array(bytes).unwrap().values())
    };
    assert_eq!(y(&file), [3042.0, 3043.0]);
    file.resize("x", &[9]).unwrap();
    assert_eq!(y(&file), [4092.0, 4093.0, 4094.0, 4090.0]);
    let message = file.resize("x", &[11]).unwrap_err().to_string();
    assert!(
        message.contains("`ceil(x.len / 10)` must stay 1, as g.toml uses it"),
        "{message}"
    );
    assert_eq!(y(&file).len(), 4);
}
