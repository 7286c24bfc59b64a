//! The counter that stamps events, and its ties to real time.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::time::{ClockId, clock_gettime};
use tailcone_box::record::ClockPair;

use crate::arch;
use crate::private::Once;
use crate::settings::{Settings, event};

const MAX_PAIR_NANOS: u64 = 500;
const CALIBRATION_NANOS: u64 = 500_000;

static ORIGIN: Once<ClockPair> = Once::new();

static AVOID_CYCLE_COUNTER: AtomicBool = AtomicBool::new(false);

/// Makes [`ticks`] count cycles or, where the kernel does not trust those, nanoseconds of `CLOCK_MONOTONIC`. Every process
/// of one recording must choose alike, before its first event.
pub fn choose(settings: Settings) {
    AVOID_CYCLE_COUNTER.store(!settings.flag(event::RECORDER, "clock"), Relaxed);
}

/// The counter now.
#[inline]
pub fn ticks() -> u64 {
    crate::counters::CLOCK_READINGS.add();
    if AVOID_CYCLE_COUNTER.load(Relaxed) { nanos(ClockId::Monotonic) } else { arch::cycles() }
}

/// All three clocks now.
pub fn pair() -> ClockPair {
    let attempt = || {
        let (before, ticks, wall, monotonic) =
            (nanos(ClockId::Monotonic), ticks(), nanos(ClockId::Realtime), nanos(ClockId::Monotonic));
        (monotonic.wrapping_sub(before), ClockPair { ticks, monotonic, wall })
    };
    // A thread that loses the processor between the readings gets a false pair.
    let first = attempt();
    if first.0 < MAX_PAIR_NANOS { first.1 } else { first.min(attempt()).1 }
}

/// Starts the measurement that [`ticks_in`] rests on.
pub(crate) fn start_calibration() {
    ORIGIN.set(pair());
}

/// The ticks in a length of time, to within a part in a thousand. Right after the start, it spins for a moment.
pub(crate) fn ticks_in(nanos: u64) -> u64 {
    let Some(origin) = ORIGIN.get().filter(|_| nanos != 0 && nanos != u64::MAX) else { return nanos };
    let now = core::iter::repeat_with(pair)
        .find(|now| now.monotonic.wrapping_sub(origin.monotonic) >= CALIBRATION_NANOS)
        .unwrap_or(*origin);
    (nanos as f64 * (now.ticks.wrapping_sub(origin.ticks) as f64 / now.monotonic.wrapping_sub(origin.monotonic) as f64))
        as u64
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
