//! Launches that may run as one kernel, and the conditions for adding to them.

use std::rc::Rc;

use foldhash::HashMap;
use naga::Span;
use smallvec::SmallVec;

use super::model::{Argument, Grid, Launch, Limits, Reach, Scope, TaskId, Variable};
use super::refusal::{Cause, Reason};
use crate::codegen::Placement;

/// The most invocations that one thread takes on when a launch is folded into one workgroup.
pub(super) const MOST_FOLDS: u64 = 4;
/// The most that a launch may cost for each thread to run several of its invocations, or for the
/// rest of a workgroup to wait while one thread runs it.
const LIGHT: u64 = 250;
/// Ranges of one resource are compared pair by pair.
const MOST_RANGES: usize = 64;

/// How a launch's invocations are laid on a group's threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// By global id. Whatever is shared and written must stay within an invocation.
    Threads,
    /// One to a workgroup, after a kernel that leaves one result for each workgroup.
    FirstThreads,
    /// All in one workgroup, with barriers between launches, so that anything may be shared.
    OneWorkgroup,
}

/// The dispatch that a group needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub size: [u32; 3],
    /// Whether some launch can tell the workgroup size.
    rigid: bool,
    /// Ignored if `counted`.
    threads: [u64; 3],
    counted: Option<usize>,
    /// The most invocations of any launch that would be folded, if all could share one workgroup.
    folded: Option<u64>,
    pub one_workgroup: bool,
}

impl Shape {
    pub fn of(launch: &Launch<'_>) -> Self {
        let size = launch.kernel.entry.workgroup_size();
        let rigid = launch.kernel.traits.sees_workgroups;
        let (counts, counted) = match launch.grid {
            Grid::Fixed(counts) => (counts, None),
            Grid::Counted(id) => ([1; 3], Some(id)),
        };
        let threads = [0, 1, 2].map(|axis| u64::from(counts[axis]) * u64::from(size[axis]));
        let folded = match rigid {
            _ if counted.is_some() => None,
            true => (counts == [1; 3]).then_some(0),
            false => Some(volume(threads)).filter(|&all| launch.proof.cost <= LIGHT || all <= 64),
        };
        Self {
            size,
            rigid,
            threads,
            counted,
            folded,
            one_workgroup: false,
        }
    }

    pub fn grid(&self) -> Grid {
        self.counted.map_or(
            Grid::Fixed(self.workgroups().map(|count| count as u32)),
            Grid::Counted,
        )
    }

    fn workgroups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.threads[axis].div_ceil(self.size[axis].into()))
    }

    /// The threads dispatched; `None` if that is decided at run time.
    pub fn volume(&self) -> Option<u64> {
        self.counted
            .is_none()
            .then(|| volume(self.workgroups()).saturating_mul(volume(self.size.map(u64::from))))
    }

    pub fn placement(&self, launch: &Launch<'_>, on_first_threads: bool) -> Placement {
        let own = Self::of(launch);
        let dispatched = [0, 1, 2].map(|axis| self.workgroups()[axis] * u64::from(self.size[axis]));
        match () {
            () if on_first_threads => Placement::FirstThreads,
            () if own.threads == dispatched || self.counted.is_some() => Placement::Everywhere,
            () if own.rigid => Placement::Workgroups,
            () if self.one_workgroup => Placement::Folded,
            () => Placement::Threads,
        }
    }

    /// The shape of a one-dimensional launch whose invocations each take a workgroup of `host`.
    fn on_first_threads(launch: &Launch<'_>, host: &Self) -> Option<Self> {
        let own = Self::of(launch);
        let [count, 1, 1] = own.threads else {
            return None;
        };
        let simple = !own.rigid && own.counted.is_none() && launch.proof.cost <= LIGHT;
        let [x, y, z] = host.size.map(u64::from);
        (simple && host.rigid && host.workgroups()[0] > 1).then_some(Self {
            threads: [count * x, y, z],
            folded: None,
            counted: None,
            ..*host
        })
    }

    fn join(&self, other: &Self, mode: Mode, limits: &Limits) -> Result<Self, Cause> {
        if self.counted != other.counted {
            return Err(Cause::Grids);
        }
        // A count is rounded up to whole workgroups, so under one the sizes must match too.
        if self.size != other.size && ((self.rigid && other.rigid) || self.counted.is_some()) {
            return Err(Cause::WorkgroupSizes);
        }
        let leader = if (other.rigid, other.size.iter().product::<u32>())
            > (self.rigid, self.size.iter().product())
        {
            other
        } else {
            self
        };
        let mut joined = Self {
            threads: [0, 1, 2].map(|axis| self.threads[axis].max(other.threads[axis])),
            folded: self.folded.zip(other.folded).map(|(a, b)| a.max(b)),
            ..*leader
        };
        let fits = if mode == Mode::OneWorkgroup {
            joined.size = if joined.rigid {
                joined.size
            } else {
                [limits.row_threads.min(256), 1, 1]
            };
            joined.threads = joined.size.map(u64::from);
            joined.one_workgroup = true;
            joined
                .folded
                .is_some_and(|folded| folded <= MOST_FOLDS * volume(joined.threads))
        } else {
            let largest = self.volume().max(other.volume());
            let wasteful =
                joined.volume() > largest.map(|largest| largest.saturating_mul(2).max(4096));
            let too_many = joined
                .workgroups()
                .into_iter()
                .any(|count| count > limits.workgroups.into());
            !(self.one_workgroup || other.one_workgroup || wasteful || too_many)
        };
        if fits { Ok(joined) } else { Err(Cause::Grids) }
    }
}

fn volume(axes: [u64; 3]) -> u64 {
    axes.into_iter().fold(1, u64::saturating_mul)
}

/// One range of a resource, seen as one family of types, over all of a group's launches.
#[derive(Clone)]
struct Slot<'a> {
    argument: Argument,
    variable: Variable<'a>,
    reach: Reach,
    /// The access to blame if the slot turns out to be shared.
    place: (TaskId, Span),
}

impl Slot<'_> {
    fn is_same(&self, other: &Self) -> bool {
        self.argument == other.argument && self.variable.family == other.variable.family
    }

    /// Whether two uses of a resource that the group writes can be in one kernel.
    fn check(
        &self,
        other: &Self,
        resource: usize,
        mode: Mode,
        fits_one_binding: bool,
    ) -> Result<(), Reason> {
        let conflict = self.variable.written || other.variable.written;
        let cause = match (self.argument, other.argument) {
            (Argument::Texture { .. }, _) => Cause::Texture(resource),
            _ if self.variable.steers || other.variable.steers => Cause::Steering(resource),
            _ if self.variable.family != other.variable.family => Cause::Types(resource),
            (a, b) if a == b => {
                let shared = conflict
                    && mode != Mode::OneWorkgroup
                    && matches!(self.reach.join(&other.reach), Reach::Shared);
                if !shared {
                    return Ok(());
                }
                Cause::Shared(resource)
            }
            (
                a @ Argument::Buffer { start, size, .. },
                b @ Argument::Buffer {
                    start: other_start,
                    size: other_size,
                    ..
                },
            ) => {
                let overlap = start < other_start + other_size && other_start < start + size;
                let windows = fits_one_binding
                    && self.variable.fits_window(a)
                    && other.variable.fits_window(b);
                if windows && !(overlap && conflict) {
                    return Ok(());
                }
                Cause::Overlap(resource)
            }
            _ => Cause::Types(resource),
        };
        let blamed = if matches!(self.reach, Reach::Shared) && !matches!(other.reach, Reach::Shared)
        {
            self
        } else {
            other
        };
        Err(Reason {
            cause,
            place: Some(blamed.place),
        })
    }
}

#[derive(Clone)]
pub(super) struct Group<'a> {
    /// Each launch, and whether it runs on the first threads of workgroups.
    pub members: Vec<(TaskId, bool)>,
    pub shape: Shape,
    /// What one thread evaluates, at most.
    pub cost: u64,
    slots: HashMap<usize, SmallVec<[Slot<'a>; 1]>>,
}

/// Which invocations of the generated kernel touch a launch's argument.
pub(super) fn reach_of(launch: &Launch<'_>, argument: usize, on_first_threads: bool) -> Reach {
    match &launch.proof.effects[argument].reach {
        Reach::Exclusive(footprint) if on_first_threads => {
            Reach::Exclusive(Rc::new((**footprint).clone().on_first_threads()))
        }
        reach => reach.clone(),
    }
}

impl<'a> Group<'a> {
    pub fn of(task: TaskId, launch: &Launch<'a>) -> Self {
        Self::placed(task, launch, Shape::of(launch), false)
    }

    pub fn on_first_threads(task: TaskId, launch: &Launch<'a>, host: &Self) -> Option<Self> {
        Some(Self::placed(
            task,
            launch,
            Shape::on_first_threads(launch, &host.shape)?,
            true,
        ))
    }

    fn placed(task: TaskId, launch: &Launch<'a>, shape: Shape, on_first_threads: bool) -> Self {
        let members = vec![(task, on_first_threads)];
        let mut group = Self {
            members,
            shape,
            cost: launch.proof.cost,
            slots: HashMap::default(),
        };
        for (at, (&(argument, _), &variable)) in launch
            .arguments
            .iter()
            .zip(&launch.kernel.variables)
            .enumerate()
        {
            if let Some(resource) = argument.resource() {
                let place = (task, launch.proof.effects[at].span);
                group.add(
                    resource,
                    Slot {
                        argument,
                        variable,
                        reach: reach_of(launch, at, on_first_threads),
                        place,
                    },
                );
            }
        }
        group
    }

    fn add(&mut self, resource: usize, new: Slot<'a>) {
        let slots = self.slots.entry(resource).or_default();
        let Some(slot) = slots.iter_mut().find(|slot| slot.is_same(&new)) else {
            return slots.push(new);
        };
        if !matches!(slot.reach, Reach::Shared) {
            (slot.reach, slot.place) = (slot.reach.join(&new.reach), new.place);
        }
        slot.variable.written |= new.variable.written;
        slot.variable.steers |= new.variable.steers;
    }

    pub fn resource_count(&self) -> usize {
        self.slots.len()
    }

    /// The shape of both groups as one, if they can be one. Takes time for `guest`'s size alone.
    pub fn admit(&self, guest: &Self, mode: Mode, scope: &Scope<'_, '_>) -> Result<Shape, Reason> {
        let shape = self.shape.join(&guest.shape, mode, scope.limits);
        let mut shared: SmallVec<[_; 8]> = guest
            .slots
            .iter()
            .filter_map(|(&resource, theirs)| Some((resource, self.slots.get(&resource)?, theirs)))
            .collect();
        shared.sort_unstable_by_key(|shared| shared.0);
        for (resource, ours, theirs) in shared {
            if ours.len() + theirs.len() > MOST_RANGES {
                return Err(Cause::Limit("many ranges of one buffer").into());
            }
            if ours.iter().chain(theirs).any(|slot| slot.variable.written) {
                let fits_one_binding = scope.resources[resource].size <= scope.limits.storage_bytes;
                for (a, b) in ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b))) {
                    a.check(b, resource, mode, fits_one_binding)?;
                }
            }
        }
        Ok(shape?)
    }

    pub fn absorb(&mut self, guest: Self, shape: Shape) {
        self.shape = shape;
        self.cost += guest.cost;
        self.members.extend(guest.members);
        for (resource, slots) in guest.slots {
            slots.into_iter().for_each(|slot| self.add(resource, slot));
        }
    }
}
