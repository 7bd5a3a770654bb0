//! Bytes to text, and errors that point into a text.

use std::path::PathBuf;

use kernelgraph_ir::{Position, Source, Span};

use super::syntax::{Fault, Name, Offset, keys_to};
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
    source: Source,
    /// Whether it is JSON that a program wrote, so that nobody has seen its lines.
    pub is_structure: bool,
}

impl Text {
    pub fn new(path: PathBuf, contents: &str) -> Self {
        let source = Source::new(contents, Position::start_of(&path.display().to_string()));
        Self {
            path,
            source,
            is_structure: false,
        }
    }

    pub fn contents(&self) -> &str {
        self.source.text()
    }

    fn position(&self, at: usize) -> Position {
        let span = Span {
            start: at as u32,
            end: at as u32 + 1,
        };
        self.source
            .position(span)
            .expect("a character starts there")
    }

    /// Where a string's contents start, if they stand in the file as they are, with no escapes.
    pub fn start_of_string(&self, string: &Name) -> Option<Position> {
        let rest = self
            .contents()
            .get(string.at as usize..)
            .filter(|_| !self.is_structure)?;
        let quotes = [
            "'''\r\n",
            "'''\n",
            "'''",
            "\"\"\"\r\n",
            "\"\"\"\n",
            "\"\"\"",
            "'",
            "\"",
        ];
        let contents = quotes
            .into_iter()
            .find_map(|quote| rest.strip_prefix(quote))?;
        let [mut written, mut meant] =
            [contents, &string.text].map(|it| it.bytes().filter(|&it| it != b'\r'));
        let is_verbatim = meant.all(|byte| written.next() == Some(byte));
        is_verbatim.then(|| self.position(self.contents().len() - contents.len()))
    }

    /// Puts the position in front of an error. One that has a position of its own, in a shader, stays as it is.
    #[cold]
    pub fn locate(&self, at: Offset, error: Error) -> Error {
        if error.is_placed() {
            return error;
        }
        if self.is_structure {
            return error.under_keys(&keys_to(self.contents(), at));
        }
        let at = self.contents().floor_char_boundary(at as usize);
        let Position { file, line, column } = self.position(at);
        let location = Location::new(file.to_string(), line, column);
        let excerpt = self.source.excerpt([(
            Span {
                start: at as u32,
                end: at as u32,
            },
            "",
        )]);
        error.in_file(location, &excerpt)
    }

    #[cold]
    pub fn fault(&self, fault: Fault) -> Error {
        self.locate(fault.at, error!(File, "{}", fault.message))
    }
}
