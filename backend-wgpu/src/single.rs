//! A plan on one device. Each call is queued on the state's timeline; the executable has checked it.

use std::sync::Arc;

use bytemuck::Pod;
use futures_channel::oneshot;
use kernelgraph::{
    ErrorKind, Result, Value,
    internal::{ParameterKey, Refused, Schedule, ScheduleOptions, Slice, Tuned, fingerprint},
};
use parking_lot::Mutex;

use crate::{
    ExhaustedLoop, Pending, Profile, State,
    engine::{Engine, Setting},
    loops::Load,
    pending::InFlight,
    pipelines::Pipelines,
    platform::MaybeSend,
    timeline::Pace,
    verdict::Verdict,
};

pub(crate) struct Single {
    engine: Arc<futures_util::lock::Mutex<Engine>>,
    pub setting: Setting,
    pub options: ScheduleOptions,
    state: State,
    compiled: Arc<Mutex<Compiled>>,
}

/// The schedule that the device accepted.
struct Compiled {
    schedule: Arc<Schedule>,
    pace: Pace,
    /// What the device said of each pipeline.
    verdicts: Vec<Verdict>,
}

impl Compiled {
    fn new(setting: &Setting, schedule: Arc<Schedule>, verdicts: Vec<Verdict>) -> Self {
        let graph = setting.plan.graph().data();
        let waits = schedule.forms.iter().any(|form| {
            let most = Load::of(&form.steps, &|amount| amount.max(graph));
            most.watched || (most.long && !setting.device.gpu.hosted)
        });
        Self {
            schedule,
            pace: if waits { Pace::Waits } else { Pace::Immediate },
            verdicts,
        }
    }
}

impl Single {
    /// Schedules the plan, builds its pipelines and allocates its memory.
    pub fn compile(
        setting: Setting,
        state: State,
        mut options: ScheduleOptions,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Self> {
        options.tuned = options.tuned.take().or_else(|| tuned(&setting, &options));
        state.claim(setting.plan.graph().data().id, Some(&setting.device))?;
        let (engine, compiled) = build(&setting, options.clone(), progress)?;
        let undecided = matches!(engine.ready, Verdict::Later(_));
        let compiled = Arc::new(Mutex::new(compiled));
        let single = Self {
            engine: Arc::new(engine.into()),
            setting: setting.clone(),
            options: options.clone(),
            state,
            compiled: compiled.clone(),
        };
        if undecided {
            single.enqueue(Pace::Waits, async move |engine| {
                replace_refused(&setting, options, engine, &compiled).await;
            });
        }
        Ok(single)
    }

    pub fn run(&self) -> Pending<()> {
        let pace = self.compiled.lock().pace;
        self.request(pace, async |engine| engine.run().await)
    }

    pub fn profile(&self) -> Pending<Profile> {
        let pace = self.compiled.lock().pace;
        self.request(pace, async |engine| engine.profile().await)
    }

    pub fn read<T: Pod + Send>(&self, slice: Slice) -> Pending<Vec<T>> {
        self.request(Pace::Immediate, async move |engine| engine.read(slice))
    }

    pub fn write(&self, slice: Slice, bytes: &[u8]) -> Result<()> {
        if let Some(_turn) = self.state.timeline.try_turn() {
            return self
                .engine
                .try_lock()
                .expect("the timeline is idle")
                .write(slice, bytes);
        }
        let bytes = bytes.to_vec();
        self.change(move |engine| engine.write(slice, &bytes))
    }

    pub fn check_value(&self, parameter: ParameterKey, value: &Value) -> Result<()> {
        self.compiled.lock().schedule.values.check(parameter, value)
    }

    pub fn exhausted_loops(&self) -> Pending<Vec<ExhaustedLoop>> {
        self.request(Pace::Immediate, async |engine| engine.exhausted_loops())
    }

    pub fn finish(&self) -> Pending<()> {
        self.request(Pace::Immediate, async |engine| engine.finish())
    }

    /// Holds back the state's later calls until `earlier` is over. The next run reports its error.
    pub fn follow(&self, earlier: Pending<()>) {
        self.enqueue(Pace::Waits, async |engine| {
            earlier.await.unwrap_or_else(|error| engine.defer(error));
        });
    }

    pub fn schedule(&self) -> Arc<Schedule> {
        self.compiled.lock().schedule.clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.schedule().warnings.clone()
    }

    fn enqueue(&self, pace: Pace, job: impl AsyncFnOnce(&mut Engine) + MaybeSend + 'static) {
        let engine = self.engine.clone();
        self.state
            .timeline
            .push(pace, async move || job(&mut *engine.lock().await).await);
    }

    /// Queues work that has a result.
    pub fn request<T: 'static>(
        &self,
        pace: Pace,
        job: impl AsyncFnOnce(&mut Engine) -> Result<InFlight<T>> + MaybeSend + 'static,
    ) -> Pending<T> {
        let (sender, receiver) = oneshot::channel();
        self.enqueue(pace, async move |engine| _ = sender.send(job(engine).await));
        Pending::queued(receiver)
    }

    /// Makes a change now, or queues it behind earlier calls and leaves its error to the next run or read.
    pub fn change(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<()> + MaybeSend + 'static,
    ) -> Result<()> {
        if let Some(_turn) = self.state.timeline.try_turn() {
            return job(&mut self.engine.try_lock().expect("the timeline is idle"));
        }
        self.enqueue(Pace::Immediate, async move |engine| {
            job(engine).unwrap_or_else(|error| engine.defer(error))
        });
        Ok(())
    }
}

/// Outside the browser, this waits until the calls so far are submitted, so none is cut off by the process's end.
impl Drop for Single {
    fn drop(&mut self) {
        self.state.timeline.driver.join();
    }
}

/// What was chosen for this plan: in the tuning that was given, or else in the device's disk cache.
fn tuned(Setting { device, plan, .. }: &Setting, options: &ScheduleOptions) -> Option<Arc<Tuned>> {
    let cache = &device.shared.pipelines.disk;
    let is_worth_a_look = options.tuning.candidates() > 0 || cache.has_tunings();
    let name = is_worth_a_look.then(|| fingerprint(plan, device.facts(), options))?;
    (options.tuning.get(&name)).or_else(|| cache.tuning(&name)?.get(&name))
}

/// Schedules and compiles. The nodes of a rewritten kernel that the device refuses at once run as written instead.
fn build(
    setting: &Setting,
    mut options: ScheduleOptions,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<(Engine, Compiled)> {
    let device = &setting.device;
    loop {
        let schedule = Arc::new(Schedule::new(&setting.plan, &device.gpu.facts, &options)?);
        device.gpu.check_alive()?;
        let (lease, verdicts) = Pipelines::get_all(device, &schedule, progress);
        match (
            refusals(&schedule, verdicts.iter().map(Verdict::so_far))?,
            lease,
        ) {
            (Some(refused), _) => options.refused = refused,
            (None, lease) => {
                let lease = lease.expect("what the device accepted was built");
                let engine = Engine::new(
                    setting.clone(),
                    schedule.clone(),
                    lease,
                    Verdict::all(verdicts.clone()),
                )?;
                return Ok((engine, Compiled::new(setting, schedule, verdicts)));
            }
        }
    }
}

/// What the next schedule must do without, if any pipeline was refused. It is an error if nothing can replace one.
fn refusals(
    schedule: &Schedule,
    outcomes: impl IntoIterator<Item = Result<()>>,
) -> Result<Option<Refused>> {
    let mut refused = None;
    for (pipeline, outcome) in schedule.pipelines.iter().zip(outcomes) {
        match outcome {
            Ok(()) => {}
            Err(error) if error.kind() != ErrorKind::Shader => return Err(error),
            Err(error) => refused
                .get_or_insert_with(|| schedule.refused.clone())
                .add(pipeline, error)?,
        }
    }
    Ok(refused)
}

/// Waits for a browser's verdicts, and builds again while it refuses rewritten kernels.
async fn replace_refused(
    setting: &Setting,
    mut options: ScheduleOptions,
    engine: &mut Engine,
    compiled: &Mutex<Compiled>,
) {
    loop {
        let (schedule, verdicts) = {
            let compiled = compiled.lock();
            (compiled.schedule.clone(), compiled.verdicts.clone())
        };
        let mut outcomes = Vec::new();
        for verdict in verdicts {
            outcomes.push(verdict.get().await);
        }
        let replacement = match refusals(&schedule, outcomes) {
            Ok(None) => return,
            Ok(Some(refused)) => {
                options.refused = refused;
                // Only an executable's own state is ever packed, and nothing has run on it yet.
                setting
                    .contents
                    .lock()
                    .residents
                    .retain(|_, home| !home.packed);
                build(setting, options.clone(), &mut |_, _| ())
            }
            Err(error) => Err(error),
        };
        match replacement {
            Ok(replacement) => (*engine, *compiled.lock()) = replacement,
            Err(error) => return engine.ready = Verdict::Known(Err(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use kernelgraph::{Graph, Result};

    use crate::{Device, gpu::Gpu};

    const SOURCE: &str = "@group(0) @binding(0) var<storage> term: array<u32>;
        @group(0) @binding(1) var<storage, read_write> total: array<u32>;
        @compute @workgroup_size(64)
        fn add(@builtin(global_invocation_id) id: vec3u) { total[id.x] += term[id.x]; }";

    /// A device that claims to bind many buffers, and refuses a kernel with more than `buffers`.
    fn boastful_device(buffers: u32) -> Result<Device> {
        let best = Device::best()?;
        let mut descriptor = wgpu::DeviceDescriptor::default();
        descriptor
            .required_limits
            .max_buffers_and_acceleration_structures_per_shader_stage = buffers;
        let (device, queue) =
            pollster::block_on(best.gpu.adapter.request_device(&descriptor)).unwrap();
        let mut gpu = Gpu::new(best.gpu.adapter.clone(), device, queue, true);
        gpu.facts.limits.max_buffers = 20;
        Ok(Device::new(gpu, best.info().clone()))
    }

    #[test]
    fn a_refused_kernel_s_nodes_run_as_written_and_the_rest_stay_fused() -> Result<()> {
        let mut graph = Graph::new();
        let module = graph.module(SOURCE)?;
        let total = graph.buffer_from("total", &[100_u32; 64]);
        for value in 1..=6_u32 {
            let term = graph.buffer_from(&format!("term{value}"), &[value; 64]);
            graph.add(
                module
                    .kernel("add")?
                    .threads(64)
                    .bind("term", term)
                    .bind("total", total),
            )?;
        }
        let [one, apart] = ["one", "apart"].map(|name| graph.buffer_from(name, &[1_u32; 128]));
        let add = graph
            .module(&SOURCE.replace("(64)", "(128)"))?
            .kernel("add")?;
        for _ in 0..2 {
            graph.add(add.threads(128).bind("term", one).bind("total", apart))?;
        }
        // Each node binds two buffers, and the first six fused bind seven. The last two fuse either way.
        for (buffers, refused) in [(7, false), (6, true)] {
            let mut program = boastful_device(buffers)?.compile(&graph, [total, apart])?;
            program.run()?;
            assert_eq!(program.read(total).wait()?, [121; 64]);
            assert_eq!(program.read(apart).wait()?, [3; 128]);
            assert_eq!(program.stats().dispatches, if refused { 7 } else { 2 });
            assert_eq!(
                program.rewrites().dispatches.len(),
                if refused { 1 } else { 2 }
            );
            let warnings = program.warnings().concat();
            assert_eq!(
                warnings.contains("run as written, because kernel `fused#"),
                refused,
                "{warnings}"
            );
        }
        Ok(())
    }
}
