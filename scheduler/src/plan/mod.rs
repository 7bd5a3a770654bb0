//! Planning, which needs no device: `prune`, then `edges` among the live nodes, then `waves`.

mod byte_sets;
mod coalesce;
mod dot;
mod edges;
mod listing;
mod liveness;
mod order;
mod phases;
mod program;
mod prune;
mod sets;
#[cfg(test)]
mod tests;
mod warnings;
mod waves;

use std::fmt;

pub use coalesce::Renaming;
pub use edges::EdgeKind;
pub use phases::MissingPhase;
use program::{Index, Program};
use prune::PruneDecision;
pub(crate) use sets::{Set, Sets};

use crate::{
    Graph, Node, Outputs, Resource, Result,
    graph::{GraphData, NodeKey, NodeKind, PhaseId, ResourceKey},
};

/// What a graph must run for some outputs, and in what order. It is a snapshot of the graph.
pub struct Plan {
    graph: Graph,
    outputs: Vec<ResourceKey>,
    program: Program,
    verdicts: Vec<PruneDecision>,
    dependencies: edges::Dependencies,
    waves: Vec<u32>,
}

/// One node that must run before another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The earlier node.
    pub from: Node,
    /// The later node.
    pub to: Node,
    /// Why they are ordered.
    pub kind: EdgeKind,
    /// The resource that they both use. An explicit edge has none.
    pub resource: Option<Resource>,
}

/// Why a node runs, or why it is pruned. A live node's reasons lead, node by node, to an output or a `keep`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Live: it writes this output.
    Output(Resource),
    /// Live: this live node reads what it writes to this resource, in the same run or a later one.
    Feeds(Node, Resource),
    /// Live: it, or a block around it, is marked `keep`.
    Keep,
    /// Live: this live node names it in an explicit edge.
    Precedes(Node),
    /// Live: it is a block or an instance that holds this live node.
    Holds(Node),
    /// Pruned: nothing reads what it writes, and that is no output.
    Unread,
    /// Pruned: this node overwrites what it writes to this resource.
    Overwritten(Node, Resource),
    /// Pruned: what it writes to this resource leads only to nodes, such as this one, that do not need it.
    FeedsPruned(Node, Resource),
    /// It is in another phase.
    OtherPhase,
}

impl Graph {
    /// Plans the nodes that have no phase, for some outputs.
    pub fn plan(&self, outputs: impl Outputs) -> Result<Plan> {
        Plan::new(self, None, &outputs)
    }

    /// Plans the nodes of one phase, for some outputs.
    pub fn plan_phase(&self, phase: &str, outputs: impl Outputs) -> Result<Plan> {
        Plan::new(self, Some(phase), &outputs)
    }
}

/// Checks the edges among all of a phase's nodes, live or not.
fn check_acyclic(graph: &GraphData, phase: PhaseId) -> Result<()> {
    let program = Program::new(graph, phase);
    waves::assign(graph, &program, &edges::infer(graph, &program, |_| true)).map(drop)
}

impl Plan {
    #[doc(hidden)]
    #[tracing::instrument(name = "plan", level = "debug", skip_all)]
    pub fn new(graph: &Graph, phase: Option<&str>, outputs: &dyn Outputs) -> Result<Self> {
        let (data, mut asked) = (graph.data(), Vec::new());
        outputs.append_to(&mut asked);
        let outputs = asked
            .into_iter()
            .map(|output| Ok(data.slice(output.into())?.resource));
        let outputs = outputs
            .collect::<Result<indexmap::IndexSet<_>>>()
            .map_err(|error| error.context("outputs"))?;
        let outputs: Vec<_> = outputs.into_iter().collect();
        let program = Program::new(data, data.phase(phase)?);
        let verdicts = prune::prune(data, &program, &outputs);
        let dependencies = edges::infer(data, &program, |index| verdicts[index as usize].is_live());
        let waves = waves::assign(data, &program, &dependencies)?;
        Ok(Self {
            graph: graph.snapshot(),
            outputs,
            program,
            verdicts,
            dependencies,
            waves,
        })
    }

    /// The graph as it was when it was planned.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The outputs that were asked for.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Resource> {
        self.outputs
            .iter()
            .map(|&key| self.graph.data().resource(key))
    }

    /// The nodes that run, in program order.
    pub fn live(&self) -> impl Iterator<Item = Node> {
        self.program
            .all()
            .filter(|&index| self.is_live_at(index))
            .map(|index| self.node(index))
    }

    /// The nodes of this phase that do not run, in program order. An instance is among them if none of its nodes runs.
    pub fn pruned(&self) -> impl Iterator<Item = Node> {
        self.program
            .all()
            .filter(|&index| !self.is_live_at(index) && self.live_member(index).is_none())
            .map(|index| self.node(index))
    }

    /// The edges among live nodes: one for each pair of nodes and resource that orders them.
    ///
    /// An edge joins two nodes of the same block. Towards the nodes around it, a block stands for its body.
    /// Where a node follows over a hundred others, edges that the rest imply may be left out.
    pub fn edges(&self) -> Vec<Edge> {
        self.list_edges(&self.dependencies)
    }

    /// The edges among all this phase's nodes, as if none were pruned.
    #[doc(hidden)]
    pub fn unpruned_edges(&self) -> Vec<Edge> {
        self.list_edges(&edges::infer(self.graph.data(), &self.program, |_| true))
    }

    /// The live nodes outside blocks, in groups that can run at once, each as early as possible.
    pub fn waves(&self) -> Vec<Vec<Node>> {
        let handles = |wave: Vec<NodeKey>| {
            wave.into_iter()
                .map(|key| self.graph.data().node(key))
                .collect()
        };
        self.waves_in(None).into_iter().map(handles).collect()
    }

    /// The waves of a block's body, or of the top level.
    #[doc(hidden)]
    pub fn waves_in(&self, block: Option<NodeKey>) -> Vec<Vec<NodeKey>> {
        let mut waves: Vec<Vec<NodeKey>> = Vec::new();
        let children = self
            .program
            .children(block.map(|key| self.program.indices[key]));
        for index in children.filter(|&index| self.is_live_at(index)) {
            let wave = self.waves[index as usize] as usize;
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(self.program.entry(index).key);
        }
        waves
    }

    /// Why a node runs, or why it is pruned.
    pub fn reason(&self, node: Node) -> Result<Reason> {
        let data = self.graph.data();
        let Some(&index) = self.program.indices.get(data.node_key(node)?) else {
            return Ok(Reason::OtherPhase);
        };
        Ok(match self.verdicts[index as usize] {
            PruneDecision::Output(key) => Reason::Output(data.resource(key)),
            PruneDecision::Feeds(reader, key) => {
                Reason::Feeds(self.node(reader), data.resource(key))
            }
            PruneDecision::Keep => Reason::Keep,
            PruneDecision::Precedes(later) => Reason::Precedes(self.node(later)),
            PruneDecision::Holds(inner) => Reason::Holds(self.node(inner)),
            PruneDecision::Unread => self
                .live_member(index)
                .map_or(Reason::Unread, Reason::Holds),
            PruneDecision::Overwritten(writer, key) => {
                Reason::Overwritten(self.node(writer), data.resource(key))
            }
            PruneDecision::FeedsPruned(reader, key) => {
                Reason::FeedsPruned(self.node(reader), data.resource(key))
            }
        })
    }

    /// The [reason](Self::reason) for a node, in words.
    pub fn explain(&self, node: Node) -> Result<String> {
        let data = self.graph.data();
        let (name, resource) = (
            |node: Node| data.node_name(node.key),
            |resource: Resource| &data.resources[resource.key].name,
        );
        Ok(match self.reason(node)? {
            Reason::Output(output) => format!("writes the output `{}`", resource(output)),
            Reason::Feeds(reader, through) => {
                format!("writes `{}` for `{}`", resource(through), name(reader))
            }
            Reason::Keep => "is marked keep".to_owned(),
            Reason::Precedes(later) => format!("`{}` is to run after it", name(later)),
            Reason::Holds(inner) => format!("holds `{}`", name(inner)),
            Reason::Unread => "writes nothing that an output needs".to_owned(),
            Reason::Overwritten(writer, what) => format!(
                "`{}` overwrites `{}` before it is read",
                name(writer),
                resource(what)
            ),
            Reason::FeedsPruned(reader, what) => format!(
                "writes `{}` for `{}`, which no output needs",
                resource(what),
                name(reader)
            ),
            Reason::OtherPhase => "is in another phase".to_owned(),
        })
    }

    /// The plan as Graphviz source. Pruned nodes are grey.
    pub fn to_dot(&self) -> String {
        dot::Dot(self).to_string()
    }

    /// The outputs' keys.
    #[doc(hidden)]
    pub fn output_keys(&self) -> &[ResourceKey] {
        &self.outputs
    }

    /// A pruned node that writes `resource`, if there is one.
    #[doc(hidden)]
    pub fn pruned_writer(&self, resource: ResourceKey) -> Option<NodeKey> {
        let writes = |index| {
            self.program
                .uses(index)
                .iter()
                .any(|used| used.slice.resource == resource && used.access.writes())
        };
        self.program
            .all()
            .find(|&index| !self.is_live_at(index) && writes(index))
            .map(|index| self.program.entry(index).key)
    }

    /// Whether a node is live.
    #[doc(hidden)]
    pub fn runs(&self, node: NodeKey) -> bool {
        self.program
            .indices
            .get(node)
            .is_some_and(|&index| self.is_live_at(index))
    }

    /// The sets of nodes that a live node follows. Unlike its [edges](Self::edges), they are always few.
    pub(crate) fn predecessors(&self, node: NodeKey) -> impl Iterator<Item = (Set, EdgeKind)> {
        let edges = self.dependencies.earlier.of(self.program.indices[node]);
        edges.iter().map(|&(set, hazard)| (set, hazard.kind))
    }

    /// What those sets hold.
    pub(crate) fn sets(&self) -> &Sets {
        &self.dependencies.sets
    }

    /// The node that a member of a set stands for.
    pub(crate) fn key(&self, index: Index) -> NodeKey {
        self.program.entry(index).key
    }

    /// A live node of the instance that `index` stands for. That node itself does no work.
    fn live_member(&self, index: Index) -> Option<Node> {
        let data = self.graph.data();
        let mut members = data.with_members(self.program.entry(index).key);
        members
            .find(|&member| self.runs(member))
            .map(|member| data.node(member))
    }

    fn is_live_at(&self, index: Index) -> bool {
        self.verdicts[index as usize].is_live()
    }

    fn node(&self, index: Index) -> Node {
        self.graph.data().node(self.program.entry(index).key)
    }

    fn kind(&self, index: Index) -> &NodeKind {
        &self.graph.data().nodes[self.program.entry(index).key].kind
    }

    fn list_edges(&self, dependencies: &edges::Dependencies) -> Vec<Edge> {
        let mut edges = Vec::new();
        listing::list(&self.program, dependencies, |from, to, hazard| {
            edges.push(Edge {
                from: self.node(from),
                to: self.node(to),
                kind: hazard.kind,
                resource: hazard.resource.map(|key| self.graph.data().resource(key)),
            });
        });
        edges
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |wave: &Vec<NodeKey>| {
            wave.iter()
                .map(|&key| self.graph.data().node_name(key))
                .collect::<Vec<_>>()
        };
        let waves: Vec<_> = self.waves_in(None).iter().map(names).collect();
        f.debug_struct("Plan")
            .field("waves", &waves)
            .field("pruned", &self.pruned().count())
            .finish_non_exhaustive()
    }
}
