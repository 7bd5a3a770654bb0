//! The meaning of a random program: every node, one at a time, in order, on the CPU.

use kernelgraph_wgpu::Lifetime;

use super::spec::*;

pub struct Model<'a> {
    spec: &'a Spec,
    memory: Vec<Vec<u32>>,
    parameters: [u32; 2],
    counts: [u32; 2],
    indices: [u32; 3],
}

impl<'a> Model<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let first = |memory: &Memory| match memory.seed {
            Some(seed) => memory.words(seed, memory.len),
            None => vec![0; memory.len],
        };
        Self {
            spec,
            memory: spec.resources.iter().map(first).collect(),
            parameters: FIRST_PARAMETERS,
            counts: FIRST_COUNTS,
            indices: [0; 3],
        }
    }

    /// Makes a call, and returns what it reads.
    pub fn call(&mut self, call: &Call) -> Vec<Vec<u32>> {
        let spec = self.spec;
        match *call {
            Call::Run(phase) => {
                for (memory, words) in spec.resources.iter().zip(&mut self.memory) {
                    if memory.lifetime != Lifetime::Persistent {
                        words.fill(0);
                    }
                }
                self.nodes(&spec.phases[phase]);
                let outputs = spec.outputs.iter();
                return outputs.map(|&output| self.memory[output].clone()).collect();
            }
            Call::Read(ref span) => return vec![self.span(span).to_vec()],
            Call::Write(ref span, seed) => {
                let words = spec.resources[span.resource].words(seed, span.words.len());
                self.span(span).copy_from_slice(&words);
            }
            Call::SetParameter(index, value) => self.parameters[index] = value,
            Call::SetCount(index, value) => self.counts[index] = value,
            Call::Swap(a, b) => self.memory.swap(a, b),
        }
        Vec::new()
    }

    fn span(&mut self, span: &Span) -> &mut [u32] {
        &mut self.memory[span.resource][span.words.clone()]
    }

    fn number(&self, number: Number) -> u32 {
        match number {
            Number::Constant(value) => value,
            Number::Parameter(index) => self.parameters[index],
            Number::Count(index) => self.counts[index],
            Number::Half(index) => self.counts[index].div_ceil(2),
            Number::Index(depth) => self.indices[depth],
        }
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            match &node.work {
                Work::Launch(launch) => self.launch(launch),
                Work::Clear(target) => self.span(target).fill(0),
                Work::Copy(from, to) => {
                    let words = self.span(from).to_vec();
                    self.span(to).copy_from_slice(&words);
                }
                Work::Swap(a, b) => self.memory.swap(a.resource, b.resource),
                Work::Primitive(kind, operands, count) => {
                    self.primitive(*kind, operands, count.as_ref())
                }
                Work::Block(block, body) => self.block(block, node.index, body),
            }
            if let Some((probed, probe)) = node.probe {
                self.memory[probe] = self.memory[probed].clone();
            }
        }
    }

    fn primitive(&mut self, kind: Primitive, operands: &[Span], count: Option<&Size>) {
        let count = match count {
            None => u32::MAX,
            Some(Size::Threads(number)) => self.number(*number),
            Some(Size::Indirect(word)) => self.span(word)[0],
        };
        let [first, second] = [0, 1].map(|at| self.span(&operands[at]).to_vec());
        let items = first.into_iter().take(count as usize);
        let results: Vec<Vec<u32>> = match kind {
            Primitive::Sum => vec![vec![items.fold(0, u32::wrapping_add)]],
            Primitive::Scan => {
                vec![
                    items
                        .scan(0_u32, |sum, it| {
                            Some(std::mem::replace(sum, sum.wrapping_add(it)))
                        })
                        .collect(),
                ]
            }
            Primitive::Compact => {
                let kept = Vec::from_iter(items.zip(second).filter(|it| it.1 != 0).map(|it| it.0));
                let count = vec![kept.len() as u32];
                vec![kept, count]
            }
            Primitive::Sort => {
                let mut pairs = Vec::from_iter(items.zip(second));
                pairs.sort_by_key(|it| it.0);
                <[_; 2]>::from(pairs.into_iter().unzip()).into()
            }
        };
        for (span, words) in operands.iter().rev().zip(results.iter().rev()) {
            self.span(span)[..words.len()].copy_from_slice(words);
        }
    }

    fn block(&mut self, block: &Block, index: Option<usize>, body: &[Node]) {
        let (flag, times) = match block {
            Block::Repeat(times) => (None, self.number(*times)),
            Block::While(flag, most) => (Some(flag), self.number(*most)),
            Block::If(flag) => (Some(flag), 1),
            Block::Instance => (None, 1),
        };
        for turn in 0..times {
            if flag.is_some_and(|flag| self.span(flag)[0] == 0) {
                break;
            }
            index
                .into_iter()
                .for_each(|depth| self.indices[depth] = turn);
            self.nodes(body);
        }
    }

    fn launch(&mut self, launch: &Launch) {
        let size = launch.kernel.workgroup_size();
        let groups = match &launch.size {
            Size::Threads(threads) => self.number(*threads).div_ceil(size),
            Size::Indirect(counts) => {
                let [x, y, z] = *self.span(counts) else {
                    unreachable!()
                };
                x * y * z
            }
        };
        let k = self.number(launch.k);
        let mut inputs = launch.inputs.iter().map(|span| self.span(span).to_vec());
        let [a, b] = [(); 2].map(|()| inputs.next().unwrap_or_default());
        let out = self.span(&launch.output);
        for thread in 0..groups * size {
            invoke(launch.kernel, thread, groups, k, (&a, &b), out);
        }
    }
}

/// One thread of a kernel of `kernels.wgsl`.
pub fn invoke(
    kernel: Kernel,
    id: u32,
    groups: u32,
    k: u32,
    (a, b): (&[u32], &[u32]),
    out: &mut [u32],
) {
    let stir = |x: u32| (x ^ (x >> 7)).wrapping_mul(1_664_525).wrapping_add(k);
    let (i, at) = (id as usize, k as usize);
    match kernel {
        Kernel::Decide => out[at..at + 3].copy_from_slice(&[(a[0] >> 3) % 4, 1, 1]),
        Kernel::CountDown => out[at] = out[at].saturating_sub(1),
        Kernel::Tally if i < a.len() => {
            let counter = &mut out[a[i] as usize % out.len()];
            *counter = counter.wrapping_add(id + 1);
        }
        Kernel::Reduce if i % 64 == 0 && i / 64 < out.len() => {
            out[i / 64] = (i..i + 64).fold(1, |sum, i| a[i % a.len()].wrapping_add(sum));
        }
        Kernel::Unguarded => out[i] = stir(a[i]),
        _ if i >= out.len() => {}
        Kernel::Fill => out[i] = stir(id),
        Kernel::Update => out[i] = stir(out[i]).wrapping_add(out.len() as u32),
        Kernel::Gather => out[i] = a[(i * 7 + 5) % a.len()].wrapping_add(groups),
        Kernel::Prefix if id < k => out[i] = id + k,
        _ if i >= a.len() => {}
        Kernel::Zip if i < b.len() => out[i] = a[i].wrapping_mul(3).wrapping_add(b[i]),
        Kernel::Accumulate => out[i] = out[i].wrapping_add(a[i]).wrapping_add(1),
        Kernel::Sparse if a[i] & 4 == 0 => out[i] = stir(a[i]),
        Kernel::Peek | Kernel::Paint | Kernel::Scan => out[i] = stir(a[i]),
        _ => {}
    }
}
