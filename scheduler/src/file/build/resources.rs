//! Buffers and textures: their sizes, which are written or come with their data.

use std::sync::Arc;

use super::contents::{Data, Target, needs_type};
use super::{Builder, Scope, view::View};
use crate::file::data::texels::from_listed_bytes;
use crate::file::document::{Buffer, Expression, Size, Texture};
use crate::file::limits::RESOURCE_BYTES;
use crate::file::{Layout, NamedResource};
use crate::graph::{DataSource, Declared, ResourceDef, Shape};
use crate::{Element, Lifetime, Resource, Result, TextureShape, ensure, error};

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
        let target = Target::Buffer {
            element: buffer.element,
            channels: in_pixel,
        };
        let (data, source) = self.contents(scope, name, buffer.contents.as_ref(), target)?;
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
            self.insert(name, shape, layout.clone(), buffer.lifetime, data, source)?,
            layout,
        ))
    }

    pub(super) fn texture(&mut self, scope: &Scope, name: &str, texture: &Texture) -> Result<View> {
        let (format, channels) = (texture.format, texture.format.channels());
        let target = Target::Texture(format);
        let (mut data, source) = self.contents(scope, name, texture.contents.as_ref(), target)?;
        let layers = texture
            .layers
            .as_ref()
            .map(|layers| scope.whole(layers))
            .transpose()?;
        let sides = |size: &Vec<Expression>| size.iter().map(|side| scope.whole(side)).collect();
        let size: Option<Vec<u32>> = texture.size.as_ref().map(sides).transpose()?;
        let texels = size.as_ref().map(|size| {
            let sides = size.iter().chain(&layers).map(|&side| u64::from(side));
            sides.fold(1, u64::saturating_mul)
        });
        if let Some(given) = &data
            && let Some(array) = from_listed_bytes(format, texels, &given.layout, &given.bytes)
        {
            data = Some(Data::new(array, target)?);
        }
        let given = data.as_ref().map(|data| &data.layout);
        let size = size
            .or_else(|| extent_of(given?, channels, 2).or_else(|| extent_of(given?, channels, 3)));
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
        let resource = self.insert(
            name,
            Shape::Texture(shape),
            layout,
            texture.lifetime,
            data,
            source,
        )?;
        // Asking for a slice checks the size and the mip levels.
        self.file.graph.data().slice(resource.into())?;
        Ok(View::of_texture(resource, shape))
    }

    fn insert(
        &mut self,
        name: &str,
        shape: Shape,
        layout: Layout,
        lifetime: Lifetime,
        data: Option<Data>,
        source: DataSource,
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
        let format = empty.texture().map(|shape| shape.format);
        let handle = self.file.graph.insert_resource(ResourceDef {
            data: data.map(|data| data.bytes),
            declared: Some(Arc::new(Declared {
                axes: layout.shape.iter().map(|&len| len as u64).collect(),
                source,
            })),
            ..empty
        });
        self.file.resources.insert(
            name.to_owned(),
            NamedResource {
                handle,
                layout,
                format,
            },
        );
        Ok(handle)
    }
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
