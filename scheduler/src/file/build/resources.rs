//! Buffers and textures: their sizes, which are written or come with their data.

use std::sync::Arc;

use super::contents::{Data, needs_type};
use super::{Builder, Scope, view::View};
use crate::file::data::texels::from_listed_bytes;
use crate::file::decoders::Target;
use crate::file::document::{Buffer, Expression, Size, Texture};
use crate::file::limits::RESOURCE_BYTES;
use crate::file::{Layout, NamedResource, Struct};
use crate::graph::{
    DataSource, Declared, Derivation, ResourceDef, Shape, formula::Formula, most_mips,
};
use crate::{Lifetime, Result, TextureShape, ensure, error};

/// A resource that is about to be made.
struct Draft {
    shape: Shape,
    layout: Layout,
    lifetime: Lifetime,
    contents: (Option<Data>, DataSource),
    /// A formula for each axis, if its size was written.
    size: Vec<Formula>,
    has_all_mips: bool,
}

impl Builder<'_, '_> {
    pub(super) fn buffer(&mut self, scope: &Scope, name: &str, buffer: &Buffer) -> Result<View> {
        let channels = buffer
            .channels
            .as_ref()
            .map(|channels| self.whole::<u32>(scope, channels))
            .transpose()?;
        let in_pixel = channels.unwrap_or(4);
        ensure!(
            (1..=4).contains(&in_pixel),
            Value,
            "buffer `{name}` has {in_pixel} channels, and a picture has 1 to 4"
        );
        let target = match &buffer.structure {
            Some(names) => {
                let ty = self.struct_type(scope, names)?;
                Target::Structs(
                    Struct::new(&ty).map_err(|it| scope.locate(names[1].at, it))?,
                    ty,
                )
            }
            None => Target::Buffer {
                element: buffer.element,
                channels: in_pixel,
                is_deep: buffer.is_deep,
            },
        };
        let (data, source) = self.contents(scope, name, buffer.contents.as_ref(), &target)?;
        let given = data.as_ref().map(|data| &data.layout);
        let items = match target {
            Target::Structs(structure, _) => Layout::of_structs(structure, []),
            _ => Layout::new(
                (buffer.element.or(given.map(|it| it.element))).ok_or_else(|| needs_type(name))?,
                [],
            ),
        };
        let axes = buffer
            .size
            .as_ref()
            .map(|size| axes_of(size, in_pixel))
            .unwrap_or_default();
        let sizes = axes.iter().map(|axis| self.size::<usize>(scope, axis));
        let (mut size, shape): (Vec<_>, Vec<usize>) = sizes.collect::<Result<_>>()?;
        let written = match (&buffer.size, &items.structure) {
            (Some(Size::Picture { width, height }), None) => {
                let [width, height] = [width, height].map(|side| self.size(scope, side));
                Some(Layout::of_image(
                    items.element,
                    width?.1,
                    height?.1,
                    in_pixel,
                ))
            }
            (Some(Size::Picture { .. }), Some(_)) => {
                return Err(error!(
                    File,
                    "buffer `{name}` holds structs, so give it `shape = [height, width]`"
                ));
            }
            (size, _) => size.as_ref().map(|_| Layout { shape, ..items }),
        };
        let layout = agreed_layout(name, buffer, written, given, channels)?;
        ensure!(
            layout.image.is_some() || (channels.is_none() && !buffer.is_deep),
            File,
            "buffer `{name}` has `{}`, but no width and height",
            if buffer.is_deep { "bits" } else { "channels" }
        );
        // A length cannot say how the axes of its data would change.
        if size.len() != layout.shape.len() {
            for (axis, formula) in axes.iter().zip(size.drain(..)) {
                self.pin(scope, axis, formula)?;
            }
        }
        let shape = Shape::Buffer {
            size: layout.byte_len(),
            element_size: layout.item_size() as u32,
            number: layout.structure.is_none().then_some(layout.element),
        };
        let (layout, lifetime) = (layout.deep(buffer.is_deep), buffer.lifetime);
        self.insert(
            name,
            Draft {
                shape,
                layout,
                lifetime,
                contents: (data, source),
                size,
                has_all_mips: false,
            },
        )
    }

    pub(super) fn texture(&mut self, scope: &Scope, name: &str, texture: &Texture) -> Result<View> {
        let (format, channels) = (texture.format, texture.format.channels());
        let target = Target::Texture(format);
        let (mut data, source) = self.contents(scope, name, texture.contents.as_ref(), &target)?;
        let sides = texture
            .size
            .iter()
            .flatten()
            .map(|side| self.size::<u32>(scope, side));
        let (mut formulas, size): (Vec<_>, Vec<u32>) = sides.collect::<Result<_>>()?;
        let size = texture.size.as_ref().map(|_| size);
        let layers = match (&texture.layers, &size) {
            (None, _) => None,
            (Some(layers), None) => Some(self.whole(scope, layers)?),
            (Some(layers), Some(_)) => self.size(scope, layers).map(|(formula, now)| {
                formulas.push(formula);
                Some(now)
            })?,
        };
        let texels = size.as_ref().map(|size| {
            let sides = size.iter().chain(&layers).map(|&side| u64::from(side));
            sides.fold(1, u64::saturating_mul)
        });
        if let Some(given) = &data
            && let Some(array) = from_listed_bytes(format, texels, &given.layout, &given.bytes)
        {
            data = Some(Data::new(array, &target)?);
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
        let mips = texture.mips.as_ref().map(|mips| self.whole(scope, mips));
        let shape = shape.mips(mips.unwrap_or(Ok(most_mips(&shape)))?);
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
        let draft = Draft {
            shape: Shape::Texture(shape),
            layout,
            lifetime: texture.lifetime,
            contents: (data, source),
            size: formulas,
            has_all_mips: texture.mips.is_none(),
        };
        let view = self.insert(name, draft)?;
        // Asking for a slice checks the size and the mip levels.
        self.file.graph.data().slice(view.resource.into())?;
        Ok(view)
    }

    fn insert(&mut self, name: &str, draft: Draft) -> Result<View> {
        let Draft {
            shape,
            layout,
            lifetime,
            contents: (data, source),
            size,
            has_all_mips,
        } = draft;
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
                has_all_mips,
                fields: layout.structure.as_ref().map(|it| it.describe()),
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
        if size.iter().any(|axis| axis.as_number().is_none()) {
            self.file
                .graph
                .edit()
                .add_derivation(Derivation::Size(handle.key, size));
        }
        Ok(View::new(self.file.graph.data(), handle))
    }
}

/// A buffer's layout, from the size that was written and from its data.
fn agreed_layout(
    name: &str,
    buffer: &Buffer,
    written: Option<Layout>,
    given: Option<&Layout>,
    channels: Option<u32>,
) -> Result<Layout> {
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
    Ok(match (written, given) {
        (Some(written), None) => written,
        (Some(written), Some(_)) if !matches!(buffer.size, Some(Size::Len(_))) => written,
        (_, Some(given)) => match channels
            .filter(|_| given.structure.is_none())
            .and_then(|channels| extent_of(given, channels, 2))
            .as_deref()
        {
            Some(&[width, height]) => {
                Layout::of_image(given.element, width, height, channels.unwrap_or(4))
            }
            _ => given.clone(),
        },
        (None, None) => {
            return Err(error!(
                File,
                "buffer `{name}` needs `len`, `data`, `file` or an input"
            ));
        }
    })
}

/// The axes of a buffer's shape, as they were written.
pub(super) fn axes_of(size: &Size, channels: u32) -> Vec<Expression> {
    match size {
        Size::Len(len) => vec![len.clone()],
        Size::Shape(axes) => axes.clone(),
        Size::Picture { width, height } => {
            let channels = (channels > 1).then(|| Expression::Number(width.at(), channels.into()));
            [height.clone(), width.clone()]
                .into_iter()
                .chain(channels)
                .collect()
        }
    }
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
