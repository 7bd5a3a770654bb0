//! Graphs in which nodes use many overlapping ranges, or follow large groups.

use std::{collections::BTreeSet, ops::Range};

use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::{Buffer, ErrorKind, Graph, Node, Op, Plan, Result};

/// Copies between ranges of `x` and words of their own, so that only `x` orders them.
struct Ranges {
    graph: Graph,
    x: Buffer<u32>,
    /// Each node with its words of `x`, and whether it writes them.
    uses: Vec<(Node, Range<usize>, bool)>,
}

impl Ranges {
    fn new(words: usize) -> Self {
        let mut graph = Graph::new();
        let (x, uses) = (graph.buffer("x", words), Vec::new());
        Self { graph, x, uses }
    }

    fn add(&mut self, words: Range<usize>, writes: bool) {
        let range = self.x.range(words.clone());
        let op = match writes {
            true => Op::clear(range),
            false => Op::copy(range, self.graph.buffer::<u32>("own", words.len())),
        };
        let node = self.graph.add(op.keep()).unwrap();
        self.uses.push((node, words, writes));
    }
}

/// All that each node follows, directly or not, given its direct predecessors.
fn closure(count: usize, direct: impl Fn(usize, usize) -> bool) -> Vec<BTreeSet<usize>> {
    let mut all: Vec<BTreeSet<usize>> = Vec::new();
    for later in 0..count {
        let mut own = BTreeSet::new();
        for earlier in (0..later).rev().filter(|&earlier| direct(earlier, later)) {
            if own.insert(earlier) {
                own.extend(&all[earlier]);
            }
        }
        all.push(own);
    }
    all
}

#[test]
fn the_listed_edges_imply_every_conflict_and_nothing_else() -> Result<()> {
    const WORDS: usize = 400;
    let mut crowded = 0;
    for seed in 0..6 {
        let (mut ranges, mut rng) = (Ranges::new(WORDS), SmallRng::seed_from_u64(seed));
        (0..WORDS / 2).for_each(|at| ranges.add(2 * at..2 * at + 1, true));
        for _ in 0..300 {
            let writes = rng.random_bool([0.5, 0.02][seed as usize % 2]);
            let len = rng.random_range(1..if writes { 4 } else { WORDS });
            let start = rng.random_range(0..=WORDS - len);
            ranges.add(start..start + len, writes);
        }
        let (plan, uses) = (ranges.graph.plan(())?, &ranges.uses);
        let conflicts = closure(uses.len(), |a, b| {
            let ((_, a, a_writes), (_, b, b_writes)) = (&uses[a], &uses[b]);
            (*a_writes || *b_writes) && a.start < b.end && b.start < a.end
        });
        let edges = BTreeSet::from_iter(plan.edges().iter().map(|edge| (edge.from, edge.to)));
        let listed = closure(uses.len(), |a, b| edges.contains(&(uses[a].0, uses[b].0)));
        assert!(listed == conflicts, "seed {seed}");
        for (later, earlier) in conflicts.iter().enumerate() {
            let wave = earlier.iter().map(|&earlier| plan.waves[earlier] + 1).max();
            assert_eq!(plan.waves[later], wave.unwrap_or(0), "seed {seed}");
        }
        let sets = uses.iter().flat_map(|used| plan.predecessors(used.0.key));
        crowded += sets.filter(|edge| !plan.sets().is_small(edge.0)).count();
    }
    assert!(crowded > 100, "{crowded}");
    Ok(())
}

/// What a plan keeps of its edges.
fn links(plan: &Plan) -> usize {
    let edges = plan.live().flat_map(|node| plan.predecessors(node.key));
    edges.count() + plan.sets().union_count()
}

#[test]
fn links_and_listed_edges_grow_with_the_nodes() -> Result<()> {
    type Step = fn(&mut Ranges, usize, usize);
    const WRITE: Step = |ranges, at, _| ranges.add(at..at + 1, true);
    const READ: Step = |ranges, at, _| ranges.add(at..at + 1, false);
    const READ_ALL: Step = |ranges, _, len| ranges.add(0..len, false);
    const READ_SO_FAR: Step = |ranges, at, _| ranges.add(0..at + 1, false);
    // Each shape is some rounds over the words, with whether most of its edges are implied.
    let shapes: [(&[&[Step]], bool); 5] = [
        (&[&[READ_ALL, WRITE]], true),
        (&[&[READ_ALL], &[READ]], true),
        (&[&[WRITE, READ_SO_FAR]], false),
        (&[&[WRITE], &[READ_ALL]], false),
        (&[&[READ_ALL], &[WRITE]], false),
    ];
    for (shape, (rounds, implied)) in shapes.into_iter().enumerate() {
        let [small, large] = [500, 4000].map(|len| {
            let mut ranges = Ranges::new(len);
            for round in rounds {
                for at in 0..len {
                    round.iter().for_each(|step| step(&mut ranges, at, len));
                }
            }
            ranges.graph.plan(()).unwrap()
        });
        assert!(links(&large) <= 12 * links(&small), "shape {shape}");
        if implied {
            let listed = [small, large].map(|plan| plan.edges().len());
            assert!(listed[1] <= 12 * listed[0], "shape {shape}: {listed:?}");
        }
    }
    Ok(())
}

#[test]
fn a_group_follows_a_group_by_one_link_for_each_node() -> Result<()> {
    const LEN: usize = 300;
    let mut graph = Graph::new();
    let [x, y] = ["x", "y"].map(|name| graph.buffer::<u32>(name, LEN));
    let [later, earlier] = [x, y].map(|buffer| {
        let clear = |at| graph.add(Op::clear(buffer.range(at..at + 1))).unwrap();
        Vec::from_iter((0..LEN).map(clear))
    });
    graph.order_groups([(earlier.clone(), later.clone())].into_iter())?;
    let refusal = graph.order([(later[7], earlier[200])]).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Cycle);
    assert!(refusal.to_string().contains("`clear#7` → `clear#500`"));
    let plan = graph.plan(x)?;
    assert_eq!(plan.waves(), [earlier, later]);
    assert_eq!((links(&plan), plan.edges().len()), (2 * LEN - 1, LEN * LEN));
    Ok(())
}
