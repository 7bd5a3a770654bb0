//! Devices with no optional features and low limits, as browsers, phones and Metal have.

use kernelgraph_tests::support::{assert_error, evaluate, graph, next};
use kernelgraph_wgpu::{
    Device, ErrorKind, Format, Graph, Lifetime, Op, Optimize, Result, Sampler, TextureShape,
    wgpu_30::{self, wgpu},
};
use pollster::block_on;

fn device_with(required_limits: wgpu::Limits) -> Device {
    let chosen = crate::device();
    let (adapter, ..) = wgpu_30::raw(&chosen);
    let opened = adapter.request_device(&wgpu::DeviceDescriptor {
        required_limits,
        ..Default::default()
    });
    let (device, queue) = block_on(opened).unwrap();
    wgpu_30::adopt(adapter, &device, &queue)
}

fn small_bindings() -> Device {
    device_with(wgpu::Limits {
        max_storage_buffer_binding_size: 1024,
        ..Default::default()
    })
}

#[test]
fn a_float32_texture_takes_a_nearest_sampler_with_no_feature() -> Result<()> {
    let device = device_with(Default::default());
    let mut graph = Graph::new();
    let module = graph.module(include_str!("../../src/textures.wgsl"))?;
    let shape = |format| TextureShape::d2(2, 1, format);
    let wide = graph.texture_from("wide", shape(Format::R32Float), &[1.5f32, -2.0]);
    let narrow = graph.texture_from("narrow", shape(Format::R8Unorm), &[0u8, 255]);
    let [exact, blended, refused] =
        ["exact", "blended", "refused"].map(|name| graph.buffer::<f32>(name, 1));
    for (picture, sampler, samples) in [
        (wide, Sampler::nearest(), exact),
        (narrow, Sampler::linear(), blended),
        (wide, Sampler::linear(), refused),
    ] {
        let launch = module
            .kernel("sample")?
            .threads(1)
            .bind("points", [[0.625, 0.5, 0.0]]);
        graph.add(
            launch
                .bind("picture", picture)
                .bind("taps", sampler)
                .bind("samples", samples),
        )?;
    }
    for optimize in [Optimize::On, Optimize::Off] {
        let compiler = device.compiler().optimize(optimize);
        let mut program = compiler.compile(&graph, (exact, blended))?;
        assert_eq!(block_on(next(&mut program, exact))?, [-2.0]);
        assert!((program.read(blended).wait()?[0] - 0.75).abs() < 0.01);
        assert_eq!(program.warnings(), [""; 0]);
    }
    let words = ["`taps`", "`wide`", "float32-filterable"];
    assert_error(
        device.compile(&graph, refused),
        ErrorKind::Unsupported,
        &words,
    );
    Ok(())
}

/// Kernel info and wgpu must agree on every kind of storage texture.
#[test]
fn a_storage_texture_is_refused_early_or_works() -> Result<()> {
    for device in [crate::device(), device_with(Default::default())] {
        for format in [
            Format::R8Unorm,
            Format::Bgra8Unorm,
            Format::Rgba8Unorm,
            Format::R32Float,
        ] {
            for access in ["read", "write", "read_write"] {
                let mut graph = Graph::new();
                let module = graph.module(&format!(
                    "@group(0) @binding(0) var image: texture_storage_2d<{format}, {access}>;
                     @group(0) @binding(1) var<storage, read_write> y: u32;
                     @compute @workgroup_size(1) fn main() {{ y = textureDimensions(image).x; }}"
                ))?;
                let image = graph.texture("image", TextureShape::d2(3, 1, format));
                let (y, kernel) = (graph.buffer::<u32>("y", 1), module.kernel("main")?);
                graph.add(kernel.threads(1).bind("image", image).bind("y", y))?;
                let got = block_on(evaluate(&device, &graph, y));
                if device.kernel_info(&graph, kernel)?.is_supported() {
                    assert_eq!(got?, [3]);
                } else {
                    assert_error(got, ErrorKind::Unsupported, &["`image`", format.name()]);
                }
            }
        }
    }
    Ok(())
}

#[test]
fn conditional_clears_and_copies_outgrow_a_binding() -> Result<()> {
    let mut graph = Graph::new();
    let bytes = Vec::from_iter((0..5003).map(|index| (index % 251 + 1) as u8));
    let x = graph.buffer_from("x", &bytes);
    let y = graph.buffer_with::<u8>("y", 5003 + 8, Lifetime::Persistent);
    let on = graph.buffer_from("on", &[0u32]);
    graph.add(Op::when(
        on,
        [Op::copy(x, y.range(8..)), Op::clear(x.range(252..5000))],
    ))?;
    let mut program = small_bindings().compile(&graph, (x, y))?;
    assert_eq!(block_on(next(&mut program, y))?, [0; 5011]);
    assert_eq!(program.read(x).wait()?, bytes);
    program.write(on, &[1])?;
    assert_eq!(
        block_on(next(&mut program, y))?,
        [&[0; 8], &bytes[..]].concat()
    );
    let cleared = [&bytes[..252], &[0; 4748], &bytes[5000..]].concat();
    assert_eq!(program.read(x).wait()?, cleared);
    Ok(())
}

#[test]
fn texture_copies_and_poison_outgrow_a_binding() -> Result<()> {
    let mut graph = Graph::new();
    let bytes = Vec::from_iter((0..61 * 41).map(|index| (index % 251 + 1) as u8));
    let (x, y) = (
        graph.buffer_from("x", &bytes),
        graph.buffer::<u8>("y", bytes.len()),
    );
    let image = graph.texture("image", TextureShape::d2(61, 41, Format::R8Uint));
    let raw = graph.buffer_with::<u32>("raw", 1000, Lifetime::Uninitialized);
    graph.add(Op::copy(x, image))?;
    graph.add(Op::copy(image, y))?;
    graph.add(Op::clear(raw.range(..1)))?;
    let compiler = small_bindings().compiler().checked(true);
    let mut program = compiler.compile(&graph, (y, image, raw))?;
    assert_eq!(block_on(next(&mut program, y))?, bytes);
    assert_eq!(program.read(image).wait()?, bytes);
    assert_eq!(program.read(raw.range(1..)).wait()?, [0x7FC0_DEAD; 999]);
    Ok(())
}

#[test]
fn a_vast_conditional_clear_is_refused_at_once() -> Result<()> {
    let mut graph = Graph::new();
    let (vast, on) = (
        graph.buffer::<u32>("vast", 1 << 58),
        graph.buffer_from("on", &[1u32]),
    );
    graph.add(Op::when(on, [Op::clear(vast)]))?;
    assert_error(
        small_bindings().compile(&graph, vast),
        ErrorKind::Unsupported,
        &["`vast`"],
    );
    Ok(())
}

/// Metal keeps storage and uniform buffers in one table.
#[test]
fn buffers_have_a_joint_limit() -> Result<()> {
    let device = device_with(wgpu::Limits {
        max_buffers_and_acceleration_structures_per_shader_stage: 6,
        ..Default::default()
    });
    let (mut graph, ops) = graph();
    let declare = |(slot, space)| format!("@group(0) @binding({slot}) var<{space}> v{slot}: u32;");
    let spaces = ["storage"; 4].into_iter().chain(["uniform"; 3]);
    graph.module(&format!(
        "{} @compute @workgroup_size(1) fn many() {{ _ = v0 + v1 + v2 + v3 + v4 + v5 + v6; }}",
        String::from_iter(spaces.enumerate().map(declare))
    ))?;
    let reasons = &device.kernel_info(&graph, "many")?.obstacles;
    let expected = "storage and uniform buffers together: needs 7, the device allows 6";
    assert_eq!(
        Vec::from_iter(reasons.iter().map(ToString::to_string)),
        [expected]
    );

    let mut total = graph.buffer_from("first", &[0u32]);
    for term in 1..=12u32 {
        let (term, sum) = (
            graph.buffer_from("term", &[term]),
            graph.buffer::<u32>("sum", 1),
        );
        graph.add(ops.add(total, term, sum))?;
        total = sum;
    }
    let state = kernelgraph_wgpu::State::new();
    let mut program = device.compiler().state(&state).compile(&graph, total)?;
    assert_eq!(block_on(next(&mut program, total))?, [78]);
    assert!(program.stats().dispatches < 12 && program.warnings().is_empty());
    Ok(())
}
