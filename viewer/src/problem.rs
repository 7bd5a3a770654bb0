//! An error, as the viewer shows it.

use kernelgraph_wgpu::{Error, Location};

#[derive(Clone)]
pub struct Problem {
    pub message: String,
    pub place: Option<Location>,
    /// Loading failed, so any graph on screen is an earlier one.
    pub is_stale: bool,
}

impl Problem {
    pub fn new(message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            place: None,
            is_stale: false,
        }
    }

    /// The message's first line, less the place that it may start with.
    pub fn headline(&self) -> &str {
        let first = self.message.lines().next().unwrap_or_default();
        let position = self
            .place
            .as_ref()
            .map(|place| format!(":{}:{}: ", place.line, place.column));
        position
            .and_then(|position| first.split_once(&position))
            .map_or(first, |(_, rest)| rest)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self {
            place: error.location().cloned(),
            ..Self::new(error)
        }
    }
}
