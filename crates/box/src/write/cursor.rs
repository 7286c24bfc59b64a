use core::sync::atomic::Ordering::Relaxed;

use super::Word;
use crate::record::{Clipped, TEXT_CUT};

/// Texts up to this long are quicker to copy in line than through `memcpy`.
const SHORT_TEXT_BYTES: usize = 32;

/// Writes values one after another. What does not fit is left out.
pub struct Cursor<'a>(pub &'a [Word]);

impl Cursor<'_> {
    /// Writes a word.
    #[inline(always)]
    pub fn word(&mut self, value: u64) {
        if let Some((slot, rest)) = self.0.split_first() {
            slot.store(value, Relaxed);
            self.0 = rest;
        }
    }

    /// Writes words.
    #[inline(always)]
    pub fn words<const N: usize>(&mut self, values: [u64; N]) {
        if let Some((slots, rest)) = self.0.split_first_chunk::<N>() {
            slots.iter().zip(values).for_each(|(slot, value)| slot.store(value, Relaxed));
            self.0 = rest;
        }
    }

    /// Writes a text.
    #[inline(always)]
    pub fn text(&mut self, text: Clipped) {
        let Some(([length, words @ ..], rest)) = self.0.split_at_checked(text.words()) else { return };
        self.0 = rest;
        let bytes = text.bytes;
        length.store(bytes.len() as u64 | if text.is_cut { TEXT_CUT } else { 0 }, Relaxed);
        let out = words.as_ptr().cast::<u8>().cast_mut();
        // SAFETY: the words have room for the bytes, they are atomics and so may be written through a shared reference,
        // and no other thread of this process touches them meanwhile. Each short copy is two that overlap.
        unsafe {
            let both_ends = |size: usize| {
                out.copy_from_nonoverlapping(bytes.as_ptr(), size);
                out.add(bytes.len() - size).copy_from_nonoverlapping(bytes.as_ptr().add(bytes.len() - size), size);
            };
            match bytes.len() {
                16..=SHORT_TEXT_BYTES => both_ends(16),
                8..16 => both_ends(8),
                4..8 => both_ends(4),
                len => out.copy_from_nonoverlapping(bytes.as_ptr(), len),
            }
        }
    }
}
