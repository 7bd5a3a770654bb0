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
    table::{Case, Row, Table},
    types::Scalar,
};
use crate::{Buffer, Program};

/// A compiler's time grows faster than its kernel, so the table is split.
const ROWS_IN_A_KERNEL: usize = 32;

/// A result that is never stored must not pass as a zero.
const UNWRITTEN: u32 = 0x7fc0_dead;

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
            Form::Folded => 8,
        };
        let widest = row.operands.iter().map(|ty| ty.components()).max();
        row.cases
            .truncate(numbers.div_ceil(widest.unwrap_or(1).max(row.result.components())));
    }
    let batch = |rows: &[Row]| Batch {
        program: program(rows, form, f16),
        rows: rows.to_vec(),
    };
    rows.chunks(ROWS_IN_A_KERNEL).map(batch).collect()
}

impl Batch {
    /// Describes each operation that has a wrong result, given the buffer `results`.
    pub fn failures(&self, results: &[u32]) -> Vec<String> {
        let mut results = results.chunks(result_stride(&self.rows));
        let mut failures = Vec::new();
        for row in &self.rows {
            let wrong = row.cases.iter().filter_map(|case| {
                let words = &results.next().expect("a result")[..case.expected.len()];
                let found: Vec<f64> = words
                    .iter()
                    .map(|&word| row.result.scalar.number(word))
                    .collect();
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

    /// Statements that compute a case from the words `w1`, `w2` and so on, into the words `r0`, `r1` and so on.
    fn branch(&self, form: Form, case: &Case, turn: usize) -> String {
        // A bit for each operand that is a literal. They change from one case to the next.
        let all = (1 << self.operands.len()) - 1;
        let literals = if form == Form::Loaded {
            0
        } else {
            all - turn % all
        };
        let (mut text, mut first) = (String::new(), 1);
        if form == Form::Constant {
            text += &format!(
                "    const result: {} = {};\n",
                self.result,
                self.with_literals(case)
            );
        } else {
            for (at, (ty, numbers)) in self.operands.iter().zip(&case.operands).enumerate() {
                let words = first..first + ty.components();
                first = words.end;
                let value = match literals >> at & 1 {
                    1 => ty.literal(numbers),
                    _ => ty.construct(words.map(|word| ty.scalar.decoding(&format!("w{word}")))),
                };
                text += &format!("    let x{at} = {value};\n");
            }
            let value = self.spell(|at| format!("x{at}"));
            text += &format!("    let result: {} = {value};\n", self.result);
        }
        for at in 0..self.result.components() {
            let word = self
                .result
                .scalar
                .encoding(&self.result.component("result", at));
            text += &format!("    r{at} = {word};\n");
        }
        text
    }
}

/// The words that hold one result of any of these rows.
fn result_stride(rows: &[Row]) -> usize {
    rows.iter()
        .map(|row| row.result.components())
        .fold(1, usize::max)
}

/// Each invocation computes one case. Its first word of `operands` chooses the branch that does so.
///
/// The branches share their loads and stores, which take a software device far longer to compile than arithmetic.
fn program(rows: &[Row], form: Form, f16: bool) -> Program {
    let words = |row: &Row| row.operands.iter().map(|ty| ty.components()).sum();
    let stride = 1 + rows.iter().map(words).fold(0, usize::max);
    let (mut operands, mut branches, mut count) = (Vec::new(), String::new(), 0);
    for row in rows {
        for (turn, case) in row.cases.iter().enumerate() {
            if turn == 0 || form != Form::Loaded {
                count += 1;
                branches += &format!("if w0 == {count} {{\n{}}}\n", row.branch(form, case, turn));
            }
            operands.push(count);
            for (ty, numbers) in row.operands.iter().zip(&case.operands) {
                operands.extend(numbers.iter().map(|&x| ty.scalar.word(x)));
            }
            operands.resize(operands.len().next_multiple_of(stride), 0);
        }
    }
    let (workgroups, width) = ((operands.len() / stride).div_ceil(64), result_stride(rows));
    operands.resize(workgroups * 64 * stride, 0);
    let lines = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let loads = lines(stride, &|at| {
        format!("let w{at} = operands[id.x * {stride} + {at}];\n")
    });
    let variables = lines(width, &|at| format!("var r{at} = {UNWRITTEN}u;\n"));
    let stores = lines(width, &|at| {
        format!("results[id.x * {width} + {at}] = r{at};\n")
    });
    let enable = if f16 { "enable f16;\n" } else { "" };
    let source = format!(
        "{enable}@group(0) @binding(0) var<storage> operands: array<u32>;\n\
         @group(0) @binding(1) var<storage, read_write> results: array<u32>;\n\
         @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{\n\
         {loads}{variables}{branches}{stores}}}\n"
    );
    Program {
        source,
        workgroups: workgroups as u32,
        overrides: Vec::new(),
        buffers: vec![
            Buffer::new("operands", operands),
            Buffer::new("results", vec![UNWRITTEN; workgroups * 64 * width]),
        ],
    }
}
