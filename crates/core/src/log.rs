//! Named rings of recent messages.

use core::fmt::Arguments;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use tailcone_box::layout::{header, log as layout};
use tailcone_box::record::Clipped;
use tailcone_box::write::{Word, log as ring};

use crate::clock;
use crate::recorder::{ARENA, Recorder};
use crate::text::Text;
use crate::thread::Thread;

/// The log for messages that need none of their own.
pub static MESSAGES: Log = Log::new("Messages");
/// Threads that came and went.
pub(crate) static THREADS: Log = Log::new("Threads");
/// Shared libraries that were asked for or found loaded.
pub static LIBRARIES_LOADED: Log = Log::new("Libraries loaded");
/// Shared libraries that were found gone.
pub(crate) static LIBRARIES_UNLOADED: Log = Log::new("Libraries unloaded");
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
