//! Finds the axes of the global id that each value and variable may differ along.
//!
//! It describes several invocations that run in lockstep. Branches that they may take differently are all run, under
//! a mask. What cannot be run so, such as a loop that they may leave at different turns, is *serial*.

use smallvec::SmallVec;

use crate::{BuiltIn, Expression, Kernel, Label, Space, Statement, Value, Variable};

/// A bit for each of the three axes.
pub(crate) type Axes = u8;

pub(crate) struct Dependence {
    values: Vec<Axes>,
    variables: Vec<Axes>,
    labels: Vec<Axes>,
    serial: Vec<bool>,
}

/// The conditions under which a statement runs. A condition matters only to the variables and labels that began before
/// it: an invocation for which it fails never sees the later ones.
pub(crate) struct Conditions<T> {
    stack: Vec<(u32, T)>,
    clock: u32,
    variables: Vec<u32>,
    labels: Vec<u32>,
}

impl<T> Conditions<T> {
    pub fn new(kernel: &Kernel) -> Self {
        Self {
            stack: Vec::new(),
            clock: 0,
            variables: vec![0; kernel.variables.len()],
            labels: vec![0; kernel.labels as usize],
        }
    }

    fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }

    pub fn declare(&mut self, variable: Variable) {
        self.variables[variable.index()] = self.tick();
    }

    pub fn enter(&mut self, label: Label) {
        self.labels[label.index()] = self.tick();
    }

    /// Adds the condition of a branch.
    pub fn push(&mut self, condition: T) {
        let now = self.tick();
        self.stack.push((now, condition));
    }

    /// Adds the condition that an invocation has not left `label`.
    pub fn push_within(&mut self, label: Label, condition: T) {
        self.stack.push((self.labels[label.index()], condition));
    }

    pub fn depth(&self) -> usize {
        self.stack.len()
    }

    pub fn truncate(&mut self, depth: usize) {
        self.stack.truncate(depth);
    }

    fn since(&self, time: u32) -> impl Iterator<Item = &T> {
        let later = self.stack.iter().filter(move |entry| entry.0 > time);
        later.map(|entry| &entry.1)
    }

    /// Those that decide whether a store to a variable happens. For a binding, that is all.
    pub fn of_store(&self, variable: Variable) -> impl Iterator<Item = &T> {
        self.since(self.variables[variable.index()])
    }

    /// Those that decide whether an exit is taken.
    pub fn of_exit(&self, label: Label) -> impl Iterator<Item = &T> {
        self.since(self.labels[label.index()])
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.since(0)
    }
}

impl Dependence {
    /// The invocations differ along the `varying` axes alone.
    pub fn of(kernel: &Kernel, varying: Axes) -> Self {
        let mut search = Search {
            kernel,
            varying,
            found: Self {
                values: vec![0; kernel.values.len()],
                variables: vec![0; kernel.variables.len()],
                labels: vec![0; kernel.labels as usize],
                serial: vec![false; kernel.labels as usize],
            },
            conditions: Conditions::new(kernel),
            open: Vec::new(),
            changed: true,
        };
        for (axes, def) in search.found.values.iter_mut().zip(&kernel.values) {
            if def.expression == Expression::BuiltIn(BuiltIn::GlobalInvocationId) {
                *axes = varying;
            }
        }
        while std::mem::take(&mut search.changed) {
            search.labelled(Label::KERNEL, &kernel.body, false);
        }
        search.found
    }

    pub fn value(&self, value: Value) -> Axes {
        self.values[value.index()]
    }

    pub fn variable(&self, variable: Variable) -> Axes {
        self.variables[variable.index()]
    }

    /// Whether some of the invocations may leave a block before others.
    pub fn diverges(&self, label: Label) -> bool {
        self.labels[label.index()] != 0
    }

    /// Whether each invocation must run a block or a loop by itself.
    pub fn is_serial(&self, label: Label) -> bool {
        self.serial[label.index()]
    }
}

/// The labels outside a statement that it has exits from.
type Exits = SmallVec<[Label; 2]>;

struct Search<'k> {
    kernel: &'k Kernel,
    varying: Axes,
    found: Dependence,
    conditions: Conditions<Axes>,
    /// The enclosing labels, each with whether it is a loop or serial.
    open: Vec<(Label, bool)>,
    changed: bool,
}

fn widen(axes: &mut Axes, more: Axes, changed: &mut bool) {
    *changed |= more & !*axes != 0;
    *axes |= more;
}

impl Search<'_> {
    fn labelled(&mut self, label: Label, body: &[Statement], is_loop: bool) -> Exits {
        let (depth, is_serial) = (self.conditions.depth(), self.found.is_serial(label));
        self.conditions.enter(label);
        if is_serial {
            self.conditions.push(self.varying);
        }
        self.open.push((label, is_loop || is_serial));
        let mut exits = self.block(body);
        self.open.pop();
        self.conditions.truncate(depth);
        exits.retain(|target| *target != label);
        exits
    }

    fn block(&mut self, block: &[Statement]) -> Exits {
        let (depth, mut all) = (self.conditions.depth(), Exits::new());
        for statement in block {
            for label in self.statement(statement) {
                let axes = self.found.labels[label.index()];
                self.conditions.push_within(label, axes);
                if !all.contains(&label) {
                    all.push(label);
                }
            }
        }
        self.conditions.truncate(depth);
        all
    }

    fn statement(&mut self, statement: &Statement) -> Exits {
        let kernel = self.kernel;
        let operands = kernel.operands(statement);
        let own = operands.fold(0, |all, operand| all | self.found.value(operand));
        match *statement {
            Statement::Let(value) => {
                let axes = self.value(value, own);
                widen(
                    &mut self.found.values[value.index()],
                    axes,
                    &mut self.changed,
                );
            }
            Statement::Declare(variable, _) => {
                self.conditions.declare(variable);
                self.assign(variable, own);
            }
            Statement::Store(ref place, ..) => self.assign(place.variable, own),
            Statement::Barrier(..) => {}
            Statement::If(..) | Statement::Switch(..) => {
                let depth = self.conditions.depth();
                self.conditions.push(own);
                let exits = statement.blocks().flat_map(|arm| self.block(arm)).collect();
                self.conditions.truncate(depth);
                return exits;
            }
            Statement::Loop(label, ref body, _) => return self.labelled(label, body, true),
            Statement::Block(label, ref body) => return self.labelled(label, body, false),
            Statement::Exit(label) => {
                self.exit(label);
                return smallvec::smallvec![label];
            }
        }
        Exits::new()
    }

    fn value(&self, value: Value, operands: Axes) -> Axes {
        let kernel = self.kernel;
        let is_serial = |&(label, _): &(Label, bool)| self.found.is_serial(label);
        if self.open.iter().any(is_serial) {
            return self.varying;
        }
        if let Some((BuiltIn::GlobalInvocationId, axis)) = kernel.id_component(value) {
            return self.varying & (1 << axis);
        }
        match kernel[value].expression.place().map(|place| place.variable) {
            Some(local) if kernel[local].space == Space::Local => {
                operands | self.found.variable(local)
            }
            Some(binding) if kernel[binding].is_writable() => self.varying,
            _ => operands,
        }
    }

    fn assign(&mut self, variable: Variable, operands: Axes) {
        let axes = (self.conditions.of_store(variable)).fold(operands, |all, one| all | one);
        widen(
            &mut self.found.variables[variable.index()],
            axes,
            &mut self.changed,
        );
    }

    fn exit(&mut self, label: Label) {
        let axes = self.conditions.of_exit(label).fold(0, |all, one| all | one);
        widen(
            &mut self.found.labels[label.index()],
            axes,
            &mut self.changed,
        );
        let at = self.open.iter().rposition(|open| open.0 == label);
        let left = &self.open[at.expect("an exit is within its label")..];
        // A mask cannot end a loop for some of the invocations.
        if self.found.diverges(label) && left.iter().any(|open| open.1) {
            self.changed |= !std::mem::replace(&mut self.found.serial[label.index()], true);
        }
    }
}
