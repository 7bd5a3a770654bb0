//! Carries out an executable's calls in order. Each call waits for the locks of what it uses.

mod call;
mod future_cell;
pub mod placed;
pub mod single;

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use bytemuck::Pod;
pub(crate) use call::exclusively;
use kernelgraph::{
    Result, Site, Value,
    internal::{NodeKey, ParameterKey, ResourceKey, Slice},
};
use placed::Placed;
use single::Single;

use crate::{
    ExhaustedLoop, Pending, Profile, Transfer,
    engine::Program,
    gpu::memory::Object,
    state::{
        coherence::{Handover, WriteBack},
        saved::Contents,
    },
};

/// The calls of an [`Executable`](crate::Executable), once it has checked their arguments.
///
/// A change whose error shows only after it has returned leaves that to the next run or read.
pub(crate) trait Runner {
    /// The one program, or those of all stages. The first is on the first device.
    fn programs(&self) -> Vec<&Arc<Program>>;
    fn site(&self, node: NodeKey) -> Option<Site>;
    fn transfers(&self) -> Vec<Transfer>;

    /// Blocks while too many calls are unfinished.
    fn wait_for_room(&self);
    fn run(&mut self) -> Result<Pending<()>>;
    fn profile(&mut self) -> Pending<Profile>;
    fn cancel(&self);
    fn finish(&self) -> Pending<()>;
    fn exhausted_loops(&self) -> Pending<Vec<ExhaustedLoop>>;

    fn read_all(&self, slices: Vec<Slice>) -> Pending<Vec<Vec<u8>>>;
    fn write(&self, slice: Slice, bytes: &[u8]) -> Result<()>;
    fn set(&mut self, parameter: ParameterKey, value: Value) -> Result<()>;
    fn swap(&self, a: ResourceKey, b: ResourceKey) -> Result<()>;
    /// Makes an object of the first device stand for an imported resource.
    fn import(&self, key: ResourceKey, object: Object) -> Result<()>;

    fn save_state(&self) -> Pending<Vec<Contents>>;
    fn restore_state(&self, saved: Vec<(ResourceKey, Contents)>) -> Result<()>;
    /// Becomes the owner of a shared state.
    fn take_over(&self, handover: Handover) -> Option<Box<dyn WriteBack>>;
}

pub(crate) enum AnyRunner {
    /// Every live node is on the one device.
    Single(Single),
    /// There are host tasks, or several devices, or none.
    Placed(Placed),
}

impl AnyRunner {
    /// It is generic, to spare a large read a second copy, so it cannot be a method of [`Runner`].
    pub fn read<T: Pod + Send>(&self, slice: Slice) -> Pending<Vec<T>> {
        match self {
            Self::Single(single) => single.request(move |engine| engine.read(slice)),
            Self::Placed(placed) => {
                (placed.gather(vec![slice])).map(|mut all| all.pop().unwrap_or_default())
            }
        }
    }
}

impl Deref for AnyRunner {
    type Target = dyn Runner;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Single(single) => single,
            Self::Placed(placed) => placed,
        }
    }
}

impl DerefMut for AnyRunner {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Single(single) => single,
            Self::Placed(placed) => placed,
        }
    }
}
