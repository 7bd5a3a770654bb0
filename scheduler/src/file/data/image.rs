//! PNG and JPEG files, upright, in the type and channels asked for.

use std::io::Cursor;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::{Array, Layout, check_size, invalid, is_float};
use crate::file::limits::{DATA_BYTES, IMAGE_PIXELS};
use crate::{Element, Result};

pub(super) fn decode(file: &[u8], element: Element, channels: u32) -> Result<Array> {
    if !(1..=4).contains(&channels) {
        return Err(invalid(format!(
            "a picture has 1 to 4 channels, not {channels}"
        )));
    }
    let mut decoder = open(file)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > IMAGE_PIXELS {
        return Err(invalid(format!(
            "the image has {width} x {height} pixels, and the limit is {IMAGE_PIXELS} in all"
        )));
    }
    check_size(&Layout::of_image(element, width, height, channels))?;
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    image.apply_orientation(orientation);

    let layout = Layout::of_image(element, image.width(), image.height(), channels);
    if is_float(element) {
        let samples = match channels {
            1 => image.into_luma16().into_raw(),
            2 => image.into_luma_alpha16().into_raw(),
            3 => image.into_rgb16().into_raw(),
            _ => image.into_rgba16().into_raw(),
        };
        return Array::from_values(
            layout,
            samples
                .into_iter()
                .map(|sample| f64::from(sample) / 65535.0),
        );
    }
    let samples = match channels {
        1 => image.into_luma8().into_raw(),
        2 => image.into_luma_alpha8().into_raw(),
        3 => image.into_rgb8().into_raw(),
        _ => image.into_rgba8().into_raw(),
    };
    match element {
        Element::U8 => Array::new(layout, samples),
        _ => Array::from_values(layout, samples.into_iter().map(f64::from)),
    }
}

fn open(file: &[u8]) -> Result<impl ImageDecoder> {
    let format = match image::guess_format(file) {
        Ok(ImageFormat::Jpeg) if !jpeg_is_whole(file) => {
            return Err(invalid("the JPEG file is cut short"));
        }
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => format,
        Ok(other) => {
            return Err(invalid(format!(
                "{other:?} images cannot be read; convert it to PNG or JPEG"
            )));
        }
        Err(_) if file.is_empty() => return Err(invalid("the file is empty")),
        Err(_) => {
            return Err(invalid(
                "this is not a .npy, PNG or JPEG file; raw data must be named *.bin",
            ));
        }
    };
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
    let super::Image {
        width,
        height,
        channels,
    } = array.layout.image.filter(|_| !array.bytes.is_empty())?;
    let scale = if is_float(array.layout.element) {
        255.0
    } else {
        1.0
    };
    let samples = match array.layout.element {
        Element::U8 => array.bytes.clone(),
        _ => array
            .values()
            .map(|value| (value * scale).round() as u8)
            .collect(),
    };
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
