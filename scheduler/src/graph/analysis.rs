//! Tells the analysis what is known of a launch: its grid, its sizes and its constants.

use std::sync::Arc;

use kernelgraph_ir::{
    Scalar, Type,
    analysis::{BindingFacts, Facts, Summary, U32Range},
};

use super::{Amount, Argument, Coverage, GraphData, LaidOut, Launch, Workgroups};
use crate::Access;

/// The most words of a value that are known to the analysis.
const MOST_WORDS: usize = 64;

impl GraphData {
    /// What a launch does on any run. `None` if its kernel is too large to follow.
    pub(crate) fn summary(&self, launch: &Launch) -> Option<Arc<Summary>> {
        self.kernels[launch.kernel].summary(self.facts(launch))
    }

    /// The most loop turns of one invocation, if every loop that a launch can reach is proved to end.
    pub(crate) fn most_turns(&self, launch: &Launch) -> Option<u64> {
        if self.kernels[launch.kernel].properties().loops == 0 {
            return Some(0);
        }
        let summary = self.summary(launch)?;
        summary.endless_loop.is_none().then_some(summary.turns)
    }

    /// Marks the arguments that a launch is proved to overwrite, and the promises that it is proved to break.
    pub(crate) fn prove_whole_writes(&self, launch: &mut Launch) {
        let bindings = &self.kernels[launch.kernel].bindings;
        let is_promised = |it: &Argument| matches!(it, Argument::Slice(_, it) if it.is_promised());
        if !(bindings
            .iter()
            .any(|binding| binding.access == Access::Write)
            || launch.arguments.iter().any(is_promised))
        {
            return;
        }
        let summary = self.summary(launch);
        for (index, (argument, binding)) in launch.arguments.iter_mut().zip(bindings).enumerate() {
            let Argument::Slice(slice, coverage) = argument else {
                continue;
            };
            let usage = summary.as_ref().map(|summary| summary.usage(index));
            // The analysis follows the stores to a texture only if it is write-only.
            let is_buffer = self.resources[slice.resource].texture().is_none();
            let misses = usage.is_some_and(|usage| usage.map_or(is_buffer, |usage| usage.misses));
            let is_whole = usage.flatten().is_some_and(|usage| usage.whole);
            *coverage = match coverage.is_promised() {
                _ if is_whole && binding.access == Access::Write => Coverage::Proved,
                true if misses => Coverage::Refuted,
                true => Coverage::Promised,
                false => Coverage::Partial,
            };
        }
    }

    fn facts(&self, launch: &Launch) -> Facts {
        let workgroups = match launch.workgroups {
            Workgroups::Indirect(_) => [U32Range::ANY; 3],
            Workgroups::Direct(axes) => axes.map(|amount| match amount {
                Amount::Fixed(count) => U32Range::exactly(count),
                Amount::Variable { .. } => U32Range::up_to(amount.max(self)),
            }),
        };
        let control_inputs = &self.kernels[launch.kernel].properties().control_inputs;
        let bindings = launch
            .arguments
            .iter()
            .enumerate()
            .filter_map(|(binding, argument)| {
                let (size, words) = match argument {
                    Argument::Slice(slice, _) => match self.resources[slice.resource].texture() {
                        Some(shape) => {
                            let size = shape.mip_size(slice.start as u32);
                            (
                                size.into_iter().map(u64::from).product(),
                                size.map(U32Range::exactly).into(),
                            )
                        }
                        None => (slice.len().next_multiple_of(4), Vec::new()),
                    },
                    // Leaving out what cannot matter lets launches that differ only in it share an analysis.
                    Argument::Value(value) if !control_inputs.contains(&binding) => {
                        (value.bytes.len() as u64, Vec::new())
                    }
                    Argument::Value(value) => (value.bytes.len() as u64, self.words_of(value)),
                    Argument::Sampler(_) => return None,
                };
                Some(BindingFacts {
                    binding,
                    size,
                    words,
                })
            });
        Facts {
            workgroups,
            bindings: bindings.collect(),
        }
    }

    fn words_of(&self, value: &LaidOut) -> Vec<U32Range> {
        let mut words: Vec<_> = value
            .words()
            .take(MOST_WORDS)
            .map(U32Range::exactly)
            .collect();
        for patch in &value.patches {
            let range = match (&patch.layout, self.parameters[patch.parameter].max) {
                (Type::Scalar(Scalar::U32 | Scalar::I32), Some(max)) => U32Range::up_to(max),
                _ => U32Range::ANY,
            };
            patch.fill(&mut words, range);
        }
        words
    }
}
