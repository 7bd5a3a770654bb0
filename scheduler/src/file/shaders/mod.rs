//! Makes one WGSL module of the files that a project keeps a shader in.
//!
//! A shader is plain WGSL, or has `directives` as in C, or is `wesl`. Its text tells which. The result remembers where
//! each part of it was written, so nothing later knows the difference.

mod condition;
mod directives;
#[cfg(test)]
mod tests;
#[cfg(feature = "wesl")]
mod wesl;
mod words;

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use kernelgraph_ir::{self as ir, Diagnostic, Source, SourceFile, Span};

use self::words::{first_of_wesl, tokens, without_comments};
use super::reader::Reader;
use crate::{Error, ErrorKind, Result, ensure, shader::located};

/// What a shader's conditions and imports see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShaderOptions {
    /// Each defined name, with its text if it has one.
    pub defines: BTreeMap<String, Option<String>>,
    /// The folders to look in, after that of the file that asks.
    pub include: Vec<PathBuf>,
}

/// A shader's file, or its text within a graph file.
#[derive(Clone)]
pub(super) struct Part {
    pub path: PathBuf,
    pub file: Arc<SourceFile>,
}

impl Part {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// An error with a caret under some of its bytes.
    #[cold]
    fn error(&self, kind: ErrorKind, bytes: Range<usize>, message: impl fmt::Display) -> Error {
        let span = Span {
            start: bytes.start as u32,
            end: bytes.end.max(1) as u32,
        };
        located(
            kind,
            &Diagnostic::new(span, message),
            &self.file.clone().into(),
        )
    }
}

/// The module that `parts` make when they are joined in order.
pub(super) fn compose(
    reader: &mut Reader,
    parts: &[Part],
    options: &ShaderOptions,
) -> Result<Source> {
    for name in options.defines.keys() {
        ensure!(
            tokens(name)
                .next()
                .is_some_and(|it| it.is_name() && it.text == name),
            Name,
            "`{name}` cannot be defined, as it is not a name"
        );
    }
    if let [only] = parts {
        let (code, visible) = without_comments(only.file.text());
        let code = &code[..visible];
        if !code.contains('#') {
            if let Some(sign) = first_of_wesl(code) {
                return link(reader, only, sign.range(), options);
            }
            // A name that is defined for other shaders must not change one that is complete without it.
            let words = Vec::from_iter(tokens(code).map(|it| it.text));
            let declares = |word| {
                matches!(
                    word,
                    "const" | "override" | "let" | "var" | "fn" | "struct" | "alias"
                )
            };
            let own = foldhash::HashSet::from_iter(
                words
                    .windows(2)
                    .filter(|it| declares(it[0]))
                    .map(|it| it[1]),
            );
            if !(words.iter())
                .any(|&it| matches!(options.defines.get(it), Some(Some(_))) && !own.contains(it))
                || ir::Module::parse(only.file.text()).is_ok()
            {
                return Ok(only.file.clone().into());
            }
        }
    }
    let source = directives::expand(reader, parts, options)?;
    if let Some(sign) = first_of_wesl(source.text()).map(|it| it.range()) {
        let span = Span {
            start: sign.start as u32,
            end: sign.end as u32,
        };
        let cause =
            "this is WESL, which cannot be mixed with `#` directives or joined with other files";
        return Err(located(
            ErrorKind::Unsupported,
            &Diagnostic::new(span, cause),
            &source,
        ));
    }
    Ok(source)
}

#[cfg(feature = "wesl")]
fn link(
    reader: &mut Reader,
    root: &Part,
    _: Range<usize>,
    options: &ShaderOptions,
) -> Result<Source> {
    wesl::link(reader, root, options)
}

#[cfg(not(feature = "wesl"))]
fn link(_: &mut Reader, root: &Part, sign: Range<usize>, _: &ShaderOptions) -> Result<Source> {
    let cause = "this is WESL, which needs the `wesl` feature; the command has that, and the browser does not";
    Err(root.error(ErrorKind::Unsupported, sign, cause))
}

/// What to say of a file that is in none of the places that were tried.
fn not_found(what: impl fmt::Display, tried: &[PathBuf]) -> String {
    let tried = crate::error::quoted(tried.iter().map(|path| path.display()));
    format!(
        "{what} was not found; these were tried: {tried}. Name its folder in `include`, or with --include"
    )
}
