//! Records that any thread can add and that are never removed.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{Region, Word, fill};
use crate::layout::{BlockKind, PAGE_WORDS};
use crate::record::{Head, kind};

/// Blocks double from one page up to 256 KiB.
const MAX_BLOCK_WORDS: usize = 64 * PAGE_WORDS;

/// A chain of blocks, filled front to back.
///
/// A record is claimed by swapping its size into the first unused word. So a writer that is killed before it has
/// filled its record leaves a gap of known size, and the records after it can still be found.
#[derive(Default)]
pub struct Table {
    /// `first page << 40 | pages << 20 | a record boundary at or before the first unused word`.
    place: AtomicU64,
}

#[derive(Clone, Copy)]
struct Place {
    first_page: usize,
    pages: usize,
    cursor: usize,
}

impl Place {
    fn unpack(word: u64) -> Self {
        let field = |shift: u32| (word >> shift) as usize & 0xf_ffff;
        Self { first_page: field(40), pages: field(20), cursor: field(0) }
    }

    fn pack(self) -> u64 {
        (self.first_page << 40 | self.pages << 20 | self.cursor) as u64
    }
}

impl Table {
    /// A table with no block yet.
    pub const fn new() -> Self {
        Self { place: AtomicU64::new(0) }
    }

    /// Adds a record of the size in `head`, whose fields start with `fields` and are otherwise 0.
    pub fn add(
        &self,
        region: &Region,
        block_kind: BlockKind,
        head: Head,
        fields: impl IntoIterator<Item = u64>,
    ) -> Option<&'static [Word]> {
        let record = self.claim(region, block_kind, head.words().max(1))?;
        fill(record, 1, fields);
        record.first()?.store(head.0, Release);
        Some(record)
    }

    fn claim(&self, region: &Region, block_kind: BlockKind, words: usize) -> Option<&'static [Word]> {
        loop {
            let seen = self.place.load(Acquire);
            let place = Place::unpack(seen);
            // SAFETY: `place` names no words at first, and later a block that `carve` gave.
            let block = unsafe { region.words(place.first_page * PAGE_WORDS, place.pages * PAGE_WORDS) }?;
            let Some(record) = block.get(place.cursor..place.cursor + words) else {
                let size = (2 * block.len()).clamp(PAGE_WORDS, MAX_BLOCK_WORDS).max(1 + words);
                let block = region.carve(block_kind, size)?;
                let first_page = region.position_of(block) / PAGE_WORDS;
                let place = Place { first_page, pages: block.len() / PAGE_WORDS, cursor: 1 };
                // If another thread also added a block, one of the two stays partly empty.
                self.place.store(place.pack(), Release);
                continue;
            };
            let claimed = record.first()?.compare_exchange(0, Head::new(kind::PENDING, words, 0).0, AcqRel, Acquire);
            let size = claimed.map_or_else(|other| Head(other).words().max(1), |_| words);
            let next = Place { cursor: (place.cursor + size).min(block.len()), ..place };
            _ = self.place.compare_exchange(seen, next.pack(), Release, Relaxed);
            if claimed.is_ok() {
                return Some(record);
            }
        }
    }
}
