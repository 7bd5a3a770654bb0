//! Gives imported declarations the names that they were written with, so that nodes bind them by those.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use wesl::{ModulePath, syntax::GlobalDeclaration};

use super::{Origins, modules::Module, name_of};
use crate::{ErrorKind, Result, file::shaders::words::tokens};

/// The words of a declaration, each with whether it has a local or a member that is so called, and never calls it.
fn words_in(printed: &str) -> HashMap<&str, bool> {
    let words = Vec::from_iter(
        [""].into_iter()
            .chain(tokens(printed).map(|it| it.text))
            .chain([""]),
    );
    let mut is_local = HashMap::default();
    for window in words.windows(3).filter(|it| !matches!(it[0], "." | "@")) {
        let declares = matches!(window[0], "let" | "var" | "const") || window[2] == ":";
        *is_local.entry(window[1]).or_insert(declares) &= window[2] != "(";
    }
    is_local
}

/// The root's declarations keep their names, so one that is named like a built-in function would replace that everywhere.
///
/// Each declaration comes with the place of its module, and the root's place is 0.
pub(super) fn check_not_hidden<'a>(
    declarations: impl Iterator<Item = (usize, &'a GlobalDeclaration)> + Clone,
    modules: &IndexMap<ModulePath, Module>,
) -> Result<()> {
    let (root_path, root) = modules.first().expect("the root is loaded");
    let own = HashSet::from_iter(
        declarations
            .clone()
            .filter(|it| it.0 == 0)
            .filter_map(|it| name_of(it.1))
            .map(ToString::to_string),
    );
    let path_to_root = format!("{}::", root_path.last().unwrap_or_default());
    let imports_root = Vec::from_iter(modules.values().map(|it| it.code.contains(&path_to_root)));
    for (place, declaration) in declarations.filter(|it| it.0 > 0 && !imports_root[it.0]) {
        let printed = declaration.to_string();
        let free = words_in(&printed)
            .into_iter()
            .filter(|it| !it.1 && own.contains(it.0));
        if let Some((name, _)) = free.min() {
            let written = tokens(&root.code)
                .find(|it| it.text == name)
                .map_or(0..0, |it| it.range());
            let user = modules[place].part.path.display();
            let cause = format!(
                "`{name}` would replace the `{name}` that {user} uses without importing it; give it another name"
            );
            return Err(root.part.error(ErrorKind::Name, written, cause));
        }
    }
    Ok(())
}

/// Renames each declaration whose own name would mean nothing else anywhere. Returns the names of all.
pub(super) fn restore<'a>(
    declarations: impl Iterator<Item = &'a GlobalDeclaration> + Clone,
    origins: &Origins,
) -> HashSet<String> {
    let names = || declarations.clone().filter_map(name_of);
    let mut taken = HashSet::from_iter(names().map(ToString::to_string));
    let mut captured = HashSet::default();
    for printed in declarations.clone().map(ToString::to_string) {
        let is_local = words_in(&printed);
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
