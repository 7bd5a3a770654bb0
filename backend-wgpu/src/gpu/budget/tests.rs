//! Whatever device there is, held to the budget of Metal or of a browser.

use std::sync::atomic::Ordering::Relaxed;

use kernelgraph::{Buffer, ErrorKind, Format, Graph, Lifetime, Op, Optimize, Result, TextureShape};

use super::Budget;
use crate::{Device, Executable, gpu::Gpu, wgpu_30};

fn device_with(budget: Budget) -> Result<Device> {
    let best = Device::best()?;
    let adapter = best.gpu.adapter.clone();
    let descriptor = wgpu_30::device_descriptor(&adapter);
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    let mut gpu = Gpu::new(adapter, device, queue, false);
    gpu.budget = budget;
    Ok(Device::new(gpu, best.info().clone()))
}

/// Adds 1 to a counter in each of `turns` passes, which copies keep apart.
fn counter(device: &Device, turns: u32, looped: bool) -> Result<(Executable, Buffer<u32>)> {
    let mut graph = Graph::new();
    let module = graph.module(
        "@group(0) @binding(0) var<storage> a: u32;
         @group(0) @binding(1) var<storage, read_write> o: u32;
         @compute @workgroup_size(1) fn next() { o = a + 1u; }",
    )?;
    let (next, [x, y]) = (
        module.kernel("next")?,
        ["x", "y"].map(|it| graph.buffer_from(it, &[0_u32])),
    );
    let turn = || [next.threads(1).bind("a", x).bind("o", y), Op::copy(y, x)];
    let ops = match looped {
        true => vec![Op::repeat(turns, turn())],
        false => (0..turns).flat_map(|_| turn()).collect(),
    };
    ops.into_iter().try_for_each(|op| graph.add(op).map(drop))?;
    let compiler = device.compiler().optimize(Optimize::Off);
    Ok((compiler.compile(&graph, x)?, x))
}

#[test]
fn no_submission_holds_more_passes_than_metal_allows() -> Result<()> {
    const TURNS: u32 = 1500;
    let device = device_with(Budget::of(wgpu::Backend::Metal))?;
    let passes = || std::mem::take(&mut *device.gpu.budget.seen.lock());
    for looped in [false, true] {
        let (mut program, x) = counter(&device, TURNS, looped)?;
        program.run()?;
        program.run()?;
        let plain = passes();
        assert_eq!(plain.iter().sum::<u32>(), 2 * TURNS);
        assert!(plain.iter().all(|passes| 3 * passes <= 1024), "{plain:?}");

        // Its 6,000 timestamps are more than one query set holds.
        let spans = program.profile().wait()?.spans;
        assert_eq!(spans.len(), 2 * TURNS as usize);
        assert!(spans[0].start < spans[2047].start && spans[2047].start < spans[2999].start);
        assert!(passes().iter().all(|passes| 2 * passes <= 1024));
        assert_eq!(device.gpu.queries.lock().len(), 1);
        assert_eq!(program.read(x).wait()?, [3 * TURNS]);
    }
    Ok(())
}

#[test]
fn runs_are_encoded_ahead_only_within_the_budget() -> Result<()> {
    // Metal has room for two runs of 300 passes with their copies, and a browser for none.
    for (backend, ahead) in [(wgpu::Backend::Metal, 2), (wgpu::Backend::BrowserWebGpu, 0)] {
        let device = device_with(Budget::of(backend))?;
        let budget = &device.gpu.budget;
        let spare = budget.spare.load(Relaxed);
        let programs = (0..4).map(|_| counter(&device, 300, true));
        let mut programs = programs.collect::<Result<Vec<_>>>()?;
        for (program, _) in &mut programs {
            program.run()?;
        }
        assert_eq!((spare - budget.spare.load(Relaxed)) / 900, ahead);
        for (mut program, x) in programs {
            program.run()?;
            assert_eq!(program.read(x).wait()?, [600]);
        }
        assert_eq!(budget.spare.load(Relaxed), spare);
    }
    Ok(())
}

#[test]
fn a_run_that_misses_the_end_of_a_pass_fails() -> Result<()> {
    let device = device_with(Budget::of(wgpu::Backend::Metal))?;
    let (mut program, x) = counter(&device, 3, true)?;
    program.run()?.wait()?;
    program.programs().next().unwrap().engine().kill_next_run();
    let error = program.run().and_then(|run| run.wait()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.to_string().contains("0 of its 3 passes"), "{error}");
    assert!(program.read(x).wait().is_err());
    program.run()?;
    assert_eq!(program.read(x).wait()?, [6]);
    Ok(())
}

#[test]
fn many_reads_at_once_give_what_each_gives_alone() -> Result<()> {
    let mut graph = Graph::new();
    let bytes = |len: usize| Vec::from_iter((0..len).map(|at| (at * 5 + len) as u8));
    let [odd, small] = [1001, 3].map(|len| graph.buffer_from("given", &bytes(len)));
    // These do not fit one readback buffer together.
    let large = [0; 2].map(|_| graph.buffer_with::<u8>("large", 33 << 20, Lifetime::Persistent));
    let shape = TextureShape::d2(5, 3, Format::Rgba8Uint);
    let texture = graph.texture_with("texture", shape, Lifetime::Persistent);
    let mut program = Device::best()?.compile(&graph, ([odd, small], large, texture))?;
    program.write(texture, &bytes(60))?;
    program.write(large[1].range(..4), &[1, 2, 3, 4])?;
    let regions = [
        odd.range(3..998).into(),
        texture.into(),
        large[0].into(),
        large[1].into(),
        small.into(),
    ];
    let read = program.read_all(regions).wait()?;
    assert_eq!(read[0], bytes(1001)[3..998]);
    assert_eq!((&read[1], &read[4]), (&bytes(60), &bytes(3)));
    assert_eq!(
        (read[2].len(), &read[3][..5]),
        (33 << 20, &[1, 2, 3, 4, 0][..])
    );
    Ok(())
}

#[test]
fn large_data_arrives_whole_in_pieces() -> Result<()> {
    let device = device_with(Budget {
        upload_piece: 2048,
        ..Budget::of(wgpu::Backend::Vulkan)
    })?;
    let bytes = |len: u64| Vec::from_iter((0..len).map(|at| (at * 7 + at / 251) as u8));
    let mut graph = Graph::new();
    let buffer = graph.buffer_from("buffer", &bytes(10_003));
    let read = device.compile(&graph, buffer)?.read(buffer);
    assert_eq!(read.wait()?, bytes(10_003));
    assert!(device.gpu.budget.uploads.lock().flush.is_some());
    for shape in [
        TextureShape::d2(70, 21, Format::Rgba8Uint).mips(2),
        TextureShape::d2_array(9, 3, 7, Format::Rgba8Uint),
        TextureShape::d3(9, 19, 3, Format::Rgba8Uint),
    ] {
        let texture = graph.texture_with("texture", shape, Lifetime::Persistent);
        let texels = bytes(shape.bytes(0..shape.mip_levels.into()));
        let mut program = device.compile(&graph, texture)?;
        program.write(texture, &texels)?;
        assert_eq!(program.read(texture).wait()?, texels, "{shape:?}");
    }
    Ok(())
}
