//! Instances of subgraphs: finding them, binding their ports, and refusing cycles.

use super::nodes::{Body, Context};
use super::{Builder, Scope};
use crate::error::unknown_name;
use crate::file::document::Subgraph;
use crate::file::files::simplify;
use crate::file::loader::ParsedFiles;
use crate::file::syntax::{Item, Name};
use crate::{Result, error};

impl<'a> Builder<'a, '_> {
    pub(super) fn instance(
        &mut self,
        scope: &Scope<'a, '_>,
        name: &'a Name,
        bind: &'a [(Name, Item)],
        context: Context,
        body: &mut Body,
    ) -> Result<()> {
        let mut inner = scope.subgraph(self.sources, name).ok_or_else(|| {
            let known = scope
                .chain()
                .flat_map(|scope| scope.document.subgraphs.keys().map(|name| name.as_str()));
            scope.fault(name.at, unknown_name("subgraph", &name.text, known))
        })?;
        let document = inner.document;
        if let Some(first) = self
            .open
            .iter()
            .position(|&(_, open)| std::ptr::eq(open, document))
        {
            let cycle: Vec<&str> = self.open[first..]
                .iter()
                .map(|&(name, _)| name)
                .chain([name.text.as_str()])
                .collect();
            return Err(error!(
                Cycle,
                "a subgraph cannot contain itself, and these form a cycle: {}",
                cycle.join(" -> ")
            ));
        }
        let ports = || {
            document
                .ports
                .iter()
                .map(|port| port.text.as_str())
                .chain(document.value_names())
        };
        for (port, item) in bind {
            if !ports().any(|known| known == port.text) {
                return Err(scope.fault(port.at, unknown_name("port", &port.text, ports())));
            }
            inner
                .symbols
                .insert(&port.text, self.symbol(scope, item, None)?);
        }
        if let Some(port) = document
            .ports
            .iter()
            .find(|port| !inner.symbols.contains_key(port.text.as_str()))
        {
            return Err(error!(
                Binding,
                "nothing is bound to the port `{}` of `{}`", port.text, name.text
            ));
        }
        self.open.push((&name.text, document));
        self.declare_all(&mut inner, context.prefix)?;
        self.nodes(&inner, &document.nodes, context, body)?;
        self.open.pop();
        Ok(())
    }
}

impl<'a> Scope<'a, '_> {
    /// An empty scope for an instance of the subgraph called `name`.
    pub fn subgraph<'s>(&'s self, sources: &'a ParsedFiles, name: &Name) -> Option<Scope<'a, 's>> {
        let mut declaring = self.chain().filter(|scope| !scope.is_for());
        let (outer, subgraph) =
            declaring.find_map(|scope| Some((scope, scope.document.subgraphs.get(&name.text)?)))?;
        match subgraph {
            Subgraph::Inline(document) => Some(Scope::new(outer.source, document, Some(outer))),
            Subgraph::File(path) => {
                let source = sources.get(&simplify(&outer.source.resolve(path)))?;
                Some(Scope::new(source, &source.document, None))
            }
        }
    }
}
