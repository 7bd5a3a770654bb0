//! Indices that are out of bounds, endless loops, and arguments that do not suit their bindings.

use kernelgraph_ir::{Argument, Diagnostic, Format, Sampler, TextureShape};

use crate::launch::{Launch, Stage};

#[track_caller]
fn refusal(launch: &Launch, stage: &Stage, message: &str) -> Diagnostic {
    let error = launch.try_run(stage).expect_err(message);
    assert!(error.message.contains(message), "{error}");
    error
}

/// Invocation `i` has the index `at`: 2, 3, -1 or the least integer. Each array has three elements.
fn indexing(body: &str) -> Launch {
    let launch = Launch::new(&format!(
        "struct Pair {{ first: array<i32, 3>, second: array<i32> }}
        @group(0) @binding(0) var<storage, read_write> pair: Pair;
        @group(0) @binding(1) var<storage, read_write> cells: array<atomic<i32>>;
        @group(0) @binding(2) var<storage, read_write> out: array<i32>;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {{
            let at = array(2, 3, -1, -2147483648)[i];
            var own = array(10, 20, 30);
            {body}
        }}"
    ));
    let part = |memory, range| Argument::Buffer { memory, range };
    let launch = launch.bind("pair", part(0, 4..28), &[9, 1, 2, 3, 4, 5, 6, 9]);
    let launch = launch.bind("cells", part(1, 4..16), &[9, 1, 2, 3, 9]);
    launch.buffer("out", &[9; 4])
}

#[test]
fn a_load_out_of_bounds_gives_zero() {
    for (load, within) in [
        ("pair.first[at]", 3),
        ("pair.second[at]", 6),
        ("own[at]", 30),
        ("vec3(7, 8, at)[at]", 2),
        ("i32(mat3x2f(1, 2, 3, 4, 5, 6)[at].y)", 6),
        ("atomicAdd(&cells[at], 1)", 3),
    ] {
        let launch = indexing(&format!("out[i] = {load};"));
        for stage in launch.optimized(0) {
            let found: Vec<i32> = launch.result(&stage, "out");
            assert_eq!(found, [within, 0, 0, 0], "`{load}` after {}", stage.name);
        }
    }
}

#[test]
fn a_store_out_of_bounds_changes_nothing() {
    let launch = indexing(
        "pair.first[at] = -at;
        pair.second[at] = at * 10;
        atomicAdd(&cells[at], 100);
        own[at] = 0;
        out[i] = own[0] + own[1] + own[2];",
    );
    launch.expect("pair", &[9, 1, 2, -2, 4, 5, 20, 9]);
    launch.expect("cells", &[9, 1, 2, 103, 9]);
    launch.expect("out", &[30, 60, 60, 60]);
}

#[test]
fn an_endless_loop_is_an_error_that_points_at_it() {
    let mut launch = indexing(
        "for (var turn = 0; turn < 3; turn++) {
            while out[i] == 9 {
                for (var short = 0; short < 5; short++) { pair.first[0] += 1; }
            }
        }",
    );
    launch.options.step_limit = 10_000;
    let error = refusal(&launch, &launch.lowered(), "this loop has not ended");
    assert!(launch.source[error.span.range()].starts_with("while"));
}

#[test]
fn the_step_limit_is_for_each_workgroup() {
    let mut launch = indexing("for (var turn = 0; turn < 10; turn++) { out[i] += 1; }");
    launch.options.step_limit = 1000;
    let launch = launch.workgroups([50, 1, 1]);
    assert_eq!(launch.result::<i32>(&launch.lowered(), "out"), [509; 4]);
}

#[test]
fn an_argument_that_does_not_suit_is_an_error_that_names_its_variable() {
    let (float, memory) = (TextureShape::d2(2, 2, Format::R32Float), 1);
    let launch = Launch::new(
        "@group(0) @binding(0) var<storage, read_write> out: array<vec4f>;
        @group(0) @binding(1) var t: texture_2d<f32>;
        @compute @workgroup_size(1) fn main() { out[0] = textureLoad(t, vec2(0), 0); }",
    );
    let launch = launch.buffer("out", &[0; 4]).texture("t", float, &[0; 4]);
    let buffer = |memory, range| Argument::Buffer { memory, range };
    let texture = |shape, levels| Argument::Texture {
        memory,
        shape,
        levels,
    };
    let integer = TextureShape::d2(2, 2, Format::R32Uint);
    let volume = TextureShape::d3(2, 2, 1, Format::R32Float);
    for (at, argument, message) in [
        (0, buffer(0, 0..12), "`out` needs 16 bytes, and is given 12"),
        (0, buffer(0, 4..20), "bytes 4..20 of memory 0, which has 16"),
        (0, buffer(7, 0..16), "of memory 7, which has 0"),
        (
            0,
            Argument::Sampler(Sampler::linear()),
            "`out` has the type",
        ),
        (1, buffer(0, 0..16), "`t` has the type texture_2d<f32>"),
        (1, texture(integer, 0..1), "`t` has the type"),
        (1, texture(volume, 0..1), "`t` has the type"),
        (1, texture(float, 0..2), "levels 0..2 of a texture with 1"),
        (1, texture(float.mips(2), 0..2), "bytes 0..20 of memory 1"),
    ] {
        let mut stage = launch.lowered();
        stage.arguments[at] = argument;
        refusal(&launch, &stage, message);
    }
    let mut stage = launch.lowered();
    stage.arguments.pop();
    refusal(&launch, &stage, "has 2 bindings, and is given 1");
}

#[test]
fn what_is_past_the_interpreters_limits_is_refused() {
    let mut launch = indexing("");
    launch.options.subgroup_size = 48;
    refusal(&launch, &launch.lowered(), "a power of two from 4 to 128");
    for (threads, length, message) in [
        (70_000, 1, "a workgroup has 70000 invocations"),
        (60_000, 5000, "need more than the interpreter's"),
    ] {
        let launch = Launch::new(&format!(
            "@compute @workgroup_size({threads}) fn main() {{ var own: array<u32, {length}>; own[0] = 1; }}"
        ));
        refusal(&launch, &launch.lowered(), message);
    }
}
