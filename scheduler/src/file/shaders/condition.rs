//! The condition of an `#if`, once its defined names have been replaced.

use super::words::tokens;
use crate::graph::formula::{Formula, Outcome, parse};

/// Whether it holds. The arithmetic is that of a graph file's expressions, on whole numbers.
pub(super) fn holds(condition: &str) -> Outcome<bool> {
    let (mut text, mut end) = (String::new(), 0);
    for token in tokens(condition) {
        text += &condition[end..token.start];
        end = token.range().end;
        match token.text {
            "/" => text += "//",
            "true" => text += "1",
            "false" => text += "0",
            literal if token.is_number() => text += &number(literal)?.to_string(),
            other => text += other,
        }
    }
    let unknown = |name: &str, _: &[_]| Err::<Formula, _>(format!("`{name}` is not a number"));
    let value = parse(text.trim(), &unknown)?.fold(
        |leaf| Ok(Formula::from(leaf.clone()).as_number().unwrap_or(0.0)),
        |operator, operands| operator.apply(&operands),
    );
    Ok(value? != 0.0)
}

fn number(literal: &str) -> Outcome {
    let digits = literal.trim_end_matches(['u', 'i']);
    let number = match digits.strip_prefix("0x") {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16)
            .ok()
            .map(|it| it as f64),
        None => digits.trim_end_matches(['f', 'h']).parse().ok(),
    };
    number.ok_or_else(|| format!("`{literal}` is not a number"))
}
