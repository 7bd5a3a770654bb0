//! Reflection: each WGSL module is parsed once, into the table that every pass reads.

mod binding;
mod directives;
mod expansion;
mod feature;
mod glsl;
mod kernel;
mod layout;
mod nesting;
mod uniformity;

use std::hash::{BuildHasher, Hash, Hasher};

pub use binding::{Access, BindingDef, BindingType, BufferSpace, SampleType, ViewDimension};
pub use feature::Feature;
pub use kernel::{KernelDef, KernelShape};
pub use layout::{ScalarType, TypeLayout};

use crate::{Error, ErrorKind, Location, Result};

/// A parsed and validated WGSL module.
#[derive(Debug)]
pub struct Shader {
    /// The module's path or label, for messages.
    pub name: String,
    /// The source as the user wrote it.
    pub source: String,
    /// What a device must offer to accept the module.
    pub features: Vec<Feature>,
    /// What native wgpu accepts here and browsers refuse.
    pub warnings: Vec<String>,
    /// How much stack a pass over the module needs.
    pub nesting: nesting::Nesting,
    pub(crate) module: naga::Module,
    pub(crate) info: naga::valid::ModuleInfo,
    source_hash: u64,
}

impl Shader {
    /// Parses and validates `source`.
    pub fn new(name: &str, source: &str) -> Result<Self> {
        let source = source.trim_start_matches('\u{feff}');
        let nesting = nesting::Nesting::of(name, source)?;
        nesting.with_stack(|| Self::parse(name, source, nesting))
    }

    fn parse(name: &str, source: &str, nesting: nesting::Nesting) -> Result<Self> {
        let text = directives::without_subgroups(source);
        let module = naga::front::wgsl::parse_str(&text).map_err(|error| {
            let report = error.emit_to_string_with_path(source, name);
            diagnostic(name, &report, error.location(source))
        })?;
        expansion::check(name, source, &module)?;
        let enabled = directives::enabled(&text);
        let (info, features) = feature::validate(&module, &enabled).map_err(|error| {
            let report = error.emit_to_string_with_path(source, name);
            diagnostic(name, &report, error.location(source))
        })?;
        let warnings = uniformity::divergent_barriers(&module)
            .into_iter()
            .map(|span| {
                format!(
                    "{}: not every thread of a workgroup may reach this barrier; browsers refuse that",
                    location(name, span.location(source))
                )
            })
            .collect();
        Ok(Self {
            name: name.to_owned(),
            source: source.to_owned(),
            features,
            warnings,
            nesting,
            module,
            info,
            source_hash: foldhash::fast::FixedState::default().hash_one(source),
        })
    }

    /// The compute entry points: each one's index in the module, and its name.
    pub fn entry_points(&self) -> impl Iterator<Item = (usize, &str)> {
        let entries = self.module.entry_points.iter().enumerate();
        entries
            .filter(|(_, entry)| entry.stage == naga::ShaderStage::Compute)
            .map(|(index, entry)| (index, entry.name.as_str()))
    }

    /// The source as naga wants it: with no `enable subgroups;`.
    pub fn native_source(&self) -> String {
        directives::without_subgroups(&self.source).into_owned()
    }

    /// The source as browsers want it: with `enable subgroups;` where it is needed.
    pub fn browser_source(&self) -> String {
        let source = self.native_source();
        if self.features.contains(&Feature::Subgroups) {
            format!("enable subgroups; {source}")
        } else {
            source
        }
    }
}

/// Shaders are the same when their source is, whatever they are called.
impl PartialEq for Shader {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.source_hash == other.source_hash && self.source == other.source)
    }
}

impl Eq for Shader {}

impl Hash for Shader {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.source_hash);
    }
}

fn location(name: &str, at: naga::SourceLocation) -> Location {
    Location::new(name, at.line_number, at.line_position)
}

#[cold]
fn diagnostic(name: &str, report: &str, at: Option<naga::SourceLocation>) -> Error {
    // The report quotes whole lines, and generated source may be one line of any length.
    const WIDEST: usize = 400;
    let lines = report.trim().trim_start_matches("error: ").lines();
    let lines: Vec<&str> = lines
        .map(|line| line[..line.floor_char_boundary(WIDEST)].trim_end())
        .collect();
    let error = Error::new(ErrorKind::Shader, lines.join("\n"));
    match at {
        Some(at) => error.at(location(name, at)),
        None => error.context(name),
    }
}
