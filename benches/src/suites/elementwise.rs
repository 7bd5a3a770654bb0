//! Sixteen element-wise kernels, beside the bandwidth of a plain copy.

use super::Bench;
use super::versus::Contender::{CudaGraph, HandWritten, Optimized};
use super::versus::{self, Results};
use crate::Result;
use crate::measure::{median, median_of, seconds};
use crate::report::{Goal, Table, Targets, heading, number, whole};
use crate::sides::Timed;
use crate::sides::gpu::Gpu;
use crate::sides::peer::Peer;
use crate::workload::{WORKGROUP, elementwise};

const COPIES_IN_A_BURST: usize = 20;
const BURSTS: usize = 5;

pub fn run(bench: &Bench) -> Result<()> {
    // A software device cannot bind 256 MiB.
    let side = bench.size(if bench.gpu.is_software() { 2048 } else { 8192 }, 1024);
    let workload = elementwise::workload(side);
    heading(&format!(
        "16 element-wise kernels over {} floats",
        whole(workload.words() as f64)
    ));
    let results = Results::measure(bench, &workload, &elementwise::expected(side))?;
    versus::print(std::slice::from_ref(&results));

    let mut copies = wgpu_copies(&bench.gpu, side)?;
    if let Some(cuda) = bench.cuda()? {
        let bursts = Peer::start(&cuda, "copy", &workload)?.samples(COPIES_IN_A_BURST, BURSTS)?;
        copies.push(("cudaMemcpyAsync", median(bursts) / COPIES_IN_A_BURST as f64));
    }
    let ours = results.of(Optimized).expect("kernelgraph always runs");
    let mut table = Table::new(["one read and one write of the data", "GB/s"]);
    let rows = [
        ("kernelgraph, back to back", ours.back_to_back),
        ("kernelgraph, one run", ours.latency),
    ];
    for (name, seconds) in rows.iter().chain(&copies) {
        table.row([
            name.to_string(),
            number(8.0 * workload.words() as f64 / seconds / 1e9),
        ]);
    }
    table.print();

    let mut targets = Targets::default();
    results.latency_target(&mut targets, Optimized, HandWritten, 10.0);
    results.latency_target(&mut targets, Optimized, CudaGraph, 8.0);
    let fastest = copies
        .iter()
        .map(|&(_, seconds)| seconds)
        .fold(f64::INFINITY, f64::min);
    let share = 100.0 * fastest / ours.back_to_back;
    targets.amount(
        "bandwidth of the fastest copy, both back to back",
        share,
        Goal::AtLeast(80.0),
        "%",
    );
    targets.print();
    Ok(())
}

/// The seconds for a copy of `side` × `side` floats, in each way that wgpu has.
fn wgpu_copies(gpu: &Gpu, side: u32) -> Result<Vec<(&'static str, f64)>> {
    let [from, to] = [(); 2].map(|()| gpu.buffer(side as usize * side as usize, None));
    let time = |copy: &dyn Fn(&mut wgpu::CommandEncoder)| {
        median_of(BURSTS, || {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            (0..COPIES_IN_A_BURST).for_each(|_| copy(&mut encoder));
            let commands = encoder.finish();
            let burst = seconds(|| {
                gpu.queue.submit([commands]);
                gpu.wait(gpu.best_waiting())
            });
            Ok(burst? / COPIES_IN_A_BURST as f64)
        })
    };
    let time_kernel = |element, width: u32| {
        let pipeline = gpu.pipeline(&elementwise::source(element, width, "v"), true);
        let bind_group = gpu.bind(&pipeline, [&from, &to]);
        time(&|encoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bind_group, &[]);
            pass.dispatch_workgroups(width / WORKGROUP, side, 1);
        })
    };
    Ok(vec![
        (
            "a copy kernel, a float per thread",
            time_kernel("f32", side)?,
        ),
        (
            "a copy kernel, four floats per thread",
            time_kernel("vec4f", side / 4)?,
        ),
        (
            "copy_buffer_to_buffer",
            time(&|encoder| encoder.copy_buffer_to_buffer(&from, 0, &to, 0, None))?,
        ),
    ])
}
