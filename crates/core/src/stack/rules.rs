//! The cache of simple unwind rules. An entry is one word, so threads and signal handlers share it with no lock.
//!
//! A walk is a chain of loads, each waiting for the one before, so the layout leaves one instruction between any two.
//! The cache lies over the code like a 256 KiB window: a rule's place is its return address, masked. Neighbouring call
//! sites then share cache lines and pages here as they do there. A rule whose place is taken goes to one of three others.
//!
//! | bits | holds |
//! |---|---|
//! | 0-2, 16-46 | the same bits of the return address; its place gives the rest |
//! | 3-15 | the frame's size |
//! | 47-50 | how many words below the frame's top the frame pointer is saved, or 0 |
//! | 51-52 | the [`Base`] |
//! | 53-63 | the module's number, which is never 0 |

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::thread::Thread;

const SIZE_BITS: u64 = 0xfff8;
const SAVED_FP_SHIFT: u32 = 47;
const BASE_SHIFT: u32 = 51;
const MODULE_SHIFT: u32 = 53;
const ADDRESS_BITS: u64 = ((1 << SAVED_FP_SHIFT) - 1) & !SIZE_BITS;
const MODULE_BITS: u64 = u64::MAX << MODULE_SHIFT;

const WAYS: usize = 4;
const WAY_ENTRIES: usize = 1 << 13;

static CACHE: [AtomicU64; WAYS * WAY_ENTRIES] = [const { AtomicU64::new(0) }; WAYS * WAY_ENTRIES];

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
        let fitting = |bytes: i64, bits: u64| Some(bytes as u64).filter(|bytes| bytes & !bits == 0);
        let saved_fp_words = fitting(saved_fp_distance, 15 * 8)? / 8;
        Some(Self(fitting(frame_bytes, SIZE_BITS)? | saved_fp_words << SAVED_FP_SHIFT | (base as u64) << BASE_SHIFT))
    }

    #[inline(always)]
    pub fn frame_bytes(self) -> u64 {
        self.0 & SIZE_BITS
    }

    #[inline(always)]
    pub fn saved_fp_distance(self) -> u64 {
        8 * (self.0 >> SAVED_FP_SHIFT & 15)
    }

    #[inline(always)]
    pub fn base(self) -> Base {
        match self.0 >> BASE_SHIFT & 3 {
            0 => Base::StackPointer,
            1 => Base::FramePointer,
            _ => Base::None,
        }
    }

    #[inline(always)]
    pub fn module(self) -> usize {
        (self.0 >> MODULE_SHIFT) as usize
    }

    /// The rule for a return address, as of when its module was last seen there. An address in the first pages finds
    /// an empty entry, whose module does not exist.
    #[inline(always)]
    pub fn cached(address: u64) -> Option<Self> {
        Self::find(address, |entry| entry & ADDRESS_BITS == address & !SIZE_BITS)
    }

    /// The same if it is of the module of `self`, for one comparison.
    #[inline(always)]
    pub fn next_in_module(self, address: u64) -> Option<Self> {
        let wanted = address & !SIZE_BITS ^ self.0 & MODULE_BITS;
        Self::find(address, |entry| entry & (ADDRESS_BITS | MODULE_BITS) == wanted)
    }

    #[inline(always)]
    fn find(address: u64, is_wanted: impl Fn(u64) -> bool) -> Option<Self> {
        let first = way(address, 0).load(Relaxed);
        if is_wanted(first) {
            return Some(Self(first));
        }
        core::hint::cold_path();
        (1..WAYS).map(|index| way(address, index).load(Relaxed)).find(|&entry| is_wanted(entry)).map(Self)
    }

    pub fn cache(self, address: u64, module: usize) {
        if module as u64 > MODULE_BITS >> MODULE_SHIFT || address >> SAVED_FP_SHIFT != 0 {
            return;
        }
        let is_reusable =
            |slot: &&AtomicU64| [0, address & ADDRESS_BITS].contains(&(slot.load(Relaxed) & ADDRESS_BITS));
        let slot = (0..WAYS).map(|index| way(address, index)).find(is_reusable);
        let slot = slot.unwrap_or_else(|| way(address, Thread::current().random() as usize % WAYS));
        slot.store(self.0 | address & ADDRESS_BITS | (module as u64) << MODULE_SHIFT, Relaxed);
    }
}

#[inline(always)]
fn way(address: u64, index: usize) -> &'static AtomicU64 {
    let offset = (address as usize ^ (8 * index * WAY_ENTRIES)) & (size_of_val(&CACHE) - 8);
    // SAFETY: the mask leaves a whole number of entries, less than the cache has. Indexing would add a shift.
    unsafe { &*CACHE.as_ptr().byte_add(offset) }
}
