//! Keeps the rate of samples near a limit by raising the gap, without bias and without walking a stack.
//!
//! Simply drawing longer gaps would leave a modest site beside a busy one with too few samples to be measured. So the
//! sampler runs as ever, and its samples are thinned here, for each call site apart: the site's sampled bytes are cut
//! into strata of the raised gap, one point is drawn in each, and the sample that holds the point stands for the whole
//! stratum. A site's estimate is then off by less than one stratum, and a stratum is at most 1/64 of what the site has
//! allocated. A sample that is heavier than a stratum passes as it is.
//!
//! A call site is its return address and its depth in the stack. Sites that share both are thinned together, which is
//! as fair but noisier.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::Config;
use crate::settings::HOUR_NANOS;
use crate::stack::Floor;
use crate::thread::{Thread, mix};
use crate::{clock, stack};

const SITES: usize = 4096;
const STRATA_PER_TOTAL: u64 = 64;
const MAX_DOUBLINGS: u32 = 24;
/// The rate is judged over a second, or over the time that it allows for this many samples if that is longer.
const MIN_WINDOW_SAMPLES: u64 = 8;

/// How often the gap has been doubled. It rises when a window's quota is used up, and falls after a quiet window.
static DOUBLINGS: AtomicU32 = AtomicU32::new(0);
static WINDOW_START: AtomicU64 = AtomicU64::new(0);
static WINDOW_SAMPLES: AtomicU64 = AtomicU64::new(0);
static SITE_TABLE: [Site; SITES] = [const { Site::new() }; SITES];

/// The weight with which to record a sample, or `None` if it is thinned out.
#[inline(always)]
pub fn admit(config: &Config, floor: Floor, weight: u64) -> Option<u64> {
    match config.samples_per_hour {
        u64::MAX => return Some(weight),
        0 => return None,
        _ => {}
    }
    let window_samples = (config.samples_per_hour / 3600).max(MIN_WINDOW_SAMPLES);
    let doublings =
        doublings_now(window_samples, (HOUR_NANOS / config.samples_per_hour).saturating_mul(window_samples));
    let weight = if doublings == 0 {
        weight
    } else {
        let thread = Thread::current();
        let site = stack::caller(floor).0 ^ floor.depth().rotate_left(24);
        SITE_TABLE[mix(site) as usize % SITES].thin(weight, config.mean_gap << doublings, || thread.random())?
    };
    if WINDOW_SAMPLES.fetch_add(1, Relaxed) + 1 >= window_samples {
        start_window((doublings + 1).min(MAX_DOUBLINGS));
    }
    Some(weight)
}

/// Races here only make the rate less exact. The estimate is unbiased at any gap.
fn doublings_now(window_samples: u64, window_nanos: u64) -> u32 {
    let elapsed = clock::coarse_nanos().saturating_sub(WINDOW_START.load(Relaxed));
    if elapsed >= window_nanos.max(1) {
        let allowed = window_samples.saturating_mul(elapsed / window_nanos.max(1));
        let spare_doublings = (allowed / WINDOW_SAMPLES.load(Relaxed).max(1)).checked_ilog2().unwrap_or(0);
        start_window(DOUBLINGS.load(Relaxed).saturating_sub(spare_doublings));
    }
    DOUBLINGS.load(Relaxed)
}

fn start_window(doublings: u32) {
    DOUBLINGS.store(doublings, Relaxed);
    WINDOW_START.store(clock::coarse_nanos(), Relaxed);
    WINDOW_SAMPLES.store(0, Relaxed);
}

struct Site {
    busy: AtomicBool,
    /// All the bytes that have come here.
    total: AtomicU64,
    stratum: AtomicU64,
    /// The bytes of the stratum that are still to come.
    left: AtomicU64,
    /// The point is at the byte that brings `left` down to this.
    point: AtomicU64,
}

impl Site {
    const fn new() -> Self {
        Self {
            busy: AtomicBool::new(false),
            total: AtomicU64::new(0),
            stratum: AtomicU64::new(0),
            left: AtomicU64::new(0),
            point: AtomicU64::new(0),
        }
    }

    fn thin(&self, weight: u64, gap: u64, random: impl Fn() -> u64) -> Option<u64> {
        let stratum = gap.min(self.total.fetch_add(weight, Relaxed) / STRATA_PER_TOTAL);
        if weight >= stratum {
            return Some(weight);
        }
        if self.busy.swap(true, Acquire) {
            // Another thread is at this site. Tossing a coin is as fair as a stratum.
            return (random() % stratum < weight).then_some(stratum);
        }
        let (mut unplaced, mut stands_for) = (weight, 0);
        while unplaced > 0 {
            if self.left.load(Relaxed) == 0 {
                self.stratum.store(stratum, Relaxed);
                self.left.store(stratum, Relaxed);
                self.point.store(random() % stratum, Relaxed);
            }
            let before = self.left.load(Relaxed);
            let after = before.saturating_sub(unplaced);
            if (after..before).contains(&self.point.load(Relaxed)) {
                stands_for += self.stratum.load(Relaxed);
            }
            self.left.store(after, Relaxed);
            unplaced -= before - after;
        }
        self.busy.store(false, Release);
        Some(stands_for).filter(|&bytes| bytes != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_total_within_one_stratum() {
        let (site, gap) = (Site::new(), 64 << 20);
        let weights = (0..100_000).map(|index| 500_000 + index % 7 * 100_000);
        let kept = weights.clone().filter_map(|weight| site.thin(weight, gap, || Thread::current().random()));
        let (count, estimate) = kept.fold((0, 0), |(count, sum), weight| (count + 1, sum + weight));
        assert!(estimate.abs_diff(weights.sum()) < gap);
        assert!(count < 2_000, "{count} samples");
    }

    #[test]
    fn sites_that_are_thinned_together_in_step_with_the_gap_share_fairly() {
        let (site, mut estimates) = (Site::new(), [0; 2]);
        for turn in 0..400_000 {
            estimates[turn % 2] += site.thin(1 << 20, 8 << 20, || Thread::current().random()).unwrap_or(0);
        }
        assert!(estimates.iter().all(|estimate| (193_000..207_000).contains(&(estimate >> 20))), "{estimates:?}");
    }
}
