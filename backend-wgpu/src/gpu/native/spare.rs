//! Devices that are kept for the next caller, in place of being destroyed.
//!
//! NVIDIA's Linux driver (580) can deadlock when one thread destroys a device while another thread that has used the
//! driver ends. No library can rule that out, so there a device is emptied and used again. There are never more
//! than were open at once.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::contain;
use crate::gpu::Gpu;

const NVIDIA: u32 = 0x10de;

static SPARES: Mutex<Vec<(wgpu::Adapter, wgpu::Device, wgpu::Queue)>> = Mutex::new(Vec::new());

/// A device of this adapter that nothing uses any more.
pub(crate) fn spare_device(adapter: &wgpu::Adapter) -> Option<(wgpu::Device, wgpu::Queue)> {
    let mut spares = SPARES.lock();
    let index = spares.iter().position(|spare| spare.0 == *adapter)?;
    let (_, device, queue) = spares.swap_remove(index);
    Some((device, queue))
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let ours_alone = !self.hosted && !self.lent.load(Relaxed);
        if !(cfg!(target_os = "linux") && ours_alone && self.adapter.get_info().vendor == NVIDIA) {
            return;
        }
        drop(std::mem::take(&mut self.poller));
        // Writes that were never submitted hold their buffers.
        let emptied = self.submit(None).1.so_far().is_ok()
            && contain(|| self.device.poll(wgpu::PollType::wait_indefinitely())).is_some();
        if emptied && self.check_alive().is_ok() {
            SPARES.lock().push((
                self.adapter.clone(),
                self.device.clone(),
                self.queue.clone(),
            ));
        }
    }
}
