//! Arrays on the host: what data files decode to, and what outputs are saved from.

mod image;
mod npy;

use std::{fmt, path::Path};

use half::f16;

use super::limits::DATA_BYTES;
use crate::shader::{SampleType, ViewDimension};
use crate::{Element, Error, ErrorKind, Format, Result, TextureShape};

impl Element {
    pub(super) const NAMES: [(&str, Self); 5] = [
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
    pub fn of_texture(shape: &TextureShape, level: u32) -> Self {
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
    pub(super) fn of_texel(format: Format) -> (Element, u32) {
        channel_type(format).map_or((Element::U8, format.texel_size()), |element| {
            (element, format.channels())
        })
    }

    /// The number of elements.
    pub(super) fn len(&self) -> u64 {
        self.shape
            .iter()
            .fold(1, |len: u64, &axis| len.saturating_mul(axis as u64))
    }

    pub(super) fn byte_len(&self) -> u64 {
        self.len().saturating_mul(self.element.size() as u64)
    }
}

/// Elements in little-endian bytes, with their layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    layout: Layout,
    bytes: Vec<u8>,
}

impl Array {
    /// Fails unless there are as many bytes as the layout needs.
    pub fn new(layout: Layout, bytes: Vec<u8>) -> Result<Self> {
        if layout.byte_len() != bytes.len() as u64 {
            let Layout { element, shape, .. } = &layout;
            let (needed, given) = (layout.byte_len(), bytes.len());
            return Err(invalid(format!(
                "{element} elements of shape {shape:?} take {needed} bytes, not {given}"
            )));
        }
        Ok(Self { layout, bytes })
    }

    /// Decodes a `.npy`, PNG or JPEG file by its contents, or a raw file if `path` ends in `.bin`.
    ///
    /// The values are converted to `element` if one is given. A picture gets `channels` channels, 1 to 4, with values
    /// from 0 to 1 as floats and from 0 to 255 as integers.
    pub fn decode(
        path: impl AsRef<Path>,
        bytes: &[u8],
        element: Option<Element>,
        channels: u32,
    ) -> Result<Self> {
        let path = path.as_ref();
        let array = if super::has_extension(path, "bin") {
            decode_raw(bytes, element)
        } else if bytes.starts_with(npy::MAGIC) {
            npy::decode(bytes, element)
        } else {
            image::decode(bytes, element.unwrap_or(Element::U8), channels)
        };
        array.map_err(|error| invalid(format!("{}: {error}", path.display())))
    }

    /// Converts numbers to elements. Floats are rounded; an integer type takes only the values that it holds exactly.
    pub(super) fn from_values(
        layout: Layout,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<Self> {
        check_size(&layout)?;
        let mut bytes = Vec::with_capacity(layout.byte_len() as usize);
        for (index, value) in values.into_iter().enumerate() {
            if !push(&mut bytes, layout.element, value) {
                return Err(invalid(format!(
                    "element {index} is {value:?}, which {} cannot hold",
                    layout.element
                )));
            }
        }
        Self::new(layout, bytes)
    }

    /// The type and shape of the elements.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Gives up the elements' bytes.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The elements, little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// One element, exactly.
    ///
    /// # Panics
    ///
    /// If `index` is past the last element.
    pub fn value(&self, index: usize) -> f64 {
        let size = self.layout.element.size();
        let bytes = &self.bytes[index * size..][..size];
        let word = || u32::from_le(bytemuck::pod_read_unaligned(bytes));
        match self.layout.element {
            Element::U8 => f64::from(bytes[0]),
            Element::F16 => f16::from_le_bytes([bytes[0], bytes[1]]).to_f64(),
            Element::U32 => f64::from(word()),
            Element::I32 => f64::from(word().cast_signed()),
            Element::F32 => f64::from(f32::from_bits(word())),
        }
    }

    /// Every element, exactly.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> + Clone {
        (0..self.bytes.len() / self.layout.element.size()).map(|index| self.value(index))
    }

    /// The bytes of a `.npy` file.
    pub fn to_npy(&self) -> Result<Vec<u8>> {
        npy::encode(self)
    }

    /// The bytes of an 8-bit PNG file, or `None` if this is not a picture with at least one pixel.
    pub fn to_png(&self) -> Option<Vec<u8>> {
        image::encode_png(self)
    }

    /// Saves `name.npy` in `folder`, and `name.png` too if this is a picture. No name leads outside the folder.
    pub fn save(&self, folder: impl AsRef<Path>, name: &str) -> Result<()> {
        let path = |extension| {
            folder
                .as_ref()
                .join(format!("{}.{extension}", super::file_stem(name)))
        };
        super::save(path("npy"), &self.to_npy()?)?;
        self.to_png()
            .map_or(Ok(()), |png| super::save(path("png"), &png))
    }

    /// Four bytes a pixel, or `None` if this is not a picture with at least one pixel.
    pub fn to_rgba8(&self) -> Option<Vec<u8>> {
        Some(image::to_pixels(self)?.into_rgba8().into_raw())
    }
}

/// The type that holds a format's channels as they are, in the order red, green, blue, alpha.
pub(super) fn channel_type(format: Format) -> Option<Element> {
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

fn is_float(element: Element) -> bool {
    matches!(element, Element::F16 | Element::F32)
}

/// Appends `value`, and says whether the type could hold it.
fn push(bytes: &mut Vec<u8>, element: Element, value: f64) -> bool {
    let mut store = |stored: &[u8], holds: bool| {
        bytes.extend_from_slice(stored);
        holds
    };
    match element {
        Element::U8 => store(&[value as u8], f64::from(value as u8) == value),
        Element::U32 => store(
            &(value as u32).to_le_bytes(),
            f64::from(value as u32) == value,
        ),
        Element::I32 => store(
            &(value as i32).to_le_bytes(),
            f64::from(value as i32) == value,
        ),
        Element::F32 => store(
            &(value as f32).to_le_bytes(),
            (value as f32).is_finite() == value.is_finite(),
        ),
        Element::F16 => {
            let rounded = f16::from_f64(value);
            store(
                &rounded.to_le_bytes(),
                rounded.is_finite() == value.is_finite(),
            )
        }
    }
}

fn decode_raw(bytes: &[u8], element: Option<Element>) -> Result<Array> {
    let element = element.ok_or_else(|| {
        invalid("a raw file does not say what it holds; give the buffer a `type`")
    })?;
    if !bytes.len().is_multiple_of(element.size()) {
        return Err(invalid(format!(
            "{} bytes are not a whole number of {element} elements",
            bytes.len()
        )));
    }
    Array::new(
        Layout::new(element, [bytes.len() / element.size()]),
        bytes.to_vec(),
    )
}

fn check_size(layout: &Layout) -> Result<()> {
    match layout.byte_len() {
        bytes if bytes > DATA_BYTES => Err(invalid(format!(
            "the data takes {bytes} bytes, and the limit is {} MiB",
            DATA_BYTES >> 20
        ))),
        _ => Ok(()),
    }
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::File, message.to_string())
}
