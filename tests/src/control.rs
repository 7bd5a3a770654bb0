//! Loops, conditions, indirect launches and subgraphs.

use kernelgraph_wgpu::{Device, ErrorKind, Graph, Op, Optimize, Result, wgpu_30};

use crate::support::{assert_error, evaluate, graph, next};

pub(crate) async fn scratch_is_zeroed_per_run_not_per_iteration(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 1);
    graph.add(Op::repeat(7, [Op::repeat(300, [ops.increase(x, 1)])]))?;
    let mut program = device.compile(&graph, x)?;
    for _ in 0..2 {
        assert_eq!(next(&mut program, x).await?, [2100]);
    }
    Ok(())
}

pub(crate) async fn a_long_repeat_compiles_without_unrolling(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, times) = (
        graph.buffer::<u32>("x", 1),
        graph.count("times", 3, u32::MAX)?,
    );
    let never_run = graph.buffer::<u32>("never run", 1);
    graph.add(Op::repeat(times, [ops.increase(x, 2)]))?;
    graph.add(Op::repeat(u32::MAX, [ops.increase(never_run, 2)]))?;
    assert_eq!(evaluate(device, &graph, x).await?, [6]);
    device.compile(&graph, never_run)?.finish().await
}

pub(crate) async fn a_while_stops_at_its_flag_or_its_limit(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (left, rounds) = (
        graph.buffer_from("left", &[0u32]),
        graph.buffer::<u32>("rounds", 1),
    );
    graph.add(Op::repeat_while(
        left,
        150,
        [ops.count_down(left), ops.increase(rounds, 1)],
    ))?;
    graph.add(ops.increase(rounds, 1000))?;
    let mut program = device.compile(&graph, (left, rounds))?;
    let mut reads = Vec::new();
    // Nothing waits here, so each call has to queue behind the loop before it.
    for wanted in (0..20).chain([31, 32, 33, 64, 149, 150, 151, 1000, 0]) {
        program.write(left, &[wanted])?;
        program.run()?;
        reads.push((wanted, program.read(rounds), program.read(left)));
    }
    for (wanted, rounds, left) in reads.into_iter().rev() {
        assert_eq!(rounds.await?, [1000 + wanted.min(150)]);
        assert_eq!(left.await?, [wanted.saturating_sub(150)]);
    }
    Ok(())
}

/// Were the unused iterations so much as encoded, this would not end.
pub(crate) async fn a_while_tells_when_it_ran_out_of_iterations(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [short, long, inner, skipped] =
        ["short", "long", "inner", "skipped"].map(|name| graph.buffer_from(name, &[0u32]));
    let (off, on) = (
        graph.buffer::<u32>("off", 1),
        graph.buffer_from("on", &[1u32]),
    );
    let drain = |name, flag, most| {
        Op::repeat_while(flag, most, [ops.count_down(flag)])
            .name(name)
            .keep()
    };
    graph.add(drain("short", short, 5))?;
    // What happens to the flag afterwards does not matter.
    graph.add(Op::clear(short))?;
    graph.add(Op::when(on, [drain("long", long, 100)]))?;
    graph.add(Op::repeat(3, [drain("inner", inner, 4)]))?;
    graph.add(Op::when(off, [drain("skipped", skipped, 2)]))?;
    for optimize in [Optimize::On, Optimize::Off] {
        let compiler = device.compiler().optimize(optimize);
        let mut program = compiler.compile(&graph, [short, long, inner, skipped])?;
        assert_eq!(program.exhausted_loops().await?, []);
        for (needed, expected) in [
            (101, &["inner", "long", "short"][..]),
            (100, &["inner", "short"]),
            (6, &["inner", "short"]),
            (5, &["inner"]),
            (4, &[]),
        ] {
            for flag in [short, long, inner, skipped] {
                program.write(flag, &[needed])?;
            }
            program.run()?;
            let loops = program.exhausted_loops().await?;
            let mut names = Vec::from_iter(loops.iter().map(|it| it.name.as_str()));
            names.sort_unstable();
            assert_eq!(names, expected, "{needed}");
        }
    }
    Ok(())
}

pub(crate) async fn a_while_does_not_pay_for_its_limit(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [outer, inner, rounds] =
        ["outer", "inner", "rounds"].map(|name| graph.buffer::<u32>(name, 1));
    let off = graph.buffer::<u32>("off", 1);
    let endless = |flag, body: Vec<Op>| Op::repeat_while(flag, u32::MAX, body);
    graph.add(ops.fill(outer, 3))?;
    let inner_loop = endless(inner, vec![ops.count_down(inner), ops.increase(rounds, 1)]);
    graph.add(endless(
        outer,
        vec![ops.fill(inner, 10), inner_loop, ops.count_down(outer)],
    ))?;
    graph.add(Op::when(
        off,
        [endless(rounds, vec![ops.increase(rounds, 1)])],
    ))?;
    assert_eq!(evaluate(device, &graph, rounds).await?, [30]);
    Ok(())
}

pub(crate) async fn a_while_pays_for_one_small_chunk_more(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let left = graph.buffer_from("left", &[10u32]);
    graph.add(Op::repeat_while(
        left,
        100_000,
        [ops.count_down(left).name("step")],
    ))?;
    let (mut program, step) = (device.compile(&graph, left)?, graph.node("step")?);
    let profile = program.profile().await;
    if device.info().timestamps {
        let spans = profile?.spans;
        let encoded = spans
            .iter()
            .filter(|span| span.nodes.contains(&step))
            .count();
        assert!(
            (10..=40).contains(&encoded),
            "{encoded} iterations were encoded"
        );
        assert_eq!(program.read(left).await?, [0]);
    } else {
        assert_error(profile, ErrorKind::Unsupported, &["timestamp"]);
    }
    Ok(())
}

/// Its few iterations come to more than one submission. On a host's device a run still must not wait.
pub(crate) async fn a_short_while_with_a_long_body_runs_on_a_host_s_device(
    device: &Device,
) -> Result<()> {
    let (adapter, raw, queue) = wgpu_30::raw(device);
    let hosted = wgpu_30::adopt(adapter, raw, queue);
    let (mut graph, ops) = graph();
    let (left, x) = (
        graph.buffer_from("left", &[11u32]),
        graph.buffer::<u32>("x", 1),
    );
    let body = [ops.count_down(left), Op::repeat(300, [ops.increase(x, 1)])];
    graph.add(Op::repeat_while(left, 16, body))?;
    let mut program = hosted
        .compiler()
        .optimize(Optimize::Off)
        .compile(&graph, x)?;
    program.finish().await?;
    assert_eq!(next(&mut program, x).await?, [3300]);
    Ok(())
}

pub(crate) async fn a_flag_is_read_on_entry_only(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (flag, y) = (
        graph.buffer_from("flag", &[0u32, 1]),
        graph.buffer::<u32>("y", 1),
    );
    graph.add(ops.fill(y, 5))?;
    let body = [
        Op::clear(flag),
        Op::clear(y),
        Op::repeat(2, [ops.increase(y, 1)]),
    ];
    graph.add(Op::when(flag.range(1..), body))?;
    let mut program = device.compile(&graph, y)?;
    assert_eq!(next(&mut program, y).await?, [2]);
    assert_eq!(next(&mut program, y).await?, [5]);
    Ok(())
}

pub(crate) async fn an_indirect_launch_reads_counts_at_an_offset(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let counts = graph.buffer_from("counts", &[99u32, 0, 2, 3]);
    let counter = graph.buffer::<u32>("counter", 1);
    graph.add(ops.mark(counts, 1))?;
    graph.add(
        ops.kernel("tally")
            .indirect(counts.range(1..))
            .bind("counter", counter),
    )?;
    assert_eq!(evaluate(device, &graph, counter).await?, [11 * 2 * 3 * 4]);
    Ok(())
}

pub(crate) async fn an_indirect_count_past_the_limit_is_an_error(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let counts = graph.buffer_from("counts", &[1, 4_000_000_000u32, 1]);
    let counter = graph.buffer::<u32>("counter", 1);
    graph.add(
        ops.kernel("tally")
            .indirect(counts)
            .bind("counter", counter)
            .name("wild"),
    )?;
    let (wild, tame) = ([1, 4_000_000_000, 1], [2, 1, 1]);
    let is_refused =
        |result| assert_error(result, ErrorKind::Unsupported, &["`wild`", "4000000000"]);
    let mut program = device.compile(&graph, counter)?;
    is_refused(async { program.run()?.await }.await);
    is_refused(program.read(counter).await.map(drop));
    program.write(counts, &tame)?;
    program.run()?;
    assert_eq!(program.read(counter).await?, [8]);

    // The error of a run whose result was dropped goes to the next read, once, however many runs lie between.
    program.write(counts, &wild)?;
    let dropped = program.run().map(drop);
    program.write(counts, &tame)?;
    for _ in 0..3 {
        program.run()?.await?;
    }
    is_refused(dropped.and(program.read(counter).await.map(drop)));
    assert_eq!(program.read(counter).await?, [8]);
    Ok(())
}

/// `output = input * factor + runs so far`, through a scratch and a persistent buffer of its own.
fn stage() -> Result<Graph> {
    let (mut stage, ops) = graph();
    let [input, output] = ["input", "output"].map(|name| stage.port::<u32>(name, 2));
    let (scaled, runs) = (
        stage.buffer::<u32>("scaled", 2),
        stage.buffer_from("runs", &[0u32; 2]),
    );
    let factor = stage.parameter("factor", 2);
    stage.add(ops.scale(input, factor, scaled).name("scale"))?;
    stage.add(ops.add(scaled, runs, output))?;
    stage.add(ops.increase(runs, 1))?;
    Ok(stage)
}

pub(crate) async fn each_instance_has_its_own_resources(device: &Device) -> Result<()> {
    let (stage, mut graph) = (stage()?, Graph::new());
    let x = graph.buffer_from("x", &[1u32, 2]);
    let (a, b, y) = (
        graph.buffer::<u32>("a", 2),
        graph.buffer::<u32>("b", 66),
        graph.buffer::<u32>("y", 2),
    );
    let (b, factor) = (b.range(64..), graph.parameter("factor", 10));
    graph.add(
        stage
            .instance()
            .name("first")
            .bind("input", x)
            .bind("output", a),
    )?;
    graph.add(
        stage
            .instance()
            .bind("input", a)
            .bind("output", b)
            .bind("factor", 3),
    )?;
    graph.add(
        stage
            .instance()
            .bind("input", b)
            .bind("output", y)
            .bind("factor", factor),
    )?;
    drop(stage);
    graph.node("first/scale")?;
    let mut program = device.compile(&graph, y)?;
    assert_eq!(next(&mut program, y).await?, [60, 120]);
    program.set(factor, 100)?;
    assert_eq!(next(&mut program, y).await?, [1001, 1601]);
    Ok(())
}
