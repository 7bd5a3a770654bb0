//! Sums up a launch's accesses, binding by binding.

use smallvec::SmallVec;

use super::executor::SymbolicExecutor;
use super::memory::Access;
use super::{Facts, Footprint, Interval, whole};
use crate::{AtomicOp, Kernel, Scalar, Span, Stray, Type};

/// What a launch does to one buffer, or to a write-only texture whose texels count as one byte each.
#[derive(Clone, Debug)]
pub struct Usage {
    /// Its position among the kernel's bindings.
    pub binding: usize,
    /// Whether it may be loaded from, or updated atomically.
    pub reads: bool,
    /// The size in bytes of the smallest store.
    pub least_store: u32,
    /// Whether a launch that finishes has stored to every byte, and read none.
    pub whole: bool,
    /// Whether the launch is sure to leave some byte unwritten that is not padding.
    pub misses: bool,
    /// Whether no index is ever out of bounds.
    pub in_bounds: bool,
    /// All its accesses, if no two invocations touch one byte.
    pub exclusive: Option<Footprint>,
    /// Footprints that together hold all its reads, whether or not invocations share them.
    pub read_footprints: Vec<Footprint>,
    /// The atomic operations on it other than loads and stores, each once.
    pub atomics: SmallVec<[AtomicOp; 2]>,
    /// The access that rules `exclusive` out, or else the first.
    pub span: Span,
}

/// What a launch does.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The buffers and write-only textures that some invocation may load from or store to, in the bindings' order.
    pub usages: Vec<Usage>,
    /// The first loop that is not proved to end.
    pub endless_loop: Option<Span>,
    /// The accesses that are certain to be out of bounds.
    pub strays: Vec<(Span, Stray)>,
    /// The most times that one invocation starts a loop's body, over all loops. It is `u64::MAX` if one may not end.
    pub turns: u64,
    /// About the most operations that one invocation performs.
    pub cost: u64,
}

impl Summary {
    /// What the launch does to the binding at this position, if it touches it.
    pub fn usage(&self, binding: usize) -> Option<&Usage> {
        self.usages.iter().find(|usage| usage.binding == binding)
    }
}

/// Works out what a launch does. Returns `None` for a kernel that is too large, or too deeply nested, to follow.
pub fn analyze(kernel: &Kernel, facts: &Facts) -> Option<Summary> {
    let findings = SymbolicExecutor::run(kernel, facts)?;
    let touched = findings.accesses.iter().enumerate();
    let usages = touched
        .filter(|(_, accesses)| !accesses.is_empty())
        .map(|(binding, accesses)| {
            let size = facts.binding(binding).map(|known| known.size);
            usage(
                binding,
                &kernel[kernel.bindings[binding]].ty,
                size,
                accesses,
            )
        });
    Some(Summary {
        usages: usages.collect(),
        endless_loop: findings.endless_loop,
        strays: findings.strays,
        turns: findings.turns,
        cost: findings.cost,
    })
}

fn usage(binding: usize, ty: &Type, size: Option<u64>, accesses: &[Access]) -> Usage {
    let first = &accesses[0];
    let joined = accesses
        .iter()
        .try_fold(first.footprint.clone(), |all, access| {
            let both = all.join(&access.footprint);
            both.filter(Footprint::is_exclusive).ok_or(access.span)
        });
    let loads = accesses.iter().filter(|access| access.kind.reads());
    let stores = accesses.iter().filter(|access| access.kind.writes());
    let reads = loads.clone().next().is_some();
    let whole = size.is_some_and(|size| {
        let sure = stores.clone().filter_map(|access| access.sure.clone());
        // Stores past the last whole element are out of bounds, whatever their address says.
        !reads && reachable(ty, size) == size && whole::covers(sure.collect(), size)
    });
    let in_bounds = size.is_some_and(|size| {
        let end = i128::from(reachable(ty, size));
        accesses.iter().all(|access| {
            let allowed = Interval::new(0, end - i128::from(access.size));
            access.starts.is_some_and(|starts| allowed.contains(starts))
        })
    });
    let mut atomics = SmallVec::new();
    for op in accesses.iter().filter_map(|access| access.kind.atomic()) {
        if !atomics.contains(&op) {
            atomics.push(op);
        }
    }
    let misses = size.is_some_and(|size| misses(ty, size, stores.clone()));
    let sizes = stores.filter_map(|access| u32::try_from(access.size).ok());
    Usage {
        binding,
        reads,
        least_store: sizes.min().unwrap_or(u32::MAX),
        whole,
        misses,
        in_bounds,
        read_footprints: Footprint::group(loads.map(|access| &access.footprint)),
        atomics,
        span: joined.as_ref().err().copied().unwrap_or(first.span),
        exclusive: joined.ok(),
    }
}

/// Whether some stores are too few to fill `size` bytes of a variable, or lie so that they leave a gap.
fn misses<'a>(ty: &Type, size: u64, stores: impl Iterator<Item = &'a Access> + Clone) -> bool {
    let data = match (ty.runtime_array(), ty.runtime_length(size)) {
        _ if matches!(ty, Type::Texture(_)) => size,
        (Some((_, array)), Some(length)) => length * array.element.packed_size(),
        _ => ty.packed_size(),
    };
    // A binding's last word may end in padding, where its numbers have 16 bits.
    let is_narrow = [Scalar::F16, Scalar::I16, Scalar::U16].map(|it| ty.contents().has(it));
    let spare = if is_narrow.contains(&true) { 2 } else { 0 };
    let most = |store: &Access| {
        let threads = store.footprint.ids[..3]
            .iter()
            .map(|ids| ids.width().max(0) as u64 + 1);
        threads.fold(store.size.saturating_mul(store.weight), u64::saturating_mul)
    };
    if stores.clone().map(most).fold(spare, u64::saturating_add) < data {
        return true;
    }
    let ranges = stores.map(|store| {
        let starts = store.starts.filter(|it| it.low >= 0)?;
        Some((starts.low, starts.high + i128::from(store.size)))
    });
    let Some(mut ranges) = ranges.collect::<Option<Vec<_>>>() else {
        return false;
    };
    let end = i128::from(size.saturating_sub(spare));
    ranges.push((end, end));
    ranges.sort_unstable();
    let mut reached = 0;
    ranges.into_iter().any(|(first, last)| {
        let mut gap = reached..first.min(end);
        reached = reached.max(last);
        gap.any(|byte| !ty.is_padding(byte as u64))
    })
}

/// Where the last whole element ends, when `size` bytes are bound to a variable of this type.
fn reachable(ty: &Type, size: u64) -> u64 {
    match (ty.runtime_array(), ty.runtime_length(size)) {
        (Some((offset, array)), Some(length)) => offset + length * u64::from(array.stride),
        _ => size,
    }
}
