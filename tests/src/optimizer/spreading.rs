//! Large, light kernels whose threads each take four invocations.

use kernelgraph_wgpu::{Device, Result};

use super::trial::Trial;

/// The fewest threads that are spread.
const MANY: u32 = 1 << 20;

/// Checks the outputs, and whether the one dispatch is spread.
async fn check(t: &Trial, device: &Device, spread: bool) {
    let rewrites = t.check(device, 1).await.rewrites();
    assert_eq!(
        rewrites.dispatches.iter().any(|dispatch| dispatch.spread),
        spread,
        "{rewrites}"
    );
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
    check(&t, device, true).await;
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
    check(&t, device, true).await;
    Ok(())
}

pub async fn one_node_is_spread_along_any_axis(device: &Device) -> Result<()> {
    for (size, threads) in [
        ("8, 8", [1032, 1024, 1]),
        ("8, 8", [8, 131_080, 1]),
        ("64", [64, 2, 8193]),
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
        check(&t, device, true).await;
    }
    Ok(())
}

pub async fn a_kernel_that_sees_its_workgroup_keeps_it(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let x = t.data(0..MANY);
    for body in ["o[i] += 1u;", "o[i] += thread + group.x + groups.x;"] {
        let kernel = t.kernel(body);
        t.add(kernel.threads(MANY).bind("o", x));
    }
    t.expect(x, MANY, |i| i + 1 + i % 64 + i / 64 + MANY / 64);
    check(&t, device, false).await;
    Ok(())
}
