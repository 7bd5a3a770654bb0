//! The timeline of a profiled run, on the host's clock.

use std::{collections::BTreeMap, time::Duration};

use kernelgraph::{Node, internal::Action};
use parking_lot::Mutex;
use web_time::Instant;

use super::Core;
use crate::{Lane, Profile, Span};

pub(super) struct Timings {
    origin: Instant,
    tasks: Mutex<Vec<Span>>,
    /// By the step of the placement that submitted each.
    submissions: Mutex<BTreeMap<usize, Submission>>,
}

#[derive(Default)]
struct Submission {
    start: Duration,
    end: Duration,
    /// On the device's own clock, if it has one.
    commands: Option<Profile>,
}

impl Timings {
    pub fn new() -> Self {
        Self {
            origin: Instant::now(),
            tasks: Mutex::default(),
            submissions: Mutex::default(),
        }
    }

    pub fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    pub fn task(&self, node: Node, worker: usize, start: Duration) {
        let span = Span {
            nodes: vec![node],
            start,
            duration: self.now().saturating_sub(start),
            lane: Lane::Worker(worker),
            transfer: None,
        };
        self.tasks.lock().push(span);
    }

    pub fn begin(&self, step: usize) {
        self.submissions.lock().entry(step).or_default().start = self.now();
    }

    pub fn end(&self, step: usize, commands: Option<Profile>) {
        let mut submissions = self.submissions.lock();
        let submission = submissions.entry(step).or_default();
        (submission.end, submission.commands) = (self.now(), commands);
    }

    /// A device's work is taken to start once it is submitted and the stage before it has ended.
    pub fn profile(&self, core: &Core) -> Profile {
        let (graph, mut spans) = (core.graph(), std::mem::take(&mut *self.tasks.lock()));
        let mut submissions = Vec::from_iter(std::mem::take(&mut *self.submissions.lock()));
        submissions.sort_by_key(|(_, submission)| submission.start);
        let mut busy_until = vec![Duration::ZERO; core.devices.len()];
        for (
            step,
            Submission {
                start,
                end,
                commands,
            },
        ) in submissions
        {
            let action = &core.placement.steps[step].action;
            let Some(device) = action.device() else {
                continue;
            };
            let queued = start.max(busy_until[device]).min(end);
            let start = if matches!(action, Action::Upload { .. }) {
                start
            } else {
                queued
            };
            let mut whole = Span {
                nodes: Vec::new(),
                start,
                duration: end.saturating_sub(start),
                lane: Lane::Transfers(device),
                transfer: core.transfer(action),
            };
            let &Action::Stage { stage, .. } = action else {
                spans.push(whole);
                continue;
            };
            let nodes = &core.placement.shares[device].stages[stage].nodes;
            whole.nodes = nodes.iter().map(|&node| graph.node(node)).collect();
            whole.start = Duration::ZERO;
            let untimed = || Vec::from_iter((!nodes.is_empty()).then_some(whole));
            for mut span in commands.map_or_else(untimed, |profile| profile.spans) {
                // The clears that the placement added are no nodes of the user's graph.
                span.nodes.retain(|&node| graph.node_key(node).is_ok());
                (span.start, span.lane) = (start + span.start, Lane::Device(device));
                busy_until[device] = busy_until[device].max(span.start + span.duration);
                spans.push(span);
            }
        }
        spans.sort_by_key(|span| span.start);
        let first = spans.first().map_or(Duration::ZERO, |span| span.start);
        spans.iter_mut().for_each(|span| span.start -= first);
        Profile { spans }
    }
}
