//! From ticks to time.

use std::time::{SystemTime, UNIX_EPOCH};

use tailcone_box::record::ClockPair;

/// Pairs closer than this say more about the jitter of reading them than about the clocks.
const MIN_SPACING_NANOS: u64 = 100_000_000;

/// Follows the wall clock from each clock pair to the next, so that a long recording does not drift from it.
pub struct Timeline {
    /// Ticks, and nanoseconds since the origin, in the order of the ticks. Never empty.
    points: Vec<(u64, i64)>,
    /// The nanoseconds for a tick from each point on.
    rates: Vec<f64>,
    origin: i64,
    /// Measured on the monotonic clock, which is never stepped.
    nanos_per_tick: f64,
}

impl Timeline {
    /// `start` is the recording's time 0.
    pub fn new(start: ClockPair, mut pairs: Vec<ClockPair>) -> Self {
        pairs.retain(|pair| pair.ticks > start.ticks && pair.monotonic > start.monotonic);
        pairs.sort_unstable();
        let last = pairs.last().copied();
        pairs.insert(0, start);
        pairs.dedup_by(|next, kept| {
            next.monotonic < kept.monotonic.saturating_add(MIN_SPACING_NANOS) && Some(*next) != last
        });
        let origin = start.wall as i64;
        let points: Vec<_> = pairs.iter().map(|pair| (pair.ticks, (pair.wall as i64).wrapping_sub(origin))).collect();
        let nanos_per_tick =
            last.map_or(1.0, |last| (last.monotonic - start.monotonic) as f64 / (last.ticks - start.ticks) as f64);
        let rate = |&[(from_ticks, from_time), (to_ticks, to_time)]: &[(u64, i64); 2]| match to_ticks - from_ticks {
            0 => nanos_per_tick,
            ticks => to_time.wrapping_sub(from_time) as f64 / ticks as f64,
        };
        Self {
            rates: points.array_windows().map(rate).chain([nanos_per_tick]).collect(),
            points,
            origin,
            nanos_per_tick,
        }
    }

    /// Time 0, in nanoseconds since the Unix epoch.
    pub fn origin(&self) -> i64 {
        self.origin
    }

    /// A number of ticks, in nanoseconds.
    pub fn duration(&self, ticks: u64) -> i64 {
        (ticks as f64 * self.nanos_per_tick) as i64
    }

    /// The first ticks that are not before `moment`, or 0 if that is before the origin.
    pub fn ticks_at(&self, moment: SystemTime) -> u64 {
        let wanted =
            moment.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64).saturating_sub(self.origin);
        let Some(&(ticks, time)) = self.points.iter().rfind(|point| point.1 <= wanted) else { return 0 };
        ticks.saturating_add((wanted.saturating_sub(time) as f64 / self.nanos_per_tick) as u64)
    }

    /// Nanoseconds since the origin.
    #[inline]
    pub fn time(&self, ticks: u64) -> i64 {
        let index = self.points.partition_point(|point| point.0 <= ticks).saturating_sub(1);
        let (from_ticks, from_time) = self.points[index];
        from_time.saturating_add((ticks.wrapping_sub(from_ticks) as i64 as f64 * self.rates[index]) as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn time_follows_a_step_of_the_wall_clock_and_runs_on_past_the_last_pair() {
        let pair = |second: u64, step: u64| ClockPair {
            ticks: 3 * second * SECOND,
            monotonic: second * SECOND,
            wall: (second + step) * SECOND,
        };
        let timeline = Timeline::new(pair(10, 0), vec![pair(13, 100), pair(11, 0), pair(12, 100)]);
        let at = |tenths: u64| (timeline.time(3 * tenths * SECOND / 10) as f64 / 1e8).round() as i64;
        assert_eq!([at(100), at(105), at(125), at(150)], [0, 5, 1025, 1050]);
    }
}
