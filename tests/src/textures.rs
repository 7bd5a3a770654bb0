//! Textures, mip levels, samplers, and copies that hide row padding.

use bytemuck::pod_collect_to_vec;
use kernelgraph_wgpu::{
    AddressMode, Device, ErrorKind, Executable, Format, Graph, Lifetime, Module, Op, Region,
    Result, Sampler, TextureShape,
};

use crate::support::{assert_error, evaluate, next};

fn graph() -> Result<(Graph, Module)> {
    let mut graph = Graph::new();
    let module = graph.module(include_str!("textures.wgsl"))?;
    Ok((graph, module))
}

async fn words(program: &mut Executable, texels: impl Into<Region>) -> Result<Vec<u32>> {
    Ok(pod_collect_to_vec(&program.read(texels.into()).await?))
}

pub(crate) async fn a_kernel_reads_one_mip_level_and_writes_the_next(
    device: &Device,
) -> Result<()> {
    let (mut graph, module) = graph()?;
    let shape = TextureShape::d2(4, 4, Format::R32Uint).mips(3);
    let pyramid = graph.texture_from("pyramid", shape, &Vec::from_iter(0..16u32));
    for level in 0..2 {
        let launch = module.kernel("halve")?.threads([2 >> level; 2]);
        graph.add(
            launch
                .bind("flat", pyramid.mip(level))
                .bind("flat_out", pyramid.mip(level + 1)),
        )?;
    }
    let mut program = device.compile(&graph, pyramid)?;
    program.run()?;
    assert_eq!(
        words(&mut program, pyramid.mips(1..)).await?,
        [10, 18, 42, 50, 120]
    );
    program.write(pyramid.mip(0), bytemuck::cast_slice(&[1u32; 16]))?;
    program.run()?;
    assert_eq!(words(&mut program, pyramid.mip(2)).await?, [16]);
    Ok(())
}

pub(crate) async fn arrays_and_volumes_keep_their_axes(device: &Device) -> Result<()> {
    // Some back ends guess at a texture's kind from one layer, or from six square ones.
    for [width, height, depth] in [[3, 2, 4], [3, 2, 1], [2, 2, 6]] {
        let (mut graph, module) = graph()?;
        let texels = Vec::from_iter(0..width * height * depth);
        let layered = TextureShape::d2_array(width, height, depth, Format::R32Uint);
        let (first, last) = (
            graph.texture_from("first", layered, &texels),
            graph.texture("last", layered),
        );
        let volume = graph.texture(
            "volume",
            TextureShape::d3(width, height, depth, Format::R32Uint),
        );
        let launch = |name| module.kernel(name).unwrap().threads([width, height, depth]);
        graph.add(
            launch("layers_to_volume")
                .bind("layers", first)
                .bind("volume_out", volume),
        )?;
        graph.add(
            launch("volume_to_layers")
                .bind("volume", volume)
                .bind("layers_out", last),
        )?;
        let mut program = device.compile(&graph, last)?;
        program.run()?;
        let expected = texels
            .iter()
            .map(|i| i + 100 * (i / (width * height)) + 1000 * (i / width % height));
        assert_eq!(
            words(&mut program, last).await?,
            Vec::from_iter(expected),
            "{layered:?}"
        );
    }
    Ok(())
}

pub(crate) async fn samplers_filter_and_wrap(device: &Device) -> Result<()> {
    let points = [
        [0.375, 0.5, 0.0],
        [1.25, 0.5, 0.0],
        [1.75, 0.5, 0.0],
        [0.5, 0.5, 1.0],
    ];
    for (sampler, expected) in [
        (Sampler::nearest(), [0.0, 1.0, 1.0, 0.2]),
        (Sampler::linear(), [0.25, 1.0, 1.0, 0.2]),
        (
            Sampler::nearest().address(AddressMode::Repeat),
            [0.0, 0.0, 1.0, 0.2],
        ),
        (
            Sampler::nearest().address(AddressMode::Mirror),
            [0.0, 1.0, 0.0, 0.2],
        ),
    ] {
        let (mut graph, module) = graph()?;
        let shape = TextureShape::d2(2, 1, Format::R8Unorm).mips(2);
        let picture = graph.texture_from("picture", shape, &[0u8, 255]);
        let samples = graph.buffer::<f32>("samples", 4);
        let launch = module.kernel("sample")?.threads(4).bind("points", points);
        graph.add(
            launch
                .bind("picture", picture)
                .bind("taps", sampler)
                .bind("samples", samples),
        )?;
        let mut program = device.compile(&graph, samples)?;
        program.write(picture.mip(1), &[51])?;
        let got = next(&mut program, samples).await?;
        let close = got
            .iter()
            .zip(expected)
            .all(|(got, expected)| (got - expected).abs() < 0.01);
        assert!(close, "{sampler:?}: {got:?}, not {expected:?}");
    }
    Ok(())
}

pub(crate) async fn a_float_texture_loads_without_filtering(device: &Device) -> Result<()> {
    let (mut graph, module) = graph()?;
    let shape = TextureShape::d2(2, 1, Format::R32Float);
    let picture = graph.texture_from("picture", shape, &[1.5f32, -2.0]);
    let samples = graph.buffer::<f32>("samples", 2);
    graph.add(
        module
            .kernel("load")?
            .threads(2)
            .bind("picture", picture)
            .bind("samples", samples),
    )?;
    assert_eq!(evaluate(device, &graph, samples).await?, [1.5, -2.0]);
    Ok(())
}

pub(crate) async fn a_scratch_texture_starts_each_run_as_zeros(device: &Device) -> Result<()> {
    let (mut graph, module) = graph()?;
    let shape = TextureShape::d2(6, 2, Format::R32Uint).mips(2);
    let scratch = graph.texture("scratch", shape);
    let lasting = graph.texture_with("lasting", shape, Lifetime::Persistent);
    for texture in [scratch, lasting] {
        graph.add(
            module
                .kernel("bump")?
                .threads(2)
                .bind("canvas", texture.mip(1)),
        )?;
    }
    let mut program = device.compile(&graph, (scratch, lasting))?;
    for run in 1..=3 {
        program.run()?;
        assert_eq!(words(&mut program, scratch.mip(0)).await?, [0; 12]);
        assert_eq!(words(&mut program, scratch.mip(1)).await?, [1, 1, 0]);
        assert_eq!(words(&mut program, lasting.mip(1)).await?, [run, run, 0]);
    }
    Ok(())
}

fn awkward_shapes() -> [(TextureShape, usize); 8] {
    [
        (TextureShape::d2(1, 1, Format::R8Uint), 1),
        (TextureShape::d2(17, 2, Format::Rgba32Uint), 17 * 2 * 16),
        (TextureShape::d2(257, 2, Format::Rg8Unorm), 257 * 2 * 2),
        (TextureShape::d2(64, 3, Format::Rgba8Unorm), 64 * 3 * 4),
        (
            TextureShape::d2(128, 2, Format::Rgba8UnormSrgb).mips(2),
            (256 + 64) * 4,
        ),
        (TextureShape::d2(5, 3, Format::R8Unorm).mips(3), 15 + 2 + 1),
        (
            TextureShape::d2_array(3, 3, 2, Format::Rgba16Uint).mips(2),
            (18 + 2) * 8,
        ),
        (TextureShape::d3(5, 2, 4, Format::R8Uint).mips(2), 40 + 4),
    ]
}

/// buffer → texture → texture → buffer, at the top level and under a condition, on and off.
pub(crate) async fn copies_hide_row_padding(device: &Device) -> Result<()> {
    for ((shape, len), gated) in awkward_shapes()
        .into_iter()
        .flat_map(|shape| [(shape, false), (shape, true)])
    {
        let mut graph = Graph::new();
        let bytes = Vec::from_iter((0..len).map(|index| (index % 251 + 1) as u8));
        let (x, y) = (
            graph.buffer_from("x", &bytes),
            graph.buffer::<u8>("y", 4 + len),
        );
        let first = graph.texture("first", shape);
        let second = graph.texture_with("second", shape, Lifetime::Persistent);
        let on = graph.buffer_from("on", &[1u32]);
        let copies = [
            Op::copy(x, first),
            Op::copy(first, second),
            Op::copy(second, y.range(4..)),
        ];
        graph.add(if gated {
            Op::when(on, copies)
        } else {
            Op::repeat(1, copies)
        })?;
        let mut program = device.compile(&graph, (y, first, second))?;
        assert_eq!(
            next(&mut program, y).await?[4..],
            bytes,
            "{shape:?}, gated: {gated}"
        );
        assert_eq!(
            program.read(first).await?,
            bytes,
            "{shape:?}, gated: {gated}"
        );
        if gated {
            program.write(on, &[0])?;
            assert_eq!(next(&mut program, y).await?, vec![0; 4 + len], "{shape:?}");
            assert_eq!(program.read(first).await?, vec![0; len], "{shape:?}");
            assert_eq!(program.read(second).await?, bytes, "{shape:?}");
        }
    }
    Ok(())
}

pub(crate) async fn a_conditional_clear_touches_only_its_level(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let shape = TextureShape::d2(3, 2, Format::R8Uint).mips(2);
    let image = graph.texture_with("image", shape, Lifetime::Persistent);
    let on = graph.buffer_from("on", &[0u32]);
    graph.add(Op::when(on, [Op::clear(image.mip(0))]))?;
    let mut program = device.compile(&graph, image)?;
    program.write(image, &[9; 7])?;
    for (flag, expected) in [(0, [9; 7]), (1, [0, 0, 0, 0, 0, 0, 9])] {
        program.write(on, &[flag])?;
        program.run()?;
        assert_eq!(program.read(image).await?, expected);
    }
    Ok(())
}

pub(crate) async fn integer_texels_are_gathered_with_a_nearest_sampler(
    device: &Device,
) -> Result<()> {
    let (mut graph, module) = graph()?;
    let flat = graph.texture_from(
        "flat",
        TextureShape::d2(2, 2, Format::R32Uint),
        &[1u32, 2, 3, 4],
    );
    let samples = graph.buffer::<f32>("samples", 4);
    let launch = module
        .kernel("gather")?
        .threads(1)
        .bind("flat", flat)
        .bind("samples", samples);
    let blending = graph.add(launch.clone().bind("taps", Sampler::linear()));
    assert_error(blending, ErrorKind::Binding, &["`taps`", "nearest"]);
    graph.add(launch.bind("taps", Sampler::nearest()))?;
    assert_eq!(
        evaluate(device, &graph, samples).await?,
        [3.0, 4.0, 2.0, 1.0]
    );
    Ok(())
}

/// The bytes stay as they are, and a load decodes them.
pub(crate) async fn a_copy_reaches_an_srgb_texture(device: &Device) -> Result<()> {
    let (mut graph, module) = graph()?;
    let (shape, texel) = (
        |format| TextureShape::d2(1, 1, format),
        [188u8, 10, 200, 50],
    );
    let plain = graph.texture_from("plain", shape(Format::Rgba8Unorm), &texel);
    let picture = graph.texture("picture", shape(Format::Rgba8UnormSrgb));
    let back = graph.texture("back", shape(Format::Rgba8Unorm));
    let samples = graph.buffer::<f32>("samples", 1);
    graph.add(Op::copy(plain, picture))?;
    graph.add(Op::copy(picture, back))?;
    graph.add(
        module
            .kernel("load")?
            .threads(1)
            .bind("picture", picture)
            .bind("samples", samples),
    )?;
    let mut program = device.compile(&graph, (samples, picture, back))?;
    assert!((next(&mut program, samples).await?[0] - 0.503).abs() < 0.005);
    assert_eq!(program.read(picture).await?, texel);
    assert_eq!(program.read(back).await?, texel);
    Ok(())
}

/// `bytes` takes over the memory of a buffer that was all ones, and a kernel reads its whole word.
pub(crate) async fn texels_leave_a_buffer_s_padding_as_zeros(device: &Device) -> Result<()> {
    let (mut graph, ops) = crate::support::graph();
    let image = graph.texture_from(
        "image",
        TextureShape::d2(3, 1, Format::R8Uint),
        &[1u8, 2, 3],
    );
    let mut ones = graph.buffer_from("ones", &[u32::MAX]);
    let mut last = None;
    for name in ["first", "second", "third"] {
        let copy = graph.buffer::<u32>(name, 1);
        last = Some(graph.add(Op::copy(ones, copy))?);
        ones = copy;
    }
    let (bytes, y) = (graph.buffer::<u8>("bytes", 3), graph.buffer::<u32>("y", 1));
    graph.add(Op::copy(image, bytes).after(last.unwrap()))?;
    graph.add(ops.sum(bytes, y))?;
    let mut program = device.compile(&graph, (y, ones))?;
    for _ in 0..2 {
        assert_eq!(next(&mut program, y).await?, [0x03_02_01]);
    }
    Ok(())
}
