//! Where each persistent resource lives on the state's device.

use std::sync::Arc;

use kernelgraph::{
    ErrorKind, Lifetime, Result, ensure, error,
    internal::{AllocationKind, GraphId, ResourceDef, ResourceKey, check_resource},
};
use slotmap::SecondaryMap;

use super::{migration::Migration, saved};
use crate::{
    Device, Pending,
    gpu::{
        Gpu,
        memory::{Object, Suballocation, Usage},
        transfer,
    },
};

#[derive(Default)]
pub(crate) struct Contents {
    graph: Option<GraphId>,
    pub(super) device: Option<Device>,
    /// What other sites have made of resources that the device has not needed yet.
    pub(super) stored: SecondaryMap<ResourceKey, Vec<u8>>,
    /// A resource that is not here has not been needed yet.
    pub residents: SecondaryMap<ResourceKey, Suballocation>,
    /// What each resource in either of those is sized as, and each that has been resized.
    pub(super) sizes: SecondaryMap<ResourceKey, ResourceDef>,
    /// The new memory of an executable that is being compiled again. Until that succeeds, nothing else changes.
    pub(super) migration: Option<Migration>,
    /// Changes whenever a resource moves to another object.
    pub version: u64,
}

impl Contents {
    /// Ties the state to a graph and a device, if it is not tied to others.
    pub fn claim(&mut self, graph: GraphId, device: Option<&Device>) -> Result<()> {
        ensure!(
            *self.graph.get_or_insert(graph) == graph,
            Handle,
            "the state belongs to another graph"
        );
        let is_owner = |device: &Device| {
            self.device.get_or_insert_with(|| device.clone()).number == device.number
        };
        ensure!(
            device.is_none_or(is_owner),
            Handle,
            "the state belongs to another device"
        );
        Ok(())
    }

    /// Where a resource lives. One that has no place yet gets its own object.
    pub fn home(
        &mut self,
        gpu: &Gpu,
        key: ResourceKey,
        resource: &ResourceDef,
        usage: Usage,
    ) -> Result<Suballocation> {
        let name = &resource.name;
        let old = self.residents.get(key);
        let (known, usage) = match self
            .migration
            .as_ref()
            .filter(|it| it.moves(key, resource, old))
        {
            Some(migration) => {
                let usage = match (usage, old) {
                    (Usage::Plain, Some(old)) => old.object.usage(),
                    _ => usage,
                };
                (migration.homes.get(key), usage)
            }
            None => (self.check_size(key, resource).map(|()| old)?, usage),
        };
        if let Some(home) = known {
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
        let object = Object::allocate(gpu, name, AllocationKind::of(resource), usage)?;
        let home = Suballocation::whole(object);
        self.settle(gpu, key, resource, home.clone());
        Ok(home)
    }

    /// Moves a resource into new memory, with the data that it starts as.
    pub fn settle(
        &mut self,
        gpu: &Gpu,
        key: ResourceKey,
        resource: &ResourceDef,
        home: Suballocation,
    ) {
        if let Some(migration) = &mut self.migration
            && (home.packed || migration.moves(key, resource, self.residents.get(key)))
        {
            migration.homes.insert(key, home);
            return;
        }
        self.note_size(key, resource);
        if let Some(data) = self.stored.get(key) {
            transfer::upload(gpu, resource, &home, 0..resource.extent(), data);
        } else if let Some(data) = &resource.data {
            let range = if resource.texture().is_some() {
                0..1
            } else {
                0..resource.extent()
            };
            transfer::upload(gpu, resource, &home, range, data);
        }
        self.residents.insert(key, home);
    }

    /// Forgets the packs of a schedule that the device refused. Nothing has run on those yet.
    pub fn forget_new_packs(&mut self) {
        let homes = self
            .migration
            .as_mut()
            .map_or(&mut self.residents, |it| &mut it.homes);
        homes.retain(|_, home| !home.packed);
    }

    pub(super) fn note_size(&mut self, key: ResourceKey, resource: &ResourceDef) {
        let mut sized = resource.clone();
        sized.data = None;
        self.sizes.insert(key, sized);
    }

    fn check_size(&self, key: ResourceKey, resource: &ResourceDef) -> Result<()> {
        match self.sizes.get(key) {
            Some(known) if !known.has_size_of(resource) => Err(error!(
                Usage,
                "`{}` has the size {:?} here, and {:?} in the state; after a resize, recompile each executable of the state",
                resource.name,
                resource.axes(),
                known.axes()
            )),
            _ => Ok(()),
        }
    }

    /// The resources whose objects the application holds, as some executable of the state exports or imports them.
    pub fn lent(&self) -> impl Iterator<Item = ResourceKey> {
        let lent = self
            .residents
            .iter()
            .filter(|it| !matches!(it.1.object.usage(), Usage::Plain));
        lent.map(|it| it.0)
    }

    /// Whether a resource may be other than it started.
    pub fn is_touched(&self, key: ResourceKey) -> bool {
        self.residents.contains_key(key) || self.stored.contains_key(key)
    }

    fn on_device(&self, key: ResourceKey) -> Option<(&Arc<Gpu>, &Suballocation)> {
        Some((&self.device.as_ref()?.gpu, self.residents.get(key)?))
    }

    /// Reads all of a resource, without giving it a place on the device.
    pub fn fetch(&self, key: ResourceKey, resource: &ResourceDef) -> Pending<Vec<u8>> {
        if let Err(error) = self.check_size(key, resource) {
            return Pending::failed(error);
        }
        if let Some((gpu, home)) = self.on_device(key) {
            return Pending::submitted(transfer::download(
                gpu,
                resource,
                home,
                0..resource.extent(),
            ));
        }
        let stored = self.stored.get(key).cloned();
        let bytes = stored.unwrap_or_else(|| saved::initial(resource));
        Pending::awaited(async { Ok(bytes) })
    }

    /// Replaces all of a resource, without giving it a place on the device.
    pub fn store(
        &mut self,
        key: ResourceKey,
        resource: &ResourceDef,
        bytes: Vec<u8>,
    ) -> Result<()> {
        self.check_size(key, resource)?;
        self.note_size(key, resource);
        self.stored.remove(key);
        let Some((gpu, home)) = self.on_device(key) else {
            self.stored.insert(key, bytes);
            return Ok(());
        };
        let upload = || transfer::upload(gpu, resource, home, 0..resource.extent(), &bytes);
        gpu.catch(ErrorKind::Device, upload).1.so_far()
    }

    pub fn import(&mut self, key: ResourceKey, resource: &ResourceDef, home: Suballocation) {
        self.note_size(key, resource);
        self.rehouse(key, home);
    }

    pub fn rehouse(&mut self, key: ResourceKey, home: Suballocation) {
        self.residents.insert(key, home);
        self.version += 1;
    }
}
