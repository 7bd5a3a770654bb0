//! Built-in nodes that reduce, scan, compact, sort and count. The scheduler chooses their kernels.

mod function;
mod op;
mod resolve;

use std::{ops::Range, sync::Arc};

pub use function::{Operator, UserFunction};
use kernelgraph_ir::Scalar;
pub use op::Items;
pub(super) use op::Options;
use smallvec::SmallVec;

use super::{Amount, Coverage, Slice, Use};
use crate::Access;

/// What a primitive computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum PrimitiveKind {
    Sum,
    Min,
    Max,
    /// A reduction by the user's function.
    Reduce,
    Scan,
    Compact,
    Sort,
    Histogram,
}

impl PrimitiveKind {
    /// Those that need no function of the user's.
    #[cfg(feature = "files")]
    pub(crate) const BUILT_IN: [Self; 7] = [
        Self::Sum,
        Self::Min,
        Self::Max,
        Self::Scan,
        Self::Compact,
        Self::Sort,
        Self::Histogram,
    ];

    /// Its name in graph files and messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
            Self::Reduce => "reduce",
            Self::Scan => "scan",
            Self::Compact => "compact",
            Self::Sort => "sort",
            Self::Histogram => "histogram",
        }
    }

    /// The names of its buffers. A sort may lack its last.
    pub fn operands(self) -> &'static [&'static str] {
        match self {
            Self::Compact => &["input", "flags", "output", "kept"],
            Self::Sort => &["keys", "values"],
            Self::Histogram => &["input", "bins"],
            _ => &["input", "output"],
        }
    }
}

/// How many of a primitive's items are in use, before that is clamped to their length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemCount {
    /// The host knows.
    Host(Amount),
    /// A word of a buffer says.
    Device(Slice),
}

/// A primitive with its buffers.
#[derive(Clone, Debug)]
pub struct Primitive {
    /// What it computes.
    pub kind: PrimitiveKind,
    /// The type of the numbers that it looks at. For a compaction those are the flags.
    pub scalar: Scalar,
    /// Its buffers, in the order of [`PrimitiveKind::operands`], each cut to the part that can be used.
    pub operands: SmallVec<[Slice; 4]>,
    /// The items in use.
    pub count: ItemCount,
    /// The bits of a key that a sort looks at.
    pub bits: Range<u32>,
    /// What a reduction or a scan uses instead of a sum.
    pub function: Option<Arc<UserFunction>>,
}

impl Primitive {
    /// The most items that can be in use.
    pub(crate) fn len(&self) -> u32 {
        self.operands[0].words()
    }

    /// Whether it rounds, so that its result depends on how its terms are bracketed.
    pub(crate) fn rounds(&self) -> bool {
        use PrimitiveKind::{Reduce, Scan, Sum};
        self.scalar == Scalar::F32 && matches!(self.kind, Sum | Reduce | Scan)
    }

    /// The bits of what no items come to.
    pub(crate) fn empty(&self) -> u32 {
        match (self.kind, self.scalar) {
            (PrimitiveKind::Min, Scalar::F32) => f32::INFINITY.to_bits(),
            (PrimitiveKind::Min, Scalar::I32) => i32::MAX.cast_unsigned(),
            (PrimitiveKind::Min, _) => u32::MAX,
            (PrimitiveKind::Max, Scalar::F32) => f32::NEG_INFINITY.to_bits(),
            (PrimitiveKind::Max, Scalar::I32) => i32::MIN.cast_unsigned(),
            _ => self.function.as_ref().map_or(0, |it| it.identity),
        }
    }

    /// What it does with each operand, and then with the buffer that holds its count, if one does.
    pub(crate) fn uses(&self) -> impl Iterator<Item = Use> {
        let uses_all =
            matches!(self.count, ItemCount::Host(Amount::Fixed(count)) if count >= self.len());
        let in_part = |slice| Use {
            slice,
            access: Access::Write,
            coverage: Coverage::Partial,
        };
        let operands = self.operands.iter().zip(self.kind.operands());
        let uses = operands.map(move |(&slice, &name)| match (self.kind, name) {
            (PrimitiveKind::Sort, _) => Use::update(slice),
            (_, "input" | "flags") => Use::read(slice),
            (PrimitiveKind::Compact, "output") => in_part(slice),
            (PrimitiveKind::Scan, _) if !uses_all => in_part(slice),
            _ => Use::overwrite(slice),
        });
        uses.chain(match self.count {
            ItemCount::Host(_) => None,
            ItemCount::Device(word) => Some(Use::read(word)),
        })
    }

    /// The slices of its [uses](Self::uses), each with whether it is written.
    pub(crate) fn slices_mut(&mut self) -> impl Iterator<Item = (&mut Slice, bool)> {
        let writes = Vec::from_iter(self.uses().map(|it| it.access.writes()));
        let counter = match &mut self.count {
            ItemCount::Host(_) => None,
            ItemCount::Device(word) => Some(word),
        };
        self.operands.iter_mut().chain(counter).zip(writes)
    }
}
