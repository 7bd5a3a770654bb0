//! Threads, places and values, in words.

use std::fmt;

use crate::{
    Op, Place, Scalar, Source, Span, Type, Value,
    interpret::{Lane, Machine},
};

/// The most parts of an array or a struct that are shown.
const MOST_PARTS: usize = 16;

/// A thread, by its global invocation id.
#[derive(Clone, Copy)]
pub(super) struct Thread(pub [u32; 3]);

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "thread ({x}, {y}, {z})")
    }
}

/// `line 12`
pub(super) fn line(source: &Source, span: Span) -> String {
    let line = source.position(span).map_or(0, |position| position.line);
    format!("line {line}")
}

/// A place with one lane's indices: `particles[3].position.x`, or `image[(4, 7)]`.
pub(super) fn place(machine: &Machine<'_>, place: &Place, lane: Lane) -> String {
    let kernel = machine.kernel;
    let mut text = kernel[place.variable].name.to_string();
    if let Type::Texture(texture) = kernel[place.variable].ty {
        let (texel, level) =
            (place.indices).split_at(1 + usize::from(texture.dimension.has_layers()));
        let level = level.iter().filter(|&&it| kernel.integer(it) != Some(0));
        let indices = texel.iter().chain(level);
        text.extend(indices.map(|&it| format!("[{}]", value(machine, it, lane))));
    }
    for (whole, index) in kernel.steps(place) {
        let at = machine.registers.scalar(index, lane) as usize;
        text += &match (&whole, kernel.constant(index)) {
            (Type::Struct(of), _) => format!(".{}", of.members[at].name),
            (Type::Vector(..), Some(_)) => format!(".{}", &"xyzw"[at..=at]),
            _ => format!("[{}]", value(machine, index, lane)),
        };
    }
    text
}

/// One lane's value.
pub(super) fn value(machine: &Machine<'_>, value: Value, lane: Lane) -> String {
    numbers(
        &machine.kernel[value].ty,
        machine.registers.get(value, lane),
    )
}

/// A value of any type, from the bits of each number in it.
pub(super) fn numbers(ty: &Type, bits: &[u64]) -> String {
    if let &Type::Scalar(scalar) = ty {
        return number(scalar, bits[0]);
    }
    let parts = ty.parts().zip(0..).take(MOST_PARTS).map(|((part, _), at)| {
        let text = numbers(&part, &bits[ty.first_component(at) as usize..]);
        match ty {
            Type::Struct(of) => format!("{}: {text}", of.members[at as usize].name),
            _ => text,
        }
    });
    let more = (ty.part_count() > Some(MOST_PARTS as u32)).then(|| "…".to_owned());
    let list = Vec::from_iter(parts.chain(more)).join(", ");
    match ty {
        Type::Struct(_) => format!("{{{list}}}"),
        Type::Vector(..) => format!("({list})"),
        _ => format!("[{list}]"),
    }
}

pub(super) fn number(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F16 | Scalar::F32 => format!("{:?}", scalar.float(bits) as f32),
        _ if scalar.is_float() => format!("{:?}", scalar.float(bits)),
        _ => scalar.integer(bits).to_string(),
    }
}

/// An operation with its operands written in: `sqrt(-9.0)`, or `1.0 / 0.0`.
pub(super) fn operation(op: Op, result: &Type, operands: &[String]) -> String {
    match op {
        _ if op.is_infix() => operands.join(&format!(" {} ", op.name())),
        Op::Convert => format!("{result}({})", operands.join(", ")),
        _ => format!("{}({})", op.name(), operands.join(", ")),
    }
}
