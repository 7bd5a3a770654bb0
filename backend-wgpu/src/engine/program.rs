//! A plan that is compiled for one device. If a generated kernel fails to compile, its original launches run.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use futures_util::{FutureExt, future::Either};
use kernelgraph::{
    ErrorKind, Result,
    internal::{Refused, Schedule, ScheduleOptions, Tuned, fingerprint},
};
use parking_lot::{Mutex, MutexGuard, ReentrantMutex, ReentrantMutexGuard};

use super::{Engine, EngineContext, loops::CommandCounts};
use crate::{
    device::pipelines::Pipelines,
    gpu::{pending::abandoned, verdict::Verdict},
    platform::{self, MaybeSend},
};

pub(crate) struct Program {
    engine: Mutex<Engine>,
    pub context: EngineContext,
    pub options: ScheduleOptions,
    /// It has a lock of its own, as a long run holds the engine's.
    compiled: Mutex<Compiled>,
}

struct EngineGuard<'a> {
    engine: MutexGuard<'a, Engine>,
    _context: Option<ReentrantMutexGuard<'static, ()>>,
}

impl Deref for EngineGuard<'_> {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl DerefMut for EngineGuard<'_> {
    fn deref_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}

/// The schedule that the device accepted.
struct Compiled {
    schedule: Arc<Schedule>,
    /// Whether submitting a run may wait for the device, as a `while` does for its flag.
    blocks: bool,
    /// What the device said of each pipeline.
    verdicts: Vec<Verdict>,
}

impl Compiled {
    fn new(context: &EngineContext, schedule: Arc<Schedule>, verdicts: Vec<Verdict>) -> Self {
        let graph = context.plan.graph().data();
        let blocks = schedule.forms.iter().any(|form| {
            let most = CommandCounts::of(&form.steps, &|amount| amount.max(graph));
            most.watched || (most.long && !context.device.gpu.hosted)
        });
        Self {
            schedule,
            blocks,
            verdicts,
        }
    }
}

impl Program {
    /// Schedules the plan, builds its pipelines and allocates its memory.
    pub fn compile(
        context: EngineContext,
        mut options: ScheduleOptions,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Arc<Self>> {
        options.tuned = options.tuned.take().or_else(|| tuned(&context, &options));
        (context.contents.lock()).claim(context.plan.graph().data().id, Some(&context.device))?;
        options.held.extend(context.contents.lock().lent());
        let (engine, compiled) = build(&context, options.clone(), progress)?;
        Ok(Arc::new(Self {
            engine: Mutex::new(engine),
            context,
            options,
            compiled: Mutex::new(compiled),
        }))
    }

    /// The caller holds the device's lock, so this waits at most for another step of the same run.
    pub fn engine(&self) -> impl DerefMut<Target = Engine> {
        // OpenGL has one context, and wgpu panics if a thread waits too long for it.
        static OPENGL: ReentrantMutex<()> = ReentrantMutex::new(());
        let _context = self.context.device.gpu.is_gl.then(|| OPENGL.lock());
        EngineGuard {
            engine: self.engine.lock(),
            _context,
        }
    }

    pub fn schedule(&self) -> Arc<Schedule> {
        self.compiled.lock().schedule.clone()
    }

    pub fn blocks(&self) -> bool {
        self.compiled.lock().blocks
    }

    /// Submits a run: at once, or on another thread if that [blocks](Self::blocks).
    pub fn submit<
        T: MaybeSend + 'static,
        R: AsyncFnOnce(&mut Engine) -> Result<T> + MaybeSend + 'static,
    >(
        self: &Arc<Self>,
        run: R,
    ) -> impl Future<Output = Result<T>> + use<T, R> {
        if self.blocks() {
            return Either::Left(self.offload(run));
        }
        let submitted = run(&mut self.engine()).now_or_never();
        Either::Right(std::future::ready(
            submitted.expect("the run does not block"),
        ))
    }

    /// In a browser, which compiles in the background, this gives what must be done before the first call.
    pub fn verification(
        self: &Arc<Self>,
    ) -> Option<impl FnOnce() -> platform::BoxFuture<Result<()>> + use<>> {
        let program = matches!(self.engine().ready, Verdict::Later(_)).then(|| self.clone())?;
        Some(move || -> platform::BoxFuture<Result<()>> {
            Box::pin(program.clone().offload(async move |engine| {
                replace_refused(
                    &program.context,
                    program.options.clone(),
                    engine,
                    &program.compiled,
                )
                .await;
                Ok(())
            }))
        })
    }

    fn offload<
        T: MaybeSend + 'static,
        W: AsyncFnOnce(&mut Engine) -> Result<T> + MaybeSend + 'static,
    >(
        self: &Arc<Self>,
        work: W,
    ) -> impl Future<Output = Result<T>> + use<T, W> {
        let program = self.clone();
        let result = platform::offload(async move || work(&mut program.engine()).await);
        result.map(|result| result.unwrap_or_else(|_| Err(abandoned())))
    }
}

/// What was chosen for this plan: in the tuning that was given, or else in the device's disk cache.
fn tuned(
    EngineContext { device, plan, .. }: &EngineContext,
    options: &ScheduleOptions,
) -> Option<Arc<Tuned>> {
    let cache = &device.shared.pipelines.disk;
    let is_worth_a_look = options.tuning.candidates() > 0 || cache.has_tunings();
    let name = is_worth_a_look.then(|| fingerprint(plan, device.facts(), options))?;
    (options.tuning.get(&name)).or_else(|| cache.tuning(&name)?.get(&name))
}

/// Schedules and compiles. The nodes of a rewritten kernel that the device refuses at once run as written instead.
fn build(
    context: &EngineContext,
    mut options: ScheduleOptions,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<(Engine, Compiled)> {
    let device = &context.device;
    loop {
        let schedule = Arc::new(Schedule::new(&context.plan, &device.gpu.facts, &options)?);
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
                    context.clone(),
                    schedule.clone(),
                    lease,
                    Verdict::all(verdicts.clone()),
                )?;
                return Ok((engine, Compiled::new(context, schedule, verdicts)));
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
    context: &EngineContext,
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
                context.contents.lock().forget_new_packs();
                build(context, options.clone(), &mut |_, _| ())
            }
            Err(error) => Err(error),
        };
        match replacement {
            Ok(replacement) => (*engine, *compiled.lock()) = replacement,
            Err(error) => return engine.ready = Verdict::Known(Err(error)),
        }
    }
}
