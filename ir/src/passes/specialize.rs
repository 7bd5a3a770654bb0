//! Makes a kernel that serves one launch alone: its constants, sizes and grid are in the code, and short loops are
//! written out. The passes that restructure a kernel all start from this form.
//!
//! Condition: every launch of the new kernel binds just what is given, on at most the given grid.

use super::{
    Hoisting, IdRanges, bake::bake_all, checked, hoist, promote::promote, redirect::triple,
    simplify, simplify_integers, unroll_short,
};
use crate::{
    Bound, BuiltIn, Constant, Expression, Kernel, Label, Length, Op, Query, Scalar, Space,
    Statement, Type, VariableDef, builder::Builder, visit::depth,
};

/// A larger or deeper kernel is left as it is, as the passes would take long or recurse too far.
const MOST_STATEMENTS: usize = 4000;
const DEEPEST: usize = 32;
/// No device has the workgroup memory for more.
const MOST_ATOMICS: u64 = 1 << 14;

/// `bound` has what each binding is given. It returns `None` for a kernel that is too large.
pub fn specialize(kernel: &Kernel, workgroups: [u32; 3], bound: &[Bound]) -> Option<Kernel> {
    if kernel.statement_count() > MOST_STATEMENTS || depth(&kernel.body) > DEEPEST {
        return None;
    }
    let known = Vec::from_iter(bound.iter().map(|bound| match bound {
        Bound::Buffer(_, words) => words.clone(),
        _ => Vec::new(),
    }));
    let mut kernel = kernel.rewritten(&mut |b: &mut Builder, expression: Expression, ty: Type| {
        let size = match expression {
            Expression::BuiltIn(BuiltIn::NumWorkgroups) => Some(workgroups),
            Expression::Size(variable, query) => b
                .position(variable)
                .and_then(|at| size(b, &b[variable].ty, &bound[at], query)),
            _ => None,
        };
        match size {
            Some(size) => {
                let bits = size.map(u64::from);
                b.literal(Constant::new(ty.clone(), &bits[..ty.components() as usize]))
            }
            None => b.emit(expression, ty),
        }
    });
    // An array of atomics can be copied to workgroup memory only if its type has its length.
    for (&binding, bound) in kernel.bindings.iter().zip(bound) {
        let ty = &mut kernel.variables[binding.index()].ty;
        if let (Some((_, array)), &Bound::Buffer(bytes, _)) = (ty.runtime_array(), bound)
            && let (Type::Atomic(_), Some(len @ 1..=MOST_ATOMICS)) =
                (&array.element, ty.runtime_length(bytes))
            && let Some(fixed) = with_length(ty, len as u32).filter(|it| it.size() <= bytes)
        {
            *ty = fixed;
        }
    }
    // Unrolling makes constants of the bounds of inner loops, and of indices into values.
    for _ in 0..3 {
        let baked = bake_all(&kernel, &known).map(|baked| baked.0);
        kernel = simplify(baked.as_ref().unwrap_or(&kernel));
        if !kernel.body.iter().any(Statement::has_loop) && baked.is_none() {
            break;
        }
        kernel = hoist(&kernel, Hoisting::Tests);
        match unroll_short(&kernel).filter(|it| it.statement_count() <= MOST_STATEMENTS) {
            Some(unrolled) => kernel = unrolled,
            None => break,
        }
    }
    let ranges = IdRanges::of_launch(kernel.workgroup_size, workgroups);
    let kernel = simplify_integers(&kernel, &ranges);
    Some(promote(&kernel).map_or(kernel, |it| simplify_integers(&it, &ranges)))
}

/// A type that ends in a run-time array, with that array's length fixed.
fn with_length(ty: &Type, len: u32) -> Option<Type> {
    match ty {
        Type::Array(array) => Some(Type::array(array.element.clone(), Length::Fixed(len))),
        Type::Struct(of) => {
            let mut members = of.members.clone();
            let last = members.last_mut()?;
            last.ty = with_length(&last.ty, len)?;
            let size = (last.offset + last.ty.size() as u32).next_multiple_of(ty.alignment());
            Some(Type::placed_struct(&of.name, members, size, ty.alignment()))
        }
        _ => None,
    }
}

fn size(kernel: &Kernel, ty: &Type, bound: &Bound, query: Query) -> Option<[u32; 3]> {
    match (bound, query) {
        (&Bound::Buffer(bytes, _), _) => Some([ty.runtime_length(bytes)?.try_into().ok()?; 3]),
        (Bound::Texture(shape, _), Query::Dimensions(level)) => {
            let level = level.map_or(Some(0), |level| kernel.integer(level))?;
            let level = u32::try_from(level)
                .ok()
                .filter(|&it| it < shape.mip_levels)?;
            Some(shape.mip_size(level))
        }
        (Bound::Texture(shape, _), Query::Levels) => Some([shape.mip_levels; 3]),
        (Bound::Texture(shape, _), Query::Layers) => Some([shape.size[2]; 3]),
        _ => None,
    }
}

/// A kernel that may be launched on more workgroups than it is meant for, and leaves the others idle.
///
/// It has one more binding, a uniform `vec4u`. Each axis is meant to have that number of workgroups, divided by its
/// divisor and rounded up.
#[tracing::instrument(level = "trace", skip_all)]
pub fn count_workgroups(kernel: &Kernel, divisors: [u32; 3]) -> Kernel {
    let (mut b, mut copier) = kernel.start_copy();
    let ty = Type::Vector(Scalar::U32, 4);
    let counts = b.binding(VariableDef::new("counts", Space::Uniform, ty));
    let counts = b.load(counts);
    let counts = b.parts(counts);
    let counts = b.construct(BuiltIn::NumWorkgroups.ty(), &counts[..3]);
    // Adding `divisor - 1` first could wrap.
    let divisors = triple(&mut b, divisors);
    let [whole, rest] = [Op::Divide, Op::Remainder].map(|op| b.apply(op, [counts, divisors]));
    let partial = b.apply_number(Op::Min, rest, 1);
    let workgroups = b.apply(Op::Add, [whole, partial]);
    let own = b.built_in(BuiltIn::WorkgroupId);
    let within = b.apply(Op::Less, [own, workgroups]);
    let within = b.apply(Op::AllOf, [within]);
    b.branch(within, [Vec::new(), vec![Statement::Exit(Label::KERNEL)]]);
    copier.set_built_in(BuiltIn::NumWorkgroups, workgroups);
    copier.statements(&mut b, &mut (), &kernel.body);
    checked("counting workgroups", b.finish())
}
