//! Every operator and built-in function of WGSL that computes a value from values, over each type and edge value.
//!
//! The expected results come from the specification. Operands for which it allows any result are left out.

mod conversions;
mod floats;
mod geometry;
mod integers;
mod interval;
mod table;
mod types;

use self::{
    table::{Case, MOST_CASES, Row, Table},
    types::{Scalar, Type},
};
use crate::{Buffer, Program};

/// A compiler's time grows faster than its kernel, so the table is split.
const ROWS_IN_A_KERNEL: usize = 32;

/// Where an operation's operands come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each is loaded from a buffer.
    Loaded,
    /// Each is a literal, so that the operation is a const-expression.
    Constant,
    /// Some or all are `let`s of literals, which a compiler may fold by the rules that hold at run time.
    Folded,
}

/// A kernel that computes some rows of the table.
pub struct Batch {
    /// It writes the buffer `results`.
    pub program: Program,
    rows: Vec<Row>,
}

/// The kernels for the operations that involve `f16`, or for all the others.
pub fn batches(form: Form, f16: bool) -> Vec<Batch> {
    let mut table = Table::new();
    for add in [integers::add, floats::add, geometry::add, conversions::add] {
        add(&mut table);
    }
    let mut rows = table.rows;
    rows.retain(|row| {
        f16 == (row.operands.iter().chain([&row.result])).any(|ty| ty.scalar == Scalar::F16)
    });
    for row in &mut rows {
        row.cases
            .retain(|case| case.may_be_constant || form != Form::Constant);
        // In two of the forms, each case has code of its own.
        let numbers = match form {
            Form::Loaded => continue,
            Form::Constant => 40_usize,
            Form::Folded => 12,
        };
        let widest = row.operands.iter().map(|ty| ty.components()).max();
        row.cases
            .truncate(numbers.div_ceil(widest.unwrap_or(1).max(row.result.components())));
    }
    let batch = |rows: &[Row]| Batch {
        program: Writer::default().program(rows, form, f16),
        rows: rows.to_vec(),
    };
    rows.chunks(ROWS_IN_A_KERNEL).map(batch).collect()
}

impl Batch {
    /// Describes each operation that has a wrong result, given the buffer `results`.
    pub fn failures(&self, results: &[u32]) -> Vec<String> {
        let mut words = results.iter();
        let mut failures = Vec::new();
        for row in &self.rows {
            let wrong = row.cases.iter().filter_map(|case| {
                let mut next = || row.result.scalar.number(*words.next().expect("a result"));
                let found: Vec<f64> = case.expected.iter().map(|_| next()).collect();
                let at = (0..found.len()).find(|&at| !case.expected[at].contains(found[at]))?;
                let (found, low, high) = (found[at], case.expected[at].low, case.expected[at].high);
                let call = row.with_literals(case);
                Some(format!(
                    "`{call}` has {found:?} at {at}, not {low:?} to {high:?}"
                ))
            });
            let wrong: Vec<String> = wrong.collect();
            let (count, all) = (wrong.len(), row.cases.len());
            failures.extend(
                wrong
                    .first()
                    .map(|it| format!("{it} ({count} of {all} are wrong)")),
            );
        }
        failures
    }
}

impl Row {
    /// Its WGSL, given that of each operand.
    fn spell(&self, operand: impl Fn(usize) -> String) -> String {
        let text = self.template.replace("$T", &self.result.to_string());
        (0..self.operands.len()).fold(text, |text, at| {
            text.replace(&format!("${at}"), &operand(at))
        })
    }

    fn with_literals(&self, case: &Case) -> String {
        self.spell(|at| self.operands[at].literal(&case.operands[at]))
    }
}

#[derive(Default)]
struct Writer {
    body: String,
    operands: Vec<u32>,
    results: usize,
}

impl Writer {
    fn program(mut self, rows: &[Row], form: Form, f16: bool) -> Program {
        for row in rows {
            match form {
                Form::Loaded => self.loaded(row),
                Form::Constant => self.constant(row),
                Form::Folded => self.folded(row),
            }
        }
        let (enable, body) = (if f16 { "enable f16;\n" } else { "" }, self.body);
        let source = format!(
            "{enable}@group(0) @binding(0) var<storage> operands: array<u32>;\n\
             @group(0) @binding(1) var<storage, read_write> results: array<u32>;\n\
             @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{\n\
             let i = id.x;\n{body}}}\n"
        );
        // No buffer may be empty, and a result that is never stored must not pass as a zero.
        self.operands.push(0);
        let results = vec![0x7fc0_dead; self.results];
        Program {
            source,
            workgroups: MOST_CASES as u32 / 64,
            overrides: Vec::new(),
            buffers: vec![
                Buffer::new("operands", self.operands),
                Buffer::new("results", results),
            ],
        }
    }

    /// Invocation `i` computes case `i`.
    fn loaded(&mut self, row: &Row) {
        self.body += &format!("if i < {} {{\n", row.cases.len());
        for (at, &ty) in row.operands.iter().enumerate() {
            let value = self.load(ty, row.cases.iter().map(|case| &case.operands[at][..]));
            self.body += &format!("    let x{at} = {value};\n");
        }
        self.store(
            row.result,
            &row.spell(|at| format!("x{at}")),
            row.cases.len(),
        );
        self.body += "}\n";
    }

    /// Invocation 0 stores every case.
    fn constant(&mut self, row: &Row) {
        self.body += "if i == 0 {\n";
        for case in &row.cases {
            self.body += &format!("{{\n    const known = {};\n", row.with_literals(case));
            self.store(row.result, "known", 1);
            self.body += "}\n";
        }
        self.body += "}\n";
    }

    /// Invocation 0 computes every case. Which operands are literals changes from one to the next.
    fn folded(&mut self, row: &Row) {
        self.body += "if i == 0 {\n";
        for (case, turn) in row.cases.iter().zip(0..) {
            let literals = (1 << row.operands.len()) - 1;
            let literals = literals - turn % literals;
            self.body += "{\n";
            for (at, (&ty, numbers)) in row.operands.iter().zip(&case.operands).enumerate() {
                let value = match literals >> at & 1 {
                    1 => ty.literal(numbers),
                    _ => self.load(ty, [&numbers[..]].into_iter()),
                };
                self.body += &format!("    let x{at} = {value};\n");
            }
            self.store(row.result, &row.spell(|at| format!("x{at}")), 1);
            self.body += "}\n";
        }
        self.body += "}\n";
    }

    /// Puts values in the buffer `operands`, and returns WGSL that loads the one at `i`.
    fn load<'a>(&mut self, ty: Type, values: impl Iterator<Item = &'a [f64]>) -> String {
        let (first, width) = (self.operands.len(), ty.components());
        self.operands
            .extend(values.flatten().map(|&x| ty.scalar.word(x)));
        let word = |at| format!("operands[i * {width} + {}]", first + at);
        ty.construct((0..width).map(|at| ty.scalar.decoding(&word(at))))
    }

    /// Stores a result for each of the first `count` invocations.
    fn store(&mut self, ty: Type, value: &str, count: usize) {
        self.body += &format!("    let result: {ty} = {value};\n");
        for at in 0..ty.components() {
            let word = ty.scalar.encoding(&ty.component("result", at));
            let (width, index) = (ty.components(), self.results + at);
            self.body += &format!("    results[i * {width} + {index}] = {word};\n");
        }
        self.results += count * ty.components();
    }
}
