//! What the crate's tests share.

use crate::{Kernel, Module};

/// The first entry point of a module, with no overrides given.
#[track_caller]
pub fn kernel(source: &str) -> Kernel {
    match Module::parse(source).and_then(|module| module.lower(0, &[])) {
        Ok(kernel) => kernel,
        Err(error) => panic!("{}", error.render("test.wgsl", source)),
    }
}
