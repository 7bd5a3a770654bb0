//! Gives each thread several invocations, and interleaves them so that their loads are in flight together.
//!
//! Condition: the kernel looks at no id but the global one, has no workgroup memory, and none of its outermost
//! statements returns. The dispatch has a [`PARTS`]th of the workgroups along the axis.

use super::{checked, redirect::triple};
use crate::{BuiltIn, Expression, Kernel, Op, Type, builder::Builder, copy::Copier, recipe::PARTS};

/// Each workgroup does the work of [`PARTS`] neighbours along `axis`. Neighbouring threads keep neighbouring ids.
pub fn spread(kernel: &Kernel, axis: usize) -> Kernel {
    let (mut b, _) = kernel.start_copy();
    let mut tile = kernel.workgroup_size;
    tile[axis] *= PARTS;
    let (group, local) = (
        b.built_in(BuiltIn::WorkgroupId),
        b.built_in(BuiltIn::LocalInvocationId),
    );
    let tile = triple(&mut b, tile);
    let corner = b.apply(Op::Multiply, [group, tile]);
    let first = b.apply(Op::Add, [corner, local]);
    let parts = (0..PARTS).map(|part| {
        let mut step = [0; 3];
        step[axis] = part * kernel.workgroup_size[axis];
        let (step, mut copier) = (triple(&mut b, step), Copier::new(kernel));
        kernel
            .bindings
            .iter()
            .zip(&b.bindings)
            .for_each(|(&old, &new)| copier.map(old, new));
        (copier, b.apply(Op::Add, [first, step]))
    });
    let mut parts: Vec<_> = parts.collect();
    for statement in &kernel.body {
        for (copier, global) in &mut parts {
            let mut pass = |b: &mut Builder, expression: Expression, ty: Type| match expression {
                Expression::BuiltIn(BuiltIn::GlobalInvocationId) => *global,
                other => b.emit(other, ty),
            };
            copier.statement(&mut b, &mut pass, statement);
        }
    }
    checked("spread", b.finish())
}
