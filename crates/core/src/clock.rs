//! The counter that stamps events, and its ties to real time.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::time::{ClockId, clock_gettime};
use tailcone_box::record::ClockPair;

use crate::arch;

static AVOID_CYCLE_COUNTER: AtomicBool = AtomicBool::new(false);

/// Makes [`ticks`] count nanoseconds of `CLOCK_MONOTONIC`, for machines whose kernel does not trust the cycle counter.
/// Every process of one recording must choose alike, before its first event.
pub fn avoid_cycle_counter(avoid: bool) {
    AVOID_CYCLE_COUNTER.store(avoid, Relaxed);
}

/// The counter now.
#[inline]
pub fn ticks() -> u64 {
    if AVOID_CYCLE_COUNTER.load(Relaxed) { nanos(ClockId::Monotonic) } else { arch::cycles() }
}

/// All three clocks now.
pub fn pair() -> ClockPair {
    // The first call finds the vDSO, which must not fall between the readings.
    let before = nanos(ClockId::Monotonic);
    let attempt = |before: u64| {
        let (ticks, wall, monotonic) = (ticks(), nanos(ClockId::Realtime), nanos(ClockId::Monotonic));
        (monotonic.wrapping_sub(before), ClockPair { ticks, monotonic, wall })
    };
    // A thread that loses the processor between the readings gets a false pair, so the tighter of two is kept.
    let first = attempt(before);
    first.min(attempt(first.1.monotonic)).1
}

/// Monotonic nanoseconds that are cheap to read and a few milliseconds behind.
pub(crate) fn coarse_nanos() -> u64 {
    nanos(ClockId::MonotonicCoarse)
}

#[inline(never)]
fn nanos(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}
