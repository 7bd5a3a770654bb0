//! Chooses the resources that share a buffer, so that one binding reaches them all.

use std::rc::Rc;

use foldhash::HashMap;

use super::batch::can_batch;
use super::body::FusedSequence;
use super::cut::Arrangement;
use super::kernel::{Kind, TypeFamily};
use super::model::{Limits, Resource, Task};

/// Each member of a pack starts on a multiple of this, which suits a binding on any device.
pub(in crate::schedule) const ALIGNMENT: u64 = 256;
/// Launches over larger resources gain nothing from sharing a dispatch.
const LARGEST_MEMBER: u64 = 4 << 20;
const LARGEST_PACK: u64 = 128 << 20;
/// Fewer lanes than this are written out one by one.
const FEWEST_LANES: usize = 3;
/// Each binding costs the host time on every dispatch, so more are packed even if they would fit.
const MOST_BINDINGS: usize = 16;

/// When a pack of scratch is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::schedule) enum Packing {
    /// Never, in the hope that its members take turns in few enough places.
    Optimistic,
    /// When its members would fill it if all were live at once.
    Safe,
}

pub(super) struct Packs {
    /// Resources of one class can share a pack. `None` for those that must stay alone.
    classes: Vec<Option<usize>>,
    pub pack_of: Vec<Option<usize>>,
    /// For each class, the pack that is being filled and its size.
    open: HashMap<usize, (usize, u64)>,
    pub count: usize,
    capacity: u64,
    packing: Packing,
}

impl Packs {
    pub fn new<'t>(
        tasks: impl Iterator<Item = &'t Task>,
        resources: &[Resource],
        limits: &Limits,
        packing: Packing,
    ) -> Self {
        let mut families: Vec<Option<TypeFamily>> = vec![None; resources.len()];
        let mut movable: Vec<_> = resources
            .iter()
            .map(|resource| resource.movable && resource.size <= LARGEST_MEMBER)
            .collect();
        for launch in tasks.filter_map(|task| task.launch.as_ref()) {
            for (&(argument, _), variable) in launch.arguments.iter().zip(&launch.kernel.variables)
            {
                if let Some(resource) = argument.resource() {
                    let aligns = variable
                        .elements
                        .is_some_and(|elements| ALIGNMENT.is_multiple_of(elements.stride.into()));
                    let agrees =
                        *families[resource].get_or_insert(variable.family) == variable.family;
                    movable[resource] &=
                        aligns && agrees && variable.fits_window(argument) && !variable.steers;
                }
            }
        }
        let mut known = HashMap::default();
        let classes = (0..resources.len()).map(|resource| {
            let next = known.len();
            let family = families[resource].filter(|_| movable[resource])?;
            Some(
                *known
                    .entry((family, resources[resource].scratch))
                    .or_insert(next),
            )
        });
        let capacity = limits.storage_bytes.min(LARGEST_PACK);
        Self {
            classes: classes.collect(),
            pack_of: vec![None; resources.len()],
            open: HashMap::default(),
            count: 0,
            capacity,
            packing,
        }
    }

    /// The same, but that `resources` stay alone.
    pub fn without(mut self, resources: &[usize]) -> Self {
        resources.iter().for_each(|&at| self.classes[at] = None);
        self
    }

    pub fn class_of(&self, resource: usize) -> Option<usize> {
        self.classes[resource]
    }

    /// Packs what differs between the lanes of a batch, and what one body has too many of.
    pub fn add(&mut self, arrangement: &Arrangement, resources: &[Resource], limits: &Limits) {
        for step in arrangement.bodies.chunk_by(|a, b| a.0 == b.0) {
            let mut alike: HashMap<_, Vec<&FusedSequence>> = HashMap::default();
            step.iter()
                .for_each(|(_, body)| alike.entry(Rc::as_ptr(&body.form)).or_default().push(body));
            let mut alike: Vec<_> = alike.into_values().collect();
            alike.sort_unstable_by_key(|lanes| lanes[0].members[0]);
            for lanes in alike {
                let form = &lanes[0].form;
                let buffers = form
                    .slots
                    .iter()
                    .filter(|slot| slot.variable.kind == Kind::Storage)
                    .count();
                let crowded = form.stages() > 1
                    && buffers > limits.bindings[Kind::Storage as usize].min(MOST_BINDINGS);
                let batched = lanes.len() >= FEWEST_LANES && can_batch(form, limits);
                for slot in 0..form.slots.len() {
                    let members = || {
                        lanes
                            .iter()
                            .filter_map(|body| body.slot_bindings[slot].argument.resource())
                    };
                    if crowded || (batched && members().min() != members().max()) {
                        members().for_each(|resource| self.pack(resource, &resources[resource]));
                    }
                }
            }
        }
    }

    fn pack(&mut self, resource: usize, facts: &Resource) {
        let (Some(class), None) = (self.classes[resource], self.pack_of[resource]) else {
            return;
        };
        let takes_turns = facts.scratch && self.packing == Packing::Optimistic;
        let size = if takes_turns {
            0
        } else {
            facts.size.next_multiple_of(ALIGNMENT)
        };
        let open = self.open.entry(class).or_insert((0, u64::MAX));
        if open.1.saturating_add(size) > self.capacity {
            *open = (self.count, 0);
            self.count += 1;
        }
        open.1 += size;
        self.pack_of[resource] = Some(open.0);
    }
}
