//! Where one device's pipelines are kept, and when they are forgotten.

use std::{
    hash::Hash,
    sync::{Arc, OnceLock},
    time::Duration,
};

use foldhash::HashMap;
use kernelgraph::internal::{DeviceCode, KernelId};

use crate::device::pipelines::Outcome;

/// How many entries that nothing uses are kept. A program that edits or generates shaders would otherwise grow
/// without end.
const MOST_IDLE: usize = 1024;

#[derive(Default)]
pub(crate) struct PipelineCache {
    /// By the code, and whether naga's guard against endless loops is left out. The proof for that can rest on one
    /// graph's constants.
    pub pipelines: Slots<(Arc<DeviceCode>, bool), Outcome>,
    /// How long each kernel's first pipeline took to build.
    pub compile_times: Slots<KernelId, Duration>,
}

/// A slot for each key. It is in use while someone else holds it.
pub(crate) struct Slots<K, V> {
    /// Each slot, and when it was last asked for.
    entries: HashMap<K, (Arc<OnceLock<V>>, u64)>,
    clock: u64,
    /// How many entries the last sweep left.
    swept: usize,
}

impl<K, V> Default for Slots<K, V> {
    fn default() -> Self {
        Self {
            entries: HashMap::default(),
            clock: 0,
            swept: 0,
        }
    }
}

impl<K: Eq + Hash, V> Slots<K, V> {
    pub fn get(&mut self, key: K) -> Arc<OnceLock<V>> {
        self.clock += 1;
        let (slot, last_asked) = self.entries.entry(key).or_default();
        *last_asked = self.clock;
        slot.clone()
    }

    /// Forgets the idle slots that were asked for longest ago. It waits for the table to grow by an eighth, so that
    /// the cost for each slot is constant.
    pub fn sweep(&mut self) {
        if self.entries.len() <= MOST_IDLE.max(self.swept + self.swept / 8) {
            return;
        }
        let is_idle = |slot: &Arc<_>| Arc::strong_count(slot) == 1;
        let idle = self.entries.values().filter(|entry| is_idle(&entry.0));
        let mut times: Vec<u64> = idle.map(|entry| entry.1).collect();
        if let Some(surplus) = times.len().checked_sub(MOST_IDLE) {
            let oldest_kept = *times.select_nth_unstable(surplus).1;
            self.entries
                .retain(|_, (slot, last_asked)| *last_asked >= oldest_kept || !is_idle(slot));
        }
        self.swept = self.entries.len();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Weak;

    use super::*;

    #[test]
    fn only_the_oldest_idle_slots_are_forgotten() {
        let mut table = Slots::<usize, ()>::default();
        let (in_use, mut slots) = (table.get(0), Vec::new());
        for key in 1..3 * MOST_IDLE {
            slots.push(Arc::downgrade(&table.get(key)));
            table.sweep();
        }
        let kept = |slots: &[Weak<_>]| slots.iter().filter(|slot| slot.strong_count() > 0).count();
        let (old, recent) = slots.split_at(slots.len() - MOST_IDLE);
        assert_eq!(kept(recent), MOST_IDLE);
        assert!(kept(old) <= MOST_IDLE / 8 + 1);
        assert!(Arc::ptr_eq(&in_use, &table.get(0)));
    }
}
