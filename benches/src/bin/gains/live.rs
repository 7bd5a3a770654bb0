//! How much scratch memory a plan cannot do without.

use std::collections::HashMap;

use kernelgraph_wgpu::{Plan, Resource};

/// The most bytes of scratch that are between their first and last use in any wave of the nodes as
/// written. A block counts as one wave.
pub fn most_live_bytes(plan: &Plan) -> u64 {
    let graph = plan.graph().data();
    let waves = plan.waves_in(None);
    let mut spans = HashMap::new();
    for (wave, nodes) in waves.iter().enumerate() {
        let (mut pending, mut uses) = (nodes.clone(), Vec::new());
        while let Some(node) = pending.pop() {
            graph.append_uses(&graph.nodes[node], &mut uses);
            pending.extend(plan.waves_in(Some(node)).concat());
        }
        for used in uses {
            spans.entry(used.slice.resource).or_insert((wave, wave)).1 = wave;
        }
    }
    let outputs: Vec<Resource> = plan.outputs().collect();
    let live_in = |wave: usize| {
        let live = spans.iter().filter(|&(&key, &(first, last))| {
            first <= wave && (wave <= last || outputs.contains(&graph.resource(key)))
        });
        let scratch = live
            .map(|(&key, _)| &graph.resources[key])
            .filter(|resource| !resource.lifetime.outlives_run());
        scratch
            .map(|resource| resource.bytes(0..resource.extent()))
            .sum()
    };
    (0..waves.len()).map(live_in).max().unwrap_or(0)
}
