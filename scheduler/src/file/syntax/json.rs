//! JSON, with the positions that `serde_json` does not give.

use std::{cell::Cell, fmt};

use serde::de::{self, DeserializeSeed};

use super::{Content, Fault, Item, Name, Offset, length::check_length, parse_fault};

pub(in crate::file) fn parse_json(text: &str) -> Result<Item, Fault> {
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
            parse_fault(text, at, if is_bare { hint } else { message })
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
