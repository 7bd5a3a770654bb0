//! What a kernel does, worked out with no device.
//!
//! [`analyze`] follows all the invocations of a launch at once, with each integer as a linear form over the
//! invocation ids. Every answer errs on the safe side: a footprint may be too large, a whole write may go unnoticed,
//! and a loop that ends may go unproved.
//!
//! [`AccessMap`] evaluates the indices instead, for each invocation along each axis.
//!
//! [`KernelProperties`] and [`divergent_barriers`] say what is true of a kernel on any launch.

mod access_map;
mod condition;
mod counted;
mod dependence;
mod executor;
mod expressions;
mod facts;
mod footprint;
mod linear;
mod loops;
mod memory;
mod operators;
mod path;
mod properties;
mod reduction;
mod sizes;
mod slope;
mod strays;
mod summary;
mod symbolic;
mod tables;
#[cfg(test)]
mod tests;
mod uniformity;
mod whole;

pub use access_map::{AccessMap, IndexSource};
pub(crate) use access_map::{ElementAccess, gcd};
pub(crate) use counted::CountedLoop;
pub(crate) use dependence::{Axes, Conditions, Dependence};
pub use facts::{BindingFacts, Facts, U32Range};
pub use footprint::Footprint;
pub use linear::{Interval, Var};
pub use properties::KernelProperties;
pub(crate) use reduction::ParallelLoop;
pub use sizes::size_inputs;
pub(crate) use sizes::{offset_of, origin};
pub(crate) use slope::Slopes;
pub use summary::{Summary, Usage, analyze};
pub use uniformity::divergent_barriers;
