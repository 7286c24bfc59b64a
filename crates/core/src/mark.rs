//! Scoped messages: "X" when something begins, and "X done" when it ends.

use core::fmt::Arguments;
use core::sync::atomic::Ordering::Relaxed;

use tailcone_box::layout::open::{BODY, MARK_WORDS, MAX_MARK_BYTES, SINCE};
use tailcone_box::record::{Clipped, kind};
use tailcone_box::write::Word;

use crate::log::Log;
use crate::open::Open;
use crate::recorder::RECORDER;
use crate::text::Text;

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
        let open = Open::take(kind::MARK, &RECORDER.marks, |body| {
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
            open.give_back(&RECORDER.marks);
        }
        self.0 = None;
    }
}

/// Adds a line for each mark that the calling thread has begun and that is still open, the oldest first.
pub(crate) fn describe_open<const N: usize>(out: &mut Text<N>) {
    let since = |words: &[Word]| words.get(SINCE).map_or(0, |since| since.load(Relaxed));
    let after = |time| {
        Open::<MARK_WORDS>::of_this_thread(&RECORDER.marks)
            .filter(|words| since(&words[..]) > time)
            .min_by_key(|words| since(&words[..]))
    };
    for words in core::iter::successors(after(0), |words| after(since(&words[..]))).take(N / 8) {
        let mut fields = words.iter().skip(BODY).map(|word| word.load(Relaxed));
        for ending in [": ", "\n"] {
            let len = (fields.next().unwrap_or(0) as u32 as usize).min(MAX_MARK_BYTES);
            (0..len)
                .step_by(8)
                .zip(&mut fields)
                .for_each(|(done, word)| out.push(word.to_le_bytes().get(..(len - done).min(8)).unwrap_or_default()));
            out.push(ending.as_bytes());
        }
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
