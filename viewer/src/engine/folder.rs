//! Where a graph file and what it names come from: unsaved edits, memory, or the disk.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use kernelgraph_wgpu::file::{Disk, Files, decode_text, simplify};

use crate::{
    platform::{self, Picked, Stamp},
    subject::{DATA, for_editing, has_extension, mentions},
};

#[derive(Default)]
pub struct Folder {
    /// Files that are not on a disk: those of an example, or those given to a browser.
    memory: BTreeMap<PathBuf, Vec<u8>>,
    edits: BTreeMap<PathBuf, String>,
    log: RefCell<Log>,
}

/// What was read since it was last taken.
#[derive(Default)]
pub struct Log {
    /// The files looked for on the disk, each as it was just before.
    pub watched: Vec<(PathBuf, Stamp)>,
    /// All the files that were looked for.
    pub named: Vec<PathBuf>,
    /// The path that each file in memory was read by.
    paths: BTreeMap<PathBuf, PathBuf>,
    /// The text files, as saved.
    pub texts: Vec<(PathBuf, String)>,
}

impl Folder {
    pub fn add(&mut self, file: Picked) {
        if let Some(bytes) = file.bytes {
            self.edits
                .retain(|path, _| path.file_name() != file.path.file_name());
            self.memory.insert(file.path, bytes);
        }
    }

    /// Takes the files of another folder that this one lacks.
    pub fn inherit(&mut self, earlier: Self) {
        for (path, bytes) in earlier.memory {
            self.memory.entry(path).or_insert(bytes);
        }
    }

    /// Whether the text of a file in memory has another's name in it.
    pub fn mentions(&self, path: &Path, other: &Path) -> bool {
        self.memory
            .get(path)
            .is_some_and(|bytes| mentions(bytes, other))
    }

    pub fn edit(&mut self, path: PathBuf, text: Option<String>) {
        match text {
            Some(text) => self.edits.insert(path, text),
            None => self.edits.remove(&path),
        };
    }

    pub fn edited(&self, path: &Path) -> Option<&String> {
        self.edits.get(path)
    }

    /// Notes that an edit has been saved, and is now the file.
    pub fn commit(&mut self, path: &Path) {
        if let (Some(text), Some(key)) = (self.edits.remove(path), self.in_memory(path).cloned()) {
            self.memory.insert(key, text.into_bytes());
        }
    }

    /// A browser gives names without folders, so a file is also known by its name alone.
    pub fn in_memory(&self, path: &Path) -> Option<&PathBuf> {
        let exact = self.memory.get_key_value(path);
        exact
            .or_else(|| self.memory.get_key_value(Path::new(path.file_name()?)))
            .map(|(key, _)| key)
    }

    /// It also forgets the edits that their files have caught up with, as the editor does.
    pub fn take_log(&mut self) -> Log {
        let log = self.log.take();
        for (path, saved) in &log.texts {
            if self
                .edits
                .get(path)
                .is_some_and(|text| for_editing(text) == for_editing(saved))
            {
                self.edits.remove(path);
            }
        }
        log
    }

    /// Reads a file as it is saved, whatever edits there are.
    pub fn read_saved(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let mut log = self.log.borrow_mut();
        log.named.push(path.to_owned());
        if let Some(key) = self.in_memory(path) {
            let own = simplify(path);
            let other = log.paths.entry(key.clone()).or_insert_with(|| own.clone());
            if own != *other {
                let other = other.display();
                let cause = format!(
                    "it has the name of {other}, and a browser gives files without their folders; rename one"
                );
                return Err(io::Error::other(cause));
            }
            return Ok(self.memory[key].clone());
        }
        log.watched.push((path.to_owned(), platform::stamp(path)));
        Disk.read(path, limit).map_err(|error| match error.kind() {
            io::ErrorKind::Unsupported => io::Error::new(
                io::ErrorKind::NotFound,
                "it was not among the files given; drop it here too",
            ),
            _ => error,
        })
    }
}

impl Files for Folder {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let saved = self.read_saved(path, limit)?;
        let texts = &mut self.log.borrow_mut().texts;
        if !has_extension(path, DATA) && texts.iter().all(|(known, _)| known != path) {
            texts.extend(decode_text(&saved).map(|text| (path.to_owned(), text)));
        }
        Ok(self
            .edits
            .get(path)
            .map_or(saved, |text| text.clone().into_bytes()))
    }
}
