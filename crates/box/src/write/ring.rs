//! Event rings. Each writer has a lane: a chain of segments from one pool.
//!
//! A lane that fills its segment takes, in order of preference, the oldest sealed segment if the keeper has saved it,
//! a new one, or the oldest sealed one regardless. No loss is counted here: each segment says how much of its lane came
//! before it, and a lane's newest segment is never taken, so a reader can work out exactly what it did not get.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::atomic::{AtomicPtr, AtomicU64, AtomicUsize, fence};
use super::{Region, Word, fill};
use crate::layout::{BlockKind, header, segment};
use crate::record::ClockPair;

type Segment = [Word; segment::WORDS];

const MAX_SEGMENTS: usize = segment::MAX_COUNT;
const ONE_EVENT: u64 = 1 << 32;

/// All the segments of one box.
pub struct Pool {
    segments: [AtomicPtr<Segment>; MAX_SEGMENTS],
    /// A queue of the sealed segments, with room for all. The `n`th to be sealed is `n << 16 | slot`, at `n` modulo the
    /// length, counting from 1.
    sealed: [AtomicU64; MAX_SEGMENTS],
    /// How many have been put in the queue, or one less. Whoever finds it behind moves it on.
    put: AtomicU64,
    /// How many have been taken. Whoever raises it owns that segment.
    taken: AtomicU64,
    claimed_slots: AtomicUsize,
    /// Numbers lanes and uses of segments.
    counter: AtomicU64,
}

impl Default for Pool {
    fn default() -> Self {
        Self::new()
    }
}

impl Pool {
    /// An empty pool.
    pub const fn new() -> Self {
        Self {
            segments: [const { AtomicPtr::new(core::ptr::null_mut()) }; MAX_SEGMENTS],
            sealed: [const { AtomicU64::new(0) }; MAX_SEGMENTS],
            put: AtomicU64::new(0),
            taken: AtomicU64::new(0),
            claimed_slots: AtomicUsize::new(0),
            counter: AtomicU64::new(0),
        }
    }

    fn next_number(&self) -> u64 {
        self.counter.fetch_add(1, Relaxed) + 1
    }

    fn segment(&self, slot: usize) -> Option<&'static Segment> {
        // SAFETY: only `grow` stores a pointer, and it comes from a `&'static Segment`.
        unsafe { self.segments.get(slot)?.load(Acquire).as_ref() }
    }

    fn take(&self, region: &Region) -> Option<usize> {
        let is_saved = |words: &Segment| words[segment::SAVED].load(Relaxed) == words[segment::SEQUENCE].load(Relaxed);
        self.take_oldest(is_saved).or_else(|| self.grow(region)).or_else(|| {
            let slot = self.take_oldest(|_| true)?;
            region.count(
                header::OVERWRITTEN,
                self.segment(slot)
                    .filter(|words| !is_saved(words))
                    .map_or(0, |words| words[segment::USED].load(Relaxed) >> 32),
            );
            Some(slot)
        })
    }

    fn take_oldest(&self, acceptable: impl Fn(&Segment) -> bool) -> Option<usize> {
        loop {
            let taken = self.taken.load(Acquire);
            let entry = self.sealed[(taken + 1) as usize % MAX_SEGMENTS].load(Acquire);
            if entry >> 16 <= taken {
                return None;
            }
            let slot = usize::from(entry as u16);
            self.segment(slot).filter(|words| acceptable(words))?;
            if self.taken.compare_exchange(taken, taken + 1, AcqRel, Relaxed).is_ok() {
                return Some(slot);
            }
        }
    }

    fn grow(&self, region: &Region) -> Option<usize> {
        let claim = |claimed: usize| Some(claimed + 1).filter(|&claimed| claimed <= MAX_SEGMENTS);
        let slot = self.claimed_slots.fetch_update(Relaxed, Relaxed, claim).ok()?;
        let Some(block) = region.carve(BlockKind::Segment, segment::WORDS).and_then(|block| block.first_chunk()) else {
            _ = self.claimed_slots.compare_exchange(slot + 1, slot, Relaxed, Relaxed);
            return None;
        };
        self.segments.get(slot)?.store(core::ptr::from_ref::<Segment>(block).cast_mut(), Release);
        Some(slot)
    }

    fn seal(&self, slot: usize, region: &Region) {
        let Some(words) = self.segment(slot) else { return };
        words[segment::SEALED].store(1, Release);
        loop {
            let number = self.put.load(Acquire) + 1;
            let fill = |entry: u64| (entry >> 16 < number).then_some(number << 16 | slot as u64);
            let is_in = self.sealed[number as usize % MAX_SEGMENTS].fetch_update(AcqRel, Acquire, fill).is_ok();
            self.put.fetch_max(number, AcqRel);
            if is_in {
                return region.count(header::SEALED, 1);
            }
        }
    }
}

/// One writer's place in the pool.
#[derive(Default)]
pub struct Lane {
    segment: Option<&'static Segment>,
    /// The private copy of [`segment::USED`].
    used: u64,
    slot: usize,
    id: u64,
    words_before: u64,
    events_before: u64,
}

impl Lane {
    /// The largest record.
    pub const MAX_RECORD_WORDS: usize = segment::WORDS - segment::RECORDS;

    /// A lane with no segment yet.
    pub const fn new() -> Self {
        Self { segment: None, used: 0, slot: 0, id: 0, words_before: 0, events_before: 0 }
    }

    /// The next `words` of the current segment, if it has that many left. They mean nothing until published.
    #[inline]
    pub fn room(&self, words: usize) -> Option<&'static [Word]> {
        let start = segment::RECORDS + self.used as u32 as usize;
        self.segment?.get(start..start.checked_add(words)?)
    }

    /// Publishes the first `words` of the last [`room`](Self::room) as an event.
    #[inline]
    pub fn publish_event(&mut self, words: usize) {
        self.publish(ONE_EVENT + words as u64);
    }

    /// Publishes them as a record that is no event, and so is not counted as one if lost.
    pub fn publish_note(&mut self, words: usize) {
        self.publish(words as u64);
    }

    #[inline]
    fn publish(&mut self, step: u64) {
        self.used += step;
        if let Some(words) = self.segment {
            words[segment::USED].store(self.used, Release);
        }
    }

    /// Moves on to an empty segment. Only a lane that has never had one can fail to: any other reuses its own.
    pub fn advance(&mut self, pool: &Pool, region: &Region, now: ClockPair) -> Option<()> {
        let full = self.segment.map(|_| self.slot);
        let slot = pool.take(region).or(full)?;
        let words = pool.segment(slot)?;
        if full.is_none() {
            self.id = pool.next_number();
        }
        self.words_before += u64::from(self.used as u32);
        self.events_before += self.used >> 32;
        (self.segment, self.slot, self.used) = (Some(words), slot, 0);

        // A reader that is copying the old contents must see the sequence change before any of them do.
        words[segment::SEQUENCE].store(0, Relaxed);
        fence(Release);
        fill(words, segment::USED, [0, 0]);
        fill(words, segment::LANE, [self.id, self.words_before, self.events_before]);
        fill(words, segment::CLOCK, now.to_words());
        words[segment::SEQUENCE].store(pool.next_number(), Release);

        // Only now may the full one be overwritten: until here, it alone said how long the lane is.
        if let Some(full) = full.filter(|&full| full != slot) {
            pool.seal(full, region);
        }
        Some(())
    }
}
