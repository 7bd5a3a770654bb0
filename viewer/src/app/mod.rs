//! The app around the panels: its bars, shortcuts and dialogs, and its link to the engine.

mod bars;
mod drops;
mod notices;
mod playback;
mod shortcuts;
mod welcome;

use std::path::PathBuf;

use eframe::egui_wgpu::RenderState;
use egui::{Context, Panel, Ui};
use kernelgraph_wgpu::capture::Capture;

use self::playback::Playback;
use crate::engine::{Command, Engine, Event};
use crate::export::Export;
use crate::panels::{Request, Tab};
use crate::platform::{self, Picked};
use crate::problem::Problem;
use crate::subject::Subject;
use crate::view::View;
use crate::{theme, widgets};

/// The whole viewer. It is an [`eframe::App`], and can also be shown inside another app.
pub struct Viewer {
    context: Context,
    engine: Engine,
    view: View,
    /// The name of what is open; none on the welcome page.
    title: Option<String>,
    problem: Option<Problem>,
    /// The names of the devices, or why there are none; nothing until they have been looked for.
    devices: Option<Result<Vec<String>, String>>,
    device: usize,
    optimize: bool,
    /// What the engine is doing, or what was last saved.
    status: String,
    is_checking: bool,
    shows_shortcuts: bool,
    playback: Playback,
    /// When the engine began the work that it is at.
    busy_since: Option<f64>,
    /// What the user should know, and is no error.
    notice: Option<String>,
    /// The last is asked first.
    questions: Vec<Question>,
    has_fonts: bool,
}

impl std::fmt::Debug for Viewer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut viewer = f.debug_struct("Viewer");
        viewer.field("title", &self.title).finish_non_exhaustive()
    }
}

/// Something that would lose an edit, and so waits for the user's word.
enum Question {
    Open(Subject),
    Close,
    /// Files that were dropped over unsaved edits.
    Replace(Vec<Picked>),
    /// To save would overwrite what another program has written.
    Overwrite(PathBuf),
}

impl Viewer {
    /// Starts a viewer, and gives the context its fonts and styles.
    pub fn new(context: &Context, subject: impl Into<Subject>) -> Self {
        Self::with_renderer(context, None, subject)
    }

    /// Starts a viewer that draws a playing graph straight from the device of eframe's renderer, if there is one.
    ///
    /// The graph then runs on that device, so open it with [`device_descriptor`](kernelgraph_wgpu::wgpu_30::device_descriptor).
    pub fn with_renderer(
        context: &Context,
        render: Option<RenderState>,
        subject: impl Into<Subject>,
    ) -> Self {
        theme::install(context);
        let mut viewer = Self {
            context: context.clone(),
            engine: Engine::start(context, render),
            view: View::default(),
            title: None,
            problem: None,
            devices: None,
            device: 0,
            optimize: true,
            status: String::new(),
            is_checking: false,
            shows_shortcuts: false,
            playback: Playback::default(),
            busy_since: None,
            notice: None,
            questions: Vec::new(),
            has_fonts: false,
        };
        viewer.open(subject);
        viewer
    }

    /// Opens something else. If there are unsaved edits, the user is asked first.
    pub fn open(&mut self, subject: impl Into<Subject>) {
        if self.has_unsaved_edits() {
            self.questions.push(Question::Open(subject.into()));
        } else {
            self.playback.is_playing = false;
            self.engine.send(Command::Open(subject.into()));
        }
        self.context.request_repaint();
    }

    /// Checks the graph on the CPU, and marks the findings on the graph and in the source. It needs no device.
    pub fn check(&mut self) {
        self.pause();
        self.engine.send(Command::Check(None));
    }

    /// Checks the graph, and shows beside the source each value that one thread of a node computes.
    pub fn watch(&mut self, node: &str, thread: [u32; 3]) {
        self.pause();
        self.view.shared.thread = thread;
        self.engine
            .send(Command::Check(Some((node.to_owned(), thread))));
    }

    /// Tunes and runs, with the optimiser on.
    fn tune(&mut self) {
        self.pause();
        self.optimize = true;
        self.engine.send(Command::Tune);
    }

    /// Whether it is loading, laying out, compiling or running.
    pub fn is_busy(&self) -> bool {
        self.engine.is_busy() || self.view.is_busy()
    }

    /// Whether the editor holds text that has not been saved.
    pub fn has_unsaved_edits(&self) -> bool {
        self.view.sources.has_unsaved_edits()
    }

    /// The capture that is shown.
    pub fn capture(&self) -> Option<&Capture> {
        self.view.model().map(|model| &model.capture)
    }

    /// The error that is shown.
    pub fn problem(&self) -> Option<&str> {
        self.problem
            .as_ref()
            .map(|problem| problem.message.as_str())
    }

    /// Draws one frame in all the room that `ui` has.
    pub fn show(&mut self, ui: &mut Ui) {
        // Fonts that were set during a frame are there only in the next.
        self.has_fonts = self.has_fonts
            || ui.fonts(|fonts| fonts.families().contains(&theme::strong(0.0).family));
        if !self.has_fonts {
            return ui.request_repaint();
        }
        self.receive();
        self.take_input(ui);
        Panel::top("top bar")
            .frame(widgets::panel(ui, 10, 6))
            .show(ui, |ui| self.top_bar(ui));
        Panel::bottom("status bar")
            .frame(widgets::panel(ui, 10, 1))
            .show(ui, |ui| self.status_bar(ui));
        self.banners(ui);
        match self.title {
            Some(_) => self.view.show(ui, self.problem.as_ref()),
            None => self.welcome(ui),
        }
        self.dialogs(ui);
        for request in std::mem::take(&mut self.view.shared.requests) {
            match request {
                Request::Change(change) => self.engine.send(Command::Change(change)),
                Request::Tune => self.tune(),
                Request::TimeApart => {
                    self.optimize = false;
                    self.aim();
                }
                Request::Watch(node, thread) => self.watch(&node, thread),
                Request::Save(export) => self.save(export),
            }
        }
        self.ask_for_frame();
    }

    fn receive(&mut self) {
        while let Some(event) = self.engine.receive() {
            match event {
                Event::Opened(title) => {
                    let window = title.as_ref().map_or("kernelgraph".to_owned(), |title| {
                        format!("{title} – kernelgraph")
                    });
                    self.context
                        .send_viewport_cmd(egui::ViewportCommand::Title(window));
                    let hidden = std::mem::take(&mut self.view.hidden);
                    (self.title, self.view) = (title, View::default());
                    (self.view.hidden, self.notice) = (hidden, None);
                }
                Event::Picked(files) => self.take_files(files),
                Event::Devices(devices) => self.devices = Some(devices),
                Event::Texts(texts) => self.view.sources.set_files(texts),
                Event::Project(project) => self.view.shared.project = Some(project),
                Event::Conflict(path) => self.questions.push(Question::Overwrite(path)),
                Event::Notice(notice) => self.notice = Some(notice),
                Event::Frame { number, live } => {
                    self.playback.arrive(number, self.context.time());
                    (self.view.data.live, self.busy_since) = (live, None);
                }
                Event::Halted => self.playback.is_playing = false,
                Event::Model { model, has_graph } => {
                    self.view.shared.has_graph = has_graph;
                    self.view.set_model(model);
                }
                Event::Problem(problem) => {
                    let place = problem.as_ref().and_then(|problem| problem.place.as_ref());
                    if let Some(place) =
                        place.filter(|_| self.problem.is_none() && self.capture().is_none())
                    {
                        self.view.shared.show_source(&place.file, place.line);
                    }
                    self.problem = problem;
                }
                Event::Status(status) => self.status = status,
                Event::Checking(is_checking) => {
                    self.is_checking = is_checking;
                    if !is_checking {
                        self.view.show_watched_values();
                    }
                }
            }
        }
        if !self.is_busy() && !self.playback.is_playing {
            self.view.shared.settle();
        }
        self.busy_since = self
            .engine
            .is_busy()
            .then(|| self.busy_since.unwrap_or(self.context.time()));
    }

    fn take_input(&mut self, ui: &Ui) {
        let dropped = ui.input(|input| input.raw.dropped_files.clone());
        if !dropped.is_empty() {
            let reply = self.engine.replies();
            platform::read_dropped(dropped, move |files| reply.send(Event::Picked(files)));
        }
        if ui.input(|input| input.viewport().close_requested()) && self.has_unsaved_edits() {
            ui.send_viewport_cmd(egui::ViewportCommand::CancelClose);
            self.questions.push(Question::Close);
        }
        self.take_shortcuts(ui);
    }

    fn pick_files(&self) {
        let reply = self.engine.replies();
        let refused = |message| Event::Problem(Some(Problem::new(message)));
        platform::pick_files(move |files| reply.send(files.map_or_else(refused, Event::Picked)));
    }

    fn save(&self, export: Export) {
        let reply = self.engine.replies();
        platform::spawn(async move || _ = reply.save_as(&export).await);
    }

    fn can_check(&self) -> bool {
        self.view.shared.has_graph && self.capture().is_some_and(|it| !it.nodes.is_empty())
    }

    fn can_run(&self) -> bool {
        self.can_check() && matches!(self.devices, Some(Ok(_)))
    }

    fn go_to(&mut self, tab: Tab) {
        self.view.shared.tab = tab;
    }

    #[cfg(test)]
    pub(crate) fn view(&self) -> &View {
        &self.view
    }
}

impl eframe::App for Viewer {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }
}
