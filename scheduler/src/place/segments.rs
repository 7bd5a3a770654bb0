//! State for each byte of a resource, kept as runs of bytes that share it.

use std::{collections::BTreeMap, ops::Range};

/// Runs that cover `0..extent`. Most resources are only ever used whole, and need no tree.
#[derive(Clone, Debug)]
pub(super) struct Segments<T> {
    extent: u64,
    first: T,
    /// The runs after the first, by their start.
    rest: BTreeMap<u64, T>,
}

impl<T: Clone> Segments<T> {
    pub fn new(extent: u64, value: T) -> Self {
        Self {
            extent,
            first: value,
            rest: BTreeMap::new(),
        }
    }

    /// Calls `visit` on each run within `range`, after cutting the runs at its ends.
    #[inline]
    pub fn update(&mut self, range: Range<u64>, mut visit: impl FnMut(Range<u64>, &mut T)) {
        if self.rest.is_empty() && range == (0..self.extent) {
            return visit(range, &mut self.first);
        }
        self.cut(range.start);
        self.cut(range.end);
        let mut end = range.end;
        for (&start, value) in self.rest.range_mut(range.clone()).rev() {
            visit(start..end, value);
            end = start;
        }
        if range.start == 0 {
            visit(0..end, &mut self.first);
        }
    }

    /// Makes `range` one run, with the state of its first byte. Call it after `update` on that range.
    #[inline]
    pub fn merge(&mut self, range: Range<u64>) {
        while !self.rest.is_empty()
            && let Some((&start, _)) = self.rest.range(range.start + 1..range.end).next()
        {
            self.rest.remove(&start);
        }
    }

    fn cut(&mut self, at: u64) {
        if at > 0 && at < self.extent && !self.rest.contains_key(&at) {
            let before = self
                .rest
                .range(..at)
                .next_back()
                .map_or(&self.first, |(_, value)| value);
            self.rest.insert(at, before.clone());
        }
    }
}
