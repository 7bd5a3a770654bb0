//! Which sites hold the present contents of each byte.

use std::ops::Range;

use slotmap::SecondaryMap;

use super::{MAX_DEVICES, Site, part, segments::Segments};
use crate::graph::{GraphData, ResourceKey, Slice, Use};

/// A set of sites: the host is bit 0, and the devices follow.
type Sites = u64;

/// Among the holders of scratch: nothing has written it in this run.
const UNWRITTEN: Sites = 1 << 63;
/// Each site makes its copy of a persistent resource from the same data, and gets every write between runs.
const EVERYWHERE: Sites = (1 << (MAX_DEVICES + 1)) - 1;

fn bit(site: Site) -> Sites {
    match site {
        Site::Host => 1,
        Site::Device(device) => 2 << device,
    }
}

/// The host comes first.
fn members(sites: Sites) -> impl Iterator<Item = Site> {
    let all = std::iter::once(Site::Host).chain((0..MAX_DEVICES).map(Site::Device));
    all.filter(move |&site| sites & bit(site) != 0)
}

/// Where missing bytes come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValidCopy {
    Unwritten,
    At(Site),
}

fn source(holders: Sites) -> ValidCopy {
    let holder = members(holders).next().filter(|_| holders & UNWRITTEN == 0);
    holder.map_or(ValidCopy::Unwritten, ValidCopy::At)
}

/// Appends a part, or lengthens the last if it goes on from there.
fn append<T: PartialEq>(parts: &mut Vec<(T, Slice)>, from: T, slice: Slice) {
    match parts.last_mut() {
        Some((same, last)) if *same == from && last.end == slice.start => last.end = slice.end,
        _ => parts.push((from, slice)),
    }
}

struct Copy {
    holders: Segments<Sites>,
    /// The sites that have used any part.
    homes: Sites,
}

pub(super) struct Copies<'a> {
    graph: &'a GraphData,
    resources: SecondaryMap<ResourceKey, Copy>,
}

impl<'a> Copies<'a> {
    pub fn new(graph: &'a GraphData) -> Self {
        let resources = graph.resources.iter().map(|(key, resource)| {
            let lasts = resource.lifetime.outlives_run();
            let holders = Segments::new(
                resource.extent(),
                if lasts { EVERYWHERE } else { UNWRITTEN },
            );
            (key, Copy { holders, homes: 0 })
        });
        Self {
            graph,
            resources: resources.collect(),
        }
    }

    /// Forgets the scratch.
    pub fn for_next_run(self) -> Self {
        let mut next = Self::new(self.graph);
        let lasts =
            |(key, _): &(ResourceKey, Copy)| self.graph.resources[*key].lifetime.outlives_run();
        next.resources
            .extend(self.resources.into_iter().filter(lasts));
        next
    }

    /// How much of what is used is at `site` already.
    pub fn bytes_at(&mut self, site: Site, uses: &[Use]) -> u64 {
        let mut total = 0_u64;
        for slice in uses.iter().map(|used| used.slice) {
            let Copy { holders, homes } = &mut self.resources[slice.resource];
            holders.update(slice.range(), |range, holders| {
                if *holders & *homes & bit(site) != 0 {
                    total = total.saturating_add(self.graph.resources[slice.resource].bytes(range));
                }
            });
        }
        total
    }

    /// The parts of `slice` that `site` lacks, in order. From now on it has them, as has the host if they pass it.
    pub fn fetch(&mut self, slice: Slice, site: Site) -> Vec<(ValidCopy, Slice)> {
        let (Copy { holders, homes }, mut missing) = (&mut self.resources[slice.resource], vec![]);
        *homes |= bit(site);
        holders.update(slice.range(), |range, holders| {
            if *holders & bit(site) == 0 {
                let from = source(*holders);
                *holders |= bit(site);
                if from != ValidCopy::Unwritten {
                    *holders |= bit(Site::Host);
                    *homes |= bit(Site::Host);
                }
                missing.push((from, part(slice, range)));
            }
        });
        missing.sort_unstable_by_key(|(_, slice)| slice.start);
        let mut parts = Vec::new();
        for (from, slice) in missing {
            append(&mut parts, from, slice);
        }
        parts
    }

    pub fn write(&mut self, slice: Slice, site: Site) {
        let Copy { holders, homes } = &mut self.resources[slice.resource];
        *homes |= bit(site);
        holders.update(slice.range(), |_, holders| *holders = bit(site));
        holders.merge(slice.range());
    }

    /// The state after a run. Persistent resources that no node uses live at `fallback`.
    pub fn into_whereabouts(self, fallback: Site) -> Residency {
        let list = |(
            key,
            Copy {
                mut holders,
                mut homes,
            },
        ): (ResourceKey, Copy)| {
            let (resource, mut parts) = (&self.graph.resources[key], Vec::new());
            if homes == 0 && resource.lifetime.outlives_run() {
                homes = bit(fallback);
            }
            let mut whole = homes;
            holders.update(0..resource.extent(), |range, holders| {
                whole &= *holders;
                if let ValidCopy::At(site) = source(*holders & (homes | UNWRITTEN)) {
                    parts.push((site, range));
                }
            });
            parts.sort_unstable_by_key(|(_, range)| range.start);
            (
                key,
                ResourceResidency {
                    homes,
                    whole,
                    parts,
                },
            )
        };
        Residency(self.resources.into_iter().map(list).collect())
    }
}

#[derive(Debug)]
struct ResourceResidency {
    homes: Sites,
    /// The homes that have every byte.
    whole: Sites,
    parts: Vec<(Site, Range<u64>)>,
}

/// Where everything is between runs.
#[derive(Debug)]
pub(super) struct Residency(SecondaryMap<ResourceKey, ResourceResidency>);

impl Residency {
    pub fn homes(&self, resource: ResourceKey) -> impl Iterator<Item = Site> + use<> {
        members(self.0[resource].homes)
    }

    pub fn is_whole_at(&self, resource: ResourceKey, site: Site) -> bool {
        self.0[resource].whole & bit(site) != 0
    }

    pub fn locate(&self, slice: Slice) -> Vec<(Site, Slice)> {
        let mut parts = Vec::new();
        for (site, range) in &self.0[slice.resource].parts {
            let common = range.start.max(slice.start)..range.end.min(slice.end);
            if !common.is_empty() {
                append(&mut parts, *site, part(slice, common));
            }
        }
        parts
    }
}
