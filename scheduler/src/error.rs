//! The one error type. It is a single pointer, so a `Result` costs nothing when all goes well.

use std::{fmt, sync::Arc};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words that name the node, kernel, binding or file position.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    /// Whether the message starts with the keys that lead to the fault, in a graph that has no file.
    #[cfg_attr(not(feature = "files"), expect(dead_code))]
    has_keys: bool,
    node: Option<String>,
    cause: Option<Arc<Cause>>,
}

type Cause = dyn std::error::Error + Send + Sync;

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// WGSL that does not parse, validate or compile.
    Shader,
    /// A handle that is stale, or belongs to another graph or device.
    Handle,
    /// A name that is unknown, ambiguous or taken.
    Name,
    /// A resource that is missing from a node, or does not fit where it is used.
    Binding,
    /// A value, count or override that does not fit its type or bounds.
    Value,
    /// Explicit edges that close a cycle.
    Cycle,
    /// Something that the device cannot do, or that is past a stated limit.
    Unsupported,
    /// A call that the object does not allow, such as reading what is not an output.
    Usage,
    /// A file that cannot be read, understood or written.
    File,
    /// No adapter was found, or none matches the one asked for.
    NoDevice,
    /// The device refused the work, ran out of memory or was lost.
    Device,
    /// A host task returned an error or panicked, or the host lacks the memory or threads to run it.
    Task,
    /// The run was cancelled.
    Cancelled,
    /// The checked mode found a bug in a kernel. [`Error::findings`] has the details.
    Finding,
}

/// A position in a source file.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The file's path, or the module's name.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

impl Location {
    #[doc(hidden)]
    pub fn new(file: impl Into<String>, line: u32, column: u32) -> Self {
        Self {
            file: file.into(),
            line,
            column,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Error {
    #[doc(hidden)]
    #[cold]
    #[inline(never)]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.to_string(),
            location: None,
            has_keys: false,
            node: None,
            cause: None,
        }))
    }

    /// Says what was being done, in front of the message.
    #[doc(hidden)]
    #[cold]
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("{context}: {}", details.message);
        self
    }

    /// Names the node in front of the message, and records it for tools.
    #[doc(hidden)]
    #[cold]
    #[must_use]
    pub fn in_node(self, name: impl fmt::Display) -> Self {
        self.context(format_args!("node `{name}`")).about_node(name)
    }

    /// Records the node for tools, unless one within it is known already.
    #[doc(hidden)]
    #[cold]
    #[must_use]
    pub fn about_node(mut self, name: impl fmt::Display) -> Self {
        (Arc::make_mut(&mut self.0).node).get_or_insert_with(|| name.to_string());
        self
    }

    /// Records a position for tools. The message must already show it to people.
    #[doc(hidden)]
    #[cold]
    #[must_use]
    pub fn at(mut self, location: Location) -> Self {
        Arc::make_mut(&mut self.0).location = Some(location);
        self
    }

    /// Keeps a value that callers may want back, such as what a host task returned. The message must already show it.
    #[cold]
    #[must_use]
    pub(crate) fn caused_by(mut self, cause: Box<Cause>) -> Self {
        Arc::make_mut(&mut self.0).cause = Some(cause.into());
        self
    }

    /// The error that a host task returned, if that is the cause and has this type.
    pub fn task_error<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.as_ref()?.downcast_ref()
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the node at fault, where the error has one.
    pub fn node(&self) -> Option<&str> {
        self.0.node.as_deref()
    }

    /// The place in a shader or graph file, where the error has one.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }
}

#[cfg(feature = "files")]
impl Error {
    /// Whether the message says where the fault is.
    pub(crate) fn is_placed(&self) -> bool {
        self.0.location.is_some() || self.0.has_keys
    }

    /// Puts the keys that lead to the fault in front of the message.
    pub(crate) fn under_keys(mut self, keys: &str) -> Self {
        Arc::make_mut(&mut self.0).has_keys = true;
        self.context(keys)
    }

    /// Puts a position in front of the message, and the line that it is on behind.
    pub(crate) fn in_file(mut self, location: Location, excerpt: &str) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("{location}: {}\n{excerpt}", details.message);
        self.at(location)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The message itself, since that is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] of a kind, formatting its message out of line.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] unless a condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error!($kind, $($message)+));
        }
    };
}

/// Says that `name` is no known `what`. It lists those that are, nearest first, and suggests one that is close.
#[cold]
pub(crate) fn unknown_name<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Error {
    // A distance takes time in the product of the lengths.
    let shortened = |name: &str| name[..name.floor_char_boundary(200)].to_owned();
    let (name, mut known) = (shortened(name), Vec::from_iter(known));
    let distance =
        |other| strsim::osa_distance(&name.to_lowercase(), &shortened(other).to_lowercase());
    known.sort_by_cached_key(|&other| (distance(other), other));
    known.dedup();
    let Some(&nearest) = known.first() else {
        return error!(Name, "there is no {what} `{name}`, nor any other");
    };
    let is_close = distance(nearest) <= name.len().div_ceil(3) && distance(nearest) < name.len();
    let hint = is_close.then(|| format!("; did you mean `{nearest}`?"));
    error!(
        Name,
        "there is no {what} `{name}`; the candidates are {}{}",
        quoted(known),
        hint.unwrap_or_default()
    )
}

/// The first few names, in backticks.
pub(crate) fn quoted<T: fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names
        .by_ref()
        .take(SHOWN)
        .map(|name| format!("`{name}`"))
        .collect();
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
