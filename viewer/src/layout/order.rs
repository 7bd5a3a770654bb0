//! Orders each layer so that few segments cross.

use super::layers::Layered;
use crate::lists::Lists;

/// Sweeps are repeated until about this many vertices have been visited.
const EFFORT: usize = 120_000;
/// Swapping neighbours costs the product of their degrees, so only small graphs get it.
const MOST_VERTICES_TO_SWAP: usize = 1_500;

/// Starts from a depth-first order, sweeps by barycentre, and keeps the best order seen.
pub fn reduce_crossings(graph: &mut Layered) {
    start_depth_first(graph);
    let mut fewest = crossings(graph);
    let mut best = graph.layers.clone();
    let count = graph.place.len();
    for round in 0..(EFFORT / count.max(1)).clamp(2, 16) {
        if fewest == 0 {
            break;
        }
        sweep(graph, round % 2 == 0);
        if count <= MOST_VERTICES_TO_SWAP {
            swap_neighbours(graph);
        }
        let crossings = crossings(graph);
        if crossings < fewest {
            fewest = crossings;
            best.clone_from(&graph.layers);
        }
    }
    graph.layers = best;
    for layer in &graph.layers {
        number(layer, &mut graph.place);
    }
    graph.above.sort_each_by_key(|vertex| graph.place[vertex]);
    graph.below.sort_each_by_key(|vertex| graph.place[vertex]);
}

fn number(layer: &[usize], place: &mut [usize]) {
    for (at, &vertex) in layer.iter().enumerate() {
        place[vertex] = at;
    }
}

/// Trees come out with no crossing, and branches in the order that they were written.
fn start_depth_first(graph: &mut Layered) {
    let mut seen = vec![false; graph.place.len()];
    let mut stack: Vec<usize> = (0..graph.real).rev().collect();
    while let Some(vertex) = stack.pop() {
        if std::mem::replace(&mut seen[vertex], true) {
            continue;
        }
        let layer = &mut graph.layers[graph.layer_of[vertex]];
        graph.place[vertex] = layer.len();
        layer.push(vertex);
        stack.extend(
            graph.below[vertex]
                .iter()
                .rev()
                .filter(|&&next| !seen[next]),
        );
    }
}

fn sweep(graph: &mut Layered, downwards: bool) {
    let fixed = if downwards {
        &graph.above
    } else {
        &graph.below
    };
    let count = graph.layers.len();
    let mut movable: Vec<(f64, usize)> = Vec::new();
    for step in 1..count {
        let layer = &mut graph.layers[if downwards { step } else { count - 1 - step }];
        movable.extend(
            layer
                .iter()
                .filter(|&&v| !fixed[v].is_empty())
                .map(|&vertex| {
                    let sum: usize = fixed[vertex].iter().map(|&other| graph.place[other]).sum();
                    (sum as f64 / fixed[vertex].len() as f64, vertex)
                }),
        );
        movable.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A vertex with no neighbour on the fixed side keeps its place.
        let slots = layer
            .iter_mut()
            .filter(|vertex| !fixed[**vertex].is_empty());
        for (slot, (_, vertex)) in slots.zip(movable.drain(..)) {
            *slot = vertex;
        }
        number(layer, &mut graph.place);
    }
}

fn swap_neighbours(graph: &mut Layered) {
    let gain = |side: &Lists, place: &[usize], left: usize, right: usize| -> isize {
        let pairs = side[left]
            .iter()
            .flat_map(|&a| side[right].iter().map(move |&b| (a, b)));
        pairs.map(|(a, b)| place[a].cmp(&place[b]) as isize).sum()
    };
    for _ in 0..4 {
        let mut swapped = false;
        for layer in &mut graph.layers {
            for at in 1..layer.len() {
                let (left, right) = (layer[at - 1], layer[at]);
                let sides = [&graph.above, &graph.below];
                if sides
                    .map(|side| gain(side, &graph.place, left, right))
                    .iter()
                    .sum::<isize>()
                    > 0
                {
                    layer.swap(at - 1, at);
                    graph.place.swap(left, right);
                    swapped = true;
                }
            }
        }
        if !swapped {
            break;
        }
    }
}

/// Counts the inversions between each pair of layers with a Fenwick tree.
pub fn crossings(graph: &Layered) -> usize {
    let mut total = 0;
    let mut tree = Vec::new();
    for pair in graph.layers.windows(2) {
        // Places count from the right, so that a prefix sum gives the ends to the right of one.
        let width = pair[1].len();
        tree.clear();
        tree.resize(width + 1, 0);
        for &upper in &pair[0] {
            for &lower in &graph.below[upper] {
                let mut at = width - graph.place[lower] - 1;
                while at > 0 {
                    total += tree[at];
                    at &= at - 1;
                }
            }
            for &lower in &graph.below[upper] {
                let mut at = width - graph.place[lower];
                while at <= width {
                    tree[at] += 1;
                    at += at & at.wrapping_neg();
                }
            }
        }
    }
    total
}
