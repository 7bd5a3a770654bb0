//! Makes a valid, race-free program from a seed.

use kernelgraph_wgpu::Lifetime;
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::{lanes::widen, spec::*};

/// Bound ranges start on a multiple of this many words, which suits every device.
const ALIGNMENT: usize = 64;

/// What a program may contain besides launches, clears and copies.
#[derive(Clone, Copy, Debug)]
pub struct Mix {
    pub blocks: bool,
    pub textures: bool,
    /// Instances and probes, which add nodes of their own.
    pub inlining: bool,
    pub phases: usize,
    /// How many times over the work is done, side by side.
    pub lanes: usize,
    /// How often a launch binds whole buffers and reads the newest result, which is what fuses.
    pub regularity: f64,
    /// Whether a third of the work is copies between few buffers.
    pub copies: bool,
    /// Whether there are many swaps, and loop indices and derived counts too.
    pub swaps: bool,
    pub primitives: bool,
}

struct Generator {
    rng: SmallRng,
    mix: Mix,
    spec: Spec,
    nodes: usize,
    newest: usize,
    in_instance: bool,
    /// The depths of the loops whose indices can be bound here.
    indices: Vec<usize>,
}

pub fn generate(seed: u64, mix: Mix) -> Spec {
    let mut generator = Generator {
        rng: SmallRng::seed_from_u64(seed),
        mix,
        spec: Spec::default(),
        nodes: 0,
        newest: 0,
        in_instance: false,
        indices: Vec::new(),
    };
    generator.resources();
    for _ in 0..mix.phases {
        let len = generator.below(20 / mix.phases) + 3;
        let nodes = generator.body(len, 0);
        generator.spec.phases.push(nodes);
    }
    for _ in 0..generator.below(4) {
        let edge = (
            generator.below(generator.nodes),
            generator.below(generator.nodes),
        );
        generator.spec.edges.push(edge);
    }
    generator.outputs();
    widen(&mut generator.spec, mix.lanes, &mut generator.nodes);
    generator.script();
    generator.spec
}

impl Generator {
    /// The same on 32-bit and 64-bit hosts.
    fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end as u32) as usize
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.rng.random_bool(chance)
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        *items.choose(&mut self.rng).unwrap()
    }

    fn resources(&mut self) {
        let data = self.below(if self.mix.copies { 4 } else { 8 }) + 3;
        let textures = if self.mix.textures { 3 } else { 0 };
        for (role, count) in [
            (Role::Data, data),
            (Role::Control, 2),
            (Role::Texture, textures),
        ] {
            for _ in 0..count {
                let len = match role {
                    Role::Control => 8,
                    Role::Texture => TEXELS,
                    _ if self.chance(self.mix.regularity) => 128,
                    _ => self.one_of(&[70, 128, 192, 200, 256]),
                };
                let (lifetime, seed) = match self.below(10) {
                    0..3 => (Lifetime::Persistent, Some(self.below(1000) as u32)),
                    3 => (Lifetime::Persistent, None),
                    4 => (Lifetime::Uninitialized, None),
                    _ => (Lifetime::Scratch, None),
                };
                self.spec.resources.push(Memory {
                    role,
                    len,
                    lifetime,
                    seed,
                });
            }
        }
    }

    fn matching(&self, fits: impl Fn(usize, &Memory) -> bool) -> Vec<usize> {
        let all = self.spec.resources.iter().enumerate();
        all.filter(|(index, memory)| fits(*index, memory))
            .map(|(index, _)| index)
            .collect()
    }

    fn any(&mut self, role: Role, except: Option<usize>) -> Span {
        let fitting = self.matching(|index, memory| memory.role == role && Some(index) != except);
        let resource = self.one_of(&fitting);
        self.spec.whole(resource)
    }

    /// Part of `span` that starts on a multiple of `alignment`.
    fn part(&mut self, span: Span, alignment: usize) -> Span {
        let start = self.below(span.words.end) / alignment * alignment;
        let end = start + 1 + self.below(span.words.end - start);
        let end = self.one_of(&[end, end.next_multiple_of(ALIGNMENT), span.words.end]);
        Span {
            words: start..end.min(span.words.end),
            ..span
        }
    }

    fn window(&mut self, span: Span, len: usize) -> Span {
        let start = self.below(span.words.end - len + 1);
        Span {
            words: start..start + len,
            ..span
        }
    }

    fn bindable(&mut self, span: Span) -> Span {
        match self.chance(self.mix.regularity) {
            true => span,
            false => self.part(span, ALIGNMENT),
        }
    }

    fn input(&mut self, output: usize) -> Span {
        let span = match self.newest != output && self.chance(self.mix.regularity) {
            true => self.spec.whole(self.newest),
            false => self.any(Role::Data, Some(output)),
        };
        self.bindable(span)
    }

    /// The first `len` words of one of the two sets of counts in a control buffer.
    fn control(&mut self, len: usize) -> Span {
        let start = self.one_of(&[1, 5]);
        Span {
            words: start..start + len,
            ..self.any(Role::Control, None)
        }
    }

    fn body(&mut self, len: usize, depth: usize) -> Vec<Node> {
        let mut nodes = Vec::new();
        for _ in 0..len {
            match self.below(20) {
                0..4 if self.mix.blocks && depth < 3 => self.block(&mut nodes, depth),
                4..8 if self.mix.textures => {
                    let work = self.texture_work();
                    nodes.push(self.node(work));
                }
                10..14 if self.mix.primitives => self.primitive(&mut nodes),
                14.. if self.mix.swaps => self.swap(&mut nodes),
                _ => self.buffer_work(&mut nodes),
            }
        }
        nodes
    }

    fn node(&mut self, work: Work) -> Node {
        let probe =
            (self.mix.inlining && self.mix.phases == 1 && !self.in_instance) && self.chance(0.05);
        let probe = probe.then(|| {
            let probed = self.any(Role::Data, None);
            self.spec.resources.push(Memory {
                role: Role::Probe,
                len: probed.words.end,
                lifetime: Lifetime::Scratch,
                seed: None,
            });
            (probed.resource, self.spec.resources.len() - 1)
        });
        self.nodes += 1;
        Node {
            number: self.nodes - 1,
            work,
            keep: self.chance(0.04),
            place: Place::Anywhere,
            index: None,
            probe,
        }
    }

    /// Most swaps take the newest result, as a ping-pong does.
    fn swap(&mut self, nodes: &mut Vec<Node>) {
        let first = match self.below(5) {
            0 if self.mix.textures => self.any(Role::Texture, None).resource,
            0 | 1 => self.any(Role::Data, None).resource,
            _ => self.newest,
        };
        let Memory { role, len, .. } = self.spec.resources[first];
        let alike = self.matching(|other, it| other != first && (it.role, it.len) == (role, len));
        if let Some(&second) = alike.choose(&mut self.rng) {
            nodes.push(self.node(Work::Swap(self.spec.whole(first), self.spec.whole(second))));
        }
    }

    /// Its inputs and its count may lie in any buffer, even in one that it writes.
    fn primitive(&mut self, nodes: &mut Vec<Node>) {
        let (newest, written) = (self.spec.whole(self.newest), self.any(Role::Data, None));
        let (other, flags) = (
            self.any(Role::Data, Some(written.resource)),
            self.any(Role::Data, None),
        );
        let input = if self.spec.resources[self.newest].role == Role::Data {
            newest
        } else {
            flags.clone()
        };
        let most = [&input, &written, &other, &flags]
            .map(|it| it.words.end)
            .into_iter()
            .min()
            .unwrap();
        let len = if self.chance(0.7) {
            most
        } else {
            self.below(most) + 1
        };
        self.newest = written.resource;
        let kind = self.one_of(&[
            Primitive::Sum,
            Primitive::Scan,
            Primitive::Compact,
            Primitive::Sort,
        ]);
        let operands = match kind {
            Primitive::Sum => vec![(input, len), (written, 1)],
            Primitive::Scan => vec![(input, len), (written, len)],
            Primitive::Compact => vec![(input, len), (flags, len), (written, len), (other, 1)],
            Primitive::Sort => vec![(written, len), (other, len)],
        };
        let operands = operands
            .into_iter()
            .map(|(span, len)| self.window(span, len))
            .collect();
        let count = match self.below(5) {
            0 => Some(Size::Threads(Number::Count(0))),
            1 => Some(Size::Indirect(self.control(1))),
            _ => None,
        };
        nodes.push(self.node(Work::Primitive(kind, operands, count)));
    }

    fn buffer_work(&mut self, nodes: &mut Vec<Node>) {
        let target = self.any(Role::Data, None);
        let copies = self.mix.copies && self.chance(0.3);
        let work = match if copies { 1 } else { self.below(12) } {
            0 if self.chance(0.5) => Work::Clear(target),
            0 => Work::Clear(self.part(target, 1)),
            1 | 2 => {
                let from = self.any(Role::Data, Some(target.resource));
                let most = from.words.end.min(target.words.end);
                let len = self.below(most) + 1;
                let len = if copies {
                    most
                } else {
                    self.one_of(&[len, most])
                };
                Work::Copy(self.window(from, len), self.window(target, len))
            }
            3 if self.mix.blocks => {
                let counts = self.control(3);
                if self.chance(0.7) {
                    nodes.push(self.steer(Kernel::Decide, &counts));
                }
                let kernel = self.one_of(&[Kernel::Update, Kernel::Gather, Kernel::Accumulate]);
                Work::Launch(Launch {
                    size: Size::Indirect(counts),
                    promises_whole: false,
                    ..self.launch(kernel, target)
                })
            }
            _ => {
                use Kernel::*;
                let kernel = self.one_of(&[
                    Fill, Unguarded, Unguarded, Zip, Zip, Update, Accumulate, Gather, Sparse,
                    Prefix, Peek, Tally, Reduce,
                ]);
                Work::Launch(self.launch(kernel, target))
            }
        };
        nodes.push(self.node(work));
    }

    fn launch(&mut self, kernel: Kernel, target: Span) -> Launch {
        let output = match kernel {
            Kernel::Paint => target,
            _ => self.bindable(target),
        };
        let inputs = kernel.signature().1.iter().map(|&name| match name {
            "image" => self.any(Role::Texture, None),
            _ => self.input(output.resource),
        });
        let mut inputs: Vec<Span> = inputs.collect();
        if kernel == Kernel::Peek && output.words.start > 0 {
            // Two writable bindings may share a buffer, if their ranges are disjoint.
            inputs[0] = Span {
                words: 0..output.words.start,
                ..output
            };
        }
        let shortest = inputs.iter().chain([&output]).map(|span| span.words.len());
        let shortest = shortest.min().unwrap();
        let threads = match self.below(8) {
            _ if kernel == Kernel::Unguarded => Number::Constant(shortest as u32 / 64 * 64),
            0 => Number::Constant(self.below(200) as u32),
            1 if self.mix.swaps => Number::Half(0),
            1 | 2 => Number::Count(0),
            _ => Number::Constant(output.words.len() as u32),
        };
        let dense = matches!(kernel, Kernel::Fill | Kernel::Zip | Kernel::Peek);
        let covered = matches!(threads, Number::Constant(threads) if threads as usize >= shortest);
        if kernel != Kernel::Paint {
            self.newest = output.resource;
        }
        let constant = Number::Constant(self.below(200) as u32);
        let parameter = Number::Parameter(self.below(2));
        let index = self
            .indices
            .choose(&mut self.rng)
            .map(|&depth| Number::Index(depth));
        Launch {
            kernel,
            size: Size::Threads(threads),
            promises_whole: dense && covered && shortest == output.words.len() && self.chance(0.5),
            inputs,
            output,
            k: self.one_of(&[
                index.unwrap_or(constant),
                constant,
                index.unwrap_or(parameter),
                Number::Count(0),
            ]),
        }
    }

    /// A node that changes a control buffer at `at`.
    fn steer(&mut self, kernel: Kernel, at: &Span) -> Node {
        let inputs = (kernel == Kernel::Decide).then(|| self.input(at.resource));
        self.node(Work::Launch(Launch {
            kernel,
            size: Size::Threads(Number::Constant(1)),
            inputs: inputs.into_iter().collect(),
            output: self.spec.whole(at.resource),
            k: Number::Constant(at.words.start as u32),
            promises_whole: false,
        }))
    }

    fn texture_work(&mut self) -> Work {
        let (texture, buffer) = (self.any(Role::Texture, None), self.any(Role::Data, None));
        match self.below(8) {
            0 => Work::Clear(texture),
            1 => Work::Copy(self.any(Role::Texture, Some(texture.resource)), texture),
            2 => Work::Copy(self.window(buffer, TEXELS), texture),
            3 => Work::Copy(texture, self.window(buffer, TEXELS)),
            4 | 5 => Work::Launch(self.launch(Kernel::Paint, texture)),
            _ => Work::Launch(self.launch(Kernel::Scan, buffer)),
        }
    }

    fn block(&mut self, nodes: &mut Vec<Node>, depth: usize) {
        let steered = self.chance(0.7);
        let flag = if steered {
            self.control(1)
        } else {
            let data = self.any(Role::Data, None);
            self.window(data, 1)
        };
        let times = self.one_of(&[0, 1, 2, 2, 3, 3, if depth == 0 { 21 } else { 4 }]);
        let times = Number::Constant(times);
        let times = self.one_of(&[times, times, Number::Count(1)]);
        let block = match self.below(7) {
            0 if self.mix.inlining => Block::Instance,
            0..3 => Block::Repeat(times),
            3 | 4 => Block::While(flag.clone(), times),
            _ => Block::If(flag.clone()),
        };
        if steered && self.chance(0.6) {
            nodes.push(self.steer(Kernel::Decide, &flag));
        }
        let outer = self.in_instance;
        self.in_instance |= matches!(block, Block::Instance);
        let around = self.indices.clone();
        let is_loop = matches!(block, Block::Repeat(_) | Block::While(..));
        let index = (self.mix.swaps && is_loop && self.chance(0.4)).then_some(depth);
        self.indices.extend(index);
        self.indices.retain(|_| !matches!(block, Block::Instance));
        let len = self.below(4) + 1;
        let mut body = self.body(len, depth + 1);
        if steered && self.chance(0.7) {
            let place = self.below(body.len() + 1);
            body.insert(place, self.steer(Kernel::CountDown, &flag));
        }
        (self.in_instance, self.indices) = (outer, around);
        nodes.push(Node {
            index,
            ..self.node(Work::Block(block, body))
        });
    }

    /// An executable prunes for its own outputs alone, so phases ask for all that they hand on.
    fn outputs(&mut self) {
        let mut outputs = self.matching(|_, memory| {
            memory.role == Role::Probe
                || (self.mix.phases > 1 && memory.lifetime == Lifetime::Persistent)
        });
        outputs.push(self.newest);
        for _ in 0..self.below(4) {
            outputs.push(self.below(self.spec.resources.len()));
        }
        outputs.sort_unstable();
        outputs.dedup();
        self.spec.outputs = outputs;
    }

    fn script(&mut self) {
        for _ in 0..4 * self.mix.phases {
            for _ in 0..self.below(4) {
                let call = self.change();
                self.spec.script.extend(call);
            }
            let phase = self.below(self.mix.phases);
            self.spec.script.push(Call::Run(phase));
        }
    }

    fn change(&mut self) -> Option<Call> {
        let lasting = self.matching(|_, memory| memory.lifetime == Lifetime::Persistent);
        let resource = *lasting.choose(&mut self.rng)?;
        let Memory { role, len, .. } = self.spec.resources[resource];
        let mut span = self.spec.whole(resource);
        if role != Role::Texture && self.chance(0.5) {
            span = self.part(span, 1);
        }
        let index = self.below(2);
        Some(match self.below(7) {
            0 | 1 => Call::Write(span, self.below(1000) as u32),
            2 if self.spec.outputs.contains(&resource) => Call::Read(span),
            2 | 3 => Call::SetParameter(index, self.below(300) as u32),
            4 => {
                let value = self.below(COUNT_LIMITS[index] as usize) as u32;
                Call::SetCount(index, self.one_of(&[0, value, value, COUNT_LIMITS[index]]))
            }
            _ => {
                let alike = self.matching(|other, memory| {
                    let same = (memory.role, memory.len) == (role, len);
                    same && other != resource && lasting.contains(&other)
                });
                Call::Swap(resource, *alike.choose(&mut self.rng)?)
            }
        })
    }
}
