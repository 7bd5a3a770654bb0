//! Explicit edges. They are added here, as only planning can tell whether they close a cycle.

use std::collections::BTreeSet;

use super::check_acyclic;
use crate::{Graph, Node, Result};

impl Graph {
    /// Adds explicit edges, each `(earlier, later)`, as [`Op::after`](crate::Op::after) does. They may run
    /// against program order. If they close a cycle, the error lists it and none of them is added.
    ///
    /// A call takes time linear in the graph, so give it all the edges at once.
    pub fn order(&mut self, edges: impl IntoIterator<Item = (Node, Node)>) -> Result<()> {
        let groups = edges.into_iter();
        self.order_groups(groups.map(|(earlier, later)| (vec![earlier], vec![later])))
    }

    /// The same for groups, each `(members, followers)`. A group's members must stand directly in one block.
    pub(crate) fn order_groups(
        &mut self,
        groups: impl Iterator<Item = (Vec<Node>, Vec<Node>)>,
    ) -> Result<()> {
        let data = self.edit();
        let groups = groups.map(|(members, followers)| data.group(&members, &followers));
        let groups = groups.collect::<Result<Vec<_>>>()?;
        let followers = groups.iter().filter_map(|group| group.followers.first());
        let phases: BTreeSet<_> = followers.map(|&node| data.nodes[node].phase).collect();
        let known = data.groups.len();
        data.groups.extend(groups);
        let mut phases = phases.into_iter();
        let checked = phases.try_for_each(|phase| check_acyclic(data, phase));
        checked.inspect_err(|_| data.groups.truncate(known))
    }
}
