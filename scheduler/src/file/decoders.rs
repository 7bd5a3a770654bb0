//! The kinds of file that a loader can decode.
//!
//! A loader calls them through pointers, so that a program which asks for the plain ones links none of the rest.

use std::{path::Path, sync::Arc};

use kernelgraph_ir::Type;

use super::{
    Array, Struct,
    data::{self, archive},
    decode_text, has_extension,
    syntax::{Fault, Item, parse_toml},
};
use crate::{Element, Error, Format, Result, error};

/// What data is read as.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Buffer {
        element: Option<Element>,
        channels: u32,
        is_deep: bool,
    },
    Structs(Arc<Struct>, Type),
    Texture(Format),
}

/// Takes an archive's path and bytes, the array that was asked for, and the resource's name.
type Extract = fn(&Path, &[u8], Option<&str>, &str) -> Result<Vec<u8>>;

#[derive(Debug)]
pub(super) struct Decoders {
    pub text: fn(&[u8]) -> Result<String>,
    pub toml: fn(&str) -> Result<Item, Fault>,
    pub extract: Extract,
    pub array: fn(&Path, &[u8], &Target) -> Result<Array>,
}

impl Decoders {
    pub const ALL: Self = Self {
        text: decode_text,
        toml: parse_toml,
        extract: archive::extract,
        array: |path, bytes, target| match *target {
            Target::Buffer {
                element,
                channels,
                is_deep,
            } => Array::decode_numbers(path, bytes, element, channels, is_deep),
            Target::Structs(ref structure, _) => Array::decode_structs(path, bytes, structure),
            Target::Texture(format) => Array::decode_texels(path, bytes, format),
        },
    };

    /// UTF-8 text, JSON and raw arrays.
    pub const PLAIN: Self = Self {
        text: |bytes| {
            let text = str::from_utf8(bytes).map_err(|cause| error!(File, "{cause}"))?;
            Ok(text.trim_start_matches('\u{feff}').to_owned())
        },
        toml: |_| {
            Err(Fault::new(
                0,
                "TOML cannot be read here; give the subgraph's structure",
            ))
        },
        extract: |path, _, _, _| Err(not_plain(path)),
        array: |path, bytes, target| match *target {
            _ if !has_extension(path, "bin") => Err(not_plain(path)),
            Target::Buffer { element, .. } => data::decode_raw(bytes, element),
            Target::Structs(ref structure, _) => data::decode_raw_structs(bytes, structure),
            Target::Texture(format) => data::decode_raw_texels(bytes, format),
        },
    };
}

fn not_plain(path: &Path) -> Error {
    let path = path.display();
    error!(
        File,
        "{path} cannot be decoded here; give its elements as `data`"
    )
}
