//! The native test binary: a test for each portable case, and the tests that need threads, files or no GPU.
//!
//! `KERNELGRAPH_TEST_DEVICE` picks the adapter, by index or name. With no adapter, GPU tests fail.

mod allocations;
mod checks;
mod devices;
mod interop;
mod modest;
mod names;
mod numbers;
mod placed;
mod plans;
mod pool;
mod process;
mod refusals;
mod soak;
mod strain;
mod workflows;

use kernelgraph_test_kernels::writers;
use kernelgraph_tests::{CASES, with_cases};
use kernelgraph_wgpu::{Backend, Device};

/// A fresh device, with nothing compiled.
fn device() -> Device {
    let device = match std::env::var("KERNELGRAPH_TEST_DEVICE") {
        Ok(choice) => Device::select(&choice),
        Err(_) => Device::best(),
    };
    watched(device.expect("this test needs a device"))
}

/// The same device, on which a test fails if it compiles a kernel that Metal or Direct3D could not be given.
fn watched(device: Device) -> Device {
    device.observe_kernels(|source| {
        if let Err(error) = writers::check(source) {
            panic!("{source}\n{error}");
        }
    });
    device
}

fn run_case(name: &str) {
    let case = CASES.iter().find(|case| case.name == name).unwrap();
    let device = device();
    if let Err(error) = pollster::block_on((case.run)(&device)) {
        // OpenGL has only plain 2D textures. There a case may end in that refusal, never in a wrong result.
        let excused =
            device.info().backend == Backend::Gl && error.to_string().contains("under OpenGL");
        assert!(excused, "{error}");
    }
}

macro_rules! tests {
    ($($module:ident { $($case:ident),* $(,)? })*) => {$(
        mod $module {$(
            #[test]
            fn $case() {
                crate::run_case(concat!(stringify!($module), "::", stringify!($case)));
            }
        )*}
    )*};
}
with_cases!(tests);
