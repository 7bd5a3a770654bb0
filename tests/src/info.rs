//! Kernel info on one device.

use kernelgraph_wgpu::{Access, BindingKind, Device, ErrorKind, Graph, Obstacle, Result};

use crate::support::{OPS, assert_error, evaluate, graph};

pub(crate) async fn it_describes_a_kernel_without_compiling(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "override W = 4u;
         struct Particles { count: u32, at: array<vec3f> }
         @group(0) @binding(3) var<storage, read_write> particles: Particles;
         @group(0) @binding(1) var<uniform> step: vec2f;
         @group(1) @binding(0) var<storage, read_write> result: f32;
         @group(1) @binding(1) var<storage, read_write> unused: f32;
         var<workgroup> tile: array<f32, W * 5u>;
         var<workgroup> idle: array<f32, 100>;
         var<private> own: vec4f;
         @compute @workgroup_size(W, 2) fn advance() { result = particles.at[0].x + step.x + tile[0] + own.x; }",
    )?;
    let wide = graph.specialize(module.kernel("advance")?, "wide", [("W", 9.0)])?;
    let info = device.kernel_info(&graph, wide)?;
    assert!(std::ptr::eq(info, device.kernel_info(&graph, "wide")?));
    assert_eq!(
        (info.kernel.as_str(), &info.device),
        ("wide", &device.info().name)
    );
    assert_eq!(info.workgroup_size, Some([9, 2, 1]));
    assert_eq!(
        (info.workgroup_memory_bytes, info.private_memory_bytes),
        (Some(192), Some(16))
    );
    let bindings = info.bindings.iter().map(|binding| {
        let place = (binding.name.as_str(), binding.group, binding.binding);
        (
            place,
            binding.kind,
            binding.access,
            binding.least_size,
            binding.stride,
        )
    });
    let expected = [
        (
            ("step", 0, 1),
            BindingKind::Uniform,
            Access::Read,
            Some(8),
            None,
        ),
        (
            ("particles", 0, 3),
            BindingKind::Storage,
            Access::Read,
            Some(32),
            Some(16),
        ),
        (
            ("result", 1, 0),
            BindingKind::Storage,
            Access::Write,
            Some(4),
            None,
        ),
    ];
    assert_eq!(Vec::from_iter(bindings), expected);
    assert_eq!(
        (info.overrides[0].value, info.overrides[0].has_default),
        (Some(9.0), true)
    );
    assert!(info.is_supported() && info.max_workgroup_invocations >= 128);
    assert_eq!(
        device.kernel_info(&graph, "advance")?.workgroup_size,
        Some([4, 2, 1])
    );
    assert_eq!((device.pipelines_built(), device.kernel_queries()), (0, 2));
    Ok(())
}

pub(crate) async fn it_says_what_has_been_compiled(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [y, z] = ["y", "z"].map(|name| graph.buffer::<u32>(name, 1));
    graph.add(ops.fill(y, 1))?;
    graph.add(ops.mark(z, 0))?;
    assert_eq!(device.kernel_info(&graph, "fill")?.compile_time(), None);
    evaluate(device, &graph, y).await?;
    assert!(device.kernel_info(&graph, "fill")?.compile_time().is_some());
    assert_eq!(device.kernel_info(&graph, "mark")?.compile_time(), None);
    let (twin, _) = crate::support::graph();
    assert!(device.kernel_info(&twin, "fill")?.compile_time().is_some());
    Ok(())
}

pub(crate) async fn a_bad_name_gets_the_candidates(device: &Device) -> Result<()> {
    let (mut graph, _) = graph();
    graph.named_module(
        "more.wgsl",
        &format!("{OPS} @compute @workgroup_size(3) fn extra() {{}}"),
    )?;
    assert_error(
        device.kernel_info(&graph, "exrta"),
        ErrorKind::Name,
        &["`exrta`", "are `extra`"],
    );
    let words = ["ambiguous", "`ops.wgsl::fill`", "`more.wgsl::fill`"];
    assert_error(device.kernel_info(&graph, "fill"), ErrorKind::Name, &words);
    assert_eq!(
        device.kernel_info(&graph, "more.wgsl::fill")?.kernel,
        "fill"
    );
    Ok(())
}

pub(crate) async fn every_obstacle_is_listed_and_compile_agrees(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "@group(40) @binding(0) var<storage, read_write> y: u32;
         @group(0) @binding(0) var depth: texture_depth_2d;
         var<workgroup> tile: array<u32, 1000000>;
         override unset: u32;
         @compute @workgroup_size(5000, 1, 5000) fn greedy() { y = tile[y]; }
         @compute @workgroup_size(unset) fn open() { y = textureDimensions(depth).x; }",
    )?;
    let obstacles = &device.kernel_info(&graph, "greedy")?.obstacles;
    let limits = obstacles.iter().filter_map(|obstacle| match obstacle {
        Obstacle::Limit {
            needed, allowed, ..
        } if needed > allowed => Some(*needed),
        _ => None,
    });
    assert_eq!(Vec::from_iter(limits), [5000, 5000, 25_000_000, 4_000_000]);
    let reasons = Vec::from_iter(obstacles.iter().map(ToString::to_string));

    let y = graph.buffer::<u32>("y", 1);
    graph.add(module.kernel("greedy")?.threads(1).bind("y", y))?;
    let reasons = Vec::from_iter(reasons.iter().map(String::as_str));
    assert_error(device.compile(&graph, y), ErrorKind::Unsupported, &reasons);

    let open = device.kernel_info(&graph, "open")?;
    let reasons = format!("{:?}", open.obstacles);
    assert!(
        reasons.contains("depth texture") && reasons.contains("`unset`"),
        "{reasons}"
    );
    assert_eq!((open.workgroup_size, device.pipelines_built()), (None, 0));
    Ok(())
}
