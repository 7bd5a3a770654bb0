//! From documents to a graph: names are resolved, expressions evaluated, and subgraphs and `for` expanded.

mod budget;
mod contents;
mod kernels;
mod nodes;
mod order;
mod resources;
mod scope;
mod subgraphs;
mod tasks;
mod values;
mod view;

use petgraph::{graph::DiGraph, visit::DfsPostOrder};

use self::scope::{Scope, Symbol};
pub use self::tasks::{NamedTask, TaskOperand};
pub(super) use self::values::literal;
use super::GraphFile;
use super::document::{Declaration, Declared, Document, Expression};
use super::limits::NAME_BYTES;
use super::loader::{ParsedFiles, Replacements};
use super::reader::Reader;
use super::syntax::{Content, Item, Offset};
use crate::graph::formula::Formula;
use crate::graph::{Derivation, RUN_NUMBER};
use crate::{Result, Value, ensure, error, error::unknown_name};

struct Builder<'a, 'files> {
    sources: &'a ParsedFiles,
    reader: &'a mut Reader<'files>,
    replacements: &'a Replacements,
    file: GraphFile,
    formulas: values::Formulas,
    arrays: contents::Decoded,
    kernels: kernels::Loaded,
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
        formulas: values::Formulas::default(),
        arrays: contents::Decoded::default(),
        kernels: kernels::Loaded::default(),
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
        if scope.source.names_run_number && !declarations.contains_key(RUN_NUMBER) {
            let run_number = Symbol::Value(self.file.graph.run_number().into());
            scope.symbols.entry(RUN_NUMBER).or_insert(run_number);
        }
        let mut walk = DfsPostOrder::empty(&needs);
        let mut define = |this: &mut Self, scope: &mut Scope<'a, '_>, start: usize| {
            walk.move_to(indices[start]);
            while let Some((name, declaration)) = walk
                .next(&needs)
                .and_then(|next| declarations.get_index(next.index()))
            {
                // An instance's bindings are in the scope already, and take the place of declarations.
                if !scope.symbols.contains_key(name.as_str()) {
                    let symbol = this.declare(
                        scope,
                        &qualify(scope, declaration.at, prefix, name)?,
                        declaration,
                    );
                    let symbol = symbol.map_err(|error| scope.locate(declaration.at, error))?;
                    scope.symbols.insert(name, symbol);
                }
            }
            Ok::<_, crate::Error>(())
        };
        // An assertion comes as early as it can, since its message is better than that of what would fail next.
        for assertion in &scope.document.assertions {
            for needed in assertion
                .that
                .needs()
                .filter_map(|name| declarations.get_index_of(name))
            {
                define(self, scope, needed)?;
            }
            let asserted = self
                .file
                .graph
                .edit()
                .assert(scope.formula(&assertion.that)?, &assertion.message.text);
            asserted.map_err(|error| scope.locate(assertion.that.at(), error))?;
        }
        (0..indices.len()).try_for_each(|start| define(self, scope, start))?;
        self.declare_kernels(scope, prefix)
    }

    fn declare(&mut self, scope: &Scope, name: &str, declaration: &Declaration) -> Result<Symbol> {
        let replacement = self.replacements.values.get(name);
        Ok(match &declaration.kind {
            Declared::Constant(item) => self.constant(scope, name, item, replacement)?,
            Declared::Parameter(item) => {
                let value = replacement
                    .cloned()
                    .map_or_else(|| self.value(scope, item), Ok)?;
                ensure!(
                    !self.file.graph.data().with_sizes(&value).holds(&|_| true),
                    Value,
                    "a parameter's value cannot name a parameter or count; a constant can"
                );
                let parameter = self.file.graph.parameter(name, value);
                self.file.parameters.insert(name.to_owned(), parameter);
                Symbol::Value(parameter.into())
            }
            Declared::Count { value, max } => {
                let replaced = replacement
                    .map(|it| replacing_number(name, it))
                    .transpose()?;
                let replaced = replaced.map(|number| Expression::Number(value.at(), number));
                self.count(scope, name, replaced.as_ref().unwrap_or(value), max)?
            }
            Declared::Buffer(buffer) => Symbol::View(self.buffer(scope, name, buffer)?),
            Declared::Texture(texture) => Symbol::View(self.texture(scope, name, texture)?),
            Declared::Sampler(sampler) => Symbol::Sampler(*sampler),
        })
    }

    fn constant(
        &mut self,
        scope: &Scope,
        name: &str,
        item: &Item,
        replacement: Option<&Value>,
    ) -> Result<Symbol> {
        match (&item.content, replacement) {
            (Content::List(_) | Content::Table(_), Some(value)) => Ok(Symbol::Value(value.clone())),
            (written, Some(value)) => {
                let number = Formula::from(replacing_number(name, value)?);
                Ok(Symbol::Number(
                    number.with_float(matches!(written, Content::Float(_))),
                ))
            }
            (&Content::Bool(value), None) => Ok(Symbol::Number(f64::from(value).into())),
            (Content::Text(text), None) => match self.symbol(scope, item, Some(name)) {
                Ok(symbol @ (Symbol::Number(_) | Symbol::Value(_) | Symbol::Count(_))) => {
                    Ok(symbol)
                }
                // Reading it as a number tells best what is wrong with it.
                other => scope
                    .parse(text)
                    .map_err(|cause| scope.fault(item.at, cause))
                    .and(other),
            },
            (_, None) => self.symbol(scope, item, Some(name)),
        }
    }

    fn count(
        &mut self,
        scope: &Scope,
        name: &str,
        value: &Expression,
        max: &Expression,
    ) -> Result<Symbol> {
        let ((value, value_now), (max, max_now)) =
            (self.size(scope, value)?, self.size(scope, max)?);
        let initial = self.value_of(&format!("{name}.value"), value)?;
        let count = self.file.graph.count(name, value_now, max_now)?;
        let (graph, key) = (self.file.graph.edit(), count.0.key);
        if max.as_number().is_none() {
            graph.add_derivation(Derivation::Max(key, max, value_now));
        }
        if graph.follows_sizes(&initial) {
            graph.add_derivation(Derivation::Initial(key, initial));
        }
        self.file.counts.insert(name.to_owned(), count);
        Ok(Symbol::Count(key))
    }
}

fn replacing_number(name: &str, value: &Value) -> Result<f64> {
    (value.to_number()).map_err(|_| error!(Value, "`{name}` can only be set to a number"))
}
