//! Names that cannot clash.
//!
//! A name that comes from the user's source ends in an underscore and a number. No keyword or built-in of WGSL or of
//! a back end's language does, and nor does the name of an unnamed value.

use foldhash::HashMap;

/// The most characters that are kept of a name.
const LONGEST: usize = 32;

#[derive(Default)]
pub(super) struct Names {
    /// How many names each stem has given.
    counts: HashMap<String, u32>,
    unnamed: u32,
}

impl Names {
    /// A new name that recalls `hint`.
    pub fn like(&mut self, hint: &str) -> String {
        let stem = stem(hint);
        let count = self.counts.entry(stem.clone()).or_default();
        *count += 1;
        format!("{stem}_{count}")
    }

    /// A new name for a value that has none.
    pub fn unnamed(&mut self) -> String {
        self.unnamed += 1;
        format!("v{}", self.unnamed)
    }
}

/// The name of a struct's member at `index`.
pub(super) fn member(name: &str, index: usize) -> String {
    format!("{}_{index}", stem(name))
}

/// The ASCII words of a name, from its first letter, joined by single underscores.
fn stem(name: &str) -> String {
    let name = name.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
    let words = name[..name.floor_char_boundary(LONGEST)]
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("_") {
        stem if stem.is_empty() => "x".into(),
        stem => stem,
    }
}
