//! One phase: its allocations, bind groups and commands.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use foldhash::HashSet;
use serde_json::{Value as Json, json};

use super::{Manifest, Numbers, Phase, memory, parameters, pipelines};
use crate::{
    Error, Lifetime, TextureShape,
    graph::{Amount, Slice, Workgroups},
    schedule::{AllocationKind, BindGroupEntry, Form, Nodes, ROW_ALIGNMENT, Schedule, Step},
};

/// What stands for a report's word in the message about it. No name holds it.
const WORD: char = '\0';

pub(super) struct Writer<'a> {
    manifest: &'a Manifest,
    numbers: &'a Numbers,
    phase: &'a Phase,
    schedule: &'a Schedule,
    /// The allocations that dispatches take their counts from.
    indirect: HashSet<usize>,
    /// The nodes of each command so far.
    pub commands: Vec<Nodes>,
}

impl<'a> Writer<'a> {
    pub fn new(manifest: &'a Manifest, numbers: &'a Numbers, phase: &'a Phase) -> Self {
        Self {
            manifest,
            numbers,
            phase,
            schedule: &phase.schedule,
            indirect: HashSet::default(),
            commands: Vec::new(),
        }
    }

    pub fn phase(&mut self) -> Json {
        let (schedule, number) = (self.schedule, |key| self.numbers.parameters[&key]);
        let patches = schedule.values.patches.iter().flat_map(|it| it.1);
        let patches = patches.map(|it| {
            json!([
                number(it.parameter),
                parameters::field("", it.offset as u64, &it.layout)
            ])
        });
        let patches = Vec::from_iter(patches);
        let sizes = Vec::from_iter(
            schedule
                .sizes
                .iter()
                .map(|it| json!([number(it.0), parameters::value(it.1)])),
        );
        let forms = Vec::from_iter(schedule.forms.iter().map(|form| self.form(form)));
        let groups = schedule.bind_groups.iter().map(|group| {
            let entries = Vec::from_iter(group.entries.iter().map(|&it| self.entry(it)));
            json!({ "pipeline": group.pipeline, "entries": entries })
        });
        let outputs = self.phase.plan.output_keys().iter().filter_map(|&key| {
            let place = schedule.memory.places.get(key)?;
            let is_scratch = !schedule.resources[key].lifetime.outlives_run();
            is_scratch.then(|| json!([self.numbers.resources[key], place.allocation, place.offset]))
        });
        json!({
            "name": self.phase.name,
            "allocations": self.allocations(),
            "outputs": Vec::from_iter(self.phase.plan.output_keys().iter().map(|&key| self.numbers.resources[key])),
            "scratchOutputs": Vec::from_iter(outputs),
            "valuesAllocation": self.values(),
            "values": BASE64_STANDARD.encode(&schedule.values.bytes),
            "patches": patches,
            "sizes": sizes,
            "pipelines": Vec::from_iter(schedule.pipelines.iter().map(pipelines::pipeline)),
            "bindGroups": Vec::from_iter(groups),
            "forms": forms,
        })
    }

    /// The allocation for values, which follows the schedule's own.
    fn values(&self) -> usize {
        self.schedule.memory.allocations.len()
    }

    /// The allocation, the offset and the size of the words for some of the watched loops.
    fn loop_words(&self, first: usize, count: usize) -> Json {
        let stride = self.loop_stride();
        json!([self.values() + 1, first * stride, (count - 1) * stride + 4])
    }

    fn loop_stride(&self) -> usize {
        self.manifest.device.limits.storage_offset_alignment.max(4) as usize
    }

    fn allocations(&self) -> Vec<Json> {
        let (schedule, device) = (self.schedule, &*self.manifest.device);
        let own = schedule.memory.allocations.iter().enumerate().map(|(index, it)| {
            let (key, number) = (it.residents[0], |key| self.numbers.resources[key]);
            let def = &schedule.resources[key];
            let is_alone = it.residents.len() == 1 && it.kind == AllocationKind::of(def);
            if is_alone && (def.lifetime.outlives_run() || self.phase.options.exported.contains(&key)) {
                return json!({ "resource": number(key) });
            }
            let packed = it.residents.iter().filter(|_| def.lifetime == Lifetime::Persistent);
            let packed = packed.map(|&key| json!([number(key), schedule.memory.places[key].offset]));
            let usage = if self.indirect.contains(&index) { memory::INDIRECT } else { 0 };
            json!({ "descriptor": memory::descriptor(&def.name, it.kind, usage, device), "packed": Vec::from_iter(packed) })
        });
        let loops = schedule.watched_loops.len() * self.loop_stride();
        let further = [("values", schedule.values.bytes.len())].into_iter();
        let further = further.chain((loops > 0).then_some(("loop report", loops))).map(|(label, size)| {
            json!({ "descriptor": memory::descriptor(label, AllocationKind::Buffer(size as u64), 0, device), "packed": [] })
        });
        own.chain(further).collect()
    }

    fn allocation(&self, slice: Slice) -> usize {
        self.schedule.memory.places[slice.resource].allocation
    }

    fn texture(&self, slice: Slice) -> Option<&'a TextureShape> {
        self.schedule.resources[slice.resource].texture()
    }

    /// The allocation, the offset and the size of part of a buffer.
    fn range(&self, slice: Slice) -> Json {
        let place = self.schedule.memory.places[slice.resource];
        json!([
            place.allocation,
            place.offset + slice.start,
            slice.len().next_multiple_of(4)
        ])
    }

    fn entry(&self, entry: BindGroupEntry) -> Json {
        match entry {
            BindGroupEntry::Value(offset, size) => {
                json!({ "buffer": [self.values() as u64, offset, size.next_multiple_of(4)] })
            }
            BindGroupEntry::LoopReport(index) => {
                json!({ "buffer": self.loop_words(index as usize, 1) })
            }
            BindGroupEntry::Sampler(sampler) => json!({ "sampler": pipelines::sampler(sampler) }),
            BindGroupEntry::Slice(slice) => match self.texture(slice) {
                None => json!({ "buffer": self.range(slice) }),
                Some(shape) => {
                    let dimension = pipelines::view_dimension(shape.dimension);
                    let view = json!({ "dimension": dimension, "baseMipLevel": slice.start, "mipLevelCount": slice.len() });
                    json!({ "texture": self.allocation(slice), "view": view })
                }
            },
        }
    }

    fn form(&mut self, form: &Form) -> Json {
        let (graph, device, watched) = (
            self.manifest.graph(),
            &self.manifest.device,
            &self.schedule.watched_loops,
        );
        let report = |words: Json, stride: usize, errors: Vec<Error>| {
            let errors = errors.iter().map(|it| {
                json!({ "node": it.node(), "message": Vec::from_iter(it.to_string().split(WORD)) })
            });
            json!({ "words": words, "stride": stride / 4, "errors": Vec::from_iter(errors) })
        };
        let (mut faults, mut steps) = (Vec::new(), Vec::new());
        if let Some(skipped) = &form.report {
            let errors = (skipped.nodes.iter()).map(|it| device.skipped_launch(graph, it[0], WORD));
            faults.push(report(self.range(skipped.words), 4, errors.collect()));
        }
        if !watched.is_empty() {
            let (words, errors) = (
                self.loop_words(0, watched.len()),
                watched.iter().map(|it| device.cut_loop(graph, it)),
            );
            steps.push(
                json!({ "kind": "clear", "to": words, "command": self.command(&Nodes::new()) }),
            );
            faults.push(report(words, self.loop_stride(), errors.collect()));
        }
        steps.extend(self.steps(&form.steps));
        let exhausted = form.exhausted.as_ref().map(|it| {
            let names = Vec::from_iter(it.nodes.iter().map(|nodes| graph.node_name(nodes[0])));
            json!({ "words": self.range(it.words), "names": names })
        });
        let findings = form.findings.as_ref().map(|it| self.range(it.words));
        json!({ "steps": steps, "faults": faults, "exhausted": exhausted, "findings": findings })
    }

    fn command(&mut self, nodes: &Nodes) -> usize {
        self.commands.push(nodes.clone());
        self.commands.len() - 1
    }

    fn amount(&self, amount: Amount) -> Json {
        match amount {
            Amount::Fixed(number) => number.into(),
            Amount::Variable { count, divisor } => {
                json!([self.numbers.parameters[&count], divisor as usize])
            }
        }
    }

    fn steps(&mut self, steps: &[Step]) -> Vec<Json> {
        steps.iter().map(|step| self.step(step)).collect()
    }

    fn step(&mut self, step: &Step) -> Json {
        match step {
            Step::Pass { dispatches, wide } => {
                let dispatches = dispatches.iter().map(|it| {
                    let (grid, indirect) = match it.workgroups {
                        Workgroups::Direct(axes) => (Some(axes.map(|axis| self.amount(axis))), None),
                        Workgroups::Indirect(counts) => {
                            self.indirect.insert(self.allocation(counts));
                            (None, Some(self.range(counts)))
                        }
                    };
                    let command = self.command(&it.nodes);
                    json!({ "pipeline": it.pipeline, "bindGroup": it.bind_group, "grid": grid, "indirect": indirect, "command": command })
                });
                json!({ "kind": "pass", "wide": wide, "dispatches": Vec::from_iter(dispatches) })
            }
            Step::Clear(to, nodes) => {
                json!({ "kind": "clear", "to": self.range(*to), "command": self.command(nodes) })
            }
            &Step::Copy(from, to, ref nodes) => match (self.command(nodes), self.texture(from)) {
                (command, None) => {
                    json!({ "kind": "copy", "from": self.range(from), "to": self.range(to), "command": command })
                }
                (command, Some(shape)) => {
                    let levels = (from.range().zip(to.range()))
                        .map(|it| json!([it.0, it.1, shape.mip_size(it.0 as u32)]));
                    let (from, to, levels) = (
                        self.allocation(from),
                        self.allocation(to),
                        Vec::from_iter(levels),
                    );
                    json!({ "kind": "copyTexture", "from": from, "to": to, "levels": levels, "command": command })
                }
            },
            Step::Texels(copy, nodes) => {
                let (shape, level) = (
                    self.texture(copy.texture).expect("one side is a texture"),
                    copy.texture.start as u32,
                );
                json!({
                    "kind": "copyTexels",
                    "toTexture": copy.to_texture,
                    "buffer": self.range(copy.buffer),
                    "bytesPerRow": shape.rows(level).0.next_multiple_of(ROW_ALIGNMENT),
                    "texture": self.allocation(copy.texture),
                    "mipLevel": level,
                    "size": shape.mip_size(level),
                    "command": self.command(nodes),
                })
            }
            Step::Swap(sides) => {
                json!({ "kind": "swap", "sides": sides.map(|it| self.allocation(it)) })
            }
            Step::Loop {
                times,
                running,
                body,
            } => {
                let (times, running) = (self.amount(*times), running.map(|it| self.range(it)));
                json!({ "kind": "loop", "times": times, "running": running, "body": self.steps(body) })
            }
        }
    }
}
