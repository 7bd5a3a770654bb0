//! What a run's spans say about nodes: their times, and the critical path.

use std::collections::HashMap;

use kernelgraph_wgpu::capture::{Capture, Dispatch, NodeIndex, Run};

use crate::lists::Lists;

/// A row of the timeline.
pub struct Track {
    pub lane: usize,
    /// Places in the run's spans. They do not overlap, and go from first to last.
    pub spans: Vec<usize>,
}

pub struct Timing {
    /// Each node's time. Nodes that ran as one dispatch get equal shares of it.
    pub seconds: Vec<Option<f64>>,
    pub kernel_seconds: Vec<f64>,
    pub dispatch_seconds: Vec<Option<f64>>,
    /// The timed nodes, slowest first.
    pub slowest: Vec<NodeIndex>,
    /// The chain of dependent nodes whose times add up to the most.
    pub critical_path: Vec<NodeIndex>,
    pub critical_seconds: f64,
    pub is_critical: Vec<bool>,
    /// The node before each on the longest chain that ends at it.
    pub previous: Vec<Option<NodeIndex>>,
    /// The sum of all spans.
    pub busy: f64,
    /// When the last span ends.
    pub end: f64,
    pub tracks: Vec<Track>,
}

/// A dispatch takes the time of its nodes. But a primitive has several, and its spans go through them in turn.
fn dispatch_seconds(
    capture: &Capture,
    run: &Run,
    time: impl Fn(&NodeIndex) -> f64,
) -> Vec<Option<f64>> {
    let mut primitives: HashMap<&[NodeIndex], (Vec<usize>, Vec<f64>)> = HashMap::new();
    for (at, dispatch) in capture
        .dispatches
        .iter()
        .enumerate()
        .filter(|it| it.1.built_in)
    {
        primitives.entry(&dispatch.nodes).or_default().0.push(at);
    }
    for span in &run.spans {
        if let Some((_, spans)) = primitives.get_mut(&span.nodes[..]) {
            spans.push(span.seconds);
        }
    }
    let whole =
        |dispatch: &Dispatch| (!dispatch.built_in).then(|| dispatch.nodes.iter().map(&time).sum());
    let mut all = Vec::from_iter(capture.dispatches.iter().map(whole));
    for (dispatches, spans) in primitives
        .values()
        .filter(|it| it.1.len().is_multiple_of(it.0.len()))
    {
        for (&at, seconds) in dispatches.iter().cycle().zip(spans) {
            *all[at].get_or_insert(0.0) += seconds;
        }
    }
    all
}

impl Timing {
    pub fn new(capture: &Capture) -> Option<Self> {
        let run = capture.run.as_ref().filter(|run| !run.spans.is_empty())?;
        let count = capture.nodes.len();
        let mut seconds = vec![None; count];
        let mut kernel_seconds = vec![0.0; capture.kernels.len()];
        for span in &run.spans {
            let share = span.seconds / span.nodes.len() as f64;
            for &node in &span.nodes {
                *seconds[node.0].get_or_insert(0.0) += share;
                if let Some(kernel) = capture[node].kernel {
                    kernel_seconds[kernel.0] += share;
                }
            }
        }
        let time = |node: &NodeIndex| seconds[node.0].unwrap_or(0.0);
        let mut slowest: Vec<_> = (0..count)
            .filter(|&at| seconds[at].is_some())
            .map(NodeIndex)
            .collect();
        slowest.sort_by(|a, b| time(b).total_cmp(&time(a)));
        let (critical_path, previous) = longest_chain(capture, &seconds);
        let mut is_critical = vec![false; count];
        critical_path
            .iter()
            .for_each(|node| is_critical[node.0] = true);
        Some(Self {
            critical_seconds: critical_path.iter().map(time).sum(),
            busy: run.spans.iter().map(|span| span.seconds).sum(),
            end: run.spans.iter().map(|span| span.end()).fold(0.0, f64::max),
            tracks: tracks(run),
            dispatch_seconds: dispatch_seconds(capture, run, time),
            seconds,
            kernel_seconds,
            slowest,
            critical_path,
            is_critical,
            previous,
        })
    }

    /// The time of the slowest node.
    pub fn most(&self) -> f64 {
        self.slowest
            .first()
            .and_then(|node| self.seconds[node.0])
            .unwrap_or(0.0)
    }
}

fn longest_chain(
    capture: &Capture,
    seconds: &[Option<f64>],
) -> (Vec<NodeIndex>, Vec<Option<NodeIndex>>) {
    let edges = capture
        .live_edges
        .iter()
        .map(|edge| (edge.from.0, edge.to.0));
    let successors = Lists::new(seconds.len(), edges);
    let mut length = vec![0.0; seconds.len()];
    let mut previous = vec![None; seconds.len()];
    let mut done = vec![false; seconds.len()];
    let mut last = None;
    for node in successors.topological_order() {
        length[node] += seconds[node].unwrap_or(0.0);
        done[node] = true;
        for &next in successors[node].iter().filter(|&&next| !done[next]) {
            if previous[next].is_none() || length[node] > length[next] {
                (length[next], previous[next]) = (length[node], Some(NodeIndex(node)));
            }
        }
        if seconds[node].is_some()
            && last.is_none_or(|NodeIndex(last)| length[node] >= length[last])
        {
            last = Some(NodeIndex(node));
        }
    }
    let mut path: Vec<_> = std::iter::successors(last, |node| previous[node.0]).collect();
    path.reverse();
    (path, previous)
}

fn tracks(run: &Run) -> Vec<Track> {
    let mut tracks: Vec<Track> = Vec::new();
    for (lane, rows) in run.rows().into_iter().enumerate() {
        tracks.extend(rows.into_iter().map(|spans| Track { lane, spans }));
    }
    tracks
}
