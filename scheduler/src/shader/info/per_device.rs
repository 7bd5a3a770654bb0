//! Keeps something for each device, so that asking again costs nothing.

use std::sync::OnceLock;

/// A value for each device that was asked, by the device's number. It lives in a kernel, so it is freed with the
/// graph, and a look-up takes no lock.
#[derive(Debug)]
pub struct PerDevice<T>(OnceLock<Box<boxcar::Vec<OnceLock<T>>>>);

impl<T> Default for PerDevice<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> PerDevice<T> {
    /// The value for the device with the given number, made by `make` the first time.
    #[inline]
    pub fn get_or_init(&self, device: usize, make: impl FnOnce() -> T) -> &T {
        match self.0.get().and_then(|table| table.get(device)?.get()) {
            Some(value) => value,
            None => self.init(device, make),
        }
    }

    #[cold]
    #[inline(never)]
    fn init(&self, device: usize, make: impl FnOnce() -> T) -> &T {
        let table = self.0.get_or_init(Box::default);
        loop {
            match table.get(device) {
                Some(slot) => return slot.get_or_init(make),
                None => _ = table.push(OnceLock::new()),
            }
        }
    }
}
