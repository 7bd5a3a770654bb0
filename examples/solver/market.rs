//! Reads and writes real matrices in the Matrix Market format.

use std::{fmt::Write, path::Path};

use kernelgraph_wgpu::file;

use crate::Result;

/// The most rows or columns: 65,535 workgroups of 256 threads, which every device can launch.
const MAX_SIDE: usize = 65_535 * 256;

/// A matrix as `(row, column, value)` cells that count from 0. Repeated cells add up.
pub struct Table {
    pub rows: u32,
    pub columns: u32,
    pub cells: Vec<(u32, u32, f64)>,
}

/// What a file's first line says.
#[derive(Clone, Copy)]
struct Banner {
    /// Whether lines give a row and a column. If not, values go down each column in turn.
    sparse: bool,
    /// Whether each cell off the diagonal stands for its mirror image too.
    symmetric: bool,
}

/// Reads a file, and makes something of it. Errors name the file.
pub fn read<T>(path: &Path, convert: impl FnOnce(Table) -> Result<T>) -> Result<T> {
    if path.extension().is_some_and(|extension| extension == "gz") {
        return Err(format!("{} is compressed: unpack it first", path.display()).into());
    }
    let converted = parse(&file::read_text(path)?).and_then(convert);
    converted.map_err(|error| format!("{}: {error}", path.display()).into())
}

/// Saves a column vector.
pub fn write(path: &Path, vector: &[f64]) -> Result<()> {
    let mut text = format!(
        "%%MatrixMarket matrix array real general\n{} 1\n",
        vector.len()
    );
    for value in vector {
        writeln!(text, "{value:.8e}")?;
    }
    Ok(file::save(path, text.as_bytes())?)
}

impl Table {
    /// The values of a matrix that has one column of `len` rows.
    pub fn into_vector(self, len: usize) -> Result<Vec<f64>> {
        let Self {
            rows,
            columns,
            cells,
        } = self;
        if (rows as usize, columns) != (len, 1) {
            return Err(format!("it is {rows} × {columns}, and must be {len} × 1").into());
        }
        let mut vector = vec![0.0; len];
        for (row, _, value) in cells {
            vector[row as usize] += value;
        }
        Ok(vector)
    }
}

fn parse(text: &str) -> Result<Table> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let lines = (1..).zip(lines.map(str::trim));
    let mut lines = lines.filter(|(_, line)| !line.is_empty());
    let at = |number: usize| move |error| format!("line {number}: {error}");
    let (number, line) = lines.next().ok_or("the file is empty")?;
    let banner = parse_banner(line).map_err(at(number))?;
    let mut lines = lines.filter(|(_, line)| !line.starts_with('%'));
    let (number, line) = lines.next().ok_or("the line with the sizes is missing")?;
    let (mut table, declared) = parse_sizes(line, banner).map_err(at(number))?;

    let (rows, columns) = (table.rows, table.columns);
    let first_row = |column| if banner.symmetric { column } else { 0 };
    let mut places = (0..columns).flat_map(|j| (first_row(j)..rows).map(move |i| (i, j)));
    let mut triangle = None;
    let mut found = 0;
    for (number, line) in lines {
        found += 1;
        if found > declared {
            return Err(format!("line {number}: more entries than the {declared} declared").into());
        }
        let place = if banner.sparse { None } else { places.next() };
        let (row, column, value) = parse_cell(line, place, &table).map_err(at(number))?;
        table.cells.push((row, column, value));
        if banner.symmetric && row != column {
            // Mirroring both triangles would double them.
            if *triangle.get_or_insert(row > column) != (row > column) {
                let rule = "a `symmetric` file lists one triangle only; for both, say `general`";
                return Err(format!("line {number}: {rule}").into());
            }
            table.cells.push((column, row, value));
        }
    }
    if found < declared {
        return Err(format!("the file ends after {found} of its {declared} entries").into());
    }
    Ok(table)
}

fn parse_banner(line: &str) -> Result<Banner> {
    let lowercase = line.to_lowercase();
    let Ok(["%%matrixmarket", "matrix", layout, field, symmetry]) = words(&lowercase, "") else {
        let example = "%%MatrixMarket matrix coordinate real general";
        return Err(format!("expected a banner like `{example}`, not `{line:.80}`").into());
    };
    for (word, known) in [
        (layout, &["coordinate", "array"][..]),
        (field, &["real", "double", "integer"]),
        (symmetry, &["general", "symmetric"]),
    ] {
        if !known.contains(&word) {
            let known = known.join("` or `");
            return Err(format!("the solver reads `{known}` matrices, not `{word}`").into());
        }
    }
    Ok(Banner {
        sparse: layout == "coordinate",
        symmetric: symmetry == "symmetric",
    })
}

/// An empty table, and the number of entries to come.
fn parse_sizes(line: &str, banner: Banner) -> Result<(Table, usize)> {
    let (rows, columns, entries) = if banner.sparse {
        let [rows, columns, entries] = words(line, "the numbers of rows, columns and entries")?;
        (rows, columns, Some(entries))
    } else {
        let [rows, columns] = words(line, "the numbers of rows and columns")?;
        (rows, columns, None)
    };
    let rows = whole(rows, "the number of rows", 1, MAX_SIDE)?;
    let columns = whole(columns, "the number of columns", 1, MAX_SIDE)?;
    if banner.symmetric && rows != columns {
        return Err(format!("a symmetric matrix cannot be {rows} × {columns}").into());
    }
    let entries = match entries {
        Some(entries) => whole(entries, "the number of entries", 0, i32::MAX as usize)?,
        None if banner.symmetric => rows * (rows + 1) / 2,
        None => rows * columns,
    };
    Ok((
        Table {
            rows: rows as u32,
            columns: columns as u32,
            cells: Vec::new(),
        },
        entries,
    ))
}

/// A value alone if its `place` is known, or else a row, a column and a value.
fn parse_cell(line: &str, place: Option<(u32, u32)>, table: &Table) -> Result<(u32, u32, f64)> {
    if let Some((row, column)) = place {
        let [value] = words(line, "one value")?;
        return Ok((row, column, real(value)?));
    }
    let [row, column, value] = words(line, "a row, a column and a value")?;
    let row = whole(row, "the row", 1, table.rows as usize)?;
    let column = whole(column, "the column", 1, table.columns as usize)?;
    Ok((row as u32 - 1, column as u32 - 1, real(value)?))
}

fn words<'a, const N: usize>(line: &'a str, expected: &str) -> Result<[&'a str; N]> {
    let words: Vec<_> = line.split_whitespace().take(N + 1).collect();
    words
        .try_into()
        .map_err(|_| format!("expected {expected}, not `{line:.60}`").into())
}

fn whole(word: &str, what: &str, least: usize, most: usize) -> Result<usize> {
    let number = word
        .parse()
        .ok()
        .filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("{what} must be from {least} to {most}, not `{word:.40}`").into())
}

fn real(word: &str) -> Result<f64> {
    // Fortran writes 1.5D+00.
    let number = word
        .parse()
        .or_else(|_| word.replace(['d', 'D'], "e").parse::<f64>());
    let number = number.ok().filter(|&number| (number as f32).is_finite());
    number
        .ok_or_else(|| format!("`{word:.40}` is not a number like -1.5e3 that fits an f32").into())
}
