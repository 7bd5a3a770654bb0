//! Descriptions of primitives.

use std::ops::Range;

use super::{Operator, PrimitiveKind};
use crate::graph::{Buffer, BufferRange, Extent, Op, Region, op::OpKind};

/// How many of a primitive's items are in use: an integer, a [`Count`](crate::Count), or the first `u32` of a buffer or range.
#[derive(Clone, Copy, Debug)]
pub struct Items(pub(super) ItemSource);

#[derive(Clone, Copy, Debug)]
pub(super) enum ItemSource {
    Host(Extent),
    Device(Region),
}

impl<N: Into<Extent>> From<N> for Items {
    fn from(number: N) -> Self {
        Self(ItemSource::Host(number.into()))
    }
}

impl From<Region> for Items {
    fn from(region: Region) -> Self {
        Self(ItemSource::Device(region))
    }
}

impl<T> From<Buffer<T>> for Items {
    fn from(buffer: Buffer<T>) -> Self {
        Region::from(buffer).into()
    }
}

impl<T> From<BufferRange<T>> for Items {
    fn from(range: BufferRange<T>) -> Self {
        Region::from(range).into()
    }
}

/// What only a primitive's description has.
#[derive(Clone, Debug, Default)]
pub(in crate::graph) struct Options {
    pub(super) count: Option<Items>,
    pub(super) bits: Option<Range<u32>>,
    pub(super) operator: Option<Operator>,
}

/// # Primitives
///
/// These take buffers or ranges of `u32`, `i32` or `f32`. Their kernels are chosen for the device. Integer sums wrap, floats
/// are ordered as by [`f32::total_cmp`], and a sum of floats is the same in every run.
impl Op {
    /// A primitive with nothing bound yet.
    pub(crate) fn primitive(kind: PrimitiveKind) -> Self {
        Self::new(OpKind::Primitive(kind))
    }

    fn primitive_on<const N: usize>(kind: PrimitiveKind, operands: [Region; N]) -> Self {
        let named = kind.operands().iter().zip(operands);
        named.fold(Self::primitive(kind), |op, (name, region)| {
            op.bind(name, region)
        })
    }

    fn with_options(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(self.0.primitive.get_or_insert_default());
        self
    }

    /// Stores the sum of `input` in the first element of `output`.
    pub fn sum(input: impl Into<Region>, output: impl Into<Region>) -> Self {
        Self::primitive_on(PrimitiveKind::Sum, [input.into(), output.into()])
    }

    /// Stores the least of `input` in the first element of `output`. No items give the greatest integer, or infinity.
    pub fn min(input: impl Into<Region>, output: impl Into<Region>) -> Self {
        Self::primitive_on(PrimitiveKind::Min, [input.into(), output.into()])
    }

    /// Stores the greatest of `input` in the first element of `output`. No items give the least integer, or minus infinity.
    pub fn max(input: impl Into<Region>, output: impl Into<Region>) -> Self {
        Self::primitive_on(PrimitiveKind::Max, [input.into(), output.into()])
    }

    /// Combines all of `input` by `operator`, and stores that in the first element of `output`.
    pub fn reduce(
        input: impl Into<Region>,
        output: impl Into<Region>,
        operator: &Operator,
    ) -> Self {
        Self::primitive_on(PrimitiveKind::Reduce, [input.into(), output.into()])
            .with_options(|it| it.operator = Some(operator.clone()))
    }

    /// Stores in each element of `output` the sum of the items of `input` before it, so the first is 0.
    pub fn scan(input: impl Into<Region>, output: impl Into<Region>) -> Self {
        Self::primitive_on(PrimitiveKind::Scan, [input.into(), output.into()])
    }

    /// A [scan](Self::scan) that combines items by `operator`, so the first result is its identity.
    pub fn scan_with(
        input: impl Into<Region>,
        output: impl Into<Region>,
        operator: &Operator,
    ) -> Self {
        Self::scan(input, output).with_options(|it| it.operator = Some(operator.clone()))
    }

    /// Stores the items of `input` whose flag is not 0 at the start of `output`, in order, and their number in `kept`.
    pub fn compact(
        input: impl Into<Region>,
        flags: impl Into<Region>,
        output: impl Into<Region>,
        kept: impl Into<Region>,
    ) -> Self {
        Self::primitive_on(
            PrimitiveKind::Compact,
            [input.into(), flags.into(), output.into(), kept.into()],
        )
    }

    /// Sorts `keys` in place, the least first.
    pub fn sort(keys: impl Into<Region>) -> Self {
        Self::primitive_on(PrimitiveKind::Sort, [keys.into()])
    }

    /// Sorts `keys` in place, and moves each of `values` with its key. Equal keys keep their order.
    pub fn sort_pairs(keys: impl Into<Region>, values: impl Into<Region>) -> Self {
        Self::primitive_on(PrimitiveKind::Sort, [keys.into(), values.into()])
    }

    /// Stores in each element of `bins` how often its index occurs in `input`. Other integers are not counted.
    pub fn histogram(input: impl Into<Region>, bins: impl Into<Region>) -> Self {
        Self::primitive_on(PrimitiveKind::Histogram, [input.into(), bins.into()])
    }

    /// Makes a primitive use only its first `items`, or all if it has fewer. Later items are left as they are.
    pub fn count(self, items: impl Into<Items>) -> Self {
        self.with_options(|it| it.count = Some(items.into()))
    }

    /// Makes a sort look only at these bits of each key, which saves a pass for each 8 that are left out.
    ///
    /// For `i32` and `f32` they are the bits of the `u32` that sorts as the key does.
    pub fn bits(self, bits: Range<u32>) -> Self {
        self.with_options(|it| it.bits = Some(bits))
    }
}
