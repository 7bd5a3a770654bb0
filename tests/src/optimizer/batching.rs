//! One case for each condition on batching, packing and sharing memory.

use kernelgraph_wgpu::{Device, Op, Optimize, Result};

use super::fusing::ROW_SUM;
use super::trial::{N, Trial};

pub async fn no_access_leaves_its_own_resource(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    // 128 threads and no guard, on buffers that fill their place in a pack.
    let kernel = t.kernel_with("", "128", "o[i] = k;");
    for lane in 1..=6 {
        let x = t.scratch(64);
        t.add(kernel.threads(64).bind("o", x).bind("k", lane));
        t.expect(x, 64, |_| lane);
    }
    t.check(device, 1).await;
    Ok(())
}

pub async fn lanes_that_swap_buffers_run_as_one(device: &Device) -> Result<()> {
    for (coupled, turns, dispatches) in [(0, 10, 1), (1, 10, 10), (1, 30, 1)] {
        let mut t = Trial::default();
        let step = t.kernel("o[i] = a[i] * 3u + b[i];");
        let mut values: Vec<Vec<u32>> = (0..12).map(|lane| (lane..lane + N).collect()).collect();
        let sides = [(); 2].map(|()| {
            values
                .iter()
                .map(|lane| t.data(lane.clone()))
                .collect::<Vec<_>>()
        });
        for turn in 0..turns {
            let (from, to) = (&sides[turn % 2], &sides[1 - turn % 2]);
            let next = (0..12).map(|lane| {
                let partner = (lane + coupled) % 12;
                t.add(
                    step.threads(N)
                        .bind("a", from[lane])
                        .bind("b", from[partner])
                        .bind("o", to[lane]),
                );
                values[lane]
                    .iter()
                    .zip(&values[partner])
                    .map(|(a, b)| a.wrapping_mul(3).wrapping_add(*b))
                    .collect()
            });
            values = next.collect();
        }
        sides[0]
            .iter()
            .zip(&values)
            .for_each(|(&buffer, lane)| t.expect(buffer, N, |i| lane[i as usize]));
        t.check(device, dispatches).await;
    }
    Ok(())
}

pub async fn two_nodes_that_add_to_one_counter_are_not_lanes(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (kernel, x) = (t.kernel("if i == k { o[0] += 1u; }"), t.scratch(1));
    for k in [0u32, 100, 2000] {
        t.add(kernel.threads(N).bind("o", x).bind("k", k));
    }
    t.expect(x, 1, |_| 3);
    t.check(device, 3).await;
    Ok(())
}

pub async fn a_workgroup_never_spans_nodes(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let body = ROW_SUM.1.replace(
        "= a[i];",
        "= 0u; if i < arrayLength(&a) { part[thread] = a[i]; }",
    );
    let sum = t.kernel_with(ROW_SUM.0, "64", &body);
    for lane in 0..5 {
        let (x, sums) = (t.data([lane; 100]), t.scratch(2));
        t.add(
            sum.threads(100)
                .bind("a", x)
                .bind("o", sums)
                .bind("k", 32u32),
        );
        t.expect(sums, 2, |group| lane * [64, 36][group as usize]);
    }
    t.check(device, 1).await;
    Ok(())
}

pub async fn unlike_nodes_share_a_dispatch(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let (squares, counts) = (t.map(x, "o[i] = a[i] * a[i];"), t.scratch(128));
    let count = t.kernel("o[i] = groups.x * 10u + group.x;");
    t.add(count.threads(128).bind("o", counts));
    t.expect(squares, N, |i| i * i);
    t.expect(counts, 128, |i| 20 + i / 64);
    t.check(device, 1).await;
    Ok(())
}

pub async fn ranges_of_one_buffer_are_lanes(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (kernel, x) = (t.kernel("o[i] = k + arrayLength(&o);"), t.scratch(20 * 64));
    for lane in 0..20u32 {
        let start = lane as usize * 64;
        t.add(
            kernel
                .threads(64)
                .bind("o", x.range(start..start + 64))
                .bind("k", lane),
        );
    }
    t.expect(x, 20 * 64, |i| i / 64 + 64);
    t.check(device, 1).await;
    Ok(())
}

pub async fn offsets_suit_every_view(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let kernel = t.kernel_with(
        "@group(1) @binding(0) var<storage, read_write> v: array<vec4u>;",
        "1",
        "v[0] += vec4(a[0], a[1], a[2], 1u);",
    );
    for lane in 0..5 {
        let (three, four) = (t.data([lane; 3]), t.data([10; 4]));
        t.add(kernel.threads(1).bind("a", three).bind("v", four));
        t.expect(four, 4, |i| if i == 3 { 11 } else { 10 + lane });
    }
    t.check(device, 1).await;
    Ok(())
}

pub async fn structs_that_end_in_an_array_keep_their_bindings(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let declarations = "struct List { n: u32, data: array<u32> } @group(1) @binding(0) var<storage, read_write> list: List;";
    let kernel = t.kernel_with(
        declarations,
        "64",
        "list.data[i] = list.n + arrayLength(&list.data);",
    );
    for lane in 0..4 {
        let x = t.data([lane; 65]);
        t.add(kernel.threads(64).bind("list", x));
        t.expect(x, 65, |i| if i == 0 { lane } else { lane + 64 });
    }
    t.check(device, 1).await;
    Ok(())
}

pub async fn packed_buffers_are_still_written_swapped_and_copied(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (bump, gather) = (t.kernel("o[i] += 1u;"), t.kernel("o[i] = a[2047u - i];"));
    let lanes = [10, 20, 30, 40].map(|value| t.data([value; N as usize]));
    lanes
        .iter()
        .for_each(|&lane| t.add(bump.threads(N).bind("o", lane)));
    // This one reads a member of the pack and writes another.
    t.add(gather.threads(N).bind("a", lanes[0]).bind("o", lanes[1]));
    let copy = t.scratch(N);
    t.add(Op::copy(lanes[2], copy));
    let outputs = [lanes[0], lanes[1], lanes[3], copy];
    outputs
        .into_iter()
        .zip([11, 11, 41, 31])
        .for_each(|(buffer, value)| t.expect(buffer, N, |_| value));
    let mut program = t.check(device, 3).await;
    program.write(lanes[3], &[100; N as usize]).unwrap();
    program.swap(lanes[0], lanes[3])?;
    program.run()?;
    for (buffer, value) in outputs.into_iter().zip([101, 101, 12, 32]) {
        assert_eq!(program.read(buffer).await?, [value; N as usize]);
    }
    Ok(())
}

pub async fn shared_memory_is_little_more_than_what_is_live(device: &Device) -> Result<()> {
    const LEN: u32 = 1 << 16;
    // A step that adds to its output would show memory that another buffer left dirty.
    for (lanes, operator) in [(1, "="), (6, "="), (6, "+=")] {
        let mut t = Trial::default();
        let step = t.kernel(&format!(
            "for (var n = i; n < 65536u; n += 2048u) {{ o[n] {operator} a[65535u - n] + 1u; }}"
        ));
        let mut front: Vec<_> = (0..lanes).map(|_| t.data([0; LEN as usize])).collect();
        for _ in 0..10 {
            for from in &mut front {
                let to = t.scratch(LEN);
                t.add(step.threads(N).bind("a", *from).bind("o", to));
                *from = to;
            }
        }
        front
            .iter()
            .for_each(|&buffer| t.expect(buffer, LEN, |_| 10));
        let mut program = t.check(device, 10).await;
        program.run()?;
        t.verify(&mut program).await;
        let live = 2 * lanes * 4 * u64::from(LEN);
        assert!(
            program.stats().scratch_bytes <= live * 5 / 4,
            "{}",
            program.stats().scratch_bytes
        );
        assert!(t.compile(device, Optimize::Off).stats().scratch_bytes >= 5 * live);
    }
    Ok(())
}

pub async fn a_loop_keeps_what_its_next_turn_reads(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..N);
    let before = t.map(x, "o[i] = a[2047u - i];");
    let (inner, later, y) = (t.scratch(N), t.scratch(N), t.scratch(N));
    let (reverse, add) = (
        t.kernel("o[i] = a[2047u - i] + 1u;"),
        t.kernel("o[i] += a[2047u - i];"),
    );
    // `before` is last read ahead of the first write of `later`, but is read again on the next turn.
    let turn = [
        (reverse, before, inner),
        (reverse, inner, later),
        (add, later, y),
    ];
    t.add(Op::repeat(
        3,
        turn.map(|(kernel, a, o)| kernel.threads(N).bind("a", a).bind("o", o)),
    ));
    t.expect(y, N, |i| 3 * (i + 2));
    t.check(device, 10).await;
    Ok(())
}
