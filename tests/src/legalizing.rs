//! Valid WGSL that naga's back ends or Mesa would get wrong, were it not legalised. Each case runs in every mode.

mod layouts;

use kernelgraph_wgpu::{
    Buffer, Device, ErrorKind, Format, Graph, Op, Optimize, Result, Sampler, TextureShape,
};
pub(crate) use layouts::every_number_is_where_wgsl_puts_it;

use crate::support::{assert_error, next};

const MODES: [Optimize; 3] = [Optimize::Off, Optimize::Exact, Optimize::On];

/// A graph that is to launch one workgroup.
struct Launch {
    graph: Graph,
    op: Op,
    source: String,
}

impl Launch {
    /// The body has the invocation's index `i`, the input `a`, which holds 0, 1, 2 and so on, and the output `o`.
    fn new(declarations: &str, size: &str, body: &str) -> Result<Self> {
        Self::specialized(declarations, size, body, &[])
    }

    fn specialized(
        declarations: &str,
        size: &str,
        body: &str,
        overrides: &[(&str, f64)],
    ) -> Result<Self> {
        let source = format!(
            "{declarations}
            @group(0) @binding(0) var<storage> a: array<u32>;
            @group(0) @binding(1) var<storage, read_write> o: array<u32>;
            @compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) i: u32) {{ _ = a[0]; {body} }}"
        );
        let mut graph = Graph::new();
        let a = graph.buffer_from("a", &Vec::from_iter(0..64_u32));
        let kernel = graph.module(&source)?.kernel("main")?;
        let kernel = graph.specialize(kernel, "special", overrides.iter().copied())?;
        let op = kernel.workgroups(1).bind("a", a);
        Ok(Self { graph, op, source })
    }

    /// Gives the launch more to work with.
    fn with(mut self, more: impl FnOnce(&mut Graph, Op) -> Op) -> Self {
        self.op = more(&mut self.graph, self.op);
        self
    }

    fn finish(mut self, len: usize) -> Result<(Graph, Buffer<u32>)> {
        let o = self.graph.buffer("o", len);
        self.graph.add(self.op.bind("o", o).name("work"))?;
        Ok((self.graph, o))
    }

    /// It runs twice in each mode, so that the second run meets what the first has left in the device's memory.
    async fn gives(self, device: &Device, expected: &[u32]) -> Result<()> {
        let source = self.source.clone();
        let (graph, o) = self.finish(expected.len())?;
        for mode in MODES {
            let mut program = device.compiler().optimize(mode).compile(&graph, o)?;
            for _ in 0..2 {
                let found = next(&mut program, o).await?;
                assert_eq!(found, expected, "{mode:?}: {source}");
            }
            assert_eq!(program.warnings(), Vec::<String>::new(), "{source}");
        }
        Ok(())
    }
}

/// Runs each body on four invocations.
async fn each_gives(device: &Device, declarations: &str, cases: &[(&str, [u32; 4])]) -> Result<()> {
    for (body, expected) in cases {
        let launch = Launch::new(declarations, "4", body)?;
        launch.gives(device, expected).await?;
    }
    Ok(())
}

/// A device that lacks the feature must say so.
fn unless_lacking(feature: &str, result: Result<()>) {
    if result.is_err() {
        let words = ["needs the feature", feature];
        assert_error(result, ErrorKind::Unsupported, &words);
    }
}

pub(crate) async fn a_value_outlives_the_loop_that_loaded_it(device: &Device) -> Result<()> {
    let declarations = "fn find(i: u32) -> u32 {
        for (var at = i; true; at++) { let x = a[at]; if x > 2 * i { return x; } }
        return 99;
    }";
    let bodies = [
        "var at = i; loop { at = a[at + 1]; if at > 2 * i { break; } } o[i] = at;",
        "var at = i; while a[at] <= 2 * i { at++; } o[i] = a[at];",
        "var x = 0u; for (var at = i; ; at++) { if at > 2 * i { x = a[at]; break; } } o[i] = x;",
        "o[i] = find(i);",
    ];
    // With eight invocations, no lane of a software device is idle.
    for body in bodies {
        let launch = Launch::new(declarations, "8", body)?;
        launch.gives(device, &[1, 3, 5, 7, 9, 11, 13, 15]).await?;
    }
    Ok(())
}

pub(crate) async fn constants_fold_to_their_values(device: &Device) -> Result<()> {
    let declarations = "const corner = vec4u(vec2u(), 7, 9);
        struct Pair { low: vec3u, high: array<vec2u, 2> }
        const pairs = array(Pair(), Pair(vec3(vec2(1), 2), array(vec2u(), vec2(3, 4))));
        const middle = mix(vec2f(2, 0), vec2f(4, 1), 0.5);";
    let cases = [
        (
            "o[i] = corner[i] + corner.y + vec4(vec3u(), 1).y;",
            [0, 0, 7, 9],
        ),
        ("var v = vec4(1, vec2u(), a[5]); o[i] = v[i];", [1, 0, 0, 5]),
        (
            "var p = Pair(); let n = vec3i(i32(a[i])); let d = vec3i(i32(p.low.x));
            o[i] = u32((n / d).y + (n % d).z);",
            [0, 1, 2, 3],
        ),
        (
            "o[i] = pairs[i / 2].high[i % 2].y + pairs[i % 2].low.z;",
            [0, 2, 0, 6],
        ),
        (
            "o[i] = u32(mat2x2f(vec2f(), middle)[i / 2][i % 2] * 2);",
            [0, 0, 6, 1],
        ),
        (
            "let v = vec2(1.0, 0.0); o[i] = 3; if v.y != 0 { o[i] = u32(1 / v.y); }",
            [3; 4],
        ),
        (
            "let zero = 0u; let far = 33u; o[i] = a[i] / zero + a[i] % zero + (1u << far);",
            [2, 3, 4, 5],
        ),
        (
            "let v = vec2(0u, 2u); o[i] = (vec2(a[i + 4]) / v)[i % 2];",
            [4, 2, 6, 3],
        ),
        (
            "let least = -2147483647 - 1; o[i] = u32(least / (i32(a[i]) - 1)) >> 28;",
            [8, 8, 8, 12],
        ),
        (
            "let low = 2u; o[i] = clamp(a[i], low, low - 1) + extractBits(a[i], low * 20, low * 20);",
            [1; 4],
        ),
    ];
    each_gives(device, declarations, &cases).await
}

/// WGSL cannot spell an infinity, but folding can make one.
pub(crate) async fn constants_with_no_literal_keep_their_bits(device: &Device) -> Result<()> {
    let bits = [0x7f80_0000, 0xff80_0000, 0x8000_0000, 0x7f7f_ffff];
    let cases = [
        (
            "let infinity = 0x7f800000u; let x = bitcast<f32>(infinity);
        o[i] = bitcast<u32>(array(x, -x, -0.0f, 0x1.fffffep127f)[i]);",
            bits,
        ),
        (
            "let infinity = 0x7f800000u; var least = bitcast<f32>(infinity);
        for (var k = 0u; k <= i; k++) { least = min(least, f32(9 - a[k])); }
        o[i] = u32(least);",
            [9, 8, 7, 6],
        ),
    ];
    each_gives(device, "", &cases).await
}

pub(crate) async fn continuing_sees_the_body_s_values(device: &Device) -> Result<()> {
    let declarations =
        "var<workgroup> count: array<atomic<u32>, 4>; fn stride(k: u32) -> u32 { return k + 1; }";
    let cases = [
        ("var k = 0u; loop { let last = k >= a[i]; k++; continuing { break if last; } } o[i] = k;", [1, 2, 3, 4]),
        ("var k = i; loop { if k >= 20 { break; } let s = stride(k); o[i]++; continuing { k += s; } }", [5, 4, 3, 3]),
        ("loop { let old = atomicAdd(&count[i], 1); continuing { o[i] += old; break if old == i; } }", [0, 1, 3, 6]),
        ("var k = 0u; loop { let old = k; k += 2; switch old { case 2 { continue; } default { o[i] += 100; } }
            continuing { o[i] += old; break if old >= 2 * i; } }", [100, 102, 206, 312]),
        ("for (var k = 0u; k <= i; k++) { var fresh: array<u32, 2>; fresh[k % 2]++; o[i] += fresh[0] + fresh[1]; }", [1, 2, 3, 4]),
        ("for (var k = 0u; k <= i; k++) { let row = array(k, 10 * k); o[i] += row[a[1]]; }", [0, 10, 30, 60]),
    ];
    each_gives(device, declarations, &cases).await
}

pub(crate) async fn a_barrier_may_follow_an_early_return(device: &Device) -> Result<()> {
    let steps = String::from_iter((0..20).map(|n| format!("if k == {n} {{ return k + 1; }}")));
    let declarations = format!(
        "var<workgroup> w: array<u32, 4>;
        fn long(k: u32) -> u32 {{ {steps} return 0; }}
        fn search(k: u32) -> u32 {{
            for (var m = 0u; m < 2; m++) {{ for (var n = 0u; n < 2; n++) {{
                switch a[2 * m + n] ^ k {{ case 0 {{ return 2 * m + n + 1; }} case 1 {{ continue; }} default {{}} }}
            }} }}
            return 0;
        }}"
    );
    for call in ["long(i)", "search(i)"] {
        let body = format!(
            "for (var turn = 0u; turn < a[3]; turn++) {{
                if turn == 1 {{ continue; }}
                w[i] = {call}; workgroupBarrier(); o[i] += w[3 - i]; workgroupBarrier();
            }}"
        );
        each_gives(device, &declarations, &[(&body, [8, 6, 4, 2])]).await?;
    }
    Ok(())
}

pub(crate) async fn any_pointer_is_an_argument(device: &Device) -> Result<()> {
    let declarations = "struct S { n: u32, rows: array<vec2u, 4> }
        var<private> own: S; var<workgroup> w: array<atomic<u32>, 4>;
        fn twice(p: ptr<function, u32>) { *p *= 2; }
        fn swap(p: ptr<private, vec2u>) { *p = (*p).yx; }
        fn bump(p: ptr<workgroup, atomic<u32>>) -> u32 { return atomicAdd(p, 5) + atomicLoad(p); }
        fn put(p: ptr<storage, array<u32>, read_write>, at: u32) { (*p)[at] = arrayLength(p) + at; }
        fn step(p: ptr<function, u32>, k: ptr<function, u32>) { *k = 0; *p += 7; }";
    let cases = [
        (
            "var v = array(6u, 11u, 1u, 2u); twice(&v[i]); o[i] = v[i] + v[0];",
            [24, 28, 8, 10],
        ),
        (
            "own.rows[i].x = i; swap(&own.rows[i]); o[i] = own.rows[i].y;",
            [0, 1, 2, 3],
        ),
        ("o[i] = bump(&w[i]);", [5; 4]),
        ("put(&o, i);", [4, 5, 6, 7]),
        (
            "var k = i; var v: array<u32, 4>; step(&v[k], &k); o[i] = v[i] + k;",
            [7; 4],
        ),
    ];
    each_gives(device, declarations, &cases).await
}

pub(crate) async fn overrides_size_arrays_and_fold(device: &Device) -> Result<()> {
    let declarations = "override size: u32 = 2; override gain = 0.5 * f32(size); override divisor = 0u;
        var<workgroup> w: array<u32, size * 2>;
        fn lift(v: f32) -> f32 { let one = 1.0; let c = vec2f(one / 2, one / 4); return v + c.x + c.x; }";
    let body = "w[2 * i + 1] = u32(lift(f32(a[i])) * gain); workgroupBarrier();
        if divisor != 0 { o[i] = 1 / (divisor + i); } else { o[i] = w[(2 * i + 3) % (2 * size)] + w[2 * i]; }";
    let launch = Launch::new(declarations, "size", body)?;
    launch.gives(device, &[2, 1]).await?;
    let larger = Launch::specialized(declarations, "size", body, &[("size", 4.0)])?;
    larger.gives(device, &[4, 6, 8, 2]).await
}

pub(crate) async fn operators_keep_their_operands(device: &Device) -> Result<()> {
    let declarations = "var<workgroup> n: array<atomic<i32>, 4>;";
    let cases = [
        (
            "o[i] = pack4xU8(vec4(a[i], 2, 3, 4)) & 0xffff;",
            [512, 513, 514, 515],
        ),
        (
            "o[i] = 2 * pack4xU8Clamp(vec4(a[i], 300, 0, 0));",
            [130_560, 130_562, 130_564, 130_566],
        ),
        (
            "o[i] = 2 * dot4U8Packed(a[i] + 256, 0x0301) - 3 * dot(vec2(a[i], 0), vec2(0u, 1));",
            [6, 8, 10, 12],
        ),
        (
            "atomicSub(&n[i], -3); atomicSub(&n[i], -i32(i)); o[i] = u32(atomicLoad(&n[i]));",
            [3, 4, 5, 6],
        ),
        ("o[i] = u32(- -i32(a[i]) - -1);", [1, 2, 3, 4]),
        (
            "o[i] = ~abs(~a[i]) + abs(vec2(~a[0], 0)).x / 0x80000000;",
            [1, 2, 3, 4],
        ),
        ("o[i] = 256u >> (a[i] + 31);", [0, 256, 128, 64]),
        ("o[i] = u32(10 + (i32(a[i]) - 6) % 4);", [8, 9, 10, 7]),
    ];
    each_gives(device, declarations, &cases).await
}

/// Such a load may give zero or anything in the variable. Here that is never more than 7.
pub(crate) async fn no_index_reaches_other_memory(device: &Device) -> Result<()> {
    let declarations = "struct S { rows: array<vec2u, 2>, m: mat2x2f }
        var<workgroup> before: array<u32, 4>; var<workgroup> w: array<u32, 4>; var<workgroup> n: array<atomic<u32>, 4>;
        var<private> own: S; const table = array(7u, 7u, 7u);
        @group(1) @binding(0) var<uniform> u: array<vec4u, 2>;
        @group(1) @binding(1) var t: texture_2d<u32>;";
    let body = "let far = array(4, 100000000, -1, -100000000)[a[i]];
        var local = array(7u, 7u); var canary = array(9u, 9u);
        before[i] = 9; canary[i % 2] = 9; w[i] = 7; workgroupBarrier();
        w[far] = 7; local[far] = 7; own.rows[far][far] = 7; own.m[far].x = 7; atomicMax(&n[far], 7);
        workgroupBarrier();
        let value = array(a[7], a[7]);
        let most = max(
            max(vec4(w[far], local[far], own.rows[far].x, u32(own.m[far][far])), textureLoad(t, vec2(far, 0), 0).xxxx),
            max(vec4(table[far], value[far], u[far][far], atomicLoad(&n[far])), textureLoad(t, vec2(0), far).xxxx),
        );
        o[i] = before[i] + canary[i % 2] + u32(any(most > vec4(7)));";
    let launch = Launch::new(declarations, "4", body)?.with(|graph, op| {
        let t = graph.texture_from("t", TextureShape::d2(2, 1, Format::R32Uint), &[7_u32; 2]);
        op.bind("u", [[7; 4]; 2]).bind("t", t)
    });
    launch.gives(device, &[18; 4]).await
}

pub(crate) async fn workgroup_memory_starts_as_zeros(device: &Device) -> Result<()> {
    for (declaration, size, len, read, write) in [
        ("w: array<u32, 4000>", "64", 4000, "w[k]", "w[k] = 9"),
        ("w: array<u32, 1001>", "1", 1001, "w[k]", "w[k] = 9"),
        (
            "w: array<array<atomic<u32>, 7>, 99>",
            "3, 2, 2",
            693,
            "atomicLoad(&w[k / 7][k % 7])",
            "atomicAdd(&w[k / 7][k % 7], 9)",
        ),
        (
            "w: array<S, 50>",
            "8",
            50,
            "u32(w[k].set_) + u32(w[k].m[2].y) + w[k].rows[2].z",
            "w[k].set_ = true; w[k].m[2].y = 9; w[k].rows[2].z = 9",
        ),
    ] {
        let declarations = format!(
            "struct S {{ set_: bool, m: mat3x2f, rows: array<vec3u, 3> }} var<workgroup> {declaration};"
        );
        let body = format!(
            "if i == 0 {{ o[0] = 1; for (var k = 0u; k < {len}; k++) {{ o[0] += {read}; {write}; }} }}"
        );
        let launch = Launch::new(&declarations, size, &body)?;
        launch.gives(device, &[1]).await?;
    }
    Ok(())
}

pub(crate) async fn a_kernel_may_have_many_workgroup_variables(device: &Device) -> Result<()> {
    let all = |each: &str| String::from_iter((0..40).map(|n| each.replace('#', &n.to_string())));
    let body = all("atomicAdd(&w#[i / 2], #);")
        + "workgroupBarrier();"
        + &all("o[i] += atomicLoad(&w#[i % 3]);");
    let declarations = all("var<workgroup> w#: array<atomic<u32>, 3>;");
    each_gives(device, &declarations, &[(&body, [1560, 1560, 0, 1560])]).await
}

pub(crate) async fn halves_keep_their_bits(device: &Device) -> Result<()> {
    let cases = [
        (
            "o[i] = u32(bitcast<vec2h>(0x40003c00 + a[0])[i % 2]);",
            [1, 2, 1, 2],
        ),
        (
            "o[i] = bitcast<u32>(vec2(f16(a[i]), -2)) ^ 0xc0000000;",
            [0, 0x3c00, 0x4000, 0x4200],
        ),
        (
            "o[i] = u32(bitcast<vec4h>(vec2(0x3c000000 + a[0], 0x42004000))[i]);",
            [0, 1, 2, 3],
        ),
        (
            "let parts = frexp(f16(a[i] + 1)); o[i] = u32(10 * parts.exp + i32(parts.fract * 8));",
            [14, 24, 26, 34],
        ),
    ];
    let cast = each_gives(device, "enable f16;", &cases).await;
    unless_lacking("shader-f16", cast);

    let declarations = "enable f16; @group(1) @binding(0) var<uniform> u: array<f16, 3>;";
    let launch = Launch::new(declarations, "3", "o[i] = u32(u[i]);")?;
    let launch = launch.with(|_, op| op.bind("u", [5, 6, 7]));
    unless_lacking("shader-f16", launch.gives(device, &[5, 6, 7]).await);
    Ok(())
}

pub(crate) async fn a_workgroup_of_any_shape_has_subgroups(device: &Device) -> Result<()> {
    let body = "let sum = subgroupAdd(i); if subgroupElect() { atomicAdd(&total, sum); }
        workgroupBarrier(); if i == 0 { o[0] = atomicLoad(&total); }";
    let declarations = "enable subgroups; var<workgroup> total: atomic<u32>;";
    let launch = Launch::new(declarations, "8, 4, 2", body)?;
    unless_lacking("subgroups", launch.gives(device, &[2016]).await);
    Ok(())
}

pub(crate) async fn texture_arguments_may_be_unsigned(device: &Device) -> Result<()> {
    let declarations =
        "@group(1) @binding(0) var t: texture_2d<f32>; @group(1) @binding(1) var s: sampler;
        fn byte(texel: f32) -> u32 { return u32(round(texel * 255)); }";
    for (texel, expected) in [
        ("textureLoad(t, vec2(i, 0), 0u).x", [3, 5, 7, 9]),
        (
            "textureLoad(t, vec2(textureDimensions(t, a[0]).x - 1 - i, 0), a[0]).x",
            [9, 7, 5, 3],
        ),
        (
            "textureSampleLevel(t, s, vec2((f32(i) + 0.5) / 4), 0, vec2(1)).x",
            [5, 7, 9, 9],
        ),
        (
            "textureGather(0u, t, s, vec2(0.25, 0.5), vec2(1))[i]",
            [5, 7, 7, 5],
        ),
    ] {
        let body = format!("_ = s; o[i] = byte({texel});");
        let launch = Launch::new(declarations, "4", &body)?.with(|graph, op| {
            let shape = TextureShape::d2(4, 1, Format::R8Unorm);
            let t = graph.texture_from("t", shape, &[3_u8, 5, 7, 9]);
            op.bind("t", t).bind("s", Sampler::nearest())
        });
        launch.gives(device, &expected).await?;
    }
    Ok(())
}

/// Mesa counts the turns of all loops together, and of all the invocations that it runs side by side.
pub(crate) async fn a_long_loop_is_right_or_an_error(device: &Device) -> Result<()> {
    let steps =
        String::from_iter((0..20).map(|n| format!("if k == {n} {{ return a[1]; }} o[i] += a[0];")));
    let declarations = format!("fn one(k: u32, i: u32) -> u32 {{ {steps} return a[1]; }}");
    let count = |name: &str, turns: &str, body: &str| {
        format!("for (var {name} = 0u; {name} < {turns}; {name}++) {{ {body} }}")
    };
    let add = "o[i] += a[1];";
    let cases = [
        (count("k", "100000", add), 100_000),
        (count("k", "100000 * a[1]", add), 100_000),
        (count("k", "40000", add).repeat(2), 80_000),
        (count("k", "300", &count("n", "300", add)), 90_000),
        (count("k", "30000", &count("n", "a[1]", add)), 30_000),
        (
            format!(
                "if i == 0 {{ {0} }} else {{ {0} }} ",
                count("k", "40000", add)
            ),
            40_000,
        ),
        (
            count(
                "k",
                "2",
                &format!("if k == i {{ {} }}", count("n", "40000", add)),
            ),
            40_000,
        ),
        (
            count(
                "k",
                "60000",
                "switch k % 3 { case 0 { if a[1] == 1 { o[i] += 3; break; } o[i] = 0; } case 1 { o[i] += a[0]; } default {} }",
            ),
            60_000,
        ),
        (count("k", "60000", "o[i] += one(k, i);"), 60_000),
        (
            count("k", "100000", add) + "if o[i] < 100000 { return; } o[i] += 1;",
            100_001,
        ),
    ];
    for (body, total) in cases {
        let launch = Launch::new(&declarations, "2", &body)?;
        let result = launch.gives(device, &[total; 2]).await;
        if result.is_err() {
            assert_error(result, ErrorKind::Unsupported, &["`work`", "65535"]);
        }
    }
    for turns in ["60000", "60000 * a[1]"] {
        let launch = Launch::new("", "2", &count("k", turns, add))?;
        launch.gives(device, &[60_000; 2]).await?;
    }
    Ok(())
}

/// Mesa fills up a narrow workgroup's vectors with lanes that load zeros, and whose ids are past its size.
pub(crate) async fn a_narrow_workgroup_s_loops_end(device: &Device) -> Result<()> {
    let declarations = "var<workgroup> w: array<u32, 6>;";
    for (size, body, expected) in [
        ("1", "while o[0] < 10 { o[0]++; }", &[10][..]),
        (
            "4",
            "for (var k = 0u; k < 4 - i; k++) { o[i] += a[1]; }
            for (var k = 0u; k < min(a[5], 100); k++) { o[i] += 10; }",
            &[54, 53, 52, 51],
        ),
        (
            "3, 2",
            "while w[i] < i + 1 { w[i]++; } workgroupBarrier(); o[i] = w[5 - i];",
            &[6, 5, 4, 3, 2, 1],
        ),
    ] {
        let launch = Launch::new(declarations, size, body)?;
        launch.gives(device, expected).await?;
    }
    Ok(())
}

/// Mesa nests each of these rows a hundred deep, and ignores the conditions past the eightieth.
pub(crate) async fn long_rows_of_branches_are_followed(device: &Device) -> Result<()> {
    let all = |each: &str| String::from_iter((0..100).map(|n| each.replace('#', &n.to_string())));
    for row in [
        all("if k == # { return; } o[i]++;"),
        all("if k == # { o[i] = #; } else ") + "{}",
        format!(
            "switch k {{ {} default {{}} }}",
            all("case # { o[i] = #; }")
        ),
    ] {
        let body = format!("let k = 32 * a[i]; {row}");
        each_gives(device, "", &[(&body, [0, 32, 64, 96])]).await?;
    }
    Ok(())
}

pub(crate) async fn a_large_workgroup_array_is_cleared(device: &Device) -> Result<()> {
    let body = "w[i * 1000] = 9; workgroupBarrier(); if i == 0 { w = array<u32, 4000>(); }
        workgroupBarrier(); o[i] = w[a[i] * 1000] + 1;";
    each_gives(
        device,
        "var<workgroup> w: array<u32, 4000>;",
        &[(body, [1; 4])],
    )
    .await
}
