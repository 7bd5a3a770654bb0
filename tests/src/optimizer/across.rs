//! The conditions for inlining producers, for tiles, and for renaming, and the two forms of a graph with sizes.

use kernelgraph_ir::tiling::TileSize;
use kernelgraph_wgpu::{
    Buffer, Device, Format, Op, Optimize, Result, TextureShape, fields, internal::Choice,
};

use super::trial::{N, Trial, everywhere};

const INLINE: Choice = Choice::Inline(true);
const INLINED: &str = "is computed where it is read";
const TILED: &str = "steps in tiles";

fn tiles(halo: u32) -> Choice {
    Choice::Tiles(Some(TileSize {
        threads: 64,
        rounds: 4,
        halo,
        code: 4000,
    }))
}

async fn check(t: &Trial, device: &Device, choice: Choice, words: &str, wanted: bool) {
    let report = t.check_with(device, &[choice]).await;
    assert_eq!(report.contains(words), wanted, "{report}");
}

const NEIGHBOURS: &str = "o[i] = a[max(i, 1u) - 1u] + a[min(i + 1u, 2047u)];";

fn neighbours(value: impl Fn(u32) -> u32) -> impl Fn(u32) -> u32 {
    move |i| value(i.max(1) - 1) + value((i + 1).min(N - 1))
}

pub async fn a_producer_that_skips_elements_leaves_the_old_ones(device: &Device) -> Result<()> {
    for is_written_before in [false, true] {
        let mut t = Trial::default();
        let (x, between) = (t.data(0..N), t.scratch(N));
        if is_written_before {
            t.add(Op::copy(x, between));
        }
        let kernel = t.kernel("if i % 64u != 0u { o[i] = 3u * a[i]; }");
        t.add(kernel.threads(N).bind("a", x).bind("o", between));
        let y = t.map(between, NEIGHBOURS);
        t.expect(
            y,
            N,
            neighbours(|i| {
                if i % 64 != 0 {
                    3 * i
                } else {
                    i * u32::from(is_written_before)
                }
            }),
        );
        check(&t, device, INLINE, INLINED, !is_written_before).await;
    }
    Ok(())
}

pub async fn a_producer_stays_if_its_input_changes_or_its_result_is_wanted(
    device: &Device,
) -> Result<()> {
    for (changes, is_output) in [(false, false), (true, false), (false, true)] {
        let mut t = Trial::default();
        let x = t.data(0..N);
        let between = t.map(x, "o[i] = 3u * a[2047u - i];");
        let y = if changes { x } else { t.scratch(N) };
        let kernel = t.kernel(NEIGHBOURS);
        t.add(kernel.threads(N).bind("a", between).bind("o", y));
        t.expect(y, N, neighbours(|i| 3 * (N - 1 - i)));
        if is_output {
            t.expect(between, N, |i| 3 * (N - 1 - i));
        }
        check(&t, device, INLINE, INLINED, !changes && !is_output).await;
    }
    Ok(())
}

pub async fn a_reader_may_see_vectors_or_keep_its_workgroups(device: &Device) -> Result<()> {
    let readers = [
        (
            "@group(1) @binding(0) var<storage> c: array<vec4i>;",
            "o[i] = u32(c[i / 4u][3u - i % 4u]);",
            3,
        ),
        (
            "@group(1) @binding(0) var<storage> c: array<u32>; var<workgroup> near: array<u32, 64>;",
            "near[thread] = c[i ^ 64u]; workgroupBarrier(); o[i] = near[thread ^ 1u];",
            65,
        ),
    ];
    for (declarations, body, flipped) in readers {
        let mut t = Trial::default();
        let (x, y) = (t.data(0..N), t.scratch(N));
        let between = t.map(x, "o[i] = 3u * a[i];");
        let kernel = t.kernel_with(declarations, "64", body);
        t.add(kernel.threads(N).bind("c", between).bind("o", y));
        t.expect(y, N, |i| 3 * (i ^ flipped));
        check(&t, device, INLINE, INLINED, true).await;
        assert_eq!(t.check_default(device).await.stats().dispatches, 1);
    }
    Ok(())
}

const WIDTH: u32 = 44;
const HEIGHT: u32 = 28;

pub async fn a_halo_covers_clamped_wrapped_and_mirrored_reads(device: &Device) -> Result<()> {
    type Edge = fn(i32, i32) -> i32;
    let edges: [(&str, Edge); 3] = [
        ("clamp(p, vec2i(0), size - 1)", |at, size| {
            at.clamp(0, size - 1)
        }),
        ("(p + size) % size", |at, size| at.rem_euclid(size)),
        ("size - 1 - abs(size - 1 - abs(p))", |at, size| {
            size - 1 - (size - 1 - at.abs()).abs()
        }),
    ];
    for ((edge, model), steps) in edges.into_iter().zip([2, 8, 7]) {
        let mut t = Trial::default();
        let mut cells = Vec::from_iter((0..WIDTH * HEIGHT).map(|i| i * 37 % 101));
        let sides = [t.data(cells.clone()), t.scratch(WIDTH * HEIGHT)];
        let helper = format!(
            "const size = vec2i({WIDTH}, {HEIGHT});
             fn at(p: vec2i) -> u32 {{ let q = {edge}; return a[q.y * size.x + q.x]; }}"
        );
        let body = "let p = vec2i(id.xy); if any(p >= size) { return; }
            o[p.y * size.x + p.x] = at(p + vec2i(-2, 0)) + 3u * at(p + vec2i(1, 1)) + 5u * at(p + vec2i(0, -1));";
        let kernel = t.kernel_with(&helper, "8, 8", body);
        for step in 0..steps {
            t.add(
                kernel
                    .threads([WIDTH, HEIGHT])
                    .bind("a", sides[step % 2])
                    .bind("o", sides[1 - step % 2]),
            );
            let [width, height] = [WIDTH, HEIGHT].map(u32::cast_signed);
            let cell = |i: i32| {
                let at = |dx, dy| {
                    cells[(model(i / width + dy, height) * width + model(i % width + dx, width))
                        as usize]
                };
                at(-2, 0)
                    .wrapping_add(at(1, 1).wrapping_mul(3))
                    .wrapping_add(at(0, -1).wrapping_mul(5))
            };
            cells = (0..width * height).map(cell).collect();
        }
        t.expect(sides[steps % 2], WIDTH * HEIGHT, |i| cells[i as usize]);
        for halo in [4, 10] {
            check(&t, device, tiles(halo), "with their halo", true).await;
        }
    }
    Ok(())
}

pub async fn steps_share_a_workgroup_until_they_reach_past_it(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let mut keys = Vec::from_iter((0..N).map(|i| i * 1237 % 2003));
    let x = t.data(keys.clone());
    let kernel = t
        .kernel("if (i & k) == 0u { let low = o[i]; o[i] = o[i ^ k] + low; o[i ^ k] = 2u * low; }");
    for gap in [1_u32, 4, 128, 512, 64, 2] {
        t.add(kernel.threads(N).bind("o", x).bind("k", gap));
        let step = |i: u32| {
            if i & gap == 0 {
                keys[i as usize] + keys[(i ^ gap) as usize]
            } else {
                2 * keys[(i ^ gap) as usize]
            }
        };
        keys = (0..N).map(step).collect();
    }
    t.expect(x, N, |i| keys[i as usize]);
    let report = t.check_with(device, &[tiles(0)]).await;
    for words in [
        "3 steps in tiles of 256",
        "2 steps in tiles of 256",
        "main#3 is not fused with main#2: an invocation uses elements",
    ] {
        assert!(report.contains(words), "{report}");
    }
    Ok(())
}

pub async fn a_reason_tells_what_an_index_depends_on(device: &Device) -> Result<()> {
    let indices = [
        ("b[i]", "depends on data"),
        ("(i + k) % 2048u", "depends on a parameter"),
        (
            "2047u - i",
            "an invocation uses elements of `buffer1` that others write",
        ),
    ];
    for (index, words) in indices {
        let mut t = Trial::default();
        let (x, shift) = (t.data((0..N).rev()), t.graph.parameter("shift", 0));
        let (between, y) = (t.map(x, "o[i] = a[i];"), t.scratch(N));
        let kernel = t.kernel(&format!("o[i] = a[{index}] + (b[0] & k);"));
        t.add(
            kernel
                .threads(N)
                .bind("a", between)
                .bind("b", x)
                .bind("k", shift)
                .bind("o", y),
        );
        t.expect(between, N, |i| N - 1 - i);
        t.expect(y, N, |i| if index.contains('k') { N - 1 - i } else { i });
        let report = t.check_with(device, &[]).await;
        assert!(report.contains(words), "{report}");
    }
    Ok(())
}

pub async fn a_texel_is_rounded_as_its_format_would(device: &Device) -> Result<()> {
    let formats = [
        Format::Rgba8Unorm,
        Format::Rgba8Snorm,
        Format::Rgba16Float,
        Format::R32Float,
    ];
    for (format, choice) in formats
        .into_iter()
        .flat_map(|it| [(it, INLINE), (it, tiles(4))])
    {
        let mut t = Trial::default();
        let between = t.graph.texture("between", TextureShape::d2(16, 16, format));
        let y = t.graph.buffer::<[f32; 4]>("y", 256);
        let stores = t.kernel_with(
            &format!("@group(1) @binding(0) var t: texture_storage_2d<{format}, write>;"),
            "8, 8",
            "textureStore(t, id.xy, vec4f(f32(i) * 0.113 - 0.2, 1.5, f32(id.y) * -0.0711, f32(id.y * 16u + i) / 256.0));",
        );
        let loads = t.kernel_with(
            "@group(1) @binding(0) var t: texture_2d<f32>; @group(1) @binding(1) var<storage, read_write> y: array<vec4f>;",
            "8, 8",
            "y[id.y * 16u + i] = textureLoad(t, vec2u(min(i + 1u, 15u), id.y), 0);",
        );
        t.add(stores.threads([16, 16]).bind("t", between));
        t.add(loads.threads([16, 16]).bind("t", between).bind("y", y));
        let compiler = || device.compiler().recipe(everywhere(&t.graph, &[choice]));
        let mut as_written = compiler().optimize(Optimize::Off).compile(&t.graph, y)?;
        let mut joined = compiler().compile(&t.graph, y)?;
        assert_eq!(
            (joined.stats().dispatches, joined.stats().clears),
            (1, 0),
            "{format}\n{}",
            joined.rewrites()
        );
        as_written.run()?;
        joined.run()?;
        // A browser does not say which way its device rounds to a half.
        let allowed = if format == Format::Rgba16Float && device.facts().browser {
            1e-3
        } else {
            1e-6
        };
        for (expected, found) in as_written
            .read(y)
            .await?
            .as_flattened()
            .iter()
            .zip(joined.read(y).await?.as_flattened())
        {
            assert!(
                (expected - found).abs() <= allowed,
                "{format}: {found} is not {expected}"
            );
        }
    }
    Ok(())
}

pub async fn a_copy_back_in_a_loop_ends_where_it_should(device: &Device) -> Result<()> {
    for (turns, is_whole) in [(5, true), (6, true), (5, false)] {
        let mut t = Trial::default();
        let (x, next) = (t.data(0..N), t.scratch(N));
        let guard = if is_whole { "true" } else { "i % 2u == 0u" };
        let kernel = t.kernel(&format!(
            "if {guard} {{ o[i] = a[(i + 1024u) % 2048u] + 1u; }}"
        ));
        let body = [
            kernel.threads(N).bind("a", x).bind("o", next),
            Op::copy(next, x),
        ];
        t.add(Op::repeat(turns, body));
        t.expect(x, N, |i| {
            if is_whole || i % 2 == 0 {
                (i + 1024 * turns) % N + turns
            } else {
                0
            }
        });
        let stats = t.check_default(device).await.stats();
        assert!(
            !is_whole || stats.dispatches + stats.copies <= turns.into(),
            "{stats:?}"
        );
    }
    Ok(())
}

pub async fn independent_work_may_share_a_temporary(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (kernel, between) = (t.kernel(NEIGHBOURS), t.scratch(N));
    for factor in [1, 3] {
        let (x, y) = (t.data((0..N).map(|i| i * factor)), t.scratch(N));
        t.add(kernel.threads(N).bind("a", x).bind("o", between));
        t.add(kernel.threads(N).bind("a", between).bind("o", y));
        t.expect(y, N, neighbours(neighbours(|i| i * factor)));
    }
    check(&t, device, tiles(4), "4 steps in tiles", true).await;
    assert!(t.check_default(device).await.stats().dispatches < 4);
    Ok(())
}

pub async fn a_clear_goes_only_if_every_element_is_written(device: &Device) -> Result<()> {
    for (stride, clears) in [(5_u32, 0), (6, 1)] {
        let mut t = Trial::default();
        let y = t.scratch(N);
        let kernel = t.kernel("o[(i * k) % 2048u] = 1u + (i * k) % 2048u;");
        t.add(kernel.threads(N).bind("o", y).bind("k", stride));
        t.expect(y, N, |i| (1 + i) * u32::from(stride == 5 || i % 2 == 0));
        assert_eq!(t.check_default(device).await.stats().clears, clears);
    }
    Ok(())
}

pub async fn an_unguarded_last_workgroup_stays_within_its_resources(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, between, y): (Buffer<u32>, _, _) = (t.data([7; 2100]), t.scratch(2000), t.scratch(N));
    let (first, second) = (
        t.kernel("o[i] = a[i];"),
        t.kernel("if i < 2000u { o[i] = a[1999u - i] + 1u; }"),
    );
    t.add(first.threads(2000).bind("a", x).bind("o", between));
    t.add(second.threads(2000).bind("a", between).bind("o", y));
    t.expect(x, 2100, |_| 7);
    t.expect(y, N, |i| 8 * u32::from(i < 2000));
    check(&t, device, INLINE, INLINED, true).await;
    check(&t, device, tiles(4), TILED, false).await;
    Ok(())
}

pub async fn a_size_may_change_with_no_compiling(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, between, y) = (t.data(0..4096), t.scratch(4096), t.scratch(4096));
    let (width, frame) = (
        t.graph.parameter("width", 64),
        t.graph.parameter("frame", 0),
    );
    let body = "if i < k { o[id.y * k + i] = a[id.y * k + min(i + 1u, k - 1u)] + frame; }";
    let kernel = t.kernel_with(
        "@group(1) @binding(0) var<uniform> frame: u32;",
        "8, 8",
        body,
    );
    for (from, to) in [(x, between), (between, y)] {
        t.add(
            kernel
                .threads([64, 64])
                .bind("a", from)
                .bind("o", to)
                .bind("k", width)
                .bind("frame", frame),
        );
    }
    let mut program = device
        .compiler()
        .recipe(everywhere(&t.graph, &[tiles(4)]))
        .compile(&t.graph, y)?;
    assert_eq!((program.stats().dispatches, program.stats().clears), (1, 0));
    assert_eq!(program.rewrites().sizes, ["width"]);
    let built = device.pipelines_built();
    for (side, number) in [(64_u32, 0_u32), (64, 5), (20, 1), (64, 2), (1, 3)] {
        program.set(width, side)?;
        program.set(frame, number)?;
        program.run()?;
        let cell = |i: u32| {
            if i < 64 * side {
                i - i % side + (i % side + 2).min(side - 1) + 2 * number
            } else {
                0
            }
        };
        assert_eq!(program.read(y).await?, Vec::from_iter((0..4096).map(cell)));
    }
    assert_eq!(device.pipelines_built(), built);
    Ok(())
}

pub async fn a_copy_stays_where_its_two_names_could_not_be_bound_together(
    device: &Device,
) -> Result<()> {
    let mut t = Trial::default();
    let (x, copy, y) = (t.data(0..N), t.scratch(N), t.scratch(N));
    let smooth = t.map(x, NEIGHBOURS);
    t.add(Op::copy(smooth, copy));
    let both = t.kernel_with(
        "@group(1) @binding(0) var<storage, read_write> c: array<u32>;",
        "64",
        "o[i] = a[i * 7u % 2048u] + c[a[i] % 2048u];",
    );
    t.add(
        both.threads(N)
            .bind("a", smooth)
            .bind("c", copy)
            .bind("o", y),
    );
    let value = neighbours(|i| i);
    t.expect(y, N, |i| value(i * 7 % N) + value(value(i) % N));
    t.check_default(device).await;
    Ok(())
}

pub async fn a_use_that_no_invocation_reaches_changes_nothing(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let (first, second) = (t.map(x, NEIGHBOURS), t.scratch(N));
    let idle = t.kernel_with(
        "@group(1) @binding(0) var<storage, read_write> c: array<u32>;",
        "64",
        &format!("{NEIGHBOURS} if i % 4u == 0u && i % 2u == 1u {{ c[i] = 7u; }}"),
    );
    t.add(
        idle.threads(N)
            .bind("a", first)
            .bind("o", second)
            .bind("c", x),
    );
    let (third, last) = (t.map(second, NEIGHBOURS), t.kernel(NEIGHBOURS));
    t.add(last.threads(N).bind("a", third).bind("o", x));
    t.expect(x, N, neighbours(neighbours(neighbours(neighbours(|i| i)))));
    check(&t, device, tiles(10), "2 steps in tiles", true).await;
    Ok(())
}

pub async fn a_tile_keeps_the_texels_that_no_step_writes(device: &Device) -> Result<()> {
    let (mut t, shape) = (
        Trial::default(),
        TextureShape::d2(16, 16, Format::Rgba8Snorm),
    );
    let (kept, between) = (
        t.graph.texture_from("kept", shape, &[128_u8; 1024]),
        t.graph.texture("between", shape),
    );
    let kernel = t.kernel_with(
        "@group(1) @binding(0) var s: texture_2d<f32>; @group(1) @binding(1) var t: texture_storage_2d<rgba8snorm, write>;",
        "8, 8",
        "if i > 0u { textureStore(t, id.xy, textureLoad(s, vec2u(i - 1u, id.y), 0)); }",
    );
    for (from, to) in [(kept, between), (between, kept)] {
        t.add(kernel.threads([16, 16]).bind("s", from).bind("t", to));
    }
    let compiler = device.compiler().recipe(everywhere(&t.graph, &[tiles(4)]));
    let mut program = compiler.compile(&t.graph, kept)?;
    program.run()?;
    assert_eq!(
        program.read(kept).await?[..8],
        [128, 128, 128, 128, 0, 0, 0, 0]
    );
    Ok(())
}

pub async fn only_the_sizes_in_a_struct_are_fixed(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, between, y, marks) = (t.data(0..N), t.scratch(N), t.scratch(N), t.scratch(N));
    let settings = |len: u32, gain: u32| fields! { gain: gain, len: len };
    let parameter = t.graph.parameter("settings", settings(N, 2));
    let declarations = "struct S { gain: u32, len: u32 } @group(1) @binding(0) var<uniform> s: S; \
        @group(1) @binding(1) var<storage, read_write> marks: array<u32>;";
    let scale = t.kernel_with(declarations, "64", "if i < s.len { o[i] = s.gain * a[i]; }");
    t.add(
        scale
            .threads(N)
            .bind("a", x)
            .bind("o", between)
            .bind("s", parameter),
    );
    // At the initial size nothing is marked.
    let body = "if i < s.len { o[i] = a[min(i + 1u, s.len - 1u)]; } else { marks[i] = 7u; }";
    let last = t
        .kernel_with(declarations, "64", body)
        .threads(N)
        .bind("s", parameter);
    t.add(last.bind("a", between).bind("o", y).bind("marks", marks));
    let compiler = || device.compiler().recipe(everywhere(&t.graph, &[tiles(4)]));
    let mut programs = [
        compiler().compile(&t.graph, y)?,
        compiler().compile(&t.graph, [y, marks])?,
    ];
    assert_eq!(programs[0].rewrites().sizes, ["settings"]);
    for (len, gain) in [(N, 2), (N, 5), (100, 3), (N, 1)] {
        let value = |i: u32| gain * (i + 1).min(len - 1);
        for program in &mut programs {
            program.set(parameter, settings(len, gain))?;
            program.run()?;
            assert_eq!(
                program.read(y).await?,
                Vec::from_iter((0..N).map(|i| value(i) * u32::from(i < len)))
            );
        }
        assert_eq!(
            programs[1].read(marks).await?,
            Vec::from_iter((0..N).map(|i| 7 * u32::from(i >= len)))
        );
        if device.info().timestamps {
            let spans = programs[0].profile().await?.spans;
            assert_eq!(spans.iter().any(|it| it.nodes.len() == 2), len == N);
        }
    }
    Ok(())
}
