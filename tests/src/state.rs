//! Phases over one shared state; saving and restoring it.

use kernelgraph_wgpu::{
    Device, ErrorKind, Format, Graph, Lifetime, Op, Result, SavedState, State, TextureShape,
};

use crate::support::{assert_error, graph, next};

pub(crate) async fn phases_share_a_state_in_call_order(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[1u32]);
    graph.add(ops.fill(x, 100).phase("setup"))?;
    graph.add(ops.increase(x, 1).phase("step"))?;
    let state = State::new();
    let compile = |phase| {
        device
            .compiler()
            .phase(phase)
            .state(&state)
            .compile(&graph, x)
    };
    let mut step = compile("step")?;
    assert_eq!(next(&mut step, x).await?, [2]);
    assert_eq!(device.pipelines_built(), 1);
    let mut setup = compile("setup")?;
    assert_eq!(setup.read(x).await?, [2], "compiling never resets a state");
    setup.run()?;
    step.run()?;
    let early = setup.read(x);
    step.run()?;
    drop(step);
    assert_eq!((early.await?, setup.read(x).await?), (vec![101], vec![102]));
    assert_error(compile("stpe"), ErrorKind::Name, &["`stpe`", "`step`"]);
    let mut apart = device.compiler().phase("step").compile(&graph, x)?;
    assert_eq!(next(&mut apart, x).await?, [2]);
    Ok(())
}

pub(crate) async fn other_phases_queue_behind_a_while(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (left, x) = (
        graph.buffer_from("left", &[200u32]),
        graph.buffer_from("x", &[0u32]),
    );
    let y = graph.buffer::<u32>("y", 1);
    let body = [ops.count_down(left), ops.increase(x, 1)];
    graph.add(Op::repeat_while(left, 1000, body).phase("solve"))?;
    graph.add(ops.scale(x, 2, y).phase("show"))?;
    let state = State::new();
    let mut solve = device
        .compiler()
        .phase("solve")
        .state(&state)
        .compile(&graph, x)?;
    let mut show = device
        .compiler()
        .phase("show")
        .state(&state)
        .compile(&graph, y)?;
    solve.run()?;
    drop(solve);
    assert_eq!(next(&mut show, y).await?, [400]);
    Ok(())
}

pub(crate) async fn a_swap_reaches_every_executable_of_a_state(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (a, b) = (
        graph.buffer_from("a", &[1u32]),
        graph.buffer_from("b", &[2u32]),
    );
    let y = graph.buffer::<u32>("y", 1);
    graph.add(ops.scale(a, 10, y).phase("show"))?;
    let state = State::new();
    let mut show = device
        .compiler()
        .phase("show")
        .state(&state)
        .compile(&graph, y)?;
    let mut idle = device.compiler().state(&state).compile(&graph, (a, b))?;
    assert_eq!(next(&mut show, y).await?, [10]);
    idle.swap(a, b)?;
    assert_eq!(next(&mut show, y).await?, [20]);
    Ok(())
}

pub(crate) async fn a_state_survives_an_edit_of_its_graph(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, state) = (graph.buffer_from("x", &[1u32]), State::new());
    graph.add(ops.increase(x, 1))?;
    device.compiler().state(&state).compile(&graph, x)?.run()?;
    let more = graph.buffer_from("more", &[50u32]);
    graph.add(ops.increase(x, more))?;
    let mut edited = device.compiler().state(&state).compile(&graph, x)?;
    assert_eq!(next(&mut edited, x).await?, [53]);

    let mut other = Graph::new();
    let twin = other.buffer_from("x", &[7u32]);
    let foreign = device.compiler().state(&state).compile(&other, twin);
    assert_error(foreign, ErrorKind::Handle, &["another graph"]);
    Ok(())
}

pub(crate) async fn restoring_is_whole_and_resuming_yields_to_new_data(
    device: &Device,
) -> Result<()> {
    let build = |batch: u32| {
        let (mut graph, ops) = graph();
        let x = graph.buffer_from("x", &[batch]);
        let total = graph.buffer_with::<u32>("total", 1, Lifetime::Persistent);
        graph.add(ops.increase(total, x))?;
        device
            .compile(&graph, total)
            .map(|program| (program, x, total))
    };
    let (mut first, _, total) = build(1)?;
    assert_eq!(next(&mut first, total).await?, [1]);
    let saved = first.save_state().await?;

    let (mut resumed, x, total) = build(100)?;
    assert_eq!(resumed.resume_state(&saved)?, [x.into()]);
    assert_eq!(next(&mut resumed, total).await?, [101]);
    resumed.restore_state(&saved)?;
    assert_eq!(next(&mut resumed, total).await?, [2]);

    let mut retyped = Graph::new();
    let x = retyped.buffer_from("x", &[1_u32]);
    retyped.buffer_with::<f32>("total", 1, Lifetime::Persistent);
    let refused = device.compile(&retyped, x)?.restore_state(&saved);
    assert_error(
        refused,
        ErrorKind::Binding,
        &["`total`", "f32 [1]", "u32 [1]"],
    );
    Ok(())
}

pub(crate) async fn a_saved_state_restores_into_a_rebuilt_graph(device: &Device) -> Result<()> {
    let build = |len: usize| {
        let (mut graph, ops) = graph();
        let x = graph.buffer_with::<u32>("x", len, Lifetime::Persistent);
        let shape = TextureShape::d2(3, 2, Format::R8Uint).mips(2);
        let image = graph.texture_with("image", shape, Lifetime::Persistent);
        graph.add(ops.increase(x, 1))?;
        device
            .compile(&graph, (x, image))
            .map(|program| (program, x, image))
    };
    let texels = [1, 2, 3, 4, 5, 6, 7];
    let (mut program, x, image) = build(1)?;
    program.write(image, &texels)?;
    program.run()?;
    let saving = program.save_state();
    program.run()?;
    let saved = saving.await?;
    program.restore_state(&saved)?;
    assert_eq!(next(&mut program, x).await?, [2]);

    let bytes = saved.to_bytes();
    let (mut rebuilt, x, image) = build(1)?;
    rebuilt.restore_state(&SavedState::from_bytes(&bytes)?)?;
    assert_eq!(next(&mut rebuilt, x).await?, [2]);
    assert_eq!(rebuilt.read(image).await?, texels);

    let (mut unlike, _, image) = build(2)?;
    let refusal = unlike.restore_state(&saved).unwrap_err().to_string();
    assert!(refusal.contains("`x`"), "{refusal}");
    assert_eq!(
        unlike.read(image).await?,
        [0; 7],
        "a refused state changes nothing"
    );
    for end in 0..bytes.len() {
        assert!(
            SavedState::from_bytes(&bytes[..end]).is_err(),
            "cut at {end}"
        );
    }
    Ok(())
}
