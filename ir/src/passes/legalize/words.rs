//! Reads a uniform of any layout as rows of four words.

use crate::{Length, Op, Operands, Place, Scalar, Type, Value, builder::Builder};

const ROW: Type = Type::Vector(Scalar::U32, 4);

/// The type that holds `size` bytes as words.
///
/// A binding may be no larger than its type. So if the last row is not whole, the type has no vector, whose alignment
/// would round its size up.
pub(super) fn holding(size: u64) -> Type {
    let words = size.div_ceil(4) as u32;
    let (rows, rest) = (words / 4, words as usize % 4);
    if rest == 0 {
        return Type::array(ROW, Length::Fixed(rows));
    }
    let loose = |count| std::iter::repeat_n(("word", Type::U32), count);
    let row = Type::natural_struct("Row", loose(4));
    let whole = (rows > 0).then(|| ("rows", Type::array(row, Length::Fixed(rows))));
    Type::natural_struct("Words", whole.into_iter().chain(loose(rest)))
}

/// Loads the scalar or vector that `place` named when its variable had the type `whole`.
pub(super) fn load(b: &mut Builder, whole: &Type, place: &Place) -> Value {
    let (mut ty, mut offset) = (whole.clone(), b.literal(0_u32));
    for &index in &place.indices {
        let step = match (ty.sequence(), b.integer(index)) {
            (Some(array), _) => {
                let index = b.convert(index, Scalar::U32);
                b.apply_number(Op::Multiply, index, array.stride)
            }
            (None, member) => {
                let member = member.and_then(|member| ty.part(member as u32));
                b.literal(member.expect("a member's index is constant").1 as u32)
            }
        };
        offset = b.apply(Op::Add, [offset, step]);
        ty = b.part_type(&ty, index).expect("a composite");
    }
    let (scalar, width) = ty.lanes().expect("aggregates have been split");
    let mut current = offset;
    let numbers = (0..u32::from(width)).map(|lane| {
        let skipped = lane * scalar.size();
        let offset = b.apply_number(Op::Add, offset, skipped);
        // A vector's alignment keeps it within one row, unless it is larger than that.
        if skipped.is_multiple_of(16) {
            let index = b.apply_number(Op::ShiftRight, offset, 4);
            current = row(b, place, index);
        }
        number(b, current, offset, scalar)
    });
    let numbers: Operands = numbers.collect();
    b.construct(ty, numbers)
}

fn row(b: &mut Builder, place: &Place, index: Value) -> Value {
    let root = Place {
        indices: Operands::new(),
        ..*place
    };
    let Type::Struct(of) = b[place.variable].ty.clone() else {
        return b.load(root.at(index));
    };
    let members = |place: Place, range: std::ops::Range<u32>, b: &mut Builder| {
        let words = [0, 1, 2, 3].map(|lane| {
            let member = b.literal((range.start + lane).min(range.end - 1));
            b.load(place.clone().at(member))
        });
        b.construct(ROW, words)
    };
    let (rows, count) = (of.members[0].ty.part_count(), of.members.len() as u32);
    let last = members(root.clone(), rows.is_some().into()..count, b);
    let Some(rows) = rows else {
        return last;
    };
    let (first, within) = (b.literal(0_u32), b.apply_number(Op::Min, index, rows - 1));
    let earlier = members(root.at(first).at(within), 0..4, b);
    let is_earlier = b.apply_number(Op::Less, index, rows);
    let is_earlier = b.splat(is_earlier, 4);
    b.apply(Op::Select, [last, earlier, is_earlier])
}

/// The number at a byte offset, from the row that holds it.
fn number(b: &mut Builder, row: Value, offset: Value, scalar: Scalar) -> Value {
    let field = |b: &mut Builder, shift: u32, mask: u32| {
        let shifted = b.apply_number(Op::ShiftRight, offset, shift);
        b.apply_number(Op::And, shifted, mask)
    };
    let lane = field(b, 2, 3);
    let word = b.extract(row, lane);
    match scalar.size() {
        2 => {
            let (pair, half) = (b.bitcast(word, Type::Vector(scalar, 2)), field(b, 1, 1));
            b.extract(pair, half)
        }
        4 => b.bitcast(word, Type::Scalar(scalar)),
        _ => {
            let next = b.apply_number(Op::Or, lane, 1);
            let high = b.extract(row, next);
            let both = b.construct(Type::Vector(Scalar::U32, 2), &[word, high][..]);
            b.bitcast(both, Type::Scalar(scalar))
        }
    }
}
