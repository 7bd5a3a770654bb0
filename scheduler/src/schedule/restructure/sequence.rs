//! A block's work in linear order, with the reads and writes of each resource.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Restructurer;
use crate::{
    Lifetime,
    graph::{Coverage, ResourceKey},
    schedule::work::{Resources, Waves, Work, walk},
};

#[derive(Clone)]
pub(super) struct Item {
    pub work: Work,
    /// Neighbours with the same number are independent, and run in any order. The numbers never fall.
    pub wave: usize,
}

pub(super) fn flatten(waves: Waves) -> Vec<Item> {
    let numbered = waves.into_iter().enumerate();
    let items =
        numbered.flat_map(|(wave, all)| all.into_iter().map(move |work| Item { work, wave }));
    items.collect()
}

pub(super) fn into_waves(items: Vec<Item>) -> Waves {
    let (mut waves, mut last) = (Waves::new(), None);
    for Item { work, wave } in items {
        if last.replace(wave) != Some(wave) {
            waves.push(Vec::new());
        }
        waves.last_mut().expect("one was just added").push(work);
    }
    waves
}

/// The items, `turns` times over.
pub(super) fn repeated(items: &[Item], turns: u32) -> Vec<Item> {
    let waves = items.last().map_or(0, |last| last.wave + 1);
    let turn = |turn: usize| {
        items.iter().map(move |item| Item {
            work: item.work.clone(),
            wave: turn * waves + item.wave,
        })
    };
    (0..turns as usize).flat_map(turn).collect()
}

/// What lies around a block. The default is for the top level.
#[derive(Default)]
pub(super) struct BlockContext {
    /// The resources that may be read after it.
    pub live: HashSet<ResourceKey>,
    /// Whether it may run again, and see what it left.
    pub repeats: bool,
    /// The resources that surely hold zeros before it, or `None` for all scratch.
    pub fresh: Option<HashSet<ResourceKey>>,
}

/// What one item does to one resource.
#[derive(Clone, Copy, Default)]
pub(super) struct Event {
    pub reads: bool,
    pub writes: bool,
    /// Whether one of its uses replaces all of the resource, without reading it.
    pub overwrites: bool,
}

impl Event {
    /// Whether the contents before it make no difference.
    pub fn kills(self) -> bool {
        self.overwrites && !self.reads
    }
}

pub(super) struct Sequence {
    pub items: Vec<Item>,
    /// For each resource, the items that use it.
    events: HashMap<ResourceKey, BTreeMap<usize, Event>>,
    /// The resources whose contents matter after the last item, unless the sequence overwrites them first on its next turn.
    observed: HashSet<ResourceKey>,
    repeats: bool,
    /// Those that hold zeros before the first.
    fresh: HashSet<ResourceKey>,
}

impl Sequence {
    /// It must be [indexed](Self::index) before it is asked anything.
    pub fn new(items: Vec<Item>, around: &BlockContext, context: &Restructurer<'_>) -> Self {
        let (mut observed, mut fresh) = (HashSet::default(), HashSet::default());
        for item in &items {
            each_event(&item.work, context.resources, |key, _| {
                let lifetime = context.resources[key].lifetime;
                let is_seen = context.kept.contains(&key) || around.live.contains(&key);
                if is_seen || lifetime.outlives_run() {
                    observed.insert(key);
                }
                let is_scratch = lifetime == Lifetime::Scratch;
                if around
                    .fresh
                    .as_ref()
                    .map_or(is_scratch, |it| it.contains(&key))
                {
                    fresh.insert(key);
                }
            });
        }
        Self {
            items,
            events: HashMap::default(),
            observed,
            repeats: around.repeats,
            fresh,
        }
    }

    /// Notes anew what each item does.
    pub fn index(&mut self, resources: &Resources) {
        self.events.clear();
        (0..self.items.len()).for_each(|at| self.note(at, resources));
        if self.repeats {
            let exposed = self.events.iter().filter(|(_, events)| {
                events
                    .first_key_value()
                    .is_some_and(|first| !first.1.kills())
            });
            self.observed.extend(exposed.map(|it| *it.0));
        }
    }

    pub fn note(&mut self, at: usize, resources: &Resources) {
        each_event(&self.items[at].work, resources, |key, new| {
            let event = self.events.entry(key).or_default().entry(at).or_default();
            event.reads |= new.reads;
            event.writes |= new.writes;
            event.overwrites |= new.overwrites;
        });
    }

    pub fn forget(&mut self, at: usize, resources: &Resources) {
        each_event(&self.items[at].work, resources, |key, _| {
            self.events.get_mut(&key).map(|events| events.remove(&at));
        });
    }

    /// What happens to a resource from the item at `at` on, in order.
    pub fn events_from(&self, at: usize, key: ResourceKey) -> impl Iterator<Item = (usize, Event)> {
        let later = self.events.get(&key).map(|all| all.range(at..));
        later.into_iter().flatten().map(|it| (*it.0, *it.1))
    }

    pub fn events(&self, key: ResourceKey) -> impl Iterator<Item = (usize, Event)> {
        self.events_from(0, key)
    }

    pub fn events_after(
        &self,
        at: usize,
        key: ResourceKey,
    ) -> impl Iterator<Item = (usize, Event)> {
        self.events_from(at + 1, key)
    }

    pub fn is_observed(&self, key: ResourceKey) -> bool {
        self.observed.contains(&key)
    }

    /// Whether anything may read what a resource holds after the item at `at`.
    pub fn is_live_after(&self, at: usize, key: ResourceKey) -> bool {
        let next = self.events_after(at, key).next();
        next.map_or(self.is_observed(key), |next| !next.1.kills())
    }

    /// Whether a resource surely holds zeros before the item at `at`.
    pub fn is_fresh_at(&self, at: usize, key: ResourceKey) -> bool {
        self.fresh.contains(&key) && self.events(key).next().is_none_or(|first| first.0 >= at)
    }

    /// The resources of the block at `at` that hold zeros before it, and those that may be read after it.
    pub fn around_block(&self, at: usize) -> [HashSet<ResourceKey>; 2] {
        let mut all = Vec::new();
        if let Work::Block { body, .. } = &self.items[at].work {
            walk(body, &mut |work| {
                work.uses(|used| all.push(used.slice.resource))
            });
        }
        let fresh = all.iter().copied().filter(|&key| self.is_fresh_at(at, key));
        let live = all
            .iter()
            .copied()
            .filter(|&key| self.is_live_after(at, key));
        [fresh.collect(), live.collect()]
    }
}

/// Calls `visit` for each use. A block is taken to read all that it uses, and to overwrite nothing.
fn each_event(work: &Work, resources: &Resources, mut visit: impl FnMut(ResourceKey, Event)) {
    work.uses(|used| {
        let (key, (reads, writes)) = (
            used.slice.resource,
            (used.access.reads(), used.access.writes()),
        );
        let is_whole =
            used.coverage == Coverage::Proved && used.slice.len() == resources[key].extent();
        let overwrites = writes && !reads && is_whole;
        visit(
            key,
            Event {
                reads,
                writes,
                overwrites,
            },
        );
    });
    if let Work::Block { body, .. } = work {
        walk(body, &mut |inner| {
            inner.uses(|used| {
                let event = Event {
                    reads: true,
                    writes: used.access.writes(),
                    overwrites: false,
                };
                visit(used.slice.resource, event);
            });
        });
    }
}
