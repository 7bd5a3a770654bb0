//! The success path allocates nothing that it need not.

use std::hint::black_box;

use kernelgraph_tests::support::{OPS, graph};
use kernelgraph_wgpu::{Optimize, Result, wgpu_30::wgpu};

use crate::{device, interop::Host, process};

/// The allocations that all threads make during `work`.
fn allocations<T>(work: impl FnOnce() -> T) -> u64 {
    let before = process::allocations();
    black_box(work());
    process::allocations() - before
}

/// Runs are encoded on worker threads, so the count is of the whole process, and no other test may share it.
#[test]
fn counted_in_a_process_of_their_own() -> Result<()> {
    process::alone(|| {
        a_repeated_query_allocates_nothing();
        replay_allocates_nothing_per_node_beyond_wgpu_s_own()
    })
}

fn a_repeated_query_allocates_nothing() {
    let (device, (graph, ops)) = (device(), graph());
    let kernel = ops.kernel("sum");
    assert!(allocations(|| device.kernel_info(&graph, kernel).unwrap()) > 0);
    assert_eq!(
        allocations(|| device.kernel_info(&graph, kernel).unwrap()),
        0
    );
    assert_eq!(
        allocations(|| device.kernel_info(&graph, "sum").unwrap()),
        0
    );
}

/// So many that the few runs encoded ahead hardly count.
const RUNS: u64 = 40;

fn ours(host: &Host, nodes: u64) -> Result<u64> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[1u32]);
    for _ in 0..nodes {
        graph.add(ops.count_down(x))?;
    }
    let mut program = host
        .ours
        .compiler()
        .optimize(Optimize::Off)
        .compile(&graph, x)?;
    // Waits as the baseline does. On a host's device `wait` polls between sleeps, and each poll allocates.
    let mut replay = || {
        for _ in 0..RUNS {
            program.run().unwrap();
            host.device
                .poll(wgpu::PollType::wait_indefinitely())
                .unwrap();
        }
    };
    replay();
    Ok(allocations(replay))
}

fn by_hand(Host { device, queue, .. }: &Host, x: &wgpu::Buffer, nodes: u64) -> u64 {
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(OPS.into()),
        }),
        entry_point: Some("count_down"),
        compilation_options: Default::default(),
        cache: None,
    });
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry {
            binding: 1,
            resource: x.as_entire_binding(),
        }],
    });
    let run = |_| {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        (0..nodes).for_each(|_| pass.dispatch_workgroups(1, 1, 1));
        drop(pass);
        queue.submit([encoder.finish()]);
        device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    };
    (0..RUNS).for_each(run);
    allocations(|| (0..RUNS).for_each(run))
}

fn replay_allocates_nothing_per_node_beyond_wgpu_s_own() -> Result<()> {
    const FEW: u64 = 50;
    const MANY: u64 = 250;
    let host = Host::new();
    let x = host.buffer(&[1], wgpu::BufferUsages::STORAGE);
    let ours = ours(&host, MANY)?.saturating_sub(ours(&host, FEW)?);
    let theirs = by_hand(&host, &x, MANY) - by_hand(&host, &x, FEW);
    let slack = theirs / 10 + RUNS * (MANY - FEW) / 10;
    assert!(
        ours < theirs + slack,
        "{ours} more allocations, and wgpu's own are {theirs}"
    );
    Ok(())
}
