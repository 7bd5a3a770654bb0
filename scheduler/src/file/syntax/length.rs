//! Refusing a text that holds too much, before it is parsed.

use super::{Fault, Offset};
use crate::file::limits::{WRITTEN_TABLES, WRITTEN_VALUES};

/// A parser needs up to a kilobyte for each table or value, so they are counted first, by their punctuation alone.
pub(super) fn check_length(text: &str) -> Result<(), Fault> {
    let (mut tables, mut values) = (0, 0);
    let (mut previous, mut in_key) = (b'\n', true);
    for (at, &byte) in text.as_bytes().iter().enumerate() {
        match byte {
            b' ' | b'\t' | b'\r' => continue,
            b'{' => tables += 1,
            b'[' if previous == b'\n' && !starts_row(&text[at + 1..]) => tables += 1,
            b'[' => values += 1,
            b'.' if in_key && !previous.is_ascii_digit() => values += 1,
            b',' | b'\n' if !b",\n[{".contains(&previous) => values += 1,
            _ => {}
        }
        in_key = b",\n{".contains(&byte) || in_key && !b"=:".contains(&byte);
        previous = byte;
        if tables > WRITTEN_TABLES || values > WRITTEN_VALUES {
            let message = format!(
                "a graph file is past its limit at {WRITTEN_TABLES} tables or {WRITTEN_VALUES} values; \
                 put data in a .npy file, and repeat nodes with `for`"
            );
            return Err(Fault::new(at as Offset, message));
        }
    }
    Ok(())
}

/// Whether a bracket at the start of a line opens a row of numbers, and not the name of a table.
fn starts_row(rest: &str) -> bool {
    rest.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c.is_whitespace())
}
