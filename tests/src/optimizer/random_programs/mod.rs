//! Random programs under random recipes, against the interpreter.

mod generate;
mod script;

use std::collections::BTreeSet;

use kernelgraph_ir::{Argument, InterpretOptions, Mapping, Module, interpret, tiling::TileSize};
use kernelgraph_test_kernels::seeds;
use kernelgraph_wgpu::{
    Device, Format, Graph, Lifetime, Op, Parameter, Resource, Result, TextureShape, Value,
    internal::{Choice, Recipe},
};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use self::generate::{BINS, BUFFERS, Launch, Node, Program};
pub(crate) use self::script::scripts;

/// Words of the report that show each pass to have run.
const PASSES: [&str; 11] = [
    "invocations to a thread",
    "cut into rows",
    "neighbouring threads along",
    "loops split",
    "staged",
    "gathered",
    "unrolled",
    "is computed where it is read",
    "steps in tiles",
    "with their halo",
    "a general form",
];

/// A program's arrays, on the host.
struct Model {
    shape: TextureShape,
    memory: Vec<Vec<u8>>,
    width: u32,
}

impl Model {
    fn run(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Launch(launch) => self.launch(launch),
                Node::Copy(from, to) => self.memory[*to] = self.memory[*from].clone(),
                Node::Clear(array) => self.memory[*array].fill(0),
                Node::Repeat(turns, body) => (0..*turns).for_each(|_| self.run(body)),
            }
        }
    }

    fn launch(&mut self, launch: &Launch) {
        let module = Module::parse(&launch.source)
            .unwrap_or_else(|it| panic!("{}", it.render("", &launch.source)));
        let kernel = module.lower(0, &[]).unwrap();
        self.memory.push(self.width.to_le_bytes().into());
        let arguments = module.interface(0).bindings.iter().map(|binding| {
            match *launch
                .arrays
                .get(binding.binding as usize)
                .unwrap_or(&(BINS + 1))
            {
                memory @ BUFFERS..BINS => Argument::Texture {
                    memory,
                    shape: self.shape,
                    levels: 0..1,
                },
                memory => Argument::Buffer {
                    memory,
                    range: 0..self.memory[memory].len() as u64,
                },
            }
        });
        let (arguments, [x, y, _]) = (Vec::from_iter(arguments), kernel.workgroup_size);
        let workgroups = [
            launch.threads[0].div_ceil(x),
            launch.threads[1].div_ceil(y),
            1,
        ];
        interpret(
            &kernel,
            workgroups,
            &arguments,
            &mut self.memory,
            InterpretOptions::default(),
        )
        .unwrap();
        self.memory.pop();
    }
}

fn op(graph: &mut Graph, node: &Node, arrays: &[Resource], width: &Value) -> Result<Op> {
    Ok(match node {
        Node::Launch(launch) => {
            let mut op = graph
                .module(&launch.source)?
                .kernel("main")?
                .threads(launch.threads);
            let module = Module::parse(&launch.source).expect("the graph took it");
            for binding in &module.interface(0).bindings {
                op = match launch.arrays.get(binding.binding as usize) {
                    Some(&array) => op.bind(&binding.name, arrays[array]),
                    None => op.bind(&binding.name, width.clone()),
                };
            }
            op
        }
        Node::Copy(from, to) => Op::copy(arrays[*from], arrays[*to]),
        Node::Clear(array) => Op::clear(arrays[*array]),
        Node::Repeat(turns, body) => {
            let body = body.iter().map(|node| op(graph, node, arrays, width));
            Op::repeat(*turns, body.collect::<Result<Vec<_>>>()?)
        }
    })
}

fn pick<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    *choices.choose(rng).expect("a choice")
}

fn random_choice(rng: &mut SmallRng, kind: u32, source: &str) -> Choice {
    let (has_loop, has_atomics) = (source.contains("var k = "), source.contains("atomic"));
    let lanes = if source.contains("var pair") {
        pick(rng, &[1, 4, 8, 16])
    } else {
        1
    };
    match kind {
        0 => Choice::Inline(rng.random_ratio(2, 3)),
        1 => Choice::Tiles(rng.random_ratio(5, 6).then(|| TileSize {
            threads: pick(rng, &[32, 64, 256]),
            rounds: pick(rng, &[1, 2, 4]),
            halo: pick(rng, &[2, 6, 10]),
            code: 1000,
        })),
        _ => Choice::Mapping(Some(Mapping {
            cuts: u8::from(source.contains("id.x % w") && rng.random()),
            first_axis: pick(rng, &[0, 0, 1]),
            workgroup_size: pick(rng, &[[16, 1, 1], [4, 4, 1], [8, 2, 1], [5, 3, 1]]),
            parts: pick(rng, &[[1, 1, 1], [2, 1, 1], [1, 3, 1], [2, 2, 1]]),
            lanes,
            adjacent_lanes: rng.random(),
            staged_turns: if has_loop && lanes == 1 {
                pick(rng, &[0, 5, 8])
            } else {
                0
            },
            private_atomics: has_atomics,
            unroll: if has_loop { pick(rng, &[1, 3]) } else { 1 },
        })),
    }
}

/// The source of each node of the graph, in the order of their adding.
fn sources<'a>(nodes: &'a [Node], all: &mut Vec<&'a str>) {
    for node in nodes {
        all.push(if let Node::Launch(launch) = node {
            &launch.source
        } else {
            ""
        });
        if let Node::Repeat(_, body) = node {
            sources(body, all);
        }
    }
}

/// Runs one program three times, with another width in between if that is a parameter. Returns its report.
async fn check(device: &Device, seed: u64, is_default: bool) -> Result<String> {
    println!("seed {seed}");
    let Program { size, nodes } = generate::program(seed);
    let ([width, height], rng) = (size, &mut SmallRng::seed_from_u64(!seed));
    let (mut graph, mut arrays) = (Graph::new(), Vec::<Resource>::new());
    let shape = TextureShape::d2(width, height, Format::R32Uint);
    let mut model = Model {
        shape,
        memory: Vec::new(),
        width,
    };
    let lifetimes = Vec::from_iter((0..=BINS).map(|at| match at < 2 || rng.random_ratio(1, 4) {
        true => Lifetime::Persistent,
        false => Lifetime::Scratch,
    }));
    for (at, lifetime) in lifetimes.iter().enumerate() {
        let (name, len) = (
            format!("array{at}"),
            if at == BINS { 16 } else { width * height },
        );
        let data = Vec::from_iter((0..len).map(|_| rng.random_range(0..1000_u32)));
        arrays.push(match (at, lifetime) {
            (BUFFERS..BINS, Lifetime::Scratch) => graph.texture(&name, shape).into(),
            (BUFFERS..BINS, _) => graph.texture_from(&name, shape, &data).into(),
            (_, Lifetime::Scratch) => graph.buffer::<u32>(&name, len as usize).into(),
            _ => graph.buffer_from(&name, &data).into(),
        });
        model.memory.push(bytemuck::cast_slice(&data).into());
    }
    let parameter: Option<Parameter> = rng
        .random_ratio(1, 4)
        .then(|| graph.parameter("width", width));
    for node in &nodes {
        let op = op(
            &mut graph,
            node,
            &arrays,
            &parameter.map_or(width.into(), Value::from),
        )?;
        graph.add(op)?;
    }
    let mut texts = Vec::new();
    sources(&nodes, &mut texts);
    let last = nodes.iter().rev().find_map(|node| match node {
        Node::Launch(launch) => Some(launch.arrays[2]),
        _ => None,
    });
    let outputs = Vec::from_iter(
        (0..=BINS)
            .filter(|&at| at == 0 || at == BINS || Some(at) == last || rng.random_ratio(1, 6)),
    );
    let recipe = (0..if is_default { 0 } else { 3 }).fold(Recipe::DEFAULT, |recipe, kind| {
        let mut texts = texts.iter();
        recipe.everywhere(graph.data(), || {
            random_choice(rng, kind, texts.next().unwrap_or(&""))
        })
    });
    let wanted = Vec::from_iter(outputs.iter().map(|&at| arrays[at]));
    let mut program = device.compiler().recipe(recipe).compile(&graph, wanted)?;
    let report = program.rewrites().to_string();
    assert!(
        program.warnings().is_empty(),
        "seed {seed}: {:?}",
        program.warnings()
    );
    for next_width in [width, width - 3, width] {
        if let Some(parameter) = parameter {
            program.set(parameter, next_width)?;
            model.width = next_width;
        }
        program.run()?;
        (0..=BINS)
            .filter(|&at| lifetimes[at] == Lifetime::Scratch)
            .for_each(|at| model.memory[at].fill(0));
        model.run(&nodes);
        let found = program
            .read_all(outputs.iter().map(|&at| arrays[at].into()))
            .await?;
        for (&at, found) in outputs.iter().zip(found) {
            let wrong = found
                .iter()
                .zip(&model.memory[at])
                .position(|(a, b)| a != b);
            assert!(
                wrong.is_none(),
                "seed {seed}: array{at} differs at byte {wrong:?}\n{report}\n{}",
                texts.join("\n")
            );
        }
    }
    Ok(report)
}

pub async fn every_pass_agrees_with_the_interpreter(device: &Device) -> Result<()> {
    let mut unseen = BTreeSet::from(PASSES);
    for seed in 0..seeds(40) {
        let report = check(device, seed, false).await?;
        unseen.retain(|words| !report.contains(words));
    }
    assert!(unseen.is_empty(), "no program was given {unseen:?}");
    Ok(())
}

pub async fn the_defaults_agree_with_the_interpreter(device: &Device) -> Result<()> {
    for seed in 0..seeds(12) {
        check(device, seed + (1 << 20), true).await?;
    }
    Ok(())
}
