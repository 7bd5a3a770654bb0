//! The ways to run a workload, and how they are timed against each other.

pub mod by_hand;
pub mod gpu;
pub mod ours;
pub mod peer;

use crate::Result;
use crate::measure::median;
use crate::workload::{CHECKED_RUNS, Expected};

/// Sides take turns this often, so that a drift in the machine's speed falls on all of them.
const ROUNDS: usize = 3;
const LATENCY_SAMPLES: usize = 21;
const BURST_SAMPLES: usize = 3;
const LONGEST_BURST: usize = 200;

/// Work whose runs can be timed.
pub trait Timed {
    /// The seconds from the first of `runs` calls until the device has finished them all.
    fn sample(&mut self, runs: usize) -> Result<f64>;

    /// Takes `count` samples in a row.
    fn samples(&mut self, runs: usize, count: usize) -> Result<Vec<f64>> {
        (0..count).map(|_| self.sample(runs)).collect()
    }
}

/// One way to run a workload.
pub trait Side: Timed {
    /// The workload's outputs, end to end.
    fn outputs(&mut self) -> Result<Vec<u32>>;
}

/// Median seconds for a run.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// One run, from the call until the device has finished.
    pub latency: f64,
    /// A run among many that are queued with no wait between.
    pub back_to_back: f64,
}

/// Makes a new side's first runs, and fails unless they give `expected`.
pub fn check(name: &str, side: &mut dyn Side, expected: &Expected) -> Result<()> {
    side.samples(1, CHECKED_RUNS)?;
    expected.check(name, &side.outputs()?)
}

/// Times `sides` in turns of about `turn` seconds each.
pub fn compare<'a>(
    sides: impl Iterator<Item = &'a mut dyn Timed>,
    turn: f64,
) -> Result<Vec<Timing>> {
    let mut sides: Vec<_> = sides.collect();
    let mut samples = vec![(Vec::new(), Vec::new()); sides.len()];
    for round in 0..ROUNDS {
        for (side, (latencies, bursts)) in sides.iter_mut().zip(&mut samples) {
            // One turn has to do for a side whose every run takes several turns' time.
            if round > 0 && median(latencies.clone()) > 4.0 * turn {
                continue;
            }
            let estimate = side.sample(1)?;
            let fitting = |most: usize| ((turn / estimate) as usize).clamp(1, most);
            let warm_up = fitting(LATENCY_SAMPLES) / 2;
            latencies.extend(&side.samples(1, warm_up + fitting(LATENCY_SAMPLES))?[warm_up..]);

            let runs = (fitting(LONGEST_BURST * BURST_SAMPLES) / BURST_SAMPLES).max(2);
            let totals = side.samples(runs, fitting(BURST_SAMPLES))?;
            bursts.extend(totals.iter().map(|total| total / runs as f64));
        }
    }
    let timing = |(latencies, bursts)| Timing {
        latency: median(latencies),
        back_to_back: median(bursts),
    };
    Ok(samples.into_iter().map(timing).collect())
}
