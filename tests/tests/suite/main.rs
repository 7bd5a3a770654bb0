//! The native test binary: a test for each portable case, and the tests that need threads, files or no GPU.
//!
//! `KERNELGRAPH_TEST_DEVICE` picks the adapter, by index or name. With no adapter, GPU tests fail.

mod allocations;
mod checks;
mod devices;
mod interop;
mod layout;
mod modest;
mod names;
mod numbers;
mod placed;
mod plans;
mod pool;
mod process;
mod refusals;
mod soak;
mod spans;
mod strain;
mod workflows;

use kernelgraph_test_kernels::writers;
use kernelgraph_tests::{CASES, support::assert_error, with_cases};
use kernelgraph_wgpu::{Backend, Device, ErrorKind};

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

/// The cases that use textures which OpenGL lacks: levels, layers, volumes, or signed normalised texels to read back.
const REFUSED_BY_OPENGL: [&str; 11] = [
    "across::a_tile_keeps_the_texels_that_no_step_writes",
    "copies::levels_layers_and_volumes_are_copied_by_kernels",
    "copies::negative_texels_are_copied_or_refused",
    "sampling::reads_of_levels_layers_and_volumes_agree",
    "state::a_saved_state_restores_into_a_rebuilt_graph",
    "textures::a_conditional_clear_touches_only_its_level",
    "textures::a_kernel_reads_one_mip_level_and_writes_the_next",
    "textures::a_scratch_texture_starts_each_run_as_zeros",
    "textures::arrays_and_volumes_keep_their_axes",
    "textures::copies_hide_row_padding",
    "textures::samplers_filter_and_wrap",
];

fn run_case(name: &str) {
    let case = CASES.iter().find(|case| case.name == name).unwrap();
    let device = device();
    let result = pollster::block_on((case.run)(&device));
    if device.info().backend == Backend::Gl && REFUSED_BY_OPENGL.contains(&name) {
        return assert_error(result, ErrorKind::Unsupported, &["under OpenGL"]);
    }
    result.unwrap_or_else(|error| panic!("{error}"));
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
