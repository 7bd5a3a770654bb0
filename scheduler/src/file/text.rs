//! Bytes to text, and offsets in a text to lines and columns.

use std::{cell::OnceCell, path::PathBuf};

use kernelgraph_ir::Position;

use super::syntax::{Fault, Name, Offset};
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
    line_starts: OnceCell<Vec<usize>>,
}

impl Text {
    pub fn new(path: PathBuf, contents: String) -> Self {
        Self {
            path,
            contents,
            line_starts: OnceCell::new(),
        }
    }

    /// The parts of the line at `at` that lie before and after it, and where that is.
    fn split(&self, at: Offset) -> (&str, &str, Location) {
        let (before, after) = self
            .contents
            .split_at(self.contents.floor_char_boundary(at as usize));
        let starts = self.line_starts.get_or_init(|| {
            let later = self.contents.match_indices('\n').map(|(at, _)| at + 1);
            [0].into_iter().chain(later).collect()
        });
        let line = starts.partition_point(|&start| start <= before.len());
        let before = &before[starts[line - 1]..];
        let column = before.chars().count() + 1;
        let location = Location::new(self.path.display().to_string(), line as u32, column as u32);
        (before, after.lines().next().unwrap_or_default(), location)
    }

    /// Where a string's contents start, if they stand in the file as they are, with no escapes.
    pub fn start_of_string(&self, string: &Name) -> Option<Position> {
        let rest = self.contents.get(string.at as usize..)?;
        let mut quotes = [
            "'''\r\n",
            "'''\n",
            "'''",
            "\"\"\"\r\n",
            "\"\"\"\n",
            "\"\"\"",
            "'",
            "\"",
        ]
        .into_iter();
        let contents = quotes.find_map(|quote| rest.strip_prefix(quote))?;
        let [mut written, mut meant] =
            [contents, &string.text].map(|it| it.bytes().filter(|&it| it != b'\r'));
        meant
            .all(|byte| written.next() == Some(byte))
            .then_some(())?;
        let (_, _, at) = self.split((self.contents.len() - contents.len()) as Offset);
        Some(Position {
            file: at.file.into(),
            line: at.line,
            column: at.column,
        })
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
