//! Signals that would otherwise stop the command in the middle of a file, or of a check.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

struct Interrupts {
    /// Clear while a signal is to wait. Any signal sets it.
    stops_at_once: Arc<AtomicBool>,
    /// The signal that came meanwhile, or 0.
    received: Arc<AtomicUsize>,
}

static INTERRUPTS: LazyLock<Interrupts> = LazyLock::new(|| {
    let (stops_at_once, received) = (Arc::new(AtomicBool::new(true)), Arc::default());
    for signal in [SIGINT, SIGTERM] {
        // The actions run in this order, so a second signal does not wait. Where they cannot be registered, the
        // first does not either, and the old file is still whole.
        let _ = flag::register_conditional_default(signal, Arc::clone(&stops_at_once))
            .and_then(|_| flag::register_usize(signal, Arc::clone(&received), signal as usize))
            .and_then(|_| flag::register(signal, Arc::clone(&stops_at_once)));
    }
    Interrupts {
        stops_at_once,
        received,
    }
});

/// Makes Ctrl-C wait until `write` is done, so that it leaves no temporary file behind.
pub fn uninterrupted<T>(write: impl FnOnce() -> T) -> T {
    INTERRUPTS.stops_at_once.store(false, SeqCst);
    let written = write();
    INTERRUPTS.stops_at_once.store(true, SeqCst);
    match INTERRUPTS.received.load(SeqCst) {
        0 => {}
        signal => _ = low_level::emulate_default_handler(signal as i32),
    }
    written
}

/// A flag that the first Ctrl-C sets, in place of stopping the command. A second stops it.
pub fn catch_one_interrupt() -> &'static AtomicBool {
    INTERRUPTS.stops_at_once.store(false, SeqCst);
    &INTERRUPTS.stops_at_once
}

/// Makes a write past `ulimit -f` fail as it does on a full disk.
pub fn survive_the_file_size_limit() {
    #[cfg(unix)]
    let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}
