//! The conditions for laying one launch's invocations on threads in another way.

use kernelgraph_ir::Mapping;
use kernelgraph_wgpu::{Device, Optimize, Result, internal::Choice};

use super::trial::{Trial, everywhere};

const MANY: u32 = 1 << 12;

fn parts(parts: [u32; 3]) -> Mapping {
    Mapping {
        parts,
        ..Mapping::plain([32, 2, 1])
    }
}

fn split(lanes: u32, adjacent_lanes: bool) -> Mapping {
    Mapping {
        lanes,
        adjacent_lanes,
        ..Mapping::plain([4, 1, 1])
    }
}

/// Checks the outputs under a mapping, and whether the report has these words.
async fn check(t: &Trial, device: &Device, mapping: Mapping, words: &str, wanted: bool) {
    let report = t
        .check_with(device, &[Choice::Mapping(Some(mapping))])
        .await;
    assert_eq!(report.contains(words), wanted, "{mapping}\n{report}");
}

async fn check_coarsened(t: &Trial, device: &Device) {
    for mapping in [parts([4, 1, 1]), parts([2, 3, 2])] {
        check(t, device, mapping, "invocations to a thread", true).await;
    }
}

pub async fn each_invocation_keeps_its_guards_and_variables(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y) = (t.scratch(MANY), t.data(0..MANY));
    let (between, counter) = (t.scratch(MANY), "var<private> calls: u32;");
    let some = t.kernel_with(
        counter,
        "64",
        "calls++; if i % 3u == 0u { o[i] = i + calls; }",
    );
    let most = t.kernel("if i % 5u == 0u { return; } o[i] += a[i];");
    t.add(some.threads(MANY).bind("o", between));
    t.add(most.threads(MANY).bind("a", between).bind("o", x));
    t.add(most.threads(MANY).bind("a", x).bind("o", y));
    let added = |i: u32| {
        if i.is_multiple_of(3) && !i.is_multiple_of(5) {
            i + 1
        } else {
            0
        }
    };
    t.expect(x, MANY, added);
    t.expect(y, MANY, |i| i + added(i));
    check_coarsened(&t, device).await;
    Ok(())
}

pub async fn the_last_workgroups_end_where_they_did(device: &Device) -> Result<()> {
    const LEN: u32 = MANY + 2048;
    let mut t = Trial::default();
    let x = t.data(0..LEN);
    let bump = t.kernel("o[i] += k;");
    // Neither is a multiple of four workgroups, and neither has a guard.
    t.add(bump.threads(MANY + 1).bind("o", x).bind("k", 1u32));
    t.add(bump.threads(MANY + 1100).bind("o", x).bind("k", 10u32));
    t.expect(x, LEN, |i| {
        i + u32::from(i < MANY + 64) + 10 * u32::from(i < MANY + 1152)
    });
    check_coarsened(&t, device).await;
    Ok(())
}

pub async fn one_node_is_coarsened_along_any_axis(device: &Device) -> Result<()> {
    for (size, threads) in [
        ("8, 8", [72, 40, 1]),
        ("8, 8", [8, 136, 1]),
        ("64", [64, 2, 17]),
    ] {
        let [width, height, depth] = threads;
        let (mut t, len) = (Trial::default(), width * height * depth);
        let (x, y) = (t.data(0..len), t.scratch(len + 4096));
        let body = format!(
            "let n = (id.z * {height}u + id.y) * {width}u + i; o[n] = a[{len}u - 1u - n] + (i ^ id.y ^ id.z);"
        );
        let kernel = t.kernel_with("", size, &body);
        t.add(kernel.threads(threads).bind("a", x).bind("o", y));
        t.expect(y, len + 4096, |n| match n < len {
            true => len - 1 - n + ((n % width) ^ (n / width % height) ^ (n / width / height)),
            false => 0,
        });
        check_coarsened(&t, device).await;
    }
    Ok(())
}

pub async fn the_same_invocations_run_with_the_same_built_ins(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..200);
    let kernel = t.kernel("o[i] += thread + 100u * group.x + 1000u * groups.x;");
    t.add(kernel.threads(100).bind("o", x));
    t.expect(x, 200, |i| {
        i + if i < 128 {
            i % 64 + i / 64 * 100 + 2000
        } else {
            0
        }
    });
    check_coarsened(&t, device).await;
    check(
        &t,
        device,
        Mapping::plain([48, 1, 1]),
        "workgroups of 48",
        true,
    )
    .await;
    Ok(())
}

pub async fn a_kernel_with_workgroup_memory_keeps_its_workgroups(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..128);
    let body = "near[thread] = o[i]; workgroupBarrier(); o[i] = near[63u - thread];";
    let kernel = t.kernel_with("var<workgroup> near: array<u32, 64>;", "64", body);
    t.add(kernel.threads(128).bind("o", x));
    t.expect(x, 128, |i| i ^ 63);
    check(&t, device, parts([4, 1, 1]), "workgroups of", false).await;
    Ok(())
}

pub async fn jammed_loops_keep_their_own_exits_and_stores(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (limits, x) = (t.data((0..100).map(|i| i * 7 % 50)), t.data(0..4000));
    let kernel = t.kernel(
        "if i >= 100u { return; }
         for (var j = 1u; j < 40u; j++) { if j == a[i] { break; } o[i * 40u + j] += o[i * 40u + j - 1u]; }",
    );
    t.add(kernel.threads(100).bind("a", limits).bind("o", x));
    t.expect(x, 4000, |at| {
        let (row, column, limit) = (at / 40, at % 40, at / 40 * 7 % 50);
        if limit == 0 || column < limit {
            (row * 40..=at).sum()
        } else {
            at
        }
    });
    check_coarsened(&t, device).await;
    check(&t, device, split(8, true), "split", false).await;
    Ok(())
}

pub async fn unrolling_makes_no_constant_that_is_an_error(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.scratch(64);
    let kernel = t.kernel(
        "var total = 0;
         for (var j = -2; j <= 2; j++) { total += 0x7fffffff * j + 60 / j + (1 << u32(j + 32)); }
         o[i] = u32(total) + i;",
    );
    t.add(kernel.threads(64).bind("o", x));
    let term = |j: i32| {
        i32::MAX
            .wrapping_mul(j)
            .wrapping_add(60_i32.checked_div(j).unwrap_or(60))
    };
    let total = (-2..=2).fold(0_i32, |sum, j| {
        sum.wrapping_add(term(j))
            .wrapping_add(1_i32.wrapping_shl((j + 32) as u32))
    });
    t.expect(x, 64, |i| total.cast_unsigned().wrapping_add(i));
    check_coarsened(&t, device).await;
    Ok(())
}

pub async fn every_thread_reaches_the_barriers_of_staging(device: &Device) -> Result<()> {
    const SIDE: u32 = 45;
    let mut t = Trial::default();
    let [x, y] = [3, 5].map(|factor| t.data((0..SIDE * SIDE).map(|i| i * factor % 11)));
    let product = t.scratch(SIDE * SIDE);
    let body = "if i >= k || id.y >= k || a[id.y] == 0u { return; }
        var sum = 0u;
        for (var j = 0u; j < k; j++) { sum += a[id.y * k + j] * b[j * k + i]; }
        o[id.y * k + i] = sum;";
    let kernel = t.kernel_with("", "8, 8", body);
    t.add(
        kernel
            .threads([SIDE, SIDE])
            .bind("a", x)
            .bind("b", y)
            .bind("o", product)
            .bind("k", SIDE),
    );
    t.expect(product, SIDE * SIDE, |at| {
        let terms =
            (0..SIDE).map(|j| (at / SIDE * SIDE + j) * 3 % 11 * ((j * SIDE + at % SIDE) * 5 % 11));
        terms.sum::<u32>() * u32::from(!(at / SIDE * 3).is_multiple_of(11))
    });
    for (parts, staged_turns) in [([1; 3], 16), ([2, 4, 1], 15), ([4, 2, 1], 8)] {
        let mapping = Mapping {
            parts,
            staged_turns,
            unroll: 2,
            ..Mapping::plain([8, 4, 1])
        };
        check(&t, device, mapping, "staged", true).await;
    }
    Ok(())
}

pub async fn only_a_plain_reduction_is_split(device: &Device) -> Result<()> {
    const LEN: u32 = 101;
    let value = |at: u32| at * 37 % 23;
    type Model = fn(Vec<u32>) -> u32;
    let cases: [(&str, bool, Model); 7] = [
        ("total += v;", true, |row| 9 + row.iter().sum::<u32>()),
        ("if v % 2u == 0u { continue; } total ^= v;", true, |row| {
            row.iter().filter(|&it| it % 2 == 1).fold(9, |a, b| a ^ b)
        }),
        ("if v > total { total = v; }", true, |row| {
            row.into_iter().fold(9, u32::max)
        }),
        ("if v < least { least = v; total = j; }", false, |row| {
            row.iter().position(|&it| it == 0).unwrap() as u32
        }),
        ("if total > 100u { break; } total += v;", false, |row| {
            row.into_iter()
                .fold(9, |a, b| if a > 100 { a } else { a + b })
        }),
        ("total = total * 3u + v;", false, |row| {
            row.into_iter()
                .fold(9, |a: u32, b| a.wrapping_mul(3).wrapping_add(b))
        }),
        ("total += total % 2u + v;", false, |row| {
            row.into_iter().fold(9, |a, b| a + a % 2 + b)
        }),
    ];
    for (turn, is_split, model) in cases {
        let mut t = Trial::default();
        let (x, y) = (t.data((0..10 * LEN).map(value)), t.scratch(12));
        let kernel = t.kernel(&format!(
            "if i >= 10u {{ return; }}
             var total = 9u; var least = 99u;
             for (var j = 0u; j < {LEN}u; j++) {{ let v = a[i * {LEN}u + j]; {turn} }}
             o[i] = total;"
        ));
        t.add(kernel.threads(10).bind("a", x).bind("o", y));
        t.expect(y, 12, |i| {
            if i < 10 {
                model((i * LEN..(i + 1) * LEN).map(value).collect())
            } else {
                0
            }
        });
        for mapping in [
            split(32, true),
            Mapping {
                parts: [2, 1, 1],
                ..split(8, false)
            },
        ] {
            check(&t, device, mapping, "split", is_split).await;
        }
    }
    Ok(())
}

pub async fn the_exact_mode_splits_no_sum_of_floats(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y) = (t.data([1 << 24].into_iter().chain([1; 99])), t.scratch(64));
    let kernel = t.kernel(
        "var sum = 0.0; for (var j = 0u; j < 100u; j++) { sum += f32(a[j]); } o[i] = u32(sum);",
    );
    t.add(kernel.threads(64).bind("a", x).bind("o", y));
    let recipe = everywhere(&t.graph, &[Choice::Mapping(Some(split(4, true)))]);
    for (optimize, is_split) in [(Optimize::Exact, false), (Optimize::On, true)] {
        let mut program = device
            .compiler()
            .optimize(optimize)
            .recipe(recipe.clone())
            .compile(&t.graph, y)?;
        program.run()?;
        // In order, each 1 is lost in the first number. Three of the four lanes do not see that number.
        assert_eq!(program.read(y).await?[0] > 1 << 24, is_split);
        assert_eq!(program.rewrites().to_string().contains("split"), is_split);
    }
    Ok(())
}

pub async fn only_plain_updates_of_atomics_are_gathered(device: &Device) -> Result<()> {
    let bin = |i: u32| i * 7 % 10;
    type Model = fn(Vec<u32>) -> u32;
    let cases: [(&str, bool, Model); 5] = [
        (
            "atomicAdd(&bins[at], i); atomicSub(&bins[at], 1u);",
            true,
            |ids| 500 + ids.iter().sum::<u32>() - ids.len() as u32,
        ),
        ("atomicMin(&bins[at], i + 3u);", true, |ids| ids[0] + 3),
        (
            "if atomicAdd(&bins[at], 1u) == 500u { atomicAdd(&bins[at], 1000u); }",
            false,
            |ids| 1500 + ids.len() as u32,
        ),
        (
            "atomicAdd(&bins[at], 1u); atomicMax(&bins[at], 7u);",
            false,
            |ids| 500 + ids.len() as u32,
        ),
        (
            "atomicAdd(&bins[at], min(atomicLoad(&bins[at]), 1u));",
            false,
            |ids| 500 + ids.len() as u32,
        ),
    ];
    for (update, is_gathered, model) in cases {
        let mut t = Trial::default();
        let (x, bins) = (t.data((0..1000).map(bin)), t.data([500; 10]));
        let declaration =
            "@group(1) @binding(0) var<storage, read_write> bins: array<atomic<u32>>;";
        let kernel = t.kernel_with(
            declaration,
            "64",
            &format!("if i >= 1000u {{ return; }} let at = a[i]; {update}"),
        );
        t.add(kernel.threads(1000).bind("a", x).bind("bins", bins));
        t.expect(bins, 10, |at| {
            model((0..1000).filter(|&i| bin(i) == at).collect())
        });
        let mapping = Mapping {
            private_atomics: true,
            parts: [4, 1, 1],
            ..Mapping::plain([64, 1, 1])
        };
        check(&t, device, mapping, "gathered", is_gathered).await;
    }
    Ok(())
}

pub async fn a_count_keeps_its_rounded_up_workgroups(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, count) = (t.scratch(1024), t.graph.count("count", 100, 1000)?);
    let kernel = t.kernel("o[i] = groups.x;");
    t.add(kernel.threads(count).bind("o", x));
    let mapping = Mapping {
        parts: [4, 1, 1],
        ..Mapping::plain([64, 1, 1])
    };
    let recipe = everywhere(&t.graph, &[Choice::Mapping(Some(mapping))]);
    let mut program = device.compiler().recipe(recipe).compile(&t.graph, x)?;
    assert_eq!(program.rewrites().kernels.len(), 2);
    for threads in [100_u32, 0, 1, 65, 300, 1000, 100] {
        program.set(count, threads)?;
        program.run()?;
        let groups = threads.div_ceil(64);
        assert_eq!(
            program.read(x).await?,
            Vec::from_iter((0..1024).map(|i| groups * u32::from(i < 64 * groups)))
        );
    }
    Ok(())
}

pub async fn a_count_keeps_a_guard_that_leaves_its_last_workgroups_idle(
    device: &Device,
) -> Result<()> {
    let mut t = Trial::default();
    let (x, count) = (t.scratch(1024), t.graph.count("count", 100, 1000)?);
    let kernel = t.kernel("if i >= 128u { return; } o[i] += 1u;");
    t.add(kernel.threads(count).bind("o", x));
    let mapping = Mapping {
        parts: [2, 1, 1],
        ..Mapping::plain([64, 1, 1])
    };
    let recipe = everywhere(&t.graph, &[Choice::Mapping(Some(mapping))]);
    let mut program = device.compiler().recipe(recipe).compile(&t.graph, x)?;
    program.set(count, 1000)?;
    program.run()?;
    assert_eq!(
        program.read(x).await?,
        Vec::from_iter((0..1024).map(|i| u32::from(i < 128)))
    );
    Ok(())
}

pub async fn a_sum_in_memory_from_a_writable_input_is_split(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y) = (t.data(0..640), t.data([5; 8]));
    let kernel = t.kernel_with(
        "@group(1) @binding(0) var<storage, read_write> c: array<u32>;",
        "8",
        "for (var j = 0u; j < 80u; j++) { o[i] += c[i * 80u + j]; }",
    );
    t.add(kernel.threads(8).bind("c", x).bind("o", y));
    t.expect(y, 8, |i| 5 + (i * 80..(i + 1) * 80).sum::<u32>());
    check(&t, device, split(8, true), "split", true).await;
    Ok(())
}

pub async fn a_struct_may_end_in_the_atomics_that_are_gathered(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, bins) = (t.data(0..MANY), t.scratch(9));
    let kernel = t.kernel_with(
        "struct H { total: atomic<u32>, bins: array<atomic<u32>> } @group(1) @binding(0) var<storage, read_write> h: H;",
        "64",
        "atomicAdd(&h.bins[a[i] % arrayLength(&h.bins)], 1u); atomicAdd(&h.total, 1u);",
    );
    t.add(kernel.threads(MANY).bind("a", x).bind("h", bins));
    t.expect(bins, 9, |at| if at == 0 { MANY } else { MANY / 8 });
    let mapping = Mapping {
        private_atomics: true,
        ..parts([2, 1, 1])
    };
    check(&t, device, mapping, "gathered", true).await;
    Ok(())
}

pub async fn two_members_of_a_pack_keep_their_access(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (fill, lanes) = (
        t.kernel("o[i] = i + k;"),
        [(); 12].map(|()| t.scratch(MANY)),
    );
    for (lane, k) in lanes.into_iter().zip(0_u32..) {
        t.add(fill.threads(MANY).bind("o", lane).bind("k", k));
        t.expect(lane, MANY, |i| {
            i + k + if k == 1 { (4095 - i) ^ 1024 } else { 0 }
        });
    }
    let declaration = "@group(1) @binding(0) var<storage, read_write> c: array<u32>;";
    // Each reads what other invocations wrote, so this launch stays by itself.
    let add = t.kernel_with(declaration, "64", "o[4095u - i] += c[i ^ 1024u];");
    t.add(add.threads(MANY).bind("c", lanes[0]).bind("o", lanes[1]));
    check(
        &t,
        device,
        parts([2, 1, 1]),
        "invocations to a thread",
        true,
    )
    .await;
    Ok(())
}
