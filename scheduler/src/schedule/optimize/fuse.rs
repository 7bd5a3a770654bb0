//! Puts each launch in a group with the launches that it waits for, where that is proved safe.
//!
//! Groups have levels, and every edge between groups goes up. A launch joins only the highest groups
//! that it waits for, and then all of them. Those are on one level, so no path links them, and
//! whatever else it waits for is lower: the graph of groups stays acyclic, and nothing is delayed.

use std::cmp::Reverse;

use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use super::group::Group;
use super::model::{Launch, Scope, TaskId};
use super::refusal::{Cause, Reason, Refusal};
use super::shape::{Mode, Shape};

/// What a dispatch costs, in expressions that one thread evaluates.
const DISPATCH_COST: u64 = 1000;
/// With this many threads a device is busy, so running launches in turn loses nothing.
const FULL_DEVICE: u64 = 1 << 17;
pub(super) const MOST_MEMBERS: usize = 4096;
/// A failed merge costs time for each resource of the smaller groups.
const MOST_GUEST_RESOURCES: usize = 256;
/// One workgroup keeps nothing in registers, so a long group does not turn into one.
const MOST_CONVERTED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fusing {
    Off,
    /// Only launches that do no arithmetic on floats.
    Exact,
    On,
}

/// Tasks that are on one level and run together. `group` is `None` for a task that runs as it is.
pub(super) struct Cluster {
    pub level: usize,
    pub first: TaskId,
    pub group: Option<Group>,
}

struct Fuser<'s> {
    scope: Scope<'s>,
    fusing: Fusing,
    sets: UnionFind<TaskId>,
    /// By the root of each set.
    clusters: Vec<Option<Cluster>>,
    /// How long each task's group would take up to that task's end, if it ran as written.
    finish: Vec<u64>,
}

pub(super) fn fuse(scope: Scope<'_>, fusing: Fusing, refusals: &mut Vec<Refusal>) -> Vec<Cluster> {
    let count = scope.tasks.len();
    let mut fuser = Fuser {
        scope,
        fusing,
        sets: UnionFind::new(count),
        clusters: Vec::with_capacity(count),
        finish: Vec::with_capacity(count),
    };
    (0..count).for_each(|task| refusals.extend(fuser.place(task)));
    if fusing == Fusing::On {
        fuser.sink();
        refusals.retain(|refusal| {
            refusal
                .other
                .is_none_or(|other| !fuser.sets.equiv(refusal.task, other))
        });
    }
    fuser.clusters.into_iter().flatten().collect()
}

impl Fuser<'_> {
    fn cluster(&self, root: TaskId) -> &Cluster {
        self.clusters[root].as_ref().expect("a root has a cluster")
    }

    fn group(&self, root: TaskId) -> &Group {
        self.cluster(root)
            .group
            .as_ref()
            .expect("only groups are joined")
    }

    fn place(&mut self, task: TaskId) -> Option<Refusal> {
        let own = &self.scope.tasks[task];
        let mut nearest: SmallVec<[_; 4]> = own
            .after
            .iter()
            .map(|&(before, ordered)| (self.sets.find_mut(before), before, ordered))
            .collect();
        let level = nearest.iter().map(|near| self.cluster(near.0).level).max();
        if own.is_join {
            // It takes no level of its own. Having no group, it keeps its members from sinking past it.
            self.finish.push(0);
            self.clusters.push(Some(Cluster {
                level: level.unwrap_or(0),
                first: task,
                group: None,
            }));
            return None;
        }
        nearest.retain(|near| Some(self.cluster(near.0).level) == level);
        self.clusters.push(None);
        self.finish.push(
            own.launch
                .as_ref()
                .map_or(0, |launch| launch.proof.cost + DISPATCH_COST),
        );
        let joinable = self.fusing != Fusing::Off && level.is_some();
        let outcome = own
            .launch
            .as_ref()
            .filter(|_| joinable)
            .map(|launch| self.join(task, launch, &nearest));
        if matches!(outcome, Some(Ok(()))) {
            return None;
        }
        let group = own.launch.as_ref().map(|launch| Group::of(task, launch));
        self.clusters[task] = Some(Cluster {
            level: level.map_or(0, |level| level + 1),
            first: task,
            group,
        });
        let reason = outcome?.err()?;
        let blamed = reason
            .place
            .map(|place| place.0)
            .filter(|&blamed| blamed != task);
        let earlier = nearest.iter().map(|near| near.1);
        let earlier = earlier.filter(|&it| !self.scope.tasks[it].is_join);
        Some(Refusal {
            task,
            other: blamed.or(earlier.max()),
            reason,
        })
    }

    /// `nearest` holds the root, the task and the explicitness of each edge from the highest level.
    fn join(
        &mut self,
        task: TaskId,
        launch: &Launch,
        nearest: &[(TaskId, TaskId, bool)],
    ) -> Result<(), Reason> {
        if nearest
            .iter()
            .any(|near| self.cluster(near.0).group.is_none())
        {
            return Err(Cause::Boundary.into());
        }
        if nearest.iter().any(|near| near.2) {
            return Err(Cause::Ordered.into());
        }
        if self.fusing == Fusing::Exact {
            // Those that it waits for stand for their groups: a launch with floats is always alone.
            for member in nearest.iter().map(|near| near.1).chain([task]) {
                if let Some(span) = self.scope.launch(member).kernel.properties.float_operation {
                    return Err(Reason {
                        cause: Cause::Floats,
                        place: Some((member, span)),
                    });
                }
            }
        }
        let mut roots: SmallVec<[_; 4]> = nearest.iter().map(|near| near.0).collect();
        roots.sort_unstable_by_key(|&root| (Reverse(self.group(root).members.len()), root));
        roots.dedup();
        let finish = self.finish[task]
            + nearest
                .iter()
                .map(|near| self.finish[near.1])
                .max()
                .unwrap_or(0);
        self.check_size(launch, &roots, finish)?;
        let (guest, shape) =
            self.attempt(task, launch, &roots, Mode::Threads)
                .or_else(|reason| {
                    let mut others = [Mode::FirstThreads, Mode::OneWorkgroup].into_iter();
                    others
                        .find_map(|mode| self.attempt(task, launch, &roots, mode).ok())
                        .ok_or(reason)
                })?;
        roots.push(task);
        self.unite(&roots, guest, shape);
        self.finish[task] = finish;
        Ok(())
    }

    /// Makes one set of `roots`, on the level of the first. `guest` is all the others as one group.
    fn unite(&mut self, roots: &[TaskId], guest: Group, shape: Shape) {
        let mut host = self.clusters[roots[0]]
            .take()
            .expect("a root has a cluster");
        host.group
            .as_mut()
            .expect("only groups are joined")
            .absorb(guest, shape);
        for &root in &roots[1..] {
            host.first = self.clusters[root]
                .take()
                .map_or(host.first, |other| other.first.min(host.first));
            self.sets.union(roots[0], root);
        }
        self.clusters[self.sets.find_mut(roots[0])] = Some(host);
    }

    /// Moves a group up into the one that waits for it, if all else that waits for it is higher still.
    /// That fuses a producer whose consumer was held back by some other input.
    fn sink(&mut self) {
        let mut waiting = vec![SmallVec::<[(TaskId, bool); 2]>::new(); self.clusters.len()];
        for (task, own) in self.scope.tasks.iter().enumerate() {
            for &(before, ordered) in &own.after {
                if !self.sets.equiv(before, task) {
                    waiting[self.sets.find_mut(before)].push((task, ordered));
                }
            }
        }
        let mut roots: Vec<_> = (0..waiting.len())
            .filter(|&root| !waiting[root].is_empty())
            .collect();
        roots.sort_by_key(|&root| Reverse(self.cluster(root).level));
        for root in roots {
            if let Some((host, shape)) = self.sink_target(root, &waiting[root]) {
                let guest = self.group(root).clone();
                self.unite(&[host, root], guest, shape);
            }
        }
    }

    /// The group that `root`'s can sink into, given the tasks that wait for it.
    fn sink_target(&self, root: TaskId, waiting: &[(TaskId, bool)]) -> Option<(TaskId, Shape)> {
        let later = || {
            waiting
                .iter()
                .map(|&(task, ordered)| (self.sets.find(task), ordered))
        };
        let host = later()
            .map(|later| later.0)
            .min_by_key(|&host| self.cluster(host).level)?;
        let level = self.cluster(host).level;
        let alone = later().all(|(other, ordered)| {
            self.cluster(other).level > level || (other == host && !ordered)
        });
        let (ours, theirs) = (
            self.cluster(root).group.as_ref()?,
            self.cluster(host).group.as_ref()?,
        );
        // A host with many inputs would run them in turn.
        let cheap =
            ours.cost + theirs.cost <= DISPATCH_COST || ours.shape.volume() >= Some(FULL_DEVICE);
        let small = ours.members.len() + theirs.members.len() <= MOST_MEMBERS;
        (alone && cheap && small)
            .then_some((host, theirs.admit(ours, Mode::Threads, &self.scope).ok()?))
    }

    fn check_size(&self, launch: &Launch, roots: &[TaskId], finish: u64) -> Result<(), Cause> {
        let groups = || roots.iter().map(|&root| self.group(root));
        let guest_resources: usize = groups().skip(1).map(Group::resource_count).sum();
        if groups().map(|group| group.members.len()).sum::<usize>() >= MOST_MEMBERS
            || guest_resources > MOST_GUEST_RESOURCES
        {
            return Err(Cause::Limit("many nodes"));
        }
        let cost = launch.proof.cost + groups().map(|group| group.cost).sum::<u64>();
        let busy = groups().all(|group| {
            group
                .shape
                .volume()
                .is_some_and(|threads| threads >= FULL_DEVICE)
        });
        if cost <= finish || busy {
            Ok(())
        } else {
            Err(Cause::Serial)
        }
    }

    /// The task and the smaller groups as one, and the shape of that with the largest group.
    fn attempt(
        &self,
        task: TaskId,
        launch: &Launch,
        roots: &[TaskId],
        mode: Mode,
    ) -> Result<(Group, Shape), Reason> {
        let host = self.group(roots[0]);
        let convertible = |&root: &TaskId| {
            self.group(root).shape.one_workgroup || self.group(root).members.len() <= MOST_CONVERTED
        };
        let mut guest = match mode {
            Mode::FirstThreads => {
                Group::on_first_threads(task, launch, host).ok_or(Cause::Grids)?
            }
            Mode::OneWorkgroup if !roots.iter().all(convertible) => return Err(Cause::Grids.into()),
            Mode::Threads | Mode::OneWorkgroup => Group::of(task, launch),
        };
        for &root in &roots[1..] {
            let shape = self.group(root).admit(&guest, mode, &self.scope)?;
            guest.absorb(self.group(root).clone(), shape);
        }
        let shape = host.admit(&guest, mode, &self.scope)?;
        Ok((guest, shape))
    }
}
