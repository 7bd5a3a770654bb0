//! Work that runs off the interface's thread.

use egui::Context;
use futures_channel::oneshot;

use crate::platform;

/// A value that is being computed. The window repaints when it is ready.
pub struct Job<T>(oneshot::Receiver<T>);

impl<T: Send + 'static> Job<T> {
    pub fn start(context: &Context, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = oneshot::channel();
        let context = context.clone();
        platform::spawn(async move || {
            // Nobody waits for the result of a job that a newer one replaced.
            let _ = sender.send(work());
            context.request_repaint();
        });
        Self(receiver)
    }

    /// Takes the result out of a slot if it is ready, and then empties the slot.
    pub fn finish(slot: &mut Option<Self>) -> Option<T> {
        let result = slot.as_mut()?.0.try_recv().transpose()?;
        *slot = None;
        result.ok()
    }
}
