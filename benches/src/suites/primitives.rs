//! Sum, scan and sort, by default and tuned, against CUB and against a run that does nearly nothing.

use std::{path::Path, process::Command, time::Duration};

use kernelgraph_wgpu::{Buffer, Graph, Lifetime, Op, State, Tuning};

use super::Bench;
use crate::Result;
use crate::measure::median;
use crate::report::Goal::AtMost;
use crate::report::{Table, Targets, duration, heading, number};
use crate::sides::Timed;

/// The first half of the samples warms the device up.
const SAMPLES: usize = 200;

const GENERATE: &str = "
@group(0) @binding(0) var<storage, read_write> keys: array<u32>;
@group(0) @binding(1) var<storage, read_write> values: array<u32>;
@compute @workgroup_size(64, 4) fn generate(@builtin(global_invocation_id) id: vec3u) {
    let i = id.y * 1024 + id.x;
    var key = (i + 1) * 747796405u;
    key = (key ^ (key >> 15)) * 2891336453u;
    key = (key ^ (key >> 13)) * 277803737u;
    keys[i] = key ^ (key >> 16);
    values[i] = i;
}";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A sum of one item: what any run costs.
    Floor,
    Sum,
    Scan,
    Sort,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Floor => "floor",
            Self::Sum => "sum",
            Self::Scan => "scan",
            Self::Sort => "sort",
        }
    }

    /// The checksum of the standard library's result.
    fn expected(self, keys: &[u32]) -> u64 {
        let sums = keys.iter().scan(0_u32, |sum, &key| {
            Some(std::mem::replace(sum, sum.wrapping_add(key)))
        });
        match self {
            Self::Floor => checksum([keys[0]]),
            Self::Sum => checksum([keys.iter().copied().fold(0, u32::wrapping_add)]),
            Self::Scan => checksum(sums),
            Self::Sort => {
                let mut pairs = Vec::from_iter(keys.iter().copied().zip(0_u32..));
                pairs.sort_unstable();
                checksum(
                    pairs
                        .iter()
                        .map(|it| it.0)
                        .chain(pairs.iter().map(|it| it.1)),
                )
            }
        }
    }
}

fn checksum(words: impl IntoIterator<Item = u32>) -> u64 {
    let add = |sum: u64, word: u32| {
        sum.wrapping_mul(1_099_511_628_211)
            .wrapping_add(word.into())
    };
    words.into_iter().fold(0, add)
}

/// One primitive, with a phase that makes its input.
struct Problem {
    kind: Kind,
    len: usize,
    graph: Graph,
    inputs: [Buffer<u32>; 2],
    outputs: Vec<Buffer<u32>>,
    samples: usize,
}

impl Problem {
    fn new(kind: Kind, len: usize, samples: usize) -> Result<Self> {
        let mut graph = Graph::new();
        let inputs @ [keys, values] =
            ["keys", "values"].map(|it| graph.buffer_with(it, len, Lifetime::Persistent));
        let generate = graph
            .module(GENERATE)?
            .kernel("generate")?
            .threads([1024, len / 1024]);
        graph.add(
            generate
                .bind("keys", keys)
                .bind("values", values)
                .phase("generate"),
        )?;
        let output = graph.buffer::<u32>("output", if kind == Kind::Scan { len } else { 1 });
        let (op, outputs) = match kind {
            Kind::Floor => (Op::sum(keys, output).count(1), vec![output]),
            Kind::Sum => (Op::sum(keys, output), vec![output]),
            Kind::Scan => (Op::scan(keys, output), vec![output]),
            Kind::Sort => (Op::sort_pairs(keys, values), inputs.into()),
        };
        graph.add(op)?;
        Ok(Self {
            kind,
            len,
            graph,
            inputs,
            outputs,
            samples,
        })
    }

    /// The median seconds by default and after tuning, and the checksum that both gave.
    fn ours(&self, bench: &Bench) -> Result<([f64; 2], u64)> {
        let state = State::new();
        let compiler = || bench.device.compiler().state(&state);
        let mut generate = compiler()
            .phase("generate")
            .compile(&self.graph, self.inputs)?;
        generate.run()?;
        let expected = self.kind.expected(&generate.read(self.inputs[0]).wait()?);
        let budget = Duration::from_secs(bench.size(6, 0));
        let tuned = pollster::block_on(compiler().tune(&self.graph, self.outputs.clone(), budget))?;
        let mut time = |tuning: &Tuning| -> Result<f64> {
            let mut program = compiler()
                .tuning(tuning)
                .compile(&self.graph, self.outputs.clone())?;
            let mut seconds = Vec::new();
            for _ in 0..self.samples {
                if self.kind == Kind::Sort {
                    generate.run()?.wait()?;
                }
                seconds.push(program.sample(1)?);
            }
            let words = self.outputs.iter().map(|&it| program.read(it).wait());
            let found = checksum(words.collect::<Result<Vec<_>, _>>()?.concat());
            self.verdict("kernelgraph", [found, expected], seconds)
        };
        Ok(([time(&Tuning::default())?, time(&tuned)?], expected))
    }

    fn cub(&self, program: &Path, expected: u64) -> Result<f64> {
        let arguments = [
            self.kind.name().to_owned(),
            self.len.to_string(),
            self.samples.to_string(),
        ];
        let output = Command::new(program).args(arguments).output()?;
        let text = String::from_utf8(output.stdout)?;
        let (found, seconds) =
            (text.split_once(' ')).ok_or_else(|| String::from_utf8_lossy(&output.stderr))?;
        let seconds = seconds
            .split_whitespace()
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        self.verdict("CUB", [found.parse()?, expected], seconds)
    }

    fn verdict(
        &self,
        side: &str,
        [found, expected]: [u64; 2],
        mut seconds: Vec<f64>,
    ) -> Result<f64> {
        if found != expected {
            return Err(format!(
                "{side}'s {} of {} items is wrong",
                self.kind.name(),
                self.len
            )
            .into());
        }
        Ok(median(seconds.split_off(self.samples / 2)))
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    heading("Primitives");
    let cub = bench.build_cuda(include_str!("../../cuda/cub.cu"))?;
    let is_slow = bench.gpu.is_software();
    let samples = bench.size(if is_slow { 6 } else { SAMPLES }, 2);
    let [small, large] = bench.size(if is_slow { [16, 22] } else { [20, 26] }, [10, 13]);
    // The first timing may find the device still cold, and a high floor would flatter the others.
    let ([first, second], _) = Problem::new(Kind::Floor, 1024, samples)?.ours(bench)?;
    let floor = first.min(second);
    println!(
        "A run of one dispatch on one item, the floor, takes {}.\n",
        duration(floor)
    );
    let mut table = Table::new([
        "primitive",
        "items",
        "kernelgraph",
        "tuned",
        "CUB",
        "against CUB",
    ]);
    let mut targets = Targets::default();
    for (kind, goals) in [
        (Kind::Sum, [10.0, 1.2]),
        (Kind::Scan, [15.0, 1.2]),
        (Kind::Sort, [1.5, 1.7]),
    ] {
        for (power, goal) in [small, large].into_iter().zip(goals) {
            let problem = Problem::new(kind, 1 << power, samples)?;
            let ([ours, tuned], expected) = problem.ours(bench)?;
            let cub = cub
                .as_ref()
                .map(|it| problem.cub(&it.program(), expected))
                .transpose()?;
            let [time, ratio] = cub.map_or(["–", "–"].map(String::from), |it| {
                [duration(it), number(ours / it) + "×"]
            });
            table.row([
                kind.name().to_owned(),
                format!("2^{power}"),
                duration(ours),
                duration(tuned),
                time,
                ratio,
            ]);
            let what = format!("{} of 2^{power}", kind.name());
            if power == small && kind != Kind::Sort {
                targets.amount(
                    format!("{what}, over the floor"),
                    (ours - floor) * 1e6,
                    AtMost(goal),
                    " µs",
                );
            } else if let Some(cub) = cub {
                targets.ratio(format!("{what}, against CUB"), ours / cub, AtMost(goal));
            }
        }
    }
    table.print();
    targets.print();
    Ok(())
}
