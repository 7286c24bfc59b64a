//! A named ring that any thread can add to.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Cursor, Region, Word};
use crate::layout::{BlockKind, log};
use crate::record::{Clipped, ThreadName};

/// The block of a new log.
pub fn create(region: &Region, name: &str) -> Option<&'static [Word]> {
    let block = region.carve(BlockKind::Log, log::WORDS)?;
    Cursor(block.get(log::NAME..log::ENTRY_WORDS)?).text(Clipped::new(name.as_bytes(), log::MAX_NAME_BYTES));
    Some(block)
}

/// Adds an entry in place of the oldest.
///
/// A writer takes a number, and with it a place. If a much slower writer is still in that place, or a later one has
/// been there already, it takes another number. So nobody waits, and dying in the middle costs one entry.
#[inline]
pub fn add(block: &[Word], ticks: u64, thread: ThreadName, message: Clipped) -> Option<()> {
    let (entries, _) = block.get(log::ENTRY_WORDS..)?.as_chunks::<{ log::ENTRY_WORDS }>();
    let (state, entry, rest) = (0..log::ENTRIES).find_map(|_| {
        let number = block.get(log::COUNT)?.fetch_add(1, Relaxed).wrapping_add(1);
        let [entry, rest @ ..] = entries.get(number as usize % log::ENTRIES)?;
        let claim = |old: u64| (old & 1 == 0 && old >> 1 < number).then_some(number << 1 | 1);
        entry.fetch_update(Acquire, Relaxed, claim).ok().map(|_| (number << 1, entry, rest))
    })?;
    // A reader that is copying the old entry must see its number change before the rest does.
    super::atomic::fence(Release);
    let mut cursor = Cursor(rest);
    cursor.word(ticks);
    cursor.words(thread.to_words());
    cursor.text(message);
    entry.store(state, Release);
    Some(())
}
