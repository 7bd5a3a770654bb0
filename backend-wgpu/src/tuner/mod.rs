//! Measures a graph's recipes on its devices, and finds the quickest that gives the same outputs.

mod trial;

use std::{fmt, pin::Pin, time::Duration};

use kernelgraph::{
    Graph, Optimize, Outputs, Result, Tuning,
    internal::{Subject, Tuned, fingerprint},
};
use web_time::Instant;

use self::trial::DeviceBench;
use crate::{Compiler, Executable, engine::Program};

/// A tuning that is yet to be done. Await it, or outside the browser call `wait`.
#[must_use]
pub struct Tuner<'a>(Pin<Box<dyn Future<Output = Result<Tuning>> + 'a>>);

#[cfg(not(target_arch = "wasm32"))]
impl Tuner<'_> {
    /// Blocks until the tuning is done.
    pub fn wait(self) -> Result<Tuning> {
        pollster::block_on(self.into_future())
    }
}

impl<'a> IntoFuture for Tuner<'a> {
    type Output = Result<Tuning>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<Tuning>> + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        self.0
    }
}

impl fmt::Debug for Tuner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner").finish_non_exhaustive()
    }
}

impl<'a> Compiler<'a> {
    /// Measures other ways to run what `outputs` need of `graph`, and chooses the quickest. It starts no candidate
    /// once `budget` has passed.
    ///
    /// Pass the result to [`tuning`](Self::tuning), on a compiler with the same options. A device with a disk cache also
    /// keeps it there, where later compiles find it.
    ///
    /// Candidates run on copies of what the [state](Self::state) holds now, so nothing changes, and no host task is
    /// called. What another device or a host task would write, or an import that cannot be copied, counts as zeros.
    ///
    /// None is chosen whose outputs differ from those
    /// of the graph as written by more than two such runs differ. Floats may differ by a further 0.1% of their resource's
    /// greatest magnitude, or by two steps of the graph's coarsest texture format. In the exact mode they may not.
    ///
    /// [`on_progress`](Self::on_progress) hears the milliseconds that have passed, and those of the budget.
    pub fn tune(mut self, graph: &Graph, outputs: impl Outputs, budget: Duration) -> Tuner<'a> {
        let start = Instant::now();
        let mut progress = std::mem::replace(&mut self.progress, Box::new(|_, _| ()));
        let program = self.checked(false).compile(graph, outputs);
        Tuner(Box::pin(async move {
            let mut tell = || {
                let [passed, all] =
                    [start.elapsed().min(budget), budget].map(|it| it.as_millis() as usize);
                progress(passed, all);
                true
            };
            program?.measure(start, budget, &mut tell).await
        }))
    }
}

impl Executable {
    /// Tunes on copies of its present contents, and goes on with the result. It stops early once `go_on` says no.
    #[doc(hidden)]
    pub async fn retune(
        &mut self,
        budget: Duration,
        go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Tuning> {
        let tuning = self.measure(Instant::now(), budget, go_on).await?;
        self.settings.options.tuning.merge(tuning.clone());
        self.recompile(&self.plan().graph().snapshot()).await?;
        Ok(tuning)
    }

    async fn measure(
        &self,
        start: Instant,
        budget: Duration,
        go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Tuning> {
        self.finish().await?;
        let has_choices = |part: &&Program| {
            part.options.optimize != Optimize::Off && part.context.plan.live().next().is_some()
        };
        let (parts, mut all) = (
            Vec::from_iter(self.programs().filter(has_choices)),
            Tuning::default(),
        );
        for (done, part) in parts.iter().enumerate() {
            let share = budget.saturating_sub(start.elapsed()) / (parts.len() - done) as u32;
            let tuned = tune(part, share, go_on).await;
            let Some(tuned) = tuned.map_err(|error| error.context("while tuning"))? else {
                continue;
            };
            let device = &part.context.device;
            let name = fingerprint(&part.context.plan, device.facts(), &part.options);
            let own = Tuning::of(name.clone(), tuned);
            device.shared.pipelines.disk.keep_tuning(name, &own);
            all.merge(own);
        }
        Ok(all)
    }
}

/// Tunes one device's part of a graph, unless that might never end.
async fn tune(
    part: &Program,
    budget: Duration,
    go_on: &mut dyn FnMut() -> bool,
) -> Result<Option<Tuned>> {
    let subject = Subject::new(&part.context.plan, &part.options, &part.schedule());
    let bench = DeviceBench::new(part, &subject).await?;
    subject.tune(&bench, budget.as_secs_f64(), go_on).await
}
