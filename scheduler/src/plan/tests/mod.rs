//! Random graphs of copies, clears and blocks, run word by word with and without the planner's shortcuts.

mod ranges;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use slotmap::SecondaryMap;

use super::Plan;
use crate::{
    Buffer, Graph, Lifetime, Op, Result,
    graph::{GraphData, NodeKey, NodeKind, ResourceKey, Slice},
};

type Memory = SecondaryMap<ResourceKey, Vec<u8>>;

/// Memory as the first run finds it. What is uninitialised holds `garbage` in each byte.
fn fresh(graph: &GraphData, garbage: u8) -> Memory {
    let contents = graph.resources.iter().map(|(key, def)| {
        let byte = garbage * u8::from(def.lifetime == Lifetime::Uninitialized);
        let blank = vec![byte; def.extent() as usize];
        (key, def.data.as_ref().map_or(blank, |data| data.to_vec()))
    });
    contents.collect()
}

/// Runs the nodes of `block` that `nodes` lists, in that order.
fn run(graph: &GraphData, nodes: &[NodeKey], block: Option<NodeKey>, memory: &mut Memory) {
    let bytes = |slice: Slice| slice.start as usize..slice.end as usize;
    for &key in nodes
        .iter()
        .filter(|&&key| graph.nodes[key].parent == block)
    {
        match graph.nodes[key].kind {
            NodeKind::Clear(target) => memory[target.resource][bytes(target)].fill(0),
            NodeKind::Copy { from, to } => {
                assert_ne!(from.resource, to.resource);
                let data = memory[from.resource][bytes(from)].to_vec();
                memory[to.resource][bytes(to)].copy_from_slice(&data);
            }
            NodeKind::Block(control) => {
                for _ in 0..control.times.resolve(|_| 0) {
                    let off = |flag: Slice| memory[flag.resource][bytes(flag)] == [0; 4];
                    if control.flag.is_some_and(off) {
                        break;
                    }
                    run(graph, nodes, Some(key), memory);
                }
            }
            _ => unreachable!("the graphs have no other nodes"),
        }
    }
}

/// The outputs after each of three runs of `nodes`.
fn outputs(plan: &Plan, nodes: &[NodeKey]) -> Vec<Vec<u8>> {
    outputs_with(plan, nodes, 1)
}

fn outputs_with(plan: &Plan, nodes: &[NodeKey], garbage: u8) -> Vec<Vec<u8>> {
    let graph = plan.graph().data();
    let (mut memory, mut seen) = (fresh(graph, garbage), Vec::new());
    for _ in 0..3 {
        let scratch = fresh(graph, garbage).into_iter();
        memory.extend(scratch.filter(|(key, _)| !graph.resources[*key].lifetime.outlives_run()));
        run(graph, nodes, None, &mut memory);
        seen.extend(plan.output_keys().iter().map(|&key| memory[key].clone()));
    }
    seen
}

fn live(plan: &Plan) -> Vec<NodeKey> {
    plan.live().map(|node| node.key).collect()
}

struct Generator {
    rng: SmallRng,
    /// Buffers of two words.
    pairs: Vec<Buffer<u32>>,
    /// Distinct words to copy from, of which some are 0.
    words: Buffer<u32>,
    /// Each read goes to a new place here.
    log: Buffer<u32>,
    logged: usize,
}

impl Generator {
    fn body(&mut self, most: usize, depth: usize) -> Vec<Op> {
        let len = self.rng.random_range(1..=most);
        (0..len).map(|_| self.op(depth)).collect()
    }

    fn op(&mut self, depth: usize) -> Op {
        let (rng, count) = (&mut self.rng, self.pairs.len());
        let (at, word, half) = (
            rng.random_range(0..count),
            rng.random_range(0..62),
            rng.random_range(0..2),
        );
        let (pair, times) = (self.pairs[at], rng.random_range(0..4_u32));
        let (other, half) = ((at + rng.random_range(1..count)) % count, half..half + 1);
        match rng.random_range(0..if depth < 2 { 17 } else { 14 }) {
            0..5 => Op::copy(self.pairs[other], pair),
            5..8 => Op::copy(self.words.range(word..word + 2), pair),
            8 | 9 => Op::copy(self.words.range(word..word + 1), pair.range(half)),
            10 => Op::copy(self.pairs[other].range(..1), pair.range(half)),
            11 => Op::clear(pair),
            12 | 13 => {
                self.logged += 2;
                Op::copy(pair, self.log.range(self.logged - 2..self.logged))
            }
            14 => Op::repeat(times, self.body(4, depth + 1)),
            15 => Op::when(pair.range(half), self.body(4, depth + 1)),
            _ => Op::repeat_while(pair.range(half), times, self.body(4, depth + 1)),
        }
    }
}

fn random_plan(seed: u64) -> Result<Plan> {
    use Lifetime::{Persistent, Scratch, Uninitialized};
    let (mut graph, mut rng) = (Graph::new(), SmallRng::seed_from_u64(seed));
    let pair = |_| {
        let lifetime = [Persistent, Uninitialized, Scratch, Scratch][rng.random_range(0..4)];
        graph.buffer_with("pair", 2, lifetime)
    };
    let pairs: Vec<_> = (0..3 + seed % 3).map(pair).collect();
    let words = (0..64).map(|at| if at % 3 == 0 { 0 } else { at + 1 });
    let (words, log) = (
        graph.buffer_from("words", &Vec::from_iter(words)),
        graph.buffer("log", 256),
    );
    let outputs = [log, pairs[0], pairs[seed as usize % 2]];
    let mut generator = Generator {
        rng,
        pairs,
        words,
        log,
        logged: 0,
    };
    for op in generator.body(12, 0) {
        graph.add(op)?;
    }
    graph.plan(outputs)
}

#[test]
fn pruning_and_coalescing_change_no_output() -> Result<()> {
    let mut renamed_in_blocks = 0;
    for seed in 0..5000 {
        let plan = random_plan(seed)?;
        let graph = plan.graph().data();
        let expected = outputs(&plan, &Vec::from_iter(graph.program_order().map(|it| it.0)));
        assert_eq!(outputs(&plan, &live(&plan)), expected, "seed {seed}");
        let is_defined =
            [0, 2].map(|it| outputs_with(&plan, &live(&plan), it) == expected) == [true; 2];
        if let Some((renamed, renaming)) = plan.coalesce(&[]).filter(|_| is_defined) {
            assert_eq!(outputs(&renamed, &live(&renamed)), expected, "seed {seed}");
            let mut copies = renaming.copies.iter();
            renamed_in_blocks += u32::from(copies.any(|&key| graph.nodes[key].parent.is_some()));
        }
    }
    assert!(renamed_in_blocks > 150, "{renamed_in_blocks}");
    Ok(())
}
