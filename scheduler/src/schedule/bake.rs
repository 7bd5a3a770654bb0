//! Bakes the constants that are bound in place into their kernels.
//!
//! A word is baked only if all of a kernel's launches in the graph give it the same value, and it is no parameter. So
//! each kernel still has one pipeline, whichever outputs are asked for.

use std::sync::Arc;

use foldhash::HashMap;
use kernelgraph_ir::passes::KnownWords;
use slotmap::SecondaryMap;

use super::{
    Optimize, ScheduleOptions,
    work::{Waves, Work},
};
use crate::{
    graph::{Argument, GraphData, KernelKey, LaidOut, NodeKey, NodeKind},
    shader::{KernelCode, KernelDef},
};

/// The most words of a value that are looked at.
const MOST_WORDS: usize = 256;

/// Gives launches the code that has their constants in it.
#[tracing::instrument(level = "debug", skip_all)]
pub(super) fn bake(graph: &GraphData, waves: &mut Waves, options: &ScheduleOptions) {
    let mut baker = Baker {
        graph,
        options,
        known: known_words(graph),
        baked: SecondaryMap::new(),
    };
    baker.waves(waves);
}

/// The words that all launches of a kernel agree on, for each of its bindings.
type Known<'a> = HashMap<&'a KernelDef, Vec<KnownWords>>;

// A kernel hashes by what never changes in it.
#[allow(clippy::mutable_key_type)]
fn known_words(graph: &GraphData) -> Known<'_> {
    let mut known = Known::default();
    for node in graph.nodes.values() {
        let NodeKind::Launch(launch) = &node.kind else {
            continue;
        };
        let words = |argument: &Argument| match argument {
            Argument::Value(value) => constant_words(value),
            _ => KnownWords::new(),
        };
        let agreed = known.entry(&graph.kernels[launch.kernel]);
        let agreed = agreed.or_insert_with(|| launch.arguments.iter().map(words).collect());
        for (agreed, argument) in agreed.iter_mut().zip(&launch.arguments) {
            if agreed.iter().any(Option::is_some) {
                let own = words(argument);
                agreed.truncate(own.len());
                agreed
                    .iter_mut()
                    .zip(own)
                    .for_each(|(agreed, own)| *agreed = agreed.filter(|_| *agreed == own));
            }
        }
    }
    known
}

/// A value's first words, but for those that hold a parameter.
pub(super) fn constant_words(value: &LaidOut) -> KnownWords {
    let mut words: KnownWords = value.words().take(MOST_WORDS).map(Some).collect();
    value
        .patches
        .iter()
        .for_each(|patch| patch.fill(&mut words, None));
    words
}

struct Baker<'a> {
    graph: &'a GraphData,
    options: &'a ScheduleOptions,
    known: Known<'a>,
    baked: SecondaryMap<KernelKey, Option<Arc<KernelCode>>>,
}

impl Baker<'_> {
    fn waves(&mut self, waves: &mut Waves) {
        for work in waves.iter_mut().flatten() {
            match work {
                Work::Block { body, .. } => self.waves(body),
                Work::Launch(call) => {
                    if let Some(code) = call.nodes.first().and_then(|&node| self.code(node)) {
                        call.kernel = code;
                    }
                }
                _ => {}
            }
        }
    }

    fn code(&mut self, node: NodeKey) -> Option<Arc<KernelCode>> {
        let NodeKind::Launch(launch) = &self.graph.nodes[node].kind else {
            return None;
        };
        let kernel = &*self.graph.kernels[launch.kernel];
        // Drivers fold floats otherwise than they compute them.
        let inexact = self.options.optimize == Optimize::Exact
            && kernel.properties().float_operation.is_some();
        if inexact || self.options.refused.nodes.contains(&node) {
            return None;
        }
        let baked = self.baked.entry(launch.kernel)?.or_insert_with(|| {
            let known = &self.known[kernel];
            known
                .iter()
                .flatten()
                .any(Option::is_some)
                .then(|| kernel.baked(known.clone()))?
        });
        baked.clone()
    }
}
