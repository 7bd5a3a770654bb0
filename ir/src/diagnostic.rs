//! Errors that point into the user's source.

use std::{fmt, ops::Range};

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
