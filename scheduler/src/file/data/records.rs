//! NumPy's structured arrays, whose fields are matched to a struct's by name.

use std::sync::Arc;

use npyz::DType;

use super::{
    Array, Layout, Struct, invalid,
    npy::{self, Number},
    structure::{Field, FieldItem},
};
use crate::{Result, error::unknown_name};

/// A record that holds records, three deep, has this many open brackets.
const DEPTH: usize = 8;

/// Reads records, or plain numbers whose last axis holds those of one struct.
pub(super) fn decode(file: &[u8], structure: &Arc<Struct>) -> Result<Array> {
    let (header, data) = npy::open(file, DEPTH)?;
    let (dtype, count) = (header.dtype(), structure.numbers().len());
    let size = dtype.num_bytes().unwrap_or(0);
    let item = |index| &data[npy::stored_position(&header, index) * size..];
    let mut shape = Vec::from_iter(header.shape().iter().map(|&len| len as usize));
    if let DType::Plain(stored) = &dtype {
        if shape.len() < 2 || shape.pop() != Some(count) {
            return Err(invalid(format!(
                "a `{}` has {count} numbers, so it needs a structured array or rows of {count}, not the shape {:?}",
                structure.name(),
                header.shape()
            )));
        }
        let number = Number::new(stored)?;
        let values = (0..header.len()).map(|index| number.read(item(index)));
        return Array::from_values(Layout::of_structs(structure.clone(), shape), values);
    }
    let mut sources = Vec::new();
    match_fields(&structure.fields, &dtype, 0, &mut sources)?;
    let numbers = |record: &'_ [u8]| {
        Vec::from_iter(
            sources
                .iter()
                .map(|&(number, at)| number.read(&record[at..])),
        )
    };
    let values = (0..header.len()).flat_map(|index| numbers(item(index)));
    Array::from_values(Layout::of_structs(structure.clone(), shape), values)
}

/// Appends where each number of `fields` is stored, in a record that starts at byte `start`.
fn match_fields(
    fields: &[Field],
    dtype: &DType,
    start: usize,
    sources: &mut Vec<(Number, usize)>,
) -> Result<()> {
    let DType::Record(stored) = dtype else {
        return Err(invalid(
            "the shader has a struct here, and the file has a number",
        ));
    };
    // NumPy writes padding as fields with no name.
    let named = || {
        stored
            .iter()
            .map(|it| it.name.as_str())
            .filter(|it| !it.is_empty())
    };
    if let Some(extra) = named().find(|&name| fields.iter().all(|field| field.name != name)) {
        return Err(unknown_name(
            "member",
            extra,
            fields.iter().map(|it| it.name.as_str()),
        ));
    }
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    for field in fields {
        let place = stored.iter().position(|it| it.name == field.name);
        let place =
            place.ok_or_else(|| invalid(format!("the records have no field `{}`", field.name)))?;
        let (mut item, mut shape) = (&stored[place].dtype, Vec::new());
        while let DType::Array(len, inner) = item {
            shape.push(*len as usize);
            item = inner;
        }
        let start = start
            + stored[..place]
                .iter()
                .map(|it| size(&it.dtype))
                .sum::<usize>();
        let wanted = Vec::from_iter(field.shape());
        let matched = match shape == wanted {
            false => Err(invalid(format!(
                "it has the shape {shape:?}, and the shader's has {wanted:?}"
            ))),
            true => {
                (0..shape.iter().product()).try_for_each(|at: usize| match (&field.item, item) {
                    (FieldItem::Fields(inner), _) => {
                        match_fields(inner, item, start + at * size(item), sources)
                    }
                    (_, DType::Plain(number)) => {
                        Number::new(number).map(|it| sources.push((it, start + at * size(item))))
                    }
                    _ => Err(invalid(
                        "the shader has a number here, and the file has a record",
                    )),
                })
            }
        };
        matched.map_err(|error| error.context(format_args!("field `{}`", field.name)))?;
    }
    Ok(())
}

/// The records have no padding, as NumPy cannot describe that within a matrix.
pub(super) fn encode(array: &Array, structure: &Struct) -> Result<Vec<u8>> {
    let mut file = npy::header(dtype_of(&structure.fields)?, &array.layout.shape)?;
    for record in array.bytes.chunks_exact(structure.size()) {
        for &(element, at) in structure.numbers() {
            file.extend_from_slice(&record[at..][..element.size()]);
        }
    }
    Ok(file)
}

fn dtype_of(fields: &[Field]) -> Result<DType> {
    let field = |field: &Field| {
        let item = match &field.item {
            FieldItem::Number(element) => npy::dtype_of(*element)?,
            FieldItem::Fields(inner) => dtype_of(inner)?,
        };
        let axes = Vec::from_iter(field.shape()).into_iter();
        let dtype = axes.rfold(item, |inner, len| DType::Array(len as u64, inner.into()));
        Ok(npyz::Field {
            name: field.name.clone(),
            dtype,
        })
    };
    fields
        .iter()
        .map(field)
        .collect::<Result<_>>()
        .map(DType::Record)
}
