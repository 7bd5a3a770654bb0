//! Keeps each kernel's info, so that asking again costs nothing.

use std::sync::OnceLock;

use super::KernelInfo;
use crate::shader::KernelDef;

/// A kernel's info for each device that was asked, by the device's number. It lives in the kernel,
/// so it is freed with the graph, and a look-up takes no lock.
#[derive(Debug, Default)]
pub struct InfoCache(OnceLock<Box<boxcar::Vec<OnceLock<Box<KernelInfo>>>>>);

impl KernelDef {
    /// This kernel's info for the device with the given number, made by `make` the first time.
    #[inline]
    pub fn info(&self, device: usize, make: impl FnOnce() -> KernelInfo) -> &KernelInfo {
        match self
            .infos
            .0
            .get()
            .and_then(|table| table.get(device)?.get())
        {
            Some(info) => info,
            None => self.first_info(device, make),
        }
    }

    #[cold]
    #[inline(never)]
    fn first_info(&self, device: usize, make: impl FnOnce() -> KernelInfo) -> &KernelInfo {
        let table = self.infos.0.get_or_init(Box::default);
        loop {
            match table.get(device) {
                Some(slot) => return slot.get_or_init(|| Box::new(make())),
                None => _ = table.push(OnceLock::new()),
            }
        }
    }
}
