//! What each thread is working on, for the price of a few stores.

use core::cell::Cell;
use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tailcone_box::layout::open::{BODY, CONTEXT_WORDS, LEVEL_WORDS};
use tailcone_box::record::kind;
use tailcone_box::write::{Cursor, Word};

use crate::open::Open;
use crate::recorder::{ARENA, RECORDER};
use crate::registry::{LABELS, Link, Member};
use crate::text::Text;
use crate::thread::Thread;

/// The fixed text of a context.
pub struct Label {
    /// Its number once the box knows it, and 0 until then.
    ready: AtomicU32,
    link: Link<Self>,
    text: &'static str,
}

impl Member for Label {
    fn link(&self) -> &Link<Self> {
        &self.link
    }

    fn publish(&self) {
        RECORDER.add_fact(kind::LABEL, self.link.number(), &[], &[self.text.as_bytes()]);
    }

    fn configure(&self) {
        self.ready.store(self.link.number(), Release);
    }
}

/// A thread's part of this.
pub(crate) struct ThreadContext {
    record: Cell<Open<CONTEXT_WORDS>>,
    has_left: Cell<bool>,
}

impl ThreadContext {
    /// Gives up the record of a thread that is ending.
    pub fn leave(&self) {
        self.has_left.set(true);
        self.record.replace(Open::NONE).give_back(&RECORDER.contexts);
    }
}

/// Adds a line for each level of the calling thread's context: its label, then a tab before each number.
pub(crate) fn describe_levels<const N: usize>(out: &mut Text<N>) {
    let Some(words) = Thread::current().context.record.get().words() else { return };
    for level in words[BODY + 1..].as_chunks::<LEVEL_WORDS>().0.iter().take(words[BODY].load(Relaxed) as usize) {
        let [head, numbers @ ..] = level.each_ref().map(|word| word.load(Relaxed));
        out.push(
            LABELS.members().find(|label| label.link.number() == head as u32).map_or("", |label| label.text).as_bytes(),
        );
        numbers
            .iter()
            .take((head >> 32) as usize)
            .for_each(|&number| _ = out.format(format_args!("\t{}", number as i64)));
        out.push(b"\n");
    }
}

impl Label {
    /// A label, to be kept in a `static`.
    pub const fn new(text: &'static str) -> Self {
        Self { ready: AtomicU32::new(0), link: Link::new(), text }
    }

    /// A label that is known only at run time. It lives for ever.
    pub fn leak(text: &'static str) -> Option<&'static Self> {
        ARENA.leak(core::iter::once(Self::new(text)))?.first()
    }

    pub(crate) fn text(&self) -> &'static str {
        self.text
    }

    /// Its number, which the box is first told of if need be.
    pub(crate) fn number(&'static self) -> u32 {
        if self.ready.load(Acquire) == 0 {
            LABELS.enrol(self);
        }
        self.link.number()
    }

    /// Adds a level to the calling thread's context, with the first `count` of `numbers`.
    #[inline(always)]
    pub fn enter(&'static self, count: usize, numbers: [u64; 2]) -> Context {
        let known = (self.ready.load(Acquire), Thread::current().context.record.get().words());
        let (label, words) = match known {
            (label @ 1.., Some(words)) => (label, words),
            _ if crate::process::is_attached()
                && let Some(prepared) = self.prepare() =>
            {
                prepared
            }
            _ => return Context::NONE,
        };
        let depth = words[BODY].load(Relaxed);
        let level = (depth as usize).checked_mul(LEVEL_WORDS).and_then(|offset| words[BODY + 1..].get(offset..));
        Cursor(level.unwrap_or_default()).words([(count as u64) << 32 | u64::from(label), numbers[0], numbers[1]]);
        words[BODY].store(depth.wrapping_add(1), Release);
        Context { outer_depth: depth, thread: PhantomData }
    }

    #[cold]
    #[inline(never)]
    fn prepare(&'static self) -> Option<(u32, &'static [Word; CONTEXT_WORDS])> {
        let thread = &Thread::current().context;
        if thread.record.get().words().is_none() && !thread.has_left.get() {
            thread.record.set(Open::take(kind::CONTEXT, &RECORDER.contexts, |body| body.word(0))?);
        }
        if self.ready.load(Acquire) == 0 {
            LABELS.enrol(self);
        }
        Some((self.ready.load(Acquire), thread.record.get().words()?))
    }
}

/// One level of what a thread is working on, from [`context!`](crate::context!). Dropping it leaves the level.
///
/// It belongs to its thread, so it cannot be kept across an `.await` in a task that may move.
#[must_use = "the context ends when this is dropped, so bind it: `let _context = ...`"]
pub struct Context {
    outer_depth: u64,
    thread: PhantomData<*const ()>,
}

impl Context {
    #[doc(hidden)]
    pub const NONE: Self = Self::from_outer_depth(u64::MAX);

    #[doc(hidden)]
    pub const fn from_outer_depth(outer_depth: u64) -> Self {
        Self { outer_depth, thread: PhantomData }
    }

    #[doc(hidden)]
    pub fn outer_depth(&self) -> u64 {
        self.outer_depth
    }
}

impl Drop for Context {
    #[inline(always)]
    fn drop(&mut self) {
        // An outer level that was dropped first has already ended this one.
        if let Some(words) =
            Thread::current().context.record.get().words().filter(|words| words[BODY].load(Relaxed) > self.outer_depth)
        {
            words[BODY].store(self.outer_depth, Release);
        }
    }
}

/// What a context's numbers can be: any integer of up to 64 bits, or a pointer.
pub trait Number {
    /// Its bits, sign-extended.
    fn bits(self) -> u64;
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}

numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl<T: ?Sized> Number for *const T {
    #[inline(always)]
    fn bits(self) -> u64 {
        self.addr() as u64
    }
}

impl<T: ?Sized> Number for *mut T {
    #[inline(always)]
    fn bits(self) -> u64 {
        self.addr() as u64
    }
}

/// Notes what the thread is working on until the [`Context`] is dropped: a fixed label, and up to two integers or
/// pointers. Contexts nest, and the outermost 16 levels are kept.
///
/// Nothing is logged. The levels that are open show in every recording and crash report, so this suits inner loops.
///
/// ```
/// # use tailcone_core::context;
/// for (page, slot) in [(3, 0), (3, 1)] {
///     let _context = context!("checking slot", page, slot);
/// }
/// ```
#[macro_export]
macro_rules! context {
    (@enter $label:expr, $count:expr, $first:expr, $second:expr) => {{
        static LABEL: $crate::context::Label = $crate::context::Label::new($label);
        LABEL.enter($count, [$crate::context::Number::bits($first), $crate::context::Number::bits($second)])
    }};
    ($label:expr $(,)?) => {
        $crate::context!(@enter $label, 0, 0, 0)
    };
    ($label:expr, $first:expr $(,)?) => {
        $crate::context!(@enter $label, 1, $first, 0)
    };
    ($label:expr, $first:expr, $second:expr $(,)?) => {
        $crate::context!(@enter $label, 2, $first, $second)
    };
}
