//! What a run means: order, lifetimes, pruning, replay and errors.

use kernelgraph_wgpu::{Device, ErrorKind, Graph, Lifetime, Op, Optimize, Result, fields};

use crate::support::{assert_error, evaluate, graph, next};

pub(crate) async fn threads_round_up_and_the_extra_ones_run(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let counter = graph.buffer::<u32>("counter", 1);
    graph.add(ops.tally([5, 3, 2], counter))?;
    assert_eq!(evaluate(device, &graph, counter).await?, [8 * 3 * 2]);
    Ok(())
}

pub(crate) async fn array_length_is_the_bound_range_s(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &Vec::from_iter(0..200u32));
    let total = graph.buffer::<u32>("total", 1);
    graph.add(ops.sum(x.range(64..67), total))?;
    assert_eq!(evaluate(device, &graph, total).await?, [64 + 65 + 66]);
    Ok(())
}

pub(crate) async fn persistent_data_lasts_and_scratch_does_not(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let given = graph.buffer_from("given", &[10u32]);
    let marked = graph.buffer_with::<u32>("marked", 1, Lifetime::Persistent);
    let scratch = graph.buffer::<u32>("scratch", 1);
    for buffer in [given, marked, scratch] {
        graph.add(ops.increase(buffer, 1))?;
    }
    for _ in 0..2 {
        let mut program = device.compile(&graph, [given, marked, scratch])?;
        for run in 1..=3 {
            assert_eq!(next(&mut program, given).await?, [10 + run]);
            assert_eq!(program.read(marked).await?, [run]);
            assert_eq!(program.read(scratch).await?, [1]);
        }
        let refused = program.write(scratch, &[1]);
        assert_error(refused, ErrorKind::Usage, &["`scratch`"]);
    }
    Ok(())
}

/// A promise of a whole write prunes earlier writers. If it is broken, zeros show, not old memory.
pub(crate) async fn a_broken_promise_shows_zeros(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 2);
    graph.add(ops.fill(x, 7))?;
    // Two threads might write both elements, so the promise is not known to be false.
    let mark = ops.kernel("mark").threads(2).bind("output", x);
    let index = graph.parameter("index", 1_u32);
    graph.add(mark.bind("value", index).overwrites("output"))?;
    graph.add(ops.increase(x, 1))?;
    let mut program = device.compile(&graph, x)?;
    for _ in 0..2 {
        assert_eq!(next(&mut program, x).await?, [1, 12]);
    }
    Ok(())
}

pub(crate) async fn a_node_lives_for_a_later_run(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [near, far] = ["near", "far"].map(|name| graph.buffer_from(name, &[0u32]));
    let y = graph.buffer::<u32>("y", 1);
    graph.add(Op::copy(near, y))?;
    graph.add(Op::copy(far, near))?;
    graph.add(ops.increase(far, 5))?;
    let mut program = device.compile(&graph, y)?;
    for expected in [0, 0, 5, 10] {
        assert_eq!(next(&mut program, y).await?, [expected]);
    }
    Ok(())
}

pub(crate) async fn a_dead_node_costs_nothing(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let exotic = graph.module(
        "enable f16;
         @group(0) @binding(0) var<storage, read_write> halves: array<f16>;
         @compute @workgroup_size(5000) fn exotic() { halves[0] = 1h; }",
    )?;
    let (big, y) = (
        graph.buffer_from("big", &vec![1u32; 1 << 18]),
        graph.buffer::<u32>("y", 1),
    );
    let dead = graph.add(exotic.kernel("exotic")?.threads(1).bind("halves", big))?;
    graph.add(ops.fill(y, 2))?;
    let mut program = device.compile(&graph, y)?;
    assert_eq!(next(&mut program, y).await?, [2]);
    assert_eq!(device.pipelines_built(), 1);
    assert!(program.stats().device_bytes < 1 << 12);
    assert_eq!(graph.node_name(dead)?, "exotic#0");
    Ok(())
}

pub(crate) async fn only_outputs_can_be_read(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let stale = graph.buffer_from("stale", &[1u32]);
    let [between, y] = ["between", "y"].map(|name| graph.buffer::<u32>(name, 1));
    graph.add(ops.increase(stale, 1))?;
    graph.add(ops.fill(between, 2))?;
    graph.add(ops.scale(between, 2, y))?;
    let mut program = device.compile(&graph, y)?;
    program.run()?;
    assert_error(
        program.read(stale).await,
        ErrorKind::Usage,
        &["`stale`", "output"],
    );
    assert_error(
        program.read(between).await,
        ErrorKind::Usage,
        &["`between`", "output"],
    );
    assert_eq!(program.read(y).await?, [4]);
    Ok(())
}

/// Asked only for `y`, the plan drops the node that fills `new`. A swap must not bring that to light.
pub(crate) async fn a_swap_never_shows_pruned_work(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [old, new] = ["old", "new"].map(|name| graph.buffer_from(name, &[1u32]));
    let y = graph.buffer::<u32>("y", 1);
    graph.add(ops.scale(old, 3, new))?;
    graph.add(Op::copy(old, y))?;
    let mut program = device.compile(&graph, y)?;
    program.run()?;
    assert_error(
        program.swap(old, new),
        ErrorKind::Usage,
        &["`new`", "output"],
    );
    Ok(())
}

pub(crate) async fn data_changes_by_range(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[1u32, 2, 3, 4]);
    graph.add(ops.increase(x, 10))?;
    let mut program = device.compile(&graph, x)?;
    program.write(x.range(1..3), &[7, 8])?;
    program.run()?;
    program.write(x.range(3..), &[0])?;
    assert_eq!(program.read(x.range(..=1)).await?, [11, 17]);
    assert_eq!(program.read(x).await?, [11, 17, 18, 0]);
    Ok(())
}

pub(crate) async fn a_parameter_feeds_many_nodes_and_types(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let module = graph.module(
        "struct Args { shift: i32, turn: mat2x2f, gain: f32, weights: array<f32> }
         @group(0) @binding(0) var<storage> args: Args;
         @group(0) @binding(1) var<storage, read_write> z: vec2f;
         @compute @workgroup_size(1) fn mix() {
             let last = args.weights[arrayLength(&args.weights) - 1u];
             z = args.turn * vec2(1.0, 10.0) * args.gain + f32(args.shift) + last;
         }",
    )?;
    let gain = graph.parameter("gain", 2);
    let turn = graph.parameter("turn", [[1, 0], [0, 1]]);
    let (y, z) = (graph.buffer::<u32>("y", 1), graph.buffer::<f32>("z", 2));
    let args = fields! { shift: -1, turn, gain, weights: [0.0, 0.0, 0.5] };
    graph.add(
        module
            .kernel("mix")?
            .threads(1)
            .bind("args", args)
            .bind("z", z),
    )?;
    graph.add(ops.fill(y, gain))?;
    let mut program = device.compile(&graph, (y, z))?;
    assert_eq!(next(&mut program, z).await?, [1.5, 19.5]);
    program.set(gain, 3)?;
    program.set(turn, [[0, 1], [2, 0]])?;
    // It suits the `f32` and not the `u32`, so it must change neither.
    assert_error(
        program.set(gain, 0.5),
        ErrorKind::Value,
        &["`gain`", "0.5", "u32"],
    );
    assert_error(
        program.set(turn, 1),
        ErrorKind::Value,
        &["`turn`", "list of 2"],
    );
    assert_eq!(next(&mut program, z).await?, [59.5, 2.5]);
    assert_eq!(program.read(y).await?, [3]);
    Ok(())
}

pub(crate) async fn counts_change_with_no_compiling(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (threads, times) = (
        graph.count("threads", 4, 100)?,
        graph.count("times", 1, 50)?,
    );
    let counter = graph.buffer::<u32>("counter", 1);
    graph.add(Op::repeat(times, [ops.tally((threads, 2), counter)]))?;
    let mut program = device.compile(&graph, counter)?;
    let built = device.pipelines_built();
    for (width, rounds, expected) in [
        (4, 1, 8),
        (9, 3, 72),
        (0, 3, 0),
        (9, 0, 0),
        (100, 50, 10_000),
    ] {
        program.set(threads, width)?;
        program.set(times, rounds)?;
        assert_eq!(next(&mut program, counter).await?, [expected]);
    }
    assert_error(
        program.set(threads, 101),
        ErrorKind::Value,
        &["`threads`", "100", "101"],
    );
    assert_error(program.set(times, -1), ErrorKind::Value, &["`times`", "-1"]);
    assert_eq!(next(&mut program, counter).await?, [10_000]);
    assert_eq!(device.pipelines_built(), built);
    Ok(())
}

pub(crate) async fn a_refused_call_changes_nothing(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[1u32, 2]);
    let longer = graph.buffer_from("longer", &[0u32; 3]);
    let y = graph.buffer::<u32>("y", 2);
    graph.add(ops.add(x, longer, y))?;
    let mut program = device.compile(&graph, y)?;
    let late = graph.buffer_from("late", &[0u32; 2]);
    assert!(program.write(x, &[9]).is_err() && program.write(x, &[9; 3]).is_err());
    assert_error(
        program.write(x.range(1..3), &[9, 9]),
        ErrorKind::Binding,
        &["`x`", "4..12"],
    );
    assert_error(
        program.read(y.range(3..)).await,
        ErrorKind::Binding,
        &["`y`"],
    );
    assert_error(program.write(late, &[9, 9]), ErrorKind::Handle, &["after"]);
    assert_error(
        program.swap(x, longer),
        ErrorKind::Binding,
        &["`x`", "`longer`"],
    );
    assert_error(program.swap(x, y), ErrorKind::Usage, &["`y`"]);
    program.swap(x, x)?;
    assert_eq!(next(&mut program, y).await?, [1, 2]);
    Ok(())
}

pub(crate) async fn a_misaligned_range_is_an_error(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 8);
    graph.add(ops.fill(x.range(1..), 1).name("askew"))?;
    match evaluate(device, &graph, x).await {
        // A few devices bind at any word.
        Ok(x) => assert_eq!(x, [0, 1, 1, 1, 1, 1, 1, 1]),
        refused => assert_error(
            refused,
            ErrorKind::Binding,
            &["`askew`", "`output`", "byte 4"],
        ),
    }
    Ok(())
}

pub(crate) async fn a_buffer_serves_as_a_uniform(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (values, y) = (
        graph.buffer::<u32>("values", 65),
        graph.buffer::<u32>("y", 2),
    );
    graph.add(ops.mark(values, 64))?;
    graph.add(ops.fill(y, values.range(64..)))?;
    assert_eq!(evaluate(device, &graph, y).await?, [74, 74]);
    Ok(())
}

pub(crate) async fn large_transfers_arrive_whole(device: &Device) -> Result<()> {
    const LEN: u32 = 3_000_001;
    let mut graph = Graph::new();
    let data = Vec::from_iter(0..LEN);
    let (x, y) = (
        graph.buffer_from("x", &data),
        graph.buffer::<u32>("y", data.len()),
    );
    let on = graph.buffer_from("on", &[1u32]);
    graph.add(Op::when(on, [Op::copy(x, y)]))?;
    assert!(evaluate(device, &graph, y).await? == data);
    Ok(())
}

pub(crate) async fn a_probe_shows_a_resource_just_after_a_node(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 1);
    let first = graph.add(ops.fill(x, 1))?;
    let body = [ops.increase(x, 10).name("inner"), ops.increase(x, 100)];
    let block = graph.add(Op::repeat(3, body))?;
    graph.add(Op::clear(x))?;
    let nodes = [first, graph.node("inner")?, block];
    let probes = nodes.map(|node| graph.probe(node, x).unwrap());
    let mut program = device.compile(&graph, (x, probes))?;
    assert_eq!(next(&mut program, x).await?, [0]);
    for (probe, expected) in probes.into_iter().zip([1, 231, 331]) {
        assert_eq!(program.read(probe).await?, [expected]);
    }
    assert_eq!(
        graph.plan(x)?.live().count(),
        1,
        "a probe is free until asked for"
    );
    Ok(())
}

pub(crate) async fn the_checked_mode_poisons_uninitialised_scratch(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_with::<u32>("x", 2, Lifetime::Uninitialized);
    let y = graph.buffer::<f32>("y", 2);
    graph.add(ops.mark(x, 1))?;
    graph.add(ops.scale(x, 1, y))?;
    for optimize in [Optimize::Off, Optimize::On] {
        let compiler = device.compiler().optimize(optimize).checked(true);
        let y = next(&mut compiler.compile(&graph, y)?, y).await?;
        assert!(y[0].is_nan() && y[1].to_bits() == 11, "{y:?}");
    }
    Ok(())
}
