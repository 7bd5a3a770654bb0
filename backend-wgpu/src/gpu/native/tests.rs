//! Waiting, in an order of events that other threads bring about only by chance.

use std::{sync::mpsc, thread, time::Duration};

use kernelgraph::Result;

use crate::{
    Device, Pending,
    gpu::{
        memory,
        pending::{InFlight, Stage},
        verdict::Verdict,
    },
};

/// wgpu ties a completion callback to the latest submission, here one that outlasts the one that is waited for.
fn overtaken_result_arrives(wait: fn(Pending<()>) -> Result<()>) -> Result<()> {
    let gpu = Device::best()?.gpu.clone();
    let (buffer, mut encoder) = (
        memory::buffer(&gpu, "slow", 32 << 20, wgpu::BufferUsages::COPY_DST),
        gpu.encoder(),
    );
    (0..64).for_each(|_| encoder.clear_buffer(&buffer, 0, None));
    let (slow, (ours, _)) = (encoder.finish(), gpu.submit(None));
    gpu.queue.submit([slow]);
    let pending = Pending(Stage::InFlight(InFlight::completion(
        &gpu,
        ours,
        Verdict::OK,
    )));
    let (sender, result) = mpsc::channel();
    let waiter = thread::spawn(move || sender.send(wait(pending)));
    result
        .recv_timeout(Duration::from_secs(30))
        .expect("the wait hung")?;
    waiter.join().unwrap().unwrap();
    Ok(())
}

#[test]
fn a_blocking_wait_survives_a_later_submission() -> Result<()> {
    overtaken_result_arrives(Pending::wait)
}

#[test]
fn an_awaited_result_survives_a_later_submission() -> Result<()> {
    overtaken_result_arrives(pollster::block_on)
}
