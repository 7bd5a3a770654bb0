//! The graph that a user builds: kernels, resources, parameters, and nodes in program order.

mod add;
mod analysis;
mod derived;
mod edit;
pub(crate) mod formula;
mod handle;
mod host_number;
mod host_task;
mod instance;
mod kernels;
mod laid_out;
mod launch;
mod lookup;
mod node;
mod op;
mod outputs;
mod parameter;
mod parameter_values;
mod primitive;
mod renamed;
mod resize;
mod resource;
mod sealed;
mod signature;
mod size;
mod stages;
mod texture;
mod translation;
mod validate;
mod value;

use std::{fmt, sync::Arc};

use compact_str::CompactString;
pub(crate) use derived::Derivation;
pub use edit::Probe;
use foldhash::{HashMap, HashSet};
use formula::Bounds;
#[cfg(feature = "files")]
pub(crate) use handle::Edge;
pub use handle::*;
pub use host_task::{
    HostData, HostTask, HostValue, TaskContext, TaskFunction, TaskResult, Views, catch_panic,
};
pub use kernelgraph_ir::{AddressMode, Format, Sampler, TextureShape, UnknownFormat};
pub use kernels::{KernelRef, Module};
pub use laid_out::{LaidOut, Patch};
pub use node::*;
pub use op::{Binding, Extent, Grid, Op};
pub use outputs::Outputs;
pub use parameter::{ParameterDef, Role};
pub use parameter_values::{Assignments, ParameterValues};
pub use primitive::{ItemCount, Items, Operator, Primitive, PrimitiveKind, UserFunction};
pub use resource::{Element, Lifetime, ResourceDef, Shape, Slice};
pub use signature::{DataSource, Declared, Digest, Signature};
pub use size::KeptRun;
use slotmap::{SecondaryMap, SlotMap};
pub use stages::StageDef;
pub use value::Value;
#[cfg(feature = "files")]
pub(crate) use {parameter::RUN_NUMBER, texture::most_mips};

use crate::{Result, ensure, error::unknown_name, shader::KernelDef};

/// Kernels, resources, and nodes in the order that gives the program its meaning.
///
/// Plans and executables are snapshots: editing or dropping the graph does not disturb them.
pub struct Graph {
    data: Arc<GraphData>,
}

/// The contents of a [`Graph`].
#[derive(Clone, Debug)]
pub struct GraphData {
    /// What this graph's handles carry.
    pub id: GraphId,
    /// Every kernel, launched or not.
    pub kernels: SlotMap<KernelKey, Arc<KernelDef>>,
    /// Every buffer and texture.
    pub resources: SlotMap<ResourceKey, ResourceDef>,
    /// Every parameter and count.
    pub parameters: SlotMap<ParameterKey, ParameterDef>,
    /// Every node.
    pub nodes: SlotMap<NodeKey, NodeDef>,
    /// The names of the phases.
    pub phases: Vec<CompactString>,
    /// Whether any node was added that does not run on the first device.
    pub has_sites: bool,
    /// The parameter that is the number of the run, once it has been asked for.
    pub run_number: Option<ParameterKey>,
    pub(crate) derivations: Vec<Derivation>,
    /// The resources that those name.
    in_formulas: HashSet<ResourceKey>,
    /// When each resource was last resized.
    resize_times: SecondaryMap<ResourceKey, u64>,
    /// What a resize resolves again, for the nodes that need it. A block's has no body.
    descriptions: SecondaryMap<NodeKey, Arc<op::Description>>,
    /// The explicit edges that were added after their nodes.
    pub(crate) groups: Vec<Group>,
    /// Program order, with a block just before its body. Removed nodes linger here.
    order: Vec<NodeKey>,
    node_names: HashMap<CompactString, NodeKey>,
    /// The outermost nodes of each instance, by the node that stands for it.
    instances: HashMap<NodeKey, Vec<NodeKey>>,
    catalogue: kernels::KernelIndex,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        let data = GraphData {
            id: GraphId::unique(),
            kernels: SlotMap::default(),
            resources: SlotMap::default(),
            parameters: SlotMap::default(),
            nodes: SlotMap::default(),
            phases: Vec::new(),
            has_sites: false,
            run_number: None,
            derivations: Vec::new(),
            in_formulas: HashSet::default(),
            resize_times: SecondaryMap::new(),
            descriptions: SecondaryMap::new(),
            groups: Vec::new(),
            order: Vec::new(),
            node_names: HashMap::default(),
            instances: HashMap::default(),
            catalogue: kernels::KernelIndex::default(),
        };
        Self {
            data: Arc::new(data),
        }
    }

    /// The graph as it is now, for reading. It must not be edited, as its new handles would pass for this graph's.
    #[doc(hidden)]
    pub fn snapshot(&self) -> Self {
        Self {
            data: self.data.clone(),
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn data(&self) -> &GraphData {
        &self.data
    }

    /// Plans and executables hold snapshots, so the first edit after one copies the graph.
    #[inline]
    pub(crate) fn edit(&mut self) -> &mut GraphData {
        Arc::make_mut(&mut self.data)
    }

    /// All nodes in program order, each block just before its body.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.data
            .program_order()
            .map(|(key, _)| self.data.node(key))
    }

    /// A node's name, or for an unnamed one its kernel and position: `scale#0`.
    pub fn node_name(&self, node: Node) -> Result<String> {
        Ok(self.data.node_name(self.data.node_key(node)?))
    }
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("kernels", &self.data.kernels.len())
            .field("resources", &self.data.resources.len())
            .field("nodes", &self.data.nodes.len())
            .finish_non_exhaustive()
    }
}

impl GraphData {
    /// All nodes in program order, each block just before its body.
    pub fn program_order(&self) -> impl Iterator<Item = (NodeKey, &NodeDef)> {
        self.order
            .iter()
            .filter_map(|&key| Some((key, self.nodes.get(key)?)))
    }

    /// The handle of one of this graph's nodes.
    pub fn node(&self, key: NodeKey) -> Node {
        Node {
            graph: self.id,
            key,
        }
    }

    /// Checks that a handle is this graph's.
    #[inline]
    pub fn node_key(&self, node: Node) -> Result<NodeKey> {
        self.owns("node", node.graph, self.nodes.contains_key(node.key))?;
        Ok(node.key)
    }

    /// Finds a phase by name.
    pub fn phase(&self, name: Option<&str>) -> Result<PhaseId> {
        let Some(name) = name else { return Ok(None) };
        match self.phases.iter().position(|phase| phase == name) {
            Some(index) => Ok(Some(index as u16)),
            None => Err(unknown_name(
                "phase",
                name,
                self.phases.iter().map(|phase| phase.as_str()),
            )),
        }
    }

    #[inline]
    fn owns(&self, what: &str, graph: GraphId, exists: bool) -> Result<()> {
        ensure!(
            graph == self.id,
            Handle,
            "the {what} belongs to another graph"
        );
        ensure!(
            exists,
            Handle,
            "the {what} was removed, or was added after this was planned"
        );
        Ok(())
    }
}
