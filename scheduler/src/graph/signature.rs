//! What tells a resource, and the data that it was given, from those of another version of its graph.

use std::fmt;

use kernelgraph_ir::ViewDimension;

use super::{ResourceDef, Shape};

/// A hash of some bytes: XXH3's 128 bits, little-endian. Stored files hold these, so it never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// Hashes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(twox_hash::XxHash3_128::oneshot(bytes).to_le_bytes())
    }
}

/// What a graph file knows of a resource, beyond what a device needs.
#[derive(Clone, Debug)]
pub struct Declared {
    /// The length of each axis.
    pub axes: Vec<u64>,
    /// Where its data came from.
    pub source: DataSource,
    /// Whether it is a texture that has as many mip levels as its size allows, whatever that becomes.
    pub has_all_mips: bool,
    /// A description of its elements' fields, if they are structs.
    pub fields: Option<String>,
}

/// Where a resource's data came from.
#[derive(Clone, Copy, Debug)]
pub enum DataSource {
    /// The graph's own data, if it has any.
    Graph,
    /// An input that the loader was given.
    Input {
        /// The graph's own data, if it has any that can be read.
        replaced: Option<Digest>,
    },
}

/// A resource's type and shape. Stored files hold these, so their words never change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// A number type such as `f32`, `struct`, or a texture such as `r32float 2d`.
    pub kind: String,
    /// A buffer's axes, of which a struct's bytes are the last. A texture's width, height, depth and mip levels.
    pub axes: Vec<u64>,
}

impl ResourceDef {
    /// Its type and shape.
    pub fn signature(&self) -> Signature {
        let (kind, axes) = match self.shape {
            Shape::Texture(shape) => {
                let dimension = match shape.dimension {
                    ViewDimension::D3 => "3d",
                    ViewDimension::D2Array => "2d-array",
                    _ => "2d",
                };
                let axes = shape.size.into_iter().chain([shape.mip_levels]);
                let axes = axes.map(u64::from).collect();
                (format!("{} {dimension}", shape.format), axes)
            }
            Shape::Buffer {
                size,
                element_size,
                number,
            } => {
                let known = number.map(|number| (number.name(), number.size()));
                let host = self.host_number.map(|number| (number.name, number.size));
                let (name, unit) = known.or(host).unwrap_or(("struct", 1));
                let (len, each) = (
                    size / u64::from(element_size.max(1)),
                    u64::from(element_size) / unit as u64,
                );
                let axes = match &self.declared {
                    Some(declared) => declared.axes.clone(),
                    None if each == 1 => vec![len],
                    None => vec![len, each],
                };
                let fields = self.declared.as_ref().and_then(|it| it.fields.as_ref());
                (
                    fields.map_or_else(|| name.to_owned(), |it| format!("struct {it}")),
                    axes,
                )
            }
        };
        Signature { kind, axes }
    }

    /// Where its data came from.
    pub fn data_source(&self) -> DataSource {
        self.declared
            .as_ref()
            .map_or(DataSource::Graph, |it| it.source)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind, self.axes)
    }
}
