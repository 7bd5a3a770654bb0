//! Shaders and their kernels: each WGSL module is parsed once, and each kernel is lowered to the IR once.

mod code;
pub mod info;
mod kernel;

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::OnceLock,
};

pub use code::{DeviceCode, KernelCode};
pub use kernel::{Instrumented, KernelDef, KernelId};
use kernelgraph_ir::{
    self as ir, Diagnostic, Position, Source, Span, analysis::divergent_barriers,
};
pub use kernelgraph_ir::{
    Access, BindingDef, BindingType, BufferSpace, Feature, SampleType, ViewDimension,
};

use crate::{Error, ErrorKind, Location, Result};

/// A parsed and checked WGSL module.
#[derive(Debug)]
pub struct Shader {
    /// The module's path or label, for messages.
    pub name: String,
    /// Its text, and where the user wrote that.
    pub source: Source,
    pub(crate) module: ir::Module,
    warnings: OnceLock<Vec<String>>,
    source_hash: u64,
}

impl Shader {
    /// Parses and checks `source`.
    pub fn new(name: &str, source: Source) -> Result<Self> {
        let module = ir::Module::parse(source.text());
        Ok(Self {
            name: name.to_owned(),
            module: module.map_err(|cause| parse_error(cause, &source))?,
            warnings: OnceLock::new(),
            source_hash: foldhash::fast::FixedState::default().hash_one(source.text()),
            source,
        })
    }

    /// The same for the text of one file.
    pub(crate) fn named(name: &str, text: &str) -> Result<Self> {
        Self::new(name, Source::new(text, Position::start_of(name)))
    }

    /// Where the user wrote the code at `span`. It is `None` for code that a pass added.
    pub(crate) fn locate(&self, span: Span) -> Option<Location> {
        self.source.position(span).map(Location::from)
    }

    /// The compute entry points: each one's index, and its name.
    pub fn entry_points(&self) -> impl Iterator<Item = (usize, &str)> {
        self.module
            .entry_points()
            .map(|entry| entry.name.as_str())
            .enumerate()
    }

    /// What native wgpu accepts in any of its kernels and browsers refuse.
    pub fn warnings(&self) -> &[String] {
        self.warnings.get_or_init(|| {
            // Any value will do for an override that has none yet.
            let open = self
                .module
                .overrides()
                .iter()
                .filter(|item| !item.has_default);
            let overrides: Vec<_> = open.map(|item| (item.name.clone(), 1.0)).collect();
            let kernels = self
                .entry_points()
                .filter_map(|(index, _)| self.module.lower(index, &overrides).ok());
            self.barrier_warnings(
                kernels
                    .flat_map(|kernel| divergent_barriers(&kernel))
                    .collect(),
            )
        })
    }

    fn barrier_warnings(&self, mut barriers: Vec<Span>) -> Vec<String> {
        barriers.sort_unstable();
        barriers.dedup();
        let warning = |at| {
            format!(
                "{at}: not every thread of a workgroup may reach this barrier; browsers refuse that"
            )
        };
        barriers
            .into_iter()
            .filter_map(|span| self.locate(span))
            .map(warning)
            .collect()
    }

    /// An error that quotes this module's source.
    pub(crate) fn error(&self, kind: ErrorKind, cause: &Diagnostic) -> Error {
        located(kind, cause, &self.source)
    }
}

/// Shaders are the same when their source is, whatever they are called.
impl PartialEq for Shader {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.source_hash == other.source_hash && self.source.text() == other.source.text())
    }
}

impl Eq for Shader {}

impl Hash for Shader {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.source_hash);
    }
}

impl From<Position> for Location {
    fn from(position: Position) -> Self {
        Self::new(&*position.file, position.line, position.column)
    }
}

/// What a loader would have expanded is only met here if the text was given directly.
#[cold]
fn parse_error(mut cause: Diagnostic, source: &Source) -> Error {
    if matches!(source.text().get(cause.span.range()), Some("#" | "import")) {
        let hint = "directives and imports are expanded only at the start of a line, in a shader that is loaded as a file";
        cause = Diagnostic::new(cause.span, format_args!("{cause}; {hint}"));
    }
    located(ErrorKind::Shader, &cause, source)
}

#[cold]
pub(crate) fn located(kind: ErrorKind, cause: &Diagnostic, source: &Source) -> Error {
    let error = Error::new(kind, source.render(cause));
    match source.position(cause.span) {
        Some(position) => error.at(position.into()),
        None => error,
    }
}
