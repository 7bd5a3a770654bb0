//! JSON.

use foldhash::HashSet;
use jsonc_parser::{ParseOptions, Scanner, ast::Value, common::Ranged, parse_to_ast};

use super::{Content, Fault, Item, Name, Offset, check_depth, check_length, parse_fault};

/// Plain JSON, but for the bare `NaN` and `Infinity` that Python's `json` writes, which get a message of their own.
const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: true,
    allow_extended_string_escapes: false,
};

pub(in crate::file) fn parse_json(text: &str) -> Result<Item, Fault> {
    let mut scanner = Scanner::new(text, &Default::default());
    let tokens = std::iter::from_fn(|| scanner.scan().ok()?.map(|_| scanner.token_start()));
    check_length(tokens.map(|at| (at, text.as_bytes()[at])))?;
    let parsed = parse_to_ast(text, &Default::default(), &OPTIONS)
        .map_err(|error| parse_fault(text, error.range().start, &error.kind().to_string()))?;
    from_json(
        parsed
            .value
            .ok_or_else(|| Fault::new(0, "the file has no value"))?,
        0,
    )
}

/// The keys that lead to the value at an offset, such as `graph.nodes[2].bind`.
pub(in crate::file) fn keys_to(text: &str, at: Offset) -> String {
    let parsed = parse_to_ast(text, &Default::default(), &OPTIONS).ok();
    let (mut value, mut keys) = (parsed.and_then(|it| it.value), "graph".to_owned());
    loop {
        let inner = match value {
            Some(Value::Array(array)) => (array.elements.into_iter().enumerate())
                .rfind(|it| it.1.start() <= at as usize)
                .map(|(index, item)| (format!("[{index}]"), item)),
            Some(Value::Object(object)) => (object.properties.into_iter())
                .rfind(|it| it.start() <= at as usize)
                .map(|it| (format!(".{}", it.name.as_str()), it.value)),
            _ => None,
        };
        let Some((key, inner)) = inner else {
            return keys;
        };
        keys += &key;
        value = Some(inner);
    }
}

fn from_json(value: Value<'_>, depth: usize) -> Result<Item, Fault> {
    let at = value.start() as Offset;
    check_depth(at, depth)?;
    let content = match value {
        Value::NullKeyword(_) => {
            return Err(Fault::new(
                at,
                "`null` is no value; leave the key out instead",
            ));
        }
        Value::BooleanLit(it) => Content::Bool(it.value),
        Value::StringLit(it) => Content::Text(it.value.into()),
        Value::NumberLit(it) => match (it.value.parse(), it.value.parse::<f64>()) {
            (Ok(integer), _) if it.value != "-0" => Content::Integer(integer),
            (_, Ok(float)) if float.is_finite() => Content::Float(float),
            _ => {
                return Err(Fault::new(
                    at,
                    "JSON has no NaN or Infinity; put the word in quotes",
                ));
            }
        },
        Value::Array(array) => {
            let items = array
                .elements
                .into_iter()
                .map(|it| from_json(it, depth + 1));
            Content::List(items.collect::<Result<_, _>>()?)
        }
        Value::Object(object) => {
            let mut seen = HashSet::default();
            let entries = object.properties.into_iter().map(|entry| {
                let key = Name {
                    at: entry.name.start() as Offset,
                    text: entry.name.as_str().into(),
                };
                if !seen.insert(key.text.clone()) {
                    return Err(Fault::new(key.at, format!("duplicate key `{}`", key.text)));
                }
                Ok((key, from_json(entry.value, depth + 1)?))
            });
            Content::Table(entries.collect::<Result<_, _>>()?)
        }
    };
    Ok(Item { at, content })
}
