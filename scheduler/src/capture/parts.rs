//! The smaller parts of a capture.

use serde::{Deserialize, Serialize};

use super::{NodeIndex, ShaderIndex};
use crate::KernelInfo;
use crate::{CheckReport, Finding, Location, Trace};

/// A shader's file, or a module that has none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shader {
    /// Its file, or the name that it was given.
    pub name: String,
    /// Its text.
    pub source: String,
    /// Where its text starts, if that is within a graph file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Location>,
}

impl Shader {
    /// The line of its text that is this line of a file, if it has that.
    pub fn line_of(&self, file: &str, line: u32) -> Option<u32> {
        let Some(start) = &self.start else {
            return (self.name == file).then_some(line);
        };
        let before = line
            .checked_sub(start.line)
            .filter(|_| start.file == file)?;
        self.source.lines().nth(before as usize).map(|_| before + 1)
    }
}

/// What a check on the interpreter found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The bugs.
    pub findings: Vec<Finding>,
    /// Whether it ran to the end.
    pub complete: bool,
    /// The watched thread's values.
    pub traces: Vec<Trace>,
    /// What may have made the outputs other than was meant.
    pub notes: Vec<String>,
}

impl From<CheckReport> for Check {
    fn from(report: CheckReport) -> Self {
        Self {
            findings: report.findings,
            complete: report.complete,
            traces: report.traces,
            notes: report.notes,
        }
    }
}

/// A compute entry point with its overrides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The name that nodes and errors use.
    pub name: String,
    /// The module that it is in.
    pub shader: ShaderIndex,
    /// The name of its function there.
    pub entry_point: String,
}

/// A value that can change between runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its numbers, in the order that they are written.
    pub numbers: Vec<f64>,
    /// Only integers will do.
    pub whole: bool,
    /// Its least and greatest values, where they are declared.
    pub range: Option<(f64, f64)>,
    /// Its numbers as the graph gives them, each with whether it goes in whole steps. A saved capture cannot be changed.
    #[serde(skip)]
    pub initial: Vec<(f64, bool)>,
}

/// A device, and how each kernel fits it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    /// The adapter's name and its backend.
    pub name: String,
    /// One for each of the capture's kernels.
    pub kernels: Vec<KernelInfo>,
}

/// One launch on the device, which may stand for many nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dispatch {
    /// Its node's name, or a summary of its nodes' names.
    pub label: String,
    /// The nodes that it runs.
    pub nodes: Vec<NodeIndex>,
    /// It runs consecutive nodes as one.
    pub fused: bool,
    /// It runs nodes of one wave side by side.
    pub batched: bool,
    /// It runs one node, whose constants are baked into its kernel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub baked: bool,
    /// It is one of the steps of a primitive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub built_in: bool,
    /// What else was done to its nodes' code, or a primitive's variant, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// How often a run makes it, if it is in a loop. Each `while` is taken at its greatest count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<u64>,
    /// It is in a `while`, which may stop sooner.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_stop: bool,
    /// The module that was written for it.
    pub generated: Option<ShaderIndex>,
}

/// What became of a live copy or clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transfer {
    /// The copy or clear.
    pub node: NodeIndex,
    /// How it is done.
    pub form: TransferForm,
}

/// How a copy or clear is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TransferForm {
    /// Not at all, as its source and target are one memory.
    Renamed,
    /// By dispatches alone.
    Kernel,
    /// By a command, which ends a compute pass.
    Command,
}

/// Something that the optimiser left alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The nodes that it is about.
    pub nodes: Vec<NodeIndex>,
    /// The reason, in words.
    pub message: String,
    /// The module and the line, from 1, that stood in the way.
    pub place: Option<(ShaderIndex, u32)>,
}
