//! From a plan to a capture, with no device.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use slotmap::{Key, SecondaryMap};

use super::describe::{self, Describer};
use super::{
    Capture, Device, Edge, EdgeKind, Kernel, KernelIndex, Node, NodeIndex, Reason, ResourceIndex,
    Shader, ShaderIndex,
};
use crate::device_facts::DeviceFacts;
use crate::graph::{GraphData, KernelKey, NodeDef, NodeKey, NodeKind, ResourceKey};
use crate::{Graph, KernelInfo, Location, Plan, Resource, Result};

/// Where each thing of a graph is in its captures.
pub struct Places {
    pub(super) nodes: SecondaryMap<NodeKey, NodeIndex>,
    pub(super) resources: SecondaryMap<ResourceKey, ResourceIndex>,
    pub(super) kernels: SecondaryMap<KernelKey, KernelIndex>,
}

impl Places {
    /// Numbers a graph's nodes, resources and kernels.
    pub fn new(graph: &GraphData) -> Self {
        fn number<K: Key, I>(
            keys: impl Iterator<Item = K>,
            index: fn(usize) -> I,
        ) -> SecondaryMap<K, I> {
            keys.enumerate().map(|(at, key)| (key, index(at))).collect()
        }
        // An instance's marker does nothing, and is worth showing only where an explicit edge starts at it.
        let followed: HashSet<NodeKey> = graph
            .nodes
            .values()
            .flat_map(|node| &node.after)
            .chain(graph.groups.iter().flat_map(|group| &group.members))
            .copied()
            .collect();
        let is_shown = |&(key, node): &(NodeKey, &NodeDef)| {
            !matches!(node.kind, NodeKind::Marker) || followed.contains(&key)
        };
        Self {
            nodes: number(
                graph.program_order().filter(is_shown).map(|(key, _)| key),
                NodeIndex,
            ),
            resources: number(graph.resources.keys(), ResourceIndex),
            kernels: number(shown_kernels(graph), KernelIndex),
        }
    }

    /// The places of those nodes that have one.
    pub fn nodes(&self, nodes: impl IntoIterator<Item = crate::Node>) -> Vec<NodeIndex> {
        nodes
            .into_iter()
            .filter_map(|node| self.nodes.get(node.key).copied())
            .collect()
    }
}

/// Leaves out an entry point that is used only under other names, or with overrides.
fn shown_kernels(graph: &GraphData) -> impl Iterator<Item = KernelKey> {
    let launch = |node: &NodeDef| {
        if let NodeKind::Launch(launch) = &node.kind {
            Some(launch.kernel)
        } else {
            None
        }
    };
    let launched: HashSet<KernelKey> = graph.nodes.values().filter_map(launch).collect();
    let mut variants: HashMap<_, Vec<KernelKey>> = HashMap::default();
    for (key, kernel) in &graph.kernels {
        variants
            .entry((std::sync::Arc::as_ptr(&kernel.shader), kernel.entry_index))
            .or_default()
            .push(key);
    }
    let replaced: HashSet<KernelKey> = variants
        .values()
        .filter(|keys| keys.len() > 1)
        .map(|keys| keys[0])
        .collect();
    graph
        .kernels
        .keys()
        .filter(move |key| launched.contains(key) || !replaced.contains(key))
}

impl Device {
    /// Asks a device about each kernel that a capture of this graph has.
    #[doc(hidden)]
    pub fn new(
        name: String,
        graph: &Graph,
        ask: impl Fn(crate::Kernel) -> Result<KernelInfo>,
    ) -> Result<Self> {
        let kernels = shown_kernels(graph.data()).map(|key| {
            ask(crate::Kernel {
                graph: graph.data().id,
                key,
            })
        });
        Ok(Self {
            name,
            kernels: kernels.collect::<Result<_>>()?,
        })
    }

    /// How each kernel fits the limits that every WebGPU device has. It needs no device.
    #[doc(hidden)]
    pub fn with_default_limits(graph: &Graph) -> Self {
        let (graph, facts) = (graph.data(), DeviceFacts::default());
        let info = |key| KernelInfo::new(&graph.kernels[key], &facts, Default::default());
        Self {
            name: "WebGPU's default limits".to_owned(),
            kernels: shown_kernels(graph).map(info).collect(),
        }
    }
}

impl Capture {
    /// Captures a plan: the whole graph, and why each node runs or is pruned. It needs no device.
    pub fn new(plan: &Plan) -> Self {
        let graph = plan.graph().data();
        let places = Places::new(graph);
        let outputs: HashSet<ResourceKey> = plan.output_keys().iter().copied().collect();
        let followers: HashSet<ResourceKey> = graph.followers().collect();
        let mut capture = Self {
            phase: Self::phase_of(plan),
            resources: graph
                .resources
                .iter()
                .map(|(key, def)| {
                    describe::resource(def, outputs.contains(&key), followers.contains(&key))
                })
                .collect(),
            parameters: super::parameters::describe(graph),
            nodes: nodes(plan, &places),
            warnings: plan.warnings(),
            ..Self::default()
        };
        capture.add_kernels(graph, &places);
        capture.live_edges = capture.flatten(&plan.edges(), &places, Node::is_live);
        let edges_of =
            |phase: Option<&str>| match Plan::new(plan.graph(), phase, &Vec::<Resource>::new()) {
                Ok(other) => other.unpruned_edges(),
                Err(_) => Vec::new(),
            };
        let phases = [None]
            .into_iter()
            .chain(graph.phases.iter().map(|phase| Some(phase.as_str())));
        let edges = phases.flat_map(|phase| {
            if phase == capture.phase.as_deref() {
                plan.unpruned_edges()
            } else {
                edges_of(phase)
            }
        });
        capture.edges = capture.flatten(&edges.collect::<Vec<_>>(), &places, |_| true);
        capture
    }

    /// The name of the phase that a plan is of.
    #[doc(hidden)]
    pub fn phase_of(plan: &Plan) -> Option<String> {
        let (graph, node) = (
            plan.graph().data(),
            plan.live().chain(plan.pruned()).next()?,
        );
        Some(graph.phases[usize::from(graph.nodes[node.key].phase?)].to_string())
    }

    fn add_kernels(&mut self, graph: &GraphData, places: &Places) {
        let (mut known, mut warned) = (HashMap::default(), HashSet::default());
        for kernel in places.kernels.keys().map(|key| &graph.kernels[key]) {
            if warned.insert(std::sync::Arc::as_ptr(&kernel.shader)) {
                self.warnings
                    .extend(kernel.shader.warnings().iter().cloned());
            }
            let files = kernel.shader.source.files();
            for file in files {
                known
                    .entry(std::sync::Arc::as_ptr(file))
                    .or_insert_with(|| {
                        let start = Location::from(file.start().clone());
                        let is_inline = (start.line, start.column) != (1, 1);
                        self.shaders.push(Shader {
                            name: if is_inline {
                                kernel.shader.name.clone()
                            } else {
                                start.file.clone()
                            },
                            source: file.text().to_owned(),
                            start: is_inline.then_some(start),
                        });
                        ShaderIndex(self.shaders.len() - 1)
                    });
            }
            let heading = format!("fn {}", kernel.entry_point());
            let own = files
                .iter()
                .find(|file| files.len() == 1 || file.text().contains(&heading));
            let shader = known[&std::sync::Arc::as_ptr(own.unwrap_or(&files[0]))];
            self.kernels.push(Kernel {
                name: kernel.name.clone(),
                shader,
                entry_point: kernel.entry_point().to_owned(),
            });
        }
    }

    /// A plan's edges stop at blocks. Here each block leads into its body, and what follows it starts from there.
    fn flatten(
        &self,
        edges: &[crate::Edge],
        places: &Places,
        is_included: fn(&Node) -> bool,
    ) -> Vec<Edge> {
        let included = self
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| is_included(node))
            .map(|(at, node)| (NodeIndex(at), node));
        // Within each block, the last node of all, and the last to write and to read each resource.
        let mut last: HashMap<(NodeIndex, Option<(ResourceIndex, bool)>), NodeIndex> =
            HashMap::default();
        for (index, node) in included.clone() {
            for block in std::iter::successors(node.block, |&block| self[block].block) {
                last.insert((block, None), index);
                last.extend(
                    node.uses
                        .iter()
                        .map(|used| ((block, Some((used.resource, used.access.writes()))), index)),
                );
            }
        }
        let convert = |edge: &crate::Edge| {
            let (from, to) = (
                *places.nodes.get(edge.from.key)?,
                *places.nodes.get(edge.to.key)?,
            );
            let (kind, resource) = (
                EdgeKind::from(edge.kind),
                edge.resource.map(|resource| places.resources[resource.key]),
            );
            let used = resource.map(|resource| (resource, kind != EdgeKind::WriteAfterRead));
            let inner = self[from]
                .is_block
                .then(|| last.get(&(from, used)).or(last.get(&(from, None))))
                .flatten();
            Some(Edge {
                from: inner.copied().unwrap_or(from),
                to,
                kind,
                resource,
            })
        };
        let mut flat: Vec<Edge> = edges.iter().filter_map(convert).collect();
        let mut is_reached = vec![false; self.nodes.len()];
        flat.iter().for_each(|edge| is_reached[edge.to.0] = true);
        let first = included.filter(|(index, _)| !is_reached[index.0]);
        flat.extend(first.filter_map(|(to, node)| {
            Some(Edge {
                from: node.block?,
                to,
                kind: EdgeKind::Block,
                resource: None,
            })
        }));
        flat
    }
}

fn nodes(plan: &Plan, places: &Places) -> Vec<Node> {
    let graph = plan.graph().data();
    let mut waves = SecondaryMap::with_capacity(graph.nodes.len());
    for (wave, keys) in plan.waves_in(None).into_iter().enumerate() {
        waves.extend(keys.into_iter().map(|key| (key, wave as u32)));
    }
    for node in plan.live() {
        let outermost = graph.ancestors(node.key).last();
        outermost
            .into_iter()
            .for_each(|block| _ = waves.insert(node.key, waves[block]));
    }
    let describer = Describer { graph, places };
    let shown = graph
        .program_order()
        .filter(|(key, _)| places.nodes.contains_key(*key));
    let node = |(key, def): (NodeKey, &NodeDef)| Node {
        name: graph.node_name(key),
        summary: describer.summary(def),
        kernel: if let NodeKind::Launch(launch) = &def.kind {
            Some(places.kernels[launch.kernel])
        } else {
            None
        },
        uses: describer.uses(def),
        is_block: matches!(def.kind, NodeKind::Block(_)),
        carried: Vec::new(),
        block: def.parent.map(|parent| places.nodes[parent]),
        phase: def
            .phase
            .map(|phase| graph.phases[usize::from(phase)].to_string()),
        wave: waves.get(key).copied(),
        reason: reason(plan, graph.node(key), places),
    };
    let is_loop =
        |(_, def): (NodeKey, &NodeDef)| matches!(&def.kind, NodeKind::Block(it) if it.is_loop());
    let shown = Vec::from_iter(shown);
    let mut nodes = Vec::from_iter(shown.iter().copied().map(node));
    for (block, resource) in carried(&nodes, |block| is_loop(shown[block.0])) {
        nodes[block.0].carried.push(resource);
    }
    nodes
}

/// Each loop with each resource that its body writes, and reads before it has written all of it.
fn carried(
    nodes: &[Node],
    is_loop: impl Fn(NodeIndex) -> bool,
) -> BTreeSet<(NodeIndex, ResourceIndex)> {
    let [mut read, mut written, mut replaced] = [(); 3].map(|()| BTreeSet::new());
    for node in nodes {
        let blocks = std::iter::successors(node.block, |block| nodes[block.0].block);
        for block in blocks.filter(|&block| is_loop(block)) {
            let reads = node.uses.iter().filter(|used| used.access.reads());
            read.extend(
                reads
                    .map(|used| (block, used.resource))
                    .filter(|it| !replaced.contains(it)),
            );
            for used in node.uses.iter().filter(|used| used.access.writes()) {
                written.insert((block, used.resource));
                replaced.extend(used.range.is_none().then_some((block, used.resource)));
            }
        }
    }
    &read & &written
}

fn reason(plan: &Plan, node: crate::Node, places: &Places) -> Reason {
    use crate::Reason::{Feeds, Holds, Output, Precedes};
    let (needed_by, output) = match plan.reason(node) {
        Ok(Output(output)) => (None, Some(places.resources[output.key])),
        Ok(Feeds(next, _) | Precedes(next) | Holds(next)) => {
            (places.nodes.get(next.key).copied(), None)
        }
        _ => (None, None),
    };
    Reason {
        words: plan.explain(node).unwrap_or_default(),
        needed_by,
        output,
    }
}
