//! One case for each condition on fusing.

use kernelgraph_wgpu::{Device, Op, Optimize, Result};

use super::trial::{N, Trial};

const SHARED: &str = "that others write";

pub async fn intermediates_get_no_memory(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let y = (0..16).fold(x, |from, step| {
        t.map(from, &format!("o[i] = a[i] * 3u + {step}u;"))
    });
    t.expect(y, N, |i| {
        (0..16).fold(i, |v: u32, step| v.wrapping_mul(3).wrapping_add(step))
    });
    let program = t.check(device, 1).await;
    assert!(program.stats().device_bytes < 3 * 4 * u64::from(N));
    Ok(())
}

pub async fn repeated_steps_become_a_loop(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let step = t.kernel("o[i] = a[i] * 3u + k;");
    let mut from = t.data(0..N);
    for k in 0..500u32 {
        let to = t.scratch(N);
        t.add(step.threads(N).bind("a", from).bind("o", to).bind("k", k));
        from = to;
    }
    t.expect(from, N, |i| {
        (0..500).fold(i, |v: u32, k| v.wrapping_mul(3).wrapping_add(k))
    });
    let program = t.check(device, 1).await;
    assert!(program.rewrites().kernels[0].source.lines().count() < 150);
    Ok(())
}

pub async fn array_length_is_the_bound_ranges(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y, z) = (t.data(0..N), t.scratch(2 * N), t.scratch(N));
    let first = t.kernel_with(
        "@group(1) @binding(0) var<storage> pairs: array<vec2u>;",
        "64",
        "o[i] = arrayLength(&pairs) + arrayLength(&o);",
    );
    let second = t.kernel("o[i] = a[i] + arrayLength(&a) + i / (arrayLength(&a) - 2048u);");
    t.add(
        first
            .threads(N)
            .bind("pairs", x.range(64..128))
            .bind("o", y.range(64..64 + N as usize)),
    );
    t.add(
        second
            .threads(N)
            .bind("a", y.range(64..64 + N as usize))
            .bind("o", z),
    );
    t.expect(z, N, |i| 32 + 2 * N + i);
    t.check(device, 1).await;
    Ok(())
}

pub async fn each_node_keeps_its_rounded_up_grid(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.scratch(N);
    for (size, threads, bit) in [("64", 3, 1u32), ("256", 1300, 2), ("32", 100, 4)] {
        let kernel = t.kernel_with("", size, "o[i] |= k;");
        t.add(kernel.threads(threads).bind("o", x).bind("k", bit));
    }
    t.expect(x, N, |i| {
        u32::from(i < 64) + 2 * u32::from(i < 1536) + 4 * u32::from(i < 128)
    });
    t.check(device, 1).await;
    Ok(())
}

pub async fn built_ins_keep_their_values(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.scratch(N);
    let kernel = t.kernel("o[id.z * 1024u + i] += groups.x * 1000u + group.z * 100u + thread;");
    t.add(kernel.workgroups([16, 1, 2]).bind("o", x));
    t.add(kernel.workgroups([3, 1, 1]).bind("o", x));
    t.expect(x, N, |i| {
        16_000 + i / 1024 * 100 + i % 64 + if i < 192 { 3000 + i % 64 } else { 0 }
    });
    t.check(device, 1).await;
    Ok(())
}

pub async fn return_leaves_only_its_own_node(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let evens = t.map(x, "if i % 2u == 1u { return; } o[i] = a[i];");
    let y = t.map(evens, "o[i] = a[i] + 1u;");
    t.expect(y, N, |i| if i % 2 == 1 { 1 } else { i + 1 });
    t.check(device, 1).await;
    Ok(())
}

pub async fn a_store_that_may_not_happen_leaves_the_old_value(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let odds = t.kernel("if i % 2u == 1u { o[i] = 7u; }");
    t.add(odds.threads(N).bind("o", x));
    let y = t.map(x, "o[i] = a[i];");
    for buffer in [x, y] {
        t.expect(buffer, N, |i| if i % 2 == 1 { 7 } else { i });
    }
    t.check(device, 1).await;
    Ok(())
}

pub async fn overrides_resolve_per_node_and_parameters_stay_live(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.scratch(N);
    let kernel = t.kernel_with("override K: u32;", "64", "o[i] = o[i] * 10u + K + k;");
    let parameter = t.graph.parameter("k", 0u32);
    for value in [1.0, 2.0] {
        let special = t
            .graph
            .specialize(kernel, &format!("K{value}"), [("K", value)])?;
        t.add(special.threads(N).bind("o", x).bind("k", parameter));
    }
    t.expect(x, N, |_| 12);
    let mut program = t.check(device, 1).await;
    program.set(parameter, 3u32)?;
    program.run()?;
    assert_eq!(program.read(x).await?, [45; N as usize]);
    Ok(())
}

pub async fn a_count_stays_live(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y) = (t.scratch(N), t.scratch(N));
    let count = t.graph.count("n", 100, N)?;
    let (first, second) = (
        t.kernel("if i < k { o[i] = i; }"),
        t.kernel("o[i] = a[i] + 1u;"),
    );
    t.add(first.threads(count).bind("o", x).bind("k", count));
    t.add(second.threads(count).bind("a", x).bind("o", y));
    let after = |n: u32, i: u32| {
        if i < n {
            i + 1
        } else {
            u32::from(i < n.next_multiple_of(64))
        }
    };
    t.expect(y, N, |i| after(100, i));
    let mut program = t.check(device, 1).await;
    for n in [N, 0, 65] {
        program.set(count, n)?;
        program.run()?;
        assert_eq!(
            program.read(y).await?,
            Vec::from_iter((0..N).map(|i| after(n, i)))
        );
    }
    Ok(())
}

pub async fn constants_make_no_compile_error(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let (divide, shift) = (
        t.kernel("o[i] = o[i] / k;"),
        t.kernel("let most = 0xffffffffu; o[i] = (o[i] << k) + (most + 2u);"),
    );
    t.add(divide.threads(N).bind("o", x).bind("k", 0u32));
    t.add(shift.threads(N).bind("o", x).bind("k", 32u32));
    t.expect(x, N, |i| i + 1);
    t.check(device, 1).await;
    Ok(())
}

pub async fn names_from_two_modules_do_not_clash(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let modules = [
        "struct Pair { x: u32 } const table = array(1u, 2u); fn helper(row: u32) -> Pair { return Pair(row + table[row % 2u]); }",
        "struct Pair { y: i32, x: u32 } var<private> r0 = 5u; fn helper(min: u32) -> Pair { return Pair(0, min * r0); }",
    ];
    for declarations in modules {
        let kernel = t.kernel_with(declarations, "64", "o[i] = helper(o[i]).x;");
        t.add(kernel.threads(N).bind("o", x));
    }
    t.expect(x, N, |i| (i + 1 + i % 2) * 5);
    t.check(device, 1).await;
    Ok(())
}

pub async fn more_buffers_than_a_device_binds(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let total = t.scratch(N);
    let add = t.kernel("o[i] += a[i];");
    for term in 0..40 {
        let x = t.data((0..N).map(|i| i + term));
        t.add(add.threads(N).bind("a", x).bind("o", total));
    }
    t.expect(total, N, |i| 40 * i + 780);
    t.check(device, 1).await;
    Ok(())
}

pub async fn an_indirect_count_is_a_boundary(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (counts, x) = (t.scratch(3), t.scratch(N));
    let (count, fill) = (t.kernel("if i < 3u { o[i] = 1u; }"), t.kernel("o[i] = 9u;"));
    t.add(count.threads(3).bind("o", counts));
    t.add(fill.indirect(counts).bind("o", x));
    t.expect(x, N, |i| if i < 64 { 9 } else { 0 });
    t.check_apart(device, 2, "counted on the device").await;
    Ok(())
}

pub async fn a_loop_carries_scratch_from_turn_to_turn(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (carried, y) = (t.scratch(N), t.scratch(N));
    let (bump, add) = (t.kernel("o[i] += 1u;"), t.kernel("o[i] += a[i];"));
    let turn = [
        bump.threads(N).bind("o", carried),
        add.threads(N).bind("a", carried).bind("o", y),
    ];
    t.add(Op::repeat(4, turn));
    t.expect(y, N, |_| 1 + 2 + 3 + 4);
    t.check(device, 1).await;
    Ok(())
}

pub async fn a_neighbours_element_keeps_nodes_apart(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..=N);
    let y = t.map(x, "o[i] = a[i + 1u];");
    let wipe = t.kernel("o[i] = 0u;");
    t.add(wipe.threads(N).bind("o", x));
    t.expect(y, N, |i| i + 1);
    t.expect(x, N + 1, |i| if i == N { N } else { 0 });
    let program = t.check(device, 2).await;
    let refusal = &program.rewrites().refusals[0];
    assert!(
        refusal.reason.contains(SHARED) && refusal.reason.contains("buffer0"),
        "{refusal:?}"
    );
    assert_eq!(refusal.line, Some(10));
    Ok(())
}

pub async fn bytes_are_compared_not_indices(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y) = (t.scratch(2 * N), t.scratch(N));
    let fill = t.kernel("o[i] = i;");
    let pairs = t.kernel_with(
        "@group(1) @binding(0) var<storage> pairs: array<vec2u>;",
        "64",
        "o[i] = pairs[i].x;",
    );
    t.add(fill.threads(2 * N).bind("o", x));
    t.add(pairs.threads(N).bind("pairs", x).bind("o", y));
    t.expect(y, N, |i| 2 * i);
    t.check_apart(device, 2, "more than a bitcast").await;

    let mut t = Trial::default();
    let (x, y) = (t.scratch(N + 64), t.scratch(N));
    let (fill, copy) = (t.kernel("o[i] = i;"), t.kernel("o[i] = a[i];"));
    t.add(fill.threads(N + 64).bind("o", x));
    t.add(
        copy.threads(N)
            .bind("a", x.range(64..64 + N as usize))
            .bind("o", y),
    );
    t.expect(y, N, |i| i + 64);
    t.check_apart(device, 2, "ranges of").await;
    Ok(())
}

pub async fn an_index_must_be_one_to_one(device: &Device) -> Result<()> {
    for (threads, body) in [
        ([N, 2], "o[i] = i;"),
        ([N, 1], "o[i] = i; o[i * 4194304u % 4194304u] = 0u;"),
    ] {
        let mut t = Trial::default();
        let (fill, x) = (t.kernel(body), t.scratch(N));
        t.add(fill.threads(threads).bind("o", x));
        let y = t.map(x, "o[i] = a[i] + 1u;");
        t.expect(y, N, |i| i + 1);
        t.check_apart(device, 2, SHARED).await;
    }
    Ok(())
}

pub async fn a_guarded_image_index_fuses(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..61 * 37);
    let at = "fn at(p: vec2u) -> u32 { return p.y * k + p.x; }";
    for size in ["16, 16", "8, 4"] {
        let kernel = t.kernel_with(
            at,
            size,
            "if id.x >= k || id.y >= 37u { return; } o[at(id.xy)] += id.y;",
        );
        t.add(kernel.threads([61, 37]).bind("o", x).bind("k", 61u32));
    }
    t.expect(x, 61 * 37, |i| i + i / 61 * 2);
    t.check(device, 1).await;
    Ok(())
}

pub async fn workgroup_sizes_that_show_must_match(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.scratch(N);
    for size in ["64", "256"] {
        let kernel = t.kernel_with("", size, "o[i] += thread;");
        t.add(kernel.threads(N).bind("o", x));
    }
    t.expect(x, N, |i| i % 64 + i % 256);
    t.check_apart(device, 2, "different sizes").await;
    Ok(())
}

pub async fn a_change_of_type_is_a_bitcast(device: &Device) -> Result<()> {
    for keep in [false, true] {
        let mut t = Trial::default();
        let x = t.scratch(N);
        let floats = t.kernel_with(
            "@group(1) @binding(0) var<storage, read_write> f: array<f32>;",
            "64",
            "f[i] = f32(i);",
        );
        t.add(floats.threads(N).bind("f", x));
        let y = t.map(x, "o[i] = a[i];");
        for &buffer in &[y, x][..1 + usize::from(keep)] {
            t.expect(buffer, N, |i| (i as f32).to_bits());
        }
        t.check(device, 1).await;
    }
    Ok(())
}

pub async fn part_of_a_struct_is_stored(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..8 * N);
    let declarations = "struct Item { v: vec3u, n: vec4u } @group(1) @binding(0) var<storage, read_write> items: array<Item>;";
    for body in [
        "items[i].v.y = 0u;",
        "let item = &items[i]; (*item).n.x = (*item).v[i % 2u];",
    ] {
        let kernel = t.kernel_with(declarations, "64", body);
        t.add(kernel.threads(N).bind("items", x));
    }
    t.expect(x, 8 * N, |at| match at % 16 {
        1 | 9 | 12 => 0,
        4 => at - 4,
        _ => at,
    });
    t.check(device, 1).await;
    Ok(())
}

pub async fn a_store_that_another_node_reads_is_kept(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let doubled = t.map(x, "o[i] = a[i] * 2u;");
    let reversed = t.map(doubled, "o[i] = a[2047u - i];");
    let y = t.map(doubled, "o[i] = a[i] + 1u;");
    t.expect(y, N, |i| 2 * i + 1);
    t.expect(reversed, N, |i| 2 * (N - 1 - i));
    t.check(device, 2).await;
    Ok(())
}

pub async fn variables_start_afresh_for_each_node(device: &Device) -> Result<()> {
    let private = (
        "var<private> n = 2u;",
        "var m: u32; m += 1u; n += 1u; o[i] += n + m;",
    );
    let shared = (
        "var<workgroup> n: atomic<u32>;",
        "atomicAdd(&n, 1u); workgroupBarrier(); o[i] += atomicLoad(&n) / 16u;",
    );
    for (declarations, body) in [private, shared] {
        let mut t = Trial::default();
        let (kernel, x) = (t.kernel_with(declarations, "64", body), t.scratch(N));
        (0..5).for_each(|_| t.add(kernel.threads(N).bind("o", x)));
        t.expect(x, N, |_| 20);
        t.check(device, 1).await;
    }
    Ok(())
}

pub async fn an_atomic_total_is_waited_for(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let total = t.scratch(1);
    let declaration = "@group(1) @binding(0) var<storage, read_write> total: atomic<u32>;";
    let (add, read) = (
        t.kernel_with(declaration, "64", "atomicAdd(&total, 1u);"),
        t.kernel_with(declaration, "64", "o[i] = atomicLoad(&total);"),
    );
    let y = t.scratch(N);
    t.add(add.threads(N).bind("total", total));
    t.add(read.threads(N).bind("total", total).bind("o", y));
    t.expect(y, N, |_| N);
    t.check_apart(device, 2, SHARED).await;
    Ok(())
}

pub async fn a_path_through_a_third_node_is_kept(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let first = t.map(x, "o[i] = a[i] + 1u;");
    let reversed = t.map(first, "o[i] = a[2047u - i];");
    let (last, y) = (t.kernel("o[i] = a[i] + b[2047u - i];"), t.scratch(N));
    t.add(
        last.threads(N)
            .bind("a", first)
            .bind("b", reversed)
            .bind("o", y),
    );
    t.expect(y, N, |i| 2 * (i + 1));
    t.check(device, 3).await;
    Ok(())
}

pub async fn long_loops_stay_apart(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (kernel, x) = (
        t.kernel("var v = o[i]; for (var n = 0u; n < 40000u; n++) { v = v * 3u + n; } o[i] = v;"),
        t.scratch(64),
    );
    (0..2).for_each(|_| t.add(kernel.threads(64).bind("o", x)));
    let end = (0..80_000).fold(0, |v: u32, n| v.wrapping_mul(3).wrapping_add(n % 40_000));
    t.expect(x, 64, |_| end);
    t.check_apart(device, 2, "loop iterations").await;
    Ok(())
}

pub async fn exact_mode_keeps_floats_bit_for_bit(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data([1f32.to_bits(); N as usize]);
    let raised = t.map(x, "o[i] = bitcast<u32>(bitcast<f32>(a[i]) + 1e8);");
    let y = t.map(raised, "o[i] = bitcast<u32>(bitcast<f32>(a[i]) - 1e8);");
    t.expect(y, N, |_| 0);
    let mut program = t.compile(device, Optimize::Exact);
    program.run()?;
    t.verify(&mut program).await;
    assert_eq!(program.stats().dispatches, 2);
    assert_eq!(t.compile(device, Optimize::On).stats().dispatches, 1);
    Ok(())
}

pub async fn a_barrier_that_data_steers_keeps_the_data_read_only(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.scratch(64);
    let (fill, y) = (t.kernel("o[i] = 2u;"), t.scratch(64));
    let steered =
        t.kernel("for (var n = 0u; n < a[0]; n++) { workgroupBarrier(); o[thread] += 1u; }");
    t.add(fill.threads(64).bind("o", x));
    t.add(steered.threads(64).bind("a", x).bind("o", y));
    t.expect(y, 64, |_| 2);
    t.check_apart(device, 2, "read-only").await;
    Ok(())
}

/// Sums each 64 elements of `a` into `o`.
pub const ROW_SUM: (&str, &str) = (
    "var<workgroup> part: array<u32, 64>;",
    "part[thread] = a[i]; for (var s = k; s > 0u; s /= 2u) { workgroupBarrier(); if thread < s { part[thread] += part[thread + s]; } } \
     if thread == 0u { o[group.x] = part[0]; }",
);

pub async fn a_row_reduction_takes_what_comes_before_and_after(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..64 * 128);
    let (doubled, sums, y) = (t.scratch(64 * 128), t.scratch(128), t.scratch(128));
    let (double, sum) = (
        t.kernel("o[i] = a[i] * 2u;"),
        t.kernel_with(ROW_SUM.0, "64", ROW_SUM.1),
    );
    t.add(double.threads(64 * 128).bind("a", x).bind("o", doubled));
    t.add(
        sum.workgroups(128)
            .bind("a", doubled)
            .bind("o", sums)
            .bind("k", 32u32),
    );
    t.add(double.threads(128).bind("a", sums).bind("o", y));
    t.expect(y, 128, |row| 4 * (64 * row..64 * row + 64).sum::<u32>());
    t.check(device, 1).await;
    Ok(())
}

pub async fn a_reduction_over_counted_rows_takes_what_follows(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let rows = t.graph.count("rows", 3, 5)?;
    let (x, bias, y) = (t.data(0..64 * 70), t.data(100..170), t.scratch(70 * 5));
    let body = ROW_SUM
        .1
        .replace("a[i]", "a[i] + group.y")
        .replace("o[group.x]", "o[group.y * 70u + group.x]");
    let sum = t.kernel_with(ROW_SUM.0, "64", &body);
    let add = t.kernel("if i < 70u { o[id.y * 70u + i] += b[i]; }");
    t.add(
        sum.workgroups((70, rows))
            .bind("a", x)
            .bind("o", y)
            .bind("k", 32u32),
    );
    t.add(add.threads((70, rows)).bind("b", bias).bind("o", y));
    let after = |rows: u32, at: u32| {
        let (row, column) = (at / 70, at % 70);
        u32::from(row < rows) * ((0..64).map(|k| 64 * column + k + row).sum::<u32>() + 100 + column)
    };
    t.expect(y, 70 * 5, |at| after(3, at));
    let mut program = t.check(device, 1).await;
    for count in [5, 0, 1] {
        program.set(rows, count)?;
        program.run()?;
        assert_eq!(
            program.read(y).await?,
            Vec::from_iter((0..70 * 5).map(|at| after(count, at)))
        );
    }
    Ok(())
}

pub async fn a_count_keeps_its_own_rounding_and_the_other_axes_theirs(
    device: &Device,
) -> Result<()> {
    // Three rows are three invocations in workgroups of one row, and four in those of two.
    for (size, rows_run, dispatches) in [("32, 1", 3, 1), ("32, 2", 4, 2)] {
        let mut t = Trial::default();
        let (rows, x) = (t.graph.count("rows", 3, 8)?, t.scratch(128 * 8));
        let first = t.kernel("o[id.y * 128u + i] += groups.x * 10u + groups.y;");
        let second = t.kernel_with("", size, "o[id.y * 128u + i] += 100u;");
        t.add(first.threads((64, rows)).bind("o", x));
        t.add(second.threads((96, rows)).bind("o", x));
        t.expect(x, 128 * 8, |at| {
            let (row, column) = (at / 128, at % 128);
            13 * u32::from(row < 3 && column < 64) + 100 * u32::from(row < rows_run && column < 96)
        });
        t.check(device, dispatches).await;
    }
    Ok(())
}

pub async fn small_nodes_share_one_workgroup(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..200);
    let (reversed, sum, y) = (t.scratch(200), t.scratch(1), t.scratch(200));
    let reverse = t.kernel("if i < 200u { o[i] = a[199u - i]; }");
    let (reduce, spread) = (
        t.kernel_with(ROW_SUM.0, "64", ROW_SUM.1),
        t.kernel("if i < 200u { o[i] = a[0] + b[(i + 1u) % 200u]; }"),
    );
    t.add(reverse.threads(200).bind("a", x).bind("o", reversed));
    t.add(
        reduce
            .workgroups(1)
            .bind("a", reversed)
            .bind("o", sum)
            .bind("k", 32u32),
    );
    t.add(
        spread
            .threads(200)
            .bind("a", sum)
            .bind("b", reversed)
            .bind("o", y),
    );
    t.expect(y, 200, |i| (136..200).sum::<u32>() + 199 - (i + 1) % 200);
    t.check(device, 1).await;
    Ok(())
}

pub async fn a_producer_follows_a_consumer_that_is_held_back(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y) = (t.data(0..N), t.scratch(N));
    let early = t.map(x, "o[i] = a[i] * 2u;");
    let late = (0..2).fold(x, |from, _| t.map(from, "o[i] = a[2047u - i];"));
    let last = t.kernel("o[i] = a[i] + b[2047u - i];");
    t.add(
        last.threads(N)
            .bind("a", early)
            .bind("b", late)
            .bind("o", y),
    );
    t.expect(y, N, |i| 2 * i + N - 1 - i);
    let rewrites = t.check(device, 3).await.rewrites();
    assert!(
        rewrites
            .dispatches
            .iter()
            .any(|dispatch| dispatch.in_registers == ["buffer2"]),
        "{rewrites}"
    );
    Ok(())
}

/// Only optimised: Chromium gets the kernel as written wrong.
pub async fn a_variable_in_a_loop_starts_as_zero(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let body = "var outer: array<u32, 2>; for (var n = 0u; n < 3u; n++) { var inner: array<u32, 2>; \
                inner[i % 2u]++; outer[i % 2u] += inner[i % 2u]; } o[i] += outer[i % 2u];";
    let (kernel, x) = (t.kernel(body), t.scratch(N));
    (0..4).for_each(|_| t.add(kernel.threads(N).bind("o", x)));
    t.expect(x, N, |_| 12);
    let mut program = t.compile(device, Optimize::On);
    program.run()?;
    t.verify(&mut program).await;
    assert_eq!(program.stats().dispatches, 1);
    Ok(())
}

pub async fn a_condition_is_a_boundary(device: &Device) -> Result<()> {
    for flag in [0, 1] {
        let mut t = Trial::default();
        let (word, x) = (t.data([flag]), t.scratch(N));
        let digit = t.kernel("o[i] = o[i] * 10u + k;").threads(N).bind("o", x);
        let [first, inner, last] = [1u32, 2, 3].map(|k| digit.clone().bind("k", k));
        t.add(first);
        t.add(Op::when(word, [inner]));
        t.add(last);
        t.expect(x, N, |_| [13, 123][flag as usize]);
        // The fourth dispatch turns the flag into a grid.
        t.check(device, 4).await;
    }
    Ok(())
}

pub async fn a_profile_times_every_fused_node(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let y = (0..3).fold(x, |from, _| t.map(from, "o[i] = a[i] + 1u;"));
    t.expect(y, N, |i| i + 3);
    let profile = t.check(device, 1).await.profile().await;
    assert_eq!(profile.is_ok(), device.info().timestamps);
    if let Ok(profile) = profile {
        let timed = Vec::from_iter(profile.spans.iter().map(|span| span.nodes.to_vec()));
        assert_eq!(timed, [Vec::from_iter(t.graph.nodes())]);
    }
    Ok(())
}
