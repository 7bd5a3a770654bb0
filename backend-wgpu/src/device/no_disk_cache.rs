//! Browsers keep a cache of their own.

use kernelgraph::Tuning;

#[derive(Default)]
pub(crate) struct DiskCache {}

impl DiskCache {
    pub fn get(&self) -> Option<&wgpu::PipelineCache> {
        None
    }

    pub fn has_tunings(&self) -> bool {
        false
    }

    pub fn tuning(&self, _: &str) -> Option<Tuning> {
        None
    }

    pub fn keep_tuning(&self, _: String, _: &Tuning) {}
}
