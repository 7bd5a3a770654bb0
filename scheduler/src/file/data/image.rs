//! PNG and JPEG files, upright, in the type and channels asked for.

use std::io::Cursor;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader, Limits};
use kernelgraph_ir::Channel;

use super::{Array, Layout, check_size, invalid, is_float, texels::is_packed};
use crate::file::limits::{DATA_BYTES, IMAGE_PIXELS};
use crate::{Element, Result};

/// Decodes a file to the picture that `layout_for` gives for its width and height.
pub(super) fn decode(
    file: &[u8],
    format: ImageFormat,
    layout_for: impl Fn(u32, u32) -> Layout,
) -> Result<Array> {
    let mut decoder = open(file, format)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > IMAGE_PIXELS {
        return Err(invalid(format!(
            "the image has {width} x {height} pixels, and the limit is {IMAGE_PIXELS} in all"
        )));
    }
    check_size(&layout_for(width, height))?;
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    image.apply_orientation(orientation);
    let layout = layout_for(image.width(), image.height());
    to_array(image, layout)
}

fn to_array(image: DynamicImage, layout: Layout) -> Result<Array> {
    let picture = layout.image.expect("the layout is a picture's");
    let channels = picture.channels as usize;
    let is_deep = image.color().bytes_per_pixel() > image.color().channel_count();
    // Samples are scaled to a range that stands for 0 to 1. Other integers take them as they are.
    let is_scaled = is_float(layout.element)
        || picture.is_deep
        || picture.format.is_some_and(|format| match format.channel() {
            Channel::Unorm => layout.element != Element::U8,
            other => other == Channel::Snorm || is_packed(format),
        });
    if is_scaled || is_deep && layout.element.size() == 2 {
        let samples = match channels {
            1 => image.into_luma16().into_raw(),
            2 => image.into_luma_alpha16().into_raw(),
            3 => image.into_rgb16().into_raw(),
            _ => image.into_rgba16().into_raw(),
        };
        let whites = (0..channels).map(|channel| layout.white(channel));
        let (whites, is_whole) = (Vec::from_iter(whites), !is_float(layout.element));
        let pairs = samples.into_iter().zip(whites.iter().cycle());
        let values = pairs.map(|(sample, white)| f64::from(sample) * white / 65535.0);
        let values = values.map(|value| if is_whole { value.round() } else { value });
        return Array::from_values(layout, values);
    }
    let mut samples = match channels {
        1 => image.into_luma8().into_raw(),
        2 => image.into_luma_alpha8().into_raw(),
        3 => image.into_rgb8().into_raw(),
        _ => image.into_rgba8().into_raw(),
    };
    swap_red_into_place(&mut samples, picture);
    match layout.element {
        Element::U8 => Array::new(layout, samples),
        _ => Array::from_values(layout, samples.into_iter().map(f64::from)),
    }
}

/// Goes between a file's order of channels and a picture's, either way.
fn swap_red_into_place(samples: &mut [u8], picture: super::Image) {
    let red = picture.place_of(0);
    if red != 0 {
        let pixels = samples.chunks_exact_mut(picture.channels as usize);
        pixels.for_each(|pixel| pixel.swap(0, red));
    }
}

fn open(file: &[u8], format: ImageFormat) -> Result<impl ImageDecoder> {
    if format == ImageFormat::Jpeg && !jpeg_is_whole(file) {
        return Err(invalid("the JPEG file is cut short"));
    }
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(DATA_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(file), format);
    reader.limits(limits);
    reader.into_decoder().map_err(damaged)
}

/// The decoder fills in the missing part of a JPEG without a word, so look for the end marker after the first scan.
fn jpeg_is_whole(file: &[u8]) -> bool {
    let mut rest = &file[2..];
    while let [0xff, marker, high, low, ..] = *rest
        && marker != 0xda
    {
        let len = if marker == 0xff {
            1
        } else {
            2 + usize::from(u16::from_be_bytes([high, low]))
        };
        rest = rest.get(len..).unwrap_or_default();
    }
    rest.windows(2).rev().any(|pair| pair == [0xff, 0xd9])
}

fn damaged(error: image::ImageError) -> crate::Error {
    invalid(format!(
        "the image cannot be decoded: {}",
        error.to_string().trim_end()
    ))
}

fn to_pixels(array: &Array) -> Option<DynamicImage> {
    let layout = &array.layout;
    let picture = layout.image.filter(|_| !array.bytes.is_empty())?;
    let (width, height, channels) = (picture.width, picture.height, picture.channels);
    let whites = Vec::from_iter((0..channels as usize).map(|channel| layout.white(channel)));
    let scaled_to = |greatest: f64| {
        let pairs = array.values().zip(whites.iter().cycle());
        pairs.map(move |(value, white)| (value * greatest / white).round())
    };
    if picture.is_deep || matches!(layout.element, Element::U16 | Element::I16) {
        let samples = scaled_to(65535.0).map(|sample| sample as u16).collect();
        return match channels {
            1 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma16),
            2 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLumaA16),
            3 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb16),
            _ => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgba16),
        };
    }
    let mut samples = match layout.element {
        Element::U8 => array.bytes.clone(),
        _ => scaled_to(255.0).map(|sample| sample as u8).collect(),
    };
    swap_red_into_place(&mut samples, picture);
    match channels {
        1 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma8),
        2 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLumaA8),
        3 => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb8),
        _ => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgba8),
    }
}

pub(super) fn encode_png(array: &Array) -> Option<Vec<u8>> {
    let mut file = Vec::new();
    let encoder =
        PngEncoder::new_with_quality(&mut file, CompressionType::Fast, FilterType::Adaptive);
    to_pixels(array)?.write_with_encoder(encoder).ok()?;
    Some(file)
}
