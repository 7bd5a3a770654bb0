//! The files of one load: those that Python holds, and else the disk's.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use kernelgraph::file::{Disk, Files, MemoryFiles};
use parking_lot::Mutex;

pub struct Overlay {
    pub held: MemoryFiles,
    /// What came from the disk. Python keeps it, so that a graph pickles whole.
    pub read: Mutex<HashMap<PathBuf, Vec<u8>>>,
}

impl Files for Overlay {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.held.read(path, limit).or_else(|_| {
            let bytes = Disk.read(path, limit)?;
            self.read.lock().insert(path.to_owned(), bytes.clone());
            Ok(bytes)
        })
    }
}
