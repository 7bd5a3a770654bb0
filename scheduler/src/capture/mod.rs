//! Versioned plain data about a graph: its nodes and edges, why each node runs or not, how each kernel fits each
//! device, and what happened if it ran. It is all that the viewer reads, so it opens on a machine with no such device.

mod build;
mod describe;
mod json;
mod node;
mod outputs;
mod reason;
mod resource;
mod run;
mod schedule;
#[cfg(test)]
mod tests;
mod trace;

use std::ops::Index;

use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use build::Places;
pub use node::{Edge, EdgeKind, Node, Use};
#[doc(hidden)]
pub use outputs::Wanted;
pub use reason::Reason;
pub use resource::{Lifetime, Memory, Resource};
pub use run::{Lane, Output, Run, Span};

use crate::KernelInfo;

/// A graph as it was planned for some outputs, and perhaps run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Capture {
    /// What to call it: the name of its graph file, if it has one.
    pub title: String,
    /// The phase that was planned; none for the nodes that have none.
    pub phase: Option<String>,
    /// The user's modules, then the generated ones.
    pub shaders: Vec<Shader>,
    /// Every kernel, launched or not.
    pub kernels: Vec<Kernel>,
    /// Every buffer and texture.
    pub resources: Vec<Resource>,
    /// The named parameters and counts.
    pub parameters: Vec<Parameter>,
    /// Every node, in program order. A block's nodes follow it.
    pub nodes: Vec<Node>,
    /// The edges that there would be if no node were pruned.
    pub edges: Vec<Edge>,
    /// The edges of the plan, among live nodes.
    pub live_edges: Vec<Edge>,
    /// The devices that were asked about the kernels.
    pub devices: Vec<Device>,
    /// What the live nodes became on the device. Empty if the graph was not compiled.
    pub dispatches: Vec<Dispatch>,
    /// Why nodes were not fused or batched.
    pub refusals: Vec<Refusal>,
    /// The memory that the schedule allocates.
    pub device_bytes: Option<u64>,
    /// What was noticed on the way, in sentences.
    pub warnings: Vec<String>,
    /// The timings and outputs of a run.
    pub run: Option<Run>,
}

/// A WGSL module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shader {
    /// Its file, or the name that it was given.
    pub name: String,
    /// Its text.
    pub source: String,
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
}

/// A device, and how each kernel fits it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device {
    /// The adapter's name and its backend.
    pub name: String,
    /// One for each of [`Capture::kernels`].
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
    /// The module that was written for it.
    pub generated: Option<ShaderIndex>,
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

macro_rules! indices {
    ($($index:ident: $field:ident -> $item:ident),*) => {$(
        #[doc = concat!("A place in [`Capture::", stringify!($field), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $index(pub usize);

        impl Index<$index> for Capture {
            type Output = $item;

            fn index(&self, index: $index) -> &$item {
                &self.$field[index.0]
            }
        }
    )*};
}

indices!(NodeIndex: nodes -> Node, ResourceIndex: resources -> Resource, KernelIndex: kernels -> Kernel, ShaderIndex: shaders -> Shader);
