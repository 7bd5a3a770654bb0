//! Compiles a candidate on copies of the present contents, and times it.

use std::sync::Arc;

use foldhash::HashSet;
use kernelgraph::{
    ErrorKind, Lifetime, Result,
    internal::{
        AllocationKind, Checks, ChoiceSite, GraphData, ItemCount, NodeKind, Recipe, ResourceKey,
        ScheduleOptions, Slice, Tuned, Workgroups,
    },
};
use web_time::Instant;

use crate::{
    Pending, State,
    engine::{EngineContext, Program},
    gpu::{
        self,
        memory::{Object, Suballocation, Usage},
        transfer,
    },
    platform,
    runner::{Runner, single::Single},
    state::saved,
};

/// The samples that a time is the median of, unless they take longer than this many seconds.
const SAMPLES: usize = 9;
const SAMPLING_SECONDS: f64 = 0.02;
/// The times that two candidates take turns, unless the first is slower by this factor.
const ROUNDS: usize = 5;
const HOPELESS: f64 = 1.15;

/// One device's part of a graph, and what its resources hold now.
pub(super) struct Bench<'a> {
    part: &'a Program,
    contents: Vec<(ResourceKey, Arc<[u8]>)>,
    /// Whether zeros stand in for something that it reads: another stage's results, or an import.
    pub has_stand_ins: bool,
    /// What a run leaves for others to see.
    pub results: Vec<Slice>,
}

impl<'a> Bench<'a> {
    pub async fn new(part: &'a Program) -> Result<Self> {
        let (plan, mut uses) = (&part.context.plan, Vec::new());
        let graph = plan.graph().data();
        for node in plan.live() {
            graph.append_uses(&graph.nodes[graph.node_key(node)?], &mut uses);
        }
        uses.retain(|used| graph.resources[used.slice.resource].lifetime.outlives_run());
        let (mut seen, mut contents) = (HashSet::default(), Vec::new());
        let lasting = plan
            .output_keys()
            .iter()
            .filter(|&&key| graph.resources[key].lifetime.outlives_run());
        let keys = uses
            .iter()
            .map(|used| used.slice.resource)
            .chain(lasting.copied());
        let is_carried = |key| part.context.carried.contains_key(key);
        let mut has_stand_ins = uses
            .iter()
            .any(|it| it.access.reads() && is_carried(it.slice.resource));
        for key in keys.filter(|&key| seen.insert(key)) {
            let def = &graph.resources[key];
            let fetched = part.context.contents.lock().fetch(key, def);
            let bytes = match fetched.await {
                Err(_) if def.lifetime == Lifetime::Imported => {
                    has_stand_ins = true;
                    saved::initial(def)
                }
                fetched => fetched?,
            };
            contents.push((key, bytes.into()));
        }
        let written = uses
            .iter()
            .filter(|used| used.access.writes())
            .map(|used| used.slice.resource);
        let mut results = Vec::from_iter(written.chain(plan.output_keys().iter().copied()));
        results.sort_unstable();
        results.dedup();
        Ok(Self {
            part,
            contents,
            has_stand_ins,
            results: results.into_iter().map(|key| graph.whole(key)).collect(),
        })
    }

    pub fn graph(&self) -> &GraphData {
        self.part.context.plan.graph().data()
    }

    /// Whether every loop in its kernels is proved to end, whatever the data.
    pub fn loops_end(&self) -> bool {
        self.part.schedule().pipelines.iter().all(|it| it.loops_end)
    }

    /// What must be put back before each run. If data decides how much work there is, a later run would do other work.
    fn resets(&self) -> Vec<(Slice, Arc<[u8]>)> {
        let (graph, plan) = (self.graph(), &self.part.context.plan);
        let follows_data = |node| match graph.node_key(node).map(|key| &graph.nodes[key].kind) {
            Ok(NodeKind::Block(control)) => control.flag.is_some(),
            Ok(NodeKind::Launch(launch)) => matches!(launch.workgroups, Workgroups::Indirect(_)),
            Ok(NodeKind::Primitive(primitive)) => matches!(primitive.count, ItemCount::Device(_)),
            _ => false,
        };
        let is_needed = !self.loops_end() || plan.live().any(follows_data);
        let all = self
            .contents
            .iter()
            .map(|it| (graph.whole(it.0), it.1.clone()));
        all.filter(|it| is_needed && self.results.contains(&it.0))
            .collect()
    }

    pub fn options(&self) -> &ScheduleOptions {
        &self.part.options
    }

    /// A candidate that has yet to run.
    pub fn trial(&self, recipe: &Recipe) -> Result<Trial> {
        self.trial_with(recipe, Checks::Off)
    }

    pub fn trial_with(&self, recipe: &Recipe, checks: Checks) -> Result<Trial> {
        let (state, gpu) = (State::new(), &self.part.context.device.gpu);
        for (key, bytes) in &self.contents {
            let (def, mut contents) = (&self.graph().resources[*key], state.contents.lock());
            if def.lifetime != Lifetime::Imported {
                contents.store(*key, def, bytes.to_vec())?;
                continue;
            }
            let stand_in = || {
                let object =
                    Object::allocate(gpu, &def.name, AllocationKind::of(def), Usage::Indirect)?;
                let home = Suballocation::whole(object);
                transfer::upload(gpu, def, &home, 0..def.extent(), bytes);
                Ok::<_, kernelgraph::Error>(home)
            };
            let (home, verdict) = gpu.catch(ErrorKind::Device, stand_in);
            contents.rehouse(*key, verdict.so_far().and(home)?);
        }
        let context = EngineContext {
            contents: state.contents.clone(),
            carried: Arc::default(),
            lasting_scratch: Arc::default(),
            ..self.part.context.clone()
        };
        let tuned = Tuned {
            recipe: recipe.clone(),
            measurements: Vec::new(),
        };
        let options = ScheduleOptions {
            tuned: Some(Arc::new(tuned)),
            checks,
            ..self.options().clone()
        };
        Ok(Trial {
            single: Single::new(Program::compile(context, options, &mut |_, _| ())?, &state)?,
            resets: self.resets(),
            batch: 1,
        })
    }
}

#[derive(Clone)]
pub(super) struct Trial {
    single: Single,
    resets: Vec<(Slice, Arc<[u8]>)>,
    /// The runs in one sample.
    batch: u32,
}

impl Trial {
    pub fn sites(&self) -> Vec<ChoiceSite> {
        self.single.program.schedule().sites.clone()
    }

    /// Keeps the device busy during `work`. One that idles for seconds lowers its clock, and takes long to raise it.
    pub fn while_running<T>(&self, work: impl FnOnce() -> T) -> T {
        #[cfg(not(target_arch = "wasm32"))]
        if !self.single.program.context.device.facts().software {
            let (mut trial, (running, stopped)) =
                (self.clone(), crossbeam_channel::bounded::<()>(0));
            let repeater = platform::spawn(move || {
                let mut earlier = trial.run();
                // The next run is queued before the wait, so that the device has no gap.
                while stopped.try_recv().is_err_and(|it| it.is_empty())
                    && std::mem::replace(&mut earlier, trial.run()).wait().is_ok()
                {}
                _ = earlier.wait();
            });
            let result = work();
            drop(running);
            repeater.into_iter().for_each(platform::JobHandle::join);
            return result;
        }
        work()
    }

    /// Queues a run on the contents that it began with, as far as they matter to its time.
    fn run(&mut self) -> Pending<()> {
        let reset = (self.resets.iter()).try_for_each(|it| self.single.write(it.0, &it.1));
        reset
            .and_then(|()| self.single.run())
            .unwrap_or_else(Pending::failed)
    }

    /// Runs once, and reads these slices.
    pub async fn results(mut self, slices: Vec<Slice>) -> Result<Vec<Vec<u8>>> {
        gpu::settle(self.single.run()?).await?;
        gpu::settle(self.single.read_all(slices)).await
    }

    /// The time of one run, from a batch that is long enough for the clock.
    async fn sample(&mut self) -> Result<f64> {
        loop {
            let start = Instant::now();
            (1..self.batch).for_each(|_| drop(self.run()));
            gpu::settle(self.run()).await?;
            let seconds = start.elapsed().as_secs_f64();
            if seconds >= platform::SHORTEST_SAMPLE_SECONDS || self.batch >= 256 {
                return Ok(seconds / f64::from(self.batch));
            }
            self.batch *= 4;
        }
    }

    /// The time of a run, once the device's caches hold this candidate's data.
    pub async fn time(&mut self) -> Result<f64> {
        self.sample().await?;
        let (start, mut samples) = (Instant::now(), Vec::new());
        while samples.is_empty()
            || (samples.len() < SAMPLES && start.elapsed().as_secs_f64() < SAMPLING_SECONDS)
        {
            samples.push(self.sample().await?);
        }
        Ok(median(samples))
    }

    /// Its time over another's. They take turns, as a machine's speed drifts.
    pub async fn time_over(&mut self, other: &mut Self) -> Result<f64> {
        let (start, mut ratios) = (Instant::now(), Vec::new());
        let is_slow =
            |rounds: usize| start.elapsed().as_secs_f64() > 25.0 * SAMPLING_SECONDS && rounds > 0;
        while ratios.len() < ROUNDS && !is_slow(ratios.len()) {
            ratios.push(self.time().await? / other.time().await?.max(f64::MIN_POSITIVE));
            if ratios.len() >= 2 && ratios.iter().all(|&ratio| ratio > HOPELESS) {
                break;
            }
        }
        Ok(median(ratios))
    }
}

fn median(mut numbers: Vec<f64>) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}
