//! Finds barriers that only some threads of a workgroup may reach. Native wgpu lets them pass.

use naga::{
    Block, Function, Module, Span, Statement,
    valid::{FunctionInfo, ModuleInfo},
};

/// The barriers, and calls that hold one, under a condition that naga knows to differ by thread.
pub(super) fn divergent_barriers(module: &Module, info: &ModuleInfo) -> Vec<Span> {
    let mut found = Vec::new();
    for (index, entry) in module.entry_points.iter().enumerate() {
        let function = &entry.function;
        Walk {
            module: info,
            function,
            info: info.get_entry_point(index),
            found: &mut found,
        }
        .block(&function.body, false);
    }
    found
}

struct Walk<'a> {
    module: &'a ModuleInfo,
    function: &'a Function,
    info: &'a FunctionInfo,
    found: &'a mut Vec<Span>,
}

impl Walk<'_> {
    /// Returns whether only some threads may have returned from within `block`.
    fn block(&mut self, block: &Block, divergent: bool) -> bool {
        let mut some_returned = false;
        for (statement, &span) in block.span_iter() {
            let divergent = divergent || some_returned;
            match statement {
                Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. }
                    if divergent =>
                {
                    self.found.push(span)
                }
                Statement::Call { function, .. }
                    if divergent && !self.module[*function].uniformity.requirements.is_empty() =>
                {
                    self.found.push(span);
                }
                Statement::Return { .. } => some_returned |= divergent,
                Statement::Block(inner) => some_returned |= self.block(inner, divergent),
                Statement::If {
                    condition,
                    accept,
                    reject,
                } => {
                    let divergent = divergent || self.differs_by_thread(*condition);
                    some_returned |= self.block(accept, divergent) | self.block(reject, divergent);
                }
                Statement::Switch { selector, cases } => {
                    let divergent = divergent || self.differs_by_thread(*selector);
                    for case in cases {
                        some_returned |= self.block(&case.body, divergent);
                    }
                }
                Statement::Loop {
                    body, continuing, ..
                } => {
                    some_returned |=
                        self.block(body, divergent) | self.block(continuing, divergent);
                }
                _ => {}
            }
        }
        some_returned
    }

    /// naga calls every local variable non-uniform, which would warn of each counted loop. Only
    /// what comes from the thread's built-ins or from shared memory counts here.
    fn differs_by_thread(&self, condition: naga::Handle<naga::Expression>) -> bool {
        self.info[condition]
            .uniformity
            .non_uniform_result
            .is_some_and(|source| {
                matches!(
                    self.function.expressions[source],
                    naga::Expression::FunctionArgument(_) | naga::Expression::GlobalVariable(_)
                )
            })
    }
}
