//! What `run` prints.

use std::io::Write;
use std::time::Duration;

use indicatif::HumanBytes;
use kernelgraph_wgpu::file::Array;
use serde::Serialize;

use crate::print::{self, counted, some_of};
use crate::{Result, values};

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(serialize_with = "values::by_name")]
    pub outputs: Vec<(&'a str, Array)>,
    pub stats: Stats,
}

#[derive(Default, Serialize)]
pub struct Stats {
    pub device: String,
    pub compiled: Vec<String>,
    pub pruned: Vec<String>,
    pub dispatches: u64,
    pub copies: u64,
    pub clears: u64,
    /// How many ways to run it were measured, if it was tuned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidates: Option<usize>,
    pub device_bytes: u64,
    pub transfers: u64,
    pub compile_seconds: f64,
    pub run_seconds: Vec<f64>,
    /// What may have made the outputs other than was meant.
    pub notes: Vec<String>,
}

impl Report<'_> {
    pub fn print(&self, out: &mut dyn Write) -> Result {
        let Stats {
            device,
            compiled,
            pruned,
            dispatches,
            device_bytes,
            compile_seconds,
            run_seconds,
            ..
        } = &self.stats;
        values::print(out, &self.outputs)?;
        let time = |seconds: f64| format!("{:.1?}", Duration::from_secs_f64(seconds));
        let listed = |title: String, names: &[String]| {
            if names.is_empty() {
                title
            } else {
                format!("{title}: {}", some_of(names))
            }
        };
        let mut sorted = run_seconds.clone();
        sorted.sort_by(f64::total_cmp);
        let median = if sorted.len() == 1 {
            String::new()
        } else {
            format!(", the median of {} runs", sorted.len())
        };
        let mut dispatches = counted(*dispatches as usize, "dispatch", "dispatches");
        let Stats { copies, clears, .. } = self.stats;
        for (count, one, many) in [(copies, "copy", "copies"), (clears, "clear", "clears")] {
            if count > 0 {
                dispatches += &format!(", {}", counted(count as usize, one, many));
            }
        }
        let rows = [
            (
                "device",
                format!("{device}, using {}", HumanBytes(*device_bytes)),
            ),
            (
                "compiled",
                listed(
                    format!(
                        "{} in {}",
                        counted(compiled.len(), "kernel", "kernels"),
                        time(*compile_seconds)
                    ),
                    compiled,
                ),
            ),
            (
                "pruned",
                listed(counted(pruned.len(), "node", "nodes"), pruned),
            ),
            (
                "ran",
                format!("{dispatches} in {}{median}", time(sorted[sorted.len() / 2])),
            ),
        ];
        let tuned = self.stats.candidates.map(|it| {
            (
                "tuned",
                counted(it, "candidate", "candidates") + " measured",
            )
        });
        let notes = tuned
            .into_iter()
            .chain(self.stats.notes.iter().map(|note| ("note", note.clone())));
        writeln!(out)?;
        Ok(print::table(
            out,
            "",
            (rows.into_iter().chain(notes)).map(|(title, text)| vec![title.to_owned(), text]),
        )?)
    }
}
