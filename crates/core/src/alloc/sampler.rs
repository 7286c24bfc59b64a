//! Which allocations are sampled, and what each stands for.
//!
//! Sample points fall on a thread's stream of allocated bytes at random, with a mean gap of `m` (512 KiB). A block of
//! `s` bytes then holds a point with probability `p = 1 - exp(-s/m)`, whatever came before it, so no rhythm in the
//! program can hide a site or favour it. Counting the block as `s/p` bytes makes the estimate unbiased: 64 bytes stand
//! for 524,320, and 256 KiB for 666,237. A block of `m` or more is always recorded, as itself, and is not part of the
//! stream.

use core::cell::Cell;

use super::Config;
use crate::thread::Thread;

/// Until the recorder is configured, or while it is muted, a thread looks again after this many bytes.
const UNCONFIGURED_BUDGET: u64 = 64 << 10;

/// A thread's place in its stream.
#[repr(C)]
pub struct Sampler {
    /// The bytes that may pass with no closer look. It stays below the mean gap, so a large block always overdraws it.
    budget: Cell<u64>,
    /// The bytes between the end of the budget and the next point.
    beyond_budget: Cell<u64>,
    /// The mean gap that the point was drawn with, or 0 if there is no point.
    drawn_with: Cell<u64>,
    /// While muted, the budget has no end, and the true one waits here. A signal handler may mute again.
    mutings: Cell<u32>,
    true_budget: Cell<u64>,
}

impl Sampler {
    pub fn reset(&self) {
        self.budget.set(0);
        self.drawn_with.set(0);
    }

    #[inline]
    pub(super) fn mute(&self, is_muted: bool) {
        let before = self.mutings.replace(self.mutings.get().wrapping_add_signed(if is_muted { 1 } else { -1 }));
        match (is_muted, before) {
            (true, 0) => self.true_budget.set(self.budget.replace(u64::MAX)),
            (false, 1) => self.budget.set(self.true_budget.get()),
            _ => {}
        }
    }

    /// The same around one call. It is quicker, since the budget goes on being spent and is then put back.
    #[inline(always)]
    pub(super) fn muted_during<T>(&self, call: impl FnOnce() -> T) -> T {
        let (budget, mutings) = (self.budget.get(), self.mutings.get());
        self.mutings.set(mutings.wrapping_add(1));
        let outcome = call();
        self.budget.set(budget);
        self.mutings.set(mutings);
        outcome
    }

    pub(super) fn is_muted(&self) -> bool {
        self.mutings.get() != 0
    }

    /// Mends the budget, from which `size` has just been taken though it was too small.
    pub(super) fn refund(&self, size: u64) {
        self.budget.set(self.budget.get().wrapping_add(size));
    }

    /// Counts an allocation, and gives its weight if it is to be recorded.
    pub(super) fn spend(&self, size: u64) -> Option<u64> {
        let Some(mean) = Config::get().map(|config| config.mean_gap).filter(|_| !self.is_muted()) else {
            self.budget.set(UNCONFIGURED_BUDGET);
            return None;
        };
        let before = self.budget.get().saturating_add(self.beyond_budget.get());
        let to_point = if self.drawn_with.replace(mean) == mean { before } else { gap(mean) };
        let (to_point, weight) = match to_point.checked_sub(size) {
            _ if size >= mean => (to_point, Some(size)),
            Some(left) => (left, None),
            None => (gap(mean), Some(weight(size, mean))),
        };
        self.budget.set(to_point.min(mean - 1));
        self.beyond_budget.set(to_point - self.budget.get());
        weight
    }
}

/// An exponentially distributed number of bytes, rounded down.
fn gap(mean: u64) -> u64 {
    // In (0, 1], so that its logarithm is finite.
    let uniform = ((Thread::current().random() >> 11) + 1) as f64 / (1_u64 << 53) as f64;
    (-libm::log(uniform) * mean as f64) as u64
}

/// Always more than `size`, which is how a reader tells a sample from a large block.
fn weight(size: u64, mean: u64) -> u64 {
    let probability = -libm::expm1(-(size as f64) / mean as f64);
    ((size as f64 / probability + 0.5) as u64).max(size + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_match_the_worked_numbers() {
        assert_eq!(weight(64, 512 << 10), 524_320);
        assert_eq!(weight(256 << 10, 512 << 10), 666_237);
    }

    #[test]
    fn gaps_are_exponential() {
        let (draws, mean) = (200_000, 1000);
        let (sum, long) = (0..draws)
            .map(|_| gap(mean))
            .fold((0, 0), |(sum, long), gap| (sum + gap, long + u64::from(gap >= 2 * mean)));
        assert!((985..1015).contains(&(sum / draws)), "mean {}", sum / draws);
        // exp(-2) is 0.135.
        assert!((130..140).contains(&(1000 * long / draws)), "{long} long gaps");
    }
}
