//! Counts the turns of each loop that has an index.
//!
//! To the passes before this one, an index is a parameter. A kernel at the start of each turn writes it to all its places
//! in the buffer of values, so the backend has nothing to do, and the count goes on across submissions.

use std::{collections::BTreeSet, sync::Arc};

use kernelgraph_ir::Type;
use smallvec::smallvec;

use super::{
    gate::builtin,
    values::{Offsets, Values, alignment},
    work::{Waves, Work, walk},
};
use crate::{
    Result,
    device_facts::Limits,
    ensure,
    graph::{Argument, ParameterKey},
};

pub(super) fn count(
    waves: &mut Waves,
    values: &mut Values,
    offsets: &mut Offsets,
    limits: &Limits,
) -> Result<()> {
    for wave in waves {
        let mut resets = Vec::new();
        for work in wave.iter_mut() {
            let Work::Block {
                control,
                body,
                node,
            } = work
            else {
                continue;
            };
            count(body, values, offsets, limits)?;
            let places = control.index.map(|index| places(body, index, offsets));
            let Some(places) = places.filter(|it| !it.is_empty()) else {
                continue;
            };
            // The first word only keeps the counters of two like loops apart.
            let (distinct, len) = (values.bytes.len() as u32, places.len() as u32);
            let words = Vec::from_iter([distinct].into_iter().chain(places).chain([0, len]));
            let counter = Arc::new(builtin::words(&words));
            offsets.insert(counter.clone(), values.append(&counter, alignment(limits)));
            let (size, allowed) = (
                values.bytes.len() as u64,
                limits.max_storage_binding_size.min(u32::MAX.into()),
            );
            ensure!(
                size <= allowed,
                Unsupported,
                "the values bound in place take {size} bytes, and with a loop index the device allows {allowed}"
            );
            let [reset, next] = builtin::count_index(counter, &smallvec![*node]).map(Work::Launch);
            body.insert(0, vec![next]);
            resets.push(reset);
        }
        // A wave's launches are encoded before its blocks.
        wave.append(&mut resets);
    }
    Ok(())
}

/// Where an index stands in the buffer of values, in the form that the kernel takes.
fn places(body: &Waves, index: ParameterKey, offsets: &Offsets) -> BTreeSet<u32> {
    let mut places = BTreeSet::new();
    walk(body, &mut |work| {
        let Work::Launch(call) = work else { return };
        for argument in &call.arguments {
            if let Argument::Value(value) = argument {
                let patches = value.patches.iter().filter(|it| it.parameter == index);
                places.extend(patches.map(|patch| {
                    let word = (offsets[value] + patch.offset as u64) / 4;
                    2 * word as u32 + u32::from(patch.layout == Type::F32)
                }));
            }
        }
    });
    places
}
