//! Liveness: after which nodes a resource's contents may still be read.

use foldhash::{HashMap, HashSet};
use rangemap::RangeSet;

use super::{Plan, program::Index};
use crate::graph::{Control, Coverage, NodeKind, ResourceKey, Use};

/// When one resource's contents matter.
#[derive(Default)]
pub(super) struct Liveness {
    /// The nodes after which they may be read before they are overwritten.
    pub after: RangeSet<Index>,
    /// Whether what it holds at the start of a run may be read.
    pub on_entry: bool,
}

/// The liveness of some resources, each given with whether it is read after the run.
pub(super) fn liveness(
    plan: &Plan,
    resources: impl Iterator<Item = (ResourceKey, bool)>,
) -> HashMap<ResourceKey, Liveness> {
    let end = plan.program.all().end;
    let tracked = resources.map(|(key, on_exit)| {
        let tracked = Tracked {
            after: RangeSet::new(),
            until: on_exit.then_some(end),
        };
        (key, tracked)
    });
    let mut walk = Walk {
        plan,
        tracked: tracked.collect(),
    };
    walk.backwards(None);
    let finish = |(key, mut tracked): (ResourceKey, Tracked)| {
        let on_entry = tracked.until.is_some();
        tracked.kill(0);
        let after = tracked.after;
        (key, Liveness { after, on_entry })
    };
    walk.tracked.into_iter().map(finish).collect()
}

struct Tracked {
    after: RangeSet<Index>,
    /// If it is live where the walk stands, the node up to which it stays so.
    until: Option<Index>,
}

impl Tracked {
    fn kill(&mut self, at: Index) {
        if let Some(until) = self.until.take().filter(|&until| at < until) {
            self.after.insert(at..until);
        }
    }
}

struct Walk<'a> {
    plan: &'a Plan,
    tracked: HashMap<ResourceKey, Tracked>,
}

impl Walk<'_> {
    fn backwards(&mut self, block: Option<Index>) {
        let program = &self.plan.program;
        for index in self.children(block).into_iter().rev() {
            if let Some(control) = self.control(index) {
                self.block(index, control);
            }
            for used in program.uses(index) {
                if self.overwrites(used)
                    && let Some(tracked) = self.tracked.get_mut(&used.slice.resource)
                {
                    tracked.kill(index);
                }
            }
            let reads = program.uses(index).iter();
            reads
                .filter(|used| used.access.reads())
                .for_each(|used| self.make_live(used.slice.resource, index));
        }
    }

    fn block(&mut self, index: Index, control: Control) {
        let program = &self.plan.program;
        // What is read after a block that may not run is live before it, whatever the body overwrites.
        let inner = program.subtree(index).filter(|_| !control.is_certain());
        let skipping: Vec<_> = inner
            .flat_map(|inner| program.uses(inner))
            .map(|used| used.slice.resource)
            .filter(|key| self.tracked.get(key).is_some_and(|it| it.until.is_some()))
            .collect();
        if control.is_loop() {
            let carried = self.exposed(index).into_iter();
            for key in carried.chain(control.flag.map(|flag| flag.resource)) {
                self.make_live(key, program.entry(index).end);
            }
        }
        self.backwards(Some(index));
        for key in skipping {
            self.make_live(key, index + 1);
        }
    }

    /// What a block's body may read before it has overwritten it.
    fn exposed(&self, block: Index) -> HashSet<ResourceKey> {
        let (mut exposed, mut overwritten) = (HashSet::default(), HashSet::default());
        for index in self.children(Some(block)) {
            let uses = self.plan.program.uses(index).iter();
            let reads = uses.clone().filter(|used| used.access.reads());
            let inner = self.control(index).map(|_| self.exposed(index));
            exposed.extend(
                reads
                    .map(|used| used.slice.resource)
                    .chain(inner.into_iter().flatten())
                    .filter(|key| !overwritten.contains(key)),
            );
            overwritten.extend(
                uses.filter(|used| self.overwrites(used))
                    .map(|used| used.slice.resource),
            );
        }
        exposed
    }

    fn make_live(&mut self, key: ResourceKey, until: Index) {
        if let Some(tracked) = self.tracked.get_mut(&key) {
            tracked.until.get_or_insert(until);
        }
    }

    /// A user's promise does not count: a broken one must show what it shows without renaming.
    fn overwrites(&self, used: &Use) -> bool {
        used.access.writes()
            && used.coverage == Coverage::Proved
            && used.slice == self.plan.graph.data().whole(used.slice.resource)
    }

    fn children(&self, block: Option<Index>) -> Vec<Index> {
        let children = self.plan.program.children(block);
        children.filter(|&at| self.plan.is_live_at(at)).collect()
    }

    fn control(&self, index: Index) -> Option<Control> {
        match self.plan.kind(index) {
            NodeKind::Block(control) => Some(*control),
            _ => None,
        }
    }
}
