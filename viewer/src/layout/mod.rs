//! A layered drawing of a directed graph, in time close to linear.
//!
//! Each connected piece goes through [`layers`], [`order`], [`position`] and [`route`]; [`pack`]
//! then puts the pieces side by side. The passes work in a frame where edges run along `y` and
//! layers along `x`; [`Direction::Right`] transposes the result.

mod layers;
mod order;
mod pack;
mod position;
mod route;
#[cfg(test)]
mod tests;

use egui::{Pos2, Rect, Vec2};

use layers::Layered;

/// The way that edges run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Down,
    Right,
}

impl Direction {
    /// Converts between the screen's axes and the passes' frame, either way.
    pub fn orient(self, v: Vec2) -> Vec2 {
        match self {
            Self::Down => v,
            Self::Right => v.yx(),
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Down => Self::Right,
            Self::Right => Self::Down,
        }
    }
}

/// How much room to leave between vertices.
#[derive(Clone, Copy, Default)]
pub struct Spacing {
    /// Frames will be drawn around groups of them.
    pub framed: bool,
    /// There are many, so they stand close.
    pub compact: bool,
}

impl Spacing {
    /// The gaps between neighbours in a layer, and between layers.
    fn gaps(self, direction: Direction) -> Vec2 {
        match direction {
            Direction::Down if self.framed => Vec2::new(30.0, 58.0),
            Direction::Down => Vec2::new(20.0, 50.0),
            Direction::Right if self.framed => Vec2::new(40.0, 80.0),
            Direction::Right if self.compact => Vec2::new(5.0, 96.0),
            Direction::Right => Vec2::new(14.0, 80.0),
        }
    }
}

/// The path of one edge. Each stretch between two points leaves and arrives along the direction.
#[derive(Clone, Debug, Default)]
pub struct Route {
    pub points: Vec<Pos2>,
    /// The edge was too long to be given room, and may pass behind vertices.
    pub direct: bool,
}

/// A rectangle for each vertex and a route for each edge, in the order given.
#[derive(Clone, Debug)]
pub struct Layout {
    pub rects: Vec<Rect>,
    pub routes: Vec<Route>,
    pub size: Vec2,
    pub direction: Direction,
}

/// The shape of the window that drawings are made to suit.
const ASPECT: f32 = 1.3;

/// Lays out a graph. With no direction given, takes the one that shows it larger.
///
/// Cycles are allowed; loops are not.
pub fn layout(
    sizes: &[Vec2],
    edges: &[(usize, usize)],
    direction: Option<Direction>,
    spacing: Spacing,
) -> Layout {
    let pieces = pack::split(sizes.len(), edges);
    let mut layered: Vec<Layered> = pieces
        .iter()
        .map(|piece| Layered::new(piece.vertices.len(), &piece.links))
        .collect();
    layered.iter_mut().for_each(order::reduce_crossings);

    let draw = |piece: &pack::Piece, layered: &Layered, direction: Direction| {
        let oriented = |&v: &usize| direction.orient(sizes[v]);
        let sizes: Vec<Vec2> = piece.vertices.iter().map(oriented).collect();
        let gaps = spacing.gaps(direction);
        let centres = position::centres(layered, &sizes, gaps.x);
        route::draw(layered, &sizes, &centres, gaps, direction)
    };
    let direction = direction.unwrap_or_else(|| {
        let Some(largest) = (0..pieces.len()).max_by_key(|&i| pieces[i].vertices.len()) else {
            return Direction::Down;
        };
        let extent = |direction| {
            let size = draw(&pieces[largest], &layered[largest], direction).size;
            size.x.max(size.y * ASPECT)
        };
        // Downwards reads best, so it stays unless the other way is clearly larger.
        if extent(Direction::Right) < 0.85 * extent(Direction::Down) {
            Direction::Right
        } else {
            Direction::Down
        }
    });
    let drawings = pieces.iter().zip(&layered);
    let drawings = drawings.map(|(piece, layered)| draw(piece, layered, direction));
    pack::join(&pieces, drawings.collect(), direction)
}
