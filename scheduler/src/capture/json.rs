//! Captures as files. Whatever is read is checked, so that every index in a [`Capture`] leads somewhere.

use serde::{Deserialize, Serialize};

use super::{Capture, Edge, NodeIndex, Run};
use crate::file::{CAPTURE_FORMAT as FORMAT, decode_text};
use crate::{Error, ErrorKind, Result};

/// Raise it when an older reader would misread a file, and add a fixture of the new version.
const VERSION: u64 = 1;

#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct File<C> {
    format: String,
    version: u64,
    capture: C,
}

impl Capture {
    /// The bytes of a capture file. A shader that is named by an absolute path keeps only the end of it.
    pub fn to_json(&self) -> Vec<u8> {
        let file = File {
            format: FORMAT.to_owned(),
            version: VERSION,
            capture: self.without_absolute_paths(),
        };
        let mut bytes =
            serde_json::to_vec(&file).expect("a capture has no map whose keys are not strings");
        bytes.push(b'\n');
        bytes
    }

    /// Reads a capture file of this or an earlier version.
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        let text = decode_text(bytes)?;
        let header: Header = serde_json::from_str(&text).map_err(unreadable)?;
        match (header.format.as_deref(), header.version) {
            (Some(FORMAT), Some(VERSION)) => {}
            (Some(FORMAT), Some(newer @ VERSION..)) => {
                let message = format!(
                    "this capture is of version {newer}, and this kernelgraph reads up to version {VERSION}"
                );
                return Err(Error::new(ErrorKind::File, message));
            }
            (Some(FORMAT), _) => return Err(damaged("it has no valid `version`")),
            _ => {
                return Err(Error::new(
                    ErrorKind::File,
                    format!("this is not a capture: its `format` is not \"{FORMAT}\""),
                ));
            }
        }
        let File::<Self> { capture, .. } = serde_json::from_str(&text).map_err(unreadable)?;
        capture.check()?;
        Ok(capture)
    }

    fn check(&self) -> Result<()> {
        let node = |index: &NodeIndex| index.0 < self.nodes.len();
        let edge = |edge: &Edge| {
            node(&edge.from)
                && node(&edge.to)
                && edge.resource.is_none_or(|r| r.0 < self.resources.len())
        };
        each("kernels", &self.kernels, |_, kernel| {
            kernel.shader.0 < self.shaders.len()
        })?;
        each("parameters", &self.parameters, |_, parameter| {
            parameter.range.is_none_or(|(low, high)| low <= high)
        })?;
        each("nodes", &self.nodes, |at, own| {
            own.kernel
                .is_none_or(|kernel| kernel.0 < self.kernels.len())
                && own.block.is_none_or(|block| block.0 < at)
                && own
                    .uses
                    .iter()
                    .all(|used| used.resource.0 < self.resources.len())
                && own.carried.iter().all(|it| it.0 < self.resources.len())
                && own.reason.needed_by.as_ref().is_none_or(node)
                && own
                    .reason
                    .output
                    .is_none_or(|resource| resource.0 < self.resources.len())
        })?;
        each("edges", &self.edges, |_, own| edge(own))?;
        each("live_edges", &self.live_edges, |_, own| edge(own))?;
        each("devices", &self.devices, |_, device| {
            device.kernels.len() == self.kernels.len()
        })?;
        each("dispatches", &self.dispatches, |_, dispatch| {
            dispatch.nodes.iter().all(node)
                && dispatch
                    .generated
                    .is_none_or(|shader| shader.0 < self.shaders.len())
        })?;
        each("transfers", &self.transfers, |_, own| node(&own.node))?;
        each("refusals", &self.refusals, |_, refusal| {
            refusal.nodes.iter().all(node)
                && refusal
                    .place
                    .is_none_or(|(shader, _)| shader.0 < self.shaders.len())
        })?;
        let Some(Run {
            lanes,
            spans,
            outputs,
            ..
        }) = &self.run
        else {
            return Ok(());
        };
        let is_time = |seconds: f64| (0.0..1e6).contains(&seconds);
        each("run.spans", spans, |_, span| {
            span.lane < lanes.len()
                && span.nodes.iter().all(node)
                && is_time(span.start)
                && is_time(span.seconds)
        })?;
        each("run.outputs", outputs, |_, output| {
            output.resource.0 < self.resources.len()
        })
    }
}

fn each<T>(list: &str, entries: &[T], is_sound: impl Fn(usize, &T) -> bool) -> Result<()> {
    match entries
        .iter()
        .enumerate()
        .position(|(at, entry)| !is_sound(at, entry))
    {
        Some(at) => Err(damaged(format!(
            "`{list}[{at}]` holds a number that is out of range"
        ))),
        None => Ok(()),
    }
}

fn unreadable(error: serde_json::Error) -> Error {
    if error.is_eof() {
        damaged("it is cut short")
    } else {
        damaged(error)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::File, format!("the capture is damaged: {cause}"))
}
