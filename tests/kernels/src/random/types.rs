//! The types in random kernels, and their layouts by WGSL's rules.

use std::{fmt, rc::Rc};

use crate::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    I32,
    U32,
    F32,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Type {
    /// A scalar if it has one component.
    Vector(Scalar, u32),
    /// Columns and rows of `f32`.
    Matrix(u32, u32),
    Array(Rc<Type>, u32),
    Struct(Rc<Struct>),
}

#[derive(PartialEq, Eq)]
pub struct Struct {
    pub name: String,
    /// They are called `m0`, `m1` and so on.
    pub members: Vec<Member>,
}

#[derive(PartialEq, Eq)]
pub struct Member {
    pub ty: Type,
    pub align: Option<u32>,
    pub size: Option<u32>,
}

pub const BOOL: Type = Type::Vector(Scalar::Bool, 1);
pub const I32: Type = Type::Vector(Scalar::I32, 1);
pub const U32: Type = Type::Vector(Scalar::U32, 1);
pub const F32: Type = Type::Vector(Scalar::F32, 1);

impl Member {
    fn align(&self) -> u32 {
        self.align.unwrap_or_else(|| self.ty.align())
    }
}

impl Struct {
    /// The offset of each member, and then the end of the last.
    fn offsets(&self) -> Vec<u32> {
        let mut offsets = vec![0_u32];
        for (at, member) in self.members.iter().enumerate() {
            offsets[at] = offsets[at].next_multiple_of(member.align());
            offsets.push(offsets[at] + member.size.unwrap_or_else(|| member.ty.size()));
        }
        offsets
    }

    pub fn declaration(&self) -> String {
        let attribute = |name, value: Option<u32>| {
            value.map_or_else(String::new, |value| format!("@{name}({value}) "))
        };
        let members = self.members.iter().enumerate().map(|(at, it)| {
            let attributes = attribute("align", it.align) + &attribute("size", it.size);
            format!("    {attributes}m{at}: {},\n", it.ty)
        });
        format!("struct {} {{\n{}}}", self.name, members.collect::<String>())
    }
}

impl Type {
    pub fn align(&self) -> u32 {
        match self {
            Self::Vector(_, rows) | Self::Matrix(_, rows) => 4 * rows.next_power_of_two(),
            Self::Array(element, _) => element.align(),
            Self::Struct(of) => of.members.iter().map(Member::align).max().unwrap_or(4),
        }
    }

    pub fn size(&self) -> u32 {
        match self {
            Self::Vector(_, width) => 4 * width,
            Self::Matrix(columns, _) => columns * self.align(),
            Self::Array(element, length) => length * element.stride(),
            Self::Struct(of) => of.offsets()[of.members.len()].next_multiple_of(self.align()),
        }
    }

    /// The distance between elements of this type in an array.
    pub fn stride(&self) -> u32 {
        self.size().next_multiple_of(self.align())
    }

    /// Each component, column, element or member, with its offset.
    pub fn parts(&self) -> Vec<(Self, u32)> {
        let like = |part: Self, count: u32| {
            let each = (0..count).map(|at| (part.clone(), at * part.stride()));
            each.collect()
        };
        match *self {
            Self::Vector(_, 1) => Vec::new(),
            Self::Vector(scalar, width) => like(Self::Vector(scalar, 1), width),
            Self::Matrix(columns, rows) => like(Self::Vector(Scalar::F32, rows), columns),
            Self::Array(ref element, length) => like(Self::clone(element), length),
            Self::Struct(ref of) => {
                let types = of.members.iter().map(|member| member.ty.clone());
                types.zip(of.offsets()).collect()
            }
        }
    }

    /// Whether it is `wanted`, or has such a part at any depth.
    pub fn holds(&self, wanted: &Self) -> bool {
        self == wanted
            || match *self {
                Self::Vector(scalar, _) => *wanted == Self::Vector(scalar, 1),
                Self::Matrix(_, rows) => Self::Vector(Scalar::F32, rows).holds(wanted),
                Self::Array(ref element, _) => element.holds(wanted),
                Self::Struct(ref of) => of.members.iter().any(|member| member.ty.holds(wanted)),
            }
    }

    /// The value that starts at the first of `words`.
    pub fn read(&self, words: &[u32]) -> Value {
        let parts = self.parts().into_iter();
        let parts = parts.map(|(part, at)| part.read(&words[at as usize / 4..]));
        match *self {
            I32 => Value::Integer(words[0].cast_signed().into()),
            U32 => Value::Integer(words[0].into()),
            F32 => Value::Float(f32::from_bits(words[0])),
            Self::Struct(_) => Value::Fields((0..).map(|at| format!("m{at}")).zip(parts).collect()),
            _ => Value::List(parts.collect()),
        }
    }

    /// Marks the words that hold floats, in a value that starts at the byte `offset`.
    pub fn mark_floats(&self, offset: u32, floats: &mut [bool]) {
        floats[offset as usize / 4] |= *self == F32;
        for (part, at) in self.parts() {
            part.mark_floats(offset + at, floats);
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Vector(scalar, 1) => f.write_str(["bool", "i32", "u32", "f32"][scalar as usize]),
            Self::Vector(scalar, width) => write!(f, "vec{width}<{}>", Self::Vector(scalar, 1)),
            Self::Matrix(columns, rows) => write!(f, "mat{columns}x{rows}f"),
            Self::Array(ref element, length) => write!(f, "array<{element}, {length}>"),
            Self::Struct(ref of) => f.write_str(&of.name),
        }
    }
}
