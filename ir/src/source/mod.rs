//! A module's text, and the places in the user's files that it came from.

mod file;

use std::{ops::Range, sync::Arc};

pub use file::{Position, SourceFile};
use foldhash::HashMap;

use crate::{Diagnostic, Span};

/// The text that a module is parsed from. Every [`Span`] of the module points into it.
#[derive(Debug)]
pub struct Source {
    text: Arc<str>,
    /// The first is the one that was asked for.
    files: Vec<Arc<SourceFile>>,
    /// They cover the text, in order.
    sections: Vec<Section>,
}

/// Some of a source's text, which stands for some of a file's.
#[derive(Debug)]
struct Section {
    start: u32,
    file: u32,
    original: Span,
    /// Whether the two match byte for byte. Otherwise any part of the section stands for all of the original.
    is_copy: bool,
}

impl From<Arc<SourceFile>> for Source {
    fn from(file: Arc<SourceFile>) -> Self {
        let original = Span {
            start: 0,
            end: file.text.len() as u32,
        };
        Self {
            text: file.text.clone(),
            files: vec![file],
            sections: vec![Section {
                start: 0,
                file: 0,
                original,
                is_copy: true,
            }],
        }
    }
}

impl Source {
    /// Text that stands in one file, from `start` on.
    pub fn new(text: &str, start: Position) -> Self {
        SourceFile::new(text, start).into()
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The files that it was made from, starting with the one that was asked for.
    pub fn files(&self) -> &[Arc<SourceFile>] {
        &self.files
    }

    /// The code at a span as the user wrote it, on one line.
    pub fn quote(&self, span: Span) -> String {
        let (file, range) = self.original(span);
        Vec::from_iter(self.files[file].text[range].split_whitespace()).join(" ")
    }

    /// Where a span starts. It is `None` for code that a pass added.
    pub fn position(&self, span: Span) -> Option<Position> {
        let is_written = span.end > 0 && span.start as usize <= self.text.len();
        let (file, range) = is_written.then(|| self.original(span))?;
        Some(self.files[file].position(range.start))
    }

    /// A diagnostic's message, then the file's name and the line with a caret under the place.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        match self.position(diagnostic.span) {
            Some(_) => format!("{diagnostic}\n{}", self.excerpt([(diagnostic.span, "")])),
            None => format!("{}: {diagnostic}", self.files[0].start().file),
        }
    }

    /// The lines that hold some spans, with each span underlined and labelled. The first gets the caret.
    pub fn excerpt<'a>(&self, labels: impl IntoIterator<Item = (Span, &'a str)>) -> String {
        let labels = labels.into_iter().map(|(span, label)| {
            let (file, range) = self.original(span);
            (file, range, label)
        });
        file::excerpt(&self.files, labels.collect())
    }

    /// The file in which a span starts, and its bytes there.
    fn original(&self, span: Span) -> (usize, Range<usize>) {
        let section =
            |byte| &self.sections[self.sections.partition_point(|it| it.start <= byte) - 1];
        let (first, last) = (
            section(span.start),
            section(span.end.saturating_sub(1).max(span.start)),
        );
        let copied = |section: &Section, byte: u32| section.original.start + (byte - section.start);
        let start = if first.is_copy {
            copied(first, span.start)
        } else {
            first.original.start
        };
        let end = match (last.file == first.file, last.is_copy) {
            (true, true) => copied(last, span.end.max(span.start)),
            (true, false) => last.original.end,
            (false, _) => first.original.end,
        };
        let text = &self.files[first.file as usize].text;
        let [start, end] =
            [start, end.max(start)].map(|byte| text.floor_char_boundary(byte as usize));
        (first.file as usize, start..end)
    }
}

/// Makes a [`Source`] from pieces of several files.
#[derive(Debug)]
pub struct SourceBuilder {
    text: String,
    files: Vec<Arc<SourceFile>>,
    /// By each file's address.
    indices: HashMap<usize, u32>,
    sections: Vec<Section>,
}

impl SourceBuilder {
    /// An empty source for the file that was asked for.
    pub fn new(root: &Arc<SourceFile>) -> Self {
        Self {
            text: String::new(),
            files: vec![root.clone()],
            indices: HashMap::from_iter([(Arc::as_ptr(root).addr(), 0)]),
            sections: vec![Section {
                start: 0,
                file: 0,
                original: Span::default(),
                is_copy: true,
            }],
        }
    }

    /// The text so far.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Adds `text`, which stands for the bytes `original` of a file.
    pub fn push(&mut self, text: &str, file: &Arc<SourceFile>, original: Range<usize>) {
        let index = *self
            .indices
            .entry(Arc::as_ptr(file).addr())
            .or_insert_with(|| {
                self.files.push(file.clone());
                self.files.len() as u32 - 1
            });
        let section = Section {
            start: self.text.len() as u32,
            file: index,
            original: Span {
                start: original.start as u32,
                end: original.end as u32,
            },
            is_copy: text.len() == original.len(),
        };
        self.text.push_str(text);
        let last = self.sections.last_mut().expect("it starts with one");
        if last.is_copy
            && section.is_copy
            && (last.file, last.original.end) == (index, section.original.start)
        {
            last.original.end = section.original.end;
        } else if !text.is_empty() {
            self.sections.push(section);
        }
    }

    /// The source.
    pub fn finish(self) -> Source {
        Source {
            text: self.text.into(),
            files: self.files,
            sections: self.sections,
        }
    }
}

impl Diagnostic {
    /// The message, then the line of the file `name` with a caret under the place.
    pub fn render(&self, name: &str, source: &str) -> String {
        Source::new(source, Position::start_of(name)).render(self)
    }
}
