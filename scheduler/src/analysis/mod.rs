//! What a kernel does to memory, worked out from naga's IR with no device.
//!
//! [`analyze`] follows all the invocations of a launch at once, with each integer as a linear form
//! over the invocation ids. Every answer errs on the safe side: a footprint may be too large, a whole
//! write may go unnoticed, and a loop that ends may go unproved.

mod expressions;
mod footprint;
mod interpreter;
mod launch;
mod linear;
mod loops;
mod operators;
mod path;
#[cfg(test)]
mod random_tests;
mod sources;
#[cfg(test)]
mod tests;
mod traits;
mod value;
pub(crate) mod walk;
mod whole;

use std::hash::{Hash, Hasher};

use naga::valid::ModuleInfo;
use naga::{ArraySize, Function, GlobalVariable, Handle, Module, Span, TypeInner};
use smallvec::SmallVec;

pub(crate) use footprint::Footprint;
use interpreter::{Access, Interpreter};
pub(crate) use launch::Analyses;
pub(crate) use linear::{Interval, Var};
pub(crate) use traits::Traits;

/// A compute entry point of a valid module whose overrides are resolved.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub module: &'a Module,
    pub info: &'a ModuleInfo,
    pub index: usize,
}

impl<'a> Entry<'a> {
    pub fn function(self) -> &'a Function {
        &self.module.entry_points[self.index].function
    }

    pub fn workgroup_size(self) -> [u32; 3] {
        self.module.entry_points[self.index].workgroup_size
    }
}

/// Entries are equal if they are the same entry point of the same module in memory.
impl PartialEq for Entry<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.module, other.module) && self.index == other.index
    }
}

impl Eq for Entry<'_> {}

impl Hash for Entry<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.module), self.index).hash(state);
    }
}

/// The values that a `u32` can have on any run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Word {
    pub least: u32,
    pub most: u32,
}

impl Word {
    pub const ANY: Self = Self::up_to(u32::MAX);

    pub const fn exactly(value: u32) -> Self {
        Self {
            least: value,
            most: value,
        }
    }

    pub const fn up_to(most: u32) -> Self {
        Self { least: 0, most }
    }

    fn interval(self) -> Interval {
        Interval::new(self.least.into(), self.most.into())
    }
}

/// What is known of one binding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BindingFacts {
    pub global: Handle<GlobalVariable>,
    /// Bytes bound, or texels in a texture's first level.
    pub size: u64,
    /// The first words of a value that the kernel cannot write. For a texture, that level's size.
    pub words: Vec<Word>,
}

/// What is known of a launch, on every run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Facts {
    pub workgroups: [Word; 3],
    pub bindings: SmallVec<[BindingFacts; 4]>,
}

impl Facts {
    fn binding(&self, global: Handle<GlobalVariable>) -> Option<&BindingFacts> {
        self.bindings
            .iter()
            .find(|binding| binding.global == global)
    }
}

/// What a launch does to one buffer binding.
#[derive(Clone, Debug)]
pub(crate) struct Usage {
    pub global: Handle<GlobalVariable>,
    pub reads: bool,
    /// The size in bytes of the smallest store.
    pub least_store: u32,
    /// Whether it stores to every byte, and reads none.
    pub whole: bool,
    /// Whether no index is ever out of bounds.
    pub in_bounds: bool,
    /// All its accesses, if no two invocations touch one byte.
    pub exclusive: Option<Footprint>,
    /// The access that rules `exclusive` out, or else the first.
    pub span: Span,
}

/// What a launch does.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// The bindings that some invocation may load from or store to.
    pub usages: Vec<Usage>,
    /// The first loop that is not proved to end.
    pub endless_loop: Option<Span>,
    /// The most loop iterations of one invocation, over all loops.
    pub turns: u64,
    /// The most expressions that one invocation evaluates.
    pub cost: u64,
}

impl Summary {
    pub fn usage(&self, global: Handle<GlobalVariable>) -> Option<&Usage> {
        self.usages.iter().find(|usage| usage.global == global)
    }
}

/// Returns `None` for a kernel that is too large, or too unusual, to follow.
pub(crate) fn analyze(entry: Entry<'_>, facts: &Facts) -> Option<Summary> {
    let mut findings = Interpreter::run(entry, facts)?;
    findings.accesses.sort_by_key(|access| access.global);
    let by_binding = findings.accesses.chunk_by(|a, b| a.global == b.global);
    Some(Summary {
        usages: by_binding
            .map(|accesses| usage(entry.module, facts, accesses))
            .collect(),
        endless_loop: findings.endless_loop,
        turns: findings.turns,
        cost: findings.cost,
    })
}

fn usage(module: &Module, facts: &Facts, accesses: &[Access]) -> Usage {
    let Access {
        global,
        span,
        ref footprint,
        ..
    } = accesses[0];
    let joined = accesses.iter().try_fold(footprint.clone(), |all, access| {
        all.join(&access.footprint)
            .filter(Footprint::is_exclusive)
            .ok_or(access.span)
    });
    let reads = accesses.iter().any(|access| access.reads);
    let stores = accesses.iter().filter(|access| access.writes);
    let whole = facts.binding(global).is_some_and(|binding| {
        // Stores past the last whole element are out of bounds, whatever their address says.
        let reachable =
            tail_array(module, global).is_none_or(|tail| tail.end(binding.size) == binding.size);
        let sure = stores.clone().filter_map(|access| access.store.clone());
        !reads && reachable && whole::covers(sure.collect(), binding.size)
    });
    let in_bounds = facts.binding(global).is_some_and(|binding| {
        let end = tail_array(module, global).map_or(binding.size, |tail| tail.end(binding.size));
        accesses.iter().all(|access| {
            let allowed = Interval::new(0, i128::from(end) - i128::from(access.size));
            access.starts.is_some_and(|starts| allowed.contains(starts))
        })
    });
    Usage {
        global,
        reads,
        in_bounds,
        least_store: stores.map(|access| access.size).min().unwrap_or(u32::MAX),
        whole,
        span: joined.as_ref().err().copied().unwrap_or(span),
        exclusive: joined.ok(),
    }
}

/// The run-time-sized array that a binding is, or ends in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TailArray {
    pub offset: u32,
    pub stride: u32,
}

impl TailArray {
    /// `arrayLength`, in a binding of `size` bytes.
    pub fn len(self, size: u64) -> u64 {
        size.saturating_sub(self.offset.into()) / u64::from(self.stride)
    }

    /// Where its last whole element ends.
    fn end(self, size: u64) -> u64 {
        u64::from(self.offset) + self.len(size) * u64::from(self.stride)
    }
}

pub(crate) fn tail_array(module: &Module, global: Handle<GlobalVariable>) -> Option<TailArray> {
    let ty = module.global_variables[global].ty;
    let (offset, ty) = match &module.types[ty].inner {
        TypeInner::Struct { members, .. } => members.last().map(|last| (last.offset, last.ty))?,
        _ => (0, ty),
    };
    match module.types[ty].inner {
        TypeInner::Array {
            size: ArraySize::Dynamic,
            stride,
            ..
        } => Some(TailArray { offset, stride }),
        _ => None,
    }
}
