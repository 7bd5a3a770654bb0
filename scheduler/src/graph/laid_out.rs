//! Lays a value out as a shader's type demands.

use smallvec::SmallVec;

use super::{GraphData, Parameter, ParameterKey, Value};
use crate::{
    Result, ensure, error,
    error::{quoted, unknown_name},
    shader::{ScalarType, TypeLayout},
};

/// A value in a shader's layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LaidOut {
    /// The bytes, with each parameter's initial value in place.
    pub bytes: SmallVec<[u8; 16]>,
    /// The parts that change with a parameter.
    pub patches: Vec<Patch>,
}

/// Where a parameter stands within a laid-out value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Patch {
    /// The parameter.
    pub parameter: ParameterKey,
    /// Its offset in the value's bytes.
    pub offset: usize,
    /// Its type there. A run-time array has the length of the initial value.
    pub layout: TypeLayout,
}

impl Patch {
    /// Writes `value` in this patch's layout at the start of `bytes`.
    pub fn write(&self, value: &Value, bytes: &mut [u8]) -> Result<()> {
        Writer {
            graph: None,
            bytes,
            patches: Vec::new(),
        }
        .write(&self.layout, value, 0)
    }
}

impl LaidOut {
    /// `measured` says whether the kernel asks for the length of a run-time array in it.
    pub(super) fn new(
        graph: &GraphData,
        layout: &TypeLayout,
        value: &Value,
        measured: bool,
    ) -> Result<Self> {
        const MAX_BYTES: u64 = 1 << 30;
        let tail = layout.runtime_array();
        let sized = tail.map(|_| with_length(graph, layout, value));
        let layout = sized.as_ref().unwrap_or(layout);
        let size = layout.least_size().next_multiple_of(4);
        ensure!(
            size <= MAX_BYTES,
            Value,
            "a value of {size} bytes is past the limit of {MAX_BYTES}; bind a buffer"
        );
        let mut bytes = SmallVec::from_elem(0, size as usize);
        let mut writer = Writer {
            graph: Some(graph),
            bytes: &mut bytes,
            patches: Vec::new(),
        };
        writer.write(layout, value, 0)?;
        if let Some((offset, stride, _)) = tail.filter(|_| measured) {
            let (given, seen) = (tail_length(layout), (size - offset) / stride);
            ensure!(
                given == seen,
                Value,
                "its list has {given} items, and `arrayLength` would say {seen}, as WebGPU binds no fewer than \
                 {size} bytes for it; give {seen}"
            );
        }
        Ok(Self {
            patches: writer.patches,
            bytes,
        })
    }
}

/// The length of the array that a type ends in.
fn tail_length(layout: &TypeLayout) -> u64 {
    match layout {
        TypeLayout::Sequence { len, .. } => len.unwrap_or(0).into(),
        TypeLayout::Struct { members, .. } => members.last().map_or(0, |last| tail_length(&last.2)),
        TypeLayout::Scalar(_) => 0,
    }
}

/// `layout`, with its run-time array as long as the list that `value` has there.
fn with_length(graph: &GraphData, layout: &TypeLayout, value: &Value) -> TypeLayout {
    let value = match value {
        Value::Parameter(parameter) => graph
            .parameters
            .get(parameter.key)
            .map_or(value, |def| &def.initial),
        _ => value,
    };
    let mut layout = layout.clone();
    match (&mut layout, value) {
        (
            TypeLayout::Sequence {
                len: len @ None, ..
            },
            Value::List(items),
        ) => *len = Some(items.len().max(1) as u32),
        (TypeLayout::Struct { members, size }, Value::Fields(fields)) => {
            if let Some((name, offset, last)) = members.last_mut()
                && let Some((_, value)) = fields.iter().find(|field| field.0 == *name)
            {
                *last = with_length(graph, last, value);
                *size = (*size)
                    .max(offset.saturating_add(last.least_size().try_into().unwrap_or(u32::MAX)));
            }
        }
        _ => {}
    }
    layout
}

struct Writer<'a> {
    /// `None` within a parameter's own value, which cannot hold another parameter.
    graph: Option<&'a GraphData>,
    bytes: &'a mut [u8],
    patches: Vec<Patch>,
}

impl Writer<'_> {
    fn write(&mut self, layout: &TypeLayout, value: &Value, offset: usize) -> Result<()> {
        match (layout, value) {
            (_, Value::Parameter(parameter)) => self.parameter(layout, *parameter, offset),
            (TypeLayout::Scalar(scalar), _) => {
                write_scalar(*scalar, value, &mut self.bytes[offset..])
            }
            (TypeLayout::Sequence { item, len, stride }, Value::List(items))
                if *len == Some(items.len() as u32) =>
            {
                items.iter().enumerate().try_for_each(|(index, value)| {
                    let written = self.write(item, value, offset + index * *stride as usize);
                    written.map_err(|error| error.context(format_args!("item {index}")))
                })
            }
            (TypeLayout::Sequence { len: Some(len), .. }, _) => Err(error!(
                Value,
                "needs a list of {len}, not {}",
                value.describe()
            )),
            (TypeLayout::Sequence { .. }, _) => {
                Err(error!(Value, "needs a list, not {}", value.describe()))
            }
            (TypeLayout::Struct { members, .. }, Value::Fields(fields)) => {
                self.members(members, fields, offset)
            }
            (TypeLayout::Struct { members, .. }, _) => {
                let names = quoted(members.iter().map(|member| &member.0));
                Err(error!(
                    Value,
                    "needs a struct with {names}, not {}",
                    value.describe()
                ))
            }
        }
    }

    fn members(
        &mut self,
        members: &[(String, u32, TypeLayout)],
        fields: &[(String, Value)],
        offset: usize,
    ) -> Result<()> {
        if let Some((name, _)) = fields
            .iter()
            .find(|field| members.iter().all(|member| member.0 != field.0))
        {
            return Err(unknown_name(
                "member",
                name,
                members.iter().map(|member| member.0.as_str()),
            ));
        }
        for (name, at, layout) in members {
            let mut given = fields.iter().filter(|field| field.0 == *name);
            let (_, value) = given
                .next()
                .ok_or_else(|| error!(Value, "member `{name}` has no value"))?;
            ensure!(
                given.next().is_none(),
                Value,
                "member `{name}` is given twice"
            );
            self.write(layout, value, offset + *at as usize)
                .map_err(|error| error.context(format_args!("member `{name}`")))?;
        }
        Ok(())
    }

    fn parameter(
        &mut self,
        layout: &TypeLayout,
        parameter: Parameter,
        offset: usize,
    ) -> Result<()> {
        let graph = self
            .graph
            .ok_or_else(|| error!(Value, "a parameter's value cannot hold another parameter"))?;
        let patch = Patch {
            parameter: graph.parameter_key(parameter)?,
            offset,
            layout: layout.clone(),
        };
        let def = &graph.parameters[patch.parameter];
        let written = patch.write(&def.initial, &mut self.bytes[offset..]);
        written.map_err(|error| error.context(format_args!("parameter `{}`", def.name)))?;
        self.patches.push(patch);
        Ok(())
    }
}

fn write_scalar(scalar: ScalarType, value: &Value, bytes: &mut [u8]) -> Result<()> {
    let bits = value
        .bits(scalar)
        .ok_or_else(|| error!(Value, "{} does not fit the type {scalar}", value.describe()))?;
    let size = scalar.size() as usize;
    bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    Ok(())
}
