//! What a schedule made of the nodes: its dispatches, and where the resources live.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{
    Capture, Dispatch, Memory, NodeIndex, Places, Refusal, Shader, ShaderIndex, Transfer,
    TransferForm,
};
use crate::Rewrites;
use crate::graph::{Amount, GraphData, NodeKind, ParameterValues};
use crate::schedule::{self, Schedule, Step};

impl Capture {
    /// Adds the schedule that was made from this capture's plan. The counts among `values` say how long its loops are.
    #[doc(hidden)]
    pub fn add_schedule(
        &mut self,
        graph: &GraphData,
        schedule: &Schedule,
        values: &ParameterValues,
        places: &Places,
    ) {
        let written: HashSet<_> = graph
            .kernels
            .values()
            .map(|kernel| Arc::as_ptr(&kernel.shader))
            .collect();
        let (mut generated, first) = (HashMap::default(), self.shaders.len());
        let count =
            |amount: Amount| amount.resolve(|key| values.get(graph, key).as_count().unwrap_or(0));
        each_dispatch(
            &schedule.initial_form().steps,
            (None, false),
            &count,
            &mut |dispatch, (times, may_stop)| {
                let nodes: Vec<NodeIndex> = dispatch
                    .nodes
                    .iter()
                    .filter_map(|&key| places.nodes.get(key).copied())
                    .collect();
                let schedule::Pipeline { kernel, code, .. } =
                    &schedule.pipelines[dispatch.pipeline as usize];
                let is_ours = kernel
                    .origin
                    .as_ref()
                    .is_none_or(|origin| !written.contains(&Arc::as_ptr(&origin.shader)));
                let generated = (is_ours || kernel.is_rewritten()).then(|| {
                    *generated.entry(dispatch.pipeline).or_insert_with(|| {
                        let name = format!(
                            "generated {}: {}",
                            self.shaders.len() + 1 - first,
                            kernel.name
                        );
                        self.shaders.push(Shader {
                            name,
                            source: code.source.clone(),
                            start: None,
                        });
                        ShaderIndex(self.shaders.len() - 1)
                    })
                });
                let built_in = (dispatch.nodes.first())
                    .is_some_and(|&it| matches!(graph.nodes[it].kind, NodeKind::Primitive(_)));
                let label = match nodes[..] {
                    [] => kernel.name.clone(),
                    _ if built_in => format!("{}: {}", self.label(&nodes), kernel.name),
                    _ => self.label(&nodes),
                };
                let rewriting = dispatch.rewriting.as_deref();
                self.dispatches.push(Dispatch {
                    label,
                    nodes,
                    fused: rewriting.is_some_and(|it| it.lanes.iter().any(|lane| lane.len() > 1)),
                    batched: rewriting.is_some_and(|it| it.lanes.len() > 1),
                    changes: rewriting.map(|it| it.changes.clone()).unwrap_or_default(),
                    baked: !kernel.baked.is_empty(),
                    built_in,
                    times,
                    may_stop,
                    generated,
                });
            },
        );
        self.add_rewrites(schedule.rewrites());
        self.add_transfers(graph, schedule, places);
        self.add_memory(schedule, places);
    }

    fn add_transfers(&mut self, graph: &GraphData, schedule: &Schedule, places: &Places) {
        let renamed = schedule.renaming.copies.iter();
        let mut forms: HashMap<_, _> = renamed.map(|&key| (key, TransferForm::Renamed)).collect();
        let swaps = graph
            .nodes
            .iter()
            .filter(|it| matches!(it.1.kind, NodeKind::Swap(_)));
        let is_live = |key: &_| places.nodes.get(*key).is_some_and(|&at| self[at].is_live());
        forms.extend(
            swaps
                .map(|it| it.0)
                .filter(is_live)
                .map(|key| (key, TransferForm::Renamed)),
        );
        each_step(&schedule.initial_form().steps, &mut |step| match step {
            Step::Pass { dispatches, .. } => {
                for &key in dispatches.iter().flat_map(|dispatch| &dispatch.nodes) {
                    forms.insert(key, TransferForm::Kernel);
                }
            }
            Step::Clear(_, nodes) | Step::Copy(_, _, nodes) | Step::Texels(_, nodes) => {
                forms.extend(nodes.iter().map(|&key| (key, TransferForm::Command)));
            }
            Step::Swap(_) | Step::Loop { .. } => {}
        });
        let transfers = forms.into_iter().filter_map(|(key, form)| {
            let node = *places.nodes.get(key)?;
            let kind = &graph.nodes[key].kind;
            matches!(
                kind,
                NodeKind::Clear(_) | NodeKind::Copy { .. } | NodeKind::Swap(_)
            )
            .then_some(Transfer { node, form })
        });
        let first = self.transfers.len();
        self.transfers.extend(transfers);
        self.transfers[first..].sort_unstable_by_key(|transfer| transfer.node);
    }

    fn add_rewrites(&mut self, rewrites: Rewrites) {
        let by_name: HashMap<&str, NodeIndex> = self
            .nodes
            .iter()
            .enumerate()
            .map(|(at, node)| (node.name.as_str(), NodeIndex(at)))
            .collect();
        let refusal = |refusal: &crate::Refusal| {
            let place = self.shaders.iter().enumerate().find_map(|(at, shader)| {
                Some((
                    ShaderIndex(at),
                    shader.line_of(refusal.module.as_ref()?, refusal.line?)?,
                ))
            });
            let names = refusal.other.iter().chain([&refusal.node]);
            let nodes = names
                .filter_map(|name| by_name.get(name.as_str()).copied())
                .collect();
            Refusal {
                nodes,
                message: refusal.reason.clone(),
                place,
            }
        };
        let refusals: Vec<_> = rewrites.refusals.iter().map(refusal).collect();
        self.refusals.extend(refusals);
        self.sizes.extend(rewrites.sizes);
        self.measurements.extend(rewrites.measurements);
    }

    fn add_memory(&mut self, schedule: &Schedule, places: &Places) {
        let memory = &schedule.memory;
        self.device_bytes = Some(
            memory
                .allocations
                .iter()
                .map(|allocation| allocation.kind.bytes())
                .sum(),
        );
        for used in self
            .nodes
            .iter()
            .filter(|node| node.is_live())
            .flat_map(|node| &node.uses)
        {
            self.resources[used.resource.0].memory = Some(Memory::Registers);
        }
        let renamed = schedule.renaming.resources.iter();
        let renamed = renamed.filter_map(|(&key, &keeper)| Some((key, memory.places.get(keeper)?)));
        let packs = HashSet::from_iter(
            memory
                .places
                .values()
                .filter(|it| it.offset > 0)
                .map(|it| it.allocation),
        );
        for (key, place) in memory.places.iter().chain(renamed) {
            if let Some(index) = places.resources.get(key) {
                self.resources[index.0].offset =
                    packs.contains(&place.allocation).then_some(place.offset);
                self.resources[index.0].memory = Some(Memory::Slot(place.allocation));
            }
        }
    }

    /// What to call a dispatch or a span of some nodes.
    #[doc(hidden)]
    pub fn label(&self, nodes: &[NodeIndex]) -> String {
        match nodes {
            [] => "bookkeeping".to_owned(),
            few @ ([_] | [_, _] | [_, _, _]) => few
                .iter()
                .map(|&node| self[node].name.as_str())
                .collect::<Vec<_>>()
                .join(" + "),
            [first, rest @ ..] => format!("{} + {} more", self[*first].name, rest.len()),
        }
    }
}

fn each_step(steps: &[Step], visit: &mut impl FnMut(&Step)) {
    for step in steps {
        visit(step);
        if let Step::Loop { body, .. } = step {
            each_step(body, visit);
        }
    }
}

/// The turns of the loops around a step, and whether one of them may stop sooner.
type Turns = (Option<u64>, bool);

fn each_dispatch(
    steps: &[Step],
    turns: Turns,
    count: &impl Fn(Amount) -> u32,
    visit: &mut impl FnMut(&schedule::Dispatch, Turns),
) {
    for step in steps {
        match step {
            Step::Pass { dispatches, .. } => {
                let working = dispatches.iter().filter(|dispatch| !dispatch.is_check);
                working.for_each(|dispatch| visit(dispatch, turns));
            }
            Step::Loop {
                times,
                running,
                body,
            } => {
                let times = turns.0.unwrap_or(1).saturating_mul(count(*times).into());
                each_dispatch(
                    body,
                    (Some(times), turns.1 || running.is_some()),
                    count,
                    visit,
                );
            }
            _ => {}
        }
    }
}
