//! TOML and JSON as one tree whose items know where they stand in the text.

use std::cell::Cell;
use std::fmt;

use compact_str::CompactString;
use serde::de::{self, DeserializeSeed};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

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
    pub fn new(at: Offset, message: impl Into<String>) -> Self {
        Self {
            at,
            message: message.into(),
        }
    }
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

/// A parser needs up to a kilobyte for each table or value, so they are counted first, by their punctuation alone.
fn check_length(text: &str) -> Result<(), Fault> {
    let (mut tables, mut values) = (0, 0);
    let (mut previous, mut in_key) = (b'\n', true);
    for (at, &byte) in text.as_bytes().iter().enumerate() {
        match byte {
            b' ' | b'\t' | b'\r' => continue,
            b'{' => tables += 1,
            b'[' if previous == b'\n' && !starts_row(&text[at + 1..]) => tables += 1,
            b'[' => values += 1,
            b'.' if in_key && !previous.is_ascii_digit() => values += 1,
            b',' | b'\n' if !b",\n[{".contains(&previous) => values += 1,
            _ => {}
        }
        in_key = b",\n{".contains(&byte) || in_key && !b"=:".contains(&byte);
        previous = byte;
        if tables > WRITTEN_TABLES || values > WRITTEN_VALUES {
            let message = format!(
                "a graph file is past its limit at {WRITTEN_TABLES} tables or {WRITTEN_VALUES} values; \
                 put data in a .npy file, and repeat nodes with `for`"
            );
            return Err(Fault::new(at as Offset, message));
        }
    }
    Ok(())
}

/// Whether a bracket at the start of a line opens a row of numbers, and not the name of a table.
fn starts_row(rest: &str) -> bool {
    rest.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c.is_whitespace())
}

pub(super) fn parse_toml(text: &str) -> Result<Item, Fault> {
    check_length(text)?;
    let table = DeTable::parse(text).map_err(|error| {
        Fault::new(
            error.span().map_or(0, |span| span.start as Offset),
            error.message().trim_end(),
        )
    })?;
    from_toml(Spanned::new(0..0, DeValue::Table(table.into_inner())), 0)
}

/// As deep as `serde_json` lets a document nest.
const DEPTH: usize = 128;

fn from_toml(value: Spanned<DeValue>, depth: usize) -> Result<Item, Fault> {
    let at = value.span().start as Offset;
    if depth > DEPTH {
        return Err(Fault::new(
            at,
            format!("tables and arrays are nested more than {DEPTH} deep"),
        ));
    }
    let too_large = || Fault::new(at, "the number does not fit in 64 bits");
    let content = match value.into_inner() {
        DeValue::Boolean(value) => Content::Bool(value),
        DeValue::Integer(value) => Content::Integer(
            i64::from_str_radix(value.as_str(), value.radix()).map_err(|_| too_large())?,
        ),
        DeValue::Float(value) => match value.as_str().parse::<f64>() {
            Ok(number) if !number.is_infinite() || value.as_str().contains("inf") => {
                Content::Float(number)
            }
            _ => return Err(too_large()),
        },
        DeValue::String(text) => Content::Text(text.into()),
        DeValue::Datetime(_) => {
            return Err(Fault::new(
                at,
                "a graph file has no use for a date; put it in quotes",
            ));
        }
        DeValue::Array(items) => Content::List(
            items
                .into_iter()
                .map(|item| from_toml(item, depth + 1))
                .collect::<Result<_, _>>()?,
        ),
        DeValue::Table(table) => {
            let mut entries = Vec::with_capacity(table.len());
            for (key, value) in table {
                let key = Name {
                    at: key.span().start as Offset,
                    text: key.into_inner().into(),
                };
                entries.push((key, from_toml(value, depth + 1)?));
            }
            Content::Table(entries)
        }
    };
    Ok(Item { at, content })
}

pub(super) fn parse_json(text: &str) -> Result<Item, Fault> {
    check_length(text)?;
    let mut reader = serde_json::Deserializer::from_str(text);
    let item = Json {
        text,
        latest: &Cell::new(0),
    }
    .deserialize(&mut reader);
    item.and_then(|item| reader.end().map(|()| item))
        .map_err(|error| {
            let line_start: usize = text
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let message = error.to_string();
            let message = message
                .rsplit_once(" at line ")
                .map_or(&*message, |(cause, _)| cause);
            let at = line_start + error.column().saturating_sub(1);
            // Python's `json` writes these bare.
            let rest = text.get(at..).unwrap_or_default();
            let is_bare = rest.starts_with("NaN") || rest.starts_with("Infinity");
            let hint = "JSON has no NaN or Infinity; put the word in quotes";
            Fault::new(at as Offset, if is_bare { hint } else { message })
        })
}

/// `serde_json` gives no positions, but it lends strings straight from the text, and their addresses do. Anything else
/// is placed at the latest string, which is nearly always its key.
#[derive(Clone, Copy)]
struct Json<'a> {
    text: &'a str,
    latest: &'a Cell<Offset>,
}

impl Json<'_> {
    fn item<E>(self, content: Content) -> Result<Item, E> {
        Ok(Item {
            at: self.latest.get(),
            content,
        })
    }
}

impl<'de> DeserializeSeed<'de> for Json<'_> {
    type Value = Item;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Item, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Json<'_> {
    type Value = Item;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value; leave the key out instead")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Item, E> {
        self.item(Content::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Item, E> {
        self.item(Content::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Item, E> {
        self.item(i64::try_from(value).map_or(Content::Float(value as f64), Content::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Item, E> {
        self.item(Content::Float(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Item, E> {
        self.item(Content::Text(value.into()))
    }

    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> Result<Item, E> {
        let opening_quote = value.as_ptr().addr() - self.text.as_ptr().addr() - 1;
        self.latest.set(opening_quote as Offset);
        self.visit_str(value)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Item, A::Error> {
        let at = self.latest.get();
        let items = std::iter::from_fn(|| list.next_element_seed(self).transpose())
            .collect::<Result<_, _>>()?;
        Ok(Item {
            at,
            content: Content::List(items),
        })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut table: A) -> Result<Item, A::Error> {
        let outside = self.latest.get();
        let mut entries = Vec::new();
        let mut seen = foldhash::HashSet::default();
        while let Some(Item {
            at,
            content: Content::Text(text),
        }) = table.next_key_seed(self)?
        {
            if !seen.insert(text.clone()) {
                return Err(de::Error::custom(format_args!("duplicate key `{text}`")));
            }
            entries.push((Name { at, text }, table.next_value_seed(self)?));
        }
        Ok(Item {
            at: entries.first().map_or(outside, |(key, _)| key.at),
            content: Content::Table(entries),
        })
    }
}
