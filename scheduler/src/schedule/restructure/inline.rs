//! Computes a cheap producer's results in the launches that read them, so that it needs no dispatch and no memory.

use std::{rc::Rc, sync::Arc};

use foldhash::HashMap;
use kernelgraph_ir::{
    GridKernel, TrafficKind, Workload,
    passes::{self, Producer},
};

use super::{
    Restructurer, is_tangled,
    launch::{Constants, Specialized},
    sequence::Sequence,
};
use crate::{
    graph::{Argument, ResourceKey, Slice},
    schedule::{
        explain::Rewriting,
        tuning::{Choice, SiteKey, SiteKind},
        work::{Call, Work},
    },
    shader::KernelCode,
};

/// A producer with more readers is worth its own dispatch.
const MOST_READERS: usize = 3;
/// The most statements that a reader may come to.
const MOST_STATEMENTS: f64 = 2000.0;

/// A reader with its producer inlined.
pub(super) struct Joined {
    specialized: Specialized,
    /// The position of each of its bindings among the reader's and then the producer's.
    positions: Vec<usize>,
    code: std::cell::OnceCell<Option<Arc<KernelCode>>>,
    /// They keep their addresses their own.
    _parts: [Rc<Specialized>; 2],
}

/// By the reader and the producer, and by the first position at which each argument is found.
pub(super) type Cache = HashMap<([*const Specialized; 2], Vec<usize>), Option<Rc<Joined>>>;

impl Restructurer<'_> {
    pub(super) fn inline_producers(&mut self, sequence: &mut Sequence) {
        let inlined = (0..sequence.items.len()).map(|at| self.inline(sequence, at).is_some());
        let mut inlined = Vec::from_iter(inlined).into_iter();
        if inlined.as_slice().contains(&true) {
            sequence.items.retain(|_| inlined.next() == Some(false));
            sequence.index(self.resources);
        }
    }

    /// Inlines the item at `at` into all its readers, if that is allowed and is chosen.
    fn inline(&mut self, sequence: &mut Sequence, at: usize) -> Option<()> {
        let (output, readers) = self.readers(sequence, at)?;
        let call_at = |at: usize| match &sequence.items[at].work {
            Work::Launch(call) if call.workgroups.fixed().is_some() && !is_tangled(call) => {
                Some(call)
            }
            _ => None,
        };
        let call = call_at(at).filter(|call| GridKernel::suits(&call.kernel.ir))?;
        let readers = readers.into_iter().map(|at| Some((at, call_at(at)?)));
        let readers = readers.collect::<Option<Vec<_>>>()?;
        let producer = self
            .specialized(call, Constants::All)
            .filter(|it| it.workload().turns == 0.0)?;
        let (mut joined, mut before, mut loads) = (Vec::new(), self.time_alone(&producer), 0.0);
        let reach = (0..call.arguments.len()).map(|at| loads_of(producer.workload(), at));
        let reach = reach.fold(0.0, f64::max);
        for &(_, reader) in &readers {
            let specialized = self.specialized(reader, Constants::All)?;
            let each = loads_of(specialized.workload(), reader.position(output)?);
            let statements = each.min(64.0) * producer.kernel.statement_count() as f64;
            // Each step of a stencil would multiply the work of the last. Tiles suit those, where barriers are cheap.
            let is_cheap =
                each <= 1.0 || reach <= 1.0 || (self.device.software && each * reach <= 4.0);
            (statements <= MOST_STATEMENTS && is_cheap).then_some(())?;
            loads += each
                * specialized
                    .extent()
                    .map(f64::from)
                    .into_iter()
                    .product::<f64>();
            before = before + self.time_alone(&specialized);
            joined.push(self.join([(reader, specialized), (call, producer.clone())], output)?);
        }
        // A reader of only a few results would leave most of the producer's work undone. That is for pruning to decide.
        let elements = producer.views[call.position(output)?].as_ref()?.len();
        (2.0 * loads >= producer.grid()?.volume().min(elements.into()) as f64).then_some(())?;
        let after = joined
            .iter()
            .map(|it| self.time_alone(&it.specialized))
            .sum();
        let candidates = vec![
            (Choice::Inline(false), before),
            (Choice::Inline(true), after),
        ];
        let key = SiteKey::new(self.graph, *call.nodes.last()?, SiteKind::Inline);
        let is_allowed = |choice: &Choice| matches!(choice, Choice::Inline(_));
        (self.choose(key, &call.nodes, candidates, is_allowed) == Choice::Inline(true))
            .then_some(())?;
        let calls = readers.iter().zip(&joined);
        let calls = calls.map(|(&(at, reader), joined)| {
            Some((at, self.joined_call(reader, call, joined, output)?))
        });
        for (reader, call) in calls.collect::<Option<Vec<_>>>()? {
            sequence.forget(reader, self.resources);
            sequence.items[reader].work = Work::Launch(call);
            sequence.note(reader, self.resources);
        }
        sequence.forget(at, self.resources);
        Some(())
    }

    /// The one resource that an item writes, and the items that read that, if nothing else needs it.
    fn readers(&self, sequence: &Sequence, at: usize) -> Option<(Slice, Vec<usize>)> {
        let work = &sequence.items[at].work;
        let (mut outputs, mut inputs) = (Vec::new(), Vec::<ResourceKey>::new());
        work.uses(|used| match used.access.writes() {
            true => outputs.push(used.slice),
            false => inputs.push(used.slice.resource),
        });
        let [output] = outputs[..] else { return None };
        let (key, def) = (output.resource, &self.resources[output.resource]);
        if output.len() != def.extent() || !self.can_round(key) {
            return None;
        }
        let own = sequence.events_from(at, key).next()?.1;
        let reads = sequence.events_after(at, key).take_while(|it| !it.1.writes);
        let readers = Vec::from_iter(reads.take(MOST_READERS + 1).map(|it| it.0));
        let &last = readers.last().filter(|_| readers.len() <= MOST_READERS)?;
        let is_unchanged = |&input: &ResourceKey| {
            let mut later = sequence.events_after(at, input);
            let mut until_read = later
                .by_ref()
                .take_while(|it| sequence.items[it.0].wave <= sequence.items[last].wave);
            !until_read.any(|it| it.1.writes)
        };
        let can_join = |at: &usize| self.can_join(&sequence.items[*at].work);
        ((own.kills() || (!own.reads && sequence.is_fresh_at(at, key)))
            && !sequence.is_live_after(last, key)
            && inputs.iter().all(is_unchanged)
            && readers.iter().chain([&at]).all(can_join))
        .then_some((output, readers))
    }

    /// `parts` are the reader and the producer.
    fn join(&mut self, parts: [(&Call, Rc<Specialized>); 2], output: Slice) -> Option<Rc<Joined>> {
        let [(reader, consumer), (call, producer)] = &parts;
        let arguments = Vec::from_iter(
            reader
                .arguments
                .iter()
                .chain(&call.arguments)
                .map(Argument::target),
        );
        let first = |argument| {
            arguments
                .iter()
                .position(|other| other == argument)
                .unwrap_or(0)
        };
        let keys = Vec::from_iter(arguments.iter().map(first));
        let [from, to] = [call.position(output)?, reader.position(output)?];
        let key = ([consumer, producer].map(Rc::as_ptr), keys);
        let joined = self.inlined.entry(key).or_insert_with_key(|(_, keys)| {
            let (view, read) = (producer.views[from].as_ref()?, consumer.views[to].as_ref()?);
            let inline = |grid: &GridKernel| {
                let producer = Producer::new(grid, from, view)?;
                producer.inline_into(&consumer.kernel, consumer.workgroups, to, read)
            };
            // An index that is made of a workgroup's id and a local id is plain only in rows.
            let grid = producer.grid()?;
            let inlined = inline(grid).or_else(|| inline(&grid.in_trimmed_rows()?))?;
            let (kernel, positions) = passes::rebind(&inlined, keys);
            let all = Vec::from_iter(consumer.bound.iter().chain(&producer.bound));
            let bound = positions.iter().map(|&at| all[at].clone()).collect();
            Some(Rc::new(Joined {
                specialized: Specialized::new(kernel, consumer.workgroups, bound),
                positions,
                code: Default::default(),
                _parts: [consumer.clone(), producer.clone()],
            }))
        });
        joined.clone()
    }

    fn joined_call(
        &mut self,
        reader: &Call,
        producer: &Call,
        joined: &Joined,
        output: Slice,
    ) -> Option<Call> {
        let kernel = joined
            .code
            .get_or_init(|| self.generated(joined.specialized.kernel.clone()));
        let arguments =
            Vec::from_iter(reader.direct_arguments().chain(producer.direct_arguments()));
        let mut rewriting =
            Rewriting::of_sequence(&[producer, reader].map(|it| Work::Launch(it.clone())));
        let name = self.graph.node_name(*producer.nodes.last()?);
        rewriting
            .changes
            .push(format!("{name} is computed where it is read"));
        rewriting.in_registers.push(output.resource);
        let call = Call {
            kernel: kernel.clone()?,
            workgroups: reader.workgroups,
            arguments: joined
                .positions
                .iter()
                .map(|&at| arguments[at].clone())
                .collect(),
            nodes: rewriting.nodes(),
            most_turns: reader.most_turns,
            indirection: None,
            rewriting: Some(Arc::new(rewriting)),
        };
        let mut still_reads = false;
        call.uses(|used| still_reads |= used.slice.resource == output.resource);
        (!still_reads && !is_tangled(&call)).then_some(call)
    }
}

/// How often an invocation loads from a binding.
fn loads_of(workload: &Workload, binding: usize) -> f64 {
    let own = workload
        .traffic
        .iter()
        .filter(|it| it.binding == binding && it.kind == TrafficKind::Load);
    own.map(|it| it.times).sum()
}
