//! Tunes a phase. JavaScript builds, runs and reads each candidate.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use kernelgraph::{
    Result, Tuning,
    internal::{
        Bench, ChoiceSite, Manifest, Phase, ResourceKey, ScheduleOptions, Slice, Subject,
        fingerprint,
    },
};
use serde_json::{Value as Json, json};

use crate::{
    message::Message,
    programs,
    tasks::{ask, now},
};

struct Host<'a> {
    manifest: &'a Manifest,
    phase: &'a Phase,
    resets: Json,
    start: f64,
    has_stand_ins: bool,
    trials: Cell<u32>,
    /// The candidates that JavaScript is yet to free.
    dropped: Rc<RefCell<Vec<u32>>>,
}

struct Trial {
    number: u32,
    sites: Vec<ChoiceSite>,
    dropped: Rc<RefCell<Vec<u32>>>,
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.dropped.borrow_mut().push(self.number);
    }
}

fn names(manifest: &Manifest, keys: impl IntoIterator<Item = ResourceKey>) -> Json {
    let names = keys
        .into_iter()
        .map(|key| &*manifest.graph().resources[key].name);
    names.collect()
}

impl Bench for Host<'_> {
    type Trial = Trial;

    /// A browser's clock is coarse, and it reports finished work late.
    const SHORTEST_SAMPLE: f64 = 0.015;

    fn now(&self) -> f64 {
        now() - self.start
    }

    fn has_stand_ins(&self) -> bool {
        self.has_stand_ins
    }

    /// JavaScript abandons the whole call when the device is lost.
    fn check_alive(&self) -> Result<()> {
        Ok(())
    }

    async fn trial(&self, options: ScheduleOptions, _best: Option<&Trial>) -> Result<Trial> {
        let phase = self.phase.rescheduled(&self.manifest.device, options)?;
        let trial = Trial {
            number: self.trials.replace(self.trials.get() + 1),
            sites: phase.schedule.sites.clone(),
            dropped: self.dropped.clone(),
        };
        let manifest = self.manifest.to_json(&[phase]);
        ask(json!({ "kind": "build", "trial": trial.number, "manifest": manifest, "dropped": self.dropped.take() })).await?;
        Ok(trial)
    }

    fn sites(&self, trial: &Trial) -> Vec<ChoiceSite> {
        trial.sites.clone()
    }

    async fn run(&self, trial: &mut Trial, runs: u32) -> Result<()> {
        ask(json!({ "kind": "run", "trial": trial.number, "runs": runs, "resets": self.resets }))
            .await
            .map(drop)
    }

    async fn read(&self, trial: &mut Trial, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let names = names(self.manifest, slices.iter().map(|it| it.resource));
        Ok(
            ask(json!({ "kind": "read", "trial": trial.number, "names": names }))
                .await?
                .arrays,
        )
    }
}

/// Gives a program with the best recipe, and as an array the stored form of all its tunings.
pub async fn tune(message: &Message) -> Result<Message> {
    let manifest = programs::find(message)?;
    let phase = &manifest.phases[message.get::<usize>("phase")?];
    let (subject, mut options) = (
        Subject::new(&phase.plan, &phase.options, &phase.schedule),
        manifest.options.clone(),
    );
    let (start, contents) = (now(), names(&manifest, subject.contents.iter().copied()));
    let host = Host {
        manifest: &manifest,
        phase,
        resets: names(&manifest, subject.resets.iter().copied()),
        start,
        has_stand_ins: ask(json!({ "kind": "copy", "names": contents }))
            .await?
            .json
            == true,
        trials: Cell::default(),
        dropped: Rc::default(),
    };
    if options.optimize != kernelgraph::Optimize::Off
        && let Some(tuned) = subject
            .tune(&host, message.get("seconds")?, &mut || true)
            .await?
    {
        let name = fingerprint(&phase.plan, &manifest.device, &phase.options);
        options.tuning.merge(Tuning::of(name, tuned));
    }
    let arrays = vec![options.tuning.to_json()];
    let tuned = Manifest::new(manifest.file.snapshot(), manifest.device.clone(), options)?;
    Ok(Message {
        arrays,
        ..programs::keep(tuned, message)?
    })
}
