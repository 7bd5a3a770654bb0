//! WESL: `import` and `@if`. The `wesl` crate links the modules, and prints WGSL that has no positions.
//!
//! `modules` finds the files, `names` gives imported declarations their own names back, and `positions` matches the
//! printed code to what was written.

mod modules;
mod names;
mod positions;

use std::cell::RefCell;

use foldhash::HashMap;
use kernelgraph_ir::{Source, SourceBuilder};
use wesl::{
    CompileOptions, EscapeMangler, Features, Mangler, ModulePath,
    syntax::{GlobalDeclaration, Ident},
};

use self::modules::{Modules, canonical};
use super::{Part, ShaderOptions};
use crate::{Result, file::reader::Reader};

/// The crate recurses on expressions and on chains of declarations. `modules` limits both, so that this is enough.
const STACK_BYTES: usize = 512 << 20;

/// The module and the written name of each imported declaration, by the name that it has after linking.
type Origins = HashMap<String, (ModulePath, String)>;

struct Recorder {
    root: ModulePath,
    origins: RefCell<Origins>,
}

impl Mangler for Recorder {
    fn mangle(&self, path: &ModulePath, item: &str) -> String {
        let path = canonical(path);
        if path == self.root {
            return item.to_owned();
        }
        let name = EscapeMangler.mangle(&path, item);
        self.origins
            .borrow_mut()
            .insert(name.clone(), (path, item.to_owned()));
        name
    }
}

pub(super) fn link(reader: &mut Reader, root: &Part, options: &ShaderOptions) -> Result<Source> {
    stacker::grow(STACK_BYTES, || link_on_a_large_stack(reader, root, options))
}

fn link_on_a_large_stack(
    reader: &mut Reader,
    root: &Part,
    options: &ShaderOptions,
) -> Result<Source> {
    let is_on = |text: &Option<String>| {
        let text = text.as_deref().unwrap_or("true");
        text != "false" && text.trim_end_matches(['u', 'i', 'f']).parse() != Ok(0.0)
    };
    let flags = options
        .defines
        .iter()
        .map(|(name, text)| (name.clone(), is_on(text).into()));
    let settings = CompileOptions {
        // Our own front end checks the result, and knows more of WGSL.
        validate: false,
        keep_root: true,
        features: Features {
            flags: flags.collect(),
            ..Features::default()
        },
        ..CompileOptions::default()
    };
    let modules = Modules::new(reader, root, options);
    let recorder = Recorder {
        root: modules.root.clone(),
        origins: RefCell::default(),
    };
    let linked = wesl::compile(&modules.root, &modules, &recorder, &settings);
    let unit = linked.map_err(|error| modules.explain(error))?.syntax;
    let (origins, modules) = (recorder.origins.into_inner(), modules.into_loaded());
    let module_of = |declaration: &wesl::syntax::GlobalDeclarationNode| match name_of(declaration) {
        Some(name) => origins
            .get(&*name.name())
            .and_then(|it| modules.get_index_of(&it.0)),
        None => modules.values().position(|it| {
            (it.code.get(declaration.span().range()))
                .is_some_and(|it| it.contains("const_assert") && it.ends_with(';'))
        }),
    };
    let declarations = unit.global_declarations.iter().filter(|it| !it.is_void());
    let mut declarations = Vec::from_iter(declarations.map(|it| (module_of(it).unwrap_or(0), it)));
    // The crate's order differs from one process to the next, and caches are keyed by the text.
    declarations.sort_by_key(|(module, it)| {
        (
            *module > 0,
            &modules[*module].part.path,
            it.span().range().start,
        )
    });
    names::check_not_hidden(declarations.iter().map(|it| (it.0, it.1.node())), &modules)?;
    let globals = names::restore(declarations.iter().map(|it| it.1.node()), &origins);
    // A module that several packages import is there once for each, under the same names.
    declarations.dedup_by_key(|(module, it)| (*module, it.span().range()));
    let mut source = SourceBuilder::new(&root.file);
    let directives = unit.global_directives.iter().map(|it| format!("{it}\n"));
    for directive in std::collections::BTreeSet::from_iter(directives) {
        let written = modules
            .values()
            .find_map(|it| Some((it, it.code.find(directive.trim_end())?)));
        let (module, start) = written.unwrap_or((&modules[0], 0));
        source.push(
            &directive,
            &module.part.file,
            start..start + directive.trim_end().len(),
        );
    }
    for (module, declaration) in declarations {
        positions::print(declaration, &modules[module], &globals, &mut source);
    }
    Ok(source.finish())
}

fn name_of(declaration: &GlobalDeclaration) -> Option<&Ident> {
    match declaration {
        GlobalDeclaration::Declaration(it) => Some(&it.ident),
        GlobalDeclaration::TypeAlias(it) => Some(&it.ident),
        GlobalDeclaration::Struct(it) => Some(&it.ident),
        GlobalDeclaration::Function(it) => Some(&it.ident),
        GlobalDeclaration::ConstAssert(_) | GlobalDeclaration::Void => None,
    }
}
