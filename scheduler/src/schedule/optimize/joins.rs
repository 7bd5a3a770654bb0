//! Turns the plan's edges into edges between tasks. A large set of nodes becomes a task that others wait for.

use foldhash::HashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::model::{Task, TaskId};
use crate::{EdgeKind, Plan, graph::NodeKey, plan::Set};

type After = SmallVec<[(TaskId, bool); 2]>;

pub(super) struct Joins<'a> {
    plan: &'a Plan,
    /// Each node's task, in its own block.
    pub places: SecondaryMap<NodeKey, TaskId>,
    made: HashMap<Set, TaskId>,
}

impl<'a> Joins<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            places: SecondaryMap::new(),
            made: HashMap::default(),
        }
    }

    /// What the task of `node` waits for. Any joins that this takes are added to `tasks`.
    pub fn after(&mut self, node: NodeKey, tasks: &mut Vec<Task>) -> After {
        let mut after = After::new();
        for (set, kind) in self.plan.predecessors(node) {
            self.make_joins(set, tasks);
            self.append(set, kind == EdgeKind::Explicit, &mut after);
        }
        after.sort_unstable();
        after.dedup();
        after
    }

    fn append(&self, set: Set, ordered: bool, after: &mut After) {
        let sets = self.plan.sets();
        if sets.is_small(set) {
            let task = |node| self.places[self.plan.key(node)];
            sets.walk(set, |_| true, |node| after.push((task(node), ordered)));
        } else {
            after.push((self.made[&set], ordered));
        }
    }

    /// Makes a join for each large union within `set`, after those for its halves.
    fn make_joins(&mut self, set: Set, tasks: &mut Vec<Task>) {
        let mut path = Vec::from_iter(self.lacks_join(set).then_some(set));
        while let Some(&Set::Union(union)) = path.last() {
            let halves = self.plan.sets().halves(union);
            if let Some(half) = halves.into_iter().find(|&half| self.lacks_join(half)) {
                path.push(half);
                continue;
            }
            let mut after = After::new();
            for half in halves {
                self.append(half, false, &mut after);
            }
            self.made.insert(Set::Union(union), tasks.len());
            tasks.push(Task {
                launch: None,
                after,
                is_join: true,
            });
            path.pop();
        }
    }

    fn lacks_join(&self, set: Set) -> bool {
        !self.plan.sets().is_small(set) && !self.made.contains_key(&set)
    }
}
