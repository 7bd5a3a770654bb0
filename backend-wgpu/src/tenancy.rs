//! Executables that share a state take turns with it, in the order of their calls.
//!
//! Those on one device alone need nothing more than the state's timeline. A placed one runs its calls on its own
//! threads and keeps copies at other sites, so it *moves in* before its first call of a turn and *moves out* when
//! another executable calls. Each turn waits only for the one before it, so turns cannot deadlock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashSet;
use kernelgraph::{Plan, internal::ResourceKey};
use parking_lot::MutexGuard;
use slotmap::SecondaryMap;

use crate::{Pending, State, executable::Form, placed::Placed};

/// Whose turn it is with a state.
#[derive(Default)]
pub(crate) struct Tenancy {
    /// Counted from 1.
    turn: u64,
    tenant: Tenant,
    /// The last turn in which each resource may have changed.
    changed_in: SecondaryMap<ResourceKey, u64>,
}

#[derive(Default)]
enum Tenant {
    /// The calls of this turn are on the state's timeline.
    #[default]
    Timeline,
    Placed(Placed),
    /// A placed executable that has been told to move out.
    Leaving(Pending<()>),
}

impl Tenancy {
    fn changed_since(&self, turn: u64) -> Vec<ResourceKey> {
        let recent = self.changed_in.iter().filter(|(_, when)| **when > turn);
        recent.map(|(key, _)| key).collect()
    }

    /// Ends the turn. Unless its calls are on the timeline, this gives the moment when the state is up to date.
    fn end_turn(&mut self) -> Option<Pending<()>> {
        match std::mem::take(&mut self.tenant) {
            Tenant::Timeline => None,
            Tenant::Placed(placed) => Some(placed.move_out(self.changed_since(self.turn - 1))),
            Tenant::Leaving(gone) => Some(gone),
        }
    }
}

/// An executable's part in a shared state.
pub(crate) struct Member {
    state: State,
    /// The resources that its runs change.
    written: Vec<ResourceKey>,
    /// Its latest turn, and the latest in which it ran. They change only under the tenancy's lock.
    turn: AtomicU64,
    ran_in: AtomicU64,
}

/// What a call may change.
pub(crate) enum Changes<'a> {
    ByRunning,
    Only(&'a [ResourceKey]),
}

impl Member {
    pub fn new(state: State, plan: &Plan) -> Self {
        let (graph, mut uses) = (plan.graph().data(), Vec::new());
        let live = graph.nodes.iter().filter(|(key, _)| plan.runs(*key));
        live.for_each(|(_, node)| graph.append_uses(node, &mut uses));
        let written = uses.iter().filter(|used| used.access.writes());
        let mut written = HashSet::from_iter(written.map(|used| used.slice.resource));
        written.retain(|&key| graph.resources[key].lifetime.outlives_run());
        Self {
            state,
            written: written.into_iter().collect(),
            turn: AtomicU64::new(u64::MAX),
            ran_in: AtomicU64::new(0),
        }
    }

    /// Takes the turn for one call, which must be queued before the guard is dropped.
    pub fn enter(&self, form: &Form, changes: Changes<'_>) -> MutexGuard<'_, Tenancy> {
        let mut tenancy = self.state.tenancy.lock();
        if self.turn.load(Relaxed) != tenancy.turn {
            self.begin_turn(&mut tenancy, form);
        }
        let turn = tenancy.turn;
        let changed = match changes {
            Changes::ByRunning if self.ran_in.swap(turn, Relaxed) == turn => &[],
            Changes::ByRunning => &self.written[..],
            Changes::Only(resources) => resources,
        };
        (tenancy.changed_in).extend(changed.iter().map(|&key| (key, turn)));
        tenancy
    }

    fn begin_turn(&self, tenancy: &mut Tenancy, form: &Form) {
        let vacated = tenancy.end_turn();
        tenancy.turn += 1;
        let last = self.turn.swap(tenancy.turn, Relaxed);
        match form {
            Form::Single(single) => vacated.into_iter().for_each(|gone| single.follow(gone)),
            Form::Placed(placed) => {
                let vacated = vacated.unwrap_or_else(|| self.state.timeline.passed());
                let seen = if last == u64::MAX { 0 } else { last };
                placed.move_in(vacated, tenancy.changed_since(seen));
                tenancy.tenant = Tenant::Placed(placed.clone());
            }
        }
    }
}

/// What the executable changed outlives it.
impl Drop for Member {
    fn drop(&mut self) {
        let mut tenancy = self.state.tenancy.lock();
        if *self.turn.get_mut() == tenancy.turn {
            tenancy.tenant = tenancy.end_turn().map_or(Tenant::Timeline, Tenant::Leaving);
        }
    }
}
