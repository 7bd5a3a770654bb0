//! Numbers, lists and structs, before they are laid out for a shader.

use kernelgraph_ir::Scalar;

use super::{Count, Parameter};
use crate::{Result, error};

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
    /// A vector, an array, or a matrix as a list of its columns or of all their numbers.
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

    /// Whether a parameter for which `is_wanted` holds stands anywhere in it.
    pub(crate) fn holds(&self, is_wanted: &impl Fn(Parameter) -> bool) -> bool {
        match self {
            Self::Parameter(parameter) => is_wanted(*parameter),
            Self::List(items) => items.iter().any(|item| item.holds(is_wanted)),
            Self::Fields(fields) => fields.iter().any(|field| field.1.holds(is_wanted)),
            Self::Integer(_) | Self::Float(_) => false,
        }
    }

    pub(crate) fn describe(&self) -> String {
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

    /// The value as a number of this type, in the low bytes, if it fits.
    pub(crate) fn bits(&self, scalar: Scalar) -> Option<u64> {
        if scalar.is_float() {
            let number = self.as_float()?;
            let bits = scalar.round(number);
            return (scalar.float(bits).is_finite() == number.is_finite()).then_some(bits);
        }
        let (number, (least, most)) = (self.as_integer()?, scalar.integer_range());
        (least..=most)
            .contains(&number)
            .then(|| scalar.wrap(number))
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
readings!(f32 => |value: &Value| Some(f32::from_bits(value.bits(Scalar::F32)? as u32)));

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
