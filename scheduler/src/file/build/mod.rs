//! From documents to a graph: names are resolved, expressions evaluated, and subgraphs and `for` expanded.

mod budget;
mod contents;
mod kernels;
mod nodes;
mod order;
mod resources;
mod scope;
mod subgraphs;
mod view;

use std::path::PathBuf;

use foldhash::HashMap;
use petgraph::{graph::DiGraph, visit::DfsPostOrder};

pub(super) use self::scope::literal;
use self::scope::{Scope, Symbol};
use super::GraphFile;
use super::document::{Declaration, Declared, Document};
use super::limits::NAME_BYTES;
use super::loader::{ParsedFiles, Reader, Replacements};
use super::syntax::Offset;
use crate::{Module, Result, Value, ensure, error, error::unknown_name};

struct Builder<'a, 'files> {
    sources: &'a ParsedFiles,
    reader: &'a mut Reader<'files>,
    replacements: &'a Replacements,
    file: GraphFile,
    modules: HashMap<PathBuf, Module>,
    /// By their declaration, so that the instances of a subgraph share them.
    inline_modules: HashMap<*const super::document::Kernel, Module>,
    arrays: contents::Decoded,
    kernels: kernels::Specialized,
    order: order::Order<'a>,
    budget: budget::Budget,
    /// The subgraphs being expanded, outermost first.
    open: Vec<(&'a str, &'a Document)>,
}

pub(super) fn graph_file(
    sources: &ParsedFiles,
    reader: &mut Reader,
    replacements: &Replacements,
) -> Result<GraphFile> {
    let (source, document) = (&sources[0], &sources[0].document);
    let mut builder = Builder {
        sources,
        reader,
        replacements,
        file: GraphFile::default(),
        modules: HashMap::default(),
        inline_modules: HashMap::default(),
        arrays: contents::Decoded::default(),
        kernels: kernels::Specialized::default(),
        order: order::Order::default(),
        budget: budget::Budget::default(),
        open: Vec::new(),
    };
    let mut scope = Scope::new(source, document, None);
    if let Some(port) = document.ports.first() {
        return Err(scope.locate(
            port.at,
            error!(
                File,
                "a file with ports is a subgraph: include it from another file"
            ),
        ));
    }
    builder.declare_all(&mut scope, "")?;
    builder.add_nodes(&scope)?;
    let mut file = builder.file;
    check_replacements(document, &file, replacements)?;
    for name in replacements.inputs.keys() {
        file.resource(name)
            .map_err(|error| error.context("input"))?;
    }
    for output in &document.outputs {
        file.resource(&output.text)
            .map_err(|error| scope.locate(output.at, error))?;
    }
    file.set_outputs(document.outputs.iter().map(|output| &output.text))?;
    Ok(file)
}

/// An instance's parameters and counts can be set too. Its constants are for its `bind` to replace.
fn check_replacements(
    document: &Document,
    file: &GraphFile,
    replacements: &Replacements,
) -> Result<()> {
    let changeable = || file.parameters.keys().chain(file.counts.keys());
    let known = || {
        document
            .value_names()
            .chain(changeable().map(String::as_str))
    };
    for name in replacements.values.keys() {
        ensure!(
            known().any(|known| known == name),
            Name,
            "{}",
            unknown_name("constant, parameter or count", name, known())
        );
    }
    Ok(())
}

/// `name` within the groups that `prefix` lists.
fn qualify(scope: &Scope, at: Offset, prefix: &str, name: &str) -> Result<String> {
    if prefix.len() + name.len() > NAME_BYTES {
        return Err(scope.locate(
            at,
            error!(
                Unsupported,
                "a name, with its groups, can have {NAME_BYTES} bytes at most"
            ),
        ));
    }
    Ok([prefix, name].concat())
}

impl<'a> Builder<'a, '_> {
    /// Defines all that a document declares, each thing after those that its expressions name.
    fn declare_all(&mut self, scope: &mut Scope<'a, '_>, prefix: &str) -> Result<()> {
        self.budget.spend(scope.document.declared_items)?;
        let declarations = &scope.document.declarations;
        let mut needs = DiGraph::<(), ()>::with_capacity(declarations.len(), 0);
        let indices: Vec<_> = declarations.iter().map(|_| needs.add_node(())).collect();
        for (&index, declaration) in indices.iter().zip(declarations.values()) {
            for needed in declaration
                .needs
                .iter()
                .filter_map(|name| declarations.get_index_of(name))
            {
                needs.add_edge(index, indices[needed], ());
            }
        }
        let mut walk = DfsPostOrder::empty(&needs);
        for &start in &indices {
            walk.move_to(start);
            while let Some((name, declaration)) = walk
                .next(&needs)
                .and_then(|next| declarations.get_index(next.index()))
            {
                // An instance's bindings are in the scope already, and take the place of declarations.
                if !scope.symbols.contains_key(name.as_str()) {
                    let symbol = self.declare(
                        scope,
                        &qualify(scope, declaration.at, prefix, name)?,
                        declaration,
                    );
                    let symbol = symbol.map_err(|error| scope.locate(declaration.at, error))?;
                    scope.symbols.insert(name, symbol);
                }
            }
        }
        self.declare_kernels(scope, prefix)
    }

    fn declare(&mut self, scope: &Scope, name: &str, declaration: &Declaration) -> Result<Symbol> {
        let replacement = self.replacements.values.get(name);
        let number = |written| match replacement {
            None => scope.number(written),
            Some(&Value::Integer(number)) => Ok(number as f64),
            Some(&Value::Float(number)) => Ok(number),
            Some(_) => Err(error!(Value, "`{name}` can only be set to a number")),
        };
        Ok(match &declaration.kind {
            Declared::Constant(expression) => Symbol::Number(number(expression)?),
            Declared::Parameter(item) => {
                let value = replacement.cloned().map_or_else(|| scope.value(item), Ok)?;
                ensure!(
                    !holds_parameter(&value),
                    Value,
                    "a parameter's value cannot name a parameter or count"
                );
                let parameter = self.file.graph.parameter(name, value);
                self.file.parameters.insert(name.to_owned(), parameter);
                Symbol::Value(parameter.into())
            }
            Declared::Count { value, max } => {
                let (value, max) = (
                    scope.whole_at(value.at(), number(value)?)?,
                    scope.whole(max)?,
                );
                let count = self.file.graph.count(name, value, max)?;
                self.file.counts.insert(name.to_owned(), count);
                Symbol::Count(count, max)
            }
            Declared::Buffer(buffer) => Symbol::View(self.buffer(scope, name, buffer)?),
            Declared::Texture(texture) => Symbol::View(self.texture(scope, name, texture)?),
            Declared::Sampler(sampler) => Symbol::Sampler(*sampler),
        })
    }
}

fn holds_parameter(value: &Value) -> bool {
    match value {
        Value::Parameter(_) => true,
        Value::List(items) => items.iter().any(holds_parameter),
        Value::Fields(fields) => fields.iter().any(|(_, field)| holds_parameter(field)),
        _ => false,
    }
}
