//! The resources of a check, in the host's memory, and which of their bytes have been written.

use std::ops::Range;

use kernelgraph_ir::sanitize::ByteMask;
use slotmap::SecondaryMap;

use crate::{
    Lifetime, Result, error,
    graph::{GraphData, ResourceDef, ResourceKey, Slice},
};

/// One resource. A texture has all its mip levels in order, with no padding.
pub(super) struct Contents {
    /// Aligned for any element that a host task can ask for.
    words: Box<[u128]>,
    /// `None` while every byte has a value.
    pub written: Option<ByteMask>,
}

impl Contents {
    fn new(def: &ResourceDef) -> Result<Self> {
        let size = def.bytes(0..def.extent());
        let words = usize::try_from(size.div_ceil(16)).ok();
        let words = words.and_then(|words| bytemuck::try_zeroed_slice_box(words).ok());
        let words = words.ok_or_else(|| {
            error!(
                Task,
                "the host is out of memory: `{}` needs {size} bytes", def.name
            )
        })?;
        let mut contents = Self {
            words,
            written: None,
        };
        if let Some(data) = &def.data {
            contents.parts().0[..data.len()].copy_from_slice(data);
        }
        if def.lifetime == Lifetime::Uninitialized {
            let room = contents.bytes().len() as u64;
            contents
                .written
                .insert(ByteMask::new(room))
                .insert(size..room);
        }
        Ok(contents)
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    pub fn parts(&mut self) -> (&mut [u8], Option<&mut ByteMask>) {
        (
            bytemuck::cast_slice_mut(&mut self.words),
            self.written.as_mut(),
        )
    }
}

/// The resources that have been needed so far.
#[derive(Default)]
pub(super) struct Memory(SecondaryMap<ResourceKey, Contents>);

/// A slice's bytes in its resource's contents.
pub(super) fn bytes_of(graph: &GraphData, slice: Slice) -> Range<u64> {
    let def = &graph.resources[slice.resource];
    def.bytes(0..slice.start)..def.bytes(0..slice.end)
}

pub(super) fn indices(bytes: &Range<u64>) -> Range<usize> {
    bytes.start as usize..bytes.end as usize
}

impl Memory {
    pub fn get(&mut self, graph: &GraphData, key: ResourceKey) -> Result<&mut Contents> {
        if !self.0.contains_key(key) {
            self.0.insert(key, Contents::new(&graph.resources[key])?);
        }
        Ok(&mut self.0[key])
    }

    pub fn has(&self, key: ResourceKey) -> bool {
        self.0.contains_key(key)
    }

    /// Lends a resource out, until it is [put back](Self::put).
    pub fn take(&mut self, graph: &GraphData, key: ResourceKey) -> Result<Contents> {
        (self.0.remove(key)).map_or_else(|| Contents::new(&graph.resources[key]), Ok)
    }

    pub fn put(&mut self, key: ResourceKey, contents: Contents) {
        self.0.insert(key, contents);
    }

    /// A byte that was not written stays so under its new name.
    pub fn swap(&mut self, graph: &GraphData, a: ResourceKey, b: ResourceKey) -> Result<()> {
        let (first, second) = (self.take(graph, a)?, self.take(graph, b)?);
        self.put(a, second);
        self.put(b, first);
        Ok(())
    }

    /// Forgets the scratch. Uninitialised scratch starts as zeros too, so that reading it is one bug and causes no others.
    pub fn start_run(&mut self, graph: &GraphData) {
        (self.0).retain(|key, _| graph.resources[key].lifetime.outlives_run());
    }

    /// The bytes of a slice, which count as written from now on.
    pub fn overwrite(&mut self, graph: &GraphData, slice: Slice) -> Result<&mut [u8]> {
        let (range, (bytes, written)) = (
            bytes_of(graph, slice),
            self.get(graph, slice.resource)?.parts(),
        );
        written.into_iter().for_each(|it| it.insert(range.clone()));
        Ok(&mut bytes[indices(&range)])
    }

    /// A byte that was not written stays so in the target.
    pub fn copy(&mut self, graph: &GraphData, from: Slice, to: Slice) -> Result<()> {
        let (source, range) = (self.take(graph, from.resource)?, bytes_of(graph, from));
        self.overwrite(graph, to)?
            .copy_from_slice(&source.bytes()[indices(&range)]);
        let (target, start) = (self.get(graph, to.resource)?, bytes_of(graph, to).start);
        let room = target.bytes().len() as u64;
        for gap in source.written.iter().flat_map(|it| it.gaps(range.clone())) {
            let written = target.written.get_or_insert_with(|| {
                let mut all = ByteMask::new(room);
                all.insert(0..room);
                all
            });
            written.remove(gap.start - range.start + start..gap.end - range.start + start);
        }
        self.put(from.resource, source);
        Ok(())
    }

    /// How many bytes of a slice nothing has written.
    pub fn unwritten(&mut self, graph: &GraphData, slice: Slice) -> Result<u64> {
        let written = self.get(graph, slice.resource)?.written.iter();
        let gaps = written.flat_map(|it| it.gaps(bytes_of(graph, slice)));
        Ok(gaps.map(|gap| gap.end - gap.start).sum())
    }
}
