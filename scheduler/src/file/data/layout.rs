//! The type and shape of an array's elements.

use std::fmt;

use crate::shader::{SampleType, ViewDimension};
use crate::{Element, Format, TextureShape};

impl Element {
    pub(in crate::file) const NAMES: [(&str, Self); 5] = [
        ("u32", Self::U32),
        ("i32", Self::I32),
        ("f32", Self::F32),
        ("f16", Self::F16),
        ("u8", Self::U8),
    ];

    /// The bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(
            Self::NAMES
                .iter()
                .find(|(_, element)| element == self)
                .map_or("", |&(name, _)| name),
        )
    }
}

/// How the bytes of a resource are read and printed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The type of each element.
    pub element: Element,
    /// The length of each axis, with the last varying fastest.
    pub shape: Vec<usize>,
    /// Set if the elements are the channels of a picture, row by row.
    pub image: Option<Image>,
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
}

impl Layout {
    /// An array that is not a picture.
    pub fn new(element: Element, shape: impl Into<Vec<usize>>) -> Self {
        Self {
            element,
            shape: shape.into(),
            image: None,
        }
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
            }),
        }
    }

    /// One mip level of a texture. A single 2D image in a format whose channels are elements is a picture.
    pub(crate) fn of_texture(shape: &TextureShape, level: u32) -> Self {
        let ([width, height, depth], (element, channels)) =
            (shape.mip_size(level), Self::of_texel(shape.format));
        let mut layout = Self::of_image(element, width, height, channels);
        if shape.dimension != ViewDimension::D2 {
            layout.shape.insert(0, depth as usize);
        }
        if shape.dimension != ViewDimension::D2 || channel_type(shape.format).is_none() {
            layout.image = None;
        }
        layout
    }

    /// The elements in a texel: its channels, or else its bytes.
    pub(in crate::file) fn of_texel(format: Format) -> (Element, u32) {
        channel_type(format).map_or((Element::U8, format.texel_size()), |element| {
            (element, format.channels())
        })
    }

    /// The number of elements.
    pub(in crate::file) fn len(&self) -> u64 {
        self.shape
            .iter()
            .fold(1, |len: u64, &axis| len.saturating_mul(axis as u64))
    }

    pub(in crate::file) fn byte_len(&self) -> u64 {
        self.len().saturating_mul(self.element.size() as u64)
    }
}

/// The type that holds a format's channels as they are, in the order red, green, blue, alpha.
pub(in crate::file) fn channel_type(format: Format) -> Option<Element> {
    match (format.channel_size(), format.sample_type()) {
        _ if matches!(format, Format::Rgba8Snorm | Format::Bgra8Unorm) => None,
        (1, SampleType::Float | SampleType::Unsigned) => Some(Element::U8),
        (2, SampleType::Float) => Some(Element::F16),
        (4, SampleType::Float) => Some(Element::F32),
        (4, SampleType::Unsigned) => Some(Element::U32),
        (4, SampleType::Signed) => Some(Element::I32),
        _ => None,
    }
}
