//! Nodes, with groups, subgraphs and `for` expanded in place.

use std::ops::Range;

use foldhash::HashMap;

use super::{Builder, Scope, Symbol, qualify};
use crate::file::document::{Action, Expression, Grid, Loop, Node, Subgraph};
use crate::file::limits::NESTING;
use crate::file::loader::Sources;
use crate::file::syntax::{Item, Name, Offset};
use crate::file::text::Text;
use crate::file::{simplify, suggest::unknown};
use crate::{Op, Result, ensure, error};

/// Positions in program order. A group covers those of its nodes.
type Positions = Range<usize>;

/// What is needed to add the explicit edges once every node exists, since they can point forwards.
#[derive(Default)]
pub(super) struct Order<'a> {
    /// For each node, the position that follows it and its body.
    ends: Vec<usize>,
    names: HashMap<String, Positions>,
    afters: Vec<After<'a>>,
    anonymous: usize,
    /// The nodes inside the block that is being described, to find which of them an error is about.
    inner: Vec<(Op, &'a Text, Offset)>,
}

struct After<'a> {
    text: &'a Text,
    prefix: String,
    earlier: &'a Name,
    later: Positions,
}

/// What a node takes from the groups around it.
#[derive(Clone, Copy, Default)]
struct Context<'c> {
    prefix: &'c str,
    phase: Option<&'c str>,
    device: Option<u8>,
    keep: bool,
    depth: usize,
}

/// The body of the block that is being described. Outside blocks, nodes go straight into the graph.
type Body = Option<Vec<Op>>;

impl<'a> Builder<'a, '_> {
    pub(super) fn add_nodes(&mut self, scope: &Scope<'a, '_>) -> Result<()> {
        self.nodes(scope, &scope.document.nodes, Context::default(), &mut None)?;
        self.add_explicit_edges()
    }

    fn nodes(
        &mut self,
        scope: &Scope<'a, '_>,
        nodes: &'a [Node],
        context: Context,
        body: &mut Body,
    ) -> Result<()> {
        let mut foreseen: u64 = 0;
        for node in nodes {
            foreseen = foreseen.saturating_add(self.least_items(scope, node, 0));
            self.budget
                .foresee(foreseen)
                .map_err(|error| scope.locate(node.at, error))?;
        }
        nodes.iter().try_for_each(|node| {
            self.node(scope, node, context, body)
                .map_err(|error| scope.locate(node.at, error))
        })
    }

    fn node(
        &mut self,
        scope: &Scope<'a, '_>,
        node: &'a Node,
        outer: Context,
        body: &mut Body,
    ) -> Result<()> {
        ensure!(
            outer.depth <= NESTING,
            Unsupported,
            "blocks and subgraphs are nested more than {NESTING} deep"
        );
        let phase = node
            .phase
            .as_ref()
            .map(|phase| phase.text.as_str())
            .or(outer.phase);
        let context = Context {
            phase,
            keep: outer.keep || node.keep,
            depth: outer.depth + 1,
            ..outer
        };
        let name = node
            .name
            .as_ref()
            .map(|name| qualify(scope, name.at, outer.prefix, &name.text))
            .transpose()?;
        let start = self.order.ends.len();
        match &node.each {
            Some(each) => self.copies(scope, node, each, name.as_deref(), context, body)?,
            None => self.expand(scope, node, name.as_deref(), context, body)?,
        }
        let later = start..self.order.ends.len();
        if let Some(name) = name {
            self.order.name(name, start)?;
        }
        let text = &scope.source.text;
        let after = |earlier| After {
            text,
            prefix: outer.prefix.to_owned(),
            earlier,
            later: later.clone(),
        };
        self.order.afters.extend(node.after.iter().map(after));
        self.budget.spend(node.after.len() as u64)
    }

    fn copies(
        &mut self,
        scope: &Scope<'a, '_>,
        node: &'a Node,
        each: &'a Loop,
        name: Option<&str>,
        context: Context,
        body: &mut Body,
    ) -> Result<()> {
        let variable = each.variable.text.as_str();
        ensure!(
            scope.find(variable).is_none(),
            Name,
            "`for` cannot use the name `{variable}`, which is taken"
        );
        let base = name.map_or_else(|| self.order.make_up(context.prefix, "for"), str::to_owned);
        let mut inner = Scope::new(scope.source, scope.document, Some(scope));
        for index in scope.whole::<u64>(&each.start)?..scope.whole(&each.end)? {
            inner.symbols.insert(variable, Symbol::Number(index as f64));
            let (copy, start) = (format!("{base}/{index}"), self.order.ends.len());
            let prefix = format!("{copy}/");
            self.expand(
                &inner,
                node,
                Some(&copy),
                Context {
                    prefix: &prefix,
                    ..context
                },
                body,
            )?;
            self.order.name(copy, start)?;
        }
        Ok(())
    }

    fn expand(
        &mut self,
        scope: &Scope<'a, '_>,
        node: &'a Node,
        name: Option<&str>,
        context: Context,
        body: &mut Body,
    ) -> Result<()> {
        self.budget.spend(1)?;
        // Worked out here, for each copy, so that it can use the variable of a `for`.
        let device = node.device.as_ref().map(|device| scope.whole(device));
        let context = Context {
            device: device.transpose()?.or(context.device),
            ..context
        };
        let position = self.order.ends.len();
        let (op, label) = match &node.action {
            Action::Group(nodes) => {
                let prefix =
                    name.map_or_else(|| context.prefix.to_owned(), |name| format!("{name}/"));
                return self.nodes(
                    scope,
                    nodes,
                    Context {
                        prefix: &prefix,
                        ..context
                    },
                    body,
                );
            }
            Action::Instance { subgraph, bind } => {
                let name = name.map_or_else(
                    || self.order.make_up(context.prefix, &subgraph.text),
                    str::to_owned,
                );
                return self.instance(
                    scope,
                    subgraph,
                    bind,
                    Context {
                        prefix: &format!("{name}/"),
                        ..context
                    },
                    body,
                );
            }
            Action::Launch {
                kernel,
                bind,
                grid,
                overwrites,
            } => (
                launch(scope, kernel, bind, grid, overwrites)?,
                kernel.text.as_str(),
            ),
            Action::Clear(target) => (Op::clear(scope.region(target)?), "clear"),
            Action::Copy { from, to } => (Op::copy(scope.region(from)?, scope.region(to)?), "copy"),
            Action::If { flag, nodes } => (
                Op::when(scope.region(flag)?, self.block(scope, nodes, context)?),
                "if",
            ),
            Action::Repeat {
                times,
                flag: None,
                nodes,
            } => (
                Op::repeat(scope.extent(times)?, self.block(scope, nodes, context)?),
                "repeat",
            ),
            Action::Repeat {
                times,
                flag: Some(flag),
                nodes,
            } => (
                Op::repeat_while(
                    scope.region(flag)?,
                    scope.extent(times)?,
                    self.block(scope, nodes, context)?,
                ),
                "while",
            ),
        };
        let is_block = self.order.ends.len() > position;
        if is_block {
            self.order.ends[position] = self.order.ends.len();
        } else {
            self.order.ends.push(position + 1);
        }
        let op = match name {
            Some(name) => op.name(name),
            None if context.prefix.is_empty() => op,
            None => op.name(format!("{}{label}#{position}", context.prefix)),
        };
        let op = context.apply(op);
        let Some(body) = body else {
            return self.add(op);
        };
        if !is_block {
            self.order
                .inner
                .push((op.clone(), &scope.source.text, node.at));
        }
        body.push(op);
        Ok(())
    }

    fn block(
        &mut self,
        scope: &Scope<'a, '_>,
        nodes: &'a [Node],
        context: Context,
    ) -> Result<Vec<Op>> {
        self.order.ends.push(0);
        let mut body = Some(Vec::new());
        self.nodes(scope, nodes, context, &mut body)?;
        Ok(body.unwrap_or_default())
    }

    fn add(&mut self, op: Op) -> Result<()> {
        let (graph, inner) = (&mut self.file.graph, std::mem::take(&mut self.order.inner));
        graph.add(op).map(drop).map_err(|error| {
            match inner
                .into_iter()
                .find_map(|(op, text, at)| graph.add(op).is_err().then_some((text, at)))
            {
                Some((text, at)) => text.locate(at, error),
                None => error,
            }
        })
    }

    fn instance(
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
            scope.fault(name.at, unknown("subgraph", &name.text, known))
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
                return Err(scope.fault(port.at, unknown("port", &port.text, ports())));
            }
            inner.symbols.insert(&port.text, scope.symbol(item)?);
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

    fn add_explicit_edges(&mut self) -> Result<()> {
        let Some(first) = self.order.afters.first() else {
            return Ok(());
        };
        let handles: Vec<_> = self.file.graph.nodes().collect();
        let mut edges = Vec::new();
        for after in &self.order.afters {
            let located = |error| after.text.locate(after.earlier.at, error);
            let earlier: Vec<_> = self
                .order
                .outermost(self.order.find(after).map_err(located)?)
                .collect();
            let later: Vec<_> = self.order.outermost(after.later.clone()).collect();
            self.budget
                .spend((earlier.len() as u64 * later.len() as u64).saturating_sub(1))
                .map_err(located)?;
            edges.extend(
                earlier
                    .iter()
                    .flat_map(|&from| later.iter().map(move |&to| (from, to))),
            );
        }
        self.file
            .graph
            .order(
                edges
                    .into_iter()
                    .map(|(from, to)| (handles[from], handles[to])),
            )
            .map_err(|error| {
                // Only an edge against program order can close a cycle.
                let backwards = |after: &&After| {
                    self.order
                        .find(after)
                        .is_ok_and(|earlier| earlier.end > after.later.start)
                };
                let suspect = self.order.afters.iter().find(backwards).unwrap_or(first);
                suspect.text.locate(suspect.earlier.at, error)
            })
    }
}

impl Context<'_> {
    fn apply(self, mut op: Op) -> Op {
        if let Some(phase) = self.phase {
            op = op.phase(phase);
        }
        if let Some(device) = self.device {
            op = op.device(device.into());
        }
        if self.keep { op.keep() } else { op }
    }
}

impl Order<'_> {
    /// Names the nodes from `start` to the latest.
    fn name(&mut self, name: String, start: usize) -> Result<()> {
        ensure!(
            !self.names.contains_key(&name),
            Name,
            "two nodes are called `{name}`"
        );
        self.names.insert(name, start..self.ends.len());
        Ok(())
    }

    /// A name for a group that has none.
    fn make_up(&mut self, prefix: &str, label: &str) -> String {
        self.anonymous += 1;
        format!("{prefix}{label}#{}", self.anonymous - 1)
    }

    /// Looks for a name in the node's own group, then in each group around that.
    fn find(&self, after: &After) -> Result<Positions> {
        let (prefix, name) = (&after.prefix, after.earlier.text.as_str());
        let mut groups = prefix
            .rmatch_indices('/')
            .map(|(slash, _)| &prefix[..=slash])
            .chain([""]);
        let found = groups.find_map(|group| self.names.get(&[group, name].concat()));
        found.cloned().ok_or_else(|| {
            error!(
                Name,
                "{}",
                unknown("node", name, self.names.keys().map(String::as_str))
            )
        })
    }

    /// The nodes among `positions` that are in no block among them.
    fn outermost(&self, positions: Positions) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(positions.start), |&position| {
            self.ends.get(position).copied()
        });
        all.take_while(move |&position| position < positions.end)
    }
}

impl<'a> Scope<'a, '_> {
    /// An empty scope for an instance of the subgraph called `name`.
    pub fn subgraph<'s>(&'s self, sources: &'a Sources, name: &Name) -> Option<Scope<'a, 's>> {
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

fn launch(
    scope: &Scope,
    kernel: &Name,
    bind: &[(Name, Item)],
    grid: &Grid,
    overwrites: &[Name],
) -> Result<Op> {
    let axes = |axes: &[Expression]| {
        let extent = |axis: usize| {
            axes.get(axis)
                .map_or(Ok(1.into()), |axis| scope.extent(axis))
        };
        Ok::<_, crate::Error>([extent(0)?, extent(1)?, extent(2)?])
    };
    let kernel = scope.kernel(kernel)?;
    let mut op = match grid {
        Grid::Threads(threads) => kernel.threads(axes(threads)?),
        Grid::Workgroups(workgroups) => kernel.workgroups(axes(workgroups)?),
        Grid::Indirect(counts) => kernel.indirect(scope.region(counts)?),
    };
    for (variable, item) in bind {
        op = op.bind(&variable.text, scope.symbol(item)?);
    }
    Ok(overwrites
        .iter()
        .fold(op, |op, variable| op.overwrites(&variable.text)))
}
