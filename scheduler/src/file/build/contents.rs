//! The first contents of a resource, from `data`, a `file` or an input.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kernelgraph_ir::Type;

use super::{Builder, Scope, values::convert};
use crate::file::data::{archive, texels};
use crate::file::decoders::Target;
use crate::file::document::{Contents, Expression};
use crate::file::syntax::Item;
use crate::file::{Array, Layout};
use crate::graph::{DataSource, Digest, LaidOut};
use crate::{Location, Result, error};

/// The layout of a resource's values, and their bytes as a device holds them.
#[derive(Clone)]
pub(super) struct Data {
    pub layout: Layout,
    pub bytes: Arc<[u8]>,
}

impl Data {
    pub fn new(array: Array, target: &Target) -> Result<Self> {
        let layout = array.layout().clone();
        let bytes = match *target {
            Target::Buffer { .. } | Target::Structs(..) => array.into_bytes(),
            Target::Texture(format) => array.into_texels(format)?,
        };
        Ok(Self {
            layout,
            bytes: bytes.into(),
        })
    }
}

/// What has been read, so that the instances of a subgraph share it.
#[derive(Default)]
pub(super) struct Decoded {
    /// By the file, the array within it, and the target.
    arrays: foldhash::HashMap<(PathBuf, Option<String>, Target), Data>,
    /// The last archive, as the next array is likely to be in it too.
    archive: Option<(PathBuf, Vec<u8>)>,
}

impl Builder<'_, '_> {
    /// The data that a resource starts as, and where it came from.
    pub(super) fn contents(
        &mut self,
        scope: &Scope,
        name: &str,
        contents: Option<&Contents>,
        target: &Target,
    ) -> Result<(Option<Data>, DataSource)> {
        let own = contents.map(|contents| self.own_contents(scope, name, contents, target));
        let (data, source) = match self.replacements.inputs.get(name) {
            None => (own.transpose()?, DataSource::Graph),
            Some(path) => {
                // What an input replaces need not be there.
                let replaced = own.and_then(|own| Some(Digest::of(&own.ok()?.bytes)));
                let data = self.data_file(path, name, target).map_err(|error| {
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
        target: &Target,
    ) -> Result<Data> {
        match contents {
            Contents::File(path) => self
                .data_file(&scope.source.resolve(path), name, target)
                .map_err(|error| scope.source.locate_path(path, error)),
            Contents::Data(item) => {
                let (items, shape) = flatten(scope, item)?;
                let array = match target {
                    Target::Structs(structure, ty) => {
                        self.written_structs(scope, &items, ty).and_then(|bytes| {
                            Array::new(Layout::of_structs(structure.clone(), shape), bytes)
                        })
                    }
                    _ => {
                        let values = items.iter().map(|item| self.written_number(scope, item));
                        let values = values.collect::<Result<Vec<_>>>()?;
                        let read = |element| {
                            Array::from_values(
                                Layout::new(element, &shape[..]),
                                values.iter().copied(),
                            )
                        };
                        match *target {
                            Target::Texture(format) => texels::read_values(format, read),
                            Target::Buffer {
                                element: Some(element),
                                ..
                            } => read(element),
                            _ => return Err(needs_type(name)),
                        }
                    }
                };
                (array.and_then(|array| Data::new(array, target)))
                    .map_err(|error| scope.locate(item.at, error))
            }
        }
    }

    fn written_number(&mut self, scope: &Scope, item: &Item) -> Result<f64> {
        let expression =
            Expression::read(item.clone()).map_err(|fault| scope.source.text.fault(fault))?;
        self.fixed(scope, &expression)
    }

    fn written_structs(&mut self, scope: &Scope, items: &[&Item], ty: &Type) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for item in items {
            let mut number = |at, text: &str| {
                self.fixed(scope, &Expression::Text(at, text.into()))
                    .map(Into::into)
            };
            let value = convert(item, &mut number)?;
            let laid_out = LaidOut::new(self.file.graph.data(), ty, &value, false);
            bytes.extend(
                &laid_out
                    .map_err(|error| scope.locate(item.at, error))?
                    .bytes[..ty.size() as usize],
            );
        }
        Ok(bytes)
    }

    /// An archive gives the array that follows its name, or else the one that is called like the resource.
    fn data_file(&mut self, path: &Path, resource: &str, target: &Target) -> Result<Data> {
        let archive = archive::split(path);
        let member = archive
            .as_ref()
            .map(|(_, member)| member.unwrap_or(resource).to_owned());
        let key = (path.to_owned(), member, target.clone());
        if let Some(data) = self.arrays.arrays.get(&key) {
            return Ok(data.clone());
        }
        let file = match archive {
            None => self.reader.data(path)?,
            Some((file, member)) => {
                let known = self.arrays.archive.take().filter(|it| it.0 == file);
                let bytes = known.map_or_else(|| self.reader.data(&file), |it| Ok(it.1))?;
                let (file, bytes) = self.arrays.archive.insert((file, bytes));
                (self.reader.decoders.extract)(file, bytes, member, resource)?
            }
        };
        let array = (self.reader.decoders.array)(path, &file, target);
        drop(file);
        let data = Data::new(array?, target).map_err(|error| error.context(path.display()))?;
        self.arrays.arrays.insert(key, data.clone());
        Ok(data)
    }
}

pub(super) fn needs_type(name: &str) -> crate::Error {
    error!(
        File,
        "buffer `{name}` needs a `type`: u32, i32, f32, f16, u8, or a shader's struct as `kernel::Struct`"
    )
}

/// The elements that `data` spells out. Rows of one length give them a shape; otherwise they are flat.
fn flatten<'i>(scope: &Scope, data: &'i Item) -> Result<(Vec<&'i Item>, Vec<usize>)> {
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
    let shape = if is_regular { shape } else { vec![level.len()] };
    Ok((level, shape))
}
