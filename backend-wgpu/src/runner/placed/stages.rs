//! One device's share of a placed graph.

use std::sync::Arc;

use kernelgraph::{
    Result,
    internal::{ScheduleOptions, Share, Slice},
};
use parking_lot::Mutex;

use crate::{
    Device, Pending,
    engine::{EngineContext, Program},
    gpu::memory::Exports,
    state::Contents,
};

/// A device's stages, each compiled as a graph of its own. The first is empty, and serves reads and writes.
pub(super) struct Stages(pub Vec<Arc<Program>>);

impl Stages {
    pub fn compile(
        device: &Device,
        share: &Share,
        (contents, exports): (Arc<Mutex<Contents>>, Arc<Exports>),
        options: &ScheduleOptions,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Self> {
        let (data, lasting_scratch) = (share.graph.data(), Arc::default());
        let carried = Arc::new(share.carried.iter().map(|&key| (key, ())).collect());
        let options = ScheduleOptions {
            shared_state: true,
            held: exports
                .keys()
                .chain(share.carried.iter().copied())
                .collect(),
            ..options.clone()
        };
        let stages = share.stages.iter().enumerate().map(|(index, stage)| {
            let outputs = Vec::from_iter(stage.outputs.iter().map(|&key| data.resource(key)));
            let context = EngineContext {
                cancellation: Default::default(),
                device: device.clone(),
                plan: Arc::new(share.graph.plan_phase(&index.to_string(), outputs)?),
                contents: contents.clone(),
                exports: exports.clone(),
                carried: Arc::clone(&carried),
                lasting_scratch: Arc::clone(&lasting_scratch),
            };
            Program::compile(context, options.clone(), progress)
        });
        Ok(Self(stages.collect::<Result<_>>()?))
    }

    /// Whether a run failed is for the placed graph to say, so the last one's error does not come again here.
    pub fn read(&self, slice: Slice) -> Pending<Vec<u8>> {
        let mut engine = self.0[0].engine();
        engine.forget_last_run();
        Pending::submitted(engine.read(slice))
    }

    pub fn write(&self, slice: Slice, bytes: &[u8]) -> Result<()> {
        self.0[0].engine().write(slice, bytes)
    }
}
