//! Each step has snapshots. Their kernels also go through all the steps, for every target.

mod control;
mod memory;
mod numbers;

use expect_test::Expect;
use naga::{
    back::{glsl, hlsl, msl, spv},
    valid::{Capabilities, ValidationFlags, Validator},
};

use super::{Target, legalize};
use crate::{
    Barrier, Constant, Kernel, Place, Scalar, Space,
    analysis::divergent_barriers,
    builder::Builder,
    print,
    testing::{assert_same_buffers, kernel},
};

const NATIVE: Target = Target {
    opengl: false,
    browser: false,
    caps_loops: false,
};
const OPENGL: Target = Target {
    opengl: true,
    caps_loops: true,
    ..NATIVE
};
const BROWSER: Target = Target {
    browser: true,
    ..NATIVE
};

/// A kernel of four invocations, whose body has the index `i` and the buffer `o`.
#[track_caller]
fn small(declarations: &str, body: &str) -> Kernel {
    kernel(&format!(
        "{declarations}
        @group(0) @binding(0) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"
    ))
}

/// Compares what a step makes of a kernel with a snapshot, and its results with the kernel's.
#[track_caller]
fn check(step: impl Fn(Kernel) -> Kernel, before: &Kernel, expected: &Expect) {
    let after = step(before.clone());
    expected.assert_eq(&after.to_string());
    assert_same_buffers(before, &after);
    check_all_steps(before);
}

/// What is printed for each target must mean the same as the kernel, and naga must take it.
#[track_caller]
fn check_all_steps(before: &Kernel) {
    for target in [NATIVE, OPENGL, BROWSER] {
        let source = printed(before, target);
        let mut after = kernel(&source);
        if target.browser {
            let was_uniform = divergent_barriers(before).is_empty();
            assert!(!was_uniform || divergent_barriers(&after).is_empty());
        } else {
            write_with_naga(&source, target);
            after = with_stale_workgroup_memory(&after);
        }
        assert_same_buffers(before, &after);
    }
}

#[track_caller]
fn printed(kernel: &Kernel, target: Target) -> String {
    let printed = print(&legalize(kernel, target).unwrap(), target);
    assert_eq!(printed.spans.len(), printed.source.lines().count());
    printed.source
}

fn write_with_naga(source: &str, target: Target) {
    let module = naga::front::wgsl::parse_str(source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(&module)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let mut text = String::new();
    if !target.opengl {
        spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
        let options = msl::Options {
            lang_version: (3, 0),
            ..Default::default()
        };
        msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        let (options, pipeline) = Default::default();
        let mut writer = hlsl::Writer::new(&mut text, &options, &pipeline);
        writer.write(&module, &info, None).unwrap();
    } else if !source.contains("enable f16;") && !source.contains("u64") {
        let options = glsl::Options {
            version: glsl::Version::Desktop(450),
            ..Default::default()
        };
        let pipeline = glsl::PipelineOptions {
            shader_stage: naga::ShaderStage::Compute,
            entry_point: "main".into(),
            multiview: None,
        };
        let checks = Default::default();
        let writer = glsl::Writer::new(&mut text, &module, &info, &options, &pipeline, checks);
        writer.unwrap().write().unwrap();
    }
}

/// The interpreter zeroes workgroup memory. A native device does not, so this fills it first.
fn with_stale_workgroup_memory(kernel: &Kernel) -> Kernel {
    fn fill(b: &mut Builder, place: &Place) {
        let ty = b.access_type(place);
        for index in 0..ty.part_count().unwrap_or(0) {
            let index = b.literal(index);
            fill(b, &place.clone().at(index));
        }
        if let Some((scalar, 1)) = ty.lanes() {
            let bits = if scalar == Scalar::Bool { 1 } else { 0x4321 };
            let stale = b.literal(Constant::splat(&ty, bits));
            b.store(place.clone(), stale);
        }
    }
    let (mut b, mut copier) = kernel.start_copy();
    for old in kernel.used_variables() {
        if kernel[old].space == Space::Workgroup {
            let variable = copier.variable(&mut b, old);
            fill(&mut b, &variable.into());
        }
    }
    b.barrier(Barrier::Workgroup);
    copier.statements(&mut b, &mut (), &kernel.body);
    b.finish()
}
