//! The bugs that both the interpreter and the checked mode find.

use kernelgraph_wgpu::{
    Device, ErrorKind, Finding, FindingKind, Format, Graph, Op, Resource, Result, TextureShape,
};

/// The body of `main` starts on line 10.
const HEAD: &str = "struct Item { weight: f32, parts: array<u32, 3> }
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> o: array<f32>;
@group(0) @binding(2) var<storage, read_write> items: array<Item>;
@group(0) @binding(3) var<storage, read_write> bins: array<atomic<u32>, 4>;
@group(0) @binding(4) var image: texture_2d<f32>;
@group(0) @binding(5) var canvas: texture_storage_2d<rgba8unorm, write>;
var<workgroup> tile: array<f32, 8>; fn at(i: u32) -> f32 { return a[i]; }
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) { let i = id.x;
";

/// Eight threads, of which thread `i` finds `i - 1` in `a[i]`.
fn graph(body: &str) -> Result<(Graph, Vec<Resource>)> {
    let mut graph = Graph::new();
    let main = graph
        .named_module("bug.wgsl", &format!("{HEAD}{body} }}"))?
        .kernel("main")?;
    let a = graph.buffer_from("a", &[-1.0_f32, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let [o, items, bins] =
        [("o", 8), ("items", 32), ("bins", 4)].map(|(name, len)| graph.buffer::<f32>(name, len));
    let [image, canvas] =
        ["image", "canvas"].map(|it| graph.texture(it, TextureShape::d2(8, 2, Format::Rgba8Unorm)));
    let op = main
        .threads(8)
        .name("bug")
        .bind("a", a)
        .bind("o", o)
        .bind("items", items);
    graph.add(
        op.bind("bins", bins)
            .bind("image", image)
            .bind("canvas", canvas),
    )?;
    Ok((
        graph,
        vec![o.into(), items.into(), bins.into(), canvas.into()],
    ))
}

/// What the interpreter finds, and what the device does.
async fn findings(
    device: &Device,
    graph: &Graph,
    outputs: &[Resource],
) -> Result<[Vec<Finding>; 2]> {
    let mut program = device.compiler().checked(true).compile(graph, outputs)?;
    let on_device = match program.run()?.await {
        Err(error) if error.kind() == ErrorKind::Finding => error.findings().to_vec(),
        ran => ran.map(|()| Vec::new())?,
    };
    Ok([graph.check(outputs)?.findings, on_device])
}

/// Each case is a body, and the line, thread and words of its one finding.
async fn expect(
    device: &Device,
    kind: FindingKind,
    cases: &[(&str, u32, u32, &str)],
) -> Result<()> {
    for &(body, line, thread, words) in cases {
        let (graph, outputs) = graph(body)?;
        for found in findings(device, &graph, &outputs).await? {
            let [finding] = &found[..] else {
                panic!("{body}: {found:?}");
            };
            let place = finding.location.as_ref().map(|it| (&*it.file, it.line));
            let seen = (
                finding.kind,
                &*finding.occasion.node,
                place,
                finding.thread,
                finding.count,
            );
            let expected = (
                kind,
                "bug",
                Some(("bug.wgsl", line)),
                Some([thread, 0, 0]),
                1,
            );
            assert_eq!(seen, expected, "{finding}");
            assert!(
                finding.message.contains(words) && finding.excerpt.contains('^'),
                "{finding}"
            );
        }
    }
    Ok(())
}

pub(crate) async fn stray_indices_are_found_in_every_kind_of_memory(device: &Device) -> Result<()> {
    let cases = [
        (
            "o[i] = a[i + 1];",
            10,
            7,
            "reads `a` at index 8, and its length is 8",
        ),
        (
            "o[i] = at(i - 1);",
            8,
            0,
            "index 4294967295 (which is -1 wrapped)",
        ),
        ("\no[i32(a[i])] = 1;", 11, 0, "writes `o` at index -1"),
        (
            "items[i].parts[i / 7 * 3] = 1;",
            10,
            7,
            "`items` at index 3, and its length is 3",
        ),
        (
            "atomicAdd(&bins[(i + 1) / 2], 1u);",
            10,
            7,
            "writes `bins` at index 4",
        ),
        (
            "tile[i + 1] = 1; o[i] = 1;",
            10,
            7,
            "writes `tile` at index 8",
        ),
        (
            "var own: array<f32, 7>; o[i] = own[i];",
            10,
            7,
            "reads `own` at index 7",
        ),
        (
            "let list = array(1., 2, 3, 4, 5, 6, 7); o[i] = list[i];",
            10,
            7,
            "at index 7, and its length is 7",
        ),
        (
            "let k = 9; if i == 2 { o[i] = tile[k]; }",
            10,
            2,
            "reads `tile` at index 9",
        ),
        (
            "o[i] = textureLoad(image, vec2(i, i / 7 * 2), 0).r;",
            10,
            7,
            "y = 2, and its height is 2",
        ),
        (
            "textureStore(canvas, vec2(i32(i) - 1, 0), vec4f());",
            10,
            0,
            "writes `canvas` at x = -1",
        ),
    ];
    expect(device, FindingKind::OutOfBounds, &cases).await
}

pub(crate) async fn a_new_nan_is_blamed_on_its_operation(device: &Device) -> Result<()> {
    let cases = [
        (
            "let r = sqrt(a[i]);\no[i] = 2 * r + 1;",
            10,
            0,
            "sqrt(-1.0) = NaN, and stores NaN at line 11",
        ),
        (
            "var sum = 1.0;\nsum += 3 / a[i];\nitems[i] = Item(sum, array(1, 2, 3));",
            11,
            1,
            "3.0 / 0.0 = inf",
        ),
        (
            "let v = sqrt(vec2(1, a[i] + 0.5));\no[i] = v.y;",
            10,
            0,
            "sqrt(-0.5) = NaN",
        ),
        (
            "var r = 1 / (a[i] + 1); if a[i] == -1 { r = 0; }\nr += sqrt(a[i]); o[i] = r;",
            11,
            0,
            "sqrt(-1.0)",
        ),
        (
            "o[i] = max(bitcast<f32>(0xff800000u), 1) + sqrt(a[i]);",
            10,
            0,
            "sqrt(-1.0)",
        ),
        ("o[i] = a[i] * 6e37;", 10, 7, "stores inf"),
        (
            "tile[i] = inverseSqrt(a[i] + 0.5); o[i] = 1;",
            10,
            0,
            "inverseSqrt(-0.5) = NaN",
        ),
    ];
    expect(device, FindingKind::NonFinite, &cases).await
}

pub(crate) async fn guarded_code_has_no_findings_and_the_same_results(
    device: &Device,
) -> Result<()> {
    for body in [
        "if i + 1 < arrayLength(&a) && a[i + 1] > 0 { o[i] = a[i + 1]; }",
        "o[i] = select(0.0, 1 / a[i], a[i] != 0);",
        "if a[i] <= 0 { return; } for (var k = 0u; k < i; k++) { o[i] += a[k]; if k == 3 { return; } }",
        "tile[i % 4] = a[i]; workgroupBarrier(); o[i] = tile[3 - i % 4];",
        "var most = bitcast<f32>(0xff800000u); if a[i] > 2 { most = a[i]; } o[i] = most;",
        "o[i] = bitcast<f32>(0x7f800000 + (i >> 8)) + a[i];",
    ] {
        let (graph, outputs) = graph(body)?;
        assert_eq!(
            findings(device, &graph, &outputs).await?,
            [[], []],
            "{body}"
        );
        let mut program = device.compiler().checked(true).compile(&graph, &outputs)?;
        program.run()?;
        let expected: Vec<f32> =
            bytemuck::pod_collect_to_vec(&graph.check(&outputs)?.read(outputs[0])?);
        let found: Vec<f32> = bytemuck::pod_collect_to_vec(&program.read(outputs[0]).await?);
        let is_near = |(a, b): (&f32, &f32)| a == b || (a - b).abs() < 1e-6;
        assert!(
            found.iter().zip(&expected).all(is_near),
            "{body}: {found:?}"
        );
    }
    Ok(())
}

/// `late` comes first in the loop, and makes its own NaN only after `early` has made one.
pub(crate) async fn the_first_nan_has_its_run_node_and_turn(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "@group(0) @binding(0) var<storage, read_write> left: f32;
         @group(0) @binding(1) var<storage, read_write> o: f32;
         @compute @workgroup_size(1) fn late() { o = log(left + 1.5); }
         @compute @workgroup_size(1) fn early() { left -= 1; o = sqrt(left); }
         @compute @workgroup_size(1) fn spread() { o += left; }",
    )?;
    let left = graph.buffer_from("left", &[7.0_f32]);
    let [x, y, z] = ["x", "y", "z"].map(|name| graph.buffer::<f32>(name, 1));
    let op = |name, left, o| {
        Ok::<_, kernelgraph_wgpu::Error>(
            module
                .kernel(name)?
                .threads(1)
                .name(name)
                .bind("left", left)
                .bind("o", o),
        )
    };
    let body = [
        op("late", left, x)?,
        op("early", left, y)?,
        op("spread", y, z)?,
    ];
    graph.add(Op::repeat(5, body))?;
    let mut program = device.compiler().checked(true).compile(&graph, [x, z])?;
    program.run()?.await?;
    let error = program.run()?.await.unwrap_err();
    for found in [
        error.findings(),
        &graph.checker().runs(2).check([x, z])?.findings,
    ] {
        let occasions = Vec::from_iter(found.iter().map(|it| it.occasion.to_string()));
        assert_eq!(occasions, ["run 1, node `early`, turn 2"]);
    }
    Ok(())
}
