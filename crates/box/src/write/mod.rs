//! The program's side of a box.
//!
//! Signal-safe: nothing here takes a lock, allocates, waits, touches `errno` or can panic. Every type is all zeros
//! when new, so that memory wiped by `fork` is a valid fresh state. The program steers by its private copies and never
//! by the box's words, so a damaged box cannot send it astray.

mod cursor;
pub mod log;
mod region;
mod ring;
mod table;

// The ring and the log take their atomics from here, so that the model checker can give them its own.
use core::sync::atomic::{self, AtomicU64, Ordering::Relaxed};

pub use cursor::Cursor;
pub use region::{Birth, Region};
pub use ring::{Lane, Pool};
pub use table::Table;

/// One word of a box. Another process reads it, so it is only ever touched atomically.
pub type Word = AtomicU64;

/// Stores `values` from position `start` on, as far as `words` reaches.
#[inline]
pub fn fill(words: &[Word], start: usize, values: impl IntoIterator<Item = u64>) {
    let mut slots = words.get(start..).unwrap_or_default().iter();
    values.into_iter().for_each(|value| {
        if let Some(slot) = slots.next() {
            slot.store(value, Relaxed);
        }
    });
}
