//! Moves a state's contents to the memory of an executable that was compiled again, perhaps with new sizes.
//!
//! The compile gets new memory beside the old for each resource that is resized or packed. All other objects stay.
//! Only once the device has accepted everything are the contents copied, and the new memory put in place.

use std::sync::Arc;

use kernelgraph::{
    ErrorKind, Graph, Lifetime, Result, ensure,
    internal::{GraphData, KeptRun, ResourceDef, ResourceKey},
};
use parking_lot::Mutex;
use slotmap::SecondaryMap;

use super::Contents;
use crate::{
    Pending,
    gpu::{
        Gpu, convert,
        memory::{Suballocation, Usage},
        transfer,
    },
};

/// The most copy commands for one buffer. More rows than this go through the host.
const MOST_COPIES: usize = 1 << 16;

pub(crate) struct Migration {
    /// The resources that change size, as they will be.
    resized: SecondaryMap<ResourceKey, ResourceDef>,
    pub(super) homes: SecondaryMap<ResourceKey, Suballocation>,
}

impl Migration {
    /// Whether whoever asks for `resource` is to get new memory. Other executables of the state still ask for the old size.
    pub(super) fn moves(
        &self,
        key: ResourceKey,
        resource: &ResourceDef,
        old: Option<&Suballocation>,
    ) -> bool {
        match self.resized.get(key) {
            Some(new) => new.has_size_of(resource),
            None => self.homes.contains_key(key) || old.is_some_and(|it| it.packed),
        }
    }
}

/// A migration that is under way. Dropping it frees the new memory, unless it was [committed](Self::commit).
pub(crate) struct Migrating {
    contents: Arc<Mutex<Contents>>,
    graph: Graph,
}

impl Migrating {
    pub fn start(contents: &Arc<Mutex<Contents>>, old: &GraphData, graph: &Graph) -> Result<Self> {
        let mut own = contents.lock();
        ensure!(
            own.migration.is_none(),
            Usage,
            "another executable of the state is being compiled again"
        );
        let differs =
            |earlier: Option<&ResourceDef>, new| earlier.is_some_and(|it| !it.has_size_of(new));
        // A size that only the state differs in is another executable's doing, and must not be undone.
        let resized = graph.data().resources.iter().filter(|&(key, new)| {
            let in_state = own.sizes.get(key);
            new.lifetime.outlives_run()
                && differs(old.resources.get(key), new)
                && (in_state.is_none() || differs(in_state, new))
        });
        let resized = resized.map(|(key, new)| (key, new.clone())).collect();
        own.migration = Some(Migration {
            resized,
            homes: SecondaryMap::new(),
        });
        Ok(Self {
            contents: contents.clone(),
            graph: graph.snapshot(),
        })
    }

    /// The caller holds the state's lock.
    pub async fn commit(self) -> Result<()> {
        let gpu = self
            .contents
            .lock()
            .device
            .as_ref()
            .map(|it| it.gpu.clone());
        if let Some(gpu) = &gpu {
            let (moves, allocated) = gpu.catch(ErrorKind::Device, || self.moves(gpu));
            allocated.get().await?;
            for one in moves? {
                one.copy(gpu).await?;
            }
        }
        let mut contents = self.contents.lock();
        let Migration { resized, homes } = contents.migration.take().expect("it was started");
        let stored = resized.iter().filter_map(|(key, new)| {
            let bytes = contents.stored.get(key)?;
            Some(
                new.reshape(&contents.sizes[key], bytes)
                    .map(|bytes| (key, bytes)),
            )
        });
        let stored = stored.collect::<Result<Vec<_>>>()?;
        contents.stored.extend(stored);
        for (key, new) in &resized {
            contents.note_size(key, new);
            if new.lifetime == Lifetime::Imported {
                contents.residents.remove(key);
            }
        }
        for (key, home) in homes {
            match (contents.residents.contains_key(key), &gpu) {
                (false, Some(gpu)) => {
                    contents.settle(gpu, key, &self.graph.data().resources[key], home)
                }
                _ => contents.rehouse(key, home),
            }
        }
        contents.version += 1;
        Ok(())
    }

    /// What must be copied. A resource that only other executables use gets its new memory now.
    fn moves(&self, gpu: &Gpu) -> Result<Vec<Move>> {
        let (mut contents, mut moves) = (self.contents.lock(), Vec::new());
        for (key, from) in contents.residents.clone() {
            let migration = contents.migration.as_ref().expect("it was started");
            if (migration.homes.contains_key(key) || migration.resized.contains_key(key))
                && let new = self.graph.data().resources[key].clone()
                && new.lifetime == Lifetime::Persistent
            {
                let to = contents.home(gpu, key, &new, Usage::Plain)?;
                moves.push(Move {
                    old: contents.sizes[key].clone(),
                    new,
                    from,
                    to,
                });
            }
        }
        Ok(moves)
    }
}

impl Drop for Migrating {
    fn drop(&mut self) {
        self.contents.lock().migration = None;
    }
}

struct Move {
    old: ResourceDef,
    new: ResourceDef,
    from: Suballocation,
    to: Suballocation,
}

impl Move {
    async fn copy(&self, gpu: &Arc<Gpu>) -> Result<()> {
        let Self { old, new, from, to } = self;
        let (is_done, verdict) = gpu.catch(ErrorKind::Device, || {
            (self.commands(gpu)).map(|commands| gpu.queue.submit([commands]))
        });
        verdict.get().await?;
        if is_done.is_some() {
            return Ok(());
        }
        let bytes = Pending::submitted(transfer::download(gpu, old, from, 0..old.extent())).await?;
        let bytes = new.reshape(old, &bytes)?;
        let upload = || transfer::upload(gpu, new, to, 0..new.extent(), &bytes);
        gpu.catch(ErrorKind::Device, upload).1.get().await
    }

    /// It is `None` for a buffer whose rows are too many, or do not start and end on whole words as a copy needs.
    fn commands(&self, gpu: &Gpu) -> Option<wgpu::CommandBuffer> {
        let (Self { old, new, from, to }, mut encoder) = (self, gpu.encoder());
        if let (Some(before), Some(after)) = (old.texture(), new.texture()) {
            for level in 0..before.mip_levels.min(after.mip_levels) {
                let sizes = [before, after].map(|shape| shape.mip_size(level));
                encoder.copy_texture_to_texture(
                    from.object.level(level.into()),
                    to.object.level(level.into()),
                    convert::extent([0, 1, 2].map(|axis| sizes[0][axis].min(sizes[1][axis]))),
                );
            }
            return Some(encoder.finish());
        }
        let runs = Vec::from_iter(new.kept_runs(old).take(MOST_COPIES + 1));
        let is_aligned = |run: &KeptRun| (run.from | run.to | run.len).is_multiple_of(4);
        if runs.len() > MOST_COPIES || !runs.iter().all(is_aligned) {
            return None;
        }
        for run in runs {
            let (source, target) = (from.object.buffer(), to.object.buffer());
            encoder.copy_buffer_to_buffer(
                source,
                from.offset + run.from,
                target,
                to.offset + run.to,
                run.len,
            );
        }
        Some(encoder.finish())
    }
}
