//! The rules for operations on floats that work on one component at a time.

use super::{
    integers::mixed,
    interval::Interval,
    table::Table,
    types::Scalar::{self, *},
};

pub fn add(table: &mut Table) {
    for ty in [F32, F16] {
        arithmetic(table, ty);
        rounding(table, ty);
        exponents(table, ty);
        transcendental(table, ty);
        blending(table, ty);
    }
    table.each("quantizeToF16($0)", [F32.any()], |[x]| {
        let half = F16.rounded([x.low]);
        F32.rounded([half.low, half.high])
    });
}

fn arithmetic(table: &mut Table, ty: Scalar) {
    type Rule = fn([Interval; 2]) -> Interval;
    let rules: [(&str, Rule); 5] = [
        ("$0 + $1", |[x, y]| x + y),
        ("$0 - $1", |[x, y]| x - y),
        ("$0 * $1", |[x, y]| x * y),
        ("$0 / $1", |[x, y]| x / y),
        ("$0 % $1", |[x, y]| x - y * (x / y).map(f64::trunc)),
    ];
    for (template, rule) in rules {
        mixed(|operands| table.each(template, operands, rule), &ty.any());
    }
    let two = || [ty.any(), ty.any()];
    table.each("-$0", [ty.any()], |[x]| -x);
    table.each("min($0, $1)", two(), |[x, y]| x.map(|x| x.min(y.low)));
    table.each("max($0, $1)", two(), |[x, y]| x.map(|x| x.max(y.low)));
    table.each("step($0, $1)", two(), |[edge, x]| {
        ty.exactly((edge.low <= x.low).into())
    });
    table.each(
        "clamp($0, $1, $2)",
        [ty.any(), ty.any(), ty.any()],
        |[x, low, high]| (x.map(|x| x.max(low.low).min(high.low))).only_if(low.low <= high.low),
    );
}

fn rounding(table: &mut Table, ty: Scalar) {
    type Exact = fn(f64) -> f64;
    let rules: [(&str, Exact); 9] = [
        ("abs($0)", f64::abs),
        ("ceil($0)", f64::ceil),
        ("floor($0)", f64::floor),
        ("trunc($0)", f64::trunc),
        ("round($0)", |x| match (x - x.trunc()).abs() {
            0.5 => 2.0 * (x / 2.0).round(),
            _ => x.round(),
        }),
        ("saturate($0)", |x| x.clamp(0.0, 1.0)),
        ("sign($0)", |x| if x == 0.0 { 0.0 } else { x.signum() }),
        ("modf($0).whole", f64::trunc),
        ("modf($0).fract", f64::fract),
    ];
    for (template, rule) in rules {
        table.each(template, [ty.any()], |[x]| x.map(rule));
    }
    table.each("fract($0)", [ty.any()], |[x]| x - x.map(f64::floor));
}

fn exponents(table: &mut Table, ty: Scalar) {
    let exponent = |x: f64| match x {
        0.0 => 0,
        _ => (-200..200).find(|&e| x.abs() < 2_f64.powi(e)).unwrap_or(0),
    };
    table.each("frexp($0).exp", [ty.any()], |[x]| {
        I32.exactly(exponent(x.low).into())
    });
    table.each("frexp($0).fract", [ty.any()], |[x]| {
        x.map(|x| x / 2_f64.powi(exponent(x)))
    });
    let bias = ty.either(127.0, 15.0);
    let powers = I32.among([
        0.0,
        1.0,
        -1.0,
        5.0,
        -9.0,
        bias,
        bias + 1.0,
        1.0 - bias,
        -bias,
        -300.0,
    ]);
    table.each("ldexp($0, $1)", [ty.any(), powers], |[x, e]| {
        let exact = x.map(|x| x * e.low.exp2());
        match e.low + bias <= 0.0 {
            true => exact.or(ty.exactly(0.0)),
            false => exact,
        }
    });
}

fn transcendental(table: &mut Table, ty: Scalar) {
    let (one, half) = (ty.exactly(1.0), ty.exactly(0.5));
    let exp = |x: Interval| x.exponential(f64::exp);
    let log = |x: Interval| x.logarithm(f64::ln);
    let sinh = |x: Interval| (exp(x) - exp(-x)) * half;
    let cosh = |x: Interval| (exp(x) + exp(-x)) * half;
    let leg = |x: Interval| (one - x * x).sqrt();
    let mut add = |template, rule: &dyn Fn(Interval) -> Interval| {
        table.each(template, [ty.any()], |[x]| rule(x));
    };
    add("sqrt($0)", &Interval::sqrt);
    add("inverseSqrt($0)", &Interval::inverse_sqrt);
    add("exp($0)", &exp);
    add("exp2($0)", &|x| x.exponential(f64::exp2));
    add("log($0)", &log);
    add("log2($0)", &|x| x.logarithm(f64::log2));
    add("sin($0)", &|x| x.wave(f64::sin));
    add("cos($0)", &|x| x.wave(f64::cos));
    add("tan($0)", &|x| x.wave(f64::sin) / x.wave(f64::cos));
    add("sinh($0)", &sinh);
    add("cosh($0)", &cosh);
    add("tanh($0)", &|x| {
        (sinh(x) / cosh(x)).or(x.map(f64::tanh).within(1e-5))
    });
    add("asin($0)", &|x| {
        (x.atan2(leg(x))).or(x.map(f64::asin).within(ty.either(6.81e-5, 3.91e-3)))
    });
    add("acos($0)", &|x| {
        (leg(x).atan2(x)).or(x.map(f64::acos).within(ty.either(6.77e-5, 3.91e-3)))
    });
    add("atan($0)", &|x| {
        x.map(f64::atan).ulps(ty.either(4096.0, 5.0))
    });
    add("asinh($0)", &|x| log(x + (x * x + one).sqrt()));
    add("acosh($0)", &|x| log(x + (x * x - one).sqrt()));
    add("atanh($0)", &|x| log((one + x) / (one - x)) * half);
    add("degrees($0)", &|x| {
        x * x.number(180.0 / std::f64::consts::PI)
    });
    add("radians($0)", &|x| {
        x * x.number(std::f64::consts::PI / 180.0)
    });
    table.each("atan2($0, $1)", [ty.any(), ty.any()], |[y, x]| y.atan2(x));
    table.each("pow($0, $1)", [ty.any(), ty.any()], |[x, y]| {
        (y * x.logarithm(f64::log2)).exponential(f64::exp2)
    });
}

fn blending(table: &mut Table, ty: Scalar) {
    let (some, one) = (|| ty.among(ty.moderate()), ty.exactly(1.0));
    table.each(
        "fma($0, $1, $2)",
        [ty.any(), ty.any(), ty.any()],
        |[x, y, z]| x * y + z,
    );
    for weight in [some(), some().shared()] {
        // Reassociation allows the second form.
        table.each("mix($0, $1, $2)", [some(), some(), weight], |[x, y, z]| {
            (x * (one - z) + y * z).or(x + (y - x) * z)
        });
    }
    table.each(
        "smoothstep($0, $1, $2)",
        [some(), some(), some()],
        |[low, high, x]| {
            let t = ((x - low) / (high - low)).map(|t| t.clamp(0.0, 1.0));
            t * t * (t.number(3.0) - t.number(2.0) * t)
        },
    );
}
