//! The cache of simple unwind rules. An entry is one word, so threads and signal handlers share it with no lock.
//!
//! | bits | holds |
//! |---|---|
//! | 0-12 | the frame's size, in words |
//! | 13-16 | how many words below the frame's top the frame pointer is saved, or 0 |
//! | 17-18 | the [`Base`] |
//! | 19-29 | the module's number, which is never 0 |
//! | 30-63 | the return address, less the 13 bits that the entry's place gives |

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SET_BITS: u32 = 13;
const WAYS: usize = 4;
const TAG_SHIFT: u32 = 30;
/// Module numbers below this fit an entry.
pub const CACHED_MODULES: usize = 1 << 11;

static CACHE: [AtomicU64; WAYS << SET_BITS] = [const { AtomicU64::new(0) }; WAYS << SET_BITS];

/// What a frame's size is measured from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    StackPointer = 0,
    FramePointer = 1,
    /// The frame has no caller.
    None = 2,
}

/// How to get from one frame to its caller, whose return address lies just below the frame's top.
#[derive(Clone, Copy)]
pub struct Rule(u64);

impl Rule {
    /// `None` if the numbers do not fit.
    pub fn new(base: Base, frame_bytes: i64, saved_fp_distance: i64) -> Option<Self> {
        let words = |bytes: i64, bits: u32| Some(bytes as u64 / 8).filter(|words| bytes % 8 == 0 && words >> bits == 0);
        Some(Self(words(frame_bytes, 13)? | words(saved_fp_distance, 4)? << 13 | (base as u64) << 17))
    }

    #[inline(always)]
    pub fn frame_bytes(self) -> u64 {
        8 * (self.0 & 0x1fff)
    }

    #[inline(always)]
    pub fn saved_fp_distance(self) -> u64 {
        8 * (self.0 >> 13 & 15)
    }

    #[inline(always)]
    pub fn base(self) -> Base {
        match self.0 >> 17 & 3 {
            0 => Base::StackPointer,
            1 => Base::FramePointer,
            _ => Base::None,
        }
    }

    #[inline(always)]
    pub fn module(self) -> usize {
        (self.0 >> 19) as usize % CACHED_MODULES
    }

    /// The rule for a return address, as of when its module was last seen there.
    #[inline(always)]
    pub fn cached(address: u64) -> Option<Self> {
        let first = way(address, 0).load(Relaxed);
        if matches(first, address) { Some(Self(first)) } else { Self::cached_in_later_way(address) }
    }

    #[cold]
    #[inline]
    fn cached_in_later_way(address: u64) -> Option<Self> {
        (1..WAYS).map(|index| way(address, index).load(Relaxed)).find(|&entry| matches(entry, address)).map(Self)
    }

    pub fn cache(self, address: u64, module: usize) {
        let tag = address >> SET_BITS;
        if module >= CACHED_MODULES || tag == 0 || tag.leading_zeros() < TAG_SHIFT {
            return;
        }
        let reusable = |slot: &&AtomicU64| slot.load(Relaxed) == 0 || matches(slot.load(Relaxed), address);
        let slot = (0..WAYS).map(|index| way(address, index)).find(reusable);
        let slot = slot.unwrap_or_else(|| way(address, crate::thread::Thread::current().random() as usize));
        slot.store(self.0 | (module as u64) << 19 | tag << TAG_SHIFT, Relaxed);
    }
}

/// An empty entry matches addresses in the first pages, but names module 0, which does not exist.
#[inline(always)]
fn matches(entry: u64, address: u64) -> bool {
    entry >> TAG_SHIFT == address >> SET_BITS
}

/// Folding the tag into the place spreads aligned functions, and the address can still be told from the two.
#[inline(always)]
fn way(address: u64, index: usize) -> &'static AtomicU64 {
    &CACHE[((address ^ address >> SET_BITS) as usize ^ index << SET_BITS) % CACHE.len()]
}
