//! A viewer for kernelgraph: the graph, why each node runs, every kernel on every device, timings and outputs.
//!
//! On the desktop, `show(&graph)` opens a window; it takes any [`Subject`]. In a browser, `WebViewer.start(canvas)`
//! does the same on a page. [`Viewer`] is the app itself, for showing inside another.
//!
//! Data flows one way. The engine, off the interface's thread, owns the graph and the devices and makes captures.
//! A model indexes a capture, a scene lays a model out, and the panels draw both and send requests back.

mod app;
mod engine;
mod export;
mod graph;
mod icons;
mod job;
mod layout;
mod lists;
mod model;
mod panels;
mod platform;
mod problem;
#[cfg_attr(not(target_arch = "wasm32"), path = "start/native.rs")]
#[cfg_attr(target_arch = "wasm32", path = "start/web.rs")]
mod start;
mod subject;
#[cfg(test)]
mod tests;
mod theme;
mod units;
mod view;
mod widgets;

pub use app::Viewer;
/// The version of egui that [`Viewer`] draws with.
pub use egui;
pub use start::*;
pub use subject::Subject;
