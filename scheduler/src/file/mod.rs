//! Graph files, and the data files that go in and out of them.
//!
//! ```
//! use kernelgraph::file::{Loader, MemoryFiles};
//!
//! let text = r#"
//!     outputs = ["y"]
//!     buffers.x = { type = "f32", data = [1, 2, 3] }
//!     buffers.y = { type = "f32", len = "x.len" }
//!     nodes = [{ copy = { from = "x", to = "y" } }]
//! "#;
//! let file = Loader::with_files(MemoryFiles::from_iter([("copy.toml", text)])).load("copy.toml")?;
//! assert_eq!(file.graph.plan(&file.outputs)?.live().count(), 1);
//! # Ok::<(), kernelgraph::Error>(())
//! ```
//!
//! A file goes through `syntax` (TOML or JSON), `document` (keys) and `build` (names and expressions).
//! `shaders` expands the imports of its kernels, and `data` decodes its arrays.

mod build;
mod data;
mod decoders;
mod document;
mod files;
mod graph_file;
mod limits;
mod loader;
mod reader;
mod save;
mod shaders;
mod syntax;
#[cfg(test)]
mod tests;
mod text;

use std::path::Path;

pub use data::{Array, Image, Layout, Struct};
pub use files::{Disk, Files, MemoryFiles, read_text};
pub use graph_file::{GraphFile, NamedResource};
pub use loader::Loader;
pub use save::{check_destination, save};
#[doc(hidden)]
pub use {
    build::{NamedTask, TaskOperand},
    data::Encoding,
    files::simplify,
    loader::{is_capture, parse_value},
    save::file_stem,
    shaders::ShaderOptions,
    text::decode_text,
};

/// A JSON Schema for graph files, for editors to check and complete them.
pub const SCHEMA: &str = include_str!("schema.json");

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub(crate) use loader::CAPTURE_FORMAT;
