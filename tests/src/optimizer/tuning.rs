//! Tuning: what it leaves alone, what it refuses, and when its choice is used.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use kernelgraph_wgpu::{Buffer, Device, ErrorKind, Graph, Op, Optimize, Result, State, Tuning};

use super::trial::Trial;
use crate::support::{assert_error, next};

const LEN: u32 = 1 << 14;
/// Enough for some candidates on the slowest device.
const BUDGET: Duration = Duration::from_secs(3);

/// Four steps that each add an element's neighbour to it, with a constant.
fn stencil(constant: u32) -> (Graph, Buffer<u32>) {
    let mut t = Trial::default();
    let sides = [t.data([1; LEN as usize]), t.scratch(LEN)];
    let kernel = t.kernel("o[i] = a[i] + a[max(i, 1u) - 1u] + k;");
    for step in 0..4 {
        t.add(
            kernel
                .threads(LEN)
                .bind("a", sides[step % 2])
                .bind("o", sides[1 - step % 2])
                .bind("k", constant),
        );
    }
    (t.graph, sides[0])
}

pub async fn tuning_leaves_the_state_and_is_used_only_where_it_fits(device: &Device) -> Result<()> {
    let ((graph, x), state) = (stencil(0), State::new());
    let compiler = || device.compiler().state(&state);
    assert_eq!(
        next(&mut compiler().compile(&graph, x)?, x).await?,
        [16; LEN as usize]
    );
    let mut heard = Vec::new();
    let tuning = compiler()
        .on_progress(|passed, all| heard.push((passed, all)))
        .tune(&graph, x, BUDGET)
        .await?;
    assert!(heard.is_sorted() && heard.iter().all(|it| it.0 <= it.1 && it.1 == 3000));
    assert_eq!(tuning.candidates(), heard.len() + 1);

    let shipped = Tuning::from_json(&tuning.to_json())?;
    let mut program = compiler().tuning(&shipped).compile(&graph, x)?;
    let measurements = program.rewrites().measurements;
    assert_eq!(measurements.len(), tuning.candidates());
    assert!(measurements.iter().all(|it| it.seconds.is_some()) && measurements[0].kept);
    assert_eq!(next(&mut program, x).await?, [256; LEN as usize]);

    for (constant, optimize, fits) in [
        (0, Optimize::On, true),
        (1, Optimize::On, false),
        (0, Optimize::Exact, false),
    ] {
        let (graph, x) = stencil(constant);
        let program = device
            .compiler()
            .optimize(optimize)
            .tuning(&shipped)
            .compile(&graph, x)?;
        assert_eq!(!program.rewrites().measurements.is_empty(), fits);
    }
    let damaged =
        String::from_utf8_lossy(&tuning.to_json()).replace("the defaults", "the defaulds");
    assert_error(
        Tuning::from_json(damaged.as_bytes()),
        ErrorKind::File,
        &["damaged"],
    );
    Ok(())
}

pub async fn tuning_refuses_a_recipe_that_changes_the_outputs(device: &Device) -> Result<()> {
    let mut t = Trial::default();
    let (x, y) = (t.data((0..LEN).map(|i| i % 64 + 1)), t.scratch(LEN));
    let between = t.scratch(LEN);
    // Fused, a driver may cancel the large number, and keep the bits that it would have lost.
    let (add, subtract) = (
        t.kernel("o[i] = bitcast<u32>(f32(a[i]) + 1e10);"),
        t.kernel("o[i] = u32(bitcast<f32>(a[i]) - 1e10);"),
    );
    t.add(add.threads(LEN).bind("a", x).bind("o", between));
    t.add(subtract.threads(LEN).bind("a", between).bind("o", y));
    let tuning = device.compiler().tune(&t.graph, y, Duration::ZERO).await?;
    let mut program = device.compiler().tuning(&tuning).compile(&t.graph, y)?;
    assert_eq!(next(&mut program, y).await?, [0; LEN as usize]);
    let by_default = next(&mut device.compile(&t.graph, y)?, y).await?;
    assert_eq!(
        program.rewrites().measurements[0].kept,
        by_default == [0; LEN as usize]
    );
    Ok(())
}

pub async fn tuning_calls_no_host_task_and_uses_up_no_run(device: &Device) -> Result<()> {
    let ((mut graph, x), calls, state) = (stencil(0), Arc::new(AtomicU32::new(0)), State::new());
    let (seen, counter) = (graph.buffer::<u32>("seen", 2), calls.clone());
    graph.add(Op::host(x, seen, move |x, seen, context| {
        counter.fetch_add(1, Relaxed);
        seen.copy_from_slice(&[x[0], context.run() as u32]);
        Ok(())
    }))?;
    let compiler = || device.compiler().state(&state);
    let tuning = compiler().tune(&graph, seen, Duration::ZERO).await?;
    assert_eq!((tuning.candidates(), calls.load(Relaxed)), (1, 0));
    let mut program = compiler().tuning(&tuning).compile(&graph, seen)?;
    assert_eq!(program.rewrites().measurements.len(), 1);
    assert_eq!(next(&mut program, seen).await?, [16, 0]);
    Ok(())
}
