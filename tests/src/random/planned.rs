//! Random plans, checked with no GPU.

use std::collections::{BTreeMap, BTreeSet};

use kernelgraph_wgpu::{EdgeKind, Plan, Result};

use super::{
    EVERYTHING,
    build::Built,
    generate::{Mix, generate},
    model::Model,
    seeds,
    spec::{Call, Node, Spec, Work},
};

/// Checks that inferred edges equal those found word by word, and that running only the live nodes, in
/// the most contrary order that the edges allow, gives what running all of them in order does.
pub fn check_random_plans() -> Result<()> {
    for seed in 0..seeds(400) {
        let inlining = false;
        let mut spec = generate(
            seed,
            Mix {
                inlining,
                ..EVERYTHING
            },
        );
        spec.script.retain(|call| !matches!(call, Call::Swap(..)));
        let built = Built::new(&spec)?;
        let facts = Facts::new(&built.graph.plan(built.outputs(&spec))?)?;
        let live = facts.only_live(&spec.phases[0]);
        let mut expected = BTreeSet::new();
        edges_by_word(&live, &mut expected);
        assert_eq!(facts.inferred, expected, "seed {seed}: {spec:?}");

        let planned = Spec {
            phases: vec![facts.latest_first(live)],
            ..spec.clone()
        };
        let (mut whole, mut pruned) = (Model::new(&spec), Model::new(&planned));
        for call in &spec.script {
            assert!(
                whole.call(call) == pruned.call(call),
                "seed {seed}: {spec:?}"
            );
        }
    }
    Ok(())
}

type Edges = BTreeSet<(usize, usize)>;

/// A plan in terms of node numbers.
struct Facts {
    live: BTreeSet<usize>,
    inferred: Edges,
    all: Edges,
}

impl Facts {
    fn new(plan: &Plan) -> Result<Self> {
        let number = |node| plan.graph().node_name(node).ok()?[1..].parse().ok();
        let edges = |explicit: bool| {
            let edges = plan.edges().into_iter();
            edges
                .filter(|edge| explicit || edge.kind != EdgeKind::Explicit)
                .filter_map(|edge| number(edge.from).zip(number(edge.to)))
                .collect()
        };
        Ok(Self {
            live: plan.live().filter_map(number).collect(),
            inferred: edges(false),
            all: edges(true),
        })
    }

    fn only_live(&self, nodes: &[Node]) -> Vec<Node> {
        let mut live = nodes.to_vec();
        live.retain(|node| self.live.contains(&node.number));
        for node in &mut live {
            if let Work::Block(_, body) = &mut node.work {
                *body = self.only_live(body);
            }
        }
        live
    }

    fn latest_first(&self, mut nodes: Vec<Node>) -> Vec<Node> {
        let mut ordered = Vec::new();
        while !nodes.is_empty() {
            let waits = |later: &Node| {
                let mut earlier = nodes.iter();
                earlier.any(|earlier| self.all.contains(&(earlier.number, later.number)))
            };
            let ready = nodes.iter().rposition(|node| !waits(node));
            let mut node = nodes.remove(ready.expect("a plan has no cycle"));
            if let Work::Block(_, body) = &mut node.work {
                *body = self.latest_first(std::mem::take(body));
            }
            ordered.push(node);
        }
        ordered
    }
}

/// Each use of a word follows its last writer, and a write also follows the readers since.
fn edges_by_word(nodes: &[Node], edges: &mut Edges) {
    let mut history: BTreeMap<(usize, usize), (Option<usize>, Vec<usize>)> = BTreeMap::new();
    for node in nodes {
        let mut uses: Vec<_> = node.subtree().into_iter().flat_map(Node::uses).collect();
        uses.sort_by_key(|&(_, writes)| writes);
        for (span, writes) in uses {
            for word in span.words.clone() {
                let (writer, readers) = history.entry((span.resource, word)).or_default();
                let mut earlier = Vec::from_iter(*writer);
                if writes {
                    earlier.append(readers);
                    *writer = Some(node.number);
                } else {
                    readers.push(node.number);
                }
                earlier.retain(|&earlier| earlier != node.number);
                edges.extend(earlier.into_iter().map(|earlier| (earlier, node.number)));
            }
        }
        edges_by_word(node.body(), edges);
    }
}
