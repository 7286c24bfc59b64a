//! CPU samples. Each thread has a timer on its own CPU clock, so the samples add up to the time that it used.
//!
//! From Linux 5.10 on, such a timer fires only on the thread's way back to user mode, so it never interrupts a system call.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use rustix::process::{Resource, getrlimit};
use tailcone_box::built_in::BuiltIn;
use tailcone_box::record::kind;
use tailcone_box::write::fill;

use super::{SIGNAL, TimerInfo};
use crate::arch::{Interrupted, SignalContext};
use crate::recorder::{RECORDER, Recorder, stack_words};
use crate::signal::Timer;
use crate::thread::Thread;
use crate::{clock, log, stack, tuning};

const MAX_TIMERS: usize = 4096;
/// Each timer counts against the user's limit on pending signals, of which a process takes at most one part in this many.
const LIMIT_SHARE: u64 = 8;
/// The value of a timer that only introduces its thread.
const GREETING: usize = 1;
/// The head, the time and the number of samples.
const FIELD_WORDS: usize = 3;

/// The timers of a process, each as `thread << 32 | timer`. `fork` wipes this, and copies no timer.
pub struct Timers {
    slots: [AtomicU64; MAX_TIMERS],
    in_use: AtomicUsize,
}

impl Timers {
    pub const fn new() -> Self {
        Self { slots: [const { AtomicU64::new(0) }; MAX_TIMERS], in_use: AtomicUsize::new(0) }
    }
}

/// A thread's slot, and what it put there.
pub struct ThreadTimer(Cell<(usize, u64)>);

impl ThreadTimer {
    fn slot(&self) -> Option<&'static AtomicU64> {
        let (index, entry) = self.0.get();
        RECORDER.timers.slots.get(index).filter(|slot| entry != 0 && slot.load(Relaxed) == entry)
    }
}

/// 0 if sampling is off.
fn period() -> u64 {
    tuning::current().filter(|_| super::is_installed()).and_then(|tuning| tuning.sampling_period).unwrap_or(0)
}

fn arm(entry: u64, period: u64) {
    // A first interval of random length gives a short-lived thread its fair chance.
    let first = Thread::current().random().checked_rem(period).map_or(0, |first| first + 1);
    Timer(entry as u32).set(first, period);
}

fn create(thread: u32, value: usize) -> Option<u64> {
    // The kernel's MAKE_THREAD_CPUCLOCK, for the scheduler's exact clock.
    let clock = !(thread as i32) << 3 | 6;
    Timer::create(clock, thread, SIGNAL, value).map(|timer| u64::from(thread) << 32 | u64::from(timer.0))
}

/// Has another thread of this process meet the recorder as soon as it is seen to run.
pub fn greet(thread: u32) {
    if period() != 0 {
        create(thread, GREETING).into_iter().for_each(|entry| arm(entry, 1));
    }
}

/// Gives the calling thread its timer, unless it has one.
pub fn start() {
    let (timers, own) = (&RECORDER.timers, &Thread::current().timer);
    if own.slot().is_some() {
        return;
    }
    let limit = getrlimit(Resource::Sigpending)
        .current
        .map_or(MAX_TIMERS, |limit| MAX_TIMERS.min((limit / LIMIT_SHARE) as usize));
    let Some(entry) =
        (timers.in_use.fetch_add(1, Relaxed) < limit).then(|| create(crate::thread::own_id(), 0)).flatten()
    else {
        timers.in_use.fetch_sub(1, Relaxed);
        if period() != 0 {
            log!(log::THREADS, "Thread has no CPU samples: there is no timer left for it");
        }
        return;
    };
    let claim = |slot: &AtomicU64| slot.load(Relaxed) == 0 && slot.compare_exchange(0, entry, SeqCst, Relaxed).is_ok();
    own.0.set((timers.slots.iter().position(claim).unwrap_or(0), entry));
    arm(entry, period());
}

/// Deletes the timer of a thread that is ending.
pub fn stop() {
    if let Some(slot) = Thread::current().timer.slot() {
        Timer(slot.swap(0, Relaxed) as u32).delete();
        RECORDER.timers.in_use.fetch_sub(1, Relaxed);
    }
}

/// Deletes every thread's timer.
pub fn stop_all() {
    let entries = RECORDER.timers.slots.iter().filter(|slot| slot.load(Relaxed) != 0).map(|slot| slot.swap(0, Relaxed));
    entries.filter(|&entry| entry != 0).for_each(|entry| Timer(entry as u32).delete());
}

/// Gives every timer the period that is in force.
pub fn retune() {
    let entries = RECORDER.timers.slots.iter().map(|slot| slot.load(SeqCst));
    entries.filter(|&entry| entry != 0).for_each(|entry| arm(entry, period()));
}

/// The kernel looks at timers only at its own ticks and after long system calls, so a signal may stand for several samples.
pub fn sample(info: &TimerInfo, context: &SignalContext) {
    if info.value == GREETING as u64 {
        Timer(info.timer as u32).delete();
        crate::thread::meet(0);
        return super::start_awaited_timer();
    }
    tuning::poll();
    let Some(recorder) = Recorder::open().filter(|_| period() != 0) else { return };
    let now = clock::ticks();
    if let Some(turn) = recorder.lanes.turn(recorder, now, FIELD_WORDS + stack_words()) {
        fill(turn.room, 1, [now, 1 + u64::from(info.overruns as u32)]);
        let (frames, _) =
            stack::capture_interrupted(&Interrupted::of(context), turn.room.get(FIELD_WORDS..).unwrap_or_default());
        turn.publish(kind::EVENT, BuiltIn::ExecutionSample.number(), FIELD_WORDS + frames);
    }
}
