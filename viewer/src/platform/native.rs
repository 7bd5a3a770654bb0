//! The desktop: threads and the disk.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use egui::DroppedFileHandle;
use kernelgraph_wgpu::{Adapter, Device, Result, file};

use super::{EXTENSIONS, Picked};

pub(crate) const NO_DEVICE: &str =
    "There is no device to run on. Graphs and captures can still be viewed.";

/// Runs a task on a thread of its own.
pub(crate) fn spawn(task: impl AsyncFnOnce() + Send + 'static) {
    std::thread::spawn(move || pollster::block_on(task()));
}

/// Does work that blocks on a thread of its own. It goes on if the result is no longer awaited.
pub(crate) async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = futures_channel::oneshot::channel();
    std::thread::spawn(move || _ = sender.send(work()));
    receiver.await.expect("the work has panicked")
}

/// Waits for a task to hang up, but not for a kernel that never ends.
pub(crate) fn wait_briefly(ended: &mpsc::Receiver<()>) {
    let _ = ended.recv_timeout(Duration::from_secs(10));
}

/// Blocks until something is so, but for no longer than a user would put up with.
pub(crate) fn block_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() && start.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Lets the window draw, which here it does anyway.
pub(crate) async fn breathe() {}

pub(crate) async fn devices() -> Result<Vec<Device>> {
    let opened: Vec<Result<Device>> = Adapter::all().iter().map(Adapter::open).collect();
    let devices: Vec<Device> = opened.into_iter().flatten().collect();
    // With none, this gives the error that says what to install.
    if devices.is_empty() {
        Ok(vec![Device::best()?])
    } else {
        Ok(devices)
    }
}

/// Waits for the user's answer in a dialog.
///
/// A dialog that cannot be shown looks like one that was cancelled, but comes back sooner than anyone could click.
async fn ask<T>(dialog: impl Future<Output = Option<T>>) -> Result<Option<T>, String> {
    let start = Instant::now();
    match dialog.await {
        None if start.elapsed() < Duration::from_millis(250) => Err(
            "no file dialog can be shown; on Linux it needs an XDG desktop portal or zenity"
                .to_owned(),
        ),
        answer => Ok(answer),
    }
}

pub(crate) fn pick_files(then: impl FnOnce(Result<Vec<Picked>, String>) + Send + 'static) {
    let dialog = rfd::AsyncFileDialog::new()
        .add_filter("Graphs, shaders, captures and data", &EXTENSIONS)
        .pick_files();
    let on_disk = |file: rfd::FileHandle| Picked {
        path: file.path().to_owned(),
        bytes: None,
    };
    spawn(async move || {
        then(
            ask(dialog)
                .await
                .map(|files| files.into_iter().flatten().map(on_disk).collect()),
        )
    });
}

pub(crate) fn read_dropped(
    files: Vec<DroppedFileHandle>,
    then: impl FnOnce(Vec<Picked>) + Send + 'static,
) {
    then(
        files
            .iter()
            .map(|file| Picked {
                path: file.path().to_owned(),
                bytes: None,
            })
            .collect(),
    );
}

/// Asks where to save, and only then makes the bytes. Gives the place, or none if the user declined.
pub(crate) async fn save_as(
    name: &str,
    bytes: impl FnOnce() -> Result<Vec<u8>, String>,
) -> Result<Option<String>, String> {
    let Some(chosen) = ask(rfd::AsyncFileDialog::new().set_file_name(name).save_file()).await?
    else {
        return Ok(None);
    };
    file::save(chosen.path(), &bytes()?).map_err(|error| error.to_string())?;
    Ok(Some(chosen.path().display().to_string()))
}

/// When a file was last changed and how long it is; none if it is missing.
pub(crate) type Stamp = Option<(SystemTime, u64)>;

pub(crate) fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// Tells once when any of some files has changed, unless it is dropped first.
///
/// It polls, which works alike for editors that save by renaming and on network drives.
pub(crate) struct Watcher(
    #[expect(dead_code, reason = "dropping it stops the thread")] mpsc::Sender<()>,
);

impl Watcher {
    pub(crate) fn new(
        files: Vec<(PathBuf, Stamp)>,
        changed: impl FnOnce() + Send + 'static,
    ) -> Self {
        let (stop, stopped) = mpsc::channel();
        std::thread::spawn(move || {
            let (paths, read): (Vec<PathBuf>, Vec<Stamp>) = files.into_iter().unzip();
            let mut last = read.clone();
            while stopped.recv_timeout(Duration::from_millis(150)) == Err(RecvTimeoutError::Timeout)
            {
                let now: Vec<Stamp> = paths.iter().map(|path| stamp(path)).collect();
                // A file that is still changing is only half written.
                if now != read && now == last {
                    return changed();
                }
                last = now;
            }
        });
        Self(stop)
    }
}
