//! Text that needs no heap.

use core::fmt::{self, Arguments, Display, Write};
use core::mem::MaybeUninit;

use tailcone_box::record::Clipped;

/// Text that is put together on the stack, and cut if it grows past `N` bytes.
pub struct Text<const N: usize> {
    len: usize,
    is_cut: bool,
    bytes: [MaybeUninit<u8>; N],
}

impl<const N: usize> Text<N> {
    /// No text yet.
    #[inline]
    #[expect(clippy::new_without_default, reason = "nothing needs it")]
    pub fn new() -> Self {
        Self { len: 0, is_cut: false, bytes: [const { MaybeUninit::uninit() }; N] }
    }

    /// Adds bytes.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        let Some(room) = self.bytes.get_mut(self.len..).filter(|_| !self.is_cut) else { return };
        let piece = Clipped::new(bytes, room.len());
        room.get_mut(..piece.bytes.len()).map(|room| room.write_copy_of_slice(piece.bytes));
        (self.len, self.is_cut) = (self.len + piece.bytes.len(), piece.is_cut);
    }

    /// Adds formatted text, and gives the whole.
    #[inline]
    pub fn format(&mut self, arguments: Arguments) -> Clipped<'_> {
        _ = self.write_fmt(arguments);
        self.clipped()
    }

    /// Adds formatted text, and gives the whole as a C string if it fits.
    pub fn terminated(&mut self, arguments: Arguments) -> Option<&core::ffi::CStr> {
        core::ffi::CStr::from_bytes_with_nul(self.format(format_args!("{arguments}\0")).bytes).ok()
    }

    /// The whole, as far as it is UTF-8.
    pub fn as_str(&self) -> &str {
        self.clipped().bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    /// As much of `text` as fits, with a replacement character for whatever is not UTF-8.
    pub fn lossy(text: &[u8]) -> Self {
        let mut copy = Self::new();
        copy.format(format_args!("{}", Lossy(text)));
        copy
    }

    /// The whole.
    #[inline]
    pub fn clipped(&self) -> Clipped<'_> {
        // SAFETY: `push` has written the first `len` bytes.
        Clipped { bytes: unsafe { self.bytes.get_unchecked(..self.len).assume_init_ref() }, is_cut: self.is_cut }
    }
}

impl<const N: usize> Write for Text<N> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        // Formatting a huge value stops as soon as there is no room for it.
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}

/// Bytes as text, with a replacement character for whatever is not UTF-8.
pub struct Lossy<'a>(pub &'a [u8]);

impl Display for Lossy<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            write!(out, "{}{}", chunk.valid(), if chunk.invalid().is_empty() { "" } else { "\u{fffd}" })
        })
    }
}
