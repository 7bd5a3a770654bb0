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
    root: PathBuf,
    pub folder: Folder,
    shaders: ShaderOptions,
    /// The resource that a dropped picture fills, and the picture.
    picture: Option<(String, PathBuf)>,
}

pub enum Loaded {
    Graph(Box<Document>),
    Capture(Box<Capture>),
}

impl OpenFile {
    pub const NOT_A_FILE: &str = "shaders and data can be added only to a graph file";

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

    /// Takes files for the graph. A picture that the graph does not name goes in place of the one that it reads.
    pub fn add(&mut self, files: Vec<Picked>, document: Option<&Document>) -> Result<(), String> {
        for file in files {
            let document = document.filter(|document| !document.reads(&file.path));
            match document.map(Document::only_picture) {
                Some(Some(name)) if has_extension(&file.path, &["png", "jpg", "jpeg"]) => {
                    self.picture = Some((name.to_owned(), file.path.clone()));
                }
                // Files in memory may be for an edit that is still to come.
                _ if file.bytes.is_some() => {}
                _ => {
                    return Err(format!(
                        "{} is no graph file, shader or capture, and has no place in this one",
                        file.path.display()
                    ));
                }
            }
            self.folder.add(file);
        }
        Ok(())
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
        Ok(Loaded::Graph(Box::new(Document::of_file(
            file,
            title,
            loader.files_read().to_vec(),
        ))))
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
