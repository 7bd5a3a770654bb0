//! The drawing of the graph.

mod index;
pub mod looks;
pub mod paint;
pub mod scene;
