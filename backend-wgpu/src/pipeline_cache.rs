//! Where one device's pipelines are kept, and when they are forgotten.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use kernelgraph::internal::DeviceCode;

use crate::pipelines::Outcome;

/// How many pipelines that nothing uses are kept. A program that edits or generates shaders would otherwise grow
/// without end.
const IDLE_PIPELINES: usize = 1024;

/// Where one pipeline stands once it is built.
pub(crate) type Slot = OnceLock<Outcome>;

struct Entry {
    slot: Arc<Slot>,
    last_asked: u64,
}

impl Entry {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.slot) == 1
    }
}

#[derive(Default)]
pub(crate) struct PipelineCache {
    /// By the code, and whether naga's guard against endless loops is left out. The proof for that can rest on one
    /// graph's constants.
    entries: HashMap<(Arc<DeviceCode>, bool), Entry>,
    clock: u64,
    /// How many entries the last sweep left.
    swept: usize,
}

impl PipelineCache {
    pub fn slot(&mut self, code: &Arc<DeviceCode>, unguarded: bool) -> Arc<Slot> {
        self.clock += 1;
        let entry = self
            .entries
            .entry((code.clone(), unguarded))
            .or_insert_with(|| Entry {
                slot: Arc::default(),
                last_asked: 0,
            });
        entry.last_asked = self.clock;
        entry.slot.clone()
    }

    /// Forgets the idle pipelines that were asked for longest ago. It waits for the cache to grow by an eighth, so
    /// that the cost for each pipeline is constant.
    pub fn sweep(&mut self) {
        if self.entries.len() <= IDLE_PIPELINES.max(self.swept + self.swept / 8) {
            return;
        }
        let idle = self.entries.values().filter(|entry| entry.is_idle());
        let mut times: Vec<u64> = idle.map(|entry| entry.last_asked).collect();
        if let Some(surplus) = times.len().checked_sub(IDLE_PIPELINES) {
            let oldest_kept = *times.select_nth_unstable(surplus).1;
            self.entries
                .retain(|_, entry| entry.last_asked >= oldest_kept || !entry.is_idle());
        }
        self.swept = self.entries.len();
    }
}

#[cfg(test)]
mod tests {
    use kernelgraph::internal::{KernelDef, Shader};

    use super::*;

    fn code(number: usize) -> Arc<DeviceCode> {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> o: u32;
             @compute @workgroup_size(1) fn main() {{ o = {number}u; }}"
        );
        let kernel = KernelDef::new("main", Arc::new(Shader::new("test", &source).unwrap()), 0);
        kernel.code().print(Default::default()).unwrap()
    }

    #[test]
    fn only_the_oldest_idle_pipelines_are_forgotten() {
        let (mut cache, total) = (PipelineCache::default(), 3 * IDLE_PIPELINES);
        let in_use = cache.slot(&code(0), false);
        let mut slots = Vec::new();
        for code in (1..total).map(code) {
            slots.push(Arc::downgrade(&cache.slot(&code, false)));
            cache.sweep();
        }
        let kept = |slots: &[std::sync::Weak<Slot>]| {
            slots.iter().filter(|slot| slot.strong_count() > 0).count()
        };
        let (old, recent) = slots.split_at(slots.len() - IDLE_PIPELINES);
        assert_eq!(kept(recent), IDLE_PIPELINES);
        assert!(kept(old) <= IDLE_PIPELINES / 8 + 1);
        assert!(Arc::ptr_eq(&in_use, &cache.slot(&code(0), false)));
    }
}
