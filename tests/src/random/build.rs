//! Turns a random program into a graph, through the public API alone.

use std::collections::BTreeMap;

use kernelgraph_wgpu::{
    Buffer, Count, ErrorKind, Extent, Format, Graph, Lifetime, Module, Op, Parameter, Region,
    Resource, Result, Texture, TextureShape, Value,
};

use super::{placed::host_task, spec::*};

#[derive(Clone, Copy)]
enum Handle {
    /// A buffer, and the word of the program's resource that it starts at.
    Buffer(Buffer<u32>, usize),
    Texture(Texture),
}

/// A graph or a subgraph, with its handles.
pub struct Built {
    pub graph: Graph,
    pub parameters: [Parameter; 2],
    pub counts: [Count; 2],
    /// The explicit edges that the graph took.
    pub edges: Vec<(usize, usize)>,
    halves: [Count; 2],
    indices: [Parameter; 3],
    module: Module,
    handles: BTreeMap<usize, Handle>,
}

/// The name of a phase. A program with one phase does not name it.
pub fn phase_name(spec: &Spec, phase: usize) -> Option<String> {
    (spec.phases.len() > 1).then(|| format!("phase{phase}"))
}

fn texture_shape() -> TextureShape {
    TextureShape::d2(TEXTURE[0] as u32, TEXTURE[1] as u32, Format::R32Uint)
}

impl Built {
    pub fn new(spec: &Spec) -> Result<Self> {
        let mut built = Self::empty()?;
        for (index, memory) in spec.resources.iter().enumerate() {
            built.declare(index, memory);
        }
        for (phase, nodes) in spec.phases.iter().enumerate() {
            built.add_phase(spec, phase_name(spec, phase), nodes)?;
        }
        for node in spec.phases.iter().flatten().flat_map(Node::subtree) {
            if let Some((probed, probe)) = node.probe
                && let Handle::Buffer(buffer, _) = built.handles[&probed]
            {
                let buffer = built.graph.probe(built.graph.node(&node.name())?, buffer)?;
                built.handles.insert(probe, Handle::Buffer(buffer, 0));
            }
        }
        for &(earlier, later) in &spec.edges {
            let find = |number| built.graph.node(&format!("n{number}"));
            let (Ok(first), Ok(second)) = (find(earlier), find(later)) else {
                continue;
            };
            match built.graph.order([(first, second)]) {
                Ok(()) => built.edges.push((earlier, later)),
                Err(error) => {
                    let other_phase = error.kind() == ErrorKind::Usage && spec.phases.len() > 1;
                    assert!(error.kind() == ErrorKind::Cycle || other_phase, "{error}");
                }
            }
        }
        Ok(built)
    }

    fn empty() -> Result<Self> {
        let mut graph = Graph::new();
        let mut count = |index: usize| {
            graph.count(
                &format!("count{index}"),
                FIRST_COUNTS[index],
                COUNT_LIMITS[index],
            )
        };
        Ok(Self {
            counts: [count(0)?, count(1)?],
            halves: [
                graph.derived_count("ceil(count0 / 2)")?,
                graph.derived_count("ceil(count1 / 2)")?,
            ],
            indices: ["i", "j", "k"].map(|name| graph.loop_index(name)),
            parameters: [0, 1]
                .map(|index| graph.parameter(&format!("p{index}"), FIRST_PARAMETERS[index])),
            module: graph.module(include_str!("kernels.wgsl"))?,
            edges: Vec::new(),
            handles: BTreeMap::new(),
            graph,
        })
    }

    fn declare(&mut self, index: usize, memory: &Memory) {
        let (name, graph) = (&format!("r{index}"), &mut self.graph);
        let data = memory.seed.map(|seed| memory.words(seed, memory.len));
        let handle = match (memory.role, data) {
            (Role::Probe, _) => return,
            (Role::Texture, Some(data)) => {
                Handle::Texture(graph.texture_from(name, texture_shape(), &data))
            }
            (Role::Texture, None) => {
                Handle::Texture(graph.texture_with(name, texture_shape(), memory.lifetime))
            }
            (_, Some(data)) => Handle::Buffer(graph.buffer_from(name, &data), 0),
            (_, None) => Handle::Buffer(graph.buffer_with(name, memory.len, memory.lifetime), 0),
        };
        self.handles.insert(index, handle);
    }

    /// Uninitialised resources are cleared first, so the model can treat them as scratch.
    fn add_phase(&mut self, spec: &Spec, name: Option<String>, nodes: &[Node]) -> Result<()> {
        let mut ops = Vec::new();
        for (index, memory) in spec.resources.iter().enumerate() {
            if memory.lifetime == Lifetime::Uninitialized {
                ops.push(Op::clear(self.resource(index)));
            }
        }
        ops.extend(self.ops(nodes)?);
        for op in ops {
            self.graph.add(match &name {
                Some(name) => op.phase(name),
                None => op,
            })?;
        }
        Ok(())
    }

    pub fn resource(&self, index: usize) -> Resource {
        match self.handles[&index] {
            Handle::Buffer(buffer, _) => buffer.into(),
            Handle::Texture(texture) => texture.into(),
        }
    }

    pub fn outputs(&self, spec: &Spec) -> Vec<Resource> {
        let outputs = spec.outputs.iter();
        outputs.map(|&index| self.resource(index)).collect()
    }

    pub fn region(&self, span: &Span) -> Region {
        match self.handles[&span.resource] {
            Handle::Buffer(buffer, first) => {
                let words = span.words.start - first..span.words.end - first;
                buffer.range(words).into()
            }
            Handle::Texture(texture) => texture.into(),
        }
    }

    fn extent(&self, number: Number) -> Extent {
        match number {
            Number::Constant(value) => value.into(),
            Number::Count(index) => self.counts[index].into(),
            Number::Half(index) => self.halves[index].into(),
            Number::Parameter(_) | Number::Index(_) => unreachable!("only counts are sizes"),
        }
    }

    fn ops(&self, nodes: &[Node]) -> Result<Vec<Op>> {
        nodes.iter().map(|node| self.op(node)).collect()
    }

    fn op(&self, node: &Node) -> Result<Op> {
        let op = match &node.work {
            _ if matches!(node.place, Place::Host) => host_task(node, self),
            Work::Launch(launch) => self.launch(launch)?,
            Work::Clear(target) => Op::clear(self.region(target)),
            Work::Copy(from, to) => Op::copy(self.region(from), self.region(to)),
            Work::Swap(a, b) => Op::swap(self.resource(a.resource), self.resource(b.resource)),
            Work::Primitive(kind, operands, count) => {
                let at = |index: usize| self.region(&operands[index]);
                let op = match kind {
                    Primitive::Sum => Op::sum(at(0), at(1)),
                    Primitive::Scan => Op::scan(at(0), at(1)),
                    Primitive::Compact => Op::compact(at(0), at(1), at(2), at(3)),
                    Primitive::Sort => Op::sort_pairs(at(0), at(1)),
                };
                match count {
                    None => op,
                    Some(Size::Threads(number)) => op.count(self.extent(*number)),
                    Some(Size::Indirect(word)) => op.count(self.region(word)),
                }
            }
            Work::Block(Block::Instance, _) => self.instance(node)?,
            Work::Block(Block::If(flag), body) => Op::when(self.region(flag), self.ops(body)?),
            Work::Block(Block::Repeat(times), body) => {
                Op::repeat(self.extent(*times), self.ops(body)?)
            }
            Work::Block(Block::While(flag, most), body) => {
                Op::repeat_while(self.region(flag), self.extent(*most), self.ops(body)?)
            }
        };
        let op = match node.place {
            Place::Device(device) => op.device(device),
            _ => op,
        };
        let op = node.index.iter().fold(op.name(node.name()), |op, &depth| {
            op.index(self.indices[depth])
        });
        Ok(if node.keep { op.keep() } else { op })
    }

    fn launch(&self, launch: &Launch) -> Result<Op> {
        let (entry_point, inputs, output) = launch.kernel.signature();
        let kernel = self.module.kernel(entry_point)?;
        let mut op = match &launch.size {
            Size::Threads(threads) => kernel.threads(self.extent(*threads)),
            Size::Indirect(counts) => kernel.indirect(self.region(counts)),
        };
        for (name, span) in inputs.iter().zip(&launch.inputs) {
            op = op.bind(name, self.region(span));
        }
        if launch.promises_whole {
            op = op.overwrites(output);
        }
        let k: Value = match launch.k {
            Number::Constant(value) => value.into(),
            Number::Parameter(index) => self.parameters[index].into(),
            Number::Count(index) => self.counts[index].into(),
            Number::Half(index) => self.halves[index].into(),
            Number::Index(depth) => self.indices[depth].into(),
        };
        Ok(op.bind(output, self.region(&launch.output)).bind("k", k))
    }

    /// Each port takes just the words that the body uses, so offsets have to be translated.
    fn instance(&self, node: &Node) -> Result<Op> {
        let mut ports: BTreeMap<usize, Span> = BTreeMap::new();
        for (span, _) in node.subtree().into_iter().flat_map(Node::uses) {
            let hull = &mut ports.entry(span.resource).or_insert(span.clone()).words;
            *hull = hull.start.min(span.words.start)..hull.end.max(span.words.end);
        }
        let mut inner = Self::empty()?;
        for (&index, Span { words, .. }) in &ports {
            let name = &format!("r{index}");
            let port = match self.handles[&index] {
                Handle::Buffer(..) => {
                    Handle::Buffer(inner.graph.port(name, words.len()), words.start)
                }
                Handle::Texture(_) => {
                    Handle::Texture(inner.graph.texture_port(name, texture_shape()))
                }
            };
            inner.handles.insert(index, port);
        }
        for op in inner.ops(node.body())? {
            inner.graph.add(op)?;
        }
        let mut op = inner.graph.instance();
        for (index, span) in &ports {
            op = op.bind(&format!("r{index}"), self.region(span));
        }
        for index in 0..2 {
            op = op.bind(&format!("p{index}"), self.parameters[index]);
            op = op.bind(&format!("count{index}"), self.counts[index]);
        }
        Ok(op)
    }
}
