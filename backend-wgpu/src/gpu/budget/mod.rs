//! What a device's queue can be given at once. wgpu checks none of it, and past it the device is lost.
//!
//! Metal allows 4,096 command buffers that are made and not yet submitted. wgpu makes two for each pass and one for
//! the copies between passes. Half go to runs that are encoded ahead, and a quarter to the one submission that is being
//! made. The rest are left to reads, and to a host application.

#[cfg(test)]
mod tests;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;

use crate::gpu::{self, Gpu};

/// The command buffers that a pass takes, that the copies between two passes take, and that any submission takes.
pub(crate) const PER_PASS: u64 = 2;
pub(crate) const PER_COPIES: u64 = 1;
pub(crate) const PER_SUBMISSION: u64 = 2;

const METAL_COMMAND_BUFFERS: u64 = 4096;
const UPLOAD_PIECE: u64 = 64 << 20;

pub(crate) struct Budget {
    /// The most command buffers in one submission.
    pub submission: u64,
    /// The command buffers that runs can still take to be encoded ahead.
    spare: Arc<AtomicU64>,
    /// Held from the making of a submission's command buffers until they are submitted, where they are limited.
    turn: Option<Mutex<()>>,
    /// The most bytes in one write. The device is lost if there is no staging memory for them.
    pub upload_piece: u64,
    uploads: Mutex<Uploads>,
    /// Whether work that the system killed for taking too long passes for finished.
    pub hides_kills: bool,
    /// The passes of each submission that was made on the spot.
    #[cfg(test)]
    pub seen: Mutex<Vec<u32>>,
}

/// The bytes written since the last submission that was made to free staging memory, and that submission.
#[derive(Default)]
struct Uploads {
    bytes: u64,
    flush: Option<wgpu::SubmissionIndex>,
}

/// Command buffers that a run holds while it is encoded ahead.
pub(crate) struct Reservation {
    spare: Arc<AtomicU64>,
    buffers: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.spare.fetch_add(self.buffers, Relaxed);
    }
}

impl Budget {
    pub fn of(backend: wgpu::Backend) -> Self {
        let (submission, ahead) = match backend {
            wgpu::Backend::Metal => (METAL_COMMAND_BUFFERS / 4, METAL_COMMAND_BUFFERS / 2),
            // A browser may be wgpu on Metal. And WebKit counts a run that was encoded and dropped for ever.
            wgpu::Backend::BrowserWebGpu => (METAL_COMMAND_BUFFERS / 4, 0),
            _ => (u64::MAX, u64::MAX),
        };
        let is_metal = backend == wgpu::Backend::Metal;
        Self {
            submission,
            spare: Arc::new(ahead.into()),
            turn: is_metal.then(Mutex::default),
            upload_piece: UPLOAD_PIECE,
            uploads: Mutex::default(),
            hides_kills: is_metal,
            #[cfg(test)]
            seen: Mutex::default(),
        }
    }

    /// Room to encode one submission ahead, if there is any.
    pub fn reserve(&self, buffers: u64) -> Option<Reservation> {
        let take = |spare: u64| {
            spare
                .checked_sub(buffers)
                .filter(|_| buffers <= self.submission)
        };
        self.spare.fetch_update(Relaxed, Relaxed, take).ok()?;
        let spare = self.spare.clone();
        Some(Reservation { spare, buffers })
    }
}

impl Gpu {
    /// Submits commands that have no reservation. wgpu makes their command buffers only now.
    pub fn finish_and_submit(&self, commands: wgpu::CommandEncoder) -> wgpu::SubmissionIndex {
        let _turn = self.budget.turn.as_ref().map(Mutex::lock);
        self.queue.submit([commands.finish()])
    }

    /// Makes room for a write of at most one piece, so that about three pieces are staged at a time.
    pub fn make_room_to_stage(&self, bytes: u64) {
        let mut uploads = self.budget.uploads.lock();
        uploads.bytes += bytes;
        if uploads.bytes > self.budget.upload_piece {
            uploads.bytes = bytes;
            let earlier = uploads.flush.replace(self.queue.submit([]));
            drop(uploads);
            earlier.inspect(|earlier| gpu::hold_back(self, earlier));
        }
    }
}
