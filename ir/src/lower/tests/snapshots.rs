//! The IR that some sources lower to. `UPDATE_EXPECT=1` rewrites these.

use expect_test::{Expect, expect};

use super::{lower, module};

fn lowers_to(text: &str, expected: Expect) {
    let printed = lower(&module(text), &[]).unwrap().to_string();
    let start = printed.find("@compute").unwrap();
    expected.assert_eq(&printed[start..]);
}

#[test]
fn only_an_early_return_needs_a_block() {
    lowers_to(
        "fn twice(n: u32) -> u32 { return n * 2; }
        fn capped(n: u32) -> u32 { if n > 9 { return 9; } y[1] = n; return n; } ##
        y[0] = capped(twice(one));",
        expect![[r#"
            @compute @workgroup_size(1, 1, 1)
            fn main() {
                let v1 = one_1;
                let v2 = v1 * 2u;
                var capped_1 = 0u;
                'l1: {
                    let v3 = v2 > 9u;
                    if v3 {
                        capped_1 = 9u;
                        break 'l1;
                    }
                    y_1[1u] = v2;
                    capped_1 = v2;
                }
                let v4 = capped_1;
                y_1[0u] = v4;
            }
        "#]],
    );
}

#[test]
fn only_a_right_operand_that_reads_a_buffer_needs_a_branch() {
    lowers_to(
        "y[0] = u32(one > 0 && one < 9); y[1] = u32(one > 0 && y[one] < 9);",
        expect![[r#"
            @compute @workgroup_size(1, 1, 1)
            fn main() {
                let v1 = one_1;
                let v2 = v1 > 0u;
                let v3 = one_1;
                let v4 = v3 < 9u;
                let v5 = v2 & v4;
                let v6 = u32(v5);
                y_1[0u] = v6;
                let v7 = one_1;
                let v8 = v7 > 0u;
                var test_1 = v8;
                if v8 {
                    let v9 = one_1;
                    let v10 = y_1[v9];
                    let v11 = v10 < 9u;
                    test_1 = v11;
                }
                let v12 = test_1;
                let v13 = u32(v12);
                y_1[1u] = v13;
            }
        "#]],
    );
}

#[test]
fn continuing_follows_the_block_that_continue_leaves() {
    lowers_to(
        "loop { let old = y[0]; if old == 1 { continue; } y[1] = 2; continuing { break if old > 3; } }",
        expect![[r#"
            @compute @workgroup_size(1, 1, 1)
            fn main() {
                'l1: loop {
                    let old_1 = y_1[0u];
                    let v1 = old_1 == 1u;
                    'l2: {
                        if v1 {
                            break 'l2;
                        }
                        y_1[1u] = 2u;
                    }
                    let v2 = old_1 > 3u;
                    if v2 {
                        break 'l1;
                    }
                }
            }
        "#]],
    );
}

#[test]
fn overrides_and_pointers_leave_no_trace() {
    lowers_to(
        "override N = 4u; fn set(p: ptr<storage, u32, read_write>) { if N > 2 { *p = N * N; } } ##
        set(&y[one]);",
        expect![[r#"
            @compute @workgroup_size(1, 1, 1)
            fn main() {
                let v1 = one_1;
                y_1[v1] = 16u;
            }
        "#]],
    );
}
