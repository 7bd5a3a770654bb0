//! What replay costs the host, in memory and in instructions.

use kernelgraph_wgpu::Optimize;

use super::Bench;
use crate::measure::Resident;
use crate::report::Goal::AtMost;
use crate::report::{Table, Targets, heading, size, whole};
use crate::sides::by_hand::{ByHand, Style};
use crate::sides::gpu::Gpu;
use crate::sides::ours::Ours;
use crate::sides::{Side, Timed};
use crate::workload::shape::{CHAIN, CHAINS, SHAPES, SMALL};
use crate::{Result, callgrind};

const RUNS_PER_READ: usize = 100;

pub(super) fn memory(bench: &Bench) -> Result<()> {
    let quarter = bench.size(25_000, RUNS_PER_READ);
    heading(&format!(
        "Memory over {} replays",
        whole(4.0 * quarter as f64)
    ));
    let mut ours = Ours::new(&bench.device, &SMALL.workload(), Optimize::On)?;
    let mut table = Table::new(["replays", "resident memory"]);
    let mut readings = Vec::new();
    for done in (1..=4).map(|quarters| quarters * quarter) {
        for _ in 0..quarter / RUNS_PER_READ {
            ours.sample(RUNS_PER_READ)?;
            ours.outputs()?;
        }
        let Some(resident) = Resident::read() else {
            println!("Left out: this system has no /proc/self/status.\n");
            return Ok(());
        };
        table.row([whole(done as f64), size(resident.now)]);
        readings.push(resident.now);
    }
    SMALL
        .expected(4 * quarter)
        .check("the last replay", &ours.outputs()?)?;
    table.print();
    let mut targets = Targets::default();
    // The smallest allocation that could leak is larger than this.
    let growth = (readings[3] - readings[0]) / (3 * quarter) as f64;
    targets.amount(
        "growth per replay, after the first quarter",
        growth,
        AtMost(8.0),
        " B",
    );
    targets.print();
    Ok(())
}

/// Who makes the calls to wgpu.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Replayer {
    /// kernelgraph, with the optimiser off.
    Ours,
    /// The hand-tuned baseline, which makes the same passes and dispatches.
    Raw,
}

/// Runs a shape `runs` times on wgpu's `noop` backend, waiting for each.
pub fn counted(replayer: Replayer, shape: &str, runs: usize) -> Result<()> {
    let shape = SHAPES
        .iter()
        .find(|known| known.name == shape)
        .ok_or("there is no such shape")?;
    let (gpu, workload) = (Gpu::noop()?, shape.workload());
    match replayer {
        Replayer::Ours => Ours::new(&gpu.adopted(), &workload, Optimize::Off)?.samples(1, runs)?,
        Replayer::Raw => ByHand::new(&gpu, &workload, Style::Tuned).samples(1, runs)?,
    };
    Ok(())
}

pub(super) fn instructions(bench: &Bench) -> Result<()> {
    heading("Host instructions per replayed dispatch");
    if !callgrind::is_installed() {
        return Ok(());
    }
    let mut table = Table::new(["shape", "kernelgraph, optimiser off", "raw wgpu"]);
    let mut targets = Targets::default();
    for &(shape, runs) in bench.size(
        &[(CHAIN, 20), (CHAINS, 20), (SMALL, 500)][..],
        &[(SMALL, 2)],
    ) {
        // The difference between two counts leaves the set-up out.
        let per_dispatch = |replayer: &str| -> Result<f64> {
            let count = |runs| {
                callgrind::instructions(&format!("replay {replayer} {} {runs}", shape.name), None)
            };
            Ok((count(2 * runs)? - count(runs)?) / (runs * shape.lanes * shape.steps) as f64)
        };
        let (ours, raw) = (per_dispatch("ours")?, per_dispatch("raw")?);
        table.row([shape.name.to_owned(), whole(ours), whole(raw)]);
        targets.ratio(
            format!("{}: over raw wgpu", shape.name),
            ours / raw,
            AtMost(1.05),
        );
    }
    table.print();
    targets.print();
    Ok(())
}
