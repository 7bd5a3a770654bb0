//! Where persistent resources live between runs.

use std::{fmt, sync::Arc};

use kernelgraph::{
    Lifetime, Result, ensure,
    internal::{AllocationKind, GraphId, ResourceDef, ResourceKey, check_resource},
};
use parking_lot::Mutex;
use slotmap::SecondaryMap;

use crate::{
    Device,
    gpu::Gpu,
    memory::{Object, Residence, Usage},
    timeline::Timeline,
    transfer,
};

/// The contents of one graph's persistent resources on one device.
///
/// Give the same state to several compiles, such as one for each phase, and their executables share the
/// resources without copying, in the order of their calls. Clones are the same state.
#[derive(Clone, Default)]
pub struct State {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) contents: Arc<Mutex<Contents>>,
}

#[derive(Default)]
pub(crate) struct Contents {
    owner: Option<(GraphId, usize)>,
    /// A resource that is not here has not been needed yet, and still is as it started.
    pub residents: SecondaryMap<ResourceKey, Residence>,
    /// Changes whenever a resource moves to another object.
    pub version: u64,
}

impl State {
    /// A state in which every resource is as it starts. It takes memory only as resources are needed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ties the state to a graph and a device, if it is not tied to others.
    pub(crate) fn claim(&self, graph: GraphId, device: &Device) -> Result<()> {
        let owner = *self
            .contents
            .lock()
            .owner
            .get_or_insert((graph, device.number));
        ensure!(
            owner.0 == graph,
            Handle,
            "the state belongs to another graph"
        );
        ensure!(
            owner.1 == device.number,
            Handle,
            "the state belongs to another device"
        );
        Ok(())
    }
}

impl Contents {
    /// Where a resource lives. One that has no place yet gets its own object.
    pub fn home(
        &mut self,
        gpu: &Gpu,
        key: ResourceKey,
        resource: &ResourceDef,
        usage: Usage,
    ) -> Result<Residence> {
        let name = &resource.name;
        if let Some(home) = self.residents.get(key) {
            ensure!(
                home.object.allows(usage),
                Usage,
                "`{name}` already lives in the state without those usages; export it in the first compile"
            );
            return Ok(home.clone());
        }
        ensure!(
            resource.lifetime != Lifetime::Imported,
            Usage,
            "`{name}` is imported, and nothing has been imported for it yet"
        );
        check_resource(resource, &gpu.facts)?;
        let home = Residence {
            object: Object::allocate(gpu, name, AllocationKind::of(resource), usage),
            offset: 0,
            packed: false,
        };
        self.settle(gpu, key, resource, home.clone());
        Ok(home)
    }

    /// Moves a resource into new memory, with the data that it starts as.
    pub fn settle(&mut self, gpu: &Gpu, key: ResourceKey, resource: &ResourceDef, home: Residence) {
        if let Some(data) = &resource.data {
            let range = if resource.texture().is_some() {
                0..1
            } else {
                0..resource.extent()
            };
            transfer::upload(gpu, resource, &home, range, data);
        }
        self.residents.insert(key, home);
    }

    pub fn rehouse(&mut self, key: ResourceKey, home: Residence) {
        self.residents.insert(key, home);
        self.version += 1;
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State")
            .field("resources", &self.contents.lock().residents.len())
            .finish()
    }
}
