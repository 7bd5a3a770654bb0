//! The first contents of a resource, from `data`, a `file` or an input.

use std::{path::PathBuf, sync::Arc};

use super::{Builder, Scope};
use crate::file::data::texels;
use crate::file::document::{Contents, Expression};
use crate::file::syntax::{Content, Item};
use crate::file::{Array, Layout};
use crate::graph::{DataSource, Digest};
use crate::{Element, Format, Location, Result, error};

/// What data is read as.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Buffer {
        element: Option<Element>,
        channels: u32,
    },
    Texture(Format),
}

/// The layout of a resource's values, and their bytes as a device holds them.
#[derive(Clone)]
pub(super) struct Data {
    pub layout: Layout,
    pub bytes: Arc<[u8]>,
}

impl Data {
    pub fn new(array: Array, target: Target) -> Result<Self> {
        let layout = array.layout().clone();
        let bytes = match target {
            Target::Buffer { .. } => array.into_bytes(),
            Target::Texture(format) => array.into_texels(format)?,
        };
        Ok(Self {
            layout,
            bytes: bytes.into(),
        })
    }
}

/// Data files by their path and target, so that the instances of a subgraph share them.
pub(super) type Decoded = foldhash::HashMap<(PathBuf, Target), Data>;

impl Builder<'_, '_> {
    /// The data that a resource starts as, and where it came from.
    pub(super) fn contents(
        &mut self,
        scope: &Scope,
        name: &str,
        contents: Option<&Contents>,
        target: Target,
    ) -> Result<(Option<Data>, DataSource)> {
        let own = contents.map(|contents| self.own_contents(scope, name, contents, target));
        let (data, source) = match self.replacements.inputs.get(name) {
            None => (own.transpose()?, DataSource::Graph),
            Some(path) => {
                // What an input replaces need not be there.
                let replaced = own.and_then(|own| Some(Digest::of(&own.ok()?.bytes)));
                let data = self.data_file(path.clone(), target).map_err(|error| {
                    // The fault is in the input and not in the graph file, so the input is its place.
                    let place = Location::new(path.display().to_string(), 1, 1);
                    error
                        .context(format_args!("the input for `{name}`"))
                        .at(place)
                })?;
                (Some(data), DataSource::Input { replaced })
            }
        };
        let bytes = data.as_ref().map_or(0, |data| data.bytes.len());
        self.budget.spend_bytes(bytes as u64)?;
        Ok((data, source))
    }

    fn own_contents(
        &mut self,
        scope: &Scope,
        name: &str,
        contents: &Contents,
        target: Target,
    ) -> Result<Data> {
        match contents {
            Contents::File(path) => self
                .data_file(scope.source.resolve(path), target)
                .map_err(|error| scope.source.locate_path(path, error)),
            Contents::Data(item) => {
                let read = |element| written_array(scope, item, element);
                let array = match target {
                    Target::Buffer { element, .. } => {
                        read(element.ok_or_else(|| needs_type(name))?)
                    }
                    Target::Texture(format) => texels::read_values(format, read),
                };
                Data::new(array?, target).map_err(|error| scope.locate(item.at, error))
            }
        }
    }

    fn data_file(&mut self, path: PathBuf, target: Target) -> Result<Data> {
        let key = (path, target);
        if let Some(data) = self.arrays.get(&key) {
            return Ok(data.clone());
        }
        let (path, file) = (&key.0, self.reader.data(&key.0)?);
        let array = match target {
            Target::Buffer { element, channels } => Array::decode(path, &file, element, channels),
            Target::Texture(format) => Array::decode_texels(path, &file, format),
        };
        drop(file);
        let data = Data::new(array?, target).map_err(|error| error.context(path.display()))?;
        self.arrays.insert(key, data.clone());
        Ok(data)
    }
}

pub(super) fn needs_type(name: &str) -> crate::Error {
    error!(
        File,
        "buffer `{name}` needs a `type`: u32, i32, f32, f16 or u8"
    )
}

/// The array that `data` spells out. Rows of one length give it a shape; otherwise it is flat.
fn written_array(scope: &Scope, data: &Item, element: Element) -> Result<Array> {
    let (mut level, mut shape, mut is_regular) = (vec![data], Vec::new(), true);
    while let Some(len) = level.iter().find_map(|item| Some(item.as_list()?.len())) {
        is_regular &= level
            .iter()
            .all(|item| item.as_list().is_some_and(|row| row.len() == len));
        shape.push(len);
        level = level
            .into_iter()
            .flat_map(|item| item.as_list().unwrap_or(std::slice::from_ref(item)))
            .collect();
    }
    if shape.is_empty() {
        return Err(scope.source.text.fault(data.expected("an array")));
    }
    let values = level.iter().map(|item| match &item.content {
        Content::Integer(number) => Ok(*number as f64),
        Content::Float(number) => Ok(*number),
        _ => scope.number(
            &Expression::read(Item::clone(item)).map_err(|fault| scope.source.text.fault(fault))?,
        ),
    });
    let layout = Layout::new(element, if is_regular { shape } else { vec![level.len()] });
    Array::from_values(layout, values.collect::<Result<Vec<_>>>()?)
        .map_err(|error| scope.locate(data.at, error))
}
