//! What the crate's tests share.

use crate::{Argument, InterpretOptions, Kernel, Module, interpret};

/// The first entry point of a module, with no overrides given.
#[track_caller]
pub fn kernel(source: &str) -> Kernel {
    match Module::parse(source).and_then(|module| module.lower(0, &[])) {
        Ok(kernel) => kernel,
        Err(error) => panic!("{}", error.render("test.wgsl", source)),
    }
}

/// What two workgroups leave in a kernel's buffers, whose 16-bit halves all start as different numbers.
///
/// The buffers are sized for the kernel `like`, with 8 elements in a run-time array. Any further one is a zero word.
#[track_caller]
pub fn buffers_after(kernel: &Kernel, like: &Kernel) -> Vec<Vec<u8>> {
    let filled = like.bindings.iter().zip(0_u16..).map(|(&binding, number)| {
        let ty = &like[binding].ty;
        let stride = ty.runtime_array().map_or(0, |(_, array)| array.stride);
        let size = (ty.size() + 7 * u64::from(stride)).next_multiple_of(4);
        let halves = (0x3c00 + 0x100 * number..).take(size as usize / 2);
        halves.flat_map(u16::to_le_bytes).collect()
    });
    let mut buffers: Vec<Vec<u8>> = filled.collect();
    buffers.resize(kernel.bindings.len(), vec![0; 4]);
    let ranges = buffers.iter().map(|bytes| 0..bytes.len() as u64);
    let arguments = ranges.enumerate();
    let arguments = arguments.map(|(memory, range)| Argument::Buffer { memory, range });
    let (arguments, options) = (Vec::from_iter(arguments), InterpretOptions::default());
    if let Err(error) = interpret(kernel, [2, 1, 1], &arguments, &mut buffers, options) {
        panic!("{error}\n{kernel}");
    }
    buffers.truncate(like.bindings.len());
    buffers
}

/// Asserts that a pass has not changed what a kernel leaves in its buffers.
#[track_caller]
pub fn assert_same_buffers(before: &Kernel, after: &Kernel) {
    let [expected, found] = [before, after].map(|kernel| buffers_after(kernel, before));
    assert_eq!(found, expected, "before:\n{before}\nafter:\n{after}");
}
