//! The modules at the root of each crate depend on one another without a cycle.

use std::{collections::HashMap, fs, path::Path};

use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};
use syn::{Item, UseTree};

/// Each path that a tree imports.
fn paths(tree: &UseTree) -> Vec<Vec<String>> {
    match tree {
        UseTree::Path(path) => (paths(&path.tree).into_iter())
            .map(|rest| [vec![path.ident.to_string()], rest].concat())
            .collect(),
        UseTree::Name(name) => vec![vec![name.ident.to_string()]],
        UseTree::Rename(name) => vec![vec![name.ident.to_string()]],
        UseTree::Glob(_) => vec![Vec::new()],
        UseTree::Group(group) => group.items.iter().flat_map(paths).collect(),
    }
}

/// What a file or a folder imports, tests aside.
fn imports(path: &Path) -> Vec<Vec<String>> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    }
    if let Ok(folder) = fs::read_dir(path) {
        return folder
            .flat_map(|entry| imports(&entry.unwrap().path()))
            .collect();
    }
    if path.extension().is_none_or(|it| it != "rs") {
        return Vec::new();
    }
    let file = syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap();
    let trees = file.items.iter().map(|item| match item {
        Item::Use(import) => paths(&import.tree),
        _ => Vec::new(),
    });
    trees.flatten().collect()
}

#[test]
fn no_crate_has_a_cycle() {
    for folder in ["ir", "scheduler", "backend-wgpu", "viewer", "cli"] {
        let root = Path::new("..").join(folder).join("src");
        let exports = imports(&root.join(if folder == "cli" { "main.rs" } else { "lib.rs" }));
        let owners: HashMap<_, _> = exports
            .iter()
            .filter(|it| {
                root.join(&it[0]).exists() || root.join(&it[0]).with_extension("rs").exists()
            })
            .map(|it| (&it[it.len() - 1], &it[0]))
            .collect();
        let mut edges = Vec::new();
        for path in fs::read_dir(&root)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let module = path.file_stem().unwrap().display().to_string();
            for import in imports(&path).iter().filter(|it| it[0] == "crate") {
                let owner = owners.get(&import[1]).copied().unwrap_or(&import[1]);
                edges.push((module.clone(), owner.clone()));
            }
        }
        assert!(edges.len() > 5, "{folder}");
        let graph =
            DiGraphMap::<_, ()>::from_edges(edges.iter().map(|(from, to)| (&**from, &**to)));
        let cycles = Vec::from_iter(tarjan_scc(&graph).into_iter().filter(|it| it.len() > 1));
        assert!(cycles.is_empty(), "{folder}: {cycles:?}");
    }
}
