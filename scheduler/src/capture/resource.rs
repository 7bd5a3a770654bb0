//! Buffers and textures.

use serde::{Deserialize, Serialize};

/// A buffer or a texture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resource {
    /// Its name.
    pub name: String,
    /// A buffer's element type or a texture's format, such as `f32` or `rgba8unorm`.
    pub format: String,
    /// A buffer's axes, or a texture's width, height and depth.
    pub shape: Vec<u64>,
    /// Its size.
    pub bytes: u64,
    /// What becomes of its contents between runs.
    pub lifetime: Lifetime,
    /// It was asked for.
    pub output: bool,
    /// Where the schedule keeps it; none if the graph was not compiled, or no live node uses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// Where it starts in its slot, if that holds several side by side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// Its size as a resize takes it, unless that follows another resource. A saved capture cannot be resized.
    #[serde(skip)]
    pub resizable: Option<Vec<u64>>,
}

impl Resource {
    /// Its format and shape, such as `f32 [427 × 640]`.
    pub fn type_name(&self) -> String {
        let axes: Vec<String> = self.shape.iter().map(u64::to_string).collect();
        format!("{} [{}]", self.format, axes.join(" × "))
    }
}

/// What becomes of a resource's contents between runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lifetime {
    /// Zeros at the start of each run.
    Scratch,
    /// Anything at the start of each run.
    Uninitialized,
    /// Kept.
    Persistent,
    /// Kept, and owned by the host's application.
    Imported,
}

impl From<crate::Lifetime> for Lifetime {
    fn from(lifetime: crate::Lifetime) -> Self {
        match lifetime {
            crate::Lifetime::Scratch => Self::Scratch,
            crate::Lifetime::Uninitialized => Self::Uninitialized,
            crate::Lifetime::Persistent => Self::Persistent,
            crate::Lifetime::Imported => Self::Imported,
        }
    }
}

impl Lifetime {
    /// The lifetime in a word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scratch => "scratch",
            Self::Uninitialized => "uninitialised",
            Self::Persistent => "persistent",
            Self::Imported => "imported",
        }
    }
}

/// Where a schedule keeps a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Memory {
    /// In this allocation, which resources that are never live together may share.
    Slot(usize),
    /// Nowhere: it is inside a fused kernel.
    Registers,
}
