//! Scoped messages: "X" when something begins, and "X done" when it ends.

use core::fmt::Arguments;

use tailcone_box::layout::open::{MARK_WORDS, MAX_MARK_BYTES};
use tailcone_box::record::{Clipped, kind};

use crate::log::{Log, Text};
use crate::open::Open;
use crate::recorder::RECORDER;

/// Something that has begun, from [`mark!`](crate::mark!). Dropping it logs the end.
///
/// Until then, every recording and crash report lists it as open. It may be kept across an `.await`.
#[must_use = "the mark ends when this is dropped, so bind it: `let _mark = ...`"]
pub struct Mark(Option<Begun>);

struct Begun {
    log: &'static Log,
    open: Open<MARK_WORDS>,
    /// A mark that begins while a panic unwinds is not ended by that panic.
    began_unwinding: bool,
    text: Text<MAX_MARK_BYTES>,
}

fn is_unwinding() -> bool {
    #[cfg(feature = "std")]
    return std::thread::panicking();
    #[cfg(not(feature = "std"))]
    false
}

impl Mark {
    #[doc(hidden)]
    pub const NONE: Self = Self(None);

    #[doc(hidden)]
    pub fn begin(log: &'static Log, message: Arguments) -> Self {
        let mut text = Text::new();
        let message = text.format(message);
        log.add(message);
        let open = Open::take(kind::MARK, &RECORDER.free_marks, |body| {
            body.text(Clipped::new(log.name().as_bytes(), MAX_MARK_BYTES));
            body.text(message);
        });
        Self(Some(Begun { log, open: open.unwrap_or(Open::NONE), began_unwinding: is_unwinding(), text }))
    }

    /// Ends it, saying whether an exception did.
    #[doc(hidden)]
    pub fn end(&mut self, is_unwound: bool) {
        if let Some(Begun { log, open, text, .. }) = &self.0 {
            let (begun, mut ended) = (text.clipped(), Text::<{ MAX_MARK_BYTES + 16 }>::new());
            let ending = [if begun.is_cut { "…" } else { "" }, if is_unwound { " unwound" } else { " done" }];
            core::iter::once(begun.bytes).chain(ending.map(str::as_bytes)).for_each(|piece| ended.push(piece));
            log.add(ended.clipped());
            open.give_back(&RECORDER.free_marks);
        }
        self.0 = None;
    }
}

impl Drop for Mark {
    #[inline]
    fn drop(&mut self) {
        if let Some(begun) = &self.0 {
            self.end(is_unwinding() && !begun.began_unwinding);
        }
    }
}

/// Logs a formatted message now, and gives a [`Mark`] that logs it again with "done" when it is dropped, or with
/// "unwound" if a panic drops it. The message is cut at 200 bytes.
///
/// ```
/// # use tailcone_core::{Log, mark};
/// static STORAGE: Log = Log::new("Storage");
///
/// let _mark = mark!(STORAGE, "compacting level {}", 2);
/// ```
#[macro_export]
macro_rules! mark {
    ($log:expr, $($message:tt)+) => {
        if $crate::process::is_attached() {
            $crate::Mark::begin(&$log, ::core::format_args!($($message)+))
        } else {
            $crate::Mark::NONE
        }
    };
}
