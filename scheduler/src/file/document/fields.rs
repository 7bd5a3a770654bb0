//! Taking typed values out of a table, with an error at the right place for each way that can go wrong.

use compact_str::CompactString;

use crate::error::unknown_name;
use crate::file::syntax::{Content, Fault, Item, Name, Offset};

pub(super) type Read<T> = Result<T, Fault>;

/// A table whose keys are all known.
pub(super) struct Fields {
    pub at: Offset,
    entries: Vec<(Name, Item)>,
}

impl Fields {
    pub fn new(item: Item, known: &[&str]) -> Read<Self> {
        let (at, entries) = (item.at, table(item)?);
        match entries.iter().find(|(key, _)| !known.contains(&&*key.text)) {
            Some((key, _)) => Err(Fault::new(
                key.at,
                unknown_name("key", &key.text, known.iter().copied()),
            )),
            None => Ok(Self { at, entries }),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|(name, _)| name.text == key)
    }

    pub fn take<T>(&mut self, key: &str, read: impl FnOnce(Item) -> Read<T>) -> Read<Option<T>> {
        let position = self.entries.iter().position(|(name, _)| name.text == key);
        position
            .map(|position| read(self.entries.remove(position).1))
            .transpose()
    }

    pub fn require<T>(&mut self, key: &str, read: impl FnOnce(Item) -> Read<T>) -> Read<T> {
        self.take(key, read)?
            .ok_or_else(|| Fault::new(self.at, format!("the key `{key}` is missing")))
    }

    pub fn flag(&mut self, key: &str) -> Read<bool> {
        let boolean = |item: Item| match item.content {
            Content::Bool(value) => Ok(value),
            _ => Err(item.expected("true or false")),
        };
        Ok(self.take(key, boolean)?.unwrap_or(false))
    }

    /// Which of `keys`, that exclude each other, is present.
    pub fn one_of(&self, keys: &[&'static str]) -> Read<Option<&'static str>> {
        let mut present = self
            .entries
            .iter()
            .filter_map(|(name, _)| Some((name.at, *keys.iter().find(|&&key| name.text == key)?)));
        match (present.next(), present.next()) {
            (Some((_, first)), Some((at, second))) => Err(Fault::new(
                at,
                format!("`{second}` does not go with `{first}`"),
            )),
            (first, _) => Ok(first.map(|(_, key)| key)),
        }
    }

    /// Refuses the keys that were not taken, since they mean nothing beside `chosen`.
    pub fn finish(self, chosen: &str) -> Read<()> {
        match self.entries.first() {
            Some((key, _)) => Err(Fault::new(
                key.at,
                format!("`{}` does not go with {chosen}", key.text),
            )),
            None => Ok(()),
        }
    }
}

/// A number, or a string that evaluates to one.
#[derive(Clone)]
pub(in crate::file) enum Expression {
    Number(Offset, f64),
    Text(Offset, CompactString),
}

impl Expression {
    pub fn at(&self) -> Offset {
        let (Self::Number(at, _) | Self::Text(at, _)) = self;
        *at
    }

    /// The names in it.
    pub fn needs(&self) -> impl Iterator<Item = &str> {
        crate::graph::formula::names(self.text())
    }

    /// What was written, if that is a string.
    pub fn text(&self) -> &str {
        match self {
            Self::Number(..) => "",
            Self::Text(_, text) => text,
        }
    }

    pub fn read(item: Item) -> Read<Self> {
        match item.content {
            Content::Bool(value) => Ok(Self::Number(item.at, f64::from(u8::from(value)))),
            Content::Integer(value) => Ok(Self::Number(item.at, value as f64)),
            Content::Float(value) => Ok(Self::Number(item.at, value)),
            Content::Text(text) => Ok(Self::Text(item.at, text)),
            _ => Err(item.expected("a number or an expression")),
        }
    }

    /// Reads from `least` to `most` expressions.
    pub(super) fn read_axes(item: Item, least: usize, most: usize) -> Read<Vec<Self>> {
        let count = if let Content::List(items) = &item.content {
            items.len()
        } else {
            1
        };
        if !(least..=most).contains(&count) {
            return Err(item.expected(&format!("an array of {least} to {most} numbers")));
        }
        one_or_more(item, Self::read)
    }
}

pub(super) fn table(item: Item) -> Read<Vec<(Name, Item)>> {
    match item.content {
        Content::Table(entries) => Ok(entries),
        _ => Err(item.expected("a table")),
    }
}

/// Reads a table of numbers or expressions.
pub(super) fn expressions(item: Item) -> Read<Vec<(Name, Expression)>> {
    let entries = table(item)?.into_iter();
    entries
        .map(|(name, item)| Ok((name, Expression::read(item)?)))
        .collect()
}

pub(super) fn name(item: Item) -> Read<Name> {
    match item.content {
        Content::Text(text) => Ok(Name { at: item.at, text }),
        _ => Err(item.expected("a string")),
    }
}

pub(super) fn names(item: Item) -> Read<Vec<Name>> {
    one_or_more(item, name)
}

/// Reads a string that is one of a few words.
pub(super) fn word<T: Copy>(item: Item, what: &str, words: &[(&str, T)]) -> Read<T> {
    let given = name(item)?;
    let found = words
        .iter()
        .find(|(word, _)| given.text == word)
        .map(|&(_, meaning)| meaning);
    found.ok_or_else(|| {
        Fault::new(
            given.at,
            unknown_name(what, &given.text, words.iter().map(|&(word, _)| word)),
        )
    })
}

/// Reads an array. A lone item stands for an array of one.
pub(super) fn one_or_more<T>(item: Item, read: fn(Item) -> Read<T>) -> Read<Vec<T>> {
    match item.content {
        Content::List(items) => items.into_iter().map(read).collect(),
        _ => Ok(vec![read(item)?]),
    }
}
