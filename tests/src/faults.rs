//! Faults that users of other GPU runtimes have met. Those that need no GPU are in the `plans` tests.

use kernelgraph_wgpu::{Device, ErrorKind, Graph, Lifetime, Op, Optimize, Result, fields};

use crate::support::{assert_error, evaluate, graph, next};

pub(crate) async fn a_write_waits_for_earlier_readers(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, y) = (graph.buffer_from("x", &[1u32]), graph.buffer::<u32>("y", 1));
    graph.add(ops.scale(x, 1, y))?;
    graph.add(ops.fill(x, 2))?;
    let mut program = device.compile(&graph, (x, y))?;
    assert_eq!(next(&mut program, y).await?, [1]);
    assert_eq!(program.read(x).await?, [2]);
    Ok(())
}

pub(crate) async fn every_partial_writer_counts(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, total) = (graph.buffer::<u32>("x", 2), graph.buffer::<u32>("total", 1));
    graph.add(ops.mark(x, 0))?;
    graph.add(ops.mark(x, 1))?;
    graph.add(ops.sum(x, total))?;
    assert_eq!(evaluate(device, &graph, total).await?, [21]);
    Ok(())
}

pub(crate) async fn a_refused_cycle_leaves_the_graph_working(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y] = ["x", "y"].map(|name| graph.buffer::<u32>(name, 1));
    let first = graph.add(ops.fill(x, 3).name("first"))?;
    let second = graph.add(ops.scale(x, 2, y).name("second"))?;
    let refused = graph.order([(second, first)]);
    assert_error(refused, ErrorKind::Cycle, &["`first`", "`second`"]);
    assert_eq!(evaluate(device, &graph, y).await?, [6]);
    Ok(())
}

pub(crate) async fn a_plan_forgets_the_last_pruning(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[3u32, 4]);
    let (y, z) = (graph.buffer::<u32>("y", 2), graph.buffer::<u32>("z", 1));
    graph.add(ops.scale(x, 2, y))?;
    graph.add(ops.sum(x, z))?;
    for (output, expected, built) in [(y, &[6, 8][..], 1), (z, &[7], 2), (y, &[6, 8], 2)] {
        assert_eq!(evaluate(device, &graph, output).await?, expected);
        assert_eq!(device.pipelines_built(), built);
    }
    Ok(())
}

/// `early`'s last reader and `late`'s first writer are both in the second wave.
pub(crate) async fn memory_is_not_reused_within_a_wave(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [early, seed, late] = ["early", "seed", "late"].map(|name| graph.buffer::<u32>(name, 64));
    let [y, z] = ["y", "z"].map(|name| graph.buffer::<u32>(name, 1));
    graph.add(ops.fill(early, 1))?;
    graph.add(ops.fill(seed, 5))?;
    graph.add(Op::copy(seed, late))?;
    graph.add(ops.sum(early, y))?;
    graph.add(ops.sum(late, z))?;
    let mut program = device.compile(&graph, (y, z))?;
    assert_eq!(next(&mut program, y).await?, [64]);
    assert_eq!(program.read(z).await?, [320]);
    Ok(())
}

/// The counter could take over the memory of `dirty`, which is done with by then.
pub(crate) async fn reused_memory_is_clean(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [dirty, passed, counter, y] =
        ["dirty", "passed", "counter", "y"].map(|name| graph.buffer::<u32>(name, 1));
    graph.add(ops.fill(dirty, 1000))?;
    let done = graph.add(Op::copy(dirty, passed))?;
    graph.add(ops.tally(40, counter).after(done))?;
    graph.add(ops.add(passed, counter, y))?;
    let mut program = device.compile(&graph, y)?;
    for _ in 0..3 {
        assert_eq!(next(&mut program, y).await?, [1040]);
    }
    Ok(())
}

pub(crate) async fn an_executable_outlives_its_graph(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let data = vec![1u32, 2, 3];
    let (x, y) = (graph.buffer_from("x", &data), graph.buffer::<u32>("y", 3));
    let node = graph.add(ops.scale(x, 2, y))?;
    let mut program = device.compile(&graph, y)?;
    graph.remove(node)?;
    graph.add(ops.fill(y, 9))?;
    assert_eq!(next(&mut program, y).await?, [2, 4, 6]);
    drop((graph, ops, data));
    assert_eq!(next(&mut program, y).await?, [2, 4, 6]);
    Ok(())
}

pub(crate) async fn a_swap_takes_effect(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (old, new) = (
        graph.buffer_from("old", &[1u32]),
        graph.buffer_from("new", &[0u32]),
    );
    graph.add(ops.scale(old, 3, new))?;
    let mut program = device.compile(&graph, new)?;
    for expected in [3, 9, 27, 81] {
        assert_eq!(next(&mut program, new).await?, [expected]);
        program.swap(old, new)?;
    }
    Ok(())
}

pub(crate) async fn a_changed_parameter_takes_effect(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, y) = (
        graph.buffer_from("x", &[1u32, 5]),
        graph.buffer::<u32>("y", 2),
    );
    let factor = graph.parameter("factor", 2);
    graph.add(ops.scale(x, factor, y))?;
    let mut program = device.compile(&graph, y)?;
    assert_eq!(next(&mut program, y).await?, [2, 10]);
    program.set(factor, 3)?;
    assert_eq!(next(&mut program, y).await?, [3, 15]);
    assert_eq!(device.pipelines_built(), 1);
    Ok(())
}

pub(crate) async fn the_cache_key_is_complete(device: &Device) -> Result<()> {
    let source = |base: u32| {
        format!(
            "override extra = 0u;
             @group(0) @binding(0) var<storage, read_write> y: u32;
             @compute @workgroup_size(1) fn one() {{ y = {base}u + 1u + extra; }}
             @compute @workgroup_size(1) fn two() {{ y = {base}u + 2u + extra; }}"
        )
    };
    for (base, entry_point, extra, expected, built) in [
        (10, "one", 0.0, 11, 1),
        (20, "one", 0.0, 21, 2),
        (10, "two", 0.0, 12, 3),
        (10, "one", 100.0, 111, 4),
        (10, "one", 0.0, 11, 4),
    ] {
        let mut graph = Graph::new();
        let module = graph.named_module("same.wgsl", &source(base))?;
        let kernel = graph.specialize(module.kernel(entry_point)?, "same", [("extra", extra)])?;
        let y = graph.buffer::<u32>("y", 1);
        graph.add(kernel.threads(1).bind("y", y))?;
        assert_eq!(evaluate(device, &graph, y).await?, [expected]);
        assert_eq!(device.pipelines_built(), built);
    }
    Ok(())
}

pub(crate) async fn uploads_keep_their_place_in_the_queue(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, y) = (graph.buffer_from("x", &[0u32]), graph.buffer::<u32>("y", 1));
    let factor = graph.parameter("factor", 0);
    graph.add(ops.scale(x, factor, y))?;
    let mut program = device.compile(&graph, y)?;
    let mut reads = Vec::new();
    for number in 1..=20 {
        program.write(x, &[number])?;
        program.set(factor, number + 1)?;
        program.run()?;
        reads.push((program.read(y), number * (number + 1)));
    }
    for (read, expected) in reads.into_iter().rev() {
        assert_eq!(read.await?, [expected]);
    }
    Ok(())
}

pub(crate) async fn an_unused_binding_may_be_bound_or_not(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [y, idle] = ["y", "idle"].map(|name| graph.buffer::<u32>(name, 1));
    let writer = graph.add(ops.fill(idle, 1))?;
    graph.add(ops.increase(y, 2))?;
    graph.add(ops.increase(y, 3).bind("input", idle).bind("other", y))?;
    assert_eq!(Vec::from_iter(graph.plan(y)?.pruned()), [writer]);
    assert_eq!(evaluate(device, &graph, y).await?, [5]);
    Ok(())
}

pub(crate) async fn empty_work_gives_an_empty_output(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, y) = (
        graph.buffer_from::<u32>("x", &[]),
        graph.buffer::<u32>("y", 0),
    );
    let counter = graph.buffer::<u32>("counter", 1);
    let launch = ops.kernel("scale").threads(0).bind("value", 2);
    graph.add(launch.bind("input", x).bind("output", y).keep())?;
    graph.add(Op::copy(x, y).keep())?;
    graph.add(Op::clear(y).keep())?;
    graph.add(ops.tally([4, 0], counter))?;
    let mut program = device.compile(&graph, (x, y, counter))?;
    program.write(x, &[])?;
    assert_eq!(next(&mut program, y).await?, [0u32; 0]);
    assert_eq!(program.read(counter.range(1..)).await?, [0u32; 0]);
    assert_eq!(program.read(counter).await?, [0]);
    assert_eq!(
        (program.stats().dispatches, device.pipelines_built()),
        (0, 0)
    );
    device.compile(&Graph::new(), ())?.run()?.await
}

pub(crate) async fn too_many_workgroups_is_all_or_nothing(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let counter = graph.buffer::<u32>("counter", 1);
    graph.add(ops.tally(4 * 70_000, counter).name("wide"))?;
    match evaluate(device, &graph, counter).await {
        Ok(counted) => assert_eq!(counted, [4 * 70_000]),
        refused => assert_error(
            refused,
            ErrorKind::Unsupported,
            &["`wide`", "70000", "65535"],
        ),
    }
    Ok(())
}

pub(crate) async fn sizes_need_not_be_multiples_of_four(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let mut bytes = Vec::from_iter(1..=25u8);
    let x = graph.buffer_from("x", &bytes);
    let [y, z] = ["y", "z"].map(|name| graph.buffer::<u8>(name, 25));
    graph.add(ops.scale(x, 1, y))?;
    graph.add(Op::copy(y, z))?;
    let mut program = device.compile(&graph, z)?;
    assert_eq!(next(&mut program, z).await?, bytes);
    bytes.reverse();
    program.write(x, &bytes)?;
    assert_eq!(next(&mut program, z).await?, bytes);
    assert_eq!(program.read(z.range(5..22)).await?, bytes[5..22]);
    Ok(())
}

pub(crate) async fn a_vec3_member_starts_at_16(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "struct Pair { a: f32, b: vec3f }
         @group(0) @binding(0) var<uniform> pair: Pair;
         @group(0) @binding(1) var<storage, read_write> y: Pair;
         @compute @workgroup_size(1) fn store() { y = pair; }",
    )?;
    let y = graph.buffer::<f32>("y", 8);
    let launch = module.kernel("store")?.threads(1).bind("y", y);
    graph.add(launch.bind("pair", fields! { a: 1.0, b: [2.0, 3.0, 4.0] }))?;
    let y = evaluate(device, &graph, y).await?;
    assert_eq!((y[0], &y[4..7]), (1.0, &[2.0, 3.0, 4.0][..]));
    Ok(())
}

pub(crate) async fn an_override_sets_the_workgroup_size(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "@id(7) override W: u32;
         @group(0) @binding(0) var<storage, read_write> y: array<atomic<u32>, 2>;
         @compute @workgroup_size(W) fn count(@builtin(num_workgroups) groups: vec3u) {
             atomicMax(&y[0], groups.x);
             atomicAdd(&y[1], 1u);
         }",
    )?;
    let (open, y) = (module.kernel("count")?, graph.buffer::<u32>("y", 2));
    let mut launch = |width: f64| {
        let kernel = graph.specialize(open, "sized", [("W", width)])?;
        graph.add(kernel.threads(100).bind("y", y))
    };
    launch(32.0)?;
    assert_error(launch(0.0), ErrorKind::Value, &["`sized`", "W = 0"]);
    assert_error(launch(-1.0), ErrorKind::Value, &["`sized`", "W = -1"]);
    assert_error(launch(1.5), ErrorKind::Value, &["`W`", "1.5"]);
    let unset = graph.add(open.threads(100).bind("y", y));
    assert_error(unset, ErrorKind::Value, &["`W`", "no default"]);
    assert_eq!(evaluate(device, &graph, y).await?, [4, 128]);
    Ok(())
}

pub(crate) async fn limits_are_checked_early_and_only_for_live_nodes(
    device: &Device,
) -> Result<()> {
    let (mut graph, ops) = graph();
    let greedy = graph.module(
        "var<workgroup> tile: array<u32, 1000000>;
         @group(0) @binding(0) var<storage, read_write> y: u32;
         @compute @workgroup_size(1) fn greedy() { y = tile[y]; }",
    )?;
    let [y, z] = ["y", "z"].map(|name| graph.buffer::<u32>(name, 1));
    let vast = graph.buffer_with::<[u32; 1 << 12]>("vast", 1 << 30, Lifetime::Persistent);
    graph.add(ops.fill(z, 4))?;
    graph.add(greedy.kernel("greedy")?.threads(1).bind("y", y).name("hog"))?;
    graph.add(Op::clear(vast))?;
    let words = ["`hog`", "workgroup memory", "4000000"];
    assert_error(
        device.compile(&graph, (z, y)),
        ErrorKind::Unsupported,
        &words,
    );
    let words = ["`vast`", "17592186044416"];
    assert_error(
        device.compile(&graph, (z, vast)),
        ErrorKind::Unsupported,
        &words,
    );
    assert_eq!(device.pipelines_built(), 0);
    assert_eq!(evaluate(device, &graph, z).await?, [4]);
    Ok(())
}

/// The two graphs are built alike, so their handles differ in nothing but their graph.
pub(crate) async fn a_foreign_handle_is_an_error(device: &Device) -> Result<()> {
    let build = || {
        let (mut graph, ops) = graph();
        let (x, value) = (graph.buffer_from("x", &[1u32]), graph.parameter("value", 1));
        let other = graph.buffer_from("other", &[1u32]);
        graph.add(ops.increase(x, value)).unwrap();
        (graph, ops, x, other, value)
    };
    let (graph, _, x, ..) = build();
    let (_, ops, foreign, other, value) = build();
    let mut program = device.compile(&graph, x)?;
    let words = ["another graph"];
    assert_error(device.compile(&graph, foreign), ErrorKind::Handle, &words);
    let info = device.kernel_info(&graph, ops.kernel("fill"));
    assert_error(info, ErrorKind::Handle, &words);
    assert_error(program.read(foreign).await, ErrorKind::Handle, &words);
    assert_error(program.write(foreign, &[7]), ErrorKind::Handle, &words);
    assert_error(program.set(value, 7), ErrorKind::Handle, &words);
    assert_error(program.swap(x, other), ErrorKind::Handle, &words);
    assert_eq!(next(&mut program, x).await?, [2]);
    Ok(())
}

pub(crate) async fn reads_neither_hang_nor_collide(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[5u32, 6]);
    graph.add(ops.increase(x, 10))?;
    let mut program = device.compile(&graph, x)?;
    assert_eq!(program.read(x).await?, [5, 6], "a read with no run");
    program.run()?;
    let (first, second) = (program.read(x), program.read(x.range(1..)));
    let mut abandoned = Box::pin(program.read(x));
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    _ = abandoned.as_mut().poll(&mut context);
    drop(abandoned);
    program.run()?;
    let third = program.read(x);
    drop(program);
    assert_eq!(third.await?, [25, 26]);
    assert_eq!(second.await?, [16]);
    assert_eq!(first.await?, [15, 16]);
    Ok(())
}

pub(crate) async fn timestamps_do_not_run_out(device: &Device) -> Result<()> {
    const NODES: usize = 5000;
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 1);
    for _ in 0..NODES {
        graph.add(ops.increase(x, 1))?;
    }
    let mut program = device
        .compiler()
        .optimize(Optimize::Off)
        .compile(&graph, x)?;
    let profile = program.profile().await;
    if !device.info().timestamps {
        assert_error(profile, ErrorKind::Unsupported, &["timestamp"]);
        return Ok(());
    }
    let spans = profile?.spans;
    let timed = spans.iter().flat_map(|span| span.nodes.iter().copied());
    assert_eq!(Vec::from_iter(timed), Vec::from_iter(graph.nodes()));
    assert!(spans.is_sorted_by_key(|span| span.start));
    assert!(spans[0].start < spans[NODES - 1].start);
    assert_eq!(program.read(x).await?, [NODES as u32]);
    Ok(())
}

pub(crate) async fn a_divergent_barrier_is_reported(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.named_module(
        "uneven.wgsl",
        "@group(0) @binding(0) var<storage, read_write> y: u32;
         @compute @workgroup_size(2) fn uneven(@builtin(local_invocation_index) lane: u32) {
             if lane < 2u { workgroupBarrier(); }
             if lane == 0u { y = 1u; }
         }",
    )?;
    assert!(matches!(module.warnings(), [warning] if warning.starts_with("uneven.wgsl:3:")));
    let y = graph.buffer::<u32>("y", 1);
    graph.add(module.kernel("uneven")?.threads(2).bind("y", y))?;
    let result = evaluate(device, &graph, y).await;
    if cfg!(target_arch = "wasm32") {
        assert_error(result, ErrorKind::Shader, &["`uneven`", "uniform"]);
    } else {
        assert_eq!(result?, [1]);
    }
    Ok(())
}

pub(crate) async fn a_real_shader_file_loads_and_runs(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "\u{feff}override unset: f32;\r
         @group(2) @binding(0) var<storage, read_write> whole: u32;\r
         @group(2) @binding(0) var<storage, read_write> real: f32;\r
         @vertex fn corner() -> @builtin(position) vec4f { return vec4(unset); }\r
         @fragment fn shade() -> @location(0) vec4f { return vec4(unset); }\r
         @compute @workgroup_size(1) fn größe() { whole = 3u; }\r
         @compute @workgroup_size(1) fn scaled() { real = unset; }",
    )?;
    let names = Vec::from_iter(module.kernels().map(|(name, _)| name));
    assert_eq!(names, ["größe", "scaled"]);
    let scaled = graph.specialize(module.kernel("scaled")?, "half", [("unset", 0.5)])?;
    let (whole, real) = (
        graph.buffer::<u32>("whole", 1),
        graph.buffer::<f32>("real", 1),
    );
    graph.add(module.kernel("größe")?.threads(1).bind("whole", whole))?;
    graph.add(scaled.threads(1).bind("real", real))?;
    let mut program = device.compile(&graph, (whole, real))?;
    assert_eq!(next(&mut program, whole).await?, [3]);
    assert_eq!(program.read(real).await?, [0.5]);
    Ok(())
}
