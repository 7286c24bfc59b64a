//! Who writes to which lane.
//!
//! A thread claims a lane of its own at its first event and gives it up when it ends. A thread that finds none left,
//! or that is interrupted in the middle of a record by a handler that records, borrows a shared lane for one record.
//! Rare events have shared lanes of their own, so that frequent ones cannot push them out. Nobody waits: if every
//! suitable lane is in use, the event is dropped and counted.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use tailcone_box::layout::header;
use tailcone_box::record::{Head, ThreadName};
use tailcone_box::write::{Lane, Word, fill};

use crate::clock;
use crate::recorder::Recorder;
use crate::thread::Thread;

/// Each lane pins a segment, and the pool has 1,024.
const OWN_LANES: usize = 512;
const SHARED_LANES: usize = 32;
const RARE_LANES: usize = 8;

const FREE: usize = 0;
/// Added to an owner's address while it writes.
const WRITING: usize = 1;
/// A thread's name is read again, at its next chance, when it is this old: about 10 ms.
const NAME_LIFETIME_TICKS: u64 = 1 << 25;

#[repr(align(128))]
struct Slot {
    /// [`FREE`], or the address of the thread that may touch `writer`.
    owner: AtomicUsize,
    writer: UnsafeCell<Writer>,
}

// SAFETY: `writer` is only reached through a `Turn`, of which `owner` allows one at a time.
unsafe impl Sync for Slot {}

struct Writer {
    lane: Lane,
    /// The thread that the current segment last named.
    announced: ThreadName,
}

const NOBODY: ThreadName = ThreadName { id: 0, first_ticks: 0, name: [0; 2] };

/// A thread's part of this.
pub struct ThreadLane {
    own: Cell<Option<&'static Slot>>,
    identity: Cell<ThreadName>,
    /// The box that `identity` and `gave_up` hold for.
    epoch: Cell<u32>,
    /// Set once the thread has found no lane of its own, or has begun to exit.
    gave_up: Cell<bool>,
    named_at: Cell<u64>,
}

pub struct Lanes {
    rare: [Slot; RARE_LANES],
    own: [Slot; OWN_LANES],
    shared: [Slot; SHARED_LANES],
}

/// The right to add one record to a lane, and the room for it.
pub struct Turn {
    slot: &'static Slot,
    /// What `owner` becomes afterwards.
    next_owner: usize,
    pub room: &'static [Word],
}

impl Turn {
    #[inline]
    fn writer(&mut self) -> &mut Writer {
        // SAFETY: a turn exists only while its thread holds `owner` with WRITING set.
        unsafe { &mut *self.slot.writer.get() }
    }

    /// Publishes the first `words` of the room as an event.
    #[inline]
    pub fn publish(mut self, kind: u16, detail: u32, words: usize) {
        fill(self.room, 0, [Head::new(kind, words, detail).0]);
        self.writer().lane.publish_event(words);
    }

    /// The same for a record that is no event, and so is not counted as one if it is lost.
    pub fn publish_note(mut self, kind: u16, words: usize) {
        fill(self.room, 0, [Head::new(kind, words, 0).0]);
        self.writer().lane.publish_note(words);
    }

    /// Makes `words` of room, after a record that names the thread if the segment lacks one.
    fn prepare(mut self, recorder: &Recorder, identity: ThreadName, words: usize) -> Option<Self> {
        let writer = self.writer();
        if writer.lane.room(ThreadName::WORDS + words).is_none() {
            writer.lane.advance(&recorder.pool, &recorder.region, clock::pair())?;
            writer.announced = NOBODY;
        }
        if writer.announced != identity {
            fill(writer.lane.room(ThreadName::WORDS)?, 0, identity.to_words());
            writer.lane.publish_note(ThreadName::WORDS);
            writer.announced = identity;
        }
        self.room = writer.lane.room(words)?;
        Some(self)
    }
}

impl Drop for Turn {
    #[inline]
    fn drop(&mut self) {
        self.slot.owner.store(self.next_owner, Release);
    }
}

impl Slot {
    const fn new() -> Self {
        Self { owner: AtomicUsize::new(FREE), writer: UnsafeCell::new(Writer { lane: Lane::new(), announced: NOBODY }) }
    }

    fn claim(&self, owner: usize) -> bool {
        self.owner.load(Relaxed) == FREE && self.owner.compare_exchange(FREE, owner, Acquire, Relaxed).is_ok()
    }

    fn borrow(&'static self) -> Option<Turn> {
        self.claim(WRITING).then(|| Turn { slot: self, next_owner: FREE, room: &[] })
    }
}

impl ThreadLane {
    fn address(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    /// A turn on the thread's own lane. After `fork` the lane is wiped, so its owner no longer matches.
    #[inline]
    fn own_turn(&self) -> Option<Turn> {
        let slot = self.own.get().filter(|slot| slot.owner.load(Relaxed) == self.address())?;
        slot.owner.store(self.address() + WRITING, Relaxed);
        // Only a signal handler on this thread can contend, so ordering against the compiler is enough.
        compiler_fence(SeqCst);
        Some(Turn { slot, next_owner: self.address(), room: &[] })
    }

    /// A turn on the thread's own lane, if that has `words` of room as it is.
    #[inline(always)]
    pub fn quick_turn(&self, words: usize) -> Option<Turn> {
        let mut turn = self.own_turn()?;
        turn.room = turn.writer().lane.room(words)?;
        Some(turn)
    }

    /// Who the calling thread is, at the time `now`.
    #[inline]
    pub fn identify(&self, recorder: &Recorder, now: u64) -> ThreadName {
        if self.epoch.get() != recorder.epoch()
            || now.wrapping_sub(self.named_at.get()) as i64 > NAME_LIFETIME_TICKS as i64
        {
            self.identify_anew(recorder, now);
        }
        self.identity.get()
    }

    #[cold]
    pub fn identify_anew(&self, recorder: &Recorder, now: u64) {
        let mut identity = self.identity.get();
        if self.epoch.replace(recorder.epoch()) != recorder.epoch() {
            identity = ThreadName { id: crate::thread::own_id(), first_ticks: now, ..NOBODY };
            self.own.set(None);
            self.gave_up.set(false);
        }
        self.named_at.set(now);
        self.identity.set(ThreadName { name: crate::arch::thread_name(), ..identity });
        crate::thread::meet(0);
    }

    /// The thread's id, or 0 if there is no box.
    #[inline]
    pub fn id(&self) -> u32 {
        #[cold]
        fn learn(thread: &ThreadLane) -> u32 {
            Recorder::open().map_or(0, |recorder| thread.identify(recorder, clock::ticks()).id)
        }
        self.known_id().unwrap_or_else(|| learn(self))
    }

    #[inline]
    pub fn known_id(&self) -> Option<u32> {
        (self.epoch.get() != 0 && self.epoch.get() == crate::recorder::RECORDER.epoch()).then(|| self.identity.get().id)
    }

    /// Has the name read again at the next event.
    pub fn doubt_name(&self) {
        self.named_at.set(0);
    }

    /// Gives up the lane of a thread that is ending.
    pub fn leave(&self, recorder: &Recorder) {
        self.gave_up.set(true);
        if let Some(mut turn) = self.own_turn() {
            turn.next_owner = FREE;
            self.own.set(None);
            // A short-lived thread may have been named after its only event.
            turn.prepare(recorder, self.identity.get(), 0);
        }
    }
}

impl Lanes {
    pub const fn new() -> Self {
        Self {
            rare: [const { Slot::new() }; RARE_LANES],
            own: [const { Slot::new() }; OWN_LANES],
            shared: [const { Slot::new() }; SHARED_LANES],
        }
    }

    /// Gives the first rare lane a segment now, so that a failure can be recorded when nothing else can.
    pub fn reserve_rare(&'static self, recorder: &Recorder) {
        if let Some(mut turn) = self.rare[0].borrow() {
            turn.writer().lane.advance(&recorder.pool, &recorder.region, clock::pair());
        }
    }

    /// Keeps every thread from the first rare lane, so that what is in it now cannot be overwritten.
    pub fn close_first_rare(&self) {
        self.rare[0].claim(WRITING);
    }

    /// Room for a frequent event of up to `words`.
    pub fn turn(&'static self, recorder: &Recorder, now: u64, words: usize) -> Option<Turn> {
        let thread = &Thread::current().lane;
        let identity = thread.identify(recorder, now);
        if thread.own.get().is_none() && !thread.gave_up.replace(true) {
            thread.own.set(self.own.iter().find(|slot| slot.claim(thread.address())));
        }
        let turns = thread.own_turn().into_iter().chain(self.shared.iter().filter_map(Slot::borrow));
        first_with_room(turns, recorder, identity, words)
    }

    /// The same on a lane that is not the thread's own.
    pub fn shared_turn(&'static self, recorder: &Recorder, now: u64, words: usize) -> Option<Turn> {
        first_with_room(
            self.shared.iter().filter_map(Slot::borrow),
            recorder,
            Thread::current().lane.identify(recorder, now),
            words,
        )
    }

    /// Room for a rare event of up to `words`.
    pub fn rare_turn(&'static self, recorder: &Recorder, now: u64, words: usize) -> Option<Turn> {
        let turns = self.rare.iter().chain(&self.shared).filter_map(Slot::borrow);
        first_with_room(turns, recorder, Thread::current().lane.identify(recorder, now), words)
    }
}

fn first_with_room(
    turns: impl Iterator<Item = Turn>,
    recorder: &Recorder,
    identity: ThreadName,
    words: usize,
) -> Option<Turn> {
    // If two lanes can get no segment, the rest will not either.
    let turn = turns
        .take(if words + ThreadName::WORDS <= Lane::MAX_RECORD_WORDS { 2 } else { 0 })
        .find_map(|turn| turn.prepare(recorder, identity, words));
    if turn.is_none() {
        recorder.region.count(header::DROPPED_EVENTS, 1);
        recorder.region.count(header::DROPPED_BYTES, 8 * words as u64);
    }
    turn
}
