//! Removes copies by renaming resources, as SSA form does with variables.
//!
//! A write of a whole resource starts a new value. A copy then only gives a value a second name, and a dispatch may
//! read one value of a resource while it writes the next. The last value ends up in the resource's own memory: it is
//! written there if that is free in time, and copied there otherwise.

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::{IndexMap, IndexSet};
use rangemap::RangeInclusiveSet;

use super::{
    Restructurer,
    sequence::{Item, Sequence},
};
use crate::{
    Lifetime,
    graph::{Argument, ResourceDef, ResourceKey, Slice},
    schedule::{
        memory::AllocationKind,
        work::{Nodes, Work, walk},
    },
};

pub(super) type Names = IndexSet<ResourceKey, RandomState>;

/// The contents of a resource from one whole write to the next. Times are waves, counted from 1.
struct Value {
    name: ResourceKey,
    first: usize,
    last: usize,
    /// Where it lives. What a resource holds at the start lives in that resource.
    place: Option<ResourceKey>,
}

#[derive(Default)]
struct Renaming {
    values: Vec<Value>,
    /// The value that each name stands for so far.
    current: IndexMap<ResourceKey, usize, RandomState>,
    /// For each item and name, the value before it and the value after.
    uses: HashMap<(usize, ResourceKey), [usize; 2]>,
    /// The last copy to each name that was dropped.
    copies: HashMap<ResourceKey, Nodes>,
    busy: HashMap<ResourceKey, RangeInclusiveSet<usize>>,
}

impl Renaming {
    /// `dropped` are the copies that only give a second name.
    fn new(sequence: &Sequence, names: &Names, dropped: &HashSet<usize>) -> Self {
        let mut this = Self::default();
        let mut events = Vec::new();
        for &name in names {
            this.start(name, 0).place = Some(name);
            events.extend(sequence.events(name).map(|(at, event)| (at, name, event)));
        }
        events.sort_by_key(|event| event.0);
        for (at, name, event) in events {
            let (time, before) = (sequence.items[at].wave + 1, this.current[&name]);
            if let (true, Work::Copy { from, to, nodes }) =
                (dropped.contains(&at), &sequence.items[at].work)
            {
                this.current[&to.resource] = this.current[&from.resource];
                this.copies.insert(to.resource, nodes.clone());
                continue;
            }
            if !event.kills() {
                this.values[before].last = time;
            }
            if event.overwrites {
                this.start(name, time);
            }
            this.uses.insert((at, name), [before, this.current[&name]]);
        }
        for (_, &value) in this.current.iter().filter(|it| sequence.is_observed(*it.0)) {
            this.values[value].last = usize::MAX - 1;
        }
        for value in 0..names.len() {
            this.try_place(value, this.values[value].name);
        }
        for (name, value) in this.current.clone() {
            if sequence.is_observed(name) && this.values[value].place.is_none() {
                this.try_place(value, name);
            }
        }
        this
    }

    fn start(&mut self, name: ResourceKey, time: usize) -> &mut Value {
        self.current.insert(name, self.values.len());
        self.values.push_mut(Value {
            name,
            first: time,
            last: time,
            place: None,
        })
    }

    fn try_place(&mut self, value: usize, place: ResourceKey) -> bool {
        let (value, busy) = (&mut self.values[value], self.busy.entry(place).or_default());
        let is_free = !busy.overlaps(&(value.first..=value.last));
        if is_free {
            busy.insert(value.first..=value.last);
            value.place = Some(place);
        }
        is_free
    }

    /// Whether a launch would read one value under two names, with one of them declared writable. WebGPU forbids that.
    fn tangles(&self, at: usize, work: &Work) -> bool {
        let mut found = false;
        walk(&[vec![work.clone()]], &mut |work| {
            let Work::Launch(call) = work else { return };
            let value =
                |slice: Slice| Some((slice.resource, self.uses.get(&(at, slice.resource))?[0]));
            let mut read = Vec::new();
            work.uses(|used| read.extend(value(used.slice).filter(|_| !used.access.writes())));
            found |= call
                .arguments
                .iter()
                .zip(&call.kernel.bindings)
                .any(|(argument, binding)| {
                    let &Argument::Slice(slice, _) = argument else {
                        return false;
                    };
                    let own = value(slice)
                        .filter(|_| binding.ty.is_writable() && !binding.access.writes());
                    own.is_some_and(|own| read.iter().any(|it| it.0 != own.0 && it.1 == own.1))
                });
        });
        found
    }

    /// The names that must be copied to at the end, each with its value.
    fn misplaced(&self, sequence: &Sequence) -> Vec<(ResourceKey, usize)> {
        let last = self.current.iter().map(|it| (*it.0, *it.1));
        last.filter(|&(name, value)| {
            sequence.is_observed(name) && self.values[value].place != Some(name)
        })
        .collect()
    }
}

impl Restructurer<'_> {
    /// Removes the copies between whole resources that neither is changed in place after, if fewer are then left.
    pub(super) fn remove_copies(&mut self, sequence: &mut Sequence) {
        let (mut names, mut dropped) = (Names::default(), HashSet::default());
        for (at, item) in sequence.items.iter().enumerate() {
            let Work::Copy { from, to, .. } = item.work else {
                continue;
            };
            let is_movable = |slice: Slice| {
                let mut writes = sequence
                    .events_after(at, slice.resource)
                    .filter(|it| it.1.writes);
                slice.len() == self.resources[slice.resource].extent()
                    && !self.fixed.contains(&slice.resource)
                    && writes.next().is_none_or(|next| next.1.kills())
            };
            // What a resource starts with must stay in it, so a copy of that is a real one.
            let mut earlier = sequence.events(from.resource).take_while(|it| it.0 < at);
            let [a, b] = [from, to].map(|it| &self.resources[it.resource]);
            if is_alike(a, b)
                && is_movable(from)
                && is_movable(to)
                && earlier.any(|it| it.1.overwrites)
                && !item
                    .work
                    .nodes()
                    .iter()
                    .any(|node| self.ordered.contains(node))
            {
                names.extend([from.resource, to.resource]);
                dropped.insert(at);
            }
        }
        let renaming = Renaming::new(sequence, &names, &dropped);
        let mut items = sequence.items.iter().enumerate();
        if renaming.misplaced(sequence).len() < dropped.len()
            && !items.any(|(at, item)| renaming.tangles(at, &item.work))
        {
            let nodes = dropped
                .iter()
                .flat_map(|&at| sequence.items[at].work.nodes());
            self.outcome.renamed.extend(nodes);
            self.apply(sequence, &names, renaming, &dropped);
        }
    }

    /// Gives a second place to each of `names` where a dispatch both reads and overwrites it.
    pub(super) fn part_values(&mut self, sequence: &mut Sequence, names: &Names) {
        let none = HashSet::default();
        self.apply(
            sequence,
            names,
            Renaming::new(sequence, names, &none),
            &none,
        );
    }

    fn apply(
        &mut self,
        sequence: &mut Sequence,
        names: &Names,
        mut renaming: Renaming,
        dropped: &HashSet<usize>,
    ) {
        let mut places = names.clone();
        for value in 0..renaming.values.len() {
            let Value {
                name, place: None, ..
            } = renaming.values[value]
            else {
                continue;
            };
            let def = &self.resources[name];
            // A resource that is to be copied to at the end must not hold another's last value.
            let is_last = renaming.values[value].last == usize::MAX - 1;
            let suits = |&place: &ResourceKey| {
                is_alike(def, &self.resources[place]) && !(is_last && sequence.is_observed(place))
            };
            let mut free = [name]
                .into_iter()
                .chain(places.iter().copied())
                .filter(suits);
            if !free.any(|place| renaming.try_place(value, place)) {
                let spare = ResourceDef::new(&def.name, def.shape, Lifetime::Uninitialized);
                let spare = self.resources.insert(spare);
                places.insert(spare);
                renaming.try_place(value, spare);
            }
        }
        let place = |value: usize| {
            renaming.values[value]
                .place
                .expect("every value has a place")
        };
        for (at, item) in sequence.items.iter_mut().enumerate() {
            item.work.each_slice(&mut |slice, is_written| {
                if let Some(values) = renaming.uses.get(&(at, slice.resource)) {
                    slice.resource = place(values[usize::from(is_written)]);
                }
            });
        }
        let wave = sequence.items.last().map_or(0, |last| last.wave + 1);
        let copies = renaming
            .misplaced(sequence)
            .into_iter()
            .map(|(name, value)| {
                let end = self.resources[name].extent();
                let [from, to] = [place(value), name].map(|resource| Slice {
                    resource,
                    start: 0,
                    end,
                });
                let nodes = renaming.copies.get(&name).cloned().unwrap_or_default();
                Item {
                    work: Work::Copy { from, to, nodes },
                    wave,
                }
            });
        let copies = Vec::from_iter(copies);
        let mut positions = 0..;
        sequence
            .items
            .retain(|_| positions.next().is_some_and(|at| !dropped.contains(&at)));
        sequence.items.extend(copies);
        sequence.index(self.resources);
    }
}

/// Whether one resource can stand in for the other.
fn is_alike(a: &ResourceDef, b: &ResourceDef) -> bool {
    a.extent() == b.extent() && AllocationKind::of(a) == AllocationKind::of(b)
}
