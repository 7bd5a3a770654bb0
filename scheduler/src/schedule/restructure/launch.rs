//! Specialises a launch's kernel to what is bound to it, and keeps what has been worked out of that.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
    sync::Arc,
};

use foldhash::HashMap;
use kernelgraph_ir::{
    ArrayView, Bound, GridKernel, Kernel, Rounding, Span, TextureShape, Type, Workload,
    analysis::{AccessMap, IndexSource, KernelProperties},
    passes::{self, KnownWords},
};

use super::{Restructurer, is_tangled, sequence::Item, tiles::Tileable};
use crate::{
    Access, Optimize,
    graph::{
        Amount, Argument, Coverage, GraphData, LaidOut, Launch, Patch, ResourceKey, Workgroups,
    },
    schedule::{
        bake::constant_words,
        work::{Call, Resources, Waves, Work, walk},
    },
    shader::KernelCode,
};

/// The statements that may be specialised for one graph. Each costs some microseconds.
const BUDGET: usize = 30_000;
/// A kernel that is launched with more sets of constants than this is mapped with only those that they share.
const MOST_VARIANTS: usize = 4;

/// The rows that a long, flat grid is cut into where its kernel suggests none. No tile is longer.
pub(super) const LONG_ROW: u32 = 1 << 11;

/// A kernel for the launches that bind just the same constants and sizes.
pub(super) struct Specialized {
    pub kernel: Kernel,
    /// The most workgroups along each axis.
    pub workgroups: [u32; 3],
    /// The counts that its grid follows, if any. The kernel takes them as one more argument.
    pub counts: Option<Arc<LaidOut>>,
    pub bound: Vec<Bound>,
    pub views: Vec<Option<ArrayView>>,
    pub tileable: RefCell<HashMap<Option<u32>, Option<Rc<Tileable>>>>,
    pub time: OnceCell<super::Time>,
    grid: OnceCell<Option<GridKernel>>,
    workload: OnceCell<Workload>,
    accesses: OnceCell<Option<AccessMap>>,
}

impl Specialized {
    pub fn new(kernel: Kernel, workgroups: [u32; 3], bound: Vec<Bound>) -> Self {
        let views = kernel.bindings.iter().zip(&bound);
        Self {
            views: views
                .map(|(&binding, bound)| ArrayView::new(&kernel[binding], bound))
                .collect(),
            kernel,
            workgroups,
            counts: None,
            bound,
            tileable: RefCell::default(),
            time: OnceCell::new(),
            grid: OnceCell::new(),
            workload: OnceCell::new(),
            accesses: OnceCell::new(),
        }
    }

    /// Its invocations, unless they work together.
    pub fn grid(&self) -> Option<&GridKernel> {
        let grid = self.grid.get_or_init(|| {
            let grid = GridKernel::new(&self.kernel, self.workgroups)?;
            // A count launches its workgroups whether or not they are idle, so their guard must stay.
            Some(match self.counts {
                Some(_) => grid,
                None => grid.trimmed(self.kernel.workgroup_size),
            })
        });
        grid.as_ref()
    }

    pub fn workload(&self) -> &Workload {
        self.workload.get_or_init(|| Workload::of(self.code()))
    }

    /// The simplest form of its code.
    fn code(&self) -> &Kernel {
        self.grid().map_or(&self.kernel, |grid| &grid.kernel)
    }

    /// The invocations along each axis, idle ones included.
    pub fn extent(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.workgroups[axis].saturating_mul(self.kernel.workgroup_size[axis]))
    }

    fn accesses(&self) -> Option<&AccessMap> {
        let accesses = || match self.grid() {
            Some(grid) => AccessMap::of(&grid.kernel, grid.extent, &self.views),
            None => AccessMap::of(&self.kernel, self.extent(), &self.views),
        };
        self.accesses.get_or_init(accesses).as_ref()
    }
}

/// All launches of one kernel.
struct Variants {
    /// It keeps the kernel's address its own.
    _code: Arc<KernelCode>,
    /// The first distinct lists of the words that each binding is given.
    words: Vec<Vec<KnownWords>>,
    /// The words on which all agree.
    agreed: Vec<KnownWords>,
    has_floats: OnceCell<bool>,
    /// The flag says whether two of the launch's bindings may be in one buffer, and must keep their access.
    specialized: HashMap<(Workgroups, Vec<Bound>, bool), Option<Rc<Specialized>>>,
}

pub(super) struct Launches {
    kernels: HashMap<*const KernelCode, Variants>,
    budget: usize,
}

fn words(arguments: &[Argument]) -> Vec<KnownWords> {
    let words = arguments.iter().map(|argument| match argument {
        Argument::Value(value) => constant_words(value),
        _ => KnownWords::new(),
    });
    words.collect()
}

fn bound(
    resources: &Resources,
    argument: &Argument,
    words: KnownWords,
    rounding: Rounding,
) -> Bound {
    match argument {
        Argument::Slice(slice, _) => match resources[slice.resource].texture() {
            Some(shape) => {
                let mut levels: TextureShape = shape.mips(slice.len() as u32);
                levels.size = shape.mip_size(slice.start as u32);
                Bound::Texture(levels, rounding)
            }
            None => Bound::Buffer(slice.len().next_multiple_of(4), words),
        },
        Argument::Value(value) => Bound::Buffer(value.bytes.len() as u64, words),
        Argument::Sampler(_) => Bound::Sampler,
    }
}

fn all_bound(
    resources: &Resources,
    arguments: &[Argument],
    words: Vec<KnownWords>,
    rounding: Rounding,
) -> Vec<Bound> {
    (arguments.iter().zip(words))
        .map(|(argument, words)| bound(resources, argument, words, rounding))
        .collect()
}

impl Launches {
    pub fn new(waves: &Waves) -> Self {
        let mut launches = Self {
            kernels: HashMap::default(),
            budget: BUDGET,
        };
        walk(waves, &mut |work| {
            if let Work::Launch(call) = work
                && !call.binds_packs()
            {
                let (own, variants) = (words(&call.arguments), launches.variants(call));
                for (agreed, own) in variants.agreed.iter_mut().zip(&own) {
                    agreed.truncate(own.len());
                    let pairs = agreed.iter_mut().zip(own);
                    pairs
                        .filter(|(agreed, own)| *agreed != *own)
                        .for_each(|it| *it.0 = None);
                }
                if variants.words.len() <= MOST_VARIANTS && !variants.words.contains(&own) {
                    variants.words.push(own);
                }
            }
        });
        launches
    }

    /// How many kernels are launched.
    pub fn kernels(&self) -> usize {
        self.kernels.len()
    }

    fn variants(&mut self, call: &Call) -> &mut Variants {
        self.kernels
            .entry(Arc::as_ptr(&call.kernel))
            .or_insert_with(|| Variants {
                _code: call.kernel.clone(),
                words: Vec::new(),
                agreed: words(&call.arguments),
                has_floats: OnceCell::new(),
                specialized: HashMap::default(),
            })
    }
}

/// Which of a launch's constants go into its kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Constants {
    All,
    /// As many as leave the kernel few pipelines.
    Shared,
}

impl Restructurer<'_> {
    /// It is `None` for a launch that must run as it is.
    pub(super) fn specialized(
        &mut self,
        call: &Call,
        constants: Constants,
    ) -> Option<Rc<Specialized>> {
        let Workgroups::Direct(axes) = call.workgroups else {
            return None;
        };
        let is_refused = call
            .nodes
            .iter()
            .any(|node| self.options.refused.nodes.contains(node));
        if is_refused || call.binds_packs() {
            return None;
        }
        let mut shares_a_buffer = is_tangled(call);
        call.uses(|it| shares_a_buffer |= self.is_packed(it.slice.resource));
        let mut budget = self.launches.budget;
        let (variants, ir) = (self.launches.variants(call), &*call.kernel.ir);
        let has_floats = || KernelProperties::of(ir).float_operation.is_some();
        if self.options.optimize == Optimize::Exact && *variants.has_floats.get_or_init(has_floats)
        {
            return None;
        }
        let words = match constants {
            Constants::Shared if variants.words.len() > MOST_VARIANTS => variants.agreed.clone(),
            _ => words(&call.arguments),
        };
        let key = (
            call.workgroups,
            all_bound(
                self.resources,
                &call.arguments,
                words,
                self.device.texel_rounding,
            ),
            shares_a_buffer,
        );
        let found =
            variants
                .specialized
                .entry(key)
                .or_insert_with_key(|(_, bound, shares_a_buffer)| {
                    budget = budget.checked_sub(ir.statement_count())?;
                    let demoted = (!shares_a_buffer).then(|| passes::demote_unwritten(ir));
                    specialize(
                        self.graph,
                        demoted.as_ref().unwrap_or(ir),
                        axes,
                        bound.clone(),
                    )
                    .map(Rc::new)
                });
        let found = found.clone();
        self.launches.budget = budget;
        found
    }

    /// Marks the writes that evaluating their indices shows to be whole, where patterns did not.
    pub(super) fn prove_whole_writes(&mut self, items: &mut [Item]) {
        for item in items {
            let Work::Launch(call) = &mut item.work else {
                continue;
            };
            let is_open = |&at: &usize| {
                call.kernel.bindings[at].access == Access::Write
                    && matches!(call.arguments[at], Argument::Slice(_, coverage) if coverage != Coverage::Proved)
            };
            let open = Vec::from_iter((0..call.arguments.len()).filter(is_open));
            let is_plain = call.indirection.is_none() && call.workgroups.fixed().is_some();
            let specialized =
                (is_plain && !open.is_empty()).then(|| self.specialized(call, Constants::All));
            let specialized = specialized.flatten();
            let accesses = specialized.as_ref().and_then(|it| it.accesses());
            for at in open
                .into_iter()
                .filter(|&at| accesses.is_some_and(|it| it.overwrites(at)))
            {
                if let Argument::Slice(_, coverage) = &mut call.arguments[at] {
                    *coverage = Coverage::Proved;
                }
            }
        }
    }
}

fn specialize(
    graph: &GraphData,
    kernel: &Kernel,
    axes: [Amount; 3],
    mut bound: Vec<Bound>,
) -> Option<Specialized> {
    let workgroups = axes.map(|axis| axis.max(graph));
    if Workgroups::Direct(axes).fixed().is_some() {
        return Some(Specialized::new(
            passes::specialize(kernel, workgroups, &bound)?,
            workgroups,
            bound,
        ));
    }
    let (mut counts, mut divisors) = (LaidOut::default(), [1; 3]);
    for (axis, amount) in axes.into_iter().chain([Amount::Fixed(0)]).enumerate() {
        let word = match amount {
            Amount::Fixed(count) => count,
            Amount::Variable { count, divisor } => {
                divisors[axis] = divisor;
                counts.patches.push(Patch {
                    parameter: count,
                    offset: 4 * axis,
                    layout: Type::U32,
                    fixed: 0,
                });
                0
            }
        };
        counts.bytes.extend_from_slice(&word.to_le_bytes());
    }
    bound.push(Bound::Buffer(16, constant_words(&counts)));
    let kernel = passes::specialize(
        &passes::count_workgroups(kernel, divisors),
        workgroups,
        &bound,
    )?;
    Some(Specialized {
        counts: Some(Arc::new(counts)),
        ..Specialized::new(kernel, workgroups, bound)
    })
}

/// A launch's first access to a resource whose index was not understood, and what that index depends on.
pub(in crate::schedule) fn unknown_index(
    graph: &GraphData,
    launch: &Launch,
    resource: ResourceKey,
) -> Option<(Span, IndexSource)> {
    let Workgroups::Direct(axes) = launch.workgroups else {
        return None;
    };
    let bound = all_bound(
        &graph.resources,
        &launch.arguments,
        words(&launch.arguments),
        Rounding::ToNearest,
    );
    let specialized = specialize(graph, &graph.kernels[launch.kernel].code().ir, axes, bound)?;
    let is_bound = |&at: &usize| matches!(launch.arguments[at], Argument::Slice(it, _) if it.resource == resource);
    let bindings = Vec::from_iter((0..launch.arguments.len()).filter(is_bound));
    let unknown = |kernel: &Kernel, map: &AccessMap| {
        bindings
            .iter()
            .find_map(|&at| map.unknown_index(kernel, at))
    };
    // A flat grid is quicker to follow in rows, and some indices are understood only so.
    let rows = specialized
        .grid()
        .and_then(|grid| grid.in_rows(grid.row_length().filter(|&it| it >= 8).unwrap_or(LONG_ROW)));
    let in_rows = rows.and_then(|it| {
        Some(unknown(
            &it.kernel,
            &AccessMap::of(&it.kernel, it.extent, &specialized.views)?,
        ))
    });
    if in_rows == Some(None) {
        return None;
    }
    unknown(specialized.code(), specialized.accesses()?)
}
