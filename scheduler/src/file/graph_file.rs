//! A loaded file: its graph, and the things in it by name.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{Array, Layout};
use crate::{
    Count, Format, Graph, Kernel, Node, Parameter, Region, Resource, Result, ensure, error,
    error::unknown_name, graph::Assignments,
};

/// A graph with the names that its file gave. What is inside a subgraph has a name such as `instance/name`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct GraphFile {
    /// The graph.
    pub graph: Graph,
    /// The resources that the file asks for.
    pub outputs: Vec<Resource>,
    /// What native devices accept in the shaders and browsers refuse.
    pub warnings: Vec<String>,
    pub(super) kernels: IndexMap<String, Kernel>,
    pub(super) resources: IndexMap<String, NamedResource>,
    pub(super) parameters: IndexMap<String, Parameter>,
    pub(super) counts: IndexMap<String, Count>,
}

/// A buffer or texture of a [`GraphFile`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NamedResource {
    /// Its handle.
    pub handle: Resource,
    /// The type and shape of its [contents](Self::contents).
    pub layout: Layout,
    /// A texture's format.
    pub(super) format: Option<Format>,
}

impl NamedResource {
    /// What to read for an [array](Self::array): all of a buffer, or a texture's first mip level.
    pub fn contents(&self) -> Region {
        if self.format.is_some() {
            self.handle.region(0..1)
        } else {
            self.handle.into()
        }
    }

    /// The values in the `bytes` that were read from its [contents](Self::contents).
    pub fn array(&self, bytes: Vec<u8>) -> Result<Array> {
        match self.format {
            Some(format) => Array::from_texels(self.layout.clone(), format, bytes),
            None => Array::new(self.layout.clone(), bytes),
        }
    }
}

impl GraphFile {
    /// A copy with the same handles, which may be resized but not edited otherwise.
    #[doc(hidden)]
    pub fn snapshot(&self) -> Self {
        Self {
            graph: self.graph.snapshot(),
            outputs: self.outputs.clone(),
            warnings: self.warnings.clone(),
            kernels: self.kernels.clone(),
            resources: self.resources.clone(),
            parameters: self.parameters.clone(),
            counts: self.counts.clone(),
        }
    }

    /// Finds a buffer or texture by name.
    pub fn resource(&self, name: &str) -> Result<&NamedResource> {
        find(&self.resources, "buffer or texture", name)
    }

    /// Finds a kernel by name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        find(&self.kernels, "kernel", name).copied()
    }

    /// Finds a parameter by name.
    pub fn parameter(&self, name: &str) -> Result<Parameter> {
        find(&self.parameters, "parameter", name).copied()
    }

    /// Finds a count by name.
    pub fn count(&self, name: &str) -> Result<Count> {
        find(&self.counts, "count", name).copied()
    }

    /// The buffers and textures, with their names.
    pub fn resources(&self) -> impl ExactSizeIterator<Item = (&str, &NamedResource)> {
        self.resources.iter().map(|(name, it)| (name.as_str(), it))
    }

    /// The kernels that the file declares, or all the compute entry points of a shader, with their names.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = (&str, Kernel)> {
        self.kernels.iter().map(|(name, &it)| (name.as_str(), it))
    }

    /// [Resizes](Graph::resize) a buffer or texture, and brings the layouts of all that follow it up to date.
    ///
    /// A buffer's `size` is its whole shape: `[height, width, channels]` for a picture.
    pub fn resize(&mut self, name: &str, size: &[usize]) -> Result<()> {
        self.resize_with(name, size, Assignments::new())
    }

    /// The same, for a program in which these values have been `set`.
    #[doc(hidden)]
    pub fn resize_with(&mut self, name: &str, size: &[usize], set: Assignments) -> Result<()> {
        let NamedResource {
            handle,
            layout,
            format,
        } = self.resource(name)?;
        ensure!(
            format.is_some() || layout.image.is_none() || size.get(2) == layout.shape.get(2),
            Value,
            "`{name}` is a picture of shape {:?}, whose channels cannot change",
            layout.shape
        );
        self.graph.resize_with(*handle, size, set)?;
        for named in self.resources.values_mut() {
            let def = &self.graph.data().resources[named.handle.key];
            match def.texture() {
                Some(shape) => named.layout = Layout::of_texture(shape, 0),
                None => named.layout.reshape(&def.axes()),
            }
        }
        Ok(())
    }

    /// Replaces the [outputs](Self::outputs).
    pub fn set_outputs<S: AsRef<str>>(&mut self, names: impl IntoIterator<Item = S>) -> Result<()> {
        let outputs = names
            .into_iter()
            .map(|name| Ok(self.resource(name.as_ref())?.handle));
        self.outputs = outputs
            .collect::<Result<indexmap::IndexSet<_>>>()?
            .into_iter()
            .collect();
        Ok(())
    }

    /// The outputs, with their names and layouts.
    pub fn named_outputs(&self) -> impl Iterator<Item = (&str, &NamedResource)> {
        let by_handle: HashMap<Resource, _> = self
            .resources()
            .map(|named| (named.1.handle, named))
            .collect();
        self.outputs
            .iter()
            .filter_map(move |output| by_handle.get(output).copied())
    }

    /// Adds an output called `node:resource`, which holds the resource as it was just after the node or group.
    pub fn probe(&mut self, node: &str, resource: &str) -> Result<Resource> {
        let found = self
            .graph
            .node(node)
            .or_else(|error| self.last_in_group(node).ok_or(error))?;
        let original = self.resource(resource)?.clone();
        let probe = match self.resources.entry(format!("{node}:{resource}")) {
            indexmap::map::Entry::Occupied(taken) => {
                return Err(error!(Name, "`{}` exists already", taken.key()));
            }
            indexmap::map::Entry::Vacant(free) => {
                free.insert(NamedResource {
                    handle: self.graph.probe(found, original.handle)?,
                    ..original
                })
                .handle
            }
        };
        self.outputs.push(probe);
        Ok(probe)
    }

    /// The last node of a group or an instance, or the outermost block of the group that holds that node.
    fn last_in_group(&self, group: &str) -> Option<Node> {
        let (data, prefix) = (self.graph.data(), format!("{group}/"));
        let is_inside = |&key: &_| data.node_name(key).starts_with(&prefix);
        let nodes = data.program_order().map(|(key, _)| key);
        let last = nodes.filter(is_inside).last()?;
        let outermost = data.ancestors(last).filter(is_inside).last();
        Some(data.node(outermost.unwrap_or(last)))
    }
}

fn find<'a, T>(named: &'a IndexMap<String, T>, what: &str, name: &str) -> Result<&'a T> {
    let known = named.keys().map(String::as_str);
    named
        .get(name)
        .ok_or_else(|| error!(Name, "{}", unknown_name(what, name, known)))
}
