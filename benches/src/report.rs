//! Markdown tables of figures, and of targets with their verdicts.

/// A table that prints as aligned Markdown.
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    /// Starts a table with these column headings.
    pub fn new(headings: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.row(headings);
        table
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) {
        self.rows
            .push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }

    /// Prints the table and a blank line.
    pub fn print(&self) {
        let width = |column: usize| {
            self.rows
                .iter()
                .map(|row| row[column].chars().count())
                .max()
        };
        let widths: Vec<usize> = (0..self.rows[0].len()).filter_map(width).collect();
        let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            for (cell, &width) in row.iter().zip(&widths) {
                print!("| {cell:width$} ");
            }
            println!("|");
        }
        println!();
    }
}

/// What a measured number must be to meet its target.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// This or more.
    AtLeast(f64),
    /// This or less.
    AtMost(f64),
}

/// A table of targets. A miss is printed, and is not an error.
pub struct Targets(Table);

impl Default for Targets {
    fn default() -> Self {
        Self(Table::new(["target", "goal", "measured", "verdict"]))
    }
}

impl Targets {
    /// Adds a target on a ratio.
    pub fn ratio(&mut self, what: impl ToString, measured: f64, goal: Goal) {
        self.amount(what, measured, goal, "×");
    }

    /// Adds a target on a number that is printed with `unit`.
    pub fn amount(&mut self, what: impl ToString, measured: f64, goal: Goal, unit: &str) {
        let (goal, met) = match goal {
            Goal::AtLeast(least) => (format!("≥ {least}{unit}"), measured >= least),
            Goal::AtMost(most) => (format!("≤ {most}{unit}"), measured <= most),
        };
        let verdict = if met { "met" } else { "**missed**" };
        self.0.row([
            what.to_string(),
            goal,
            number(measured) + unit,
            verdict.to_owned(),
        ]);
    }

    /// Prints the table.
    pub fn print(&self) {
        self.0.print();
    }
}

/// Prints the title of a group of tables.
pub fn heading(title: &str) {
    println!("## {title}\n");
}

/// A number with three significant digits, or whole with thousands separated.
pub fn number(value: f64) -> String {
    match value.abs() {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => whole(value),
    }
}

/// A number rounded to a whole one, with thousands separated.
pub fn whole(value: f64) -> String {
    let mut text = format!("{value:.0}");
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let end = text.len();
    for group in 1..digits.div_ceil(3) {
        text.insert(end - 3 * group, ',');
    }
    text
}

/// Seconds, in the unit that suits them.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => number(seconds * 1e9) + " ns",
        ..1e-3 => number(seconds * 1e6) + " µs",
        ..1.0 => number(seconds * 1e3) + " ms",
        _ => number(seconds) + " s",
    }
}

/// Bytes, in the unit that suits them.
pub fn size(bytes: f64) -> String {
    match bytes {
        ..1024.0 => whole(bytes) + " B",
        ..1_048_576.0 => number(bytes / 1024.0) + " KiB",
        _ => number(bytes / 1_048_576.0) + " MiB",
    }
}
