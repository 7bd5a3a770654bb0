//! Reads files for one load, and remembers which.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashMap;
use indexmap::IndexSet;
use kernelgraph_ir::{Position, SourceFile};

use super::{
    Files,
    decoders::Decoders,
    files::{read_bounded, read_from, simplify, unreadable},
    limits::{DATA_BYTES, TEXT_BYTES},
    shaders::Part,
};
use crate::Result;

pub(super) struct Reader<'a> {
    files: &'a dyn Files,
    pub decoders: &'static Decoders,
    /// Those that were read or looked for.
    pub paths: IndexSet<PathBuf>,
    shaders: HashMap<PathBuf, Arc<SourceFile>>,
    /// What directives have read and written so far.
    pub expanded_bytes: usize,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a dyn Files, decoders: &'static Decoders) -> Self {
        Self {
            files,
            decoders,
            paths: IndexSet::new(),
            shaders: HashMap::default(),
            expanded_bytes: 0,
        }
    }

    pub fn text(&mut self, path: &Path) -> Result<String> {
        self.paths.insert(path.to_owned());
        self.decode_text(path, &read_from(self.files, path, TEXT_BYTES)?)
    }

    fn decode_text(&self, path: &Path, bytes: &[u8]) -> Result<String> {
        (self.decoders.text)(bytes).map_err(|error| error.context(path.display()))
    }

    pub fn data(&mut self, path: &Path) -> Result<Vec<u8>> {
        self.paths.insert(path.to_owned());
        read_from(self.files, path, DATA_BYTES)
    }

    pub fn shader(&mut self, path: &Path) -> Result<Part> {
        self.try_shader(path)?
            .map_err(|cause| unreadable(path, &cause))
    }

    /// The first of some paths at which there is a file.
    pub fn find_shader(&mut self, paths: &[PathBuf]) -> Result<Option<Part>> {
        use ErrorKind::{IsADirectory, NotADirectory, NotFound};
        for path in paths {
            match self.try_shader(path)? {
                Ok(part) => return Ok(Some(part)),
                Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | IsADirectory) => {}
                Err(cause) => return Err(unreadable(path, &cause)),
            }
        }
        Ok(None)
    }

    /// Each file is read once, and keeps the spelling of the first path that led to it.
    fn try_shader(&mut self, path: &Path) -> Result<std::io::Result<Part>> {
        let key = simplify(std::path::absolute(path).as_deref().unwrap_or(path));
        if !self.shaders.contains_key(&key) {
            self.paths.insert(path.to_owned());
            let bytes = match read_bounded(self.files, path, TEXT_BYTES) {
                Ok(bytes) => bytes,
                Err(cause) => return Ok(Err(cause)),
            };
            let text = self.decode_text(path, &bytes)?;
            let start = Position::start_of(&path.display().to_string());
            self.shaders
                .insert(key.clone(), SourceFile::new(&text, start));
        }
        Ok(Ok(Part {
            path: path.to_owned(),
            file: self.shaders[&key].clone(),
        }))
    }
}
