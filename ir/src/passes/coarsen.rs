//! Gives each thread several invocations, and jams their code together.
//!
//! What the invocations have in common, such as a loop's counter or a load, is computed once. Their other loads are in
//! flight together. A branch that they may take differently runs under a mask. A loop that they may leave at different
//! turns is not jammed: each runs it by itself.
//!
//! Condition: the kernel is race-free, so that its invocations may run in any interleaving.

use std::array;

use foldhash::HashMap;

use super::{checked, prefix::Masked};
use crate::{
    Block, BuiltIn, Case, GridKernel, Kernel, Label, Op, Space, Statement, Value, Variable,
    analysis::{Axes, Conditions, Dependence},
    builder::Builder,
    copy::Copier,
    visit::count,
};

/// A masked branch with more statements than this is skipped where no invocation takes it.
const SHORT_BRANCH: usize = 24;

/// Each new invocation runs `parts` old ones along each axis, whose ids lie `spacing` apart.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn coarsen(grid: &GridKernel, parts: [u32; 3], spacing: [u32; 3]) -> GridKernel {
    let kernel = &grid.kernel;
    let (mut b, copier) = kernel.start_copy();
    let id = b.id(BuiltIn::GlobalInvocationId);
    let spacing: [_; 3] = array::from_fn(|axis| if parts[axis] > 1 { spacing[axis] } else { 1 });
    let span: [_; 3] = array::from_fn(|axis| spacing[axis] * parts[axis]);
    let first: [_; 3] = array::from_fn(|axis| {
        let [block, offset] =
            [Op::Divide, Op::Remainder].map(|op| b.apply_number(op, id[axis], spacing[axis]));
        b.scaled(block, span[axis], offset)
    });
    let varying = (0..3).fold(0, |all, axis| all | Axes::from(parts[axis] > 1) << axis);
    let mut coarsener = Coarsener {
        kernel,
        parts,
        dependence: Dependence::of(kernel, varying),
        copiers: Vec::new(),
        conditions: Conditions::new(kernel),
        left: HashMap::default(),
        b,
    };
    let mut within = Vec::new();
    for part in 0..parts.iter().product() {
        let (b, position) = (&mut coarsener.b, position(part, parts));
        let id = [0, 1, 2].map(|at| b.apply_number(Op::Add, first[at], position[at] * spacing[at]));
        let partial = (0..3).filter(|&axis| !grid.extent[axis].is_multiple_of(span[axis]));
        let tests =
            Vec::from_iter(partial.map(|at| b.apply_number(Op::Less, id[at], grid.extent[at])));
        within.push(b.all(tests));
        let mut copier = copier.sibling();
        copier.set_id(b, id);
        coarsener.copiers.push(copier);
    }
    coarsener.conditions.push(within);
    coarsener.labelled(Label::KERNEL, &kernel.body, None);
    let coarse = GridKernel {
        kernel: checked("coarsening", coarsener.b.finish()),
        extent: array::from_fn(|axis| grid.extent[axis].div_ceil(span[axis]) * spacing[axis]),
    };
    coarse.simplified()
}

fn position(part: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [part % x, part / x % y, part / x / y]
}

/// A truth value for each of a thread's invocations.
type Mask = Vec<Value>;

struct Coarsener<'k> {
    b: Builder,
    kernel: &'k Kernel,
    parts: [u32; 3],
    dependence: Dependence,
    /// One for each of a thread's invocations.
    copiers: Vec<Copier<'k>>,
    conditions: Conditions<Mask>,
    /// For each block that invocations may leave apart, a flag for each that says it has.
    left: HashMap<Label, Vec<Variable>>,
}

impl Coarsener<'_> {
    /// The first invocation that agrees with `part` along these axes.
    fn leader(&self, part: usize, axes: Axes) -> usize {
        let own = position(part as u32, self.parts);
        let kept = |axis: usize| own[axis] * u32::from(axes >> axis & 1);
        ((kept(2) * self.parts[1] + kept(1)) * self.parts[0] + kept(0)) as usize
    }

    fn is_active(&mut self, part: usize) -> Value {
        self.b.all(self.conditions.all().map(|mask| mask[part]))
    }

    /// Adds a block that is skipped where no invocation is active.
    fn if_any(&mut self, write: impl FnOnce(&mut Self)) {
        let each = Vec::from_iter((0..self.copiers.len()).map(|part| self.is_active(part)));
        let any = each.into_iter().reduce(|a, b| self.b.apply(Op::Or, [a, b]));
        let body = self.nested(write);
        self.b.branch(
            any.expect("a thread has an invocation"),
            [body, Block::new()],
        );
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        self.b.open();
        write(self);
        self.b.close()
    }

    fn block(&mut self, block: &[Statement]) {
        let depth = self.conditions.depth();
        for statement in block {
            self.statement(statement);
            let mut labels =
                Vec::from_iter(self.left.keys().copied().filter(|&it| statement.exits(it)));
            labels.sort_unstable();
            for label in labels {
                let stays = self.left[&label].iter().map(|&flag| {
                    let has_left = self.b.load(flag);
                    self.b.apply(Op::Not, [has_left])
                });
                self.conditions.push_within(label, stays.collect());
            }
        }
        self.conditions.truncate(depth);
    }

    fn statement(&mut self, statement: &Statement) {
        let all = 0..self.copiers.len();
        match *statement {
            Statement::Let(value) => all.for_each(|part| self.compute(statement, value, part)),
            Statement::Declare(local, _) => {
                self.conditions.declare(local);
                for part in all {
                    let leader = self.leader(part, self.dependence.variable(local));
                    if leader == part {
                        self.copiers[part].statement(&mut self.b, &mut (), statement);
                    }
                    let new = self.copiers[leader].variable(&mut self.b, local);
                    self.copiers[part].map(local, new);
                }
            }
            Statement::Store(ref place, ..) => {
                all.for_each(|part| self.store(statement, place.variable, part));
            }
            Statement::Barrier(..) => unreachable!("a grid kernel has no barrier"),
            Statement::If(test, _) | Statement::Switch(test, _) => self.branch(statement, test),
            Statement::Loop(label, ref body, span) => self.labelled(label, body, Some(span)),
            Statement::Block(label, ref body) => self.labelled(label, body, None),
            Statement::Exit(label) if self.dependence.diverges(label) => {
                for part in all {
                    let (b, flag) = (&mut self.b, self.left[&label][part]);
                    let leaves = b.all(self.conditions.of_exit(label).map(|mask| mask[part]));
                    let has_left = b.load(flag);
                    let has_left = b.apply(Op::Or, [has_left, leaves]);
                    b.store(flag, has_left);
                }
            }
            Statement::Exit(_) => self.copiers[0].statement(&mut self.b, &mut (), statement),
        }
    }

    fn compute(&mut self, statement: &Statement, value: Value, part: usize) {
        let leader = self.leader(part, self.dependence.value(value));
        let def = &self.kernel[value];
        if leader != part {
            let shared = self.copiers[leader].value(&mut self.b, &mut (), value);
            return self.copiers[part].set(value, shared);
        }
        let Some(place) = def.expression.place() else {
            return self.copiers[part].statement(&mut self.b, &mut (), statement);
        };
        // A load that others share must not count on the guards of this invocation.
        let is_shared = !self.kernel[place.variable].is_writable()
            || self.kernel[place.variable].space == Space::Local;
        let active = if is_shared {
            self.b.literal(false)
        } else {
            self.is_active(part)
        };
        let (b, copier) = (&mut self.b, &mut self.copiers[part]);
        if !def.expression.has_effect() {
            return copier.statement(b, &mut Masked { active }, statement);
        }
        let zero = b.zero(&def.ty);
        let old = b.declare("old", zero);
        b.when(active, |b| {
            copier.statement(b, &mut (), statement);
            let result = copier.value(b, &mut (), value);
            b.store(old, result);
        });
        copier.set(value, b.load(old));
    }

    fn store(&mut self, statement: &Statement, variable: Variable, part: usize) {
        let is_local = self.kernel[variable].space == Space::Local;
        if is_local && self.leader(part, self.dependence.variable(variable)) != part {
            return;
        }
        let (b, copier) = (&mut self.b, &mut self.copiers[part]);
        let happens = b.all(self.conditions.of_store(variable).map(|mask| mask[part]));
        let mut pass = Masked {
            active: b.literal(true),
        };
        b.when(happens, |b| copier.statement(b, &mut pass, statement));
    }

    fn branch(&mut self, statement: &Statement, test: Value) {
        let tests = self
            .copiers
            .iter_mut()
            .map(|it| it.value(&mut self.b, &mut (), test));
        let tests: Mask = tests.collect();
        match statement {
            Statement::If(_, arms) if self.dependence.value(test) == 0 => {
                let arms = arms
                    .each_ref()
                    .map(|arm| self.nested(|coarsener| coarsener.block(arm)));
                self.b.branch(tests[0], arms);
            }
            Statement::Switch(_, cases) if self.dependence.value(test) == 0 => {
                let cases = cases.iter().map(|case| Case {
                    values: case.values.clone(),
                    body: self.nested(|coarsener| coarsener.block(&case.body)),
                });
                let cases = cases.collect();
                self.b.switch(tests[0], cases);
            }
            Statement::If(_, [accept, reject]) => {
                let others = tests
                    .iter()
                    .map(|&it| self.b.apply(Op::Not, [it]))
                    .collect();
                self.masked(tests, accept);
                self.masked(others, reject);
            }
            Statement::Switch(_, cases) => {
                let listed = Vec::from_iter(cases.iter().flat_map(|it| it.values.iter().copied()));
                for case in cases {
                    let mask = tests.iter().map(|&selector| match &case.values[..] {
                        [] => is_none_of(&mut self.b, selector, &listed),
                        own => {
                            let is_other = is_none_of(&mut self.b, selector, own);
                            self.b.apply(Op::Not, [is_other])
                        }
                    });
                    let mask = mask.collect();
                    self.masked(mask, &case.body);
                }
            }
            _ => unreachable!("only a branch has a test"),
        }
    }

    fn masked(&mut self, mask: Mask, arm: &Block) {
        let depth = self.conditions.depth();
        self.conditions.push(mask);
        // A loop is skipped by itself, and stays among the outermost statements, where later passes look for it.
        if count(arm) > SHORT_BRANCH && !arm.iter().any(Statement::has_loop) {
            self.if_any(|coarsener| coarsener.block(arm));
        } else {
            self.block(arm);
        }
        self.conditions.truncate(depth);
    }

    /// A loop has a span, and a block has none.
    fn labelled(&mut self, label: Label, body: &Block, span: Option<crate::Span>) {
        let close = |b: &mut Builder, label, body| match span {
            Some(span) => b.repeat(label, body, span),
            None => b.labelled(label, body),
        };
        if self.dependence.is_serial(label) {
            for part in 0..self.copiers.len() {
                let active = self.is_active(part);
                let copier = &mut self.copiers[part];
                self.b.when(active, |b| {
                    let (label, body) = (copier.relabel(b, label), copier.block(b, &mut (), body));
                    close(b, label, body);
                });
            }
            return;
        }
        self.conditions.enter(label);
        if self.dependence.diverges(label) {
            let no = self.b.literal(false);
            let flags = self.copiers.iter().map(|_| self.b.declare("left", no));
            self.left.insert(label, flags.collect());
            self.block(body);
            self.left.remove(&label);
            return;
        }
        let write = |coarsener: &mut Self| {
            let new = coarsener.copiers[0].relabel(&mut coarsener.b, label);
            let body = coarsener.nested(|coarsener| coarsener.block(body));
            close(&mut coarsener.b, new, body);
        };
        match span {
            // A loop is proved to end only for the invocations that enter it.
            Some(_) => self.if_any(write),
            None if label == Label::KERNEL => self.block(body),
            None => write(self),
        }
    }
}

fn is_none_of(b: &mut Builder, selector: Value, values: &[u64]) -> Value {
    let differs = values.iter().map(|&bits| {
        let value = b.literal(crate::Constant::splat(&b[selector].ty.clone(), bits));
        b.apply(Op::NotEqual, [selector, value])
    });
    let differs = Vec::from_iter(differs);
    b.all(differs)
}
