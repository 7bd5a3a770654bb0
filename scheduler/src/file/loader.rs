//! Reading a graph file, and those that it includes.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::decoders::Decoders;
use super::document::{Document, Subgraph};
use super::files::simplify;
use super::limits::{INCLUDED_FILES, TEXT_BYTES};
use super::reader::Reader;
use super::shaders::{ShaderOptions, compose};
use super::syntax::{BACKSLASH_HINT, Content, Fault, Item, Name, parse_json, parse_toml};
use super::text::Text;
use super::{Disk, Files, GraphFile, build, has_extension};
use crate::{Error, Graph, Module, Result, Value, ensure, error, shader::Shader};

/// Loads graph files, with other inputs and values than they name if it is given any.
#[derive(Debug)]
pub struct Loader<F = Disk> {
    files: F,
    decoders: &'static Decoders,
    replacements: Replacements,
    files_read: Vec<PathBuf>,
}

/// What the caller puts in place of the file's own data and values.
#[derive(Debug, Default)]
pub(super) struct Replacements {
    pub inputs: IndexMap<String, PathBuf>,
    pub values: IndexMap<String, Value>,
    pub shaders: ShaderOptions,
    pub tasks: IndexMap<String, build::NamedTask>,
}

/// One graph file, parsed.
pub(super) struct ParsedFile {
    pub text: Text,
    pub document: Document,
    pub names_run_number: bool,
}

/// A graph file and all that it includes, by simplified path. It comes first itself.
pub(super) type ParsedFiles = IndexMap<PathBuf, ParsedFile>;

impl Loader {
    /// A loader that reads from disk.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<F: Files + Default> Default for Loader<F> {
    fn default() -> Self {
        Self::with_files(F::default())
    }
}

impl<F: Files> Loader<F> {
    /// A loader that reads from `files`.
    pub fn with_files(files: F) -> Self {
        Self::with_decoders(files, &Decoders::ALL)
    }

    /// A loader that decodes only UTF-8 text, JSON and raw arrays, and so makes a far smaller program.
    #[doc(hidden)]
    pub fn with_plain_files(files: F) -> Self {
        Self::with_decoders(files, &Decoders::PLAIN)
    }

    fn with_decoders(files: F, decoders: &'static Decoders) -> Self {
        Self {
            files,
            decoders,
            replacements: Replacements::default(),
            files_read: Vec::new(),
        }
    }

    /// Fills the buffer or texture called `name` from a data file. Sizes that follow it change to suit.
    pub fn input(&mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> &mut Self {
        self.replacements.inputs.insert(name.into(), path.into());
        self
    }

    /// Gives a constant, parameter or count another value.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<Value>) -> &mut Self {
        self.replacements.values.insert(name.into(), value.into());
        self
    }

    /// Defines a name for every shader's conditions, in place of any definition in the files.
    ///
    /// If it has a `value`, that text also replaces the name in the code.
    pub fn define(&mut self, name: impl Into<String>, value: Option<&str>) -> &mut Self {
        (self.replacements.shaders.defines).insert(name.into(), value.map(str::to_owned));
        self
    }

    /// Adds a folder in which to look for the files that shaders include or import.
    pub fn include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.replacements.shaders.include.push(folder.into());
        self
    }

    /// Gives the function for the nodes whose `task` is `name`.
    #[doc(hidden)]
    pub fn task(&mut self, name: impl Into<String>, task: build::NamedTask) -> &mut Self {
        self.replacements.tasks.insert(name.into(), task);
        self
    }

    #[doc(hidden)]
    pub fn shader_options(&mut self, options: ShaderOptions) -> &mut Self {
        self.replacements.shaders = options;
        self
    }

    /// Loads a `.json` graph file, the kernels of a `.wgsl` or `.wesl` file, or else a TOML graph file.
    #[tracing::instrument(level = "debug", skip_all)]
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<GraphFile> {
        self.read(|reader, replacements| reader.load(path.as_ref(), replacements))
    }

    /// Loads a graph file's structure that a program has written as JSON. An error names its keys, and not its lines.
    #[doc(hidden)]
    pub fn load_structure(&mut self, json: &str) -> Result<GraphFile> {
        let mut text = Text::new("graph".into(), json);
        text.is_structure = true;
        let parsed = ParsedFile::new(text, parse_json)?;
        self.read(|reader, replacements| reader.build(parsed, replacements))
    }

    /// Loads a shader into a graph, with its directives or imports expanded. Several files are joined in order.
    pub fn module(&mut self, graph: &mut Graph, files: &[impl AsRef<Path>]) -> Result<Module> {
        self.read(|reader, replacements| reader.module(graph, files, &replacements.shaders))
    }

    fn read<T>(&mut self, read: impl FnOnce(&mut Reader, &Replacements) -> T) -> T {
        let mut reader = Reader::new(&self.files, self.decoders);
        let result = read(&mut reader, &self.replacements);
        self.files_read = reader.paths.into_iter().collect();
        result
    }

    /// The files that the last [`load`](Self::load) read or tried to, whether or not it failed.
    #[doc(hidden)]
    pub fn files_read(&self) -> &[PathBuf] {
        &self.files_read
    }
}

/// Parses a value as a TOML graph file writes it: `2.5`, `[1, 2]`, `{ factor = 2 }`.
pub fn parse_value(text: &str) -> Result<Value> {
    let value = match parse_toml(&format!("value = {text}")).map(|table| table.content) {
        Ok(Content::Table(entries)) if entries.len() == 1 => build::literal(&entries[0].1),
        _ => None,
    };
    value.ok_or_else(|| {
        error!(
            Value,
            "`{text}` is not a number, an array such as [1, 2] or a table such as {{ a = 1 }}"
        )
    })
}

impl Reader<'_> {
    fn load(&mut self, path: &Path, replacements: &Replacements) -> Result<GraphFile> {
        if has_extension(path, "wgsl") || has_extension(path, "wesl") {
            return self.kernels_of(path, &replacements.shaders);
        }
        let parsed = self.source(path)?;
        self.build(parsed, replacements)
    }

    fn build(&mut self, first: ParsedFile, replacements: &Replacements) -> Result<GraphFile> {
        let mut sources = ParsedFiles::from([(simplify(&first.text.path), first)]);
        let (mut next, mut bytes) = (0, 0);
        while let Some((_, source)) = sources.get_index(next) {
            let mut includes = Vec::new();
            list_includes(&source.document, &mut includes);
            for name in includes {
                let path = sources[next].resolve(&name);
                if !sources.contains_key(&simplify(&path)) {
                    let included = self.include(&path, sources.len(), &mut bytes);
                    sources.insert(
                        simplify(&path),
                        included.map_err(|error| sources[next].locate_path(&name, error))?,
                    );
                }
            }
            next += 1;
        }
        build::graph_file(&sources, self, replacements)
    }

    fn include(&mut self, path: &Path, files: usize, bytes: &mut u64) -> Result<ParsedFile> {
        let source = self.source(path)?;
        *bytes += source.text.contents().len() as u64;
        let within = files < INCLUDED_FILES && *bytes <= TEXT_BYTES;
        ensure!(
            within,
            Unsupported,
            "a graph can include {INCLUDED_FILES} files, of {} MiB in all",
            TEXT_BYTES >> 20
        );
        Ok(source)
    }

    fn source(&mut self, path: &Path) -> Result<ParsedFile> {
        let text = Text::new(path.to_owned(), &self.text(path)?);
        ensure!(
            !text.contents().trim().is_empty(),
            File,
            "{} is empty",
            path.display()
        );
        let start = &text.contents()[..text.contents().floor_char_boundary(100)];
        ensure!(
            !(has_extension(path, "json") && names_capture(start)),
            File,
            "{} is a capture, not a graph file; open it in the viewer",
            path.display()
        );
        let parse = if has_extension(path, "json") {
            parse_json
        } else {
            self.decoders.toml
        };
        ParsedFile::new(text, parse)
    }

    fn module(
        &mut self,
        graph: &mut Graph,
        files: &[impl AsRef<Path>],
        options: &ShaderOptions,
    ) -> Result<Module> {
        let parts = files.iter().map(|path| self.shader(path.as_ref()));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let name = parts
            .last()
            .ok_or_else(|| error!(Usage, "a module needs a file"))?;
        let source = compose(self, &parts, options)?;
        Ok(graph.add_module(Shader::new(&name.path.display().to_string(), source)?))
    }

    fn kernels_of(&mut self, path: &Path, options: &ShaderOptions) -> Result<GraphFile> {
        let mut file = GraphFile::default();
        let module = self.module(&mut file.graph, &[path], options)?;
        file.kernels = module
            .kernels()
            .map(|(name, kernel)| (name.to_owned(), kernel))
            .collect();
        file.warnings = module.warnings().to_vec();
        Ok(file)
    }
}

impl ParsedFile {
    fn new(text: Text, parse: fn(&str) -> Result<Item, Fault>) -> Result<Self> {
        let document = parse(text.contents()).and_then(Document::read);
        Ok(Self {
            document: document.map_err(|fault| text.fault(fault))?,
            names_run_number: text.contents().contains(crate::graph::RUN_NUMBER),
            text,
        })
    }

    /// The path that `name` stands for in this file. Backslashes separate folders everywhere, so files travel.
    pub fn resolve(&self, name: &Name) -> PathBuf {
        self.text
            .path
            .parent()
            .unwrap_or(Path::new(""))
            .join(name.text.replace('\\', "/"))
    }

    /// Places an error about the file that `name` stands for. In `"data\new.npy"`, the `\n` was a line break.
    pub fn locate_path(&self, name: &Name, error: Error) -> Error {
        let written = self.text.contents().get(name.at as usize..);
        let written = written.and_then(|rest| rest.strip_prefix('"')?.split('"').next());
        let has_escape = name.text.contains(char::is_control)
            || written.is_some_and(|path| path.replace(r"\\", "").contains('\\'));
        if has_escape && !error.is_placed() && !self.text.is_structure {
            return (self.text).locate(name.at, error!(File, "{error}; {BACKSLASH_HINT}"));
        }
        self.text.locate(name.at, error)
    }
}

fn list_includes(document: &Document, includes: &mut Vec<Name>) {
    for subgraph in document.subgraphs.values() {
        match subgraph {
            Subgraph::File(path) => includes.push(path.clone()),
            Subgraph::Inline(inner) => list_includes(inner, includes),
        }
    }
}

/// What a capture file has as its `format`.
pub(crate) const CAPTURE_FORMAT: &str = "kernelgraph-capture";

/// Whether a JSON file is meant to be a capture, and not a graph file. It may still be damaged.
pub fn is_capture(bytes: &[u8]) -> bool {
    names_capture(&encoding_rs::UTF_8.decode(bytes).0)
}

fn names_capture(text: &str) -> bool {
    text.contains(&format!("\"{CAPTURE_FORMAT}\""))
}
