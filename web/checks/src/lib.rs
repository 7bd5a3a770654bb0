//! The tests and benchmarks that run in a browser. The pages in `web/site/cases` and `web/site/shapes` call them.
#![cfg(target_arch = "wasm32")]

mod cases;
mod compiler_errors;
mod lanes;
