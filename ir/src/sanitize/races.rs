//! Finds data races in workgroup memory, storage buffers and storage textures.
//!
//! Two accesses race if they are by different threads, one is a write, and nothing orders them. Only a barrier for
//! their kind of memory does, and only within one workgroup. Atomics order nothing, as WGSL's are all relaxed.
//!
//! A clock ticks at each barrier and each new workgroup. Every cell of memory that the kernel writes has a stamp for its
//! last write and one for a read, which say when and by whom. So a stamp's time alone tells whether it is of an earlier
//! launch, of an earlier workgroup, from before a barrier, or concurrent, and nothing is ever cleared.

use std::ops::Range;

use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexSet;
use smallvec::{SmallVec, smallvec};

use super::{
    FaultKind,
    describe::{self, Thread, line},
    fault::{Description, Faults},
};
use crate::{
    Barrier, Diagnostic, Expression, Place, Result, Source, Space, Span, Statement, Type, Variable,
    diagnostic::ensure,
    interpret::{Lane, Machine},
    walk,
};

/// The stamps of every launch, and the clock.
#[derive(Debug, Default)]
pub(super) struct Shadow {
    stamps: Vec<u64>,
    clock: u64,
}

/// An access. From the low end it has the lane, a flag, the place in the source and the time.
#[derive(Clone, Copy)]
struct Stamp(u64);

impl Stamp {
    /// Other threads made the same access concurrently: they read too, or they stored the same value.
    const SHARED: u64 = 1 << 11;
    const SITES: usize = 1 << 16;
    const TIME_SHIFT: u32 = 28;

    fn new(time: u64, site: usize, lane: Lane) -> Self {
        Self(time << Self::TIME_SHIFT | (site.min(Self::SITES - 1) as u64) << 12 | lane as u64)
    }

    fn time(self) -> u64 {
        self.0 >> Self::TIME_SHIFT
    }

    fn site(self) -> usize {
        (self.0 >> 12) as usize % Self::SITES
    }

    fn lane(self) -> Lane {
        (self.0 % Self::SHARED) as Lane
    }

    fn is_shared(self) -> bool {
        self.0 & Self::SHARED != 0
    }
}

/// Where a variable's stamps are.
#[derive(Clone, Copy)]
struct Region {
    writes: usize,
    /// `None` if the kernel never reads the variable.
    reads: Option<usize>,
    /// The logarithm of the bytes in a cell.
    shift: u32,
    barrier: Barrier,
}

/// What is known of one kind of memory in the running workgroup.
#[derive(Default)]
struct Epoch {
    /// Earlier stamps are of no concern: they are of another launch, or of another workgroup's own memory.
    floor: u64,
    /// The time of the last barrier for this kind, or else of the workgroup's start.
    fence: u64,
    /// For each cell that two threads have read since then, the second read.
    second_reads: Vec<(usize, Stamp)>,
    /// The reads of each cell since then. They are kept only if barriers of subgroups order some and not others.
    reads: HashMap<usize, Witnesses>,
    /// For each cell, the threads that have stored the value that was there already.
    same_stores: HashMap<usize, SameStores>,
}

struct SameStores {
    first: Stamp,
    witnesses: Witnesses,
    lanes: SmallVec<[u64; 2]>,
}

/// Of some accesses, the latest, the latest by another thread than that, and the latest by another subgroup. If any of
/// the accesses races with a later one, then one of these does.
struct Witnesses([Stamp; 3]);

impl Witnesses {
    fn add(&mut self, now: Stamp, subgroup_size: usize) {
        let [latest, other_thread, other_subgroup] = &mut self.0;
        if latest.lane() != now.lane() {
            *other_thread = *latest;
        }
        if latest.lane() / subgroup_size != now.lane() / subgroup_size {
            *other_subgroup = *latest;
        }
        *latest = now;
    }
}

/// The earlier of two accesses that race.
#[derive(Clone, Copy)]
enum Conflict {
    Write(Stamp),
    Read(Stamp),
    /// The second read of this cell.
    SecondRead(usize),
}

pub(super) struct Races<'a> {
    shadow: &'a mut Shadow,
    same_value_races: bool,
    /// By variable.
    regions: Vec<Option<Region>>,
    /// By [`Barrier`], but for the subgroup's.
    epochs: [Epoch; 3],
    subgroup_size: usize,
    has_subgroup_barrier: bool,
    /// The time of each subgroup's last barrier.
    subgroup_fences: Vec<u64>,
    workgroup: u64,
    workgroup_start: u64,
    /// Runs of finished workgroups that took equally long: the first's start, its number, and the ticks in each.
    history: Vec<[u64; 3]>,
    sites: IndexSet<Span, RandomState>,
}

/// The least distance between two places that threads may write at once. WGSL lets a store to one component of a vector
/// rewrite the others, so a vector is one place.
fn cell_size(ty: &Type) -> u32 {
    match ty {
        Type::Array(array) => cell_size(&array.element),
        Type::Struct(of) => (of.members.iter().map(|it| cell_size(&it.ty)).min()).unwrap_or(1),
        _ => ty.alignment(),
    }
}

impl<'a> Races<'a> {
    pub fn new(
        machine: &Machine<'_>,
        shadow: &'a mut Shadow,
        same_value_races: bool,
    ) -> Result<Self> {
        let (kernel, most) = (machine.kernel, Stamp::SHARED);
        let threads = kernel.threads();
        ensure!(
            u64::from(threads) <= most,
            Span::default(),
            "a workgroup has {threads} threads, and a check allows {most}"
        );
        let mut uses = vec![[false; 2]; kernel.variables.len()];
        let mut has_subgroup_barrier = false;
        walk(&kernel.body, &mut |statement| {
            has_subgroup_barrier |= matches!(statement, Statement::Barrier(Barrier::Subgroup, _));
            let is_plain = |it: &&Place| !matches!(kernel.place_type(it), Type::Atomic(_));
            if let Some(place) = kernel.accessed(statement).filter(is_plain) {
                uses[place.variable.index()][usize::from(kernel.written(statement).is_some())] =
                    true;
            }
        });
        let mut end = 0;
        let regions = uses.iter().zip(0..).map(|(&[is_read, is_written], index)| {
            let (variable, def) = (Variable(index), &kernel[Variable(index)]);
            (is_written && def.space != Space::Local).then_some(())?;
            let (barrier, cell) = match def.space {
                Space::Workgroup => (Barrier::Workgroup, cell_size(&def.ty)),
                Space::Handle => (
                    Barrier::Texture,
                    machine.memory.shape(variable).format.texel_size(),
                ),
                _ => (Barrier::Storage, cell_size(&def.ty)),
            };
            let bound = machine.memory.bound_bytes(variable);
            let bytes = bound.map_or(def.ty.size(), |(_, bytes)| bytes.end - bytes.start);
            let (writes, cells) = (end, bytes.div_ceil(cell.into()) as usize);
            end += cells << u32::from(is_read);
            Some(Region {
                writes,
                reads: is_read.then_some(writes + cells),
                shift: cell.ilog2(),
                barrier,
            })
        });
        let regions = regions.collect();
        shadow.reserve(end)?;
        let subgroup_size = machine.options.subgroup_size;
        let epoch = |()| Epoch {
            floor: shadow.clock + 1,
            ..Epoch::default()
        };
        Ok(Self {
            epochs: [(); 3].map(epoch),
            shadow,
            same_value_races,
            regions,
            subgroup_size: subgroup_size as usize,
            has_subgroup_barrier,
            subgroup_fences: vec![0; threads.div_ceil(subgroup_size) as usize],
            workgroup: 0,
            workgroup_start: 0,
            history: Vec::new(),
            sites: IndexSet::default(),
        })
    }

    pub fn start_workgroup(&mut self, number: u64) {
        self.shadow.clock += 1;
        let now = self.shadow.clock;
        let ticks = now - self.workgroup_start;
        if number > 0 && self.history.last().is_none_or(|run| run[2] != ticks) {
            self.history
                .push([self.workgroup_start, self.workgroup, ticks]);
        }
        (self.workgroup, self.workgroup_start) = (number, now);
        self.epochs[Barrier::Workgroup as usize].floor = now;
        for epoch in &mut self.epochs {
            epoch.fence = now;
            epoch.second_reads.clear();
            epoch.reads.clear();
            epoch.same_stores.clear();
        }
    }

    pub fn check(
        &mut self,
        machine: &Machine<'_>,
        statement: &Statement,
        active: &[Lane],
        faults: &mut Faults<'_>,
    ) {
        let kernel = machine.kernel;
        let between_barriers = match *statement {
            Statement::Barrier(barrier, _) => return self.barrier(barrier, active),
            Statement::Let(value) => matches!(kernel[value].expression, Expression::UniformLoad(_)),
            _ => false,
        };
        if between_barriers {
            self.barrier(Barrier::Workgroup, active);
            return self.barrier(Barrier::Workgroup, active);
        }
        if let Some(place) = kernel.accessed(statement)
            && let Some(region) = self.regions[place.variable.index()]
        {
            self.access(machine, statement, place, region, active, faults);
        }
    }

    fn barrier(&mut self, barrier: Barrier, active: &[Lane]) {
        self.shadow.clock += 1;
        let now = self.shadow.clock;
        match self.epochs.get_mut(barrier as usize) {
            Some(epoch) => {
                epoch.fence = now;
                epoch.second_reads.clear();
                epoch.reads.clear();
            }
            None => (active.iter())
                .for_each(|lane| self.subgroup_fences[lane / self.subgroup_size] = now),
        }
    }

    fn access(
        &mut self,
        machine: &Machine<'_>,
        statement: &Statement,
        place: &Place,
        region: Region,
        active: &[Lane],
        faults: &mut Faults<'_>,
    ) {
        let kernel = machine.kernel;
        if matches!(kernel.place_type(place), Type::Atomic(_)) {
            return;
        }
        let vector = kernel.steps(place).last().map(|step| step.0);
        let vector = vector.filter(|it| matches!(it, Type::Vector(..)));
        let (size, alignment) = match &vector {
            Some(vector) => (vector.size(), u64::from(vector.alignment())),
            None => (machine.access_size(place), 1),
        };
        let (span, writes) = (kernel.span(statement), kernel.written(statement).is_some());
        let site = self.sites.insert_full(span).0;
        for (at, (&lane, offset)) in active.iter().zip(&machine.offsets).enumerate() {
            let Some(first) = offset.map(|offset| offset & !(alignment - 1)) else {
                continue;
            };
            let now = Stamp::new(self.shadow.clock, site, lane);
            let cells: Range<usize> =
                (first >> region.shift) as usize..((first + size - 1) >> region.shift) as usize + 1;
            let conflict = cells.fold(None, |conflict, cell| {
                conflict.or(match writes {
                    true => self.write(region, cell, now, machine.unchanged[at]),
                    false => self.read(region, cell, now),
                })
            });
            if let Some(conflict) = conflict {
                faults.add(FaultKind::Race, span, machine, lane, |source| {
                    let verb = if writes { "writes" } else { "reads" };
                    let own = format!("{verb} `{}`", describe::place(machine, place, lane));
                    let mut description = self.describe(machine, source, region.barrier, conflict);
                    description.predicate = own + &description.predicate;
                    if vector.is_some() {
                        description.predicate +=
                            "; a store to one component of a vector may rewrite the others";
                    }
                    description
                });
            }
        }
    }

    /// Whether nothing orders an earlier access before what `lane` does now.
    #[inline]
    fn is_concurrent(&self, epoch: &Epoch, earlier: Stamp, lane: Lane) -> bool {
        let (time, subgroup) = (earlier.time(), |lane| lane / self.subgroup_size);
        if time < epoch.fence {
            return (epoch.floor..self.workgroup_start).contains(&time);
        }
        earlier.lane() != lane
            && (subgroup(earlier.lane()) != subgroup(lane)
                || time >= self.subgroup_fences[subgroup(lane)])
    }

    #[inline]
    fn read(&mut self, region: Region, cell: usize, now: Stamp) -> Option<Conflict> {
        let (epoch, lane) = (&self.epochs[region.barrier as usize], now.lane());
        let write = Stamp(self.shadow.stamps[region.writes + cell]);
        // A thread that has stored the same value itself reads that value in any order.
        let has_stored = || {
            let same = epoch.same_stores.get(&(region.writes + cell));
            same.is_some_and(|it| {
                it.first.time() < epoch.fence || it.lanes[lane / 64] >> (lane % 64) & 1 == 1
            })
        };
        let races = self.is_concurrent(epoch, write, lane) && !(write.is_shared() && has_stored());
        let (epoch, at) = (
            &mut self.epochs[region.barrier as usize],
            region.reads? + cell,
        );
        if self.has_subgroup_barrier {
            let witnesses = epoch.reads.entry(at).or_insert(Witnesses([now; 3]));
            witnesses.add(now, self.subgroup_size);
        }
        let read = Stamp(self.shadow.stamps[at]);
        if read.time() >= epoch.fence {
            if read.lane() != lane && !read.is_shared() {
                self.shadow.stamps[at] |= Stamp::SHARED;
                epoch.second_reads.push((at, now));
            }
        } else if !(epoch.floor..self.workgroup_start).contains(&read.time()) {
            // An earlier workgroup's read stays, as it races with every later write.
            self.shadow.stamps[at] = now.0;
        }
        races.then_some(Conflict::Write(write))
    }

    #[inline]
    fn write(
        &mut self,
        region: Region,
        cell: usize,
        now: Stamp,
        is_unchanged: bool,
    ) -> Option<Conflict> {
        let (epoch, lane) = (&self.epochs[region.barrier as usize], now.lane());
        let at = region.writes + cell;
        let write = Stamp(self.shadow.stamps[at]);
        let racing = |among: &Witnesses| {
            (among.0.into_iter()).find(|&it| self.is_concurrent(epoch, it, lane))
        };
        let second = || {
            racing(
                &write
                    .is_shared()
                    .then(|| epoch.same_stores.get(&at))??
                    .witnesses,
            )
        };
        let other = self
            .is_concurrent(epoch, write, lane)
            .then_some(write)
            .or_else(second);
        if other.is_some() && is_unchanged && !self.same_value_races {
            self.store_the_same(region.barrier, at, now);
            return None;
        }
        let reader = region.reads.and_then(|reads| {
            let read = Stamp(self.shadow.stamps[reads + cell]);
            if self.is_concurrent(epoch, read, lane) {
                return Some(Conflict::Read(read));
            }
            if self.has_subgroup_barrier {
                return racing(epoch.reads.get(&(reads + cell))?).map(Conflict::Read);
            }
            let has_second = read.is_shared() && read.time() >= epoch.fence;
            has_second.then_some(Conflict::SecondRead(reads + cell))
        });
        self.shadow.stamps[at] = now.0;
        other.map(Conflict::Write).or(reader)
    }

    fn store_the_same(&mut self, barrier: Barrier, at: usize, now: Stamp) {
        let same_stores = &mut self.epochs[barrier as usize].same_stores;
        if !Stamp(self.shadow.stamps[at]).is_shared() {
            same_stores.remove(&at);
        }
        self.shadow.stamps[at] |= Stamp::SHARED;
        let words = (self.subgroup_fences.len() * self.subgroup_size).div_ceil(64);
        let same = same_stores.entry(at).or_insert_with(|| SameStores {
            first: now,
            witnesses: Witnesses([now; 3]),
            lanes: smallvec![0; words],
        });
        same.witnesses.add(now, self.subgroup_size);
        same.lanes[now.lane() / 64] |= 1 << (now.lane() % 64);
    }

    /// The earlier access, and why it is not ordered.
    fn describe(
        &self,
        machine: &Machine<'_>,
        source: &Source,
        barrier: Barrier,
        conflict: Conflict,
    ) -> Description {
        let (stamp, verb) = match conflict {
            Conflict::Write(stamp) => (stamp, "writes"),
            Conflict::Read(stamp) => (stamp, "reads"),
            Conflict::SecondRead(at) => {
                let mut reads = self.epochs[barrier as usize].second_reads.iter();
                (
                    reads
                        .rfind(|it| it.0 == at)
                        .expect("a shared read has a second")
                        .1,
                    "reads",
                )
            }
        };
        let (time, needed) = (stamp.time(), barrier.name());
        let (workgroup, cause) = if time < self.workgroup_start {
            let [start, first, ticks] =
                self.history[self.history.partition_point(|it| it[0] <= time) - 1];
            let cause = "they are in different workgroups, which no barrier orders";
            (first + (time - start) / ticks, cause.to_owned())
        } else if time < self.shadow.clock {
            let cause = format!(
                "the barrier between them does not order this memory, which takes `{needed}`"
            );
            (self.workgroup, cause)
        } else {
            (
                self.workgroup,
                format!("there is no `{needed}` between them"),
            )
        };
        let (thread, span) = (
            Thread(machine.id_in(workgroup, stamp.lane())),
            self.sites[stamp.site()],
        );
        Description {
            predicate: format!(", which {thread} {verb} at {}; {cause}", line(source, span)),
            related: Some((span, format!("{thread} {verb} here"))),
        }
    }
}

impl Shadow {
    /// Makes room for a launch's stamps. It also starts the clock again once half of its range is used.
    fn reserve(&mut self, stamps: usize) -> Result<()> {
        if stamps > self.stamps.len() || self.clock >> (63 - Stamp::TIME_SHIFT) > 0 {
            *self = Self::default();
            self.stamps = bytemuck::try_zeroed_vec(stamps).map_err(|()| {
                let message = format!(
                    "there is no room for {} bytes of shadow memory",
                    8 * stamps as u64
                );
                Diagnostic::new(Span::default(), message)
            })?;
        }
        Ok(())
    }
}
