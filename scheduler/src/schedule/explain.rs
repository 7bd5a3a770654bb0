//! Keeps what was rewritten, and why the rest was not, until someone asks for the report.

use std::sync::Arc;

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::{IndexMap, IndexSet};
use kernelgraph_ir::{Span, analysis::IndexSource};

use super::{
    BakedKernel, GeneratedKernel, Pipeline, Refusal, Rewrite, Rewrites,
    optimize::Cause,
    restructure::unknown_index,
    work::{Call, Nodes, Waves, Work, walk},
};
use crate::{
    Graph,
    graph::{
        Argument, GraphData, KernelKey, NodeKey, NodeKind, ParameterKey, ResourceKey, Workgroups,
    },
    shader::KernelCode,
};

/// What the optimiser did to make one dispatch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rewriting {
    /// The nodes of each lane, in order.
    pub lanes: Vec<Vec<NodeKey>>,
    pub in_registers: Vec<ResourceKey>,
    pub changes: Vec<String>,
    /// Whether a thread runs several invocations.
    pub is_coarsened: bool,
}

impl Rewriting {
    /// What has been done to a launch so far.
    pub fn of(call: &Call) -> Self {
        let as_written = || Self {
            lanes: vec![call.nodes.to_vec()],
            ..Self::default()
        };
        call.rewriting
            .as_deref()
            .cloned()
            .unwrap_or_else(as_written)
    }

    /// The same for some work that now runs as one lane.
    pub fn of_sequence<'a>(sequence: impl IntoIterator<Item = &'a Work>) -> Self {
        let (mut all, mut lane) = (Self::default(), Vec::new());
        for work in sequence {
            let Work::Launch(call) = work else {
                lane.extend(work.nodes());
                continue;
            };
            let own = Self::of(call);
            lane.extend(own.lanes.concat());
            all.in_registers.extend(own.in_registers);
            all.changes.extend(own.changes);
        }
        all.changes = Vec::from_iter(IndexSet::<_, RandomState>::from_iter(all.changes));
        all.lanes.push(lane);
        all
    }

    /// Each node once. The turns of a block hold the same nodes.
    pub fn nodes(&self) -> Nodes {
        let nodes = self.lanes.iter().flatten().copied();
        IndexSet::<_, RandomState>::from_iter(nodes)
            .into_iter()
            .collect()
    }
}

#[derive(Debug)]
pub(super) struct Obstruction {
    pub node: NodeKey,
    pub other: Option<NodeKey>,
    pub cause: Cause,
    pub place: Option<(NodeKey, Span)>,
}

/// Why launches were not fused.
#[derive(Debug, Default)]
pub(super) struct Obstructions {
    pub all: Vec<Obstruction>,
    /// The resources, by the numbers that causes know them by.
    pub resources: Vec<ResourceKey>,
}

/// [`Rewrites`] before any name is looked up, which most programs never ask for.
#[derive(Debug)]
pub(super) struct Explanation {
    graph: Graph,
    generated: Vec<(Arc<KernelCode>, Arc<Rewriting>)>,
    obstructions: Obstructions,
}

/// What was found of the indices into a resource, for all launches that are alike.
type Indices = HashMap<(KernelKey, Workgroups, Vec<Option<Argument>>), Option<(Span, IndexSource)>>;

impl Explanation {
    pub fn new(graph: &Graph, waves: &Waves, obstructions: Obstructions) -> Self {
        let mut generated = Vec::new();
        walk(waves, &mut |work| {
            if let Work::Launch(call) = work {
                generated.extend(call.rewriting.clone().map(|it| (call.kernel.clone(), it)));
            }
        });
        Self {
            graph: graph.snapshot(),
            generated,
            obstructions,
        }
    }

    /// Whether any launch was restructured.
    pub fn has_changes(&self) -> bool {
        self.generated.iter().any(|it| !it.1.changes.is_empty())
    }

    pub fn parameter_name(&self, key: ParameterKey) -> String {
        self.graph.data().parameters[key].name.clone()
    }

    /// `gone` are the copies that were renamed away.
    pub fn rewrites(&self, pipelines: &[Pipeline], gone: &[NodeKey]) -> Rewrites {
        let graph = self.graph.data();
        // A kernel may have a second pipeline whose samplers do not filter, with the same name and source.
        let generated = pipelines.iter().filter(|it| it.kernel.origin.is_none());
        let kernels: IndexMap<&str, _> = generated.map(|it| (&*it.kernel.name, &it.code)).collect();
        let names = |lane: &Vec<NodeKey>| lane.iter().map(|&node| graph.node_name(node)).collect();
        let dispatches = self.generated.iter().map(|(kernel, rewriting)| {
            let in_registers = rewriting.in_registers.iter();
            Rewrite {
                kernel: kernels
                    .get_index_of(&*kernel.name)
                    .expect("a generated kernel has a pipeline"),
                lanes: rewriting.lanes.iter().map(names).collect(),
                in_registers: in_registers
                    .filter_map(|&it| Some(graph.resources.get(it)?.name.clone()))
                    .collect(),
                spread: rewriting.is_coarsened,
                changes: rewriting.changes.clone(),
            }
        });
        let dispatches = dispatches.collect();
        let kernels = kernels.iter().map(|(&name, code)| GeneratedKernel {
            name: name.to_owned(),
            source: code.source.clone(),
        });
        let baked = pipelines.iter().filter(|it| !it.kernel.baked.is_empty());
        let baked = baked.map(|Pipeline { kernel, code, .. }| BakedKernel {
            name: kernel.name.clone(),
            bindings: kernel
                .baked
                .iter()
                .map(|&it| kernel.bindings[it].name.clone())
                .collect(),
            source: code.source.clone(),
        });
        Rewrites {
            kernels: kernels.collect(),
            dispatches,
            baked: baked.collect(),
            refusals: self.refusals(gone),
            ..Rewrites::default()
        }
    }

    /// The obstructions for the launches that later passes did not join after all.
    fn refusals(&self, gone: &[NodeKey]) -> Vec<Refusal> {
        let mut dispatches: HashMap<NodeKey, HashSet<usize>> = HashMap::default();
        for (at, (_, rewriting)) in self
            .generated
            .iter()
            .enumerate()
            .filter(|it| !it.1.1.changes.is_empty())
        {
            for &node in rewriting.lanes.iter().flatten() {
                dispatches.entry(node).or_default().insert(at);
            }
        }
        let gone = HashSet::from_iter(gone);
        let is_apart = |obstruction: &&Obstruction| {
            let both = dispatches
                .get(&obstruction.node)
                .zip(obstruction.other.and_then(|it| dispatches.get(&it)));
            let is_gone = obstruction.other.is_some_and(|it| gone.contains(&it));
            both.is_none_or(|(a, b)| a.is_disjoint(b)) && !is_gone
        };
        let mut indices = Indices::default();
        let obstructions = self.obstructions.all.iter().filter(is_apart);
        obstructions
            .map(|obstruction| self.refusal(obstruction, &mut indices))
            .collect()
    }

    fn refusal(&self, obstruction: &Obstruction, indices: &mut Indices) -> Refusal {
        let graph = self.graph.data();
        let name = |resource: usize| {
            graph.resources[self.obstructions.resources[resource]]
                .name
                .as_str()
        };
        let (mut reason, mut place) = (obstruction.cause.describe(name), obstruction.place);
        if let Cause::Shared(resource) = obstruction.cause {
            let key = self.obstructions.resources[resource];
            let mut nodes = [obstruction.node].into_iter().chain(obstruction.other);
            if let Some((node, (span, source))) =
                nodes.find_map(|it| Some((it, index(graph, it, key, indices)?)))
            {
                let cause = match source {
                    IndexSource::Data => "depends on data, so any element may be meant",
                    IndexSource::Parameter => "depends on a parameter, so it was not followed",
                    IndexSource::Other => "was not understood",
                };
                (reason, place) = (
                    format!("an index into `{}` {cause}", name(resource)),
                    Some((node, span)),
                );
            }
        }
        let place = place.and_then(|(node, span)| {
            let NodeKind::Launch(launch) = &graph.nodes[node].kind else {
                return None;
            };
            let at = graph.kernels[launch.kernel].shader.locate(span)?;
            Some((at.file, at.line))
        });
        let (module, line) = place.unzip();
        Refusal {
            node: graph.node_name(obstruction.node),
            other: obstruction.other.map(|other| graph.node_name(other)),
            reason,
            module,
            line,
        }
    }
}

/// A node's first index into a resource that was not understood.
fn index(
    graph: &GraphData,
    node: NodeKey,
    resource: ResourceKey,
    known: &mut Indices,
) -> Option<(Span, IndexSource)> {
    let NodeKind::Launch(launch) = &graph.nodes[node].kind else {
        return None;
    };
    // Launches are alike if they have the same values, and bind this resource in the same place and size.
    let arguments = launch.arguments.iter().map(|argument| match *argument {
        Argument::Slice(slice, _) if slice.resource != resource => None,
        Argument::Slice(mut slice, coverage) => {
            slice.resource = ResourceKey::default();
            Some(Argument::Slice(slice, coverage))
        }
        _ => Some(argument.clone()),
    });
    let key = (launch.kernel, launch.workgroups, arguments.collect());
    *known
        .entry(key)
        .or_insert_with(|| unknown_index(graph, launch, resource))
}
