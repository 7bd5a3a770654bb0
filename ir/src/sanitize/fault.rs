//! The bugs that one launch shows, each counted at its place in the source.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::describe::{Thread, line};
use crate::{
    Source, Span,
    interpret::{Lane, Machine},
};

/// A kind of bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FaultKind {
    /// An index that is negative or too large.
    OutOfBounds,
    /// Two threads use one place with nothing to order them, and one writes.
    Race,
    /// A barrier that not every thread of a workgroup reaches.
    Barrier,
    /// A NaN that is made from finite operands, and stored.
    NaN,
    /// The same for an infinity.
    Infinity,
    /// A read of bytes that nothing has written.
    Uninitialized,
    /// A binding that was said to be overwritten, and was not.
    Overwrites,
    /// A workgroup that passed the step limit.
    StepLimit,
}

/// A bug at one place in a kernel. All but the count are of its first occurrence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its kind.
    pub kind: FaultKind,
    /// The code that shows it.
    pub span: Span,
    /// The global id of the thread, if one thread is to blame.
    pub thread: Option<[u32; 3]>,
    /// What happened, as a sentence.
    pub message: String,
    /// Other code that has a part in it, with a label.
    pub related: Option<(Span, String)>,
    /// How often it happened.
    pub count: u64,
}

/// What a thread did wrong, in words that follow its name.
pub(super) struct Description {
    pub predicate: String,
    pub related: Option<(Span, String)>,
}

impl From<String> for Description {
    fn from(predicate: String) -> Self {
        Self {
            predicate,
            related: None,
        }
    }
}

impl Fault {
    /// With a thread, the description goes on from the thread's name.
    pub(super) fn new(
        kind: FaultKind,
        span: Span,
        thread: Option<Thread>,
        description: impl Into<Description>,
    ) -> Self {
        let Description { predicate, related } = description.into();
        Self {
            kind,
            span,
            thread: thread.map(|thread| thread.0),
            message: match thread {
                Some(thread) => format!("{thread} {predicate}"),
                None => predicate,
            },
            related,
            count: 1,
        }
    }
}

pub(super) struct Faults<'a> {
    source: &'a Source,
    found: IndexMap<(FaultKind, Span), Fault, RandomState>,
}

impl<'a> Faults<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self {
            source,
            found: IndexMap::default(),
        }
    }

    /// Counts a fault of one lane. Only the first at each place is described.
    pub fn add(
        &mut self,
        kind: FaultKind,
        span: Span,
        machine: &Machine<'_>,
        lane: Lane,
        describe: impl FnOnce(&Source) -> Description,
    ) {
        if let Some(known) = self.found.get_mut(&(kind, span)) {
            known.count += 1;
            return;
        }
        let thread = Thread(machine.global_id(lane));
        let mut fault = Fault::new(kind, span, Some(thread), describe(self.source));
        if let Some(inner) = machine.loops.last() {
            let (turn, at) = (inner.turns, line(self.source, inner.span));
            fault.message += &format!(" (in turn {turn} of the loop at {at})");
        }
        self.push(fault);
    }

    pub fn push(&mut self, fault: Fault) {
        self.found.insert((fault.kind, fault.span), fault);
    }

    pub fn into_list(self) -> Vec<Fault> {
        self.found.into_values().collect()
    }
}
