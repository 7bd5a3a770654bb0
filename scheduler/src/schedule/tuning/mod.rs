//! The choices that change a schedule's speed and not its meaning, as plain data, and what measuring them found.

mod fingerprint;
mod search;

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

pub use fingerprint::fingerprint;
use foldhash::HashMap;
use kernelgraph_ir::{Mapping, tiling::TileSize};
pub use search::Search;
use serde::{Deserialize, Serialize};

use super::PrimitiveVariant;
use crate::{
    Result, ensure, error,
    graph::{GraphData, NodeKey},
};

/// The version of the stored form.
const FORMAT: u32 = 1;

/// What is being chosen at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SiteKind {
    Inline,
    Tiles,
    Mapping,
    Primitive,
}

/// Names a site in any schedule of one plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SiteKey {
    /// The position of its last node in the graph.
    node: u32,
    kind: SiteKind,
}

impl SiteKey {
    pub(super) fn new(graph: &GraphData, node: NodeKey, kind: SiteKind) -> Self {
        Self {
            node: graph.nodes[node].position,
            kind,
        }
    }
}

/// One way to decide a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// Whether a producer is computed where it is read.
    Inline(bool),
    /// The tiles in which a chain of launches runs, if any.
    Tiles(Option<TileSize>),
    /// How a launch's invocations are laid on threads, unless that is as written.
    Mapping(Option<Mapping>),
    /// The kernels of a primitive.
    Primitive(PrimitiveVariant),
}

/// A choice, and the time that the cost model gives it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// The choice.
    pub choice: Choice,
    /// The time of the site's nodes.
    pub nanoseconds: f64,
}

/// A place where the scheduler had a choice.
#[derive(Clone, Debug)]
pub struct ChoiceSite {
    /// Its name in a recipe.
    pub key: SiteKey,
    /// The nodes that it is about.
    pub nodes: Vec<NodeKey>,
    /// What was chosen.
    pub chosen: Choice,
    /// What could be. The first changes nothing.
    pub candidates: Vec<Candidate>,
}

/// The sites of one schedule, in the order that they were met.
#[derive(Default)]
pub(super) struct Sites {
    pub list: Vec<ChoiceSite>,
    chosen: HashMap<SiteKey, Choice>,
}

impl Sites {
    /// What was chosen at a site when it was first met.
    pub fn earlier(&self, key: SiteKey) -> Option<Choice> {
        self.chosen.get(&key).copied()
    }

    /// Records a site, unless it is known already or has nothing to choose from.
    pub fn record(
        &mut self,
        key: SiteKey,
        nodes: &[NodeKey],
        chosen: Choice,
        candidates: impl ExactSizeIterator<Item = Candidate>,
    ) {
        if candidates.len() > 1 && self.earlier(key).is_none() {
            self.chosen.insert(key, chosen);
            self.list.push(ChoiceSite {
                key,
                nodes: nodes.to_vec(),
                chosen,
                candidates: candidates.collect(),
            });
        }
    }
}

/// How much a recipe lets the scheduler rewrite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RewriteLevel {
    /// All that the mode allows.
    #[default]
    Restructured,
    /// Only fusing and batching.
    Fused,
    /// Nothing.
    AsWritten,
}

/// The choices for one plan. The cost model decides each site that it leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// How much may be rewritten.
    pub base: RewriteLevel,
    choices: Vec<(SiteKey, Choice)>,
}

impl Recipe {
    /// The recipe that leaves every site open.
    pub const DEFAULT: Self = Self::of(RewriteLevel::Restructured);

    /// A recipe that leaves every site open.
    pub const fn of(base: RewriteLevel) -> Self {
        Self {
            base,
            choices: Vec::new(),
        }
    }

    /// The same, with a choice made at every node where it applies. Tests use it to reach what the model would not choose.
    #[must_use]
    pub fn everywhere(mut self, graph: &GraphData, mut choose: impl FnMut() -> Choice) -> Self {
        for node in graph.nodes.keys() {
            let choice = choose();
            let kind = match choice {
                Choice::Inline(_) => SiteKind::Inline,
                Choice::Tiles(_) => SiteKind::Tiles,
                Choice::Mapping(_) => SiteKind::Mapping,
                Choice::Primitive(_) => SiteKind::Primitive,
            };
            self.choices
                .insert(0, (SiteKey::new(graph, node, kind), choice));
        }
        self
    }

    pub(super) fn get(&self, key: SiteKey) -> Option<Choice> {
        self.choices.iter().find(|it| it.0 == key).map(|it| it.1)
    }

    /// The same, with one site decided.
    #[must_use]
    pub fn with(&self, key: SiteKey, choice: Choice) -> Self {
        let others = self.choices.iter().copied().filter(|it| it.0 != key);
        Self {
            base: self.base,
            choices: others.chain([(key, choice)]).collect(),
        }
    }
}

/// One candidate that a tuner ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measurement {
    /// How it differs from the best one before it, in words.
    pub change: String,
    /// The time of one whole run, or `None` if it failed or its outputs differed.
    pub seconds: Option<f64>,
    /// Whether it was the best so far, and so was kept.
    pub kept: bool,
}

impl Measurement {
    #[doc(hidden)]
    pub fn new(change: String, seconds: Option<f64>, kept: bool) -> Self {
        Self {
            change,
            seconds,
            kept,
        }
    }
}

/// The best recipe that was found for one plan on one device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    /// The recipe.
    pub recipe: Recipe,
    /// The candidates that were run, in order.
    pub measurements: Vec<Measurement>,
}

/// What tuning has chosen, for any number of graphs and devices. Give it to `Compiler::tuning`.
///
/// A choice is used only for the same device, driver, mode, kernels, constants and sizes, and is otherwise ignored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    plans: BTreeMap<String, Arc<Tuned>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    kernelgraph_tuning: u32,
    checksum: String,
    plans: serde_json::Value,
}

/// A formatter that changes the spaces or the order of keys leaves it the same.
fn checksum(plans: &serde_json::Value) -> String {
    let mut plans = plans.clone();
    plans.sort_all_objects();
    format!(
        "{:032x}",
        twox_hash::XxHash3_128::oneshot(plans.to_string().as_bytes())
    )
}

impl Tuning {
    /// How many candidates were measured.
    pub fn candidates(&self) -> usize {
        self.plans.values().map(|it| it.measurements.len()).sum()
    }

    /// Adds the choices of another tuning, such as one for another device. Where both have one, `other` wins.
    pub fn merge(&mut self, other: Self) {
        self.plans.extend(other.plans);
    }

    /// The stored form: JSON with a format version and a checksum.
    pub fn to_json(&self) -> Vec<u8> {
        let plans = serde_json::to_value(&self.plans).expect("a tuning is plain data");
        let stored = Stored {
            kernelgraph_tuning: FORMAT,
            checksum: checksum(&plans),
            plans,
        };
        serde_json::to_vec(&stored).expect("a tuning is plain data")
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let invalid = |cause| error!(File, "this is not a tuning, or it is damaged: {cause}");
        let stored: Stored = serde_json::from_slice(json).map_err(invalid)?;
        let version = stored.kernelgraph_tuning;
        ensure!(
            version == FORMAT,
            File,
            "the tuning has format version {version}, and this release reads version {FORMAT}"
        );
        ensure!(
            stored.checksum == checksum(&stored.plans),
            File,
            "the tuning is damaged: its checksum does not match"
        );
        let plans = serde_json::from_value(stored.plans).map_err(invalid)?;
        Ok(Self { plans })
    }

    #[doc(hidden)]
    pub fn of(fingerprint: String, tuned: Tuned) -> Self {
        Self {
            plans: BTreeMap::from([(fingerprint, Arc::new(tuned))]),
        }
    }

    #[doc(hidden)]
    pub fn get(&self, fingerprint: &str) -> Option<Arc<Tuned>> {
        self.plans.get(fingerprint).cloned()
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inline(true) => f.write_str("computed where it is read"),
            Self::Inline(false) => f.write_str("in a dispatch of its own"),
            Self::Tiles(None) => f.write_str("no tiles"),
            Self::Tiles(Some(TileSize {
                threads,
                rounds,
                halo,
                code,
            })) => write!(
                f,
                "tiles of {threads} threads × {rounds}, with a halo of up to {halo} and up to {code} operations"
            ),
            Self::Mapping(None) => f.write_str("workgroups as written"),
            Self::Mapping(Some(mapping)) => mapping.fmt(f),
            Self::Primitive(variant) => variant.fmt(f),
        }
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self
            .seconds
            .and_then(|it| Duration::try_from_secs_f64(it).ok())
        {
            Some(time) => write!(f, "{time:.1?} for {}", self.change),
            None => write!(f, "an error or other outputs for {}", self.change),
        }?;
        f.write_str(if self.kept { " (kept)" } else { "" })
    }
}
