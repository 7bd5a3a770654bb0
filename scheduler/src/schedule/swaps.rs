//! Decides how each swap is done. There are three ways, and the first that applies is taken.
//!
//! 1. The work after it uses the other names, and the swap goes. A loop is written out until its names come round, so
//!    that later passes see a launch and its twin going back and forth.
//! 2. The backend exchanges two allocations as it encodes.
//! 3. The contents move, if the device decides whether the swap runs or the host holds one of the objects.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{
    ScheduleOptions,
    gate::builtin,
    work::{Nodes, Resources, Waves, Work, walk},
};
use crate::{
    Lifetime,
    device_facts::DeviceFacts,
    graph::{Amount, Control, ResourceDef, ResourceKey, Slice},
};

/// The most turns that a loop is written out to, and the most work in those.
const MOST_TURNS: usize = 6;
const MOST_WORK: usize = 256;

/// The resources that some swap exchanges, each with the nodes of the last such swap.
pub(super) type Swapped = HashMap<ResourceKey, Nodes>;

pub(super) fn swapped(waves: &Waves) -> Swapped {
    let mut all = Swapped::default();
    walk(waves, &mut |work| {
        if let Work::Swap(sides, nodes) = work {
            all.extend(sides.map(|side| (side.resource, nodes.clone())));
        }
    });
    all
}

/// The resource that holds the contents of each name, for the names that do not hold their own.
#[derive(Clone, Default)]
struct Holders(BTreeMap<ResourceKey, ResourceKey>);

impl Holders {
    fn of(&self, name: ResourceKey) -> ResourceKey {
        self.0.get(&name).copied().unwrap_or(name)
    }

    fn set(&mut self, name: ResourceKey, holder: ResourceKey) {
        match name == holder {
            true => self.0.remove(&name),
            false => self.0.insert(name, holder),
        };
    }

    /// The holders after work that would leave `next` if each name held its own before it.
    fn then(&self, next: &Self) -> Self {
        let mut both = self.clone();
        (next.0.iter()).for_each(|(&name, &holder)| both.set(name, self.of(holder)));
        both
    }

    fn rename(&self, mut work: Work) -> Work {
        if !self.0.is_empty() {
            work.each_slice(&mut |slice, _| slice.resource = self.of(slice.resource));
        }
        work
    }

    fn rename_all(&self, waves: &Waves) -> Waves {
        let wave = |wave: &Vec<Work>| wave.iter().map(|it| self.rename(it.clone())).collect();
        waves.iter().map(wave).collect()
    }

    /// The swaps that give each wanted name its own contents again.
    fn restore(
        mut self,
        resources: &Resources,
        swapped: &Swapped,
        is_wanted: impl Fn(ResourceKey) -> bool,
    ) -> Waves {
        let mut names = BTreeMap::from_iter(self.0.iter().map(|(&name, &holder)| (holder, name)));
        let mut waves = Waves::new();
        for name in Vec::from_iter(self.0.keys().copied().filter(|&it| is_wanted(it))) {
            let holder = self.of(name);
            if holder != name {
                let displaced = names[&name];
                self.set(name, name);
                self.set(displaced, holder);
                names.insert(holder, displaced);
                let end = resources[name].extent();
                let sides = [name, holder].map(|resource| Slice {
                    resource,
                    start: 0,
                    end,
                });
                waves.push(vec![Work::Swap(sides, swapped[&name].clone())]);
            }
        }
        waves
    }
}

/// Takes the first way. `kept` are the scratch resources that are read after a run.
#[tracing::instrument(level = "debug", skip_all)]
pub(super) fn rename_away(waves: &mut Waves, resources: &Resources, kept: &[ResourceKey]) {
    let swapped = swapped(waves);
    let (renamed, holders) = without_swaps(std::mem::take(waves), resources);
    let is_seen = |key| resources[key].lifetime.outlives_run() || kept.contains(&key);
    *waves = renamed;
    waves.extend(holders.restore(resources, &swapped, is_seen));
}

fn without_swaps(waves: Waves, resources: &Resources) -> (Waves, Holders) {
    let (mut result, mut holders) = (Waves::new(), Holders::default());
    for wave in waves {
        let (mut own, mut later) = (Vec::new(), Waves::new());
        for work in wave {
            match work {
                Work::Swap(sides, _) => {
                    let [a, b] = sides.map(|side| side.resource);
                    let (first, second) = (holders.of(a), holders.of(b));
                    holders.set(a, second);
                    holders.set(b, first);
                }
                Work::Block {
                    control,
                    body,
                    node,
                } => {
                    let (rounds, rest, after) = write_out(control, body, resources);
                    let block = rounds.map(|(control, body)| Work::Block {
                        control,
                        body,
                        node,
                    });
                    own.extend(block.map(|block| holders.rename(block)));
                    later.extend(holders.rename_all(&rest));
                    holders = holders.then(&after);
                }
                _ => own.push(holders.rename(work)),
            }
        }
        result.extend([own].into_iter().chain(later).filter(|it| !it.is_empty()));
    }
    (result, holders)
}

/// A block that leaves every name as it was, the turns that are left over, and the holders after those.
fn write_out(
    control: Control,
    body: Waves,
    resources: &Resources,
) -> (Option<(Control, Waves)>, Waves, Holders) {
    let swapped = swapped(&body);
    let (mut body, turn) = without_swaps(body, resources);
    let mut size = 0;
    walk(&body, &mut |_| size += 1);
    let mut starts = vec![Holders::default()];
    let mut next = turn.clone();
    while !next.0.is_empty() && starts.len() < MOST_TURNS {
        let after = next.then(&turn);
        starts.push(std::mem::replace(&mut next, after));
    }
    let period = starts.len();
    let times = control
        .like_turns()
        .filter(|_| period > 1 && next.0.is_empty() && size * period <= MOST_WORK);
    let Some(times) = times else {
        body.extend(turn.restore(resources, &swapped, |_| true));
        let block = (!body.is_empty()).then_some((control, body));
        return (block, Waves::new(), Holders::default());
    };
    let turns =
        |count: usize| Waves::from_iter(starts[..count].iter().flat_map(|it| it.rename_all(&body)));
    let (rounds, rest) = (times / period as u32, times as usize % period);
    let times = Amount::Fixed(rounds);
    let block = (rounds > 0 && size > 0).then(|| (Control { times, ..control }, turns(period)));
    (block, turns(rest), starts[rest].clone())
}

/// Takes the third way.
pub(super) struct Mover<'a> {
    pub resources: &'a mut Resources,
    pub device: &'a DeviceFacts,
    pub options: &'a ScheduleOptions,
}

impl Mover<'_> {
    /// Moves the contents of the objects that the host holds. No other name may stand for those.
    pub fn move_held(&mut self, waves: &mut Waves) {
        self.waves(waves, None);
    }

    /// The same, and also for the swaps in conditional blocks.
    pub fn move_held_and_gated(&mut self, waves: &mut Waves) {
        self.waves(waves, Some(false));
    }

    fn waves(&mut self, waves: &mut Waves, is_gated: Option<bool>) {
        for mut wave in std::mem::take(waves) {
            let mut later = Waves::new();
            for work in &mut wave {
                match work {
                    Work::Block { control, body, .. } => {
                        self.waves(body, is_gated.map(|it| it || control.flag.is_some()));
                    }
                    Work::Swap(sides, nodes)
                        if sides.iter().any(|it| self.is_held(it.resource)) =>
                    {
                        *work = self.copies(*sides, nodes, &mut later);
                    }
                    Work::Swap(sides, nodes) if is_gated == Some(true) => {
                        let limit = self
                            .device
                            .limits
                            .max_storage_binding_size
                            .min(u32::MAX.into());
                        let def = &self.resources[sides[0].resource];
                        *work = match def.texture().is_none() && def.extent() + 3 <= limit {
                            true => Work::Launch(builtin::swap_words(*sides, nodes.clone())),
                            false => self.copies(*sides, nodes, &mut later),
                        };
                    }
                    _ => {}
                }
            }
            waves.extend([wave].into_iter().chain(later));
        }
    }

    fn is_held(&self, key: ResourceKey) -> bool {
        self.resources[key].lifetime == Lifetime::Imported
            || self.options.exported.contains(&key)
            || self.options.held.contains(&key)
    }

    /// The first of three copies. The others go in the two waves that follow.
    fn copies(&mut self, [a, b]: [Slice; 2], nodes: &Nodes, later: &mut Waves) -> Work {
        let def = &self.resources[a.resource];
        let spare = ResourceDef::new(&def.name, def.shape, Lifetime::Uninitialized);
        let spare = Slice {
            resource: self.resources.insert(spare),
            ..a
        };
        let copy = |from, to| Work::Copy {
            from,
            to,
            nodes: nodes.clone(),
        };
        later.resize_with(2, Vec::new);
        later[0].push(copy(b, a));
        later[1].push(copy(spare, b));
        copy(a, spare)
    }
}
