//! Resources that change size while an executable goes on.

use kernelgraph_wgpu::{
    Buffer, Device, ErrorKind, Format, Graph, Kernel, Lifetime, Op, Optimize, Result, State,
    TextureShape,
};

use crate::support::{assert_error, graph, next};

const SOURCE: &str = "@group(0) @binding(0) var<storage> input: array<u32>;
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    @group(0) @binding(2) var<uniform> amount: u32;
    @compute @workgroup_size(4) fn add(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&output) { output[id.x] = input[id.x % arrayLength(&input)] + amount; }
    }";

fn with_add() -> Result<(Graph, Kernel)> {
    let mut graph = Graph::new();
    let add = graph.module(SOURCE)?.kernel("add")?;
    Ok((graph, add))
}

/// A graph in which each run adds a parameter, at first 1, to `x`.
fn counting(data: &[u32]) -> Result<(Graph, Buffer<u32>, kernelgraph_wgpu::Parameter)> {
    let (mut graph, add) = with_add()?;
    let (x, y) = (
        graph.buffer_from("x", data),
        graph.buffer::<u32>("y", data.len()),
    );
    graph.follow(y, &["x.len"])?;
    let (threads, step) = (graph.derived_count("x.len")?, graph.parameter("step", 1));
    graph.add(
        add.threads(threads)
            .bind("input", x)
            .bind("amount", step)
            .bind("output", y),
    )?;
    graph.add(Op::swap(x, y))?;
    Ok((graph, x, step))
}

pub(crate) async fn contents_values_and_handles_outlast_a_resize(device: &Device) -> Result<()> {
    let (graph, x, step) = counting(&[10, 20, 30])?;
    let mut program = device
        .compiler()
        .optimize(Optimize::Off)
        .compile(&graph, x)?;
    let built = device.pipelines_built();
    program.set(step, 2)?;
    program.run()?;
    let earlier = program.read(x);
    program.resize(x, &[6]).await?;
    assert_eq!(earlier.await?, [12, 22, 32]);
    assert_eq!(next(&mut program, x).await?, [14, 24, 34, 2, 2, 2]);
    program.resize(x, &[2]).await?;
    program.resize(x, &[3]).await?;
    program.write(x.range(..1), &[7])?;
    assert_eq!(next(&mut program, x).await?, [9, 26, 2]);
    assert_eq!(device.pipelines_built(), built);
    Ok(())
}

pub(crate) async fn a_refused_resize_changes_nothing(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_with::<u32>("x", 128, Lifetime::Persistent);
    let (y, n) = (graph.buffer::<u32>("y", 64), graph.count("n", 1, 9)?);
    graph.follow(y, &["x.len / 2"])?;
    graph.require("x.len >= 10 * n", "x is too short")?;
    graph.add(ops.increase(x.range(64..), 1).name("tail"))?;
    let mut program = device.compile(&graph, x)?;
    program.set(n, 9)?;
    program.run()?;
    for (size, kind, words) in [
        (1 << 31, ErrorKind::Unsupported, "allows"),
        (
            129,
            ErrorKind::Value,
            "`y`: expected a whole number, found 64.5",
        ),
        (80, ErrorKind::Value, "x is too short"),
        (32, ErrorKind::Binding, "node `tail`"),
    ] {
        assert_error(program.resize(x, &[size]).await, kind, &[words]);
    }
    assert_error(
        program.resize(y, &[1]).await,
        ErrorKind::Usage,
        &["`y` follows"],
    );
    assert_error(
        program.resize(x, &[2, 2]).await,
        ErrorKind::Value,
        &["its size is [128]"],
    );
    assert_error(
        program.recompile(&Graph::new()).await,
        ErrorKind::Handle,
        &["another graph"],
    );
    assert_eq!(next(&mut program, x).await?, [[0; 64], [2; 64]].concat());
    Ok(())
}

pub(crate) async fn only_open_ranges_follow(device: &Device) -> Result<()> {
    let (mut graph, add) = with_add()?;
    let zero = graph.buffer::<u32>("zero", 1);
    let [closed, open] = ["closed", "open"].map(|name| graph.buffer::<u32>(name, 68));
    graph.follow(open, &["closed.len"])?;
    let len = graph.derived("open.len")?;
    let fill = || add.threads(200).bind("input", zero).bind("amount", len);
    graph.add(fill().bind("output", closed.range(..68)))?;
    graph.add(fill().bind("output", open.range(64..)))?;
    let probe = graph.probe(graph.node("add#1")?, open)?;
    graph.resize(closed, &[70])?;
    let mut program = device.compile(&graph, (closed, probe))?;
    assert_eq!(next(&mut program, closed).await?[66..], [70, 70, 0, 0]);
    assert_eq!(
        program.read(probe).await?[63..],
        [0, 70, 70, 70, 70, 70, 70]
    );
    Ok(())
}

pub(crate) async fn texels_and_odd_bytes_keep_their_places(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let image = graph.texture_with(
        "image",
        TextureShape::d2(3, 2, Format::R32Uint),
        Lifetime::Persistent,
    );
    let unused = graph.texture_from(
        "unused",
        TextureShape::d2(2, 2, Format::R32Uint),
        &[1_u32, 2, 3, 4],
    );
    let bytes = graph.buffer_with::<u8>("bytes", 7, Lifetime::Persistent);
    let mut program = device.compile(&graph, (image, unused, bytes))?;
    program.write(image, bytemuck::cast_slice(&[1_u32, 2, 3, 4, 5, 6]))?;
    program.write(bytes, &[1, 2, 3, 4, 5, 6, 7])?;
    program.resize(image, &[2, 3]).await?;
    program.resize(unused, &[3, 1]).await?;
    program.resize(bytes, &[5]).await?;
    program.resize(bytes, &[9]).await?;
    let words = |bytes: Vec<u8>| bytemuck::pod_collect_to_vec::<u8, u32>(&bytes);
    assert_eq!(words(program.read(image).await?), [1, 2, 4, 5, 0, 0]);
    assert_eq!(words(program.read(unused).await?), [1, 2, 0]);
    assert_eq!(program.read(bytes).await?, [1, 2, 3, 4, 5, 0, 0, 0, 0]);
    Ok(())
}

pub(crate) async fn each_phase_of_a_state_is_recompiled(device: &Device) -> Result<()> {
    let (mut graph, x, _) = counting(&[1, 2])?;
    graph.add(Op::clear(x.range(1..)).phase("reset"))?;
    let state = State::new();
    let mut step = device.compiler().state(&state).compile(&graph, x)?;
    let mut reset = device
        .compiler()
        .state(&state)
        .phase("reset")
        .compile(&graph, x)?;
    step.run()?;
    graph.resize(x, &[4])?;
    step.recompile(&graph).await?;
    assert_eq!(next(&mut step, x).await?, [3, 4, 1, 1]);
    assert_error(
        reset.read(x).await,
        ErrorKind::Usage,
        &["[2] here, and [4] in the state", "recompile"],
    );
    reset.recompile(&graph).await?;
    reset.run()?;
    assert_eq!(next(&mut step, x).await?, [4, 1, 1, 1]);
    Ok(())
}

pub(crate) async fn subgraphs_and_host_tasks_follow(device: &Device) -> Result<()> {
    let (mut inner, port, _) = counting(&[0, 0])?;
    inner.make_port(port)?;
    let mut graph = Graph::new();
    let (x, sums) = (
        graph.buffer_from("x", &[1_u32, 2]),
        graph.buffer_from("sums", &[0_u32; 2]),
    );
    graph.follow(sums, &["x.len"])?;
    let len = graph.derived("x.len")?;
    graph.add(inner.instance().bind("x", x).bind("step", len))?;
    graph.add(Op::host((x, len), sums, |(x, len), sums, context| {
        let extra = 100 * u32::try_from(len)? + 1000 * context.run() as u32;
        sums.iter_mut()
            .zip(x)
            .for_each(|(sum, x)| *sum += x + extra);
        Ok(())
    }))?;
    let mut program = device.compile(&graph, sums)?;
    assert_eq!(next(&mut program, sums).await?, [203, 204]);
    program.resize(x, &[5]).await?;
    assert_eq!(
        next(&mut program, sums).await?,
        [1711, 1713, 1505, 1505, 1505]
    );
    Ok(())
}

pub(crate) async fn batched_lanes_keep_their_contents(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let lanes =
        Vec::from_iter((0..12).map(|lane| graph.buffer_from(&format!("lane{lane}"), &[lane; 8])));
    for &lane in &lanes {
        graph.add(ops.increase(lane, 100))?;
    }
    let mut program = device.compile(&graph, &lanes)?;
    assert_eq!(program.stats().dispatches, 1);
    program.run()?;
    program.resize(lanes[3], &[10]).await?;
    assert_eq!(
        next(&mut program, lanes[3]).await?[6..],
        [203, 203, 100, 100]
    );
    assert_eq!(program.read(lanes[11]).await?, [211_u32; 8]);
    Ok(())
}

pub(crate) async fn a_resize_heeds_set_values_and_is_not_undone(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[1_u32; 8]);
    let used = graph.count("used", 8, 100)?;
    graph.require("used <= x.len", "too many")?;
    graph.add(ops.increase(x, used))?;
    let mut program = device.compile(&graph, x)?;
    assert_error(
        program.resize(x, &[2]).await,
        ErrorKind::Value,
        &["too many"],
    );
    program.set(used, 2)?;
    program.resize(x, &[2]).await?;
    program.resize(x, &[10]).await?;
    assert_error(
        program.recompile(&graph).await,
        ErrorKind::Usage,
        &["`x` was resized to [10]"],
    );
    graph.resize(x, &[9])?;
    program.recompile(&graph).await?;
    assert_eq!(next(&mut program, x).await?, [3, 3, 2, 2, 2, 2, 2, 2, 2]);
    Ok(())
}
