//! Plans, asserted with no GPU.

use kernelgraph_tests::support::{assert_error, graph};
use kernelgraph_wgpu::{
    Buffer, EdgeKind, EdgeKind::*, ErrorKind, Format, Graph, Lifetime, Node, Op, Plan, Reason,
    Result, TextureShape,
};

fn buffers<const N: usize>(graph: &mut Graph, names: [&str; N]) -> [Buffer<u32>; N] {
    names.map(|name| graph.buffer(name, 128))
}

fn add<const N: usize>(graph: &mut Graph, ops: [Op; N]) -> [Node; N] {
    ops.map(|op| graph.add(op).unwrap())
}

fn edges(plan: &Plan) -> Vec<(Node, Node, EdgeKind)> {
    let edges = plan.edges().into_iter();
    let mut edges = Vec::from_iter(edges.map(|edge| (edge.from, edge.to, edge.kind)));
    edges.sort();
    edges
}

fn pruned(plan: &Plan) -> Vec<Node> {
    plan.pruned().collect()
}

//   a ─x─▶ b ─┐
//   │         ▼
//   └─x─▶ c ─▶ d      b and c read x; d writes it again
#[test]
fn edges_go_to_the_last_writer_and_the_readers_since() -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y, z] = buffers(&mut graph, ["x", "y", "z"]);
    let [a, b, c, d] = add(
        &mut graph,
        [
            ops.mark(x, 0),
            ops.sum(x, y),
            ops.peek(x, z),
            ops.mark(x, 1),
        ],
    );
    let plan = graph.plan([x, y, z])?;
    let expected = [
        (a, b, ReadAfterWrite),
        (a, c, ReadAfterWrite),
        (a, d, WriteAfterWrite),
        (b, d, WriteAfterRead),
        (c, d, WriteAfterRead),
    ];
    assert_eq!(edges(&plan), expected);
    assert_eq!(plan.waves(), [vec![a], vec![b, c], vec![d]]);
    assert!(
        plan.edges()
            .iter()
            .all(|edge| edge.resource == Some(x.into()))
    );
    Ok(())
}

//   low ──x[..64]──▶ first      high ─x[64..]─▶ (unread)
#[test]
fn disjoint_ranges_have_no_edge_and_keep_nothing_alive() -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y] = buffers(&mut graph, ["x", "y"]);
    let [low, high, first] = add(
        &mut graph,
        [
            ops.mark(x.range(..64), 0),
            ops.mark(x.range(64..), 0),
            ops.sum(x.range(..64), y),
        ],
    );
    assert_eq!(pruned(&graph.plan(y)?), [high]);
    let plan = graph.plan((x, y))?;
    assert_eq!(edges(&plan), [(low, first, ReadAfterWrite)]);
    assert_eq!(plan.waves(), [vec![low, high], vec![first]]);
    Ok(())
}

//   reader ┄x┄▶ (dead) ┄x┄▶ writer        dead would put writer a wave later
#[test]
fn order_never_depends_on_a_pruned_node() -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y, z] = buffers(&mut graph, ["x", "y", "z"]);
    let [reader, idle, dead, writer] = add(
        &mut graph,
        [ops.sum(x, y), ops.sum(x, z), ops.mark(x, 0), Op::clear(x)],
    );
    let plan = graph.plan((x, y))?;
    assert_eq!(
        pruned(&plan),
        [idle, dead],
        "a write-after-read edge keeps nothing alive"
    );
    assert_eq!(edges(&plan), [(reader, writer, WriteAfterRead)]);
    assert_eq!(plan.waves(), [[reader], [writer]]);
    assert_eq!(plan.reason(dead)?, Reason::Overwritten(writer, x.into()));
    Ok(())
}

#[test]
fn only_a_certain_whole_write_prunes_earlier_writers() -> Result<()> {
    for case in 0..10 {
        let (mut graph, ops) = graph();
        let [x, other] = buffers(&mut graph, ["x", "other"]);
        let count = graph.count("count", 1, 1)?;
        let index = graph.parameter("index", 0_u32);
        let promising = |op: Op| {
            op.bind("output", x)
                .bind("value", index)
                .overwrites("output")
        };
        let mark = ops.kernel("mark");
        let (later, whole) = match case {
            0 => (Op::clear(x), true),
            1 => (Op::copy(other, x), true),
            2 => (promising(mark.threads(1024)), true),
            3 => (
                Op::repeat(2, [Op::clear(x.range(..9)), Op::clear(x.range(9..))]),
                true,
            ),
            4 => (ops.mark(x, 1), false),
            5 => (Op::clear(x.range(1..)), false),
            6 => (Op::when(other, [Op::clear(x)]), false),
            7 => (Op::repeat(count, [Op::clear(x)]), false),
            8 => (promising(mark.threads(count)), false),
            _ => (promising(mark.indirect(other)), false),
        };
        let [earlier, _] = add(&mut graph, [ops.mark(x, 0), later]);
        assert_eq!(pruned(&graph.plan(x)?) == [earlier], whole, "case {case}");
    }
    Ok(())
}

//   source ─x─▶ kept        named ┄┄▶ last ─▶ y        lost ─w─▶ unread
#[test]
fn every_node_has_its_reason() -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y, z, w, v] = buffers(&mut graph, ["x", "y", "z", "w", "v"]);
    let [source, kept, named, lost, unread, elsewhere] = add(
        &mut graph,
        [
            ops.mark(x, 0),
            ops.sum(x, z).keep(),
            ops.mark(z, 5).name("named"),
            ops.mark(w, 0),
            ops.sum(w, v),
            ops.mark(y, 0).phase("setup"),
        ],
    );
    let last = graph.add(ops.mark(y, 1).after(named))?;
    let plan = graph.plan(y)?;
    for (node, reason) in [
        (source, Reason::Feeds(kept, x.into())),
        (kept, Reason::Keep),
        (named, Reason::Precedes(last)),
        (last, Reason::Output(y.into())),
        (lost, Reason::FeedsPruned(unread, w.into())),
        (unread, Reason::Unread),
        (elsewhere, Reason::OtherPhase),
    ] {
        assert_eq!(plan.reason(node)?, reason);
    }
    assert_eq!(
        Vec::from_iter(graph.plan_phase("setup", y)?.live()),
        [elsewhere]
    );
    Ok(())
}

//   flag ─▶ [ if: inner ]        counts ─▶ indirect
#[test]
fn conditions_and_indirect_counts_are_reads() -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y, z] = buffers(&mut graph, ["x", "y", "z"]);
    let [flag, counts, block, indirect] = add(
        &mut graph,
        [
            Op::clear(x.range(..1)),
            Op::clear(x.range(3..4)),
            Op::when(x, [ops.mark(y, 0)]),
            ops.kernel("tally")
                .indirect(x.range(1..))
                .bind("counter", z),
        ],
    );
    let expected = [
        (flag, block, ReadAfterWrite),
        (counts, indirect, ReadAfterWrite),
    ];
    assert_eq!(edges(&graph.plan((y, z))?), expected);
    Ok(())
}

//   ┌─▶ reader ─▶ y
//   └── writer          in a loop, or through a persistent buffer
#[test]
fn a_later_node_lives_for_the_next_iteration_or_run() -> Result<()> {
    for (times, lifetime, live) in [
        (1, Lifetime::Scratch, false),
        (2, Lifetime::Scratch, true),
        (1, Lifetime::Persistent, true),
        (1, Lifetime::Imported, true),
    ] {
        let (mut graph, ops) = graph();
        let (x, y) = (
            graph.buffer_with::<u32>("x", 1, lifetime),
            graph.buffer::<u32>("y", 1),
        );
        graph.add(Op::repeat(times, [ops.sum(x, y), ops.mark(x, 0)]))?;
        assert_eq!(
            pruned(&graph.plan(y)?).is_empty(),
            live,
            "{times} × {lifetime:?}"
        );
    }
    Ok(())
}

#[test]
fn mip_levels_are_separate_ranges() -> Result<()> {
    let mut graph = Graph::new();
    let image = graph.texture("image", TextureShape::d2(2, 2, Format::R32Uint).mips(2));
    let y = graph.buffer::<u32>("y", 1);
    let [top, small, copy] = add(
        &mut graph,
        [
            Op::clear(image.mip(0)),
            Op::clear(image.mip(1)),
            Op::copy(image.mip(1), y),
        ],
    );
    assert_eq!(pruned(&graph.plan(y)?), [top]);
    assert_eq!(
        edges(&graph.plan((image, y))?),
        [(small, copy, ReadAfterWrite)]
    );
    Ok(())
}

//   c ┄┄▶ a ─x─▶ b        and b ┄┄▶ c would close a cycle, though none of them is live
#[test]
fn explicit_edges_reorder_and_cycles_are_refused_whole() -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y, z, w] = buffers(&mut graph, ["x", "y", "z", "w"]);
    let [a, b, c, d] = add(
        &mut graph,
        [
            ops.mark(x, 0).name("a"),
            ops.sum(x, y).name("b"),
            ops.mark(z, 0).name("c"),
            ops.mark(w, 0),
        ],
    );
    graph.order([(c, a)])?;
    let refused = graph.order([(d, b), (b, c)]);
    assert_error(
        refused,
        ErrorKind::Cycle,
        &["`a` → `b`", "`b` → `c`", "`c` → `a`"],
    );
    assert_error(graph.order([(d, d)]), ErrorKind::Cycle, &["`mark#3`"]);
    assert_eq!(graph.plan(y)?.waves(), [[c], [a], [b]]);
    graph.remove(c)?;
    assert_eq!(graph.plan(y)?.waves(), [[a], [b]]);
    Ok(())
}

fn marking_subgraph() -> Graph {
    let (mut inner, ops) = graph();
    let out = inner.port::<u32>("out", 128);
    add(&mut inner, [ops.mark(out, 0).name("inner")]);
    inner
}

//   before ┄┄▶ [ part: inner ] ┄┄▶ after
#[test]
fn an_instance_stands_for_all_its_nodes() -> Result<()> {
    for up_front in [true, false] {
        let (mut graph, ops) = graph();
        let [x, y, z] = buffers(&mut graph, ["x", "y", "z"]);
        let before = graph.add(ops.mark(x, 0))?;
        let part = marking_subgraph().instance().name("part").bind("out", y);
        let part = graph.add(if up_front { part.after(before) } else { part })?;
        if !up_front {
            graph.order([(before, part)])?;
        }
        let (inner, after) = (
            graph.node("part/inner")?,
            graph.add(ops.mark(z, 0).after(part))?,
        );
        assert_eq!(graph.plan(y)?.waves(), [[before], [inner]]);
        assert_eq!(graph.plan(z)?.waves(), [[before], [inner], [part], [after]]);
        graph.remove(part)?;
        assert_eq!(Vec::from_iter(graph.nodes()), [before, after]);
    }
    Ok(())
}

#[test]
fn a_long_chain_plans_and_drops_on_a_small_stack() {
    const NODES: usize = 200_000;
    let chain = || {
        let (mut graph, ops) = graph();
        let x = graph.buffer::<u32>("x", 1);
        let nodes = Vec::from_iter((0..NODES).map(|_| graph.add(ops.increase(x, 1)).unwrap()));
        assert_eq!(graph.plan(x).unwrap().waves().len(), NODES);
        let refusal = graph.order([(nodes[NODES - 1], nodes[0])]).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Cycle);
        assert!(
            refusal.to_string().len() < 10_000,
            "the message must stay readable"
        );
    };
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(chain);
    thread.unwrap().join().unwrap();
}

/// There are 2⁶⁴ paths, so a planner that follows them does not end.
#[test]
fn diamonds_in_a_row_plan() -> Result<()> {
    let (mut graph, ops) = graph();
    let mut top = graph.buffer::<u32>("top", 128);
    for _ in 0..64 {
        let [left, right, bottom] = buffers(&mut graph, ["left", "right", "bottom"]);
        add(
            &mut graph,
            [
                ops.sum(top, left),
                ops.sum(top, right),
                ops.add(left, right, bottom),
            ],
        );
        top = bottom;
    }
    let plan = graph.plan(top)?;
    assert_eq!((plan.waves().len(), plan.edges().len()), (128, 4 * 64 - 2));
    Ok(())
}

#[test]
fn dot_keeps_names_as_text() -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y, z] = buffers(&mut graph, ["x\"]; evil", "y", "z"]);
    add(
        &mut graph,
        [ops.mark(x, 0).name("a\\N\n"), ops.sum(x, y), ops.mark(z, 0)],
    );
    let dot = graph.plan(y)?.to_dot();
    assert!(dot.contains(r#"n0 -> n1 [label="x\"]; evil""#), "{dot}");
    assert!(dot.contains(r#"label="a\\N\\u{a}""#), "{dot}");
    assert!(
        dot.lines()
            .any(|line| line.contains("mark#2") && line.contains("gray")),
        "{dot}"
    );
    Ok(())
}

#[test]
fn random_plans_agree_with_the_model() -> Result<()> {
    kernelgraph_tests::check_random_plans()
}
