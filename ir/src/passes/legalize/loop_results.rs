//! Keeps what a loop has loaded for the invocations that leave it early, on Mesa's software devices.
//!
//! llvmpipe runs a loop until every lane has left it, and a load gives zero to the lanes that already have. So a value
//! that is loaded before a loop's exits, and used after them, is lost. A further exit at the top, which is never taken,
//! leaves no such value: Mesa must then choose by the exit, and it does that for each lane as the lane leaves.

use std::mem::take;

use crate::{
    Block, BuiltIn, Expression, Kernel, Op, Space, Statement, Value, builder::Builder,
    passes::checked,
};

/// The kernel's exits must be structured already.
#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn keep(mut kernel: Kernel) -> Kernel {
    if !may_be_lost(&kernel) {
        return kernel;
    }
    let mut body = take(&mut kernel.body);
    let mut b = Builder::extending(kernel);
    let workgroup = b.built_in(BuiltIn::WorkgroupId);
    let x = b.part(workgroup, 0);
    let never = b.apply_number(Op::Equal, x, u32::MAX);
    add_exits(&b, &mut body, never);
    b.append(body);
    checked("keeping the results of loops", b.finish())
}

pub(super) fn may_be_lost(kernel: &Kernel) -> bool {
    kernel.any_statement(|statement| loads_before_it_exits(kernel, statement))
}

fn add_exits(kernel: &Kernel, block: &mut Block, never: Value) {
    for statement in block {
        if loads_before_it_exits(kernel, statement)
            && let Statement::Loop(label, body, _) = statement
        {
            let exit = vec![Statement::Exit(*label)];
            body.insert(0, Statement::If(never, [exit, Block::new()]));
        }
        for inner in statement.blocks_mut() {
            add_exits(kernel, inner, never);
        }
    }
}

fn loads_before_it_exits(kernel: &Kernel, statement: &Statement) -> bool {
    let Statement::Loop(label, body, _) = statement else {
        return false;
    };
    let mut loads = |statement: &Statement| match *statement {
        Statement::Let(value) => match &kernel[value].expression {
            Expression::Apply(..) | Expression::Size(..) => false,
            // A local variable is in a register, unless an index makes Mesa keep it in memory.
            Expression::Load(place) if kernel[place.variable].space == Space::Local => {
                (place.indices.iter()).any(|&index| kernel.constant(index).is_none())
            }
            _ => true,
        },
        _ => false,
    };
    let first_exit = body.iter().position(|statement| statement.exits(*label));
    first_exit.is_some_and(|at| body[..=at].iter().any(|one| one.any(&mut loads)))
}
