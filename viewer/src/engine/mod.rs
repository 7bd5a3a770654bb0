//! Owns the graph, the files and the devices, off the interface's thread.
//!
//! The app sends [`Command`]s and gets [`Event`]s back. The worker takes all the commands that
//! wait before it does any work, so a drag costs one run at a time however fast it goes.

mod checking;
pub mod document;
pub mod folder;
pub mod runner;
mod source;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;

use egui::Context;
use futures_channel::mpsc::{UnboundedSender, unbounded};

use crate::export::Export;
use crate::model::Model;
use crate::panels::Change;
use crate::platform::{self, Picked};
use crate::problem::Problem;
use crate::subject::Subject;

pub enum Command {
    Open(Subject),
    /// Shaders or data for the graph file that is open.
    Add(Vec<Picked>),
    /// A file has changed on the disk.
    Reload,
    Change(Change),
    Target {
        device: usize,
        optimize: bool,
    },
    Run,
    Tune,
    /// Run the graph on the interpreter, and perhaps watch a thread.
    Check(Option<checking::Watch>),
    /// Stop a check, and keep what it has found.
    Interrupt,
    /// The viewer is gone.
    Stop,
}

pub enum Event {
    /// Something else is now open, with this title; or nothing is.
    Opened(Option<String>),
    Picked(Vec<Picked>),
    Devices(Result<Vec<String>, String>),
    /// The text files that the graph comes from, as they are saved.
    Texts(Vec<(PathBuf, String)>),
    Model {
        model: Arc<Model>,
        has_graph: bool,
    },
    Problem(Option<Problem>),
    Status(String),
    /// A check has started, or ended.
    Checking(bool),
}

/// Sends commands, and counts those not yet carried out.
#[derive(Clone)]
struct Commands {
    sender: UnboundedSender<Command>,
    unfinished: Arc<AtomicUsize>,
    /// Any command sets it, and so ends a check that is under way.
    interrupt: Arc<AtomicBool>,
}

impl Commands {
    fn send(&self, command: Command) {
        self.unfinished.fetch_add(1, Ordering::SeqCst);
        self.interrupt.store(true, Ordering::SeqCst);
        if self.sender.unbounded_send(command).is_err() {
            self.unfinished.fetch_sub(1, Ordering::SeqCst);
        }
    }
}

/// Sends events to the app from any thread, and wakes it.
#[derive(Clone)]
pub struct Replies {
    sender: mpsc::Sender<Event>,
    unread: Arc<AtomicUsize>,
    context: Context,
}

impl Replies {
    pub fn send(&self, event: Event) {
        self.unread.fetch_add(1, Ordering::SeqCst);
        // After the window has closed there is nobody to tell.
        let _ = self.sender.send(event);
        self.context.request_repaint();
    }

    /// Saves a file where the user says, tells how it went, and says whether it was saved.
    pub async fn save_as(&self, export: &Export) -> bool {
        let saved = platform::save_as(&export.file_name(), || export.bytes()).await;
        match &saved {
            Ok(Some(place)) => self.send(Event::Status(format!("Saved {place}"))),
            Ok(None) => {}
            Err(message) => self.send(Event::Problem(Some(Problem::new(message)))),
        }
        matches!(saved, Ok(Some(_)))
    }
}

pub struct Engine {
    commands: Commands,
    replies: Replies,
    events: mpsc::Receiver<Event>,
    /// It hangs up once the worker has dropped its devices.
    ended: mpsc::Receiver<()>,
}

impl Engine {
    pub fn start(context: &Context) -> Self {
        let ((command_sender, inbox), (event_sender, events)) = (unbounded(), mpsc::channel());
        let commands = Commands {
            sender: command_sender,
            unfinished: Arc::default(),
            interrupt: Arc::default(),
        };
        let replies = Replies {
            sender: event_sender,
            unread: Arc::default(),
            context: context.clone(),
        };
        let (own_commands, own_replies) = (commands.clone(), replies.clone());
        let (alive, ended) = mpsc::channel();
        platform::spawn(async move || {
            worker::Worker::new(own_commands, own_replies)
                .serve(inbox)
                .await;
            drop(alive);
        });
        Self {
            commands,
            replies,
            events,
            ended,
        }
    }

    pub fn send(&self, command: Command) {
        self.commands.send(command);
    }

    pub fn receive(&self) -> Option<Event> {
        let event = self.events.try_recv().ok()?;
        self.replies.unread.fetch_sub(1, Ordering::SeqCst);
        Some(event)
    }

    pub fn replies(&self) -> Replies {
        self.replies.clone()
    }

    pub fn is_busy(&self) -> bool {
        [&self.commands.unfinished, &self.replies.unread]
            .iter()
            .any(|count| count.load(Ordering::SeqCst) > 0)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.send(Command::Stop);
        // A driver can crash if a device is dropped while the process exits.
        platform::wait_briefly(&self.ended);
    }
}
