//! The operations that put several numbers in one word, or take them out.

use super::Operand;
use crate::{Channel, Op, Scalar, Type};

/// How one of the `pack` and `unpack` functions lays its numbers in a word.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub packs: bool,
    pub channel: Channel,
    /// The bits of each number.
    pub width: u32,
    /// Whether an integer that does not fit is clamped, and not cut.
    pub clamps: bool,
}

pub(crate) fn layout(op: Op) -> Option<Layout> {
    let (packs, channel, width) = match op {
        Op::Pack4x8Snorm => (true, Channel::Snorm, 8),
        Op::Pack4x8Unorm => (true, Channel::Unorm, 8),
        Op::Pack2x16Snorm => (true, Channel::Snorm, 16),
        Op::Pack2x16Unorm => (true, Channel::Unorm, 16),
        Op::Pack2x16Float => (true, Channel::Float, 16),
        Op::Pack4xI8 | Op::Pack4xI8Clamp => (true, Channel::Sint, 8),
        Op::Pack4xU8 | Op::Pack4xU8Clamp => (true, Channel::Uint, 8),
        Op::Unpack4x8Snorm => (false, Channel::Snorm, 8),
        Op::Unpack4x8Unorm => (false, Channel::Unorm, 8),
        Op::Unpack2x16Snorm => (false, Channel::Snorm, 16),
        Op::Unpack2x16Unorm => (false, Channel::Unorm, 16),
        Op::Unpack2x16Float => (false, Channel::Float, 16),
        Op::Unpack4xI8 => (false, Channel::Sint, 8),
        Op::Unpack4xU8 => (false, Channel::Uint, 8),
        _ => return None,
    };
    Some(Layout {
        packs,
        channel,
        width,
        clamps: !matches!(op, Op::Pack4xI8 | Op::Pack4xU8),
    })
}

impl Layout {
    pub(super) fn apply(self, operand: &[u64], out: &mut [u64]) {
        let mask = (1 << self.width) - 1;
        if self.packs {
            let field = |&bits: &u64| match self.clamps {
                true => self.channel.encode(self.width, bits as u32),
                false => bits as u32 & mask,
            };
            out[0] = operand
                .iter()
                .rev()
                .map(field)
                .fold(0, |word, field| word << self.width | u64::from(field));
        } else {
            for (out, at) in out.iter_mut().zip(0..) {
                *out = self
                    .channel
                    .decode(self.width, operand[0] as u32 >> (at * self.width) & mask)
                    .into();
            }
        }
    }
}

pub(super) fn dot(op: Op, a: u64, b: u64) -> u64 {
    let number = |byte: u8| match op {
        Op::Dot4I8Packed => i128::from(byte as i8),
        _ => i128::from(byte),
    };
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    Scalar::U32.wrap(pairs.map(|(a, b)| number(a) * number(b)).sum())
}

pub(super) fn bitcast((from, bits): Operand<'_>, to: &Type, out: &mut [u64]) {
    let (mut bytes, mut bits, mut out) = ([0; 32], bits.iter(), out.iter_mut());
    from.for_each_scalar(0, &mut |scalar, at| {
        scalar.write(
            *bits.next().expect("bits for each number"),
            &mut bytes[at as usize..],
        );
    });
    to.for_each_scalar(0, &mut |scalar, at| {
        *out.next().expect("room for each number") = scalar.read(&bytes[at as usize..]);
    });
}
