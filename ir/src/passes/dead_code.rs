//! Removes the statements that cannot affect a binding.
//!
//! Every binding stays. So do barriers, atomic operations, and loops, which may not end.

use super::checked;
use crate::{Block, Kernel, Label, Space, Statement, Variable};

/// The kernel without unused values, variables that are never read, and branches that do nothing.
#[tracing::instrument(level = "trace", skip_all)]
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

#[cfg(test)]
mod tests {
    use expect_test::{Expect, expect};

    use super::remove_dead_code;
    use crate::testing::{assert_same_buffers, kernel};

    fn check(body: &str, expected: &Expect) {
        let before = kernel(&format!(
            "@group(0) @binding(0) var<storage, read_write> o: array<u32>;
            var<workgroup> tile: array<u32, 4>;
            var<workgroup> count: atomic<u32>;
            @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"
        ));
        let after = remove_dead_code(&before);
        expected.assert_eq(&after.to_string());
        assert_same_buffers(&before, &after);
    }

    #[test]
    fn what_reaches_no_binding_goes() {
        check(
            "let unused = o[i] * 3;
            var unread = i;
            if o[i] > 2 { unread += 1; tile[i] = unread; }
            switch i { case 1 { if o[1] > 2 { break; } unread = 5; } default {} }
            o[i] = i;",
            &expect![[r#"
                @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
                @compute @workgroup_size(4, 1, 1)
                fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
                    o_1[local_invocation_index] = local_invocation_index;
                }
            "#]],
        );
    }

    #[test]
    fn effects_and_the_exits_around_them_stay() {
        check(
            "let unused = atomicAdd(&count, 1);
            workgroupBarrier();
            if i == 3 { return; }
            loop { if i < 2 { break; } o[i] += 1; if o[i] % 4 == 0 { break; } }",
            &expect![[r#"
                @group(0) @binding(0) var<storage, read_write> o_1: array<u32>;
                var<workgroup> count_1: atomic<u32>;
                @compute @workgroup_size(4, 1, 1)
                fn main(@builtin(local_invocation_index) local_invocation_index: u32) {
                    atomicAdd(&count_1, 1u);
                    workgroupBarrier();
                    let v1 = local_invocation_index == 3u;
                    if v1 {
                        return;
                    }
                    'l1: loop {
                        let v2 = local_invocation_index < 2u;
                        if v2 {
                            break 'l1;
                        }
                        let v3 = o_1[local_invocation_index];
                        let v4 = v3 + 1u;
                        o_1[local_invocation_index] = v4;
                        let v5 = o_1[local_invocation_index];
                        let v6 = v5 % 4u;
                        let v7 = v6 == 0u;
                        if v7 {
                            break 'l1;
                        }
                    }
                }
            "#]],
        );
    }
}
