//! A loaded file: its graph, and the things in it by name.

use indexmap::IndexMap;

use super::{Layout, suggest::unknown};
use crate::{Count, Graph, Kernel, Parameter, Region, Resource, Result, Value, error};

/// A graph with the names that its file gave. What is inside a subgraph has a name such as `instance/name`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct GraphFile {
    /// The graph.
    pub graph: Graph,
    /// The resources that the file asks for.
    pub outputs: Vec<Resource>,
    /// The kernels that the file declares, or all the compute entry points of a shader.
    pub kernels: IndexMap<String, Kernel>,
    /// The buffers and textures.
    pub resources: IndexMap<String, NamedResource>,
    /// The parameters, with their first values.
    pub parameters: IndexMap<String, (Parameter, Value)>,
    /// The counts, with their first and greatest values.
    pub counts: IndexMap<String, (Count, u32, u32)>,
    /// What native devices accept in the shaders and browsers refuse.
    pub warnings: Vec<String>,
}

/// A buffer or texture of a [`GraphFile`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NamedResource {
    /// Its handle.
    pub id: Resource,
    /// The type and shape of its [contents](Self::contents).
    pub layout: Layout,
    pub(super) is_texture: bool,
}

impl NamedResource {
    /// What to read for an [`Array`](super::Array): all of a buffer, or a texture's first mip level.
    pub fn contents(&self) -> Region {
        if self.is_texture {
            self.id.region(0..1)
        } else {
            self.id.into()
        }
    }
}

impl GraphFile {
    /// Finds a buffer or texture by name.
    pub fn resource(&self, name: &str) -> Result<&NamedResource> {
        let known = self.resources.keys().map(String::as_str);
        self.resources
            .get(name)
            .ok_or_else(|| error!(Name, "{}", unknown("buffer or texture", name, known)))
    }

    /// Finds a kernel by name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let known = self.kernels.keys().map(String::as_str);
        self.kernels
            .get(name)
            .copied()
            .ok_or_else(|| error!(Name, "{}", unknown("kernel", name, known)))
    }

    /// Replaces the [outputs](Self::outputs).
    pub fn set_outputs<S: AsRef<str>>(&mut self, names: impl IntoIterator<Item = S>) -> Result<()> {
        let outputs = names
            .into_iter()
            .map(|name| Ok(self.resource(name.as_ref())?.id));
        self.outputs = outputs
            .collect::<Result<indexmap::IndexSet<_>>>()?
            .into_iter()
            .collect();
        Ok(())
    }

    /// The outputs, with their names and layouts.
    pub fn named_outputs(&self) -> impl Iterator<Item = (&str, &NamedResource)> {
        let names = self
            .outputs
            .iter()
            .filter_map(|&output| self.graph.resource_name(output).ok());
        names.filter_map(|name| Some((name, self.resources.get(name)?)))
    }

    /// Adds an output called `node:resource`, which holds the resource as it was just after the node.
    pub fn probe(&mut self, node: &str, resource: &str) -> Result<Resource> {
        let graph = &self.graph;
        let unnamed = || {
            graph
                .nodes()
                .find(|&other| graph.node_name(other).is_ok_and(|name| name == node))
        };
        let found = graph.node(node).or_else(|error| unnamed().ok_or(error))?;
        let original = self.resource(resource)?.clone();
        let probe = match self.resources.entry(format!("{node}:{resource}")) {
            indexmap::map::Entry::Occupied(taken) => {
                return Err(error!(Name, "`{}` exists already", taken.key()));
            }
            indexmap::map::Entry::Vacant(free) => {
                free.insert(NamedResource {
                    id: self.graph.probe(found, original.id)?,
                    ..original
                })
                .id
            }
        };
        self.outputs.push(probe);
        Ok(probe)
    }
}
