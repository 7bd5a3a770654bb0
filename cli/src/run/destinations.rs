//! The files that `run` will write, checked before anything runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kernelgraph_wgpu::file::{Encoding, GraphFile, check_destination};
use unicode_normalization::UnicodeNormalization;

use crate::arguments::Run;
use crate::signals::uninterrupted;
use crate::{Result, print};

pub struct Destination {
    pub path: PathBuf,
    pub content: Content,
    /// What messages call it.
    title: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// One of the graph file's outputs, by its place among them.
    Output(usize, Encoding),
    State,
    Capture,
    Trace,
    Tuning,
}

/// Lists the files in the order of their writing. It fails if one cannot be written, or would destroy another.
pub fn checked(arguments: &Run, file: &GraphFile, read: &[PathBuf]) -> Result<Vec<Destination>> {
    let all = list(arguments, file);
    let mut files = Vec::new();
    for destination in &all {
        // A pipe or a device takes any number of writes.
        let target = uninterrupted(|| check_destination(&destination.path))?;
        files.extend(target.map(|target| (destination, target)));
    }
    if !arguments.overwrite {
        check_sources(&files, read, arguments)?;
    }
    check_each_other(&files, arguments.overwrite)?;
    Ok(all)
}

fn list(arguments: &Run, file: &GraphFile) -> Vec<Destination> {
    let mut all = Vec::new();
    if let Some(folder) = &arguments.save {
        for (index, (name, output)) in file.named_outputs().enumerate() {
            let files = output.layout.files(name);
            all.extend(files.map(|(encoding, file_name)| Destination {
                path: folder.join(file_name),
                content: Content::Output(index, encoding),
                title: format!("the output `{name}`"),
            }));
        }
    }
    for (path, content, title) in [
        (&arguments.save_state, Content::State, "the state"),
        (&arguments.capture, Content::Capture, "the capture"),
        (&arguments.trace, Content::Trace, "the trace"),
        (&arguments.save_tuning, Content::Tuning, "the tuning"),
    ] {
        all.extend(path.clone().map(|path| Destination {
            path,
            content,
            title: title.to_owned(),
        }));
    }
    all
}

fn check_sources(files: &[(&Destination, PathBuf)], read: &[PathBuf], arguments: &Run) -> Result {
    let by_identity = |path| Some((identity(path)?, path));
    let read = read.iter().map(PathBuf::as_path);
    let read: HashMap<_, _> = read.filter_map(by_identity).collect();
    let carried_on = [
        (&arguments.restore_state, Content::State),
        (&arguments.optimization.tuning, Content::Tuning),
    ];
    let carried_on =
        carried_on.map(|(path, content)| Some((by_identity(path.as_deref()?)?, content)));
    for (destination, target) in files {
        let Some(old) = identity(target) else {
            continue;
        };
        // A state or a tuning is meant to be carried on in one file.
        let other = carried_on
            .iter()
            .flatten()
            .find(|it| it.0.0 == old && it.1 != destination.content);
        if let Some(source) = read.get(&old).or(other.map(|it| &it.0.1)) {
            let Destination { path, title, .. } = destination;
            return Err(format!(
                "saving {title} to {} would replace {}, which this command reads; save elsewhere, or add --overwrite",
                path.display(),
                source.display()
            )
            .into());
        }
    }
    Ok(())
}

fn check_each_other(files: &[(&Destination, PathBuf)], overwrite: bool) -> Result {
    let mut seen = HashMap::new();
    for (later, target) in files {
        let Some((earlier, taken)) = seen.insert(folded(target), (later, target)) else {
            continue;
        };
        let (one, other) = (earlier.path.display(), later.path.display());
        let place = if taken == target {
            format!("both be saved to {other}")
        } else {
            format!(
                "be saved to {one} and {other}, which differ only in case or spelling and are one file on macOS and Windows"
            )
        };
        let clash = format!("{} and {} would {place}", earlier.title, later.title);
        if !overwrite {
            return Err(format!("{clash}; rename one, or add --overwrite").into());
        }
        print::message("warning", &clash);
    }
    for (inner, target) in files {
        let mut folders = target.ancestors().skip(1);
        if let Some((outer, _)) = folders.find_map(|folder| seen.get(&folded(folder))) {
            return Err(format!(
                "{} would be saved to {}, which {} needs as a folder",
                outer.title,
                outer.path.display(),
                inner.title
            )
            .into());
        }
    }
    Ok(())
}

/// A path as the file systems of macOS and Windows compare it.
fn folded(path: &Path) -> String {
    let upper = path.to_string_lossy().to_uppercase();
    upper.nfd().flat_map(char::to_lowercase).collect()
}

/// What all the names of one existing file have in common.
#[cfg(unix)]
fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Hard links are not found here, but a save replaces only the name that it is given.
#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}
