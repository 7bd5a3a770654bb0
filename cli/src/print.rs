//! Putting text, tables and JSON on the screen.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// `text` with its control characters spelled out, so that a name cannot drive the terminal.
pub fn plain(text: impl Display) -> String {
    let mut plain = String::new();
    for c in text.to_string().chars() {
        // Separators end a line of WGSL, and the others reverse the text around them.
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            plain.extend(c.escape_default())
        } else {
            plain.push(c)
        }
    }
    plain
}

/// The same for text of several lines.
pub fn plain_lines(text: impl Display) -> String {
    text.to_string()
        .replace('\t', " ")
        .lines()
        .map(plain)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Writes an error or a warning to standard error.
pub fn message(level: &str, text: &dyn Display) {
    // If standard error is gone, there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{level}: {}", plain_lines(text));
}

pub fn json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// Writes rows in aligned columns.
pub fn table(
    out: &mut dyn Write,
    indent: &str,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .add_rows(rows.into_iter().map(|row| row.into_iter().map(plain)));
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table
        .lines()
        .try_for_each(|line| writeln!(out, "{indent}{}", line.trim_end()))
}

/// The first few of some names.
pub fn some_of(names: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown = names
        .by_ref()
        .take(SHOWN)
        .map(plain)
        .collect::<Vec<_>>()
        .join(", ");
    match names.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// A number with its noun: `1 node`, `2 nodes`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

pub fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

/// A bar on standard error, which shows only on a terminal and leaves nothing behind.
pub fn progress_bar(doing: &'static str, len: u64) -> ProgressBar {
    ProgressBar::new(len)
        .with_style(style("{msg} {wide_bar} {pos}/{len}"))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
