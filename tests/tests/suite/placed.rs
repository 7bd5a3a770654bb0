//! Placed graphs on two adapters, on an application's device, and on a device that fails.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    thread,
};

use kernelgraph_tests::{
    check_random_placements,
    support::{assert_error, graph, next},
};
use kernelgraph_wgpu::{
    Adapter, Buffer, Compiler, Device, ErrorKind, Lifetime, Op, Optimize, Result, Site, State,
    wgpu_30::{self, Export, wgpu::BufferUsages},
};
use pollster::block_on;

use crate::{device, interop::Host, pool::until, watched};

/// The usual device and one of another adapter, such as Mesa's Vulkan and GL.
fn two_devices() -> Result<[Device; 2]> {
    let (first, adapters) = (device(), Adapter::all());
    let other = (adapters.iter()).find(|adapter| adapter.info().index != first.info().index);
    let second = watched(other.expect("this test needs two adapters").open()?);
    println!("on {} and {}", first.info().name, second.info().name);
    Ok([first, second])
}

fn double_on_host(buffer: Buffer<u32>) -> Op {
    Op::host((), buffer, |(), words, _| {
        words.iter_mut().for_each(|word| *word *= 2);
        Ok(())
    })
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
fn an_import_is_read_anew_in_each_run_and_gets_its_result() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let [x, y] = ["x", "y"].map(|name| graph.buffer_with::<u32>(name, 2, Lifetime::Imported));
    graph.add(ops.scale(x, 10, y).device(1))?;
    graph.add(double_on_host(y))?;
    let mut program = Compiler::new(&[host.ours.clone(), device()]).compile(&graph, y)?;
    assert_error(program.run()?.wait(), ErrorKind::Usage, &["import"]);
    let [from, to, other] = [[1, 2], [0, 0], [0, 0]].map(|words| host.shared_buffer(&words));
    wgpu_30::import_buffer(&mut program, x, &from)?;
    wgpu_30::import_buffer(&mut program, y, &to)?;
    program.run()?.wait()?;
    assert_eq!(host.read(&to), [20, 40]);

    host.queue.write_buffer(&from, 0, bytemuck::bytes_of(&5u32));
    program.run()?;
    wgpu_30::import_buffer(&mut program, x, &to)?;
    wgpu_30::import_buffer(&mut program, y, &other)?;
    program.run()?.wait()?;
    assert_eq!(
        [host.read(&to), host.read(&other)],
        [[100, 40], [2000, 800]]
    );

    host.queue
        .write_buffer(&other, 0, bytemuck::bytes_of(&9u32));
    assert_eq!(program.read(y).wait()?, [9, 800]);
    wgpu_30::import_buffer(&mut program, y, &to)?;
    assert_error(program.run()?.wait(), ErrorKind::Binding, &["`x`", "`y`"]);
    Ok(())
}

#[test]
fn an_export_shows_what_the_host_wrote() -> Result<()> {
    let (host, (mut graph, ops)) = (Host::new(), graph());
    let (kept, spare) = (
        graph.buffer_from("kept", &[1u32, 2]),
        graph.buffer_from("spare", &[7u32, 7]),
    );
    let (scratch, empty) = (
        graph.buffer::<u32>("scratch", 3),
        graph.buffer::<u32>("empty", 0),
    );
    graph.add(double_on_host(kept))?;
    graph.add(ops.scale(kept, 10, scratch.range(..2)))?;
    graph.add(double_on_host(scratch).name("last"))?;
    let untouched = graph.buffer::<u32>("untouched", 1);
    let exports = [kept, scratch, untouched, empty];
    let export =
        |compiler: Compiler<'static>, buffer| compiler.export_buffer(buffer, BufferUsages::VERTEX);
    let mut program = exports
        .into_iter()
        .fold(host.ours.compiler(), export)
        .compile(&graph, ())?;
    let [kept_object, scratch_object, untouched, _] =
        exports.map(|buffer| wgpu_30::exported_buffer(&program, buffer).unwrap());
    assert!(scratch_object.usage().contains(BufferUsages::VERTEX));
    host.queue
        .write_buffer(&untouched, 0, bytemuck::bytes_of(&9u32));
    program.run()?.wait()?;
    assert_eq!(host.read(&kept_object), [2, 4]);
    assert_eq!(host.read(&scratch_object), [40, 80, 0]);
    assert_eq!(host.read(&untouched), [0]);

    host.queue
        .write_buffer(&kept_object, 0, bytemuck::bytes_of(&50u32));
    assert_eq!(block_on(next(&mut program, kept))?, [100, 8]);
    program.swap(kept, spare)?;
    program.run()?.wait()?;
    assert_eq!(host.read(&kept_object), [14, 14]);
    let nowhere = export(Compiler::new(&[]), kept).compile(&graph, ());
    assert_error(nowhere, ErrorKind::NoDevice, &["`kept`", "exported"]);
    Ok(())
}

/// Every call must be counted once, whichever thread gets the state first, and none may hang.
#[test]
fn threads_take_turns_with_a_state() -> Result<()> {
    let ((mut graph, ops), devices, state) = (graph(), two_devices()?, State::new());
    let count = graph.buffer_from("count", &[0u32]);
    let on_host = Op::host((), count, |(), count, _| {
        count[0] += 1;
        Ok(())
    });
    graph.add(on_host.phase("0"))?;
    graph.add(ops.increase(count, 1000).phase("1"))?;
    graph.add(ops.increase(count, 1_000_000).device(1).phase("2"))?;
    let compile = |phase: usize| {
        let compiler = Compiler::new(&devices[..phase]).phase(&phase.to_string());
        compiler.state(&state).compile(&graph, count)
    };
    let work = |phase| -> Result<()> {
        for _ in 0..5 {
            let mut program = compile(phase)?;
            for run in 0..20 {
                let pending = program.run()?;
                (run % 3 == phase).then(|| pending.wait()).transpose()?;
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [0, 1, 2].map(|phase| scope.spawn(move || work(phase)));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(compile(0)?.read(count).wait()?, [100_100_100]);
    Ok(())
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

/// 128 MiB, which any device allows in one buffer.
#[cfg(target_os = "linux")]
const WORDS: usize = 32 << 20;

/// Takes device memory until there is no room for [`WORDS`] more, and says whether that is the host's memory too.
#[cfg(target_os = "linux")]
fn exhaust(device: &Device) -> (Box<dyn std::any::Any>, bool) {
    use wgpu_30::wgpu::{BufferDescriptor, ErrorFilter, PollType};

    let (software, (_, raw, queue)) = (crate::strain::cap_memory_of(device), wgpu_30::raw(device));
    // What earlier work has yet to free would make room later.
    queue.submit([]);
    raw.poll(PollType::wait_indefinitely()).unwrap();
    if device.info().backend == kernelgraph_wgpu::Backend::Gl {
        // There wgpu's own calls never fail.
        let (mut graph, _) = graph();
        let hog = graph.buffer_with::<u32>("hog", WORDS, Lifetime::Uninitialized);
        let hogs = std::iter::from_fn(|| device.compile(&graph, hog).ok());
        return (Box::new(Vec::from_iter(hogs)), software);
    }
    let hog = || {
        let scope = raw.push_error_scope(ErrorFilter::OutOfMemory);
        let buffer = raw.create_buffer(&BufferDescriptor {
            label: None,
            size: 4 * WORDS as u64,
            usage: BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        block_on(scope.pop()).is_none().then_some(buffer)
    };
    (Box::new(Vec::from_iter(std::iter::from_fn(hog))), software)
}

#[cfg(target_os = "linux")]
#[track_caller]
fn assert_exhausted<T>(result: Result<T>) {
    assert_error(result, ErrorKind::Device, &["out of memory"]);
}

#[test]
#[cfg(target_os = "linux")]
fn exhausted_memory_fails_every_pending_result() -> Result<()> {
    crate::process::alone(|| {
        let (device, (mut graph, ops)) = (crate::strain::exhaustible_device(), graph());
        let big = graph.buffer_with::<u32>("big", WORDS, Lifetime::Uninitialized);
        let late = graph.buffer_with::<u32>("late", WORDS, Lifetime::Persistent);
        let (small, first) = (
            graph.buffer::<u32>("small", 1),
            graph.buffer::<u32>("first", 1),
        );
        graph.add(ops.fill(small, 3))?;
        graph.add(double_on_host(small))?;
        graph.add(ops.fill(big, 5))?;
        graph.add(Op::host(big, first, |big, first, _| {
            first[0] = big[0];
            Ok(())
        }))?;
        let compiler = || device.compiler().workers(2).in_flight(1);
        let (mut light, mut heavy) = (
            compiler().compile(&graph, small)?,
            compiler().compile(&graph, first)?,
        );
        assert_eq!(block_on(next(&mut light, small))?, [6]);
        assert_eq!(block_on(next(&mut heavy, first))?, [5]);

        let (hogs, software) = exhaust(&device);
        assert_exhausted(compiler().compile(&graph, first));
        // No node uses `late`, so it is allocated only now, after the call has returned.
        light.write(late.range(..1), &[1])?;
        let (before, run, after) = (light.finish(), light.run()?, light.read(small));
        assert_exhausted(before.wait());
        assert_exhausted(run.wait());
        assert_exhausted(after.wait());
        // Hardware downloads into the host's memory, of which there may be enough.
        let runs: Vec<_> = (0..4).map(|_| heavy.run()).collect::<Result<_>>()?;
        let read = heavy.read(first);
        for result in runs
            .into_iter()
            .map(|run| run.wait())
            .chain([read.wait().map(drop)])
        {
            if software || result.is_err() {
                assert_exhausted(result);
            }
        }

        drop(hogs);
        assert_eq!(block_on(next(&mut light, small))?, [6]);
        assert_eq!(block_on(next(&mut heavy, first))?, [5]);
        Ok(())
    })
}

/// Later runs may count on a download, so after a failed one they could see old data.
#[test]
#[cfg(target_os = "linux")]
fn a_persistent_copy_that_was_missed_fails_runs_until_a_restore() -> Result<()> {
    crate::process::alone(|| {
        let (device, (mut graph, ops)) = (crate::strain::exhaustible_device(), graph());
        let kept = graph.buffer_with::<u32>("kept", WORDS, Lifetime::Persistent);
        let first = graph.buffer::<u32>("first", 1);
        graph.add(ops.increase(kept, 1))?;
        graph.add(Op::host(kept, first, |kept, first, _| {
            first[0] = kept[0];
            Ok(())
        }))?;
        let mut program = device.compiler().workers(1).compile(&graph, first)?;
        assert_eq!(block_on(next(&mut program, first))?, [1]);
        let saved = program.save_state().wait()?;
        let (hogs, software) = exhaust(&device);
        let starved = program.run()?.wait();
        drop(hogs);
        if software || starved.is_err() {
            assert_exhausted(starved);
            assert_error(
                program.run()?.wait(),
                ErrorKind::Device,
                &["`kept`", "restore"],
            );
        }
        program.restore_state(&saved)?;
        assert_eq!(block_on(next(&mut program, first))?, [2]);
        Ok(())
    })
}
