//! A check that is under way. It runs the live nodes one at a time, which is what a graph means.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    task::Poll,
};

use foldhash::HashMap;
use indexmap::IndexSet;
use kernelgraph_ir::{
    self as ir, Span,
    sanitize::{self, Fault, FaultKind, MOST_WATCHED, Sanitizer},
};

use super::{
    CheckReport, Checker, Trace, TracedValue,
    memory::{Contents, Memory, bytes_of, indices},
    primitives,
};
use crate::{
    ErrorKind, ExhaustedLoop, Lifetime, Occasion, Plan, Result, TaskContext, Value, ensure, error,
    finding::Findings,
    graph::{
        Amount, Argument, Assignments, Control, GraphData, HostTask, HostValue, ItemCount, LaidOut,
        Launch, NodeKey, NodeKind, ParameterKey, ParameterValues, Primitive, Slice, Views,
        Workgroups,
    },
};

/// A plan with its number of runs, and its name if it is a set-up phase.
type Phase = (Option<String>, Plan, u32);

/// The live nodes directly in each block, or in none, in an order in which they can run.
type Order = HashMap<Option<NodeKey>, Vec<NodeKey>>;

/// WebGPU's default limit on an indirect count.
const MOST_WORKGROUPS: u32 = 65_535;

/// The steps between two pauses. A node counts as [`STEPS_OF_A_NODE`], as it takes time to start.
const STEPS_BETWEEN_PAUSES: u64 = 1 << 22;
const STEPS_OF_A_NODE: u64 = 1 << 10;

pub(super) struct Session<'a> {
    options: Checker<'a>,
    graph: &'a GraphData,
    memory: Memory,
    values: ParameterValues,
    watched: Option<(NodeKey, [u32; 3])>,
    sanitizer: Sanitizer,
    occasion: Occasion,
    findings: Findings,
    traces: Vec<Trace>,
    traced_values: usize,
    notes: BTreeSet<String>,
    steps: u64,
    steps_since_pause: u64,
    /// The threads that have run, and about how many will in all.
    threads: [u64; 2],
    has_stopped: bool,
}

fn order(plan: &Plan) -> Order {
    let (graph, mut order) = (plan.graph().data(), Order::default());
    for node in plan.live() {
        order
            .entry(graph.nodes[node.key].parent)
            .or_default()
            .push(node.key);
    }
    // Only the edges of `Graph::order` can lead back to an earlier node.
    if !graph.groups.is_empty() {
        order
            .iter_mut()
            .for_each(|(&block, nodes)| *nodes = plan.waves_in(block).concat());
    }
    order
}

/// Gives the caller a turn.
async fn pause() {
    let mut has_paused = false;
    let poll = std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        match std::mem::replace(&mut has_paused, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    });
    poll.await;
}

impl<'a> Session<'a> {
    pub fn new(options: Checker<'a>, phases: &[Phase]) -> Result<Self> {
        let graph = options.graph.data();
        let mut this = Self {
            graph,
            memory: Memory::default(),
            values: ParameterValues::new(graph),
            watched: None,
            sanitizer: Sanitizer::new(options.interpreter, options.same_value_races),
            occasion: Occasion::default(),
            findings: Findings::default(),
            traces: Vec::new(),
            traced_values: 0,
            notes: BTreeSet::new(),
            steps: 0,
            steps_since_pause: 0,
            threads: [0; 2],
            has_stopped: false,
            options,
        };
        let given = std::mem::take(&mut this.options.values).into_iter();
        let given = given.map(|(parameter, value)| Ok((graph.settable(parameter)?, value)));
        this.assign(given.collect::<Result<_>>()?)?;
        for (region, bytes) in std::mem::take(&mut this.options.contents) {
            let slice = graph.writable(region, bytes.len())?;
            this.memory.overwrite(graph, slice)?.copy_from_slice(&bytes);
        }
        if let Some((node, thread)) = this.options.watch {
            this.watched = Some((
                this.watchable(graph.node_key(node)?, thread, phases)?,
                thread,
            ));
        }
        Ok(this)
    }

    fn assign(&mut self, values: Assignments) -> Result<()> {
        for (key, value) in self.values.consequences(self.graph, values)? {
            self.values.assign(key, value);
        }
        Ok(())
    }

    fn value(&self, key: ParameterKey) -> &Value {
        self.values.get(self.graph, key)
    }

    fn watchable(&self, node: NodeKey, thread: [u32; 3], phases: &[Phase]) -> Result<NodeKey> {
        let name = self.graph.node_name(node);
        let NodeKind::Launch(launch) = &self.graph.nodes[node].kind else {
            return Err(error!(
                Usage,
                "`{name}` launches no kernel, so it has no thread to watch"
            ));
        };
        let (_, plan, _) = phases.last().expect("there is a phase to check");
        ensure!(
            phases.iter().any(|phase| phase.1.runs(node)),
            Usage,
            "`{name}` cannot be watched, as it does not run: it {}",
            plan.explain(self.graph.node(node))?
        );
        if let Workgroups::Direct(axes) = launch.workgroups {
            let size = self.graph.kernels[launch.kernel].shape()?.workgroup_size;
            let grid = [0, 1, 2].map(|at| u64::from(self.amount(axes[at])) * u64::from(size[at]));
            ensure!(
                (0..3).all(|at| u64::from(thread[at]) < grid[at]),
                Value,
                "`{name}` has {grid:?} threads, and so no thread {thread:?} to watch"
            );
        }
        Ok(node)
    }

    pub async fn run(mut self, phases: &[Phase]) -> Result<CheckReport> {
        let orders = Vec::from_iter(phases.iter().map(|phase| order(&phase.1)));
        for ((_, plan, runs), order) in phases.iter().zip(&orders) {
            self.check_imports(plan)?;
            let threads = self.threads_in(order, None).saturating_mul((*runs).into());
            self.threads[1] = self.threads[1].saturating_add(threads);
        }
        for (done, ((setup, plan, runs), order)) in phases.iter().zip(&orders).enumerate() {
            let missing = plan.missing_phases(&self.options.setups[..done]);
            let notes = missing
                .iter()
                .map(ToString::to_string)
                .chain(plan.warning());
            self.notes.extend(notes);
            for run in (0..*runs).map(u64::from) {
                if self.take_a_step().await {
                    self.memory.start_run(self.graph);
                    (self.occasion.setup, self.occasion.run) = (setup.clone(), run);
                    self.assign(
                        self.graph
                            .run_number
                            .map(|key| (key, run.into()))
                            .into_iter()
                            .collect(),
                    )?;
                    self.block(order, None).await?;
                } else {
                    break;
                }
            }
        }
        let (_, plan, _) = phases.last().expect("there is a phase to check");
        let outputs = plan.output_keys().iter();
        let outputs = outputs.map(|&key| Ok((key, self.memory.take(self.graph, key)?)));
        Ok(CheckReport {
            outputs: outputs.collect::<Result<_>>()?,
            findings: self.findings.into_list(),
            complete: !self.has_stopped,
            traces: self.traces,
            notes: self.notes.into_iter().collect(),
            steps: self.steps,
            graph: plan.graph().snapshot(),
        })
    }

    fn check_imports(&self, plan: &Plan) -> Result<()> {
        let mut uses = Vec::new();
        (plan.live()).for_each(|node| {
            self.graph
                .append_uses(&self.graph.nodes[node.key], &mut uses)
        });
        for key in uses
            .iter()
            .filter(|it| it.access.reads())
            .map(|it| it.slice.resource)
        {
            let def = &self.graph.resources[key];
            ensure!(
                def.lifetime != Lifetime::Imported || self.memory.has(key),
                Usage,
                "`{}` is imported, so a check needs its contents from `Checker::write`",
                def.name
            );
        }
        Ok(())
    }

    fn amount(&self, amount: Amount) -> u32 {
        amount.resolve(|count| self.value(count).as_count().unwrap_or(0))
    }

    /// With each `while` at its greatest count, and leaving out indirect launches.
    fn threads_in(&self, order: &Order, block: Option<NodeKey>) -> u64 {
        let threads = |&node: &NodeKey| match &self.graph.nodes[node].kind {
            NodeKind::Block(control) => (self.threads_in(order, Some(node)))
                .saturating_mul(self.amount(control.times).into()),
            &NodeKind::Launch(Launch {
                kernel,
                workgroups: Workgroups::Direct(axes),
                ..
            }) => {
                let each = self.graph.kernels[kernel].code().ir.threads();
                (axes.iter()).fold(each.into(), |all: u64, &it| {
                    all.saturating_mul(self.amount(it).into())
                })
            }
            _ => 0,
        };
        order
            .get(&block)
            .into_iter()
            .flatten()
            .map(threads)
            .fold(0, u64::saturating_add)
    }

    /// Pauses now and then, and says whether to go on.
    async fn take_a_step(&mut self) -> bool {
        self.steps_since_pause += STEPS_OF_A_NODE;
        if self.steps_since_pause >= STEPS_BETWEEN_PAUSES {
            self.steps_since_pause = 0;
            (self.options.progress)(self.threads[0], self.threads[1].max(self.threads[0]));
            pause().await;
        }
        self.has_stopped |= self.options.interrupt.load(Relaxed);
        !self.has_stopped
    }

    async fn block(&mut self, order: &Order, block: Option<NodeKey>) -> Result<()> {
        let graph = self.graph;
        for &node in order.get(&block).into_iter().flatten() {
            if !self.take_a_step().await {
                break;
            }
            self.occasion.node = graph.node_name(node);
            let done = match graph.nodes[node].kind {
                NodeKind::Block(control) => {
                    Box::pin(self.repeat(order, node, control)).await?;
                    continue;
                }
                NodeKind::Launch(ref launch) => self.launch(node, launch).await,
                NodeKind::Clear(target) => {
                    self.memory.overwrite(graph, target).map(|it| it.fill(0))
                }
                NodeKind::Copy { from, to } => self.copy(from, to),
                NodeKind::Swap([a, b]) => self.memory.swap(graph, a.resource, b.resource),
                NodeKind::Primitive(ref primitive) => self.primitive(primitive),
                NodeKind::Host(ref task) => self.host_task(task),
                NodeKind::Marker => Ok(()),
            };
            done.map_err(|error| error.in_node(&self.occasion.node))?;
        }
        Ok(())
    }

    async fn repeat(&mut self, order: &Order, node: NodeKey, control: Control) -> Result<()> {
        let depth = self.occasion.turns.len();
        for turn in 0..self.amount(control.times) {
            self.occasion.node = self.graph.node_name(node);
            self.occasion
                .turns
                .extend(control.is_loop().then_some(turn));
            let goes_on = self.is_set(control.flag)? && self.take_a_step().await;
            if goes_on {
                if let Some(index) = control.index {
                    self.values.assign(index, turn.into());
                }
                self.block(order, Some(node)).await?;
            }
            self.occasion.turns.truncate(depth);
            if !goes_on {
                return Ok(());
            }
        }
        self.occasion.node = self.graph.node_name(node);
        if control.is_loop()
            && control.flag.is_some()
            && !self.has_stopped
            && self.is_set(control.flag)?
        {
            self.notes
                .insert(ExhaustedLoop::new(self.graph, node).to_string());
        }
        Ok(())
    }

    fn is_set(&mut self, flag: Option<Slice>) -> Result<bool> {
        flag.map_or(Ok(true), |flag| Ok(self.words(flag, "its flag")? != [0]))
    }

    /// The words that decide whether a block runs, or a launch's grid.
    fn words<const N: usize>(&mut self, slice: Slice, what: &str) -> Result<[u32; N]> {
        if self.memory.unwritten(self.graph, slice)? > 0 {
            self.report_unwritten(&format!("takes {what} from"), slice);
        }
        let bytes = self.memory.get(self.graph, slice.resource)?.bytes();
        let words = bytes[indices(&slice.range())].as_chunks().0;
        Ok(std::array::from_fn(|at| u32::from_le_bytes(words[at])))
    }

    fn report_unwritten(&mut self, verb: &str, slice: Slice) {
        let name = &self.graph.resources[slice.resource].name;
        self.report(
            FaultKind::Uninitialized,
            format!("it {verb} `{name}`, which nothing has written"),
        );
    }

    /// A finding in a node that has no kernel.
    fn report(&mut self, kind: FaultKind, message: String) {
        let fault = Fault {
            kind,
            span: Span::default(),
            thread: None,
            message,
            related: None,
            count: 1,
        };
        self.findings.add(&fault, None, &self.occasion);
    }

    /// A copy or a host task is given whole slices, padding and all, so only one with no written byte is a bug.
    fn check_source(&mut self, verb: &str, slice: Slice) -> Result<()> {
        let bytes = bytes_of(self.graph, slice);
        if !bytes.is_empty() && self.memory.unwritten(self.graph, slice)? == bytes.end - bytes.start
        {
            self.report_unwritten(verb, slice);
        }
        Ok(())
    }

    fn copy(&mut self, from: Slice, to: Slice) -> Result<()> {
        self.check_source("copies", from)?;
        self.memory.copy(self.graph, from, to)
    }

    fn primitive(&mut self, primitive: &Primitive) -> Result<()> {
        let count = match primitive.count {
            ItemCount::Host(amount) => self.amount(amount),
            ItemCount::Device(word) => self.words::<1>(word, "its count")?[0],
        };
        let first = |slice: Slice, words: u64| Slice {
            end: slice.start + 4 * words,
            ..slice
        };
        let uses = Vec::from_iter(primitive.uses().take(primitive.operands.len()));
        let in_use = count.min(primitive.len()).into();
        let reads = Vec::from_iter(
            uses.iter()
                .filter(|it| it.access.reads())
                .map(|it| first(it.slice, in_use)),
        );
        let mut read = Vec::new();
        for slice in &reads {
            let bytes = self.memory.get(self.graph, slice.resource)?.bytes();
            read.push(bytemuck::pod_collect_to_vec(
                &bytes[indices(&slice.range())],
            ));
        }
        for (operand, &slice) in reads.iter().enumerate() {
            let written = self.memory.get(self.graph, slice.resource)?.written.iter();
            let bytes = written.flat_map(|it| it.gaps(slice.range())).flatten();
            let mut items = bytes.map(|byte| (byte - slice.start) as usize / 4);
            if items.any(|item| primitives::is_read(primitive, &read, operand, item)) {
                drop(items);
                self.report_unwritten("reads items of", slice);
            }
        }
        let is_finite = |words: &[u32]| words.iter().all(|&it| f32::from_bits(it).is_finite());
        let was_finite =
            primitive.rounds() && is_finite(&read[0]) && is_finite(&[primitive.empty()]);
        let results = primitives::evaluate(primitive, read, self.options.interpreter)?;
        if was_finite && !is_finite(&results[0]) {
            let name = &self.graph.resources[primitive.operands[1].resource].name;
            let (kind, what) = match results[0].iter().any(|&it| f32::from_bits(it).is_nan()) {
                true => (FaultKind::NaN, "a NaN"),
                false => (FaultKind::Infinity, "an infinity"),
            };
            self.report(
                kind,
                format!("it stores {what} in `{name}`, though its items are finite"),
            );
        }
        for (used, words) in uses.iter().filter(|it| it.access.writes()).zip(results) {
            let slice = first(used.slice, words.len() as u64);
            self.memory
                .overwrite(self.graph, slice)?
                .copy_from_slice(bytemuck::cast_slice(&words));
        }
        Ok(())
    }

    fn host_task(&mut self, task: &HostTask) -> Result<()> {
        let (graph, (reads, writes)) = (self.graph, task.slices.split_at(task.reads));
        reads
            .iter()
            .try_for_each(|&slice| self.check_source("reads", slice))?;
        // The task gets copies, as several of its slices may lie in one resource.
        let mut copies = Vec::new();
        for &slice in &task.slices {
            let bytes =
                &self.memory.get(graph, slice.resource)?.bytes()[indices(&bytes_of(graph, slice))];
            copies.push((bytemuck::pod_collect_to_vec::<u8, u128>(bytes), bytes.len()));
        }
        let values = task.values.iter().map(|value| match value {
            HostValue::Parameter(key) => self.values.get(graph, *key),
            HostValue::Constant(value) => value,
        });
        let slices =
            (copies.iter_mut()).map(|(words, len)| &mut bytemuck::cast_slice_mut(words)[..*len]);
        let none_cancelled = AtomicU64::new(0);
        let context = TaskContext::new(self.occasion.run, &none_cancelled);
        task.body.call(&mut Operands { slices, values }, &context)?;
        for (&slice, (words, len)) in writes.iter().zip(&copies[task.reads..]) {
            let written = &bytemuck::cast_slice(words)[..*len];
            self.memory
                .overwrite(graph, slice)?
                .copy_from_slice(written);
        }
        Ok(())
    }

    fn grid(&mut self, workgroups: Workgroups) -> Result<[u32; 3]> {
        let counts = match workgroups {
            Workgroups::Direct(axes) => return Ok(axes.map(|it| self.amount(it))),
            Workgroups::Indirect(counts) => self.words(counts, "its workgroup counts")?,
        };
        ensure!(
            counts.contains(&0) || counts.iter().all(|&count| count <= MOST_WORKGROUPS),
            Unsupported,
            "it asked for {counts:?} workgroups, and WebGPU allows {MOST_WORKGROUPS} on an axis"
        );
        Ok(counts)
    }

    /// A value's bytes, with what its parameters are now.
    fn value_bytes(&self, value: &LaidOut) -> Result<Vec<u8>> {
        let mut bytes = value.bytes.to_vec();
        for patch in &value.patches {
            let name = &self.graph.parameters[patch.parameter].name;
            let written = patch.write(self.value(patch.parameter), &mut bytes[patch.offset..]);
            written.map_err(|error| error.context(format_args!("parameter `{name}`")))?;
        }
        Ok(bytes)
    }

    async fn launch(&mut self, node: NodeKey, launch: &Launch) -> Result<()> {
        let (graph, workgroups) = (self.graph, self.grid(launch.workgroups)?);
        if workgroups.contains(&0) {
            return Ok(());
        }
        let slices = launch.arguments.iter().filter_map(Argument::slice);
        let keys = IndexSet::<_>::from_iter(slices.map(|slice| slice.resource));
        let (mut arguments, mut values) = (Vec::new(), Vec::new());
        for argument in &launch.arguments {
            arguments.push(match argument {
                Argument::Sampler(sampler) => ir::Argument::Sampler(*sampler),
                Argument::Slice(slice, _) => {
                    let memory = keys.get_index_of(&slice.resource).expect("it was listed");
                    slice_argument(graph, *slice, memory)
                }
                Argument::Value(value) => {
                    values.push(self.value_bytes(value)?);
                    ir::Argument::Buffer {
                        memory: keys.len() + values.len() - 1,
                        range: 0..value.bytes.len() as u64,
                    }
                }
            });
        }
        let contents = keys.iter().map(|&key| self.memory.take(graph, key));
        let mut contents: Vec<Contents> = contents.collect::<Result<_>>()?;
        let values = values.iter_mut().map(|bytes| (&mut bytes[..], None));
        let (memory, written) = contents
            .iter_mut()
            .map(Contents::parts)
            .chain(values)
            .unzip();
        let promises = launch
            .arguments
            .iter()
            .enumerate()
            .filter_map(|(at, argument)| match *argument {
                Argument::Slice(slice, coverage) if coverage.is_promised() => {
                    Some((at, graph.resources[slice.resource].bytes(slice.range())))
                }
                _ => None,
            });
        let kernel = &graph.kernels[launch.kernel];
        let is_watched = |it: &(NodeKey, _)| it.0 == node && self.traced_values <= MOST_WATCHED;
        let launch = sanitize::Launch {
            kernel: kernel.for_debugging()?,
            source: &kernel.shader.source,
            workgroups,
            arguments: &arguments,
            memory,
            written,
            overwrites: promises.collect(),
            watch: self.watched.filter(is_watched).map(|it| it.1),
            interrupt: self.options.interrupt,
        };
        let (each, before) = (u64::from(launch.kernel.threads()), self.threads[0]);
        let execution = self.sanitizer.start(launch);
        let mut execution =
            execution.map_err(|it| kernel.shader.error(ErrorKind::Unsupported, &it))?;
        loop {
            let has_more = execution.advance(STEPS_BETWEEN_PAUSES);
            self.threads[0] =
                before.saturating_add(execution.workgroups_done().saturating_mul(each));
            if !has_more {
                break;
            }
            (self.options.progress)(self.threads[0], self.threads[1].max(self.threads[0]));
            pause().await;
        }
        let outcome = execution.finish();
        (keys.into_iter().zip(contents)).for_each(|(key, contents)| self.memory.put(key, contents));
        self.record(&kernel.shader, outcome);
        Ok(())
    }

    fn record(&mut self, shader: &crate::shader::Shader, outcome: sanitize::Outcome) {
        self.steps += outcome.steps;
        self.steps_since_pause += outcome.steps % STEPS_BETWEEN_PAUSES;
        self.has_stopped |= !outcome.is_complete;
        for fault in &outcome.faults {
            self.findings.add(fault, Some(shader), &self.occasion);
        }
        let room = MOST_WATCHED.saturating_sub(self.traced_values);
        self.traced_values += outcome.watched.len();
        if self.traced_values > MOST_WATCHED {
            let note = format!("only the watched thread's first {MOST_WATCHED} values were kept");
            self.notes.insert(note);
        }
        let values = outcome.watched.into_iter().take(room).filter_map(|it| {
            Some(TracedValue {
                location: shader.locate(it.span)?,
                name: it.name,
                value: it.value,
            })
        });
        let values = Vec::from_iter(values);
        if let Some((_, thread)) = self.watched.filter(|_| !values.is_empty()) {
            self.traces.push(Trace {
                occasion: self.occasion.clone(),
                thread,
                values,
            });
        }
    }
}

fn slice_argument(graph: &GraphData, slice: Slice, memory: usize) -> ir::Argument {
    match graph.resources[slice.resource].texture() {
        Some(&shape) => ir::Argument::Texture {
            memory,
            shape,
            levels: slice.start as u32..slice.end as u32,
        },
        None => ir::Argument::Buffer {
            memory,
            range: slice.start..slice.end.next_multiple_of(4),
        },
    }
}

/// What a host task declared, in order.
struct Operands<S, V> {
    slices: S,
    values: V,
}

impl<'a, S, V> Views<'a> for Operands<S, V>
where
    S: Iterator<Item = &'a mut [u8]>,
    V: Iterator<Item = &'a Value>,
{
    fn read(&mut self) -> &'a [u8] {
        self.write()
    }

    fn write(&mut self) -> &'a mut [u8] {
        self.slices
            .next()
            .expect("a task asks for what it declared")
    }

    fn value(&mut self) -> &'a Value {
        self.values
            .next()
            .expect("a task asks for what it declared")
    }
}
