//! A small language that can be written as WGSL, and run one invocation at a time with no help from the IR.

use std::fmt::{self, Display};

use crate::analysis::Var;

/// The words in `o`.
pub const LEN: u32 = 24;
/// More turns than any loop here takes if its counter does not wrap.
pub const MOST_TURNS: u64 = 400;

/// One invocation's state.
#[derive(Default)]
pub struct Thread {
    /// In the order of [`Var`].
    pub ids: [u32; Var::IDS],
    pub index: u32,
    /// `v`, and the counters of the two levels of loops.
    pub variables: [u32; 3],
    pub any: u32,
    pub turns: u64,
    /// Each index into `o`, and whether it was stored to.
    pub accesses: Vec<(u32, bool)>,
}

pub type Input = (&'static str, fn(&Thread) -> u32);
/// WGSL with `A` and `B` for the operands, and the same in Rust.
pub type Operator<T> = (&'static str, fn(u32, u32) -> T);

pub const VARIABLES: [&str; 3] = ["v", "k", "j"];
pub const INPUTS: [Input; 12] = [
    ("id.x", |t| t.ids[0]),
    ("id.x", |t| t.ids[0]),
    ("id.x", |t| t.ids[0]),
    ("id.y", |t| t.ids[1]),
    ("group.x", |t| t.ids[3]),
    ("group.y", |t| t.ids[4]),
    ("thread", |t| t.index),
    ("params.w", |_| 16),
    ("params.any", |t| t.any),
    ("arrayLength(&o)", |_| LEN),
    ("x[id.x]", |t| t.ids[0].wrapping_mul(t.any) >> 1),
    ("at(id.xy)", |t| t.ids[1] * 16 + t.ids[0]),
];
pub const NUMBERS: [u32; 14] = [0, 1, 1, 2, 2, 3, 4, 6, 8, 12, 23, 24, 1 << 31, u32::MAX];
pub const ADD: Operator<u32> = ("(A + B)", u32::wrapping_add);
pub const TIMES: Operator<u32> = ("(A * B)", u32::wrapping_mul);
pub const ARITHMETIC: [Operator<u32>; 16] = [
    ADD,
    ADD,
    ADD,
    TIMES,
    TIMES,
    ("(A - B)", u32::wrapping_sub),
    ("(A / B)", |a, b| a.checked_div(b).unwrap_or(a)),
    ("(A % B)", |a, b| a.checked_rem(b).unwrap_or(0)),
    ("(A & B)", |a, b| a & b),
    ("(A << B)", u32::wrapping_shl),
    ("(A >> B)", u32::wrapping_shr),
    ("min(A, B)", u32::min),
    ("max(A, B)", u32::max),
    ("u32(max(i32(A), i32(B)))", |a, b| {
        (a as i32).max(b as i32) as u32
    }),
    ("u32(i32(A) / i32(B))", |a, b| {
        (a as i32).checked_div(b as i32).map_or(a, |c| c as u32)
    }),
    ("select(A, B, id.x < 0xffffu)", |_, b| b),
];
pub const LESS: Operator<bool> = ("(A < B)", |a, b| a < b);
pub const COMPARISONS: [Operator<bool>; 8] = [
    LESS,
    LESS,
    ("(A <= B)", |a, b| a <= b),
    ("(A > B)", |a, b| a > b),
    ("(A >= B)", |a, b| a >= b),
    ("(A == B)", |a, b| a == b),
    ("(A != B)", |a, b| a != b),
    ("(i32(A) < i32(B))", |a, b| (a as i32) < b as i32),
];

pub enum Term {
    Number(u32),
    Input(Input),
    Variable(usize),
    Binary(Box<Binary<u32>>),
}

pub struct Binary<T>(pub Operator<T>, pub Term, pub Term);

pub enum Test {
    Plain(Binary<bool>),
    Both(Box<[Self; 2]>),
    Either(Box<[Self; 2]>),
}

pub enum Line {
    Store(Term),
    Load(Term),
    Assign(usize, Term),
    If(Test, Vec<Self>, Vec<Self>),
    /// A counter, its start, its test, its next value and the body.
    For(usize, Term, Test, Term, Vec<Self>),
    /// The same as a loop that tests last.
    Repeat(usize, Term, Test, Term, Vec<Self>),
    /// What to do if a value is 1 or 2, and what to do otherwise.
    Switch(Term, Vec<Self>, Vec<Self>),
    Jump(Jump),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Return,
    Break,
    Continue,
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Through a uniform, as WGSL refuses constants that overflow.
            Self::Number(number) => write!(f, "(params.w - 16u + {number}u)"),
            Self::Input(input) => f.write_str(input.0),
            Self::Variable(variable) => f.write_str(VARIABLES[*variable]),
            Self::Binary(binary) => binary.fmt(f),
        }
    }
}

impl<T> Display for Binary<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.chars().try_for_each(|letter| match letter {
            'A' => self.1.fmt(f),
            'B' => self.2.fmt(f),
            _ => letter.fmt(f),
        })
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(plain) => plain.fmt(f),
            Self::Both(sides) => write!(f, "({} && {})", sides[0], sides[1]),
            Self::Either(sides) => write!(f, "({} || {})", sides[0], sides[1]),
        }
    }
}

pub fn wgsl(lines: &[Line]) -> String {
    let line = |line: &Line| match line {
        Line::Store(index) => format!("o[{index}] = 1u;"),
        Line::Load(index) => format!("{{ let loaded = o[{index}]; }}"),
        Line::Assign(variable, value) => format!("{} = {value};", VARIABLES[*variable]),
        Line::If(test, then, otherwise) => format!(
            "if {test} {{ {} }} else {{ {} }}",
            wgsl(then),
            wgsl(otherwise)
        ),
        Line::For(counter, start, test, next, body) => {
            let name = VARIABLES[*counter];
            format!(
                "for ({name} = {start}; {test}; {name} = {next}) {{ {} }}",
                wgsl(body)
            )
        }
        Line::Repeat(counter, start, test, next, body) => {
            let (name, body) = (VARIABLES[*counter], wgsl(body));
            format!(
                "{name} = {start}; loop {{ {body} continuing {{ {name} = {next}; break if !{test}; }} }}"
            )
        }
        Line::Switch(selector, listed, others) => {
            let (listed, others) = (wgsl(listed), wgsl(others));
            format!("switch {selector} {{ case 1u, 2u: {{ {listed} }} default: {{ {others} }} }}")
        }
        Line::Jump(Jump::Return) => "return;".to_owned(),
        Line::Jump(Jump::Break) => "break;".to_owned(),
        Line::Jump(Jump::Continue) => "continue;".to_owned(),
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

impl Thread {
    fn value(&self, term: &Term) -> u32 {
        match term {
            Term::Number(number) => *number,
            Term::Input(input) => input.1(self),
            Term::Variable(variable) => self.variables[*variable],
            Term::Binary(binary) => self.apply(binary),
        }
    }

    fn apply<T>(&self, Binary(operator, a, b): &Binary<T>) -> T {
        operator.1(self.value(a), self.value(b))
    }

    fn holds(&self, test: &Test) -> bool {
        match test {
            Test::Plain(plain) => self.apply(plain),
            Test::Both(sides) => sides.iter().all(|side| self.holds(side)),
            Test::Either(sides) => sides.iter().any(|side| self.holds(side)),
        }
    }

    pub fn run(&mut self, lines: &[Line]) -> Result<(), Jump> {
        for line in lines {
            match line {
                Line::Store(index) => self.accesses.push((self.value(index), true)),
                Line::Load(index) => self.accesses.push((self.value(index), false)),
                Line::Assign(variable, value) => self.variables[*variable] = self.value(value),
                Line::If(test, then, otherwise) => {
                    self.run(if self.holds(test) { then } else { otherwise })?
                }
                Line::Switch(selector, listed, others) => {
                    let is_listed = matches!(self.value(selector), 1 | 2);
                    match self.run(if is_listed { listed } else { others }) {
                        Err(Jump::Break) => {}
                        other => other?,
                    }
                }
                Line::For(counter, start, test, next, body)
                | Line::Repeat(counter, start, test, next, body) => {
                    let tests_first = matches!(line, Line::For(..));
                    self.variables[*counter] = self.value(start);
                    loop {
                        self.turns += 1;
                        if tests_first && !self.holds(test) {
                            break;
                        }
                        match self.run(body) {
                            _ if self.turns >= MOST_TURNS => return Err(Jump::Return),
                            Err(Jump::Return) => return Err(Jump::Return),
                            Err(Jump::Break) => break,
                            _ => self.variables[*counter] = self.value(next),
                        }
                        if !tests_first && !self.holds(test) {
                            break;
                        }
                    }
                }
                Line::Jump(jump) => return Err(*jump),
            }
        }
        Ok(())
    }
}
