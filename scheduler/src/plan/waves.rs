//! Waves: each node runs as early as its edges allow.

use petgraph::{Direction, graph::NodeIndex};

use super::{
    edges::Dependencies,
    program::{Index, Program},
};
use crate::{Error, Result, error, graph::GraphData};

/// A long cycle's error lists this many nodes from each end.
const CYCLE_ENDS: usize = 32;

/// Each node's wave within its block, or an error that lists a cycle.
pub(crate) fn assign(
    graph: &GraphData,
    program: &Program,
    edges: &Dependencies,
) -> Result<Vec<u32>> {
    let mut waves = vec![0_u32; edges.node_count()];
    let raw = edges.raw_edges();
    // Inferred edges run forwards and are stored by their later node, so mostly one sweep will do.
    if raw.iter().all(|edge| edge.source() < edge.target())
        && raw.is_sorted_by_key(|edge| edge.target())
    {
        for edge in raw {
            waves[edge.target().index()] =
                waves[edge.target().index()].max(waves[edge.source().index()] + 1);
        }
        return Ok(waves);
    }
    let mut waiting = vec![0_u32; waves.len()];
    raw.iter()
        .for_each(|edge| waiting[edge.target().index()] += 1);
    let mut ready: Vec<_> = edges
        .node_indices()
        .filter(|node| waiting[node.index()] == 0)
        .collect();
    while let Some(node) = ready.pop() {
        for later in edges.neighbors(node) {
            waves[later.index()] = waves[later.index()].max(waves[node.index()] + 1);
            waiting[later.index()] -= 1;
            if waiting[later.index()] == 0 {
                ready.push(later);
            }
        }
    }
    match edges.node_indices().find(|node| waiting[node.index()] > 0) {
        Some(stuck) => Err(cycle(graph, program, edges, &waiting, stuck)),
        None => Ok(waves),
    }
}

/// Every stuck node waits for another, so walking backwards from one must come round.
#[cold]
fn cycle(
    graph: &GraphData,
    program: &Program,
    edges: &Dependencies,
    waiting: &[u32],
    stuck: NodeIndex<Index>,
) -> Error {
    let mut path = indexmap::IndexSet::new();
    let mut node = stuck;
    while path.insert(node) {
        let mut earlier = edges.neighbors_directed(node, Direction::Incoming);
        node = earlier
            .find(|earlier| waiting[earlier.index()] > 0)
            .expect("a stuck node waits for a stuck node");
    }
    let around = path.iter().skip_while(|&&step| step != node).chain([&node]);
    let mut names: Vec<String> = around
        .map(|step| format!("`{}`", graph.node_name(program.entries[step.index()].key)))
        .collect();
    names.reverse();
    if names.len() > 2 * CYCLE_ENDS + 1 {
        let middle = CYCLE_ENDS..names.len() - CYCLE_ENDS;
        let gap = format!("({} more)", middle.len());
        names.splice(middle, [gap]);
    }
    error!(Cycle, "explicit edges close a cycle: {}", names.join(" → "))
}
