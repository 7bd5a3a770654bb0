//! Texels as arrays of their channels' values.
//!
//! A channel's value is the number that is stored: `rgba8unorm` goes from 0 to 255, and `r16snorm` from -32767 to 32767.
//! Most formats are such an array already. The three that share a word among their channels get 16 bits for each.

use kernelgraph_ir::Channel;

use super::{Array, Layout, invalid};
use crate::{Element, Format, Result};

/// The type that holds each of a format's channels exactly.
pub(in crate::file) fn element_for(format: Format) -> Element {
    match (format.channel(), format.widths()[0]) {
        (Channel::Float, 32) => Element::F32,
        (Channel::Float, _) => Element::F16,
        (Channel::Unorm | Channel::Uint, 8) => Element::U8,
        (Channel::Unorm | Channel::Uint, 32) => Element::U32,
        (Channel::Unorm | Channel::Uint, _) => Element::U16,
        (Channel::Snorm | Channel::Sint, 8) => Element::I8,
        (Channel::Snorm | Channel::Sint, 32) => Element::I32,
        (Channel::Snorm | Channel::Sint, _) => Element::I16,
    }
}

/// Whether a format's channels share one 32-bit word.
pub(super) fn is_packed(format: Format) -> bool {
    !format.widths()[0].is_multiple_of(8)
}

/// How far a packed field lies to the left in its element. A small float is an `f16` without its sign and last bits.
fn shift(format: Format, width: u32) -> u32 {
    match format.channel() {
        Channel::Float => 15 - width,
        _ => 0,
    }
}

impl Array {
    /// The values in `texels`, which are as a device holds them.
    pub(crate) fn from_texels(layout: Layout, format: Format, texels: Vec<u8>) -> Result<Self> {
        if !is_packed(format) {
            return Self::new(layout, texels);
        }
        let mut bytes = Vec::with_capacity(texels.len() * 2);
        for &texel in texels.as_chunks().0 {
            let mut word = u32::from_le_bytes(texel);
            for &width in format.widths() {
                let field = word & ((1 << width) - 1);
                bytes.extend(((field << shift(format, width)) as u16).to_le_bytes());
                word >>= width;
            }
        }
        Self::new(layout, bytes)
    }

    /// The texels with these values, as a device holds them.
    pub(in crate::file) fn into_texels(self, format: Format) -> Result<Vec<u8>> {
        if !is_packed(format) {
            return Ok(self.bytes);
        }
        let widths = format.widths();
        let texel = |first: usize| {
            let mut word = 0;
            for (channel, &width) in widths.iter().enumerate().rev() {
                word = word << width | self.field(first + channel, format, width)?;
            }
            Ok(word.to_le_bytes())
        };
        let texels = (0..self.values().len() / widths.len()).map(|at| texel(at * widths.len()));
        Ok(texels.collect::<Result<Vec<_>>>()?.into_flattened())
    }

    /// Element `index` as a packed field. A float is rounded, and must stay finite if it was.
    fn field(&self, index: usize, format: Format, width: u32) -> Result<u32> {
        let (value, shift) = (self.value(index), shift(format, width));
        let bits = u32::from(u16::from_le_bytes(self.bytes.as_chunks().0[index]));
        let greatest = (1 << width) - 1;
        let field = match format.channel() {
            Channel::Float if value.is_nan() => Some(greatest),
            Channel::Float if value < 0.0 => None,
            Channel::Float => {
                let rounded = ((bits & 0x7fff) + (1 << (shift - 1))) >> shift;
                let is_infinite = rounded << shift == u32::from(half::f16::INFINITY.to_bits());
                (is_infinite == value.is_infinite()).then_some(rounded)
            }
            _ => (bits <= greatest).then_some(bits),
        };
        field.ok_or_else(|| {
            invalid(format!(
                "element {index} is {value:?}, which a {width}-bit channel of {format} cannot hold"
            ))
        })
    }
}

/// Reads numbers as a format's values. Version 1 of graph files also gives two signed formats as bytes, from 0 to 255.
pub(in crate::file) fn read_values(
    format: Format,
    read: impl Fn(Element) -> Result<Array>,
) -> Result<Array> {
    read(element_for(format)).or_else(|error| {
        let takes_bytes = matches!(format, Format::Rgba8Snorm | Format::Rgba8Sint);
        let bytes = takes_bytes.then(|| read(Element::U8).ok()).flatten();
        let Array { layout, bytes } = bytes.ok_or(error)?;
        Array::new(Layout::new(Element::I8, layout.shape), bytes)
    })
}

/// Whether version 1 of graph files counts a texel as 8 bytes in `len` and `shape`, and so also takes it as those.
pub(in crate::file) fn is_measured_in_bytes(format: Format) -> bool {
    matches!(format, Format::Rgba16Uint | Format::Rgba16Sint)
}

/// The texels of a format that [is measured in bytes](is_measured_in_bytes), from a list of those.
///
/// This gives them if `values` is such an array: one with twice the elements that `texels` need, or with a last axis
/// of 8 where the size is to follow the data.
pub(in crate::file) fn from_listed_bytes(
    format: Format,
    texels: Option<u64>,
    layout: &Layout,
    values: &[u8],
) -> Option<Array> {
    let is_listed = match texels {
        Some(texels) => Some(layout.len()) == texels.checked_mul(8),
        None => layout.shape.last() == Some(&8),
    };
    if !(is_measured_in_bytes(format) && is_listed && layout.image.is_none()) {
        return None;
    }
    let bytes = values.as_chunks().0.iter();
    let bytes = bytes.map(|&[low, high]| (high == 0).then_some(low));
    let shape = match layout.shape.split_last() {
        Some((8, sides)) => [sides, &[4]].concat(),
        _ => vec![layout.len() as usize / 2],
    };
    Array::new(
        Layout::new(layout.element, shape),
        bytes.collect::<Option<_>>()?,
    )
    .ok()
}
