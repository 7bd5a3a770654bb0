//! Rewrites of a kernel. Each is a file with one job, and says at its top when it applies.

mod bake;
mod batch;
mod coarsen;
mod dead_code;
mod fuse;
mod grid;
mod hoist;
mod inline;
mod integers;
mod legalize;
mod pair_samplers;
mod prefix;
mod privatize;
mod promote;
mod rebind;
pub(crate) mod redirect;
mod simplify;
mod specialize;
mod split;
mod stage;
#[cfg(test)]
mod tests;
mod unroll;

pub use bake::bake;
pub use batch::batch;
pub(crate) use coarsen::coarsen;
pub use dead_code::remove_dead_code;
pub use fuse::fuse;
pub use grid::GridKernel;
pub(crate) use hoist::{Hoisting, hoist};
pub use inline::Producer;
pub(crate) use integers::{IdRanges, simplify_integers};
pub use legalize::{LOOP_CAP, Target, legalize, suits_mesa};
pub use pair_samplers::pair_samplers;
pub(crate) use privatize::{privatizable_bytes, privatize};
pub use rebind::{demote_unwritten, rebind};
pub use simplify::simplify;
pub use specialize::{count_workgroups, specialize};
pub(crate) use split::{parallel_loops, split};
pub(crate) use stage::stage;
pub(crate) use unroll::unroll_partly;
pub use unroll::unroll_short;

use crate::Kernel;
pub use crate::constant::KnownWords;

/// Returns what the pass called `name` has made. A debug build first verifies it.
pub(crate) fn checked(name: &str, kernel: Kernel) -> Kernel {
    if cfg!(debug_assertions)
        && let Err(fault) = crate::verify(&kernel)
    {
        panic!("after {name}: {fault}\n{kernel}");
    }
    kernel
}
