//! Runs several launches in one dispatch, a tile to a workgroup, with the arrays between them in workgroup memory.
//!
//! Condition: the [`Tiling`] was planned for these steps. A window that needs a second buffer is stored to another
//! than it is loaded from, as neighbouring tiles may have yet to load it.

use std::{array, ops::Range};

use super::{Step, TileRange, Tiling, Window};
use crate::{
    ArrayView, Barrier, BuiltIn, Expression, Kernel, Length, Op, Place, Space, Type, Value,
    Variable, VariableDef,
    builder::Builder,
    copy::{Copier, Rewrite},
    passes::{
        Hoisting, IdRanges, checked, hoist,
        redirect::{load_as, store_as},
        simplify_integers,
    },
};

/// What one binding of a tiled kernel must be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileBinding {
    /// The same as this binding of this step.
    Step(usize, usize),
    /// The array with this number, as it is before the steps.
    Load(usize),
    /// Where that array is to be after them.
    Store(usize),
}

/// Builds the kernel. `runs` covers the steps in order: each range is repeated so many times by the steps after it.
#[tracing::instrument(level = "trace", skip_all)]
pub fn tile(
    steps: &[Step<'_>],
    runs: &[(Range<usize>, u32)],
    tiling: &Tiling,
) -> (Kernel, Vec<TileBinding>) {
    let mut b = Builder::new([tiling.threads, 1, 1]);
    let arrays = tiling.windows.iter().map(|window| {
        let len = Length::Fixed(window.volume());
        let ty = Type::array(window.view.element.clone(), len);
        b.variable(VariableDef::new("tile", Space::Workgroup, ty))
    });
    let mut tiler = Tiler {
        arrays: arrays.collect(),
        tile: b.id(BuiltIn::WorkgroupId),
        thread: b.id(BuiltIn::LocalInvocationId)[0],
        bindings: Vec::new(),
        tiling,
    };
    for (at, _) in tiling
        .windows
        .iter()
        .enumerate()
        .filter(|it| it.1.is_loaded)
    {
        tiler.transfer(&mut b, at, false);
    }
    let loads = tiling.windows.iter().any(|it| it.is_loaded);
    for (range, turns) in runs {
        let mut turn = |b: &mut Builder| {
            for step in range.clone() {
                if loads || step > 0 || *turns > 1 {
                    b.barrier(Barrier::Workgroup);
                }
                tiler.step(b, step, &steps[step]);
            }
        };
        match [0, *turns].map(|turn| b.literal(turn)) {
            _ if *turns == 1 => turn(&mut b),
            range => b.counted_loop(range, 1, |b, _| turn(b)),
        }
    }
    if tiling.windows.iter().any(|it| it.is_stored) {
        b.barrier(Barrier::Workgroup);
        // A tile that stores in place must first have loaded.
        b.barrier(Barrier::Storage);
    }
    for (at, _) in tiling
        .windows
        .iter()
        .enumerate()
        .filter(|it| it.1.is_stored)
    {
        tiler.transfer(&mut b, at, true);
    }
    let ranges = IdRanges::of_launch(b.workgroup_size, tiling.tiles);
    let kernel = simplify_integers(&checked("tiling", b.finish()), &ranges);
    (hoist(&kernel, Hoisting::Everything), tiler.bindings)
}

struct Tiler<'a> {
    tiling: &'a Tiling,
    /// The workgroup memory of each window.
    arrays: Vec<Variable>,
    tile: [Value; 3],
    thread: Value,
    bindings: Vec<TileBinding>,
}

/// One point of a tile's box.
struct Point {
    /// Its coordinates within the box, and within the grid or the array.
    local: [Value; 3],
    global: [Value; 3],
    /// Whether no other tile owns it.
    is_own: Value,
}

impl Tiler<'_> {
    /// Shares the points of a box among the threads, and calls `write` for those that exist. Neighbouring threads
    /// lie along the first axis of `order`.
    fn for_each_point(
        &self,
        b: &mut Builder,
        spans: &[TileRange; 3],
        order: [usize; 3],
        mut write: impl FnMut(&mut Builder, Point),
    ) {
        let volume = spans.iter().map(|span| span.len).product::<u32>();
        for first in (0..volume).step_by(self.tiling.threads as usize) {
            let index = b.apply_number(Op::Add, self.thread, first);
            let (mut exists, mut owned) =
                (vec![b.apply_number(Op::Less, index, volume)], Vec::new());
            let (ordered, mut local) =
                (b.unravel(index, order.map(|it| spans[it].len)), [index; 3]);
            order
                .into_iter()
                .zip(ordered)
                .for_each(|(axis, at)| local[axis] = at);
            let global = array::from_fn(|axis| {
                let span = spans[axis];
                let at = b.scaled(self.tile[axis], span.stride, local[axis]);
                let at = b.apply_number(Op::Subtract, at, span.before);
                let past_halo = b.apply_number(Op::Subtract, local[axis], span.halo);
                owned.push(b.apply_number(Op::Less, past_halo, span.stride));
                let is_within = b.apply_number(Op::Less, at, span.end);
                if span.wraps {
                    owned.push(is_within);
                    let raised = b.apply_number(Op::Add, at, span.end);
                    return b.apply_number(Op::Remainder, raised, span.end);
                }
                exists.push(is_within);
                // This changes no point that exists, and tells the passes its range.
                b.apply_number(Op::Min, at, span.end - 1)
            });
            let (exists, is_own) = (b.all(exists), b.all(owned));
            b.when(exists, |b| {
                write(
                    b,
                    Point {
                        local,
                        global,
                        is_own,
                    },
                )
            });
        }
    }

    /// Loads a window from its array, or stores the part of it that the tile owns.
    fn transfer(&mut self, b: &mut Builder, at: usize, stores: bool) {
        let window = &self.tiling.windows[at];
        let (view, mut order) = (&window.view, [0, 1, 2]);
        order.sort_by_key(|&axis| window.strides[axis].wrapping_sub(1));
        let binding = b.binding(view.declaration(if stores { "after" } else { "before" }, stores));
        self.bindings.push(match stores {
            true => TileBinding::Store(window.array),
            false => TileBinding::Load(window.array),
        });
        let skipped = window.spans.map(|span| if stores { span.halo } else { 0 });
        let spans = window
            .spans
            .map(|span| if stores { span.own() } else { span });
        self.for_each_point(b, &spans, order, |b, Point { local, global, .. }| {
            let zero = b.literal(0_u32);
            let index = (0..3).fold(zero, |sum, at| {
                b.scaled(global[at], window.strides[at], sum)
            });
            let local = [0, 1, 2].map(|axis| b.apply_number(Op::Add, local[axis], skipped[axis]));
            let (near, far) = (
                cell(b, self.arrays[at], window, local),
                view.place(b, binding, index),
            );
            let (from, to) = if stores { (near, far) } else { (far, near) };
            let value = b.load(from);
            let value = if stores {
                view.widen(b, value)
            } else {
                view.narrow(b, value)
            };
            b.store(to, value);
        });
    }

    fn step(&mut self, b: &mut Builder, number: usize, step: &Step<'_>) {
        let kernel = &step.grid.kernel;
        let (mut copier, mut moved) = (Copier::new(kernel), Vec::new());
        for (position, &old) in kernel.bindings.iter().enumerate() {
            let new = b.binding(kernel[old].clone());
            self.bindings.push(TileBinding::Step(number, position));
            copier.map(old, new);
            let window =
                (self.tiling.windows.iter()).position(|it| Some(it.array) == step.arrays[position]);
            moved.extend(
                window
                    .zip(step.views[position].as_ref())
                    .map(|(at, view)| (new, at, view)),
            );
        }
        self.for_each_point(b, &self.tiling.boxes[number], [0, 1, 2], |b, point| {
            let mut pass = Redirect {
                tiler: self,
                moved: &moved,
                is_own: point.is_own,
            };
            let mut copier = copier.sibling();
            copier.set_id(b, point.global);
            copier.inline(b, &mut pass);
        });
    }
}

fn cell(b: &mut Builder, array: Variable, window: &Window, local: [Value; 3]) -> Place {
    let index = (0..2).rev().fold(local[2], |outer, at| {
        b.scaled(outer, window.spans[at].len, local[at])
    });
    Place::from(array).at(index)
}

/// Sends a step's accesses to the windows. Only the tile that owns an invocation makes its other stores.
struct Redirect<'a> {
    tiler: &'a Tiler<'a>,
    /// Each binding that is in a window, with that window's position and its own view.
    moved: &'a [(Variable, usize, &'a ArrayView)],
    is_own: Value,
}

impl<'a> Redirect<'a> {
    fn locate(&self, b: &mut Builder, place: &Place) -> Option<(Place, &'a ArrayView)> {
        let &(_, at, view) = self.moved.iter().find(|it| it.0 == place.variable)?;
        let (window, index) = (&self.tiler.tiling.windows[at], view.index(b, place));
        let local = array::from_fn(|axis| {
            let span = window.spans[axis];
            let row = b.apply_number(Op::Divide, index, window.strides[axis].max(1));
            let coordinate = b.apply_number(Op::Remainder, row, span.end);
            let origin = b.apply_number(Op::Multiply, self.tiler.tile[axis], span.stride);
            let raised = span.before + if span.wraps { span.end } else { 0 };
            let raised = b.apply_number(Op::Add, coordinate, raised);
            let local = b.apply(Op::Subtract, [raised, origin]);
            match span {
                TileRange { len: 1, .. } => b.literal(0_u32),
                TileRange { wraps: true, .. } => b.apply_number(Op::Remainder, local, span.end),
                _ => local,
            }
        });
        let mut cell = cell(b, self.tiler.arrays[at], window, local);
        cell.indices.extend_from_slice(view.rest(place));
        Some((cell, view))
    }
}

impl Rewrite for Redirect<'_> {
    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        match expression.place().and_then(|place| self.locate(b, place)) {
            Some((cell, view)) if view.is_texture() => {
                let element = b.load(cell);
                view.widen(b, element)
            }
            Some((cell, _)) => load_as(b, cell, &ty),
            None => b.emit(expression, ty),
        }
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        match self.locate(b, &place) {
            Some((cell, view)) => {
                let (value, always) = (view.rounded(b, value), b.literal(true));
                store_as(b, cell, value, always);
            }
            None if b[place.variable].space == Space::Local => b.store(place, value),
            None => b.when(self.is_own, |b| b.store(place, value)),
        }
    }
}
