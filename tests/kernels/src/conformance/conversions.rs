//! The rules for conversions, for `bitcast`, and for the functions that pack numbers into a word.

use half::f16;

use super::{
    interval::Interval,
    table::Table,
    types::Scalar::{self, *},
};

pub fn add(table: &mut Table) {
    let all = [Bool, I32, U32, F32, F16];
    for from in all {
        for to in all {
            table.each("$T($0)", [from.any()], |[x]| convert(x, to));
        }
    }
    for from in [I32, U32, F32] {
        for to in [I32, U32, F32] {
            table.each("bitcast<$T>($0)", [from.any()], |[x]| {
                from_word(to, from.word(x.low)).only_if(has_certain_bits(x))
            });
        }
        for width in 1..=2 {
            let words = [(from.vector(width), from.edges())];
            table.whole_among("bitcast<$T>($0)", words, [1, 2 * width], |[words]| {
                let split = |&x: &Interval| {
                    halves(F16, from.word(x.low)).map(|it| it.only_if(has_certain_bits(x)))
                };
                words.iter().flat_map(split).collect()
            });
            table.whole(
                "bitcast<$T>($0)",
                [F16.vector(2 * width)],
                [1, width],
                |[all]| all.chunks(2).map(|pair| join_halves(from, pair)).collect(),
            );
        }
    }
    table.each("bitcast<$T>($0)", [F16.any()], |[x]| x);
    normalized(table);
    bytes(table);
}

/// A compiler may drop the sign of a zero.
fn has_certain_bits(x: Interval) -> bool {
    x.low != 0.0 || x.low.is_sign_positive()
}

fn convert(x: Interval, to: Scalar) -> Interval {
    match (x.ty, to) {
        (_, F32 | F16) => to.rounded([x.low]),
        // The limits are the greatest and least integers that the float type has too.
        (F32 | F16, I32) => to.exactly(x.low.trunc().clamp(-2_147_483_648.0, 2_147_483_520.0)),
        (F32 | F16, U32) => to.exactly(x.low.trunc().clamp(0.0, 4_294_967_040.0)),
        _ => to.exactly(to.nearest(x.low)),
    }
}

/// A float that is not finite may be anything, and one that is subnormal may be zero.
fn from_word(ty: Scalar, word: u32) -> Interval {
    match ty {
        F32 => ty.rounded([ty.number(word)]),
        _ => ty.exactly(ty.number(word)),
    }
}

fn halves(ty: Scalar, word: u32) -> [Interval; 2] {
    [word, word >> 16].map(|bits| {
        let half = F16.rounded([f16::from_bits(bits as u16).into()]);
        ty.rounded([half.low, half.high])
    })
}

/// The word of two `f16`s, if their bits are certain. A zero may have either sign.
fn join_halves(ty: Scalar, pair: &[Interval]) -> Interval {
    let [low, high] = [0, 1].map(|at| u32::from(f16::from_f64(pair[at].low).to_bits()));
    from_word(ty, high << 16 | low).only_if(pair.iter().all(|x| x.low != 0.0))
}

/// The word whose fields, from the lowest, hold these integers.
fn pack(fields: impl ExactSizeIterator<Item = f64>) -> Interval {
    let size = 2_f64.powi(32 / fields.len() as i32);
    let terms = fields
        .zip(0..)
        .map(|(x, at)| x.rem_euclid(size) * size.powi(at));
    U32.exactly(terms.sum())
}

/// The integers in a word's `count` fields, from the lowest.
fn unpack(word: Interval, count: usize, is_signed: bool) -> impl Iterator<Item = f64> {
    let size = 2_f64.powi(32 / count as i32);
    (0..count as i32).map(move |at| match (word.low / size.powi(at)).floor() % size {
        field if is_signed && field >= size / 2.0 => field - size,
        field => field,
    })
}

fn normalized(table: &mut Table) {
    let word = [U32.vector(1)];
    let kinds = [
        ("4x8unorm", 4, 0.0, 255.0),
        ("4x8snorm", 4, -1.0, 127.0),
        ("2x16unorm", 2, 0.0, 65_535.0),
        ("2x16snorm", 2, -1.0, 32_767.0),
    ];
    for (name, count, least, scale) in kinds {
        table.whole(
            &format!("pack{name}($0)"),
            [F32.vector(count)],
            [1, 1],
            |[all]| {
                let field = |x: &Interval| {
                    let scaled = x.map(|x| x.clamp(least, 1.0)) * x.number(scale);
                    (x.number(0.5) + scaled).map(f64::floor)
                };
                let is_certain = all.iter().map(field).all(|it| it.low == it.high);
                vec![pack(all.iter().map(|x| field(x).low)).only_if(is_certain)]
            },
        );
        table.whole(&format!("unpack{name}($0)"), word, [1, count], |[word]| {
            let number = |field: f64| F32.rounded([(field / scale).max(-1.0)]).ulps(3.0);
            unpack(word[0], count, least < 0.0).map(number).collect()
        });
    }
    let pair = [(F32.vector(2), F16.edges())];
    table.whole_among("pack2x16float($0)", pair, [1, 1], |[pair]| {
        vec![join_halves(U32, pair)]
    });
    table.whole("unpack2x16float($0)", word, [1, 2], |[word]| {
        halves(F32, word[0].low as u32).into()
    });
}

fn bytes(table: &mut Table) {
    let word = U32.vector(1);
    for (ty, name, least) in [(I32, "I8", -128.0), (U32, "U8", 0.0)] {
        let bytes = |word: &[Interval]| unpack(word[0], 4, ty == I32);
        table.whole(
            &format!("pack4x{name}($0)"),
            [ty.vector(4)],
            [1, 1],
            |[all]| vec![pack(all.iter().map(|x| x.low))],
        );
        table.whole(
            &format!("pack4x{name}Clamp($0)"),
            [ty.vector(4)],
            [1, 1],
            |[all]| vec![pack(all.iter().map(|x| x.low.clamp(least, least + 255.0)))],
        );
        table.whole(&format!("unpack4x{name}($0)"), [word], [1, 4], |[word]| {
            bytes(word).map(|x| ty.exactly(x)).collect()
        });
        table.whole(
            &format!("dot4{name}Packed($0, $1)"),
            [word; 2],
            [1, 1],
            |[a, b]| vec![ty.exactly(bytes(a).zip(bytes(b)).map(|(a, b)| a * b).sum())],
        );
    }
}
