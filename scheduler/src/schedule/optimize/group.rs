//! Launches that may run as one kernel, and the conditions for adding to them.

use foldhash::HashMap;
use kernelgraph_ir::Span;
use smallvec::SmallVec;

use super::kernel::Variable;
use super::model::{AccessPattern, Argument, Launch, Scope, TaskId};
use super::refusal::{Cause, Reason};
use super::shape::{Mode, Shape};

/// Ranges of one resource are compared pair by pair.
const MOST_RANGES: usize = 64;

/// One range of a resource, seen as one family of types, over all of a group's launches.
#[derive(Clone)]
struct SharedRange {
    argument: Argument,
    variable: Variable,
    reach: AccessPattern,
    /// The access to blame if the slot turns out to be shared.
    place: (TaskId, Span),
}

impl SharedRange {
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
                    && matches!(self.reach.join(&other.reach), AccessPattern::Shared);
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
        let blamed = if matches!(self.reach, AccessPattern::Shared)
            && !matches!(other.reach, AccessPattern::Shared)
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
pub(super) struct Group {
    /// Each launch, and whether it runs on the first threads of workgroups.
    pub members: Vec<(TaskId, bool)>,
    pub shape: Shape,
    /// What one thread evaluates, at most.
    pub cost: u64,
    slots: HashMap<usize, SmallVec<[SharedRange; 1]>>,
}

impl Group {
    pub fn of(task: TaskId, launch: &Launch) -> Self {
        Self::placed(task, launch, Shape::of(launch), false)
    }

    pub fn on_first_threads(task: TaskId, launch: &Launch, host: &Self) -> Option<Self> {
        Some(Self::placed(
            task,
            launch,
            Shape::on_first_threads(launch, &host.shape)?,
            true,
        ))
    }

    fn placed(task: TaskId, launch: &Launch, shape: Shape, on_first_threads: bool) -> Self {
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
                    SharedRange {
                        argument,
                        variable,
                        reach: shape.reach(launch, at, on_first_threads),
                        place,
                    },
                );
            }
        }
        group
    }

    fn add(&mut self, resource: usize, new: SharedRange) {
        let slots = self.slots.entry(resource).or_default();
        let Some(slot) = slots.iter_mut().find(|slot| slot.is_same(&new)) else {
            return slots.push(new);
        };
        if !matches!(slot.reach, AccessPattern::Shared) {
            (slot.reach, slot.place) = (slot.reach.join(&new.reach), new.place);
        }
        slot.variable.written |= new.variable.written;
        slot.variable.steers |= new.variable.steers;
    }

    pub fn resource_count(&self) -> usize {
        self.slots.len()
    }

    /// The shape of both groups as one, if they can be one. Takes time for `guest`'s size alone.
    pub fn admit(&self, guest: &Self, mode: Mode, scope: &Scope<'_>) -> Result<Shape, Reason> {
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
