//! Prints the public items in a file of rustdoc's JSON, one to a line.

use std::{collections::HashSet, error::Error};

/// Traits that no user can name or would miss, and methods that the line for their trait already tells of.
const UNREMARKABLE: [&str; 14] = [
    "Freeze for",
    "Unpin for",
    "UnwindSafe for",
    "StructuralPartialEq for",
    "TrivialClone for",
    "::clone(",
    "::cmp(",
    "::deserialize<",
    "::eq(",
    "::fmt(",
    "::from(",
    "::hash<",
    "::partial_cmp(",
    "::serialize<",
];

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args_os().nth(1).ok_or("give a JSON file")?;
    let api = public_api::Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    let mut seen = HashSet::new();
    for item in api.items().map(ToString::to_string) {
        if !UNREMARKABLE.iter().any(|words| item.contains(words)) && seen.insert(item.clone()) {
            println!("{item}");
        }
    }
    Ok(())
}
