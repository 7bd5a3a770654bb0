//! Finding what a graph holds by name, and what is said of instances.

use kernelgraph_tests::support::{assert_error, graph};
use kernelgraph_wgpu::{ErrorKind, Format, Graph, Lifetime, Op, Reason, Result, TextureShape};

fn filler() -> Result<Graph> {
    let (mut inner, ops) = graph();
    let (own, out) = (inner.buffer::<u32>("own", 3), inner.port::<u32>("out", 3));
    inner.add(ops.fill(own, 1))?;
    inner.add(Op::copy(own, out).name("copy"))?;
    Ok(inner)
}

#[test]
fn an_instance_is_pruned_only_if_all_its_nodes_are() -> Result<()> {
    let mut graph = Graph::new();
    let [x, y] = ["x", "y"].map(|name| graph.buffer::<u32>(name, 3));
    let wanted = graph.add(filler()?.instance().name("wanted").bind("out", x))?;
    let spare = graph.add(filler()?.instance().name("spare").bind("out", y))?;
    let plan = graph.plan(x)?;
    assert_eq!(
        plan.reason(wanted)?,
        Reason::Holds(graph.node("wanted/fill#0")?)
    );
    let pruned = [
        graph.node("spare/fill#0")?,
        graph.node("spare/copy")?,
        spare,
    ];
    assert_eq!(Vec::from_iter(plan.pruned()), pruned);
    Ok(())
}

#[test]
fn every_node_is_found_by_the_name_that_it_prints() -> Result<()> {
    let mut graph = filler()?;
    let x = graph.buffer::<u32>("x", 3);
    graph.add(filler()?.instance().bind("out", x))?;
    for node in graph.nodes() {
        assert_eq!(graph.node(&graph.node_name(node)?)?, node);
    }
    Ok(())
}

#[test]
fn a_resource_is_found_by_name_and_gets_only_its_own_type() -> Result<()> {
    let mut graph = Graph::new();
    let x = graph.buffer::<u32>("x", 3);
    graph.add(filler()?.instance().name("one").bind("out", x))?;
    assert_eq!(graph.as_buffer::<u32>(graph.resource("x")?)?, x);
    let own = graph.resource("one/own")?;
    graph.as_buffer::<[u32; 3]>(own)?;
    assert_error(
        graph.as_buffer::<f32>(own),
        ErrorKind::Binding,
        &["`one/own`", "u32", "f32"],
    );
    assert_error(
        graph.as_buffer::<[u32; 2]>(own),
        ErrorKind::Binding,
        &["12 bytes"],
    );
    assert_error(graph.resource("own"), ErrorKind::Name, &["`one/own`"]);
    let twin = graph.texture("x", TextureShape::d2(1, 1, Format::R32Uint));
    assert_error(
        graph.as_buffer::<u32>(twin),
        ErrorKind::Binding,
        &["texture"],
    );
    assert_error(graph.resource("x"), ErrorKind::Name, &["several", "`x`"]);
    Ok(())
}

#[test]
fn a_name_that_is_taken_is_blamed_itself() -> Result<()> {
    let (mut graph, mut inner) = (Graph::new(), filler()?);
    let x = graph.buffer::<u32>("x", 3);
    let instance = |inner: &Graph, name: &str| inner.instance().name(name).bind("out", x);
    graph.add(instance(&inner, "one"))?;
    let error = graph.add(instance(&inner, "one")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "node `one` (instance): another node has that name"
    );
    inner.port::<u32>("out", 3);
    assert_error(
        graph.add(instance(&inner, "two")),
        ErrorKind::Name,
        &["two ports", "`out`"],
    );
    Ok(())
}

#[test]
fn a_compile_that_misses_every_phase_names_them() -> Result<()> {
    let (device, (mut graph, ops)) = (crate::device(), graph());
    let x = graph.buffer_with::<u32>("x", 1, Lifetime::Persistent);
    graph.add(ops.fill(x, 1).phase("step"))?;
    let warnings = device.compile(&graph, x)?.warnings();
    assert!(
        matches!(&warnings[..], [warning] if warning.contains("`step`")),
        "{warnings:?}"
    );
    assert!(
        device
            .compiler()
            .phase("step")
            .compile(&graph, x)?
            .warnings()
            .is_empty()
    );
    Ok(())
}
