//! Gathers all values into one buffer, so that changed parameters take one upload.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;
use slotmap::SecondaryMap;

use super::work::{Waves, Work, walk};
use crate::{
    Result, Value,
    device_facts::Limits,
    ensure,
    graph::{Argument, GraphData, LaidOut, ParameterKey, Patch},
};

/// The buffer of values. Those that hold a parameter come first.
#[derive(Clone, Debug, Default)]
pub struct Values {
    /// Its contents, with each parameter's initial value.
    pub bytes: Vec<u8>,
    pub(crate) patches: SecondaryMap<ParameterKey, Vec<Patch>>,
}

/// Each distinct value's offset in the buffer.
pub(super) type Offsets = HashMap<Arc<LaidOut>, u64>;

/// What each value's offset is a multiple of.
pub(super) fn alignment(limits: &Limits) -> usize {
    (limits.uniform_offset_alignment).max(limits.storage_offset_alignment) as usize
}

impl Values {
    #[tracing::instrument(name = "gather_values", level = "debug", skip_all)]
    pub(super) fn gather(
        graph: &GraphData,
        waves: &Waves,
        limits: &Limits,
    ) -> Result<(Self, Offsets)> {
        let alignment = alignment(limits);
        let (mut all, mut values, mut offsets) = (Vec::new(), Self::default(), Offsets::default());
        walk(waves, &mut |work| {
            if let Work::Launch(call) = work {
                all.extend(call.arguments.iter().filter_map(|argument| match argument {
                    Argument::Value(value) => Some(value),
                    _ => None,
                }));
            }
        });
        all.sort_by_key(|value| value.patches.is_empty());
        for value in all {
            offsets
                .entry(value.clone())
                .or_insert_with(|| values.append(value, alignment));
        }
        let (size, allowed) = (values.bytes.len() as u64, limits.max_buffer_size);
        ensure!(
            size <= allowed,
            Unsupported,
            "the values bound in place take {size} bytes, and the device allows {allowed}"
        );
        let mut bytes = std::mem::take(&mut values.bytes);
        for parameter in values.patches.keys() {
            values.write(parameter, &graph.parameters[parameter].initial, &mut bytes)?;
        }
        Ok((Self { bytes, ..values }, offsets))
    }

    pub(super) fn append(&mut self, value: &LaidOut, alignment: usize) -> u64 {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(&value.bytes);
        for patch in &value.patches {
            let patches = self
                .patches
                .entry(patch.parameter)
                .expect("parameters are never removed")
                .or_default();
            patches.push(Patch {
                offset: offset + patch.offset,
                ..patch.clone()
            });
        }
        offset as u64
    }

    /// Checks that `value` fits every place where a parameter stands.
    pub fn check(&self, parameter: ParameterKey, value: &Value) -> Result<()> {
        let mut patches: Vec<&Patch> = self.patches.get(parameter).into_iter().flatten().collect();
        patches.dedup_by(|a, b| a.layout == b.layout);
        patches
            .iter()
            .try_for_each(|patch| patch.write(value, &mut vec![0; patch.layout.size() as usize]))
    }

    /// Writes a parameter's new value into a copy of the buffer, and returns the words that it may have changed.
    pub fn write(
        &self,
        parameter: ParameterKey,
        value: &Value,
        bytes: &mut [u8],
    ) -> Result<Option<Range<usize>>> {
        let mut changed: Option<Range<usize>> = None;
        for patch in self.patches.get(parameter).into_iter().flatten() {
            patch.write(value, &mut bytes[patch.offset..])?;
            let (start, end) = (
                patch.offset / 4 * 4,
                (patch.offset + patch.layout.size() as usize).next_multiple_of(4),
            );
            changed = Some(changed.map_or(start..end, |range| {
                range.start.min(start)..range.end.max(end)
            }));
        }
        Ok(changed)
    }
}
