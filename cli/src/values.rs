//! An output's values, as JSON and as one line of a summary.

use std::io::{self, Write};

use kernelgraph_wgpu::file::Array;
use kernelgraph_wgpu::{Element, Value};
use serde::{Serialize, Serializer};

/// The outputs as one JSON object.
pub fn by_name<S: Serializer>(outputs: &[(&str, Array)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(outputs.iter().map(|(name, array)| (name, Values(array))))
}

/// A line for each output, and for each field of one that holds structs.
pub fn print(out: &mut dyn Write, outputs: &[(&str, Array)]) -> io::Result<()> {
    let row = |name: String, array: &Array| {
        let values = array.layout().structure.is_none().then(|| summary(array));
        vec![name, kind(array), values.unwrap_or_default()]
    };
    let rows = outputs.iter().flat_map(|(name, array)| {
        let fields = array
            .fields()
            .map(|(field, array)| row(format!("  .{field}"), &array));
        [row((*name).to_owned(), array)].into_iter().chain(fields)
    });
    crate::print::table(out, "", rows)
}

/// Every element, in one flat list. JSON has no NaN or infinity, so those are strings.
struct Values<'a>(&'a Array);

struct Number(Element, f64);

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(structs) = self.0.structs() {
            return serializer.collect_seq(structs.map(Member));
        }
        serializer.collect_seq(
            self.0
                .values()
                .map(|value| Number(self.0.layout().element, value)),
        )
    }
}

/// A struct, or a part of one.
struct Member<V>(V);

impl<V: std::borrow::Borrow<Value>> Serialize for Member<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.borrow() {
            Value::Fields(fields) => {
                serializer.collect_map(fields.iter().map(|(name, it)| (name, Member(it))))
            }
            Value::List(items) => serializer.collect_seq(items.iter().map(Member)),
            &Value::Float(number) => Number(Element::F32, number).serialize(serializer),
            other => i64::try_from(other)
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self(_, value) if value.is_nan() => serializer.serialize_str("NaN"),
            Self(_, f64::INFINITY) => serializer.serialize_str("Infinity"),
            Self(_, f64::NEG_INFINITY) => serializer.serialize_str("-Infinity"),
            // From 2²⁴ up, an f32's shortest spelling reads back as another whole number in a parser that uses f64.
            Self(Element::F32, value) if value.abs() < 16_777_216.0 => {
                serializer.serialize_f32(value as f32)
            }
            Self(Element::F16 | Element::F32, value) => serializer.serialize_f64(value),
            Self(_, value) => serializer.serialize_i64(value as i64),
        }
    }
}

/// The type and shape: `f32[480, 640]`.
fn kind(array: &Array) -> String {
    format!("{}{:?}", array.layout().type_name(), array.layout().shape)
}

/// All the values if they are few, else the first of them and their range.
fn summary(array: &Array) -> String {
    const ALL: usize = 12;
    const FIRST: usize = 4;
    let is_float = matches!(array.layout().element, Element::F16 | Element::F32);
    let show = |value: f64| {
        if is_float {
            format!("{:?}", value as f32)
        } else {
            value.to_string()
        }
    };
    let first = |count| {
        array
            .values()
            .take(count)
            .map(show)
            .collect::<Vec<_>>()
            .join(", ")
    };
    if array.values().len() <= ALL {
        return format!("[{}]", first(ALL));
    }
    let (mut min, mut max, mut sum, mut numbers) = (f64::NAN, f64::NAN, 0.0, 0);
    for value in array.values().filter(|value| !value.is_nan()) {
        (min, max, sum, numbers) = (min.min(value), max.max(value), sum + value, numbers + 1);
    }
    let (mean, nans) = (
        (sum / numbers as f64) as f32,
        array.values().len() - numbers,
    );
    let nans = if nans == 0 {
        String::new()
    } else {
        format!(", {nans} NaN")
    };
    format!(
        "min {}, max {}, mean {mean:?}{nans}: [{}, ...]",
        show(min),
        show(max),
        first(FIRST)
    )
}
