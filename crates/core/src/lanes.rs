//! Who writes to which lane.
//!
//! A thread claims a lane of its own at its first event and gives it up when it ends. A thread that finds none left,
//! or that is interrupted in the middle of a record by a handler that records, borrows a shared lane for one record.
//! Rare events have shared lanes of their own, so that frequent ones cannot push them out. Nobody waits: if every
//! suitable lane is in use, the event is dropped and counted.

use core::cell::{Cell, UnsafeCell};
use core::ffi::c_void;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use tailcone_box::layout::header;
use tailcone_box::record::{Head, kind};
use tailcone_box::write::{Lane, Word, fill};

use crate::clock;
use crate::private::Once;
use crate::recorder::Recorder;
use crate::thread::Thread;

/// Each lane pins a segment, and the pool has 512.
const OWN_LANES: usize = 256;
const SHARED_LANES: usize = 32;
const RARE_LANES: usize = 8;

const FREE: usize = 0;
/// Added to an owner's address while it writes.
const WRITING: usize = 1;
const THREAD_RECORD_WORDS: usize = 4;
/// A thread's name is read again, at its next sample, when it is this old.
const NAME_LIFETIME_NANOS: u64 = 10_000_000;

static EXIT_KEY: Once<libc::pthread_key_t> = Once::new();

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
    announced: Identity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity {
    id: u32,
    /// Tells apart threads that had the same id.
    first_ticks: u64,
    name: [u64; 2],
}

const NOBODY: Identity = Identity { id: 0, first_ticks: 0, name: [0; 2] };

/// A thread's part of this.
pub struct ThreadLane {
    own: Cell<Option<&'static Slot>>,
    identity: Cell<Identity>,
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

    /// Makes `words` of room, after a record that names the thread if the segment lacks one.
    fn prepare(mut self, recorder: &Recorder, identity: Identity, words: usize) -> Option<Self> {
        let writer = self.writer();
        if writer.lane.room(THREAD_RECORD_WORDS + words).is_none() {
            writer.lane.advance(&recorder.pool, &recorder.region, clock::pair())?;
            writer.announced = NOBODY;
        }
        if writer.announced != identity {
            let head = Head::new(kind::THREAD, THREAD_RECORD_WORDS, identity.id);
            fill(
                writer.lane.room(THREAD_RECORD_WORDS)?,
                0,
                [head.0, identity.first_ticks, identity.name[0], identity.name[1]],
            );
            writer.lane.publish_note(THREAD_RECORD_WORDS);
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

    fn identify(&self, recorder: &Recorder) -> Identity {
        let (mut identity, now) = (self.identity.get(), clock::coarse_nanos());
        if self.epoch.replace(recorder.epoch()) != recorder.epoch() {
            let id = rustix::thread::gettid().as_raw_nonzero().get() as u32;
            identity = Identity { id, first_ticks: clock::ticks(), ..NOBODY };
            self.own.set(None);
            self.gave_up.set(false);
        } else if now.wrapping_sub(self.named_at.get()) < NAME_LIFETIME_NANOS {
            return identity;
        }
        identity.name = crate::arch::thread_name();
        self.named_at.set(now);
        self.identity.set(identity);
        identity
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

    /// Room for a frequent event of up to `words`.
    pub fn turn(&'static self, recorder: &Recorder, words: usize) -> Option<Turn> {
        let thread = &Thread::current().lane;
        let identity = thread.identify(recorder);
        if thread.own.get().is_none() && !thread.gave_up.replace(true) {
            thread.own.set(self.own.iter().find(|slot| slot.claim(thread.address())));
            if let Some(&key) = EXIT_KEY.get() {
                // SAFETY: the key is valid, and low enough that glibc does not allocate for it.
                unsafe { libc::pthread_setspecific(key, core::ptr::dangling()) };
            }
        }
        let turns = thread.own_turn().into_iter().chain(self.shared.iter().filter_map(Slot::borrow));
        first_with_room(turns, recorder, identity, words)
    }

    /// Room for a rare event of up to `words`.
    pub fn rare_turn(&'static self, recorder: &Recorder, words: usize) -> Option<Turn> {
        let turns = self.rare.iter().chain(&self.shared).filter_map(Slot::borrow);
        first_with_room(turns, recorder, Thread::current().lane.identify(recorder), words)
    }
}

fn first_with_room(
    turns: impl Iterator<Item = Turn>,
    recorder: &Recorder,
    identity: Identity,
    words: usize,
) -> Option<Turn> {
    // If two lanes can get no segment, the rest will not either.
    let turn = turns.take(2).find_map(|turn| turn.prepare(recorder, identity, words));
    if turn.is_none() {
        recorder.region.count(header::DROPPED_EVENTS, 1);
        recorder.region.count(header::DROPPED_BYTES, 8 * words as u64);
    }
    turn
}

/// Has each thread give its lane back when it ends.
pub fn watch_thread_exits() {
    /// glibc keeps the values of this many keys inside the thread, and calls `calloc` for the others.
    const KEYS_WITHOUT_ALLOCATION: libc::pthread_key_t = 32;

    extern "C" fn thread_ends(_: *mut c_void) {
        let thread = &Thread::current().lane;
        if let Some(mut turn) = thread.own_turn() {
            turn.next_owner = FREE;
            thread.own.set(None);
            // A short-lived thread may have been named after its only event.
            if let Some(recorder) = Recorder::open() {
                let identity = Identity { name: crate::arch::thread_name(), ..thread.identity.get() };
                turn.prepare(recorder, identity, 0);
            }
        }
    }

    let mut key = 0;
    // SAFETY: the destructor is never unloaded. Without a usable key, lanes are simply not given back.
    if unsafe { libc::pthread_key_create(&mut key, Some(thread_ends)) } == 0 && key < KEYS_WITHOUT_ALLOCATION {
        EXIT_KEY.set(key);
    }
}
