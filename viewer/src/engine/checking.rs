//! Checks a document on the interpreter, with pauses in which the window can draw.

use std::pin::pin;
use std::sync::atomic::AtomicBool;

use futures_util::FutureExt;
use kernelgraph_wgpu::Result;
use kernelgraph_wgpu::capture::Check;

use super::document::Document;
use crate::platform;

/// A node's name, and one of its threads.
pub type Watch = (String, [u32; 3]);

/// It first runs the phases that the checked one counts on. `progress` hears the threads that have run, and their number.
pub async fn check(
    document: &Document,
    watch: Option<Watch>,
    interrupt: &AtomicBool,
    progress: impl FnMut(u64, u64),
) -> Result<Check> {
    let (graph, phase, outputs) = (
        document.graph(),
        document.choices.phase.as_deref(),
        document.outputs(),
    );
    let mut checker = graph.checker().interrupt(interrupt).on_progress(progress);
    for setup in document.setup_phases()? {
        checker = checker.setup(&setup);
    }
    for (parameter, value) in document.values() {
        checker = checker.set(parameter, value);
    }
    if let Some(phase) = phase {
        checker = checker.phase(phase);
    }
    if let Some((node, thread)) = watch {
        checker = checker.watch(graph.node(&node)?, thread);
    }
    let mut steps = pin!(checker.check_in_steps(outputs));
    loop {
        match steps.as_mut().now_or_never() {
            Some(report) => return report.map(Check::from),
            None => platform::breathe().await,
        }
    }
}
