//! Places the vertices of each layer so that edges run straight, by the method of Brandes and
//! Köpf: line vertices up with a median neighbour, from each of four corners, and take the middle.

use egui::Vec2;
use foldhash::HashSet;

use super::layers::Layered;
use crate::lists::Lists;

/// The room that a bend takes in its layer.
const BEND_ROOM: f64 = 9.0;

/// The corner that one alignment starts from.
#[derive(Clone, Copy)]
struct Corner {
    top: bool,
    left: bool,
}

/// The centre of every vertex and bend along its layer. The drawing's left side is at zero.
pub fn centres(graph: &Layered, sizes: &[Vec2], gap: f32) -> Vec<f32> {
    let real = sizes.iter().map(|size| f64::from(size.x + gap));
    let rooms: Vec<f64> = real
        .chain(std::iter::repeat(BEND_ROOM))
        .take(graph.place.len())
        .collect();
    let mut centres = packed(graph, &rooms);
    if graph.layers.iter().any(|layer| layer.len() > 1) {
        let straight = balanced(graph, &rooms);
        // Straight edges can spread a dense graph very wide. Any blend of two placements with no
        // overlap has none, so give up as much straightness as it takes.
        let tight = width(&centres);
        let share = ((0.2 * tight + 200.0) / (width(&straight) - tight).max(1.0)).min(1.0);
        for (centre, straight) in centres.iter_mut().zip(straight) {
            *centre += share * (straight - *centre);
        }
    }
    let sides = centres
        .iter()
        .zip(&rooms)
        .map(|(centre, room)| centre - room / 2.0);
    let left = sides.fold(f64::INFINITY, f64::min);
    centres
        .iter()
        .map(|centre| (centre - left) as f32)
        .collect()
}

fn extent(centres: &[f64]) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), &x: &f64| (low.min(x), high.max(x));
    centres
        .iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

fn width(centres: &[f64]) -> f64 {
    let (low, high) = extent(centres);
    high - low
}

/// Each layer with no room to spare, centred on zero.
fn packed(graph: &Layered, rooms: &[f64]) -> Vec<f64> {
    let mut centres = vec![0.0; rooms.len()];
    for layer in &graph.layers {
        let mut x = -layer.iter().map(|&vertex| rooms[vertex]).sum::<f64>() / 2.0;
        for &vertex in layer {
            centres[vertex] = x + rooms[vertex] / 2.0;
            x += rooms[vertex];
        }
    }
    centres
}

fn balanced(graph: &Layered, rooms: &[f64]) -> Vec<f64> {
    let yielding = segments_that_cross_trunks(graph);
    let corners = [(true, true), (true, false), (false, true), (false, false)];
    let corners = corners.map(|(top, left)| Corner { top, left });
    let mut trials = corners.map(|at| compact(graph, &align(graph, &yielding, at), rooms, at));
    let narrowest = trials
        .iter()
        .map(|trial| width(trial))
        .fold(f64::INFINITY, f64::min);
    for (trial, corner) in trials.iter_mut().zip(corners) {
        let (low, high) = extent(trial);
        let shift = if corner.left { -low } else { narrowest - high };
        trial.iter_mut().for_each(|x| *x += shift);
    }
    let middle = |vertex: usize| {
        let mut xs = trials.each_ref().map(|trial| trial[vertex]);
        xs.sort_by(f64::total_cmp);
        f64::midpoint(xs[1], xs[2])
    };
    (0..rooms.len()).map(middle).collect()
}

/// Segments, as `(upper, lower)`, that give way so that long edges stay straight.
fn segments_that_cross_trunks(graph: &Layered) -> HashSet<(usize, usize)> {
    let mut yielding = HashSet::default();
    for layer in graph.layers.iter().skip(1) {
        let (mut first, mut low) = (0, 0);
        for (at, &vertex) in layer.iter().enumerate() {
            let bend_above = graph.above[vertex]
                .first()
                .filter(|&&upper| graph.is_bend(upper));
            let high = match bend_above {
                Some(&upper) if graph.is_bend(vertex) => graph.place[upper],
                _ if at + 1 == layer.len() => usize::MAX,
                _ => continue,
            };
            for &lower in &layer[first..=at] {
                for &upper in &graph.above[lower] {
                    let in_trunk = graph.is_bend(upper) && graph.is_bend(lower);
                    if !in_trunk && !(low..=high).contains(&graph.place[upper]) {
                        yielding.insert((upper, lower));
                    }
                }
            }
            (first, low) = (at + 1, high);
        }
    }
    yielding
}

/// Joins vertices into columns that do not cross, and names each vertex's column by its head.
fn align(graph: &Layered, yielding: &HashSet<(usize, usize)>, corner: Corner) -> Vec<usize> {
    let mut head: Vec<usize> = (0..graph.place.len()).collect();
    let behind = if corner.top {
        &graph.above
    } else {
        &graph.below
    };
    let from_end =
        |forwards: bool, count: usize, at: usize| if forwards { at } else { count - 1 - at };
    for step in 0..graph.layers.len() {
        let layer = &graph.layers[from_end(corner.top, graph.layers.len(), step)];
        let mut taken = None;
        for at in 0..layer.len() {
            let vertex = layer[from_end(corner.left, layer.len(), at)];
            let others = &behind[vertex];
            if others.is_empty() {
                continue;
            }
            for median in [(others.len() - 1) / 2, others.len() / 2] {
                let other = others[from_end(corner.left, others.len(), median)];
                let place = Some(from_end(corner.left, usize::MAX, graph.place[other]));
                let segment = if corner.top {
                    (other, vertex)
                } else {
                    (vertex, other)
                };
                if taken < place && !yielding.contains(&segment) {
                    head[vertex] = head[other];
                    taken = place;
                    break;
                }
            }
        }
    }
    head
}

/// Pushes the columns towards the corner's side, then closes the gaps that this leaves behind.
fn compact(graph: &Layered, head: &[usize], rooms: &[f64], corner: Corner) -> Vec<f64> {
    let pairs = graph.layers.iter().flat_map(|layer| layer.windows(2));
    let pairs: Vec<(usize, usize)> = pairs
        .map(|pair| {
            if corner.left {
                (pair[0], pair[1])
            } else {
                (pair[1], pair[0])
            }
        })
        .collect();
    let order =
        Lists::new(head.len(), pairs.iter().map(|&(a, b)| (head[a], head[b]))).topological_order();
    let beside = Lists::new(
        head.len(),
        pairs.iter().enumerate().map(|(at, &(a, _))| (head[a], at)),
    );
    let neighbours = |column: usize| {
        let pairs = beside[column].iter().map(|&at| pairs[at]);
        pairs.map(|(a, b)| (head[b], f64::midpoint(rooms[a], rooms[b])))
    };
    let mut x = vec![0f64; head.len()];
    for &column in &order {
        for (next, distance) in neighbours(column) {
            x[next] = x[next].max(x[column] + distance);
        }
    }
    for &column in order.iter().rev() {
        let furthest = neighbours(column)
            .map(|(next, distance)| x[next] - distance)
            .reduce(f64::min);
        x[column] = furthest.unwrap_or(x[column]);
    }
    let sign = if corner.left { 1.0 } else { -1.0 };
    head.iter().map(|&column| sign * x[column]).collect()
}
