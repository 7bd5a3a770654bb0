//! Lays a value out as a shader's type demands.

use kernelgraph_ir::{Length, Member, Scalar, Type};
use smallvec::SmallVec;

use super::{GraphData, Parameter, ParameterKey, Role, Value};
use crate::{
    Result, ensure, error,
    error::{quoted, unknown_name},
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
    pub layout: Type,
    /// A bit for each of its first words that is taken to keep its initial value.
    pub fixed: u64,
}

impl Patch {
    /// Sets what is said of each word that it may change, in a list for the first words of its value.
    pub(crate) fn fill<T: Copy>(&self, words: &mut [T], said: T) {
        let end = (self.offset + self.layout.size() as usize).div_ceil(4);
        let own = words.iter_mut().take(end).skip(self.offset / 4).zip(0..);
        own.filter(|it| self.fixed.unbounded_shr(it.1) & 1 == 0)
            .for_each(|it| *it.0 = said);
    }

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
    /// Its bytes, four at a time.
    pub(crate) fn words(&self) -> impl Iterator<Item = u32> {
        self.bytes
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u32::from_le_bytes(bytes))
    }

    /// `measured` says whether the kernel asks for the length of a run-time array in it.
    pub(crate) fn new(
        graph: &GraphData,
        layout: &Type,
        value: &Value,
        measured: bool,
    ) -> Result<Self> {
        const MAX_BYTES: u64 = 1 << 30;
        let tail = layout.runtime_array();
        let sized = tail.map(|_| with_length(graph, layout, value));
        let layout = sized.as_ref().unwrap_or(layout);
        let size = layout.size().next_multiple_of(4);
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
        if let Some((offset, array)) = tail.filter(|_| measured) {
            let (given, seen) = (
                tail_length(layout),
                (size - offset) / u64::from(array.stride),
            );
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
fn tail_length(layout: &Type) -> u64 {
    match layout {
        Type::Struct(of) => of.members.last().map_or(0, |last| tail_length(&last.ty)),
        _ => layout.part_count().unwrap_or(0).into(),
    }
}

/// `layout`, with its run-time array as long as the list that `value` has there.
fn with_length(graph: &GraphData, layout: &Type, value: &Value) -> Type {
    let value = match value {
        Value::Parameter(parameter) => graph
            .parameters
            .get(parameter.key)
            .map_or(value, |def| &def.initial),
        _ => value,
    };
    match (layout, value) {
        (Type::Array(array), Value::List(items)) if array.length == Length::Runtime => {
            Type::strided(
                array.element.clone(),
                Length::Fixed(items.len().max(1) as u32),
                array.stride,
            )
        }
        (Type::Struct(of), Value::Fields(fields)) => {
            let (mut members, mut size) = (of.members.clone(), layout.size());
            if let Some(last) = members.last_mut()
                && let Some((_, value)) = fields.iter().find(|field| field.0 == last.name)
            {
                last.ty = with_length(graph, &last.ty, value);
                size = size.max(u64::from(last.offset) + last.ty.size());
            }
            Type::placed_struct(
                &of.name,
                members,
                size.try_into().unwrap_or(u32::MAX),
                layout.alignment(),
            )
        }
        _ => layout.clone(),
    }
}

struct Writer<'a> {
    /// `None` within a parameter's own value, which cannot hold another parameter.
    graph: Option<&'a GraphData>,
    bytes: &'a mut [u8],
    patches: Vec<Patch>,
}

impl Writer<'_> {
    fn write(&mut self, layout: &Type, value: &Value, offset: usize) -> Result<()> {
        match (layout, value) {
            (_, Value::Parameter(parameter)) => self.parameter(layout, *parameter, offset),
            (&(Type::Scalar(scalar) | Type::Atomic(scalar)), _) => {
                write_scalar(scalar, value, &mut self.bytes[offset..])
            }
            (Type::Struct(of), Value::Fields(fields)) => self.members(&of.members, fields, offset),
            (Type::Struct(of), _) => {
                let names = quoted(of.members.iter().map(|member| &member.name));
                Err(error!(
                    Value,
                    "needs a struct with {names}, not {}",
                    value.describe()
                ))
            }
            // Libraries for matrices list all the numbers, column after column.
            (&Type::Matrix { rows, .. }, Value::List(items))
                if layout.components() == items.len() as u64 =>
            {
                let columns = items.chunks(rows.into()).map(|it| Value::List(it.into()));
                self.write(layout, &Value::List(columns.collect()), offset)
            }
            (_, Value::List(items)) if layout.part_count() == Some(items.len() as u32) => {
                let mut items = items.iter().zip(layout.parts()).enumerate();
                items.try_for_each(|(index, (value, (item, at)))| {
                    let written = self.write(&item, value, offset + at as usize);
                    written.map_err(|error| error.context(format_args!("item {index}")))
                })
            }
            _ => Err(match layout.part_count() {
                Some(len) => error!(Value, "needs a list of {len}, not {}", value.describe()),
                None => error!(Value, "needs a list, not {}", value.describe()),
            }),
        }
    }

    fn members(
        &mut self,
        members: &[Member],
        fields: &[(String, Value)],
        offset: usize,
    ) -> Result<()> {
        if let Some((name, _)) = fields
            .iter()
            .find(|field| members.iter().all(|member| member.name != field.0))
        {
            return Err(unknown_name(
                "member",
                name,
                members.iter().map(|member| member.name.as_str()),
            ));
        }
        for Member {
            name,
            ty,
            offset: at,
        } in members
        {
            let mut given = fields.iter().filter(|field| field.0 == *name);
            let (_, value) = given
                .next()
                .ok_or_else(|| error!(Value, "member `{name}` has no value"))?;
            ensure!(
                given.next().is_none(),
                Value,
                "member `{name}` is given twice"
            );
            self.write(ty, value, offset + *at as usize)
                .map_err(|error| error.context(format_args!("member `{name}`")))?;
        }
        Ok(())
    }

    fn parameter(&mut self, layout: &Type, parameter: Parameter, offset: usize) -> Result<()> {
        let graph = self
            .graph
            .ok_or_else(|| error!(Value, "a parameter's value cannot hold another parameter"))?;
        let patch = Patch {
            parameter: graph.parameter_key(parameter)?,
            offset,
            layout: layout.clone(),
            fixed: 0,
        };
        let def = &graph.parameters[patch.parameter];
        let written = patch.write(&def.initial, &mut self.bytes[offset..]);
        written.map_err(|error| error.context(format_args!("parameter `{}`", def.name)))?;
        self.patches
            .extend((def.role != Role::Fixed).then_some(patch));
        Ok(())
    }
}

fn write_scalar(scalar: Scalar, value: &Value, bytes: &mut [u8]) -> Result<()> {
    let bits = value
        .bits(scalar)
        .ok_or_else(|| error!(Value, "{} does not fit the type {scalar}", value.describe()))?;
    scalar.write(bits, bytes);
    Ok(())
}
