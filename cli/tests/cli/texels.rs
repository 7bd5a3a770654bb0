//! Texels of every format go in and come out as their values.

use image::{DynamicImage, ImageBuffer};
use kernelgraph_wgpu::capture::Capture;
use kernelgraph_wgpu::{Access, Device, Format};
use serde_json::{Value, json};

use crate::Folder;

/// Four texels of a format, worked out from its name alone.
struct Sample {
    name: &'static str,
    /// The type of each channel in WGSL.
    scalar: &'static str,
    /// What is given and printed.
    stored: Vec<f64>,
    /// What a kernel loads and stores: red, green, blue and alpha of each texel.
    seen: Vec<f64>,
}

impl Sample {
    fn of(format: Format) -> Self {
        let name = format.name();
        let widths = match name {
            "rgb10a2unorm" | "rgb10a2uint" => vec![10, 10, 10, 2],
            "rg11b10ufloat" => vec![11, 11, 10],
            _ => {
                let bits = name.trim_matches(|c: char| !c.is_ascii_digit());
                vec![bits.parse().unwrap(); name.find(bits).unwrap()]
            }
        };
        let is = |kind| name.contains(kind);
        let is_signed = is("snorm") || is("sint");
        let (mut stored, mut seen) = (Vec::new(), [0.0, 0.0, 0.0, 1.0].repeat(4));
        for (texel, channel) in (0..4).flat_map(|at| (0..widths.len()).map(move |it| (at, it))) {
            // Past 24 bits, the `f32` that brings the value back would round it.
            let greatest = f64::from((1 << (widths[channel] - i32::from(is_signed)).min(24)) - 1);
            let least = if is_signed { -greatest } else { 0.0 };
            let choices = match () {
                () if is("float") => [0.5, 3.0, 1536.0, 0.0, 0.015625],
                () => [greatest, 1.0, least, (greatest / 3.0).floor(), 2.0],
            };
            let value = choices[(texel + channel) % 5];
            stored.push(value);
            let place = if is("bgra") {
                [2, 1, 0, 3][channel]
            } else {
                channel
            };
            seen[texel * 4 + place] = if is("norm") { value / greatest } else { value };
        }
        let scalar = match () {
            () if is("uint") => "u32",
            () if is("sint") => "i32",
            () => "f32",
        };
        Self {
            name,
            scalar,
            stored,
            seen,
        }
    }
}

/// A graph that loads each sample's texels into the buffer `NAME-seen`. Without data, the textures need inputs.
fn loading(samples: &[Sample], has_data: bool) -> String {
    let mut graph = json!({ "outputs": [], "nodes": [] });
    let mut push = |key: &str, item| graph[key].as_array_mut().unwrap().push(item);
    for Sample { name, scalar, .. } in samples {
        let bind = json!({ "t": name, "seen": format!("{name}-seen") });
        push("outputs", bind["t"].clone());
        push("outputs", bind["seen"].clone());
        push(
            "nodes",
            json!({ "kernel": scalar, "bind": bind, "threads": [2, 2] }),
        );
    }
    for Sample {
        name,
        scalar,
        stored,
        ..
    } in samples
    {
        graph["textures"][name] = if has_data {
            json!({ "format": name, "size": [2, 2], "data": stored })
        } else {
            json!({ "format": name })
        };
        graph["buffers"][format!("{name}-seen")] = json!({ "type": "f32", "len": 16 });
        graph["kernels"][scalar]["source"] = json!(format!(
            "@group(0) @binding(0) var t: texture_2d<{scalar}>;
            @group(0) @binding(1) var<storage, read_write> seen: array<vec4f>;
            @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
                seen[id.y * 2 + id.x] = vec4f(textureLoad(t, id.xy, 0));
            }}"
        ));
    }
    graph.to_string()
}

fn numbers(outputs: &Value, name: &str) -> Vec<f64> {
    serde_json::from_value(outputs[name].clone()).unwrap()
}

#[test]
fn every_format_is_given_printed_saved_and_captured_as_its_values() {
    let samples = Vec::from_iter(Format::ALL.iter().map(|&format| Sample::of(format)));
    let folder = Folder::with("");
    folder.write("given.json", loading(&samples, true));
    folder.write("bare.json", loading(&samples, false));
    let outputs = folder.json("run given.json --save out --capture run.json")["outputs"].take();
    let capture = Capture::from_json(&std::fs::read(folder.path("run.json")).unwrap()).unwrap();
    let captured = |name: &str| {
        let mut all = capture.run.iter().flat_map(|run| &run.outputs);
        let found = all.find(|output| capture.resources[output.resource.0].name == name);
        Vec::from_iter(found.unwrap().array.values())
    };
    for Sample {
        name, stored, seen, ..
    } in &samples
    {
        assert_eq!(numbers(&outputs, name), *stored, "{name}");
        assert_eq!(captured(name), *stored, "{name}");
        let loaded = numbers(&outputs, &format!("{name}-seen"));
        let agrees = loaded.iter().zip(seen).all(|(a, b)| (a - b).abs() < 1e-6);
        assert!(
            agrees || name.ends_with("srgb"),
            "{name}: {loaded:?} is not {seen:?}"
        );
    }
    let inputs = samples
        .iter()
        .map(|Sample { name, .. }| format!(" --input {name}=out/{name}.npy"));
    let again = folder.json(&format!("run bare.json{}", String::from_iter(inputs)));
    assert_eq!(again["outputs"], outputs);
}

#[test]
fn a_kernel_stores_to_every_format_that_the_device_has_and_the_rest_are_named() {
    let device = Device::best().unwrap();
    let folder = Folder::with("");
    for &format in Format::ALL.iter().filter(|it| !it.name().ends_with("srgb")) {
        let Sample {
            name,
            scalar,
            stored,
            seen,
        } = Sample::of(format);
        folder.write(
            "t.toml",
            format!(
                "outputs = ['t']
            textures.t = {{ format = '{name}', size = [4, 1] }}
            buffers.seen = {{ type = 'f32', data = {seen:?} }}
            nodes = [{{ kernel = 'k', bind = {{ t = 't', seen = 'seen' }}, threads = [4] }}]
            kernels.k.source = '''
            @group(0) @binding(0) var t: texture_storage_2d<{name}, write>;
            @group(0) @binding(1) var<storage> seen: array<vec4f>;
            @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
                textureStore(t, id.xy, vec4<{scalar}>(seen[id.x]));
            }}'''"
            ),
        );
        if device
            .facts()
            .storage_textures
            .contains(&(format, Access::Write))
        {
            assert_eq!(folder.output("run t.toml", "t"), stored, "{name}");
        } else {
            let message = folder.error("run t.toml");
            assert!(
                message.contains(name) && message.contains("lacks"),
                "{message}"
            );
        }
    }
}

#[test]
fn texels_that_version_1_gives_as_bytes_keep_their_meaning() {
    let folder = Folder::with("");
    folder.write("t.bin", [1, 0, 2, 0, 255, 255, 232, 3]);
    let bytes = "[1, 0, 2, 0, 255, 255, 232, 3]";
    for (format, contents, expected) in [
        (
            "rgba16uint",
            format!("size = [1, 1], data = {bytes}"),
            [1, 2, 65535, 1000],
        ),
        (
            "rgba16sint",
            format!("data = [[{bytes}]]"),
            [1, 2, -1, 1000],
        ),
        (
            "rgba16sint",
            format!("layers = 1, data = [[[{bytes}]]]"),
            [1, 2, -1, 1000],
        ),
        (
            "rgba16sint",
            "size = [1, 1], file = 't.bin'".into(),
            [1, 2, -1, 1000],
        ),
        (
            "rgba8sint",
            "data = [[[1, 127, 128, 255]]]".into(),
            [1, 127, -128, -1],
        ),
        (
            "rgba8snorm",
            "size = [1, 1], data = [0, 127, 129, 255]".into(),
            [0, 127, -127, -1],
        ),
        (
            "bgra8unorm",
            "size = [1, 1], data = [1, 2, 3, 4]".into(),
            [1, 2, 3, 4],
        ),
    ] {
        let graph = format!("outputs = ['t']\ntextures.t = {{ format = '{format}', {contents} }}");
        folder.write("t.toml", graph);
        assert_eq!(
            folder.output("run t.toml", "t"),
            expected.map(f64::from),
            "{contents}"
        );
    }
}

#[test]
fn a_buffer_that_version_1_sizes_by_a_16_bit_texture_still_holds_its_bytes() {
    let folder = Folder::with(
        "textures.t = { format = 'rgba16sint', data = [[[1, 2, -1, 1000]]] }
        buffers.y = { type = 'u8', len = 't.len' }
        nodes = [{ copy = { from = 't', to = 'y' } }]",
    );
    assert_eq!(folder.y(""), [1, 0, 2, 0, 255, 255, 232, 3].map(f64::from));
}

#[test]
fn a_value_that_its_channel_cannot_hold_is_refused() {
    let folder = Folder::with("");
    for (format, data, expected) in [
        ("rgba8sint", "[-1, 200, 0, 0]", "element 1 is 200.0"),
        ("r8sint", "[200]", "element 0 is 200.0"),
        ("r16unorm", "[0.5]", "element 0 is 0.5"),
        (
            "rgba16uint",
            "[0, 0, 0, 0, 0, 0, 0, 256]",
            "needs data of shape [1, 1, 4]",
        ),
        (
            "rgb10a2uint",
            "[1023, 0, 0, 4]",
            "element 3 is 4.0, which a 2-bit channel",
        ),
        (
            "rgb10a2unorm",
            "[1, 2, 3, 0, 0]",
            "needs data of shape [1, 1, 4]",
        ),
        ("rg11b10ufloat", "[1, -1, 0]", "element 1 is -1.0"),
        ("rg11b10ufloat", "[65504, 0, 0]", "element 0 is 65504.0"),
    ] {
        let graph = format!("textures.t = {{ format = '{format}', size = [1, 1], data = {data} }}");
        folder.write("t.toml", graph);
        let message = folder.error("plan t.toml");
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn pictures_keep_their_depth_and_colours() {
    let folder = Folder::with("");
    let deep = [65535_u16, 13107, 1000, 65535];
    let picture = DynamicImage::ImageRgba16(ImageBuffer::from_raw(1, 1, deep.to_vec()).unwrap());
    picture.save(folder.path("deep.png")).unwrap();
    picture.to_rgba8().save(folder.path("flat.png")).unwrap();
    let flat = [65535, 13107, 4 * 257, 65535];
    for (format, file, values, saved) in [
        ("rgba16unorm", "deep", deep, deep),
        ("rgba16unorm", "flat", flat, flat),
        ("rgba16uint", "deep", deep, deep),
        ("rgba16uint", "flat", [255, 51, 4, 255], [255, 51, 4, 255]),
        (
            "rgba16snorm",
            "deep",
            [32767, 6553, 500, 32767],
            [65535, 13106, 1000, 65535],
        ),
        (
            "rgba8snorm",
            "flat",
            [127, 25, 2, 127],
            [65535, 50 * 257, 4 * 257, 65535],
        ),
        (
            "rgb10a2unorm",
            "deep",
            [1023, 205, 16, 3],
            [65535, 13133, 1025, 65535],
        ),
        ("bgra8unorm", "flat", [4, 51, 255, 255], flat),
    ] {
        let texture = format!("textures.t = {{ format = '{format}', file = '{file}.png' }}");
        folder.write("t.toml", format!("outputs = ['t']\n{texture}"));
        assert_eq!(
            folder.output("run t.toml --save out", "t"),
            values.map(f64::from),
            "{texture}"
        );
        let png = image::open(folder.path("out/t.png")).unwrap();
        assert_eq!(png.into_rgba16().into_raw(), saved, "{texture}");
    }
}
