//! Finds barriers that only some invocations of a workgroup may reach. Browsers refuse them; native wgpu does not.
//!
//! As in WGSL's uniformity analysis, one walk builds a graph of what each value and each point in the control flow
//! depends on. A barrier is divergent if the graph leads to it from something that differs among invocations.
//!
//! Browsers refuse a little more, for reasons that the IR does not keep: to them every `var<private>` differs among
//! invocations, a struct of built-ins is one value, and invocations do not meet again after a `continue`.

use std::mem::take;

use crate::{
    BuiltIn, Expression, Kernel, Label, Space, Span, Statement, Value, persistent::PersistentMap,
};

/// The barriers that some invocations of a workgroup may not reach, each once, in the order of the source.
pub fn divergent_barriers(kernel: &Kernel) -> Vec<Span> {
    let mut is_barrier = |statement: &Statement| kernel.is_barrier(statement);
    if !kernel
        .body
        .iter()
        .any(|statement| statement.any(&mut is_barrier))
    {
        return Vec::new();
    }
    let mut walk = Walk {
        kernel,
        graph: Graph(vec![Vec::new(); 2]),
        values: kernel
            .values
            .iter()
            .map(|def| source(kernel, &def.expression))
            .collect(),
        exits: Vec::new(),
        barriers: Vec::new(),
    };
    let start = Point {
        control: UNIFORM,
        locals: PersistentMap::default(),
    };
    walk.block(&kernel.body, start);
    let varies = walk.graph.reached_from(VARYING);
    let divergent = walk
        .barriers
        .into_iter()
        .filter(|barrier| varies[barrier.1]);
    let mut spans: Vec<_> = divergent.map(|barrier| barrier.0).collect();
    spans.sort_unstable();
    spans.dedup();
    spans
}

type Node = usize;

/// Depends on nothing.
const UNIFORM: Node = 0;
/// Differs among invocations.
const VARYING: Node = 1;

/// For each node, those that depend on it.
struct Graph(Vec<Vec<Node>>);

impl Graph {
    /// A new node that depends on `first`, and that can be given more inputs later.
    fn node(&mut self, first: Node) -> Node {
        let node = self.0.len();
        self.0.push(Vec::new());
        self.0[first].push(node);
        node
    }

    /// A node that depends on both.
    fn join(&mut self, a: Node, b: Node) -> Node {
        match (a.min(b), a.max(b)) {
            (UNIFORM, only) | (only @ VARYING, _) => only,
            _ if a == b => a,
            _ => {
                let node = self.node(a);
                self.0[b].push(node);
                node
            }
        }
    }

    fn reached_from(mut self, start: Node) -> Vec<bool> {
        let (mut reached, mut pending) = (vec![false; self.0.len()], vec![start]);
        while let Some(node) = pending.pop() {
            reached[node] = true;
            pending.extend(take(&mut self.0[node]));
        }
        reached
    }
}

/// Whether an expression differs among invocations even when its operands do not.
fn source(kernel: &Kernel, expression: &Expression) -> Node {
    use BuiltIn::{NumSubgroups, NumWorkgroups, SubgroupSize, WorkgroupId};
    match expression {
        Expression::BuiltIn(WorkgroupId | NumWorkgroups | SubgroupSize | NumSubgroups) => UNIFORM,
        Expression::BuiltIn(_) | Expression::Atomic(..) | Expression::Subgroup(..) => VARYING,
        Expression::Load(place) => match &kernel[place.variable] {
            def if def.is_writable() && def.space != Space::Local => VARYING,
            _ => UNIFORM,
        },
        _ => UNIFORM,
    }
}

/// One point in the control flow.
#[derive(Clone)]
struct Point {
    /// What decides whether an invocation gets here.
    control: Node,
    locals: PersistentMap<Node>,
}

struct Walk<'a> {
    kernel: &'a Kernel,
    graph: Graph,
    values: Vec<Node>,
    /// The exits that wait for the end of the block or loop that they name.
    exits: Vec<(Label, Point)>,
    barriers: Vec<(Span, Node)>,
}

impl Walk<'_> {
    /// Returns the point at the block's end, if a path reaches it.
    fn block(&mut self, block: &[Statement], start: Point) -> Option<Point> {
        block
            .iter()
            .try_fold(start, |at, statement| self.statement(statement, at))
    }

    fn statement(&mut self, statement: &Statement, mut at: Point) -> Option<Point> {
        let operands = self.kernel.operands(statement);
        let inputs = operands.fold(UNIFORM, |all, one| {
            self.graph.join(all, self.values[one.index()])
        });
        match *statement {
            Statement::Let(value) => self.compute(value, inputs, &at),
            Statement::Declare(local, _) => at.locals.insert(local.index(), inputs),
            Statement::Store(ref place, ..) => {
                if let Some(&old) = at.locals.get(place.variable.index()) {
                    let kept = if place.indices.is_empty() {
                        UNIFORM
                    } else {
                        old
                    };
                    let stored = self.graph.join(inputs, at.control);
                    at.locals
                        .insert(place.variable.index(), self.graph.join(stored, kept));
                }
            }
            Statement::Barrier(_, span) if self.kernel.is_barrier(statement) => {
                self.barriers.push((span, at.control));
            }
            Statement::Barrier(..) => {}
            Statement::Exit(label) => {
                self.exits.push((label, at));
                return None;
            }
            Statement::If(..)
            | Statement::Switch(..)
            | Statement::Loop(..)
            | Statement::Block(..) => {
                return self.region(statement, inputs, at);
            }
        }
        Some(at)
    }

    fn compute(&mut self, value: Value, inputs: Node, at: &Point) {
        let def = &self.kernel[value];
        let own = match &def.expression {
            Expression::UniformLoad(_) => {
                return self
                    .barriers
                    .push((def.span, self.graph.join(at.control, inputs)));
            }
            Expression::Load(place) => at.locals.get(place.variable.index()).copied(),
            _ => None,
        };
        let node = &mut self.values[value.index()];
        *node = self.graph.join(own.unwrap_or(*node), inputs);
    }

    /// Walks a statement that holds blocks. `test` is what chooses among them.
    fn region(&mut self, statement: &Statement, test: Node, before: Point) -> Option<Point> {
        let waiting = self.exits.len();
        let start = Point {
            control: self.graph.join(before.control, test),
            locals: before.locals,
        };
        let mut ends = Vec::new();
        match statement {
            Statement::Loop(_, body, _) => self.repeat(body, start),
            _ => ends.extend(
                statement
                    .blocks()
                    .filter_map(|block| self.block(block, start.clone())),
            ),
        }
        let label = statement.label();
        let own = self
            .exits
            .extract_if(waiting.., |exit| Some(exit.0) == label);
        let ends = own.map(|exit| exit.1).chain(ends).map(|end| end.locals);
        let locals = PersistentMap::join_all(ends, |&a, &b| self.graph.join(a, b))?;
        // The invocations meet again here, but for those that have left for somewhere further out.
        let escaped = self.exits[waiting..].iter().map(|exit| exit.1.control);
        let control = escaped.fold(before.control, |all, one| self.graph.join(all, one));
        Some(Point { control, locals })
    }

    fn repeat(&mut self, body: &[Statement], mut top: Point) {
        top.control = self.graph.node(top.control);
        let mut carried = Vec::new();
        for local in self.kernel.assigned(body) {
            if let Some(&before) = top.locals.get(local.index()) {
                let node = self.graph.node(before);
                top.locals.insert(local.index(), node);
                carried.push((local.index(), node));
            }
        }
        let control = top.control;
        let Some(end) = self.block(body, top) else {
            return;
        };
        self.graph.0[end.control].push(control);
        for (local, node) in carried {
            if let Some(&last) = end.locals.get(local) {
                self.graph.0[last].push(node);
            }
        }
    }
}
