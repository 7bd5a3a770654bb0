//! The types of single numbers, and how their values are held in 64 bits.

use std::fmt;

use half::f16;

/// The type of one number or truth value.
///
/// A value is held as its bits in the low end of a `u64`, with zeros above them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is WGSL's type of that name")]
pub enum Scalar {
    Bool,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    /// The type of an integer literal with no suffix. It never reaches a kernel.
    AbstractInt,
    /// The type of a float literal with no suffix. It never reaches a kernel.
    AbstractFloat,
}

impl Scalar {
    /// The types that WGSL has a name for.
    pub const CONCRETE: [Self; 10] = {
        use Scalar::*;
        [Bool, I16, U16, I32, U32, I64, U64, F16, F32, F64]
    };

    /// Its name in WGSL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I16 => "i16",
            Self::U16 => "u16",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::I64 => "i64",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::AbstractInt => "AbstractInt",
            Self::AbstractFloat => "AbstractFloat",
        }
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(self) -> u32 {
        match self {
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            _ => 8,
        }
    }

    /// Its size in bits.
    #[inline]
    pub fn bits(self) -> u32 {
        self.size() * 8
    }

    /// Whether it is a floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::F16 | Self::F32 | Self::F64 | Self::AbstractFloat
        )
    }

    /// Whether it is an integer type.
    #[inline]
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// Whether it is a signed integer type.
    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I16 | Self::I32 | Self::I64 | Self::AbstractInt)
    }

    pub(crate) fn is_abstract(self) -> bool {
        matches!(self, Self::AbstractInt | Self::AbstractFloat)
    }

    /// The unsigned integer type of the same size.
    #[must_use]
    pub fn unsigned(self) -> Self {
        match self.size() {
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The least and greatest value of an integer type.
    #[inline]
    pub fn integer_range(self) -> (i128, i128) {
        let least = -(i128::from(self.is_signed()) << (self.bits() - 1));
        (least, least + (1 << self.bits()) - 1)
    }

    /// The integer that `bits` stand for.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            ((bits << spare) as i64 >> spare).into()
        } else {
            bits.into()
        }
    }

    /// The bits of an integer, wrapped to fit.
    #[inline]
    pub fn wrap(self, value: i128) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }

    /// The float that `bits` stand for.
    #[inline]
    pub fn float(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of a float, rounded to the nearest of this type.
    #[inline]
    pub fn round(self, value: f64) -> u64 {
        match self {
            Self::F16 => {
                // `half` drops the low word, so a number just past a tie needs a mark in the high one.
                let (bits, is_inexact) = (value.to_bits(), value.to_bits() as u32 != 0);
                let marked = f64::from_bits(bits | u64::from(is_inexact) << 32);
                f16::from_f64_const(marked).to_bits().into()
            }
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// The bits of a number that this type can hold, such as 0, 1 or 255.
    pub fn encode(self, value: f64) -> u64 {
        if self.is_float() {
            self.round(value)
        } else {
            self.wrap(value as i128)
        }
    }

    /// The number that `bits` stand for. It is exact but for integers past 2⁵³.
    pub fn decode(self, bits: u64) -> f64 {
        if self.is_float() {
            self.float(bits)
        } else {
            self.integer(bits) as f64
        }
    }

    /// The value at the start of `bytes`, which are little-endian as on every device.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> u64 {
        let mut all = [0; 8];
        match self.size() {
            2 => all[..2].copy_from_slice(&bytes[..2]),
            4 => all[..4].copy_from_slice(&bytes[..4]),
            _ => all.copy_from_slice(&bytes[..8]),
        }
        u64::from_le_bytes(all)
    }

    /// Puts a value at the start of `bytes`.
    #[inline]
    pub fn write(self, bits: u64, bytes: &mut [u8]) {
        let all = bits.to_le_bytes();
        match self.size() {
            2 => bytes[..2].copy_from_slice(&all[..2]),
            4 => bytes[..4].copy_from_slice(&all[..4]),
            _ => bytes[..8].copy_from_slice(&all),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
