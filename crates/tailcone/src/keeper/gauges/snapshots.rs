//! Live memory by stack, over time. A snapshot is large, so one is kept only when it has something to say.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tailcone_box::built_in::BuiltIn;
use tailcone_box::read::{Journal, LiveRow};

use crate::keeper::Watched;

/// Lighter stacks are added up in a row with no stack.
const MAX_ROWS: usize = 2048;
/// The total has changed notably when it has by one part in this many.
const NOTABLE_CHANGE: u64 = 50;
/// A total that is this much above any so far is always kept.
const NEW_PEAK: f64 = 1.05;
const QUIET_PAUSE: Duration = Duration::from_secs(30);
/// The spool's bytes that snapshots may take in a second, while the total changes and while it does not.
const BUSY_RATE: f64 = 20_000.0;
const QUIET_RATE: f64 = 200.0;

#[derive(Default)]
pub struct Snapshots {
    /// When the last one was kept, its total, and the bytes that it took.
    last: Option<(Instant, u64, usize)>,
    peak: u64,
}

impl Snapshots {
    fn is_wanted(&self, total: u64) -> bool {
        let Some((taken, earlier, size)) = self.last else { return total > 0 };
        let is_affordable = |rate: f64| taken.elapsed().as_secs_f64() * rate >= size as f64;
        total as f64 > self.peak as f64 * NEW_PEAK
            || total.abs_diff(earlier) > earlier / NOTABLE_CHANGE && is_affordable(BUSY_RATE)
            || taken.elapsed() > QUIET_PAUSE && is_affordable(QUIET_RATE)
    }

    /// `boxes` are those of one process.
    pub fn read(&mut self, boxes: &[&Watched], journals: &mut HashMap<u64, Journal>, now: u64) {
        let images: Vec<_> = boxes
            .iter()
            .filter(|watched| watched.header.sees_heap)
            .filter_map(|watched| watched.file.live().ok())
            .collect();
        let total = images
            .iter()
            .flat_map(|image| image.live_rows())
            .fold(0_u64, |total, row| total.saturating_add(row.totals.bytes));
        if !self.is_wanted(total) {
            return;
        }
        let mut size = 0;
        for image in &images {
            let mut rows: Vec<_> = image.live_rows().collect();
            rows.sort_unstable_by_key(|row| Reverse(row.totals.bytes));
            let light = rows.split_off(rows.len().min(MAX_ROWS));
            for is_mapping in [false, true] {
                let of_kind = light.iter().filter(|row| row.entry_point.is_mapping() == is_mapping);
                rows.extend(
                    of_kind
                        .map(|&row| LiveRow { frames: &[], ..row })
                        .reduce(|sum, row| LiveRow { totals: sum.totals.plus(row.totals), ..sum }),
                );
            }
            // That nothing is held is a reading too.
            rows.extend(rows.is_empty().then_some(LiveRow::NOTHING));
            for LiveRow { entry_point, totals, frames } in rows {
                let fields = [&[entry_point as u64, totals.bytes, totals.samples], frames].concat();
                journals.entry(image.header().id).or_default().event(BuiltIn::LiveMemorySnapshot, now, &fields);
                size += size_of_val(&fields[..]);
            }
        }
        (self.last, self.peak) = (Some((Instant::now(), total, size)), self.peak.max(total));
    }
}
