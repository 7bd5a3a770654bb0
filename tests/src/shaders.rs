//! What WGSL and WebGPU say of a shader's interface: layouts, overrides, features and uniformity.

use kernelgraph_wgpu::{
    Device, ErrorKind, Feature, Graph, Kernel, Obstacle, Op, Result, Value, fields,
};

use crate::support::{assert_error, evaluate};

const OUTPUT: &str = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;";

/// A graph with a kernel of one thread, which has `y` to write to.
fn kernel(declarations: &str, body: &str) -> Result<(Graph, Kernel)> {
    let mut graph = Graph::new();
    let source =
        format!("{declarations} {OUTPUT} @compute @workgroup_size(1) fn main() {{ {body} }}");
    let kernel = graph.module(&source)?.kernel("main")?;
    Ok((graph, kernel))
}

async fn launch(device: &Device, graph: &mut Graph, op: Op, len: usize) -> Result<Vec<u32>> {
    let y = graph.buffer::<u32>("y", len);
    graph.add(op.bind("y", y))?;
    evaluate(device, graph, y).await
}

pub(crate) async fn a_value_has_the_layout_of_its_type(device: &Device) -> Result<()> {
    let cases: [(&str, Value, &str); _] = [
        ("var<uniform> v: vec3u;", [1, 2, 7].into(), "v.z"),
        (
            "var<storage> v: mat2x2f;",
            [[1, 2], [7, 4]].into(),
            "v[1].x",
        ),
        (
            "var<uniform> v: mat2x3f;",
            [[1, 2, 3], [4, 7, 6]].into(),
            "v[1].y",
        ),
        (
            "var<uniform> v: S; struct S { a: f32, b: array<P, 2>, c: u32 } struct P { a: vec3f, b: f32 }",
            fields! { a: 1, b: [fields! { a: [1, 2, 3], b: 4 }, fields! { a: [1, 2, 3], b: 5 }], c: 2 },
            "u32(v.b[1].b) + v.c",
        ),
        (
            "var<uniform> v: mat2x2f;",
            [[1, 2], [7, 4]].into(),
            "v[1].x",
        ),
        (
            "var<storage> v: S; struct S { @size(20) a: u32, b: u32, @align(32) c: u32 }",
            fields! { a: 1, b: 3, c: 4 },
            "v.b + v.c",
        ),
    ];
    for (declaration, value, expression) in cases {
        let declaration = format!("@group(0) @binding(1) {declaration}");
        let (mut graph, kernel) = kernel(&declaration, &format!("y[0] = u32({expression});"))?;
        match launch(device, &mut graph, kernel.threads(1).bind("v", value), 1).await {
            Ok(got) => assert_eq!(got, [7], "{declaration}"),
            refused => assert_error(refused, ErrorKind::Unsupported, &["`v`", "under OpenGL"]),
        }
    }
    Ok(())
}

/// The struct's size, which is the least that can be bound, has room for four items.
pub(crate) async fn a_value_s_array_never_grows_in_silence(device: &Device) -> Result<()> {
    let declarations =
        "struct S { a: vec4u, items: array<u32> } @group(0) @binding(1) var<storage> v: S;";
    for (body, len, expected) in [
        ("y[0] = arrayLength(&v.items);", 2, None),
        ("y[0] = arrayLength(&v.items);", 5, Some(5)),
        ("y[0] = v.items[1];", 2, Some(9)),
    ] {
        let (mut graph, kernel) = kernel(declarations, body)?;
        let value = fields! { a: [0; 4], items: vec![9; len] };
        let got = launch(device, &mut graph, kernel.threads(1).bind("v", value), 1).await;
        match expected {
            Some(expected) => assert_eq!(got?, [expected]),
            None => assert_error(got, ErrorKind::Value, &["`v`", "2 items", "give 4"]),
        }
    }
    Ok(())
}

pub(crate) async fn an_override_must_fit_its_type_used_or_not(device: &Device) -> Result<()> {
    let (mut graph, open) = kernel(
        "override on: bool; @id(3) override side = 2; override area = side * side; override idle = 1.0f;
         var<workgroup> tile: array<u32, area>;",
        "tile[8] = u32(area); y[0] = select(0u, tile[8], on);",
    )?;
    for (name, value, ty) in [
        ("on", 0.5, "bool"),
        ("side", 3e9, "i32"),
        ("idle", f64::NAN, "f32"),
        ("idle", f64::INFINITY, "f32"),
        ("idle", 1e39, "f32"),
    ] {
        let refused = graph.specialize(open, "odd", [(name, value)]);
        assert_error(refused, ErrorKind::Value, &["`odd`", name, ty]);
    }
    let sized = graph.specialize(open, "sized", [("on", 1.0), ("side", 3.0), ("idle", 0.1)])?;
    let info = device.kernel_info(&graph, sized)?;
    assert_eq!(info.workgroup_memory_bytes, Some(48));
    assert_eq!(launch(device, &mut graph, sized.threads(1), 1).await?, [9]);
    Ok(())
}

pub(crate) async fn an_extension_is_needed_once_it_is_enabled(device: &Device) -> Result<()> {
    for (directive, feature) in [
        ("enable f16;", Feature::F16),
        (
            "diagnostic(off, derivative_uniformity); enable subgroups, clip_distances;",
            Feature::ClipDistances,
        ),
        ("enable wgpu_ray_query;", Feature::NativeExtension),
    ] {
        let (mut graph, kernel) = kernel(directive, "y[0] = 1u;")?;
        let info = device.kernel_info(&graph, kernel)?.clone();
        assert_eq!(info.features, [feature]);
        let got = launch(device, &mut graph, kernel.threads(1), 1).await;
        if info.is_supported() {
            assert_eq!(got?, [1]);
        } else {
            assert_error(got, ErrorKind::Unsupported, &[&feature.to_string()]);
        }
    }
    Ok(())
}

pub(crate) async fn an_immediate_is_refused_before_it_runs(device: &Device) -> Result<()> {
    let (mut graph, kernel) = kernel("var<immediate> pushed: u32;", "y[0] = pushed;")?;
    let obstacles = &device.kernel_info(&graph, kernel)?.obstacles;
    assert!(
        matches!(obstacles.last(), Some(Obstacle::Other(reason)) if reason.contains("`pushed`"))
    );
    let got = launch(device, &mut graph, kernel.threads(1), 1).await;
    assert_error(got, ErrorKind::Unsupported, &["`pushed`", "uniform"]);
    Ok(())
}

/// WGSL counts a variable as used wherever it is named, and so must the layout.
pub(crate) async fn a_binding_that_is_only_named_is_bound(device: &Device) -> Result<()> {
    for body in [
        "_ = &v;",
        "let unused = &v[0];",
        "if off && v[0] > 0u { y[0] = 2u; }",
    ] {
        let declarations = "const off = false; @group(1) @binding(0) var<storage> v: array<u32>;";
        let (mut graph, kernel) = kernel(declarations, &format!("y[0] = 1u; {body}"))?;
        let op = kernel.threads(1).bind("v", [5]);
        assert_eq!(launch(device, &mut graph, op, 1).await?, [1], "{body}");
    }
    Ok(())
}

const BARRIER_HELPERS: &str = "
    @group(0) @binding(1) var<uniform> n: u32;
    var<workgroup> common_word: u32;
    fn wait() { workgroupBarrier(); }
    fn wait_if(test: bool) { if test { workgroupBarrier(); } }
    fn twice(x: u32) -> u32 { var sum = x; sum += x * 3u - x * 2u; return sum; }
    fn is_set() -> bool { var at = 1u; at = at * 3u + at * 5u - at * 8u; return y[at] > 0u; }";

/// Each body, and whether WGSL's uniformity analysis refuses it.
const BARRIER_BODIES: [(&str, bool); 23] = [
    ("if lane == 0u { workgroupBarrier(); }", true),
    ("if lane > 9u { return; } workgroupBarrier();", true),
    ("if lane == 0u { wait(); }", true),
    ("wait_if(lane < 9u);", true),
    ("if twice(lane) < 99u { wait(); }", true),
    ("if is_set() { wait(); }", true),
    ("if common_word == 0u { wait(); }", true),
    ("if n == 0u && lane < 9u { wait(); }", true),
    (
        "var x = 0u; if lane > 9u { x = 1u; } if x == 0u { wait(); }",
        true,
    ),
    ("for (var i = lane; i < 8u; i += 8u) { wait(); }", true),
    ("loop { wait(); if lane < 9u { break; } }", true),
    ("switch lane { case 9u: {} default: { wait(); } }", true),
    ("if group.x == 0u { wait(); }", false),
    ("wait_if(n == 0u);", false),
    ("if twice(group.x) == n { wait(); }", false),
    ("if is_set() { y[0] = 1u; } wait();", false),
    ("if arrayLength(&y) <= group.x { return; } wait();", false),
    (
        "if workgroupUniformLoad(&common_word) == 0u { wait(); }",
        false,
    ),
    ("var x = lane; x = n; if x == 0u { wait(); }", false),
    (
        "var x = 0u; if n == 0u { x = lane; } else if x == 0u { wait(); }",
        false,
    ),
    (
        "for (var i = 0u; i < 4u; i++) { if lane < i { y[0] = 1u; } wait(); }",
        false,
    ),
    (
        "for (var i = 0u; i < 4u; i++) { if lane < i { break; } } wait();",
        false,
    ),
    (
        "switch lane { case 9u: { break; } default: {} } wait();",
        false,
    ),
];

/// In a browser, its own compiler is the judge of the table.
pub(crate) async fn only_divergent_barriers_get_a_warning(device: &Device) -> Result<()> {
    for (body, divergent) in BARRIER_BODIES {
        let mut graph = Graph::new();
        let module = graph.module(&format!(
            "{OUTPUT} {BARRIER_HELPERS}
             @compute @workgroup_size(8)
             fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {{
                 y[1] = n;
                 {body}
             }}"
        ))?;
        assert_eq!(module.warnings().len(), usize::from(divergent), "{body}");
        if cfg!(target_arch = "wasm32") {
            let op = module.kernel("main")?.workgroups(1).bind("n", 0);
            let got = launch(device, &mut graph, op, 2).await;
            assert_eq!(got.is_err(), divergent, "{body}");
        }
    }
    Ok(())
}
