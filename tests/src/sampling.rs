//! Each built-in function that reads a texture gives on a device what it gives on the interpreter.

use kernelgraph_ir::{self as ir, Argument, InterpretOptions};
use kernelgraph_wgpu::{
    AddressMode, Device, Format, Graph, Op, Result, Sampler, Texture, TextureShape,
};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::support::evaluate;

const THREADS: usize = 64;

/// WebGPU does not say how precise a filter is. The usual 8 bits are well within this.
const TOLERANCE: f32 = 0.02;

/// The calls that suit a shape, as expressions of the type `vec4f`.
fn calls(shape: TextureShape) -> Vec<String> {
    let (axes, is_layered) = (shape.dimension.coordinates(), shape.dimension.has_layers());
    let layer = if is_layered { ", i % 3" } else { "" };
    let any_layer = if is_layered { ", i32(i % 5) - 1" } else { "" };
    let offset = format!("vec{axes}i(vec3(2, -3, 1).{})", &"xyz"[..axes.into()]);
    let mut calls = vec![
        format!("textureLoad(t, texel{layer}, level)"),
        format!("textureLoad(t, vec{axes}i(texel){layer}, i32(level))"),
        format!("textureSampleLevel(t, s, at{any_layer}, f32(i % 6) - 1)"),
        format!("textureSampleLevel(t, s, at{layer}, 0, {offset})"),
        // Devices only approximate the level that a gradient implies, so it is past the first or the last.
        format!("textureSampleGrad(t, s, at{layer}, gradient, gradient)"),
        // SwiftShader applies an offset wrongly past the first level.
        format!("textureSampleGrad(t, s, at{layer}, gradient * 1e-4, gradient * 1e-4, {offset})"),
        "vec4f(vec4(textureDimensions(t).xy, textureDimensions(t, level).xy))".into(),
        "vec4f(f32(textureNumLevels(t)))".into(),
    ];
    if axes == 2 {
        calls.push(format!("textureGather(1, t, s, at{any_layer})"));
        calls.push(format!("textureGather(3, t, s, at{layer}, {offset})"));
    }
    calls.push(match (axes, is_layered) {
        (3, _) => "vec4f(f32(textureDimensions(t, level).z))".into(),
        (_, true) => "vec4f(f32(textureNumLayers(t)))".into(),
        _ => "textureSampleBaseClampToEdge(t, s, at)".into(),
    });
    calls
}

fn source(shape: TextureShape, calls: &[String]) -> String {
    let (dimension, axes) = (shape.dimension.name(), shape.dimension.coordinates());
    let (swizzle, levels) = (&"xyz"[..axes.into()], shape.mip_levels);
    let stores = calls.iter().enumerate();
    let stores: String = (stores.map(|(row, call)| format!("out[{row}][i] = {call};\n"))).collect();
    // No coordinate is at the edge or the middle of a texel, where devices may choose either neighbour.
    format!(
        "@group(0) @binding(0) var t: texture_{dimension}<f32>;
        @group(0) @binding(1) var s: sampler;
        @group(0) @binding(2) var<storage, read_write> out: array<array<vec4f, {THREADS}>>;
        @compute @workgroup_size({THREADS}) fn main(@builtin(local_invocation_index) i: u32) {{
            let steps = (vec3(13, 29, 47) * i % 96).{swizzle};
            let at = (vec{axes}f(steps) + 0.5) / 32 - 1;
            let level = i % {levels};
            let texel = steps % textureDimensions(t, level);
            let gradient = vec{axes}f(select(0.001, 8.0, i % 2 == 0));
            {stores}
        }}"
    )
}

fn interpret(
    source: &str,
    shape: TextureShape,
    texels: &[u8],
    sampler: Sampler,
    count: usize,
) -> Vec<[f32; 4]> {
    let kernel = ir::Module::parse(source).and_then(|module| module.lower(0, &[]));
    let (levels, range) = (0..shape.mip_levels, 0..16 * count as u64);
    let arguments = [
        Argument::Texture {
            memory: 0,
            shape,
            levels,
        },
        Argument::Sampler(sampler),
        Argument::Buffer { memory: 1, range },
    ];
    let (mut memory, options) = (
        [texels.into(), vec![0; 16 * count]],
        InterpretOptions::default(),
    );
    ir::interpret(&kernel.unwrap(), [1; 3], &arguments, &mut memory, options).unwrap();
    bytemuck::pod_collect_to_vec(&memory[1])
}

/// A texture with these texels in its levels.
fn upload(graph: &mut Graph, shape: TextureShape, texels: &[u8]) -> Result<Texture> {
    let texture = graph.texture("t", shape);
    for level in 0..shape.mip_levels {
        let [start, end] = [level, level + 1].map(|end| shape.bytes(0..end.into()) as usize);
        let source = graph.buffer_from("level", &texels[start..end]);
        graph.add(Op::copy(source, texture.mip(level)))?;
    }
    Ok(texture)
}

async fn agrees(device: &Device, shape: TextureShape) -> Result<()> {
    let mut texels = vec![0_u8; shape.bytes(0..shape.mip_levels.into()) as usize];
    SmallRng::seed_from_u64(0).fill(&mut texels[..]);
    let calls = calls(shape);
    let (source, count) = (source(shape, &calls), calls.len() * THREADS);
    let mut failures = Vec::new();
    for address in [AddressMode::Clamp, AddressMode::Repeat, AddressMode::Mirror] {
        for sampler in [Sampler::nearest(), Sampler::linear()].map(|it| it.address(address)) {
            let mut graph = Graph::new();
            let op = graph.module(&source)?.kernel("main")?.workgroups(1);
            let t = upload(&mut graph, shape, &texels)?;
            let out = graph.buffer("out", count);
            graph.add(op.bind("t", t).bind("s", sampler).bind("out", out))?;
            let found: Vec<[f32; 4]> = evaluate(device, &graph, out).await?;
            let expected = interpret(&source, shape, &texels, sampler, count);
            let agree =
                |at: usize| (0..4).all(|c| (found[at][c] - expected[at][c]).abs() <= TOLERANCE);
            failures.extend(calls.iter().enumerate().filter_map(|(row, call)| {
                let at = (row * THREADS..(row + 1) * THREADS).find(|&at| !agree(at))?;
                let (i, found, expected) = (at % THREADS, found[at], expected[at]);
                Some(format!(
                    "with {sampler:?}, `{call}` is {found:?} at {i}, not {expected:?}"
                ))
            }));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

pub(crate) async fn reads_of_an_image_agree(device: &Device) -> Result<()> {
    agrees(device, TextureShape::d2(8, 4, Format::Rgba8Unorm)).await
}

pub(crate) async fn reads_of_levels_layers_and_volumes_agree(device: &Device) -> Result<()> {
    let format = Format::Rgba8Unorm;
    agrees(device, TextureShape::d2(8, 4, format).mips(4)).await?;
    agrees(device, TextureShape::d2_array(8, 4, 3, format).mips(2)).await?;
    agrees(device, TextureShape::d3(8, 4, 2, format).mips(3)).await
}

pub(crate) async fn one_texture_is_read_through_two_samplers(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "@group(0) @binding(0) var t: texture_2d<f32>;
        @group(0) @binding(1) var clamps: sampler;
        @group(0) @binding(2) var repeats: sampler;
        @group(0) @binding(3) var<storage, read_write> out: array<u32, 2>;
        fn past_the_edge(s: sampler) -> u32 { return u32(round(255 * textureSampleLevel(t, s, vec2(1.25, 0.5), 0).r)); }
        @compute @workgroup_size(1) fn main() { out = array(past_the_edge(clamps), past_the_edge(repeats)); }",
    )?;
    let shape = TextureShape::d2(2, 1, Format::Rgba8Unorm);
    let t = upload(&mut graph, shape, &[10, 0, 0, 0, 20, 0, 0, 0])?;
    let (out, nearest) = (graph.buffer::<u32>("out", 2), Sampler::nearest());
    let op = module.kernel("main")?.threads(1).bind("t", t);
    let op = op.bind("clamps", nearest).bind("out", out);
    graph.add(op.bind("repeats", nearest.address(AddressMode::Repeat)))?;
    assert_eq!(evaluate(device, &graph, out).await?, [20, 10]);
    Ok(())
}
