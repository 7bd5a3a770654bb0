//! Resizing an executable: compiling a later version of its graph, and carrying on from where it was.

use std::{fmt, pin::Pin};

use kernelgraph::{Graph, Resource, Result, ensure};

use super::Executable;
use crate::{
    Pending,
    runner::exclusively,
    state::{coherence::Handover, migration::Migrating, saved},
};

/// A resize or a recompile that is yet to be done. Await it, or outside the browser call `wait`.
#[must_use]
pub struct Recompiling<'a>(Pin<Box<dyn Future<Output = Result<()>> + 'a>>);

#[cfg(not(target_arch = "wasm32"))]
impl Recompiling<'_> {
    /// Blocks until it is done.
    pub fn wait(self) -> Result<()> {
        pollster::block_on(self.0)
    }
}

impl<'a> IntoFuture for Recompiling<'a> {
    type Output = Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        self.0
    }
}

impl fmt::Debug for Recompiling<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recompiling").finish_non_exhaustive()
    }
}

impl Executable {
    /// [Resizes](Graph::resize) a resource in this executable's own copy of the graph, and [recompiles](Self::recompile).
    pub fn resize(&mut self, resource: impl Into<Resource>, size: &[usize]) -> Recompiling<'_> {
        let mut graph = self.plan.graph().snapshot();
        let resized = graph.resize_with(resource.into(), size, self.values.free(self.graph()));
        Recompiling(Box::pin(async move {
            resized?;
            self.replace(&graph).await
        }))
    }

    /// Becomes an executable of `graph`, which is its own graph after [resizes](Graph::resize) or other edits.
    ///
    /// It first waits for the calls so far, and fails if they did. It keeps its options, its outputs, the values that
    /// were set and the number of the run. Persistent elements keep their coordinates, and new ones are zeros. Only
    /// kernels whose code changes are compiled again. On any error, all stays as it was.
    ///
    /// Afterwards, run before reading scratch, import each resized import again, and ask for exports again. Other
    /// executables of its state must be given the same graph before they use a resized resource.
    pub fn recompile(&mut self, graph: &Graph) -> Recompiling<'_> {
        let graph = graph.snapshot();
        Recompiling(Box::pin(async move { self.replace(&graph).await }))
    }

    async fn replace(&mut self, graph: &Graph) -> Result<()> {
        ensure!(
            graph.data().id == self.graph().id,
            Handle,
            "the executable was compiled from another graph"
        );
        self.graph().check_not_behind(graph.data())?;
        self.runner.finish().await?;
        if let Some(written_back) = self.write_back() {
            written_back.await?;
        }
        let migrating = Migrating::start(&self.state.contents, self.graph(), graph)?;
        let (settings, outputs) = (self.settings.clone(), Vec::from_iter(self.plan.outputs()));
        let mut next = settings.compile(
            graph,
            outputs,
            self.state.clone(),
            self.runs,
            &mut |_, _| (),
        )?;
        let set = self.values.free(self.graph());
        for &(key, _) in &set {
            graph.data().parameter_key(self.graph().parameter(key))?;
        }
        next.assign(set)?;
        next.runner.finish().await?;
        exclusively(self.state.lock.clone(), migrating.commit()).await?;
        if next.sharer.is_none() {
            let stale = saved::persistent(graph.data()).collect();
            next.runner.take_over(Handover {
                stale,
                written_back: None,
            });
        }
        *self = next;
        Ok(())
    }

    /// Brings the state up to date with what the host and the other devices hold.
    fn write_back(&self) -> Option<Pending<()>> {
        if let Some(sharer) = &self.sharer {
            return sharer.release();
        }
        let write_back = self.runner.take_over(Handover {
            stale: Vec::new(),
            written_back: None,
        })?;
        Some(write_back(saved::persistent(self.graph()).collect()))
    }
}
