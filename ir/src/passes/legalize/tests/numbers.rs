//! Arithmetic, bitcasts and constants.

use expect_test::expect;

use super::{BROWSER, NATIVE, OPENGL, check, check_all_steps, printed, small};
use crate::passes::legalize::{arithmetic, bitcasts};

#[test]
fn shifts_and_exponents_are_defined_natively() {
    let before = small(
        "enable f16;",
        "o[i] = (o[i] >> (i + 30)) + u32(frexp(f16(i)).exp);",
    );
    check(
        |kernel| arithmetic::define(kernel, NATIVE),
        &before,
        &expect![[r#"
            enable f16;
            struct frexp_result_1 { fract_0: f16, exp_1: i32 }
            @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
            @compute @workgroup_size(4, 1, 1)
            fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
                let v1 = o_1[local_invocation_index];
                let v2 = local_invocation_index + 30u;
                let v3 = v2 & 31u;
                let v4 = v1 >> v3;
                let v5 = f16(local_invocation_index);
                let v6 = f32(v5);
                let v7 = frexp(v6).exp;
                let v8 = f32(v5);
                let v9 = frexp(v8).fract;
                let v10 = f16(v9);
                let v11 = frexp_result_1(v10, v7);
                let v12 = u32(v7);
                let v13 = v4 + v12;
                o_1[local_invocation_index] = v13;
            }
        "#]],
    );
}

#[test]
fn division_is_defined_on_opengl() {
    let before = small(
        "const dividends = array(-7, -2147483648, 7, 7); const divisors = array(2, -1, 0, -2);",
        "o[i] = u32(dividends[i] % divisors[i]) + o[i] / i + o[i] % 3;",
    );
    check(
        |kernel| arithmetic::define(kernel, OPENGL),
        &before,
        &expect![[r#"
            const constant_1 = array<i32, 4>(-7i, i32(-2147483648), 7i, 7i);
            const constant_2 = array<i32, 4>(2i, -1i, 0i, -2i);
            @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
            @compute @workgroup_size(4, 1, 1)
            fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
                let v1 = constant_1[local_invocation_index];
                let v2 = constant_2[local_invocation_index];
                let v3 = v2 == 0i;
                let v4 = v1 == i32(-2147483648);
                let v5 = v2 == -1i;
                let v6 = v4 & v5;
                let v7 = v3 | v6;
                let v8 = select(v2, 1i, v7);
                let v9 = v1 / v8;
                let v10 = v9 * v8;
                let v11 = v1 - v10;
                let v12 = u32(v11);
                let v13 = o_1[local_invocation_index];
                let v14 = local_invocation_index == 0u;
                let v15 = select(local_invocation_index, 1u, v14);
                let v16 = v13 / v15;
                let v17 = v12 + v16;
                let v18 = o_1[local_invocation_index];
                let v19 = v18 % 3u;
                let v20 = v17 + v19;
                o_1[local_invocation_index] = v20;
            }
        "#]],
    );
}

#[test]
fn conversions_and_signs_are_defined_on_opengl() {
    let before = small(
        "@group(0) @binding(1) var<storage, read_write> total: atomic<i32>;",
        "o[i] = abs(u32(f32(i) * 3e9 - 1)); atomicSub(&total, -1);",
    );
    check(
        |kernel| arithmetic::define(kernel, OPENGL),
        &before,
        &expect![[r#"
            @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
            @group(0) @binding(1) var<storage, read_write> total_1: atomic<i32>;
            @compute @workgroup_size(4, 1, 1)
            fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
                let v1 = f32(local_invocation_index);
                let v2 = v1 * 3000000000.0f;
                let v3 = v2 - 1.0f;
                let v4 = clamp(v3, 0.0f, 4294967000.0f);
                let v5 = u32(v4);
                o_1[local_invocation_index] = v5;
                atomicAdd(&total_1, 1i);
            }
        "#]],
    );
}

#[test]
fn a_bitcast_between_sizes_is_spelt_out() {
    let before = small(
        "enable f16;",
        "o[i] = bitcast<u32>(bitcast<vec2h>(o[i]).yx);",
    );
    check(
        bitcasts::expand,
        &before,
        &expect![[r#"
        enable f16;
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = o_1[local_invocation_index];
            let v2 = unpack2x16float(v1);
            let v3 = vec2<f16>(v2);
            let v4 = vec2<f16>(v3.y, v3.x);
            let v5 = vec2<f32>(v4);
            let v6 = pack2x16float(v5);
            o_1[local_invocation_index] = v6;
        }
    "#]],
    );
    check_all_steps(&small(
        "enable f16;",
        "let wide = bitcast<vec2f>(bitcast<vec4h>(vec2(o[i], o[i + 4])).wzyx);
        o[i] = bitcast<u32>(wide.x); o[i + 4] = bitcast<u32>(wide.y);",
    ));
}

#[test]
fn constants_keep_their_bits() {
    let before = small(
        "@group(0) @binding(1) var<storage, read_write> f: array<vec4f>;",
        "let zero = 0.0; let least = 1u;
        f[i] = vec4(1.0 / zero, -zero, bitcast<f32>(least), 0x1.fffffep127);
        o[i] = u32(min(i32(i), -2147483648));",
    );
    expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @group(0) @binding(1) var<storage, read_write> f_1: array<vec4<f32>>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let constant_1 = 2139095040u;
            let constant_2 = 2147483648u;
            let constant_3 = 1u;
            f_1[local_invocation_index] = vec4<f32>(bitcast<f32>(constant_1), bitcast<f32>(constant_2), bitcast<f32>(constant_3), 3.4028234663852886e38f);
            let v1 = i32(local_invocation_index);
            let v2 = min(v1, i32(-2147483648));
            let v3 = u32(v2);
            o_1[local_invocation_index] = v3;
        }
    "#]].assert_eq(&printed(&before, NATIVE));
    check_all_steps(&before);
}

#[test]
fn an_operand_that_has_become_constant_is_no_error() {
    let before = small(
        "",
        "let zero = 0u; let many = 40u; let x = f32(i);
        o[i] = i / zero + (i << many) + clamp(i, many, zero) + extractBits(i, many, many)
            + u32(x / f32(zero)) + u32(smoothstep(1.0, f32(many) - 39, x)) + u32(ldexp(x, i32(many) * 9));",
    );
    expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let constant_1 = 0u;
            let constant_2 = 40u;
            let constant_3 = 0.0f;
            let constant_4 = 1.0f;
            let constant_5 = 360i;
            let x_1 = f32(local_invocation_index);
            let v1 = local_invocation_index << 8u;
            let v2 = local_invocation_index + v1;
            let v3 = clamp(local_invocation_index, 40u, constant_1);
            let v4 = v2 + v3;
            let v5 = extractBits(local_invocation_index, 40u, constant_2);
            let v6 = v4 + v5;
            let v7 = x_1 / constant_3;
            let v8 = u32(v7);
            let v9 = v6 + v8;
            let v10 = smoothstep(1.0f, constant_4, x_1);
            let v11 = u32(v10);
            let v12 = v9 + v11;
            let v13 = ldexp(x_1, constant_5);
            let v14 = u32(v13);
            let v15 = v12 + v14;
            o_1[local_invocation_index] = v15;
        }
    "#]]
    .assert_eq(&printed(&before, BROWSER));
    check_all_steps(&before);
}

#[test]
fn a_constant_table_is_written_once() {
    let before = small(
        "const table = array(array(1u, 2u), array(3u, 4u));",
        "o[i] = table[i / 2][i % 2] + table[i % 2][1];",
    );
    expect![[r#"
        var<private> table_1: array<array<u32, 2>, 2> = array<array<u32, 2>, 2>(array<u32, 2>(1u, 2u), array<u32, 2>(3u, 4u));
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = local_invocation_index / 2u;
            let v2 = local_invocation_index % 2u;
            let v3 = table_1[v1][v2];
            let v4 = local_invocation_index % 2u;
            let v5 = v3 + table_1[v4][1u];
            o_1[local_invocation_index] = v5;
        }
    "#]].assert_eq(&printed(&before, NATIVE));
    check_all_steps(&before);
}

#[test]
fn no_name_clashes_or_is_reserved() {
    check_all_steps(&small(
        "struct vec3_ { gl_Position: u32, größe: u32, gr_e: u32 } var<workgroup> v1: vec3_;",
        "let 名前 = i + 1; let x = 名前 * 2; let x_1 = x + v1.größe; let local_invocation_index = x_1 + v1.gr_e;
        o[i] = local_invocation_index + 名前 + x + i;",
    ));
}
