//! Nodes, with groups and `for` expanded in place.

use super::order::After;
use super::{Builder, Scope, Symbol, qualify};
use crate::file::document::{Action, Expression, Grid, Launch, Loop, Node, Primitive};
use crate::file::limits::NESTING;
use crate::file::syntax::Name;
use crate::{Op, Result, ensure, error::unknown_name, graph::PrimitiveKind};

/// What a node takes from the groups around it.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'c> {
    pub prefix: &'c str,
    phase: Option<&'c str>,
    device: Option<u8>,
    keep: bool,
    depth: usize,
}

/// The body of the block that is being described. Outside blocks, nodes go straight into the graph.
pub(super) type Body = Option<Vec<Op>>;

impl<'a> Builder<'a, '_> {
    pub(super) fn add_nodes(&mut self, scope: &Scope<'a, '_>) -> Result<()> {
        self.nodes(scope, &scope.document.nodes, Context::default(), &mut None)?;
        self.add_explicit_edges()
    }

    pub(super) fn nodes(
        &mut self,
        scope: &Scope<'a, '_>,
        nodes: &'a [Node],
        context: Context,
        body: &mut Body,
    ) -> Result<()> {
        self.budget.foresee(
            (self.sources, self.file.graph.data()),
            scope,
            nodes,
            context.depth,
        )?;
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
        let expanded = match &node.each {
            Some(each) => self.copies(scope, node, each, name.as_deref(), context, body),
            None => self.expand(scope, node, name.as_deref(), context, body),
        };
        expanded.map_err(|error| match (&name, &node.action) {
            (Some(name), _) => error.about_node(name),
            (_, Action::Launch(Launch { kernel: label, .. }))
            | (_, Action::Primitive(Primitive { kind: label, .. })) => {
                error.about_node(format_args!("{}#{start}", label.text))
            }
            _ => error,
        })?;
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
        self.budget.spend(1)?;
        let variable = each.variable.text.as_str();
        ensure!(
            scope.find(variable).is_none(),
            Name,
            "`for` cannot use the name `{variable}`, which is taken"
        );
        let base = name.map_or_else(|| self.order.make_up(context.prefix, "for"), str::to_owned);
        let mut inner = Scope::new(scope.source, scope.document, Some(scope));
        for index in self.whole::<u64>(scope, &each.start)?..self.whole(scope, &each.end)? {
            inner
                .symbols
                .insert(variable, Symbol::Number((index as f64).into()));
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
        self.budget.spend(node.items)?;
        // Worked out here, for each copy, so that it can use the variable of a `for`.
        let device = node.device.as_ref().map(|device| self.whole(scope, device));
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
            Action::Launch(launch) => (self.launch(scope, launch)?, launch.kernel.text.as_str()),
            Action::Primitive(primitive) => (
                self.primitive(scope, primitive)?,
                primitive.kind.text.as_str(),
            ),
            Action::Task(task) => (self.task(scope, task)?, "host"),
            Action::Clear(target) => (Op::clear(self.region(scope, target)?), "clear"),
            Action::Copy { from, to } => (
                Op::copy(self.region(scope, from)?, self.region(scope, to)?),
                "copy",
            ),
            Action::Swap([a, b]) => (
                Op::swap_regions([self.region(scope, a)?, self.region(scope, b)?]),
                "swap",
            ),
            Action::If { flag, nodes } => (
                Op::when(
                    self.region(scope, flag)?,
                    self.block(scope, nodes, context)?,
                ),
                "if",
            ),
            Action::Repeat {
                times,
                flag,
                index,
                nodes,
            } => (
                self.repeat(
                    scope,
                    (times, flag.as_ref()),
                    index.as_ref(),
                    nodes,
                    context,
                )?,
                flag.as_ref().map_or("repeat", |_| "while"),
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

    fn repeat(
        &mut self,
        scope: &Scope<'a, '_>,
        (times, flag): (&Expression, Option<&Name>),
        index: Option<&'a Name>,
        nodes: &'a [Node],
        context: Context,
    ) -> Result<Op> {
        let (times, mut inner) = (
            self.extent(scope, times)?,
            Scope::new(scope.source, scope.document, Some(scope)),
        );
        let flag = flag.map(|flag| self.region(scope, flag)).transpose()?;
        let index = index.map(|Name { text, .. }| {
            ensure!(
                scope.find(text).is_none(),
                Name,
                "`index` cannot use the name `{text}`, which is taken"
            );
            let index = self.file.graph.loop_index(text);
            inner.symbols.insert(text, Symbol::Value(index.into()));
            Ok(index)
        });
        let (index, body) = (index.transpose()?, self.block(&inner, nodes, context)?);
        let op = match flag {
            Some(flag) => Op::repeat_while(flag, times, body),
            None => Op::repeat(times, body),
        };
        Ok(index.into_iter().fold(op, Op::index))
    }

    fn launch(&mut self, scope: &Scope, launch: &Launch) -> Result<Op> {
        let mut axes = |axes: &[Expression]| {
            let mut extent = |axis: usize| {
                axes.get(axis)
                    .map_or(Ok(1.into()), |axis| self.extent(scope, axis))
            };
            Ok::<_, crate::Error>([extent(0)?, extent(1)?, extent(2)?])
        };
        let declared = scope.kernel(&launch.kernel)?;
        let mut op = match &launch.grid {
            Grid::Threads(threads) => declared.kernel.threads(axes(threads)?),
            Grid::Workgroups(workgroups) => declared.kernel.workgroups(axes(workgroups)?),
            Grid::Indirect(counts) => declared.kernel.indirect(self.region(scope, counts)?),
        };
        for (variable, item) in &launch.bind {
            op = op.bind(&variable.text, self.binding(scope, item)?);
        }
        for (name, value) in &declared.following {
            op = op.with_override(&name.text, value.clone());
        }
        for (name, value) in &launch.overrides {
            op = op.with_override(&name.text, self.number(scope, value)?);
        }
        Ok((launch.overwrites.iter()).fold(op, |op, variable| op.overwrites(&variable.text)))
    }

    fn primitive(&mut self, scope: &Scope, primitive: &Primitive) -> Result<Op> {
        let (Name { at, text }, kinds) = (&primitive.kind, PrimitiveKind::BUILT_IN);
        let unknown = || {
            scope.locate(
                *at,
                unknown_name("primitive", text, kinds.map(PrimitiveKind::name)),
            )
        };
        let mut op = Op::primitive(
            kinds
                .into_iter()
                .find(|it| it.name() == text)
                .ok_or_else(unknown)?,
        );
        for (operand, item) in &primitive.bind {
            op = op.bind(&operand.text, self.binding(scope, item)?);
        }
        if let Some(count) = &primitive.count {
            let name = Name {
                at: count.at(),
                text: count.text().into(),
            };
            op = match scope.named(self.file.graph.data(), &name.text) {
                Ok(Symbol::View(_)) => op.count(self.region(scope, &name)?),
                _ => op.count(self.extent(scope, count)?),
            };
        }
        Ok(match primitive.bits.as_deref() {
            Some([end]) => op.bits(0..self.whole(scope, end)?),
            Some([start, end]) => op.bits(self.whole(scope, start)?..self.whole(scope, end)?),
            _ => op,
        })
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
            // An error starts with the node's name, which has its position in it.
            let cause =
                |error: &crate::Error| error.to_string().split_once(": ").map(|it| it.1.to_owned());
            let mut fails_alike = |op| graph.add(op).is_err_and(|own| cause(&own) == cause(&error));
            match (inner.into_iter())
                .find_map(|(op, text, at)| fails_alike(op).then_some((text, at)))
            {
                Some((text, at)) => text.locate(at, error),
                None => error,
            }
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
