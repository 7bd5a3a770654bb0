//! One device's share of a placed graph.

use std::sync::Arc;

use kernelgraph::{
    Result,
    internal::{ScheduleOptions, Share, Slice},
};
use parking_lot::{Mutex, MutexGuard};

use crate::{
    Device, Pending, State, engine::Setting, memory::Exports, single::Single, timeline::Pace,
};

/// A device's stages, each compiled as a graph of its own. The first is empty, and serves reads and writes.
pub(super) struct Queue {
    pub stages: Vec<Single>,
    state: State,
    /// Held to submit. Calls that met on the state's timeline would cost a thread each.
    submitting: Mutex<()>,
}

impl Queue {
    /// No other executable may use the timeline of `state`.
    pub fn compile(
        device: &Device,
        share: &Share,
        (state, exports): (State, Arc<Exports>),
        options: &ScheduleOptions,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Self> {
        let (data, lasting_scratch) = (share.graph.data(), Arc::default());
        let carried = Arc::new(share.carried.iter().map(|&key| (key, ())).collect());
        let options = ScheduleOptions {
            shared_state: true,
            ..options.clone()
        };
        let stages = share.stages.iter().enumerate().map(|(index, stage)| {
            let outputs = Vec::from_iter(stage.outputs.iter().map(|&key| data.resource(key)));
            let setting = Setting {
                device: device.clone(),
                plan: Arc::new(share.graph.plan_phase(&index.to_string(), outputs)?),
                contents: state.contents.clone(),
                exports: exports.clone(),
                carried: Arc::clone(&carried),
                lasting_scratch: Arc::clone(&lasting_scratch),
            };
            Single::compile(setting, state.clone(), options.clone(), progress)
        });
        Ok(Self {
            stages: stages.collect::<Result<_>>()?,
            state,
            submitting: Mutex::new(()),
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, ()> {
        self.submitting.lock()
    }

    /// Whether a run failed is for the placed graph to say, so the last one's error does not come again here.
    pub fn read(&self, slice: Slice) -> Pending<Vec<u8>> {
        let _submitting = self.lock();
        self.stages[0].request(Pace::Immediate, async move |engine| {
            engine.forget_last_run();
            engine.read(slice)
        })
    }

    pub fn write(&self, slice: Slice, bytes: &[u8]) -> Result<()> {
        let _submitting = self.lock();
        self.stages[0].write(slice, bytes)
    }

    /// Resolves once the device has been given all the calls so far.
    pub fn submitted(&self) -> Pending<()> {
        self.state.timeline.passed()
    }
}
