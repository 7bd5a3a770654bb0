//! Zeroes the scratch resources that could show what the last run left in them.

use rangemap::RangeSet;
use slotmap::SecondaryMap;

use super::work::{Nodes, Resources, Waves, Work};
use crate::graph::{Coverage, Lifetime, ResourceKey, Slice};

/// What the checked mode fills uninitialised scratch with: a NaN as `f32`, and huge as an integer.
const POISON: u32 = 0x7FC0_DEAD;

#[derive(Default)]
struct History {
    /// What certainly has been overwritten so far in the run.
    fresh: RangeSet<u64>,
    written: bool,
    exposed: bool,
}

impl History {
    fn read(&mut self, slice: Slice) {
        self.exposed = self.exposed || self.fresh.gaps(&slice.range()).next().is_some();
    }
}

/// Puts a wave of fills first, where any is needed.
pub(super) fn zero(
    waves: &mut Waves,
    resources: &Resources,
    outputs: &[ResourceKey],
    checked: bool,
) {
    let whole = |resource| Slice {
        resource,
        start: 0,
        end: resources[resource].extent(),
    };
    let mut histories = SecondaryMap::new();
    trace(waves, true, resources, &mut histories);
    for &output in outputs {
        if let Some(history) = histories.get_mut(output) {
            history.read(whole(output));
        }
    }
    let fill = |(resource, history): (ResourceKey, History)| {
        let word = match resources[resource].lifetime {
            // New memory is zeros, and stays so if nothing writes it.
            Lifetime::Scratch if history.written => 0,
            Lifetime::Uninitialized if checked => POISON,
            _ => return None,
        };
        history.exposed.then(|| Work::Fill {
            target: whole(resource),
            word,
            nodes: Nodes::new(),
        })
    };
    let fills: Vec<Work> = histories.into_iter().filter_map(fill).collect();
    if !fills.is_empty() {
        waves.insert(0, fills);
    }
}

fn trace(
    waves: &Waves,
    certain: bool,
    resources: &Resources,
    histories: &mut SecondaryMap<ResourceKey, History>,
) {
    let mut uses = Vec::new();
    for work in waves.iter().flatten() {
        work.uses(|used| uses.push(used));
        uses.retain(|used| {
            !used.slice.is_empty() && !resources[used.slice.resource].lifetime.outlives_run()
        });
        for used in &uses {
            let history = histories
                .entry(used.slice.resource)
                .expect("resources are never removed")
                .or_default();
            if used.access.reads() {
                history.read(used.slice);
            }
        }
        for used in uses.drain(..).filter(|used| used.access.writes()) {
            let history = &mut histories[used.slice.resource];
            history.written = true;
            if certain && used.coverage == Coverage::Proved && !history.exposed {
                history.fresh.insert(used.slice.range());
            }
        }
        if let Work::Block { control, body, .. } = work {
            trace(body, certain && control.is_certain(), resources, histories);
        }
    }
}
