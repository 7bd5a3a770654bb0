//! All that differs between the desktop and the browser. Each side has the same functions.

#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(target_arch = "wasm32")]
mod web;

use std::path::PathBuf;

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use native::*;
#[cfg(target_arch = "wasm32")]
pub(crate) use web::*;

/// A file that the user picked or dropped.
pub struct Picked {
    pub path: PathBuf,
    /// Its contents, where there is no disk to read it from.
    pub bytes: Option<Vec<u8>>,
}

/// What is offered in a dialog for opening.
const EXTENSIONS: [&str; 11] = [
    "toml",
    "json",
    "wgsl",
    "wesl",
    "png",
    "jpg",
    "jpeg",
    "npy",
    "npz",
    "safetensors",
    "bin",
];
