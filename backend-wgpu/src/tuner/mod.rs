//! Measures a graph's recipes on its devices, and finds the quickest that gives the same outputs.

mod outputs;
mod trial;

use std::{fmt, pin::Pin, time::Duration};

use kernelgraph::{
    Graph, Measurement, Optimize, Outputs, Result, Tuning,
    internal::{Choice, ChoiceSite, GraphData, Recipe, RewriteLevel, Search, Tuned, fingerprint},
};
use web_time::Instant;

use self::{outputs::Reference, trial::Bench};
use crate::{Compiler, engine::Program};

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
            let (program, mut all) = (program?, Tuning::default());
            program.finish().await?;
            let has_choices = |part: &&Program| {
                part.options.optimize != Optimize::Off && part.context.plan.live().next().is_some()
            };
            let parts = Vec::from_iter(program.programs().filter(has_choices));
            let mut tell = || {
                let [passed, all] =
                    [start.elapsed().min(budget), budget].map(|it| it.as_millis() as usize);
                progress(passed, all);
            };
            for (done, part) in parts.iter().enumerate() {
                let share = budget.saturating_sub(start.elapsed()) / (parts.len() - done) as u32;
                let tuned = tune(part, share, &mut tell).await;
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
        }))
    }
}

/// Tunes one device's part of a graph, unless that might never end.
async fn tune(part: &Program, budget: Duration, tell: &mut dyn FnMut()) -> Result<Option<Tuned>> {
    let start = Instant::now();
    let bench = Bench::new(part).await?;
    // On zeros in place of its data, a kernel's loop may have no end.
    if bench.has_stand_ins && !bench.loops_end() {
        return Ok(None);
    }
    let reference = Reference::new(&bench).await?;
    let (recipe, mut measurements) = first_recipe(&bench, &reference).await?;
    let mut best = bench.trial(&recipe)?;
    let mut seconds = best.time().await?;
    measurements.last_mut().expect("it was measured").seconds = Some(seconds);
    let mut search = Search::new(recipe, seconds, best.sites());
    while let Some((site, choice)) = search.next_change().filter(|_| start.elapsed() < budget) {
        tell();
        let (key, change) = (site.key, describe(bench.graph(), site, choice));
        let recipe = search.best().with(key, choice);
        let timed = match best.while_running(|| bench.trial(&recipe)) {
            Ok(mut trial) => trial
                .time_over(&mut best)
                .await
                .map(|ratio| (trial, ratio * seconds)),
            Err(error) => Err(error),
        };
        // A candidate may fail by itself, but a lost device ends the search.
        part.context.device.gpu.check_alive()?;
        let mut measured = timed.as_ref().ok().map(|it| it.1);
        let mut gain = timed.ok().filter(|it| search.is_gain(it.1));
        if gain.is_some() && !matches!(reference.agrees(&bench, &recipe).await, Ok(true)) {
            (gain, measured) = (None, None);
        }
        measurements.push(Measurement::new(change, measured, gain.is_some()));
        match gain {
            Some(better) => {
                (best, seconds) = better;
                search.keep(key, choice, seconds, best.sites());
            }
            None => search.reject(key, choice),
        }
    }
    Ok(Some(Tuned {
        recipe: search.best().clone(),
        measurements,
    }))
}

/// The most rewritten of the recipes that leave every choice open, among those whose outputs agree.
async fn first_recipe(
    bench: &Bench<'_>,
    reference: &Reference,
) -> Result<(Recipe, Vec<Measurement>)> {
    let mut measurements = Vec::new();
    for (base, change) in [
        (RewriteLevel::Restructured, "the defaults"),
        (RewriteLevel::Fused, "fusing and batching alone"),
    ] {
        let recipe = Recipe::of(base);
        let agrees = reference.agrees(bench, &recipe).await?;
        measurements.push(Measurement::new(change.to_owned(), None, agrees));
        if agrees {
            return Ok((recipe, measurements));
        }
    }
    measurements.push(Measurement::new(
        "the nodes as written".to_owned(),
        None,
        true,
    ));
    Ok((Recipe::of(RewriteLevel::AsWritten), measurements))
}

fn describe(graph: &GraphData, site: &ChoiceSite, choice: Choice) -> String {
    let names =
        [site.nodes.first(), site.nodes.last()].map(|node| node.map(|&it| graph.node_name(it)));
    match names.map(Option::unwrap_or_default) {
        [first, last] if first == last => format!("{first}: {choice}"),
        [first, last] => format!("{first} to {last}: {choice}"),
    }
}
