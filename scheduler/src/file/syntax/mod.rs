//! TOML and JSON as one tree whose items know where they stand in the text.

mod json;
mod toml;

use compact_str::CompactString;

pub(super) use self::{
    json::{keys_to, parse_json},
    toml::parse_toml,
};
use super::limits::{ITEM_BYTES, WRITTEN_TABLES, WRITTEN_VALUES};

/// A byte offset into a graph file.
pub(super) type Offset = u32;

/// A fault in a graph file, before it is known which file that is.
#[derive(Debug)]
pub(super) struct Fault {
    pub at: Offset,
    pub message: String,
}

impl Fault {
    pub fn new(at: Offset, message: impl ToString) -> Self {
        Self {
            at,
            message: message.to_string(),
        }
    }
}

/// What to say where a path may have been written as Windows shows it.
pub(super) const BACKSLASH_HINT: &str = "a backslash in double quotes starts an escape, so write a path with `/`, or double each backslash";

/// The fault that a parser found at `at`, with a hint if that is in an escape.
fn parse_fault(text: &str, at: usize, message: &str) -> Fault {
    const LONGEST_ESCAPE: usize = r"\U0001F600".len();
    let near = text.as_bytes().iter().take(at + 1).rev();
    let mut near = near
        .take(LONGEST_ESCAPE)
        .take_while(|byte| !b"\n'".contains(byte));
    let hint = near
        .any(|&byte| byte == b'\\')
        .then(|| format!("; {BACKSLASH_HINT}"));
    Fault::new(
        at as Offset,
        format!("{message}{}", hint.unwrap_or_default()),
    )
}

/// How deeply tables and arrays may nest.
const DEPTH: usize = 128;

fn check_depth(at: Offset, depth: usize) -> Result<(), Fault> {
    let too_deep = || {
        Fault::new(
            at,
            format!("tables and arrays are nested more than {DEPTH} deep"),
        )
    };
    (depth <= DEPTH).then_some(()).ok_or_else(too_deep)
}

/// Refuses a text with too many of one kind of token, as a parser needs up to a kilobyte for each table or value.
///
/// Each token is its offset and its first character.
fn check_length(tokens: impl Iterator<Item = (usize, u8)>) -> Result<(), Fault> {
    let mut counts = [0; 256];
    for (at, mark) in tokens.filter(|token| b"{[,.\n".contains(&token.1)) {
        counts[usize::from(mark)] += 1;
        if counts[usize::from(mark)]
            > if mark == b'{' {
                WRITTEN_TABLES
            } else {
                WRITTEN_VALUES
            }
        {
            let message = format!(
                "a graph file is past its limit at {WRITTEN_TABLES} tables or {WRITTEN_VALUES} values; \
                 put data in a .npy file, and repeat nodes with `for`"
            );
            return Err(Fault::new(at as Offset, message));
        }
    }
    Ok(())
}

/// Splits `start..end`. Either side may be empty.
pub(super) fn split_range(text: &str) -> Option<(&str, &str)> {
    text.split_once("..")
        .map(|(start, end)| (start.trim(), end.trim()))
}

/// A key, or a string that names something.
#[derive(Clone, Debug)]
pub(super) struct Name {
    pub at: Offset,
    pub text: CompactString,
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub at: Offset,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(CompactString),
    List(Vec<Item>),
    Table(Vec<(Name, Item)>),
}

impl Item {
    pub fn as_list(&self) -> Option<&[Item]> {
        if let Content::List(items) = &self.content {
            Some(items)
        } else {
            None
        }
    }

    /// How many nodes or declarations this one counts as, leaving out what is under the key `apart`.
    pub fn items(&self, apart: Option<&str>) -> u64 {
        let bytes = match &self.content {
            Content::Table(entries) => {
                table_bytes(entries.iter().filter(|(key, _)| Some(&*key.text) != apart))
            }
            _ => self.bytes(),
        };
        1 + bytes / ITEM_BYTES
    }

    /// About how long it is when written.
    fn bytes(&self) -> u64 {
        4 + match &self.content {
            Content::Text(text) => text.len() as u64,
            Content::List(items) => items.iter().map(Self::bytes).sum(),
            Content::Table(entries) => table_bytes(entries.iter()),
            _ => 0,
        }
    }

    /// The fault of finding this item where `wanted` should be.
    pub fn expected(&self, wanted: &str) -> Fault {
        let found = match &self.content {
            Content::Bool(value) => value.to_string(),
            Content::Integer(value) => value.to_string(),
            Content::Float(value) => format!("{value:?}"),
            Content::Text(_) => "a string".into(),
            Content::List(items) => format!("an array of {}", items.len()),
            Content::Table(_) => "a table".into(),
        };
        Fault::new(self.at, format!("expected {wanted}, found {found}"))
    }
}

fn table_bytes<'a>(entries: impl Iterator<Item = &'a (Name, Item)>) -> u64 {
    entries
        .map(|(key, item)| key.text.len() as u64 + item.bytes())
        .sum()
}
