//! Gathers the bodies of one step into as few dispatches as fit the device.

use std::rc::Rc;

use indexmap::IndexMap;
use smallvec::SmallVec;

use super::assemble::{Assembly, Lanes, PackOf, Target, assemble};
use super::body::{CodeKey, FusedSequence};
use super::cut::longest_fit;
use super::model::{Argument, Limits, Scope};

/// Bodies that are one dispatch.
pub(super) struct Batch<'b> {
    pub bodies: Vec<&'b FusedSequence>,
    /// `None` if they run as written.
    pub assembly: Option<Assembly>,
}

pub(super) fn can_batch(form: &CodeKey, limits: &Limits) -> bool {
    form.grid.fixed().is_some_and(|counts| {
        let axes = counts.into_iter().chain(form.workgroup_size);
        axes.map(u64::from).fold(1, u64::saturating_mul) <= limits.batched_threads
    })
}

/// Bodies can be lanes of one branch if this is the same for each slot.
fn buffers_of(body: &FusedSequence, pack_of: PackOf<'_>) -> SmallVec<[Target; 4]> {
    let slots = body.form.slots.iter().zip(&body.slot_bindings);
    let targets = slots.map(|(slot, slot_binding)| match slot_binding.argument {
        argument @ Argument::Buffer { resource, .. } if slot.variable.fits_window(argument) => {
            pack_of(resource).map_or(Target::Whole(resource), Target::Pack)
        }
        argument => Target::Exact(argument),
    });
    targets.collect()
}

pub(super) fn batch<'b>(
    bodies: impl Iterator<Item = &'b FusedSequence>,
    scope: &Scope<'_>,
    pack_of: PackOf<'_>,
) -> Vec<Batch<'b>> {
    type Ordered<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;
    let assemble =
        |branches: &[&Lanes<'_>]| assemble(branches, pack_of, scope.resources, scope.limits);
    let alone = |lanes: &Lanes<'b>| {
        let rewritten = lanes.len() > 1 || lanes[0].members.len() > 1;
        Batch {
            bodies: lanes.to_vec(),
            assembly: rewritten.then(|| assemble(&[lanes]).ok()).flatten(),
        }
    };
    let mut batches = Vec::new();
    let mut shapes: Ordered<_, Ordered<_, Vec<&FusedSequence>>> = Ordered::default();
    for body in bodies {
        match body.form.grid.fixed() {
            Some([_, y, z]) if can_batch(&body.form, scope.limits) => {
                // Workgroup memory and barriers would slow the branches that have none.
                let cooperates = body.form.workgroup_bytes > 0 || body.form.sequence.barriers;
                let alike = shapes
                    .entry((body.form.workgroup_size, y, z, cooperates))
                    .or_default();
                alike
                    .entry((Rc::as_ptr(&body.form), buffers_of(body, pack_of)))
                    .or_default()
                    .push(body);
            }
            _ => batches.push(alone(&[body])),
        }
    }
    for alike in shapes.values() {
        let mut branches = Vec::new();
        for lanes in alike.values() {
            branches.extend(split(lanes, |lanes| assemble(&[lanes])).map(|(lanes, _)| lanes));
        }
        for (branches, assembly) in split(&branches, assemble) {
            batches.push(match assembly {
                Some(assembly) => Batch {
                    bodies: branches.concat(),
                    assembly: Some(assembly),
                },
                None => alone(branches[0]),
            });
        }
    }
    batches
}

/// Splits `items` into runs that `attempt` accepts. A run of one is not attempted.
fn split<I, T, E>(
    items: &[I],
    attempt: impl Fn(&[I]) -> Result<T, E>,
) -> impl Iterator<Item = (&[I], Option<T>)> {
    let (mut rest, mut guess) = (items, items.len());
    std::iter::from_fn(move || {
        let (fit, _) = longest_fit(rest.len(), guess, |count| {
            attempt(&rest[..count]).map(|result| (count, result))
        });
        let (count, result) = fit.map_or((1, None), |(count, result)| (count, Some(result)));
        guess = count;
        Some((rest.split_off(..count)?, result))
    })
}
