//! Sets of nodes that share their parts, so that a union takes constant time and memory.
//!
//! If each of n nodes follows the same m others, they all name one set, and n + m links stand for n × m edges.

use smallvec::{SmallVec, smallvec};

use super::program::Index;

/// A set of at most this many nodes is cheap to list for every node that follows it.
const FEW: u32 = 128;

/// Some nodes of a program. A union's members are kept by the [`Sets`] that made it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Set {
    #[default]
    Empty,
    One(Index),
    Union(UnionId),
}

/// A union's place among the [`Sets`]. It comes after the unions within it.
pub(crate) type UnionId = u32;

struct Union {
    halves: [Set; 2],
    latest: Index,
    /// A node that is in both halves counts twice.
    size: u32,
}

/// The unions made so far.
#[derive(Default)]
pub(crate) struct Sets(Vec<Union>);

impl Sets {
    #[inline]
    pub fn union(&mut self, a: Set, b: Set) -> Set {
        match (a, b) {
            (Set::Empty, only) | (only, Set::Empty) => only,
            _ if a == b => a,
            _ => {
                self.0.push(Union {
                    halves: [a, b],
                    latest: self.latest(a).max(self.latest(b)),
                    size: self.size(a).saturating_add(self.size(b)),
                });
                Set::Union(self.0.len() as UnionId - 1)
            }
        }
    }

    pub fn union_count(&self) -> usize {
        self.0.len()
    }

    /// The two sets that a union was made of. Neither is empty.
    pub fn halves(&self, union: UnionId) -> [Set; 2] {
        self.0[union as usize].halves
    }

    /// The member that comes last in program order.
    pub fn latest(&self, set: Set) -> Index {
        match set {
            Set::Empty => 0,
            Set::One(node) => node,
            Set::Union(union) => self.0[union as usize].latest,
        }
    }

    /// Whether a [`walk`](Self::walk) through all of `set` takes only a few steps.
    pub fn is_small(&self, set: Set) -> bool {
        self.size(set) <= FEW
    }

    fn size(&self, set: Set) -> u32 {
        match set {
            Set::Empty => 0,
            Set::One(_) => 1,
            Set::Union(union) => self.0[union as usize].size,
        }
    }

    /// Calls `visit` with the members of `set`, some perhaps twice, but skips the unions that `enter` refuses.
    #[inline]
    pub fn walk(
        &self,
        set: Set,
        mut enter: impl FnMut(UnionId) -> bool,
        mut visit: impl FnMut(Index),
    ) {
        let mut stack: SmallVec<[Set; 8]> = smallvec![set];
        while let Some(set) = stack.pop() {
            match set {
                Set::One(node) => visit(node),
                Set::Union(union) if enter(union) => stack.extend(self.halves(union)),
                Set::Union(_) | Set::Empty => {}
            }
        }
    }
}
