//! Where one device's pipelines are kept, and when they are forgotten.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use kernelgraph::internal::{BindingType, CompileTime, KernelDef, Shader};

use crate::{pipelines::Pipeline, verdict::Verdict};

/// How many kernels that nothing uses keep their pipelines. A program that edits or generates shaders would
/// otherwise grow without end.
const IDLE_KERNELS: usize = 1024;

/// One kernel's pipelines.
#[derive(Default)]
pub(crate) struct Slot {
    /// With naga's guard against endless loops, and without. The proof can rest on one graph's constants.
    pub pipelines: [OnceLock<Pipeline>; 2],
    /// Kernel info holds a clone, which keeps the slot in use.
    pub compile_time: CompileTime,
}

pub(crate) type ModuleSlot = Arc<OnceLock<(wgpu::ShaderModule, Verdict)>>;

/// Source, entry point, overrides and layout. The definition itself would keep its info, and so its slot, in use.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    shader: Arc<Shader>,
    entry_point: String,
    override_bits: Vec<(String, u64)>,
    binding_types: Vec<BindingType>,
}

struct Entry {
    slot: Arc<Slot>,
    last_asked: u64,
}

impl Entry {
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.slot) == 1 && Arc::strong_count(&self.slot.compile_time) == 1
    }
}

#[derive(Default)]
pub(crate) struct PipelineCache {
    kernels: HashMap<Key, Entry>,
    modules: HashMap<(Arc<Shader>, bool), ModuleSlot>,
    clock: u64,
    /// How many kernels the last sweep left.
    swept: usize,
}

impl PipelineCache {
    pub fn kernel(&mut self, kernel: &KernelDef) -> Arc<Slot> {
        let overrides = kernel.overrides.iter();
        let key = Key {
            shader: kernel.shader.clone(),
            entry_point: kernel.entry_point().to_owned(),
            override_bits: overrides
                .map(|(name, value)| (name.clone(), value.to_bits()))
                .collect(),
            binding_types: kernel.bindings.iter().map(|binding| binding.ty).collect(),
        };
        self.clock += 1;
        let entry = self.kernels.entry(key).or_insert_with(|| Entry {
            slot: Arc::default(),
            last_asked: 0,
        });
        entry.last_asked = self.clock;
        entry.slot.clone()
    }

    pub fn module(&mut self, shader: &Arc<Shader>, unguarded: bool) -> ModuleSlot {
        self.modules
            .entry((shader.clone(), unguarded))
            .or_default()
            .clone()
    }

    /// Forgets the idle kernels that were asked for longest ago. It waits for the cache to grow by an eighth, so
    /// that the cost for each kernel is constant.
    pub fn sweep(&mut self) {
        if self.kernels.len() <= IDLE_KERNELS.max(self.swept + self.swept / 8) {
            return;
        }
        let idle = self.kernels.values().filter(|entry| entry.is_idle());
        let mut times: Vec<u64> = idle.map(|entry| entry.last_asked).collect();
        if let Some(surplus) = times.len().checked_sub(IDLE_KERNELS) {
            let oldest_kept = *times.select_nth_unstable(surplus).1;
            self.kernels
                .retain(|_, entry| entry.last_asked >= oldest_kept || !entry.is_idle());
            // A shader hashes by its source, whatever else it holds.
            #[allow(clippy::mutable_key_type)]
            let shaders: HashSet<_> = self.kernels.keys().map(|key| &key.shader).collect();
            self.modules
                .retain(|(shader, _), _| shaders.contains(shader));
        }
        self.swept = self.kernels.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(number: usize) -> KernelDef {
        let source = format!("@compute @workgroup_size(1) fn main() {{}} // {number}");
        KernelDef::new("main", Arc::new(Shader::new("test", &source).unwrap()), 0)
    }

    #[test]
    fn only_the_oldest_idle_kernels_are_forgotten() {
        let (mut cache, total) = (PipelineCache::default(), 3 * IDLE_KERNELS);
        let in_use = cache.kernel(&kernel(0)).compile_time.clone();
        let mut slots = Vec::new();
        for kernel in (1..total).map(kernel) {
            slots.push(Arc::downgrade(&cache.kernel(&kernel)));
            cache.module(&kernel.shader, false);
            cache.sweep();
        }
        let kept = |slots: &[std::sync::Weak<Slot>]| {
            slots.iter().filter(|slot| slot.strong_count() > 0).count()
        };
        let (old, recent) = slots.split_at(slots.len() - IDLE_KERNELS);
        assert_eq!(kept(recent), IDLE_KERNELS);
        assert!(kept(old) <= IDLE_KERNELS / 8 + 1);
        assert_eq!(cache.modules.len(), kept(&slots));
        assert!(Arc::ptr_eq(&in_use, &cache.kernel(&kernel(0)).compile_time));
    }
}
