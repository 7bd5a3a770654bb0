//! Tests of the whole front end. The expected values are worked out by hand from WGSL's specification.

mod errors;
mod limits;
mod meaning;
mod mutations;
mod snapshots;

use crate::{Argument, InterpretOptions, Kernel, Module, Result, interpret};

/// A module from `directives and declarations ## statements`, or from statements alone.
///
/// They can use the buffer `y` and the uniform `one`, whose value no constant expression can know.
fn module(text: &str) -> String {
    let (declarations, statements) = text.split_once("##").unwrap_or(("", text));
    format!(
        "{declarations}
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var<uniform> one: u32;
        @compute @workgroup_size(1) fn main() {{ _ = &y; _ = one; {statements} }}"
    )
}

fn lower(source: &str, overrides: &[(&str, f64)]) -> Result<Kernel> {
    let overrides: Vec<_> = overrides.iter().map(|it| (it.0.into(), it.1)).collect();
    Module::parse(source)?.lower(0, &overrides)
}

/// The words of `y` after a run. They start as zeros.
fn run(kernel: &Kernel, workgroups: [u32; 3], words: usize) -> Vec<u32> {
    let mut memory = [vec![0; words * 4], 1_u32.to_le_bytes().to_vec()];
    let whole = |index: usize| Argument::Buffer {
        memory: index,
        range: 0..memory[index].len() as u64,
    };
    let arguments: Vec<_> = (0..kernel.bindings.len()).map(whole).collect();
    let options = InterpretOptions::default();
    interpret(kernel, workgroups, &arguments, &mut memory, options).unwrap();
    let words = memory[0].as_chunks().0.iter();
    words.map(|&word| u32::from_le_bytes(word)).collect()
}

#[track_caller]
fn gives_with(text: &str, overrides: &[(&str, f64)], expected: &[u32]) {
    let source = module(text);
    match lower(&source, overrides) {
        Ok(kernel) => assert_eq!(run(&kernel, [1; 3], expected.len()), expected, "{text}"),
        Err(error) => panic!("{}", error.render("test.wgsl", &source)),
    }
}

#[track_caller]
fn gives(text: &str, expected: &[u32]) {
    gives_with(text, &[], expected);
}
