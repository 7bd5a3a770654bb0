//! The rules for operations on integers and truth values, and for those that take any type.

use super::{
    interval::Interval,
    table::{Operand, Table},
    types::Scalar::{self, *},
};

const BITS: std::ops::Range<i64> = 0..32;

/// The bit of `x` at a position. Negative numbers are in two's complement.
fn bit(x: i64, at: i64) -> i64 {
    x >> at & 1
}

/// The number whose bit at each position is what `at` gives.
fn from_bits(at: impl Fn(i64) -> i64) -> i64 {
    BITS.map(|position| at(position) << position).sum()
}

/// A rule on `i64`s, whose result wraps to `ty`.
pub fn wrapping<const N: usize>(
    ty: Scalar,
    rule: impl Fn([i64; N]) -> i64,
) -> impl Fn([Interval; N]) -> Interval {
    move |operands| ty.exactly(ty.number(rule(operands.map(|it| it.low as i64)) as u32))
}

pub fn add(table: &mut Table) {
    for ty in [I32, U32] {
        arithmetic(table, ty);
        bits(table, ty);
        fields(table, ty);
    }
    table.each("-$0", [I32.any()], wrapping(I32, |[a]| -a));
    table.each("sign($0)", [I32.any()], wrapping(I32, |[a]| a.signum()));
    logic(table);
    for ty in [Bool, I32, U32, F32, F16] {
        comparisons(table, ty);
    }
}

/// Adds an arithmetic operator for operands that are alike, and for a vector with a scalar on either side.
pub fn mixed(mut add: impl FnMut([Operand; 2]), operand: &Operand) {
    let own = || operand.clone();
    add([own(), own()]);
    add([own(), own().shared()]);
    add([own().shared(), own()]);
}

fn arithmetic(table: &mut Table, ty: Scalar) {
    let divides = |[a, b]: [i64; 2]| b != 0 && [a, b] != [i32::MIN.into(), -1];
    type Rule<'a> = &'a dyn Fn([i64; 2]) -> i64;
    let rules: [(&str, Rule<'_>); 5] = [
        ("$0 + $1", &|[a, b]| a + b),
        ("$0 - $1", &|[a, b]| a - b),
        ("$0 * $1", &|[a, b]| a.wrapping_mul(b)),
        ("$0 / $1", &|[a, b]| if divides([a, b]) { a / b } else { a }),
        ("$0 % $1", &|[a, b]| if divides([a, b]) { a % b } else { 0 }),
    ];
    for (template, rule) in rules {
        let allowed =
            |it: [f64; 2]| !template.contains(['/', '%']) || divides(it.map(|x| x as i64));
        mixed(
            |operands| table.each_checked(template, operands, wrapping(ty, rule), allowed),
            &ty.any(),
        );
    }
    let two = || [ty.any(), ty.any()];
    table.each("abs($0)", [ty.any()], wrapping(ty, |[a]| a.abs()));
    table.each("min($0, $1)", two(), wrapping(ty, |[a, b]| a.min(b)));
    table.each("max($0, $1)", two(), wrapping(ty, |[a, b]| a.max(b)));
    table.each_checked(
        "clamp($0, $1, $2)",
        [ty.any(), ty.any(), ty.any()],
        wrapping(ty, |[e, low, high]| e.max(low).min(high)),
        |[_, low, high]| low <= high,
    );
    for width in 2..=4 {
        table.whole("dot($0, $1)", [ty.vector(width); 2], [1, 1], |[a, b]| {
            let product = |at: usize| (a[at].low as i64).wrapping_mul(b[at].low as i64);
            let sum = (0..width).map(product).fold(0, i64::wrapping_add);
            vec![ty.exactly(ty.number(sum as u32))]
        });
    }
}

fn bits(table: &mut Table, ty: Scalar) {
    let mut one = |template, rule: &dyn Fn(i64) -> i64| {
        table.each(template, [ty.any()], wrapping(ty, |[a]| rule(a)));
    };
    let zeros = |a: i64, order: &mut dyn Iterator<Item = i64>| {
        order.take_while(|&at| bit(a, at) == 0).count() as i64
    };
    one("~$0", &|a| !a);
    one("countOneBits($0)", &|a| BITS.map(|at| bit(a, at)).sum());
    one("countLeadingZeros($0)", &|a| zeros(a, &mut BITS.rev()));
    one("countTrailingZeros($0)", &|a| zeros(a, &mut BITS.clone()));
    one("reverseBits($0)", &|a| from_bits(|at| bit(a, 31 - at)));
    one("firstTrailingBit($0)", &|a| {
        BITS.clone().find(|&at| bit(a, at) == 1).unwrap_or(-1)
    });
    one("firstLeadingBit($0)", &|a| {
        BITS.rev()
            .find(|&at| bit(a, at) != bit(a, 63))
            .unwrap_or(-1)
    });
    let two = || [ty.any(), ty.any()];
    table.each("$0 & $1", two(), wrapping(ty, |[a, b]| a & b));
    table.each("$0 | $1", two(), wrapping(ty, |[a, b]| a | b));
    table.each("$0 ^ $1", two(), wrapping(ty, |[a, b]| a ^ b));
    let shifted = || {
        [
            ty.any(),
            U32.among([0, 1, 7, 16, 30, 31, 32, 33, 64, 100, -1]),
        ]
    };
    table.each_checked(
        "$0 << $1",
        shifted(),
        wrapping(ty, |[a, by]| a << (by % 32)),
        |[a, by]| by < 32.0 && ty.nearest(a * by.exp2()) == a * by.exp2(),
    );
    table.each_checked(
        "$0 >> $1",
        shifted(),
        wrapping(ty, |[a, by]| a >> (by % 32)),
        |[_, by]| by < 32.0,
    );
}

fn fields(table: &mut Table, ty: Scalar) {
    let position = || U32.among([0, 1, 4, 16, 28, 31, 32, 33, -1]).shared();
    let field = |offset: i64, count: i64| (offset.min(32), count.min(32 - offset.min(32)));
    table.each_checked(
        "extractBits($0, $1, $2)",
        [ty.any(), position(), position()],
        wrapping(ty, |[e, offset, count]| match field(offset, count) {
            (_, 0) => 0,
            (o, c) if ty == I32 => from_bits(|at| bit(e, o + at.min(c - 1))),
            (o, c) => from_bits(|at| if at < c { bit(e, o + at) } else { 0 }),
        }),
        |[_, offset, count]| offset + count <= 32.0,
    );
    table.each_checked(
        "insertBits($0, $1, $2, $3)",
        [ty.any(), ty.any(), position(), position()],
        wrapping(ty, |[e, new, offset, count]| {
            let (o, c) = field(offset, count);
            from_bits(|at| match (o..o + c).contains(&at) {
                true => bit(new, at - o),
                false => bit(e, at),
            })
        }),
        |[_, _, offset, count]| offset + count <= 32.0,
    );
}

fn logic(table: &mut Table) {
    let (two, truth) = (
        || [Bool.any(), Bool.any()],
        |it: bool| vec![Bool.exactly(it.into())],
    );
    table.each("!$0", [Bool.any()], wrapping(Bool, |[a]| 1 - a));
    table.each("$0 & $1", two(), wrapping(Bool, |[a, b]| a.min(b)));
    table.each("$0 | $1", two(), wrapping(Bool, |[a, b]| a.max(b)));
    let (scalars, is_true) = ([Bool.vector(1); 2], |it: &Interval| it.low == 1.0);
    table.whole("$0 && $1", scalars, [1, 1], |[a, b]| {
        truth(is_true(&a[0]) && is_true(&b[0]))
    });
    table.whole("$0 || $1", scalars, [1, 1], |[a, b]| {
        truth(is_true(&a[0]) || is_true(&b[0]))
    });
    for ty in (1..=4).map(|width| Bool.vector(width)) {
        table.whole("all($0)", [ty], [1, 1], |[a]| truth(a.iter().all(is_true)));
        table.whole("any($0)", [ty], [1, 1], |[a]| truth(a.iter().any(is_true)));
    }
}

fn comparisons(table: &mut Table, ty: Scalar) {
    let tests = [
        ("$0 == $1", f64::eq as fn(&f64, &f64) -> bool),
        ("$0 != $1", f64::ne),
        ("($0 < $1)", f64::lt),
        ("$0 <= $1", f64::le),
        ("$0 > $1", f64::gt),
        ("$0 >= $1", f64::ge),
    ];
    for (template, test) in &tests[..if ty == Bool { 2 } else { 6 }] {
        table.each(template, [ty.any(), ty.any()], |[a, b]| {
            Bool.exactly(test(&a.low, &b.low).into())
        });
    }
    for condition in [Bool.any(), Bool.any().shared()] {
        let operands = [ty.any(), ty.any(), condition];
        table.each(
            "select($0, $1, $2)",
            operands,
            |[reject, accept, chosen]| {
                if chosen.low == 1.0 { accept } else { reject }
            },
        );
    }
}
