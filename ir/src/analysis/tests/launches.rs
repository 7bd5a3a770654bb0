//! What is proved of launches of small kernels, and what must not be.

use super::{LINE, Launch, SQUARE, exactly};
use crate::analysis::{BindingFacts, Facts, Interval, Summary, U32Range, analyze};
use crate::{AtomicOp, Op, testing};

fn whole(summary: &Summary) -> bool {
    summary.usage(0).is_some_and(|usage| usage.whole)
}

fn exclusive(summary: &Summary) -> bool {
    summary.usage(0).unwrap().exclusive.is_some()
}

fn ends(summary: &Summary) -> bool {
    summary.endless_loop.is_none()
}

#[test]
fn whole_writes_are_proved() {
    LINE.check(
        true,
        whole,
        &[
            "o[i] = 1u;",
            "if i >= arrayLength(&o) { return; } o[i] = x[i];",
            "if i < params.n { o[i] = 1u; }",
            "o[255u - i] = 1u;",
            "_ = find(); o[i] = 1u;",
            "if i > 0u && i - 1u < 255u { o[i] = 1u; } if i == 0u { o[0] = 1u; }",
            "switch x[i] { case 0u: { break; } default: {} } o[i] = 1u;",
            "switch params.w { case 16u: { o[i] = 1u; } default: {} }",
            "var k = 9u; reset(&k); o[i + k] = 1u;",
            "var k = 0u; while !(k >= 256u) { o[k] = 1u; k++; }",
            "o[group.x * 64u + thread] = 1u;",
            "if i < 128u { o[2u * i] = 1u; o[2u * i + 1u] = 2u; }",
            "if i < 100u { o[i] = 1u; } else { o[i] = 2u; }",
            "if x[i] > 3u { _ = x[0]; } o[i] = 1u;",
            "if i == 0u { for (var k = 0u; k < params.n; k++) { o[k] = k; } }",
            "for (var k = thread; k < params.n; k += 64u) { o[k] = k; }",
            "if i < 16u { for (var k = 0u; k < 16u; k++) { o[i * 16u + k] = k; } }",
            "let column = i % params.w; let row = i / params.w; o[row * params.w + column] = 1u;",
        ],
    );
    SQUARE.check(
        true,
        whole,
        &[
            "if id.x >= params.w || id.y >= 16u { return; } o[at(id.xy)] = 1u;",
            "if all(id.xy < vec2(params.w)) { o[at(id.xy)] = 1u; }",
            "let p = vec2i(id.xy); if p.x < 16 && p.y < 16 { o[p.y * 16 + p.x] = 1u; }",
            "let k = id.y * groups.x * 8u + id.x; if k < params.n { o[k] = 1u; }",
        ],
    );
    Launch { bytes: 16, ..LINE }.check(true, whole, &["if thread == 0u { o[group.x] = 1u; }"]);
}

#[test]
fn partial_writes_are_not_taken_for_whole() {
    LINE.check(
        false,
        whole,
        &[
            "if i < params.any { o[i] = 1u; }",
            "if i < 255u { o[i] = 1u; }",
            "if i != 7u { o[i] = 1u; }",
            "if i > 0u { o[i] = 1u; }",
            "if i < 5u || i > 6u { o[i] = 1u; }",
            "o[2u * i] = 1u;",
            "o[i << (2u * params.w)] = 1u;",
            "o[i] += 1u;",
            "o[i / 2u] = 1u;",
            "o[find()] = 1u;",
            "let a = x[0] == 0u; var b = f32(x[1]) > 1.0; if a { b = i < 9u; } if !b { o[i] = 1u; }",
            "var k = 0u; loop { o[k] = 1u; if k >= (x[0] & 255u) { break; } k++; }",
            "var k = 0u; for (; k < 256u; k++) {} o[k - 1u] = 1u;",
            "switch params.w { case 15u: { o[i] = 1u; } default: {} }",
            "if i % 2u == 0u { o[i] = 1u; }",
            "if x[i] == 0u { return; } o[i] = 1u;",
            "if x[i] == 0u { if x[0] == 0u { return; } } o[i] = 1u;",
            "if thread < 32u { o[i] = 1u; }",
            "switch x[i] { case 0u: { return; } default: {} } o[i] = 1u;",
            "for (var k = 0u; k < 4u; k++) { if x[k] == 0u { return; } } o[i] = 1u;",
            "for (var k = 0u; k < 256u; k++) { o[k] = 1u; if x[k] == 0u { break; } }",
            "for (var k = 0u; k < 256u; k++) { if x[k] == 0u { continue; } o[k] = 1u; }",
            "for (var k = 0u; k < 256u; k += 2u) { o[k] = 1u; }",
            "for (var k = thread; k < 256u; k += 65u) { o[k] = 1u; }",
        ],
    );
    Launch {
        element: "vec3u",
        ..LINE
    }
    .check(false, whole, &["o[i] = vec3u();"]);
    Launch {
        element: "vec4u",
        ..LINE
    }
    .check(false, whole, &["o[i].x = 1u;"]);
    Launch {
        element: "vec4u",
        bytes: 24,
        ..LINE
    }
    .check(false, whole, &["o[i] = vec4u();"]);
    Launch {
        element: "array<u32, 2>",
        ..LINE
    }
    .check(false, whole, &["o[0][i] = 1u;"]);
    for x in [
        U32Range::up_to(4),
        U32Range::exactly(0),
        U32Range::exactly(3),
    ] {
        Launch {
            workgroups: [x, U32Range::exactly(1), U32Range::exactly(1)],
            ..LINE
        }
        .check(false, whole, &["o[i] = 1u;"]);
    }
}

#[test]
fn invocations_that_keep_apart_are_told_from_those_that_meet() {
    LINE.check(
        true,
        exclusive,
        &[
            "o[i] += 1u;",
            "o[2u * i] = o[2u * i + 1u];",
            "if i > 0u { o[i - 1u] = 1u; }",
            "if thread == 0u { o[group.x] = 1u; }",
            "for (var k = 0u; k < 4u; k++) { o[i * 4u + k] += 1u; }",
            "for (var k = i; k < 4096u; k += groups.x * 64u) { o[k] += 1u; }",
            "o[i * 4u + (x[i] & 3u)] = 1u;",
        ],
    );
    LINE.check(
        false,
        exclusive,
        &[
            "o[i] = o[i + 1u];",
            "o[0] = i;",
            "o[i / 2u] = 1u;",
            "o[x[i]] = 1u;",
            "o[thread] = 1u;",
            "o[group.x] = 1u;",
            "o[i * 33554432u] = 1u;",
            "o[min(i, 100u)] = 1u;",
            "o[i + params.any] = 1u;",
            "var k = i; reset(&k); o[k] = 1u;",
            "var k = i; if x[i] > 0u { k = 0u; } o[k] = 1u;",
            "for (var k = 0u; k <= 4u; k++) { o[i * 4u + k] += 1u; }",
            "for (var k = i; k < 4096u; k += 128u) { o[k] += 1u; }",
        ],
    );
    SQUARE.check(
        true,
        exclusive,
        &["if id.x < params.w { o[at(id.xy)] += 1u; }"],
    );
    SQUARE.check(false, exclusive, &["o[at(id.xy)] += 1u;", "o[id.x] += 1u;"]);
}

#[test]
fn loops_that_end_are_told_from_those_that_may_not() {
    LINE.check(
        true,
        ends,
        &[
            "for (var k = 0u; k < params.any; k++) {}",
            "for (var k = 0u; k <= params.n; k += 2u) { if x[k] == 0u { continue; } }",
            "for (var k = -3; k <= 3; k++) { for (var j = k; j > -9; j--) {} }",
            "for (var k = params.any; k > 0u; k >>= 1u) {}",
            "for (var k = 1u; k < 64u; k *= 2u) {}",
            "var k = 0u; while k < 9u && x[k] > 0u { k++; }",
            "var k = 0u; loop { if k >= 9u { break; } k += 3u; }",
            "_ = find();",
            "var k = 0u; loop { continuing { k++; break if k >= 9u; } }",
            "var k = 0u; loop { k++; if k >= params.any { break; } }",
            "var k = 9u; loop { continuing { k--; break if k == 0u; } }",
        ],
    );
    LINE.check(
        false,
        ends,
        &[
            "for (var k = 0u; k < 9u; k++) { reset(&k); }",
            "var k = 0u; while k < 9u { if x[k] == 0u { continue; } k++; }",
            "for (var k = 0u; k < 9u; k += params.any & 1u) {}",
            "for (var k = 0u; k < 9u; k += 0u) {}",
            "for (var k = i; k < 9u; k *= 2u) {}",
            "for (var k = 0u; k <= params.any; k++) {}",
            "for (var k = 0u; k < params.any; k += 2u) {}",
            "for (var k = 9u; k >= 0u; k--) {}",
            "for (var k = 9u; k >= 0u; k /= 2u) {}",
            "for (var k = 0.0; k < 1e9; k += 1.0) {}",
            "var n = 1u; for (var k = 0u; k != n; k++) { n++; }",
            "while o[0] == 0u {}",
            "var k = 0u; loop { continuing { k++; break if k > params.any; } }",
            "var k = 0u; loop { continuing { k += 2u; break if k >= params.any; } }",
            "var k = params.any; loop { continuing { k -= 2u; break if k == 0u; } }",
            "var k = 0u; while k < 9u { k++; for (var j = 0u; j < 2u; j++) { k = j; } }",
            "for (var k = 0u; k < 9u; k++) { loop { if x[k] == 0u { break; } } }",
        ],
    );
}

#[test]
fn turns_add_up_over_loops() {
    let summary =
        LINE.summary("for (var k = 0u; k < 10u; k++) { for (var j = 0u; j < params.w; j++) {} }");
    assert_eq!(summary.turns, 11 + 11 * 17);
}

#[test]
fn turns_count_each_call_and_saturate() {
    assert_eq!(LINE.summary("_ = find(); _ = find();").turns, 2 * 257);
    assert_eq!(
        LINE.summary("while x[0] == 0u {} _ = find();").turns,
        u64::MAX
    );
}

#[test]
fn deep_nests_of_loops_are_followed() {
    let open = "for (var k = 0u; k < 1u; k++) {".repeat(24);
    let summary = LINE.summary(&format!("{open} o[i] = 1u; {}", "}".repeat(24)));
    assert_eq!(summary.turns, (1 << 25) - 2);
    assert!(exclusive(&summary));
}

#[test]
fn a_branch_costs_only_the_variables_that_it_assigns() {
    let lines = (0..3000).map(|n| format!("var v{n} = 0u; if x[{n}] > 0u {{ v{n} = 1u; }}"));
    assert!(whole(
        &LINE.summary(&(lines.collect::<String>() + "o[i] = 1u;"))
    ));
}

#[test]
fn many_guards_and_many_exits_are_followed() {
    let lines = |line: fn(u32) -> String| String::from_iter((0..1000).map(line));
    let variables = lines(|n| format!("var v{n} = 0u;"));
    let exits = lines(|n| format!("v{n} = 1u; if x[{n}] > 7u {{ continue; }}"));
    let body =
        format!("{variables} for (var k = 0u; k < 4u; k++) {{ {exits} o[i + v0 - 1u] = 1u; }}");
    let summary = LINE.summary(&body);
    assert!(exclusive(&summary) && ends(&summary));
}

#[test]
fn the_first_and_the_last_of_many_guards_are_kept() {
    let others = (0..40).map(|n| format!("if x[{n}] % 9u + i > 200u {{ return; }}"));
    let others = String::from_iter(others);
    let (index, guard) = ("let k = x[i] % 256u + i;", "if k >= 256u { return; }");
    for [first, last] in [[guard, ""], ["", guard]] {
        let summary = LINE.summary(&format!("{index} {first} {others} {last} o[k] = 1u;"));
        assert!(summary.usage(0).unwrap().in_bounds);
    }
}

#[test]
fn indices_in_bounds_are_told_from_others() {
    let in_bounds = |summary: &Summary| summary.usage(0).unwrap().in_bounds;
    LINE.check(
        true,
        in_bounds,
        &[
            "o[i] = 1u;",
            "if x[i] < arrayLength(&o) { o[x[i] % 256u] = 1u; }",
            "let k = x[i]; if k > 0u && k - 1u < 256u { o[k - 1u] = 1u; }",
            "o[clamp(i32(i) - 1, 0, 255)] = 1u;",
            "o[u32(x[i] > 3u)] = 1u;",
            "let k = x[i]; if i < 9u { if k > 5u { return; } } else if k > 255u { return; } o[k] = 1u;",
        ],
    );
    LINE.check(
        false,
        in_bounds,
        &["o[i + 1u] = 1u;", "o[i - 1u] = 1u;", "o[x[i]] = 1u;",
            "let k = x[i]; if i < 9u { if k > 5u { return; } } else if k > 256u { return; } o[k] = 1u;",
            "let k = x[i]; if i < 9u { if k > 5u { return; } } o[k] = 1u;",
            "let k = x[i] % 256u + i; if i < 9u { if k > 5u { return; } } o[k] = 1u;"],
    );
    Launch {
        element: "array<u32, 2>",
        ..LINE
    }
    .check(false, in_bounds, &["o[0][i % 3u] = 1u;"]);
}

#[test]
fn shared_reads_and_atomic_operators_are_kept() {
    let summary = LINE.summary("if i > 0u { o[i] = x[i - 1u] + x[i] + x[i + 1u] + x[group.x]; }");
    let usage = summary.usage(1).unwrap();
    let reads = usage.read_footprints.iter();
    let reads =
        Vec::from_iter(reads.map(|read| (read.factors[0], read.factors[3], read.own_bytes())));
    assert_eq!(usage.exclusive, None);
    assert_eq!(
        reads,
        [(4, 0, Interval::new(-4, 7)), (0, 4, Interval::new(0, 3))]
    );
    assert_eq!(summary.usage(0).unwrap().read_footprints, []);

    let body = "atomicAdd(&o[0], 1u); atomicMax(&o[1], i); atomicAdd(&o[2], atomicLoad(&o[3]));";
    let summary = Launch {
        element: "atomic<u32>",
        ..LINE
    }
    .summary(body);
    assert_eq!(
        summary.usages[0].atomics[..],
        [Op::Add, Op::Max].map(AtomicOp::Update)
    );
}

#[test]
fn every_store_to_a_texture_counts() {
    // Each body, and whether it is whole, exclusive and in bounds on 16 × 16 texels in 2 layers.
    for (body, expected) in [
        ("put(id);", [true, true, false]),
        (
            "if all(id.xy < textureDimensions(t)) { put(id); }",
            [true, true, true],
        ),
        (
            "if id.x < 15u && id.y < 16u { put(id); }",
            [false, true, true],
        ),
        ("if id.z == 0u { put(id); }", [false, true, false]),
        (
            "put(id); if id.x % 2u == 0u { put(vec3u()); }",
            [true, false, false],
        ),
    ] {
        let kernel = testing::kernel(&format!(
            "@group(0) @binding(0) var t: texture_storage_2d_array<r32uint, write>;
             fn put(at: vec3u) {{ textureStore(t, at.xy, at.z, vec4u()); }}
             @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {{ {body} }}"
        ));
        let texture = BindingFacts {
            binding: 0,
            size: 512,
            words: exactly([16, 16, 2]).into(),
        };
        let facts = Facts {
            workgroups: exactly([3, 3, 2]),
            bindings: smallvec::smallvec![texture],
        };
        let usage = &analyze(&kernel, &facts).unwrap().usages[0];
        assert_eq!(
            [usage.whole, usage.exclusive.is_some(), usage.in_bounds],
            expected,
            "{body}"
        );
    }
}
