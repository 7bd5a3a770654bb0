//! A graph's plan, kernel info, schedule, timings and outputs, as one file.
//!
//! A capture is all that the viewer reads, so it opens on a machine with no such device. The file's format is stable,
//! and the manual describes it.

mod build;
mod describe;
mod json;
mod node;
mod outputs;
mod parameters;
mod parts;
mod paths;
mod reason;
mod resource;
mod run;
mod schedule;
#[cfg(test)]
mod tests;
mod trace;

use std::ops::Index;

use serde::{Deserialize, Serialize};

// The parts of a capture are for the backend and the viewer. Their file format is stable, and these types are not.
#[doc(hidden)]
pub use {
    build::Places,
    node::{Edge, EdgeKind, Node, Use},
    outputs::Wanted,
    parts::{Check, Device, Dispatch, Kernel, Parameter, Refusal, Shader, Transfer, TransferForm},
    reason::Reason,
    resource::{Lifetime, Memory, Resource},
    run::{Lane, Output, Run, Span},
};

/// A graph as it was planned for some outputs, and perhaps run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capture {
    /// What to call it: the name of its graph file, if it has one.
    pub title: String,
    /// The phase that was planned; none for the nodes that have none.
    #[doc(hidden)]
    pub phase: Option<String>,
    /// The user's modules, then the generated ones.
    #[doc(hidden)]
    pub shaders: Vec<Shader>,
    /// Every kernel, launched or not.
    #[doc(hidden)]
    pub kernels: Vec<Kernel>,
    /// Every buffer and texture.
    #[doc(hidden)]
    pub resources: Vec<Resource>,
    /// The named parameters and counts.
    #[doc(hidden)]
    pub parameters: Vec<Parameter>,
    /// Every node, in program order. A block's nodes follow it.
    #[doc(hidden)]
    pub nodes: Vec<Node>,
    /// The edges that there would be if no node were pruned.
    #[doc(hidden)]
    pub edges: Vec<Edge>,
    /// The edges of the plan, among live nodes.
    #[doc(hidden)]
    pub live_edges: Vec<Edge>,
    /// The devices that were asked about the kernels.
    #[doc(hidden)]
    pub devices: Vec<Device>,
    /// What the live nodes became on the device. Empty if the graph was not compiled.
    #[doc(hidden)]
    pub dispatches: Vec<Dispatch>,
    /// What the live copies and clears became there.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transfers: Vec<Transfer>,
    /// Why nodes were not fused or batched.
    #[doc(hidden)]
    pub refusals: Vec<Refusal>,
    /// The parameters whose initial values the dispatches are made for.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<String>,
    /// What tuning measured.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measurements: Vec<crate::Measurement>,
    /// The memory that the schedule allocates.
    #[doc(hidden)]
    pub device_bytes: Option<u64>,
    /// What was noticed on the way, in sentences.
    #[doc(hidden)]
    pub warnings: Vec<String>,
    /// The timings and outputs of a run.
    #[doc(hidden)]
    pub run: Option<Run>,
    /// What a check found.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

macro_rules! indices {
    ($($index:ident: $field:ident -> $item:ident),*) => {$(
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $index(pub usize);

        #[doc(hidden)]
        impl Index<$index> for Capture {
            type Output = $item;

            fn index(&self, index: $index) -> &$item {
                &self.$field[index.0]
            }
        }
    )*};
}

indices!(NodeIndex: nodes -> Node, ResourceIndex: resources -> Resource, KernelIndex: kernels -> Kernel, ShaderIndex: shaders -> Shader);
