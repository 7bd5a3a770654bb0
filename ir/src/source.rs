//! A module's text, and the files that its lines came from.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use codespan_reporting::{
    diagnostic::{Diagnostic as Report, Label, LabelStyle},
    files::{self, Files},
    term,
};

use crate::{Diagnostic, Span};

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

/// The text that a module is parsed from. Every [`Span`] of the module points into it.
#[derive(Debug)]
pub struct Source {
    text: String,
    /// Runs of consecutive lines of one file: the first byte of each in the text, and its place in the file.
    sections: Vec<(u32, Position)>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// Text that stands in one file, from `start` on.
    pub fn new(text: &str, start: Position) -> Self {
        Self {
            text: text.trim_start_matches('\u{feff}').to_owned(),
            sections: vec![(0, start)],
            line_starts: OnceLock::new(),
        }
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where it starts.
    pub fn start(&self) -> &Position {
        &self.sections[0].1
    }

    /// The code at a span, on one line.
    pub fn quote(&self, span: Span) -> String {
        let words = self.text[span.range()].split_whitespace();
        Vec::from_iter(words).join(" ")
    }

    /// Where a span starts. It is `None` for code that a pass added.
    pub fn position(&self, span: Span) -> Option<Position> {
        let before = self.text.get(..span.start as usize);
        let before = before.filter(|_| span.end > 0)?;
        let (section, line) = (self.section(span), self.line(before.len()));
        let (first, start) = &self.sections[section];
        let is_first = line == self.line(*first as usize);
        let along = before[self.line_starts()[line]..].chars().count() as u32;
        Some(Position {
            file: start.file.clone(),
            line: self.line_in_file(section, line),
            column: along + if is_first { start.column } else { 1 },
        })
    }

    /// A diagnostic's message, then the file's name and the line with a caret under the place.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        match self.position(diagnostic.span) {
            Some(_) => format!("{diagnostic}\n{}", self.excerpt([(diagnostic.span, "")])),
            None => format!("{}: {diagnostic}", self.start().file),
        }
    }

    /// The lines that hold some spans, with each span underlined and labelled. The first gets the caret.
    pub fn excerpt<'a>(&self, labels: impl IntoIterator<Item = (Span, &'a str)>) -> String {
        let labels = Vec::from_iter(labels);
        let Some(&(first, label)) = labels.first() else {
            return String::new();
        };
        // A script may have written one line of any length, so only the code near the caret is quoted from it.
        let line = self
            .line_range(0, self.line(first.start as usize))
            .unwrap_or_default();
        if line.len() > WIDEST {
            let caret = first.start as usize;
            let start = self
                .text
                .ceil_char_boundary(caret.saturating_sub(WIDEST / 4).max(line.start))
                as u32;
            let end =
                self.text
                    .floor_char_boundary((caret + WIDEST / 4).min(line.end)) as u32;
            let near = Span { start, end };
            let part = Self::new(
                &self.text[near.range()],
                self.position(near).unwrap_or_else(|| self.start().clone()),
            );
            return part.excerpt([(
                Span {
                    start: first.start - start,
                    end: first.end.min(end) - start,
                },
                label,
            )]);
        }
        let styles = std::iter::once(LabelStyle::Primary);
        let styles = styles.chain(std::iter::repeat(LabelStyle::Secondary));
        let labels = labels.into_iter().zip(styles).map(|((span, text), style)| {
            Label::new(style, self.section(span), span.range()).with_message(text)
        });
        let report = Report::error().with_labels_iter(labels);
        let text = term::emit_into_string(&term::Config::default(), self, &report);
        let text = text.unwrap_or_default();
        let lines = text.trim_end().lines().skip(1);
        let lines = lines.map(|line| line[..line.floor_char_boundary(2 * WIDEST)].trim_end());
        Vec::from_iter(lines).join("\n")
    }

    fn section(&self, span: Span) -> usize {
        self.sections.partition_point(|it| it.0 <= span.start) - 1
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts
            .get_or_init(|| files::line_starts(&self.text).collect())
    }

    /// The line of the text that holds a byte, from 0.
    fn line(&self, byte: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= byte) - 1
    }

    fn line_in_file(&self, section: usize, line: usize) -> u32 {
        let (first, start) = &self.sections[section];
        start.line + line.saturating_sub(self.line(*first as usize)) as u32
    }
}

impl Diagnostic {
    /// The message, then the line of the file `name` with a caret under the place.
    pub fn render(&self, name: &str, source: &str) -> String {
        Source::new(source, Position::start_of(name)).render(self)
    }
}

/// Each section is a file of its own, with all of the text but its own name and line numbers.
impl<'a> Files<'a> for Source {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, section: usize) -> Result<&'a str, files::Error> {
        Ok(&self.sections[section].1.file)
    }

    fn source(&'a self, _: usize) -> Result<&'a str, files::Error> {
        Ok(&self.text)
    }

    fn line_index(&'a self, _: usize, byte: usize) -> Result<usize, files::Error> {
        Ok(self.line(byte))
    }

    fn line_number(&'a self, section: usize, line: usize) -> Result<usize, files::Error> {
        Ok(self.line_in_file(section, line) as usize)
    }

    fn column_number(&'a self, _: usize, _: usize, byte: usize) -> Result<usize, files::Error> {
        let span = Span {
            start: byte as u32,
            end: u32::MAX,
        };
        Ok(self.position(span).map_or(1, |it| it.column as usize))
    }

    fn line_range(&'a self, _: usize, line: usize) -> Result<Range<usize>, files::Error> {
        let start = |line| self.line_starts().get(line).copied();
        let end = self.text.len();
        Ok(start(line).unwrap_or(end)..start(line + 1).unwrap_or(end))
    }
}
