//! Limits on what a small file can expand to, checked before the work is done wherever that can be foreseen.

use foldhash::HashMap;

use super::{Builder, Scope};
use crate::file::document::{Action, Document, Expression, Node};
use crate::file::expression::evaluate;
use crate::file::limits::{ITEMS, NESTING, TOTAL_DATA_BYTES};
use crate::{Result, ensure};

#[derive(Default)]
pub(super) struct Budget {
    items: u64,
    bytes: u64,
    /// The fewest items that an instance of a subgraph makes.
    least: HashMap<*const Document, u64>,
}

impl Budget {
    pub fn spend(&mut self, items: u64) -> Result<()> {
        self.foresee(items)?;
        self.items += items;
        Ok(())
    }

    pub fn foresee(&self, items: u64) -> Result<()> {
        let within = self.items.saturating_add(items) <= ITEMS;
        ensure!(
            within,
            Unsupported,
            "the file expands past the limit of {ITEMS} nodes and declarations"
        );
        Ok(())
    }

    pub fn spend_bytes(&mut self, bytes: u64) -> Result<()> {
        self.bytes += bytes;
        ensure!(
            self.bytes <= TOTAL_DATA_BYTES,
            Unsupported,
            "the data is past the limit of {} GiB in all",
            TOTAL_DATA_BYTES >> 30
        );
        Ok(())
    }
}

impl<'a> Builder<'a, '_> {
    /// The fewest items that `node` expands to. Below a subgraph, where `depth` is not 0, no name has a value yet.
    pub(super) fn least_items(
        &mut self,
        scope: &Scope<'a, '_>,
        node: &'a Node,
        depth: usize,
    ) -> u64 {
        let bound = |expression: &Expression| match expression {
            Expression::Number(_, number) => Some(*number),
            Expression::Text(_, text) if depth == 0 => scope.evaluate(text).ok(),
            Expression::Text(_, text) => evaluate(text, &|_| Err(String::new())).ok(),
        };
        let copies = node.each.as_ref().map_or(Some(1.0), |each| {
            Some(bound(&each.end)? - bound(&each.start)?)
        });
        let inside = match &node.action {
            Action::Repeat { nodes, .. } | Action::If { nodes, .. } | Action::Group(nodes) => {
                self.least_in(scope, nodes, depth)
            }
            Action::Instance { subgraph, .. } if depth < NESTING => {
                scope.subgraph(self.sources, subgraph).map_or(0, |inner| {
                    let key = std::ptr::from_ref(inner.document);
                    self.budget.least.get(&key).copied().unwrap_or_else(|| {
                        // A subgraph that contains itself finds this 0, and is refused by name when it is expanded.
                        self.budget.least.insert(key, 0);
                        let least = self.least_in(&inner, &inner.document.nodes, depth + 1);
                        self.budget.least.insert(key, least);
                        least
                    })
                })
            }
            _ => 0,
        };
        (copies.unwrap_or(0.0) as u64).saturating_mul(inside.saturating_add(1))
    }

    fn least_in(&mut self, scope: &Scope<'a, '_>, nodes: &'a [Node], depth: usize) -> u64 {
        nodes.iter().fold(0, |sum: u64, node| {
            sum.saturating_add(self.least_items(scope, node, depth))
        })
    }
}
