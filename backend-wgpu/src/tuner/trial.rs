//! Compiles a tuner's candidates on copies of the present contents, and runs them.

use std::sync::Arc;

use kernelgraph::{
    ErrorKind, Lifetime, Result,
    internal::{AllocationKind, Bench, ChoiceSite, ResourceKey, ScheduleOptions, Slice, Subject},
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

/// One device's part of a graph, and what its resources hold now.
pub(super) struct DeviceBench<'a> {
    part: &'a Program,
    start: Instant,
    contents: Vec<(ResourceKey, Arc<[u8]>)>,
    resets: Vec<(Slice, Arc<[u8]>)>,
    /// Whether zeros stand in for something that it reads: another stage's results, or an import.
    has_stand_ins: bool,
}

impl<'a> DeviceBench<'a> {
    pub async fn new(part: &'a Program, subject: &Subject<'_>) -> Result<Self> {
        let (start, graph) = (Instant::now(), part.context.plan.graph().data());
        let mut has_stand_ins =
            (subject.reads.iter()).any(|&key| part.context.carried.contains_key(key));
        let mut contents = Vec::<(_, Arc<[u8]>)>::new();
        for &key in &subject.contents {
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
        let resets = contents.iter().filter(|it| subject.resets.contains(&it.0));
        Ok(Self {
            part,
            start,
            resets: resets.map(|it| (graph.whole(it.0), it.1.clone())).collect(),
            contents,
            has_stand_ins,
        })
    }

    fn compile(&self, options: ScheduleOptions) -> Result<Trial> {
        let (state, gpu) = (State::new(), &self.part.context.device.gpu);
        for (key, bytes) in &self.contents {
            let (def, mut contents) = (
                &self.part.context.plan.graph().data().resources[*key],
                state.contents.lock(),
            );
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
        Ok(Trial {
            single: Single::new(Program::compile(context, options, &mut |_, _| ())?, &state)?,
            resets: self.resets.clone(),
        })
    }
}

impl Bench for DeviceBench<'_> {
    type Trial = Trial;

    const SHORTEST_SAMPLE: f64 = platform::SHORTEST_SAMPLE_SECONDS;

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn has_stand_ins(&self) -> bool {
        self.has_stand_ins
    }

    fn check_alive(&self) -> Result<()> {
        self.part.context.device.gpu.check_alive()
    }

    async fn trial(&self, options: ScheduleOptions, best: Option<&Trial>) -> Result<Trial> {
        match best {
            Some(best) => best.while_running(|| self.compile(options)),
            None => self.compile(options),
        }
    }

    fn sites(&self, trial: &Trial) -> Vec<ChoiceSite> {
        trial.single.program.schedule().sites.clone()
    }

    async fn run(&self, trial: &mut Trial, runs: u32) -> Result<()> {
        (1..runs).for_each(|_| drop(trial.run()));
        gpu::settle(trial.run()).await
    }

    async fn read(&self, trial: &mut Trial, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        gpu::settle(trial.single.read_all(slices.into())).await
    }
}

#[derive(Clone)]
pub(super) struct Trial {
    single: Single,
    resets: Vec<(Slice, Arc<[u8]>)>,
}

impl Trial {
    /// Keeps the device busy during `work`. One that idles for seconds lowers its clock, and takes long to raise it.
    fn while_running<T>(&self, work: impl FnOnce() -> T) -> T {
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
}
