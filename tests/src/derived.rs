//! Values that nobody sets: formulas, a loop's index, the run's number, and a launch's own overrides.

use kernelgraph_wgpu::{
    Device, ErrorKind, Graph, Lifetime, Op, Optimize, Result, SavedState, fields,
};

use crate::support::{assert_error, evaluate, graph, next};

pub(crate) async fn formulas_follow_what_is_set(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (n, gain) = (graph.count("n", 10, 1000)?, graph.parameter("gain", 2));
    let (threads, value) = (
        graph.derived_count("4 * ceil(n / 8)")?,
        graph.derived("gain * n - 5")?,
    );
    graph.require("n != 13", "thirteen is unlucky")?;
    let (counter, filled) = (
        graph.buffer::<u32>("counter", 1),
        graph.buffer::<u32>("filled", 1),
    );
    graph.add(ops.tally(threads, counter))?;
    graph.add(ops.fill(filled, value))?;
    let mut program = device.compile(&graph, (counter, filled))?;
    assert_eq!(next(&mut program, counter).await?, [8]);
    program.set(n, 1000)?;
    program.set(gain, 3)?;
    assert_error(
        program.set(n, 1),
        ErrorKind::Value,
        &["`gain * n - 5`", "-2 does not fit the type u32"],
    );
    assert_error(
        program.set(n, 13),
        ErrorKind::Value,
        &["thirteen is unlucky"],
    );
    assert_error(
        program.set(value, 1),
        ErrorKind::Usage,
        &["worked out by a formula"],
    );
    assert_eq!(next(&mut program, counter).await?, [500]);
    assert_eq!(program.read(filled).await?, [2995]);
    assert_error(
        graph.derived_count("gain + n"),
        ErrorKind::Value,
        &["counts only", "`gain`"],
    );
    assert_error(
        graph.derived_count("n / 4"),
        ErrorKind::Value,
        &["2.5", "ceil"],
    );
    assert_error(graph.follow(filled, &["n"]), ErrorKind::Value, &["`n.max`"]);
    let report = graph.checker().set(n, 17).check((counter, filled))?;
    assert_eq!([report.read(counter)?, report.read(filled)?], [[12], [29]]);
    Ok(())
}

const LOG: &str = "struct Place { outer: i32, gain: u32, inner: f32 }
    @group(0) @binding(0) var<uniform> place: Place;
    @group(0) @binding(1) var<storage, read_write> log: array<u32>;
    override STEP: u32;
    @compute @workgroup_size(1) fn note() {
        log[0] += 1u;
        log[log[0]] = STEP * u32(place.outer) + place.gain * u32(place.inner);
    }";

pub(crate) async fn loops_count_their_turns(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let note = graph.module(LOG)?.kernel("note")?;
    let (log, gain) = (graph.buffer::<u32>("log", 6001), graph.parameter("gain", 1));
    let (outer, inner) = (graph.loop_index("outer"), graph.loop_index("inner"));
    let turns = graph.count("turns", 2, 2000)?;
    let launch = note.threads(1).with_override("STEP", 100).bind("log", log);
    let launch = launch.bind("place", fields! { outer, gain, inner });
    assert_error(
        graph.add(launch.clone()),
        ErrorKind::Usage,
        &["`outer` outside its loop"],
    );
    graph.add(Op::repeat(turns, [Op::repeat(3, [launch]).index(inner)]).index(outer))?;
    for optimize in [Optimize::Off, Optimize::On] {
        let mut program = device.compiler().optimize(optimize).compile(&graph, log)?;
        assert_eq!(
            next(&mut program, log).await?[..8],
            [6, 0, 1, 2, 100, 101, 102, 0]
        );
        program.set(gain, 7)?;
        program.set(turns, 2000)?;
        let expected = (0..2000).flat_map(|outer| [0, 7, 14].map(|it| 100 * outer + it));
        assert_eq!(
            next(&mut program, log).await?[1..],
            Vec::from_iter(expected)
        );
    }
    Ok(())
}

pub(crate) async fn each_phase_numbers_its_own_runs(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let total = graph.buffer_with::<u32>("total", 1, Lifetime::Persistent);
    let (run, tens) = (graph.run_number(), graph.derived("10 * @run + 10")?);
    graph.add(ops.increase(total, run))?;
    graph.add(ops.increase(total, tens).phase("other"))?;
    let mut program = device.compile(&graph, total)?;
    for expected in [0, 1, 3] {
        assert_eq!(next(&mut program, total).await?, [expected]);
    }
    let mut other = device.compiler().phase("other").compile(&graph, total)?;
    other.restore_state(&program.save_state().await?)?;
    assert_eq!(next(&mut other, total).await?, [13]);
    let mut again = device.compile(&graph, total)?;
    again.restore_state(&SavedState::from_bytes(
        &other.save_state().await?.to_bytes(),
    )?)?;
    assert_eq!(next(&mut again, total).await?, [16]);
    assert_eq!(graph.checker().runs(4).check(total)?.read(total)?, [6]);
    Ok(())
}

pub(crate) async fn a_launch_adds_to_its_kernels_overrides(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let source = "override BASE: u32; override BIT = 0u; override WIDTH = 1u;
        @group(0) @binding(0) var<storage, read_write> sum: atomic<u32>;
        @compute @workgroup_size(WIDTH) fn add() { atomicAdd(&sum, BASE << BIT); }";
    let add = graph.module(source)?.kernel("add")?;
    let (add, sum) = (
        graph.specialize(add, "three", [("BASE", 3.0)])?,
        graph.buffer::<u32>("sum", 1),
    );
    let launch = || add.threads(1).bind("sum", sum);
    for bit in [4, 8, 4] {
        graph.add(launch().with_override("BIT", bit))?;
    }
    graph.add(launch().with_override("WIDTH", 2).with_override("BASE", 1))?;
    assert_eq!(evaluate(device, &graph, sum).await?, [48 + 768 + 48 + 2]);
    let (kernels, gain) = (graph.kernels().count(), graph.parameter("gain", 1));
    assert_error(
        graph.add(launch().with_override("BITS", 1)),
        ErrorKind::Name,
        &["did you mean `BIT`"],
    );
    assert_error(
        graph.add(launch().with_override("BIT", gain)),
        ErrorKind::Value,
        &["needs a constant"],
    );
    assert_error(
        graph.add(launch().with_override("BIT", 1).bind("x", 1)),
        ErrorKind::Name,
        &["`x`"],
    );
    assert_eq!(
        (kernels, graph.kernels().count(), graph.kernel("three")?),
        (5, 5, add)
    );
    Ok(())
}
