//! Seeded random kernels, run one invocation at a time, against every claim that the analysis makes.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::model::*;
use super::{LINE, Launch};
use crate::analysis::{Footprint, Interval, Summary, U32Range};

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
                let kind = if self.0.random_bool(0.8) {
                    Line::For
                } else {
                    Line::Repeat
                };
                kind(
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
                match self.0.random_bool(0.85) {
                    true => Line::If(self.test(left, loops), then, otherwise),
                    false => Line::Switch(left, then, otherwise),
                }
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

/// Whether a footprint lets a thread touch the word at this index.
fn holds(footprint: &Footprint, thread: &Thread, at: u32) -> bool {
    let ids = thread.ids.map(i128::from);
    let mut ranges = ids.iter().zip(footprint.ids);
    let base: i128 = ids
        .iter()
        .zip(footprint.factors)
        .map(|(id, by)| id * by)
        .sum();
    let own = 4 * i128::from(at) - base;
    ranges.all(|(&id, range)| range.contains(Interval::point(id)))
        && footprint.own_bytes().contains(Interval::new(own, own + 3))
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
    let Some(usage) = summary.usage(0) else {
        return accesses().next().map(|_| "no access");
    };
    let finished = threads.iter().all(|thread| thread.turns < MOST_TURNS);
    let stored = |word| accesses().any(|(_, at, stores)| stores && at == word);
    let mut owners = foldhash::HashMap::default();
    let owned = |(thread, at, _): (&Thread, u32, bool)| {
        usage.exclusive.as_ref().is_none_or(|footprint| {
            holds(footprint, thread, at) && *owners.entry(at).or_insert(thread.ids) == thread.ids
        })
    };
    let foreseen = |(thread, at, stores): (&Thread, u32, bool)| {
        stores
            || usage
                .read_footprints
                .iter()
                .any(|read| holds(read, thread, at))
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
        ("its reads", !accesses().all(foreseen)),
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
            workgroups: [grid[0], grid[1], 1].map(U32Range::exactly),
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
        if let Some(usage) = summary.usage(0) {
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
