use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Pages, Zeroable};

const EMPTY: u64 = 0;
const FILLING: u64 = 1;
const SLOTS: usize = 8;
/// From 512 entries in the first level to 33 million in the last.
const LEVELS: usize = 9;

/// The keys fill one cache line, so a miss costs one line a level.
#[repr(C, align(64))]
struct Bucket<const N: usize> {
    keys: [AtomicU64; SLOTS],
    values: [[AtomicU64; N]; SLOTS],
}

// SAFETY: only integers.
unsafe impl<const N: usize> Zeroable for Bucket<N> {}

/// A multimap from keys above 1 to `N` words.
///
/// A key has one bucket in each level, and goes into the first of them that has room. So the map grows without
/// moving anything, and removal leaves no tombstones.
pub struct Map<const N: usize>(Pages<Bucket<N>, LEVELS, 6, 2>);

/// An entry that had the wanted key when it was found.
pub struct Entry<const N: usize> {
    key: &'static AtomicU64,
    /// It may be stale or torn if another thread can remove this key.
    pub value: [u64; N],
}

impl<const N: usize> Entry<N> {
    /// Only the one thread that owns what the entry stands for may remove it.
    pub fn remove(self) -> [u64; N] {
        self.key.store(EMPTY, Release);
        self.value
    }
}

impl<const N: usize> Map<N> {
    pub const fn new() -> Self {
        Self(Pages::new())
    }

    fn slots(
        level: &'static [Bucket<N>],
        key: u64,
    ) -> impl Iterator<Item = (&'static AtomicU64, &'static [AtomicU64; N])> {
        let hash = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        let bucket = level.get((hash * level.len()) >> 32);
        bucket.into_iter().flat_map(|bucket| bucket.keys.iter().zip(&bucket.values))
    }

    /// Fails only when the kernel has no memory to give.
    pub fn insert(&self, key: u64, value: [u64; N]) -> Option<()> {
        let claim = |slot: &AtomicU64| {
            slot.load(Relaxed) == EMPTY && slot.compare_exchange(EMPTY, FILLING, Acquire, Relaxed).is_ok()
        };
        let mut levels = (0..LEVELS).map_while(|level| self.0.get_or_map(level));
        let (slot, words) = levels.find_map(|level| Self::slots(level, key).find(|(slot, _)| claim(slot)))?;
        words.iter().zip(value).for_each(|(word, value)| word.store(value, Relaxed));
        slot.store(key, Release);
        Some(())
    }

    /// The first result that `accept` gives for an entry with this key.
    #[inline]
    pub fn find<T>(&self, key: u64, mut accept: impl FnMut(Entry<N>) -> Option<T>) -> Option<T> {
        (0..LEVELS).map_while(|level| self.0.get(level)).find_map(|level| {
            let mut found = Self::slots(level, key).filter(|(slot, _)| slot.load(Acquire) == key && key > FILLING);
            found.find_map(|(key, words)| accept(Entry { key, value: words.each_ref().map(|word| word.load(Relaxed)) }))
        })
    }
}
