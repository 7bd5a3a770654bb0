//! What happened in one run: when things ran, and what came out.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::{NodeIndex, ResourceIndex};
use crate::file::{Array, Layout};
use crate::{Element, Format};

const PROFILED: &str =
    "To be timed, each command ran in a pass of its own, so this run was slower than a plain one.";
const SHARED: &str = "Nodes that were fused or batched are timed together.";
const NO_TIMESTAMPS: &str = "This device has no timestamp queries, so nodes have no times.";
const NOT_PROFILED: &str = "This run was not profiled, so nodes have no times.";

/// The timings and outputs of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The names of the devices that ran it.
    pub device: String,
    /// From the call until the devices had finished, if the caller measured it.
    pub seconds: Option<f64>,
    /// The devices and workers that spans ran on.
    pub lanes: Vec<Lane>,
    /// Empty if nothing could be timed.
    pub spans: Vec<Span>,
    /// What to know before trusting the timings, in sentences.
    pub notes: Vec<String>,
    /// The outputs after the run.
    pub outputs: Vec<Output>,
}

/// A device, a host worker, or the transfers to a device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lane {
    /// What it is called on a timeline.
    pub name: String,
}

/// One dispatch, copy, host task or transfer, as it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// Its place in [`Run::lanes`].
    pub lane: usize,
    /// What it is called on a timeline.
    pub label: String,
    /// The nodes that it ran: several if fused or batched, none for a transfer.
    pub nodes: Vec<NodeIndex>,
    /// When it began, in seconds since the first span did.
    pub start: f64,
    /// How long it took.
    pub seconds: f64,
}

impl Span {
    /// When it ended.
    pub fn end(&self) -> f64 {
        self.start + self.seconds
    }
}

impl Run {
    /// Adds a span to the lane of that name, which is made if it is new.
    #[doc(hidden)]
    pub fn add_span(
        &mut self,
        lane: &str,
        label: String,
        nodes: Vec<NodeIndex>,
        start: f64,
        seconds: f64,
    ) {
        let known = self.lanes.iter().position(|known| known.name == lane);
        let lane = known.unwrap_or_else(|| {
            self.lanes.push(Lane {
                name: lane.to_owned(),
            });
            self.lanes.len() - 1
        });
        self.spans.push(Span {
            lane,
            label,
            nodes,
            start,
            seconds,
        });
    }

    /// Adds the notes on how its spans were timed, or on why it has none.
    pub fn explain_timings(&mut self, was_profiled: bool, has_timestamps: bool) {
        let note = match (was_profiled, has_timestamps) {
            (true, _) => PROFILED,
            (false, true) => NOT_PROFILED,
            (false, false) => NO_TIMESTAMPS,
        };
        let is_shared = self.spans.iter().any(|span| span.nodes.len() > 1);
        let notes = [note].into_iter().chain(is_shared.then_some(SHARED));
        self.notes.extend(notes.map(str::to_owned));
    }

    /// For each lane, its spans in rows where none overlap, as places in [`Run::spans`], in order of time.
    pub fn rows(&self) -> Vec<Vec<Vec<usize>>> {
        /// Spans that find no room in this many rows share the last.
        const MOST_ROWS: usize = 64;
        /// Times come from whole nanoseconds, so less overlap than this is rounding.
        const ROUNDING: f64 = 1e-10;
        let mut order: Vec<usize> = (0..self.spans.len()).collect();
        order.sort_by(|&a, &b| self.spans[a].start.total_cmp(&self.spans[b].start));
        let mut lanes: Vec<Vec<Vec<usize>>> = vec![Vec::new(); self.lanes.len()];
        for at in order {
            let (span, rows) = (&self.spans[at], &mut lanes[self.spans[at].lane]);
            let is_free = |row: &Vec<usize>| {
                row.last()
                    .is_none_or(|&last| self.spans[last].end() <= span.start + ROUNDING)
            };
            match rows
                .iter()
                .position(is_free)
                .or((rows.len() == MOST_ROWS).then_some(MOST_ROWS - 1))
            {
                Some(row) => rows[row].push(at),
                None => rows.push(vec![at]),
            }
        }
        lanes
    }
}

/// The contents of an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredOutput", try_from = "StoredOutput")]
#[non_exhaustive]
pub struct Output {
    /// The resource that was read.
    pub resource: ResourceIndex,
    /// What it held.
    pub array: Arc<Array>,
}

/// Bytes rather than numbers, as JSON has no NaN.
#[derive(Serialize, Deserialize)]
struct StoredOutput {
    resource: ResourceIndex,
    element: String,
    shape: Vec<usize>,
    picture: bool,
    /// The texture format of a picture that has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    format: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    deep: bool,
    #[serde(default, rename = "struct", skip_serializing_if = "Option::is_none")]
    structure: Option<Arc<crate::file::Struct>>,
    base64: String,
}

impl From<Output> for StoredOutput {
    fn from(Output { resource, array }: Output) -> Self {
        let layout = array.layout();
        let base64 = BASE64_STANDARD.encode(array.bytes());
        Self {
            resource,
            element: layout.element.to_string(),
            shape: layout.shape.clone(),
            picture: layout.image.is_some(),
            format: layout
                .image
                .and_then(|image| Some(image.format?.to_string())),
            deep: layout.image.is_some_and(|image| image.is_deep),
            structure: layout.structure.clone(),
            base64,
        }
    }
}

impl TryFrom<StoredOutput> for Output {
    type Error = String;

    fn try_from(stored: StoredOutput) -> Result<Self, String> {
        let bytes = BASE64_STANDARD
            .decode(&stored.base64)
            .map_err(|error| format!("an output is not base64: {error}"))?;
        let (_, element) = Element::NAMES
            .into_iter()
            .find(|&(name, _)| name == stored.element)
            .ok_or_else(|| format!("an output has the unknown type `{}`", stored.element))?;
        let sides: Option<Vec<u32>> = stored
            .shape
            .iter()
            .map(|&side| side.try_into().ok())
            .collect();
        let layout = match (stored.picture, sides.as_deref()) {
            (false, _) => match stored.structure {
                Some(structure) => Layout::of_structs(structure, stored.shape),
                None => Layout::new(element, stored.shape),
            },
            (true, Some(&[height, width])) => Layout::of_image(element, width, height, 1),
            (true, Some(&[height, width, channels @ 1..=4])) => {
                Layout::of_image(element, width, height, channels)
            }
            (true, _) => {
                return Err(format!(
                    "a picture cannot have the shape {:?}",
                    stored.shape
                ));
            }
        };
        let layout = match (layout.image, stored.format) {
            (Some(image), Some(name)) => {
                let format = name.parse::<Format>().map_err(|error| error.to_string())?;
                Some(Layout::of_texels(format, image.width, image.height))
                    .filter(|texels| texels.element == element && texels.shape == layout.shape)
                    .ok_or_else(|| format!("an output's type or shape does not suit {format}"))?
            }
            _ => layout.deep(stored.deep),
        };
        let array = Array::new(layout, bytes).map_err(|error| error.to_string())?;
        Ok(Self {
            resource: stored.resource,
            array: Arc::new(array),
        })
    }
}
