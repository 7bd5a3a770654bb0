//! Reading and changing data between runs.

use std::sync::Arc;

use bytemuck::Pod;
use kernelgraph::{
    ErrorKind, Result, Value,
    internal::{AllocationKind, ParameterKey, Report, ResourceDef, ResourceKey, Slice},
};

use super::Engine;
use crate::{
    ExhaustedLoop,
    gpu::{
        memory::{Object, Owned, Suballocation, Usage},
        pending::InFlight,
        transfer,
        verdict::Verdict,
    },
    state::saved::{self, Contents},
};

impl Engine {
    fn resource(&self, key: ResourceKey) -> &ResourceDef {
        &self.context.plan.graph().data().resources[key]
    }

    fn home(&self, key: ResourceKey) -> Result<Suballocation> {
        let own = self.schedule.memory.places.get(key).and_then(|place| {
            Some(Suballocation {
                object: self.own_objects[place.allocation].clone()?,
                offset: place.offset,
                packed: false,
            })
        });
        own.map_or_else(
            || {
                self.context
                    .contents
                    .lock()
                    .home(&self.gpu, key, self.resource(key), Usage::Plain)
            },
            Ok,
        )
    }

    /// Does some work. An error that shows only later is kept for the next run and read.
    fn attempt<T>(&mut self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.gpu.check_alive()?;
        let (result, verdict) = self.gpu.catch(ErrorKind::Device, || work(self));
        verdict.so_far()?;
        self.since_run
            .extend(matches!(verdict, Verdict::Later(_)).then_some(verdict));
        result
    }

    /// Keeps the error of a call that had already returned, for the next run and read.
    pub fn defer(&mut self, error: kernelgraph::Error) {
        self.since_run.push(Verdict::Known(Err(error)));
    }

    pub fn forget_last_run(&mut self) {
        self.last_run = Verdict::OK;
    }

    pub fn read<T: Pod + Send>(&mut self, slice: Slice) -> Result<InFlight<Vec<T>>> {
        let home = self.attempt(|engine| engine.home(slice.resource))?;
        Ok(transfer::download(
            &self.gpu,
            self.resource(slice.resource),
            &home,
            slice.range(),
        )?
        .after(self.outcome()))
    }

    pub fn read_all(&mut self, slices: &[Slice]) -> Result<InFlight<Vec<Vec<u8>>>> {
        let homes = self.attempt(|engine| {
            let homes = slices.iter().map(|slice| engine.home(slice.resource));
            homes.collect::<Result<Vec<_>>>()
        })?;
        let sources = slices.iter().zip(&homes).map(|(slice, home)| {
            transfer::Download::new(self.resource(slice.resource), home, slice.range())
        });
        let read = transfer::download_all(&self.gpu, &Vec::from_iter(sources))?;
        Ok(read.after(self.outcome()))
    }

    pub fn exhausted_loops(&mut self) -> Result<InFlight<Vec<ExhaustedLoop>>> {
        let Some(Report { words, nodes }) = self.schedule.forms[self.last_form].exhausted.clone()
        else {
            let end = self.finish()?;
            let none = async { end.result.await.map(|()| Vec::new()) };
            return Ok(InFlight::new(&self.gpu, end.submission, none));
        };
        let Suballocation { object, offset, .. } = self.home(words.resource)?;
        let range = offset..offset + words.len();
        let read = transfer::download_buffer::<u32>(&self.gpu, object.buffer(), range)?;
        let (read, plan) = (read.after(self.outcome()), self.context.plan.clone());
        Ok(InFlight::new(&self.gpu, read.submission, async move {
            let words = read.result.await?.into_iter().zip(nodes);
            let graph = plan.graph().data();
            let set = words.filter(|(word, _)| *word != 0);
            let loops = set.map(|(_, nodes)| ExhaustedLoop::new(graph, nodes[0]));
            Ok(loops.collect())
        }))
    }

    pub fn write(&mut self, slice: Slice, bytes: &[u8]) -> Result<()> {
        self.attempt(|engine| {
            transfer::upload(
                &engine.gpu,
                engine.resource(slice.resource),
                &engine.home(slice.resource)?,
                slice.range(),
                bytes,
            );
            Ok(())
        })
    }

    pub fn set(&mut self, parameter: ParameterKey, value: &Value) -> Result<()> {
        if let Some(new) = self
            .schedule
            .values
            .write(parameter, value, &mut self.value_bytes)?
        {
            let old = self.changed_values.take().unwrap_or(new.clone());
            self.changed_values = Some(old.start.min(new.start)..old.end.max(new.end));
        }
        if let (Some(&old), Some(new)) = (self.counts.values.get(parameter), value.as_count())
            && old != new
        {
            Arc::make_mut(&mut self.counts).values[parameter] = new;
            self.counts_changed = true;
        }
        match self.schedule.sizes.holds(parameter, value) {
            true => self.resized.remove(&parameter),
            false => self.resized.insert(parameter),
        };
        let form = usize::from(!self.resized.is_empty());
        if form != self.counts.form {
            (Arc::make_mut(&mut self.counts).form, self.counts_changed) = (form, true);
        }
        Ok(())
    }

    pub fn swap(&mut self, a: ResourceKey, b: ResourceKey) -> Result<()> {
        self.attempt(|engine| {
            let (first, second) = (engine.home(a)?, engine.home(b)?);
            if first.packed || second.packed {
                engine.swap_contents(
                    &first,
                    &second,
                    engine.resource(a).extent().next_multiple_of(4),
                )?;
            } else {
                let mut contents = engine.context.contents.lock();
                contents.rehouse(a, second);
                contents.rehouse(b, first);
            }
            Ok(())
        })
    }

    /// Batched kernels find a packed buffer by its offset, so it cannot move. Both may be in one object.
    fn swap_contents(
        &self,
        first: &Suballocation,
        second: &Suballocation,
        size: u64,
    ) -> Result<()> {
        let spare = Object::allocate(
            &self.gpu,
            "swap",
            AllocationKind::Buffer(2 * size),
            Usage::Plain,
        )?;
        let mut encoder = self.gpu.encoder();
        for (home, offset) in [(first, 0), (second, size)] {
            encoder.copy_buffer_to_buffer(
                home.object.buffer(),
                home.offset,
                spare.buffer(),
                offset,
                size,
            );
        }
        for (home, offset) in [(first, size), (second, 0)] {
            encoder.copy_buffer_to_buffer(
                spare.buffer(),
                offset,
                home.object.buffer(),
                home.offset,
                size,
            );
        }
        self.gpu.queue.submit([encoder.finish()]);
        Ok(())
    }

    pub fn import(&mut self, key: ResourceKey, object: Object) -> Result<()> {
        let home = Suballocation::whole(Arc::new(Owned::lent(object)));
        self.context
            .contents
            .lock()
            .import(key, self.resource(key), home);
        Ok(())
    }

    pub fn save_state(&mut self) -> Result<InFlight<Vec<Contents>>> {
        let plan = self.context.plan.clone();
        let graph = plan.graph().data();
        let contents = self.context.contents.lock();
        let touched =
            saved::persistent(graph).map(|key| contents.is_touched(key).then(|| graph.whole(key)));
        let touched = Vec::from_iter(touched);
        drop(contents);
        let read = self.read_all(&Vec::from_iter(touched.iter().flatten().copied()))?;
        Ok(InFlight::new(&self.gpu, read.submission, async move {
            let mut read = read.result.await?.into_iter();
            let saved = touched.iter().map(|slice| slice.and_then(|_| read.next()));
            Ok(saved.collect())
        }))
    }

    pub fn restore_state(&mut self, saved: Vec<(ResourceKey, Contents)>) -> Result<()> {
        for (key, data) in saved {
            let touched = self.context.contents.lock().is_touched(key);
            let initial = || saved::initial(self.resource(key));
            if let Some(bytes) = data.or_else(|| touched.then(initial)) {
                self.write(self.context.plan.graph().data().whole(key), &bytes)?;
            }
        }
        Ok(())
    }
}
