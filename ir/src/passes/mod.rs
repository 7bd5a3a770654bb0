//! Rewrites of a kernel. Each is a file with one job, and says at its top when it applies.

mod bake;
mod batch;
mod dead_code;
mod fuse;
mod legalize;
mod pair_samplers;
mod redirect;
mod simplify;
mod spread;
#[cfg(test)]
mod tests;

pub use bake::{KnownWords, bake};
pub use batch::batch;
pub use dead_code::remove_dead_code;
pub use fuse::fuse;
pub use legalize::{LOOP_CAP, Target, legalize, suits_mesa};
pub use pair_samplers::pair_samplers;
pub use simplify::simplify;
pub use spread::spread;

use crate::Kernel;

/// Returns what the pass called `name` has made. A debug build first verifies it.
pub(crate) fn checked(name: &str, kernel: Kernel) -> Kernel {
    if cfg!(debug_assertions)
        && let Err(fault) = crate::verify(&kernel)
    {
        panic!("after {name}: {fault}\n{kernel}");
    }
    kernel
}
