//! Bytes to text, and offsets in a text to lines and columns.

use std::path::PathBuf;

use super::syntax::{Fault, Offset};
use crate::{Error, Location, Result, error};

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and drops the mark.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    match if malformed {
        text.find(char::REPLACEMENT_CHARACTER)
    } else {
        text.find('\0')
    } {
        None => Ok(text.into_owned()),
        Some(offset) => {
            let line = text[..offset].matches('\n').count() + 1;
            Err(error!(
                File,
                "line {line} is not {} text; save the file as UTF-8",
                encoding.name()
            ))
        }
    }
}

/// A graph file's text, kept so that errors can point into it.
pub(super) struct Text {
    pub path: PathBuf,
    pub contents: String,
}

impl Text {
    /// The parts of the line at `at` that lie before and after it, and where that is.
    fn split(&self, at: Offset) -> (&str, &str, Location) {
        let (before, after) = self
            .contents
            .split_at(self.contents.floor_char_boundary(at as usize));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        let location = Location::new(self.path.display().to_string(), line as u32, column as u32);
        (before, after.lines().next().unwrap_or_default(), location)
    }

    /// The line on which the contents of the string at `at` start, if the string spans lines as it is written.
    pub fn first_line_of_string(&self, at: Offset) -> Option<u32> {
        let (_, after, location) = self.split(at);
        let contents = after
            .strip_prefix("'''")
            .or_else(|| after.strip_prefix("\"\"\""))?;
        Some(location.line + u32::from(contents.is_empty()))
    }

    /// Puts the position in front of an error. One that has a position of its own, in a shader, stays as it is.
    #[cold]
    pub fn locate(&self, at: Offset, error: Error) -> Error {
        const AROUND: usize = 80;
        if error.location().is_some() {
            return error;
        }
        let (before, after, location) = self.split(at);
        let before = before[before.floor_char_boundary(before.len().saturating_sub(AROUND))..]
            .replace('\t', " ");
        let after = &after[..after.floor_char_boundary(AROUND)];
        let caret = " ".repeat(before.chars().count());
        Error::new(
            error.kind(),
            format!("{location}: {error}\n  | {before}{after}\n  | {caret}^"),
        )
        .at(location)
    }

    #[cold]
    pub fn fault(&self, fault: Fault) -> Error {
        self.locate(fault.at, error!(File, "{}", fault.message))
    }
}
