//! Plans how several launches can share one dispatch, by cutting their grids and arrays into tiles.
//!
//! Along each axis a tile is cut in one of two ways. Either all that its invocations touch stays within the tile, as
//! in the stages of a sort or a transform. Or each invocation writes its own cell and reads cells nearby, as in a
//! stencil. The tile then has a halo, in which it repeats the work of its neighbours.

mod axis;
mod emit;
mod reach;

use std::{array, fmt};

use serde::{Deserialize, Serialize};

use self::{axis::Cut, reach::Layout};
pub use self::{
    emit::{TileBinding, tile},
    reach::Reaches,
};
use crate::{
    ArrayView, GridKernel,
    analysis::{AccessMap, ElementAccess, gcd},
};

/// One launch.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// Its invocations.
    pub grid: &'a GridKernel,
    /// Its extent with the idle invocations of its last workgroups.
    pub padded: [u32; 3],
    /// What they touch.
    pub accesses: &'a AccessMap,
    /// What has been worked out from those so far.
    pub reaches: &'a Reaches,
    /// The view of each binding that is an array.
    pub views: &'a [Option<ArrayView>],
    /// For each binding, the number of what is bound, if the step uses it.
    pub arrays: &'a [Option<usize>],
}

/// What is known of an array around the steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayFacts {
    /// Whether it holds zeros before them.
    pub starts_as_zeros: bool,
    /// Whether anything reads what they leave in it.
    pub is_live: bool,
}

/// How large a tile may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TileSize {
    /// The threads in a workgroup.
    pub threads: u32,
    /// The most invocations of one step that a thread runs.
    pub rounds: u32,
    /// The most invocations along an axis that it repeats of its neighbours'.
    pub halo: u32,
    /// The most operations that the steps' code may come to.
    pub code: u32,
}

/// A tile's part of a grid or an array along one axis. Tile `t` has `len` points from `t * stride - before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TileRange {
    pub stride: u32,
    pub before: u32,
    pub len: u32,
    /// How many of its points come before the `stride` points that it owns.
    pub halo: u32,
    /// The points of the whole axis, and whether a tile goes on from the last to the first.
    pub end: u32,
    pub wraps: bool,
}

impl TileRange {
    /// The points that the tile owns.
    pub fn own(self) -> Self {
        Self {
            before: self.before - self.halo,
            len: self.stride,
            halo: 0,
            wraps: false,
            ..self
        }
    }
}

/// A tile's copy of part of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The array's number.
    pub array: usize,
    /// Whether it starts as the array's contents, and not as zeros.
    pub is_loaded: bool,
    /// Whether it is stored after the last step. The tiles then overwrite all of the array.
    pub is_stored: bool,
    pub(crate) view: ArrayView,
    /// The elements from one cell to the next along each axis.
    pub(crate) strides: [u32; 3],
    pub(crate) spans: [TileRange; 3],
}

impl Window {
    /// Its cells.
    pub fn volume(&self) -> u32 {
        self.spans
            .iter()
            .fold(1, |all, span| all.saturating_mul(span.len))
    }

    /// The workgroup memory that it takes.
    pub fn bytes(&self) -> u64 {
        bytes(&self.view, self.volume().into())
    }

    /// The size of the whole array.
    pub fn array_bytes(&self) -> u64 {
        u64::from(self.view.len()) * self.view.element.size()
    }

    /// Whether it must be stored to another buffer or texture than it is loaded from.
    pub fn needs_second_buffer(&self) -> bool {
        let overlaps = self.spans.iter().any(|span| span.len > span.stride);
        self.is_loaded && self.is_stored && (overlaps || self.view.is_texture())
    }
}

/// How some steps run in one dispatch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The threads in a workgroup.
    pub threads: u32,
    /// The workgroups along each axis.
    pub tiles: [u32; 3],
    /// The arrays that are kept in workgroup memory.
    pub windows: Vec<Window>,
    /// The invocations that a tile runs of each step.
    pub(crate) boxes: Vec<[TileRange; 3]>,
}

/// An array that the steps pass to each other.
struct Shared {
    array: usize,
    view: ArrayView,
    layout: Layout,
    is_loaded: bool,
    is_stored: bool,
}

/// What some steps demand of any tile.
pub struct Demands {
    shared: Vec<Shared>,
    /// For each axis, the ways in which it can be cut.
    cuts: [Vec<Cut>; 3],
}

impl Demands {
    /// `facts` tells of each array by its number. It is `None` if the steps cannot share a dispatch: an index into an
    /// array that they pass on was not understood, or they see it as different types.
    pub fn of(steps: &[Step<'_>], facts: &[ArrayFacts]) -> Option<Self> {
        let passed = (0..facts.len()).filter(|&array| is_passed_on(steps, array));
        let shared = passed.map(|array| Shared::new(steps, array, facts[array]));
        let shared = shared.collect::<Option<Vec<_>>>()?;
        let touches = reach::touches(steps, &shared)?;
        let cuts = array::from_fn(|axis| Cut::all(steps, &shared, &touches, axis));
        // Steps that pass nothing on gain nothing from a tile.
        touches
            .iter()
            .any(|it| it.step != touches[0].step)
            .then_some(Self { shared, cuts })
    }

    /// The widest halo that a tile might have.
    pub fn halo(&self) -> u32 {
        self.cuts.iter().flatten().map(Cut::halo).max().unwrap_or(0)
    }

    /// Whether there are tiles of this size whose windows fit in `memory` bytes.
    pub fn fits(&self, size: TileSize, memory: u64) -> bool {
        self.smallest(size, memory).next().is_some()
    }

    /// The largest such tiles, of the kind that repeats the least work.
    pub fn tiling(&self, size: TileSize, memory: u64) -> Option<Tiling> {
        let grown = self.smallest(size, memory).map(|(cuts, mut scales)| {
            // The shortest side doubles first, so that a halo costs the least. Rows come first, as loads run along them.
            loop {
                let mut axes = Vec::from_iter((0..3).filter(|&at| cuts[at].tiles(scales[at]) > 1));
                axes.sort_by_key(|&axis| cuts[axis].rank(scales[axis], axis));
                let mut doubled = axes
                    .into_iter()
                    .map(|axis| array::from_fn(|at| scales[at] << u32::from(at == axis)));
                match doubled.find(|&scales| self.has_room(cuts, scales, size, memory)) {
                    Some(larger) => scales = larger,
                    None => return self.scaled(cuts, scales, size.threads),
                }
            }
        });
        let work = |it: &Tiling| {
            it.tiles.map(u64::from).iter().product::<u64>()
                * it.invocations().map(u64::from).sum::<u64>()
        };
        grown.min_by_key(work)
    }

    /// Each way to cut the axes whose smallest tile fits, with the scales of that.
    fn smallest(&self, size: TileSize, memory: u64) -> impl Iterator<Item = ([&Cut; 3], [u32; 3])> {
        (0..8_usize).filter_map(move |picks| {
            let [x, y, z] = [0, 1, 2].map(|axis| self.cuts[axis].get(picks >> axis & 1));
            let cuts = [x?, y?, z?];
            let scales = cuts.map(Cut::least_scale);
            let is_narrow = cuts.iter().all(|cut| cut.halo() <= size.halo);
            (is_narrow && self.has_room(cuts, scales, size, memory)).then_some((cuts, scales))
        })
    }

    fn has_room(&self, cuts: [&Cut; 3], scales: [u32; 3], size: TileSize, memory: u64) -> bool {
        let volume = |span: &dyn Fn(usize) -> TileRange| {
            (0..3).fold(1_u64, |all, axis| all.saturating_mul(span(axis).len.into()))
        };
        let bytes = self.shared.iter().enumerate().map(|(at, shared)| {
            bytes(
                &shared.view,
                volume(&|axis| cuts[axis].window(at, scales[axis])),
            )
        });
        let most = u64::from(size.threads * size.rounds);
        bytes.fold(0, u64::saturating_add) <= memory
            && (0..cuts[0].steps())
                .all(|step| volume(&|axis| cuts[axis].step(step, scales[axis])) <= most)
    }

    fn scaled(&self, cuts: [&Cut; 3], scales: [u32; 3], most_threads: u32) -> Tiling {
        let windows = self.shared.iter().enumerate().map(|(at, shared)| Window {
            array: shared.array,
            is_loaded: shared.is_loaded,
            is_stored: shared.is_stored,
            view: shared.view.clone(),
            strides: shared.layout.strides,
            spans: array::from_fn(|axis| cuts[axis].window(at, scales[axis])),
        });
        let boxes = (0..cuts[0].steps())
            .map(|step| array::from_fn(|axis| cuts[axis].step(step, scales[axis])));
        let mut tiling = Tiling {
            threads: most_threads,
            tiles: array::from_fn(|axis| cuts[axis].tiles(scales[axis])),
            windows: windows.collect(),
            boxes: boxes.collect(),
        };
        let needed = tiling.invocations().max().unwrap_or(1).min(most_threads);
        tiling.threads = needed.next_multiple_of(32).min(most_threads);
        tiling
    }
}

/// The workgroup memory that so many cells take.
fn bytes(view: &ArrayView, cells: u64) -> u64 {
    let stride = view
        .element
        .size()
        .next_multiple_of(view.element.alignment().into());
    (cells.min(1 << 32) * stride).next_multiple_of(16)
}

/// Each access to an array, with its step's number.
fn accesses<'a>(
    steps: &'a [Step<'_>],
    array: usize,
) -> impl Iterator<Item = (usize, &'a ElementAccess)> {
    steps.iter().enumerate().flat_map(move |(number, step)| {
        let own = step.accesses.accesses.iter();
        own.filter(move |it| step.arrays[it.binding] == Some(array))
            .map(move |it| (number, it))
    })
}

/// Whether an array needs a window. One that is only read, or only stored to by one step, stays where it is.
fn is_passed_on(steps: &[Step<'_>], array: usize) -> bool {
    let writer = accesses(steps, array).find(|it| it.1.writes);
    writer.is_some_and(|(writer, _)| {
        accesses(steps, array).any(|(step, it)| step != writer || !it.writes)
    })
}

impl Shared {
    fn new(steps: &[Step<'_>], array: usize, facts: ArrayFacts) -> Option<Self> {
        let (first, access) = accesses(steps, array).next()?;
        let view = steps[first].views[access.binding]
            .clone()
            .filter(|it| it.is_dense() && it.can_move())?;
        let mut strides = [0; 3];
        for (step, access) in accesses(steps, array) {
            steps[step].views[access.binding]
                .as_ref()
                .filter(|it| it.matches(&view))?;
            let own = access.elements.as_ref()?.strides;
            strides = array::from_fn(|axis| gcd(strides[axis], own[axis]));
        }
        let mut earliest = accesses(steps, array).take_while(|it| it.0 == first);
        let is_overwritten = earliest.all(|it| steps[first].accesses.overwrites(it.1.binding));
        let mut all = accesses(steps, array);
        let is_replaced = all.any(|it| steps[it.0].accesses.overwrites(it.1.binding));
        // Texels that no step writes would be loaded and stored back.
        (is_replaced || facts.starts_as_zeros || !facts.is_live || view.keeps_bits())
            .then_some(())?;
        Some(Self {
            array,
            layout: Layout::new(strides, view.len())?,
            view,
            is_loaded: !is_overwritten && !facts.starts_as_zeros,
            is_stored: facts.is_live,
        })
    }
}

impl Tiling {
    /// The invocations that one tile runs of each step.
    pub fn invocations(&self) -> impl Iterator<Item = u32> {
        (self.boxes.iter()).map(|spans| {
            spans
                .iter()
                .fold(1, |all: u32, it| all.saturating_mul(it.len))
        })
    }
}

/// What it does, in words.
impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spans = self.boxes[0];
        let (steps, own) = (self.boxes.len(), product(spans.map(|it| it.stride)));
        write!(f, "{steps} steps in tiles of {own}")?;
        if spans.iter().any(|it| it.len > it.stride) {
            write!(f, ", {} with their halo", product(spans.map(|it| it.len)))?;
        }
        Ok(())
    }
}

/// `32 × 8`, with the axes of one at the end left out.
pub(crate) fn product(axes: [u32; 3]) -> String {
    let used = axes.iter().rposition(|&it| it > 1).unwrap_or(0);
    Vec::from_iter(axes[..=used].iter().map(u32::to_string)).join(" × ")
}
