//! What a kernel does, worked out with no device.
//!
//! [`analyze`] follows all the invocations of a launch at once, with each integer as a linear form over the
//! invocation ids. Every answer errs on the safe side: a footprint may be too large, a whole write may go unnoticed,
//! and a loop that ends may go unproved.
//!
//! [`KernelProperties`] and [`divergent_barriers`] say what is true of a kernel on any launch.

mod condition;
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
mod summary;
mod symbolic;
#[cfg(test)]
mod tests;
mod uniformity;
mod whole;

pub use facts::{BindingFacts, Facts, U32Range};
pub use footprint::Footprint;
pub use linear::{Interval, Var};
pub use properties::KernelProperties;
pub use summary::{Summary, Usage, analyze};
pub use uniformity::divergent_barriers;
