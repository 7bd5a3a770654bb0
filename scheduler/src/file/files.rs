//! Where a loader gets its files from.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::{decode_text, limits::TEXT_BYTES};
use crate::{Result, error};

/// A source of files: the disk, memory, or an editor's unsaved text.
pub trait Files {
    /// The whole of a file. A source may refuse one that is longer than `limit` bytes without reading it.
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>>;
}

impl<F: Files + ?Sized> Files for &F {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        (**self).read(path, limit)
    }
}

/// The file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let file = std::fs::File::open(path)?;
        let len = file.metadata()?.len();
        if len > limit {
            return Err(too_long(limit));
        }
        // Pipes and devices have no length, so the read is bounded too.
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len as usize)?;
        file.take(limit).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == limit && len < limit {
            Err(too_long(limit))
        } else {
            Ok(bytes)
        }
    }
}

/// Reads a text file of up to 64 MiB from disk. It is UTF-8, or UTF-16 with a byte-order mark; the mark is dropped.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    decode_text(&read_from(&Disk, path, TEXT_BYTES)?).map_err(|error| error.context(path.display()))
}

pub(super) fn read_from(files: &dyn Files, path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_bounded(files, path, limit).map_err(|cause| unreadable(path, &cause))
}

pub(super) fn read_bounded(files: &dyn Files, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let bytes = Some(files.read(path, limit)?).filter(|bytes| bytes.len() as u64 <= limit);
    bytes.ok_or_else(|| too_long(limit))
}

pub(super) fn unreadable(path: &Path, cause: &io::Error) -> crate::Error {
    error!(File, "cannot read {}: {cause}", path.display())
}

fn too_long(limit: u64) -> io::Error {
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("it is larger than the limit of {} MiB", limit >> 20),
    )
}

/// Files held in memory, collected from pairs of a path and its bytes.
#[derive(Clone, Debug, Default)]
pub struct MemoryFiles(HashMap<PathBuf, Vec<u8>>);

impl MemoryFiles {
    /// Adds or replaces a file.
    pub fn insert(&mut self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) {
        self.0.insert(simplify(path.as_ref()), bytes.into());
    }
}

impl<P: AsRef<Path>, B: Into<Vec<u8>>> FromIterator<(P, B)> for MemoryFiles {
    fn from_iter<I: IntoIterator<Item = (P, B)>>(files: I) -> Self {
        Self(
            files
                .into_iter()
                .map(|(path, bytes)| (simplify(path.as_ref()), bytes.into()))
                .collect(),
        )
    }
}

impl Files for MemoryFiles {
    fn read(&self, path: &Path, _limit: u64) -> io::Result<Vec<u8>> {
        self.0
            .get(&simplify(path))
            .cloned()
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no such file"))
    }
}

/// Removes `.` and `..` as far as the path's text allows, so that two spellings of one file compare equal.
pub fn simplify(path: &Path) -> PathBuf {
    let mut simple = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if simple.file_name().is_some() => drop(simple.pop()),
            _ => simple.push(part),
        }
    }
    simple
}
