//! The types of operands and results. An `f64` holds any of their numbers exactly.

use std::fmt;

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    I32,
    U32,
    F32,
    F16,
}

/// A scalar, a vector if it has several rows, or a matrix if it has several columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub columns: usize,
    pub rows: usize,
}

const FLOATS: [f64; 26] = [
    0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.5, 0.1, 1.5, -0.75, 3.0, -0.0, 2.5, 0.999, -3.125, 7.0,
    -1.5, 0.001, 10.25, -9.0, 3.5, 0.3, 100.0, -255.5, 1.001, 1023.5,
];

impl Scalar {
    pub fn vector(self, rows: usize) -> Type {
        self.matrix(1, rows)
    }

    pub fn matrix(self, columns: usize, rows: usize) -> Type {
        Type {
            scalar: self,
            columns,
            rows,
        }
    }

    /// The value of this type that is nearest to a float, or that an integer wraps to.
    pub fn nearest(self, x: f64) -> f64 {
        match self {
            Self::Bool => f64::from(x != 0.0),
            Self::I32 => (x as i64 as i32).into(),
            Self::U32 => (x as i64 as u32).into(),
            Self::F32 => (x as f32).into(),
            Self::F16 => f16::from_f64(x).into(),
        }
    }

    /// Values at which an operation is likely to go wrong, and some ordinary ones.
    pub fn edges(self) -> Vec<f64> {
        let (least, most) = (self.least_normal(), self.greatest());
        let further: &[f64] = match self {
            Self::Bool => return vec![0.0, 1.0],
            Self::I32 | Self::U32 => {
                let small = [
                    0, 1, -1, 2, -2, 3, -7, 31, 32, 128, -129, 255, 65_504, 65_536,
                ];
                let large = [
                    i32::MIN,
                    i32::MAX,
                    -i32::MAX,
                    0x100_0001,
                    0x1234_5678,
                    -0x3501_4542,
                ];
                let all = small.into_iter().chain(large);
                return all.map(|x| self.nearest(x.into())).collect();
            }
            Self::F32 => &[
                65_504.0,
                8_388_607.5,
                2_147_483_648.0,
                -3e9,
                4_294_967_296.0,
                1e20,
                -1e-20,
            ],
            Self::F16 => &[2047.0],
        };
        let all = FLOATS.iter().chain(further).copied();
        let all = all.chain([least, -least, most, -most]);
        all.map(|x| self.nearest(x)).collect()
    }

    /// Values of which several can be multiplied and added without overflow.
    pub fn moderate(self) -> Vec<f64> {
        match self {
            Self::F32 | Self::F16 => FLOATS[..18].iter().map(|&x| self.nearest(x)).collect(),
            _ => self.edges(),
        }
    }

    /// The word that stands for a number in a buffer. An `f16` travels as an `f32`.
    pub fn word(self, x: f64) -> u32 {
        match self {
            Self::F32 | Self::F16 => (x as f32).to_bits(),
            _ => x as i64 as u32,
        }
    }

    pub fn number(self, word: u32) -> f64 {
        match self {
            Self::F32 | Self::F16 => f32::from_bits(word).into(),
            Self::I32 => word.cast_signed().into(),
            Self::U32 | Self::Bool => word.into(),
        }
    }

    /// WGSL for the number that a word stands for.
    pub fn decoding(self, word: &str) -> String {
        match self {
            Self::Bool => format!("({word} != 0u)"),
            Self::U32 => word.to_owned(),
            Self::I32 | Self::F32 => format!("bitcast<{self}>({word})"),
            Self::F16 => format!("f16(bitcast<f32>({word}))"),
        }
    }

    /// WGSL for the word that stands for a number.
    pub fn encoding(self, number: &str) -> String {
        match self {
            Self::Bool | Self::U32 => format!("u32({number})"),
            Self::I32 | Self::F32 => format!("bitcast<u32>({number})"),
            Self::F16 => format!("bitcast<u32>(f32({number}))"),
        }
    }

    fn literal(self, x: f64) -> String {
        match self {
            Self::Bool => (x != 0.0).to_string(),
            Self::I32 => format!("i32({x})"),
            Self::U32 => format!("{x}u"),
            Self::F32 => format!("({x:e}f)"),
            Self::F16 => format!("({x:e}h)"),
        }
    }
}

impl Type {
    pub fn components(self) -> usize {
        self.columns * self.rows
    }

    /// WGSL for a value, given that for each of its numbers.
    pub fn construct(self, numbers: impl Iterator<Item = String>) -> String {
        match numbers.collect::<Vec<_>>().join(", ") {
            only if self.components() == 1 => only,
            all => format!("{self}({all})"),
        }
    }

    pub fn literal(self, numbers: &[f64]) -> String {
        self.construct(numbers.iter().map(|&x| self.scalar.literal(x)))
    }

    /// WGSL for one number of a value.
    pub fn component(self, value: &str, at: usize) -> String {
        match (self.columns, self.rows) {
            (1, 1) => value.to_owned(),
            (1, _) => format!("{value}[{at}]"),
            (_, rows) => format!("{value}[{}][{}]", at / rows, at % rows),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["bool", "i32", "u32", "f32", "f16"][*self as usize])
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.columns, self.rows) {
            (1, 1) => write!(f, "{}", self.scalar),
            (1, rows) => write!(f, "vec{rows}<{}>", self.scalar),
            (columns, rows) => write!(f, "mat{columns}x{rows}<{}>", self.scalar),
        }
    }
}
