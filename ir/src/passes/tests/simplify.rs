use expect_test::expect_file;

use super::{assert_valid, before_and_after, kernel, random_buffers, run};
use crate::{Kernel, passes::simplify};

fn with_helpers(body: &str) -> Kernel {
    let declarations = "struct S { a: u32, v: vec2u, list: array<u32, 3> }
        var<workgroup> tile: array<u32, 4>;
        fn bump(at: ptr<function, u32>) -> u32 { *at += 1u; return *at; }
        fn pick(a: u32, b: u32) -> u32 { if a > 3u { return b; } if a == 0u { return 9u; } return a + b; }
        @ var<storage> x: array<u32>; @ var<storage, read_write> y: array<u32>;";
    kernel(declarations, "4", &format!("_ = &x; {body}"))
}

#[test]
fn stores_are_forwarded_and_what_is_then_known_is_folded() {
    let before = with_helpers(
        "var size = vec2(0u, 2u); size.x = 4u; var sum = x[i];
         if size.x > size.y { sum += x[i] * size.y; } else { sum = 0u; }
         for (var k = 4u; k < size.x; k++) { sum += k; }
         y[i] = sum;",
    );
    expect_file!["snapshots/simplify.txt"]
        .assert_eq(&before_and_after(&[&before], &simplify(&before)));
}

#[test]
fn what_is_known_leaves_no_trace() {
    for body in [
        "y[i] = pick(2u, 5u);",
        "var k = 5u; _ = bump(&k); y[i] = bump(&k);",
        "var s: S; s.a = 7u; let copy = s; y[i] = copy.a + copy.list[1];",
        "var k = 2u; switch k { case 1u: { k = 0u; } case 2u, 3u: { k = 7u; } default: {} } y[i] = k;",
        "var k = 0u; if x[i] > 0u { k = 7u; } else { k = 7u; } y[i] = k;",
        "var k = 7u; while k < 7u { k++; } y[i] = k;",
    ] {
        let after = simplify(&with_helpers(body));
        assert_eq!(
            after.to_string(),
            with_helpers("y[i] = 7u;").to_string(),
            "{body}"
        );
    }
}

#[test]
fn what_may_have_changed_is_not_taken_for_known() {
    for body in [
        "var k = 1u; if x[i] > 3u { k = 2u; } y[i] = k;",
        "var k = 1u; if x[i] > 3u { k = x[i] + 1u; } else { return; } y[i] = k + (x[i] + 1u);",
        "var k = 1u; for (var n = 0u; n < x[i] % 4u; n++) { y[i] += k; k *= 3u; } y[i] += k;",
        "var k = 0u; loop { k = x[k % 8u] / 2u + k % 2u; if y[i] % 4u == 0u { break; } y[i]++; } y[i] += k;",
        "var k = 0u; for (var n = 0u; n < 4u; n++) { k = 1u; if x[n] > i { continue; } k = 2u; y[i]++; } y[i] += k;",
        "var k = 1u; switch x[i] % 4u { case 0u: { k = 2u; if i > 1u { break; } k = 1u; } case 1u: {} default: { return; } } y[i] = k;",
        "for (var n = 0u; n < 3u; n++) { var k: u32; k += n; y[i] += k; }",
        "var k = 0u; loop { k++; if k == 1u { break; } k = 9u; } y[i] = k;",
        "var k = 0u; loop { if x[k] > 3u { k = 7u; break; } if k == 0u { break; } k++; } y[i] = k;",
        "var s: S; s.list[1] = 5u; s.list[x[i] % 3u] = 6u; y[i] = s.list[1] + s.a;",
        "var s = S(1u, vec2(2u), array(3u, 4u, 5u)); if x[i] > 3u { s.v.x = 9u; } let t = s; y[i] = t.v.x + t.v.y * t.a;",
        "var s: S; s.v.x = 4u; if x[i] > 3u { s.v = vec2(i); } s.v.y = 1u; y[i] = dot(s.v, vec2(1u, 10u));",
        "var v = vec2(1u, 2u); for (var n = 0u; n < 3u; n++) { y[i] += v.x * v.y; v[n % 2u] += 5u; }",
        "var a = array(1u, 2u); var k = 2u; a[k] = 5u; y[i] = a[k] + a[1];",
        "var k = i; let old = k; y[i] = bump(&k) * 10u + old + k;",
        "y[i] = pick(x[i], i) + pick(x[i] % 3u, 2u) + (x[i] + i);",
        "let old = y[i]; y[i] = old + 1u; y[i] += old;",
        "tile[thread] = i; workgroupBarrier(); let old = tile[0]; workgroupBarrier();
         tile[thread] = x[i]; workgroupBarrier(); y[i] = old + tile[0];",
        "let all = subgroupAdd(i); if x[i] > 3u { y[i] = all - subgroupAdd(i); }",
    ] {
        let before = with_helpers(body);
        let after = simplify(&before);
        assert_valid(&after);
        for seed in 0..4 {
            let [expected, found] = [&before, &after]
                .map(|kernel| run(kernel, [2, 1, 1], random_buffers(seed, &[8, 8])));
            assert_eq!(found, expected, "seed {seed}: {body}\n{after}");
        }
    }
}
