//! Times candidates.

use super::Bench;
use crate::Result;

/// The samples that a time is the median of, unless they take longer than this many seconds.
const SAMPLES: usize = 9;
const SAMPLING_SECONDS: f64 = 0.02;
/// The times that two candidates take turns, unless the first is slower by this factor.
const ROUNDS: usize = 5;
const HOPELESS: f64 = 1.15;

pub(super) struct Timed<'a, B: Bench> {
    bench: &'a B,
    pub trial: B::Trial,
    /// The runs in one sample.
    batch: u32,
}

impl<'a, B: Bench> Timed<'a, B> {
    pub fn new(bench: &'a B, trial: B::Trial) -> Self {
        Self {
            bench,
            trial,
            batch: 1,
        }
    }

    /// The time of one run, from a batch that is long enough for the clock.
    async fn sample(&mut self) -> Result<f64> {
        loop {
            let start = self.bench.now();
            self.bench.run(&mut self.trial, self.batch).await?;
            let seconds = self.bench.now() - start;
            if seconds >= B::SHORTEST_SAMPLE || self.batch >= 256 {
                return Ok(seconds / f64::from(self.batch));
            }
            self.batch *= 4;
        }
    }

    /// The time of a run, once the device's caches hold this candidate's data.
    pub async fn time(&mut self) -> Result<f64> {
        self.sample().await?;
        let (start, mut samples) = (self.bench.now(), Vec::new());
        while samples.is_empty()
            || (samples.len() < SAMPLES && self.bench.now() - start < SAMPLING_SECONDS)
        {
            samples.push(self.sample().await?);
        }
        Ok(median(samples))
    }

    /// Its time over another's. They take turns, as a machine's speed drifts.
    pub async fn time_over(&mut self, other: &mut Self) -> Result<f64> {
        let (start, mut ratios) = (self.bench.now(), Vec::new());
        while ratios.is_empty()
            || (ratios.len() < ROUNDS && self.bench.now() - start <= 25.0 * SAMPLING_SECONDS)
        {
            ratios.push(self.time().await? / other.time().await?.max(f64::MIN_POSITIVE));
            if ratios.len() >= 2 && ratios.iter().all(|&ratio| ratio > HOPELESS) {
                break;
            }
        }
        Ok(median(ratios))
    }
}

fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}
