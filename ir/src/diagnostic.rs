//! Errors that point into the user's source.

use std::{fmt, ops::Range};

use codespan_reporting::{diagnostic, files::SimpleFile, term};

/// A range of bytes in a module's source. The default is empty, and stands for code that a pass added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    #[must_use]
    pub fn to(self, last: Self) -> Self {
        Self {
            end: last.end,
            ..self
        }
    }

    /// The bytes, for indexing the source.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The line and column of its start, both from 1. It is `None` for code that a pass added.
    pub fn position(self, source: &str) -> Option<(u32, u32)> {
        let before = source.get(..self.start as usize).filter(|_| self.end > 0)?;
        let line = before.rsplit('\n').next().unwrap_or_default();
        let breaks = before.bytes().filter(|&byte| byte == b'\n').count();
        Some((breaks as u32 + 1, line.chars().count() as u32 + 1))
    }
}

/// What is wrong with a shader, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The cause, in words.
    pub message: Box<str>,
    /// The code that shows it.
    pub span: Span,
}

/// A result whose error is a [`Diagnostic`].
pub type Result<T> = std::result::Result<T, Diagnostic>;

impl Diagnostic {
    /// An error at `span`.
    #[cold]
    #[inline(never)]
    pub fn new(span: Span, message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string().into(),
            span,
        }
    }

    /// The message, then the file's name and the line with a caret under the place.
    pub fn render(&self, name: &str, source: &str) -> String {
        // The report quotes whole lines, and a script may have written a line of any length.
        const WIDEST: usize = 400;
        if self.span.position(source).is_none() {
            return format!("{name}: {self}");
        }
        let report = diagnostic::Diagnostic::error()
            .with_message(&self.message)
            .with_label(diagnostic::Label::primary((), self.span.range()));
        let file = SimpleFile::new(name, source);
        let text = term::emit_into_string(&term::Config::default(), &file, &report)
            .unwrap_or_else(|_| format!("{name}: {self}"));
        let lines = text.trim().trim_start_matches("error: ").lines();
        let lines: Vec<&str> = lines
            .map(|line| line[..line.floor_char_boundary(WIDEST)].trim_end())
            .collect();
        lines.join("\n")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// Returns a [`Diagnostic`] at a span.
macro_rules! bail {
    ($span:expr, $($message:tt)+) => {
        return Err($crate::Diagnostic::new($span, format_args!($($message)+)))
    };
}

/// Returns a [`Diagnostic`] at a span unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $span:expr, $($message:tt)+) => {
        if !$condition {
            $crate::diagnostic::bail!($span, $($message)+);
        }
    };
}

pub(crate) use {bail, ensure};
