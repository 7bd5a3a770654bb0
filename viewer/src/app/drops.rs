//! What becomes of files that are dropped or picked. Each gets an answer.

use std::path::Path;

use kernelgraph_wgpu::file::{Disk, Files};

use super::{Question, Viewer};
use crate::engine::Command;
use crate::platform::Picked;
use crate::problem::Problem;
use crate::subject::{DATA, Project, SHADERS, Subject, has_extension, mentions};

const GRAPHS: &[&str] = &["toml", "json"];
const PICTURES: &[&str] = &["png", "jpg", "jpeg"];
/// A longer file is taken to name no other.
const LONGEST_SEARCHED: u64 = 16 << 20;

impl Viewer {
    /// Opens the graph, capture or shader among some files, or else hands them to the graph that is open.
    pub(crate) fn take_files(&mut self, files: Vec<Picked>) {
        let mut names = foldhash::HashSet::default();
        if let Some(twin) = files
            .iter()
            .find(|it| it.bytes.is_some() && !names.insert(name(it)))
        {
            let cause = "a browser gives files without their folders; rename one";
            return self.complain(format!("two files are called {}, and {cause}", name(twin)));
        }
        let project = self
            .view
            .shared
            .project
            .as_ref()
            .filter(|it| has_extension(&it.root, GRAPHS));
        match root_among(&files, project) {
            Some(root) => self.open(Subject::of_files(root.to_owned(), files)),
            None if files
                .iter()
                .any(|it| it.bytes.is_some() && self.view.sources.is_edited(&it.path)) =>
            {
                self.questions.push(Question::Replace(files));
            }
            None => self.add_files(files),
        }
    }

    pub(super) fn add_files(&mut self, files: Vec<Picked>) {
        let (project, mut notices, mut added) =
            (self.view.shared.project.clone(), Vec::new(), Vec::new());
        for file in files {
            let (name, is_in_memory) = (name(&file), file.bytes.is_some());
            match &project {
                Some(project) if is_named(project, &file) && is_in_memory => {
                    notices.push(format!("The graph now reads the `{name}` that you gave."));
                    self.view.sources.revert(&file.path);
                    added.push(file);
                }
                Some(project) if is_named(project, &file) => {
                    notices.push(format!("`{name}` is open already, and was read again."));
                    self.engine.send(Command::Reload);
                }
                Some(Project {
                    picture: Some(resource),
                    ..
                }) if has_extension(&file.path, PICTURES) => {
                    let undo = "The sidebar can take it back.";
                    notices.push(format!("`{name}` now fills `{resource}`. {undo}"));
                    self.engine.send(Command::Replace(resource.clone(), file));
                }
                Some(_) if is_in_memory && has_extension(&file.path, &[DATA, SHADERS].concat()) => {
                    let kept = "It is kept, in case an edit does.";
                    notices.push(format!("The graph does not name `{name}`. {kept}"));
                    added.push(file);
                }
                _ => self.complain(refusal(&file, project.is_some())),
            }
        }
        if !added.is_empty() {
            self.engine.send(Command::Add(added));
        }
        self.notice = (!notices.is_empty()).then(|| notices[..notices.len().min(6)].join(" "));
    }

    fn complain(&mut self, message: String) {
        self.problem = Some(Problem::new(message));
    }
}

/// Why a file has no place.
fn refusal(file: &Picked, is_graph_open: bool) -> String {
    let (name, formats) = (name(file), DATA.join(", "));
    match (has_extension(&file.path, DATA), is_graph_open) {
        (true, true) => format!("the graph does not name {name}"),
        (true, false) => format!("{name} is data; open a graph file that names it"),
        (false, _) => format!(
            "{name} is no graph file, shader or capture, nor data in one of these formats: {formats}"
        ),
    }
}

fn name(file: &Picked) -> String {
    file.path
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string()
}

/// A browser gives names without folders.
fn is_same_file(path: &Path, file: &Picked) -> bool {
    match file.bytes {
        Some(_) => path.file_name() == file.path.file_name(),
        None => path
            .canonicalize()
            .is_ok_and(|it| file.path.canonicalize().ok() == Some(it)),
    }
}

fn is_named(project: &Project, file: &Picked) -> bool {
    let is_replacement = |path: &Path| project.replacement.as_ref().is_some_and(|it| it.1 == path);
    project
        .named
        .iter()
        .any(|path| is_same_file(path, file) && !is_replacement(path))
}

/// The file to open, unless all are for the graph that is open. It is the one that no other names.
fn root_among<'a>(files: &'a [Picked], project: Option<&Project>) -> Option<&'a Path> {
    let with = |extensions| {
        Vec::from_iter(
            files
                .iter()
                .filter(|it| has_extension(&it.path, extensions)),
        )
    };
    let is_new = |file: &&Picked| match project {
        // The open file with others that it does not name is another project. Otherwise it is a newer version.
        Some(project) if file.bytes.is_some() && project.root == file.path => {
            !files.iter().all(|it| is_named(project, it))
        }
        // A subgraph on the disk can be opened by itself.
        Some(project) if file.bytes.is_none() && has_extension(&file.path, GRAPHS) => {
            !is_same_file(&project.root, file)
        }
        Some(project) => !is_named(project, file),
        None => true,
    };
    let mut candidates = [with(&["toml"]), with(&["json"])].concat();
    if candidates.is_empty() {
        // A graph on the disk finds its own shaders; one in memory must be given them.
        candidates = [with(&["wesl"]), with(&["wgsl"])].concat();
        candidates.retain(|it| project.is_none() || it.bytes.is_none());
    }
    let read = |file: &&Picked| {
        file.bytes
            .clone()
            .or_else(|| Disk.read(&file.path, LONGEST_SEARCHED).ok())
    };
    let texts = Vec::from_iter(candidates.iter().filter(|_| candidates.len() > 1).map(read));
    let is_part = |file: &Picked| {
        let mut others = candidates
            .iter()
            .zip(&texts)
            .filter(|it| it.0.path != file.path);
        others.any(|(_, text)| text.as_ref().is_some_and(|text| mentions(text, &file.path)))
    };
    let new = candidates.iter().copied().filter(is_new);
    new.min_by_key(|file| is_part(file)).map(|file| &*file.path)
}
