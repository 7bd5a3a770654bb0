//! What the analysis proves to be wrong with a plan, before anything runs.

use foldhash::HashSet;

use super::Plan;
use crate::{
    error::quoted,
    graph::{Amount, Argument, Coverage, NodeKind},
};

impl Plan {
    /// The accesses that are certain to be out of bounds, and each `overwrites` that is certainly false and so is ignored.
    ///
    /// It also says so if nothing runs because every node is in another phase.
    pub fn warnings(&self) -> Vec<String> {
        let (graph, mut seen) = (self.graph.data(), HashSet::default());
        let mut warnings = Vec::from_iter(self.warning());
        for key in self.live().map(|node| node.key) {
            let NodeKind::Launch(launch) = &graph.nodes[key].kind else {
                continue;
            };
            let never_runs = |block| matches!(graph.nodes[block].kind, NodeKind::Block(control) if control.times == Amount::Fixed(0));
            if graph.ancestors(key).any(never_runs) {
                continue;
            }
            let (kernel, node) = (&graph.kernels[launch.kernel], || graph.node_name(key));
            for (binding, argument) in kernel.bindings.iter().zip(&launch.arguments) {
                if matches!(argument, Argument::Slice(_, Coverage::Refuted))
                    && seen.insert((launch.kernel, Err(&binding.name)))
                {
                    warnings.push(format!(
                        "node `{}` cannot write all of `{}`, so its `overwrites` is ignored",
                        node(),
                        binding.name
                    ));
                }
            }
            let summary = launch
                .workgroups
                .fixed()
                .and_then(|_| graph.summary(launch));
            for (span, stray) in summary.iter().flat_map(|summary| &summary.strays) {
                if seen.insert((launch.kernel, Ok(*span)))
                    && let Some(at) = kernel.shader.locate(*span)
                {
                    warnings.push(format!(
                        "{at}: node `{}` is out of bounds: it {stray}",
                        node()
                    ));
                }
            }
        }
        warnings
    }

    /// Says so if every node is in a phase other than the one that was planned.
    pub(crate) fn warning(&self) -> Option<String> {
        let phases = &self.graph.data().phases;
        (self.program.entries.is_empty() && !phases.is_empty()).then(|| {
            format!(
                "nothing runs, as every node is in another phase; the phases are {}",
                quoted(phases)
            )
        })
    }
}
