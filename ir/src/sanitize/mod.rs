//! Finds the bugs in a kernel by running it.
//!
//! The [`Sanitizer`] watches the interpreter run each statement, and has a file for each kind of bug. `instrument`
//! rewrites a kernel so that a device finds two of those kinds itself. Both take a kernel from
//! [`Module::lower_for_debugging`](crate::Module::lower_for_debugging).

mod bounds;
mod byte_mask;
mod describe;
mod fault;
mod initialization;
mod instrument;
mod non_finite;
mod races;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use byte_mask::ByteMask;
pub use fault::{Fault, FaultKind};
pub use instrument::{RECORD_WORDS, RecordKind, instrument};
pub use watch::{MOST_WATCHED, WatchedValue};

use self::{
    describe::Thread, fault::Faults, initialization::Initialization, non_finite::NonFinite,
    races::Races, watch::Watch,
};
use crate::{
    Argument, InterpretOptions, Kernel, Result, Source, Span, Statement,
    interpret::{Lane, Machine, Observer, Stop},
};

/// Runs launches on the interpreter with every check on. It keeps its shadow memory from one to the next.
#[derive(Debug)]
pub struct Sanitizer {
    options: InterpretOptions,
    same_value_races: bool,
    shadow: races::Shadow,
}

/// A kernel with its grid and its memory.
pub struct Launch<'a> {
    /// The kernel.
    pub kernel: &'a Kernel,
    /// What its spans point into.
    pub source: &'a Source,
    /// The workgroups along each axis.
    pub workgroups: [u32; 3],
    /// One for each of the kernel's bindings.
    pub arguments: &'a [Argument],
    /// What the arguments name.
    pub memory: Vec<&'a mut [u8]>,
    /// For each memory that may have uninitialised bytes, those that have been written.
    pub written: Vec<Option<&'a mut ByteMask>>,
    /// The bindings that the launch is said to overwrite, each with its length in bytes.
    pub overwrites: Vec<(usize, u64)>,
    /// The global id of a thread whose values are wanted.
    pub watch: Option<[u32; 3]>,
    /// It stops the launch once it is set.
    pub interrupt: &'a AtomicBool,
}

/// What a launch came to.
#[derive(Debug)]
pub struct Outcome {
    /// Its bugs, in the order that they first showed.
    pub faults: Vec<Fault>,
    /// The watched thread's values, in order.
    pub watched: Vec<WatchedValue>,
    /// Whether every workgroup ran to its end.
    pub is_complete: bool,
    /// The statements that ran, each counted once for each thread.
    pub steps: u64,
}

/// A launch that is under way.
pub struct Execution<'a> {
    machine: Machine<'a>,
    checks: Checks<'a>,
    workgroups_done: u64,
    steps: u64,
    has_stopped: bool,
}

struct Checks<'a> {
    faults: Faults<'a>,
    races: Races<'a>,
    initialization: Initialization<'a>,
    non_finite: NonFinite,
    watch: Option<Watch<'a>>,
    interrupt: &'a AtomicBool,
}

impl Sanitizer {
    /// `same_value_races` says whether it is a race when threads store the same value to one place.
    pub fn new(options: InterpretOptions, same_value_races: bool) -> Self {
        Self {
            options,
            same_value_races,
            shadow: races::Shadow::default(),
        }
    }

    /// Starts a launch. It fails as [`interpret`](crate::interpret) does, or if there is no room for shadow memory.
    pub fn start<'a>(&'a mut self, launch: Launch<'a>) -> Result<Execution<'a>> {
        let Launch { kernel, source, .. } = launch;
        let (grid, arguments) = (launch.workgroups, launch.arguments);
        let machine = Machine::new(kernel, grid, arguments, launch.memory, self.options)?;
        let checks = Checks {
            faults: Faults::new(source),
            races: Races::new(&machine, &mut self.shadow, self.same_value_races)?,
            initialization: Initialization::new(kernel, launch.written, &launch.overwrites),
            non_finite: NonFinite::default(),
            watch: launch.watch.map(|id| Watch::new(kernel, source, id)),
            interrupt: launch.interrupt,
        };
        Ok(Execution {
            machine,
            checks,
            workgroups_done: 0,
            steps: 0,
            has_stopped: false,
        })
    }
}

impl Execution<'_> {
    /// Runs workgroups until they have taken about so many steps, and says whether any are left.
    pub fn advance(&mut self, steps: u64) -> bool {
        let pause = self.steps + steps;
        while self.has_more() && self.steps < pause {
            self.checks.races.start_workgroup(self.workgroups_done);
            self.checks.non_finite.start_workgroup();
            let ran = self
                .machine
                .workgroup(self.workgroups_done, &mut self.checks);
            self.steps += self.machine.steps.max(1);
            match ran {
                Ok(()) => self.workgroups_done += 1,
                Err(stop) => self.stop(&stop),
            }
            self.has_stopped |= self.checks.is_interrupted();
        }
        self.has_more()
    }

    /// How many workgroups have run.
    pub fn workgroups_done(&self) -> u64 {
        self.workgroups_done
    }

    /// Ends the launch, wherever it has got to.
    pub fn finish(mut self) -> Outcome {
        let is_complete = self.workgroups_done == self.machine.workgroup_count();
        if is_complete {
            (self.checks.initialization).check_overwrites(&self.machine, &mut self.checks.faults);
        }
        Outcome {
            faults: self.checks.faults.into_list(),
            watched: self.checks.watch.map(|it| it.values).unwrap_or_default(),
            is_complete,
            steps: self.steps,
        }
    }

    fn has_more(&self) -> bool {
        !self.has_stopped && self.workgroups_done < self.machine.workgroup_count()
    }

    fn stop(&mut self, stop: &Stop) {
        self.has_stopped = true;
        if let &Stop::StepLimit { span, turns, lane } = stop {
            let limit = self.machine.options.step_limit;
            let message = format!(
                "is still in this loop after {turns} turns, and its workgroup has passed the limit of {limit} steps"
            );
            let thread = Thread(self.machine.global_id(lane));
            let fault = Fault::new(FaultKind::StepLimit, span, Some(thread), message);
            self.checks.faults.push(fault);
        }
    }
}

impl Observer for Checks<'_> {
    fn ran(&mut self, machine: &mut Machine<'_>, statement: &Statement, active: &[Lane]) {
        let (kernel, faults) = (machine.kernel, &mut self.faults);
        let span = kernel.span(statement);
        bounds::check(machine, statement, active, faults);
        if kernel.is_barrier(statement) && active.len() < kernel.threads() as usize {
            report_barrier(machine, span, active, faults);
        }
        self.races.check(machine, statement, active, faults);
        (self.initialization).check(machine, statement, active, faults);
        self.non_finite.check(machine, statement, active, faults);
        if let Some(watch) = &mut self.watch {
            watch.record(machine, statement, active);
        }
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.load(Relaxed)
    }
}

/// Lanes join as early as they can, so those that are missing at a barrier have returned or gone another way.
fn report_barrier(machine: &Machine<'_>, span: Span, active: &[Lane], faults: &mut Faults<'_>) {
    faults.add(FaultKind::Barrier, span, machine, active[0], |_| {
        let missing = (0..).find(|lane| active.binary_search(lane).is_err());
        let missing = Thread(machine.global_id(missing.unwrap_or_default()));
        let (reached, all) = (active.len(), machine.kernel.threads());
        let message = format!(
            "reaches this barrier without {missing}; only {reached} of the workgroup's {all} threads reach it together"
        );
        message.into()
    });
}
