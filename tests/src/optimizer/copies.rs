//! Copies that are renamed away, and copies and clears that become kernels.

use kernelgraph_wgpu::{
    Compiler, Device, Executable, Format, Graph, Lifetime, Op, Optimize, Result, TextureShape,
    internal::{Recipe, RewriteLevel},
};

use super::trial::{N, Trial};
use crate::support;

/// No proof covers the whole of `o`, and neighbours keep it from fusing.
const SHIFT: &str = "o[(i * 5u) % arrayLength(&o)] = a[(i * 5u + 1u) % arrayLength(&a)] + 1u;";

/// Dispatches, copies and clears.
fn commands(program: &Executable) -> [u64; 3] {
    let stats = program.stats();
    [stats.dispatches, stats.copies, stats.clears]
}

/// Compiles without restructuring, which would leave fewer commands still.
fn fused_only(device: &Device) -> Compiler<'_> {
    device.compiler().recipe(Recipe::of(RewriteLevel::Fused))
}

/// Checks two runs, so that what the first leaves behind shows.
async fn check_twice(trial: &Trial, device: &Device, dispatches: usize) -> Result<Executable> {
    let mut program = trial.check(device, dispatches).await;
    program.run()?;
    trial.verify(&mut program).await;
    Ok(program)
}

pub(crate) async fn a_copy_back_is_renamed_away(device: &Device) -> Result<()> {
    for looped in [false, true] {
        let mut trial = Trial::default();
        let [now, inner, next] = [N; 3].map(|len| trial.scratch(len));
        let shift = trial.kernel(SHIFT);
        let turn = || {
            [
                shift.threads(N).bind("a", now).bind("o", inner),
                shift.threads(N).bind("a", inner).bind("o", next),
                Op::copy(next, now),
            ]
        };
        match looped {
            true => trial.add(Op::repeat(5, turn())),
            false => (0..5).flat_map(|_| turn()).for_each(|op| trial.add(op)),
        }
        trial.expect(now, N, |_| 10);
        let program = check_twice(&trial, device, 10).await?;
        assert_eq!(commands(&program), [10, 0, 2]);
        assert_eq!(program.stats().scratch_bytes, 2 * 4 * u64::from(N));
        assert_eq!(commands(&trial.compile(device, Optimize::Off)), [10, 5, 3]);
    }
    Ok(())
}

pub(crate) async fn a_target_that_is_still_read_keeps_its_copy(device: &Device) -> Result<()> {
    let mut trial = Trial::default();
    let input = trial.data(0..N);
    let now = trial.map(input, "o[i] = a[i];");
    let next = trial.map(input, "o[i] = 3u * a[i];");
    let old = trial.map(now, SHIFT);
    trial.add(Op::copy(next, now));
    let new = trial.map(now, SHIFT);
    trial.expect(old, N, |i| (i + 1) % N + 1);
    trial.expect(new, N, |i| 3 * ((i + 1) % N) + 1);
    assert_eq!(check_twice(&trial, device, 4).await?.stats().copies, 0);
    Ok(())
}

pub(crate) async fn a_source_that_starts_as_zeros_is_not_a_persistent_target(
    device: &Device,
) -> Result<()> {
    for (body, odd, copies) in [("o[i] = 7u;", 7, 0), ("o[i & ~1u] = 7u;", 0, 1)] {
        let mut trial = Trial::default();
        let (kept, made, kernel) = (trial.data(0..N), trial.scratch(N), trial.kernel(body));
        trial.add(kernel.threads(N).bind("o", made));
        trial.add(Op::copy(made, kept));
        trial.expect(kept, N, |i| [7, odd][i as usize % 2]);
        assert_eq!(check_twice(&trial, device, 1).await?.stats().copies, copies);
    }
    Ok(())
}

pub(crate) async fn a_loop_s_next_turn_keeps_its_source(device: &Device) -> Result<()> {
    let (mut graph, ops) = support::graph();
    let [source, target] = ["source", "target"].map(|name| graph.buffer::<u32>(name, 64));
    let turn = [
        ops.increase(source, 1),
        Op::copy(source, target),
        ops.increase(target, 100),
    ];
    graph.add(Op::repeat(3, turn))?;
    for (compiler, expected) in [
        (fused_only(device), [9, 0, 1]),
        (device.compiler(), [1, 0, 0]),
    ] {
        let mut program = compiler.compile(&graph, target)?;
        assert_eq!(support::next(&mut program, target).await?, [103; 64]);
        assert_eq!(commands(&program), expected);
    }
    Ok(())
}

pub(crate) async fn a_block_that_may_not_run_keeps_the_old_target(device: &Device) -> Result<()> {
    let (mut graph, ops) = support::graph();
    let [source, target] = ["source", "target"].map(|name| graph.buffer::<u32>(name, 64));
    let flag = graph.buffer_from("flag", &[0_u32]);
    graph.add(ops.fill(target, 1))?;
    graph.add(ops.fill(source, 2))?;
    graph.add(Op::when(flag, [Op::copy(source, target)]))?;
    let mut program = device.compile(&graph, target)?;
    assert_eq!(support::next(&mut program, target).await?, [1; 64]);
    program.write(flag, &[1])?;
    assert_eq!(support::next(&mut program, target).await?, [2; 64]);
    Ok(())
}

pub(crate) async fn an_explicit_edge_may_forbid_renaming(device: &Device) -> Result<()> {
    let (mut graph, ops) = support::graph();
    let [source, target, early] = ["s", "t", "e"].map(|name| graph.buffer::<u32>(name, 64));
    graph.add(ops.fill(target, 1))?;
    let reader = graph.add(ops.scale(target, 5, early))?;
    let writer = graph.add(ops.fill(source, 2))?;
    graph.add(Op::copy(source, target))?;
    for copies in [0, 1] {
        let mut program = device.compile(&graph, [target, early])?;
        assert_eq!(support::next(&mut program, target).await?, [2; 64]);
        assert_eq!(program.read(early).await?, [5; 64]);
        let program = fused_only(device).compile(&graph, [target, early])?;
        assert_eq!(program.stats().copies, copies);
        graph.order([(writer, reader)])?;
    }
    Ok(())
}

pub(crate) async fn ranges_between_launches_become_kernels(device: &Device) -> Result<()> {
    // The lengths lie around a workgroup's share, and no start is aligned for a binding.
    for len in [1, 127, 129, 511, 512, 513, 1400] {
        let mut trial = Trial::default();
        let input = trial.data(0..N);
        let source = trial.map(input, "o[i] = a[i] + 5000u;");
        let target = trial.map(input, "o[i] = a[i] + 1u;");
        let at = |start: usize| start..start + len as usize;
        trial.add(Op::copy(source.range(at(67)), target.range(at(3))));
        trial.add(Op::clear(source.range(at(65))));
        let [copied, cleared] = [target, source].map(|it| trial.map(it, "o[i] = a[i];"));
        let within = |start: u32, i: u32| (start..start + len).contains(&i);
        trial.expect(copied, N, |i| if within(3, i) { i + 5064 } else { i + 1 });
        trial.expect(cleared, N, |i| if within(65, i) { 0 } else { i + 5000 });
        for (optimize, left) in [(Optimize::Off, 1), (Optimize::On, 0)] {
            let mut program = trial.compile(device, optimize);
            program.run()?;
            trial.verify(&mut program).await;
            assert_eq!(commands(&program)[1..], [left, left]);
        }
    }
    Ok(())
}

pub(crate) async fn only_commands_outside_the_launches_remain(device: &Device) -> Result<()> {
    let (mut graph, ops) = support::graph();
    let [a, b, c] = ["a", "b", "c"].map(|name| graph.buffer_from(name, &[1_u32; 64]));
    graph.add(Op::clear(a))?;
    graph.add(Op::copy(a, b))?;
    graph.add(ops.increase(b, 2))?;
    let middle = graph.add(Op::copy(b, c))?;
    graph.add(ops.increase(c, 3))?;
    graph.add(Op::copy(c, a))?;
    let mut program = device.compile(&graph, [a, b, c])?;
    assert_eq!(support::next(&mut program, a).await?, [5; 64]);
    assert_eq!(program.read(b).await?, [2; 64]);
    let mut program = fused_only(device).compile(&graph, [a, b, c])?;
    assert_eq!(support::next(&mut program, a).await?, [5; 64]);
    assert_eq!(commands(&program), [3, 2, 1]);
    if device.info().timestamps {
        let spans = program.profile().await?.spans;
        assert_eq!(
            spans.iter().filter(|span| span.nodes == [middle]).count(),
            1
        );
    }
    Ok(())
}

pub(crate) async fn a_texture_s_copy_back_is_renamed_away(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "@group(0) @binding(0) var t: texture_2d<f32>;
         @group(0) @binding(1) var o: texture_storage_2d<r32float, write>;
         @compute @workgroup_size(4, 4) fn next(@builtin(global_invocation_id) id: vec3u) {
             textureStore(o, id.xy, textureLoad(t, id.yx, 0) + f32(id.x));
         }",
    )?;
    let shape = TextureShape::d2(4, 4, Format::R32Float);
    let [now, inner, next] = ["now", "inner", "next"].map(|name| graph.texture(name, shape));
    let kernel = module.kernel("next")?;
    let step = |from, to| kernel.threads([4, 4]).bind("t", from).bind("o", to);
    let turn = [step(now, inner), step(inner, next), Op::copy(next, now)];
    graph.add(Op::repeat(3, turn))?;
    let mut program = device.compile(&graph, now)?;
    for _ in 0..2 {
        program.run()?;
        let texels: Vec<f32> = bytemuck::pod_collect_to_vec(&program.read(now).await?);
        let expected = (0..16).map(|at| 3.0 * (at % 4 + at / 4) as f32);
        assert_eq!(texels, Vec::from_iter(expected));
    }
    assert_eq!(commands(&program), [7, 0, 0]);
    Ok(())
}

/// Sends every byte value from a buffer through two textures and back, in a loop with a launch, and clears the first.
async fn round_trip(device: &Device, shape: TextureShape) -> Result<Executable> {
    let (mut graph, ops) = support::graph();
    let len = shape.bytes(0..shape.mip_levels.into()) as usize;
    let bytes = Vec::from_iter((0..len + 12).map(|at| (at * 37 + at / 256) as u8));
    let given = graph.buffer_from("given", &bytes);
    let back = graph.buffer_from("back", &vec![9_u8; len + 16]);
    let first = graph.texture_with("first", shape, Lifetime::Persistent);
    let second = graph.texture("second", shape);
    let turns = graph.buffer::<u32>("turns", 64);
    let turn = [
        Op::copy(given.range(12..), first),
        Op::copy(first, second),
        Op::clear(first),
        Op::copy(second, back.range(8..8 + len)),
        ops.increase(turns, 1),
    ];
    graph.add(Op::repeat(2, turn))?;
    let expected = [&[9; 8], &bytes[12..], &[9; 8]].concat();
    let check = async |compiler: Compiler<'_>| {
        let mut program = compiler.compile(&graph, (back, first, turns))?;
        assert_eq!(
            support::next(&mut program, back).await?,
            expected,
            "{shape:?}"
        );
        assert_eq!(program.read(first).await?, vec![0; len], "{shape:?}");
        Ok(program)
    };
    check(device.compiler()).await?;
    check(fused_only(device)).await
}

pub(crate) async fn negative_texels_are_copied_or_refused(device: &Device) -> Result<()> {
    round_trip(device, TextureShape::d2(20, 17, Format::Rgba8Snorm))
        .await
        .map(drop)
}

pub(crate) async fn textures_of_every_format_keep_their_bits(device: &Device) -> Result<()> {
    use Format::*;
    // OpenGL cannot read all the others back as they are, with or without kernels.
    let anywhere = [
        Rgba8Unorm, Rgba8Uint, Rgba8Sint, Rgba16Uint, Rgba16Sint, R32Uint, R32Sint, Rgba32Uint,
        Rgba32Sint,
    ];
    let open_gl = device.info().backend == kernelgraph_wgpu::Backend::Gl;
    for &format in if open_gl { &anywhere } else { Format::ALL } {
        let program = match round_trip(device, TextureShape::d2(20, 17, format)).await {
            // Browsers lack these formats.
            Err(error) if cfg!(target_arch = "wasm32") && format.widths()[0] == 16 => {
                assert!(error.to_string().contains("16bit-norm"), "{error}");
                continue;
            }
            result => result?,
        };
        if anywhere.contains(&format) {
            assert_eq!(commands(&program), [10, 0, 1], "{format}");
        }
    }
    Ok(())
}

pub(crate) async fn levels_layers_and_volumes_are_copied_by_kernels(device: &Device) -> Result<()> {
    for shape in [
        TextureShape::d2(19, 9, Format::Rgba8Unorm),
        TextureShape::d2_array(19, 9, 3, Format::Rgba16Sint),
        TextureShape::d3(19, 9, 5, Format::R32Uint),
    ] {
        let program = round_trip(device, shape.mips(3)).await?;
        assert_eq!(commands(&program), [26, 0, 1], "{shape:?}");
    }
    Ok(())
}
