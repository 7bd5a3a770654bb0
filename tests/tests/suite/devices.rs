//! Several devices, several threads, and the disk cache.

use std::{fs, sync::Barrier, thread};

use kernelgraph_tests::support::{assert_error, evaluate, graph, next};
use kernelgraph_wgpu::{
    Adapter, Backend, Buffer, Device, ErrorKind, Graph, Op, Optimize, Result, State, wgpu_30,
};
use pollster::block_on;

use crate::{device, interop::Host};

/// Four kernels in a row. They give `[24]`.
fn four_kernels() -> Result<(Graph, Buffer<u32>)> {
    let (mut graph, ops) = graph();
    let [x, y] = ["x", "y"].map(|name| graph.buffer::<u32>(name, 2));
    let total = graph.buffer::<u32>("total", 1);
    for op in [
        ops.fill(x, 1),
        ops.mark(x, 1),
        ops.scale(x, 2, y),
        ops.sum(y, total),
    ] {
        graph.add(op)?;
    }
    Ok((graph, total))
}

#[test]
fn a_query_or_a_compile_touches_only_its_own_device() -> Result<()> {
    let ((graph, total), asked, other) = (four_kernels()?, device(), device());
    let counters = |device: &Device| (device.kernel_queries(), device.pipelines_built());
    for _ in 0..3 {
        asked.kernel_info(&graph, "sum")?;
        asked.kernel_info(&graph, graph.kernel("sum")?)?;
    }
    assert_eq!((counters(&asked), counters(&other)), ((1, 0), (0, 0)));
    other
        .compiler()
        .optimize(Optimize::Off)
        .compile(&graph, total)?;
    assert_eq!((counters(&asked), other.pipelines_built()), ((1, 0), 4));
    assert!(other.kernel_info(&graph, "sum")?.compile_time().is_some());
    assert!(asked.kernel_info(&graph, "sum")?.compile_time().is_none());
    Ok(())
}

#[test]
fn a_state_belongs_to_one_device() -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, state) = (graph.buffer_from("x", &[1u32]), State::new());
    graph.add(ops.increase(x, 1))?;
    let _first = device().compiler().state(&state).compile(&graph, x)?;
    let second = device().compiler().state(&state).compile(&graph, x);
    assert_error(second, ErrorKind::Handle, &["device"]);
    Ok(())
}

#[test]
fn threads_can_look_for_adapters_at_once() {
    let expected = Adapter::all().len();
    let search = || (0..20).for_each(|_| assert_eq!(Adapter::all().len(), expected));
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(search)));
}

#[test]
fn an_unknown_adapter_gets_the_candidates() {
    let name = device().info().name.clone();
    assert_error(
        Device::select("no such adapter"),
        ErrorKind::NoDevice,
        &["no such adapter", &name],
    );
    assert_error(Device::select("999"), ErrorKind::NoDevice, &["999", &name]);
}

#[test]
fn racing_compiles_build_each_pipeline_once() {
    let (device, start) = (device(), Barrier::new(6));
    let race = || {
        let (graph, total) = four_kernels()?;
        start.wait();
        let mut program = device
            .compiler()
            .optimize(Optimize::Off)
            .compile(&graph, total)?;
        program.run()?;
        program.read(total).wait()
    };
    thread::scope(|scope| {
        for racer in [(); 6].map(|()| scope.spawn(race)) {
            assert_eq!(racer.join().unwrap().unwrap(), [24]);
        }
    });
    assert_eq!(device.pipelines_built(), 4);
}

#[test]
fn threads_that_share_a_state_lose_no_run() -> Result<()> {
    let (device, state, (mut graph, ops)) = (device(), State::new(), graph());
    let (x, left) = (
        graph.buffer_from("x", &[0u32]),
        graph.buffer::<u32>("left", 1),
    );
    graph.add(ops.fill(left, 20))?;
    graph.add(Op::repeat_while(
        left,
        1000,
        [ops.count_down(left), ops.increase(x, 1)],
    ))?;
    let compile = || device.compiler().state(&state).compile(&graph, x);
    let work = || {
        let mut program = compile().unwrap();
        for _ in 0..5 {
            program.run().unwrap();
            assert_eq!(
                program.read(x).wait().unwrap()[0] % 20,
                0,
                "runs must not interleave"
            );
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
    assert_eq!(compile()?.read(x).wait()?, [400]);
    Ok(())
}

/// wgpu panics if a wait's timeout expires while another thread polls, which must not pass for a lost device.
#[test]
fn slow_waits_survive_another_thread_s_polling() -> Result<()> {
    for device in [device(), Host::new().ours] {
        let (mut graph, ops) = graph();
        let counter = graph.buffer::<u32>("counter", 1);
        graph.add(ops.tally(40_000, counter))?;
        let mut program = device.compile(&graph, counter)?;
        let (_, raw, _) = wgpu_30::raw(&device);
        thread::scope(|scope| {
            let reader = scope.spawn(move || {
                for _ in 0..20 {
                    program.run()?;
                    assert_eq!(program.read(counter).wait()?, [40_000]);
                    assert_eq!(block_on(next(&mut program, counter))?, [40_000]);
                }
                Result::<()>::Ok(())
            });
            while !reader.is_finished() {
                raw.poll(wgpu_30::wgpu::PollType::Poll).unwrap();
                thread::yield_now();
            }
            reader.join().unwrap()
        })?;
    }
    Ok(())
}

#[test]
fn a_read_resolves_on_another_thread_after_all_else_is_dropped() -> Result<()> {
    let (graph, total) = four_kernels()?;
    let mut program = device().compile(&graph, total)?;
    program.run()?;
    let read = program.read(total);
    drop((program, graph));
    assert_eq!(thread::spawn(|| block_on(read)).join().unwrap()?, [24]);
    Ok(())
}

#[test]
fn a_corrupt_or_foreign_disk_cache_is_ignored_and_replaced() -> Result<()> {
    let (parent, (graph, total)) = (tempfile::tempdir().unwrap(), four_kernels()?);
    let folder = parent.path().join("new caché");
    let session = || {
        let device = device();
        device.use_disk_cache(&folder);
        assert_eq!(block_on(evaluate(&device, &graph, total))?, [24]);
        device.save_disk_cache()
    };
    session()?;
    let files = fs::read_dir(&folder).into_iter().flatten();
    let files = Vec::from_iter(files.map(|entry| entry.unwrap().path()));
    let has_cache = device().info().backend == Backend::Vulkan;
    assert_eq!(files.len(), usize::from(has_cache));
    for file in files {
        let good = fs::read(&file).unwrap();
        let foreign = good
            .iter()
            .enumerate()
            .map(|(at, &byte)| if at < 12 { byte } else { !byte });
        for bad in [
            Vec::new(),
            b"not a cache".to_vec(),
            good[..good.len() - 1].to_vec(),
            foreign.collect(),
        ] {
            fs::write(&file, &bad).unwrap();
            session()?;
            assert_ne!(fs::read(&file).unwrap(), bad);
        }
    }
    Ok(())
}
