//! Measures a plan's recipes, and finds the quickest that gives the same outputs. A backend runs them.

mod outputs;
mod subject;
mod timing;

pub use self::subject::Subject;
use self::{outputs::Reference, timing::Timed};
use crate::{
    Measurement, Result,
    graph::{GraphData, Slice},
    schedule::{Checks, Choice, ChoiceSite, Recipe, RewriteLevel, ScheduleOptions, Search, Tuned},
};

/// What a tuner needs of a backend.
#[allow(async_fn_in_trait)]
pub trait Bench {
    /// A compiled candidate, with its own copies of the subject's [contents](Subject::contents).
    type Trial;

    /// The least seconds that the clock can time well.
    const SHORTEST_SAMPLE: f64;

    /// The seconds since the tuning began.
    fn now(&self) -> f64;

    /// Whether zeros stand in for something that the plan reads.
    fn has_stand_ins(&self) -> bool;

    /// Fails if the device is lost.
    fn check_alive(&self) -> Result<()>;

    /// Compiles a candidate. It may keep the device busy with `best` meanwhile.
    async fn trial(
        &self,
        options: ScheduleOptions,
        best: Option<&Self::Trial>,
    ) -> Result<Self::Trial>;

    /// The choices that a candidate's schedule had.
    fn sites(&self, trial: &Self::Trial) -> Vec<ChoiceSite>;

    /// Makes some runs and waits for them. Before each, it puts the subject's [resets](Subject::resets) back.
    async fn run(&self, trial: &mut Self::Trial, runs: u32) -> Result<()>;

    /// The bytes of some slices.
    async fn read(&self, trial: &mut Self::Trial, slices: &[Slice]) -> Result<Vec<Vec<u8>>>;
}

impl Subject<'_> {
    /// Tunes the plan, unless that might never end. It starts no candidate after `budget` seconds, or once `go_on`,
    /// which it asks before each, says no.
    pub async fn tune(
        &self,
        bench: &impl Bench,
        budget: f64,
        go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Tuned>> {
        // On zeros in place of its data, a kernel's loop may have no end.
        if bench.has_stand_ins() && !self.loops_end {
            return Ok(None);
        }
        let reference = Reference::new(bench, self).await?;
        let (recipe, mut measurements) = self.first_recipe(bench, &reference).await?;
        let options = |recipe: &Recipe| self.options_for(recipe, Checks::Off);
        let mut best = Timed::new(bench, bench.trial(options(&recipe), None).await?);
        let mut seconds = best.time().await?;
        measurements.last_mut().expect("it was measured").seconds = Some(seconds);
        let mut search = Search::new(recipe, seconds, bench.sites(&best.trial));
        while let Some((site, choice)) = search
            .next_change()
            .filter(|_| bench.now() < budget && go_on())
        {
            let (key, change) = (site.key, describe(self.plan.graph().data(), site, choice));
            let recipe = search.best().with(key, choice);
            let timed: Result<_> = async {
                let mut trial = Timed::new(
                    bench,
                    bench.trial(options(&recipe), Some(&best.trial)).await?,
                );
                let ratio = trial.time_over(&mut best).await?;
                Ok((trial, ratio * seconds))
            }
            .await;
            // A candidate may fail by itself, but a lost device ends the search.
            bench.check_alive()?;
            let mut measured = timed.as_ref().ok().map(|it| it.1);
            let mut gain = timed.ok().filter(|it| search.is_gain(it.1));
            if gain.is_some() && !matches!(reference.agrees(bench, self, &recipe).await, Ok(true)) {
                (gain, measured) = (None, None);
            }
            measurements.push(Measurement::new(change, measured, gain.is_some()));
            match gain {
                Some(better) => {
                    (best, seconds) = better;
                    search.keep(key, choice, seconds, bench.sites(&best.trial));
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
        &self,
        bench: &impl Bench,
        reference: &Reference,
    ) -> Result<(Recipe, Vec<Measurement>)> {
        let mut measurements = Vec::new();
        for (base, change) in [
            (RewriteLevel::Restructured, "the defaults"),
            (RewriteLevel::Fused, "fusing and batching alone"),
        ] {
            let recipe = Recipe::of(base);
            let agrees = reference.agrees(bench, self, &recipe).await?;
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
}

fn describe(graph: &GraphData, site: &ChoiceSite, choice: Choice) -> String {
    let names =
        [site.nodes.first(), site.nodes.last()].map(|node| node.map(|&it| graph.node_name(it)));
    match names.map(Option::unwrap_or_default) {
        [first, last] if first == last => format!("{first}: {choice}"),
        [first, last] => format!("{first} to {last}: {choice}"),
    }
}
