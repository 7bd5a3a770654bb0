//! The viewer as a WebAssembly module. `web/site/viewer.js` starts it.
#![cfg(target_arch = "wasm32")]

pub use kernelgraph_viewer::WebViewer;
