//! Clocks, medians and memory readings.

use std::time::Instant;

use crate::Result;

/// Runs `work`, and returns the seconds it took beside its value.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let value = work()?;
    Ok((start.elapsed().as_secs_f64(), value))
}

/// The seconds that `work` takes. Its value is dropped after the clock has stopped.
pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    Ok(timed(work)?.0)
}

/// The middle one of `samples`, of which there must be at least one.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The median of `count` calls of `sample`.
pub fn median_of(count: usize, mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(median((0..count).map(|_| sample()).collect::<Result<_>>()?))
}

/// The memory that this process holds, as Linux counts it.
#[derive(Clone, Copy, Debug)]
pub struct Resident {
    /// Bytes held now.
    pub now: f64,
    /// The most bytes held so far.
    pub peak: f64,
}

impl Resident {
    /// Takes a reading, where the system offers one.
    pub fn read() -> Option<Self> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let bytes = |field: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(field))?;
            let kibibytes: f64 = line.split_whitespace().next()?.parse().ok()?;
            Some(kibibytes * 1024.0)
        };
        Some(Self {
            now: bytes("VmRSS:")?,
            peak: bytes("VmHWM:")?,
        })
    }
}
