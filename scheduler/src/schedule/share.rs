//! Finds when each resource is live, and gives those that are never live together one place.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use slotmap::SecondaryMap;

use super::work::{Resources, Waves, Work};
use crate::graph::{Lifetime, ResourceKey};

/// The first and last waves in which a resource's contents matter. The waves of a block are counted
/// where the block runs, which is after the rest of its own wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LiveRange {
    pub first: usize,
    pub last: usize,
}

impl LiveRange {
    pub const ALWAYS: Self = Self {
        first: 0,
        last: usize::MAX,
    };
}

/// The life of each resource that is used or `kept` for after the run.
pub(super) fn lives(
    waves: &Waves,
    resources: &Resources,
    kept: &[ResourceKey],
) -> SecondaryMap<ResourceKey, LiveRange> {
    let mut tracer = Tracer {
        resources,
        now: 0,
        lives: SecondaryMap::new(),
        written: SecondaryMap::new(),
        touched: Vec::new(),
    };
    tracer.trace(waves);
    let Tracer {
        mut lives, written, ..
    } = tracer;
    for &key in kept {
        let first = lives.get(key).map_or(0, |life| life.first);
        lives.insert(
            key,
            LiveRange {
                first,
                ..LiveRange::ALWAYS
            },
        );
    }
    for (key, life) in &mut lives {
        // Scratch that nothing writes is never cleared: it stays as the zeros that it was made as.
        if resources[key].lifetime.outlives_run() || !written.contains_key(key) {
            *life = LiveRange::ALWAYS;
        }
    }
    lives
}

struct Tracer<'a> {
    resources: &'a Resources,
    now: usize,
    lives: SecondaryMap<ResourceKey, LiveRange>,
    written: SecondaryMap<ResourceKey, ()>,
    touched: Vec<ResourceKey>,
}

impl Tracer<'_> {
    fn trace(&mut self, waves: &Waves) {
        for wave in waves {
            self.now += 1;
            wave.iter()
                .filter(|work| !matches!(work, Work::Block { .. }))
                .for_each(|work| self.touch(work));
            for work in wave {
                let Work::Block { body, .. } = work else {
                    continue;
                };
                self.now += 1;
                let (start, from) = (self.now, self.touched.len());
                self.touch(work);
                self.trace(body);
                for &key in &self.touched[from..] {
                    // Scratch that one turn could leave for the next is cleared before the block. So any
                    // that is first met inside it is written whole on each turn, before it is read.
                    let life = &mut self.lives[key];
                    if life.first <= start || self.resources[key].lifetime != Lifetime::Scratch {
                        *life = LiveRange {
                            first: life.first.min(start),
                            last: self.now,
                        };
                    }
                }
            }
        }
    }

    fn touch(&mut self, work: &Work) {
        work.uses(|used| {
            let key = used.slice.resource;
            let first = self.lives.get(key).map_or(self.now, |life| life.first);
            self.lives.insert(
                key,
                LiveRange {
                    first,
                    last: self.now,
                },
            );
            self.written
                .extend(used.access.writes().then_some((key, ())));
            self.touched.push(key);
        });
    }
}

/// A resource that needs a place.
#[derive(Clone, Copy)]
pub(super) struct Resident {
    pub key: ResourceKey,
    pub size: u64,
    pub life: LiveRange,
}

/// A place, and the resources that take turns in it.
#[derive(Default)]
pub(super) struct SharedMemory {
    pub size: u64,
    pub residents: Vec<ResourceKey>,
    /// The last wave of each stay, by its first.
    stays: BTreeMap<usize, usize>,
}

/// Places the largest residents first, so that small ones fill the gaps in rooms that exist anyway.
pub(super) fn share(mut residents: Vec<Resident>) -> Vec<SharedMemory> {
    // Sizes within an eighth of each other count as one, which bounds the number of rounds.
    let class = |resident: &Resident| {
        let coarse = resident.size.max(8).ilog2() - 3;
        Reverse(resident.size >> coarse << coarse)
    };
    residents.sort_by_key(|resident| (class(resident), resident.life.first));
    let mut rooms: Vec<SharedMemory> = Vec::new();
    for round in residents.chunk_by(|a, b| class(a) == class(b)) {
        // Each room, by the last wave in which it is known to be taken.
        let mut queue: BinaryHeap<_> = (0..rooms.len()).map(|room| (Reverse(0), room)).collect();
        for &Resident { key, size, life } in round {
            let mut found = None;
            while found.is_none()
                && queue
                    .peek()
                    .is_some_and(|(Reverse(taken), _)| *taken < life.first)
            {
                let (_, room) = queue.pop().expect("just seen");
                match rooms[room].stays.range(..=life.last).next_back() {
                    Some((_, &last)) if last >= life.first => queue.push((Reverse(last), room)),
                    _ => found = Some(room),
                }
            }
            let index = found.unwrap_or(rooms.len());
            rooms.resize_with(rooms.len().max(index + 1), SharedMemory::default);
            let room = &mut rooms[index];
            room.size = room.size.max(size);
            room.residents.push(key);
            room.stays.insert(life.first, life.last);
            queue.push((Reverse(life.last), index));
        }
    }
    rooms
}
