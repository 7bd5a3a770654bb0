//! Waves: each node runs as early as its edges allow.

use super::{
    edges::Dependencies,
    program::{Index, Program},
    sets::Set,
};
use crate::{Error, Result, error, graph::GraphData};

/// A long cycle's error lists this many nodes from each end.
const CYCLE_ENDS: usize = 32;

const UNSEEN: u32 = u32::MAX;
const ON_PATH: u32 = u32::MAX - 1;

/// A node or a union on the path of the search.
struct Frame {
    set: Set,
    /// How many of the sets that it waits for are done.
    done: usize,
    wave: u32,
}

/// Each node's wave within its block, or an error that lists a cycle.
///
/// This is a depth-first search towards earlier nodes. A union's wave is that of its last member to run.
pub(crate) fn assign(
    graph: &GraphData,
    program: &Program,
    edges: &Dependencies,
) -> Result<Vec<u32>> {
    let count = program.entries.len();
    let slot = |set| match set {
        Set::One(node) => node as usize,
        Set::Union(union) => count + union as usize,
        Set::Empty => unreachable!("nothing follows the empty set"),
    };
    let frame = |set| Frame {
        set,
        done: 0,
        wave: 0,
    };
    let (mut waves, mut path) = (vec![UNSEEN; count + edges.sets.union_count()], Vec::new());
    for root in program.all() {
        path.extend((waves[root as usize] == UNSEEN).then(|| frame(Set::One(root))));
        while let Some(top) = path.last_mut() {
            waves[slot(top.set)] = ON_PATH;
            let (next, step) = match top.set {
                Set::One(node) => (edges.earlier.of(node).get(top.done).map(|edge| edge.0), 1),
                Set::Union(union) => (edges.sets.halves(union).get(top.done).copied(), 0),
                Set::Empty => (None, 0),
            };
            match next.map(|next| (next, waves[slot(next)])) {
                Some((next, UNSEEN)) => path.push(frame(next)),
                Some((next, ON_PATH)) => return Err(cycle(graph, program, &path, next)),
                Some((_, wave)) => (top.done, top.wave) = (top.done + 1, top.wave.max(wave + step)),
                None => {
                    waves[slot(top.set)] = top.wave;
                    path.pop();
                }
            }
        }
    }
    waves.truncate(count);
    Ok(waves)
}

/// The end of `path` waits for `again`, which is on it.
#[cold]
fn cycle(graph: &GraphData, program: &Program, path: &[Frame], again: Set) -> Error {
    let around = path.iter().skip_while(|frame| frame.set != again);
    let nodes = around.filter_map(|frame| match frame.set {
        Set::One(node) => Some(node),
        _ => None,
    });
    let name = |node: Index| format!("`{}`", graph.node_name(program.entry(node).key));
    let mut names: Vec<String> = nodes.clone().chain(nodes.take(1)).map(name).collect();
    names.reverse();
    if names.len() > 2 * CYCLE_ENDS + 1 {
        let middle = CYCLE_ENDS..names.len() - CYCLE_ENDS;
        let gap = format!("({} more)", middle.len());
        names.splice(middle, [gap]);
    }
    error!(Cycle, "explicit edges close a cycle: {}", names.join(" → "))
}
