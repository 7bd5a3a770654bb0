//! The shape of a job: its steps, the order among them, and the locks that they need.

use std::{cmp::Reverse, collections::BTreeMap};

/// A step's need of a lock.
#[derive(Clone, Copy, Debug)]
pub struct LockRequest {
    /// The lock. Number 0 stands for the one that the job is submitted with.
    pub lock: u32,
    /// Whether other jobs that only share it may hold it at the same time.
    pub shared: bool,
}

/// Collects the steps of a [`Dag`].
#[derive(Debug, Default)]
pub struct DagBuilder {
    /// For each step, whether it is [prioritized](Self::prioritize).
    prioritized: Vec<bool>,
    edges: Vec<(u32, u32)>,
    /// For each lock: whether a step needs it alone, and the steps.
    locks: BTreeMap<u32, (bool, Vec<u32>)>,
}

/// The nodes are the steps, then an entry and an exit for each lock.
#[derive(Debug)]
pub struct Dag {
    pub(super) steps: u32,
    /// What each counter starts at.
    pub(super) counters: Vec<u32>,
    pub(super) locks: Vec<LockRequest>,
    /// The steps that wait for nothing.
    pub(super) roots: Vec<u32>,
    /// How many nodes have no successor.
    pub(super) sinks: u32,
    /// Where each node's edges start.
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub to: u32,
    /// The counter of the edges into that node, or [`Edge::ONLY`].
    pub counter: u32,
}

impl Edge {
    /// A node with one edge into it needs no counter.
    pub const ONLY: u32 = u32::MAX;
}

impl Dag {
    /// The edges out of a node, with the most urgent last.
    #[inline]
    pub(super) fn edges_from(&self, node: u32) -> &[Edge] {
        let node = node as usize;
        &self.edges[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

impl DagBuilder {
    /// Adds a step that follows earlier ones. Steps are numbered from 0.
    pub fn add(
        &mut self,
        after: impl IntoIterator<Item = u32>,
        locks: impl IntoIterator<Item = LockRequest>,
    ) -> u32 {
        let step = self.prioritized.len() as u32;
        for earlier in after {
            assert!(earlier < step, "edges go forwards, so there is no cycle");
            self.edges.push((earlier, step));
        }
        for request in locks {
            let (alone, steps) = self.locks.entry(request.lock).or_default();
            *alone |= !request.shared;
            steps.push(step);
        }
        self.prioritized.push(false);
        step
    }

    /// Puts a step before others that become ready with it. It should be brief, and give a device work.
    pub fn prioritize(&mut self, step: u32) {
        self.prioritized[step as usize] = true;
    }

    /// Lays the steps out for running.
    pub fn build(mut self) -> Dag {
        let (steps, mut urgency) = (self.prioritized.len() as u32, self.urgency());
        let locks = self.enclose_in_locks();
        let count = steps as usize + 2 * locks.len();
        // A long task must not delay the release of a lock, so exits go first of all.
        urgency.resize(count, u32::MAX);
        (self.edges).sort_unstable_by_key(|&(from, to)| (from, urgency[to as usize], Reverse(to)));
        self.edges.dedup();

        let (mut inward, mut starts) = (vec![0; count], vec![0; count + 1]);
        for &(from, to) in &self.edges {
            inward[to as usize] += 1;
            starts[from as usize + 1] += 1;
        }
        let sinks = starts[1..].iter().filter(|&&edges| edges == 0).count() as u32;
        (0..count).for_each(|node| starts[node + 1] += starts[node]);
        let (mut counters, mut counter_of) = (Vec::new(), vec![Edge::ONLY; count]);
        for node in (0..count).filter(|&node| inward[node] > 1) {
            counter_of[node] = counters.len() as u32;
            counters.push(inward[node]);
        }
        let edge = |&(_, to): &(u32, u32)| Edge {
            to,
            counter: counter_of[to as usize],
        };
        Dag {
            roots: Vec::from_iter((0..steps).filter(|&step| inward[step as usize] == 0)),
            edges: self.edges.iter().map(edge).collect(),
            steps,
            counters,
            locks,
            sinks,
            starts,
        }
    }

    /// For each step, the longest path from it to the end. Prioritized steps rank above all those.
    fn urgency(&self) -> Vec<u32> {
        let mut paths = vec![0; self.prioritized.len()];
        // The edges are in the order of their targets, so going backwards finds each target's path complete.
        for &(from, to) in self.edges.iter().rev() {
            paths[from as usize] = paths[from as usize].max(paths[to as usize] + 1);
        }
        let ranked = paths.into_iter().zip(&self.prioritized);
        ranked
            .map(|(path, &prioritized)| path | u32::from(prioritized) << 31)
            .collect()
    }

    /// Puts a node that enters each lock before its steps, and one that leaves it after them.
    fn enclose_in_locks(&mut self) -> Vec<LockRequest> {
        let entries = (self.prioritized.len() as u32..).step_by(2);
        let locks = std::mem::take(&mut self.locks).into_iter().zip(entries);
        let enclose = |((lock, (alone, steps)), entry): ((u32, (bool, Vec<u32>)), u32)| {
            let around = |step| [(entry, step), (step, entry + 1)];
            self.edges.extend(steps.into_iter().flat_map(around));
            let shared = !alone;
            LockRequest { lock, shared }
        };
        locks.map(enclose).collect()
    }
}
