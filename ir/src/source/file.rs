//! The text of one file that the user wrote, and excerpts from it.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use codespan_reporting::{
    diagnostic::{Diagnostic as Report, Label, LabelStyle},
    files::{self, Files},
    term,
};

/// The longest line that an excerpt quotes whole.
const WIDEST: usize = 400;

/// A place in a file that the user wrote. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// The file's path, or a name for text that has no file.
    pub file: Arc<str>,
    /// The line.
    pub line: u32,
    /// The column, in characters.
    pub column: u32,
}

impl Position {
    /// The start of a file.
    pub fn start_of(file: &str) -> Self {
        Self {
            file: file.into(),
            line: 1,
            column: 1,
        }
    }
}

/// A file, or a string within a graph file.
#[derive(Debug)]
pub struct SourceFile {
    pub(super) text: Arc<str>,
    start: Position,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    /// Text that stands in a file from `start` on.
    pub fn new(text: &str, start: Position) -> Arc<Self> {
        Arc::new(Self {
            text: text.trim_start_matches('\u{feff}').into(),
            start,
            line_starts: OnceLock::new(),
        })
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where it starts.
    pub fn start(&self) -> &Position {
        &self.start
    }

    /// Where a byte of it is.
    pub fn position(&self, byte: usize) -> Position {
        let line = self.line(byte);
        let along = self.text[self.line_starts()[line]..byte].chars().count() as u32;
        Position {
            file: self.start.file.clone(),
            line: self.start.line + line as u32,
            column: along + if line == 0 { self.start.column } else { 1 },
        }
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts
            .get_or_init(|| files::line_starts(&self.text).collect())
    }

    /// The line that holds a byte, from 0.
    fn line(&self, byte: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= byte) - 1
    }

    fn line_range(&self, line: usize) -> Range<usize> {
        let start = |line| self.line_starts().get(line).copied();
        let end = self.text.len();
        start(line).unwrap_or(end)..start(line + 1).unwrap_or(end)
    }
}

/// The lines that hold some ranges of `files`, with each range underlined and labelled. The first gets the caret.
pub(super) fn excerpt(
    files: &[Arc<SourceFile>],
    labels: Vec<(usize, Range<usize>, &str)>,
) -> String {
    let Some((file, first, label)) = labels.first() else {
        return String::new();
    };
    // A script may have written one line of any length, so only the code near the caret is quoted from it.
    let file = &files[*file];
    let line = file.line_range(file.line(first.start));
    if line.len() > WIDEST {
        let start = first.start.saturating_sub(WIDEST / 4).max(line.start);
        let start = file.text.ceil_char_boundary(start);
        let end = (file.text).floor_char_boundary((first.start + WIDEST / 4).min(line.end));
        let part = SourceFile::new(&file.text[start..end], file.position(start));
        return excerpt(
            &[part],
            vec![(0, first.start - start..first.end.min(end) - start, label)],
        );
    }
    let styles =
        std::iter::once(LabelStyle::Primary).chain(std::iter::repeat(LabelStyle::Secondary));
    let labels = (labels.into_iter().zip(styles))
        .map(|((file, range, text), style)| Label::new(style, file, range).with_message(text));
    let report = Report::error().with_labels_iter(labels);
    let text = term::emit_into_string(&term::Config::default(), &Listed(files), &report);
    let text = text.unwrap_or_default();
    let lines = text.trim_end().lines().skip(1);
    let lines = lines.map(|line| line[..line.floor_char_boundary(2 * WIDEST)].trim_end());
    Vec::from_iter(lines).join("\n")
}

struct Listed<'a>(&'a [Arc<SourceFile>]);

impl<'a> Files<'a> for Listed<'_> {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, file: usize) -> Result<&'a str, files::Error> {
        Ok(&self.0[file].start.file)
    }

    fn source(&'a self, file: usize) -> Result<&'a str, files::Error> {
        Ok(&self.0[file].text)
    }

    fn line_index(&'a self, file: usize, byte: usize) -> Result<usize, files::Error> {
        Ok(self.0[file].line(byte))
    }

    fn line_number(&'a self, file: usize, line: usize) -> Result<usize, files::Error> {
        Ok(self.0[file].start.line as usize + line)
    }

    fn column_number(&'a self, file: usize, _: usize, byte: usize) -> Result<usize, files::Error> {
        Ok(self.0[file].position(byte).column as usize)
    }

    fn line_range(&'a self, file: usize, line: usize) -> Result<Range<usize>, files::Error> {
        Ok(self.0[file].line_range(line))
    }
}
