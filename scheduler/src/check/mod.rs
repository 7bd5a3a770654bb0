//! Runs a graph on the interpreter, with no device, to find the bugs in its kernels.

mod memory;
mod primitives;
mod report;
mod session;

use std::{
    fmt,
    pin::pin,
    sync::atomic::AtomicBool,
    task::{Context, Poll, Waker},
};

use kernelgraph_ir::InterpretOptions;
pub use report::{CheckReport, Trace, TracedValue};

use self::session::Session;
use crate::{Data, Graph, Node, Outputs, Parameter, Plan, Region, Result, Value};

/// Options for checking a graph. It comes from [`Graph::checker`].
#[must_use]
pub struct Checker<'a> {
    graph: &'a Graph,
    phase: Option<String>,
    setups: Vec<String>,
    runs: u32,
    values: Vec<(Parameter, Value)>,
    contents: Vec<(Region, Vec<u8>)>,
    watch: Option<(Node, [u32; 3])>,
    interpreter: InterpretOptions,
    same_value_races: bool,
    interrupt: &'a AtomicBool,
    progress: Box<dyn FnMut(u64, u64) + 'a>,
}

impl Graph {
    /// Runs what `outputs` need once on the CPU, and reports races, stray indices, new NaNs and other bugs.
    ///
    /// It needs no device. Host tasks are called as usual. A bug is a finding in the report, and not an error.
    ///
    /// ```
    /// let mut graph = kernelgraph::Graph::new();
    /// let count = graph.module(
    ///     "@group(0) @binding(0) var<storage, read_write> total: u32;
    ///      @compute @workgroup_size(64) fn count() { total += 1u; }",
    /// )?.kernel("count")?;
    /// let total = graph.buffer::<u32>("total", 1);
    /// graph.add(count.threads(64).bind("total", total))?;
    ///
    /// let report = graph.check(total)?;
    /// assert_eq!(report.findings[0].kind, kernelgraph::FindingKind::Race);
    /// # Ok::<(), kernelgraph::Error>(())
    /// ```
    pub fn check(&self, outputs: impl Outputs) -> Result<CheckReport> {
        self.checker().check(outputs)
    }

    /// A [check](Self::check) with options.
    pub fn checker(&self) -> Checker<'_> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Checker {
            graph: self,
            phase: None,
            setups: Vec::new(),
            runs: 1,
            values: Vec::new(),
            contents: Vec::new(),
            watch: None,
            interpreter: InterpretOptions::default(),
            same_value_races: false,
            interrupt: &NEVER,
            progress: Box::new(|_, _| ()),
        }
    }
}

impl<'a> Checker<'a> {
    /// Checks the nodes of this phase, in place of those that have none.
    pub fn phase(mut self, phase: &str) -> Self {
        self.phase = Some(phase.to_owned());
        self
    }

    /// First runs and checks this phase once, for the persistent resources that it writes.
    pub fn setup(mut self, phase: &str) -> Self {
        self.setups.push(phase.to_owned());
        self
    }

    /// Makes this many runs, in place of one.
    pub fn runs(self, runs: u32) -> Self {
        Self { runs, ..self }
    }

    /// Gives a parameter or count another value.
    pub fn set(mut self, parameter: impl Into<Parameter>, value: impl Into<Value>) -> Self {
        self.values.push((parameter.into(), value.into()));
        self
    }

    /// Gives a persistent or imported resource, or a range of one, the contents that it starts with.
    pub fn write<D: Data>(mut self, target: D, data: &[D::Element]) -> Self {
        let bytes = bytemuck::cast_slice(data).to_vec();
        self.contents.push((target.into(), bytes));
        self
    }

    /// Records each value that the thread with this global invocation id computes, whenever `node` runs.
    pub fn watch(mut self, node: Node, thread: [u32; 3]) -> Self {
        self.watch = Some((node, thread));
        self
    }

    /// Stops once a workgroup has run this many statements, counted for each of its threads, in place of 2²⁸.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.interpreter.step_limit = steps;
        self
    }

    /// Gives a subgroup this many threads, in place of 32. It is a power of two from 4 to 128.
    pub fn subgroup_size(mut self, threads: u32) -> Self {
        self.interpreter.subgroup_size = threads;
        self
    }

    /// Also reports threads that store the same value to one place.
    pub fn same_value_races(mut self, report: bool) -> Self {
        self.same_value_races = report;
        self
    }

    /// Stops soon after `flag` is set, and reports what was found until then.
    pub fn interrupt(mut self, flag: &'a AtomicBool) -> Self {
        self.interrupt = flag;
        self
    }

    /// Calls `progress` many times a second with the threads that have run, and about how many there are in all.
    pub fn on_progress(mut self, progress: impl FnMut(u64, u64) + 'a) -> Self {
        self.progress = Box::new(progress);
        self
    }

    /// Checks what `outputs` need of the graph.
    pub fn check(self, outputs: impl Outputs) -> Result<CheckReport> {
        let mut steps = pin!(self.check_in_steps(outputs));
        loop {
            if let Poll::Ready(report) =
                steps.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                return report;
            }
        }
    }

    /// The same as a future that does a moment's work each time it is polled, so that a page can draw in between.
    #[doc(hidden)]
    pub async fn check_in_steps(self, outputs: impl Outputs) -> Result<CheckReport> {
        let graph = self.graph;
        let setups = self.setups.iter().map(|phase| {
            let plan = graph.plan_phase(phase, graph.persistent_writes(phase)?)?;
            Ok((Some(phase.clone()), plan, 1))
        });
        let mut plans = setups.collect::<Result<Vec<_>>>()?;
        plans.push((
            None,
            Plan::new(graph, self.phase.as_deref(), &outputs)?,
            self.runs,
        ));
        Session::new(self, &plans)?.run(&plans).await
    }
}

impl fmt::Debug for Checker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checker")
            .field("phase", &self.phase)
            .field("runs", &self.runs)
            .finish_non_exhaustive()
    }
}
