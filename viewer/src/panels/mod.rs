//! The canvas that shows the graph, and the panels around and instead of it. They read a model and change only [`Shared`].

mod buffer;
pub mod canvas;
mod code;
pub mod data;
pub mod findings;
mod highlight;
pub mod inspector;
pub mod kernels;
mod parameters;
pub mod resources;
pub mod schedule;
pub mod sidebar;
pub mod source;
pub mod table;
pub mod timeline;

use std::path::PathBuf;

use egui::{Response, Ui};
use kernelgraph_wgpu::capture::{Parameter, ResourceIndex};

use crate::graph::looks::item_colour;
use crate::graph::scene::{Arrangement, enclosing};
use crate::model::{GroupIndex, Item, Model};
use crate::subject::Project;
use crate::theme::Palette;
use crate::{icons, widgets};

/// What fills the middle of the window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Graph,
    Kernels,
    Data,
    Resources,
    Schedule,
    Source,
}

impl Tab {
    pub const ALL: [(Self, &str, &str); 6] = [
        (Self::Graph, icons::GRAPH, "Graph"),
        (Self::Kernels, icons::KERNEL, "Kernels"),
        (Self::Data, icons::DATA, "Data"),
        (Self::Resources, icons::RESOURCE, "Resources"),
        (Self::Schedule, icons::SCHEDULE, "Schedule"),
        (Self::Source, icons::SOURCE, "Source"),
    ];
}

/// Something that a panel wants of the app, which owns the graph and the files.
pub enum Request {
    /// Measure other ways to run the graph, and use the quickest.
    Tune,
    /// Turn the optimiser off, so that each node has a time of its own.
    TimeApart,
    /// Check the graph, and record the values of this thread of this node.
    Watch(String, [u32; 3]),
    Change(Change),
    Save(crate::export::Export),
}

/// A change to the graph that is open.
pub enum Change {
    Output {
        name: String,
        wanted: bool,
    },
    Parameter {
        name: String,
        numbers: Vec<f64>,
    },
    Phase(Option<String>),
    Resize {
        resource: ResourceIndex,
        size: Vec<usize>,
    },
    /// Use this text in place of a file; with none, use the file again.
    Edit {
        path: PathBuf,
        text: Option<String>,
    },
    /// Replace a file with the text that stands in for it, unless it now holds something other than `over`.
    Write {
        path: PathBuf,
        over: Option<String>,
    },
    /// Use the graph's own picture again, in place of one that was dropped.
    RestorePicture,
}

/// The state that the panels have in common.
#[derive(Default)]
pub struct Shared {
    pub tab: Tab,
    pub selection: Option<Item>,
    /// What the canvas should bring into view, once it has the scene for `scene_key`.
    pub reveal: Option<Item>,
    pub arrangement: Arrangement,
    pub scene_key: u64,
    /// The group last opened or closed, which should stay in its place on screen.
    pub anchor: Option<GroupIndex>,
    pub focus_search: bool,
    /// The file or shader, and its line, that the source panel should go to.
    pub go_to: Option<(String, u32)>,
    /// The output that the data panel shows, by name, as it outlasts captures.
    pub shown_output: Option<String>,
    /// There is a graph behind the capture, so outputs and parameters can change.
    pub has_graph: bool,
    /// The thread to watch, and which of its launches is shown.
    pub thread: [u32; 3],
    pub trace: usize,
    pub project: Option<Project>,
    /// The parameters as the user has left them, which are ahead of the capture while a run is under way.
    changed: foldhash::HashMap<String, Parameter>,
    pub requests: Vec<Request>,
}

impl Shared {
    /// Selects an item, and opens and moves whatever it takes to see it in the graph.
    pub fn jump_to(&mut self, model: &Model, item: Item) {
        (self.selection, self.reveal) = (Some(item), Some(item));
        for group in model.groups.ancestors(enclosing(model, item)) {
            self.arrangement.collapsed.remove(&model.groups[group].path);
        }
        if matches!(item, Item::Node(node) if !model.capture[node].is_live()) {
            self.arrangement.hide_pruned = false;
        }
        self.scene_key = self.arrangement.key(model);
    }

    pub fn toggle_group(&mut self, model: &Model, group: GroupIndex) {
        let path = &model.groups[group].path;
        if !self.arrangement.collapsed.remove(path) {
            self.arrangement.collapsed.insert(path.clone());
        }
        self.anchor = Some(group);
    }

    pub fn ask_for(&mut self, model: &Model, resource: ResourceIndex, wanted: bool) {
        let name = model.capture[resource].name.clone();
        if wanted {
            self.shown_output = Some(name.clone());
        }
        if self.has_graph {
            self.change(Change::Output { name, wanted });
        }
    }

    pub fn numbers(&self, parameter: &Parameter) -> Vec<f64> {
        // A new value in the file takes the place of the user's.
        let changed = self
            .changed
            .get(&parameter.name)
            .filter(|it| it.initial == parameter.initial);
        changed.unwrap_or(parameter).numbers.clone()
    }

    pub fn set_numbers(&mut self, parameter: &Parameter, numbers: Vec<f64>) {
        if numbers != self.numbers(parameter) {
            let name = parameter.name.clone();
            let mut changed = parameter.clone();
            changed.numbers.clone_from(&numbers);
            self.changed.insert(name.clone(), changed);
            self.change(Change::Parameter { name, numbers });
        }
    }

    /// Lets the capture's parameters show, once it has caught up with the user.
    pub fn settle(&mut self) {
        self.changed.clear();
    }

    pub fn change(&mut self, change: Change) {
        self.requests.push(Request::Change(change));
    }

    pub fn show_source(&mut self, file: &str, line: u32) {
        (self.tab, self.go_to) = (Tab::Source, Some((file.to_owned(), line)));
    }

    /// A row that leads to an item.
    pub fn link(&mut self, ui: &mut Ui, model: &Model, item: Item, remark: &str) {
        if item_row(ui, model, item, remark, self.selection == Some(item)).clicked() {
            self.jump_to(model, item);
        }
    }
}

pub fn item_row(ui: &mut Ui, model: &Model, item: Item, remark: &str, selected: bool) -> Response {
    let palette = Palette::of(ui);
    let dot = match item {
        Item::Node(node) if !model.capture[node].is_live() => palette.outline,
        Item::Resource(resource) if model.capture[resource].output => palette.good,
        _ => item_colour(model, palette, item),
    };
    widgets::row(ui, dot, model.name(item), remark, selected)
}
