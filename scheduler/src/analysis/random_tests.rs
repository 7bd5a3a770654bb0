//! Seeded random kernels, run one invocation at a time, against every claim that the analysis makes.

use std::fmt::{self, Display};

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::tests::{LINE, Launch};
use super::{Summary, Var, Word};

/// The words in `o`.
const LEN: u32 = 24;
/// More turns than any loop here takes if its counter does not wrap.
const MOST_TURNS: u64 = 400;

/// One invocation's state.
#[derive(Default)]
struct Thread {
    /// In the order of [`Var`].
    ids: [u32; Var::IDS],
    index: u32,
    /// `v`, and the counters of the two levels of loops.
    variables: [u32; 3],
    any: u32,
    turns: u64,
    /// Each index into `o`, and whether it was stored to.
    accesses: Vec<(u32, bool)>,
}

type Input = (&'static str, fn(&Thread) -> u32);
/// WGSL with `A` and `B` for the operands, and the same in Rust.
type Operator<T> = (&'static str, fn(u32, u32) -> T);

const VARIABLES: [&str; 3] = ["v", "k", "j"];
const INPUTS: [Input; 12] = [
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
const NUMBERS: [u32; 14] = [0, 1, 1, 2, 2, 3, 4, 6, 8, 12, 23, 24, 1 << 31, u32::MAX];
const ADD: Operator<u32> = ("(A + B)", u32::wrapping_add);
const TIMES: Operator<u32> = ("(A * B)", u32::wrapping_mul);
const ARITHMETIC: [Operator<u32>; 16] = [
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
const LESS: Operator<bool> = ("(A < B)", |a, b| a < b);
const COMPARISONS: [Operator<bool>; 8] = [
    LESS,
    LESS,
    ("(A <= B)", |a, b| a <= b),
    ("(A > B)", |a, b| a > b),
    ("(A >= B)", |a, b| a >= b),
    ("(A == B)", |a, b| a == b),
    ("(A != B)", |a, b| a != b),
    ("(i32(A) < i32(B))", |a, b| (a as i32) < b as i32),
];

enum Term {
    Number(u32),
    Input(Input),
    Variable(usize),
    Binary(Box<Binary<u32>>),
}

struct Binary<T>(Operator<T>, Term, Term);

enum Test {
    Plain(Binary<bool>),
    Both(Box<[Self; 2]>),
    Either(Box<[Self; 2]>),
}

enum Line {
    Store(Term),
    Load(Term),
    Assign(usize, Term),
    If(Test, Vec<Self>, Vec<Self>),
    /// A counter, its start, its test, its next value and the body.
    For(usize, Term, Test, Term, Vec<Self>),
    Jump(Jump),
}

#[derive(Clone, Copy, PartialEq)]
enum Jump {
    Return,
    Break,
    Continue,
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Through a call, so that naga does not refuse constants that overflow.
            Self::Number(number) => write!(f, "at(vec2({number}u, 0u))"),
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

fn wgsl(lines: &[Line]) -> String {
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

    fn run(&mut self, lines: &[Line]) -> Result<(), Jump> {
        for line in lines {
            match line {
                Line::Store(index) => self.accesses.push((self.value(index), true)),
                Line::Load(index) => self.accesses.push((self.value(index), false)),
                Line::Assign(variable, value) => self.variables[*variable] = self.value(value),
                Line::If(test, then, otherwise) => {
                    self.run(if self.holds(test) { then } else { otherwise })?
                }
                Line::For(counter, start, test, next, body) => {
                    self.variables[*counter] = self.value(start);
                    while self.holds(test) {
                        self.turns += 1;
                        match self.run(body) {
                            _ if self.turns >= MOST_TURNS => return Err(Jump::Return),
                            Err(Jump::Return) => return Err(Jump::Return),
                            Err(Jump::Break) => break,
                            _ => self.variables[*counter] = self.value(next),
                        }
                    }
                }
                Line::Jump(jump) => return Err(*jump),
            }
        }
        Ok(())
    }
}

/// Writes code that is mostly like people's, so that much of it can be proved.
struct Author(SmallRng);

impl Author {
    fn number(&mut self) -> Term {
        Term::Number(*NUMBERS.choose(&mut self.0).unwrap())
    }

    fn term(&mut self, depth: u32, loops: usize) -> Term {
        match self.0.random_range(0..if depth == 0 { 6 } else { 10 }) {
            0..3 => Term::Input(*INPUTS.choose(&mut self.0).unwrap()),
            3 => self.number(),
            4 | 5 => Term::Variable(self.0.random_range(loops.min(1)..=loops)),
            _ => {
                let left = self.term(depth - 1, loops);
                self.operation(left, depth - 1, loops)
            }
        }
    }

    fn operation(&mut self, left: Term, depth: u32, loops: usize) -> Term {
        let operator = *ARITHMETIC.choose(&mut self.0).unwrap();
        let varies = self
            .0
            .random_bool(if operator.0 == ADD.0 { 0.6 } else { 0.15 });
        let right = if varies {
            self.term(depth, loops)
        } else {
            self.number()
        };
        Term::Binary(Box::new(Binary(operator, left, right)))
    }

    fn test(&mut self, left: Term, loops: usize) -> Test {
        let right = if self.0.random_bool(0.8) {
            self.number()
        } else {
            self.term(1, loops)
        };
        let plain = Test::Plain(Binary(
            *COMPARISONS.choose(&mut self.0).unwrap(),
            left,
            right,
        ));
        let join = match self.0.random_range(0..10) {
            0 => Test::Both,
            1 => Test::Either,
            _ => return plain,
        };
        let other = self.term(1, loops);
        join(Box::new([plain, self.test(other, loops)]))
    }

    fn lines(&mut self, depth: u32, loops: usize) -> Vec<Line> {
        (0..self.0.random_range(1..3))
            .map(|_| self.line(depth, loops))
            .collect()
    }

    fn line(&mut self, depth: u32, loops: usize) -> Line {
        match self.0.random_range(0..if depth == 0 { 7 } else { 16 }) {
            0..5 => Line::Store(self.term(2, loops)),
            5 if self.0.random() => Line::Load(self.term(2, loops)),
            5 | 6 => Line::Assign(self.0.random_range(0..=loops), self.term(2, loops)),
            12.. if loops < 2 => {
                let counter = || Term::Variable(loops + 1);
                let start = if self.0.random() {
                    Term::Number(0)
                } else {
                    self.term(1, loops)
                };
                let next = match self.0.random() {
                    true => Term::Binary(Box::new(Binary(ADD, counter(), self.number()))),
                    false => self.operation(counter(), 0, loops),
                };
                Line::For(
                    loops + 1,
                    start,
                    self.test(counter(), loops),
                    next,
                    self.lines(depth - 1, loops + 1),
                )
            }
            kind => {
                let jumps =
                    &[Jump::Return, Jump::Break, Jump::Continue][..if loops > 0 { 3 } else { 1 }];
                let then = match kind {
                    7 | 8 => vec![Line::Jump(*jumps.choose(&mut self.0).unwrap())],
                    _ => self.lines(depth - 1, loops),
                };
                let otherwise = if kind == 9 {
                    self.lines(depth - 1, loops)
                } else {
                    Vec::new()
                };
                let left = self.term(1, loops);
                Line::If(self.test(left, loops), then, otherwise)
            }
        }
    }
}

fn run_all(
    lines: &[Line],
    [width, height]: [u32; 2],
    [across, down]: [u32; 2],
    any: u32,
) -> Vec<Thread> {
    let places = (0..height * down).flat_map(|y| (0..width * across).map(move |x| (x, y)));
    let threads = places.map(|(x, y)| {
        let mut thread = Thread {
            ids: [x, y, 0, x / width, y / height, 0, x % width, y % height, 0],
            index: y % height * width + x % width,
            variables: [x, 0, 0],
            any,
            ..Thread::default()
        };
        _ = thread.run(lines);
        thread
    });
    threads.collect()
}

/// The first claim of `summary` that the threads show to be false.
fn false_claim(summary: &Summary, threads: &[Thread]) -> Option<&'static str> {
    if threads.iter().any(|thread| thread.turns > summary.turns) {
        return Some("its most turns");
    }
    let accesses = || {
        threads.iter().flat_map(|thread| {
            thread
                .accesses
                .iter()
                .map(move |&(at, stores)| (thread, at, stores))
        })
    };
    let Some(usage) = summary
        .usages
        .iter()
        .find(|usage| usage.global.index() == 0)
    else {
        return accesses().next().map(|_| "no access");
    };
    let finished = threads.iter().all(|thread| thread.turns < MOST_TURNS);
    let stored = |word| accesses().any(|(_, at, stores)| stores && at == word);
    let mut owners = foldhash::HashMap::default();
    let owned = |(thread, at, _): (&Thread, u32, bool)| {
        let Some(footprint) = &usage.exclusive else {
            return true;
        };
        let ids = thread.ids.map(i128::from);
        let within = ids
            .iter()
            .zip(footprint.ids)
            .all(|(id, range)| (range.low..=range.high).contains(id));
        let own = 4 * i128::from(at)
            - ids
                .iter()
                .zip(footprint.factors)
                .map(|(id, by)| id * by)
                .sum::<i128>();
        let bytes = footprint.own_bytes();
        within
            && bytes.low <= own
            && own + 3 <= bytes.high
            && *owners.entry(at).or_insert(ids) == ids
    };
    [
        (
            "no load",
            !usage.reads && accesses().any(|access| !access.2),
        ),
        (
            "in bounds",
            usage.in_bounds && accesses().any(|access| access.1 >= LEN),
        ),
        (
            "a whole write",
            usage.whole && finished && !(0..LEN).all(stored),
        ),
        ("its footprint", !accesses().all(owned)),
    ]
    .into_iter()
    .find_map(|(claim, is_false)| is_false.then_some(claim))
}

#[test]
fn no_claim_about_a_random_kernel_is_false() {
    let seeds =
        std::env::var("KERNELGRAPH_TEST_SEEDS").map_or(1500, |seeds| seeds.parse().unwrap());
    let sizes = [
        ("4", [4, 1]),
        ("8", [8, 1]),
        ("1", [1, 1]),
        ("4, 2", [4, 2]),
        ("3, 1", [3, 1]),
    ];
    let grids = [[6, 1], [6, 1], [3, 1], [8, 1], [1, 1], [2, 2], [1, 6]];
    let mut proved = [0; 4];
    for seed in 0..seeds {
        let mut author = Author(SmallRng::seed_from_u64(seed));
        let (size, extent) = *sizes.choose(&mut author.0).unwrap();
        let grid = *grids.choose(&mut author.0).unwrap();
        let lines = author.lines(2, 0);
        let body = format!("var v = i; var k = 0u; var j = 0u; {}", wgsl(&lines));
        let launch = Launch {
            size,
            workgroups: [grid[0], grid[1], 1].map(Word::exactly),
            bytes: 4 * u64::from(LEN),
            ..LINE
        };
        let summary = launch.summary(&body);
        for any in [0, 5, u32::MAX] {
            let claim = false_claim(&summary, &run_all(&lines, extent, grid, any));
            assert_eq!(
                claim, None,
                "seed {seed}, size {size}, grid {grid:?}, any {any}:\n{body}"
            );
        }
        if let Some(usage) = summary
            .usages
            .first()
            .filter(|usage| usage.global.index() == 0)
        {
            let ends = summary.turns > 0 && summary.endless_loop.is_none();
            let claims = [
                usage.whole,
                usage.exclusive.is_some(),
                usage.in_bounds,
                ends,
            ];
            (0..4).for_each(|claim| proved[claim] += u64::from(claims[claim]));
        }
    }
    assert!(
        proved.iter().all(|&count| count >= seeds / 100),
        "{proved:?}"
    );
}
