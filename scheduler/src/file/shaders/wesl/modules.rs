//! Finds the file of each WESL module, and puts the crate's errors in their places.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use kernelgraph_ir::{Position, SourceFile};
use wesl::{ImportError, ModulePath, ResolveError, Resolver, syntax::PathOrigin};

use crate::{
    Error, ErrorKind, Result,
    file::{
        files::simplify,
        reader::Reader,
        shaders::{
            Part, ShaderOptions, not_found,
            words::{tokens, without_comments},
        },
    },
};

/// The most tokens in all modules, the most in one statement, and the most open brackets.
const MOST_TOKENS: usize = 500_000;
const LONGEST_STATEMENT: usize = 20_000;
const MOST_BRACKETS: usize = 192;
/// The longest chain of packages that import one another. Only a function that calls itself makes a longer one.
const MOST_PACKAGES: usize = 64;

/// Where a package keeps its modules, within the folder that has its name.
const PACKAGE_FOLDERS: [&str; 3] = ["", "src", "shaders"];

/// The crate calls a package that another imports `outer/inner`, and links it once for each importer. Here a name means
/// one package, whoever imports it.
pub(super) fn canonical(path: &ModulePath) -> ModulePath {
    let mut path = path.clone();
    if let PathOrigin::Package(name) = &mut path.origin
        && let Some(slash) = name.rfind('/')
    {
        name.drain(..=slash);
    }
    path
}

pub(super) struct Module {
    pub part: Part,
    /// Its text with no comments.
    pub code: String,
}

pub(super) struct Modules<'a, 'files> {
    pub root: ModulePath,
    root_part: &'a Part,
    /// The folder that `package::` stands for.
    package: PathBuf,
    options: &'a ShaderOptions,
    reader: RefCell<&'a mut Reader<'files>>,
    loaded: RefCell<IndexMap<ModulePath, Module>>,
    tokens: Cell<usize>,
    /// Why a module could not be loaded, which the crate has no way to pass on.
    failure: RefCell<Option<Error>>,
}

impl<'a, 'files> Modules<'a, 'files> {
    /// The package is the first included folder that holds the shader, or else the shader's own folder.
    pub fn new(reader: &'a mut Reader<'files>, root: &'a Part, options: &'a ShaderOptions) -> Self {
        let path = simplify(&root.path).with_extension("");
        let within = |folder: &Path| {
            let inner = path.strip_prefix(simplify(folder)).ok()?;
            let names = Vec::from_iter(inner.iter().map(|it| it.display().to_string()));
            (inner.is_relative() && !inner.starts_with("..")).then(|| (folder.to_owned(), names))
        };
        let mut folders = options.include.iter().map(Path::new).chain([root.folder()]);
        let (package, mut names) = folders.find_map(within).unwrap_or_default();
        let origin = match &names[..] {
            [_, folder, _, ..] if PACKAGE_FOLDERS.contains(&folder.as_str()) => {
                PathOrigin::Package(names.drain(..2).next().unwrap_or_default())
            }
            _ => PathOrigin::Absolute,
        };
        // Text within a graph file must not pass for a shader of that file's name.
        if root.file.start().line > 1 || root.file.start().column > 1 {
            names.last_mut().into_iter().for_each(|name| name.push('#'));
        }
        Self {
            root: ModulePath::new(origin, names),
            root_part: root,
            package,
            options,
            reader: RefCell::new(reader),
            loaded: RefCell::default(),
            tokens: Cell::new(0),
            failure: RefCell::new(None),
        }
    }

    /// The root comes first.
    pub fn into_loaded(self) -> IndexMap<ModulePath, Module> {
        self.loaded.into_inner()
    }

    fn candidates(&self, path: &ModulePath) -> Vec<PathBuf> {
        let all = || std::iter::once(&self.package).chain(&self.options.include);
        let folders = match &path.origin {
            PathOrigin::Absolute => Vec::from_iter(all().cloned()),
            PathOrigin::Relative(up) => {
                vec![self.package.join(PathBuf::from_iter(vec![".."; *up]))]
            }
            PathOrigin::Package(name) => {
                let named = all().filter(|it| it.ends_with(name)).cloned();
                let inside =
                    all().flat_map(|it| PACKAGE_FOLDERS.map(|inner| it.join(name).join(inner)));
                named.chain(inside).collect()
            }
        };
        let files = folders.iter().flat_map(|folder| {
            let file = folder.join(PathBuf::from_iter(&path.components));
            let own = path
                .components
                .is_empty()
                .then(|| ["package", "lib"].map(|it| file.join(it)));
            let stems = [simplify(&file)]
                .into_iter()
                .chain(own.into_iter().flatten());
            stems.flat_map(|stem| {
                ["wesl", "wgsl"].map(|extension| stem.with_added_extension(extension))
            })
        });
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(files))
    }

    fn find(&self, path: &ModulePath) -> Result<Option<Part>> {
        if *path == self.root {
            return Ok(Some(self.root_part.clone()));
        }
        if path.origin == PathOrigin::Package("constants".into()) && path.components.is_empty() {
            let constant = |(name, text): (_, &Option<String>)| {
                format!("const {name} = {};\n", text.as_deref().unwrap_or("true"))
            };
            let text = String::from_iter(self.options.defines.iter().map(constant));
            let file = SourceFile::new(&text, Position::start_of("constants"));
            return Ok(Some(Part {
                path: "constants".into(),
                file,
            }));
        }
        self.reader.borrow_mut().find_shader(&self.candidates(path))
    }

    fn load(&self, nested: &ModulePath) -> Result<Option<String>> {
        let path = canonical(nested);
        let Some(part) = self.find(&path)? else {
            return Ok(None);
        };
        if nested.to_string().matches('/').count() > MOST_PACKAGES {
            let cause = format!(
                "this module is reached through more than {MOST_PACKAGES} packages; do its functions call one another in a cycle?"
            );
            return Err(part.error(ErrorKind::Unsupported, 0..0, cause));
        }
        let (code, visible) = without_comments(part.file.text());
        let (mut statement, mut open, mut before) = (0, 0_usize, "");
        let mut in_condition = false;
        for token in tokens(&code[..visible]) {
            if open == 0 && token.is_name() {
                in_condition = before == "@" && matches!(token.text, "if" | "elif" | "else");
            }
            self.tokens.update(|count| count + 1);
            statement = if token.text == ";" { 0 } else { statement + 1 };
            match token.text {
                "(" | "[" | "{" => open += 1,
                ")" | "]" | "}" => open = open.saturating_sub(1),
                _ => {}
            }
            let cause = match (std::mem::replace(&mut before, token.text), token.text) {
                (_, "#") => "a WESL module cannot have `#` directives".to_owned(),
                (_, "{") if in_condition && open == 1 => {
                    "a condition on a block of declarations is not supported; put it on each declaration".to_owned()
                }
                ("@", "publish") => {
                    "WESL's `@publish` is not supported; import the item from its own module"
                        .to_owned()
                }
                _ if self.tokens.get() > MOST_TOKENS
                    || statement > LONGEST_STATEMENT
                    || open > MOST_BRACKETS =>
                {
                    format!(
                        "WESL is past its limit at {MOST_TOKENS} tokens in all, {LONGEST_STATEMENT} in a statement, or \
                     {MOST_BRACKETS} open brackets"
                    )
                }
                _ => continue,
            };
            return Err(part.error(ErrorKind::Unsupported, token.range(), cause));
        }
        self.loaded.borrow_mut().insert(
            path,
            Module {
                part,
                code: code.clone(),
            },
        );
        Ok(Some(code))
    }

    /// The crate gives a span only for some errors. The others point at the first use of the name that they are about.
    pub fn explain(&self, error: wesl::Error) -> Error {
        if let Some(failure) = self.failure.take() {
            return failure;
        }
        let wesl::Diagnostic { error, detail } = wesl::Diagnostic::from(error);
        let (kind, message, name) = match &*error {
            wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, _)) => {
                let path = &canonical(path);
                let name = match (path.last(), &path.origin) {
                    (None, PathOrigin::Package(name)) => Some(name.as_str()),
                    (last, _) => last,
                };
                let name = name.map(str::to_owned);
                (
                    ErrorKind::File,
                    not_found(format_args!("the module `{path}`"), &self.candidates(path)),
                    name,
                )
            }
            wesl::Error::ImportError(
                ImportError::MissingDecl(path, name) | ImportError::Private(name, path),
            ) => (
                ErrorKind::Name,
                format!("module `{}` has no declaration `{name}`", canonical(path)),
                Some(name.clone()),
            ),
            wesl::Error::ParseError(it) => (ErrorKind::Shader, it.error.to_string(), None),
            other => (ErrorKind::Shader, other.to_string(), None),
        };
        let loaded = self.loaded.borrow();
        let blamed = detail
            .module_path
            .as_ref()
            .and_then(|path| loaded.get(&canonical(path)));
        let used = blamed
            .into_iter()
            .chain(loaded.values())
            .find_map(|module| {
                let token =
                    tokens(&module.code).find(|token| Some(token.text) == name.as_deref())?;
                Some((&module.part, token.range()))
            });
        let span = detail.span.map_or(0..0, |span| span.range());
        let (part, bytes) = used.unwrap_or((blamed.map_or(self.root_part, |it| &it.part), span));
        part.error(kind, bytes, message)
    }
}

impl Resolver for Modules<'_, '_> {
    fn resolve_source<'a>(&'a self, path: &ModulePath) -> Result<Cow<'a, str>, ResolveError> {
        let loaded = self
            .load(path)
            .map_err(|error| self.failure.replace(Some(error)));
        (loaded.ok().flatten().map(Cow::Owned))
            .ok_or_else(|| ResolveError::ModuleNotFound(path.clone(), String::new()))
    }
}
