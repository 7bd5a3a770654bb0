//! The type and shape of an array's elements.

use std::{fmt, sync::Arc};

use kernelgraph_ir::{Channel, ViewDimension};

use super::{
    Struct,
    texels::{element_for, is_packed},
};
use crate::{Element, Format, TextureShape};

impl Element {
    /// The types that a buffer can have.
    pub(in crate::file) const IN_BUFFERS: &[(&str, Self)] = Self::NAMES.split_at(5).0;
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How the bytes of a resource are read and printed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The type of each element. For structs it is that of their first number.
    pub element: Element,
    /// The length of each axis, with the last varying fastest.
    pub shape: Vec<usize>,
    /// Set if the elements are the channels of a picture, row by row.
    pub image: Option<Image>,
    /// Set if each element is a struct.
    pub structure: Option<Arc<Struct>>,
}

/// The size of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Pixels in a row.
    pub width: u32,
    /// Rows.
    pub height: u32,
    /// Elements in a pixel: grey, grey and alpha, RGB, or RGBA.
    pub channels: u32,
    /// The texture format, if the picture is a texture's.
    pub format: Option<Format>,
    /// Whether its 32-bit integers go up to 65,535, and not to 255.
    pub is_deep: bool,
}

impl Image {
    /// Which element of a pixel holds `channel`. Only `bgra8unorm` has them out of order.
    #[doc(hidden)]
    pub fn place_of(&self, channel: usize) -> usize {
        match (self.format, channel) {
            (Some(Format::Bgra8Unorm), 0 | 2) => 2 - channel,
            _ => channel,
        }
    }
}

impl Layout {
    /// An array that is not a picture.
    pub fn new(element: Element, shape: impl Into<Vec<usize>>) -> Self {
        Self {
            element,
            shape: shape.into(),
            image: None,
            structure: None,
        }
    }

    pub(crate) fn of_structs(structure: Arc<Struct>, shape: impl Into<Vec<usize>>) -> Self {
        let first = structure.numbers()[0].0;
        Self {
            structure: Some(structure),
            ..Self::new(first, shape)
        }
    }

    pub(crate) fn deep(mut self, is_deep: bool) -> Self {
        self.image
            .iter_mut()
            .for_each(|image| image.is_deep = is_deep);
        self
    }

    pub(in crate::file) fn reshape(&mut self, axes: &[u64]) {
        self.shape = axes.iter().map(|&axis| axis as usize).collect();
        if let Some(image) = &mut self.image {
            (image.height, image.width) = (axes[0] as u32, axes[1] as u32);
        }
    }

    /// The name of each element's type: `f32`, or `Particle`.
    pub fn type_name(&self) -> &str {
        self.structure
            .as_ref()
            .map_or(self.element.name(), |it| it.name())
    }

    /// The type of one number of an array, and its first byte there.
    #[inline]
    pub(super) fn place_of(&self, index: usize) -> (Element, usize) {
        let Some(structure) = &self.structure else {
            return (self.element, index * self.element.size());
        };
        let numbers = structure.numbers();
        let (element, offset) = numbers[index % numbers.len()];
        (element, index / numbers.len() * structure.size() + offset)
    }

    /// The bytes in one element.
    pub(crate) fn item_size(&self) -> usize {
        self.structure
            .as_ref()
            .map_or(self.element.size(), |it| it.size())
    }

    /// A picture, of shape `[height, width, channels]`, or `[height, width]` if it has one channel.
    pub fn of_image(element: Element, width: u32, height: u32, channels: u32) -> Self {
        let axes = if channels == 1 { 2 } else { 3 };
        let shape = [height, width, channels][..axes]
            .iter()
            .map(|&len| len as usize)
            .collect();
        Self {
            element,
            shape,
            image: Some(Image {
                width,
                height,
                channels,
                format: None,
                is_deep: false,
            }),
            structure: None,
        }
    }

    /// A picture whose elements are the channels of texels.
    pub(crate) fn of_texels(format: Format, width: u32, height: u32) -> Self {
        let mut layout = Self::of_image(element_for(format), width, height, format.channels());
        if let Some(image) = &mut layout.image {
            image.format = Some(format);
        }
        layout
    }

    /// One mip level of a texture. A single 2D image is a picture.
    pub(crate) fn of_texture(shape: &TextureShape, level: u32) -> Self {
        let [width, height, depth] = shape.mip_size(level);
        let mut layout = Self::of_texels(shape.format, width, height);
        if shape.dimension != ViewDimension::D2 {
            layout.shape.insert(0, depth as usize);
            layout.image = None;
        }
        layout
    }

    /// The value at which a picture's `channel` is white, or opaque. Zero is black.
    #[doc(hidden)]
    pub fn white(&self, channel: usize) -> f64 {
        let format = self.image.and_then(|image| image.format);
        let bits = match format.map(|format| (format, format.channel())) {
            _ if super::is_float(self.element) => 1,
            Some((format, Channel::Snorm)) => format.widths()[0] - 1,
            Some((format, _)) if is_packed(format) => format.widths()[channel.min(3)],
            _ if self.element.size() == 2 || self.image.is_some_and(|image| image.is_deep) => 16,
            _ => 8,
        };
        f64::from((1_u32 << bits) - 1)
    }

    /// The number of elements.
    pub(in crate::file) fn len(&self) -> u64 {
        self.shape
            .iter()
            .fold(1, |len: u64, &axis| len.saturating_mul(axis as u64))
    }

    pub(in crate::file) fn byte_len(&self) -> u64 {
        self.len().saturating_mul(self.item_size() as u64)
    }
}
