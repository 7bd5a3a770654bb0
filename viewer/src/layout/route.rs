//! Spaces the layers, wraps a long thin drawing into strips, and traces the edges.

use egui::{Pos2, Rangef, Rect, Vec2, pos2};

use super::layers::{Layered, Link};
use super::{ASPECT, Direction, Layout, Route};
use crate::lists::Lists;

/// Drawings with no more layers than this are never wrapped.
const MOST_UNWRAPPED_LAYERS: usize = 48;
const PORT_SPACING: f32 = 14.0;

/// Where one layer lies.
#[derive(Clone, Copy)]
struct Band {
    y: Rangef,
    /// The left side of its strip.
    x: f32,
}

pub fn draw(
    graph: &Layered,
    sizes: &[Vec2],
    centres: &[f32],
    gaps: Vec2,
    direction: Direction,
) -> Layout {
    let half = |vertex: usize| sizes.get(vertex).map_or(0.0, |size| size.x / 2.0);
    let width = centres
        .iter()
        .enumerate()
        .map(|(v, x)| x + half(v))
        .fold(0.0, f32::max);
    let bands = bands(
        graph,
        sizes,
        centres,
        width + 2.0 * gaps.x,
        gaps.y,
        direction,
    );
    let band = |vertex: usize| bands[graph.layer_of[vertex]];
    let rect = |(vertex, &size): (usize, &Vec2)| {
        let centre = pos2(band(vertex).x + centres[vertex], band(vertex).y.center());
        Rect::from_center_size(centre, size)
    };
    let rects: Vec<Rect> = sizes.iter().enumerate().map(rect).collect();

    let trace = |(&link, port): (&Link, f32)| {
        let direct = link.direct || band(link.upper).x != band(link.lower).x;
        let mut points = vec![rects[link.upper].center_bottom()];
        for bend in graph.bends(link).filter(|_| !direct) {
            let Band { x, y } = band(bend);
            extend(&mut points, pos2(x + centres[bend], y.min));
            extend(&mut points, pos2(x + centres[bend], y.max));
        }
        points.push(rects[link.lower].center_top() + Vec2::new(port, 0.0));
        if link.turned {
            points.reverse();
        }
        points
            .iter_mut()
            .for_each(|point| *point = direction.orient(point.to_vec2()).to_pos2());
        Route { points, direct }
    };
    let routes = graph
        .links
        .iter()
        .zip(ports(graph, sizes, centres))
        .map(trace)
        .collect();
    let corner = |far: Vec2, band: &Band| far.max(Vec2::new(band.x + width, band.y.max));
    let orient = |rect: &Rect| {
        Rect::from_min_size(
            direction.orient(rect.min.to_vec2()).to_pos2(),
            direction.orient(rect.size()),
        )
    };
    Layout {
        rects: rects.iter().map(orient).collect(),
        routes,
        size: direction.orient(bands.iter().fold(Vec2::ZERO, corner)),
        direction,
    }
}

/// Adds a point, in place of the last one if the three are in line.
fn extend(points: &mut Vec<Pos2>, point: Pos2) {
    match points.as_mut_slice() {
        [.., a, b] if a.x == b.x && b.x == point.x => *b = point,
        _ => points.push(point),
    }
}

fn bands(
    graph: &Layered,
    sizes: &[Vec2],
    centres: &[f32],
    strip_width: f32,
    gap: f32,
    direction: Direction,
) -> Vec<Band> {
    // Edges that travel far sideways need a deeper gap to be told apart.
    let measure = |layer: &Vec<usize>| {
        let depth = layer
            .iter()
            .filter_map(|&v| sizes.get(v))
            .map(|size| size.y)
            .fold(0.0, f32::max);
        let sideways = |&v: &usize| {
            graph.below[v]
                .iter()
                .map(move |&w| (centres[v] - centres[w]).abs())
        };
        let furthest = layer.iter().flat_map(sideways).fold(0.0, f32::max);
        (depth, gap + (0.07 * (furthest - 250.0)).clamp(0.0, 200.0))
    };
    let measures: Vec<(f32, f32)> = graph.layers.iter().map(measure).collect();
    let length: f32 = measures.iter().map(|(depth, gap)| depth + gap).sum();
    let window = direction.orient(Vec2::new(ASPECT, 1.0));
    let strips = (length / strip_width * window.x / window.y).sqrt().round() as usize;
    let per_strip = match measures.len() {
        layers if layers > MOST_UNWRAPPED_LAYERS && strips > 2 => layers.div_ceil(strips),
        layers => layers.max(1),
    };
    let mut bands = Vec::with_capacity(measures.len());
    for (strip, measures) in measures.chunks(per_strip).enumerate() {
        let mut y = 0.0;
        for &(depth, gap) in measures {
            bands.push(Band {
                y: Rangef::new(y, y + depth),
                x: strip as f32 * strip_width,
            });
            y += depth + gap;
        }
    }
    bands
}

/// Spreads the links that reach a vertex along its side, in the order that they come from.
fn ports(graph: &Layered, sizes: &[Vec2], centres: &[f32]) -> Vec<f32> {
    let origin = |at: usize| {
        let link = graph.links[at];
        centres[graph.bends(link).next_back().unwrap_or(link.upper)]
    };
    let mut arriving = Lists::new(
        graph.real,
        graph
            .links
            .iter()
            .enumerate()
            .map(|(at, link)| (link.lower, at)),
    );
    arriving.sort_each_by_key(|at| origin(at) as usize);
    let mut ports = vec![0.0; graph.links.len()];
    for (vertex, size) in sizes.iter().enumerate() {
        let count = arriving[vertex].len() as f32;
        let spacing = PORT_SPACING.min(0.6 * size.x / count);
        for (nth, &at) in arriving[vertex].iter().enumerate() {
            ports[at] = spacing * (nth as f32 - (count - 1.0) / 2.0);
        }
    }
    ports
}
