//! Memory stays flat over many runs and compiles. The long ones are for a release build.

use std::{mem, ops::Range, sync::Arc};

use kernelgraph_tests::support::graph;
use kernelgraph_wgpu::{Buffer, Device, Format, Graph, Op, Result, TextureShape, fields, wgpu_30};

use crate::{
    device,
    pool::until,
    process::{self, alone},
};

/// Bytes in use. Only some backends and systems tell the last two.
#[derive(Clone, Copy, Debug)]
struct Memory {
    heap: u64,
    device: Option<u64>,
    /// With the driver's own.
    resident: Option<u64>,
}

impl Memory {
    fn of(device: &Device) -> Self {
        let (_, raw, queue) = wgpu_30::raw(device);
        queue.submit([]);
        raw.poll(wgpu_30::wgpu::PollType::wait_indefinitely())
            .unwrap();
        Self {
            heap: process::heap_bytes(),
            device: raw
                .generate_allocator_report()
                .map(|report| report.total_allocated_bytes),
            resident: process::status("VmRSS"),
        }
    }

    fn least(self, other: Self) -> Self {
        Self {
            heap: self.heap.min(other.heap),
            device: self.device.min(other.device),
            resident: self.resident.min(other.resident),
        }
    }
}

/// The growth that is no leak of ours.
struct Slack {
    heap: u64,
    /// Beyond an eighth, which the allocator may take.
    resident: u64,
}

impl Slack {
    fn heap(heap: u64) -> Self {
        Self { heap, resident: 0 }
    }

    fn allows(&self, early: Memory, late: Memory) -> bool {
        let resident = |bytes: u64| bytes + bytes / 8 + self.resident;
        late.heap <= early.heap + self.heap
            && late.device <= early.device.map(|bytes| bytes + 4096)
            && late.resident <= early.resident.map(resident)
    }
}

/// Does `steps`, and checks that nothing grew during the second half.
///
/// A pool of threads or buffers grows whenever more work overlaps than ever before, which a busy machine can put off
/// until late. So after any growth the steps are doubled, at most twice. A leak grows more with each doubling.
fn stays_flat(
    device: &Device,
    steps: u32,
    slack: Slack,
    mut work: impl FnMut(Range<u32>) -> Result<()>,
) -> Result<()> {
    let mut done = 0;
    let mut sample = |end| work(mem::replace(&mut done, end)..end).map(|()| Memory::of(device));
    // Some memory comes and goes, so the lesser of two samples counts.
    let mut measure = |end| -> Result<Memory> {
        let memory = sample(end - steps / 10)?.least(sample(end)?);
        println!("after {end} steps: {memory:?}");
        Ok(memory)
    };
    let mut early = measure(steps / 2)?;
    for end in [steps, 2 * steps, 4 * steps] {
        let late = measure(end)?;
        if slack.allows(early, late) {
            return Ok(());
        }
        early = late;
    }
    panic!("memory grew each time that the steps doubled");
}

fn increase_on_host(buffer: Buffer<u32>, amount: Arc<u32>) -> Op {
    Op::host((), buffer, move |(), words, _| {
        words[0] += *amount;
        Ok(())
    })
}

/// Every kind of call between runs, most of them not waited for.
fn replays(runs: u32, placed: bool) -> Result<()> {
    let (device, (mut graph, ops)) = (device(), graph());
    let [total, x, spare] = ["total", "x", "spare"].map(|name| graph.buffer_from(name, &[0u32]));
    let (y, step) = (graph.buffer::<u32>("y", 1), graph.parameter("step", 1));
    graph.add(ops.scale(x, step, y))?;
    graph.add(if placed {
        increase_on_host(total, Arc::new(1))
    } else {
        ops.increase(total, 1)
    })?;
    let mut program = device.compile(&graph, (y, total))?;
    stays_flat(&device, runs, Slack::heap(64 << 10), |runs| {
        for run in runs {
            if run % 10 == 9 {
                program.write(spare, &[run])?;
                program.swap(x, spare)?;
                program.set(step, run % 7)?;
            }
            program.run()?;
            if run % 100 == 99 {
                drop(program.read(total));
                assert_eq!(pollster::block_on(program.read(y))?, [run * (run % 7)]);
                assert_eq!(program.read(total).wait()?, [run + 1]);
            }
        }
        Ok(())
    })
}

/// A new graph each time, with a loop and a texture, and every other time a host task.
fn compiles(cycles: u32) -> Result<()> {
    let (device, one) = (device(), Arc::new(1));
    stays_flat(&device, cycles, Slack::heap(16 << 10), |cycles| {
        for cycle in cycles {
            let (mut graph, ops) = graph();
            let x = graph.buffer_from("x", &[cycle; 1024]);
            let [y, left] = ["y", "left"].map(|name| graph.buffer::<u32>(name, 1024));
            let image = graph.texture("image", TextureShape::d2(32, 32, Format::R32Uint));
            graph.add(Op::copy(x, image))?;
            graph.add(Op::copy(image, y))?;
            graph.add(ops.fill(left, 2))?;
            graph.add(Op::repeat_while(
                left,
                100,
                [ops.count_down(left), ops.increase(y, 1)],
            ))?;
            if cycle % 2 == 1 {
                graph.add(increase_on_host(y, one.clone()))?;
            }
            let mut program = device.compile(&graph, y)?;
            program.run()?;
            let read = program.read(y);
            program.run()?;
            drop(program);
            assert_eq!(read.wait()?[0], cycle + 2 + cycle % 2);
        }
        // An executable with a host task is freed in the background, and would count until then.
        until(|| Arc::strong_count(&one) == 1).unwrap();
        Ok(())
    })
}

#[test]
fn memory_is_flat_over_ten_thousand_runs() -> Result<()> {
    alone(|| replays(10_000, false))
}

#[test]
fn memory_is_flat_over_five_thousand_placed_runs() -> Result<()> {
    alone(|| replays(5_000, true))
}

#[test]
fn memory_is_flat_over_two_hundred_compiles() -> Result<()> {
    alone(|| compiles(200))
}

#[test]
#[ignore = "takes minutes"]
fn memory_is_flat_over_a_million_runs() -> Result<()> {
    alone(|| replays(1_000_000, false))
}

#[test]
#[ignore = "takes minutes"]
fn memory_is_flat_over_ten_thousand_compiles() -> Result<()> {
    alone(|| compiles(10_000))
}

/// As in an editor, or a program that generates its kernels.
#[test]
#[ignore = "takes minutes"]
fn memory_is_flat_over_four_thousand_different_kernels() -> Result<()> {
    alone(|| {
        let device = device();
        // The cache is swept each time it has grown by an eighth, which is 128 kernels.
        // On Mesa 22's software driver the process grows by about 20 KB a kernel, ever more slowly. So does plain
        // wgpu that keeps and drops its pipelines in the same way.
        let software = device.info().kind == kernelgraph_wgpu::DeviceKind::Software;
        let slack = Slack {
            heap: 4 << 20,
            resident: if software { 64 << 20 } else { 0 },
        };
        stays_flat(&device, 4000, slack, |cycles| {
            for cycle in cycles {
                let mut graph = Graph::new();
                let module = graph.module(&format!(
                    "struct Terms {{ a: u32 }}
                     @group(0) @binding(0) var<uniform> terms: Terms;
                     @group(0) @binding(1) var<storage, read_write> y: u32;
                     @compute @workgroup_size(1) fn main() {{ y = terms.a + {cycle}; }}"
                ))?;
                let (kernel, y) = (module.kernel("main")?, graph.buffer::<u32>("y", 1));
                graph.add(
                    kernel
                        .threads(1)
                        .bind("terms", fields! { a: 1 })
                        .bind("y", y),
                )?;
                let mut program = device.compile(&graph, y)?;
                assert!(device.kernel_info(&graph, kernel)?.compile_time().is_some());
                program.run()?;
                assert_eq!(program.read(y).wait()?, [cycle + 1]);
            }
            Ok(())
        })
    })
}
