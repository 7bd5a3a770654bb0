//! The engine's loop: take commands, then do what they leave to be done.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_channel::mpsc::UnboundedReceiver;
use futures_util::{FutureExt, StreamExt};
use kernelgraph_wgpu::capture::{Capture, Check};
use kernelgraph_wgpu::{Device, file};

use super::checking::{self, Watch};
use super::document::Document;
use super::runner::Runner;
use super::source::{Loaded, OpenFile};
use super::{Command, Commands, Event, Replies};
use crate::export::Export;
use crate::model::Model;
use crate::panels::Change;
use crate::platform::{self, Watcher};
use crate::problem::Problem;
use crate::subject::{Kind, Subject};

/// What the commands so far call for. Each step implies those after it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    #[default]
    Nothing,
    Run,
    Compile,
    Plan,
    Load,
}

pub struct Worker {
    commands: Commands,
    replies: Replies,
    /// None until they have been looked for.
    devices: Option<Vec<Device>>,
    runner: Runner,
    source: Option<OpenFile>,
    /// The last graph that loaded.
    document: Option<Document>,
    /// Why the files do not load now.
    load_problem: Option<Problem>,
    shown: Option<Arc<Model>>,
    watcher: Option<Watcher>,
    /// The user has run the graph, so it runs again after each change.
    follows: bool,
    due: Due,
    /// A check that was asked for, with the thread to watch.
    due_check: Option<Option<Watch>>,
    /// The last check, until a change makes it stale.
    check: Option<Check>,
}

impl Worker {
    pub fn new(commands: Commands, replies: Replies) -> Self {
        Self {
            commands,
            replies,
            devices: None,
            runner: Runner::default(),
            source: None,
            document: None,
            load_problem: None,
            shown: None,
            watcher: None,
            follows: false,
            due: Due::Nothing,
            due_check: None,
            check: None,
        }
    }

    pub async fn serve(mut self, mut inbox: UnboundedReceiver<Command>) {
        while let Some(first) = inbox.next().await {
            let waiting = std::iter::from_fn(|| inbox.next().now_or_never().flatten());
            let commands: Vec<Command> = std::iter::once(first).chain(waiting).collect();
            self.commands.interrupt.store(false, Ordering::SeqCst);
            let count = commands.len();
            for command in commands {
                if matches!(command, Command::Stop) {
                    return;
                }
                self.take(command).await;
            }
            self.catch_up().await;
            if let Some(watch) = self.due_check.take() {
                self.check(watch).await;
            }
            self.commands.unfinished.fetch_sub(count, Ordering::SeqCst);
            self.replies.context.request_repaint();
        }
    }

    async fn take(&mut self, command: Command) {
        if matches!(
            command,
            Command::Open(_) | Command::Add(_) | Command::Reload | Command::Change(_)
        ) {
            self.check = None;
        }
        let due = match (command, &mut self.source, &mut self.document) {
            (Command::Open(subject), ..) => self.open(subject),
            (Command::Reload, Some(_), _) => Due::Load,
            (Command::Add(files), source, document) => {
                match source
                    .as_mut()
                    .map_or(Err(OpenFile::NOT_A_FILE.to_owned()), |source| {
                        source.add(files, document.as_ref())
                    }) {
                    Ok(()) => Due::Load,
                    Err(message) => {
                        return self
                            .replies
                            .send(Event::Problem(Some(Problem::new(message))));
                    }
                }
            }
            (Command::Change(Change::Edit { path, text }), Some(source), _) => {
                source.folder.edit(path, text);
                Due::Load
            }
            (Command::Change(Change::Write(path)), ..) => self.write(&path).await,
            (Command::Change(Change::Output { name, wanted }), _, Some(document)) => {
                document.choices.outputs.insert(name, wanted);
                Due::Plan
            }
            (Command::Change(Change::Parameter { name, numbers }), _, Some(document)) => {
                document.choices.parameters.insert(name, numbers);
                self.follows = true;
                Due::Run
            }
            (Command::Change(Change::Phase(phase)), _, Some(document)) => {
                document.choices.phase = phase;
                Due::Plan
            }
            (Command::Change(Change::Resize { resource, size }), _, Some(document)) => {
                match self.runner.resize(document, resource, &size).await {
                    Ok(()) => {
                        self.shown = None;
                        Due::Run
                    }
                    Err(error) => return self.replies.send(Event::Problem(Some(error.into()))),
                }
            }
            (Command::Target { device, optimize }, ..) => {
                self.runner.aim(device, optimize);
                Due::Compile
            }
            (Command::Tune, ..) => {
                self.runner.tune_next_compile();
                self.follows = true;
                Due::Compile
            }
            (Command::Run, ..) => {
                self.follows = true;
                Due::Run
            }
            (Command::Check(watch), ..) => {
                self.due_check = Some(watch);
                Due::Nothing
            }
            _ => Due::Nothing,
        };
        self.due = self.due.max(due);
    }

    fn open(&mut self, Subject(kind): Subject) -> Due {
        (
            self.source,
            self.document,
            self.shown,
            self.watcher,
            self.load_problem,
        ) = Default::default();
        (self.follows, self.due) = (false, Due::Nothing);
        self.runner.reset();
        let title = match &kind {
            Kind::Welcome => None,
            Kind::Files { root, .. } => Some(
                root.file_name()
                    .unwrap_or(root.as_os_str())
                    .display()
                    .to_string(),
            ),
            Kind::Capture(capture) if !capture.title.is_empty() => Some(capture.title.clone()),
            _ => Some("graph".to_owned()),
        };
        self.replies.send(Event::Opened(title));
        self.replies.send(Event::Problem(None));
        match kind {
            Kind::Welcome => return Due::Nothing,
            Kind::Files {
                root,
                files,
                shaders,
            } => self.source = Some(OpenFile::new(root, files, shaders)),
            Kind::Graph {
                graph,
                outputs,
                phase,
            } => self.document = Some(Document::of_graph(graph, outputs, phase)),
            Kind::Capture(capture) => self.show(*capture),
        }
        Due::Load
    }

    /// Saves an edit: over its file if that is on the disk, or else where the user says.
    async fn write(&mut self, path: &Path) -> Due {
        let Some(folder) = self.source.as_mut().map(|source| &mut source.folder) else {
            return Due::Nothing;
        };
        let Some(text) = folder.edited(path).cloned() else {
            return Due::Nothing;
        };
        let name = path.file_name().unwrap_or_default().display().to_string();
        if folder.in_memory(path).is_some() {
            if !self.replies.save_as(&Export::Text { name, text }).await {
                return Due::Nothing;
            }
        } else if let Err(error) = file::save(path, text.as_bytes()) {
            // A load would clear the error before it had been read.
            self.due = Due::Nothing;
            self.replies.send(Event::Problem(Some(error.into())));
            return Due::Nothing;
        }
        folder.commit(path);
        Due::Load
    }

    async fn catch_up(&mut self) {
        let mut due = std::mem::take(&mut self.due);
        if due == Due::Load {
            self.status("Loading…").await;
            self.load();
            if self.load_problem.is_some() {
                due = Due::Nothing;
                self.replies.send(Event::Problem(self.load_problem.clone()));
                self.status("").await;
            }
        }
        if self.devices.is_none() {
            // Drivers can take a second to start, and the graph need not wait for them.
            if due != Due::Nothing
                && let Ok(Some(capture)) = self.plan()
            {
                self.show(capture);
            }
            self.find_devices().await;
        }
        if due != Due::Nothing {
            let problem = self.update(due).await.err().map(Problem::from);
            self.replies.send(Event::Problem(
                problem.or_else(|| self.load_problem.clone()),
            ));
            self.status("").await;
        }
    }

    fn load(&mut self) {
        let Some(source) = &self.source else { return };
        let loaded = source.load();
        let log = source.folder.take_log();
        let commands = self.commands.clone();
        self.watcher = (!log.watched.is_empty())
            .then(|| Watcher::new(log.watched, move || commands.send(Command::Reload)));
        self.load_problem = None;
        match loaded {
            Ok(Loaded::Capture(capture)) => {
                self.document = None;
                return self.show(*capture);
            }
            Ok(Loaded::Graph(mut document)) => {
                self.document
                    .take()
                    .into_iter()
                    .for_each(|earlier| document.keep_choices(earlier));
                self.document = Some(*document);
                self.runner.reset();
            }
            Err(problem) => {
                self.load_problem = Some(Problem {
                    is_stale: true,
                    ..problem
                })
            }
        }
        self.replies.send(Event::Texts(log.texts));
    }

    async fn find_devices(&mut self) {
        let found = platform::devices().await;
        let names = found
            .as_ref()
            .map(|devices| devices.iter().map(Device::label).collect());
        self.replies
            .send(Event::Devices(names.map_err(ToString::to_string)));
        self.devices = Some(found.unwrap_or_default());
    }

    fn plan(&self) -> kernelgraph_wgpu::Result<Option<Capture>> {
        self.document
            .as_ref()
            .map(|document| document.capture(self.devices.as_deref().unwrap_or_default()))
            .transpose()
    }

    async fn update(&mut self, due: Due) -> kernelgraph_wgpu::Result<()> {
        let will_run = self.follows
            && self
                .devices
                .as_ref()
                .is_some_and(|devices| !devices.is_empty());
        if due >= Due::Compile {
            self.runner.forget_program();
        }
        if (due >= Due::Plan || !will_run)
            && let Some(mut capture) = self.plan()?
        {
            // Until the next run ends the last one stands in, or the panels would jump about.
            if let Some(shown) = self.shown.as_ref().filter(|_| will_run) {
                borrow_run(&mut capture, &shown.capture);
            }
            self.show(capture);
        }
        let (Some(document), Some(devices), true) = (&self.document, &self.devices, will_run)
        else {
            return Ok(());
        };
        self.status(self.runner.next_step()).await;
        let replies = &self.replies;
        let progress = |passed: usize, all: usize| {
            replies.send(Event::Status(format!(
                "Tuning… {}%",
                100 * passed / all.max(1)
            )));
        };
        let ran = self.runner.run(document, devices, progress).await;
        // A run that failed must not leave an earlier one's results on show.
        let shown = if ran.is_ok() { None } else { self.plan()? };
        shown.into_iter().for_each(|capture| self.show(capture));
        self.show(ran?);
        Ok(())
    }

    async fn check(&mut self, watch: Option<Watch>) {
        let (Some(document), Some(shown), None) = (&self.document, &self.shown, &self.load_problem)
        else {
            return;
        };
        self.replies.send(Event::Checking(true));
        self.status("Checking…").await;
        let progress = |done: u64, all: u64| {
            let percent = 100.0 * done as f64 / all.max(1) as f64;
            self.replies
                .send(Event::Status(format!("Checking… {percent:.0}%")));
        };
        let checked = checking::check(document, watch, &self.commands.interrupt, progress).await;
        let (capture, problem) = (shown.capture.clone(), checked.as_ref().err().cloned());
        self.check = checked.ok();
        self.show(capture);
        self.replies
            .send(Event::Problem(problem.map(Problem::from)));
        self.replies.send(Event::Checking(false));
        self.status("").await;
    }

    fn show(&mut self, mut capture: Capture) {
        if self.document.is_some() {
            capture.check.clone_from(&self.check);
        }
        let model = Arc::clone(self.shown.insert(Arc::new(Model::new(capture))));
        self.replies.send(Event::Model {
            model,
            has_graph: self.document.is_some(),
        });
    }

    async fn status(&self, status: &str) {
        self.replies.send(Event::Status(status.to_owned()));
        platform::breathe().await;
    }
}

/// Copies the run of an earlier capture, if that has the same nodes and resources.
fn borrow_run(capture: &mut Capture, earlier: &Capture) {
    let names = |capture: &Capture| {
        let nodes = capture.nodes.iter().map(|node| node.name.clone());
        nodes
            .chain(
                capture
                    .resources
                    .iter()
                    .map(|resource| resource.name.clone()),
            )
            .collect::<Vec<_>>()
    };
    if earlier.run.is_some()
        && capture.nodes.len() == earlier.nodes.len()
        && names(capture) == names(earlier)
    {
        capture.run.clone_from(&earlier.run);
    }
}

impl Drop for Worker {
    /// A bug here or in a driver must not leave the window waiting for ever.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.commands.unfinished.store(0, Ordering::SeqCst);
            let message = "the viewer's engine has crashed, and its standard error says where; restart the viewer";
            self.replies
                .send(Event::Problem(Some(Problem::new(message))));
        }
    }
}
