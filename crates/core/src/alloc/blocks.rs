//! The sampled blocks that are still allocated, by address.

use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use tailcone_box::record::Totals;

use super::rows::Row;
use crate::private::Map;

const GRANULE_BITS: u32 = 9;
const FILTER_LEN: usize = 1 << 21;

/// For each 512 bytes of address, modulo 1 GiB, how many sampled blocks start there. A count that reaches its maximum
/// stays there. Neighbouring blocks share cache lines of it, so `free` touches 1/512 as much here as in the heap. With
/// 1 GiB live, one `free` in a thousand looks further for nothing; with 100 GB, one in eleven.
static FILTER: [AtomicU8; FILTER_LEN] = [const { AtomicU8::new(0) }; FILTER_LEN];
static SAMPLES: Map<3> = Map::new();

#[inline(always)]
fn counter(address: u64) -> &'static AtomicU8 {
    &FILTER[(address >> GRANULE_BITS) as usize % FILTER_LEN]
}

fn adjust_filter(address: u64, change: i8) {
    _ = counter(address)
        .fetch_update(Relaxed, Relaxed, |count| count.checked_add_signed(change).filter(|_| count != u8::MAX));
}

/// Has freeing the block at `new` take the slow path, and no longer that at `old`. Either may be 0.
pub fn watch_free(old: usize, new: usize) {
    [(old, -1), (new, 1)]
        .into_iter()
        .filter(|&(address, _)| address != 0)
        .for_each(|(address, change)| adjust_filter(address as u64, change));
}

/// The program's own handing-over of a block orders this after the `put` of it.
#[inline(always)]
pub fn may_be_sampled(address: u64) -> bool {
    counter(address).load(Relaxed) != 0
}

/// A block's share of its row.
pub struct Sample {
    row: Row,
    share: Totals,
}

impl Sample {
    /// Adds a block of `size` that stands for `weight` bytes to its row.
    pub fn hold(row: Row, size: u64, weight: u64) -> Self {
        let share = Totals { samples: 1, bytes: weight, blocks: weight.saturating_mul(Totals::BLOCK) / size.max(1) };
        row.add(share);
        Self { row, share }
    }

    pub fn release(self) {
        self.row.add(self.share.negated());
        self.row.release();
    }
}

pub fn put(address: u64, sample: Sample) {
    if SAMPLES.insert(address, [sample.row.to_word(), sample.share.bytes, sample.share.blocks]).is_some() {
        adjust_filter(address, 1);
    } else {
        // Its `free` would go unseen, and it would look like a leak.
        sample.release();
        super::count_untracked();
    }
}

pub fn take(address: u64) -> Option<Sample> {
    if !may_be_sampled(address) {
        return None;
    }
    let [row, bytes, blocks] = SAMPLES.find(address, |entry| Some(entry.remove()))?;
    adjust_filter(address, -1);
    Some(Sample { row: Row::from_word(row)?, share: Totals { samples: 1, bytes, blocks } })
}
