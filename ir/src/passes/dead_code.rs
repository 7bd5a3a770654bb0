//! Removes the statements that cannot affect a binding.
//!
//! Every binding stays. So do barriers, atomic operations, and loops, which may not end.

use super::checked;
use crate::{Block, Kernel, Label, Space, Statement, Variable};

/// The kernel without unused values, variables that are never read, and branches that do nothing.
pub fn remove_dead_code(kernel: &Kernel) -> Kernel {
    let (live, mut kernel) = (Graph::of(kernel).live(), kernel.clone());
    if live.iter().all(|&live| live) {
        return kernel;
    }
    retain(&mut kernel.body, &mut live.into_iter());
    checked("removing dead code", kernel.rewritten(&mut ()))
}

/// The kernel's statements, numbered in the order of the text, and what each needs.
struct Graph<'a> {
    kernel: &'a Kernel,
    /// Each statement, and the one that it is in.
    statements: Vec<(&'a Statement, Option<usize>)>,
    /// The statement that computes each value.
    definitions: Vec<Option<usize>>,
    /// The statements that declare or store to each variable.
    stores: Vec<Vec<usize>>,
    /// The exits from each label.
    exits: Vec<Vec<usize>>,
    /// The statements that are known to be needed, and not yet followed.
    pending: Vec<usize>,
}

impl<'a> Graph<'a> {
    fn of(kernel: &'a Kernel) -> Self {
        let mut graph = Self {
            kernel,
            statements: Vec::new(),
            definitions: vec![None; kernel.values.len()],
            stores: vec![Vec::new(); kernel.variables.len()],
            exits: vec![Vec::new(); kernel.labels as usize],
            pending: Vec::new(),
        };
        graph.add(&kernel.body, None);
        graph
    }

    fn add(&mut self, block: &'a Block, parent: Option<usize>) {
        for statement in block {
            let at = self.statements.len();
            self.statements.push((statement, parent));
            match *statement {
                Statement::Let(value) => {
                    self.definitions[value.index()] = Some(at);
                    let has_effect = self.kernel[value].expression.has_effect();
                    self.pending.extend(has_effect.then_some(at));
                }
                Statement::Declare(variable, _) => self.add_store(variable, at),
                Statement::Store(ref place, ..) => self.add_store(place.variable, at),
                Statement::Barrier(..) | Statement::Loop(..) | Statement::Exit(Label::KERNEL) => {
                    self.pending.push(at);
                }
                Statement::Exit(label) => self.exits[label.index()].push(at),
                Statement::If(..) | Statement::Switch(..) | Statement::Block(..) => {}
            }
            for inner in statement.blocks() {
                self.add(inner, Some(at));
            }
        }
    }

    fn add_store(&mut self, variable: Variable, at: usize) {
        match self.kernel[variable].space {
            Space::Local | Space::Workgroup => self.stores[variable.index()].push(at),
            _ => self.pending.push(at),
        }
    }

    /// Whether each statement is needed.
    fn live(mut self) -> Vec<bool> {
        let mut live = vec![false; self.statements.len()];
        while let Some(at) = self.pending.pop() {
            if std::mem::replace(&mut live[at], true) {
                continue;
            }
            let (statement, parent) = self.statements[at];
            let operands = self.kernel.operands(statement);
            let definitions = operands.filter_map(|value| self.definitions[value.index()]);
            self.pending.extend(definitions.chain(parent));
            if let Some(label) = statement.label() {
                self.pending.append(&mut self.exits[label.index()]);
            }
            if let Statement::Let(value) = *statement {
                for variable in self.kernel[value].expression.variables() {
                    self.pending.append(&mut self.stores[variable.index()]);
                }
            }
        }
        live
    }
}

fn retain(block: &mut Block, live: &mut impl Iterator<Item = bool>) {
    block.retain_mut(|statement| {
        let is_live = live.next() == Some(true);
        statement.blocks_mut().for_each(|inner| retain(inner, live));
        is_live
    });
}
