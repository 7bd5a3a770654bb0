//! What a local variable is known to hold.

use crate::{Kernel, Value, persistent::PersistentMap};

/// What a local variable, or a part of one, is known to hold. The default knows nothing.
#[derive(Clone, Default)]
pub(super) struct Contents {
    /// The value that was last stored to all of it.
    pub whole: Option<Value>,
    /// The parts that have been stored to since.
    pub parts: PersistentMap<Self>,
}

impl From<Value> for Contents {
    fn from(value: Value) -> Self {
        Self {
            whole: Some(value),
            parts: PersistentMap::default(),
        }
    }
}

impl Contents {
    /// What is known after `new` is stored to the part at `indices`, which are values of `kernel`.
    pub fn with(&self, kernel: &Kernel, indices: &[Value], new: Self) -> Self {
        let Some((&first, rest)) = indices.split_first() else {
            return new;
        };
        let Some(index) = constant_index(kernel, first) else {
            return Self::default();
        };
        let mut all = self.clone();
        let old = self.parts.get(index).cloned().unwrap_or_default();
        all.parts.insert(index, old.with(kernel, rest, new));
        all
    }

    /// What is known on both of two paths.
    pub fn meet(&self, other: &Self) -> Self {
        if self.whole != other.whole {
            return Self::default();
        }
        let mut both = self.clone();
        for index in self.parts.differences(&other.parts) {
            let pair = self.parts.get(index).zip(other.parts.get(index));
            let part = pair.map(|(ours, theirs)| ours.meet(theirs));
            both.parts.insert(index, part.unwrap_or_default());
        }
        both
    }
}

pub(super) fn constant_index(kernel: &Kernel, index: Value) -> Option<usize> {
    kernel.integer(index)?.try_into().ok()
}
