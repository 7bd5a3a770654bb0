//! A set of nodes for each byte of each resource, such as its readers or its writers.
//!
//! Each resource has a segment tree over its [cells](Program::cells), so a change or a query of any range takes
//! logarithmic time, however many earlier uses it overlaps. Most resources are only used whole, and have one cell.

use std::ops::Range;

use slotmap::SecondaryMap;

use super::{
    program::Program,
    sets::{Set, Sets},
};
use crate::graph::{ResourceKey, Slice};

pub(super) struct ByteSets<'a> {
    program: &'a Program,
    trees: SecondaryMap<ResourceKey, Tree>,
    touched: Vec<ResourceKey>,
}

impl<'a> ByteSets<'a> {
    /// Every byte starts with the empty set.
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            trees: SecondaryMap::new(),
            touched: Vec::new(),
        }
    }

    /// The union of the sets of the bytes in `slice`.
    #[inline]
    pub fn get(&mut self, slice: Slice, sets: &mut Sets) -> Set {
        let Some(tree) = self.trees.get_mut(slice.resource) else {
            return Set::Empty;
        };
        let (all, cells) = self.program.cells(slice);
        tree.get(all, &cells, sets)
    }

    /// Adds `set` to the set of each byte in `slice`.
    #[inline]
    pub fn add(&mut self, slice: Slice, set: Set, sets: &mut Sets) {
        let (all, cells) = self.program.cells(slice);
        self.tree(slice.resource).add(all, &cells, set, sets);
    }

    /// Makes `set` the set of each byte in `slice`.
    #[inline]
    pub fn replace(&mut self, slice: Slice, set: Set, sets: &mut Sets) {
        let (all, cells) = self.program.cells(slice);
        self.tree(slice.resource).replace(all, &cells, set, sets);
    }

    /// Empties every set, in time proportional to the resources that were touched.
    pub fn clear(&mut self) {
        for resource in self.touched.drain(..) {
            self.trees.remove(resource);
        }
    }

    #[inline]
    fn tree(&mut self, resource: ResourceKey) -> &mut Tree {
        if !self.trees.contains_key(resource) {
            self.trees.insert(resource, Tree::default());
            self.touched.push(resource);
        }
        &mut self.trees[resource]
    }
}

type Cells = Range<usize>;

/// The sets of a span of cells. A cell's set is the union of `shared` on the way down to it.
#[derive(Default)]
struct Tree {
    shared: Set,
    split: Option<Box<Split>>,
}

#[derive(Default)]
struct Split {
    halves: [Tree; 2],
    /// The union over the whole span, if it has not changed since it was asked for.
    total: Option<Set>,
}

impl Split {
    /// The halves of `span` that `cells` reaches into.
    fn within(&mut self, span: Cells, cells: &Cells) -> impl Iterator<Item = (&mut Tree, Cells)> {
        let middle = span.start.midpoint(span.end);
        let spans = [span.start..middle, middle..span.end];
        let halves = self.halves.iter_mut().zip(spans);
        halves.filter(|(_, span)| span.start < cells.end && cells.start < span.end)
    }
}

fn covers(cells: &Cells, span: &Cells) -> bool {
    cells.start <= span.start && span.end <= cells.end
}

impl Tree {
    fn get(&mut self, span: Cells, cells: &Cells, sets: &mut Sets) -> Set {
        let Some(split) = &mut self.split else {
            return self.shared;
        };
        let whole = covers(cells, &span);
        if let Some(total) = split.total.filter(|_| whole) {
            return total;
        }
        let mut found = self.shared;
        for (half, span) in split.within(span, cells) {
            let part = half.get(span, cells, sets);
            found = sets.union(found, part);
        }
        if whole {
            split.total = Some(found);
        }
        found
    }

    fn add(&mut self, span: Cells, cells: &Cells, set: Set, sets: &mut Sets) {
        if covers(cells, &span) {
            return self.share(set, sets);
        }
        for (half, span) in self.changed_split().within(span, cells) {
            half.add(span, cells, set, sets);
        }
    }

    fn replace(&mut self, span: Cells, cells: &Cells, set: Set, sets: &mut Sets) {
        if covers(cells, &span) {
            (self.shared, self.split) = (set, None);
            return;
        }
        if self.split.is_none() && self.shared == set {
            return;
        }
        let shared = std::mem::take(&mut self.shared);
        let split = self.changed_split();
        if shared != Set::Empty {
            (split.halves.iter_mut()).for_each(|half| half.share(shared, sets));
        }
        for (half, span) in split.within(span, cells) {
            half.replace(span, cells, set, sets);
        }
    }

    fn share(&mut self, set: Set, sets: &mut Sets) {
        self.shared = sets.union(self.shared, set);
        if let Some(split) = &mut self.split {
            split.total = None;
        }
    }

    fn changed_split(&mut self) -> &mut Split {
        let split = self.split.get_or_insert_default();
        split.total = None;
        split
    }
}
