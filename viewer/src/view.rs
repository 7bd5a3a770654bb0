//! All the panels over one capture. It knows nothing of graphs, devices or files.

use std::sync::Arc;

use egui::{CentralPanel, Context, Frame, Panel, Pos2, Ui};

use crate::export::Drawing;
use crate::graph::looks::lights;
use crate::graph::scene::Scene;
use crate::job::Job;
use crate::model::{GroupIndex, Item, Model};
use crate::panels::canvas::Canvas;
use crate::panels::data::Data;
use crate::panels::inspector::Inspector;
use crate::panels::sidebar::Sidebar;
use crate::panels::source::Sources;
use crate::panels::table::Table;
use crate::panels::timeline::Timeline;
use crate::panels::{Shared, Tab, findings, kernels, resources, schedule};
use crate::problem::Problem;
use crate::theme::Palette;
use crate::{icons, widgets};

/// A graph with more nodes than this starts with its groups collapsed, if that leaves few boxes.
const MOST_NODES_OPEN: usize = 400;

/// A model and its scene. They change together, as the one holds places in the other.
#[derive(Clone)]
struct Shown {
    model: Arc<Model>,
    scene: Arc<Scene>,
}

/// A panel around the middle.
#[derive(Clone, Copy)]
pub enum Side {
    Sidebar,
    Inspector,
    Timeline,
}

/// Which of those the user has hidden or shown. The others are hidden in a narrow window.
#[derive(Default)]
pub struct Hidden([Option<bool>; 3]);

impl Hidden {
    fn has(&self, side: Side, width: f32) -> bool {
        let narrow = match side {
            Side::Sidebar => 900.0,
            Side::Inspector => 640.0,
            Side::Timeline => 0.0,
        };
        self.0[side as usize].unwrap_or(width <= narrow)
    }

    pub fn toggle(&mut self, side: Side, width: f32) {
        self.0[side as usize] = Some(!self.has(side, width));
    }
}

#[derive(Default)]
pub struct View {
    pub shared: Shared,
    pub hidden: Hidden,
    pub sources: Sources,
    pub data: Data,
    sidebar: Sidebar,
    shown: Option<Shown>,
    /// The newest model, which is shown once it is laid out.
    latest: Option<Arc<Model>>,
    layout: Option<Job<Scene>>,
    /// The key of the scene that it will give.
    layout_key: u64,
    /// The arrangement that `shared.scene_key` was worked out for.
    arranged: Option<crate::graph::scene::Arrangement>,
    is_editing: bool,
    canvas: Canvas,
    inspector: Inspector,
    timeline: Timeline,
    kernels: Table,
    resources: Table,
    dispatches: Table,
}

impl View {
    /// Shows a new capture of the same document, keeping the view and the selection.
    pub fn set_model(&mut self, model: Arc<Model>) {
        if self.latest.is_none() {
            if model.capture.nodes.is_empty() && self.shared.tab == Tab::Graph {
                self.shared.tab = Tab::Kernels;
            }
            let grouped = model.groups.list.iter().filter(|group| group.depth == 0);
            let boxes = grouped
                .clone()
                .fold(model.capture.nodes.len(), |boxes, group| {
                    boxes + 1 - group.nodes
                });
            if model.capture.nodes.len() > MOST_NODES_OPEN && (2..=MOST_NODES_OPEN).contains(&boxes)
            {
                self.shared.arrangement.collapsed =
                    grouped.map(|group| group.path.clone()).collect();
            }
        }
        (self.latest, self.arranged) = (Some(model), None);
    }

    /// Goes to the source of the thread that the latest check watched, if it watched one.
    pub fn show_watched_values(&mut self) {
        let check = self.latest.iter().flat_map(|model| &model.capture.check);
        let traces = check.flat_map(|check| &check.traces);
        if let Some(first) = traces.flat_map(|trace| &trace.values).next() {
            self.shared.trace = 0;
            self.shared
                .show_source(&first.location.file, first.location.line);
        }
    }

    pub fn model(&self) -> Option<&Arc<Model>> {
        self.shown.as_ref().map(|shown| &shown.model)
    }

    pub fn drawing(&self, context: &Context) -> Option<Drawing> {
        let Shown { model, scene } = self.shown.clone()?;
        Some(Drawing {
            lights: lights(&model, &scene, self.shared.selection),
            model,
            scene,
            overlays: self.canvas.overlays,
            dark: context.theme() == egui::Theme::Dark,
            context: context.clone(),
        })
    }

    /// Whether what is shown is about to change with no more from the user.
    pub fn is_busy(&self) -> bool {
        self.is_editing
            || (self.latest.is_some()
                && (self.layout.is_some()
                    || self.arranged.as_ref() != Some(&self.shared.arrangement)))
    }

    pub fn is_laying_out(&self) -> bool {
        self.layout.is_some()
    }

    /// Starts a layout if the model or the arrangement calls for one, and takes it when done.
    fn arrange(&mut self, context: &Context) {
        let Some(model) = self.latest.clone() else {
            return;
        };
        if self.arranged.as_ref() != Some(&self.shared.arrangement) {
            let arrangement = self
                .arranged
                .insert(self.shared.arrangement.clone())
                .clone();
            let key = arrangement.key(&model);
            self.shared.scene_key = key;
            self.layout.take_if(|_| self.layout_key != key);
            match self.shown.as_ref().filter(|shown| shown.scene.key == key) {
                Some(shown) => self.replace(Shown {
                    model: Arc::clone(&model),
                    scene: Arc::clone(&shown.scene),
                }),
                // A playing graph's models can come more often than a layout ends.
                None if self.layout.is_some() => {}
                None => {
                    let model = Arc::clone(&model);
                    self.layout_key = key;
                    self.layout = Some(Job::start(context, move || {
                        Scene::new(&model, &arrangement)
                    }));
                }
            }
        }
        if let Some(scene) = Job::finish(&mut self.layout) {
            self.replace(Shown {
                model,
                scene: Arc::new(scene),
            });
        }
    }

    fn replace(&mut self, new: Shown) {
        if let Some(old) = self.shown.take() {
            let anchor = self
                .shared
                .anchor
                .take()
                .filter(|_| Arc::ptr_eq(&old.model, &new.model));
            if let Some((from, to)) =
                anchor.and_then(|group| old.place_of(group).zip(new.place_of(group)))
            {
                self.canvas.follow(from, to);
            }
            if old.model.structure != new.model.structure
                || matches!(
                    self.shared.selection,
                    Some(Item::Dispatch(_) | Item::Kernel(_))
                )
            {
                self.shared.selection = self
                    .shared
                    .selection
                    .and_then(|item| new.model.counterpart(&old.model, item));
                self.shared.reveal = None;
            }
        }
        self.shown = Some(new);
        self.canvas.invalidate();
        self.sidebar.invalidate();
        self.inspector.invalidate();
        self.data.invalidate();
        [&mut self.kernels, &mut self.resources, &mut self.dispatches]
            .into_iter()
            .for_each(Table::invalidate);
    }

    pub fn show(&mut self, ui: &mut Ui, problem: Option<&Problem>) {
        self.arrange(ui);
        let shown = self.shown.clone();
        if let Some(shown) = &shown {
            self.side_panels(ui, &shown.model);
        }
        CentralPanel::no_frame()
            .frame(Frame::new().fill(Palette::of(ui).canvas))
            .show(ui, |ui| {
                let shared = &mut self.shared;
                match (shared.tab, &shown) {
                    (Tab::Source, _) => self.sources.show(
                        ui,
                        shown.as_ref().map(|shown| &*shown.model),
                        problem,
                        shared,
                    ),
                    (_, None) if problem.is_some() => widgets::empty(
                        ui,
                        icons::WARNING,
                        "This could not be opened",
                        "The message above says why.",
                    ),
                    (_, None) => widgets::empty(ui, icons::GRAPH, "Opening…", ""),
                    (Tab::Graph, Some(Shown { model, scene })) => {
                        self.canvas.show(ui, model, scene, shared)
                    }
                    (Tab::Kernels, Some(shown)) => {
                        kernels::show(ui, &mut self.kernels, &shown.model, shared)
                    }
                    (Tab::Data, Some(shown)) => self.data.show(ui, &shown.model, shared),
                    (Tab::Resources, Some(shown)) => {
                        resources::show(ui, &mut self.resources, &shown.model, shared)
                    }
                    (Tab::Schedule, Some(shown)) => {
                        schedule::show(ui, &mut self.dispatches, &shown.model, shared)
                    }
                }
            });
        self.is_editing = self.sources.apply_edits(ui, &mut self.shared);
        if self.latest.is_some() && self.arranged.as_ref() != Some(&self.shared.arrangement) {
            ui.request_repaint();
        }
    }

    fn side_panels(&mut self, ui: &mut Ui, model: &Model) {
        let width = ui.content_rect().width();
        if !self.hidden.has(Side::Sidebar, width) && !model.capture.nodes.is_empty() {
            let panel = Panel::left("sidebar")
                .default_size(216.0)
                .size_range(170.0..=420.0)
                .frame(widgets::panel(ui, 12, 0));
            panel.show(ui, |ui| self.sidebar.show(ui, model, &mut self.shared));
        }
        if !self.hidden.has(Side::Inspector, width) {
            let panel = Panel::right("inspector")
                .default_size(316.0)
                .size_range(250.0..=(0.45 * width).max(250.0))
                .frame(widgets::panel(ui, 12, 0));
            panel.show(ui, |ui| {
                self.inspector
                    .show(ui, model, &mut self.shared, &mut self.data)
            });
        }
        let has_findings = matches!(self.shared.tab, Tab::Graph | Tab::Source);
        if let Some(check) = model.capture.check.as_ref().filter(|_| has_findings) {
            // The height is kept by id, and should start afresh for another list.
            let rows = check.findings.len().min(3);
            let panel = Panel::bottom(("findings", rows)).resizable(rows > 0);
            let panel = panel
                .default_size(34.0 + 66.0 * rows as f32)
                .frame(widgets::panel(ui, 12, 6));
            panel.show(ui, |ui| findings::show(ui, model, check, &mut self.shared));
        }
        let has_timeline = !self.hidden.has(Side::Timeline, width)
            && matches!(self.shared.tab, Tab::Graph | Tab::Schedule);
        if let Some(run) = model.capture.run.as_ref().filter(|_| has_timeline) {
            // The height is kept by id, and should start afresh for a run with other lanes.
            let height = Timeline::height(model);
            let panel = Panel::bottom(("timeline", height as u32))
                .resizable(true)
                .default_size(height)
                .min_size(height.min(90.0));
            panel.frame(widgets::panel(ui, 10, 4)).show(ui, |ui| {
                self.timeline.show(ui, model, run, &mut self.shared)
            });
        }
    }
}

impl Shown {
    fn place_of(&self, group: GroupIndex) -> Option<Pos2> {
        let vertex = self.scene.vertex_of[self.model.groups[group].first.0]?;
        Some(self.scene.vertices[vertex].rect.center())
    }
}
