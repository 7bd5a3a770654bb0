//! Spins for a while before a thread parks, as waking one is slow.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// Each look costs the threads that are at work a cache miss, and a steal costs more than a brief task does.
const BETWEEN_LOOKS: Duration = Duration::from_micros(2);
/// After a gap this long, a wake-up's delay hardly counts.
const AT_MOST: Duration = Duration::from_millis(1);
/// Long enough for a caller to wake and queue the next run. The system often wakes two workers on one core.
const FOR_THE_NEXT_RUN: Duration = Duration::from_micros(250);
/// A yield that lasts this long gave the core to a thread that is at work on it.
const SHARED_CORE: Duration = Duration::from_micros(100);

/// The workers of all pools that are not asleep.
static AWAKE: AtomicUsize = AtomicUsize::new(0);

/// Counts a worker that starts or is woken. It needs a core from then on, whether or not it has one.
pub fn count_awake() {
    AWAKE.fetch_add(1, Relaxed);
}

/// Counts a worker that parks, as each does before it ends.
pub fn count_asleep() {
    AWAKE.fetch_sub(1, Relaxed);
}

/// A worker's search for work, which goes on for longer while others run.
pub fn look_for_work<T>(
    look: impl FnMut() -> Option<T>,
    others_run: impl Fn() -> bool,
) -> Option<T> {
    // The system moves a thread to an idle core when it wakes, and is slow to move one that never sleeps.
    spin(look, others_run, FOR_THE_NEXT_RUN, || {
        thread::sleep(SHARED_CORE)
    })
}

/// A caller's wait for a result. It leaves its core if the workers need them all, or two of them would share one.
#[cfg(not(target_arch = "wasm32"))]
pub fn look_for_result<T>(look: impl FnMut() -> Option<T>) -> Option<T> {
    /// About what it takes to wake a thread.
    const ON_A_NEEDED_CORE: Duration = Duration::from_micros(30);
    spin(
        look,
        || AWAKE.load(Relaxed) < *crate::platform::CORES,
        ON_A_NEEDED_CORE,
        || (),
    )
}

/// Calls `look` until it finds something, or `is_worth_it` has been false for all of `grace`.
fn spin<T>(
    mut look: impl FnMut() -> Option<T>,
    is_worth_it: impl Fn() -> bool,
    grace: Duration,
    on_shared_core: impl Fn(),
) -> Option<T> {
    let start = Instant::now();
    let (mut now, mut last_worth_it) = (start, start);
    while now - start < AT_MOST && now - last_worth_it < grace {
        if let Some(found) = look() {
            return Some(found);
        }
        if is_worth_it() {
            last_worth_it = now;
        }
        thread::yield_now();
        if now.elapsed() > SHARED_CORE {
            on_shared_core();
        }
        let next = now + BETWEEN_LOOKS;
        while now < next {
            (0..16).for_each(|_| std::hint::spin_loop());
            now = Instant::now();
        }
    }
    None
}
