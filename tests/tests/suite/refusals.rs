//! Mistakes that are caught as a graph is built, with no GPU.

use kernelgraph_tests::support::{assert_error, graph};
use kernelgraph_wgpu::{
    ErrorKind::*, Format, Graph, Op, Plan, Result, Sampler, TextureShape, fields,
};

#[test]
fn a_bad_node_is_named_with_its_cause() -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, y) = (graph.buffer::<u32>("x", 128), graph.buffer::<u32>("y", 2));
    let (bytes, empty) = (
        graph.buffer::<u8>("bytes", 9),
        graph.buffer::<u32>("empty", 0),
    );
    let image = graph.texture("image", TextureShape::d2(2, 2, Format::R8Uint));
    let flat = graph.texture("flat", TextureShape::d2(0, 2, Format::R8Uint));
    let deep = graph.texture("deep", TextureShape::d2(2, 2, Format::R8Uint).mips(3));
    let short = graph.texture_from("short", TextureShape::d2(2, 2, Format::R8Uint), &[0u8; 3]);
    let (low, high) = (x.range(..64), x.range(64..));
    let cases: [(Op, _, &[&str]); _] = [
        (ops.scale(x, 1, x), Binding, &["`x`", "`input`", "`output`"]),
        (
            ops.scale(low, 1, high),
            Binding,
            &["`input`", "`output`", "disjoint"],
        ),
        (
            ops.peek(x, high),
            Binding,
            &["`unwritten`", "`output`", "overlap"],
        ),
        (
            ops.kernel("fill").threads(1).bind("value", 1),
            Binding,
            &["`output`", "nothing is bound"],
        ),
        (
            ops.fill(x, 1).bind("outptu", x),
            Name,
            &["`outptu`", "are `output`"],
        ),
        (
            ops.fill(x, 1).bind("output", y),
            Binding,
            &["`output`", "twice"],
        ),
        (ops.fill(x.range(64..129), 1), Binding, &["256..516", "512"]),
        (
            ops.fill(x.range(usize::MAX..), 1),
            Binding,
            &["not within `x`"],
        ),
        (
            ops.fill(bytes.range(..3), 1),
            Binding,
            &["misaligned", "0..3"],
        ),
        (
            ops.fill(empty, 1),
            Binding,
            &["at least 4 bytes", "`empty`"],
        ),
        (ops.fill(image, 1), Binding, &["needs a buffer", "`image`"]),
        (ops.fill(1, 1), Binding, &["`output`", "needs a buffer"]),
        (
            ops.fill(x, Sampler::linear()),
            Binding,
            &["`value`", "not a sampler"],
        ),
        (ops.fill(x, -1), Value, &["`value`", "-1", "u32"]),
        (ops.fill(x, 1u64 << 32), Value, &["4294967296", "u32"]),
        (ops.fill(x, f32::NAN), Value, &["NaN", "u32"]),
        (ops.fill(x, [1, 2]), Value, &["list of 2", "u32"]),
        (
            ops.sum(x, y).overwrites("input"),
            Binding,
            &["`input`", "does not write"],
        ),
        (ops.tally(-1, y), Value, &["-1"]),
        (ops.tally(u64::MAX, y), Value, &["4294967295"]),
        (
            ops.kernel("tally").indirect(y).bind("counter", x),
            Binding,
            &["12 bytes", "`y`"],
        ),
        (Op::copy(x, y), Binding, &["512 bytes", "8 bytes"]),
        (Op::copy(low, high), Binding, &["`x`", "itself"]),
        (Op::clear(x).bind("output", x), Binding, &["only launches"]),
        (Op::clear(image.mip(1)), Binding, &["mip levels 1..2"]),
        (Op::clear(flat), Binding, &["`flat`", "0 × 2"]),
        (Op::clear(deep), Binding, &["`deep`", "1 to 2"]),
        (Op::clear(short), Binding, &["`short`", "4 bytes", "has 3"]),
        (
            Op::when(image, []),
            Binding,
            &["`image`", "buffer is needed"],
        ),
        (Op::when(empty, []), Binding, &["4 bytes", "`empty`"]),
    ];
    for (op, kind, words) in cases {
        assert_error(
            graph.add(op.name("culprit")),
            kind,
            &[words, &["`culprit`"]].concat(),
        );
    }
    assert_eq!(graph.nodes().count(), 0);
    Ok(())
}

#[test]
fn adding_is_all_or_nothing() -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 1);
    let body = [
        ops.fill(x, 1).name("good"),
        Op::repeat(2, [ops.fill(x, -1).name("bad")]),
    ];
    assert_error(
        graph.add(Op::repeat(2, body).phase("lost")),
        Value,
        &["`bad`"],
    );
    assert_error(graph.plan_phase("lost", x), Name, &["`lost`"]);
    let good = graph.add(ops.fill(x, 1).name("good"))?;
    assert_error(graph.add(ops.fill(x, 2).name("good")), Name, &["`good`"]);
    assert_eq!(Vec::from_iter(graph.nodes()), [good]);
    Ok(())
}

#[test]
fn stale_and_foreign_handles_are_errors() -> Result<()> {
    let ((mut graph, ops), (mut other, other_ops)) = (graph(), graph());
    let (x, foreign) = (graph.buffer::<u32>("x", 1), other.buffer::<u32>("x", 1));
    let (count, _) = (other.count("count", 1, 1)?, graph.count("count", 1, 1)?);
    let (stale, elsewhere) = (
        graph.add(ops.fill(x, 1))?,
        other.add(other_ops.fill(foreign, 1))?,
    );
    for op in [
        other_ops.fill(x, 1),
        ops.fill(foreign, 1),
        ops.fill(x, 1).bind("input", foreign),
        ops.fill(x, count),
        ops.tally(count, x),
        ops.fill(x, 1).after(elsewhere),
    ] {
        assert_error(graph.add(op), Handle, &["another graph"]);
    }
    assert_error(graph.plan(foreign), Handle, &["another graph"]);
    graph.remove(stale)?;
    graph.add(ops.fill(x, 2))?;
    assert_error(graph.remove(stale), Handle, &["removed"]);
    assert_error(graph.plan(x)?.reason(stale), Handle, &["removed"]);
    Ok(())
}

#[test]
fn data_must_have_the_shader_s_layout() -> Result<()> {
    let mut graph = Graph::new();
    let module = graph.module(
        "struct Args { a: f32, b: vec3f }
         @group(0) @binding(0) var<storage, read_write> points: array<vec3f>;
         @group(0) @binding(1) var<uniform> args: Args;
         @compute @workgroup_size(1) fn shift() { points[0] += args.b; }",
    )?;
    let launch = module.kernel("shift")?.threads(1);
    let good = launch.clone().bind("args", fields! { a: 1, b: [1, 2, 3] });
    let (triples, floats) = (
        graph.buffer::<[f32; 3]>("triples", 4),
        graph.buffer::<f32>("floats", 9),
    );
    assert_error(
        graph.add(good.clone().bind("points", triples)),
        Binding,
        &["stride of 16"],
    );
    assert_error(
        graph.add(good.clone().bind("points", floats)),
        Binding,
        &["stride of 16"],
    );
    let padded = graph.buffer::<[f32; 4]>("padded", 3);
    graph.add(good.bind("points", padded))?;
    for (args, kind, word) in [
        (fields! { a: 1 }, Value, "`b` has no value"),
        (fields! { a: 1, b: [1, 2] }, Value, "list of 3"),
        (fields! { a: 1e40, b: [1, 2, 3] }, Value, "f32"),
        (fields! { a: 1, b: [1, 2, 3], c: 0 }, Name, "`c`"),
    ] {
        let op = launch.clone().bind("points", padded).bind("args", args);
        assert_error(graph.add(op), kind, &["`args`", word]);
    }
    Ok(())
}

#[test]
fn ports_must_be_bound_and_fit() -> Result<()> {
    let (mut inner, ops) = graph();
    let [input, output] = ["input", "output"].map(|name| inner.port::<u32>(name, 2));
    inner.add(ops.scale(input, 2, output).name("scale"))?;
    let mut graph = Graph::new();
    let (x, long) = (graph.buffer::<u32>("x", 2), graph.buffer::<u32>("long", 3));
    let part = || inner.instance().name("part").bind("input", x);
    assert_error(graph.add(part()), Binding, &["`part`", "port `output`"]);
    assert_error(
        graph.add(part().bind("output", long)),
        Binding,
        &["8 bytes", "12"],
    );
    assert_error(graph.add(part().bind("outptu", x)), Name, &["are `output`"]);
    assert_error(
        graph.add(part().bind("output", x)),
        Binding,
        &["`part/scale`", "`x`"],
    );
    assert_eq!(graph.nodes().count(), 0);
    Ok(())
}

#[test]
fn a_shader_error_shows_its_file_line_and_a_caret() {
    for source in [
        "\n\nfn f() { let x = ; }",
        "\n\nfn f() -> u32 { return 1.5f; }",
    ] {
        let error = Graph::new()
            .named_module("ké ops.wgsl", source)
            .unwrap_err();
        let at = error.location().unwrap();
        assert_eq!((at.file.as_str(), at.line), ("ké ops.wgsl", 3));
        assert_error::<()>(Err(error), Shader, &["ké ops.wgsl:3:", "^"]);
    }
}

#[test]
fn depth_is_refused_before_it_overflows_a_stack() {
    let long = format!(
        "fn f(x: u32) -> u32 {{ return x{}; }}",
        " + x".repeat(100_000)
    );
    Graph::new().module(&long).unwrap();
    let deep = long.replace(" + x", " + (x");
    assert_error(Graph::new().module(&deep), Shader, &["nested"]);
    let (mut graph, ops) = graph();
    let x = graph.buffer::<u32>("x", 1);
    let deep = (0..200_000).fold(ops.fill(x, 1), |inner, _| Op::repeat(1, [inner]));
    assert_error(graph.add(deep), Unsupported, &["nest", "32"]);
}

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(Graph, Plan, Op, kernelgraph_wgpu::Error)>();
};
