//! Looking for something for a while, before going to sleep until it comes.

use std::time::{Duration, Instant};

/// Each look costs the threads that are at work a cache miss, and a steal costs more than a brief task does.
const BETWEEN_LOOKS: Duration = Duration::from_micros(2);
/// About what it takes to wake a thread whose core has gone idle.
const WHILE_UNLIKELY: Duration = Duration::from_micros(50);
/// After a gap this long, a wake-up's delay hardly counts.
const AT_MOST: Duration = Duration::from_millis(1);

/// Calls `look` until it finds something, or `is_likely` has been false for a moment, or a millisecond is over.
///
/// It yields its core between looks.
pub fn linger<T>(mut look: impl FnMut() -> Option<T>, is_likely: impl Fn() -> bool) -> Option<T> {
    let start = Instant::now();
    let (mut now, mut last_likely) = (start, start);
    while now - start < AT_MOST && now - last_likely < WHILE_UNLIKELY {
        if let Some(found) = look() {
            return Some(found);
        }
        if is_likely() {
            last_likely = now;
        }
        std::thread::yield_now();
        let next = now + BETWEEN_LOOKS;
        while now < next {
            (0..8).for_each(|_| std::hint::spin_loop());
            now = Instant::now();
        }
    }
    None
}
