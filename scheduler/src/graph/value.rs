//! Values, parameters, and laying them out as a shader's type demands.

use smallvec::SmallVec;

use super::{Count, Graph, GraphData, Parameter, ParameterKey};
use crate::{
    Result, ensure, error,
    error::{quoted, unknown_name},
    shader::{ScalarType, TypeLayout},
};

/// A number, list or struct, to be laid out as the shader's type demands.
///
/// Numbers, arrays, `Vec`s and parameters convert into it, and [`fields!`](crate::fields) makes a struct.
/// A host task gets a number or an array back with `try_into`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A whole number. It fits any number type that can hold it.
    Integer(i128),
    /// A float. It fits an integer type only if it is whole.
    Float(f64),
    /// A vector, an array, or a matrix as a list of columns.
    List(Vec<Value>),
    /// A struct's members, by name.
    Fields(Vec<(String, Value)>),
    /// Whatever a parameter is when the run is queued.
    Parameter(Parameter),
}

impl Value {
    /// A struct from its members' names and values.
    pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Fields(
            fields
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        )
    }

    fn describe(&self) -> String {
        match self {
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => number.to_string(),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Fields(_) => "a struct".to_owned(),
            Self::Parameter(_) => "a parameter".to_owned(),
        }
    }

    /// The value as a count, if it is a whole number that fits.
    #[doc(hidden)]
    pub fn as_count(&self) -> Option<u32> {
        u32::try_from(self.as_integer()?).ok()
    }

    fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Integer(number) => Some(number),
            Self::Float(number) if number.fract() == 0.0 => Some(number as i128),
            _ => None,
        }
    }
}

/// Makes a struct [`Value`]: `fields! { width: 640, gain: [1.0, 0.5] }`.
#[macro_export]
macro_rules! fields {
    ($($name:ident $(: $value:expr)?),* $(,)?) => {
        $crate::Value::fields([$((stringify!($name), $crate::fields!(@value $name $($value)?))),*])
    };
    (@value $name:ident) => { $crate::Value::from($name) };
    (@value $name:ident $value:expr) => { $crate::Value::from($value) };
}

macro_rules! numbers {
    ($variant:ident as $wide:ty: $($number:ty),*) => {$(
        impl From<$number> for Value {
            fn from(number: $number) -> Self {
                Self::$variant(number as $wide)
            }
        }
    )*};
}
numbers!(Integer as i128: bool, u8, u16, u32, u64, usize, i8, i16, i32, i64);
numbers!(Float as f64: f32, f64);

macro_rules! readings {
    ($($number:ty),* => $read:expr) => {$(
        impl TryFrom<&Value> for $number {
            type Error = crate::Error;

            fn try_from(value: &Value) -> Result<Self> {
                let (number, name) = ($read(value), stringify!($number));
                number.ok_or_else(|| error!(Value, "{} does not fit the type {name}", value.describe()))
            }
        }
    )*};
}
readings!(u8, u16, u32, u64, usize, i8, i16, i32, i64 => |value: &Value| value.as_integer()?.try_into().ok());
readings!(f64 => Value::as_float);
readings!(f32 => |value: &Value| Some(f32::from_bits(float_bits(4, value.as_float()?)? as u32)));

impl<'a, T: TryFrom<&'a Value, Error = crate::Error>, const N: usize> TryFrom<&'a Value>
    for [T; N]
{
    type Error = crate::Error;

    fn try_from(value: &'a Value) -> Result<Self> {
        let misfit = || error!(Value, "needs a list of {N}, not {}", value.describe());
        let Value::List(items) = value else {
            return Err(misfit());
        };
        let items = items.iter().map(T::try_from).collect::<Result<Vec<T>>>()?;
        items.try_into().map_err(|_| misfit())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl From<Parameter> for Value {
    fn from(parameter: Parameter) -> Self {
        Self::Parameter(parameter)
    }
}

impl From<Count> for Value {
    fn from(count: Count) -> Self {
        Self::Parameter(count.0)
    }
}

/// A parameter or count, as the graph holds it.
#[derive(Clone, Debug)]
pub struct ParameterDef {
    /// The name that messages use.
    pub name: String,
    /// What it is until it is set.
    pub initial: Value,
    /// A count's greatest value.
    pub max: Option<u32>,
}

impl ParameterDef {
    /// Checks a new value against a count's bounds.
    pub fn check(&self, value: &Value) -> Result<()> {
        let Some(max) = self.max else { return Ok(()) };
        let fits = value.as_count().is_some_and(|count| count <= max);
        ensure!(
            fits,
            Value,
            "count `{}` must be a whole number from 0 to {max}, not {}",
            self.name,
            value.describe()
        );
        Ok(())
    }
}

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
    pub(super) fn new(graph: &GraphData, layout: &TypeLayout, value: &Value) -> Result<Self> {
        const MAX_BYTES: u64 = 1 << 30;
        let sized = layout
            .runtime_array()
            .map(|_| with_length(graph, layout, value));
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
        Ok(Self {
            patches: writer.patches,
            bytes,
        })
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
    let bits = scalar.size() * 8;
    let integer = |least: i128| {
        value
            .as_integer()
            .filter(|number| (least..least + (1 << bits)).contains(number))
    };
    let encoded = match (scalar, value) {
        (ScalarType::Unsigned(_), _) => integer(0).map(|number| number as u64),
        (ScalarType::Signed(_), _) => integer(-(1 << (bits - 1))).map(|number| number as u64),
        (ScalarType::Float(size), &Value::Float(number)) => float_bits(size, number),
        (ScalarType::Float(size), &Value::Integer(number)) => float_bits(size, number as f64),
        (ScalarType::Float(_), _) => None,
    };
    let encoded = encoded
        .ok_or_else(|| error!(Value, "{} does not fit the type {scalar}", value.describe()))?;
    let size = scalar.size() as usize;
    bytes[..size].copy_from_slice(&encoded.to_le_bytes()[..size]);
    Ok(())
}

/// `None` where a finite number would overflow to infinity.
fn float_bits(size: u8, number: f64) -> Option<u64> {
    let (bits, finite) = match size {
        2 => (
            half::f16::from_f64(number).to_bits().into(),
            half::f16::from_f64(number).is_finite(),
        ),
        4 => (
            (number as f32).to_bits().into(),
            (number as f32).is_finite(),
        ),
        _ => (number.to_bits(), number.is_finite()),
    };
    (finite == number.is_finite()).then_some(bits)
}

impl Graph {
    /// A named value that can be bound to many nodes, whole or within a struct, and set between runs.
    pub fn parameter(&mut self, name: &str, initial: impl Into<Value>) -> Parameter {
        self.insert_parameter(ParameterDef {
            name: name.to_owned(),
            initial: initial.into(),
            max: None,
        })
    }

    /// A thread, workgroup or repeat count that can be set between runs, from 0 up to `max`.
    pub fn count(&mut self, name: &str, initial: u32, max: u32) -> Result<Count> {
        let def = ParameterDef {
            name: name.to_owned(),
            initial: initial.into(),
            max: Some(max),
        };
        def.check(&def.initial)?;
        Ok(Count(self.insert_parameter(def)))
    }

    fn insert_parameter(&mut self, parameter: ParameterDef) -> Parameter {
        Parameter {
            graph: self.data.id,
            key: self.edit().parameters.insert(parameter),
        }
    }
}

impl GraphData {
    /// Checks that a handle is this graph's.
    pub fn parameter_key(&self, parameter: Parameter) -> Result<ParameterKey> {
        self.owns(
            "parameter",
            parameter.graph,
            self.parameters.contains_key(parameter.key),
        )?;
        Ok(parameter.key)
    }
}
