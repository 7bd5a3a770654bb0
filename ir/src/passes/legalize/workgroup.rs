//! Zeroes each workgroup variable that may be read before it is written, with all the invocations at once.
//!
//! It stands in for wgpu's own zeroing, which one invocation does, for every variable, and which takes OpenGL's
//! compiler minutes for a large array.

use super::initialized;
use crate::{
    Barrier, BuiltIn, Kernel, Op, Place, Type, Value, Variable, builder::Builder, passes::checked,
};

/// The stores that an invocation makes in one turn of a loop. There are several, so that few turns count against
/// Mesa's cap.
const STORES_PER_TURN: u32 = 16;

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn zero(kernel: Kernel) -> Kernel {
    let variables = initialized::read_before_written(&kernel);
    if variables.is_empty() {
        return kernel;
    }
    let (mut b, mut copier) = kernel.start_copy();
    for old in variables {
        let (variable, def) = (copier.variable(&mut b, old), &kernel[old]);
        b.span = def.span;
        zero_parts(&mut b, variable, &def.ty, &mut Vec::new());
    }
    b.barrier(Barrier::Workgroup);
    copier.statements(&mut b, &mut (), &kernel.body);
    checked("zeroing workgroup memory", b.finish())
}

/// One step into a variable.
#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Into every one of this many elements.
    Elements(u32),
}

/// Zeroes all that `path` leads to, which has the type `ty`.
fn zero_parts(b: &mut Builder, variable: Variable, ty: &Type, path: &mut Vec<Step>) {
    let parts: Vec<_> = match ty {
        Type::Array(array) => {
            let count = ty.part_count().expect("a fixed length");
            vec![(Step::Elements(count), &array.element)]
        }
        Type::Struct(of) => {
            let members = of.members.iter().zip(0..);
            members
                .map(|(one, at)| (Step::Member(at), &one.ty))
                .collect()
        }
        _ => return zero_leaves(b, variable, path),
    };
    for (step, part) in parts {
        path.push(step);
        zero_parts(b, variable, part, path);
        path.pop();
    }
}

/// Numbers what `path` leads to, and deals those numbers out to the invocations in rounds.
fn zero_leaves(b: &mut Builder, variable: Variable, path: &[Step]) {
    let total = path.iter().fold(1_u32, |total, step| match step {
        Step::Elements(count) => total.saturating_mul(*count),
        Step::Member(_) => total,
    });
    let (threads, own) = (b.threads(), b.built_in(BuiltIn::LocalInvocationIndex));
    let (turn, mut done) = (threads.saturating_mul(STORES_PER_TURN), 0);
    if total > turn {
        done = total - total % turn;
        let bounds = [0, done].map(|bound| b.literal(bound));
        b.counted_loop(bounds, turn, |b, start| {
            let first = b.apply(Op::Add, [own, start]);
            for round in 0..STORES_PER_TURN {
                let leaf = b.apply_number(Op::Add, first, round * threads);
                zero_leaf(b, variable, path, leaf, total);
            }
        });
    }
    for start in (done..total).step_by(threads as usize) {
        let has_one = match total - start {
            left if left < threads => b.apply_number(Op::Less, own, left),
            _ => b.literal(true),
        };
        b.when(has_one, |b| {
            let leaf = b.apply_number(Op::Add, own, start);
            zero_leaf(b, variable, path, leaf, total);
        });
    }
}

fn zero_leaf(b: &mut Builder, variable: Variable, path: &[Step], leaf: Value, total: u32) {
    let (mut place, mut each, mut within) = (Place::from(variable), total, leaf);
    place.in_bounds = true;
    for &step in path {
        place.indices.push(match step {
            Step::Member(at) => b.literal(at),
            Step::Elements(count) => {
                each /= count;
                let index = b.apply_number(Op::Divide, within, each);
                within = b.apply_number(Op::Remainder, within, each);
                index
            }
        });
    }
    let zero = b.zero(&b.access_type(&place));
    b.store(place, zero);
}
