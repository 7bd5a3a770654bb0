//! Finding nodes and resources by name, and giving a buffer its type back.

use bytemuck::Pod;

use super::{Buffer, Element, Graph, Node, Resource, Shape};
use crate::{Result, ensure, error, error::unknown_name};

impl Graph {
    /// Finds a node by its [name](Self::node_name).
    pub fn node(&self, name: &str) -> Result<Node> {
        let (data, names) = (self.data(), &self.data.node_names);
        let unnamed = || {
            data.program_order()
                .map(|(key, _)| key)
                .find(|&key| data.node_name(key) == name)
        };
        let key = names.get(name).copied().or_else(unnamed);
        let key =
            key.ok_or_else(|| unknown_name("node", name, names.keys().map(|name| name.as_str())))?;
        Ok(data.node(key))
    }

    /// Finds the one resource with this name. An instance's own are called `instance/name`.
    pub fn resource(&self, name: &str) -> Result<Resource> {
        let resources = &self.data.resources;
        let mut named = resources
            .iter()
            .filter(|(_, resource)| resource.name == name);
        let Some((key, _)) = named.next() else {
            return Err(unknown_name(
                "resource",
                name,
                resources.values().map(|resource| resource.name.as_str()),
            ));
        };
        ensure!(
            named.next().is_none(),
            Name,
            "several resources are called `{name}`"
        );
        Ok(self.data.resource(key))
    }

    /// A handle that reads and writes a buffer as elements of `T`.
    ///
    /// The buffer must hold a whole number of them. Unless it was declared as bytes, its numbers must be `T`'s.
    pub fn as_buffer<T: Pod>(&self, resource: impl Into<Resource>) -> Result<Buffer<T>> {
        let resource = resource.into();
        let def = &self.data.resources[self.data.resource_key(resource)?];
        let (name, wanted) = (&def.name, std::any::type_name::<T>());
        let Shape::Buffer { size, number, .. } = def.shape else {
            return Err(error!(
                Binding,
                "`{name}` is a texture, and a buffer is needed"
            ));
        };
        if let Some((held, asked)) = number.zip(Element::of::<T>()) {
            let held_name = format!("{held:?}").to_lowercase();
            ensure!(
                held == asked || held == Element::U8,
                Binding,
                "`{name}` holds {held_name}, not {wanted}"
            );
        }
        ensure!(
            size.is_multiple_of(size_of::<T>() as u64),
            Binding,
            "`{name}` has {size} bytes, which are no whole number of {wanted}"
        );
        Ok(Buffer::new(resource))
    }
}
