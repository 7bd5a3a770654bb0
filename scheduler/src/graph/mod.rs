//! The graph that a user builds: kernels, resources, parameters, and nodes in program order.

mod add;
mod analysis;
mod edit;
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
mod renamed;
mod resource;
mod sealed;
mod signature;
mod stages;
mod texture;
mod validate;
mod value;

use std::{fmt, sync::Arc};

use compact_str::CompactString;
pub use edit::Probe;
use foldhash::HashMap;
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
pub use resource::{Element, Lifetime, ResourceDef, Shape, Slice};
pub use signature::{DataSource, Declared, Digest, Signature};
use slotmap::SlotMap;
pub use stages::StageDef;
pub use value::{ParameterDef, Value};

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
