//! What valid WGSL computes.

use super::{gives, gives_with, lower, run};

/// Each row is an expression, and its value as a `u32`.
#[track_caller]
fn values(rows: &[(&str, u32)]) {
    for (expression, value) in rows {
        gives(
            &format!("enable f16; ## y[0] = u32({expression});"),
            &[*value],
        );
    }
}

#[test]
fn literals() {
    values(&[
        ("0xFFFFFFFFu", u32::MAX),
        ("0X1f", 31),
        ("0x1e+1", 31),
        ("0x1.8p1", 3),
        ("0x.fP4f", 15),
        ("0x1.f * 16", 31),
        ("1.e2 + .5e+1 + 20e-1 + 01.", 108),
        ("3f + f32(4h)", 7),
        ("bitcast<u32>(0x1p-149f)", 1),
        ("bitcast<u32>(-0.0f)", 1 << 31),
        ("bitcast<u32>(3.4028235e38f)", 0x7f7f_ffff),
        // The first is just past a tie, which rounding to an `f64` first would lose.
        ("bitcast<u32>(1.00000005960464477540f)", 0x3f80_0001),
        ("bitcast<u32>(0x1.000001p0f)", 0x3f80_0000),
        ("0x1.00000000000008000001p0 > 1", 1),
        ("0xFFFFFFFFFFFFFFFFlu >> 60", 15),
        (
            "1 /* a /* nested */ comment */ + 1 // and a line\u{2028} + 1",
            3,
        ),
    ]);
    gives("\u{feff} ## let größe = 2u;\r\n y[0] = größe;", &[2]);
}

#[test]
fn precedence_and_templates() {
    values(&[
        ("2 + 3 * 4 - 10 / 5 % 3", 12),
        ("20 - 5 - 3", 12),
        ("5--3", 8),
        ("--5 + ~-3", 7),
        ("1 | 6 ^ 3 & 5", 7),
        ("1 << 1 + 1", 4),
        ("1 < 2 == true", 1),
        ("true || false && false", 1),
        ("one < 2 || one > 3", 1),
        ("select(3u, 4u, (one < 2) == (3 > one))", 4),
        ("array(one < 2, (one > 2))[0]", 1),
        ("array<u32, 1 << 1>(5, 6)[1]", 6),
        ("array<u32, select(1, 2, 3 > 2)>(5, 6)[1]", 6),
        ("array<vec2<u32>, 1,>(vec2(7, 8,),)[0].y", 8),
    ]);
    gives(
        "var a: array<vec2<u32>,1>=array(vec2(8u)); a[0].x>>=2; y[0]=a[0].x;",
        &[2],
    );
}

#[test]
fn constant_expressions() {
    values(&[
        ("(1 << 40) >> 38", 4),
        ("(-1 >> 70) + 2", 1),
        ("5000000000 / 5", 1_000_000_000),
        ("-7 / 2 + 10", 7),
        ("-7 % 4 + 10", 7),
        ("0u - 1u", u32::MAX),
        ("2147483647i + 1i", 1 << 31),
        ("-1.5", 0),
        ("1e20f", 4_294_967_040),
        ("1e60 / 1e58 + 0.5", 100),
        ("16777217.0 - 16777216.0", 1),
        ("16777217.0f - 16777216.0", 0),
        ("1 / 2 * 2.0", 0),
        ("1 / 2.0 * 2", 1),
        ("vec4(vec3u(), 1).y", 0),
        ("vec4(1, vec2(2, 3), 4).wzx.y", 3),
        ("(10 - vec2(1, 2) * 3).g", 4),
        ("(mat2x2(1, 2, 3, 4) * vec2(1, 10)).y", 42),
        ("(vec2(1, 10) * mat2x2(1, 2, 3, 4)).y", 43),
        ("transpose(mat2x3(1, 2, 3, 4, 5, 6) * 2)[2][0]", 6),
        (
            "(mat2x2f(5, 5, 5, 5) - mat2x2f(mat2x2h(1, 2, 3, 4)))[1].x",
            2,
        ),
        ("mix(vec2(0, 8), vec2(4, 16), 0.25).y", 10),
        ("modf(2.75).whole + modf(2.75).fract * 4", 5),
        ("frexp(24.0).exp", 5),
        ("frexp(vec2(24h)).fract.x * 4", 3),
        ("countLeadingZeros(1)", 31),
        ("array(1, 2.5)[1] * 2", 5),
        ("bitcast<f32>(0x7f800000) > 3e38", 1),
        ("false && 1 / 0 == 1", 0),
        ("true || i32(5000000000) == 1", 1),
    ]);
    gives(
        "const c = false && array(1, 2)[5] == 1; ## y[0] = u32(c) + 3;",
        &[3],
    );
    gives(
        "const c = 3; const_assert c == 3; ## let f: f32 = c; y[0] = c * u32(f);",
        &[9],
    );
}

#[test]
fn a_let_follows_the_rules_of_run_time() {
    gives("let z = 0u; y[0] = 7 / z; y[1] = 7 % z;", &[7, 0]);
    gives("let n = 33u; y[0] = 1u << n;", &[2]);
    gives(
        "let least = -2147483648; y[0] = u32(least / -1);",
        &[1 << 31],
    );
    gives("let a = 16777217.0; y[0] = u32(a);", &[16_777_216]);
    gives("y[0] = u32(1 << (one + 30));", &[1 << 31]);
}

#[test]
fn invalid_wgsl_that_wgpu_accepts_keeps_its_meaning() {
    gives("var hash = 0x9e3779b9; y[0] = hash >> 28;", &[9]);
    gives(
        "const T = array(1, 0xb5c0fbcf); ## y[0] = T[one];",
        &[0xb5c0_fbcf],
    );
    gives("y[0] = 0x80000000 >> one;", &[1 << 30]);
    gives("y[0] = select(0, 0xFFFFFFFF, one == 1);", &[u32::MAX]);
    gives("let big = 5000000000; y[0] = u32(big / 1e9);", &[5]);
    gives(
        "let k = 1u; switch one { case k: { y[0] = 5; } default {} }",
        &[5],
    );
    gives(
        "loop { continue; const c = 4; continuing { y[0] = c; break if true; } }",
        &[4],
    );
    gives(
        "struct S { a: array<atomic<u32>, 2>, b: u32 } var<workgroup> s: array<S, 2>; ##
        s[0].a[1] = 6; s[0].b = 7; s[1] = s[0]; let copy: S = s[1];
        y[0] = atomicLoad(&s[1].a[1]); y[1] = copy.b;",
        &[6, 7],
    );
    gives("y[0] = bitcast<u32>(vec2(0f, 2f)).y;", &[1 << 30]);
    gives("y[0] = u32((-mat2x2(1, 2, 3, -4))[1].y);", &[4]);
    gives("_ = y; _ = 1 << 40; y[0] = 1;", &[1]);
}

#[test]
fn operands_are_evaluated_from_left_to_right() {
    let gives = |statements, expected: &[u32]| {
        let next = "var<private> n = 1u; fn next() -> u32 { n++; return n; }";
        gives(&format!("{next} ## {statements}"), expected);
    };
    gives("y[0] = n * 100 + next() * 10 + n;", &[122]);
    gives("n += next(); y[0] = n;", &[3]);
    gives("y[n] = next();", &[0, 2, 0]);
    gives("y[next()] += next();", &[0, 0, 3, 0]);
    gives("y[next()]++; y[0] = n;", &[2, 0, 1]);
    gives(
        "let v = vec3(n, next(), n); y[0] = v.x; y[1] = v.z;",
        &[1, 2],
    );
    gives("y[0] = select(next(), next(), false); y[1] = n;", &[2, 3]);
    gives("_ = next(); next(); y[0] = n;", &[3]);
    gives("y[0] = u32(one == 0 && next() > 0); y[1] = n;", &[0, 1]);
    gives("y[0] = u32(one == 1 && next() == 2); y[1] = n;", &[1, 2]);
    gives("y[0] = u32(one == 1 || next() == 0); y[1] = n;", &[1, 1]);
    gives("y[0] = u32(next() == 0 || next() == 3); y[1] = n;", &[1, 3]);
    gives("y[0] = u32(false && next() > 0); y[1] = n;", &[0, 1]);
    gives("y[0] = u32((one == 0) & (next() > 0)); y[1] = n;", &[0, 2]);
    gives(
        "if next() == 9 {} else if next() == 3 {} else if next() == 4 {} y[0] = n;",
        &[3],
    );
    gives("while next() < 5 { y[0]++; }", &[3]);
    gives(
        "switch next() { case 1 {} case 2 { y[0] = n; } default {} }",
        &[2],
    );
}

#[test]
fn pointers() {
    gives(
        "fn swap(a: ptr<function, u32>, b: ptr<function, u32>) { let t = *a; *a = *b; *b = t; } ##
        var v = array(3u, 4u); swap(&v[0], &v[one]); y[0] = v[0]; y[1] = v[1];",
        &[4, 3],
    );
    gives("var i = 0; let p = &y[i]; i = 1; *p = 5;", &[5, 0]);
    gives(
        "struct S { v: vec3u } ## var s: S; let p = &s; p.v[1] = 2; (*p).v.z++; *&s.v.x = 3;
        let q = &p.v; y[0] = dot(q.zyx, vec3(100, 10, 1));",
        &[123],
    );
    gives(
        "fn last(a: ptr<storage, array<u32>, read_write>) { a[arrayLength(a) - 1] = 9; } ## last(&y);",
        &[0, 0, 9],
    );
    gives(
        "var<workgroup> a: atomic<u32>; fn add(p: ptr<workgroup, atomic<u32>>) -> u32 { return atomicAdd(p, 2); } ##
        add(&a); y[0] = add(&a); y[1] = atomicCompareExchangeWeak(&a, 4, 9).old_value;
        y[2] = workgroupUniformLoad(&a);",
        &[2, 4, 9],
    );
    gives(
        "var<private> g = 1u; fn f(copy: u32) -> u32 { g = 5; return copy; } ## y[0] = f(g);",
        &[1],
    );
    gives("y[0xFFFFFFFFu] = 1;", &[0]);
}

#[test]
fn loops() {
    gives(
        "for (var i = 0u; i < 5; i++) { if i % 2 == 0 { continue; } y[0] += i; }",
        &[4],
    );
    gives(
        "for (var i = 0; i < 3; i++) { var fresh: u32; fresh++; y[0] += fresh; }",
        &[3],
    );
    gives(
        "var i = 0u;
        loop { let step = i + 1; if i == 1 { continue; } y[0] += i; continuing { i += step; break if i > 7; } }
        y[1] = i;",
        &[10, 15],
    );
    gives(
        "loop { let old = y[0]; continuing { y[0]++; break if old == 2; } }",
        &[3],
    );
    gives(
        "loop { y[0]++; continuing { for (;;) { y[1]++; break; } break if y[0] == 2; } }",
        &[2, 2],
    );
    gives(
        "fn root(n: u32) -> u32 { for (var i = 0u; ; i++) { if i * i >= n { return i; } } } ##
        for (var i = 0u; i < 3; i = root(i * i + 1)) { y[i] = root(10 * i); }",
        &[0, 4, 5],
    );
    gives("y[0] = 1; if one == 1 { return; } y[0] = 2;", &[1]);
}

#[test]
fn branches() {
    gives(
        "const THREE = 3; ## for (var i = 0u; i < 6; i++) {
            switch i {
                case 0, THREE, { y[i] = 10; }
                case 1, default: { if i == 5 { break; } y[i] = 20; }
                case 2u: { continue; }
            }
            y[i]++;
        }",
        &[11, 21, 0, 11, 21, 1],
    );
    gives(
        "switch -i32(one) { default { y[0] = 1; } case -1 { y[0] = 2; } }",
        &[2],
    );
    for arms in [3, 8, 9, 20] {
        let arm = |at| format!("if i <= {at} {{ y[i] = {at} + 100; }} else ");
        let chain: String = (0..arms).map(arm).collect();
        let text = format!("for (var i = 0; i <= {arms}; i++) {{ {chain} {{ y[i] = 7; }} }}");
        gives(&text, &(100..100 + arms).chain([7]).collect::<Vec<_>>());
    }
}

#[test]
fn scopes() {
    gives(
        "const a = 2u; ## let a = a + 1; { let a = a * 10; y[0] = a; } y[1] = a;",
        &[30, 3],
    );
    gives(
        "for (var i = 0u; i < 2; i++) { let i = i + 5; y[0] += i; }",
        &[11],
    );
    gives(
        "fn min(a: u32) -> u32 { return a + 1; } ## let max = min(1); y[0] = max;",
        &[2],
    );
    gives(
        "alias f32 = u32; ## let a: f32 = 7; y[0] = a / 2 + u32(vec2f(0.5).x * 2);",
        &[4],
    );
    gives(
        "fn f() -> T { return T(N); } alias T = S; struct S { T: u32 } const N = 4; ## y[0] = f().T;",
        &[4],
    );
    gives(
        "fn f(u32: u32) -> u32 { return u32; } ## y[0] = f(3);",
        &[3],
    );
}

#[test]
fn overrides() {
    let text =
        "override a = 2u; override b = a * 10; @id(7) override on: bool; var<private> p = b + 1; ##
        y[0] = p; y[1] = u32(on);";
    gives_with(text, &[("on", 1.0)], &[21, 1]);
    gives_with(text, &[("on", 0.0), ("a", 3.0)], &[31, 0]);
    gives_with(text, &[("on", 0.0), ("a", 3.0), ("b", 5.0)], &[6, 0]);
    gives("override unused: u32; ## y[0] = 1;", &[1]);
    gives(
        "override n = 0u; ## if n != 0 { y[0] = one / n; } else { y[0] = 8; }",
        &[8],
    );
    gives_with(
        "override n = 0u; override m = 1 / n; ## y[0] = m;",
        &[("m", 4.0)],
        &[4],
    );
    gives_with(
        "override n = 1; alias Tile = array<u32, n * 2>; var<workgroup> tile: Tile;
        fn fill(p: ptr<workgroup, Tile>) { p[2 * n - 1] = 6; } ## fill(&tile); y[0] = tile[5];",
        &[("n", 3.0)],
        &[6],
    );
}

#[test]
fn built_in_values() {
    let source = "requires linear_indexing;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        struct In { @builtin(global_invocation_id) id: vec3u, @builtin(workgroup_index) group: u32 }
        @compute @workgroup_size(2, 3) fn main(in: In, @builtin(global_invocation_index) at: u32) {
            y[at] = in.group * 1000 + dot(in.id, vec3(1, 10, 100));
        }";
    let words = run(&lower(source, &[]).unwrap(), [2, 2, 2], 48);
    for (at, word) in (0..).zip(words) {
        let (x, y, z) = (at % 4, at / 4 % 6, at / 24);
        let group = x / 2 + y / 3 * 2 + z * 4;
        assert_eq!(word, group * 1000 + x + y * 10 + z * 100);
    }
}
