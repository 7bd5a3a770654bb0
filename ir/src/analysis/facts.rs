//! What the caller knows of a launch.

use smallvec::SmallVec;

use super::Interval;

/// The values that a `u32` can have on any run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct U32Range {
    /// The least value.
    pub least: u32,
    /// The greatest value.
    pub most: u32,
}

impl U32Range {
    /// Any value.
    pub const ANY: Self = Self::up_to(u32::MAX);

    /// One value.
    pub const fn exactly(value: u32) -> Self {
        Self {
            least: value,
            most: value,
        }
    }

    /// Any value from zero to `most`.
    pub const fn up_to(most: u32) -> Self {
        Self { least: 0, most }
    }

    pub(super) fn interval(self) -> Interval {
        Interval::new(self.least.into(), self.most.into())
    }
}

/// What is known of one binding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BindingFacts {
    /// Its position among the kernel's bindings.
    pub binding: usize,
    /// Bytes bound, or texels in a texture's first level.
    pub size: u64,
    /// The first words of a value that the kernel cannot write. For a texture, that level's size on three axes.
    pub words: Vec<U32Range>,
}

/// What is known of a launch, on every run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Facts {
    /// The workgroups along each axis.
    pub workgroups: [U32Range; 3],
    /// The bindings of which something is known.
    pub bindings: SmallVec<[BindingFacts; 4]>,
}

impl Facts {
    pub(super) fn binding(&self, binding: usize) -> Option<&BindingFacts> {
        self.bindings.iter().find(|known| known.binding == binding)
    }
}
