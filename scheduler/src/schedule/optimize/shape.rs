//! The dispatch that fused launches need, and which of its threads run each one's invocations.

use std::{array, sync::Arc};

use super::model::{AccessPattern, Grid, Launch, Limits};
use super::refusal::Cause;
use crate::graph::Amount;
use kernelgraph_ir::recipe::Placement;

/// The most invocations that one thread takes on when a launch is folded into one workgroup.
pub(super) const MOST_FOLDS: u64 = 4;
/// The most that a launch may cost for each thread to run several of its invocations, or for the
/// rest of a workgroup to wait while one thread runs it.
const LIGHT: u64 = 250;
/// The workgroup size that is chosen where no launch can tell.
const USUAL_SIZE: u32 = 256;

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

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub size: [u32; 3],
    /// Whether some launch can tell the workgroup size.
    rigid: bool,
    /// The threads needed on each axis; on a counted one, those of one workgroup.
    threads: [u64; 3],
    /// The workgroups on each axis where they change between runs.
    counted: [Option<Amount>; 3],
    /// The most invocations of any launch that would be folded, if all could share one workgroup.
    folded: Option<u64>,
    pub one_workgroup: bool,
}

impl Shape {
    pub fn of(launch: &Launch) -> Self {
        let size = launch.kernel.code.ir.workgroup_size;
        let rigid = launch.kernel.properties.sees_workgroups;
        let counts = launch.grid.counts();
        let threads =
            array::from_fn(|axis| u64::from(counts[axis].unwrap_or(1)) * u64::from(size[axis]));
        let folded = launch.grid.fixed().and_then(|counts| match rigid {
            true => (counts == [1; 3]).then_some(0),
            false => Some(volume(threads)).filter(|&all| launch.proof.cost <= LIGHT || all <= 64),
        });
        Self {
            size,
            rigid,
            threads,
            counted: array::from_fn(|axis| counts[axis].is_none().then_some(launch.grid.0[axis])),
            folded,
            one_workgroup: false,
        }
    }

    pub fn grid(&self) -> Grid {
        let fixed = self.workgroups().map(|count| Amount::Fixed(count as u32));
        Grid(array::from_fn(|axis| {
            self.counted[axis].unwrap_or(fixed[axis])
        }))
    }

    fn is_counted(&self) -> bool {
        self.counted.iter().any(Option::is_some)
    }

    /// The invocations that one workgroup covers.
    fn tile(&self) -> [u64; 3] {
        self.size.map(u64::from)
    }

    fn workgroups(&self) -> [u64; 3] {
        let tile = self.tile();
        array::from_fn(|axis| self.threads[axis].div_ceil(tile[axis]))
    }

    /// The invocations that the dispatch covers.
    fn covered(&self) -> [u64; 3] {
        let (workgroups, tile) = (self.workgroups(), self.tile());
        array::from_fn(|axis| workgroups[axis] * tile[axis])
    }

    /// The invocations that the dispatch covers in all; `None` if that is decided at run time.
    pub fn volume(&self) -> Option<u64> {
        (!self.is_counted()).then(|| volume(self.covered()))
    }

    pub fn placement(&self, launch: &Launch, on_first_threads: bool) -> Placement {
        if on_first_threads {
            return Placement::FirstThreads;
        }
        let own = Self::of(launch);
        match () {
            () if own.threads == self.covered() => Placement::Everywhere,
            () if own.rigid => Placement::Workgroups,
            () if self.one_workgroup => Placement::Folded,
            () => Placement::Threads,
        }
    }

    /// Which threads of this dispatch touch a launch's argument.
    pub fn reach(&self, launch: &Launch, argument: usize, on_first_threads: bool) -> AccessPattern {
        match &launch.proof.effects[argument].reach {
            AccessPattern::Exclusive(footprint) if on_first_threads => AccessPattern::Exclusive(
                Arc::new((**footprint).clone().on_first_threads(self.size)),
            ),
            reach => reach.clone(),
        }
    }

    /// The shape of a launch whose invocations each take a workgroup of `host`.
    pub fn on_first_threads(launch: &Launch, host: &Self) -> Option<Self> {
        let own = Self::of(launch);
        let simple = !own.rigid && launch.proof.cost <= LIGHT;
        // A count must give as many invocations as workgroups.
        let countable = (0..3).all(|axis| own.counted[axis].is_none() || own.size[axis] == 1);
        let hosts = volume(host.workgroups());
        let several = hosts > 1 || host.is_counted();
        // The launch's threads are rounded up to a whole workgroup of its own.
        let most = hosts.saturating_mul(2).saturating_add(volume(own.tile()));
        let fits = host.rigid && several && volume(own.threads) <= most;
        (simple && countable && fits).then(|| Self {
            threads: array::from_fn(|axis| own.threads[axis] * u64::from(host.size[axis])),
            folded: None,
            counted: own.counted,
            ..*host
        })
    }

    pub fn join(&self, other: &Self, mode: Mode, limits: &Limits) -> Result<Self, Cause> {
        if self.counted != other.counted {
            return Err(Cause::Grids);
        }
        // A count is of whole workgroups, so along one the sizes must match too.
        let tells = |axis: usize| (self.rigid && other.rigid) || self.counted[axis].is_some();
        if (0..3).any(|axis| tells(axis) && self.size[axis] != other.size[axis]) {
            return Err(Cause::WorkgroupSizes);
        }
        let rank = |shape: &Self| (shape.rigid, volume(shape.tile()));
        let leader = if rank(other) > rank(self) {
            other
        } else {
            self
        };
        let mut joined = Self {
            threads: array::from_fn(|axis| self.threads[axis].max(other.threads[axis])),
            folded: self.folded.zip(other.folded).map(|(a, b)| a.max(b)),
            ..*leader
        };
        let fits = if mode == Mode::OneWorkgroup {
            if !joined.rigid {
                joined.size = [limits.row_threads.min(USUAL_SIZE), 1, 1];
            }
            joined.threads = joined.tile();
            joined.one_workgroup = true;
            joined
                .folded
                .is_some_and(|folded| folded <= MOST_FOLDS * volume(joined.threads))
        } else {
            let largest = volume(self.covered()).max(volume(other.covered()));
            let harmless = if self.is_counted() { 0 } else { 4096 };
            let wasteful = volume(joined.covered()) > largest.saturating_mul(2).max(harmless);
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
