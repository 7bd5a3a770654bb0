//! Follows the data back from branches and indices to the module's variables.

use foldhash::{HashSet, HashSetExt};
use naga::{Expression, GlobalVariable, Handle, Statement};

use super::Entry;
use super::traits::Reached;
use super::walk::{for_each_statement, operands, root_of};

/// The variables that any branch, and maybe any index, depends on, found by following the data back.
pub(super) fn sources(
    entry: Entry<'_>,
    functions: &[Reached<'_>],
    of_indices: bool,
) -> Vec<Handle<GlobalVariable>> {
    let mut statements = Vec::new();
    for (at, &(_, function, _)) in functions.iter().enumerate() {
        for_each_statement(&function.body, &mut |statement| {
            statements.push((at, statement))
        });
    }
    let tests = statements
        .iter()
        .filter_map(|&(at, statement)| match *statement {
            Statement::If {
                condition: test, ..
            }
            | Statement::Switch { selector: test, .. }
            | Statement::Loop {
                break_if: Some(test),
                ..
            } => Some((at, test)),
            _ => None,
        });
    let mut pending: Vec<_> = tests.collect();
    for (at, &(_, function, _)) in functions.iter().enumerate().filter(|_| of_indices) {
        pending.extend(function.expressions.iter().filter_map(
            |(_, expression)| match *expression {
                Expression::Access { index, .. } => Some((at, index)),
                _ => None,
            },
        ));
    }
    let (mut seen, mut globals) = (HashSet::new(), Vec::new());
    while let Some((at, handle)) = pending.pop() {
        let (name, function, _) = functions[at];
        let expression = &function.expressions[handle];
        match *expression {
            _ if !seen.insert((at, handle)) => continue,
            // The length of an array is the same for all, even if the array is written.
            Expression::ArrayLength(_) => continue,
            Expression::GlobalVariable(global) => globals.push(global),
            Expression::LocalVariable(_)
            | Expression::FunctionArgument(_)
            | Expression::CallResult(_) => {
                for &(other, statement) in &statements {
                    let names_it =
                        |pointer| other == at && root_of(function, pointer) == expression;
                    match (statement, expression) {
                        (&Statement::Store { pointer, value }, _) if names_it(pointer) => {
                            pending.extend([(at, pointer), (at, value)]);
                        }
                        (
                            Statement::Call {
                                function: callee,
                                arguments,
                                ..
                            },
                            &Expression::FunctionArgument(index),
                        ) if Some(*callee) == name => {
                            pending.push((other, arguments[index as usize]));
                        }
                        // A callee may store anything through a pointer.
                        (Statement::Call { arguments, .. }, Expression::LocalVariable(_))
                            if arguments.iter().copied().any(names_it) =>
                        {
                            return entry
                                .module
                                .global_variables
                                .iter()
                                .map(|global| global.0)
                                .collect();
                        }
                        (
                            &Statement::Return { value: Some(value) },
                            &Expression::CallResult(callee),
                        ) if functions[other].0 == Some(callee) => {
                            pending.push((other, value));
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        pending.extend(
            operands(expression)
                .into_iter()
                .map(|operand| (at, operand)),
        );
    }
    globals
}
