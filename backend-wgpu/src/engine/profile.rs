//! The times of one run, as users see them.

use std::time::Duration;

use kernelgraph::{Node, Resource, Site};

/// When each command, host task and transfer of one run ran.
///
/// To be timed, every command gets a pass of its own, so the run is slower than an ordinary one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// In the order of submission. A node in a loop has one for each iteration.
    pub spans: Vec<Span>,
}

/// A line of a run's timeline. Devices are numbered as the compiler was given them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Lane {
    /// A thread that runs host tasks.
    Worker(usize),
    /// A device's queue.
    Device(usize),
    /// The copies between the host and a device.
    Transfers(usize),
}

/// One timed dispatch, clear, copy, host task or transfer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// The nodes that it ran: several if they were fused or batched, none if it zeroed scratch memory or made a check.
    pub nodes: Vec<Node>,
    /// From the start of the run's first command.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// Where it ran.
    pub lane: Lane,
    /// What it copied, if it is a transfer.
    pub transfer: Option<Transfer>,
}

/// A copy between the host and a device. Data for another device passes through the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// What is copied from.
    pub resource: Resource,
    /// How much of it.
    pub bytes: u64,
    /// Where from.
    pub from: Site,
    /// Where to.
    pub to: Site,
}
