//! The rules for operations on whole vectors and matrices. A matrix's numbers are listed column by column.

use super::{
    interval::Interval,
    table::Table,
    types::Scalar::{self, *},
};

pub fn add(table: &mut Table) {
    for ty in [F32, F16] {
        for width in 1..=4 {
            vectors(table, ty, width);
        }
        table.whole("cross($0, $1)", [ty.vector(3); 2], [1, 3], |[a, b]| {
            let term = |(i, j): (usize, usize)| a[i] * b[j] - a[j] * b[i];
            [(1, 2), (2, 0), (0, 1)].map(term).into()
        });
        for columns in 2..=4 {
            (2..=4).for_each(|rows| matrices(table, ty, columns, rows));
            // WGSL bounds no determinant's error, but small integers leave no room for any.
            let small = (
                ty.matrix(columns, columns),
                vec![-2.0, -1.0, 0.0, 1.0, 2.0, 3.0],
            );
            table.whole_among("determinant($0)", [small], [1, 1], |[m]| {
                let rows: Vec<usize> = (0..columns).collect();
                vec![ty.exactly(determinant(m, columns, &rows))]
            });
        }
    }
    for ty in [Bool, I32, U32, F32, F16] {
        components(table, ty);
    }
}

fn length(a: &[Interval]) -> Interval {
    Interval::dot(a, a).sqrt()
}

fn pairs(
    a: &[Interval],
    b: &[Interval],
    rule: impl Fn(Interval, Interval) -> Interval,
) -> Vec<Interval> {
    a.iter().zip(b).map(|(&a, &b)| rule(a, b)).collect()
}

fn vectors(table: &mut Table, ty: Scalar, width: usize) {
    let (vector, shape, one) = (ty.vector(width), [1, width], ty.exactly(1.0));
    table.whole("length($0)", [vector], [1, 1], |[a]| vec![length(a)]);
    table.whole("distance($0, $1)", [vector; 2], [1, 1], |[a, b]| {
        vec![length(&pairs(a, b, |a, b| a - b))]
    });
    if width == 1 {
        return;
    }
    table.whole("dot($0, $1)", [vector; 2], [1, 1], |[a, b]| {
        vec![Interval::dot(a, b)]
    });
    table.whole("normalize($0)", [vector], shape, |[a]| {
        a.iter().map(|&x| x / length(a)).collect()
    });
    table.whole(
        "faceForward($0, $1, $2)",
        [vector; 3],
        shape,
        |[a, b, c]| {
            let dot = Interval::dot(b, c);
            let turn = |&x: &Interval| if dot.high < 0.0 { x } else { -x };
            a.iter()
                .map(|x| turn(x).only_if(!dot.contains(0.0)))
                .collect()
        },
    );
    table.whole("reflect($0, $1)", [vector; 2], shape, |[a, b]| {
        pairs(a, b, |x, y| x - ty.exactly(2.0) * Interval::dot(a, b) * y)
    });
    let operands = [vector, vector, ty.vector(1)];
    table.whole("refract($0, $1, $2)", operands, shape, |[a, b, ratio]| {
        let (z, dot) = (ratio[0], Interval::dot(b, a));
        let k = one - z * z * (one - dot * dot);
        pairs(a, b, |x, y| match k.high < 0.0 {
            true => ty.exactly(0.0),
            false => z * x - (z * dot + k.sqrt()) * y,
        })
    });
}

fn transpose(matrix: &[Interval], rows: usize) -> Vec<Interval> {
    let row = |row| matrix.iter().copied().skip(row).step_by(rows);
    (0..rows).flat_map(row).collect()
}

/// The product of two matrices, of which the first has `inner` columns.
fn product(a: &[Interval], b: &[Interval], inner: usize) -> Vec<Interval> {
    let rows = transpose(a, a.len() / inner);
    let column = |column| {
        rows.chunks(inner)
            .map(move |row| Interval::dot(row, column))
    };
    b.chunks(inner).flat_map(column).collect()
}

/// The determinant of the last columns of a matrix, in the given rows.
fn determinant(matrix: &[Interval], size: usize, rows: &[usize]) -> f64 {
    let term = |at: usize| {
        let others = [&rows[..at], &rows[at + 1..]].concat();
        let entry = matrix[(size - rows.len()) * size + rows[at]].low;
        (-1_f64).powi(at as i32) * entry * determinant(matrix, size, &others)
    };
    match rows {
        [] => 1.0,
        _ => (0..rows.len()).map(term).sum(),
    }
}

fn matrices(table: &mut Table, ty: Scalar, columns: usize, rows: usize) {
    let (matrix, shape, scalar) = (ty.matrix(columns, rows), [columns, rows], ty.vector(1));
    table.whole("transpose($0)", [matrix], [rows, columns], |[m]| {
        transpose(m, rows)
    });
    table.whole(
        "$0 * $1",
        [matrix, ty.vector(columns)],
        [1, rows],
        |[m, v]| product(m, v, columns),
    );
    table.whole(
        "$0 * $1",
        [ty.vector(rows), matrix],
        [1, columns],
        |[v, m]| product(v, m, rows),
    );
    // Each shape meets one of the three that it can be multiplied by, and each pair of sizes is met.
    let outer = 2 + (columns + rows) % 3;
    let operands = [matrix, ty.matrix(outer, columns)];
    table.whole("$0 * $1", operands, [outer, rows], |[a, b]| {
        product(a, b, columns)
    });
    let scaled = |m: &[Interval], by: Interval| m.iter().map(|&x| x * by).collect();
    if (columns + rows).is_multiple_of(2) {
        table.whole("$0 + $1", [matrix; 2], shape, |[a, b]| {
            pairs(a, b, |a, b| a + b)
        });
        table.whole("$0 * $1", [matrix, scalar], shape, |[m, s]| scaled(m, s[0]));
        let other = if ty == F32 { F16 } else { F32 };
        table.whole("$T($0)", [matrix], shape, |[m]| {
            m.iter().map(|x| other.rounded([x.low])).collect()
        });
    } else {
        table.whole("$0 - $1", [matrix; 2], shape, |[a, b]| {
            pairs(a, b, |a, b| a - b)
        });
        table.whole("$0 * $1", [scalar, matrix], shape, |[s, m]| scaled(m, s[0]));
        let column = (U32.vector(1), (0..columns).map(|at| at as f64).collect());
        table.whole_among(
            "$0[$1]",
            [(matrix, ty.moderate()), column],
            [1, rows],
            |[m, at]| m[at[0].low as usize * rows..][..rows].into(),
        );
    }
}

/// Constructors, swizzles and indices.
fn components(table: &mut Table, ty: Scalar) {
    let ([one, two, three, four], zero) = ([1, 2, 3, 4].map(|it| ty.vector(it)), ty.exactly(0.0));
    table.whole("$T($0)", [one], [1, 3], |[a]| vec![a[0]; 3]);
    table.whole("$T($0, $1, $2)", [one, two, one], [1, 4], |all| {
        all.concat()
    });
    table.whole(&format!("$T({three}(), $0)"), [one], [1, 4], |[a]| {
        vec![zero, zero, zero, a[0]]
    });
    table.whole("$0.wxx", [four], [1, 3], |[a]| vec![a[3], a[0], a[0]]);
    let index = (I32.vector(1), vec![0.0, 1.0, 2.0]);
    table.whole_among("$0[$1]", [(three, ty.edges()), index], [1, 1], |[a, at]| {
        vec![a[at[0].low as usize]]
    });
}
