//! What a check gives back.

use std::fmt;

use serde::{Deserialize, Serialize};
use slotmap::SecondaryMap;

use super::memory::{Contents, bytes_of, indices};
use crate::{Data, Finding, Graph, Location, Occasion, Result, error, graph::ResourceKey};

/// The findings and the outputs of a [check](Graph::check). It prints as its findings.
#[non_exhaustive]
pub struct CheckReport {
    /// The bugs, in the order that they first showed.
    pub findings: Vec<Finding>,
    /// Whether every run reached its end. It is false after the step limit, or an interruption.
    pub complete: bool,
    /// The [watched](crate::Checker::watch) thread's values, for each launch in which it ran.
    pub traces: Vec<Trace>,
    /// What is no bug in a kernel, but may have made the outputs other than was meant.
    pub notes: Vec<String>,
    /// The statements that ran, each counted once for each thread.
    pub steps: u64,
    pub(super) graph: Graph,
    pub(super) outputs: SecondaryMap<ResourceKey, Contents>,
}

/// What one thread computed in one launch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trace {
    /// The run, node and loop turn.
    #[serde(flatten)]
    pub occasion: Occasion,
    /// The thread's global invocation id.
    pub thread: [u32; 3],
    /// Its values, in order.
    pub values: Vec<TracedValue>,
}

/// A value that a thread computed or stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TracedValue {
    /// The code that gave it.
    #[serde(flatten)]
    pub location: Location,
    /// Its name, the place that it was loaded from or stored to, or else its expression.
    pub name: String,
    /// The value, as text.
    pub value: String,
}

impl CheckReport {
    /// An output, or a range of one, as the check left it.
    pub fn read<D: Data>(&self, data: D) -> Result<Vec<D::Element>> {
        let graph = self.graph.data();
        let slice = graph.slice(data.into())?;
        let contents = self.outputs.get(slice.resource).ok_or_else(|| {
            let name = &graph.resources[slice.resource].name;
            error!(
                Usage,
                "`{name}` is not among the outputs; add it to them and check again"
            )
        })?;
        let bytes = &contents.bytes()[indices(&bytes_of(graph, slice))];
        Ok(if bytes.is_empty() {
            Vec::new()
        } else {
            bytemuck::pod_collect_to_vec(bytes)
        })
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.findings.iter()).try_for_each(|finding| writeln!(f, "{finding}\n"))?;
        match self.findings.len() {
            0 => f.write_str("no findings")?,
            1 => f.write_str("1 finding")?,
            count => write!(f, "{count} findings")?,
        }
        f.write_str(if self.complete {
            ""
        } else {
            ", and the check stopped early"
        })
    }
}

impl fmt::Debug for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckReport")
            .field("findings", &self.findings)
            .field("complete", &self.complete)
            .finish_non_exhaustive()
    }
}

/// A heading, and a row for each value with its file and line.
impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.thread;
        write!(f, "{}, thread ({x}, {y}, {z}):", self.occasion)?;
        self.values.iter().try_for_each(|it| {
            let Location { file, line, .. } = &it.location;
            write!(f, "\n  {file}:{line}: {} = {}", it.name, it.value)
        })
    }
}
