//! Host tasks on real threads.

use std::{
    io::Write,
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use kernelgraph_tests::support::{assert_error, graph, next};
use kernelgraph_wgpu::{Compiler, ErrorKind, Graph, Op, Result, State, TaskContext, TaskResult};
use pollster::block_on;

use crate::{device, process::printed_alone};

/// Fails where a missing overlap would otherwise hang.
pub fn until(condition: impl Fn() -> bool) -> TaskResult {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > Duration::from_secs(60) {
            return Err("what it waited for never came".into());
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

#[test]
fn a_slow_task_holds_up_neither_the_device_nor_the_next_run() -> Result<()> {
    let (mut graph, ops) = graph();
    let [a, b, slow] = ["a", "b", "slow"].map(|name| graph.buffer::<u32>(name, 1));
    let encoded = Arc::new(AtomicU32::new(0));
    let seen = encoded.clone();
    graph.add(Op::host((), slow, move |(), _, context| {
        until(|| context.run() > 0 || seen.load(SeqCst) == 3)
    }))?;
    graph.add(Op::host((), a, |(), _, _| Ok(())))?;
    graph.add(ops.scale(a, 2, b))?;
    let encode = Op::host(b, (), move |_, (), _| {
        encoded.fetch_add(1, SeqCst);
        Ok(())
    });
    graph.add(encode.keep())?;
    let mut program = device().compiler().workers(2).compile(&graph, slow)?;
    let runs = [program.run()?, program.run()?, program.run()?];
    runs.into_iter().try_for_each(|run| run.wait())
}

#[test]
fn runs_in_flight_are_bounded() -> Result<()> {
    let (mut graph, counters) = (Graph::new(), Arc::new([0, 0].map(AtomicU32::new)));
    let shared = counters.clone();
    let task = Op::host((), (), move |(), (), _| {
        let [active, most] = &*shared;
        most.fetch_max(active.fetch_add(1, SeqCst) + 1, SeqCst);
        until(|| most.load(SeqCst) >= 2)?;
        thread::sleep(Duration::from_millis(2));
        active.fetch_sub(1, SeqCst);
        Ok(())
    });
    graph.add(task.keep())?;
    let mut program = Compiler::new(&[])
        .workers(6)
        .in_flight(2)
        .compile(&graph, ())?;
    let runs: Vec<_> = (0..20).map(|_| program.run()).collect::<Result<_>>()?;
    runs.into_iter().try_for_each(|run| run.wait())?;
    assert_eq!(counters[1].load(SeqCst), 2);
    Ok(())
}

#[test]
fn a_panic_fails_one_run() -> Result<()> {
    let mut graph = Graph::new();
    let x = graph.buffer::<u32>("x", 1);
    let task = Op::host((), x, |(), x, context| {
        x[1 - context.run() as usize] = 7;
        Ok(())
    });
    graph.add(task.name("careless"))?;
    let mut program = Compiler::new(&[]).workers(1).compile(&graph, x)?;
    assert_error(
        program.run()?.wait(),
        ErrorKind::Task,
        &["`careless`", "panicked", "out of bounds"],
    );
    assert_eq!(block_on(next(&mut program, x))?, [7]);
    Ok(())
}

#[test]
fn finish_gives_the_error_of_a_dropped_run_once_with_the_task_s_own() -> Result<()> {
    let mut graph = Graph::new();
    let task = Op::host((), (), |(), (), context| match context.run() % 3 {
        1 => Err(std::io::Error::from(std::io::ErrorKind::NotFound).into()),
        _ => Ok(()),
    });
    graph.add(task.keep())?;
    let mut program = Compiler::new(&[]).compile(&graph, ())?;
    for dropped_early in [true, false] {
        let runs = [program.run()?, program.run()?, program.run()?];
        if !dropped_early {
            program.finish().wait()?;
        }
        drop(runs);
        let error = program.finish().wait().unwrap_err();
        let own = error
            .task_error::<std::io::Error>()
            .map(std::io::Error::kind);
        assert_eq!(own, Some(std::io::ErrorKind::NotFound));
        program.finish().wait()?;
    }
    Ok(())
}

#[test]
fn cancelling_stops_a_long_loop_on_one_device() -> Result<()> {
    let (mut graph, ops) = kernelgraph_tests::support::graph();
    let (flag, total) = (
        graph.buffer_from("flag", &[1_u32]),
        graph.buffer::<u32>("total", 1),
    );
    let most = graph.count("most", u32::MAX, u32::MAX)?;
    graph.add(Op::repeat_while(flag, most, [ops.increase(total, 1)]))?;
    let mut program = kernelgraph_wgpu::Device::best()?.compile(&graph, total)?;
    let mut runs = [program.run()?, program.run()?];
    assert!(
        runs[0]
            .wait_for(std::time::Duration::from_millis(20))
            .is_none()
    );
    program.cancel();
    for run in runs {
        assert_error(run.wait(), ErrorKind::Cancelled, &["cancelled"]);
    }
    program.set(most, 40)?;
    program.run()?;
    assert_eq!(program.read(total).wait()?, [40]);
    Ok(())
}

#[test]
fn cancelling_skips_what_has_not_started() -> Result<()> {
    let (mut graph, started) = (Graph::new(), Arc::new(Barrier::new(2)));
    let (count, signal) = (graph.buffer_from("count", &[0u32]), started.clone());
    graph.add(Op::host((), count, move |(), count, context| {
        count[0] += 1;
        if context.run() == 0 {
            signal.wait();
            until(|| context.is_cancelled())?;
        }
        Ok(())
    }))?;
    let mut program = Compiler::new(&[]).compile(&graph, count)?;
    let runs: Vec<_> = (0..5).map(|_| program.run()).collect::<Result<_>>()?;
    started.wait();
    program.cancel();
    for run in runs {
        assert_error(run.wait(), ErrorKind::Cancelled, &["cancelled"]);
    }
    assert_eq!(block_on(next(&mut program, count))?, [2]);
    Ok(())
}

#[test]
fn dropping_in_mid_run_needs_no_lock_of_a_task_and_finishes_the_work() -> Result<()> {
    let ((mut graph, ops), total) = (graph(), Arc::new(Mutex::new(0)));
    let (x, shared) = (graph.buffer_from("x", &[2_u32]), total.clone());
    graph.add(ops.increase(x, 1).phase("other"))?;
    graph.add(ops.increase(x, 0))?;
    let task = Op::host(x, (), move |x, (), _| {
        *shared.lock().unwrap() += x[0];
        Ok(())
    });
    graph.add(task.keep())?;
    let (device, state) = (device(), State::new());
    let mut placed = device.compiler().state(&state).compile(&graph, x)?;
    let mut single = device
        .compiler()
        .state(&state)
        .phase("other")
        .compile(&graph, x)?;
    let held = total.lock().unwrap();
    for _ in 0..50 {
        placed.run()?;
    }
    single.run()?;
    let read = single.read(x);
    let dropping = thread::spawn(|| drop((placed, single, graph, state)));
    until(|| dropping.is_finished()).unwrap();
    drop(held);
    assert_eq!(read.wait()?, [3]);
    assert_eq!(*total.lock().unwrap(), 100);
    until(|| Arc::strong_count(&total) == 1).unwrap();
    Ok(())
}

#[test]
fn the_process_waits_for_a_dropped_executable() -> Result<()> {
    let printed = printed_alone(|| {
        let mut graph = Graph::new();
        let task = Op::host((), (), |(), (), _| {
            thread::sleep(Duration::from_millis(300));
            Ok(std::io::stderr().write_all(b"the task has ended")?)
        });
        graph.add(task.keep())?;
        Compiler::new(&[]).compile(&graph, ())?.run().map(drop)
    })?;
    assert!(printed.is_none_or(|it| it.contains("the task has ended")));
    Ok(())
}

/// No task can end until all have started, and each pause is long enough for every worker to park.
#[test]
fn a_parked_pool_wakes_for_every_ready_task() -> Result<()> {
    let (mut graph, started) = (Graph::new(), Arc::new(AtomicU32::new(0)));
    for _ in 0..6 {
        let started = started.clone();
        let meet = Op::host((), (), move |(), (), context| {
            started.fetch_add(1, SeqCst);
            until(|| u64::from(started.load(SeqCst)) == 6 * (context.run() + 1))
        });
        graph.add(meet.keep())?;
    }
    let mut program = Compiler::new(&[]).workers(6).compile(&graph, ())?;
    (0..10).try_for_each(|_| {
        thread::sleep(Duration::from_millis(5));
        program.run()?.wait()
    })
}

/// Linux counts the nanoseconds that each thread has run.
#[test]
#[cfg(target_os = "linux")]
fn an_idle_worker_takes_no_cpu_time() -> Result<()> {
    let (mut graph, (sender, threads)) = (Graph::new(), std::sync::mpsc::channel());
    let task = Op::host((), (), move |(), (), _| {
        Ok(sender.send(std::fs::canonicalize("/proc/thread-self")?)?)
    });
    graph.add(task.keep())?;
    let mut program = Compiler::new(&[]).workers(2).compile(&graph, ())?;
    program.run()?.wait()?;
    let counters = threads.recv().unwrap().join("schedstat");
    let ran = || std::fs::read_to_string(&counters).unwrap();
    let rests = || {
        let before = ran();
        thread::sleep(Duration::from_millis(300));
        before == ran()
    };
    until(rests).unwrap();
    Ok(())
}

#[test]
fn the_longest_path_starts_first() -> Result<()> {
    let (mut graph, log) = (Graph::new(), Arc::new(Mutex::new(String::new())));
    let task = |name| {
        let log = log.clone();
        let note = move |(), (), _: &TaskContext<'_>| {
            log.lock().unwrap().push(name);
            Ok(())
        };
        Op::host((), (), note).keep()
    };
    graph.add(task('a'))?;
    let long = graph.add(task('b'))?;
    graph.add(task('c'))?;
    graph.add(task('d').after(long))?;
    Compiler::new(&[])
        .workers(1)
        .compile(&graph, ())?
        .run()?
        .wait()?;
    assert_eq!(*log.lock().unwrap(), "bdac");
    Ok(())
}
