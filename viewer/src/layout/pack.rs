//! Splits a graph into its connected pieces, and puts their drawings on shelves.

use egui::{Rect, Vec2};

use super::{ASPECT, Direction, Layout, Route};
use crate::lists::Lists;

const GAP: f32 = 48.0;

/// A connected part of a graph.
#[derive(Default)]
pub struct Piece {
    pub vertices: Vec<usize>,
    /// The edges, by their place in the whole graph.
    pub edges: Vec<usize>,
    /// The same edges, between places in `vertices`.
    pub links: Vec<(usize, usize)>,
}

pub fn split(count: usize, edges: &[(usize, usize)]) -> Vec<Piece> {
    let neighbours = Lists::new(count, edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)]));
    let mut piece_of = vec![usize::MAX; count];
    let mut place = vec![0; count];
    let mut pieces: Vec<Piece> = Vec::new();
    let mut stack = Vec::new();
    for vertex in 0..count {
        if piece_of[vertex] == usize::MAX {
            stack.push(vertex);
            while let Some(next) = stack.pop() {
                if std::mem::replace(&mut piece_of[next], pieces.len()) == usize::MAX {
                    stack.extend(&neighbours[next]);
                }
            }
            pieces.push(Piece::default());
        }
        let piece = &mut pieces[piece_of[vertex]];
        place[vertex] = piece.vertices.len();
        piece.vertices.push(vertex);
    }
    for (at, &(from, to)) in edges.iter().enumerate() {
        let piece = &mut pieces[piece_of[from]];
        piece.edges.push(at);
        piece.links.push((place[from], place[to]));
    }
    pieces
}

pub fn join(pieces: &[Piece], mut drawings: Vec<Layout>, direction: Direction) -> Layout {
    let room = |drawing: &Layout| direction.orient(drawing.size) + Vec2::splat(GAP);
    let area: f32 = drawings
        .iter()
        .map(|drawing| room(drawing).x * room(drawing).y)
        .sum();
    let window = direction.orient(Vec2::new(ASPECT, 1.0));
    let widest = drawings
        .iter()
        .map(|drawing| room(drawing).x)
        .fold(0.0, f32::max);
    let shelf_width = widest.max(1.15 * (area * window.x / window.y).sqrt());
    let mut deepest_first: Vec<usize> = (0..pieces.len()).collect();
    deepest_first.sort_by(|&a, &b| room(&drawings[b]).y.total_cmp(&room(&drawings[a]).y));

    let mut whole = Layout {
        rects: vec![Rect::ZERO; pieces.iter().map(|piece| piece.vertices.len()).sum()],
        routes: vec![Route::default(); pieces.iter().map(|piece| piece.edges.len()).sum()],
        size: Vec2::ZERO,
        direction,
    };
    let (mut cursor, mut next_shelf) = (Vec2::ZERO, 0f32);
    for at in deepest_first {
        let (piece, drawing) = (&pieces[at], &mut drawings[at]);
        let room = room(drawing);
        if cursor.x + room.x > shelf_width {
            cursor = Vec2::new(0.0, next_shelf);
        }
        let offset = direction.orient(cursor);
        for (&vertex, rect) in piece.vertices.iter().zip(&drawing.rects) {
            whole.rects[vertex] = rect.translate(offset);
        }
        for (&edge, mut route) in piece.edges.iter().zip(drawing.routes.drain(..)) {
            route.points.iter_mut().for_each(|point| *point += offset);
            whole.routes[edge] = route;
        }
        whole.size = whole.size.max(offset + drawing.size);
        next_shelf = next_shelf.max(cursor.y + room.y);
        cursor.x += room.x;
    }
    whole
}
