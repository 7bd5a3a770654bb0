//! All about the selection; with none, about the graph.

use egui::{Label, RichText, ScrollArea, Ui};
use kernelgraph_wgpu::capture::{Edge, EdgeKind, KernelIndex, NodeIndex, ResourceIndex};

use super::data::{self, Data};
use super::{Request, Shared, Tab, code, findings, kernels, resources, schedule};
use crate::graph::looks::item_colour;
use crate::model::{GroupIndex, Item, Model, Timed};
use crate::theme::{self, Palette};
use crate::widgets::{badge, callout, fact, list, section};
use crate::{icons, units, widgets};

const MOST_ROWS: usize = 8;

#[derive(Default)]
pub struct Inspector {
    /// The last path to an output that was traced, from its node on.
    path: Vec<NodeIndex>,
}

/// What each part of the inspector works with.
struct Page<'a> {
    model: &'a Model,
    shared: &'a mut Shared,
    data: &'a mut Data,
}

impl Inspector {
    pub fn invalidate(&mut self) {
        self.path.clear();
    }

    pub fn show(&mut self, ui: &mut Ui, model: &Model, shared: &mut Shared, data: &mut Data) {
        let selection = shared.selection;
        ScrollArea::vertical()
            .id_salt(selection)
            .auto_shrink(false)
            .show(ui, |ui| {
                let mut page = Page {
                    model,
                    shared,
                    data,
                };
                let Some(item) = selection else {
                    return page.summary(ui);
                };
                page.heading(ui, item);
                match item {
                    Item::Node(node) => {
                        if self.path.first() != Some(&node) {
                            self.path = model.capture.path_to_output(node);
                        }
                        page.node(ui, node, &self.path);
                    }
                    Item::Group(group) => page.group(ui, group),
                    Item::Resource(resource) => page.resource(ui, resource),
                    Item::Kernel(kernel) => {
                        kernels::details(ui, model, kernel, page.shared);
                        page.nodes(ui, "Launched by", &model.launches[kernel.0], |&node| {
                            NodeIndex(node)
                        });
                    }
                    Item::Dispatch(at) => page.dispatch(ui, at),
                }
                ui.add_space(12.0);
            });
    }
}

impl Page<'_> {
    fn heading(&mut self, ui: &mut Ui, item: Item) {
        ui.add_space(4.0);
        ui.horizontal(|ui| {
            ui.label(
                RichText::new(item.noun().to_uppercase())
                    .font(theme::strong(10.5))
                    .weak(),
            );
            if widgets::trailing(ui, |ui| {
                widgets::icon_button(ui, icons::CROSS, "Clear the selection", false)
            })
            .clicked()
            {
                self.shared.selection = None;
            }
        });
        ui.add(
            Label::new(RichText::new(self.model.name(item)).heading())
                .wrap()
                .selectable(true),
        );
        ui.add_space(2.0);
    }

    /// A titled list of nodes, with their times.
    fn nodes<T>(
        &mut self,
        ui: &mut Ui,
        title: &str,
        entries: &[T],
        node: impl Fn(&T) -> NodeIndex,
    ) {
        if !entries.is_empty() {
            section(ui, title);
            list(ui, title, entries.len(), MOST_ROWS, |ui, at| {
                let node = node(&entries[at]);
                let untimed = if self.model.capture[node].is_live() {
                    ""
                } else {
                    "pruned"
                };
                let remark = self
                    .model
                    .timed(node)
                    .map_or(untimed.to_owned(), Timed::describe);
                self.shared.link(ui, self.model, Item::Node(node), &remark);
            });
        }
    }

    /// A titled list of nodes and dispatches, each with the one time that was measured for it.
    fn timed<'t>(
        &mut self,
        ui: &mut Ui,
        title: &str,
        len: usize,
        timed: impl Fn(usize) -> &'t Timed,
    ) {
        section(ui, title);
        list(ui, title, len, MOST_ROWS, |ui, at| {
            let (
                Timed {
                    nodes,
                    label,
                    total,
                },
                model,
            ) = (timed(at), self.model);
            let colour = item_colour(model, Palette::of(ui), Item::Node(nodes[0]));
            if widgets::row(ui, colour, label, &total.to_string(), false).clicked() {
                model
                    .item_of(nodes)
                    .into_iter()
                    .for_each(|item| self.shared.jump_to(model, item));
            }
        });
    }

    fn offer_to_time_apart(&mut self, ui: &mut Ui) {
        let hint = "Turn Optimise off, so that each node is a dispatch of its own.";
        if self.shared.has_graph
            && ui
                .button("Time the nodes apart")
                .on_hover_text(hint)
                .clicked()
        {
            self.shared.requests.push(Request::TimeApart);
        }
    }

    fn carried(&mut self, ui: &mut Ui, block: NodeIndex) {
        let (title, carried) = (
            "Each turn hands to the next",
            &self.model.capture[block].carried,
        );
        if !carried.is_empty() {
            section(ui, title);
        }
        list(ui, title, carried.len(), MOST_ROWS, |ui, at| {
            self.shared
                .link(ui, self.model, Item::Resource(carried[at]), "")
        });
    }

    fn preview(&mut self, ui: &mut Ui, resource: ResourceIndex) {
        let name = &self.model.capture[resource].name;
        if self
            .model
            .digest(resource)
            .is_some_and(|digest| self.data.preview(ui, digest, name).clicked())
        {
            (self.shared.tab, self.shared.shown_output) = (Tab::Data, Some(name.clone()));
        }
    }

    fn summary(&mut self, ui: &mut Ui) {
        let (model, capture) = (self.model, &self.model.capture);
        if let Some(digest) =
            data::shown(model, self.shared).filter(|_| self.shared.tab != Tab::Data)
        {
            section(ui, &format!("Result: {}", capture[digest.resource].name));
            self.preview(ui, digest.resource);
        }
        section(ui, "Graph");
        let share = |part: usize, whole: usize| {
            format!("{} of {}", units::count(part), units::count(whole))
        };
        fact(ui, "Live nodes", share(model.live, capture.nodes.len()));
        fact(
            ui,
            "Live kernels",
            share(model.live_kernels, capture.kernels.len()),
        );
        fact(ui, "Waves", units::count(model.waves));
        fact(ui, "Live resources", units::bytes(model.live_bytes));
        if let Some(run) = &capture.run {
            section(ui, "Run");
            fact(ui, "Device", &run.device);
            fact(ui, "Dispatches", model.dispatch_count());
            run.seconds
                .into_iter()
                .for_each(|seconds| fact(ui, "Call to end", units::time(seconds)));
        }
        if let Some(timing) = &model.timing {
            fact(ui, "Busy", units::time(timing.busy));
            self.timed(ui, "Slowest", timing.timed.len().min(6), |at| {
                &timing.timed[at]
            });
            if timing.timed.iter().any(|it| it.nodes.len() > 1) {
                self.offer_to_time_apart(ui);
            }
            let title = format!("Critical path: {}", units::time(timing.critical_seconds));
            self.timed(ui, &title, timing.critical_path.len(), |at| {
                &timing.timed[timing.critical_path[at]]
            });
        }
        if model.timing.is_none() && !capture.kernels.is_empty() {
            section(ui, "Kernels");
            list(ui, "kernels", capture.kernels.len(), 14, |ui, at| {
                self.shared.link(
                    ui,
                    model,
                    Item::Kernel(KernelIndex(at)),
                    &units::plural(model.launches[at].len(), "node"),
                );
            });
        }
        for warning in capture.warnings.iter().take(20) {
            ui.add_space(4.0);
            callout(ui, warning, Palette::of(ui).warning);
        }
        ui.add_space(12.0);
        ui.weak("Select a node to see why it runs.");
    }

    fn node(&mut self, ui: &mut Ui, index: NodeIndex, path: &[NodeIndex]) {
        let (model, capture, palette) = (self.model, &self.model.capture, Palette::of(ui));
        let node = &capture[index];
        for obstacle in model.obstacles(index) {
            callout(
                ui,
                &format!(
                    "Its kernel does not fit {}: {obstacle}",
                    capture.devices[0].name
                ),
                palette.error,
            );
        }
        callout(
            ui,
            &capture.explain(index),
            if node.is_live() {
                palette.good
            } else {
                palette.warning
            },
        );
        ui.add_space(4.0);
        node.kernel
            .into_iter()
            .for_each(|kernel| self.shared.link(ui, model, Item::Kernel(kernel), "kernel"));
        fact(ui, "Does", &node.summary);
        node.phase.iter().for_each(|phase| fact(ui, "Phase", phase));
        node.wave
            .iter()
            .for_each(|wave| fact(ui, "Wave", units::count(wave)));
        let dispatches = &model.dispatches[index.0];
        if let Some(timed) = model.timed(index) {
            fact(ui, "Time", timed.describe());
            if timed.nodes.len() > 1 {
                self.offer_to_time_apart(ui);
            }
        }
        self.carried(ui, index);
        for finding in model.findings_of(index).take(4) {
            ui.add_space(4.0);
            callout(ui, &finding.message, palette.error);
        }
        if node.is_live() && node.kernel.is_some() && self.shared.has_graph {
            findings::watch_controls(ui, &node.name, self.shared);
        }
        if node.is_live() && path.len() > 1 {
            self.nodes(ui, "Path to the output", &path[1..], |&node| node);
            if let Some(output) = path.last().and_then(|&last| capture[last].reason.output) {
                self.shared
                    .link(ui, model, Item::Resource(output), "output");
            }
        }
        if !node.uses.is_empty() {
            section(ui, "Resources");
            list(ui, "uses", node.uses.len(), 12, |ui, at| {
                let used = &node.uses[at];
                let binding = used
                    .binding
                    .as_ref()
                    .map_or_else(String::new, |name| format!("{name} · "));
                let range = used.range.as_ref().map_or_else(String::new, |range| {
                    format!("[{}..{}] ", range.start, range.end)
                });
                self.shared.link(
                    ui,
                    model,
                    Item::Resource(used.resource),
                    &format!("{range}{binding}{}", used.access),
                );
            });
        }
        self.edges(ui, "Comes after", &model.incoming[index.0], |edge| {
            edge.from
        });
        self.edges(ui, "Comes before", &model.outgoing[index.0], |edge| edge.to);
        let refusals = &model.refusals[index.0];
        if !dispatches.is_empty() || !refusals.is_empty() {
            section(ui, "Schedule");
        }
        for &at in dispatches.iter().take(4) {
            self.shared.link(
                ui,
                model,
                Item::Dispatch(at),
                &units::plural(capture.dispatches[at].nodes.len(), "node"),
            );
        }
        for &at in refusals.iter().take(4) {
            schedule::refusal(ui, model, &capture.refusals[at], self.shared);
        }
    }

    fn edges(&mut self, ui: &mut Ui, title: &str, edges: &[usize], other: fn(&Edge) -> NodeIndex) {
        let capture = &self.model.capture;
        if !edges.is_empty() {
            section(ui, title);
        }
        list(ui, title, edges.len(), MOST_ROWS, |ui, at| {
            let edge = &capture.edges[edges[at]];
            let kind = Some(edge.kind.name()).filter(|_| edge.kind != EdgeKind::ReadAfterWrite);
            let remark: Vec<&str> = edge
                .resource
                .map(|resource| capture[resource].name.as_str())
                .into_iter()
                .chain(kind)
                .collect();
            self.shared
                .link(ui, self.model, Item::Node(other(edge)), &remark.join(" · "));
        });
    }

    fn group(&mut self, ui: &mut Ui, index: GroupIndex) {
        let group = &self.model.groups[index];
        fact(
            ui,
            "Live nodes",
            format!(
                "{} of {}",
                units::count(group.live),
                units::count(group.nodes)
            ),
        );
        group
            .seconds
            .into_iter()
            .for_each(|seconds| fact(ui, "Time in all", units::time(seconds)));
        if let Some(block) = group.block {
            self.shared.link(
                ui,
                self.model,
                Item::Node(block),
                &self.model.capture[block].summary,
            );
            self.carried(ui, block);
        }
        ui.add_space(4.0);
        if ui
            .button(if self.shared.arrangement.collapsed.contains(&group.path) {
                "Expand"
            } else {
                "Collapse"
            })
            .clicked()
        {
            self.shared.toggle_group(self.model, index);
        }
    }

    fn resource(&mut self, ui: &mut Ui, index: ResourceIndex) {
        let (model, resource) = (self.model, &self.model.capture[index]);
        self.preview(ui, index);
        fact(ui, "Type", resource.type_name());
        fact(ui, "Size", units::bytes(resource.bytes));
        fact(ui, "Kind", resource.lifetime.name());
        fact(ui, "Memory", resources::memory(model, index));
        let waves = model.lifetimes[index.0].as_ref();
        fact(
            ui,
            "Used in waves",
            waves.map_or("none".to_owned(), |waves| {
                format!("{} to {}", waves.start(), waves.end())
            }),
        );
        let mut wanted = resource.output;
        if self.shared.has_graph
            && ui
                .checkbox(&mut wanted, "Ask for it as an output")
                .changed()
        {
            self.shared.ask_for(model, index, wanted);
        } else if !self.shared.has_graph && wanted {
            badge(ui, "output", Palette::of(ui).good);
        }
        if self.shared.has_graph {
            resources::resizer(ui, index, resource, self.shared);
        }
        self.nodes(ui, "Used by", &model.users[index.0], |&node| {
            NodeIndex(node)
        });
    }

    fn dispatch(&mut self, ui: &mut Ui, at: usize) {
        let (capture, dispatch) = (&self.model.capture, &self.model.capture.dispatches[at]);
        ui.horizontal(|ui| schedule::rewrites(ui, dispatch));
        for change in &dispatch.changes {
            crate::widgets::callout(ui, change, Palette::of(ui).weak);
        }
        fact(ui, "In a run", schedule::times(dispatch));
        if let Some(total) = schedule::total(self.model, at) {
            fact(ui, "Time", total.to_string());
            if dispatch.nodes.len() > 1 {
                self.offer_to_time_apart(ui);
            }
        }
        self.nodes(ui, "Nodes", &dispatch.nodes, |&node| node);
        if let Some(shader) = dispatch.generated {
            section(ui, "Generated WGSL");
            code::excerpt(ui, &capture[shader], 1, self.shared);
        }
    }
}
