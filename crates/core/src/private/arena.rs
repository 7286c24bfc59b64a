use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicU32, AtomicU64};

use super::Pages;

/// The first level is 64 KiB, and the last 2 GiB.
const FIRST_BITS: usize = 13;
type Levels = Pages<AtomicU64, 16, FIRST_BITS, 1>;

/// Words that are handed out and never taken back, so a stale position is always safe to read.
///
/// Positions start at the first level's length. The highest bit of one then names its level, and none is 0.
pub struct Arena {
    levels: Levels,
    used: AtomicU32,
}

impl Arena {
    pub const fn new() -> Self {
        Self { levels: Pages::new(), used: AtomicU32::new(0) }
    }

    fn locate(position: NonZeroU32) -> Option<(usize, usize)> {
        let bit = position.ilog2();
        Some(((bit as usize).checked_sub(FIRST_BITS)?, (position.get() ^ 1 << bit) as usize))
    }

    /// The position of `count` new words, all zero.
    pub fn allocate(&self, count: usize) -> Option<NonZeroU32> {
        loop {
            let used = self.used.load(Relaxed);
            let position = NonZeroU32::new(used + (1 << FIRST_BITS))?;
            let (level, offset) = Self::locate(position)?;
            let left = self.levels.get_or_map(level)?.len() - offset;
            let claimed = self.used.compare_exchange(used, used + left.min(count) as u32, Relaxed, Relaxed);
            if claimed.is_ok() && count <= left {
                return Some(position);
            }
        }
    }

    /// The words from `position` to the end of its level.
    #[inline]
    pub fn words(&self, position: NonZeroU32) -> Option<&'static [AtomicU64]> {
        let (level, offset) = Self::locate(position)?;
        self.levels.get(level)?.get(offset..)
    }

    /// Moves `items` into the arena for good.
    pub fn leak<T>(&self, items: impl ExactSizeIterator<Item = T>) -> Option<&'static [T]> {
        const { assert!(align_of::<T>() <= 8) };
        let (room, mut len) = (items.len(), 0);
        let first =
            self.words(self.allocate(room.checked_mul(size_of::<T>())?.div_ceil(8))?)?.as_ptr().cast::<T>().cast_mut();
        // SAFETY: the words are new and enough, atomics may be written through a shared reference, and since their
        // position is not given out they are never written again.
        unsafe {
            for item in items.take(room) {
                first.add(len).write(item);
                len += 1;
            }
            Some(core::slice::from_raw_parts(first, len))
        }
    }

    /// A lasting copy of `bytes`.
    pub fn keep(&self, bytes: &[u8]) -> Option<&'static [u8]> {
        self.leak(bytes.iter().copied())
    }
}

/// A stack of arena positions, linked through the first word at each.
pub struct List {
    /// `changes << 32 | top`. The count keeps a slow `pop` from mistaking a reused top for the one that it saw.
    head: AtomicU64,
}

impl List {
    pub const fn new() -> Self {
        Self { head: AtomicU64::new(0) }
    }

    fn replace_top(&self, new_top: impl Fn(u32) -> Option<u32>) -> Option<u32> {
        let next = |head: u64| Some((head >> 32).wrapping_add(1) << 32 | u64::from(new_top(head as u32)?));
        self.head.fetch_update(AcqRel, Acquire, next).ok().map(|head| head as u32)
    }

    pub fn push(&self, arena: &Arena, position: NonZeroU32) {
        self.replace_top(|top| {
            arena.words(position)?.first()?.store(top.into(), Relaxed);
            Some(position.get())
        });
    }

    pub fn pop(&self, arena: &Arena) -> Option<NonZeroU32> {
        NonZeroU32::new(
            self.replace_top(|top| Some(arena.words(NonZeroU32::new(top)?)?.first()?.load(Relaxed) as u32))?,
        )
    }

    /// Empties the list in one step, into a list of the caller's own.
    pub fn take(&self) -> Self {
        Self { head: AtomicU64::new(self.replace_top(|_| Some(0)).unwrap_or(0).into()) }
    }

    pub fn is_empty(&self) -> bool {
        self.head.load(Acquire) as u32 == 0
    }
}
