//! Cuts each chain of launches into runs that share a dispatch, a tile to a workgroup.

mod chain;

use std::{rc::Rc, sync::Arc};

use foldhash::HashMap;
use kernelgraph_ir::{
    ArrayView, Bound, GridKernel, passes,
    tiling::{self, TileBinding, TileSize, Tiling},
};

pub(super) use self::chain::Tileable;
use self::chain::{Chain, Link, Region, Signature};
use super::{
    Restructurer,
    cost::{Demand, Time},
    is_tangled,
    launch::{Constants, Specialized},
    rename::Names,
    sequence::{Item, Sequence},
};
use crate::{
    graph::{Amount, Argument, Coverage, Slice, Workgroups},
    schedule::{
        explain::Rewriting,
        tuning::{Choice, SiteKey, SiteKind},
        work::{Call, Work},
    },
    shader::KernelCode,
};

/// The most items that are planned together.
const LONGEST_CHAIN: usize = 2048;

/// Each tiled kernel with what it binds. It holds on to the links, so that the addresses in the key stay their own.
pub(super) type Cache = HashMap<
    (Signature, Tiling),
    (
        Vec<Rc<Tileable>>,
        Option<(Arc<KernelCode>, Vec<TileBinding>)>,
    ),
>;

/// An item that may be a step in a tile.
struct Member {
    specialized: Rc<Specialized>,
    arguments: Vec<Argument>,
    turns: u64,
    alone: Time,
}

impl Restructurer<'_> {
    pub(super) fn tile(&mut self, sequence: &mut Sequence) {
        let (mut calls, mut start) = (Vec::new(), 0);
        let mut copies = HashMap::default();
        while start + 1 < sequence.items.len() {
            let fits = |item: &&Item| self.may_be_step(&item.work);
            let len = sequence.items[start..]
                .iter()
                .take(LONGEST_CHAIN)
                .take_while(fits)
                .count();
            let is_one_wave =
                len < 2 || sequence.items[start].wave == sequence.items[start + len - 1].wave;
            let range = start..if is_one_wave { start } else { start + len };
            let members =
                Vec::from_iter(range.map_while(|at| self.member(sequence, at, &mut copies)));
            let count = members.len();
            if count > 1 {
                calls.extend(
                    self.tile_chain(sequence, start, members)
                        .into_iter()
                        .flatten(),
                );
            }
            start += if is_one_wave { len } else { count }.max(1);
        }
        if !calls.is_empty() {
            self.replace(sequence, calls);
        }
    }

    /// A first look, which costs little.
    fn may_be_step(&self, work: &Work) -> bool {
        let mut is_movable = self.can_join(work);
        work.uses(|used| {
            let def = &self.resources[used.slice.resource];
            let is_whole =
                used.slice.len() == def.extent() && !self.fixed.contains(&used.slice.resource);
            is_movable &=
                !used.access.writes() || (is_whole && self.can_round(used.slice.resource));
        });
        is_movable
            && match work {
                Work::Launch(call) => {
                    call.workgroups.fixed().is_some()
                        && call.most_turns.is_some()
                        && !call
                            .kernel
                            .bindings
                            .iter()
                            .any(|it| it.layout.as_ref().is_some_and(|ty| ty.has_atomic()))
                        && !is_tangled(call)
                        && GridKernel::suits(&call.kernel.ir)
                }
                Work::Copy { from, to, .. } => [from, to].iter().all(|it| {
                    let def = &self.resources[it.resource];
                    def.texture().is_none() && it.len() == def.extent()
                }),
                _ => false,
            }
    }

    fn member(
        &mut self,
        sequence: &Sequence,
        at: usize,
        copies: &mut HashMap<ArrayView, Rc<Specialized>>,
    ) -> Option<Member> {
        let (from, to) = match sequence.items[at].work {
            Work::Launch(ref call) => {
                let specialized = self
                    .specialized(call, Constants::All)
                    .filter(|it| it.grid().is_some())?;
                return Some(Member {
                    arguments: call.direct_arguments().collect(),
                    turns: call.most_turns?,
                    alone: self.time_alone(&specialized),
                    specialized,
                });
            }
            Work::Copy { from, to, .. } => (from, to),
            _ => return None,
        };
        // A copy has no type, and takes that of a launch beside it.
        let neighbours = [at.wrapping_sub(1), at + 1].map(|at| sequence.items.get(at));
        let view = neighbours.into_iter().flatten().find_map(|item| {
            let Work::Launch(call) = &item.work else {
                return None;
            };
            let position = call.position(from).or(call.position(to))?;
            self.specialized(call, Constants::All)?.views[position]
                .clone()
                .filter(|it| it.is_dense())
        })?;
        let arguments = vec![
            Argument::Slice(from, Coverage::Partial),
            Argument::Slice(to, Coverage::Proved),
        ];
        let specialized = copies.entry(view).or_insert_with_key(|view| {
            let GridKernel { kernel, extent } = GridKernel::copy(view);
            Rc::new(Specialized::new(
                kernel,
                extent,
                vec![Bound::Buffer(to.len(), Vec::new()); 2],
            ))
        });
        Some(Member {
            specialized: specialized.clone(),
            arguments,
            turns: 0,
            alone: Demand::of_copy(to.len()).time(self.device),
        })
    }

    /// The dispatches for the members from `start` on, each with the items that it replaces.
    fn tile_chain(
        &mut self,
        sequence: &Sequence,
        start: usize,
        members: Vec<Member>,
    ) -> Option<Vec<(std::ops::Range<usize>, Call)>> {
        let row = chain::row_length(members.iter().filter_map(|it| it.specialized.grid()));
        let links = members.into_iter().map(|member| Link {
            tileable: Tileable::of(&member.specialized, row),
            arguments: member.arguments,
            turns: member.turns,
            alone: member.alone,
        });
        let chain = Chain::new(links.collect(), sequence, start, self.device);
        // The candidates are compared over the links that any of them changes.
        let partitions = chain.partitions();
        let changed = Vec::from_iter(
            partitions
                .iter()
                .flat_map(|it| &it.1)
                .flat_map(|it| it.links.clone()),
        );
        let changed = foldhash::HashSet::from_iter(changed);
        let mut candidates = vec![(Choice::Tiles(None), chain.time(&changed, &[]))];
        candidates.extend(
            partitions
                .iter()
                .map(|it| (Choice::Tiles(Some(it.0)), chain.time(&changed, &it.1))),
        );
        let nodes = sequence.items[start..][..chain.links.len()].iter();
        let nodes = Vec::from_iter(nodes.flat_map(|item| item.work.nodes()).copied());
        let key = SiteKey::new(self.graph, *nodes.last()?, SiteKind::Tiles);
        let most = self.device.limits.max_workgroup_invocations;
        let is_allowed = |choice: &Choice| match choice {
            Choice::Tiles(size) => size.is_none_or(
                |TileSize {
                     threads, rounds, ..
                 }| { (1..=most).contains(&threads) && (1..=16).contains(&rounds) },
            ),
            _ => false,
        };
        let Choice::Tiles(Some(size)) = self.choose(key, &nodes, candidates, is_allowed) else {
            return None;
        };
        let listed = partitions.into_iter().find(|it| it.0 == size);
        let regions = listed.map_or_else(|| chain.partition(size, f64::INFINITY), |it| it.1);
        let calls = regions.into_iter().filter_map(|region| {
            let items = start + region.links.start..start + region.links.end;
            Some((
                items.clone(),
                self.tiled_call(&chain, &region, &sequence.items[items])?,
            ))
        });
        Some(calls.collect())
    }

    fn tiled_call(&mut self, chain: &Chain<'_>, region: &Region, items: &[Item]) -> Option<Call> {
        let (links, tiling) = (&chain.links[region.links.clone()], &*region.tiling);
        let (signature, resources) = chain.signature(region.links.clone());
        let argument = |binding: TileBinding| match binding {
            TileBinding::Step(step, at) => links[step].arguments[at].clone(),
            TileBinding::Load(array) => Argument::Slice(resources[array], Coverage::Partial),
            TileBinding::Store(array) => Argument::Slice(resources[array], Coverage::Proved),
        };
        let key = (signature, tiling.clone());
        if !self.tiled.contains_key(&key) {
            let steps = key.0.steps(links);
            let (kernel, bindings) = tiling::tile(&steps, &key.0.runs(), tiling);
            let is_apart = |binding| {
                let mut windows = tiling.windows.iter();
                windows
                    .any(|it| it.needs_second_buffer() && binding == TileBinding::Store(it.array))
            };
            let keys = Vec::from_iter(
                bindings
                    .iter()
                    .map(|&it| (argument(it).target(), is_apart(it))),
            );
            let (kernel, positions) = passes::rebind(&kernel, &keys);
            let bindings = positions.into_iter().map(|at| bindings[at]).collect();
            let held = links.iter().filter_map(|it| it.tileable.clone()).collect();
            let built = self.generated(kernel).map(|code| (code, bindings));
            self.tiled.insert(key.clone(), (held, built));
        }
        let (kernel, bindings) = self.tiled[&key].1.as_ref()?;
        let mut rewriting = Rewriting::of_sequence(items.iter().map(|item| &item.work));
        rewriting.changes.push(tiling.to_string());
        Some(Call {
            kernel: kernel.clone(),
            workgroups: Workgroups::Direct(tiling.tiles.map(Amount::Fixed)),
            arguments: bindings.iter().map(|&it| argument(it)).collect(),
            nodes: rewriting.nodes(),
            most_turns: Some(region.turns),
            indirection: None,
            rewriting: Some(Arc::new(rewriting)),
        })
    }

    /// Puts each call in place of its items, in a wave of its own.
    fn replace(&mut self, sequence: &mut Sequence, calls: Vec<(std::ops::Range<usize>, Call)>) {
        let mut names = Names::default();
        for (_, call) in &calls {
            let slices = call.arguments.iter().filter_map(|it| match *it {
                Argument::Slice(slice, _) => Some(slice),
                _ => None,
            });
            let slices: Vec<Slice> = slices.collect();
            let mut written = Vec::new();
            call.uses(|it| written.extend(it.access.writes().then_some(it.slice)));
            let is_twice = |slice: &&Slice| slices.iter().filter(|it| it == slice).count() > 1;
            names.extend(written.iter().filter(is_twice).map(|it| it.resource));
        }
        let (mut calls, mut added) = (calls.into_iter().peekable(), 0);
        for (at, mut item) in std::mem::take(&mut sequence.items).into_iter().enumerate() {
            if let Some((_, call)) = calls.next_if(|it| it.0.end == at + 1) {
                (item.work, item.wave) = (Work::Launch(call), item.wave + added + 1);
                added += 2;
            } else if calls.peek().is_some_and(|it| it.0.contains(&at)) {
                continue;
            } else {
                item.wave += added;
            }
            sequence.items.push(item);
        }
        sequence.index(self.resources);
        if !names.is_empty() {
            self.part_values(sequence, &names);
        }
    }
}
