//! Exits, nesting and the cap on loops.

use expect_test::expect;

use super::{BROWSER, NATIVE, OPENGL, check, check_all_steps, printed, small, write_with_naga};
use crate::passes::legalize::{
    exits, legalize, linear_workgroup, loop_cap, mesa_depth, nesting, suits_mesa,
};

#[test]
fn early_returns_become_branches() {
    let before = small(
        "fn pick(k: u32) -> u32 { if k == 0 { return 5; } if k > 1 { if k == 2 { return 6; } } return 7; }",
        "o[i] = pick(i); workgroupBarrier();",
    );
    check(
        exits::structure,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            var pick_1 = 0u;
            let v1 = local_invocation_index == 0u;
            var left_1 = false;
            if v1 {
                pick_1 = 5u;
            } else {
                let v2 = local_invocation_index > 1u;
                if v2 {
                    let v3 = local_invocation_index == 2u;
                    if v3 {
                        pick_1 = 6u;
                        left_1 = true;
                    }
                }
                let v4 = left_1;
                if !v4 {
                    pick_1 = 7u;
                }
            }
            let v5 = pick_1;
            o_1[local_invocation_index] = v5;
            workgroupBarrier();
        }
    "#]],
    );
}

#[test]
fn an_exit_crosses_loops_and_switches_by_a_flag() {
    let before = small(
        "fn find(k: u32) -> u32 {
            for (var n = 0u; n < 3; n++) { switch n + k { case 1 { continue; } case 4 { return n; } default {} } o[k] += n; }
            return 9;
        }",
        "o[i] += find(i); workgroupBarrier();",
    );
    check(
        exits::structure,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = o_1[local_invocation_index];
            var find_1 = 0u;
            var n_1 = 0u;
            var left_1 = false;
            'l1: loop {
                let v2 = n_1;
                let v3 = v2 < 3u;
                if !v3 {
                    break 'l1;
                }
                let v4 = n_1;
                let v5 = v4 + local_invocation_index;
                var left_2 = false;
                'l2: {
                    switch v5 {
                        case 1u {
                        }
                        case 4u {
                            let v6 = n_1;
                            find_1 = v6;
                            left_1 = true;
                            left_2 = true;
                            break 'l2;
                        }
                        default {
                            let v7 = o_1[local_invocation_index];
                            let v8 = n_1;
                            let v9 = v7 + v8;
                            o_1[local_invocation_index] = v9;
                        }
                    }
                }
                let v10 = left_2;
                if v10 {
                    break 'l1;
                }
                let v11 = n_1;
                let v12 = v11 + 1u;
                n_1 = v12;
            }
            let v13 = left_1;
            if !v13 {
                find_1 = 9u;
            }
            let v14 = find_1;
            let v15 = v1 + v14;
            o_1[local_invocation_index] = v15;
            workgroupBarrier();
        }
    "#]],
    );
}

#[test]
fn no_loop_is_printed_with_continuing() {
    let before = small(
        "",
        "loop { let last = o[i] % 8 == 7; if i == 1 { continue; } o[i + 4] += 1; continuing { o[i] += 1; break if last; } }",
    );
    expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            loop {
                let v1 = o_1[local_invocation_index];
                let v2 = v1 % 8u;
                let last_1 = v2 == 7u;
                let v3 = local_invocation_index == 1u;
                if !v3 {
                    let v4 = local_invocation_index + 4u;
                    let v5 = o_1[v4];
                    let v6 = v5 + 1u;
                    o_1[v4] = v6;
                }
                let v7 = o_1[local_invocation_index];
                let v8 = v7 + 1u;
                o_1[local_invocation_index] = v8;
                if last_1 {
                    break;
                }
            }
        }
    "#]]
    .assert_eq(&printed(&before, NATIVE));
    check_all_steps(&before);
}

#[test]
fn many_early_returns_add_little_depth() {
    let tests = (0..200).map(|n| format!("if k == {} {{ return {n}; }} o[k] += 1;", 200 - n));
    let function = format!(
        "fn pick(k: u32) -> u32 {{ {} return 0; }}",
        String::from_iter(tests)
    );
    check_all_steps(&small(&function, "o[i] += pick(i); workgroupBarrier();"));
}

#[test]
fn a_long_chain_becomes_a_row() {
    let chain = |links: u32| {
        let tests = (0..links).map(|n| format!("if i == {} {{ o[i] = {n}; }} else {{", links - n));
        small(
            "",
            &format!(
                "{} o[i] = 99; {}",
                String::from_iter(tests),
                "}".repeat(links as usize)
            ),
        )
    };
    let flat = nesting::flatten_chains(chain(17));
    let start: String = flat.to_string().split_inclusive('\n').take(14).collect();
    expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = local_invocation_index == 17u;
            'l1: {
                if v1 {
                    o_1[local_invocation_index] = 0u;
                    break 'l1;
                }
                let v2 = local_invocation_index == 16u;
                if v2 {
                    o_1[local_invocation_index] = 1u;
                    break 'l1;
                }
    "#]]
    .assert_eq(&start);
    check_all_steps(&chain(150));
}

#[test]
fn blocks_nest_as_deeply_as_compilers_allow_and_no_deeper() {
    let nest = |levels: usize| {
        let (open, close) = ("if o[i] > 1 { o[i] -= 1;", "}");
        small("", &(open.repeat(levels) + &close.repeat(levels)))
    };
    for (target, most) in [(NATIVE, 126), (BROWSER, 62)] {
        let source = printed(&nest(most), target);
        // naga's frames are large in a debug build.
        let thread = std::thread::Builder::new().stack_size(64 << 20);
        let thread = thread.spawn(move || write_with_naga(&source, NATIVE));
        thread.unwrap().join().unwrap();
        let error = legalize(&nest(most + 1), target).unwrap_err();
        assert!(error.message.contains("127 levels"), "{error}");
        assert!(error.span.end > 0);
    }
}

#[test]
fn a_loop_that_may_be_long_is_watched() {
    let before = small(
        "",
        "if i == 0 { return; } while o[i] % 8 != 7 { o[i] += 1; }",
    );
    check(
        |kernel| loop_cap::report(&kernel),
        &before,
        &expect![[r#"
            @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
            @group(0) @binding(1) var<storage, read_write> cut_short_1: u32;
            @compute @workgroup_size(4, 1, 1)
            fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
                'l1: {
                    let v1 = local_invocation_index == 0u;
                    if v1 {
                        break 'l1;
                    }
                    'l2: loop {
                        let v2 = o_1[local_invocation_index];
                        let v3 = v2 % 8u;
                        let v4 = v3 != 7u;
                        if !v4 {
                            break 'l2;
                        }
                        let v5 = o_1[local_invocation_index];
                        let v6 = v5 + 1u;
                        o_1[local_invocation_index] = v6;
                    }
                }
                let v7 = cut_short_1;
                var turns_1 = 0u;
                let v8 = v7 + 4u;
                'l3: loop {
                    let v9 = turns_1;
                    let v10 = v9 + 1u;
                    turns_1 = v10;
                    let v11 = v10 >= v8;
                    if v11 {
                        break 'l3;
                    }
                }
                let v12 = turns_1;
                let v13 = v12 < v8;
                if v13 {
                    cut_short_1 = 1u;
                }
            }
        "#]],
    );
}

#[test]
fn plainly_short_loops_are_not_watched() {
    for (is_watched, body) in [
        (false, "o[i] = 1;"),
        (false, "for (var k = 0; k < 1000; k++) { o[i] += 1; }"),
        (
            false,
            "for (var k = 256u; k > 0; k >>= 1) { if i > k { continue; } o[i] += 1; }",
        ),
        (
            false,
            "for (var k = 0; k < 50; k++) { for (var n = 0; n < 50; n++) { o[i] += 1; } }",
        ),
        (
            true,
            "for (var k = 0; k < 300; k++) { for (var n = 0; n < 300; n++) { o[i] += 1; } }",
        ),
        (true, "for (var k = 0; k < 70000; k++) { o[i] += 1; }"),
        (true, "for (var k = 0u; k < o[0]; k++) { o[i] += 1; }"),
        (
            true,
            "for (var k = 0; k < 9; k++) { if o[i] > 1 { k = 0; } }",
        ),
        (true, "for (var k = 0; k < 9;) { if o[i] > 1 { k++; } }"),
        (true, "for (var k = 0; k != 9; k += 2) { o[i] += 1; }"),
    ] {
        let after = legalize(&small("", body), OPENGL).unwrap();
        assert_eq!(after.bindings.len() == 2, is_watched, "{body}");
    }
}

#[test]
fn mesa_s_idle_lanes_skip_the_kernel() {
    let before = small("", "while o[i] % 8 != 7 { o[i] += 1; }");
    check(
        linear_workgroup::for_mesa,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(8, 1, 1)
        fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = local_invocation_index < 4u;
            let v2 = vec3<u32>(local_invocation_index, local_invocation_index, local_invocation_index);
            let v3 = v2 / vec3<u32>(1u, 4u, 4u);
            let v4 = v3 % vec3<u32>(4u, 1u, 1u);
            let v5 = workgroup_id * vec3<u32>(4u, 1u, 1u);
            let v6 = v5 + v4;
            if v1 {
                'l1: loop {
                    let v7 = o_1[local_invocation_index];
                    let v8 = v7 % 8u;
                    let v9 = v8 != 7u;
                    if !v9 {
                        break 'l1;
                    }
                    let v10 = o_1[local_invocation_index];
                    let v11 = v10 + 1u;
                    o_1[local_invocation_index] = v11;
                }
            }
        }
    "#]],
    );
    assert!(!suits_mesa(&before, &legalize(&before, NATIVE).unwrap()));
    let straight = small("", "o[i] = 1;");
    assert!(suits_mesa(&straight, &legalize(&straight, NATIVE).unwrap()));
}

fn hundred(each: &str) -> String {
    String::from_iter((0..100).map(|n| each.replace('#', &n.to_string())))
}

#[test]
fn a_long_row_of_exits_is_flat_for_mesa() {
    let before = small("", &hundred("if i * 30 == # { return; } o[i] += 1;"));
    let flat = mesa_depth::flatten(before).to_string();
    let lines = Vec::from_iter(flat.split_inclusive('\n'));
    expect![[r#"
                o_1[local_invocation_index] = v790;
            }
            let v793 = local_invocation_index * 30u;
            let v794 = v793 == 99u;
            let v795 = exit_1;
            let v796 = v795 == 0u;
            if v796 {
                if v794 {
                    exit_1 = 1u;
                }
            }
            let v797 = o_1[local_invocation_index];
            let v798 = v797 + 1u;
            let v799 = exit_1;
            let v800 = v799 == 0u;
            if v800 {
                o_1[local_invocation_index] = v798;
            }
            let v801 = exit_1;
            let v802 = v801 == 1u;
            if !v802 {
            }
        }
    "#]]
    .assert_eq(&lines[lines.len() - 23..].concat());
}

#[test]
fn long_rows_of_exits_and_cases_keep_their_meaning_for_mesa() {
    let exits = "if k == # { if n == 0 { continue; } break; } o[i] += atomicAdd(&w[i], 1);";
    let cases = "case # { if n == 1 { return; } if i == 1 { continue; } o[i] += #; }";
    let (exits, cases) = (hundred(exits), hundred(cases));
    for row in [
        exits,
        format!("switch k {{ {cases} default {{ o[i] *= 2; }} }}"),
    ] {
        let before = small(
            "var<workgroup> w: array<atomic<u32>, 4>;",
            &format!(
                "let k = i * 40; for (var n = 0; n < 3; n++) {{ {row} o[i + 4] += 1; }} o[i] *= 3;"
            ),
        );
        assert!(!suits_mesa(&before, &legalize(&before, NATIVE).unwrap()));
        check_all_steps(&before);
    }
}

#[test]
fn branches_that_mesa_would_ignore_are_refused() {
    let deep = small(
        "",
        &(hundred("if o[i] > # { o[i] -= 1;") + &"}".repeat(100)),
    );
    let error = legalize(&deep, OPENGL).unwrap_err();
    assert!(
        error.message.contains("Mesa") && error.span.end > 0,
        "{error}"
    );
}
