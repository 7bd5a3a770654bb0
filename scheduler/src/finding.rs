//! The bugs that a check finds, whether it ran on the interpreter or on a device.

use std::{fmt, ops::Deref};

use foldhash::{HashMap, HashSet};
use kernelgraph_ir::{
    Span,
    sanitize::{Fault, FaultKind},
};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Location, error::quoted, shader::Shader};

/// A kind of bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// An index into a buffer, a texture or an array is negative or too large.
    OutOfBounds,
    /// Two threads use one place with nothing to order them, and one of them writes.
    Race,
    /// Not every thread of a workgroup reaches a barrier.
    Barrier,
    /// A NaN or an infinity is made from finite operands, and stored.
    NonFinite,
    /// Uninitialised scratch is read before anything has written it.
    Uninitialized,
    /// A launch does not write all of a binding that it is said to overwrite.
    Overwrites,
    /// A workgroup passed the step limit, so a loop probably never ends.
    StepLimit,
}

impl From<FaultKind> for FindingKind {
    fn from(kind: FaultKind) -> Self {
        match kind {
            FaultKind::OutOfBounds => Self::OutOfBounds,
            FaultKind::Race => Self::Race,
            FaultKind::Barrier => Self::Barrier,
            FaultKind::NaN | FaultKind::Infinity => Self::NonFinite,
            FaultKind::Uninitialized => Self::Uninitialized,
            FaultKind::Overwrites => Self::Overwrites,
            FaultKind::StepLimit => Self::StepLimit,
        }
    }
}

/// Its name in JSON: `out_of_bounds`.
impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One launch of a node, among all that a check makes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occasion {
    /// The set-up phase that it was in, if it came before the runs.
    pub setup: Option<String>,
    /// The run, from 0.
    pub run: u64,
    /// The node's name.
    pub node: String,
    /// The turn of each loop around the node, from 0, the outermost first.
    pub turns: Vec<u32>,
}

impl fmt::Display for Occasion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.setup {
            Some(phase) => write!(f, "phase `{phase}`")?,
            None => write!(f, "run {}", self.run)?,
        }
        write!(f, ", node `{}`", self.node)?;
        let mut turns = self.turns.iter().rev();
        turns.next().map_or(Ok(()), |it| write!(f, ", turn {it}"))?;
        turns.try_for_each(|turn| write!(f, " of outer turn {turn}"))
    }
}

/// A bug at one line. It describes the first occurrence, and counts the rest. It prints with the line and a caret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub kind: FindingKind,
    /// The run, node and loop turn.
    #[serde(flatten)]
    pub occasion: Occasion,
    /// The global invocation id of the thread, if one thread is to blame.
    pub thread: Option<[u32; 3]>,
    /// The place in a shader. For a race it is the later access. A node with no shader, such as a copy, has none.
    pub location: Option<Location>,
    /// All of the above in one sentence, with the index and length, the operands, or the other access.
    pub message: String,
    /// The lines of source, with carets.
    pub excerpt: String,
    /// How often it happened. A device counts threads, and the interpreter counts accesses.
    pub count: u64,
    /// The other nodes in which it happened.
    pub other_nodes: Vec<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)?;
        if !self.excerpt.is_empty() {
            write!(f, "\n{}", self.excerpt)?;
        }
        if self.count > 1 {
            write!(f, "\n  This happens {} times", self.count)?;
            match &self.other_nodes[..] {
                [] => f.write_str(".")?,
                others => write!(f, ", also in {}.", quoted(others))?,
            }
        }
        Ok(())
    }
}

/// Findings in the order that they first showed, with one for each kind and line.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    list: Vec<Finding>,
    /// The index of each, by its kind and its file and line, or its node.
    lines: HashMap<(FindingKind, String, u32), usize>,
    /// The places that each one's excerpt marks.
    labels: Vec<Vec<(Span, String)>>,
    nodes: HashSet<(usize, String)>,
    kinds: HashSet<FaultKind>,
}

/// The most places that one excerpt marks.
const MOST_LABELS: usize = 4;

fn excerpt(shader: &Shader, labels: &[(Span, String)]) -> String {
    shader
        .source
        .excerpt(labels.iter().map(|(span, label)| (*span, &**label)))
}

impl Findings {
    /// Adds what a launch of a kernel of `shader` showed, or what a node with no shader did.
    pub(crate) fn add(&mut self, fault: &Fault, shader: Option<&Shader>, occasion: &Occasion) {
        let (kind, node) = (fault.kind.into(), &occasion.node);
        let location = shader.and_then(|shader| shader.locate(fault.span));
        let key = match &location {
            Some(at) => (kind, at.file.clone(), at.line),
            None => (kind, node.clone(), 0),
        };
        let is_first_of_kind = self.kinds.insert(fault.kind);
        if let Some(&index) = self.lines.get(&key) {
            let known = &mut self.list[index];
            known.count = known.count.saturating_add(fault.count);
            if *node != known.occasion.node && self.nodes.insert((index, node.clone())) {
                known.other_nodes.push(node.clone());
            }
            // Another stray index on the line is of another array, which the message would not name.
            let labels = &mut self.labels[index];
            if let Some(shader) = shader
                && kind == FindingKind::OutOfBounds
                && *node == known.occasion.node
                && labels.len() < MOST_LABELS
                && labels.iter().all(|label| label.0 != fault.span)
            {
                labels.push((fault.span, fault.message.clone()));
                known.excerpt = excerpt(shader, labels);
            }
            return;
        }
        // After the first NaN the data is spoiled, and later ones say little.
        if kind == FindingKind::NonFinite && !is_first_of_kind {
            return;
        }
        let labels = Vec::from_iter(
            [(fault.span, String::new())]
                .into_iter()
                .chain(fault.related.clone()),
        );
        self.lines.insert(key, self.list.len());
        self.list.push(Finding {
            kind,
            occasion: occasion.clone(),
            thread: fault.thread,
            location,
            message: format!("{occasion}: {}", fault.message),
            excerpt: shader.map(|it| excerpt(it, &labels)).unwrap_or_default(),
            count: fault.count,
            other_nodes: Vec::new(),
        });
        self.labels.push(labels);
    }

    pub(crate) fn into_list(self) -> Vec<Finding> {
        self.list
    }

    /// An error that has them all, unless there are none.
    pub(crate) fn into_result(self) -> crate::Result<()> {
        let Some(first) = self.list.first() else {
            return Ok(());
        };
        let mut error = Error::new(ErrorKind::Finding, &self).about_node(&first.occasion.node);
        if let Some(location) = first.location.clone() {
            error = error.at(location);
        }
        Err(error.caused_by(Box::new(self)))
    }
}

impl Deref for Findings {
    type Target = [Finding];

    fn deref(&self) -> &[Finding] {
        &self.list
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = Vec::from_iter(self.iter().map(Finding::to_string));
        f.write_str(&all.join("\n\n"))
    }
}

impl std::error::Error for Findings {}

impl Error {
    /// What the checked mode found, if that is why a run failed.
    pub fn findings(&self) -> &[Finding] {
        self.task_error::<Findings>().map_or(&[], Deref::deref)
    }
}
