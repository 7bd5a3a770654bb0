//! Seeded random kernels in random graphs, against the same arithmetic on the CPU.

use kernelgraph_ir::Mapping;
use kernelgraph_wgpu::{
    Buffer, Count, Device, Executable, Kernel, Op, Optimize, Result,
    internal::{Choice, Recipe},
};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use super::trial::{Trial, everywhere};

const WIDTH: u32 = 20;
const BUFFERS: usize = 5;
const MOST_WORKGROUPS: u32 = 65_535;

/// Which element the invocation for element `n` reads or writes.
#[derive(Clone, Copy)]
enum Index {
    Own,
    Reversed,
    Shifted(u32),
    /// By row and column, which comes to `n` again.
    Rebuilt,
    First,
    Gathered,
}

/// What an invocation can see.
struct Context<'a> {
    n: u32,
    k: u32,
    a: &'a [u32],
    b: &'a [u32],
}

impl Index {
    fn wgsl(self) -> String {
        match self {
            Self::Own => "n".to_owned(),
            Self::Reversed => "LEN - 1u - n".to_owned(),
            Self::Shifted(by) => format!("(n + {by}u) % LEN"),
            Self::Rebuilt => "join(n / 7u, n % 7u)".to_owned(),
            Self::First => "0".to_owned(),
            Self::Gathered => "b[n] % arrayLength(&b)".to_owned(),
        }
    }

    fn at(self, Context { n, b, .. }: &Context<'_>) -> usize {
        let len = b.len() as u32;
        let at = match self {
            Self::Own | Self::Rebuilt => *n,
            Self::Reversed => len - 1 - n,
            Self::Shifted(by) => (n + by) % len,
            Self::First => 0,
            Self::Gathered => b[*n as usize] % len,
        };
        at as usize
    }
}

enum Term {
    A(Index),
    /// `a`, seen as an array of `i32`.
    Signed(Index),
    B(Index),
    K,
    N,
    Number(u32),
    /// A helper that loops, branches and keeps a private count.
    Stirred(Box<Self>),
    Binary(usize, Box<[Self; 2]>),
}

type Operator = (&'static str, fn(u32, u32) -> u32);

const OPERATORS: [Operator; 5] = [
    ("plus", u32::wrapping_add),
    ("times", |x, y| x.wrapping_mul(y | 1)),
    ("blend", |x, y| x ^ (y >> 3)),
    ("max", u32::max),
    ("choose", |x, y| {
        if x % 3 == 0 || (y > 9 && y % 2 == 0) {
            x
        } else {
            y
        }
    }),
];

const HELPERS: &str = "@group(1) @binding(0) var<storage> signed: array<i32>;
    var<private> calls: u32;
    fn join(row: u32, column: u32) -> u32 { return row * 7u + column; }
    fn plus(x: u32, y: u32) -> u32 { return x + y; }
    fn times(x: u32, y: u32) -> u32 { var v = vec2(x, y); v.y |= 1u; return v.x * v.y; }
    fn blend(x: u32, y: u32) -> u32 { return x ^ (y >> 3u); }
    fn choose(x: u32, y: u32) -> u32 { if x % 3u == 0u || (y > 9u && y % 2u == 0u) { return x; } return y; }
    fn bump(v: ptr<function, u32>, by: u32) { *v += by; }
    fn stir(x: u32) -> u32 {
        calls++;
        var v = x;
        for (var turn = 0u; turn < 3u; turn++) {
            switch v % 4u { case 0u, 1u: { continue; } case 2u: { bump(&v, 5u); } default: { v = v * 9u + turn; } }
        }
        return v + calls;
    }";

impl Term {
    fn random(rng: &mut SmallRng, depth: u32, stray: f64) -> Self {
        let far = [
            Index::Reversed,
            Index::Shifted(rng.random_range(1..70)),
            Index::First,
            Index::Gathered,
        ];
        let index = *if rng.random_bool(stray) {
            &far[..]
        } else {
            &[Index::Own, Index::Own, Index::Rebuilt]
        }
        .choose(rng)
        .unwrap();
        match rng.random_range(if depth == 0 { 0..8 } else { 6..14 }) {
            0 => Self::K,
            1 => Self::N,
            2 => Self::Number(rng.random()),
            3 => Self::Signed(index),
            4 | 6 => Self::A(index),
            5 | 7 => Self::B(index),
            8 => Self::Stirred(Box::new(Self::random(rng, depth - 1, stray))),
            _ => Self::Binary(
                rng.random_range(0..OPERATORS.len()),
                Box::new([(); 2].map(|()| Self::random(rng, depth - 1, stray))),
            ),
        }
    }

    fn wgsl(&self) -> String {
        match self {
            Self::A(index) => format!("a[{}]", index.wgsl()),
            Self::Signed(index) => format!("u32(signed[{}])", index.wgsl()),
            Self::B(index) => format!("b[{}]", index.wgsl()),
            Self::K => "k".to_owned(),
            Self::N => "n".to_owned(),
            Self::Number(number) => format!("{number}u"),
            Self::Stirred(inner) => format!("stir({})", inner.wgsl()),
            Self::Binary(operator, sides) => format!(
                "{}({}, {})",
                OPERATORS[*operator].0,
                sides[0].wgsl(),
                sides[1].wgsl()
            ),
        }
    }

    fn value(&self, context: &Context<'_>, calls: &mut u32) -> u32 {
        match self {
            Self::A(index) | Self::Signed(index) => context.a[index.at(context)],
            Self::B(index) => context.b[index.at(context)],
            Self::K => context.k,
            Self::N => context.n,
            Self::Number(number) => *number,
            Self::Stirred(inner) => {
                let stirred = (0..3).fold(inner.value(context, calls), |v, turn| match v % 4 {
                    0 | 1 => v,
                    2 => v.wrapping_add(5),
                    _ => v.wrapping_mul(9).wrapping_add(turn),
                });
                *calls += 1;
                stirred.wrapping_add(*calls)
            }
            Self::Binary(operator, sides) => OPERATORS[*operator].1(
                sides[0].value(context, calls),
                sides[1].value(context, calls),
            ),
        }
    }
}

/// How invocations map to elements.
#[derive(Clone, Copy)]
enum Layout {
    Line(&'static str),
    /// From the workgroup id and the local index, with a barrier.
    Tiles,
    Image,
    /// Each invocation takes every 64th element.
    Strided,
    FirstThreads,
    /// A count gives the rows. Each element has a thread, or the first thread of a workgroup.
    Rows {
        first_threads: bool,
    },
}

type Guard = (&'static str, fn(u32, u32) -> bool);

const GUARDS: [Guard; 5] = [
    ("true", |_, _| true),
    ("n < LEN", |_, _| true),
    ("n % 3u != 1u", |n, _| n % 3 != 1),
    ("n >= 17u && n < LEN - 9u + 9u", |n, _| n >= 17),
    ("(v & 4u) == 0u", |_, v| v & 4 == 0),
];

struct RandomKernel {
    handle: Kernel,
    layout: Layout,
    term: Term,
    guard: Guard,
    target: Index,
    accumulates: bool,
}

impl RandomKernel {
    fn new(trial: &mut Trial, rng: &mut SmallRng, mix: &Mix) -> Self {
        let &Mix {
            len, usual, stray, ..
        } = mix;
        let layout = if rng.random_bool(stray) && len <= MOST_WORKGROUPS {
            Layout::random(rng)
        } else if let Layout::Rows { .. } = usual {
            Layout::Rows {
                first_threads: rng.random(),
            }
        } else {
            usual
        };
        let (term, guard) = (Term::random(rng, 2, stray), *GUARDS.choose(rng).unwrap());
        let target = if rng.random_bool(stray) {
            Index::Reversed
        } else {
            Index::Own
        };
        let accumulates = rng.random_bool(0.3);
        let operator = if accumulates { "+=" } else { "=" };
        let work = format!(
            "const LEN = {len}u; {HELPERS}
             fn work(n: u32) {{ calls = 0u; let v = {}; if !({}) {{ return; }} o[{}] {operator} v; }}",
            term.wgsl(), guard.0, target.wgsl(),
        );
        let (size, body) = match layout {
            Layout::Line(size) => (size, "if i < LEN { work(i); }"),
            Layout::Tiles => (
                "64",
                "workgroupBarrier(); let n = group.x * 64u + thread; if n < LEN { work(n); }",
            ),
            Layout::Image => (
                "8, 8",
                "if id.x >= 20u || id.y >= LEN / 20u { return; } work(id.y * 20u + id.x);",
            ),
            Layout::Strided => (
                "64",
                "for (var n = i; n < LEN; n += groups.x * 64u) { work(n); }",
            ),
            Layout::FirstThreads => ("4", "if thread == 0u { work(group.x); }"),
            Layout::Rows {
                first_threads: true,
            } => ("4", "if thread == 0u { work(group.y * 20u + group.x); }"),
            Layout::Rows { .. } => ("8", "if i < 20u { work(id.y * 20u + i); }"),
        };
        Self {
            handle: trial.kernel_with(&work, size, body),
            layout,
            term,
            guard,
            target,
            accumulates,
        }
    }

    fn launch(&self, len: u32, rows: Count, [a, b, o]: [Buffer<u32>; 3], k: u32) -> Op {
        let op = match self.layout {
            Layout::Line(_) | Layout::Tiles => self.handle.threads(len),
            Layout::Image => self.handle.threads([WIDTH, len / WIDTH]),
            Layout::Strided => self.handle.workgroups(1),
            Layout::FirstThreads => self.handle.workgroups(len),
            Layout::Rows {
                first_threads: true,
            } => self.handle.workgroups((WIDTH, rows)),
            Layout::Rows { .. } => self.handle.threads((WIDTH, rows)),
        };
        op.bind("a", a)
            .bind("signed", a)
            .bind("b", b)
            .bind("o", o)
            .bind("k", k)
    }

    fn run(&self, memory: &mut [Vec<u32>], [a, b, o]: [usize; 3], k: u32) {
        let mut output = std::mem::take(&mut memory[o]);
        for n in 0..output.len() as u32 {
            let context = Context {
                n,
                k,
                a: &memory[a],
                b: &memory[b],
            };
            let value = self.term.value(&context, &mut 0);
            if self.guard.1(n, value) {
                let element = &mut output[self.target.at(&context)];
                *element = value.wrapping_add(if self.accumulates { *element } else { 0 });
            }
        }
        memory[o] = output;
    }
}

impl Layout {
    fn random(rng: &mut SmallRng) -> Self {
        let all = [
            Self::Line("64"),
            Self::Line("64"),
            Self::Line("256"),
            Self::Line("7"),
            Self::Tiles,
            Self::Image,
            Self::Strided,
            Self::FirstThreads,
            Self::Rows {
                first_threads: false,
            },
        ];
        *all.choose(rng).unwrap()
    }
}

/// A kernel, its three buffers and its value.
type Step = (usize, [usize; 3], u32);

/// A few steps, done several times over, in several lanes that may read each other.
fn random_steps(rng: &mut SmallRng, kernels: usize, lanes: usize) -> Vec<Step> {
    let pattern = (0..rng.random_range(2..6)).map(|_| {
        let mut buffers: [usize; BUFFERS] = std::array::from_fn(|index| index);
        buffers.shuffle(rng);
        (
            rng.random_range(0..kernels),
            buffers,
            usize::from(rng.random_bool(0.15)),
            rng.random_bool(0.5),
        )
    });
    let pattern: Vec<_> = pattern.collect();
    let mut steps = Vec::new();
    for _ in 0..rng.random_range(1..5) {
        for &(kernel, [a, b, o, ..], across, varies) in &pattern {
            let buffers = |lane| {
                [
                    lane * BUFFERS + a,
                    (lane + across) % lanes * BUFFERS + b,
                    lane * BUFFERS + o,
                ]
            };
            steps.extend(
                (0..lanes)
                    .map(|lane| (kernel, buffers(lane), if varies { rng.random() } else { 3 })),
            );
        }
    }
    steps
}

/// What one graph is made of.
struct Mix {
    len: u32,
    lanes: usize,
    usual: Layout,
    /// How often a kernel has another layout, and an index leaves its own element.
    stray: f64,
    most_steps: usize,
}

/// Checks one graph over two runs. Returns it as written, fused and batched, and under `choices` or else the defaults.
async fn check(
    device: &Device,
    rng: &mut SmallRng,
    mix: &Mix,
    choices: Option<&[Choice]>,
) -> [Executable; 3] {
    let (mut trial, &Mix { len, lanes, .. }) = (Trial::default(), mix);
    let kernels: Vec<_> = (0..3)
        .map(|_| RandomKernel::new(&mut trial, rng, mix))
        .collect();
    let persistent: [bool; BUFFERS] = std::array::from_fn(|_| rng.random_bool(0.4));
    let mut memory: Vec<Vec<u32>> = (0..lanes * BUFFERS)
        .map(|_| {
            let factor: u32 = rng.random();
            (1..=len)
                .map(|n| n.wrapping_mul(factor).rotate_left(n))
                .collect()
        })
        .collect();
    let buffers = memory.iter().enumerate().map(|(at, data)| {
        if persistent[at % BUFFERS] {
            trial.data(data.clone())
        } else {
            trial.scratch(len)
        }
    });
    let buffers: Vec<_> = buffers.collect();

    let mut steps = random_steps(rng, kernels.len(), lanes);
    steps.truncate(mix.most_steps);
    let rows = trial
        .graph
        .count("rows", len / WIDTH, len / WIDTH + 3)
        .unwrap();
    let ops = steps.iter().map(|&(kernel, bound, k)| {
        kernels[kernel].launch(len, rows, bound.map(|at| buffers[at]), k)
    });
    let turns = if rng.random_bool(0.2) { 3 } else { 1 };
    if turns > 1 {
        trial.add(Op::repeat(turns, ops.collect::<Vec<_>>()))
    } else {
        ops.for_each(|op| trial.add(op))
    }
    for _run in 0..2 {
        memory
            .iter_mut()
            .enumerate()
            .filter(|(at, _)| !persistent[at % BUFFERS])
            .for_each(|(_, data)| data.fill(0));
        (0..turns)
            .flat_map(|_| &steps)
            .for_each(|&(kernel, bound, k)| kernels[kernel].run(&mut memory, bound, k));
    }
    let asked = [
        steps[steps.len() - 1].1[2] % BUFFERS,
        rng.random_range(0..BUFFERS),
    ];
    for at in (0..buffers.len()).filter(|at| asked.contains(&(at % BUFFERS))) {
        trial.expect(buffers[at], len, |i| memory[at][i as usize]);
    }

    let recipe = choices.map_or(Recipe::DEFAULT, |it| everywhere(&trial.graph, it));
    let [written, fused] = [Optimize::Off, Optimize::On].map(|it| trial.compile(device, it));
    let mut programs = [written, fused, trial.compile_with(device, recipe)];
    for program in &mut programs {
        program.run().unwrap();
        program.run().unwrap();
        trial.verify(program).await;
    }
    let rewrites = programs[1].rewrites().to_string();
    assert!(!rewrites.contains("did not validate"), "{rewrites}");
    programs
}

pub async fn random_kernels_match_the_cpu(device: &Device) -> Result<()> {
    let (mut written, mut optimised, mut coarsened) = (0, 0, 0);
    for seed in 0..crate::random::seeds(30) {
        println!("seed {seed}");
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mix = Mix {
            len: WIDTH * [3, 11, 16, 67].choose(rng).unwrap(),
            lanes: *[1, 1, 2, 4].choose(rng).unwrap(),
            usual: Layout::random(rng),
            stray: *[0.0, 0.1, 0.3].choose(rng).unwrap(),
            most_steps: usize::MAX,
        };
        let mapping = Mapping {
            parts: [3, 1, 1],
            ..Mapping::plain([32, 1, 1])
        };
        let choices = [Choice::Inline(true), Choice::Mapping(Some(mapping))];
        let choices = (seed % 2 == 0).then_some(&choices[..]);
        let programs = check(device, rng, &mix, choices).await;
        let dispatches = programs[2].rewrites().dispatches;
        coarsened += dispatches.iter().filter(|it| it.spread).count();
        let [before, after, _] = programs.map(|program| program.stats().dispatches);
        (written, optimised) = (written + before, optimised + after);
    }
    assert!(
        optimised * 3 < written,
        "{written} dispatches became {optimised}"
    );
    assert!(coarsened > 0);
    Ok(())
}

pub async fn large_random_kernels_match_the_cpu(device: &Device) -> Result<()> {
    for seed in 0..(crate::random::seeds(30) / 30).max(2) {
        println!("seed {seed}");
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mix = Mix {
            len: WIDTH * rng.random_range(52_500..53_000),
            lanes: 1,
            usual: *[Layout::Line("64"), Layout::Line("100"), Layout::Image]
                .choose(rng)
                .unwrap(),
            stray: 0.15,
            most_steps: 2,
        };
        check(device, rng, &mix, None).await;
    }
    Ok(())
}
