//! The report of what the optimiser did, as users see it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Measurement;

/// What the optimiser did to a plan. It prints as a report, a line for each dispatch and refusal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rewrites {
    /// The kernels that it wrote.
    pub kernels: Vec<GeneratedKernel>,
    /// The dispatches of those kernels.
    pub dispatches: Vec<Rewrite>,
    /// What it left apart, and why.
    pub refusals: Vec<Refusal>,
    /// The kernels that run by themselves with constants baked in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub baked: Vec<BakedKernel>,
    /// The parameters that it takes for sizes. All this holds while they keep their initial values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<String>,
    /// What tuning measured, if its choice was used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub measurements: Vec<Measurement>,
}

/// A kernel in whose code the constants that are bound in place stand as numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BakedKernel {
    /// The kernel's name.
    pub name: String,
    /// The bindings that the constants are from.
    pub bindings: Vec<String>,
    /// Its WGSL, as the device is given it.
    pub source: String,
}

/// A kernel that the optimiser wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GeneratedKernel {
    /// The name that messages use.
    pub name: String,
    /// Its WGSL.
    pub source: String,
}

/// One dispatch of a kernel that the optimiser wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rewrite {
    /// An index into [`Rewrites::kernels`].
    pub kernel: usize,
    /// The nodes' names. Those of one lane are fused, in order, and the lanes are batched.
    pub lanes: Vec<Vec<String>>,
    /// The resources that it keeps in registers, and neither loads nor stores.
    pub in_registers: Vec<String>,
    /// Whether each thread runs several of the nodes' invocations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spread: bool,
    /// What else was done to the nodes' code, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}

/// Why a node was not fused with another, or not rewritten at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The node's name.
    pub node: String,
    /// The earlier node that it was not fused with.
    pub other: Option<String>,
    /// The reason, in words.
    pub reason: String,
    /// The file with the code that shows it, if some does.
    pub module: Option<String>,
    /// That code's line, from 1.
    pub line: Option<u32>,
}

/// The items joined, with the middle of a long list left out.
fn abridged(items: &[String], separator: &str) -> String {
    match items {
        [a, b, c, middle @ .., z] if middle.len() > 4 => {
            [a, b, c, &format!("({} more)", middle.len()), z]
                .map(String::as_str)
                .join(separator)
        }
        _ => items.join(separator),
    }
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lanes: Vec<_> = self
            .lanes
            .iter()
            .map(|lane| abridged(lane, " > "))
            .collect();
        f.write_str(&abridged(&lanes, " | "))?;
        self.changes
            .iter()
            .try_for_each(|change| write!(f, "; {change}"))?;
        if self.in_registers.is_empty() {
            Ok(())
        } else {
            write!(f, "; in registers: {}", abridged(&self.in_registers, ", "))
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.other {
            Some(other) => write!(
                f,
                "{} is not fused with {other}: {}",
                self.node, self.reason
            )?,
            None => write!(f, "{} runs as written: {}", self.node, self.reason)?,
        }
        self.module
            .as_ref()
            .zip(self.line)
            .map_or(Ok(()), |(module, line)| write!(f, " ({module}:{line})"))
    }
}

impl fmt::Display for Rewrites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for dispatch in &self.dispatches {
            let name = self
                .kernels
                .get(dispatch.kernel)
                .map_or("?", |kernel| &kernel.name);
            writeln!(f, "{name}: {dispatch}")?;
        }
        for BakedKernel { name, bindings, .. } in &self.baked {
            writeln!(
                f,
                "{name}: constants baked in: {}",
                abridged(bindings, ", ")
            )?;
        }
        self.refusals
            .iter()
            .try_for_each(|refusal| writeln!(f, "{refusal}"))?;
        if !self.sizes.is_empty() {
            let names = abridged(&self.sizes, ", ");
            writeln!(
                f,
                "a general form runs instead once any of these is set to another value: {names}"
            )?;
        }
        self.measurements
            .iter()
            .try_for_each(|it| writeln!(f, "tuning: {it}"))
    }
}
