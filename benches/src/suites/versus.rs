//! One workload on every side that this machine has.

use kernelgraph_wgpu::Optimize;

use super::Bench;
use crate::Result;
use crate::report::Goal::AtLeast;
use crate::report::{Table, Targets, duration, number};
use crate::sides::by_hand::{ByHand, Style};
use crate::sides::ours::Ours;
use crate::sides::peer::Peer;
use crate::sides::{Side, Timed, Timing, check, compare};
use crate::workload::{Expected, Workload};

/// A row of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contender {
    Optimized,
    Unoptimized,
    HandWritten,
    HandTuned,
    CubeCl,
    CudaGraph,
    CudaFused,
}

impl Contender {
    const ALL: [Self; 7] = [
        Self::Optimized,
        Self::Unoptimized,
        Self::HandWritten,
        Self::HandTuned,
        Self::CubeCl,
        Self::CudaGraph,
        Self::CudaFused,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Optimized => "kernelgraph",
            Self::Unoptimized => "kernelgraph, optimiser off",
            Self::HandWritten => "hand-written wgpu",
            Self::HandTuned => "hand-tuned wgpu",
            Self::CubeCl => "CubeCL on wgpu, replayed",
            Self::CudaGraph => "CUDA Graph",
            Self::CudaFused => "CUDA, fused by hand",
        }
    }

    fn start(self, bench: &Bench, workload: &Workload) -> Result<Option<Box<dyn Side>>> {
        let (program, mode) = match self {
            Self::Optimized => {
                return Ok(Some(Box::new(Ours::new(
                    &bench.device,
                    workload,
                    Optimize::On,
                )?)));
            }
            Self::Unoptimized => {
                return Ok(Some(Box::new(Ours::new(
                    &bench.device,
                    workload,
                    Optimize::Off,
                )?)));
            }
            Self::HandWritten => {
                return Ok(Some(Box::new(ByHand::new(
                    &bench.gpu,
                    workload,
                    Style::Careful,
                ))));
            }
            Self::HandTuned => {
                return Ok(Some(Box::new(ByHand::new(
                    &bench.gpu,
                    workload,
                    Style::Tuned,
                ))));
            }
            Self::CubeCl => (bench.cubecl.clone(), "nodes"),
            Self::CudaGraph => (bench.cuda()?, "nodes"),
            Self::CudaFused => (bench.cuda()?, "fused"),
        };
        let Some(program) = program else {
            return Ok(None);
        };
        Ok(Some(Box::new(Peer::start(&program, mode, workload)?)))
    }
}

/// The timings of one workload.
pub struct Results {
    workload: &'static str,
    timings: Vec<(Contender, Timing)>,
}

impl Results {
    /// Checks every side's outputs, then times them all.
    pub fn measure(bench: &Bench, workload: &Workload, expected: &Expected) -> Result<Self> {
        let (mut contenders, mut sides) = (Vec::new(), Vec::new());
        for contender in Contender::ALL {
            if let Some(side) = contender.start(bench, workload)? {
                contenders.push(contender);
                sides.push(side);
            }
        }
        for (contender, side) in contenders.iter().zip(&mut sides) {
            check(
                &format!("{} on {}", contender.name(), workload.name),
                &mut **side,
                expected,
            )?;
        }
        let timings = compare(
            sides.iter_mut().map(|side| &mut **side as &mut dyn Timed),
            bench.turn(),
        )?;
        for (contender, timing) in contenders.iter().zip(&timings) {
            let [latency, back_to_back] = [timing.latency, timing.back_to_back].map(duration);
            let (workload, side) = (workload.name, contender.name());
            eprintln!("{workload}, {side}: {latency} / {back_to_back}");
        }
        Ok(Self {
            workload: workload.name,
            timings: contenders.into_iter().zip(timings).collect(),
        })
    }

    pub fn of(&self, wanted: Contender) -> Option<Timing> {
        self.timings
            .iter()
            .find(|(contender, _)| *contender == wanted)
            .map(|&(_, timing)| timing)
    }

    /// Adds the target that one run of `ours` is `goal` times faster than `other`'s, if both ran.
    pub fn latency_target(
        &self,
        targets: &mut Targets,
        ours: Contender,
        other: Contender,
        goal: f64,
    ) {
        if let (Some(ours), Some(theirs)) = (self.of(ours), self.of(other)) {
            let what = format!("{}: latency against {}", self.workload, other.name());
            targets.ratio(what, theirs.latency / ours.latency, AtLeast(goal));
        }
    }

    /// Adds the target that queued runs of `ours` are `goal` times faster than hand-written ones.
    pub fn back_to_back_target(&self, targets: &mut Targets, ours: Contender, goal: f64) {
        if let (Some(ours), Some(theirs)) = (self.of(ours), self.of(Contender::HandWritten)) {
            let what = format!("{}: back to back against hand-written wgpu", self.workload);
            targets.ratio(what, theirs.back_to_back / ours.back_to_back, AtLeast(goal));
        }
    }
}

/// Prints a column for each workload and a row for each side.
pub fn print(results: &[Results]) {
    let headings = results.iter().map(|result| result.workload);
    let mut table = Table::new(["µs: latency / back to back"].into_iter().chain(headings));
    for &(contender, _) in &results[0].timings {
        let cell = |timing: Timing| {
            format!(
                "{} / {}",
                number(timing.latency * 1e6),
                number(timing.back_to_back * 1e6)
            )
        };
        let cells = results
            .iter()
            .filter_map(|result| result.of(contender))
            .map(cell);
        table.row([contender.name().to_owned()].into_iter().chain(cells));
    }
    table.print();
}
