//! A resource's axes, and which of its bytes stay when they change.

use std::sync::Arc;

use kernelgraph_ir::ViewDimension;
use smallvec::{SmallVec, smallvec};

use super::{Declared, ResourceDef, Shape, TextureShape, formula::Dimension};
use crate::{Result, ensure, error};

/// The most bytes in a resource whose data the graph must hold.
const MOST_DATA: u64 = 4 << 30;

type Axes = SmallVec<[u64; 3]>;

/// Bytes that a resize keeps, and that are consecutive before it and after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeptRun {
    /// Where they were.
    pub from: u64,
    /// Where they go.
    pub to: u64,
    /// How many there are.
    pub len: u64,
}

impl ResourceDef {
    /// A buffer's shape in elements, with the last axis varying fastest. A texture's width, height and depth or layers.
    pub fn axes(&self) -> Axes {
        match (self.shape, &self.declared) {
            (Shape::Texture(shape), _) => shape.size.map(u64::from).into(),
            (_, Some(declared)) => declared.axes[..].into(),
            (Shape::Buffer { .. }, None) => smallvec![self.measure(Dimension::Len)],
        }
    }

    pub(super) fn measure(&self, dimension: Dimension) -> u64 {
        match (dimension, self.shape) {
            (Dimension::Axis(axis), _) => self.axes()[axis],
            (Dimension::Len, Shape::Texture(shape)) => shape.mip_levels.into(),
            (Dimension::Len, Shape::Buffer { size, .. }) => size / self.element_size(),
        }
    }

    pub(crate) fn element_size(&self) -> u64 {
        match self.shape {
            Shape::Buffer { element_size, .. } => element_size.max(1).into(),
            Shape::Texture(shape) => shape.format.texel_size().into(),
        }
    }

    /// Whether the two are as large along each axis.
    pub fn has_size_of(&self, other: &Self) -> bool {
        self.shape == other.shape && self.axes() == other.axes()
    }

    /// The same resource with other axes. Its data keeps its coordinates.
    pub(super) fn resized(&self, axes: &[u64]) -> Result<Self> {
        let mut new = self.clone();
        let reshaped = new.set_axes(axes).and_then(|()| new.reshape_data(self));
        reshaped.map_err(|error| error.context(format_args!("`{}`", self.name)))?;
        Ok(new)
    }

    fn set_axes(&mut self, axes: &[u64]) -> Result<()> {
        let (own, element_size) = (self.axes(), self.element_size());
        let is_flat = (self.texture()).is_some_and(|shape| shape.dimension == ViewDimension::D2);
        let axes = match *axes {
            [width, height] if self.texture().is_some() => &[width, height, own[2]],
            _ => axes,
        };
        ensure!(
            axes.len() == own.len() && !(is_flat && axes[2] != 1),
            Value,
            "its size is {:?}, so it cannot have the size {axes:?}",
            &own[..own.len() - usize::from(is_flat)]
        );
        let too_large = || error!(Unsupported, "no device can hold the size {axes:?}");
        let bytes = (axes.iter()).try_fold(element_size, |bytes, &axis| bytes.checked_mul(axis));
        let bytes = bytes.filter(|&it| it < 1 << 62).ok_or_else(too_large)?;
        match &mut self.shape {
            Shape::Buffer { size, .. } => *size = bytes,
            Shape::Texture(shape) => {
                for (side, &axis) in shape.size.iter_mut().zip(axes) {
                    *side = axis.try_into().map_err(|_| too_large())?;
                }
                if self.declared.as_ref().is_some_and(|it| it.has_all_mips) {
                    shape.mip_levels = super::texture::most_mips(shape);
                }
                super::texture::check_shape(shape)?;
            }
        }
        if let Some(declared) = &mut self.declared {
            *declared = Arc::new(Declared {
                axes: axes.into(),
                ..Declared::clone(declared)
            });
        }
        Ok(())
    }

    fn reshape_data(&mut self, old: &Self) -> Result<()> {
        if let Some(data) = old.data.as_ref().filter(|_| !self.has_size_of(old)) {
            let bytes = self.bytes(0..self.texture().map_or(self.extent(), |_| 1));
            ensure!(
                bytes <= MOST_DATA,
                Unsupported,
                "it would take {bytes} bytes, and a resource with data can grow to {} GiB",
                MOST_DATA >> 30
            );
            self.data = Some(self.keep_of(old, data, bytes)?.into());
        }
        Ok(())
    }

    /// All of this resource, holding what it keeps of the `contents` that it had as `old`.
    pub fn reshape(&self, old: &Self, contents: &[u8]) -> Result<Vec<u8>> {
        self.keep_of(old, contents, self.bytes(0..self.extent()))
    }

    /// `contents` and the `bytes` that are wanted may both end after a texture's first mip level.
    fn keep_of(&self, old: &Self, contents: &[u8], bytes: u64) -> Result<Vec<u8>> {
        let new = usize::try_from(bytes).ok();
        let new = new.and_then(|bytes| bytemuck::try_zeroed_vec(bytes).ok());
        let mut new: Vec<u8> =
            new.ok_or_else(|| error!(Task, "the host has no room for {bytes} bytes"))?;
        for KeptRun { from, to, len } in self.kept_runs(old).take_while(|run| run.to < bytes) {
            new[to as usize..][..len as usize]
                .copy_from_slice(&contents[from as usize..][..len as usize]);
        }
        Ok(new)
    }

    /// The bytes of the elements or texels whose coordinates lie both within it and within `old`, in order.
    pub fn kept_runs<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = KeptRun> + 'a {
        let levels = match self.texture() {
            Some(_) => self.extent().min(old.extent()),
            None => 1,
        };
        (0..levels).flat_map(move |level| {
            let slowest_first = |shape: &TextureShape| {
                Axes::from_iter(
                    shape
                        .mip_size(level as u32)
                        .into_iter()
                        .rev()
                        .map(u64::from),
                )
            };
            let axes = [old, self].map(|it| it.texture().map_or_else(|| it.axes(), slowest_first));
            let starts = [old, self].map(|it| it.bytes(0..level));
            runs(axes, starts, self.element_size())
        })
    }
}

fn runs(
    [mut old, mut new]: [Axes; 2],
    starts: [u64; 2],
    mut unit: u64,
) -> impl Iterator<Item = KeptRun> {
    // Inner axes that do not change are as good as one large element.
    while old.len() > 1 && old.last() == new.last() {
        unit *= old.pop().and(new.pop()).unwrap_or(1);
    }
    let common = Axes::from_iter(old.iter().zip(&new).map(|(a, b)| *a.min(b)));
    let (&row, outer) = common.split_last().unwrap_or((&1, &[]));
    let (len, outer) = (row * unit, Axes::from(outer));
    let rows = if len == 0 { 0 } else { outer.iter().product() };
    (0..rows).map(move |row| {
        let offset = |axes: &Axes| {
            let (mut rest, mut stride, mut offset) = (row, unit, 0);
            for (axis, len) in outer.iter().enumerate().rev() {
                stride *= axes[axis + 1];
                (rest, offset) = (rest / len, offset + rest % len * stride);
            }
            offset
        };
        KeptRun {
            from: starts[0] + offset(&old),
            to: starts[1] + offset(&new),
            len,
        }
    })
}
