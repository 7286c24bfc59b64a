//! A program's own events.

mod dynamic;
mod event_type;
mod field;

use core::marker::PhantomData;

pub use dynamic::{define, keep_text};
pub use event_type::{EventType, FieldSchema, Schema};
pub use field::{Field, Sink, Size, Writer, text_limit_for};
pub use tailcone_box::built_in::BuiltIn;
use tailcone_box::record::kind;
pub use tailcone_box::schema::{FieldType, Kind, MAX_FIELDS, Unit};
use tailcone_box::write::Cursor;

use crate::clock;
use crate::lanes::Turn;
use crate::recorder::{Recorder, stack_words};
use crate::stack::{self, Floor};
use crate::thread::Thread;

/// A type of event. Implement it with `#[derive(Event)]`, and record values of it with [`emit!`](crate::emit).
pub trait Event: Sized {
    /// Starts the clock for an event with a duration. If the event is off, the clock is not read.
    #[inline(always)]
    fn begin() -> Timer<Self> {
        Timer { start: Self::event_type().begin(), event: PhantomData }
    }

    /// Whether events of this type are being recorded. [`emit!`](crate::emit) checks this itself.
    #[inline(always)]
    fn is_enabled() -> bool {
        Self::event_type().is_enabled()
    }

    #[doc(hidden)]
    const TEXT_LIMIT: usize;

    #[doc(hidden)]
    fn event_type() -> &'static EventType;

    #[doc(hidden)]
    fn fields(&self, sink: &mut impl Sink);
}

/// The start of an event with a duration, from [`Event::begin`].
///
/// It may be kept across an `.await` and ended on another thread, which then counts as the event's. Dropping it records
/// nothing.
#[must_use = "pass it to `emit!` to record the event"]
pub struct Timer<E> {
    /// 0 if the event was off.
    start: u64,
    event: PhantomData<fn() -> E>,
}

/// When an event that is to be recorded happened.
#[derive(Clone, Copy)]
pub struct Stamp {
    event_type: &'static EventType,
    start: u64,
    duration: Option<u64>,
    has_stack: bool,
}

/// A place that emits events. Its type is inferred from the event, which need not be evaluated for that.
pub struct Site<E>(PhantomData<fn(E)>);

impl<E: Event> Site<E> {
    /// A site.
    pub const NEW: Self = Self(PhantomData);

    /// The stamp of an event that happens now, if it is to be recorded.
    #[inline(always)]
    pub fn now(&self) -> Option<Stamp> {
        E::event_type().now()
    }

    /// The stamp of an event that ends now, if it is to be recorded.
    #[inline(always)]
    pub fn end(&self, timer: Timer<E>) -> Option<Stamp> {
        E::event_type().end(timer.start)
    }

    /// Records the event.
    #[inline(always)]
    pub fn write(&self, stamp: Stamp, event: &E) {
        struct Typed<'a, E>(&'a E);
        impl<E: Event> Fields for Typed<'_, E> {
            #[inline(always)]
            fn fields(&self, sink: &mut impl Sink) {
                self.0.fields(sink);
            }
        }
        stamp.write_within(E::TEXT_LIMIT, &Typed(event));
    }
}

/// The values of one event.
pub trait Fields {
    /// Gives each to `sink`, in declared order. It is called twice, and must give the same both times.
    fn fields(&self, sink: &mut impl Sink);
}

macro_rules! tuples {
    () => {
        impl Fields for () {
            fn fields(&self, _: &mut impl Sink) {}
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Field, $($rest: Field),*> Fields for ($first, $($rest,)*) {
            #[expect(non_snake_case, reason = "each value is named as its type")]
            fn fields(&self, sink: &mut impl Sink) {
                let ($first, $($rest,)*) = self;
                $first.give(sink);
                $($rest.give(sink);)*
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K);

impl Stamp {
    /// Records it with no stack, and without claiming a lane for a thread that may never have another event.
    pub(crate) fn write_aside(self, event: &impl Fields) {
        let words = self.words(self.event_type.text_limit(), event);
        if let Some(turn) =
            Recorder::open().and_then(|recorder| recorder.lanes.shared_turn(recorder, self.start, words))
        {
            self.fill(turn, event, self.event_type.text_limit(), words, None);
        }
    }

    #[inline(always)]
    fn words(self, text_limit: usize, event: &impl Fields) -> usize {
        let mut size = Size::new(text_limit);
        event.fields(&mut size);
        2 + usize::from(self.duration.is_some()) + size.words()
    }

    /// Records the event, with the stack of the function that calls this if it is to have one.
    #[inline(always)]
    pub fn write(self, event: &impl Fields) {
        self.write_within(self.event_type.text_limit(), event);
    }

    /// A limit that is known when compiling makes the code shorter.
    #[inline(always)]
    fn write_within(self, text_limit: usize, event: &impl Fields) {
        let words = self.words(text_limit, event);
        if !self.has_stack
            && let Some(turn) = Thread::current().lane.quick_turn(words)
        {
            return self.fill(turn, event, text_limit, words, None);
        }
        self.write_with_care(event, words);
        // The caller must be on the stack, which a tail call would not leave it.
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
    }

    #[inline(never)]
    fn write_with_care(self, event: &impl Fields, words: usize) {
        let room = words + if self.has_stack { stack_words() } else { 0 };
        let turn = Thread::current().lane.quick_turn(room).or_else(|| find_turn(self, room));
        if let Some(turn) = turn {
            Floor::here(|floor| {
                self.fill(turn, event, self.event_type.text_limit(), words, self.has_stack.then_some(floor))
            });
        }
    }

    #[inline(always)]
    fn fill(self, turn: Turn, event: &impl Fields, text_limit: usize, words: usize, stack_above: Option<Floor>) {
        let Some((fields, stack)) = turn.room.split_at_checked(words) else { return };
        let mut cursor = Cursor(fields.get(1..).unwrap_or_default());
        cursor.word(self.start);
        self.duration.into_iter().for_each(|duration| cursor.word(duration));
        event.fields(&mut Writer::new(cursor, text_limit));
        let frames = stack_above.map_or(0, |floor| stack::capture_above(floor, stack));
        turn.publish(
            if self.duration.is_some() { kind::TIMED_EVENT } else { kind::EVENT },
            self.event_type.number(),
            words + frames,
        );
    }
}

#[cold]
#[inline(never)]
fn find_turn(stamp: Stamp, words: usize) -> Option<Turn> {
    let recorder = Recorder::open()?;
    recorder.lanes.turn(recorder, stamp.start.wrapping_add(stamp.duration.unwrap_or(0)), words)
}

impl EventType {
    /// The ticks now, or 0 if the event is off.
    #[inline(always)]
    pub fn begin(&'static self) -> u64 {
        if self.is_enabled() { clock::ticks() } else { 0 }
    }

    /// The stamp of an event that happens now, if it is to be recorded. A threshold applies only to events with a duration.
    #[inline(always)]
    pub fn now(&'static self) -> Option<Stamp> {
        let mode = self.mode()?;
        let start = clock::ticks();
        self.passes_throttle(mode, start).then_some(Stamp {
            event_type: self,
            start,
            duration: None,
            has_stack: mode.has_stack(),
        })
    }

    /// Whether an event that ended now might be recorded.
    #[inline]
    pub(crate) fn may_end(&'static self, duration: u64) -> bool {
        self.is_enabled() && self.is_long_enough(duration)
    }

    /// The stamp of an event that has lasted from [`begin`](Self::begin) until now, if it is to be recorded.
    #[inline(always)]
    pub fn end(&'static self, start: u64) -> Option<Stamp> {
        let mode = self.mode().filter(|_| start != 0)?;
        let now = clock::ticks();
        let duration = now.saturating_sub(start);
        let is_wanted =
            self.is_long_enough(duration) && (self.raises_alarm(duration) || self.passes_throttle(mode, now));
        is_wanted.then_some(Stamp { event_type: self, start, duration: Some(duration), has_stack: mode.has_stack() })
    }
}

/// Records an event, with a duration if it is given the [`Timer`] from [`Event::begin`].
///
/// The event's expression is evaluated only if it is recorded: not if its type is off, its duration is under the
/// threshold, or it is throttled.
///
/// ```
/// # use tailcone_core::{Event, emit};
/// #[derive(Event)]
/// # #[event(crate = tailcone_core)]
/// #[event(name = "db.Query", threshold = "5 ms")]
/// struct Query<'a> {
///     text: &'a str,
/// }
///
/// emit!(Query { text: "BEGIN" });
///
/// let timer = Query::begin();
/// // ... the work ...
/// emit!(timer, Query { text: "SELECT 1" });
/// ```
#[macro_export]
macro_rules! emit {
    ($event:expr $(,)?) => {{
        let site = $crate::event::Site::NEW;
        if let ::core::option::Option::Some(stamp) = site.now() {
            site.write(stamp, &$event);
        }
    }};
    ($timer:expr, $event:expr $(,)?) => {{
        let site = $crate::event::Site::NEW;
        if let ::core::option::Option::Some(stamp) = site.end($timer) {
            site.write(stamp, &$event);
        }
    }};
}
