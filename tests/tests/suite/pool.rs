//! Host tasks on real threads, and graphs on two adapters.

use std::{
    sync::{
        Arc, Barrier,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use kernelgraph_tests::{
    check_random_placements,
    support::{assert_error, graph, next},
};
use kernelgraph_wgpu::{
    Adapter, Compiler, Device, ErrorKind, Graph, Op, Optimize, Result, Site, TaskResult, wgpu_30,
};
use pollster::block_on;

use crate::device;

/// The usual device and one of another adapter, such as Mesa's Vulkan and GL. With one adapter, it is opened twice.
fn two_devices() -> Result<[Device; 2]> {
    let (first, adapters) = (device(), Adapter::all());
    let other = adapters
        .iter()
        .find(|adapter| adapter.info().backend != first.info().backend);
    Ok([first, other.unwrap_or(&adapters[0]).open()?])
}

/// Fails where a missing overlap would otherwise hang.
fn until(condition: impl Fn() -> bool) -> TaskResult {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > Duration::from_secs(60) {
            return Err("what it waited for never came".into());
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

#[test]
fn random_programs_on_two_adapters() -> Result<()> {
    block_on(check_random_placements(&two_devices()?))
}

#[test]
fn a_kernel_compiles_only_where_it_runs() -> Result<()> {
    let ((mut graph, ops), devices) = (graph(), two_devices()?);
    let [x, y] = ["x", "y"].map(|name| graph.buffer::<u32>(name, 2));
    graph.add(ops.fill(x, 3).device(0))?;
    graph.add(ops.scale(x, 2, y).device(1))?;
    graph.add(ops.increase(y, 1))?;
    let mut program = Compiler::new(&devices)
        .optimize(Optimize::Off)
        .compile(&graph, y)?;
    assert_eq!(block_on(next(&mut program, y))?, [7, 7]);
    assert_eq!(devices.each_ref().map(Device::pipelines_built), [1, 2]);
    Ok(())
}

#[test]
fn an_unpinned_node_goes_to_a_device_that_can_run_it() -> Result<()> {
    let full = device();
    let (adapter, ..) = wgpu_30::raw(&full);
    let mut descriptor = wgpu_30::device_descriptor(adapter);
    descriptor
        .required_limits
        .max_compute_invocations_per_workgroup = 32;
    let (small, queue) = block_on(adapter.request_device(&descriptor)).unwrap();
    let devices = [wgpu_30::adopt(adapter, &small, &queue), full.clone()];
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 2);
    let nodes = [graph.add(ops.mark(x, 1))?, graph.add(ops.increase(x, 1))?];
    let mut program = Compiler::new(&devices).compile(&graph, x)?;
    assert_eq!(
        nodes.map(|node| program.site(node).unwrap()),
        [0, 1].map(|at| Some(Site::Device(at)))
    );
    assert_eq!(block_on(next(&mut program, x))?, [1, 12]);
    Ok(())
}

#[test]
fn a_slow_task_holds_up_neither_the_device_nor_the_next_run() -> Result<()> {
    let (mut graph, ops) = graph();
    let [a, b, slow] = ["a", "b", "slow"].map(|name| graph.buffer::<u32>(name, 1));
    let encoded = Arc::new(AtomicU32::new(0));
    let seen = encoded.clone();
    graph.add(Op::host((), slow, move |(), _, context| {
        until(|| context.run() > 0 || seen.load(SeqCst) == 3)
    }))?;
    graph.add(Op::host((), a, |(), _, _| Ok(())))?;
    graph.add(ops.scale(a, 2, b))?;
    let encode = Op::host(b, (), move |_, (), _| {
        encoded.fetch_add(1, SeqCst);
        Ok(())
    });
    graph.add(encode.keep())?;
    let mut program = device().compiler().workers(2).compile(&graph, slow)?;
    let runs = [program.run()?, program.run()?, program.run()?];
    runs.into_iter().try_for_each(|run| run.wait())
}

#[test]
fn runs_in_flight_are_bounded() -> Result<()> {
    let (mut graph, counters) = (Graph::new(), Arc::new([0, 0].map(AtomicU32::new)));
    let shared = counters.clone();
    let task = Op::host((), (), move |(), (), _| {
        let [active, most] = &*shared;
        most.fetch_max(active.fetch_add(1, SeqCst) + 1, SeqCst);
        until(|| most.load(SeqCst) >= 2)?;
        thread::sleep(Duration::from_millis(2));
        active.fetch_sub(1, SeqCst);
        Ok(())
    });
    graph.add(task.keep())?;
    let mut program = Compiler::new(&[])
        .workers(6)
        .in_flight(2)
        .compile(&graph, ())?;
    let runs: Vec<_> = (0..20).map(|_| program.run()).collect::<Result<_>>()?;
    runs.into_iter().try_for_each(|run| run.wait())?;
    assert_eq!(counters[1].load(SeqCst), 2);
    Ok(())
}

#[test]
fn a_panic_fails_one_run() -> Result<()> {
    let mut graph = Graph::new();
    let x = graph.buffer::<u32>("x", 1);
    let task = Op::host((), x, |(), x, context| {
        x[1 - context.run() as usize] = 7;
        Ok(())
    });
    graph.add(task.name("careless"))?;
    let mut program = Compiler::new(&[]).workers(1).compile(&graph, x)?;
    assert_error(
        program.run()?.wait(),
        ErrorKind::Task,
        &["`careless`", "panicked", "out of bounds"],
    );
    assert_eq!(block_on(next(&mut program, x))?, [7]);
    Ok(())
}

#[test]
fn cancelling_skips_what_has_not_started() -> Result<()> {
    let (mut graph, started) = (Graph::new(), Arc::new(Barrier::new(2)));
    let (count, signal) = (graph.buffer_from("count", &[0u32]), started.clone());
    graph.add(Op::host((), count, move |(), count, context| {
        count[0] += 1;
        if context.run() == 0 {
            signal.wait();
            until(|| context.is_cancelled())?;
        }
        Ok(())
    }))?;
    let mut program = Compiler::new(&[]).compile(&graph, count)?;
    let runs: Vec<_> = (0..5).map(|_| program.run()).collect::<Result<_>>()?;
    started.wait();
    program.cancel();
    for run in runs {
        assert_error(run.wait(), ErrorKind::Cancelled, &["cancelled"]);
    }
    assert_eq!(block_on(next(&mut program, count))?, [2]);
    Ok(())
}

#[test]
fn dropping_in_mid_run_finishes_the_work_and_frees_the_tasks() -> Result<()> {
    let ((mut graph, ops), total) = (graph(), Arc::new(AtomicU32::new(0)));
    let (x, shared) = (graph.buffer::<u32>("x", 1), total.clone());
    graph.add(ops.fill(x, 2))?;
    let task = Op::host(x, (), move |x, (), _| {
        shared.fetch_add(x[0], SeqCst);
        Ok(())
    });
    graph.add(task.keep())?;
    let mut program = device().compile(&graph, ())?;
    let mut runs: Vec<_> = (0..300).map(|_| program.run()).collect::<Result<_>>()?;
    drop((program, graph));
    assert_eq!(total.load(SeqCst), 600);
    until(|| Arc::strong_count(&total) == 1).unwrap();
    runs.pop().unwrap().wait()
}

#[test]
fn a_lost_device_fails_every_pending_result() -> Result<()> {
    let ((mut graph, ops), device, lost) = (graph(), device(), Arc::new(AtomicU32::new(0)));
    let ([a, b], flag) = (
        ["a", "b"].map(|name| graph.buffer::<u32>(name, 1)),
        lost.clone(),
    );
    graph.add(Op::host((), a, move |(), _, _| {
        until(|| flag.load(SeqCst) == 1)
    }))?;
    graph.add(ops.scale(a, 2, b))?;
    graph.add(Op::host(b, a, |_, _, _| Ok(())))?;
    let mut program = device.compile(&graph, (a, b))?;
    let runs: Vec<_> = (0..6).map(|_| program.run()).collect::<Result<_>>()?;
    let reads = [program.read(a), program.read(b)];
    wgpu_30::raw(&device).1.destroy();
    lost.store(1, SeqCst);
    for run in runs.into_iter().chain([program.finish()]) {
        assert_error(run.wait(), ErrorKind::Device, &[]);
    }
    for read in reads {
        assert_error(read.wait(), ErrorKind::Device, &[]);
    }
    Ok(())
}
