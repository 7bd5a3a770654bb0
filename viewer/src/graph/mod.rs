//! The drawing of the graph.

mod camera;
mod canvas;
mod index;
pub mod looks;
mod minimap;
mod overview;
pub mod paint;
pub mod scene;
mod search;
mod toolbar;

pub use canvas::Canvas;
