//! Reads numbers.

use crate::{
    Result, Scalar, Span,
    diagnostic::{bail, ensure},
    eval,
};

/// The suffixes that start with `l` are wgpu's.
const INTEGER_SUFFIXES: [(&str, Scalar); 4] = [
    ("li", Scalar::I64),
    ("lu", Scalar::U64),
    ("i", Scalar::I32),
    ("u", Scalar::U32),
];
const FLOAT_SUFFIXES: [(&str, Scalar); 3] =
    [("lf", Scalar::F64), ("f", Scalar::F32), ("h", Scalar::F16)];

/// The type and bits of a number.
pub(super) fn number(text: &str, span: Span) -> Result<(Scalar, u64)> {
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let body = hex.unwrap_or(text);
    let (marks, has_exponent) = match hex {
        Some(_) => (".pP", body.contains(['p', 'P'])),
        None => (".eEfh", true),
    };
    let (scalar, bits) = if body.contains(|c| marks.contains(c)) {
        // With no exponent, the `f` that ends a hexadecimal float is a digit.
        let suffixes: &[_] = if has_exponent { &FLOAT_SUFFIXES } else { &[] };
        let (digits, scalar) = without_suffix(body, suffixes, Scalar::AbstractFloat);
        let value = match (hex, scalar) {
            (Some(_), _) => hexadecimal_float(digits),
            // Going through `f64` would round twice.
            (None, Scalar::F32) => digits.parse::<f32>().ok().map(f64::from),
            (None, _) => digits.parse().ok(),
        };
        let fitted = |bits| scalar.float(bits).is_finite().then_some(bits);
        (scalar, value.map(|value| fitted(scalar.round(value))))
    } else {
        let (digits, scalar) = without_suffix(body, &INTEGER_SUFFIXES, Scalar::AbstractInt);
        let radix = if hex.is_some() { 16 } else { 10 };
        let is_padded = hex.is_none() && digits.len() > 1 && digits.starts_with('0');
        ensure!(!is_padded, span, "an integer cannot start with 0");
        let is_number = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
        let value = u64::from_str_radix(digits, radix).ok();
        let fitted = value.filter(|&value| i128::from(value) <= scalar.integer_range().1);
        (scalar, is_number.then_some(fitted))
    };
    match bits {
        Some(Some(bits)) => Ok((scalar, bits)),
        Some(None) => bail!(span, "this number is too large for {scalar}"),
        None => bail!(span, "this is not a number that WGSL can spell"),
    }
}

fn without_suffix<'a>(
    text: &'a str,
    suffixes: &[(&str, Scalar)],
    plain: Scalar,
) -> (&'a str, Scalar) {
    let stripped = |&(suffix, scalar)| Some((text.strip_suffix(suffix)?, scalar));
    suffixes.iter().find_map(stripped).unwrap_or((text, plain))
}

fn hexadecimal_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let (mut bits, mut dropped) = (0_u64, 0);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if bits >> 60 == 0 {
            bits = bits << 4 | digit;
        } else {
            // The lowest bit records that something was dropped, which decides a tie in rounding.
            (bits, dropped) = (bits | u64::from(digit != 0), dropped + 4);
        }
    }
    let exponent = (exponent + dropped).clamp(-9999, 9999) as i32;
    (whole.len() + fraction.len() > 0).then(|| eval::ldexp(bits as f64, exponent))
}
