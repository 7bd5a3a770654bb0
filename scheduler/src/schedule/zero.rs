//! Zeroes the scratch resources that could show what the last run left in them.

use rangemap::RangeSet;
use slotmap::SecondaryMap;

use super::{
    Checks, Optimize, ScheduleOptions,
    work::{Nodes, Resources, Waves, Work, walk},
};
use crate::graph::{Coverage, Lifetime, ResourceKey, Slice};

/// What the checked mode fills uninitialised scratch with: a NaN as `f32`, and huge as an integer.
pub const POISON: u32 = 0x7FC0_DEAD;

/// The bytes that may always be zeroed ahead of their first use.
const LEAST_SLACK: u64 = 256 << 10;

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

/// Adds waves of fills, where any is needed.
#[tracing::instrument(level = "debug", skip_all)]
pub(super) fn zero(
    waves: &mut Waves,
    resources: &Resources,
    outputs: &[ResourceKey],
    options: &ScheduleOptions,
) {
    let whole = |resource| Slice {
        resource,
        start: 0,
        end: resources[resource].extent(),
    };
    let mut histories = SecondaryMap::new();
    // Other phases write the same object.
    for &key in options.exported.iter().filter(|_| options.shared_state) {
        let written = History {
            written: true,
            ..History::default()
        };
        histories.insert(key, written);
    }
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
            Lifetime::Uninitialized if options.checks != Checks::Off => POISON,
            _ => return None,
        };
        history.exposed.then_some((whole(resource), word))
    };
    let mut fills: Vec<_> = histories.into_iter().filter_map(fill).collect();
    if fills.is_empty() {
        return;
    }
    let (spans, most_live) = spans(waves, resources);
    let first_use = |target: Slice| spans.get(target.resource).map_or(0, |span| span.0);
    fills.sort_by_key(|fill| first_use(fill.0));
    // A fill ends a compute pass, so fills go together. But an early one keeps memory from being
    // shared until its resource is first used, so only so many bytes may wait.
    let slack = if options.optimize == Optimize::Off {
        u64::MAX
    } else {
        LEAST_SLACK.max(most_live / 8)
    };
    if waves.is_empty() {
        waves.push(Vec::new());
    }
    let mut before = vec![Vec::new(); waves.len()];
    let (mut wave, mut waiting) = (0, 0_u64);
    for (target, word) in fills {
        let first = first_use(target);
        if first > wave {
            waiting = waiting.saturating_add(resources[target.resource].bytes(target.range()));
            if waiting > slack {
                (wave, waiting) = (first, 0);
            }
        }
        before[wave].push(Work::Fill {
            target,
            word,
            nodes: Nodes::new(),
        });
    }
    let all = before
        .into_iter()
        .zip(std::mem::take(waves))
        .flat_map(<[_; 2]>::from);
    *waves = all.filter(|wave| !wave.is_empty()).collect();
}

/// The first and last top-level wave that uses each scratch resource, and the most bytes live in one.
fn spans(waves: &Waves, resources: &Resources) -> (SecondaryMap<ResourceKey, (usize, usize)>, u64) {
    let mut spans = SecondaryMap::<_, (usize, usize)>::new();
    for (index, wave) in waves.iter().enumerate() {
        walk(std::slice::from_ref(wave), &mut |work| {
            work.uses(|used| {
                spans
                    .entry(used.slice.resource)
                    .expect("resources are never removed")
                    .or_insert((index, index))
                    .1 = index
            });
        });
    }
    let mut changes = vec![0_i128; waves.len() + 1];
    for (key, &(first, last)) in spans
        .iter()
        .filter(|(key, _)| !resources[*key].lifetime.outlives_run())
    {
        let bytes = i128::from(resources[key].bytes(0..resources[key].extent()));
        changes[first] += bytes;
        changes[last + 1] -= bytes;
    }
    let live = changes.into_iter().scan(0, |live, change| {
        *live += change;
        Some(*live)
    });
    (
        spans,
        live.max()
            .map_or(0, |most| u64::try_from(most).unwrap_or(u64::MAX)),
    )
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
