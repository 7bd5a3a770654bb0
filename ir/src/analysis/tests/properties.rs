//! What is true of a kernel on any launch.

use super::LINE;
use crate::analysis::{KernelProperties, divergent_barriers};
use crate::testing;

fn properties(body: &str) -> KernelProperties {
    KernelProperties::of(&LINE.kernel(body))
}

#[test]
fn a_buffer_is_an_input_of_barriers_only_if_a_branch_depends_on_it() {
    for (body, inputs) in [
        (
            "var n = 0u; n = x[0]; if n > 1u { workgroupBarrier(); }",
            &[1][..],
        ),
        ("if find() > 1u { workgroupBarrier(); }", &[1]),
        ("if x[0] > 1u { o[i] = subgroupAdd(i); }", &[1]),
        (
            "o[i] = x[i]; if params.n > arrayLength(&x) { workgroupBarrier(); }",
            &[2],
        ),
        ("if x[0] > 1u { o[i] = 1u; }", &[]),
    ] {
        assert_eq!(properties(body).barrier_inputs, inputs, "{body}");
    }
}

#[test]
fn indices_are_inputs_of_control_and_stored_values_are_not() {
    assert_eq!(properties("o[at(id.xy)] = x[i];").control_inputs, [2]);
    assert_eq!(properties("o[i] = params.n * x[i];").control_inputs, [0; 0]);
}

#[test]
fn only_the_global_id_hides_the_workgroups() {
    assert!(!properties("o[i] = id.y;").sees_workgroups);
    for body in [
        "o[i] = thread;",
        "o[i] = groups.x;",
        "storageBarrier();",
        "o[i] = subgroupAdd(i);",
    ] {
        assert!(properties(body).sees_workgroups, "{body}");
    }
}

#[test]
fn moving_floats_is_not_computing_with_them() {
    let computes = |body| properties(body).float_operation.is_some();
    assert!(!computes(
        "o[i] = bitcast<u32>(vec2(-bitcast<f32>(x[i]), 1.0).x);"
    ));
    assert!(computes("o[i] = u32(bitcast<f32>(x[i]));"));
    assert!(computes("if bitcast<f32>(x[i]) > 1.0 { o[i] = 1u; }"));
}

#[test]
fn workgroup_memory_is_counted_in_sixteens_where_it_is_used() {
    let kernel = testing::kernel(
        "var<workgroup> a: array<u32, 5>; var<workgroup> b: u32; var<workgroup> unused: u32;
         @compute @workgroup_size(1) fn main() { a[b] = 1u; }",
    );
    assert_eq!(KernelProperties::of(&kernel).workgroup_bytes, 48);
}

/// Each body, and whether WGSL's uniformity analysis refuses it.
const BARRIER_BODIES: [(&str, bool); 27] = [
    ("if lane == 0u { workgroupBarrier(); }", true),
    ("if lane > 9u { return; } workgroupBarrier();", true),
    ("if lane == 0u { wait(); }", true),
    ("wait_if(lane < 9u);", true),
    ("if twice(lane) < 99u { wait(); }", true),
    ("if is_set() { wait(); }", true),
    ("if common_word == 0u { wait(); }", true),
    ("if n == 0u && lane < 9u { wait(); }", true),
    (
        "var x = 0u; if lane > 9u { x = 1u; } if x == 0u { wait(); }",
        true,
    ),
    ("for (var i = lane; i < 8u; i += 8u) { wait(); }", true),
    ("loop { wait(); if lane < 9u { break; } }", true),
    ("switch lane { case 9u: {} default: { wait(); } }", true),
    (
        "var x = 0u; for (var i = 0u; i < 4u; i++) { if x == 0u { wait(); } x = lane; }",
        true,
    ),
    (
        "var v = vec2(lane, 0u); v.y = n; if v.x == 0u { wait(); }",
        true,
    ),
    ("if sign_of(lane) == 0u { wait(); wait(); }", true),
    (
        "y[0] = sign_of(lane); if sign_of(n) == 0u { wait(); }",
        false,
    ),
    ("if group.x == 0u { wait(); }", false),
    ("wait_if(n == 0u);", false),
    ("if twice(group.x) == n { wait(); }", false),
    ("if is_set() { y[0] = 1u; } wait();", false),
    ("if arrayLength(&y) <= group.x { return; } wait();", false),
    (
        "if workgroupUniformLoad(&common_word) == 0u { wait(); }",
        false,
    ),
    ("var x = lane; x = n; if x == 0u { wait(); }", false),
    (
        "var x = 0u; if n == 0u { x = lane; } else if x == 0u { wait(); }",
        false,
    ),
    (
        "for (var i = 0u; i < 4u; i++) { if lane < i { y[0] = 1u; } wait(); }",
        false,
    ),
    (
        "for (var i = 0u; i < 4u; i++) { if lane < i { break; } } wait();",
        false,
    ),
    (
        "switch lane { case 9u: { break; } default: {} } wait();",
        false,
    ),
];

#[test]
fn only_divergent_barriers_are_found() {
    for (body, divergent) in BARRIER_BODIES {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
             @group(0) @binding(1) var<uniform> n: u32;
             var<workgroup> common_word: u32;
             fn wait() {{ workgroupBarrier(); }}
             fn wait_if(test: bool) {{ if test {{ workgroupBarrier(); }} }}
             fn twice(x: u32) -> u32 {{ var sum = x; sum += x; return sum; }}
             fn sign_of(x: u32) -> u32 {{ if x == 0u {{ return 0u; }} return 1u; }}
             fn is_set() -> bool {{ return y[0] > 0u; }}
             @compute @workgroup_size(8)
             fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {{ {body} }}"
        );
        let found = divergent_barriers(&testing::kernel(&source));
        assert_eq!(found.len(), usize::from(divergent), "{body}");
        assert!(
            found
                .iter()
                .all(|span| source[span.range()].starts_with("workgroupBarrier"))
        );
    }
}
