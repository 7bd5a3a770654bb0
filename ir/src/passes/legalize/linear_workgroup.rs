//! Lays a workgroup out along one axis if the kernel asks for its ids among subgroups, as naga gives those to no other.

use crate::{BuiltIn, Expression, Kernel, Op, Type, Value, builder::Builder, passes::checked};

pub(super) fn flatten(kernel: Kernel) -> Kernel {
    let [x, y, z] = kernel.workgroup_size;
    let is_subgroup_id = |value: Value| {
        let ids = [BuiltIn::SubgroupId, BuiltIn::SubgroupInvocationId];
        matches!(kernel[value].expression, Expression::BuiltIn(id) if ids.contains(&id))
    };
    if [y, z] == [1, 1]
        || !kernel.any_statement(|statement| kernel.operands(statement).any(is_subgroup_id))
    {
        return kernel;
    }
    let (mut b, mut copier) = kernel.start_copy();
    b.kernel.workgroup_size = [kernel.threads(), 1, 1];
    let index = b.built_in(BuiltIn::LocalInvocationIndex);
    let (index, size) = (b.splat(index, 3), b.literal([x, y, z]));
    let strides = b.literal([1, x, x.saturating_mul(y)]);
    let steps = b.apply(Op::Divide, [index, strides]);
    let local = b.apply(Op::Remainder, [steps, size]);
    let group = b.built_in(BuiltIn::WorkgroupId);
    let corner = b.apply(Op::Multiply, [group, size]);
    let global = b.apply(Op::Add, [corner, local]);
    let mut pass = |b: &mut Builder, expression: Expression, ty: Type| match expression {
        Expression::BuiltIn(BuiltIn::LocalInvocationId) => local,
        Expression::BuiltIn(BuiltIn::GlobalInvocationId) => global,
        _ => b.emit(expression, ty),
    };
    copier.statements(&mut b, &mut pass, &kernel.body);
    checked("flattening the workgroup", b.finish())
}
