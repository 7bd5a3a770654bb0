//! Gives imported declarations the names that they were written with, so that nodes bind them by those.

use foldhash::{HashMap, HashSet};
use wesl::syntax::GlobalDeclaration;

use super::{Origins, name_of};
use crate::file::shaders::words::tokens;

/// Renames each declaration whose own name would mean nothing else anywhere. Returns the names of all.
pub(super) fn restore<'a>(
    declarations: impl Iterator<Item = &'a GlobalDeclaration> + Clone,
    origins: &Origins,
) -> HashSet<String> {
    let names = || declarations.clone().filter_map(name_of);
    let mut taken = HashSet::from_iter(names().map(ToString::to_string));
    let mut captured = HashSet::default();
    for printed in declarations.clone().map(ToString::to_string) {
        let words = Vec::from_iter(
            [""].into_iter()
                .chain(tokens(&printed).map(|it| it.text))
                .chain([""]),
        );
        // For each name, whether this declaration has a local or a member that is so called, and never calls it.
        let mut is_local = HashMap::default();
        for window in words.windows(3).filter(|it| !matches!(it[0], "." | "@")) {
            let declares = matches!(window[0], "let" | "var" | "const") || window[2] == ":";
            *is_local.entry(window[1]).or_insert(declares) &= window[2] != "(";
        }
        for (&word, &local) in &is_local {
            match origins.get(word) {
                Some((_, own)) if is_local.contains_key(own.as_str()) => {
                    _ = captured.insert(word.to_owned())
                }
                None if !local => _ = taken.insert(word.to_owned()),
                _ => {}
            }
        }
    }
    let mut restored = HashSet::default();
    for name in names() {
        let linked = name.to_string();
        if let Some((_, own)) = origins.get(&linked)
            && !captured.contains(&linked)
            && (restored.contains(&linked) || taken.insert(own.clone()))
        {
            name.clone().rename(own.clone());
            restored.insert(linked);
        }
    }
    names().map(ToString::to_string).collect()
}
