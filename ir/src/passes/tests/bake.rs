use expect_test::expect_file;

use super::{assert_valid, before_and_after, kernel, random_buffers, run};
use crate::{
    Kernel,
    passes::{bake, simplify},
};

fn with_value(types: &str, body: &str) -> Kernel {
    kernel(
        &format!("{types} @ var<storage> p: P; @ var<storage, read_write> y: array<u32>;"),
        "4",
        body,
    )
}

#[test]
fn known_words_become_constants_and_others_are_loaded() {
    let before = with_value(
        "struct P { size: vec2u, gain: f32 }",
        "let size = p.size; y[i] = size.x * size.y + u32(p.gain * 2.0);",
    );
    let words = vec![Some(640), None, Some(1.5_f32.to_bits())];
    let (after, baked) = bake(&before, &[words, Vec::new()]).unwrap();
    assert_eq!(baked, [0]);
    expect_file!["snapshots/bake.txt"].assert_eq(&before_and_after(&[&before], &after));
}

#[test]
fn a_baked_kernel_computes_what_it_would_have_loaded() {
    let before = with_value(
        "enable f16; struct Inner { a: i32, b: vec3u }
         struct P { n: u32, h: vec3h, inner: array<Inner, 2>, m: mat2x3f, rest: array<u32> }",
        "let inner = p.inner; let m = p.m;
         for (var k = 0u; k < p.n % 4u; k++) { y[i] += inner[k % 2u].b.z / p.rest[0] + (i << p.rest[1]); }
         y[i + 4u] = u32(p.inner[1].a) + p.inner[i % 2u].b[p.n % 4u] + p.rest[i] + p.rest[9] + arrayLength(&p.rest);
         y[i + 8u] = bitcast<u32>(m[1].z) ^ bitcast<u32>(p.m[0][i % 3u]) ^ bitcast<u32>(p.h.yz);",
    );
    for seed in 0..24 {
        let buffers = random_buffers(seed, &[32, 12]);
        let words = buffers[0].as_chunks().0.iter().zip(seed..);
        let words = words.map(|(&word, at)| (at % 5 != 0).then(|| u32::from_le_bytes(word)));
        let (after, _) = bake(&before, &[words.take(31).collect(), Vec::new()]).unwrap();
        let expected = run(&before, [1; 3], buffers.clone());
        for after in [simplify(&after), after] {
            assert_valid(&after);
            assert_eq!(
                run(&after, [1; 3], buffers.clone()),
                expected,
                "seed {seed}:\n{after}"
            );
        }
    }
}

#[test]
fn floats_that_a_compiler_may_change_stay_in_memory() {
    let before = with_value("alias P = f32;", "y[i] = bitcast<u32>(p);");
    let bakes = |number: f32| bake(&before, &[vec![Some(number.to_bits())], Vec::new()]).is_some();
    assert_eq!([0.0, -2.5, f32::MAX].map(bakes), [true; 3]);
    assert_eq!(
        [-0.0, 1e-40, f32::INFINITY, f32::NAN].map(bakes),
        [false; 4]
    );
}

#[test]
fn a_table_stays_in_memory() {
    for body in ["y[i] = p[i];", "let all = p; y[i] = all[i];"] {
        let before = with_value("alias P = array<u32, 100>;", body);
        assert!(
            bake(&before, &[vec![Some(1); 100], Vec::new()]).is_none(),
            "{body}"
        );
    }
}

#[test]
fn the_bound_of_a_long_loop_with_a_branch_stays_in_memory() {
    let (plain, branching) = ("y[i] += k;", "if y[k % 4u] > 2u { y[i]++; }");
    for (bound, body, turns, bakes) in [
        ("p.size.y", plain, 1500, true),
        ("p.size.y", branching, 16, true),
        ("p.size.y", branching, 17, false),
        ("all.size.y * 2u", branching, 1500, false),
        ("p.size.x", branching, 1500, true),
    ] {
        let before = with_value(
            "struct P { size: vec2u }",
            &format!(
                "let all = p; y[0] = all.size.y; for (var k = 0u; k < {bound}; k++) {{ {body} }}"
            ),
        );
        let baked = bake(&before, &[vec![None, Some(turns)], Vec::new()]);
        assert_eq!(baked.is_some(), bakes, "{bound} {body} {turns}");
    }
}
