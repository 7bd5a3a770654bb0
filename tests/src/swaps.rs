//! Swap nodes. Random programs have many more, among other nodes.

use kernelgraph_wgpu::{Device, ErrorKind, Lifetime, Op, Optimize, Result};

use crate::support::{assert_error, graph, next};

pub(crate) async fn a_swap_copies_nothing(device: &Device) -> Result<()> {
    for optimize in [Optimize::Off, Optimize::On] {
        let (mut graph, ops) = graph();
        let now = graph.buffer_from("now", &[1_u32; 64]);
        let later = graph.buffer::<u32>("later", 64);
        let turns = graph.count("turns", 3, 10_000)?;
        graph.add(Op::repeat(
            turns,
            [ops.scale(now, 3, later), Op::swap(now, later)],
        ))?;
        let mut program = device
            .compiler()
            .optimize(optimize)
            .compile(&graph, (now, later))?;
        let stats = program.stats();
        assert!(stats.copies == 0 && stats.dispatches <= 4, "{stats:?}");
        let mut value = 1_u32;
        // The longest loop is submitted in several parts.
        for times in [3, 3, 1, 0, 2, 5001, 3] {
            program.set(turns, times)?;
            let before = (times > 0).then(|| value.wrapping_mul(3_u32.wrapping_pow(times - 1)));
            value = value.wrapping_mul(3_u32.wrapping_pow(times));
            assert_eq!(next(&mut program, now).await?, [value; 64]);
            assert_eq!(program.read(later).await?, [before.unwrap_or(0); 64]);
        }
    }
    Ok(())
}

pub(crate) async fn each_name_keeps_its_lifetime(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let kept = graph.buffer_from("kept", &[5_u32; 4]);
    let scratch = graph.buffer::<u32>("scratch", 4);
    graph.add(ops.increase(scratch, 1))?;
    graph.add(Op::swap(kept, scratch))?;
    let mut program = device.compile(&graph, (kept, scratch))?;
    assert_eq!(next(&mut program, scratch).await?, [5; 4]);
    assert_eq!(next(&mut program, scratch).await?, [1; 4]);
    program.write(kept, &[9; 4])?;
    let saved = program.save_state().await?;
    assert_eq!(next(&mut program, scratch).await?, [9; 4]);
    program.restore_state(&saved)?;
    assert_eq!(next(&mut program, scratch).await?, [9; 4]);
    assert_eq!(program.read(kept).await?, [1; 4]);
    Ok(())
}

pub(crate) async fn only_like_resources_are_swapped(_: &Device) -> Result<()> {
    let (mut graph, _) = graph();
    let [a, longer] = [("a", 4), ("longer", 5)].map(|(name, len)| graph.buffer::<u32>(name, len));
    let floats = graph.buffer_with::<f32>("floats", 4, Lifetime::Persistent);
    assert_error(
        graph.add(Op::swap(a, a)),
        ErrorKind::Binding,
        &["swap#0", "`a` with itself"],
    );
    assert_error(
        graph.add(Op::swap(a, longer)),
        ErrorKind::Binding,
        &["u32 [4]", "u32 [5]"],
    );
    let mixed = Op::swap::<kernelgraph_wgpu::Resource>(a.into(), floats.into());
    assert_error(graph.add(mixed), ErrorKind::Binding, &["`floats` is f32"]);
    Ok(())
}
