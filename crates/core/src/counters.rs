//! Counts of costly steps, with which tests show that they are skipped. Without the `counters` feature there is no count.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How often something has been done, by any thread.
pub struct Counter(AtomicU64);

/// Readings of the counter that stamps events.
pub static CLOCK_READINGS: Counter = Counter(AtomicU64::new(0));
/// Stacks taken.
pub static STACK_WALKS: Counter = Counter(AtomicU64::new(0));

impl Counter {
    #[inline(always)]
    pub(crate) fn add(&self) {
        if cfg!(feature = "counters") {
            self.0.fetch_add(1, Relaxed);
        }
    }

    /// The count so far.
    #[cfg(feature = "counters")]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
