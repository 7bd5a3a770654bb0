//! End-to-end cases. Each is an async function over a device, so it runs natively and in a browser.
//!
//! `list.rs` names them all. Tests that need threads, files or no GPU are in `tests/suite`.

mod checking;
mod control;
mod derived;
mod faults;
mod host;
mod info;
mod kernels;
mod legalizing;
mod list;
mod meaning;
mod optimizer;
mod primitives;
mod random;
mod resizing;
mod sampling;
pub mod scripts;
mod shaders;
mod state;
pub mod support;
mod swaps;
mod textures;

use std::pin::Pin;

use kernelgraph_wgpu::{Device, Result};
use optimizer::{
    across, batching, copies, fusing, growth, language, mapping, random_kernels, random_programs,
    tuning,
};
pub use random::{check_random_interpretations, check_random_placements, check_random_plans};

/// One end-to-end test. It fails with an error or a panic.
pub struct Case {
    /// Its module and function: `faults::empty_work`.
    pub name: &'static str,
    /// Runs it. The device must be fresh, as cases count what it compiles.
    pub run: fn(&Device) -> Outcome<'_>,
}

/// A case that is under way.
pub type Outcome<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

macro_rules! table {
    ($($module:ident { $($case:ident),* $(,)? })*) => {
        /// Every case.
        pub const CASES: &[Case] = &[$($(Case {
            name: concat!(stringify!($module), "::", stringify!($case)),
            run: |device| Box::pin($module::$case(device)),
        },)*)*];
    };
}
with_cases!(table);
