//! Owns the graph, the files and the devices, off the interface's thread.
//!
//! The app sends [`Command`]s and gets [`Event`]s back. The worker takes all the commands that
//! wait before it does any work, so a drag costs one run at a time however fast it goes.

mod checking;
mod checkpoint;
pub mod document;
pub mod folder;
mod player;
pub mod runner;
pub mod screen;
mod source;
mod target;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::task::Poll;

use eframe::egui_wgpu::RenderState;
use egui::Context;
use futures_channel::mpsc::{UnboundedSender, unbounded};
use futures_util::task::AtomicWaker;

use crate::export::Export;
use crate::model::{LivePicture, Model, Watched};
use crate::panels::Change;
use crate::platform::{self, Picked};
use crate::problem::Problem;
use crate::subject::{Project, Subject};

pub enum Command {
    Open(Subject),
    /// Files that the graph names, or may come to name.
    Add(Vec<Picked>),
    /// A picture to use in place of the one that this resource starts as.
    Replace(String, Picked),
    /// A file has changed on the disk.
    Reload,
    Change(Change),
    Target {
        device: usize,
        optimize: bool,
    },
    /// Run one more frame, and time it.
    Step,
    /// Play one more frame. The window shows this picture of it, and nothing else.
    Advance(Option<Watched>),
    /// Stop playing, with a frame that is timed.
    Pause,
    /// Start again from the set-up phases.
    Reset,
    /// Give up the compiles and runs so far.
    Cancel,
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
    Project(Project),
    /// An edit was not saved, as its file has changed since the edit began.
    Conflict(PathBuf),
    Model {
        model: Arc<Model>,
        has_graph: bool,
    },
    Problem(Option<Problem>),
    /// Something that the user should know, and that is no error.
    Notice(String),
    Status(String),
    /// The number of the frame on show, after each batch of commands. An `Advance` has then been dealt with.
    Frame {
        number: u64,
        live: Option<Arc<LivePicture>>,
    },
    /// Playing has stopped at an error.
    Halted,
    /// A check has started, or ended.
    Checking(bool),
}

/// Ends the compile or run that is under way. Commands cannot, as they wait their turn.
#[derive(Default)]
struct Cancellation {
    is_set: AtomicBool,
    waker: AtomicWaker,
}

impl Cancellation {
    fn set(&self) {
        self.is_set.store(true, Ordering::SeqCst);
        self.waker.wake();
    }

    /// The result of some work, unless that is cancelled first.
    async fn around<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        let poll = |context: &mut std::task::Context<'_>| {
            self.waker.register(context.waker());
            match self.is_set.load(Ordering::SeqCst) {
                true => Poll::Ready(None),
                false => work.as_mut().poll(context).map(Some),
            }
        };
        std::future::poll_fn(poll).await
    }
}

/// Sends commands, and counts those not yet carried out.
#[derive(Clone)]
struct Commands {
    sender: UnboundedSender<Command>,
    unfinished: Arc<AtomicUsize>,
    /// Any command sets it, and so ends a check that is under way.
    interrupt: Arc<AtomicBool>,
    cancellation: Arc<Cancellation>,
}

impl Commands {
    fn send(&self, command: Command) {
        self.unfinished.fetch_add(1, Ordering::SeqCst);
        self.interrupt.store(true, Ordering::SeqCst);
        if matches!(command, Command::Cancel | Command::Open(_) | Command::Stop) {
            self.cancellation.set();
        }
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
    /// With the window's renderer, a playing graph is drawn from the device.
    pub fn start(context: &Context, render: Option<RenderState>) -> Self {
        let ((command_sender, inbox), (event_sender, events)) = (unbounded(), mpsc::channel());
        let commands = Commands {
            sender: command_sender,
            unfinished: Arc::default(),
            interrupt: Arc::default(),
            cancellation: Arc::default(),
        };
        let replies = Replies {
            sender: event_sender,
            unread: Arc::default(),
            context: context.clone(),
        };
        let (own_commands, own_replies) = (commands.clone(), replies.clone());
        let (alive, ended) = mpsc::channel();
        platform::spawn(async move || {
            let worker = worker::Worker::new(own_commands, own_replies, render, alive.clone());
            worker.serve(inbox).await;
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

    /// Waits until the commands so far have been carried out. The last frame that was played may still be running.
    pub fn finish(&self) {
        platform::block_until(|| self.commands.unfinished.load(Ordering::SeqCst) == 0);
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
