//! Finds the runs of a chain that fit in tiles of a given size, and estimates their time.

use std::{cell::RefCell, collections::BTreeMap, ops::Range, rc::Rc};

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;
use kernelgraph_ir::{
    ArrayView, Bound, GridKernel, Workload,
    analysis::AccessMap,
    tiling::{ArrayFacts, Demands, Reaches, Step, TileSize, Tiling},
};

use super::super::{
    cost::{self, Demand, Time},
    launch::{LONG_ROW, Specialized},
    sequence::Sequence,
};
use crate::{
    device_facts::DeviceFacts,
    graph::{Argument, Slice},
    schedule::{
        optimize::{MOST_FUSED_WORK, longest_fit},
        pipelines::MOST_TURNS,
        roll::roll,
    },
};

/// The most steps in a tile.
const MOST_STEPS: usize = 256;
/// The operations that the steps' code may come to: few enough for a default, and all that is worth tuning.
const CODE_SIZES: [u32; 2] = [480, 4000];
/// The most steps that are written out on a software device, where each barrier compiles more slowly than the last.
const MOST_IN_SOFTWARE: usize = 12;
/// The longest sequence of steps that is rolled into a loop.
const LONGEST_PERIOD: usize = 8;

/// A launch as a step in a tile.
pub(in super::super) struct Tileable {
    grid: GridKernel,
    padded: [u32; 3],
    accesses: AccessMap,
    reaches: Reaches,
    views: Vec<Option<ArrayView>>,
    bound: Vec<Bound>,
    workload: Workload,
}

impl Tileable {
    /// A flat launch is cut into rows of this length, if it can be.
    pub(super) fn of(specialized: &Specialized, row: Option<u32>) -> Option<Rc<Self>> {
        let mut known = specialized.tileable.borrow_mut();
        let tileable = known.entry(row).or_insert_with(|| {
            let grid = specialized.grid()?;
            let cut = row
                .filter(|_| grid.extent[1..] == [1, 1])
                .and_then(|row| grid.in_rows(row));
            let padded = cut.as_ref().map_or(specialized.extent(), |cut| cut.extent);
            let grid = cut.unwrap_or_else(|| grid.clone());
            let accesses = AccessMap::of(&grid.kernel, grid.extent, &specialized.views)?;
            // A tile is planned for the uses that happen, and would bind the others all the same.
            (!accesses.has_unreached_use(&grid.kernel)).then_some(())?;
            Some(Rc::new(Self {
                accesses,
                workload: Workload::of(&grid.kernel),
                reaches: Reaches::default(),
                views: specialized.views.clone(),
                bound: specialized.bound.clone(),
                grid,
                padded,
            }))
        });
        tileable.clone()
    }
}

/// The length of the rows that a chain's flat launches should be cut into.
pub(super) fn row_length<'a>(grids: impl Iterator<Item = &'a GridKernel>) -> Option<u32> {
    /// The ids that are worth evaluating one by one.
    const MOST_IDS: u64 = 1 << 18;
    let (mut votes, mut seen, mut ids) = (BTreeMap::<u32, usize>::new(), HashSet::default(), 0);
    for grid in grids.filter(|&grid| seen.insert(std::ptr::from_ref(grid))) {
        let is_flat = grid.extent[1..] == [1, 1];
        ids += if is_flat { grid.volume() } else { 0 };
        let own = if is_flat {
            grid.row_length()
        } else {
            Some(grid.extent[0])
        };
        own.into_iter()
            .for_each(|it| *votes.entry(it).or_default() += 1);
    }
    let all = votes.values().sum::<usize>();
    let agreed = votes
        .into_iter()
        .find(|it| 2 * it.1 > all && it.0 >= 8)
        .map(|it| it.0);
    // Many flat launches that agree on no row are the stages of a sort or a transform, which any power of two suits.
    agreed.or((ids > MOST_IDS).then_some(LONG_ROW))
}

pub(super) struct Link {
    pub tileable: Option<Rc<Tileable>>,
    pub arguments: Vec<Argument>,
    /// The most loop turns of an invocation.
    pub turns: u64,
    /// How long it takes as a dispatch of its own.
    pub alone: Time,
}

/// All that decides the kernel of some steps: their code, which of their arguments are the same, and what is known of those.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in super::super) struct Signature {
    /// Each step's code, and a number for each of its arguments.
    steps: Vec<(*const Tileable, Vec<Option<usize>>)>,
    facts: Vec<ArrayFacts>,
    /// Whether each resource is bound in one way only, or is not written.
    is_sound: bool,
}

impl Signature {
    pub(super) fn steps<'a>(&'a self, links: &'a [Link]) -> Vec<Step<'a>> {
        let steps = links
            .iter()
            .zip(&self.steps)
            .filter_map(|(link, (_, arrays))| {
                let it = link.tileable.as_deref()?;
                Some(Step {
                    grid: &it.grid,
                    padded: it.padded,
                    accesses: &it.accesses,
                    reaches: &it.reaches,
                    views: &it.views,
                    arrays,
                })
            });
        steps.collect()
    }

    /// The steps that are written out, each range with the times that it repeats.
    pub(super) fn runs(&self) -> Vec<(Range<usize>, u32)> {
        let repeats = roll(&Vec::from_iter(self.steps.iter().map(Some)), LONGEST_PERIOD);
        repeats
            .into_iter()
            .map(|it| (it.start..it.start + it.period, it.turns as u32))
            .collect()
    }
}

/// Links that share a dispatch.
#[derive(Clone)]
pub(super) struct Region {
    pub links: Range<usize>,
    pub tiling: Rc<Tiling>,
    /// The most loop turns of a thread.
    pub turns: u64,
    time: Time,
}

/// What is known of the links with one signature.
struct Plans {
    signature: Signature,
    demands: Option<Demands>,
    runs: Vec<(Range<usize>, u32)>,
    regions: RefCell<HashMap<TileSize, Option<Region>>>,
}

pub(super) struct Chain<'a> {
    pub links: Vec<Link>,
    sequence: &'a Sequence,
    /// The first link's place in the sequence.
    start: usize,
    device: &'a DeviceFacts,
    /// A number for each link's arguments, equal where they are.
    numbers: Vec<Vec<usize>>,
    targets: IndexSet<Argument, RandomState>,
    by_range: RefCell<HashMap<Range<usize>, Rc<Plans>>>,
    by_signature: RefCell<HashMap<Signature, Rc<Plans>>>,
}

impl<'a> Chain<'a> {
    pub fn new(
        links: Vec<Link>,
        sequence: &'a Sequence,
        start: usize,
        device: &'a DeviceFacts,
    ) -> Self {
        let mut targets = IndexSet::default();
        let mut numbers = |link: &Link| {
            link.arguments
                .iter()
                .map(|it| targets.insert_full(it.target()).0)
                .collect()
        };
        Self {
            numbers: links.iter().map(&mut numbers).collect(),
            links,
            sequence,
            start,
            device,
            targets,
            by_range: RefCell::default(),
            by_signature: RefCell::default(),
        }
    }

    /// The signature of some links, and the slice that each of its numbers stands for.
    pub fn signature(&self, range: Range<usize>) -> (Signature, Vec<Slice>) {
        let mut found = IndexSet::<usize, RandomState>::default();
        let steps = range.clone().map(|at| {
            let link = &self.links[at];
            let numbers = self.numbers[at]
                .iter()
                .enumerate()
                .map(|(binding, &target)| {
                    let is_used = link
                        .tileable
                        .as_ref()
                        .is_some_and(|it| it.accesses.uses(binding));
                    is_used.then(|| found.insert_full(target).0)
                });
            (
                link.tileable.as_ref().map_or(std::ptr::null(), Rc::as_ptr),
                numbers.collect(),
            )
        });
        let steps = steps.collect();
        let slices = Vec::from_iter(found.iter().map(|&target| match self.targets[target] {
            Argument::Slice(slice, _) => slice,
            _ => Slice {
                resource: Default::default(),
                start: 0,
                end: 0,
            },
        }));
        let (first, last) = (self.start + range.start, self.start + range.end - 1);
        let facts = slices.iter().map(|slice| ArrayFacts {
            starts_as_zeros: self.sequence.is_fresh_at(first, slice.resource),
            is_live: self.sequence.is_live_after(last, slice.resource),
        });
        let is_written = |slice: &Slice| {
            let events = self.sequence.events_from(first, slice.resource);
            events.take_while(|it| it.0 <= last).any(|it| it.1.writes)
        };
        let is_split = |slice: &&Slice| {
            slices
                .iter()
                .any(|it| it.resource == slice.resource && it != *slice)
        };
        let signature = Signature {
            steps,
            facts: facts.collect(),
            is_sound: !slices.iter().filter(is_split).any(is_written),
        };
        (signature, slices)
    }

    fn plans(&self, range: Range<usize>) -> Rc<Plans> {
        let mut by_range = self.by_range.borrow_mut();
        let plans = by_range.entry(range.clone()).or_insert_with(|| {
            let mut by_signature = self.by_signature.borrow_mut();
            let plans = by_signature
                .entry(self.signature(range.clone()).0)
                .or_insert_with_key(|signature| {
                    let steps = signature.steps(&self.links[range.clone()]);
                    let is_whole = signature.is_sound && steps.len() == range.len();
                    Rc::new(Plans {
                        demands: is_whole
                            .then(|| Demands::of(&steps, &signature.facts))
                            .flatten(),
                        runs: signature.runs(),
                        signature: signature.clone(),
                        regions: RefCell::default(),
                    })
                });
            plans.clone()
        });
        plans.clone()
    }

    fn memory(&self) -> u64 {
        self.device.limits.max_workgroup_memory.into()
    }

    fn fits(&self, range: Range<usize>, size: TileSize) -> bool {
        let (plans, links) = (self.plans(range.clone()), &self.links[range]);
        let written_out = || plans.runs.iter().flat_map(|run| run.0.clone());
        let code = written_out()
            .filter_map(|at| links[at].tileable.as_ref())
            .map(|it| it.workload.code_size());
        plans
            .demands
            .as_ref()
            .is_some_and(|it| it.fits(size, self.memory()))
            && code.sum::<f64>() * f64::from(size.rounds) <= size.code.into()
            && !(self.device.software && written_out().count() > MOST_IN_SOFTWARE)
    }

    fn region(&self, range: Range<usize>, size: TileSize) -> Option<Region> {
        let (plans, links) = (self.plans(range.clone()), &self.links[range.clone()]);
        let mut regions = plans.regions.borrow_mut();
        let region = regions
            .entry(TileSize { code: 0, ..size })
            .or_insert_with(|| {
                let tiling = plans.demands.as_ref()?.tiling(size, self.memory())?;
                let most = self.device.limits.max_workgroups_per_axis;
                tiling.tiles.iter().all(|&it| it <= most).then_some(())?;
                let steps =
                    Vec::from_iter(links.iter().filter_map(|link| link.tileable.as_deref()));
                let is_repeated = |at: usize| !plans.runs.iter().any(|run| run.0.contains(&at));
                let workloads = steps
                    .iter()
                    .enumerate()
                    .map(|(at, it)| (&it.workload, is_repeated(at)));
                let demand = Demand::of_tiles(
                    &tiling,
                    workloads,
                    bytes_moved(&plans.signature, &steps, &tiling),
                );
                let turns = links.iter().map(|it| {
                    it.turns
                        .saturating_mul(size.rounds.into())
                        .saturating_add(2)
                });
                let turns = turns.fold(0, u64::saturating_add);
                (turns <= MOST_TURNS && demand.work() <= MOST_FUSED_WORK as f64).then(|| Region {
                    links: range.clone(),
                    time: demand.time(self.device),
                    tiling: Rc::new(tiling),
                    turns,
                })
            });
        Some(Region {
            links: range,
            ..region.clone()?
        })
    }

    /// The longest runs that fit, from the front. One that would take `most_loss` times as long stays apart.
    pub fn partition(&self, size: TileSize, most_loss: f64) -> Vec<Region> {
        let (mut regions, mut first, mut guess) = (Vec::new(), 0, 2);
        while first + 1 < self.links.len() {
            let most = MOST_STEPS.min(self.links.len() - first);
            let attempt = |len: usize| self.fits(first..first + len, size).then_some(len).ok_or(());
            let len = attempt(2)
                .ok()
                .and_then(|_| longest_fit(most, guess, attempt).0);
            let region = len.and_then(|len| self.region(first..first + len, size));
            let apart = |region: &Region| self.time_apart(region.links.clone()).expected;
            match region.filter(|it| it.time.expected < most_loss * apart(it)) {
                Some(region) => {
                    (first, guess) = (region.links.end, region.links.len());
                    regions.push(region);
                }
                None => first += 1,
            }
        }
        regions
    }

    /// Each size of tile that joins any links, with its runs.
    pub fn partitions(&self) -> Vec<(TileSize, Vec<Region>)> {
        let limits = &self.device.limits;
        let most = limits
            .max_workgroup_invocations
            .min(limits.max_workgroup_size[0]);
        let sizes = match self.device.software {
            true => &[(64, 1), (256, 1), (256, 4)][..],
            false => &[
                (256, 1),
                (256, 2),
                (256, 4),
                (512, 1),
                (512, 2),
                (512, 4),
                (1024, 1),
                (1024, 2),
                (1024, 4),
            ],
        };
        let mut all = Vec::new();
        for &(threads, rounds) in sizes.iter().filter(|it| it.0 <= most) {
            let mut seen = vec![Vec::new()];
            for halo in [2, 4, 6, 10, 14, 18, 26] {
                for code in CODE_SIZES {
                    let size = TileSize {
                        threads,
                        rounds,
                        halo,
                        code,
                    };
                    // A tuner may find a gain where the model sees a small loss.
                    let regions = self.partition(size, 1.5);
                    let ranges = Vec::from_iter(regions.iter().map(|it| it.links.clone()));
                    if !seen.contains(&ranges) {
                        seen.push(ranges);
                        all.push((size, regions));
                    }
                }
                let known = self.by_signature.borrow();
                if !known
                    .values()
                    .any(|it| it.demands.as_ref().is_some_and(|it| it.halo() > halo))
                {
                    break;
                }
            }
        }
        all
    }

    fn time_apart(&self, range: Range<usize>) -> Time {
        self.links[range].iter().map(|it| it.alone).sum()
    }

    /// The time of some links, if these regions among them are tiled.
    pub fn time(&self, links: &HashSet<usize>, regions: &[Region]) -> Time {
        let mut is_apart = Vec::from_iter((0..self.links.len()).map(|at| links.contains(&at)));
        regions
            .iter()
            .for_each(|it| is_apart[it.links.clone()].fill(false));
        let apart = self
            .links
            .iter()
            .zip(is_apart)
            .filter(|it| it.1)
            .map(|it| it.0.alone);
        let mut together: Time = apart.chain(regions.iter().map(|it| it.time)).sum();
        // With one such dispatch there is no later one to write the result back to where it belongs.
        let mut parted = regions
            .iter()
            .flat_map(|it| &it.tiling.windows)
            .filter(|it| it.needs_second_buffer());
        if let (Some(only), None) = (parted.next(), parted.next()) {
            together = together + Demand::of_copy(only.array_bytes()).time(self.device);
        }
        together
    }
}

/// What a tiled dispatch loads and stores: the windows, and what its steps use in place.
fn bytes_moved(signature: &Signature, steps: &[&Tileable], tiling: &Tiling) -> f64 {
    let mut bytes = vec![0.0_f64; signature.facts.len()];
    for (step, (_, arrays)) in steps.iter().zip(&signature.steps) {
        for (binding, array) in arrays
            .iter()
            .enumerate()
            .filter_map(|it| Some((it.0, (*it.1)?)))
        {
            let moved = cost::bytes_moved(
                &step.workload,
                step.grid.extent,
                binding,
                &step.bound[binding],
            );
            bytes[array] = bytes[array].max(moved);
        }
    }
    for window in &tiling.windows {
        let transfers = u8::from(window.is_loaded) + u8::from(window.is_stored);
        bytes[window.array] = window.array_bytes() as f64 * f64::from(transfers);
    }
    bytes.into_iter().sum()
}
