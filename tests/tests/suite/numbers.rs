//! Rust's default types of number are refused where they would give garbage.

use bytemuck::Pod;
use kernelgraph_tests::support::assert_error;
use kernelgraph_wgpu::{ErrorKind, Format, Graph, Op, Resource, Result, TextureShape};

/// Adds a launch that takes `x` as a `ty`, and writes the bits of `expression` to `y`.
fn launch(graph: &mut Graph, x: Resource, ty: &str, expression: &str) -> Result<Resource> {
    let module = graph.module(&format!(
        "struct Floats {{ a: f32, b: f32 }}
        struct Mixed {{ a: f32, b: i32 }}
        @group(0) @binding(0) var<storage> x: {ty};
        @group(0) @binding(1) var<storage, read_write> y: u32;
        @compute @workgroup_size(1) fn main() {{ y = bitcast<u32>({expression}); }}"
    ))?;
    let y = graph.buffer::<u32>("y", 1);
    graph.add(module.kernel("main")?.threads(1).bind("x", x).bind("y", y))?;
    Ok(y.into())
}

fn bind<T: Pod>(element: T, ty: &str) -> Result<Resource> {
    let mut graph = Graph::new();
    let x = graph.buffer_from("x", &[element; 16]);
    launch(
        &mut graph,
        x.into(),
        &format!("array<{ty}>"),
        "arrayLength(&x)",
    )
}

#[test]
fn a_binding_refuses_slips_and_takes_what_people_pack() -> Result<()> {
    for (refused, held) in [
        (bind(1.0, "f32"), "f64"),
        (bind(1.0, "u32"), "f64"),
        (bind([[1.0; 4]; 4], "mat4x4f"), "f64"),
        (bind(1, "f32"), "i32"),
        (bind([1, 2], "Floats"), "i32"),
        (bind(1_u64, "vec2f"), "u64"),
        (bind(1_usize, "u32"), "usize"),
    ] {
        assert_error(refused, ErrorKind::Binding, &["`x`", held, "reinterpret"]);
    }
    bind(1, "i32")?;
    bind(1, "u32")?;
    bind(1, "Mixed")?;
    bind(1_u8, "f32")?;
    bind(1_u32, "f32")?;
    bind(1_f32, "u32")?;
    bind(1_u64, "vec2u")?;
    bind(std::num::Wrapping(1), "f32").map(drop)
}

#[test]
fn slips_are_found_in_textures_copies_flags_probes_and_ports() -> Result<()> {
    let mut graph = Graph::new();
    let (doubles, ints) = (graph.buffer_from("a", &[1.0]), graph.buffer_from("b", &[1]));
    let floats = graph.buffer::<f32>("floats", 1);
    let shape = TextureShape::d2(1, 1, Format::R32Float);
    let (filled, empty) = (
        graph.texture_from("t", shape, &[1]),
        graph.texture("u", shape),
    );
    let mut inner = Graph::new();
    let port = inner.port::<f32>("port", 1);
    launch(&mut inner, port.into(), "f32", "x")?;
    for op in [
        Op::copy(filled, empty),
        Op::copy(ints, empty),
        Op::copy(ints, floats),
        Op::when(doubles, [Op::clear(floats)]),
        inner.instance().bind("port", ints),
    ] {
        assert_error(graph.add(op), ErrorKind::Binding, &["reinterpret"]);
    }
    let clear = graph.add(Op::clear(ints))?;
    let probe = graph.probe(clear, ints)?;
    let refused = launch(&mut graph, probe.into(), "f32", "x");
    assert_error(refused, ErrorKind::Binding, &["i32"]);
    Ok(())
}

#[test]
fn a_reinterpretation_can_be_meant() -> Result<()> {
    let mut graph = Graph::new();
    let x = graph.buffer_from("x", &[0x4040_0000]);
    graph.reinterpret(x)?;
    let y = launch(&mut graph, x.into(), "f32", "x * 2.0")?;
    let mut program = crate::device().compile(&graph, y)?;
    program.run()?;
    assert_eq!(program.read(y).wait()?, 6_f32.to_le_bytes());
    Ok(())
}
