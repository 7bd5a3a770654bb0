//! A plan on one device. While nothing is queued, a call runs on the caller's thread and makes no job.

use std::{future::ready, sync::Arc};

use futures_channel::oneshot;
use futures_util::FutureExt;
use kernelgraph::{
    Result, Site, Value,
    internal::{NodeKey, ParameterKey, ResourceKey, Slice},
};

use super::{Runner, call::CallQueue};
use crate::{
    ExhaustedLoop, Pending, Profile, State, Transfer,
    engine::{Engine, Program},
    gpu::{memory::Object, pending::InFlight},
    platform::MaybeSend,
    pool::{FifoLock, LockRequest},
    state::{
        coherence::{Handover, WriteBack},
        saved::Contents,
    },
};

/// A clone makes its calls in the same order.
#[derive(Clone)]
pub(crate) struct Single {
    queue: Arc<CallQueue>,
    lock: Arc<FifoLock>,
    pub program: Arc<Program>,
}

impl Single {
    pub fn new(program: Arc<Program>, state: &State) -> Result<Self> {
        let lock = state.lock.clone();
        let single = Self {
            queue: CallQueue::new(0, vec![lock.clone()])?,
            lock,
            program,
        };
        if let Some(verify) = single.program.verification() {
            drop(single.enqueue(|_| verify()));
        }
        Ok(single)
    }

    /// Queues a call that holds the state's lock until its future is done.
    fn enqueue<F: Future<Output: MaybeSend> + MaybeSend + 'static>(
        &self,
        call: impl FnOnce(Arc<Program>) -> F + MaybeSend + 'static,
    ) -> oneshot::Receiver<F::Output> {
        let (program, lock) = (
            self.program.clone(),
            LockRequest {
                lock: 0,
                shared: false,
            },
        );
        self.queue
            .call([vec![lock], vec![lock]], move || call(program))
    }

    fn submit<T: 'static>(
        &self,
        run: impl AsyncFnOnce(&mut Engine) -> Result<InFlight<T>> + MaybeSend + 'static,
    ) -> Pending<T> {
        if let Some(_held) = self.lock.try_hold().filter(|_| !self.program.blocks()) {
            let submitted = run(&mut self.program.engine()).now_or_never();
            return Pending::submitted(submitted.expect("the run does not block"));
        }
        let ticket = self.program.context.cancellation.ticket();
        let run = async move |engine: &mut Engine| {
            engine.ticket = Some(ticket);
            run(engine).await
        };
        Pending::queued(self.enqueue(|program| program.submit(run)))
    }

    /// Does work that has a result, now or behind the earlier calls.
    pub fn request<T: 'static>(
        &self,
        work: impl FnOnce(&mut Engine) -> Result<InFlight<T>> + MaybeSend + 'static,
    ) -> Pending<T> {
        match self.lock.try_hold() {
            Some(_held) => Pending::submitted(work(&mut self.program.engine())),
            None => Pending::queued(self.enqueue(|program| ready(work(&mut program.engine())))),
        }
    }

    fn change(
        &self,
        change: impl FnOnce(&mut Engine) -> Result<()> + MaybeSend + 'static,
    ) -> Result<()> {
        if let Some(_held) = self.lock.try_hold() {
            return change(&mut self.program.engine());
        }
        drop(self.enqueue(|program| {
            let mut engine = program.engine();
            change(&mut engine).unwrap_or_else(|error| engine.defer(error));
            ready(())
        }));
        Ok(())
    }
}

impl Runner for Single {
    fn programs(&self) -> Vec<&Arc<Program>> {
        vec![&self.program]
    }

    fn site(&self, node: NodeKey) -> Option<Site> {
        self.program
            .context
            .plan
            .runs(node)
            .then_some(Site::Device(0))
    }

    fn transfers(&self) -> Vec<Transfer> {
        Vec::new()
    }

    /// The engine holds runs back itself.
    fn wait_for_room(&self) {}

    fn run(&mut self) -> Result<Pending<()>> {
        self.submit(Engine::run).so_far()
    }

    fn profile(&mut self) -> Pending<Profile> {
        self.submit(Engine::profile)
    }

    /// Only a long loop can stop, and the engine sees to that.
    fn cancel(&self) {}

    fn finish(&self) -> Pending<()> {
        self.request(Engine::finish)
    }

    fn exhausted_loops(&self) -> Pending<Vec<ExhaustedLoop>> {
        self.request(Engine::exhausted_loops)
    }

    fn read_all(&self, slices: Vec<Slice>) -> Pending<Vec<Vec<u8>>> {
        self.request(move |engine| engine.read_all(&slices))
    }

    fn write(&self, slice: Slice, bytes: &[u8]) -> Result<()> {
        if let Some(_held) = self.lock.try_hold() {
            return self.program.engine().write(slice, bytes);
        }
        let bytes = bytes.to_vec();
        self.change(move |engine| engine.write(slice, &bytes))
    }

    fn set(&mut self, parameter: ParameterKey, value: Value) -> Result<()> {
        self.change(move |engine| engine.set(parameter, &value))
    }

    fn swap(&self, a: ResourceKey, b: ResourceKey) -> Result<()> {
        self.change(move |engine| engine.swap(a, b))
    }

    fn import(&self, key: ResourceKey, object: Object) -> Result<()> {
        self.change(move |engine| engine.import(key, object))
    }

    fn save_state(&self) -> Pending<Vec<Contents>> {
        self.request(Engine::save_state)
    }

    fn restore_state(&self, saved: Vec<(ResourceKey, Contents)>) -> Result<()> {
        self.change(move |engine| engine.restore_state(saved))
    }

    fn take_over(&self, handover: Handover) -> Option<Box<dyn WriteBack>> {
        let written_back = handover.written_back?;
        drop(self.enqueue(|program| async move {
            (written_back.await).unwrap_or_else(|error| program.engine().defer(error));
        }));
        None
    }
}
