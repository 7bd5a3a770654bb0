//! What a run's spans say: the times of nodes and dispatches, and the critical path.
//!
//! Nodes that ran as one dispatch have one time between them. Nothing here shares it out.

use foldhash::HashMap;
use kernelgraph_wgpu::capture::{Capture, NodeIndex, Run};

use crate::lists::Lists;
use crate::units;

/// A row of the timeline.
pub struct Track {
    pub lane: usize,
    /// Places in the run's spans. They do not overlap, and go from first to last.
    pub spans: Vec<usize>,
}

/// A time that may be the sum of several, such as those of a loop's turns.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub seconds: f64,
    pub spans: usize,
}

/// A node, or several that were timed together.
pub struct Timed {
    pub nodes: Vec<NodeIndex>,
    pub label: String,
    pub total: Total,
}

pub struct Timing {
    /// The slowest first.
    pub timed: Vec<Timed>,
    /// The place in `timed` of each node. One that was inlined into several dispatches has none.
    pub of_node: Vec<Option<usize>>,
    /// None for a kernel that did not run, or that shares a dispatch with another.
    pub kernel_seconds: Vec<Option<f64>>,
    pub dispatches: Vec<Option<Total>>,
    /// The chain of dependent work whose times add up to the most, as places in `timed`.
    pub critical_path: Vec<usize>,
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

impl Total {
    fn add(&mut self, seconds: f64) {
        self.seconds += seconds;
        self.spans += 1;
    }
}

impl std::fmt::Display for Total {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.spans {
            0 | 1 => f.write_str(&units::time(self.seconds)),
            spans => write!(
                f,
                "{}, sum of {}",
                units::time(self.seconds),
                units::count(spans)
            ),
        }
    }
}

impl Timed {
    /// Its time, as said of one of its nodes.
    pub fn describe(&self) -> String {
        match self.nodes.len() {
            1 => self.total.to_string(),
            nodes => format!("{} for {} nodes", self.total, units::count(nodes)),
        }
    }
}

impl Timing {
    pub fn new(capture: &Capture) -> Option<Self> {
        let run = capture.run.as_ref().filter(|run| !run.spans.is_empty())?;
        let mut spans = HashMap::<&[NodeIndex], Vec<f64>>::default();
        for span in run.spans.iter().filter(|span| !span.nodes.is_empty()) {
            spans.entry(&span.nodes).or_default().push(span.seconds);
        }
        let mut timed = Vec::from_iter(spans.iter().map(|(&nodes, times)| Timed {
            nodes: nodes.to_vec(),
            label: capture.label(nodes),
            total: Total {
                seconds: times.iter().sum(),
                spans: times.len(),
            },
        }));
        timed.sort_by(|a, b| {
            b.total
                .seconds
                .total_cmp(&a.total.seconds)
                .then(a.nodes.cmp(&b.nodes))
        });
        let of_node = owners(capture.nodes.len(), &timed);
        let (chain, previous) = longest_chain(capture, &timed, &of_node);
        let mut critical_path = Vec::from_iter(chain.iter().filter_map(|node| of_node[node.0]));
        critical_path.dedup();
        let mut is_critical = vec![false; capture.nodes.len()];
        let members = critical_path.iter().flat_map(|&at| &timed[at].nodes);
        members
            .chain(&chain)
            .for_each(|node| is_critical[node.0] = true);
        Some(Self {
            critical_seconds: critical_path
                .iter()
                .map(|&at| timed[at].total.seconds)
                .sum(),
            busy: run.spans.iter().map(|span| span.seconds).sum(),
            end: run.spans.iter().map(|span| span.end()).fold(0.0, f64::max),
            tracks: tracks(run),
            dispatches: dispatch_totals(capture, &spans),
            kernel_seconds: kernel_seconds(capture, &timed),
            timed,
            of_node,
            critical_path,
            is_critical,
            previous,
        })
    }

    /// The time of the slowest node or dispatch.
    pub fn most(&self) -> f64 {
        self.timed.first().map_or(0.0, |it| it.total.seconds)
    }
}

/// A node that is in several belongs to the slowest that ends with it.
fn owners(nodes: usize, timed: &[Timed]) -> Vec<Option<usize>> {
    let pairs = timed
        .iter()
        .enumerate()
        .flat_map(|(at, it)| it.nodes.iter().map(move |node| (node.0, at)));
    let all = Lists::new(nodes, pairs);
    let owner = |node: usize| match all[node] {
        [only] => Some(only),
        ref several => several
            .iter()
            .copied()
            .find(|&at| timed[at].nodes.last() == Some(&NodeIndex(node))),
    };
    (0..nodes).map(owner).collect()
}

/// Where several dispatches run the same nodes, as a primitive's do, the spans go through them in turn.
fn dispatch_totals(
    capture: &Capture,
    spans: &HashMap<&[NodeIndex], Vec<f64>>,
) -> Vec<Option<Total>> {
    let mut alike = HashMap::<&[NodeIndex], Vec<usize>>::default();
    for (at, dispatch) in capture.dispatches.iter().enumerate() {
        alike.entry(&dispatch.nodes).or_default().push(at);
    }
    let mut totals = vec![None::<Total>; capture.dispatches.len()];
    for (nodes, dispatches) in alike {
        let times = spans
            .get(nodes)
            .filter(|it| it.len().is_multiple_of(dispatches.len()));
        for (&at, &seconds) in dispatches.iter().cycle().zip(times.into_iter().flatten()) {
            totals[at].get_or_insert_default().add(seconds);
        }
    }
    totals
}

fn kernel_seconds(capture: &Capture, timed: &[Timed]) -> Vec<Option<f64>> {
    let (mut seconds, mut shared) = (vec![None; capture.kernels.len()], Vec::new());
    for Timed { nodes, total, .. } in timed {
        let mut kernels = nodes.iter().map(|&node| capture[node].kernel);
        match capture[nodes[0]].kernel {
            Some(first) if kernels.clone().all(|it| it == Some(first)) => {
                *seconds[first.0].get_or_insert(0.0) += total.seconds
            }
            _ => shared.extend(kernels.by_ref().flatten()),
        }
    }
    shared.iter().for_each(|kernel| seconds[kernel.0] = None);
    seconds
}

/// A chain pays for a dispatch once, where it enters it.
fn longest_chain(
    capture: &Capture,
    timed: &[Timed],
    of_node: &[Option<usize>],
) -> (Vec<NodeIndex>, Vec<Option<NodeIndex>>) {
    let count = of_node.len();
    let successors = Lists::new(
        count,
        capture
            .live_edges
            .iter()
            .map(|edge| (edge.from.0, edge.to.0)),
    );
    let cost = |node: usize, paid: Option<usize>| {
        of_node[node]
            .filter(|&at| Some(at) != paid)
            .map_or(0.0, |at| timed[at].total.seconds)
    };
    let mut length = Vec::from_iter((0..count).map(|node| cost(node, None)));
    let (mut paid, mut previous) = (of_node.to_vec(), vec![None; count]);
    let (mut done, mut last) = (vec![false; count], None);
    for node in successors.topological_order() {
        done[node] = true;
        for &next in successors[node].iter().filter(|&&next| !done[next]) {
            let through = length[node] + cost(next, paid[node]);
            if previous[next].is_none() || through > length[next] {
                (length[next], previous[next]) = (through, Some(NodeIndex(node)));
                paid[next] = of_node[next].or(paid[node]);
            }
        }
        if of_node[node].is_some()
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
