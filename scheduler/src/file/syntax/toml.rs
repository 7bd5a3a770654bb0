//! TOML.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Content, Fault, Item, Name, Offset, check_depth, check_length, parse_fault};

pub(in crate::file) fn parse_toml(text: &str) -> Result<Item, Fault> {
    let tokens = toml_parser::Source::new(text)
        .lex()
        .map(|token| token.span().start());
    check_length(tokens.filter_map(|at| Some((at, *text.as_bytes().get(at)?))))?;
    let table = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        parse_fault(text, at, error.message().trim_end())
    })?;
    from_toml(Spanned::new(0..0, DeValue::Table(table.into_inner())), 0)
}

fn from_toml(value: Spanned<DeValue>, depth: usize) -> Result<Item, Fault> {
    let at = value.span().start as Offset;
    check_depth(at, depth)?;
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
