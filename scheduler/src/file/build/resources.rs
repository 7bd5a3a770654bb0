//! Buffers and textures: their data, and sizes that are written or come with the data.

use std::{path::PathBuf, sync::Arc};

use super::{Builder, Scope, view::View};
use crate::file::data::channel_type;
use crate::file::document::{Buffer, Contents, Expression, Size, Texture};
use crate::file::limits::RESOURCE_BYTES;
use crate::file::syntax::{Content, Item};
use crate::file::{Array, Layout, NamedResource};
use crate::graph::{ResourceDef, Shape};
use crate::{Element, Lifetime, Location, Resource, Result, TextureShape, ensure, error};

/// The first contents of a resource.
#[derive(Clone)]
pub(super) struct Data {
    layout: Layout,
    bytes: Arc<[u8]>,
}

impl From<Array> for Data {
    fn from(array: Array) -> Self {
        Self {
            layout: array.layout().clone(),
            bytes: array.into_bytes().into(),
        }
    }
}

/// Data files by their path, type and channels, so that the instances of a subgraph share them.
pub(super) type Decoded = foldhash::HashMap<(PathBuf, Option<Element>, u32), Data>;

impl Builder<'_, '_> {
    pub(super) fn buffer(&mut self, scope: &Scope, name: &str, buffer: &Buffer) -> Result<View> {
        let channels = buffer
            .channels
            .as_ref()
            .map(|channels| scope.whole::<u32>(channels))
            .transpose()?;
        let in_pixel = channels.unwrap_or(4);
        ensure!(
            (1..=4).contains(&in_pixel),
            Value,
            "buffer `{name}` has {in_pixel} channels, and a picture has 1 to 4"
        );
        let data = self.contents(
            scope,
            name,
            buffer.contents.as_ref(),
            buffer.element,
            in_pixel,
        )?;
        let given = data.as_ref().map(|data| &data.layout);
        let element = buffer
            .element
            .or(given.map(|given| given.element))
            .ok_or_else(|| needs_type(name))?;
        let written = buffer
            .size
            .as_ref()
            .map(|size| layout_of(scope, size, element, in_pixel))
            .transpose()?;
        if let (Some(written), Some(given)) = (&written, given) {
            let is_same_picture =
                written.image.is_none() || given.image.is_none() || written.image == given.image;
            ensure!(
                written.len() == given.len() && is_same_picture,
                Value,
                "buffer `{name}` is declared as {:?}, and its data is {:?}; without a size it follows the data",
                written.shape,
                given.shape
            );
        }
        let layout = match (written, given) {
            (Some(written), None) => written,
            (Some(written), Some(_)) if !matches!(buffer.size, Some(Size::Len(_))) => written,
            (_, Some(given)) => match channels
                .and_then(|channels| extent_of(given, channels, 2))
                .as_deref()
            {
                Some(&[width, height]) => Layout::of_image(element, width, height, in_pixel),
                _ => given.clone(),
            },
            (None, None) => {
                return Err(error!(
                    File,
                    "buffer `{name}` needs `len`, `data`, `file` or an input"
                ));
            }
        };
        let is_picture = layout.image.is_some();
        ensure!(
            is_picture || channels.is_none(),
            File,
            "buffer `{name}` has `channels`, but no width and height"
        );
        let shape = Shape::Buffer {
            size: layout.byte_len(),
            element_size: element.size() as u32,
            number: Some(element),
        };
        Ok(View::of_buffer(
            self.insert(name, shape, layout.clone(), buffer.lifetime, data)?,
            layout,
        ))
    }

    pub(super) fn texture(&mut self, scope: &Scope, name: &str, texture: &Texture) -> Result<View> {
        let format = texture.format;
        let (element, channels) = Layout::of_texel(format);
        let data = self.contents(
            scope,
            name,
            texture.contents.as_ref(),
            Some(element),
            channels.min(4),
        )?;
        let given = data.as_ref().map(|data| &data.layout);
        let layers = texture
            .layers
            .as_ref()
            .map(|layers| scope.whole(layers))
            .transpose()?;
        let size = match &texture.size {
            Some(size) => Some(
                size.iter()
                    .map(|side| scope.whole(side))
                    .collect::<Result<Vec<u32>>>()?,
            ),
            None => given.and_then(|given| {
                extent_of(given, channels, 2).or_else(|| extent_of(given, channels, 3))
            }),
        };
        let shape = match (size.as_deref(), layers) {
            (Some(&[width, height]), None) => TextureShape::d2(width, height, format),
            (Some(&[width, height, depth]), None) => TextureShape::d3(width, height, depth, format),
            (Some(&[width, height, ref rest @ ..]), Some(layers))
                if rest.is_empty() || texture.size.is_none() =>
            {
                TextureShape::d2_array(width, height, layers, format)
            }
            (Some(_), _) => {
                return Err(error!(
                    File,
                    "texture `{name}` cannot have both a depth and layers"
                ));
            }
            (None, _) => {
                return Err(error!(
                    File,
                    "texture `{name}` needs `size`, an image, or data of shape [height, width, {channels}]"
                ));
            }
        };
        let longest = shape.size[..if layers.is_some() { 2 } else { 3 }]
            .iter()
            .fold(1, |longest, &side| side.max(longest));
        let shape = shape.mips(
            texture
                .mips
                .as_ref()
                .map_or(Ok(longest.ilog2() + 1), |mips| scope.whole(mips))?,
        );
        let layout = Layout::of_texture(&shape, 0);
        if let Some(given) = given {
            let takes_images = channel_type(format).is_some();
            ensure!(
                given.image.is_none() || takes_images,
                File,
                "texture `{name}`: an image cannot be read as {format}"
            );
            let fits = given.len() == layout.len()
                && given
                    .image
                    .is_none_or(|image| [image.width, image.height, 1] == shape.size);
            ensure!(
                fits,
                Value,
                "texture `{name}` needs data of shape {:?}, and has {:?}",
                layout.shape,
                given.shape
            );
        }
        let resource = self.insert(name, Shape::Texture(shape), layout, texture.lifetime, data)?;
        // Asking for a slice checks the size and the mip levels.
        self.file.graph.data().slice(resource.into())?;
        Ok(View::of_texture(resource, shape))
    }

    fn contents(
        &mut self,
        scope: &Scope,
        name: &str,
        contents: Option<&Contents>,
        element: Option<Element>,
        channels: u32,
    ) -> Result<Option<Data>> {
        let data = match (self.replacements.inputs.get(name), contents) {
            (Some(path), _) => {
                self.data_file(path.clone(), element, channels)
                    .map_err(|error| {
                        // The fault is in the input and not in the graph file, so the input is its place.
                        let place = Location::new(path.display().to_string(), 1, 1);
                        error
                            .context(format_args!("the input for `{name}`"))
                            .at(place)
                    })?
            }
            (None, Some(Contents::File(path))) => self
                .data_file(scope.source.resolve(path), element, channels)
                .map_err(|error| scope.locate(path.at, error))?,
            (None, Some(Contents::Data(item))) => {
                written_array(scope, item, element.ok_or_else(|| needs_type(name))?)?.into()
            }
            (None, None) => return Ok(None),
        };
        self.budget.spend_bytes(data.layout.byte_len())?;
        Ok(Some(data))
    }

    fn data_file(
        &mut self,
        path: PathBuf,
        element: Option<Element>,
        channels: u32,
    ) -> Result<Data> {
        let key = (path, element, channels);
        if let Some(data) = self.arrays.get(&key) {
            return Ok(data.clone());
        }
        let data = Data::from(self.reader.array(&key.0, element, channels)?);
        self.arrays.insert(key, data.clone());
        Ok(data)
    }

    fn insert(
        &mut self,
        name: &str,
        shape: Shape,
        layout: Layout,
        lifetime: Lifetime,
        data: Option<Data>,
    ) -> Result<Resource> {
        let (bytes, limit) = (layout.byte_len(), RESOURCE_BYTES >> 30);
        ensure!(
            bytes <= RESOURCE_BYTES,
            Unsupported,
            "`{name}` takes {bytes} bytes, and the limit is {limit} GiB"
        );
        ensure!(
            !self.file.resources.contains_key(name),
            Name,
            "two resources are called `{name}`"
        );
        let empty = ResourceDef::new(
            name,
            shape,
            if data.is_some() {
                Lifetime::Persistent
            } else {
                lifetime
            },
        );
        let handle = self.file.graph.insert_resource(ResourceDef {
            data: data.map(|data| data.bytes),
            ..empty
        });
        let is_texture = matches!(shape, Shape::Texture(_));
        self.file.resources.insert(
            name.to_owned(),
            NamedResource {
                handle,
                layout,
                is_texture,
            },
        );
        Ok(handle)
    }
}

fn needs_type(name: &str) -> crate::Error {
    error!(
        File,
        "buffer `{name}` needs a `type`: u32, i32, f32, f16 or u8"
    )
}

pub(super) fn layout_of(
    scope: &Scope,
    size: &Size,
    element: Element,
    channels: u32,
) -> Result<Layout> {
    let shape = |axes: &[Expression]| {
        axes.iter()
            .map(|len| scope.whole(len))
            .collect::<Result<Vec<usize>>>()
    };
    Ok(match size {
        Size::Len(len) => Layout::new(element, [scope.whole(len)?]),
        Size::Shape(axes) => Layout::new(element, shape(axes)?),
        Size::Picture { width, height } => {
            Layout::of_image(element, scope.whole(width)?, scope.whole(height)?, channels)
        }
    })
}

/// The width, height and perhaps depth of an array of pixels with that many `axes`. One channel needs no axis.
fn extent_of(layout: &Layout, channels: u32, axes: usize) -> Option<Vec<u32>> {
    let (sides, rest) = layout.shape.split_at_checked(axes)?;
    let fits = rest == [channels as usize] || rest.is_empty() && channels == 1;
    sides
        .iter()
        .rev()
        .map(|&side| side.try_into().ok().filter(|_| fits))
        .collect()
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
