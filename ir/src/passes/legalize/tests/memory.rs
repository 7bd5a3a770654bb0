//! Workgroup memory, layouts and indices.

use expect_test::expect;

use super::{NATIVE, OPENGL, check, check_all_steps, printed, small, write_with_naga};
use crate::{
    Space,
    passes::legalize::{
        aggregates, indices, initialized, large_loads, layouts, linear_workgroup, merge, workgroup,
    },
    testing::kernel,
};

#[test]
fn workgroup_memory_is_zeroed_by_all_invocations() {
    let before = small(
        "struct Cell { n: atomic<u32>, pair: array<vec2f, 3> } var<workgroup> cells: array<Cell, 2>;",
        "o[i] = atomicLoad(&cells[i % 2].n) + u32(cells[1].pair[i % 3].y);",
    );
    check(
        workgroup::zero,
        &before,
        &expect![[r#"
        struct Cell_1 { n_0: atomic<u32>, pair_1: array<vec2<f32>, 3> }
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        var<workgroup> cells_1: array<Cell_1, 2>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = local_invocation_index < 2u;
            if v1 {
                atomicStore(&cells_1[local_invocation_index].n_0, 0u);
            }
            let v2 = local_invocation_index / 3u;
            let v3 = local_invocation_index % 3u;
            cells_1[v2].pair_1[v3] = vec2<f32>(0.0f);
            let v4 = local_invocation_index < 2u;
            if v4 {
                let v5 = local_invocation_index + 4u;
                let v6 = v5 / 3u;
                let v7 = v5 % 3u;
                cells_1[v6].pair_1[v7] = vec2<f32>(0.0f);
            }
            workgroupBarrier();
            let v8 = local_invocation_index % 2u;
            let v9 = atomicLoad(&cells_1[v8].n_0);
            let v10 = local_invocation_index % 3u;
            let v11 = cells_1[1u].pair_1[v10].y;
            let v12 = u32(v11);
            let v13 = v9 + v12;
            o_1[local_invocation_index] = v13;
        }
    "#]],
    );
}

#[test]
fn a_workgroup_array_of_any_length_is_zeroed_to_its_end() {
    for length in [1, 3, 4, 5, 64, 65, 128, 131] {
        check_all_steps(&small(
            &format!("var<workgroup> w: array<u32, {length}>;"),
            &format!("for (var k = 0; k < {length}; k++) {{ o[i] += w[k]; }}"),
        ));
    }
}

#[test]
fn only_what_may_be_read_first_is_zeroed() {
    for (is_zeroed, stores) in [
        (false, "w[i] = i; w[7 - i] = 1;"),
        (false, "w[2 * i] = i; w[2 * i + 1] = 1;"),
        (
            false,
            "w[i] = i; if i < 2 { w[i + 4] = 1; } else { w[i + 4] = 2; }",
        ),
        (
            false,
            "w[i] = i; if o[i] % 4 < 2 { w[i + 4] = 1; } else { w[i + 4] = 2; }",
        ),
        (true, "w[i] = i;"),
        (true, "w[i] = i; w[i + 3] = 1;"),
        (true, "w[i] = i; w[i + 4] += 1;"),
        (true, "w[i] = i; if i < 3 { w[i + 4] = 1; }"),
        (true, "w[i] = i; if o[i] % 4 < 2 { w[i + 4] = 1; }"),
        (
            true,
            "w[i] = i; loop { if i == 0 { break; } w[i + 4] = 1; break; }",
        ),
        (true, "if i == 3 { return; } w[i] = i; w[i + 4] = 1;"),
    ] {
        let body = format!("{stores} workgroupBarrier(); o[i] = w[i] + 10 * w[7 - i];");
        let before = small("var<workgroup> w: array<u32, 8>;", &body);
        let zeroed = initialized::read_before_written(&before);
        assert_eq!(zeroed.len(), usize::from(is_zeroed), "{stores}");
        check_all_steps(&before);
    }
}

#[test]
fn more_workgroup_variables_than_metal_allows_become_one() {
    for (count, left) in [(31, 31), (32, 1)] {
        let all = |each: &str| -> String {
            let each = (0..count).map(|n| each.replace('#', &n.to_string()));
            each.collect()
        };
        let before = small(
            &all("var<workgroup> w#: array<atomic<u32>, 2>;"),
            &[
                all("atomicAdd(&w#[i % 2], #); atomicStore(&w#[0], 3);"),
                all("o[i] += workgroupUniformLoad(&w#[0]) * atomicLoad(&w#[1]);"),
            ]
            .concat(),
        );
        let after = merge::workgroup_variables(before.clone());
        let used = after.used_variables().into_iter();
        let shared = used.filter(|&variable| after[variable].space == Space::Workgroup);
        assert_eq!(shared.count(), left);
        if left == 1 {
            let text = after.to_string();
            let last = text.lines().filter(|line| line.contains(".w31"));
            expect![[r#"
                atomicAdd(&shared_1.w31_31[v32], 31u);
                atomicStore(&shared_1.w31_31[0u], 3u);
                let v189 = workgroupUniformLoad(&shared_1.w31_31[0u]);
                let v190 = atomicLoad(&shared_1.w31_31[1u]);"#]]
            .assert_eq(&last.map(str::trim).collect::<Vec<_>>().join("\n"));
        }
        check_all_steps(&before);
    }
}

#[test]
fn a_workgroup_that_knows_its_subgroups_has_one_axis() {
    let before = kernel(
        "@group(0) @binding(0) var<storage, read_write> o: array<array<array<vec4u, 4>, 3>, 2>;
        @compute @workgroup_size(2, 3, 2) fn main(
            @builtin(global_invocation_id) g: vec3u,
            @builtin(local_invocation_id) l: vec3u,
            @builtin(subgroup_invocation_id) lane: u32,
        ) { o[g.z][g.y][g.x] = vec4(l, lane); }",
    );
    check(
        linear_workgroup::for_subgroups,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<array<array<vec4<u32>, 4>, 3>, 2>;
        @compute @workgroup_size(12, 1, 1)
        fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local_invocation_index: u32, @builtin(subgroup_invocation_id) subgroup_invocation_id: u32) {
            let v1 = vec3<u32>(local_invocation_index, local_invocation_index, local_invocation_index);
            let v2 = v1 / vec3<u32>(1u, 2u, 6u);
            let v3 = v2 % vec3<u32>(2u, 3u, 2u);
            let v4 = workgroup_id * vec3<u32>(2u, 3u, 2u);
            let v5 = v4 + v3;
            let v6 = vec4<u32>(v3.x, v3.y, v3.z, subgroup_invocation_id);
            o_1[v5.z][v5.y][v5.x] = v6;
        }
    "#]],
    );
}

#[test]
fn a_table_is_not_copied_to_look_up_an_entry() {
    let before = small(
        "struct P { gain: u32, table: array<vec4u, 20> }
        @group(0) @binding(1) var<uniform> params: P;
        fn look_up(p: P, at: u32) -> u32 { return p.table[at].y * p.gain; }",
        "o[i] = look_up(params, i);",
    );
    check(
        large_loads::narrow,
        &before,
        &expect![[r#"
        struct P_1 { gain_0: u32, table_1: array<vec4<u32>, 20> }
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @group(0) @binding(1) var<uniform> params_1: P_1;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = params_1.table_1[local_invocation_index];
            let v2 = params_1.gain_0;
            let v3 = v1.y * v2;
            o_1[local_invocation_index] = v3;
        }
    "#]],
    );
}

#[test]
fn a_table_that_may_change_is_copied() {
    check_all_steps(&small(
        "@group(0) @binding(1) var<storage, read_write> table: array<u32, 80>;",
        "let old = table; storageBarrier(); table[i] = 0; o[i] = old[i];",
    ));
}

#[test]
fn aggregates_are_copied_without_their_padding() {
    let before = small(
        "struct S { m: mat2x3f, @size(32) n: u32 }
        @group(0) @binding(1) var<storage, read_write> s: array<S>;",
        "s[i] = s[i + 4];",
    );
    check(
        aggregates::split,
        &before,
        &expect![[r#"
        struct S_1 { m_0: mat2x3<f32>, n_1: u32 }
        @group(0) @binding(0) var<storage, read_write> s_1: array<S_1>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = local_invocation_index + 4u;
            let v2 = s_1[v1].m_0[0u];
            let v3 = s_1[v1].m_0[1u];
            let v4 = mat2x3<f32>(v2, v3);
            let v5 = s_1[v1].n_1;
            let v6 = S_1(v4, v5);
            s_1[local_invocation_index].m_0[0u].x = v2.x;
            s_1[local_invocation_index].m_0[0u].y = v2.y;
            s_1[local_invocation_index].m_0[0u].z = v2.z;
            s_1[local_invocation_index].m_0[1u].x = v3.x;
            s_1[local_invocation_index].m_0[1u].y = v3.y;
            s_1[local_invocation_index].m_0[1u].z = v3.z;
            s_1[local_invocation_index].n_1 = v5;
        }
    "#]],
    );
}

#[test]
fn a_long_array_is_copied_by_a_loop() {
    let before = small(
        "@group(0) @binding(1) var<storage, read_write> s: array<array<vec3u, 30>>;",
        "s[i] = s[i + 4];",
    );
    check(
        aggregates::split,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> s_1: array<array<vec3<u32>, 30>>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = local_invocation_index + 4u;
            var copy_1 = array<vec3<u32>, 30>();
            var i_1 = 0u;
            'l1: loop {
                let v2 = i_1;
                let v3 = v2 < 30u;
                if !v3 {
                    break 'l1;
                }
                let v4 = s_1[v1][v2];
                copy_1[v2] = v4;
                let v5 = v2 + 1u;
                i_1 = v5;
            }
            let v6 = copy_1;
            var copy_2 = v6;
            var i_2 = 0u;
            'l2: loop {
                let v7 = i_2;
                let v8 = v7 < 30u;
                if !v8 {
                    break 'l2;
                }
                let v9 = copy_2[v7];
                s_1[local_invocation_index][v7].x = v9.x;
                s_1[local_invocation_index][v7].y = v9.y;
                s_1[local_invocation_index][v7].z = v9.z;
                let v10 = v7 + 1u;
                i_2 = v10;
            }
        }
    "#]],
    );
}

#[test]
fn gaps_become_members() {
    let before = small(
        "struct Inner { @size(12) a: u32, m: mat2x2f }
        struct S { a: u32, @align(32) inner: Inner, rest: array<Inner> }
        @group(0) @binding(1) var<storage> s: S;",
        "o[i] = s.inner.a + bitcast<u32>(s.rest[i].m[1].y);",
    );
    check(
        layouts::spell_out,
        &before,
        &expect![[r#"
        struct Inner_1 { a_0: u32, padding_1: array<u32, 3>, m_2: array<vec2<f32>, 2> }
        struct S_1 { a_0: u32, padding_1: array<u32, 7>, inner_2: Inner_1, rest_3: array<Inner_1> }
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @group(0) @binding(1) var<storage, read> s_1: S_1;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = s_1.inner_2.a_0;
            let v2 = s_1.rest_3[local_invocation_index].m_2[1u].y;
            let v3 = bitcast<u32>(v2);
            let v4 = v1 + v3;
            o_1[local_invocation_index] = v4;
        }
    "#]],
    );
}

#[test]
fn a_uniform_that_is_not_std140_is_read_as_words() {
    let before = small(
        "@group(0) @binding(1) var<uniform> m: mat4x2f;",
        "o[i] = bitcast<u32>(m[i].y);",
    );
    check(
        layouts::spell_out,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @group(0) @binding(1) var<uniform> m_1: array<vec4<u32>, 2>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = local_invocation_index * 8u;
            let v2 = v1 + 4u;
            let v3 = v2 >> 4u;
            let v4 = m_1[v3];
            let v5 = v2 >> 2u;
            let v6 = v5 & 3u;
            let v7 = v4[v6];
            let v8 = bitcast<f32>(v7);
            let v9 = bitcast<u32>(v8);
            o_1[local_invocation_index] = v9;
        }
    "#]],
    );
}

#[test]
fn every_number_is_where_wgsl_puts_it() {
    let parts = [
        "u32",
        "vec3f",
        "mat3x2f",
        "mat2x3f",
        "array<f32, 3>",
        "array<mat2x2f, 2>",
        "Odd",
        "array<Odd, 2>",
        "Wide",
        "vec3h",
        "mat3x3h",
        "array<f16, 3>",
        "array<u64, 3>",
    ];
    for (at, part) in parts.into_iter().enumerate() {
        let enable = ["", "enable f16;"][usize::from(part.contains(['h', '1']))];
        let attributes = ["", "@align(32)", "@size(76)"][at % 3];
        for space in ["uniform", "storage"] {
            check_all_steps(&small(
                &format!(
                    "{enable} struct Odd {{ a: vec2f, b: f32 }} struct Wide {{ @size(20) a: u32 }}
                    struct S {{ a: u32, {attributes} b: {part}, c: u32, d: array<{part}, 2> }}
                    @group(0) @binding(1) var<{space}> s: S;
                    @group(0) @binding(2) var<storage, read_write> t: array<S>;"
                ),
                "t[i] = s; t[i + 4].b = s.d[i % 2];",
            ));
        }
    }
}

#[test]
fn opengl_checks_each_index() {
    let before = small(
        "var<workgroup> counts: array<atomic<u32>, 4>;",
        "let v = vec4(i, 1, 2, 3); o[i] = v[i] + o[i + 4] + atomicAdd(&counts[i32(i)], 1);",
    );
    check(
        indices::check,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        var<workgroup> counts_1: array<atomic<u32>, 4>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v_1 = vec4<u32>(local_invocation_index, 1u, 2u, 3u);
            let v1 = min(local_invocation_index, 3u);
            let v2 = v_1[v1];
            let v3 = local_invocation_index + 4u;
            let v4 = arrayLength(&o_1);
            let v5 = v4 - 1u;
            let v6 = min(v3, v5);
            let v7 = o_1[v6];
            let v8 = v2 + v7;
            let v9 = i32(local_invocation_index);
            let v10 = u32(v9);
            let v11 = v10 < 4u;
            var old_1 = 0u;
            if v11 {
                let v12 = atomicAdd(&counts_1[v9], 1u);
                old_1 = v12;
            }
            let v13 = old_1;
            let v14 = v8 + v13;
            let v15 = arrayLength(&o_1);
            let v16 = local_invocation_index < v15;
            if v16 {
                o_1[local_invocation_index] = v14;
            }
        }
    "#]],
    );
}

#[test]
fn opengl_checks_each_texel() {
    let before = small(
        "@group(0) @binding(1) var t: texture_2d<u32>;",
        "o[0] = textureLoad(t, vec2(i, 0), i).x;",
    );
    let source = printed(&before, OPENGL);
    expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        @group(0) @binding(1) var t_1: texture_2d<u32>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            let v1 = vec2<u32>(local_invocation_index, 0u);
            let v2 = vec2<i32>(v1);
            let v3 = i32(local_invocation_index);
            let v4 = u32(v3);
            let v5 = min(v4, 31u);
            let v6 = vec2<u32>(v5, v5);
            let v7 = textureDimensions(t_1);
            let v8 = v7 >> v6;
            let v9 = max(v8, vec2<u32>(1u));
            let v10 = vec2<u32>(v2);
            let v11 = v10 < v9;
            let v12 = all(v11);
            let v13 = textureNumLevels(t_1);
            let v14 = u32(v3);
            let v15 = v14 < v13;
            let v16 = v12 & v15;
            var texel_1 = vec4<u32>(0u);
            if v16 {
                let v17 = textureLoad(t_1, v2, v3);
                texel_1 = v17;
            }
            let v18 = texel_1;
            o_1[0u] = v18.x;
        }
    "#]]
    .assert_eq(&source);
    write_with_naga(&source, OPENGL);
}

#[test]
fn a_sample_s_offset_lists_every_axis() {
    let before = small(
        "@group(0) @binding(1) var t: texture_2d<f32>; @group(0) @binding(2) var s: sampler;",
        "o[i] = u32(textureSampleLevel(t, s, vec2(0.5), 0, vec2(1)).x + textureGather(0, t, s, vec2f(), vec2i()).x);",
    );
    for target in [NATIVE, OPENGL] {
        write_with_naga(&printed(&before, target), target);
    }
}

#[test]
fn a_large_array_is_cleared_by_a_loop() {
    let before = small(
        "var<workgroup> w: array<u32, 100>;",
        "w[i] = 1; w = array<u32, 100>(); o[i] = w[i];",
    );
    check(
        aggregates::split,
        &before,
        &expect![[r#"
        @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
        var<workgroup> w_1: array<u32, 100>;
        @compute @workgroup_size(4, 1, 1)
        fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
            w_1[local_invocation_index] = 1u;
            var i_1 = 0u;
            'l1: loop {
                let v1 = i_1;
                let v2 = v1 < 100u;
                if !v2 {
                    break 'l1;
                }
                w_1[v1] = 0u;
                let v3 = v1 + 1u;
                i_1 = v3;
            }
            let v4 = w_1[local_invocation_index];
            o_1[local_invocation_index] = v4;
        }
    "#]],
    );
}

#[test]
fn opengl_reads_a_texture_through_one_sampler() {
    let before = small(
        "@group(0) @binding(1) var t: texture_2d<f32>;
        @group(0) @binding(2) var near: sampler; @group(0) @binding(3) var far: sampler;",
        "o[i] = u32(textureSampleLevel(t, near, vec2f(), 0).x + textureSampleLevel(t, far, vec2f(), 0).x);",
    );
    write_with_naga(&printed(&before, NATIVE), NATIVE);
    let (paired, _) = crate::passes::pair_samplers(&before).unwrap();
    write_with_naga(&printed(&paired, OPENGL), OPENGL);
}
