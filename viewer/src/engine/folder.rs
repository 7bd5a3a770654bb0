//! Where a graph file and what it names come from: unsaved edits, memory, or the disk.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use kernelgraph_wgpu::file::{Disk, Files, decode_text};

use crate::{
    platform::{self, Picked, Stamp},
    subject::{DATA, has_extension},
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

    pub fn take_log(&self) -> Log {
        self.log.take()
    }

    /// Reads a file as it is saved, whatever edits there are.
    pub fn read_saved(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        if let Some(key) = self.in_memory(path) {
            return Ok(self.memory[key].clone());
        }
        self.log
            .borrow_mut()
            .watched
            .push((path.to_owned(), platform::stamp(path)));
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
