//! Gives a kernel the fewest bindings: those that it uses, with equal ones merged, and writable only if written.
//!
//! Condition: bindings with equal keys are given the same thing.

use std::hash::Hash;

use foldhash::HashMap;

use super::{checked, simplify};
use crate::{Kernel, Space, VariableDef, builder::Builder, copy::Copier};

/// `keys` has one for each binding. It returns the new kernel, and the old position of each of its bindings.
#[tracing::instrument(level = "trace", skip_all)]
pub fn rebind<K: Eq + Hash>(kernel: &Kernel, keys: &[K]) -> (Kernel, Vec<usize>) {
    let (used, assigned) = (kernel.used_variables(), kernel.assigned(&kernel.body));
    let (mut b, mut copier) = (Builder::new(kernel.workgroup_size), Copier::new(kernel));
    let (mut merged, mut positions) = (HashMap::default(), Vec::new());
    for (position, (&old, key)) in kernel.bindings.iter().zip(keys).enumerate() {
        if used.binary_search(&old).is_err() {
            continue;
        }
        let def = &kernel[old];
        let is_storage = matches!(def.space, Space::ReadOnly | Space::Writable);
        let new = *merged
            .entry((key, is_storage, &def.ty, def.attributes))
            .or_insert_with(|| {
                positions.push(position);
                let mut def = def.clone();
                if can_be_read_only(&def) {
                    def.space = Space::ReadOnly;
                }
                b.binding(def)
            });
        if is_storage && assigned.binary_search(&old).is_ok() {
            b.kernel.variables[new.index()].space = Space::Writable;
        }
        copier.map(old, new);
    }
    copier.statements(&mut b, &mut (), &kernel.body);
    (simplify(&checked("rebinding", b.finish())), positions)
}

/// The same kernel, with each storage buffer that it never writes declared read-only. Its loads can then be shared.
///
/// Condition: no other binding is given the same buffer.
pub fn demote_unwritten(kernel: &Kernel) -> Kernel {
    let (assigned, mut new) = (kernel.assigned(&kernel.body), kernel.clone());
    for binding in kernel.bindings.iter().filter(|it| !assigned.contains(it)) {
        if can_be_read_only(&kernel[*binding]) {
            new.variables[binding.index()].space = Space::ReadOnly;
        }
    }
    new
}

/// WGSL wants atomics and coherent memory to be writable.
fn can_be_read_only(def: &VariableDef) -> bool {
    def.space == Space::Writable && !def.ty.has_atomic() && def.attributes.is_empty()
}
