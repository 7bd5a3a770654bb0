//! The shortcuts that keep the optimiser's time in proportion to a graph change no result.

use kernelgraph_wgpu::{Device, Op, Optimize, Result};

use super::trial::{N, Trial};

pub(crate) async fn many_repeats_run_all_their_turns(device: &Device) -> Result<()> {
    let mut trial = Trial::default();
    let [x, y] = [0, 5].map(|value| trial.data([value; N as usize]));
    let step = trial.kernel("o[i] = o[i] * 3u + 1u;");
    let mut turns = 0;
    for times in [1024, 1000, 6].into_iter().cycle().take(45) {
        let lanes = [x, y].map(|lane| step.threads(N).bind("o", lane));
        trial.add(Op::repeat(times, lanes));
        turns += times;
    }
    for (lane, start) in [(x, 0), (y, 5)] {
        let end = (0..turns).fold(start, |v: u32, _| v.wrapping_mul(3).wrapping_add(1));
        trial.expect(lane, N, |_| end);
    }
    let mut program = trial.compile(device, Optimize::On);
    program.run()?;
    trial.verify(&mut program).await;
    Ok(())
}

pub(crate) async fn a_node_waits_for_all_of_many_ranges(device: &Device) -> Result<()> {
    const PARTS: u32 = 300;
    let mut trial = Trial::default();
    let (x, total) = (trial.scratch(64 * PARTS), trial.scratch(64));
    let part = |at: u32| x.range(64 * at as usize..64 * (at as usize + 1));
    let bump = trial.kernel("if i < 64u { o[i] += 1u; }");
    let sum = trial
        .kernel("if i < 64u { for (var n = i; n < arrayLength(&a); n += 64u) { o[i] += a[n]; } }");
    for _ in 0..2 {
        // One part takes longer than the others, by a copy that parts its launches.
        trial.add(bump.threads(64).bind("o", part(7)));
        trial.add(Op::copy(part(7), total));
        trial.add(Op::copy(total, part(8)));
        (0..PARTS).for_each(|at| trial.add(bump.threads(64).bind("o", part(at))));
        trial.add(sum.threads(64).bind("a", x).bind("o", total));
    }
    // Parts 7 and 8 end as 4 and the others as 2. The total starts the last round as 3.
    trial.expect(total, 64, |_| 3 + 2 * PARTS + 4);
    let mut program = trial.compile(device, Optimize::On);
    program.run()?;
    trial.verify(&mut program).await;
    assert!(program.stats().dispatches < 40, "{:?}", program.stats());
    Ok(())
}
