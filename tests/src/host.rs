//! Host tasks and placement. One device given twice is two sites, which serves where there is no second.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use kernelgraph_wgpu::{
    Buffer, Compiler, Device, ErrorKind, Executable, Graph, Lane, Lifetime, Op, Result, Site, State,
};

use crate::{
    check_random_placements,
    support::{assert_error, graph, next},
};

fn twice<'a>(device: &Device) -> Compiler<'a> {
    Compiler::new(&[device.clone(), device.clone()])
}

/// `to[i] = from[i] + 1`
fn host_increment(from: Buffer<u32>, to: Buffer<u32>) -> Op {
    Op::host(from, to, |from, to, _| {
        to.iter_mut()
            .zip(from)
            .for_each(|(to, from)| *to = from + 1);
        Ok(())
    })
}

fn transfers(program: &Executable) -> Vec<(&str, u64, Site, Site)> {
    let name = |resource| program.plan().graph().resource_name(resource).unwrap();
    let all = program.transfers().into_iter();
    all.map(|one| (name(one.resource), one.bytes, one.from, one.to))
        .collect()
}

pub async fn queued_runs_pass_through_host_and_device(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [a, b, c] = ["a", "b", "c"].map(|name| graph.buffer::<u32>(name, 2));
    let gain = graph.parameter("gain", 1);
    graph.add(Op::host((), a, |(), a, context| {
        a[1] += context.run() as u32;
        Ok(())
    }))?;
    graph.add(ops.scale(a, gain, b))?;
    graph.add(host_increment(b, c))?;
    let (mut program, mut reads) = (device.compile(&graph, (b, c))?, Vec::new());
    for run in 0..10 {
        program.set(gain, run)?;
        program.run()?;
        reads.push((run, program.read(b), program.read(c)));
    }
    for (run, b, c) in reads {
        assert_eq!(
            (b.await?, c.await?),
            (vec![0, run * run], vec![1, run * run + 1])
        );
    }
    Ok(())
}

pub async fn host_tasks_need_no_device_and_are_pruned(_: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let x = graph.buffer_from("x", &[1u32, 2]);
    let [y, unused] = ["y", "unused"].map(|name| graph.buffer::<u32>(name, 2));
    let live = graph.add(host_increment(x, y))?;
    let dead = graph.add(Op::host(x, unused, |_, _, _| {
        Err("it was to be pruned".into())
    }))?;
    graph.add(host_increment(y, x))?;
    let mut program = Compiler::new(&[]).compile(&graph, x)?;
    assert_eq!(
        (program.site(live)?, program.site(dead)?),
        (Some(Site::Host), None)
    );
    assert_eq!(next(&mut program, x).await?, [3, 4]);
    let saved = program.save_state().await?;
    program.write(x.range(1..), &[10])?;
    assert_eq!(next(&mut program, x).await?, [5, 12]);
    program.restore_state(&saved)?;
    assert_eq!(next(&mut program, x).await?, [5, 6]);
    Ok(())
}

pub async fn only_needed_ranges_travel_and_only_once(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let table = graph.buffer_from("table", &[5u32; 64]);
    let wide = graph.buffer::<u32>("wide", 256);
    let [x, y, z, w] = ["x", "y", "z", "w"].map(|name| graph.buffer::<u32>(name, 64));
    let middle = wide.range(64..128);
    graph.add(ops.add(table, table, middle).device(0))?;
    graph.add(ops.fill(wide.range(128..192), 1).device(0).keep())?;
    graph.add(ops.add(middle, table, x).device(1))?;
    graph.add(ops.add(middle, x, y).device(1))?;
    let follower = graph.add(ops.scale(y, 2, z))?;
    graph.add(Op::host((middle, table), w, |(middle, table), w, _| {
        w[0] = middle[0] + table[0];
        Ok(())
    }))?;
    let mut program = twice(device).compile(&graph, (z, w))?;
    let down = ("wide", 256, Site::Device(0), Site::Host);
    assert_eq!(
        transfers(&program),
        [down, ("wide", 256, Site::Host, Site::Device(1))]
    );
    assert_eq!(program.site(follower)?, Some(Site::Device(1)));
    assert_eq!(next(&mut program, z).await?, [50; 64]);
    program.write(table, &[1; 64])?;
    assert_eq!(next(&mut program, z).await?, [10; 64]);
    assert_eq!(program.read(w.range(..2)).await?, [3, 0]);
    Ok(())
}

pub async fn a_failure_skips_what_depends_on_it_once(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [a, b] = ["a", "b"].map(|name| graph.buffer::<u32>(name, 1));
    let [total, beside] = ["total", "beside"].map(|name| graph.buffer_from(name, &[0u32]));
    let decode = Op::host((), a, |(), a, context| {
        a[0] = 10;
        if context.run() == 1 {
            Err("a bad frame".into())
        } else {
            Ok(())
        }
    });
    graph.add(decode.name("decode"))?;
    graph.add(ops.scale(a, 2, b))?;
    graph.add(ops.increase(beside, 1))?;
    graph.add(Op::host(b, total, |b, total, _| {
        total[0] += b[0];
        Ok(())
    }))?;
    let mut program = device.compile(&graph, (total, beside))?;
    let (first, second) = (program.run()?, program.run()?);
    let (spoiled, third) = (program.read(total), program.run()?);
    first.await?;
    assert_error(second.await, ErrorKind::Task, &["`decode`", "a bad frame"]);
    assert_error(spoiled.await, ErrorKind::Task, &["`decode`"]);
    third.await?;
    assert_eq!(
        (program.read(total).await?, program.read(beside).await?),
        (vec![40], vec![3])
    );
    program.finish().await
}

pub async fn a_skipped_writer_leaves_persistent_data_as_it_was(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [given, seen] = ["given", "seen"].map(|name| graph.buffer::<u32>(name, 1));
    let kept = graph.buffer_from("kept", &[0u32]);
    graph.add(Op::host((), given, |(), given, context| {
        given[0] = 100;
        if context.run() == 1 {
            Err("no".into())
        } else {
            Ok(())
        }
    }))?;
    graph.add(ops.increase(kept, 1).device(0))?;
    graph.add(Op::copy(kept, seen).device(0))?;
    graph.add(Op::copy(given, kept).device(1))?;
    let mut program = twice(device).compile(&graph, seen)?;
    assert_eq!(next(&mut program, seen).await?, [1]);
    assert!(next(&mut program, seen).await.is_err());
    assert_eq!(next(&mut program, seen).await?, [102]);
    Ok(())
}

pub async fn tasks_read_parameters_as_they_were_at_the_call(_: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let (gains, len) = (
        graph.parameter("gains", [0.5, 2.0]),
        graph.count("len", 1, 2)?,
    );
    let x = graph.buffer::<f32>("x", 2);
    graph.add(Op::host((gains, len), x, |(gains, len), x, _| {
        let (gains, len): ([f32; 2], _) = (gains.try_into()?, len as usize);
        x[..len].copy_from_slice(&gains[..len]);
        Ok(())
    }))?;
    let written = graph.add(Op::host((), gains, |(), (), _| Ok(())));
    assert_error(written, ErrorKind::Usage, &["parameter", "reads"]);
    let foreign = Graph::new().parameter("foreign", 1);
    let foreign = graph.add(Op::host(foreign, (), |_, (), _| Ok(())));
    assert_error(foreign, ErrorKind::Handle, &["parameter"]);

    let mut program = Compiler::new(&[]).compile(&graph, x)?;
    program.run()?;
    let first = program.read(x);
    program.set(gains, [3, 4])?;
    program.set(len, 2)?;
    assert_eq!(next(&mut program, x).await?, [3.0, 4.0]);
    assert_eq!(first.await?, [0.5, 0.0]);
    program.set(gains, [1e300, 0.0])?;
    assert_error(
        next(&mut program, x).await,
        ErrorKind::Task,
        &["`host#0`", "f32"],
    );
    Ok(())
}

/// `x` rests on the host, on the second device or on the first, as the last phase left it.
pub async fn phases_share_a_state_across_sites(device: &Device) -> Result<()> {
    let ((mut graph, ops), state) = (graph(), State::new());
    let x = graph.buffer_from("x", &[1u32]);
    let double = Op::host((), x, |(), x, _| {
        x[0] *= 2;
        Ok(())
    });
    graph.add(double.phase("host"))?;
    graph.add(ops.increase(x, 100).device(1).phase("far"))?;
    graph.add(ops.increase(x, 1).phase("near"))?;
    let compile =
        |compiler: Compiler<'_>, phase| compiler.phase(phase).state(&state).compile(&graph, x);
    let mut programs = [
        compile(Compiler::new(&[]), "host")?,
        compile(twice(device), "far")?,
        compile(device.compiler(), "near")?,
    ];
    let mut reads = Vec::new();
    for phase in [0, 1, 2, 0, 0, 2, 1, 0] {
        programs[phase].run()?;
        reads.push(programs[(phase + 1) % 3].read(x));
    }
    programs[1].write(x, &[7])?;
    reads.push(programs[0].read(x));
    for (read, expected) in reads
        .into_iter()
        .zip([2, 102, 103, 206, 412, 413, 513, 1026, 7])
    {
        assert_eq!(read.await?, [expected]);
    }
    Ok(())
}

pub async fn a_state_needs_no_device_and_outlives_its_executables(device: &Device) -> Result<()> {
    let ((mut graph, ops), state) = (graph(), State::new());
    let (x, y) = (
        graph.buffer_from("x", &[1u32]),
        graph.buffer_from("y", &[0u32]),
    );
    graph.add(host_increment(x, y).phase("host"))?;
    graph.add(host_increment(y, x).phase("host"))?;
    graph.add(ops.scale(x, 10, y).phase("device"))?;
    for expected in [3, 5] {
        let compiler = Compiler::new(&[]).phase("host").state(&state);
        assert_eq!(
            next(&mut compiler.compile(&graph, x)?, x).await?,
            [expected]
        );
    }
    let compiler = device.compiler().phase("device");
    let mut idle = compiler.state(&state).compile(&graph, ())?;
    let saved = idle.save_state().await?;
    idle.write(x, &[0])?;
    idle.restore_state(&saved)?;
    let compiler = device.compiler().phase("device").state(&state);
    assert_eq!(next(&mut compiler.compile(&graph, y)?, y).await?, [50]);
    Ok(())
}

pub async fn explicit_edges_cross_sites(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let (x, clock) = (graph.buffer::<u32>("x", 1), Arc::new(AtomicU32::new(0)));
    let tick = |expected| {
        let clock = clock.clone();
        Op::host((), (), move |(), (), _| match clock.fetch_add(1, Relaxed) {
            now if now == expected => Ok(()),
            now => Err(format!("it ran at {now}, not at {expected}").into()),
        })
    };
    let last = graph.add(tick(1).keep())?;
    let first = graph.add(tick(0))?;
    let middle = graph.add(ops.fill(x, 1).after(first))?;
    graph.order([(middle, last)])?;
    device.compile(&graph, ())?.run()?.await?;
    assert_eq!(clock.load(Relaxed), 2);
    Ok(())
}

pub async fn a_profile_has_a_lane_for_each_site(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [a, b, c] = ["a", "b", "c"].map(|name| graph.buffer::<u32>(name, 2));
    let task = graph.add(host_increment(a, b))?;
    let launch = graph.add(ops.scale(b, 2, c).device(1))?;
    let spans = twice(device)
        .workers(1)
        .compile(&graph, c)?
        .profile()
        .await?
        .spans;
    let lane = |node| {
        spans
            .iter()
            .find(|span| span.nodes == [node])
            .map(|span| span.lane)
    };
    assert_eq!(
        (lane(task), lane(launch)),
        (Some(Lane::Worker(0)), Some(Lane::Device(1)))
    );
    let copies = spans
        .iter()
        .filter_map(|span| Some((span.lane, span.transfer?.bytes)));
    assert_eq!(Vec::from_iter(copies), [(Lane::Transfers(1), 8)]);
    Ok(())
}

pub async fn what_cannot_be_placed_is_refused(device: &Device) -> Result<()> {
    let (mut graph, ops) = graph();
    let [x, y, z] = ["x", "y", "z"].map(|name| graph.buffer::<u32>(name, 4));
    assert_error(
        graph.add(host_increment(x, x)),
        ErrorKind::Binding,
        &["`x`", "once"],
    );
    assert_error(
        graph.add(host_increment(x, y).device(0)),
        ErrorKind::Usage,
        &["pinned"],
    );
    let looped = Op::repeat(2, [host_increment(x, y)]);
    assert_error(
        graph.add(looped),
        ErrorKind::Unsupported,
        &["block", "host task"],
    );
    let overlapping = Op::host((), (x.range(..3), x.range(2..)), |(), _, _| Ok(()));
    assert_error(graph.add(overlapping), ErrorKind::Binding, &["`x`"]);

    graph.add(ops.fill(x, 1).name("far").device(1))?;
    assert_error(
        device.compile(&graph, x),
        ErrorKind::NoDevice,
        &["`far`", "device 1"],
    );
    assert_error(
        Compiler::new(&[]).compile(&graph, x),
        ErrorKind::NoDevice,
        &["`far`"],
    );
    assert_error(
        twice(device).in_flight(0).compile(&graph, x),
        ErrorKind::Value,
        &["in flight"],
    );
    graph.add(Op::repeat(2, [ops.increase(y, 1).device(1)]).device(0))?;
    assert_error(
        twice(device).compile(&graph, y),
        ErrorKind::Usage,
        &["one device"],
    );
    let imported = graph.buffer_with::<u32>("imported", 4, Lifetime::Imported);
    graph.add(host_increment(imported, z))?;
    assert_error(
        Compiler::new(&[]).compile(&graph, z),
        ErrorKind::NoDevice,
        &["`imported`"],
    );
    let huge = graph.buffer::<u32>("huge", usize::MAX);
    graph.add(Op::host((), huge, |(), _, _| Ok(())))?;
    assert_error(
        Compiler::new(&[]).compile(&graph, huge),
        ErrorKind::Task,
        &["memory"],
    );
    Ok(())
}

pub async fn random_programs_with_host_tasks(device: &Device) -> Result<()> {
    check_random_placements(std::slice::from_ref(device)).await
}

pub async fn random_programs_on_three_sites(device: &Device) -> Result<()> {
    check_random_placements(&[device.clone(), device.clone(), device.clone()]).await
}
