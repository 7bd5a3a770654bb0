//! NumPy's `.npy` files, in any byte order, axis order and numeric type.

use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};

use super::{Array, Layout, check_size, invalid};
use crate::{Element, Result};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

const NOT_NUMBERS: &str = "only arrays of plain numbers can be read, not objects, text or complex numbers; records need a struct as the `type`";

/// A file's header and its data. Brackets may nest `depth` deep in the header.
pub(super) fn open(file: &[u8], depth: usize) -> Result<(NpyHeader, &[u8])> {
    check_header(file, depth)?;
    let mut data = file;
    let header =
        NpyHeader::from_reader(&mut data).map_err(|_| invalid("the .npy header is damaged"))?;
    let size = header
        .dtype()
        .num_bytes()
        .filter(|_| !header.uses_pickled_array());
    let needed = header
        .len()
        .saturating_mul(size.ok_or_else(|| invalid(NOT_NUMBERS))? as u64);
    if data.len() as u64 != needed {
        let (shape, found) = (header.shape(), data.len());
        return Err(invalid(format!(
            "the shape {shape:?} needs {needed} bytes of data, but the file has {found}"
        )));
    }
    Ok((header, data))
}

/// How one number is stored.
#[derive(Clone, Copy)]
pub(super) struct Number {
    size: usize,
    is_big_endian: bool,
    value: fn(u64) -> f64,
}

impl Number {
    pub fn new(stored: &TypeStr) -> Result<Self> {
        Ok(Self {
            size: stored.size_field() as usize,
            is_big_endian: stored.endianness() == Endianness::Big,
            value: reader(stored)
                .ok_or_else(|| invalid(format!("the type is `{stored}`, but {NOT_NUMBERS}")))?,
        })
    }

    fn little_endian(self, data: &[u8]) -> [u8; 8] {
        let mut bytes = [0; 8];
        bytes[..self.size].copy_from_slice(&data[..self.size]);
        if self.is_big_endian {
            bytes[..self.size].reverse();
        }
        bytes
    }

    /// The number at the start of `data`.
    pub fn read(self, data: &[u8]) -> f64 {
        (self.value)(u64::from_le_bytes(self.little_endian(data)))
    }
}

pub(super) fn decode(file: &[u8], wanted: Option<Element>) -> Result<Array> {
    let (header, data) = open(file, 2)?;
    let DType::Plain(stored) = header.dtype() else {
        return Err(invalid(NOT_NUMBERS));
    };
    let (number, size) = (Number::new(&stored)?, stored.size_field() as usize);
    let own = element_of(&stored);
    let suits_buffers = |own: &Element| Element::IN_BUFFERS.iter().any(|(_, it)| it == own);
    let element = wanted
        .or(own.filter(suits_buffers))
        .ok_or_else(|| needs_conversion(&stored))?;
    let shape: Vec<usize> = header.shape().iter().map(|&len| len as usize).collect();
    let layout = Layout::new(element, shape);
    check_size(&layout)?;
    if own == Some(element) && header.order() == Order::C && stored.endianness() != Endianness::Big
    {
        return Array::new(layout, data.to_vec());
    }
    let items = (0..header.len()).map(|index| &data[stored_position(&header, index) * size..]);
    if own == Some(element) {
        let bytes = items.flat_map(|item| number.little_endian(item).into_iter().take(size));
        Array::new(layout, bytes.collect())
    } else {
        Array::from_values(layout, items.map(|item| number.read(item)))
    }
}

/// `npyz` trusts the header's length, multiplies its numbers unchecked, and takes exponential time over nested brackets.
fn check_header(file: &[u8], depth: usize) -> Result<()> {
    let header = match *file {
        [_, _, _, _, _, _, 1, _, low, high, ref rest @ ..]
        | [_, _, _, _, _, _, _, _, low, high, 0, 0, ref rest @ ..] => {
            rest.get(..usize::from(u16::from_le_bytes([low, high])))
        }
        _ => None,
    };
    let header =
        String::from_utf8_lossy(header.ok_or_else(|| invalid("the .npy header is cut short"))?);
    let code = String::from_iter(header.split(['\'', '"']).step_by(2));
    let mut open = 0_usize;
    for byte in code.bytes() {
        open = (open + usize::from(b"{[(".contains(&byte)))
            .saturating_sub(b")]}".contains(&byte).into());
        if open > depth {
            return Err(invalid(if depth > 2 {
                "its records are nested too deeply"
            } else {
                NOT_NUMBERS
            }));
        }
    }
    // Only the shape of the whole array is multiplied unchecked, and that is the one tuple which follows a colon.
    let shapes = code
        .split(':')
        .map(str::trim_start)
        .filter(|it| !it.contains("(,") && it.starts_with(['(', '[']));
    let shapes = String::from_iter(shapes);
    let mut numbers = shapes
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|it| !it.is_empty());
    let elements = numbers.try_fold(8u64, |product, word| {
        product.checked_mul(word.parse::<u32>().ok()?.max(1).into())
    });
    let has_odd_strings = header.contains('\\') || (header.contains('"') && header.contains('\''));
    if elements.is_none() || code.contains(['+', '-']) || has_odd_strings {
        return Err(invalid("the .npy header gives an impossible shape"));
    }
    Ok(())
}

/// Where the element that is `index`-th in row-major order is stored.
pub(super) fn stored_position(header: &NpyHeader, index: u64) -> usize {
    if header.order() == Order::C {
        return index as usize;
    }
    let axes = header.shape().iter().zip(header.strides()).rev();
    let (_, position) = axes.fold((index, 0), |(rest, position), (len, stride)| {
        (rest / len, position + rest % len * stride)
    });
    position as usize
}

/// A function from an element's bits to its value.
fn reader(stored: &TypeStr) -> Option<fn(u64) -> f64> {
    Some(match (stored.type_char(), stored.size_field()) {
        (TypeChar::Bool, 1) | (TypeChar::Uint, 1 | 2 | 4 | 8) => |bits| bits as f64,
        (TypeChar::Int, 1) => |bits| f64::from(bits as i8),
        (TypeChar::Int, 2) => |bits| f64::from(bits as i16),
        (TypeChar::Int, 4) => |bits| f64::from(bits as i32),
        (TypeChar::Int, 8) => |bits| bits as i64 as f64,
        (TypeChar::Float, 2) => |bits| f16::from_bits(bits as u16).to_f64(),
        (TypeChar::Float, 4) => |bits| f64::from(f32::from_bits(bits as u32)),
        (TypeChar::Float, 8) => f64::from_bits,
        _ => return None,
    })
}

const CODES: [(Element, &str); 8] = [
    (Element::I8, "|i1"),
    (Element::U16, "<u2"),
    (Element::I16, "<i2"),
    (Element::U8, "|u1"),
    (Element::U32, "<u4"),
    (Element::I32, "<i4"),
    (Element::F16, "<f2"),
    (Element::F32, "<f4"),
];

fn element_of(stored: &TypeStr) -> Option<Element> {
    let code = stored.to_string();
    CODES
        .iter()
        .find(|(_, known)| known[1..] == code[1..])
        .map(|&(element, _)| element)
}

fn needs_conversion(stored: &TypeStr) -> crate::Error {
    let bits = stored.size_field() * 8;
    let (name, nearest) = match stored.type_char() {
        TypeChar::Float => (format!("float{bits}"), Element::F32),
        TypeChar::Int => (format!("int{bits}"), Element::I32),
        TypeChar::Uint => (format!("uint{bits}"), Element::U32),
        _ => ("bool".into(), Element::U32),
    };
    invalid(format!(
        "the file holds {name}, which buffers do not; give the buffer `type = \"{nearest}\"` to convert it"
    ))
}

pub(super) fn plain(code: &str) -> Result<DType> {
    code.parse().map(DType::Plain).map_err(invalid)
}

pub(super) fn dtype_of(element: Element) -> Result<DType> {
    plain(
        CODES
            .iter()
            .find(|it| it.0 == element)
            .map_or("", |it| it.1),
    )
}

/// The start of a file, up to its data.
pub(super) fn header(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let shape = Vec::from_iter(shape.iter().map(|&len| len as u64));
    let options = WriteOptions::new_header_only().dtype(dtype).shape(&shape);
    options
        .writer(Vec::new())
        .write_header_only()
        .map_err(invalid)
}

pub(super) fn encode(array: &Array) -> Result<Vec<u8>> {
    let mut file = header(dtype_of(array.layout.element)?, &array.layout.shape)?;
    file.extend_from_slice(&array.bytes);
    Ok(file)
}
