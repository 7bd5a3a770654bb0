//! Lays a workgroup out along one axis, where its own shape would go wrong.

use crate::{BuiltIn, Expression, Kernel, Op, Type, Value, builder::Builder, passes::checked};

/// The invocations along x that llvmpipe runs as one vector.
const LANES: u32 = 8;

/// naga gives the ids among subgroups only to a workgroup with one axis.
pub(super) fn for_subgroups(kernel: Kernel) -> Kernel {
    let is_subgroup_id = |value: Value| {
        let ids = [BuiltIn::SubgroupId, BuiltIn::SubgroupInvocationId];
        matches!(kernel[value].expression, Expression::BuiltIn(id) if ids.contains(&id))
    };
    let is_needed = kernel.workgroup_size[1..] != [1, 1]
        && kernel.any_statement(|statement| kernel.operands(statement).any(is_subgroup_id));
    match is_needed {
        true => flatten(&kernel, kernel.threads()),
        false => kernel,
    }
}

/// Whether llvmpipe would fill up its vectors with idle lanes.
///
/// Those take part in loops, where they load zeros and have ids past the workgroup's size. So they may never leave,
/// and use up the turns that all the lanes share.
pub(super) fn has_idle_lanes(kernel: &Kernel) -> bool {
    !kernel.workgroup_size[0].is_multiple_of(LANES)
}

/// Makes the idle lanes real invocations, which skip the whole kernel.
pub(super) fn for_mesa(kernel: Kernel) -> Kernel {
    match kernel.threads().checked_next_multiple_of(LANES) {
        Some(width) if has_idle_lanes(&kernel) => flatten(&kernel, width),
        _ => kernel,
    }
}

#[tracing::instrument(level = "trace", skip_all)]
fn flatten(kernel: &Kernel, width: u32) -> Kernel {
    let (mut b, mut copier) = kernel.start_copy();
    b.kernel.workgroup_size = [width, 1, 1];
    let [x, y, z] = kernel.workgroup_size;
    let index = b.built_in(BuiltIn::LocalInvocationIndex);
    let is_own = match kernel.threads() {
        threads if threads < width => b.apply_number(Op::Less, index, threads),
        _ => b.literal(true),
    };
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
    b.when(is_own, |b| copier.statements(b, &mut pass, &kernel.body));
    checked("flattening the workgroup", b.finish())
}
