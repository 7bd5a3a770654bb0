//! Says what was rewritten, and why the rest was not.

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use kernelgraph_ir::Span;
use serde::{Deserialize, Serialize};

use super::refusal::Cause;
use crate::{
    Graph,
    graph::{GraphData, NodeKey, NodeKind, ResourceKey},
    schedule::Pipeline,
    shader::KernelCode,
};

/// What the optimiser did to a plan. It prints as a report, a line for each dispatch and refusal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rewrites {
    /// The kernels that it wrote.
    pub kernels: Vec<GeneratedKernel>,
    /// The dispatches of those kernels.
    pub dispatches: Vec<Rewrite>,
    /// What it left apart, and why.
    pub refusals: Vec<Refusal>,
    /// The kernels that run by themselves with constants baked in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub baked: Vec<BakedKernel>,
}

/// A kernel in whose code the constants that are bound in place stand as numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BakedKernel {
    /// The kernel's name.
    pub name: String,
    /// The bindings that the constants are from.
    pub bindings: Vec<String>,
    /// Its WGSL, as the device is given it.
    pub source: String,
}

/// A kernel that the optimiser wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GeneratedKernel {
    /// The name that messages use.
    pub name: String,
    /// Its WGSL.
    pub source: String,
}

/// One dispatch that does the work of several nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rewrite {
    /// An index into [`Rewrites::kernels`].
    pub kernel: usize,
    /// The nodes' names. Those of one lane are fused, in order, and the lanes are batched.
    pub lanes: Vec<Vec<String>>,
    /// The resources that it keeps in registers, and neither loads nor stores.
    pub in_registers: Vec<String>,
    /// Whether each thread runs four of the nodes' invocations, to keep more loads in flight.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spread: bool,
}

/// Why a node was not fused with another, or not rewritten at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The node's name.
    pub node: String,
    /// The earlier node that it was not fused with.
    pub other: Option<String>,
    /// The reason, in words.
    pub reason: String,
    /// The module with the code that shows it, if some does.
    pub module: Option<String>,
    /// That code's line, from 1.
    pub line: Option<u32>,
}

#[derive(Debug)]
pub(super) struct Generated {
    pub kernel: Arc<KernelCode>,
    pub lanes: Vec<Vec<NodeKey>>,
    pub in_registers: Vec<usize>,
    pub spread: bool,
}

#[derive(Debug)]
pub(super) struct Excuse {
    pub node: NodeKey,
    pub other: Option<NodeKey>,
    pub cause: Cause,
    pub place: Option<(NodeKey, Span)>,
}

/// [`Rewrites`] before any name is looked up, which most programs never ask for.
#[derive(Debug, Default)]
pub(in crate::schedule) struct Explanation {
    graph: Option<Graph>,
    resources: Vec<ResourceKey>,
    pub(super) generated: Vec<Generated>,
    pub(super) excuses: Vec<Excuse>,
}

impl Explanation {
    pub(super) fn new(graph: &Graph, resources: Vec<ResourceKey>) -> Self {
        Self {
            graph: Some(graph.snapshot()),
            resources,
            ..Self::default()
        }
    }

    pub fn rewrites(&self, pipelines: &[Pipeline]) -> Rewrites {
        let Some(graph) = self.graph.as_ref().map(Graph::data) else {
            return Rewrites::default();
        };
        // A kernel may have a second pipeline whose samplers do not filter, with the same name and source.
        let generated = pipelines
            .iter()
            .filter(|pipeline| pipeline.kernel.origin.is_none());
        let kernels: IndexMap<&str, _> = generated
            .map(|pipeline| (&*pipeline.kernel.name, &pipeline.code))
            .collect();
        let dispatches = self.generated.iter().map(|generated| Rewrite {
            kernel: kernels
                .get_index_of(&*generated.kernel.name)
                .expect("a generated kernel has a pipeline"),
            spread: generated.spread,
            lanes: generated
                .lanes
                .iter()
                .map(|lane| lane.iter().map(|&node| graph.node_name(node)).collect())
                .collect(),
            in_registers: generated
                .in_registers
                .iter()
                .map(|&resource| self.name(graph, resource).to_owned())
                .collect(),
        });
        let dispatches = dispatches.collect();
        let kernels = kernels.iter().map(|(&name, code)| GeneratedKernel {
            name: name.to_owned(),
            source: code.source.clone(),
        });
        let baked = pipelines
            .iter()
            .filter(|pipeline| !pipeline.kernel.baked.is_empty());
        let baked = baked.map(|Pipeline { kernel, code, .. }| BakedKernel {
            name: kernel.name.clone(),
            bindings: kernel
                .baked
                .iter()
                .map(|&binding| kernel.bindings[binding].name.clone())
                .collect(),
            source: code.source.clone(),
        });
        Rewrites {
            kernels: kernels.collect(),
            dispatches,
            baked: baked.collect(),
            refusals: self
                .excuses
                .iter()
                .map(|excuse| self.refusal(graph, excuse))
                .collect(),
        }
    }

    fn name<'g>(&self, graph: &'g GraphData, resource: usize) -> &'g str {
        &graph.resources[self.resources[resource]].name
    }

    fn refusal(&self, graph: &GraphData, excuse: &Excuse) -> Refusal {
        let place = excuse.place.and_then(|(node, span)| {
            let NodeKind::Launch(launch) = &graph.nodes[node].kind else {
                return None;
            };
            let shader = &graph.kernels[launch.kernel].shader;
            Some((shader.name.clone(), span.position(&shader.source)?.0))
        });
        let (module, line) = place.unzip();
        Refusal {
            node: graph.node_name(excuse.node),
            other: excuse.other.map(|other| graph.node_name(other)),
            reason: excuse.cause.describe(|resource| self.name(graph, resource)),
            module,
            line,
        }
    }
}

/// The items joined, with the middle of a long list left out.
fn abridged(items: &[String], separator: &str) -> String {
    match items {
        [a, b, c, middle @ .., z] if middle.len() > 4 => {
            [a, b, c, &format!("({} more)", middle.len()), z]
                .map(String::as_str)
                .join(separator)
        }
        _ => items.join(separator),
    }
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lanes: Vec<_> = self
            .lanes
            .iter()
            .map(|lane| abridged(lane, " > "))
            .collect();
        f.write_str(&abridged(&lanes, " | "))?;
        if self.spread {
            f.write_str("; four invocations to a thread")?;
        }
        if self.in_registers.is_empty() {
            Ok(())
        } else {
            write!(f, "; in registers: {}", abridged(&self.in_registers, ", "))
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.other {
            Some(other) => write!(
                f,
                "{} is not fused with {other}: {}",
                self.node, self.reason
            )?,
            None => write!(f, "{} runs as written: {}", self.node, self.reason)?,
        }
        self.module
            .as_ref()
            .zip(self.line)
            .map_or(Ok(()), |(module, line)| write!(f, " ({module}:{line})"))
    }
}

impl fmt::Display for Rewrites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for dispatch in &self.dispatches {
            let name = self
                .kernels
                .get(dispatch.kernel)
                .map_or("?", |kernel| &kernel.name);
            writeln!(f, "{name}: {dispatch}")?;
        }
        for BakedKernel { name, bindings, .. } in &self.baked {
            writeln!(
                f,
                "{name}: constants baked in: {}",
                abridged(bindings, ", ")
            )?;
        }
        self.refusals
            .iter()
            .try_for_each(|refusal| writeln!(f, "{refusal}"))
    }
}
