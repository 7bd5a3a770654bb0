//! Analyses a graph's launches, once for each kernel, grid, set of sizes and set of constants.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use naga::valid::ModuleInfo;
use naga::{GlobalVariable, Handle, Module};
use smallvec::SmallVec;

use super::{BindingFacts, Entry, Facts, Summary, Traits, Word, analyze};
use crate::Access;
use crate::graph::{Amount, Argument, Coverage, GraphData, LaidOut, Launch, Workgroups};
use crate::shader::{KernelDef, ScalarType, TypeLayout};

/// The most words of a value that are known to the analysis.
const MOST_WORDS: usize = 64;
const MOST_SUMMARIES: usize = 4096;

/// What a kernel remembers of its analyses.
#[derive(Default)]
pub(crate) struct Analyses {
    prepared: OnceLock<Prepared>,
    summaries: Mutex<HashMap<Facts, Option<Arc<Summary>>>>,
}

impl fmt::Debug for Analyses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Analyses").finish_non_exhaustive()
    }
}

pub(crate) struct Prepared {
    /// The module with overrides applied, if it has any.
    resolved: Option<(Module, ModuleInfo)>,
    index: usize,
    /// The variable of each of the kernel's bindings.
    pub globals: Vec<Handle<GlobalVariable>>,
    pub traits: Traits,
}

impl KernelDef {
    /// Only for a kernel that has a [shape](Self::shape), as every launched one has.
    pub(crate) fn prepared(&self) -> &Prepared {
        self.analyses.prepared.get_or_init(|| {
            let (module, info, index) = self
                .resolved()
                .expect("a launched kernel's overrides apply");
            let used = info.get_entry_point(index);
            let globals = self.bindings.iter().map(|binding| {
                let slot = Some(naga::ResourceBinding {
                    group: binding.group,
                    binding: binding.binding,
                });
                let mut variables = module.global_variables.iter();
                variables
                    .find(|(handle, variable)| {
                        variable.binding == slot && !used[*handle].is_empty()
                    })
                    .map(|found| found.0)
            });
            let globals: Option<Vec<_>> = globals.collect();
            let entry = Entry {
                module: &module,
                info: &info,
                index,
            };
            let mut traits = self.shader.nesting.with_stack(|| Traits::of(entry));
            if self.shader.nesting.is_deep() {
                traits.obstacle = Some(("very deep nesting", naga::Span::UNDEFINED));
            }
            if globals.is_none() {
                traits.obstacle =
                    Some(("a binding that its overrides remove", naga::Span::UNDEFINED));
            }
            let overridden = !self.shader.module.overrides.is_empty();
            let resolved = overridden.then(|| (module.into_owned(), info.into_owned()));
            Prepared {
                resolved,
                index,
                globals: globals.unwrap_or_default(),
                traits,
            }
        })
    }

    pub(crate) fn entry(&self) -> Entry<'_> {
        let Prepared {
            resolved, index, ..
        } = self.prepared();
        let (module, info) = resolved.as_ref().map_or(
            (&self.shader.module, &self.shader.info),
            |(module, info)| (module, info),
        );
        Entry {
            module,
            info,
            index: *index,
        }
    }
}

impl GraphData {
    /// What a launch does on any run. `None` if its kernel is too large to follow.
    pub(crate) fn summary(&self, launch: &Launch) -> Option<Arc<Summary>> {
        let kernel = &self.kernels[launch.kernel];
        let facts = self.facts(kernel.prepared(), launch);
        let mut summaries = kernel
            .analyses
            .summaries
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if summaries.len() >= MOST_SUMMARIES {
            summaries.clear();
        }
        summaries
            .entry(facts)
            .or_insert_with_key(|facts| analyze(kernel.entry(), facts).map(Arc::new))
            .clone()
    }

    /// Whether every loop that a launch can reach is proved to end.
    pub fn loops_end(&self, launch: &Launch) -> bool {
        self.kernels[launch.kernel].prepared().traits.loops == 0
            || self
                .summary(launch)
                .is_some_and(|summary| summary.endless_loop.is_none())
    }

    /// Marks the arguments that a launch is proved to overwrite.
    pub(crate) fn prove_whole_writes(&self, launch: &mut Launch) {
        let kernel = &self.kernels[launch.kernel];
        if !kernel
            .bindings
            .iter()
            .any(|binding| binding.access == Access::Write)
        {
            return;
        }
        let summary = self.summary(launch);
        for ((argument, binding), &global) in launch
            .arguments
            .iter_mut()
            .zip(&kernel.bindings)
            .zip(&kernel.prepared().globals)
        {
            if let Argument::Slice(_, coverage) = argument {
                let usage = summary.as_ref().and_then(|summary| summary.usage(global));
                let proved =
                    binding.access == Access::Write && usage.is_some_and(|usage| usage.whole);
                match (proved, *coverage) {
                    (true, _) => *coverage = Coverage::Proved,
                    (false, Coverage::Proved) => *coverage = Coverage::Partial,
                    (false, _) => {}
                }
            }
        }
    }

    fn facts(&self, prepared: &Prepared, launch: &Launch) -> Facts {
        let workgroups = match launch.workgroups {
            Workgroups::Indirect(_) => [Word::ANY; 3],
            Workgroups::Direct(axes) => axes.map(|amount| match amount {
                Amount::Fixed(count) => Word::exactly(count),
                Amount::Variable { .. } => Word::up_to(amount.max(self)),
            }),
        };
        let bindings =
            launch
                .arguments
                .iter()
                .zip(&prepared.globals)
                .filter_map(|(argument, &global)| {
                    let (size, words) = match argument {
                        Argument::Slice(slice, _) => match self.resources[slice.resource].texture()
                        {
                            Some(shape) => {
                                let size = shape.mip_size(slice.start as u32);
                                (
                                    size.into_iter().map(u64::from).product(),
                                    size.map(Word::exactly).into(),
                                )
                            }
                            None => (slice.len().next_multiple_of(4), Vec::new()),
                        },
                        // Leaving out what cannot matter lets launches that differ only in it share an analysis.
                        Argument::Value(value) if !prepared.traits.deciding.contains(&global) => {
                            (value.bytes.len() as u64, Vec::new())
                        }
                        Argument::Value(value) => (value.bytes.len() as u64, self.words_of(value)),
                        Argument::Sampler(_) => return None,
                    };
                    Some(BindingFacts {
                        global,
                        size,
                        words,
                    })
                });
        Facts {
            workgroups,
            bindings: bindings.collect::<SmallVec<_>>(),
        }
    }

    fn words_of(&self, value: &LaidOut) -> Vec<Word> {
        let words = value.bytes.as_chunks().0.iter().take(MOST_WORDS);
        let mut words: Vec<_> = words
            .map(|&bytes| Word::exactly(u32::from_le_bytes(bytes)))
            .collect();
        for patch in &value.patches {
            let word = match (&patch.layout, self.parameters[patch.parameter].max) {
                (
                    TypeLayout::Scalar(ScalarType::Unsigned(4) | ScalarType::Signed(4)),
                    Some(max),
                ) => Word::up_to(max),
                _ => Word::ANY,
            };
            let end = (patch.offset + patch.layout.least_size() as usize).div_ceil(4);
            words
                .iter_mut()
                .take(end)
                .skip(patch.offset / 4)
                .for_each(|known| *known = word);
        }
        words
    }
}
