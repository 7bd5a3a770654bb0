//! The names of nodes and groups, and the edges that `after` makes between them.

use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::Builder;
use crate::error::unknown_name;
use crate::file::syntax::{Name, Offset};
use crate::file::text::Text;
use crate::{Op, Result, ensure, error};

/// Positions in program order. A group covers those of its nodes.
type Positions = Range<usize>;

/// What is needed to add the explicit edges once every node exists, since they can point forwards.
#[derive(Default)]
pub(super) struct Order<'a> {
    /// For each node, the position that follows it and its body.
    pub ends: Vec<usize>,
    names: HashMap<String, Positions>,
    pub afters: Vec<After<'a>>,
    anonymous: usize,
    /// The nodes inside the block that is being described, to find which of them an error is about.
    pub inner: Vec<(Op, &'a Text, Offset)>,
}

pub(super) struct After<'a> {
    pub text: &'a Text,
    pub prefix: String,
    pub earlier: &'a Name,
    pub later: Positions,
}

impl Builder<'_, '_> {
    pub(super) fn add_explicit_edges(&mut self) -> Result<()> {
        let Some(first) = self.order.afters.first() else {
            return Ok(());
        };
        let handles: Vec<_> = self.file.graph.nodes().collect();
        let nodes = |positions| {
            let outermost = self.order.outermost(positions);
            outermost.map(|position| handles[position])
        };
        let mut groups: IndexMap<Positions, (Vec<_>, Vec<_>)> = IndexMap::new();
        for after in &self.order.afters {
            let located = |error| after.text.locate(after.earlier.at, error);
            let earlier = self.order.find(after).map_err(located)?;
            if earlier.is_empty() || after.later.is_empty() {
                continue;
            }
            let (members, followers) = groups.entry(earlier.clone()).or_default();
            let known = members.len().max(1) + followers.len();
            if members.is_empty() {
                members.extend(nodes(earlier));
            }
            followers.extend(nodes(after.later.clone()));
            // The first edge was paid for with its node.
            let added = members.len() + followers.len() - known - 1;
            self.budget.spend(added as u64).map_err(located)?;
        }
        self.file
            .graph
            .order_groups(groups.into_values())
            .map_err(|error| {
                // Only an edge against program order can close a cycle.
                let backwards = |after: &&After| {
                    self.order
                        .find(after)
                        .is_ok_and(|earlier| earlier.end > after.later.start)
                };
                let suspect = self.order.afters.iter().find(backwards).unwrap_or(first);
                suspect.text.locate(suspect.earlier.at, error)
            })
    }
}

impl Order<'_> {
    /// Names the nodes from `start` to the latest.
    pub fn name(&mut self, name: String, start: usize) -> Result<()> {
        ensure!(
            !self.names.contains_key(&name),
            Name,
            "two nodes are called `{name}`"
        );
        self.names.insert(name, start..self.ends.len());
        Ok(())
    }

    /// A name for a group that has none.
    pub fn make_up(&mut self, prefix: &str, label: &str) -> String {
        self.anonymous += 1;
        format!("{prefix}{label}#{}", self.anonymous - 1)
    }

    /// Looks for a name in the node's own group, then in each group around that.
    fn find(&self, after: &After) -> Result<Positions> {
        let (prefix, name) = (&after.prefix, after.earlier.text.as_str());
        let mut groups = prefix
            .rmatch_indices('/')
            .map(|(slash, _)| &prefix[..=slash])
            .chain([""]);
        let found = groups.find_map(|group| self.names.get(&[group, name].concat()));
        found.cloned().ok_or_else(|| {
            error!(
                Name,
                "{}",
                unknown_name("node", name, self.names.keys().map(String::as_str))
            )
        })
    }

    /// The nodes among `positions` that are in no block among them.
    fn outermost(&self, positions: Positions) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(positions.start), |&position| {
            self.ends.get(position).copied()
        });
        all.take_while(move |&position| position < positions.end)
    }
}
