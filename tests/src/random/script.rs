//! Turns a random program into a graph file's structure, with calls that name things by strings.

use serde_json::{Map, Value as Json, json};

use super::{
    FAMILIES,
    build::{Built, phase_name},
    may_refuse,
    model::Model,
    programs,
    spec::*,
};
use crate::scripts::{Script, exactly, optimizing};

pub(crate) fn scripts() -> impl Iterator<Item = Script> {
    (0..FAMILIES.len()).flat_map(|family| {
        programs(family).map(move |(seed, spec)| {
            Writer::new(&spec).script(format!("random {family} {seed}"), seed)
        })
    })
}

struct Writer<'a> {
    spec: &'a Spec,
    names: Vec<String>,
    /// The explicit edges that close no cycle.
    edges: Vec<(usize, usize)>,
}

fn number(number: Number) -> Json {
    match number {
        Number::Constant(value) => value.into(),
        Number::Parameter(index) => format!("p{index}").into(),
        Number::Count(index) => format!("count{index}").into(),
        Number::Half(index) => format!("ceil(count{index} / 2)").into(),
        Number::Index(depth) => format!("turn{depth}").into(),
    }
}

impl<'a> Writer<'a> {
    fn new(spec: &'a Spec) -> Self {
        let mut names = Vec::from_iter((0..spec.resources.len()).map(|index| format!("r{index}")));
        for node in spec.phases.iter().flatten().flat_map(Node::subtree) {
            if let Some((probed, probe)) = node.probe {
                names[probe] = format!("{}:r{probed}", node.name());
            }
        }
        let edges = Built::new(spec).expect("the program is valid").edges;
        Self { spec, names, edges }
    }

    fn script(&self, name: String, seed: u64) -> Script {
        let spec = self.spec;
        let (mut model, mut calls, mut expected) = (Model::new(spec), Vec::new(), Vec::new());
        let mut phase = 0;
        for call in spec.script.iter().filter(|it| !may_refuse(spec, it)) {
            let mut spans = Vec::new();
            match *call {
                Call::Run(next) => {
                    phase = next;
                    calls.push(
                        phase_name(spec, phase).map_or(json!(["run"]), |name| json!(["run", name])),
                    );
                    spans.extend(spec.outputs.iter().map(|&output| spec.whole(output)));
                }
                Call::Read(ref span) => spans.push(span.clone()),
                Call::Write(ref span, seed) => {
                    let words = spec.resources[span.resource].words(seed, span.words.len());
                    calls.push(json!([
                        "write",
                        self.names[span.resource],
                        words,
                        self.part(span)
                    ]));
                }
                Call::Swap(a, b) => calls.push(json!(["swap", self.names[a], self.names[b]])),
                Call::SetParameter(index, value) => {
                    calls.push(json!(["set", format!("p{index}"), value]))
                }
                Call::SetCount(index, value) => {
                    calls.push(json!(["set", format!("count{index}"), value]))
                }
            }
            for (span, words) in spans.into_iter().zip(model.call(call)) {
                if self.is_left_by(phase, span.resource) {
                    calls.push(json!(["read", self.names[span.resource], self.part(&span)]));
                    expected.push(words);
                }
            }
        }
        let mut options = optimizing(seed % 4 != 3);
        let nodes = spec.phases.iter().flatten().flat_map(Node::subtree);
        options["probes"] =
            (nodes.filter_map(|it| Some(json!([it.name(), self.names[it.probe?.0]])))).collect();
        options["checked"] = (seed == 3).into();
        Script {
            json: json!({ "name": name, "graph": self.graph(), "options": options, "calls": calls }),
            judge: exactly(expected),
        }
    }

    /// A package's scratch output is as the last phase that writes it left it, and the model's as the last phase did.
    fn is_left_by(&self, phase: usize, resource: usize) -> bool {
        let writes = |node: &Node| {
            node.probe.is_some_and(|it| it.1 == resource)
                || (node.uses().iter()).any(|(span, writes)| *writes && span.resource == resource)
        };
        self.spec.phases.len() == 1
            || self.spec.resources[resource].lifetime.outlives_run()
            || self.spec.phases[phase]
                .iter()
                .flat_map(Node::subtree)
                .any(writes)
    }

    fn is_texture(&self, span: &Span) -> bool {
        self.spec.resources[span.resource].role == Role::Texture
    }

    fn part(&self, span: &Span) -> Json {
        match self.is_texture(span) {
            true => json!({}),
            false => json!({ "start": span.words.start, "end": span.words.end }),
        }
    }

    fn region(&self, span: &Span) -> String {
        match &self.names[span.resource] {
            name if self.is_texture(span) => name.clone(),
            name => format!("{name}[{:?}]", span.words),
        }
    }

    fn graph(&self) -> Json {
        use kernelgraph_wgpu::Lifetime;
        let (spec, mut buffers, mut textures) = (self.spec, Map::new(), Map::new());
        let (mut clears, mut nodes) = (Vec::new(), Vec::new());
        for (memory, name) in spec.resources.iter().zip(&self.names) {
            let (table, mut keys) = match memory.role {
                Role::Probe => continue,
                Role::Texture => (
                    &mut textures,
                    json!({ "format": "r32uint", "size": TEXTURE }),
                ),
                _ => (&mut buffers, json!({ "type": "u32", "len": memory.len })),
            };
            match (memory.seed, memory.lifetime) {
                (Some(seed), _) => keys["data"] = memory.words(seed, memory.len).into(),
                (_, Lifetime::Persistent) => keys["persistent"] = true.into(),
                (_, Lifetime::Uninitialized) => {
                    keys["uninitialized"] = true.into();
                    clears.push(json!({ "clear": name }));
                }
                _ => {}
            }
            table.insert(name.clone(), keys);
        }
        for (phase, own) in spec.phases.iter().enumerate() {
            let mut group = json!({ "nodes": ([clears.clone(), self.nodes(own)].concat()) });
            if let Some(name) = phase_name(spec, phase) {
                group["phase"] = name.into();
            }
            nodes.push(group);
        }
        let launches = spec.phases.iter().flatten().flat_map(Node::subtree);
        let kernels = launches.filter_map(|node| match &node.work {
            Work::Launch(launch) => Some((
                launch.kernel.signature().0,
                json!({ "source": include_str!("kernels.wgsl") }),
            )),
            _ => None,
        });
        let count =
            |index: usize| json!({ "value": FIRST_COUNTS[index], "max": COUNT_LIMITS[index] });
        let outputs = spec
            .outputs
            .iter()
            .filter(|&&it| spec.resources[it].role != Role::Probe);
        json!({
            "outputs": Vec::from_iter(outputs.map(|&it| &self.names[it])),
            "kernels": Json::from_iter(kernels),
            "buffers": buffers,
            "textures": textures,
            "parameters": { "p0": FIRST_PARAMETERS[0], "p1": FIRST_PARAMETERS[1] },
            "counts": { "count0": count(0), "count1": count(1) },
            "nodes": nodes,
        })
    }

    /// An instance is written out in place, so that its nodes keep their names.
    fn nodes(&self, nodes: &[Node]) -> Vec<Json> {
        nodes.iter().map(|node| self.node(node)).collect()
    }

    fn node(&self, node: &Node) -> Json {
        let mut keys = match &node.work {
            Work::Launch(launch) => self.launch(launch),
            Work::Clear(target) => json!({ "clear": self.region(target) }),
            Work::Copy(from, to) => {
                json!({ "copy": { "from": self.region(from), "to": self.region(to) } })
            }
            Work::Swap(a, b) => json!({ "swap": [self.names[a.resource], self.names[b.resource]] }),
            Work::Primitive(kind, operands, count) => {
                let (kind, names): (_, &[&str]) = match kind {
                    Primitive::Sum => ("sum", &["input", "output"]),
                    Primitive::Scan => ("scan", &["input", "output"]),
                    Primitive::Compact => ("compact", &["input", "flags", "output", "kept"]),
                    Primitive::Sort => ("sort", &["keys", "values"]),
                };
                let bind = names
                    .iter()
                    .copied()
                    .zip(operands.iter().map(|it| self.region(it)));
                let mut keys = json!({ "primitive": kind, "bind": Json::from_iter(bind) });
                if let Some(count) = count {
                    keys["count"] = self.size(count);
                }
                keys
            }
            Work::Block(block, body) => {
                let mut keys = match block {
                    Block::Instance => json!({}),
                    Block::If(flag) => json!({ "if": self.region(flag) }),
                    Block::Repeat(times) => json!({ "repeat": number(*times) }),
                    Block::While(flag, most) => {
                        json!({ "while": self.region(flag), "repeat": number(*most) })
                    }
                };
                keys["nodes"] = self.nodes(body).into();
                keys
            }
        };
        if let Some(depth) = node.index {
            keys["index"] = number(Number::Index(depth));
        }
        let earlier = self.edges.iter().filter(|edge| edge.1 == node.number);
        keys["after"] = earlier.map(|edge| format!("n{}", edge.0)).collect();
        (keys["name"], keys["keep"]) = (node.name().into(), node.keep.into());
        keys
    }

    fn size(&self, size: &Size) -> Json {
        match size {
            Size::Threads(threads) => number(*threads),
            Size::Indirect(counts) => self.region(counts).into(),
        }
    }

    fn launch(&self, launch: &Launch) -> Json {
        let (kernel, inputs, output) = launch.kernel.signature();
        let spans = (inputs.iter().zip(&launch.inputs)).chain([(&output, &launch.output)]);
        let mut bind = Json::from_iter(spans.map(|(&name, span)| (name, self.region(span))));
        bind["k"] = number(launch.k);
        let grid = match launch.size {
            Size::Threads(_) => "threads",
            Size::Indirect(_) => "indirect",
        };
        let overwrites = Vec::from_iter(launch.promises_whole.then_some(output));
        json!({ "kernel": kernel, "bind": bind, grid: self.size(&launch.size), "overwrites": overwrites })
    }
}
