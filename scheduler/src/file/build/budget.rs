//! Limits on what a small file can expand to. The expansion is counted before it is made, so a refusal is quick.

use foldhash::HashMap;

use super::{Scope, Symbol, resources::axes_of, view::View};
use crate::file::document::{Action, Declared, Document, Expression, Loop, Node};
use crate::file::limits::{ITEMS, NESTING, TOTAL_DATA_BYTES};
use crate::file::loader::ParsedFiles;
use crate::file::syntax::{Content, Item, Name};
use crate::graph::{
    GraphData,
    formula::{Formula, whole},
};
use crate::{Graph, Resource, Result, ensure};

#[derive(Default)]
pub(super) struct Budget {
    items: u64,
    bytes: u64,
    /// The whole file has been counted, so its parts need not be.
    is_foreseen: bool,
}

impl Budget {
    pub fn spend(&mut self, items: u64) -> Result<()> {
        self.afford(items)?;
        self.items += items;
        Ok(())
    }

    fn afford(&self, items: u64) -> Result<()> {
        ensure!(
            self.items.saturating_add(items) <= ITEMS,
            Unsupported,
            "the file expands past the limit of {ITEMS} nodes and declarations"
        );
        Ok(())
    }

    /// Refuses nodes that are sure to expand past the limit. The file's own come first, at depth 0.
    pub fn foresee<'a>(
        &mut self,
        (sources, graph): (&'a ParsedFiles, &GraphData),
        scope: &Scope<'a, '_>,
        nodes: &'a [Node],
        depth: usize,
    ) -> Result<()> {
        if self.is_foreseen {
            return Ok(());
        }
        let mut forecast = Forecast {
            sources,
            graph,
            stand_in: Graph::new().buffer::<u8>("", 0).into(),
            items: 0,
            loops: 0,
            unknowns: 0,
            fixed: HashMap::default(),
            open: Vec::new(),
        };
        for node in nodes {
            forecast.node(scope, node);
            self.afford(forecast.items)
                .map_err(|error| scope.locate(node.at, error))?;
        }
        self.is_foreseen = depth == 0 && forecast.unknowns == 0;
        Ok(())
    }

    pub fn spend_bytes(&mut self, bytes: u64) -> Result<()> {
        self.bytes += bytes;
        ensure!(
            self.bytes <= TOTAL_DATA_BYTES,
            Unsupported,
            "the data is past the limit of {} GiB in all",
            TOTAL_DATA_BYTES >> 30
        );
        Ok(())
    }
}

/// An expansion that only counts. What it cannot work out, such as the size of a subgraph's own texture, counts as
/// nothing, and is counted again when the builder gets there.
struct Forecast<'a, 'g> {
    sources: &'a ParsedFiles,
    graph: &'g GraphData,
    /// The handle of every buffer that is only measured.
    stand_in: Resource,
    items: u64,
    /// How many `for` have been met. What has none is the same size wherever it is used.
    loops: u64,
    unknowns: u32,
    /// The sizes of such subgraphs.
    fixed: HashMap<*const Document, u64>,
    open: Vec<*const Document>,
}

impl<'a> Forecast<'a, '_> {
    fn is_over(&self) -> bool {
        const MOST_UNKNOWNS: u32 = 1000;
        self.items > ITEMS || self.unknowns > MOST_UNKNOWNS
    }

    fn add(&mut self, items: u64) {
        self.items = self.items.saturating_add(items);
    }

    fn known<T, E>(&mut self, value: Result<T, E>) -> Option<T> {
        self.unknowns += u32::from(value.is_err());
        value.ok()
    }

    fn number(&mut self, scope: &Scope, expression: &Expression) -> Option<f64> {
        match expression {
            Expression::Number(_, number) => Some(*number),
            Expression::Text(_, text) => self
                .known(scope.parse(text))
                .and_then(|it| self.now(&it)?.as_number()),
        }
    }

    /// A formula as the number that it is now.
    fn now(&mut self, formula: &Formula) -> Option<Formula> {
        self.known(self.graph.evaluate_fixed(formula))
            .map(Formula::from)
    }

    fn symbol(&mut self, scope: &Scope, item: &Item) -> Option<Symbol> {
        let symbol = match &item.content {
            Content::Text(text) => self.known(scope.named(self.graph, text))?,
            &Content::Integer(number) => Symbol::Number((number as f64).into()),
            &Content::Float(number) => Symbol::Number(number.into()),
            _ => Symbol::Value(super::literal(item)?),
        };
        Some(match symbol {
            Symbol::Number(formula) => {
                Symbol::Number(self.graph.evaluate_fixed(&formula).ok()?.into())
            }
            Symbol::View(mut view) => {
                view.start = self.now(&view.start)?;
                view.end = view.end.and_then(|end| self.now(&end));
                Symbol::View(view)
            }
            other => other,
        })
    }

    fn nodes(&mut self, scope: &Scope<'a, '_>, nodes: &'a [Node]) {
        for node in nodes {
            if self.is_over() {
                return;
            }
            self.node(scope, node);
        }
    }

    fn node(&mut self, scope: &Scope<'a, '_>, node: &'a Node) {
        match &node.each {
            Some(each) => _ = self.copies(scope, node, each),
            None => self.copy(scope, node),
        }
    }

    fn copies(&mut self, scope: &Scope<'a, '_>, node: &'a Node, each: &'a Loop) -> Option<()> {
        self.loops += 1;
        self.add(1);
        let start = whole(self.number(scope, &each.start)?).ok()?;
        let end = whole(self.number(scope, &each.end)?).ok()?;
        let mut inner = Scope::new(scope.source, scope.document, Some(scope));
        for index in start..end {
            let (items, loops) = (self.items, self.loops);
            let variable = Symbol::Number((index as f64).into());
            inner.symbols.insert(&each.variable.text, variable);
            self.copy(&inner, node);
            if self.loops == loops || self.is_over() {
                let rest = if self.is_over() { 0 } else { end - index - 1 };
                self.add((self.items - items).saturating_mul(rest));
                break;
            }
        }
        Some(())
    }

    fn copy(&mut self, scope: &Scope<'a, '_>, node: &'a Node) {
        self.add(node.items);
        match &node.action {
            Action::Repeat { nodes, .. } | Action::If { nodes, .. } | Action::Group(nodes) => {
                self.nodes(scope, nodes);
            }
            Action::Instance { subgraph, bind } => self.instance(scope, subgraph, bind),
            Action::Launch(_)
            | Action::Primitive(_)
            | Action::Task(_)
            | Action::Clear(_)
            | Action::Copy { .. }
            | Action::Swap(_) => {}
        }
    }

    fn instance(&mut self, scope: &Scope<'a, '_>, name: &Name, bind: &'a [(Name, Item)]) {
        let Some(mut inner) = scope.subgraph(self.sources, name) else {
            return;
        };
        let (document, key) = (inner.document, std::ptr::from_ref(inner.document));
        if let Some(&items) = self.fixed.get(&key) {
            return self.add(items);
        }
        // The builder refuses these by name.
        if self.open.len() >= NESTING || self.open.contains(&key) {
            self.unknowns += 1;
            return;
        }
        let (items, loops) = (self.items, self.loops);
        self.add(document.declared_items);
        self.define(scope, &mut inner, bind);
        self.open.push(key);
        self.nodes(&inner, &document.nodes);
        self.open.pop();
        if self.loops == loops {
            self.fixed.insert(key, self.items - items);
        }
    }

    /// Gives an instance what its loops' bounds may use: its ports, its constants, and the sizes that its buffers state.
    fn define(&mut self, scope: &Scope, inner: &mut Scope<'a, '_>, bind: &'a [(Name, Item)]) {
        for (port, item) in bind {
            let symbol = self.symbol(scope, item);
            let unknown = Symbol::Value(crate::Value::List(Vec::new()));
            inner.symbols.insert(&port.text, symbol.unwrap_or(unknown));
        }
        for (name, declaration) in &inner.document.declarations {
            if !self.is_over()
                && !inner.symbols.contains_key(name.as_str())
                && let Some(symbol) = self.declared(inner, &declaration.kind)
            {
                inner.symbols.insert(name, symbol);
            }
        }
    }

    fn declared(&mut self, scope: &Scope, declared: &Declared) -> Option<Symbol> {
        match declared {
            Declared::Constant(item) => self.symbol(scope, item),
            Declared::Buffer(buffer) => {
                let channels = buffer
                    .channels
                    .as_ref()
                    .map_or(Some(4.0), |it| self.number(scope, it))?;
                let axes = axes_of(buffer.size.as_ref()?, channels as u32).into_iter();
                let axes = axes.map(|axis| self.number(scope, &axis).map(Formula::from));
                let axes = axes.collect::<Option<_>>()?;
                Some(Symbol::View(View::stand_in(self.stand_in, axes)))
            }
            _ => None,
        }
    }
}
