use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::{BindingFacts, Entry, Facts, Summary, Traits, Word, analyze};

/// A launch of `body`, which can use `o` (256 words), `x`, and `params` = `{ n: 256, w: 16, any }`.
pub(super) struct Launch {
    pub element: &'static str,
    pub size: &'static str,
    pub workgroups: [Word; 3],
    pub bytes: u64,
}

pub(super) const LINE: Launch = Launch {
    element: "u32",
    size: "64",
    workgroups: exactly([4, 1, 1]),
    bytes: 1024,
};
/// 24 × 24 threads, so 8 too many on each axis for a 16 × 16 image.
const SQUARE: Launch = Launch {
    size: "8, 8",
    workgroups: exactly([3, 3, 1]),
    ..LINE
};

const fn exactly([x, y, z]: [u32; 3]) -> [Word; 3] {
    [Word::exactly(x), Word::exactly(y), Word::exactly(z)]
}

impl Launch {
    fn with<T>(&self, body: &str, look: impl FnOnce(Entry<'_>, &Facts) -> T) -> T {
        let Self { element, size, .. } = self;
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> o: array<{element}>;
             @group(0) @binding(1) var<storage> x: array<u32>;
             struct Params {{ n: u32, w: u32, any: u32 }}
             @group(0) @binding(2) var<uniform> params: Params;
             fn at(p: vec2u) -> u32 {{ return p.y * params.w + p.x; }}
             fn reset(k: ptr<function, u32>) {{ *k = 0u; }}
             fn find() -> u32 {{ for (var k = 0u; k < 256u; k++) {{ if x[k] == 0u {{ return k; }} }} return 0u; }}
             @compute @workgroup_size({size})
             fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                     @builtin(local_invocation_index) thread: u32, @builtin(num_workgroups) groups: vec3u) {{
                 let i = id.x; {body}
             }}"
        );
        let module = naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|e| panic!("{}", e.emit_to_string(&source)));
        let info = Validator::new(ValidationFlags::all(), Capabilities::all())
            .validate(&module)
            .unwrap();
        let words = [
            vec![],
            vec![],
            vec![Word::exactly(256), Word::exactly(16), Word::ANY],
        ];
        let globals = module.global_variables.iter().zip(words);
        let bindings = globals
            .map(|((global, _), words)| BindingFacts {
                global,
                size: self.bytes,
                words,
            })
            .collect();
        look(
            Entry {
                module: &module,
                info: &info,
                index: 0,
            },
            &Facts {
                workgroups: self.workgroups,
                bindings,
            },
        )
    }

    pub fn summary(&self, body: &str) -> Summary {
        self.with(body, |entry, facts| analyze(entry, facts).unwrap())
    }

    #[track_caller]
    fn check(&self, expected: bool, property: fn(&Summary) -> bool, bodies: &[&str]) {
        for body in bodies {
            assert_eq!(property(&self.summary(body)), expected, "{body}");
        }
    }
}

fn whole(summary: &Summary) -> bool {
    summary.usages.first().is_some_and(|usage| usage.whole)
}

fn exclusive(summary: &Summary) -> bool {
    summary.usages[0].exclusive.is_some()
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
    for x in [Word::up_to(4), Word::exactly(0), Word::exactly(3)] {
        Launch {
            workgroups: [x, Word::exactly(1), Word::exactly(1)],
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
fn a_buffer_steers_only_if_a_branch_depends_on_it() {
    let steers = |body| {
        LINE.with(body, |entry, _| {
            Traits::of(entry)
                .steering
                .iter()
                .any(|global| global.index() == 1)
        })
    };
    assert!(steers(
        "var n = 0u; n = x[0]; if n > 1u { workgroupBarrier(); }"
    ));
    assert!(steers("if find() > 1u { workgroupBarrier(); }"));
    assert!(!steers(
        "o[i] = x[i]; if params.n > arrayLength(&x) { workgroupBarrier(); }"
    ));
    assert!(!steers("if x[0] > 1u { o[i] = 1u; }"));
}
