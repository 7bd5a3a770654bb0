//! One device under strain: from many threads, destroyed in mid-run, and out of memory.

use std::{sync::Barrier, thread};

use kernelgraph_tests::support::{assert_error, graph, next};
use kernelgraph_wgpu::{Buffer, Device, ErrorKind, Executable, Op, Result, wgpu_30};
use pollster::block_on;

use crate::device;

/// Adds `times` to a counter at each run, in a loop that is long enough for the host to watch.
fn counter(device: &Device, times: u32) -> Result<(Executable, Buffer<u32>)> {
    let (mut graph, ops) = graph();
    let (x, left) = (
        graph.buffer_from("x", &[0u32]),
        graph.buffer::<u32>("left", 1),
    );
    graph.add(ops.fill(left, times))?;
    graph.add(Op::repeat_while(
        left,
        times + times % 2 * 100,
        [ops.count_down(left), ops.increase(x, 1)],
    ))?;
    Ok((device.compile(&graph, x)?, x))
}

/// Error scopes are per thread, so one thread's refusals must not show in another's results.
#[test]
fn many_threads_compile_run_fail_and_drop_on_one_device() -> Result<()> {
    const THREADS: u32 = 12;
    let (device, start) = (device(), Barrier::new(THREADS as usize));
    let work = |times: u32| {
        start.wait();
        for round in 0..3 {
            let (mut program, x) = counter(&device, times)?;
            program.write(x, &[round])?;
            assert_eq!(block_on(next(&mut program, x))?, [round + times]);
            let (raw, nonsense) = (wgpu_30::raw(&device).1, Default::default());
            let scope = raw.push_error_scope(wgpu_30::wgpu::ErrorFilter::Validation);
            _ = raw.create_sampler(&wgpu_30::wgpu::SamplerDescriptor {
                lod_min_clamp: -1.0,
                ..nonsense
            });
            program.run()?;
            assert_eq!(program.read(x).wait()?, [round + 2 * times]);
            assert!(block_on(scope.pop()).is_some());
            program.run()?;
        }
        Result::<()>::Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (1..=THREADS)
            .map(|times| scope.spawn(move || work(times)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn threads_open_use_and_close_devices_of_their_own() {
    let work = || {
        for _ in 0..3 {
            let (mut program, x) = counter(&device(), 3).unwrap();
            assert_eq!(block_on(next(&mut program, x)).unwrap(), [3]);
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
}

#[test]
fn a_device_destroyed_in_mid_run_ends_every_thread_s_work_with_an_error() {
    let (device, running) = (device(), Barrier::new(5));
    let work = |times: u32| -> Result<()> {
        let (mut program, x) = counter(&device, times).unwrap();
        running.wait();
        for run in 1.. {
            program.run()?;
            let read = program.read(x);
            let value = if times > 2 {
                block_on(read)
            } else {
                read.wait()
            };
            assert_eq!(value?, [run * times], "a result that arrives is right");
        }
        Ok(())
    };
    thread::scope(|scope| {
        for times in 1..=4 {
            scope.spawn(move || assert_error(work(times), ErrorKind::Device, &["lost"]));
        }
        running.wait();
        thread::sleep(std::time::Duration::from_millis(100));
        wgpu_30::raw(&device).1.destroy();
    });
    assert_error(counter(&device, 1), ErrorKind::Device, &["lost"]);
}

/// wgpu tells of the loss only in a later poll, so each call here is the first to meet it.
#[test]
fn whichever_call_meets_a_destroyed_device_reports_the_loss() -> Result<()> {
    type Call = fn(&Device, &mut Executable, Buffer<u32>) -> Result<()>;
    let calls: [Call; 7] = [
        |device, _, _| counter(device, 2).map(drop),
        |device, _, _| {
            device
                .compile(&kernelgraph_wgpu::Graph::new(), ())
                .map(drop)
        },
        |_, program, _| program.run()?.wait(),
        |_, program, _| block_on(program.profile()).map(drop),
        |_, program, x| program.read(x).wait().map(drop),
        |_, program, x| {
            program
                .write(x, &[1])
                .and_then(|()| program.finish().wait())
        },
        |_, program, _| program.save_state().wait().map(drop),
    ];
    for call in calls {
        let device = device();
        let (mut program, x) = counter(&device, 2)?;
        wgpu_30::raw(&device).1.destroy();
        assert_error(call(&device, &mut program, x), ErrorKind::Device, &["lost"]);
    }
    Ok(())
}

/// A device to exhaust. Hardware gets a fiftieth of its memory as a budget, as other tests and programs need the rest.
#[cfg(target_os = "linux")]
pub fn exhaustible_device() -> Device {
    use wgpu_30::wgpu;

    let chosen = device();
    if chosen.info().kind == kernelgraph_wgpu::DeviceKind::Software {
        return chosen;
    }
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.memory_budget_thresholds.for_resource_creation = Some(2);
    descriptor.flags = wgpu::InstanceFlags::empty();
    let adapters =
        block_on(wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::VULKAN));
    let adapter = adapters
        .iter()
        .find(|adapter| adapter.get_info().name == chosen.info().name);
    let adapter = adapter.expect("only Vulkan has a budget");
    let (device, queue) =
        block_on(adapter.request_device(&wgpu_30::device_descriptor(adapter))).unwrap();
    wgpu_30::adopt(adapter, &device, &queue)
}

/// A software device takes the host's memory, so there this caps the process, and says that it did.
#[cfg(target_os = "linux")]
pub fn cap_memory_of(device: &Device) -> bool {
    let software = device.info().kind == kernelgraph_wgpu::DeviceKind::Software;
    if software {
        let cap = format!(
            "--as={}",
            crate::process::status("VmSize").unwrap() + (1 << 30)
        );
        let mut limit = std::process::Command::new("prlimit");
        limit.args([&cap, "--pid", &std::process::id().to_string()]);
        assert!(limit.status().unwrap().success());
    }
    software
}

#[test]
#[cfg(target_os = "linux")]
fn exhausted_memory_is_an_error_and_the_device_works_on() -> Result<()> {
    crate::process::alone(|| {
        let device = exhaustible_device();
        let (mut earlier, x) = counter(&device, 2)?;
        assert_eq!(block_on(next(&mut earlier, x))?, [2]);
        cap_memory_of(&device);
        let (mut graph, _) = graph();
        let terabyte: Vec<_> = (0..8192)
            .map(|_| graph.buffer::<u8>("part", 128 << 20))
            .collect();
        for _ in 0..2 {
            assert_error(
                device.compile(&graph, &terabyte),
                ErrorKind::Device,
                &["out of memory"],
            );
        }
        assert_eq!(block_on(next(&mut earlier, x))?, [4]);
        let mut program = device.compile(&graph, terabyte[0])?;
        program.run()?;
        assert_eq!(program.read(terabyte[0].range(..4)).wait()?, [0; 4]);
        Ok(())
    })
}
