//! A sparse symmetric matrix in compressed rows.

use bytemuck::{Pod, Zeroable};

use crate::{Result, market::Table};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    column: u32,
    value: f32,
}

pub struct Matrix {
    /// Where each row starts in `entries`, and where the last one ends.
    pub row_starts: Vec<u32>,
    pub entries: Vec<Entry>,
}

impl Matrix {
    /// The five-point Laplacian of a square grid with fixed edges.
    pub fn poisson(side: u32) -> Result<Self> {
        let rows = side * side;
        let mut cells = Vec::new();
        for i in 0..rows {
            cells.push((i, i, 4.0));
            let before = [(i % side > 0).then(|| i - 1), i.checked_sub(side)];
            for j in before.into_iter().flatten() {
                cells.extend([(i, j, -1.0), (j, i, -1.0)]);
            }
        }
        Self::new(Table {
            rows,
            columns: rows,
            cells,
        })
    }

    /// Adds up repeated cells, and refuses a matrix that plainly is not symmetric positive definite.
    pub fn new(
        Table {
            rows,
            columns,
            mut cells,
        }: Table,
    ) -> Result<Self> {
        if rows != columns {
            return Err(format!("the matrix is {rows} × {columns}, and must be square").into());
        }
        cells.sort_by_key(|&(row, column, _)| (row, column));
        let mut matrix = Self {
            row_starts: vec![0],
            entries: Vec::new(),
        };
        let mut rest = &cells[..];
        for row in 0..rows {
            let own = rest.iter().take_while(|cell| cell.0 == row).count();
            for same in rest[..own].chunk_by(|a, b| a.1 == b.1) {
                let value = same.iter().map(|cell| cell.2).sum::<f64>() as f32;
                matrix.entries.push(Entry {
                    column: same[0].1,
                    value,
                });
            }
            rest = &rest[own..];
            matrix.row_starts.push(matrix.entries.len().try_into()?);
            let (diagonal, number) = (matrix.get(row, row), row + 1);
            if diagonal <= 0.0 {
                let cell = format!("entry ({number}, {number}) is {diagonal}");
                return Err(format!("{cell}, so the matrix is not positive definite").into());
            }
        }
        matrix.check_symmetry()?;
        Ok(matrix)
    }

    pub fn rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// The length of `b - A x` as a fraction of `b`'s, in `f64`.
    pub fn relative_residual(&self, x: &[f64], b: &[f64]) -> f64 {
        let (mut residual, mut length) = (0.0, 0.0);
        for (row, b) in (0..).zip(b) {
            let product = |entry: &Entry| f64::from(entry.value) * x[entry.column as usize];
            residual = f64::hypot(residual, b - self.row(row).iter().map(product).sum::<f64>());
            length = f64::hypot(length, *b);
        }
        if length > 0.0 {
            residual / length
        } else {
            residual
        }
    }

    fn row(&self, row: u32) -> &[Entry] {
        let [start, end] = [row, row + 1].map(|row| self.row_starts[row as usize] as usize);
        &self.entries[start..end]
    }

    fn get(&self, row: u32, column: u32) -> f32 {
        let row = self.row(row);
        let found = row.binary_search_by_key(&column, |entry| entry.column);
        found.map_or(0.0, |index| row[index].value)
    }

    /// Allows for rounding, measured against the diagonal.
    fn check_symmetry(&self) -> Result<()> {
        for row in 0..self.rows() as u32 {
            let diagonal = self.get(row, row);
            for &Entry { column, value } in self.row(row) {
                let mirrored = self.get(column, row);
                if (value - mirrored).abs() > 1e-6 * diagonal.max(value.abs()) {
                    let (i, j) = (row + 1, column + 1);
                    let pair = format!("entry ({i}, {j}) is {value} and ({j}, {i}) is {mirrored}");
                    return Err(format!("{pair}, so the matrix is not symmetric").into());
                }
            }
        }
        Ok(())
    }
}
