//! The engine's loop: take commands, then do what they leave to be done.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use eframe::egui_wgpu::RenderState;
use futures_channel::mpsc::UnboundedReceiver;
use futures_util::{FutureExt, StreamExt};
use kernelgraph_wgpu::capture::{Capture, Check};
use kernelgraph_wgpu::{Device, ErrorKind, Result, file};

use super::checking::{self, Watch};
use super::document::Document;
use super::player::Player;
use super::runner::Runner;
use super::screen::Screen;
use super::source::{Loaded, OpenFile};
use super::{Command, Commands, Event, Replies};
use crate::export::Export;
use crate::model::{Model, Watched};
use crate::panels::Change;
use crate::platform::{self, Watcher};
use crate::problem::Problem;
use crate::subject::{Kind, Project, Subject};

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

/// The runs that the commands so far ask for.
#[derive(Default)]
struct Runs {
    steps: u64,
    /// A frame to play, with the picture on show.
    advance: Option<Option<Watched>>,
    will_tune: bool,
}

pub struct Worker {
    commands: Commands,
    replies: Replies,
    /// None until they have been looked for.
    devices: Option<Vec<Device>>,
    chosen_device: usize,
    runner: Runner,
    player: Player,
    source: Option<OpenFile>,
    /// The last graph that loaded.
    document: Option<Document>,
    /// Why the files do not load now.
    load_problem: Option<Problem>,
    shown: Option<Arc<Model>>,
    watcher: Option<Watcher>,
    /// The user has run the graph, so its last frame runs again after each change.
    follows: bool,
    /// It is apart from what else is due, which is done even if the load fails.
    will_load: bool,
    due: Due,
    /// Why a command failed. It is told last, as the work that is due clears earlier errors.
    refusal: Option<Problem>,
    runs: Runs,
    /// A check that was asked for, with the thread to watch.
    due_check: Option<Option<Watch>>,
    /// The last check, until a change makes it stale.
    check: Option<Check>,
}

impl Worker {
    pub fn new(
        commands: Commands,
        replies: Replies,
        render: Option<RenderState>,
        alive: mpsc::Sender<()>,
    ) -> Self {
        let mut runner = Runner::default();
        runner.target.alive = Some(alive);
        Self {
            commands,
            replies,
            devices: None,
            chosen_device: 0,
            runner,
            player: Player::new(render.map(Screen::new)),
            runs: Runs::default(),
            source: None,
            document: None,
            load_problem: None,
            shown: None,
            watcher: None,
            follows: false,
            will_load: false,
            due: Due::Nothing,
            refusal: None,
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
            self.refusal
                .take()
                .into_iter()
                .for_each(|it| self.replies.send(Event::Problem(Some(it))));
            let (number, live) = (self.runner.frame(), self.player.live.clone());
            self.replies.send(Event::Frame { number, live });
            self.commands.unfinished.fetch_sub(count, Ordering::SeqCst);
            self.replies.context.request_repaint();
        }
    }

    async fn take(&mut self, command: Command) {
        if matches!(command, Command::Cancel | Command::Open(_)) {
            self.commands
                .cancellation
                .is_set
                .store(false, Ordering::SeqCst);
            (self.follows, self.runs) = Default::default();
            self.player.stop();
        }
        if matches!(
            command,
            Command::Add(_) | Command::Replace(..) | Command::Reload | Command::Change(_)
        ) {
            self.check = None;
        }
        self.follows |= matches!(
            command,
            Command::Step | Command::Advance(_) | Command::Reset | Command::Tune
        );
        let mut due = Due::Nothing;
        match (command, &mut self.source) {
            (Command::Open(subject), _) => due = self.open(subject),
            (Command::Reload, Some(_)) => due = Due::Load,
            (Command::Add(files), Some(source)) => {
                files.into_iter().for_each(|file| source.folder.add(file));
                due = Due::Load;
            }
            (Command::Replace(resource, file), Some(source)) => {
                source.picture = Some((resource, file.path.clone()));
                source.folder.add(file);
                due = Due::Load;
            }
            (Command::Change(change), _) => match self.change(change).await {
                Ok(needed) => due = needed,
                Err(error) => self.refusal = Some(error.into()),
            },
            (Command::Target { device, optimize }, _) => {
                (self.chosen_device, self.runner.target.as_written) = (device, !optimize);
                self.aim();
                due = Due::Plan;
            }
            (Command::Tune, _) => {
                (self.runs.will_tune, self.runner.target.as_written) = (true, false);
                due = Due::Compile;
            }
            (Command::Step, _) => {
                self.runs.steps += 1;
                due = Due::Run;
            }
            (Command::Advance(watched), _) => {
                (self.runs.advance, self.player.is_playing) = (Some(watched), true)
            }
            (Command::Pause, _) if self.player.is_playing => {
                self.player.stop();
                (self.runs.advance, self.runs.steps) = (None, self.runs.steps + 1);
                due = Due::Run;
            }
            (Command::Reset, _) => {
                self.runner.reset();
                (self.runs.steps, due) = (u64::from(!self.player.is_playing), Due::Compile);
            }
            (Command::Check(watch), _) => self.due_check = Some(watch),
            _ => {}
        }
        match due {
            Due::Load => self.will_load = true,
            due => self.due = self.due.max(due),
        }
    }

    async fn change(&mut self, change: Change) -> Result<Due> {
        Ok(match (change, &mut self.source, &mut self.document) {
            (Change::Edit { path, text }, Some(source), _) => {
                source.folder.edit(path, text);
                Due::Load
            }
            (Change::Write { path, over }, ..) => self.write(&path, over.as_deref()).await?,
            (Change::RestorePicture, Some(source), _) => {
                source.picture = None;
                Due::Load
            }
            (Change::Output { name, wanted }, _, Some(document)) => {
                document.choices.outputs.insert(name, wanted);
                Due::Plan
            }
            (Change::Parameter { name, numbers }, _, Some(document)) => {
                document.choices.parameters.insert(name, numbers);
                self.follows |= self.runner.frame() == 0;
                Due::Run
            }
            (Change::Phase(phase), _, Some(document)) => {
                document.choices.phase = phase;
                if document.has_state() {
                    // To run the other phase would move the simulation on.
                    self.follows = self.player.is_playing;
                    self.runner.leave_phase().await?;
                }
                Due::Plan
            }
            (Change::Resize { resource, size }, _, Some(document)) => {
                self.runner.resize(document, resource, size).await?;
                self.shown = None;
                self.player.invalidate();
                Due::Run
            }
            _ => Due::Nothing,
        })
    }

    /// The chosen device is device 0, and the others follow it.
    fn aim(&mut self) {
        let mut devices = self.devices.clone().unwrap_or_default();
        if let Some(leading) = devices.get_mut(..=self.chosen_device) {
            leading.rotate_right(1);
        }
        self.runner.target.devices = devices;
    }

    fn open(&mut self, Subject(kind): Subject) -> Due {
        let earlier = self.source.take();
        (
            self.document,
            self.shown,
            self.watcher,
            self.load_problem,
            self.check,
        ) = Default::default();
        self.due = Due::Nothing;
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
            } => {
                let source = self.source.insert(OpenFile::new(root, files, shaders));
                earlier
                    .into_iter()
                    .for_each(|earlier| source.inherit(earlier));
            }
            Kind::Graph {
                graph,
                outputs,
                phase,
            } => self.document = Some(Document::of_graph(graph, outputs, phase)),
            Kind::Capture(capture) => self.show(*capture),
        }
        Due::Load
    }

    /// Saves an edit: where the user says, unless its file is on the disk. That is replaced only if it holds `over`.
    async fn write(&mut self, path: &Path, over: Option<&str>) -> Result<Due> {
        let folder = self.source.as_mut().map(|source| &mut source.folder);
        let Some((text, folder)) = folder.and_then(|it| Some((it.edited(path)?.clone(), it)))
        else {
            return Ok(Due::Nothing);
        };
        let name = path.file_name().unwrap_or_default().display().to_string();
        let is_lost = |over| {
            path.exists() && !file::read_text(path).is_ok_and(|now| now == over || now == text)
        };
        if folder.in_memory(path).is_some() {
            if !self.replies.save_as(&Export::Text { name, text }).await {
                return Ok(Due::Nothing);
            }
        } else if over.is_some_and(is_lost) {
            self.replies.send(Event::Conflict(path.to_owned()));
            return Ok(Due::Load);
        } else {
            file::save(path, text.as_bytes())?;
        }
        folder.commit(path);
        Ok(Due::Load)
    }

    async fn catch_up(&mut self) {
        let (mut due, runs) = (
            std::mem::take(&mut self.due),
            std::mem::take(&mut self.runs),
        );
        if std::mem::take(&mut self.will_load) {
            self.status("Loading…").await;
            self.load();
            if self.load_problem.is_none() {
                due = Due::Load;
            } else {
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
        if due == Due::Nothing && runs.advance.is_none() {
            return;
        }
        let problem = self.update(due, runs).await.err().map(Problem::from);
        if problem.is_some() && self.player.is_playing {
            self.player.stop();
            self.replies.send(Event::Halted);
        }
        // A frame that is only played must not take away a message.
        if due != Due::Nothing || problem.is_some() {
            self.replies.send(Event::Problem(
                problem.or_else(|| self.load_problem.clone()),
            ));
            self.status("").await;
        }
        if let lost @ [_, ..] = &std::mem::take(&mut self.runner.lost)[..] {
            self.replies.send(Event::Notice(restarted(lost)));
        }
    }

    fn load(&mut self) {
        let Some(source) = &mut self.source else {
            return;
        };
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
                self.runner.note_edit();
            }
            Err(problem) => {
                self.load_problem = Some(Problem {
                    is_stale: true,
                    ..problem
                })
            }
        }
        self.replies.send(Event::Texts(log.texts));
        self.replies.send(Event::Project(Project {
            root: source.root.clone(),
            named: log.named,
            picture: self
                .document
                .as_ref()
                .and_then(Document::only_picture)
                .map(str::to_owned),
            replacement: source.picture.clone(),
        }));
    }

    async fn find_devices(&mut self) {
        let found = platform::devices().await;
        let names = found
            .as_ref()
            .map(|devices| devices.iter().map(Device::label).collect());
        self.replies
            .send(Event::Devices(names.map_err(ToString::to_string)));
        self.devices = Some(found.unwrap_or_default());
        self.aim();
    }

    fn plan(&self) -> Result<Option<Capture>> {
        let document = self.document.as_ref();
        document
            .map(|it| it.capture(&self.runner.target.devices))
            .transpose()
    }

    async fn update(&mut self, due: Due, runs: Runs) -> Result<()> {
        let will_run = self.follows && !self.runner.target.devices.is_empty();
        if due >= Due::Compile {
            self.player.invalidate();
            self.runner
                .forget_program()
                .await
                .inspect_err(|_| self.runner.abandon())?;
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
        if !will_run {
            return Ok(());
        }
        let cancellation = Arc::clone(&self.commands.cancellation);
        let ran = cancellation.around(self.run(runs)).await;
        if !matches!(ran, Some(Ok(()))) {
            // A parameter that does not fit is refused before anything runs.
            if !matches!(&ran, Some(Err(error)) if error.kind() == ErrorKind::Value) {
                self.runner.abandon();
            }
            // An earlier run's results must not stay on show.
            self.plan()?
                .into_iter()
                .for_each(|capture| self.show(capture));
        }
        ran.unwrap_or(Ok(()))
    }

    async fn run(&mut self, runs: Runs) -> Result<()> {
        let Some(document) = &self.document else {
            return Ok(());
        };
        if runs.will_tune {
            self.status("Tuning…").await;
            let go_on = |share: f32| {
                self.replies
                    .send(Event::Status(format!("Tuning… {:.0}%", 100.0 * share)));
                !self.commands.cancellation.is_set.load(Ordering::SeqCst)
            };
            self.runner.tune(document, go_on).await?;
        }
        if runs.steps > 0 || !self.player.is_playing {
            self.status(if self.runner.is_compiled() {
                "Running…"
            } else {
                "Compiling…"
            })
            .await;
            let capture = match runs.steps {
                0 => self.runner.redo(document).await?,
                steps => self.runner.step(document, steps).await?,
            };
            self.show(capture);
        }
        if let (Some(watched), Some(document)) = (&runs.advance, &self.document) {
            let played = self.player.advance(
                &mut self.runner,
                document,
                self.shown.as_deref(),
                watched.as_ref(),
            );
            played
                .await?
                .into_iter()
                .for_each(|model| self.show_model(model));
        }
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
        self.show_model(Model::new(capture));
    }

    fn show_model(&mut self, model: Model) {
        let model = Arc::clone(self.shown.insert(Arc::new(model)));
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

fn restarted(resources: &[String]) -> String {
    let names = Vec::from_iter(resources.iter().take(8).map(|name| format!("`{name}`"))).join(", ");
    let more = if resources.len() > 8 { " and more" } else { "" };
    format!(
        "The edit changed the name, type, shape or data of {names}{more}, so that state started again."
    )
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
