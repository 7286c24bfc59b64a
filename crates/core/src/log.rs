//! Named rings of recent messages.

use core::fmt::{self, Arguments, Display, Write};
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use tailcone_box::layout::{header, log as layout};
use tailcone_box::record::Clipped;
use tailcone_box::write::{Word, log as ring};

use crate::clock;
use crate::recorder::{ARENA, Recorder};
use crate::thread::Thread;

/// The log for messages that need none of their own.
pub static MESSAGES: Log = Log::new("Messages");
/// Threads that came and went.
pub static THREADS: Log = Log::new("Threads");
/// Shared libraries that were asked for or found loaded.
pub static LIBRARIES_LOADED: Log = Log::new("Libraries loaded");
/// Shared libraries that were found gone.
pub static LIBRARIES_UNLOADED: Log = Log::new("Libraries unloaded");
/// Rust's panics.
pub static PANICS: Log = Log::new("Panics");
/// Requests for memory that were refused.
pub static FAILED_ALLOCATIONS: Log = Log::new("Failed allocations");

/// A named ring of recent messages, written with [`log!`](crate::log!) and [`mark!`](crate::mark!).
///
/// Each log keeps at least its last 64 entries whatever other logs and events do, and they are in every recording and
/// crash report. A log takes 40 KiB from its first entry on. A message is cut at 456 bytes.
pub struct Log {
    name: &'static str,
    /// `epoch << 32 | position` of its block.
    place: AtomicU64,
}

impl Log {
    /// A log, to be kept in a `static`. Logs with the same name are shown as one.
    pub const fn new(name: &'static str) -> Self {
        Self { name, place: AtomicU64::new(0) }
    }

    /// A log whose name is known only at run time. It lives for ever.
    #[doc(hidden)]
    pub fn leak(name: &'static str) -> Option<&'static Self> {
        ARENA.leak(core::iter::once(Self::new(name)))?.first()
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Gives the log its room now, so that it works when there is none left.
    #[doc(hidden)]
    pub fn reserve(&self) {
        Recorder::open().map(|recorder| self.block(recorder));
    }

    #[inline]
    fn block(&self, recorder: &Recorder) -> Option<&'static [Word]> {
        let place = match self.place.load(Acquire) {
            place if (place >> 32) as u32 == recorder.epoch() => place,
            stale => self.create(recorder, stale)?,
        };
        // SAFETY: a position with this epoch is that of a log in this box.
        unsafe { recorder.region.words(place as u32 as usize, layout::WORDS) }
    }

    /// If two threads race, the loser's block stays empty.
    #[cold]
    fn create(&self, recorder: &Recorder, stale: u64) -> Option<u64> {
        let place = u64::from(recorder.epoch()) << 32
            | recorder.region.position_of(ring::create(&recorder.region, self.name)?) as u64;
        Some(self.place.compare_exchange(stale, place, AcqRel, Acquire).map_or_else(|winner| winner, |_| place))
    }

    #[doc(hidden)]
    pub fn write(&self, message: Arguments) {
        let mut text = Text::<{ layout::MAX_MESSAGE_BYTES }>::new();
        self.add(text.format(message));
    }

    #[doc(hidden)]
    pub fn write_bytes(&self, message: &[u8]) {
        self.add(Clipped::new(message, layout::MAX_MESSAGE_BYTES));
    }

    #[inline]
    pub(crate) fn add(&self, message: Clipped) {
        let Some(recorder) = Recorder::open() else { return };
        let now = clock::ticks();
        let thread = Thread::current().lane.identify(recorder, now);
        if self.block(recorder).and_then(|block| ring::add(block, now, thread, message)).is_none() {
            recorder.region.count(header::DROPPED_EVENTS, 1);
            recorder.region.count(header::DROPPED_BYTES, message.bytes.len() as u64);
        }
    }
}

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

/// Adds a formatted message to a [`Log`]. Before recording starts, the arguments are not evaluated.
///
/// ```
/// # use tailcone_core::{Log, log};
/// static JOBS: Log = Log::new("Jobs");
///
/// log!(JOBS, "picked job {} of {}", 7, 12);
/// ```
#[macro_export]
macro_rules! log {
    ($log:expr, $($message:tt)+) => {
        if $crate::process::is_attached() {
            $crate::Log::write(&$log, ::core::format_args!($($message)+))
        }
    };
}
