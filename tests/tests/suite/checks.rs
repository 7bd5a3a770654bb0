//! Checks on the interpreter, and the warnings of plans. None needs a GPU.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kernelgraph_tests::support::{assert_error, graph};
use kernelgraph_wgpu::{
    Buffer, ErrorKind, FindingKind, FindingKind::*, Format, Graph, Lifetime, Node, Op, Result,
    Sampler, TextureShape,
};

const HEAD: &str = "enable f16; struct Pair { first: u32, rest: array<u32, 2> }
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> data: array<u32>;
@group(0) @binding(1) var<storage, read_write> counters: array<atomic<u32>>;
@group(0) @binding(1) var<storage, read_write> halves: array<f16>;
@group(0) @binding(1) var<storage, read_write> vectors: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> triples: array<vec3u>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
@group(0) @binding(3) var texels: texture_storage_2d<r32uint, read_write>;
var<workgroup> tile: array<u32, 4>; var<workgroup> total: atomic<u32>; var<private> own: Pair;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) l: u32, @builtin(workgroup_id) group: vec3u) { let i = id.x; let g = group.x;
";

/// Two workgroups of four threads, over buffers of eight words. `finish` may add to the launch.
fn launch(body: &str, lifetime: Lifetime, finish: impl Fn(Op) -> Op) -> (Graph, Node, Buffer<u32>) {
    let mut graph = Graph::new();
    let module = graph
        .named_module("k.wgsl", &format!("{HEAD}{body} }}"))
        .unwrap();
    let input = graph.buffer_from("input", &[3_u32, 1, 4, 1, 5, 9, 2, 6]);
    let (data, out) = (
        graph.buffer_with::<u32>("data", 8, lifetime),
        graph.buffer::<u32>("out", 8),
    );
    let texels = graph.texture_with("texels", TextureShape::d2(8, 1, Format::R32Uint), lifetime);
    let mut op = module
        .kernel("main")
        .unwrap()
        .threads(8)
        .keep()
        .bind("input", input)
        .bind("out", out);
    for name in ["data", "counters", "halves", "vectors", "triples"] {
        op = op.bind(name, data);
    }
    let node = graph.add(finish(op.bind("texels", texels))).unwrap();
    (graph, node, out)
}

fn kinds(graph: &Graph) -> Vec<FindingKind> {
    graph
        .check(())
        .unwrap()
        .findings
        .iter()
        .map(|it| it.kind)
        .collect()
}

#[track_caller]
fn expect(lifetime: Lifetime, cases: &[(Option<FindingKind>, &str)]) {
    for (kind, body) in cases {
        assert_eq!(
            kinds(&launch(body, lifetime, |op| op).0),
            kind.as_slice(),
            "{body}"
        );
    }
}

/// One kernel for each kind of fault, and each look-alike, that Oclgrind tests and that WGSL can express.
#[test]
fn the_faults_that_oclgrind_knows_are_found() {
    const SUM: &str = "if l == 0 { for (var k = 0u; k < 4; k++) { out[g] += PLACE; } }";
    let [of_tile, of_data] =
        ["tile[k]", "data[4 * g + k]"].map(|place| SUM.replace("PLACE", place));
    let cases: [(_, &str); _] = [
        (Some(Race), "if i > 0 { data[i] = data[i - 1]; }"),
        (Some(Race), "data[3] = i;"),
        (Some(Race), &format!("tile[l] = i; {of_tile}")),
        (
            Some(Race),
            "tile[1] = i; workgroupBarrier(); out[i] = tile[1];",
        ),
        (
            Some(Race),
            &format!("tile[l] = i; storageBarrier(); {of_tile}"),
        ),
        (
            Some(Race),
            &format!("data[i] = i; workgroupBarrier(); {of_data}"),
        ),
        (
            Some(Race),
            "if l == 0 { data[g] = 7; } storageBarrier(); if i == 0 { out[0] = data[1]; }",
        ),
        (
            Some(Race),
            "if l == 0 { out[g] = data[0]; } if i == 4 { data[0] = 1; }",
        ),
        (
            Some(Race),
            "out[i] = data[g]; workgroupBarrier(); if l == 0 { data[g] = 1; }",
        ),
        (Some(Barrier), "if l != 2 { storageBarrier(); } out[i] = i;"),
        (
            Some(Barrier),
            "if l == 0 { storageBarrier(); } else { storageBarrier(); } out[i] = 1;",
        ),
        (Some(OutOfBounds), "out[i] = input[i + 2];"),
        (Some(OutOfBounds), "out[2 * i] = input[i];"),
        (Some(OutOfBounds), "atomicAdd(&counters[i + 1], 1u);"),
        (
            Some(OutOfBounds),
            "var pair: Pair; pair.rest[l] = i; out[i] = pair.first;",
        ),
        (
            Some(OutOfBounds),
            "let pair = Pair(1, array(2, 3)); out[i] = pair.rest[l];",
        ),
        (
            Some(OutOfBounds),
            "var grid: array<array<u32, 3>, 2>; for (var k = 0; k < 3; k++) { out[i] += grid[k][0]; }",
        ),
        (None, "out[i] = input[0];"),
        (None, "data[i] += 1;"),
        (None, "data[0] = 5;"),
        (None, &format!("data[i] = i; storageBarrier(); {of_data}")),
        (None, "atomicAdd(&counters[0], 1u);"),
        (
            None,
            "atomicAdd(&total, i); workgroupBarrier(); if l == 0 { out[g] = atomicLoad(&total); }",
        ),
        (
            None,
            "atomicAdd(&counters[g], i); storageBarrier(); if l == 0 { out[g] = atomicLoad(&counters[g]); }",
        ),
        (
            None,
            "out[i] = atomicCompareExchangeWeak(&total, l, l + 1).old_value;",
        ),
        (
            None,
            "own = Pair(1, array(2, 3)); out[i] = own.rest[l % 2];",
        ),
    ];
    expect(Lifetime::Scratch, &cases);
    let unwritten = [
        (Some(Uninitialized), "out[i] = data[i];"),
        (Some(Uninitialized), "out[data[0] + i] = 1;"),
    ];
    expect(Lifetime::Uninitialized, &unwritten);
}

#[test]
fn races_follow_wgsl_s_memory_model() {
    let cases = [
        (None, "halves[i] = f16(i);"),
        (Some(Race), "vectors[g][l] = i + 1;"),
        (Some(Race), "textureStore(texels, vec2(l, 0), vec4(i));"),
        (
            Some(Race),
            "textureStore(texels, vec2(i, 0), vec4(i)); storageBarrier(); out[i] = textureLoad(texels, vec2(i ^ 1, 0)).x;",
        ),
        (
            None,
            "textureStore(texels, vec2(i, 0), vec4(i)); textureBarrier(); out[i] = textureLoad(texels, vec2(i ^ 1, 0)).x;",
        ),
        (
            None,
            "if l == 0 { tile[0] = g; } out[i] = workgroupUniformLoad(&tile[0]); if l == 1 { tile[0] = 9; }",
        ),
        (
            None,
            "tile[l] = i; subgroupBarrier(); out[i] = tile[3 - l];",
        ),
        (None, "data[0] = 5; out[i] = data[0];"),
        (Some(Race), "if i < 2 { data[0] = 5; } out[i] = data[0];"),
        (
            Some(Race),
            "if g == 0 { data[0] = 5; } if i == 0 { data[0] = 6; }",
        ),
        (
            Some(Barrier),
            "for (var k = 0u; k <= l; k++) { workgroupBarrier(); } out[i] = 1;",
        ),
    ];
    expect(Lifetime::Scratch, &cases);
    let (graph, ..) = launch("data[0] = 5;", Lifetime::Scratch, |op| op);
    let strict = graph.checker().same_value_races(true).check(()).unwrap();
    assert_eq!(
        (strict.findings[0].kind, strict.findings[0].count),
        (Race, 7)
    );
}

#[test]
fn a_subgroup_s_barrier_orders_no_other_subgroup() -> Result<()> {
    for (body, races) in [
        (
            "let v = cell; subgroupBarrier(); if l == 0 { cell = v + 1; }",
            [true, false],
        ),
        (
            "cell = 1; subgroupBarrier(); if l == 0 { cell = 2; }",
            [true, false],
        ),
        (
            "var v = 0u; if l == 0 { v = cell; } subgroupBarrier(); if l == 1 { v = cell; } if l == 0 { cell = v + 1; }",
            [true, true],
        ),
    ] {
        let mut graph = Graph::new();
        let module = graph.module(&format!(
            "enable subgroups; var<workgroup> cell: u32; @group(0) @binding(0) var<storage, read_write> o: array<u32>;
             @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) l: u32) {{ {body} o[l] = l; }}"
        ))?;
        let o = graph.buffer::<u32>("o", 8);
        graph.add(module.kernel("main")?.threads(8).bind("o", o))?;
        for (size, races) in [4, 8].into_iter().zip(races) {
            let found = graph.checker().subgroup_size(size).check(o)?.findings;
            assert_eq!(!found.is_empty(), races, "{size}: {body}");
        }
    }
    Ok(())
}

#[test]
fn each_number_keeps_the_origin_of_its_nan() {
    let head = "let zero = f32(input[0] - 3); let given = bitcast<f32>(0x7f800000 + u32(zero)); let nan = sqrt(zero - 2);";
    for (blamed, body) in [
        ("sqrt(-2.0)", "out[i] = pack2x16float(vec2(zero, nan));"),
        (
            "pack2x16float((1000000.0, 0.0))",
            "out[i] = pack2x16float(vec2(zero + 1e6, 0));",
        ),
        ("sqrt(-2.0)", "atomicMax(&counters[i], bitcast<u32>(nan));"),
        (
            "subgroupAdd",
            "out[i] = bitcast<u32>(subgroupAdd(zero + 3e38));",
        ),
        (
            "sqrt(-2.0)",
            "var p: vec2f; p.y = nan; p.x = given; out[i] = bitcast<u32>(p.y);",
        ),
        (
            "sqrt(-2.0)",
            "let p = vec2(1 / zero, nan) * 2; out[i] = bitcast<u32>(p.y);",
        ),
        (
            "",
            "let v = vec2(zero, 1); out[i] = bitcast<u32>(select(vec2(given), 1 / v, v != vec2(0)).x);",
        ),
        (
            "",
            "var p = array(nan, zero); p[i / 8] = given; out[i] = bitcast<u32>(p[0]);",
        ),
        (
            "",
            "out[i] = u32((bitcast<u32>(nan) & 0x7fffffff) > 0x7f800000);",
        ),
    ] {
        let (graph, ..) = launch(&format!("{head} {body}"), Lifetime::Scratch, |op| op);
        let found = graph.check(()).unwrap().findings;
        assert_eq!(found.len(), usize::from(!blamed.is_empty()), "{body}");
        assert!(
            found.iter().all(|it| it.message.contains(blamed)),
            "{found:?}"
        );
    }
}

#[test]
fn a_finding_shows_every_stray_on_its_line_and_the_loop_that_is_endless() -> Result<()> {
    let body = "out[i + 1] = input[i + 1];\nloop { if input[0] == 0 { break; }\nfor (var k = 0; k < 1000; k++) { own.first++; } }";
    let (graph, ..) = launch(body, Lifetime::Scratch, |op| op);
    let found = graph.checker().step_limit(100_000).check(())?.findings;
    assert_eq!(found[0].location.as_ref().unwrap().line, 14);
    let (graph, ..) = launch(body.lines().next().unwrap(), Lifetime::Scratch, |op| op);
    let found = graph.check(())?.to_string();
    assert!(
        found.contains("reads `input`") && found.contains("writes `out`"),
        "{found}"
    );
    Ok(())
}

#[test]
fn only_bytes_that_nothing_wrote_are_uninitialised() -> Result<()> {
    let cases = [
        (None, "data[i] = 1; out[i] = data[i];"),
        (
            None,
            "if l == 0 { triples[g] = vec3(1); out[g] = triples[g].z; }",
        ),
        (
            Some(Uninitialized),
            "if l == 0 { vectors[g].x = 1; out[g] = vectors[g].y; }",
        ),
        (Some(Uninitialized), "atomicAdd(&counters[i], 1u);"),
        (
            Some(Uninitialized),
            "out[i] = textureLoad(texels, vec2(i, 0)).x;",
        ),
    ];
    expect(Lifetime::Uninitialized, &cases);

    let (mut graph, ops) = graph();
    let partly = graph.buffer_with::<u32>("partly", 2, Lifetime::Uninitialized);
    let [copy, read, looped] = ["copy", "read", "looped"].map(|name| graph.buffer::<u32>(name, 2));
    graph.add(ops.mark(partly, 1))?;
    graph.add(Op::copy(partly, copy))?;
    graph.add(ops.scale(copy, 1, read).name("reader"))?;
    graph.add(Op::when(partly, [ops.fill(looped, 1)]).name("flagged"))?;
    assert!(graph.check(copy)?.findings.is_empty());
    let found = graph.check([read, looped])?.findings;
    let found = Vec::from_iter(
        found
            .iter()
            .map(|it| (it.kind, &*it.occasion.node, it.count)),
    );
    assert_eq!(
        found,
        [(Uninitialized, "reader", 1), (Uninitialized, "flagged", 1)]
    );

    let sample = graph.module(
        "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;
         @compute @workgroup_size(1) fn sample() { _ = textureSampleLevel(t, s, vec2(0.5), 0); }",
    )?;
    let t = graph.texture_with(
        "t",
        TextureShape::d2(2, 2, Format::Rgba8Unorm),
        Lifetime::Uninitialized,
    );
    graph.add(
        sample
            .kernel("sample")?
            .threads(1)
            .bind("t", t)
            .bind("s", Sampler::linear())
            .keep(),
    )?;
    assert_eq!(kinds(&graph), [Uninitialized]);
    Ok(())
}

#[test]
fn a_false_overwrites_is_found_and_a_certainly_false_one_is_ignored() -> Result<()> {
    for (binding, is_false, is_certain, body) in [
        ("data", false, false, "data[(i + input[0]) % 8] = i;"),
        (
            "triples",
            false,
            false,
            "if l == 0 { triples[g] = vec3(1); }",
        ),
        ("data", true, false, "if input[i] != 9 { data[i] = 1; }"),
        ("data", true, true, "if i < 7 { data[i] = 1; }"),
        (
            "data",
            true,
            false,
            "if l == 0 && g == 0 { data[input[0]] = 1; } else { return; }",
        ),
        ("triples", true, true, "if l == 0 { triples[g].x = 1; }"),
        (
            "texels",
            true,
            false,
            "if input[i] != 9 { textureStore(texels, vec2(i, 0), vec4(1)); }",
        ),
    ] {
        let (graph, ..) = launch(body, Lifetime::Scratch, |op| op.overwrites(binding));
        assert_eq!(
            kinds(&graph),
            is_false.then_some(Overwrites).as_slice(),
            "{body}"
        );
        assert!(
            graph.plan(())?.warnings().len() <= usize::from(is_false),
            "{body}"
        );
        assert!(
            !is_certain || graph.plan(())?.warnings().concat().contains("is ignored"),
            "{body}"
        );
    }
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 3);
    graph.add(ops.fill(x, 8))?;
    graph.add(ops.mark(x, 0).overwrites("output"))?;
    assert_eq!(graph.check(x)?.read(x)?, [10, 8, 8]);
    Ok(())
}

#[test]
fn a_plan_warns_only_of_indices_that_a_check_finds() -> Result<()> {
    let indices = [
        "i",
        "i + 1",
        "i - 1",
        "2 * l + g",
        "3 * l + g",
        "7 - i",
        "8 - l",
        "k + 4 * g",
        "2 * k + l",
        "input[i]",
        "i / 2 + 5",
    ];
    let guards = [
        "true",
        "i < 7",
        "i > 0",
        "l == 0",
        "k + l < 4",
        "input[i] < 5",
        "i % 2 == 0",
        "i != 7",
        "g == 0 && i > 3",
    ];
    let mut warned = 0;
    for (index, guard) in indices
        .iter()
        .flat_map(|index| guards.map(|guard| (index, guard)))
    {
        let body = format!(
            "for (var k = 0u; k < 4; k++) {{ if {guard} {{ out[i] += input[{index}]; }} }}"
        );
        let (graph, ..) = launch(&body, Lifetime::Scratch, |op| op);
        if let Some(warning) = graph.plan(())?.warnings().first() {
            assert!(warning.starts_with("k.wgsl:13:"), "{warning}");
            assert_eq!(kinds(&graph), [OutOfBounds], "{body}");
            warned += 1;
        }
    }
    assert!(warned >= 8, "{warned}");
    for body in [
        "var k = 0u; while k < input[k] { k++; } out[i] = k;",
        "var k = 0u; loop { let v = input[k + i]; if k >= 7 - i { break; } out[i] += v; k++; }",
    ] {
        let (graph, ..) = launch(body, Lifetime::Scratch, |op| op);
        assert_eq!(graph.plan(())?.warnings(), [""; 0], "{body}");
    }
    Ok(())
}

#[test]
fn a_watch_gives_one_thread_s_values_by_name_and_line() -> Result<()> {
    let body = "let three = 3u; var sum = input[i];\nfor (var k = 0u; k < 2; k++) {\nsum += three; }\nif i > 9 && sum > 0 { return; }\nout[i] = sum;";
    let (graph, node, out) = launch(body, Lifetime::Scratch, |op| op);
    let report = graph.checker().runs(2).watch(node, [5, 0, 0]).check(out)?;
    let rows = report.traces[1]
        .values
        .iter()
        .map(|it| format!("{} {}={}", it.location.line, it.name, it.value));
    let expected = "11 id=(5, 0, 0), 12 l=1, 12 group=(1, 0, 0), 12 i=5, 12 g=1, 13 three=3, 13 input[5]=9, 13 sum=9, \
        14 k=0, 14 k < 2=true, 15 sum=12, 14 k=1, 14 k < 2=true, 15 sum=15, 14 k=2, 14 k < 2=false, 16 i > 9=false, 17 out[5]=15";
    assert_eq!(Vec::from_iter(rows).join(", "), expected);
    assert_error(
        graph.checker().watch(node, [8, 0, 0]).check(out),
        ErrorKind::Value,
        &["[8, 1, 1] threads"],
    );
    Ok(())
}

#[test]
fn a_check_that_stops_keeps_its_findings() -> Result<()> {
    let body = "out[i] = input[i + 1]; while g == 1 { own.first++; }";
    let (graph, ..) = launch(body, Lifetime::Scratch, |op| op);
    let report = graph.checker().step_limit(10_000).check(())?;
    let found = Vec::from_iter(report.findings.iter().map(|it| it.kind));
    assert_eq!(
        (found, report.complete),
        (vec![OutOfBounds, StepLimit], false)
    );

    let (graph, ..) = launch("out[i] = input[i + 1];", Lifetime::Scratch, |op| op);
    let (stop, mut seen) = (AtomicBool::new(false), None);
    let checker = graph
        .checker()
        .runs(u32::MAX)
        .interrupt(&stop)
        .on_progress(|done, all| {
            seen = Some((done > 0, all));
            stop.store(true, Relaxed);
        });
    let report = checker.check(())?;
    assert_eq!((report.findings.len(), report.complete), (1, false));
    assert_eq!(seen, Some((true, 8 * u64::from(u32::MAX))));
    Ok(())
}

#[test]
fn host_tasks_run_as_usual() -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_with::<u32>("x", 2, Lifetime::Uninitialized);
    let (y, factor) = (graph.buffer::<u32>("y", 2), graph.parameter("factor", 2));
    graph.add(
        Op::host(factor, x, |factor, x, context| {
            x.copy_from_slice(&[factor.try_into()?, context.run() as u32]);
            if context.run() == 3 {
                Err("too many".into())
            } else {
                Ok(())
            }
        })
        .name("source"),
    )?;
    graph.add(ops.scale(x, factor, y))?;
    let report = graph.checker().runs(3).set(factor, 5).check(y)?;
    assert_eq!((report.read(y)?, report.findings.len()), (vec![25, 10], 0));
    assert_error(
        graph.checker().runs(4).check(y),
        ErrorKind::Task,
        &["`source`", "too many"],
    );
    assert_error(report.read(x), ErrorKind::Usage, &["not among the outputs"]);
    Ok(())
}

#[test]
fn random_programs_give_the_model_s_results() -> Result<()> {
    kernelgraph_tests::check_random_interpretations()
}
