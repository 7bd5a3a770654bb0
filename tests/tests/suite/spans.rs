//! The stages and passes show in `tracing`.

use std::sync::{Arc, Mutex};

use kernelgraph_tests::support::graph;
use kernelgraph_wgpu::Result;
use tracing_subscriber::{filter::filter_fn, layer::Identity, prelude::*};

#[test]
fn a_compile_has_a_span_for_each_stage() -> Result<()> {
    crate::process::alone(|| {
        let names = Arc::new(Mutex::new(Vec::new()));
        let seen = names.clone();
        let note = filter_fn(move |span| {
            seen.lock().unwrap().push(span.name());
            true
        });
        tracing_subscriber::registry()
            .with(Identity::new().with_filter(note))
            .init();
        let (mut graph, ops) = graph();
        let x = graph.buffer::<u32>("x", 4);
        graph.add(ops.fill(x, 1))?;
        crate::device().compile(&graph, x)?;
        let mut names = names.lock().unwrap().clone().into_iter();
        for stage in [
            "parse",
            "compile",
            "plan",
            "schedule",
            "optimize",
            "legalize",
            "build_pipelines",
        ] {
            assert!(names.any(|name| name == stage), "{stage}");
        }
        Ok(())
    })
}
