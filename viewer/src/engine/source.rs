//! A file that is open, and what it is loaded with.

use std::path::PathBuf;

use kernelgraph_wgpu::capture::Capture;
use kernelgraph_wgpu::file::{Loader, ShaderOptions};

use super::document::Document;
use super::folder::Folder;
use crate::problem::Problem;
use crate::{platform::Picked, subject::has_extension};

/// A capture longer than this is refused.
const CAPTURE_BYTES: u64 = 1 << 30;

pub struct OpenFile {
    pub root: PathBuf,
    pub folder: Folder,
    shaders: ShaderOptions,
    /// The resource that a dropped picture fills, and the picture.
    pub picture: Option<(String, PathBuf)>,
}

pub enum Loaded {
    Graph(Box<Document>),
    Capture(Box<Capture>),
}

impl OpenFile {
    pub fn new(root: PathBuf, files: Vec<Picked>, shaders: ShaderOptions) -> Self {
        let mut folder = Folder::default();
        files.into_iter().for_each(|file| folder.add(file));
        Self {
            root,
            folder,
            shaders,
            picture: None,
        }
    }

    /// Keeps what was given for the file that was open, if this one names that. It may be a subgraph, or a shader.
    pub fn inherit(&mut self, earlier: Self) {
        if self.root != earlier.root && self.folder.mentions(&self.root, &earlier.root) {
            self.folder.inherit(earlier.folder);
        }
    }

    pub fn load(&self) -> Result<Loaded, Problem> {
        if !has_extension(&self.root, &["toml", "wgsl", "wesl"])
            && let Some(capture) = self.capture()?
        {
            return Ok(Loaded::Capture(Box::new(capture)));
        }
        let mut loader = Loader::with_files(&self.folder);
        loader.shader_options(self.shaders.clone());
        self.picture
            .iter()
            .for_each(|(name, path)| _ = loader.input(name, path));
        let file = loader.load(&self.root)?;
        let title = self
            .root
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        Ok(Loaded::Graph(Box::new(Document::of_file(file, title))))
    }

    /// None if the file is no capture, or cannot be read: the loader then says what is wrong with it.
    fn capture(&self) -> Result<Option<Capture>, Problem> {
        let bytes = match self.folder.read_saved(&self.root, CAPTURE_BYTES) {
            Err(cause) if cause.kind() == std::io::ErrorKind::FileTooLarge => {
                return Err(Problem::new(format_args!(
                    "cannot read {}: {cause}",
                    self.root.display()
                )));
            }
            read => read.unwrap_or_default(),
        };
        let capture = kernelgraph_wgpu::file::is_capture(&bytes)
            .then(|| Capture::from_json(&bytes))
            .transpose();
        Ok(capture.map_err(|error| error.context(self.root.display()))?)
    }
}
